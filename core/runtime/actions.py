"""Calls a step's action, and validates what it returns."""

import asyncio
import json
from collections.abc import Callable, Mapping
from typing import Any

from langgraph.errors import GraphBubbleUp
from langgraph.types import interrupt
from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError

from scoregraph.core.base.backoff import delay
from scoregraph.core.base.concurrency import call, is_async
from scoregraph.core.base.errors import LimitReached, LostRun, SetupError, WiringError, describe
from scoregraph.core.base.storable import storable
from scoregraph.core.runtime.context import Context, runtime_of
from scoregraph.core.runtime.execution import Execution
from scoregraph.core.steps.state import State, dump_state
from scoregraph.core.steps.step import Step


async def call_action(
    step: Step,
    subject: Callable[[], Any],
    context: Context,
    new_execution: Callable[[int], Execution],
    attempts: dict[str, int],
) -> Any:
    """Call the action on `subject()` with the step's timeout and retry rule, and return its result.

    `subject` makes a copy, so that an action that edits it changes no checkpoint and no retry.
    """
    tries, runtime = 0, runtime_of(context)
    while True:
        tries += 1
        attempts[step.name] = attempts.get(step.name, 0) + 1
        arguments = [subject(), *([context] if step.takes_context else [])]
        timer, execution = asyncio.timeout(step.timeout), new_execution(tries)
        try:
            with execution.activate():
                async with timer:
                    runtime.timeouts[1:] = [timer]
                    returned = await call(step.action, *arguments)
            _ask_about_unmade_writes(step, execution)
            return returned
        except Exception as raised:
            await execution.close()
            if isinstance(raised, GraphBubbleUp | LostRun | LimitReached | SetupError):
                raise
            error = TimeoutError(f"no result in {step.timeout:g} s") if timer.expired() else raised
        # A thread can't be stopped: a sync action that timed out may still be running.
        abandoned = timer.expired() and not is_async(step.action)
        exhausted = tries >= step.retry.attempts or attempts[step.name] >= runtime.limits.attempts
        if abandoned or exhausted or not isinstance(error, step.retry.on):
            raise error
        runtime.scope.remember("failure", execution.key, {"final": False})
        await runtime.record("retry", attempt=tries, error=describe(error), execution=execution.key)
        await asyncio.sleep(delay(tries, step.retry.wait))


def _ask_about_unmade_writes(step: Step, execution: Execution) -> None:
    """Pause if the step has ended without a call that a person approved."""
    for effect in execution.unvisited():
        if not effect.started:
            question = (
                f"{effect.tool} {json.dumps(effect.arguments, ensure_ascii=False)} was approved, "
                f"but step {step.name} no longer makes that call. Restore the code and resume the "
                "run, or give any answer to go on without the call."
            )
            while isinstance(interrupt(question), dict | list):
                pass  # skip resume values that answered an approval


def validated_update(state: State, update: object) -> dict[str, Any]:
    """Validate an update: LangGraph would silently store a wrong type, or drop a misspelt field."""
    if update is None:
        return {}
    if isinstance(update, BaseModel) and type(update) is type(state):
        update = {k: v for k, v in update if k != "trail" and v != getattr(state, k)}
    if not isinstance(update, Mapping):
        raise _bad_update(f"It is a {type(update).__name__}, not a dict of fields or None.")
    state_class = type(state)
    current = {name: getattr(state, name) for name in state_class.model_fields}
    if unknown := [str(name) for name in update if name not in current or name == "trail"]:
        raise _bad_update(f"{state_class.__name__} has no field to set named {', '.join(unknown)}.")
    try:
        stored = dump_state(
            state_class.model_validate(current | storable(dict(update))), set(update)
        )
        state_class.model_validate(current | stored)  # it must also load from a checkpoint
    except (ValidationError, PydanticSerializationError) as error:
        raise _bad_update(describe(error)) from None
    return stored


def _bad_update(reason: str) -> WiringError:
    return WiringError(f"Its update was refused. {reason}")


def dumped(state: State) -> dict[str, Any]:
    return state.model_dump(mode="json", exclude={"trail"}, round_trip=True)
