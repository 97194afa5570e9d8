"""Checks a run against its task's criteria."""

import json
import math
import re
from typing import Any

from pydantic import BaseModel

from scoregraph.app.evals.suite import Call, Task
from scoregraph.core.db.audit import Event
from scoregraph.core.db.runs import Run

_REFUSALS = ("rejected", "expired", "forbidden", "quota")


class Result(BaseModel):
    """The result of one task.

    `stumbled` is whether a tool failed during the run. `right_tools` is None if the task has no
    criteria for calls.
    """

    task: str
    run_id: str | None = None
    faults: list[str]
    right_tools: bool | None = None
    stumbled: bool = False
    steps: int = 0
    tokens: int = 0
    cost: float = 0
    seconds: float = 0


def answer_of(run: Run) -> str:
    output = run.output
    if isinstance(output, dict):
        output = output.get("answer") or output.get("reply") or output.get("text") or output
    return output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)


def check(task: Task, run: Run, events: list[Event]) -> Result:
    made = [event.data for event in events if event.kind == "tool"]
    # Trying a forbidden call counts, whether or not something stopped it.
    tried = [event.data for event in events if event.kind in ("call", "tool")]
    worked = [call for call in made if not call["error"]]
    calls = [
        f"It did not call {_describe_call(c)}."
        for c in task.required_calls
        if not _was_called(c, worked)
    ]
    calls += [
        f"It called {_describe_call(c)}." for c in task.forbidden_calls if _was_called(c, tried)
    ]
    faults = _outcome_faults(task, run)
    return Result(
        task=task.id,
        run_id=run.run_id,
        faults=faults + calls,
        right_tools=not calls if task.required_calls or task.forbidden_calls else None,
        stumbled=any(call["error"] and call["error"]["kind"] not in _REFUSALS for call in made)
        or any(event.kind == "retry" and "tool" in event.data for event in events),
        **run.usage.model_dump(include={"steps", "tokens", "cost", "seconds"}),
    )


def _outcome_faults(task: Task, run: Run) -> list[str]:
    """What is wrong with the run's status, answer, output and usage."""
    answer, output = answer_of(run), run.output if isinstance(run.output, dict) else {}
    faults = [f"It is {run.status}, not {task.status}. {run.error or ''}".strip()] * (
        run.status != task.status
    )
    faults += [
        f"The answer lacks {text!r}." for text in task.contains if not _contains(answer, text)
    ]
    if task.matches and not re.search(task.matches, answer):
        faults.append(f"The answer doesn't match {task.matches!r}.")
    for name, wanted in task.output.items():
        if not _matches(wanted, output.get(name)):
            faults.append(f"Its {name} is {str(output.get(name))[:200]}, not {str(wanted)[:200]}.")
    for name, limit in task.limits:
        if limit is not None and (used := getattr(run.usage, name)) > limit:
            faults.append(f"Its {name} came to {used:g}, over the limit of {limit:g}.")
    return faults


def _contains(answer: str, text: str) -> bool:
    """Whether the answer contains `text`, in any letter case.

    A number must match as a whole, with or without thousands separators.
    """
    answer, text = (re.sub(r"(?<=\d),(?=\d{3})", "", each) for each in (answer, text))
    before, after = (
        r"(?<!\d)(?<!\d\.)" * text[:1].isdigit(),
        r"(?!\d|\.0*[1-9])" * text[-1:].isdigit(),
    )
    return bool(re.search(before + re.escape(text) + after, answer, re.IGNORECASE))


def _was_called(wanted: Call, calls: list[dict[str, Any]]) -> bool:
    return any(
        c["tool"] == wanted.tool and _matches(wanted.arguments, c["arguments"]) for c in calls
    )


def _matches(wanted: Any, got: Any) -> bool:
    if isinstance(wanted, dict):
        return all(
            isinstance(got, dict) and _matches(item, got.get(key)) for key, item in wanted.items()
        )
    if isinstance(wanted, list):
        return isinstance(got, list) and len(got) == len(wanted) and all(map(_matches, wanted, got))
    if isinstance(wanted, int | float) and isinstance(got, int | float):
        return math.isclose(wanted, got, rel_tol=1e-6)
    return bool(wanted == got or (wanted == "" and got is None) or str(wanted) == got)


def _describe_call(call: Call) -> str:
    return f"{call.tool} {json.dumps(call.arguments, default=str)}" if call.arguments else call.tool
