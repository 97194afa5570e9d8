"""Attempts at a query, and what the evidence says of them."""

from collections.abc import Sequence

from scoregraph.graphs.reflection.state import Draft
from scoregraph.tools.data.profile import Result


class Attempt(Draft):
    """`text` is what was written, and `sql` what was run."""

    sql: str | None = None
    error: str | None = None
    lack: str | None = None  # what the attempt shows the data not to have
    problems: list[str] = []
    result: Result | None = None
    ranking: Result | None = None

    @property
    def sound(self) -> bool:
        return self.result is not None and not self.problems

    @property
    def complaint(self) -> str:
        return self.error or "; ".join(self.problems)

    @property
    def has_rows(self) -> bool:
        return any(cell is not None for row in self._rows for cell in row)

    def agrees_with(self, other: "Attempt") -> bool:
        mine, theirs = (sorted(sorted(map(str, row)) for row in a._rows) for a in (self, other))
        return bool(self.result and other.result) and mine == theirs

    @property
    def _rows(self) -> list[list[object]]:
        return self.result.rows if self.result else []


def best_of(attempts: Sequence[Attempt]) -> Attempt | None:
    """The one with the fewest problems; of those, one with rows; of those, the first."""
    ran = [attempt for attempt in attempts if attempt.result]
    return min(ran, key=lambda a: (len(a.problems), not a.has_rows), default=None)


def is_confirmed(attempts: Sequence[Attempt]) -> bool:
    """Whether a second route gave the best attempt's rows."""
    best = best_of(attempts)
    return best is not None and sum(map(best.agrees_with, attempts)) > 1


def rival_of(attempts: Sequence[Attempt]) -> Attempt | None:
    """Another reading: it passes every check, as the best one does, and gives other rows."""
    best = best_of(attempts)
    if not best or not best.sound:
        return None
    return next((a for a in attempts if a.sound and a.has_rows and not a.agrees_with(best)), None)
