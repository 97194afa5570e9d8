"""Works out a run's outcome when its graph stops, and stores it."""

from collections.abc import Iterable, Sequence
from typing import Any

from langgraph.types import Interrupt
from pydantic_core import to_jsonable_python

from scoregraph.core.base.errors import LostRun, ScoregraphError
from scoregraph.core.base.storable import storable
from scoregraph.core.db.endings import RUNTIME, end_statement
from scoregraph.core.db.runs import UNATTENDED, Outcome, Run, store_outcome
from scoregraph.core.plugins import base as plugins
from scoregraph.core.runtime.scope import Scope
from scoregraph.core.runtime.spec import AgentSpec
from scoregraph.core.runtime.undoing import undo_tree
from scoregraph.core.steps.state import Failure, State


def outcome(
    agent: AgentSpec[Any],
    state: State | None,
    interrupts: Sequence[Interrupt[Any]] = (),
    failure: Failure | None = None,
) -> Outcome:
    result = Outcome(status="succeeded")
    if state:
        result.usage = state.trail.usage
        failure = failure or state.trail.failure
        if not (failure or interrupts or state.trail.statuses):
            why = "no step scored enough to come first. `explain` shows the scores."
            failure = Failure(kind="error", message=f"Agent {agent.name} did nothing: {why}")
        try:
            # A user's function may give a verdict, which a waiting run doesn't have yet.
            if not interrupts or getattr(agent.output, "__module__", "").startswith("scoregraph."):
                result.output = agent.read_output(state)
        except Exception as error:  # the user's `output` may not expect an unfinished state
            failure = failure or Failure.of(error)
    if interrupts:
        result.status = "waiting"
        entries = (entry for pause in interrupts for entry in waiting_entries(pause))
        unique = {entry["id"]: entry for entry in entries}
        result.waiting = sorted(unique.values(), key=lambda entry: entry["kind"] in UNATTENDED)
    elif failure:
        result.status, result.error, result.error_kind = "failed", failure.message, failure.kind
    return result


def waiting_entries(pause: Interrupt[Any]) -> Iterable[dict[str, Any]]:
    value = storable(to_jsonable_python(pause.value, fallback=str))
    if isinstance(value, dict) and value.keys() >= {"approvals", "action_requests"}:
        yield from value["approvals"]
    elif isinstance(value, dict) and set(value) == {"until", "resume_with"}:
        yield {"id": pause.id, "kind": "timer", "until": value["until"]}
    elif isinstance(value, dict) and set(value) == {"signal", "expires_at", "resume_with"}:
        until = value["expires_at"]
        yield {"id": pause.id, "kind": "signal", "name": value["signal"], "expires_at": until}
    elif isinstance(value, dict) and set(value) == {"question", "expires_at", "resume_with"}:
        yield {
            "id": pause.id,
            "kind": "question",
            **{k: value[k] for k in ("question", "expires_at")},
        }
    else:
        yield {"id": pause.id, "kind": "question", "question": value}


async def finalize(scope: Scope, result: Outcome, agent: AgentSpec[Any]) -> Run | None:
    """Apply the plugins, store the outcome and release the run. Returns None if it was lost.

    Every failure of a run that has an owner comes here, to end its tree and undo its writes.
    """
    lease, settings = scope.lease, scope.settings
    assert lease
    loaded: list[plugins.Plugin] = []
    try:
        loaded = await agent.load_plugins(settings)
        if result.output is not None:
            result.output = await plugins.transform(loaded, agent.name, result.output)
    except ScoregraphError as error:  # drop the output: the plugin may have been meant to redact it
        result = Outcome(status="failed", error=str(error), error_kind="error", usage=result.usage)
    try:
        if result.status == "failed":
            await lease.write(end_statement(scope.run_id, None, RUNTIME, result.error))
            async with lease.heartbeat():
                result.undone = await undo_tree(scope, lease.database)
        drop_journal = result.status == "succeeded" and scope.journal.discard()
        grows = agent.carried_fields and not (lease.is_new or scope.hosted)
        run = await store_outcome(lease, scope.thread if grows else None, result, drop_journal)
    except LostRun:
        return None
    if result.status != "waiting":
        await plugins.after(loaded, run)
    return run
