"""The numbers in a table's text, and the evidence that a row was computed from other rows.

Evidence is counted in digits: 3 means that about one row in a thousand would match by chance.
"""

import itertools
import math
import re
import statistics
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from scoregraph.tools.data.durations import read_duration
from scoregraph.tools.data.grid import ID_LABEL, LOOKALIKES, YEAR, Line, column_types
from scoregraph.tools.data.numbers import MULTIPLES, read_number

_MAX_FIGURE_COLUMNS = 40
_SAMPLE = 60
_MAX_TAIL = 3
_YEAR_LABEL = re.compile(r"(?i)year|yr|jahr|ann[eé]e|año|年")
_BARE = {
    ".": str.maketrans("", "", "$€£¥%, "),
    ",": str.maketrans(",", ".", "$€£¥%. "),
}
_STATISTICS: dict[str, Callable[[list[float]], float]] = {
    "an average": statistics.fmean,
    "a maximum": max,
    "a minimum": min,
    "a median": statistics.median,
    "a count": len,
    "a standard deviation": lambda run: (  # statistics.stdev is exact, and much slower
        math.dist(run, [statistics.fmean(run)] * len(run)) / math.sqrt(len(run) - 1)
    ),
}


class Figures:
    """Rows of equal width, by column.

    `values` has the columns of amounts. `keys` are the columns of dates, years and ids, and
    `labels` are those and the columns of text.
    """

    def __init__(self, header: list[str], lines: list[Line], mark: str) -> None:
        self.header, self.lines = header, lines
        self.cells: list[Sequence[str]] = list(zip(*(cells for _, cells in lines), strict=True))
        sample = lines[:: 1 + len(lines) // _SAMPLE]
        self.types = column_types(sample, len(self.cells))
        numeric = [at for at, kind in enumerate(self.types) if kind == "number"]
        self.keys = [at for at, kind in enumerate(self.types) if kind == "date"]
        self.keys += [at for at in numeric if _is_key(header[at], self.cells[at][:_SAMPLE], at)]
        amounts = [at for at in numeric if at not in self.keys]
        self.labels = [at for at in range(len(self.cells)) if at not in amounts]
        self.mark = _decimal_mark((cells[at] for _, cells in sample for at in amounts), mark)
        self.values = {at: self._parse(self.cells[at]) for at in amounts[:_MAX_FIGURE_COLUMNS]}

    @cached_property
    def tail(self) -> range:
        """The last few rows, if the table's only empty row sets them apart."""
        size = len(self.lines)
        gaps = [row for row in range(1, size) if self.lines[row][0] > self.lines[row - 1][0] + 1]
        is_apart = len(gaps) == 1 and size - gaps[0] <= min(_MAX_TAIL, gaps[0] - 1)
        return range(gaps[0] if is_apart else size, size)

    def of_row(self, row: int) -> dict[int, float]:
        found = ((at, values[row]) for at, values in self.values.items())
        return {at: value for at, value in found if value is not None}

    @cached_property
    def rows(self) -> list[int]:
        """The rows that have a figure."""
        empty = (None,) * len(self.values)
        by_row = zip(*self.values.values(), strict=True)
        return [row for row, values in enumerate(by_row) if values != empty]

    def _parse(self, cells: Sequence[str]) -> list[float | None]:
        if self.mark == ".":
            try:
                if sum(map(abs, plain := list(map(float, cells)))) < 1e30:
                    return list(plain)
            except ValueError:
                pass
        known = {cell: _value(cell, self.mark) for cell in set(cells)}
        return [known[cell] for cell in cells]


class Sums:
    """Compares a row with runs of `rows`. A run is given by its positions in `rows`."""

    def __init__(self, figures: Figures, rows: list[int]) -> None:
        self.figures, self.rows = figures, rows
        self.running = {
            at: [0.0, *itertools.accumulate([values[row] or 0.0 for row in rows])]
            for at, values in figures.values.items()
        }

    def position(self, row: int) -> int:
        """How many of the rows come before this one. They must be in order."""
        return bisect_left(self.rows, row)

    def total(self, row: int, start: int, end: int, times: int = 1) -> float | None:
        """The evidence that the run adds up to `times` the row, or None if it doesn't."""
        own = self.figures.of_row(row)
        equal = [
            at
            for at, value in own.items()
            if value and _equal(self.running[at][end] - self.running[at][start], times * value)
        ]
        if not equal or end <= start:
            return None
        count = end - start
        # One row shows nothing of how round the column's numbers are.
        near = (start, end) if count > 1 else (0, len(self.rows))
        digits = [precision(own[at], self._values(at, *near, _SAMPLE)) for at in equal]
        # A sum of many rows is also much larger than a row would be.
        evidence = _jointly(digits) + min(math.log10(math.factorial(min(count // times, 5))), 2)
        for at in own.keys() - equal:
            evidence -= _misfit(own[at], self._values(at, start, end, 1000))
        return evidence if count > 1 else min(evidence, evidence / 2)

    def statistic(self, row: int, start: int, end: int) -> tuple[str, float] | None:
        """Which other statistic of the run the row is in all its columns, with the evidence."""
        own = self.figures.of_row(row)
        runs = {at: self._values(at, start, end, end - start) for at in own}
        if not own or any(len(run) < 2 for run in runs.values()):
            return None
        for name, function in _STATISTICS.items():
            if all(_rounds_to(function(runs[at]), value, runs[at]) for at, value in own.items()):
                if name != "an average":
                    return name, 0.3
                return name, _jointly([_mean_evidence(v, runs[at]) for at, v in own.items()])
        return None

    def _values(self, at: int, start: int, end: int, most: int) -> list[float]:
        found = (self.figures.values[at][row] for row in self.rows[start : min(end, start + most)])
        return [value for value in found if value is not None]


def precision(value: float, among: Iterable[float]) -> float:
    """How many digits of `value` must be matched: few for 300 among 100 and 200."""
    return math.log10(max(abs(value) / _step(among), 1))


def _jointly(evidence: list[float]) -> float:
    """Columns often move together, as units and revenue do, so further ones count for half."""
    return (max(evidence) + sum(evidence)) / 2


def _step(values: Iterable[float]) -> float:
    return (math.gcd(*(round(value * 10_000) for value in values)) or 10_000) / 10_000


def _equal(found: float, stated: float) -> bool:
    """Whether they are equal, allowing a cent for rounding where the figures have cents."""
    has_cents = abs(stated) >= 10 and (round(stated * 10, 6) % 1 or round(found * 10, 6) % 1)
    return math.isclose(found, stated, rel_tol=1e-11, abs_tol=0.0101 if has_cents else 1e-6)


def _misfit(value: float, run: list[float]) -> float:
    """The evidence against a total in a column that doesn't add up. Prices and rates don't."""
    if not run or (not value and not sum(run)):
        return 0
    if not min(run) <= value <= max(run):
        return 3
    return 0 if min(run) == max(run) or _rounds_to(statistics.fmean(run), value, run) else 0.7


def _rounds_to(exact: float, value: float, run: list[float]) -> bool:
    fewest = 0 if abs(value) >= 20 * _step(run[:_SAMPLE]) else 1
    return any(
        abs(exact - value) <= 0.5001 / 10**places and round(value, places) == value
        for places in range(fewest, 16)
    ) or math.isclose(exact, value)


def _mean_evidence(value: float, run: list[float]) -> float:
    sample = run[:_SAMPLE]
    is_finer = _step([*sample, value]) < _step(sample) and value % 1 != 0
    spread = precision(statistics.pstdev(sample), sample)
    return min(spread + 0.4, 2) + 1.5 * is_finer if len(run) > 2 else 0


def _is_key(label: str, cells: Sequence[str], at: int) -> bool:
    if ID_LABEL.search(label):
        return True
    whole = [cell for cell in cells if cell.isascii() and cell.isdigit() and len(cell) < 19]
    if len(whole) < 2 or len(whole) < 0.5 * sum(map(bool, cells)):
        return False
    if all(map(YEAR.fullmatch, whole)):
        return at == 0 or bool(_YEAR_LABEL.search(label))
    return at == 0 and all(int(b) - int(a) in (0, 1) for a, b in itertools.pairwise(whole))


def _decimal_mark(cells: Iterable[str], default: str) -> str:
    numbers = filter(None, map(read_number, (cell for cell in cells if not cell.isdigit())))
    return next((next(iter(n.readings)) for n in numbers if len(n.readings) == 1), default)


def _value(cell: str, mark: str) -> float | None:
    if not cell or len(cell) > 40:
        return None
    cell = cell if cell.isascii() else cell.translate(LOOKALIKES)
    try:
        value = float(cell.translate(_BARE[mark]))
    except ValueError:
        number = read_number(cell)
        if not number or mark not in number.readings:
            return read_duration(cell)
        sign = -1 if number.negative or number.suffix == "CR" else 1
        value = sign * float(number.readings[mark]) * MULTIPLES.get(number.suffix, 1)
    return value if abs(value) < 1e30 else None
