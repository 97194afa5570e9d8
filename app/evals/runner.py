"""Runs a suite's tasks. Each run's id is derived from its task, so an eval can be resumed."""

import hashlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

import scoregraph as sg
from scoregraph.app import agents, tool_loading
from scoregraph.app.arguments import text_or_json
from scoregraph.app.evals import criteria
from scoregraph.app.evals.criteria import Result
from scoregraph.app.evals.suite import Suite, Task
from scoregraph.core.base.concurrency import in_thread

_PATH_FIELDS = ("sources", "glossary")


class Ruling(BaseModel):
    reason: str = Field(json_schema_extra={"maxLength": 200})
    met: bool


class JudgeState(sg.State):
    criterion: str
    task: str
    answer: str
    ruling: Ruling | None = None


async def _judge(state: JudgeState, context: sg.Context) -> dict[str, Any]:
    prompt = await context.strong_model.prompt("eval_judge", state=state)
    return {"ruling": await context.strong_model.typed(prompt, Ruling)}


_JUDGE = sg.Agent("judge", JudgeState, [sg.Step(_judge, name="rule")])


async def results(
    suite: Suite, folder: Path, name: str, repeats: int, version: dict[str, Any]
) -> AsyncIterator[Result]:
    """Run each task `repeats` times, and yield the results.

    `version` overrides the origin of the suite's own agent, or only its model.
    """
    parts = [await in_thread(_agent_and_tools, suite, task, folder, version) for task in suite.task]
    for repeat in range(repeats):
        for task, (agent, tools) in zip(suite.task, parts, strict=True):
            identity = repr([name, repeat, version, task.id, task.input, task.replies]).encode()
            run_id = f"eval-{hashlib.sha256(identity).hexdigest()[:12]}"
            try:
                yield await _run_task(task, agent, tools, folder, run_id)
            except sg.InputError as error:
                yield Result(task=task.id, faults=[str(error)])


def _agent_and_tools(
    suite: Suite, task: Task, folder: Path, version: dict[str, Any]
) -> tuple[Any, Any]:
    named = task.agent or suite.agent
    origin = agents.origin_of(named, folder)
    if named != suite.agent:
        version = {key: value for key, value in version.items() if key == "model"}
    agent = agents.find(version if "agent" in version else {**origin, **version})
    names = suite.tools if task.tools is None else task.tools
    return agent, tool_loading.find(
        [f"{folder / n}" if ".py" in n else f"{n}\n{folder}" for n in names]
    )


async def _run_task(task: Task, agent: Any, tools: Any, folder: Path, run_id: str) -> Result:
    given = task.input
    if isinstance(given, dict):
        given = {k: _resolve_paths(v, folder) if k in _PATH_FIELDS else v for k, v in given.items()}
    # Each task has its own tenant, so that tasks share no memory, quota or ledger.
    options = {"tenant": run_id, "folder": task.folder and folder / task.folder}
    run = await sg.run(agent, given, tools=tools, run_id=run_id, **options)  # type: ignore[arg-type]
    events, resume_options = await sg.explain(run_id), {"agent": agent, "tools": tools}
    for reply in task.replies[sum(event.kind in ("approval", "answer") for event in events) :]:
        if not run.waiting or run.waiting[0]["kind"] in ("timer", "signal"):
            break
        wait = run.waiting[0]
        if wait["kind"] == "question":
            run = await sg.resume(run_id, answer=text_or_json(reply), **resume_options)
        elif reply not in ("approve", "reject", "happened", "again"):
            raise sg.InputError(f"The reply {reply!r} decides nothing about {wait['tool']}.")
        else:
            outcome = {"outcome": reply} if reply in ("happened", "again") else {}
            decide: Any = sg.reject if reply == "reject" else sg.approve
            run = await decide(wait["id"], by="eval", **outcome, **resume_options)
    result = criteria.check(task, run, await sg.explain(run_id))
    if task.judge and not result.faults:
        case = {
            "criterion": task.judge,
            "task": str(task.input),
            "answer": criteria.answer_of(run)[:8000],
        }
        key = hashlib.sha256(repr([run_id, case]).encode()).hexdigest()[:12]
        judged = await sg.run(_JUDGE, case, run_id=f"judge-{key}", tenant=run_id)
        judgement = (judged.output or {}).get("ruling") or {"met": False, "reason": judged.error}
        result.faults += [f"The judge says: {judgement['reason']}"] * (not judgement["met"])
    return result


def _resolve_paths(value: Any, folder: Path) -> Any:
    if isinstance(value, list):
        return [_resolve_paths(each, folder) for each in value]
    return str(folder / value) if isinstance(value, str) and "://" not in value else value
