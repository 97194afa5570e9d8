"""Attempts at a query, when two agree, and how the best one is chosen."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from scoregraph.graphs.analyst.catalogue.periods import Period
from scoregraph.graphs.analyst.present.state import FRACTION
from scoregraph.graphs.reflection.state import Draft
from scoregraph.tools.data.profile import Result, fold

Rows = list[list[Any]]

PLAN_STEPS = ("write_guided", "pick_measure", "read_otherwise", "explain_change")
MAX_READINGS, _MAX_COMPARED = 3, 12
_LEAST_CONFIDENCE = 0.75  # below it, the measures that the model picked were wrong


class Attempt(Draft):
    """One reading of the question as a query, with its result and what the checks found.

    `text` is the SQL as written, and `sql` as it was run. `faults` prove it wrong, so its rows are
    never shown. `problems` only make it uncertain.
    """

    sql: str | None = None
    error: str | None = None
    faults: list[str] = []
    problems: list[str] = []
    result: Result | None = None
    ranking: Result | None = None  # includes the runners-up, and ends with the sort key
    units: list[str] = []  # for each column of the ranking, or else of the result
    ranked_by: str = ""
    descending: bool = True
    method: str = ""
    answers_in: list[int] = []  # a plan's columns of figures, without those that lead up to them
    change: list[str] = []  # if it compares two periods: the figure's name, and the two periods
    periods: list[Period] = []  # those that all the rows are from
    notes: list[str] = []  # sentences that belong to the answer
    supports: bool = False  # whether it only adds to the answer of another attempt
    definition: str | None = None  # one that makes the rules read the question this way
    confidence: float = 1  # the model's, in a measure that it picked
    lack: str | None = None  # what the model's query needs for the question, and the data lacks
    tied: list[str] = []  # a plan's words that fit several columns, of which it uses one
    columns: list[str] = []  # those that a plan's conditions test, or that a model's SQL reads
    counts_rows: bool = False  # whether it is a plan that computes a number of rows
    is_intricate: bool = False  # whether it is a plan that a small model's SQL never matches
    is_guess: bool = False  # whether it is a plan that rests on a word which the rules don't know

    @property
    def is_valid(self) -> bool:
        """Whether it ran and passed every check."""
        return self.result is not None and not self.faults and not self.problems

    @property
    def complaint(self) -> str:
        """The error or, if it ran, what the checks found."""
        return self.error or "; ".join([*self.faults, *self.problems])

    @property
    def has_rows(self) -> bool:
        return bool(self.result and any(c is not None for row in self.result.rows for c in row))

    def agrees_with(self, other: "Attempt") -> bool:
        """Whether the other has this one's answer: its figures, row for row, or else its names."""
        if not (self.result and other.result) or len(self.result.rows) != len(other.result.rows):
            return False
        ours, theirs = self.result.rows, other.result.rows
        if not ours:
            return True
        if self.ranking and other.ranking:  # the same names may lead by different figures
            keys = [
                [row[-1:] for row in r.rows[: len(ours)]] for r in (self.ranking, other.ranking)
            ]
            if not has_columns(keys[0], [0], keys[1], [0] * (FRACTION in self.units[-1:])):
                return False
        return self._is_among(self.result, theirs)

    def _is_among(self, result: Result, theirs: list[list[Any]]) -> bool:
        """Whether `theirs` has the columns of `result` that answer the question."""
        ours = result.rows
        others = [n for n in range(len(result.columns)) if n not in self.answers_in]
        labels = [n for n in others if any(isinstance(row[n], str) for row in ours)]
        if not self.answers_in:
            return has_columns(ours, labels[:1] or [0], theirs)
        labels = labels or others[: len(ours) > 1]
        if (
            len(ours) > 2
        ):  # so many equal figures are no accident, if a label is only spelt otherwise
            cells = {fold(str(cell)) for row in theirs for cell in row}
            labels = [n for n in labels if any(fold(str(row[n])) in cells for row in ours)]
        shares = [n for n, unit in enumerate(self.units) if unit == FRACTION]
        return has_columns(ours, [*labels[:2], *self.answers_in], theirs, shares)


def has_columns(ours: Rows, wanted: list[int], theirs: Rows, shares: Sequence[int] = ()) -> bool:
    """Whether their rows have our wanted columns, in any order. Ours in `shares` may be percent."""

    def fits(own: list[tuple[int, int]], chosen: Sequence[int]) -> bool:
        one = sorted(([_scaled(row[n], scale) for n, scale in own] for row in ours), key=_order)
        two = sorted(([row[n] for n in chosen] for row in theirs), key=_order)
        return all(map(_is_same, itertools.chain(*one), itertools.chain(*two)))

    width = min(len(theirs[0]), _MAX_COMPARED) if theirs else 0
    options = [
        [
            ((n, scale), other)
            for other in range(width)
            for scale in ((1, 100) if n in shares else (1,))
            if fits([(n, scale)], [other])
        ]
        for n in wanted[:_MAX_COMPARED]
    ]
    tried = itertools.islice(itertools.product(*options), 50)
    return len(ours) == len(theirs) and any(
        fits([own for own, _ in pairs], [other for _, other in pairs]) for pairs in tried
    )


def _scaled(cell: Any, scale: int) -> Any:
    return cell * scale if isinstance(cell, int | float) else cell


def _order(cells: list[Any]) -> list[Any]:
    return [
        (0, float(f"{c:.9g}"), "") if isinstance(c, int | float) else (1, 0, fold(str(c)))
        for c in cells
    ]


def _is_same(one: Any, other: Any) -> bool:
    if isinstance(one, int | float) and isinstance(other, int | float):
        return math.isclose(one, other, rel_tol=1e-9)
    return fold(str(one)) == fold(str(other))


def is_confirmed(attempt: Attempt, attempts: Sequence[Attempt]) -> bool:
    """Whether the model's own SQL gives this plan's answer. Two that find nothing prove nothing."""
    # If the model's SQL agrees without a condition, the words for it had no effect on either.
    own = (o for o in attempts if o.by == "write_flat" and set(attempt.columns) <= set(o.columns))
    found = attempt.result and any(cell for row in attempt.result.rows for cell in row)
    is_plan = attempt.by in PLAN_STEPS and not (attempt.supports or attempt.faults)
    # The model counts rows when it is at a loss, whether it picks or writes: that is one witness.
    is_default = attempt.by == "pick_measure" and attempt.counts_rows
    return bool(found) and is_plan and not is_default and any(map(attempt.agrees_with, own))


def is_trusted(attempt: Attempt, attempts: Sequence[Attempt], is_literal: bool) -> bool:
    """Whether it is the user's own query, the plan of a literal question, or a confirmed one."""
    is_plain = attempt.by in PLAN_STEPS and attempt.is_valid and is_literal
    return attempt.by == "recall" or is_plain or is_confirmed(attempt, attempts)


def readings(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Returns the attempts that are not known to be wrong and that differ, the likeliest first.

    A confirmed one stands alone. Otherwise one with rows leads, then the one with the fewest
    problems. The plan wins a tie, unless it rests on a word that the rules don't know.
    """
    if any(attempt.lack for attempt in attempts):
        return []
    ran = [a for a in attempts if a.result and not (a.supports or a.faults)]
    if confirmed := [a for a in ran if a.by == "recall" or is_confirmed(a, attempts)]:
        return confirmed[:1]
    ran = [attempt for attempt in ran if attempt.confidence >= _LEAST_CONFIDENCE]
    found: list[Attempt] = []
    for attempt in sorted(ran, key=lambda a: (not a.has_rows, len(a.problems), a.is_guess)):
        is_new = not any(
            attempt.agrees_with(other) or other.agrees_with(attempt) for other in found
        )
        found += [attempt] * (is_new and (attempt.has_rows or not found))
    return found[:MAX_READINGS]


def best_attempt(attempts: Sequence[Attempt]) -> Attempt | None:
    return next(iter(readings(attempts)), None)
