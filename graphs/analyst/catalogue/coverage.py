"""Finds the periods that a column of dates covers only in part."""

import itertools
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from scoregraph.graphs.analyst.catalogue import Catalogue
from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.catalogue.periods import Period, calendar_span
from scoregraph.tools.data.profiling import FIRST_DAY, LAST_DAY


@dataclass(frozen=True)
class Coverage:
    """The first and last days with rows. `gap` is the longest usual step between such days.

    A period is cut short only if a whole step is missing. So a month is complete in data with one
    row a month, or in a shop's whose last sale was on the last Friday.
    """

    first: date
    last: date
    gap: int

    def ends_within(self, period: Period) -> bool:
        if not (period.first and period.last):
            return False
        return period.first <= self.last and (period.last - self.last).days >= self.gap

    def starts_within(self, period: Period) -> bool:
        if not (period.first and period.last):
            return False
        return self.first <= period.last and (self.first - period.first).days >= self.gap

    def partial(self, unit: str) -> list[Period]:
        """The first and the last calendar `unit`, if the data covers them only in part."""
        first, last = (
            Period(first=span[0], last=span[1], unit=unit, phrase="")
            for span, _ in (calendar_span(unit, self.first), calendar_span(unit, self.last))
        )
        found = [first] * self.starts_within(first) + [last] * self.ends_within(last)
        return found[:1] if first == last else found


def coverage_of(field: Field, catalogue: Catalogue) -> Coverage | None:
    """Returns None if there are too few dates to tell. For a sampled table, it runs a query."""
    if field.kind != "date" or field.formula:
        return None
    days = _days(catalogue.view.values(field))
    gaps = sorted((later - earlier).days for earlier, later in itertools.pairwise(days))
    if not field.table.complete and gaps:
        ends = [field.column.low, field.column.high]
        if not field.table.measured:
            view = catalogue.view
            column, table = view.quote(field.column.name), view.address(field.table)
            usual = f"{column} > '{FIRST_DAY}' AND {column} < '{LAST_DAY}'"
            sql = f"SELECT min({column}), max({column}) FROM {table} WHERE {usual}"
            ends = catalogue.dataset.query(sql).rows[0]
        days = _days(ends)
    if not (gaps and days) or days[-1].year > 9000:
        return None
    gap = gaps[int(0.98 * len(gaps))]
    # Months, quarters and years differ in length, and a step of one is never short of the next.
    longest = next((length for length in (31, 92, 366) if length - 3 <= gap <= length), gap)
    return Coverage(days[0], days[-1], longest)


def _days(cells: Iterable[object]) -> list[date]:
    days = set()
    for text in {str(cell)[:10] for cell in cells}:
        with suppress(ValueError):
            days.add(date.fromisoformat(text))
    return sorted(days)
