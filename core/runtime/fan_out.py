"""Runs a step's action for each item of a list."""

import copy
import functools
import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

from langgraph.errors import GraphBubbleUp
from pydantic import BaseModel
from pydantic_core import to_json, to_jsonable_python

from scoregraph.core.base.errors import InputError, LostRun, SetupError, WiringError
from scoregraph.core.base.storable import storable
from scoregraph.core.runtime.actions import call_action
from scoregraph.core.runtime.branches import Work, run_branches
from scoregraph.core.runtime.context import Context, current_context, runtime_of
from scoregraph.core.runtime.execution import Execution
from scoregraph.core.runtime.scope import Scope
from scoregraph.core.steps.state import Failure, State, Usage
from scoregraph.core.steps.step import Step

_MAX_ITEMS = 100_000


async def fan_out(
    step: Step, state: State, context: Context, execution: Execution
) -> dict[str, Any]:
    """Return the step's update. If items fail, the others finish, and then the step fails."""
    items, runtime = getattr(state, step.each or ""), runtime_of(context)
    if not isinstance(items, list | tuple):
        raise WiringError(f"Its each= names {step.each}, which holds no list.")
    if len(items) > _MAX_ITEMS:
        raise InputError(f"{step.each} has over {_MAX_ITEMS:,} items.")
    attempts = state.trail.attempts
    attempts[step.name], counted = attempts.get(step.name, 0) + 1, set[str]()

    identities = functools.cache(functools.partial(_identities, items))

    def identity_of(index: int) -> str:
        return identities()[index]

    async def work(name: str) -> dict[str, Any]:
        counted.add(name)
        own = Context[Any](runtime.scope, runtime.agent, step.name, runtime.limits, Usage())
        runtime_of(own).timeouts = runtime.timeouts[:1]
        key = f"{execution.key}/{name}:item"
        identity = functools.partial(identity_of, int(name))
        new_execution = functools.partial(
            Execution, execution.journal, key, execution, item=identity
        )
        token, item = current_context.set(own), functools.partial(copy.deepcopy, items[int(name)])
        try:
            result = {"value": _as_data(await call_action(step, item, own, new_execution, {}))}
        except (GraphBubbleUp, LostRun, SetupError):
            raise
        except Exception as error:
            result = {"failure": Failure.of(error).model_dump()}
        finally:
            current_context.reset(token)
        return {**result, "usage": runtime_of(own).usage.model_dump(exclude_defaults=True)}

    names = [str(index) for index in range(len(items))]
    results = await run_unfinished(
        runtime.scope, runtime.agent, step.name, execution, names, work, step.concurrency
    )
    for name in set(names) - counted:  # they ran before a pause, which lost the step's count
        runtime.spend(Usage(**results[name]["usage"]))
    if failed := [name for name in names if "failure" in results[name]]:
        failure = Failure(**results[failed[0]]["failure"])
        others = f", and {len(failed) - 1} more" * (len(failed) > 1)
        failure.message = f"{step.each}[{failed[0]}]{others}: {failure.message}"
        raise failure.as_error()
    return {step.into: [results[name]["value"] for name in names]} if step.into else {}


async def run_unfinished(
    scope: Scope,
    agent: str,
    step: str,
    execution: Execution,
    names: Sequence[str],
    work: Work,
    limit: int,
) -> dict[str, Any]:
    """Run the branches. If one has a "failure", the journal keeps the others for a retry."""
    slot = f"{execution.key}/branches"
    finished = (execution.journal.result(slot) or {}).get("finished", {})
    rest = [name for name in names if name not in finished]
    results = finished | await run_branches(slot, rest, work, limit)
    if len(finished := {n: r for n, r in results.items() if "failure" not in r}) < len(results):
        scope.remember("kept", slot, {"finished": finished})
        await scope.record("branches", agent, step, slot=slot, finished=sorted(finished))
    return dict(results)


def _identities(items: Sequence[Any]) -> list[str]:
    """Name each item by its value, and by how many equal items come before it."""
    counts, names = Counter[str](), []
    for item in items:
        value = hashlib.sha256(to_json(item, bytes_mode="hex", fallback=str)).hexdigest()[:12]
        counts[value] += 1
        names.append(f"{value}.{counts[value]}")
    return names


def _as_data(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return storable(value.model_dump(mode="json", round_trip=True))
    return storable(to_jsonable_python(value, bytes_mode="base64", round_trip=True))
