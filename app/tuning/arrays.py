"""Makes many recorded decisions again at once, for many sets of values at once.

What doesn't depend on a tunable is scored once. The rest is NumPy, on arrays that have a row for
each set of values and a column for each decision.
"""

import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scoregraph.app.tuning.records import Record
from scoregraph.core.base.errors import CodeChanged, InputError, ScoreError
from scoregraph.core.runtime.spec import AgentSpec
from scoregraph.core.steps.scorers import Scorer
from scoregraph.core.steps.state import State
from scoregraph.core.steps.tunables import Number, Tunable, named_by, using

Array: TypeAlias = NDArray[Any]
Values: TypeAlias = Mapping[str, Array]  # for each tunable, a column of the values to try
_CELLS = 40_000  # arrays of this size stay in the processor's cache


def _line(parts: Sequence[Array], low: Any, high: Any) -> Any:
    span = np.subtract(high, low)
    return np.clip((parts[0] - low) / np.where(span == 0, 1e-300, span), 0, 1)


def _mean(parts: Sequence[Array], *weights: Any) -> Any:
    total = sum(weights)
    return sum(p * w for p, w in zip(parts, weights, strict=True)) / (total + (total == 0))


# The built-in scorers of core/steps/scorers.py, by kind. Each takes its inputs, then its numbers.
_FORMULAS: dict[str, Callable[..., Any]] = {
    "fixed": lambda _, value: value,
    "threshold": lambda parts, above: (parts[0] > above) * 1.0,
    "linear": _line,
    "power": lambda parts, exponent: parts[0] ** exponent,
    "sigmoid": lambda parts, middle, steep: (1 + np.tanh(steep / 2 * (parts[0] - middle))) / 2,
    "product": math.prod,
    "sum": lambda parts: np.minimum(1, sum(parts)),
    "max": lambda parts: functools.reduce(np.maximum, parts),
    "weighted": _mean,
    "all_or_nothing": lambda parts, above: (
        np.minimum(1, sum(parts)) * (functools.reduce(np.minimum, parts) > above)
    ),
}


class _Scores:
    """One scorer's scores of the states that were added, as a function of the tunables."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer, self._formula = scorer, scorer.formula
        self._parts = [_Scores(part) for part in scorer.parts]
        self._inputs: list[float] = []  # a field's values, or the scores of a user's function
        self._reading: dict[int, State] = {}  # the states for which that function read a tunable
        numbers = self._formula.numbers if self._formula else named_by(scorer.function)
        self.tunables = {number for number in numbers if isinstance(number, Tunable)}
        self.tunables.update(*(part.tunables for part in self._parts))

    def add(self, state: State, values: Mapping[str, float]) -> None:
        for part in self._parts:
            part.add(state, values)
        if not self._formula:
            with using(values) as used:
                self._inputs.append(self._scorer(state))
            if used:
                self._reading[len(self._inputs) - 1] = state
                self.tunables.update(used)
        elif self._scorer.fields:
            value = getattr(state, self._scorer.fields[0])
            self._inputs.append(math.nan if value is None else float(value))

    @functools.cached_property
    def _column(self) -> Array:
        return np.array(self._inputs)

    def at(self, values: Values) -> Any:
        if not self._formula:
            return self._one_by_one(values) if self._reading else self._column
        compute = _FORMULAS[self._formula.kind]
        numbers = [_number(number, values) for number in self._formula.numbers]
        if not self._inputs:
            return compute([part.at(values) for part in self._parts], *numbers)
        return np.fmax(compute([self._column], *numbers), 0)  # a field that is None scores 0

    def _one_by_one(self, values: Values) -> Array:
        """Call a user's function, once for each different set of the values that it depends on."""
        own = np.hstack([values[tunable.name] for tunable in self.tunables])
        _, firsts, same_as = np.unique(own, axis=0, return_index=True, return_inverse=True)
        values = {name: column[firsts] for name, column in values.items()}
        scores, places = np.tile(self._column, (len(firsts), 1)), list(self._reading)
        given = [list(self._reading.values())] * len(firsts)
        if self._parts:  # the function takes their scores in place of the state
            parts = [np.broadcast_to(part.at(values), scores.shape) for part in self._parts]
            given = np.dstack(parts)[:, places].tolist()
        alone = replace(self._scorer, parts=(), about=None)
        for at, row in enumerate(np.hstack(list(values.values())).tolist()):
            with using(tried := dict(zip(values, row, strict=True))):
                try:
                    scores[at, places] = [alone(each) for each in given[at]]
                except ScoreError as error:
                    said = ", ".join(f"{t.name} at {tried[t.name]:g}" for t in self.tunables)
                    raise InputError(
                        f"With {said}, a past decision would fail. {error} Narrow the tunable's "
                        "low and high, or make the scorer work for all of that range."
                    ) from None
        return scores[same_as.ravel()]


class _Group:
    """The decisions that have the same candidates."""

    def __init__(self, agent: AgentSpec[Any], names: tuple[str, ...]) -> None:
        self.names, self._picker = names, agent.picker
        self.scores = [_Scores(agent.steps_by_name[name].score) for name in names]
        self.places: list[int] = []
        self.allowed: list[list[bool]] = []  # a step that has failed is not

    @functools.cached_property
    def _allowed(self) -> Array:
        return np.array(self.allowed).T

    def picks(self, values: Values, rows: int) -> list[Array]:
        """For each candidate, whether it is picked."""
        above, shape = _number(self._picker.above, values), (rows, len(self.places))
        scores = [
            np.broadcast_to(each.at(values) * allowed, shape)
            for each, allowed in zip(self.scores, self._allowed, strict=True)
        ]
        passing = [score > above for score in scores]
        if self._picker.is_parallel:
            return passing
        if self._picker.kind == "highest":
            best = functools.reduce(np.maximum, scores)
            passing = [ok & (score == best) for ok, score in zip(passing, scores, strict=True)]
        is_open, picked = np.ones(shape, bool), []
        for ok in passing:  # a tie goes to the one listed first
            picked.append(ok & is_open)
            is_open &= ~ok
        return picked


class Decisions:
    """Recorded decisions that a tunable has a part in, to be made again with other values.

    `tuned` is the version in use. `tunables` has those that may sway the decisions that were added.
    """

    def __init__(self, agent: AgentSpec[Any], tuned: Mapping[str, Any]) -> None:
        self._agent, self._tuned = agent, tuned
        self._groups: dict[tuple[str, ...], _Group] = {}
        self.records: list[Record] = []
        self.tunables: set[Tunable] = set()

    def add(self, record: Record) -> bool | None:
        """Add it, and return True. False if no tunable has a part, and None if it can't be made."""
        if not (state := record.state):
            return None
        try:
            decision = self._agent.decide(state, self._tuned)
        except (ScoreError, CodeChanged):
            return None
        if not (decision.tunables and decision.scores):
            return False
        if not {*(record.label or ())} <= {*decision.scores}:  # no values could get it right
            return None
        if (names := tuple(decision.scores)) not in self._groups:
            self._groups[names] = _Group(self._agent, names)
        group = self._groups[names]
        for scores in group.scores:
            scores.add(state, self._tuned["values"])
            self.tunables |= scores.tunables
        group.allowed.append([name not in decision.barred for name in names])
        group.places.append(len(self.records))
        self.records.append(record._replace(state=None))
        self.tunables.update(decision.tunables)
        return True

    def add_all(self, records: Sequence[Record]) -> list[bool | None]:
        return [self.add(record) for record in records]

    def picks(self, values: Mapping[str, float]) -> list[tuple[str, ...]]:
        """The steps that each decision takes with these values."""
        found: list[tuple[str, ...]] = [()] * len(self.records)
        columns = {name: np.array([[value]]) for name, value in values.items()}
        for group in self._groups.values():
            with np.errstate(all="ignore"):
                picked = np.vstack(group.picks(columns, 1)).T
            for place, row in zip(group.places, picked.tolist(), strict=True):
                found[place] = tuple(n for n, ok in zip(group.names, row, strict=True) if ok)
        return found

    def matcher(
        self, names: Sequence[str], wanted: Sequence[tuple[str, ...]]
    ) -> Callable[[Array], Array]:
        """Return a function that says which decisions take the `wanted` steps.

        It takes an array with a row for each set of values, and a column for each of `names`.
        """
        targets = [
            (
                group,
                np.array(group.places),
                np.array([[name in wanted[at] for at in group.places] for name in group.names]),
            )
            for group in self._groups.values()
        ]

        def matches(tried: Array) -> Array:
            found = np.empty((len(tried), len(self.records)), bool)
            for group, places, target in targets:
                for start in range(0, len(tried), size := max(1, _CELLS // len(places))):
                    part = tried[start : start + size]
                    values = {name: part[:, [at]] for at, name in enumerate(names)}
                    with np.errstate(all="ignore"):
                        same = map(operator.eq, group.picks(values, len(part)), target)
                    found[start : start + size, places] = functools.reduce(operator.and_, same)
            return found

        return matches


def _number(number: Number, values: Values) -> Any:
    return values[number.name] if isinstance(number, Tunable) else number
