"""Runs the steps that a parallel picker chose, and joins their updates."""

import copy
from typing import Any

from scoregraph.core.base.errors import WiringError
from scoregraph.core.runtime import upgrading
from scoregraph.core.runtime.actions import dumped
from scoregraph.core.runtime.execution import Execution
from scoregraph.core.runtime.fan_out import run_unfinished
from scoregraph.core.runtime.node import enclosing_execution, is_stopped, perform
from scoregraph.core.runtime.scope import Scope
from scoregraph.core.runtime.spec import PARALLEL, AgentSpec
from scoregraph.core.steps.state import Failure, State, Trail, Usage

_SUMMED = ("model_calls", "input_tokens", "output_tokens", "cost")


async def take_steps(agent: AgentSpec[Any], state: State, scope: Scope) -> dict[str, Any]:
    """Return the node's update. Each step sees the state as it was before all of them."""
    trail, fields, outer = state.trail, dumped(state), enclosing_execution(scope)
    if scope.lease:
        await scope.journal.load(scope.lease.database, scope.run_id)
    key = (f"{outer.key}/" if outer else "") + f"{trail.usage.steps + 1}:{PARALLEL}"
    if not outer:
        scope.journal.begin(key)
    if begun := scope.journal.result(f"{key}/steps"):  # today's code might choose others
        names: list[str] = begun["names"]
    else:
        decision = agent.decide(state)
        names = decision.parallel or [*filter(None, [decision.chosen])]
        scope.remember("kept", f"{key}/steps", {"names": names})
    steps = {name: agent.step_named(name) for name in names}
    if any(is_stopped(agent, step, trail, fields) for step in steps.values()):
        await scope.record("limit", agent.name, PARALLEL, reason=trail.stopped)
        return {"trail": trail.model_dump(mode="json")}
    execution = Execution(scope.journal, key, outer)

    async def work(name: str) -> dict[str, Any]:
        own = state.model_copy(deep=True)
        own.trail.usage.steps += names.index(name)
        update = await perform(agent, name, own, copy.deepcopy(fields), scope, execution)
        failed = {} if own.trail.status(steps[name].name) == "success" else {"failure": True}
        return {"update": update, "trail": own.trail.model_dump(mode="json"), **failed}

    results = await run_unfinished(scope, agent.name, PARALLEL, execution, names, work, len(names))
    trails = {step.name: Trail(**results[name]["trail"]) for name, step in steps.items()}
    updates = {step.name: _fitted(agent, fields, results[n]["update"]) for n, step in steps.items()}
    for branch in trails.values():
        agent.rename_steps(branch)
    _join_trails(agent, trail, trails)
    try:
        update = _join_updates(agent, updates)
    except WiringError as error:
        update, trail.statuses[trail.together[-1]] = {}, "failure"
        trail.failures[trail.together[-1]] = Failure.of(error)
        await scope.record("note", agent.name, PARALLEL, message=str(error))
    return {**update, "trail": trail.model_dump(mode="json")}


def _fitted(
    agent: AgentSpec[Any], fields: dict[str, Any], update: dict[str, Any]
) -> dict[str, Any]:
    """A branch that finished before a deploy may have set a field that has been renamed since."""
    if update.keys() <= fields.keys():
        return update
    new = upgrading.fitted(agent, fields | update)
    return {name: value for name, value in new.items() if name in update or value != fields[name]}


def _join_trails(agent: AgentSpec[Any], trail: Trail, branches: dict[str, Trail]) -> None:
    before = trail.usage.model_copy()
    trail.together, trail.last = list(branches), next(reversed(branches), trail.last)
    if any(agent.steps_by_name[name].recovers and not b.failures for name, b in branches.items()):
        trail.failures = {}
    for name, branch in branches.items():
        trail.statuses[name], trail.attempts[name] = branch.status(name), branch.attempts[name]
        trail.stopped = trail.stopped or branch.stopped
        if name in branch.failures:
            trail.failures[name] = branch.failures[name]
        spent = {part: getattr(branch.usage, part) - getattr(before, part) for part in _SUMMED}
        trail.usage.add(Usage(steps=1, **spent))
        trail.usage.seconds = max(trail.usage.seconds, branch.usage.seconds)


def _join_updates(agent: AgentSpec[Any], updates: dict[str, dict[str, Any]]) -> dict[str, Any]:
    joined, setters = dict[str, Any](), dict[str, str]()
    for step, update in updates.items():
        for field, value in update.items():
            if field in joined:
                reducer = next(filter(callable, agent.state.model_fields[field].metadata), None)
                if not reducer:
                    raise WiringError(
                        f"Steps {setters[field]} and {step} ran in parallel, and both set {field}. "
                        "Give each its own field, or give the field a reducer."
                    )
                value = reducer(joined[field], value)
            joined[field], setters[field] = value, step
    return joined
