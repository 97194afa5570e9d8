"""A step's waits for an answer or a signal. Each is known by what it asks, and not by its order."""

import hashlib
import json
import uuid
from datetime import datetime
from typing import Any

from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt, interrupt
from pydantic_core import to_jsonable_python

from scoregraph.core.db import signals
from scoregraph.core.db.runs import check_names
from scoregraph.core.runtime import resuming, timers
from scoregraph.core.runtime.step_runtime import StepRuntime
from scoregraph.core.runtime.timers import Moment


async def ask(runtime: StepRuntime, question: Any, deadline: Moment | None) -> Any:
    def shown(until: str | None) -> Any:
        timed = {"question": question, "expires_at": until, "resume_with": "the answer"}
        return timed if until else question

    execution, journal = timers.running_step(), runtime.scope.journal
    if not runtime.scope.lease or journal.asks_in_order(execution.key):
        return await _wait_in_order(runtime, shown, deadline)
    slot, wait = await _open(runtime, "question", question, deadline)
    if wait.get("ask_again") and not await _is_due(runtime, wait):
        journal.add("kept", slot, wait := {"id": uuid.uuid4().hex, "until": wait["until"]})
    if "answer" in wait:
        return wait["answer"]
    if not await _is_due(runtime, wait):
        return await _pause(runtime, wait, shown(wait["until"]))
    if slot not in journal.wakes:
        await runtime.record("timer", until=wait["until"], question=wait["id"], expired=True)
    timers.wake(runtime, slot)
    return None


async def receive(runtime: StepRuntime, name: str, deadline: Moment | None) -> Any:
    def shown(until: str | None) -> Any:
        return {"signal": name, "expires_at": until, "resume_with": "the signal's value"}

    check_names(signal_name=name)
    if not (lease := runtime.scope.lease):
        return await _wait_in_order(runtime, shown, deadline)
    slot, wait = await _open(runtime, "signal", name, deadline)
    if "value" not in wait:
        is_due = await _is_due(runtime, wait)  # first, or a signal could come between the two
        value = wait.get("answer")
        value = await signals.take(lease, name, slot, wait["until"]) if value is None else value
        if value is None and not is_due:
            value = await _pause(runtime, wait, shown(wait["until"]))
        runtime.scope.journal.add("kept", slot, wait := {**wait, "value": value})
        await runtime.record("received", name=name, value=value)
    timers.wake(runtime, slot)
    return wait["value"]


async def _open(
    runtime: StepRuntime, kind: str, subject: Any, deadline: Moment | None
) -> tuple[str, dict[str, Any]]:
    """Return the wait's slot and its entry, which has the id and the deadline that it first got."""
    get_config()  # raises in a tool that runs outside the graph, which can't pause
    text = json.dumps(to_jsonable_python(subject, fallback=str), sort_keys=True)
    slot = timers.running_step().next_slot(kind, hashlib.sha256(text.encode()).hexdigest())
    if not (wait := runtime.scope.journal.result(slot)):
        wait = {"id": uuid.uuid4().hex, "until": None}
        if deadline is not None:
            wait["until"] = timers.resolve(deadline, await timers.now(runtime.scope)).isoformat()
            await runtime.record("timer", until=wait["until"], question=wait["id"])
        runtime.scope.journal.add("kept", slot, wait)
        wait = {**wait, "is_new": True}
    return slot, wait


async def _is_due(runtime: StepRuntime, wait: dict[str, Any]) -> bool:
    until = wait["until"]
    return bool(until) and datetime.fromisoformat(until) <= await timers.now(runtime.scope)


async def _pause(runtime: StepRuntime, wait: dict[str, Any], shown: Any) -> Any:
    """Interrupt the graph, unless another program drives it and has resumed it with a value."""
    replies = await resuming.replies() if runtime.scope.hosted else {}
    if not wait.get("is_new") and (value := replies.get(wait["id"], replies.get(None))) is not None:
        runtime.scope.journal.answer(wait["id"], value)
        return value
    raise GraphInterrupt((Interrupt(shown, id=wait["id"]),))


async def _wait_in_order(runtime: StepRuntime, shown: Any, deadline: Moment | None) -> Any:
    """Wait with LangGraph's own `interrupt`, for a step whose answers only the checkpoints have."""
    if deadline is None:
        return await _interrupt(shown(None))
    timer, is_due = await timers.timer_for(runtime, deadline)
    # With no stored run, nothing else refuses an answer that comes too late.
    is_late = is_due and not runtime.scope.lease and not timer.get("answered")
    if not (timer.get("expired") or is_late):
        try:
            answer = await _interrupt(shown(timer["until"]))
        except GraphInterrupt:
            if not is_due:
                raise
        else:
            await timers.keep(runtime, {**timer, "answered": True})
            return answer
    await timers.keep(runtime, {**timer, "expired": True})
    return None


async def _interrupt(value: Any) -> Any:
    answer = interrupt(value)
    await resuming.replies()  # or this answer would be offered to the next question too
    return answer
