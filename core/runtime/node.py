"""Runs one step: checks the limits, calls the action, and records the outcome."""

import asyncio
import functools
import hashlib
import time
from typing import Any

from langgraph.errors import GraphBubbleUp
from pydantic_core import to_json

from scoregraph.core.base import tracing
from scoregraph.core.base.errors import LimitReached, LostRun, SetupError, describe
from scoregraph.core.base.storable import storable
from scoregraph.core.runtime.actions import call_action, dumped, validated_update
from scoregraph.core.runtime.context import Context, current_context, runtime_of
from scoregraph.core.runtime.execution import Execution, current_execution
from scoregraph.core.runtime.fan_out import fan_out
from scoregraph.core.runtime.scope import Scope
from scoregraph.core.runtime.spec import AgentSpec
from scoregraph.core.runtime.tool_state import ToolState
from scoregraph.core.steps.limits import MAX_CYCLE_LENGTH
from scoregraph.core.steps.state import Failure, State, Trail
from scoregraph.core.steps.step import Step


async def take_step(agent: AgentSpec[Any], name: str, state: State, scope: Scope) -> dict[str, Any]:
    """Return the node's update: what the step set, and the trail."""
    step = agent.step_named(name)
    trail, fields, update = state.trail, dumped(state), dict[str, Any]()
    if not is_stopped(agent, step, trail, fields):
        update = await perform(agent, name, state, fields, scope, enclosing_execution(scope))
        trail.together = []
    if trail.stopped:
        await scope.record("limit", agent.name, step.name, reason=trail.stopped)
    return {**update, "trail": trail.model_dump(mode="json")}


def is_stopped(agent: AgentSpec[Any], step: Step, trail: Trail, fields: dict[str, Any]) -> bool:
    """Check the limits before a step, and note in the trail why it may not start."""
    fingerprint = hashlib.blake2b(to_json([step.name, fields]), digest_size=6).hexdigest()
    trail.stopped = agent.limits.before_step(trail, step.name, fingerprint)
    if not trail.stopped:
        trail.seen = [*trail.seen, fingerprint][-MAX_CYCLE_LENGTH:]
    return bool(trail.stopped)


def enclosing_execution(scope: Scope) -> Execution | None:
    outer = current_execution.get()
    return outer if outer and outer.journal is scope.journal else None


async def perform(
    agent: AgentSpec[Any],
    name: str,
    state: State,
    fields: dict[str, Any],
    scope: Scope,
    outer: Execution | None,
) -> dict[str, Any]:
    """Run the step, log it, and update the trail. Returns what it set.

    `name` is the step's name, or a former one under which it began.
    """
    step, trail, limits = agent.step_named(name), state.trail, agent.limits
    trail.statuses[step.name] = "running"
    trail.usage.steps += 1
    context = Context(scope, agent.name, step.name, limits, trail.usage)
    runtime = runtime_of(context)
    runtime.tool_state = by_tools = ToolState(state, read_only=bool(step.each))
    if scope.lease:
        await scope.journal.load(scope.lease.database, scope.run_id)
    place = (f"{outer.key}/" if outer else "") + f"{trail.usage.steps}:"
    key = place + next((old for old in step.formerly if scope.journal.knows(place + old)), name)
    if not outer:
        scope.journal.begin(key)
    new_execution = functools.partial(Execution, scope.journal, key, outer)
    unused = [fields]

    def copy() -> State:
        return state.model_validate({**(unused.pop() if unused else dumped(state)), "trail": trail})

    await runtime.record("step", status="running", number=trail.usage.steps, execution=key)
    if scope.lease and step.durability != "later":
        await scope.lease.flush(wait=step.durability == "sync")
    update: dict[str, Any] = {}
    error = None
    began = time.monotonic()
    token = current_context.set(context)
    run_timeout = asyncio.timeout(limits.seconds and limits.seconds - trail.usage.seconds)
    try:
        async with run_timeout:
            runtime.timeouts = [run_timeout]
            with tracing.span(scope.settings, f"step {step.name}", scope.run_id):
                if step.each:
                    returned = await fan_out(step, state, context, new_execution(1))
                else:
                    returned = await call_action(step, copy, context, new_execution, trail.attempts)
                update = validated_update(state, returned)
                if by_tools.updates:
                    update = by_tools.merged([validated_update(state, by_tools.update()), update])
    except (GraphBubbleUp, LostRun, SetupError):
        # These are not failures of the step: the run keeps its place, and can be resumed.
        raise
    except Exception as raised:
        error = LimitReached(limits.out_of_time) if run_timeout.expired() else raised
    finally:
        current_context.reset(token)
    seconds = time.monotonic() - began - runtime.paused_seconds
    trail.usage.seconds += seconds
    _update_trail(trail, step, error)
    if error:
        scope.remember("failure", key, {"final": True})
    await runtime.record(
        "step",
        status=trail.status(step.name),
        seconds=seconds,
        changed=list(update),
        error=error and describe(error),
        execution=key,
    )
    return update


def _update_trail(trail: Trail, step: Step, error: Exception | None) -> None:
    trail.last = step.name
    if isinstance(error, LimitReached):
        trail.statuses[step.name], trail.stopped = "cancelled", storable(str(error))
    elif error:
        trail.statuses[step.name], trail.failures[step.name] = "failure", Failure.of(error)
    else:
        trail.statuses[step.name] = "success"
        if step.recovers:
            trail.failures = {}
