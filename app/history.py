"""Replays and forks: both start from the stored states of a recorded run."""

import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from scoregraph.app import agents, tool_loading
from scoregraph.app.tuning import versions
from scoregraph.app.tuning.records import picks_of, state_of, todays_names
from scoregraph.core.agent import Agent, spec_of
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import CodeChanged, InputError, ScoreError, describe
from scoregraph.core.base.secrets import Holder, pass_on
from scoregraph.core.db import audit, endings, runs
from scoregraph.core.db.database import Database, connect
from scoregraph.core.db.runs import Run
from scoregraph.core.runtime import runner, upgrading
from scoregraph.core.runtime.judged import changed_question, questions_of
from scoregraph.core.runtime.scope import Listener, RunObjects, resolve_settings
from scoregraph.core.steps.state import dump_state
from scoregraph.tools.guard import sharing

_UNKNOWN = """SELECT tool FROM scoregraph.writes
              WHERE run_id = ANY(%s) AND status IN ('started', 'unknown')"""


class Replay(BaseModel):
    """The result of `replay`: the first decision that would now differ, if there is one.

    Attributes:
        run_id: The run that was replayed.
        decisions: How many decisions were scored again.
        step: How many steps came before the decision that differs or can't be scored.
        then: That decision as it was recorded, in the form of a `decision` event's data.
        now: That decision as it would be made now. None if no decision differs.
        problem: Why the replay could not be completed, if it could not.
    """

    run_id: str
    decisions: int = 0
    step: int | None = None
    then: dict[str, Any] | None = None
    now: dict[str, Any] | None = None
    problem: str | None = None


async def replay(
    run_id: str, *, agent: Agent[Any] | str | None = None, settings: Settings | None = None
) -> Replay:
    """Score a run's recorded states again, to see whether any decision would change.

    No step, model or tool is run. A subgraph's decisions are not replayed. Tunables have the values
    that a new run would get. The replay stops at a judgement whose question has changed.

    Args:
        run_id: The run to replay. Its checkpoints must not have been pruned.
        agent: The agent whose scorers to use. By default, the current version of the run's own.
        settings: As for `run`.

    Returns:
        The first decision that differs, if any, or the problem that stopped the replay.

    Raises:
        InputError: If the run or the agent can't be found.
    """
    database = await connect(settings := resolve_settings(settings))
    run, result = await runs.get(database, run_id), Replay(run_id=run_id)
    if "plain" in run.origin:
        return Replay(run_id=run_id, problem="It is a plain graph's, which has no scorers.")
    if not agent and "agent" not in run.origin:
        return Replay(run_id=run_id, problem="Its agent can't be found again. Name the agent.")
    agent = (await agents.locate(agent))[0] if agent else await in_thread(agents.find, run.origin)
    states, events = await runner.states(run, settings), await audit.read(database, run_id)
    recorded = {
        e.data["steps"]: e.data for e in events if e.kind == "decision" and "steps" in e.data
    }
    if not events and run.status == "succeeded":
        result.problem = "Its audit log has been pruned."
    spec, log = spec_of(agent), [dict(event) for event in events]
    tuned, questions = (
        await versions.in_use(database, run.tenant, spec.name),
        questions_of(spec.steps),
    )
    for number, then in sorted(recorded.items()):
        if number not in states:
            if number == max(recorded) and run.status != "succeeded":
                break  # the run was interrupted between the decision and the checkpoint
            result.problem = "Its checkpoints have been pruned or forgotten."
            break
        try:
            state = state_of(spec, states[number])
            now = (await in_thread(spec.decide, state, tuned)).plain()
            stale = changed_question(questions, state, number, log)
        except (ValidationError, ScoreError, CodeChanged) as error:
            result.step, result.then = number, then
            result.problem = (
                f"The current agent can't score the state after step {number}. {describe(error)}"
            )
            break
        result.decisions += 1
        if tuple(picks_of(now)) != todays_names(spec, picks_of(then)):
            result.step, result.then, result.now = number, then, now
            break
        if stale:
            result.step, result.then = number + 1, recorded.get(number + 1)
            result.problem = (
                f"The question of judged({stale}) has changed, so the judgement that step "
                f"{number + 1} stored no longer counts. To ask again: scoregraph fork {run_id} "
                f"--step {number + 1}"
            )
            break
    return result


async def fork(
    run_id: str,
    step: int,
    *,
    edit: Mapping[str, Any] | None = None,
    agent: Agent[Any] | None = None,
    tools: Iterable[Any] | None = None,
    model: Any = None,
    deps: Any = None,
    settings: Settings | None = None,
    on_event: Listener | None = None,
) -> Run:
    """Start a new run from the state that a recorded run had before one of its steps.

    The new run inherits the ledger of the run and its children: an identical write returns its old
    result, and is made again only if it has been undone.

    Args:
        run_id: The run to fork.
        step: The number of the step to start before, as `explain` shows it.
        edit: State fields to change first.
        agent: As for `resume`.
        tools: As for `resume`.
        model: As for `resume`.
        deps: As for `resume`.
        settings: As for `run`.
        on_event: Called with each `Event` of the new run as it happens.

    Returns:
        The new run, once it has ended or waits for a person.

    Raises:
        InputError: If the run or that step's checkpoint doesn't exist, the edited state is invalid,
            the run, a child or another fork is unfinished, the outcome of one of their writes is
            unknown, or a write before that step has been undone.
    """
    database = await connect(settings := resolve_settings(settings))
    run = await runs.get(database, run_id)
    if "plain" in run.origin:
        raise InputError(
            f"Run {run_id} is a plain graph's. Start from its checkpoint with the SDK."
        )
    agent, given = await in_thread(tool_loading.agent_and_tools, run, agent, tools)
    states = await runner.states(run, settings)
    if step - 1 not in states:
        span = f"{min(states) + 1} to {max(states) + 1}" if states else "none, as they were pruned"
        raise InputError(f"The steps that run {run_id} can be forked from are {span}.")
    others = await endings.other_versions(database, run_id)
    children = await _children_to_inherit(database, run, others, step)
    values = upgrading.fitted(spec_of(agent), states[step - 1])
    try:
        state = agent.state.model_validate({**values, **(edit or {}), "trail": values["trail"]})
    except ValidationError as error:
        raise InputError(f"The edited state is not valid. {describe(error)}") from None
    state.trail.run_id = new = uuid.uuid4().hex[:12]
    state.trail.seen = []
    forked = dump_state(state, set(agent.state.model_fields))
    origin = {k: v for k, v in run.origin.items() if k != "canary"} | {
        "parent": run_id,
        "fork": forked,
        "inherits": new,
    }
    # This comes first, so that the run never lacks them.
    await sharing.inherit(database, run_id, children, [other.run_id for other in others], new, step)
    fields = {name: forked[name] for name in run.input if name in forked}
    created = await runs.create(
        database, new, new, agent.name, origin, fields, run.tenant, run.user
    )
    pass_on(Holder(run.tenant, run.user, run.thread), Holder(run.tenant, run.user, new))
    return await runner.resume(
        spec_of(agent),
        created,
        settings,
        tools=given,
        objects=RunObjects(deps, model),
        listener=on_event,
    )


async def _children_to_inherit(
    database: Database, run: Run, others: list[Run], step: int
) -> dict[str, int | None]:
    """Return the step in which each of the run's children began. Raises if it can't be forked."""
    tree, steps = await endings.tree(database, run.run_id), dict[str, int | None]()
    for each in tree + others:
        if each.status in runs.UNFINISHED:
            raise InputError(
                f"Run {each.run_id} is {each.status}, and could make the same writes as a fork. "
                f"Let it end, or end it with `scoregraph cancel {each.run_id}`."
            )
    for each in tree[1:]:
        steps[each.run_id] = steps.get(each.parent or "", each.origin.get("step"))
    if unknown := await database.fetch(_UNKNOWN, ([each.run_id for each in tree + others],)):
        raise InputError(
            f"It is not known whether {unknown[0]['tool']} happened. Resolve that first."
        )
    if (
        run.undoing
        and 0 < (first := await sharing.first_taken_back(database, run.run_id, steps)) < step
    ):
        raise InputError(
            f"The writes of step {first} of run {run.run_id} have been undone, and its later "
            f"steps count on them. Fork it from step {first} or earlier."
        )
    return steps
