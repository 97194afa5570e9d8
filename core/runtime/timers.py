"""Durable time: a step that sleeps pauses its run."""

import hashlib
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from scoregraph.core.base.errors import InputError, WiringError
from scoregraph.core.runtime import resuming
from scoregraph.core.runtime.execution import Execution, current_execution
from scoregraph.core.runtime.scope import Scope
from scoregraph.core.runtime.step_runtime import StepRuntime

Moment = datetime | date | timedelta
_SAME_DURATION_SECONDS = 5
_YEARS = range(2, 9999)  # the first and the last don't exist in every time zone


async def now(scope: Scope) -> datetime:
    """The database's time, which workers go by, or this machine's for a run that is not stored."""
    if not scope.lease:
        return datetime.now(UTC)
    (row,) = await scope.lease.database.fetch("SELECT scoregraph.now(%s)", (scope.tenant,))
    present: datetime = row["now"]
    return present.astimezone(UTC)


def resolve(moment: Moment, present: datetime) -> datetime:
    """A duration counts from `present`. A date, or a time with no zone, is local."""
    if not isinstance(moment, date | timedelta):
        raise WiringError(f"A moment is a datetime, a date or a timedelta, not {moment!r}.")
    with suppress(OverflowError, ValueError):
        day = present + moment if isinstance(moment, timedelta) else moment
        exact = day if isinstance(day, datetime) else datetime.combine(day, time())
        if (exact := exact.astimezone(UTC)).year in _YEARS:
            return exact
    raise InputError(f"A moment must be in the years 2 to 9998, and {moment} is not.")


def timer_interrupt(name: str, until: str) -> Interrupt[Any]:
    """Unlike `interrupt()`, it takes no resume value, which a later question would then miss."""
    id = hashlib.sha256(name.encode()).hexdigest()[:32]
    return Interrupt({"until": until, "resume_with": "no value, once it is due"}, id=id)


async def sleep_until(runtime: StepRuntime, moment: Moment) -> None:
    timer, is_due = await timer_for(runtime, moment)
    if not is_due:
        raise GraphInterrupt((timer_interrupt(runtime.run_id + timer["slot"], timer["until"]),))
    wake(runtime, timer["slot"])


def wake(runtime: StepRuntime, slot: str) -> None:
    """Note that a wait has ended. A write after it is a new one, even if it equals an earlier."""
    if slot not in runtime.scope.journal.wakes:
        runtime.scope.remember("woke", slot)


def running_step() -> Execution:
    if not (execution := current_execution.get()):
        raise WiringError("A context can wait only while its step is running.")
    return execution


async def keep(runtime: StepRuntime, timer: dict[str, Any]) -> None:
    """Store a timer in the journal or, if the run is not stored, with its checkpoint."""
    running_step().journal.add("kept", timer["slot"], timer)
    if not runtime.scope.lease:
        await resuming.keep(timer["slot"], timer)


async def timer_for(runtime: StepRuntime, moment: Moment) -> tuple[dict[str, Any], bool]:
    """Return the timer as the step first set it, and whether it is due.

    A step that runs again may compute a later moment, so its timers are matched in order. Those of
    tasks that it starts have no order, and are matched by their moment or their duration.
    """
    execution, present = running_step(), await now(runtime.scope)
    until = resolve(moment, present)
    new: dict[str, Any] = {"until": until.isoformat(), "seconds": (until - present).total_seconds()}
    for slot, timer in (await resuming.kept()).items() if not runtime.scope.lease else ():
        execution.journal.add("kept", slot, timer)
    known = execution.journal.timers(execution.key)
    free = [timer for timer in known if timer["slot"] not in execution.visited]
    if not execution.journal.asks_in_order(execution.key):  # the others were questions' deadlines
        free = [timer for timer in free if "question" not in timer]
    if execution.is_branch:
        free = [timer for timer in free if timer["until"] == new["until"]] or [
            t for t in free if abs(t["seconds"] - new["seconds"]) < _SAME_DURATION_SECONDS
        ]
    timer = free[0] if free else {"slot": f"{execution.key}/timer.{len(known) + 1}", **new}
    execution.visited.add(timer["slot"])
    if not free:
        await keep(runtime, timer)
        await runtime.record("timer", **timer)
    return timer, datetime.fromisoformat(timer["until"]) <= present
