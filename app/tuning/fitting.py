"""`tune`, which fits values to labels, and `closest`, which finds the decisions to label next."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel

from scoregraph.app import agents
from scoregraph.app.tuning import records, search, versions
from scoregraph.app.tuning.arrays import Array, Decisions
from scoregraph.app.tuning.labels import out_of_reach
from scoregraph.core.agent import Agent, spec_of
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError
from scoregraph.core.db.database import Database, connect
from scoregraph.core.runtime.scope import resolve_settings
from scoregraph.core.runtime.spec import AgentSpec
from scoregraph.core.steps.tunables import Tunable, using

LEAST_LABELS = 10  # in different runs
_FOLDS = 5
_ENOUGH_HELD_OUT = 400  # with this many in one fold, the others would add little but time
_DISTANCES = np.geomspace(0.001, 1, 150)  # as shares of a tunable's range


class Change(BaseModel):
    """A recorded decision that other values would make differently.

    Attributes:
        run_id: Its run.
        at: The number of the step that it chose, as `explain` shows it.
        then: The steps that it took. Empty if it ended the run.
        now: The steps that it would take.
        label: The steps that it should have taken, or None if it has no label.
    """

    run_id: str
    at: int
    then: list[str]
    now: list[str]
    label: list[str] | None = None


class Close(Change):
    """A decision, and the least move of one tunable that changes it, as a share of its range."""

    tunable: str
    distance: float


class Tuning(BaseModel):
    """The result of `tune`. It changes no run until its version is applied.

    Attributes:
        values: Each tunable's fitted value or, if there is a `problem`, its current one.
        current: Each tunable's value now.
        version: The number under which the values are stored, for `apply_values`.
        problem: Why no version is proposed: too few labels, or no gain.
        labels: How many labels were used.
        held_out: How many of them `before` and `after` were measured on.
        before: The share of those that the current values get right.
        after: The share that values fitted without them get right.
        decisions: How many recorded decisions were made again with the new values.
        changes: Those that would differ from what happened, the labelled ones first.
        notes: What else a person should know before applying it.
    """

    values: dict[str, float]
    current: dict[str, float]
    version: int | None = None
    problem: str | None = None
    labels: int
    held_out: int = 0
    before: float | None = None
    after: float | None = None
    decisions: int = 0
    changes: list[Change] = []
    notes: list[str] = []


async def tune(
    agent: Agent[Any] | str,
    *,
    tenant: str = "default",
    last: int = 10_000,
    settings: Settings | None = None,
) -> Tuning:
    """Fit an agent's tunables to its labelled decisions. No step, model or tool is run.

    Values that do better on held-out labels are stored as a new version, which `apply_values`
    releases.

    Args:
        agent: The agent, as for `run`. Its runs are found by its name.
        tenant: The tenant whose labels are used, and whose version it becomes.
        last: How many of the latest runs to search for decisions that would change, besides the
            labelled ones.
        settings: As for `run`.

    Returns:
        The values, the accuracy before and after, and the decisions that would change.

    Raises:
        InputError: If the agent can't be found, has no tunables, or has a scorer that fails for
            some values in their range.
    """
    database = await connect(resolve_settings(settings))
    spec = spec_of((await agents.locate(agent))[0])
    spec.check_wiring()
    tuned = await versions.in_use(database, tenant, spec.name)
    labelled, others = Decisions(spec, tuned), Decisions(spec, tuned)
    outcomes = Counter[bool | None]()
    async for batch in records.read(database, spec, tenant, max(0, last)):
        outcomes.update(
            await in_thread(labelled.add_all, [r for r in batch if r.label is not None])
        )
        await in_thread(others.add_all, [r for r in batch if r.label is None])
    inner = [out_of_reach(name) for name in await records.inner_agents(database, spec, tenant)]
    if not (tunables := spec.tunables(labelled.tunables | others.tunables)):
        advice = " ".join(inner) or "Mark its numbers with `tunable`."
        raise InputError(f"Agent {spec.name} has no tunables. {advice}")
    current = values_of(tunables, tuned)
    result = Tuning(values=current, current=current, labels=outcomes[True])
    result.notes = _notes(labelled, outcomes) + inner
    await in_thread(_fit, result, labelled, _swaying(labelled, tunables))
    if not result.problem:
        for each in (labelled, others):
            result.changes += await in_thread(_changes, each, result.values)
        result.decisions = len(labelled.records) + len(others.records)
        # Leave the rest out, so that a new default in the code still counts.
        moved = {n: value for n, value in result.values.items() if value != tunables[n].default}
        result.version = await versions.propose(
            database, tenant, spec.name, moved, result.labels, (result.before, result.after)
        )
    return result


async def closest(
    database: Database, agent: AgentSpec[Any], tenant: str, limit: int, last: int = 1000
) -> list[Close]:
    """Return the unlabelled decisions that the least move of one tunable would change."""
    tuned = await versions.in_use(database, tenant, agent.name)
    decisions = Decisions(agent, tuned)
    async for batch in records.read(database, agent, tenant, last, labelled=False):
        await in_thread(decisions.add_all, [r for r in batch if r.label is None])
    tunables = _swaying(decisions, agent.tunables(decisions.tunables))
    return await in_thread(_closest, decisions, tunables, values_of(tunables, tuned), limit)


def values_of(tunables: Mapping[str, Tunable], tuned: Mapping[str, Any]) -> dict[str, float]:
    with using(tuned["values"]):
        return {name: tunable.value for name, tunable in tunables.items()}


def _swaying(decisions: Decisions, tunables: Mapping[str, Tunable]) -> dict[str, Tunable]:
    """Leave out the tunables that have no part in these decisions, as they only slow a search."""
    return {name: each for name, each in tunables.items() if each in decisions.tunables}


def _fit(result: Tuning, labelled: Decisions, tunables: Mapping[str, Tunable]) -> None:
    """Fill in the accuracy, and the values or the problem."""
    run_ids = dict.fromkeys(record.run_id for record in reversed(labelled.records))
    if len(run_ids) < LEAST_LABELS:
        result.problem = (
            f"There are too few labels. It takes {LEAST_LABELS} labelled runs to fit values and "
            f"check them, and there {'is' if len(run_ids) == 1 else 'are'} {len(run_ids)}."
        )
        return
    names = list(tunables)
    is_right = labelled.matcher(names, [record.label or () for record in labelled.records])
    current, low, high = _columns(tunables, result.current)

    def fit_to(chosen: Array) -> Array:
        return search.fit(lambda rows: is_right(rows)[:, chosen], current, low, high)

    was_right = is_right(current[None])[0]
    if was_right.all():
        result.held_out, result.before, result.after = len(was_right), 1.0, 1.0
        result.problem = "There is no gain: the current values get every label right."
        return
    now_right, is_held_out = was_right.copy(), np.zeros(len(was_right), bool)
    # One run's decisions are alike, so they are held out together.
    fold_of = {run_id: number % _FOLDS for number, run_id in enumerate(run_ids)}
    folds = np.array([fold_of[record.run_id] for record in labelled.records])
    for fold in range(_FOLDS):
        if is_held_out.sum() >= _ENOUGH_HELD_OUT:
            break
        held = folds == fold
        now_right[held] = is_right(fit_to(~held)[None])[0, held]
        is_held_out |= held
    before, after = (int(right[is_held_out].sum()) for right in (was_right, now_right))
    result.held_out = count = int(is_held_out.sum())
    result.before, result.after = before / count, after / count
    if after <= before:
        result.problem = (
            f"There is no gain: on held-out labels, fitted values get {after} of {count} right, "
            f"and the current ones {before}. Label more, or let the scorers read what they miss."
        )
    else:
        fitted = fit_to(np.ones(len(folds), bool)).tolist()
        result.values = result.current | dict(zip(names, fitted, strict=True))


def _columns(tunables: Mapping[str, Tunable], values: Mapping[str, float]) -> Array:
    """The tunables' values, lows and highs."""
    return np.array([(values[n], each.low, each.high) for n, each in tunables.items()], float).T


def _notes(labelled: Decisions, outcomes: Counter[bool | None]) -> list[str]:
    notes = []
    if outcomes[False]:
        notes.append(f"Labels left out, as their decisions use no tunable: {outcomes[False]}.")
    if outcomes[None]:
        notes.append(
            f"Labels left out, as their decisions can't be made again: {outcomes[None]}. "
            "`scoregraph replay RUN` says why."
        )
    if labelled.records and all({*(r.label or ())} != {*r.taken} for r in labelled.records):
        notes.append(
            "Every label is of a wrong decision, so nothing checks that the right ones stay "
            "right. Label some of those too."
        )
    return notes


def _changes(decisions: Decisions, values: Mapping[str, float]) -> list[Change]:
    return [
        Change(run_id=r.run_id, at=r.number + 1, then=r.taken, now=now, label=r.label)
        for r, now in zip(decisions.records, decisions.picks(values), strict=True)
        if {*now} != {*r.taken}
    ]


def _closest(
    decisions: Decisions, tunables: Mapping[str, Tunable], values: dict[str, float], limit: int
) -> list[Close]:
    if not decisions.records:
        return []
    names, (current, low, high) = list(tunables), _columns(tunables, values)
    moves = [(far, at, sign) for far in _DISTANCES for at in range(len(names)) for sign in (-1, 1)]
    tried = np.tile(current, (len(moves), 1))
    for row, (far, at, sign) in zip(tried, moves, strict=True):
        row[at] = np.clip(row[at] + sign * far * (high[at] - low[at]), low[at], high[at])
    differs = ~decisions.matcher(names, picks := decisions.picks(values))(tried)
    least, found = differs.argmax(axis=0), []
    moved: dict[int, list[tuple[str, ...]]] = {}
    for place in sorted(np.flatnonzero(differs.any(axis=0)), key=least.__getitem__)[:limit]:
        record, move = decisions.records[place], least[place]
        if move not in moved:
            moved[move] = decisions.picks(dict(zip(names, tried[move], strict=True)))
        rival = moved[move][place]
        found.append(
            Close(
                run_id=record.run_id,
                at=record.number + 1,
                then=record.taken,
                now=picks[place] if rival == record.taken else rival,
                tunable=names[moves[move][1]],
                distance=moves[move][0],
            )
        )
    return found
