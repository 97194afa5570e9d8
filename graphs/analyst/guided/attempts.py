"""Attempts at a query, and how the best one is chosen."""

import math
from collections.abc import Sequence
from typing import Any

from scoregraph.graphs.analyst.catalogue.periods import Period
from scoregraph.graphs.reflection.state import Draft
from scoregraph.tools.data.profile import Result

PLAN_STEPS = ("write_guided", "read_otherwise", "explain_change")  # their SQL comes from a plan


class Attempt(Draft):
    """One candidate query, with its result and what the checks found.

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
    method: str = ""
    change: list[str] = []  # if it compares two periods: the figure's name, and the two periods
    periods: list[Period] = []  # those that all the rows are from
    descending: bool = True
    supports: bool = False  # whether it only adds to the answer of another attempt
    notes: list[str] = []  # sentences that belong to the answer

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
        """Whether one result has all the other's columns, with shares as fractions or percent."""
        if not (self.result and other.result) or len(self.result.rows) != len(other.result.rows):
            return False
        narrow, wide = sorted((self.result, other.result), key=lambda result: len(result.columns))
        offered = [_sorted(column) for column in zip(*wide.rows, strict=True)]
        return all(
            any(
                _cells_match(_sorted(column), theirs, scale)
                for theirs in offered
                for scale in (1, 100, 0.01)
            )
            for column in zip(*narrow.rows, strict=True)
        )


def _sorted(cells: Sequence[Any]) -> list[Any]:
    return sorted(cells, key=lambda c: (0, c, "") if isinstance(c, int | float) else (1, 0, str(c)))


def _cells_match(one: list[Any], other: list[Any], scale: float) -> bool:
    return all(
        math.isclose(a * scale, b, rel_tol=1e-4)
        if isinstance(a, int | float) and isinstance(b, int | float)
        else str(a) == str(b)
        for a, b in zip(one, other, strict=True)
    )


def is_confirmed(attempt: Attempt, attempts: Sequence[Attempt]) -> bool:
    """Whether the plan and a model's own SQL gave the same rows."""
    others = (
        a
        for a in attempts
        if not a.supports
        and (a.by in PLAN_STEPS) != (attempt.by in PLAN_STEPS)
        and not (a.faults and attempt.faults)
    )
    return attempt.has_rows and any(map(attempt.agrees_with, others))


def best_attempt(attempts: Sequence[Attempt]) -> Attempt | None:
    """Returns the best attempt that is not known to be wrong.

    A confirmed one wins, then the one with the fewest problems, then one with rows, then the first.
    """
    ran = [
        a
        for a in attempts
        if a.result and not a.supports and (not a.faults or is_confirmed(a, attempts))
    ]
    return min(
        ran,
        key=lambda a: (not is_confirmed(a, attempts), len(a.problems), not a.has_rows),
        default=None,
    )


def alternative_attempt(attempts: Sequence[Attempt]) -> Attempt | None:
    """Returns an attempt that passes every check but gives different rows from the best one."""
    best = best_attempt(attempts)
    if not best or is_confirmed(best, attempts):
        return None
    others = (a for a in attempts if a is not best and not a.supports and a.is_valid and a.has_rows)
    return next((other for other in others if not other.agrees_with(best)), None)
