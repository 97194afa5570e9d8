"""Picks the period that a report covers, from the days that the data has."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from scoregraph.graphs.analyst.catalogue import Catalogue
from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.coverage import Coverage, coverage_of
from scoregraph.graphs.analyst.catalogue.periods import DAY, Period, calendar_span
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.guided.plan.sql import to_sql
from scoregraph.graphs.analyst.present import wording

_CLOSED_DAYS = 3  # a long weekend at the end of a month
_SATURDAY = 5


@dataclass(frozen=True)
class Span:
    first: date
    last: date
    unit: str = "range"

    @classmethod
    def around(cls, day: date, unit: str) -> "Span":
        return cls(*calendar_span(unit, day)[0], unit)

    def __str__(self) -> str:
        """As a question names it."""
        if self.unit in ("day", "month", "quarter", "year") and self == self.around(
            self.first, self.unit
        ):
            return wording.during(self.period)
        return f"from {wording.label(str(self.first))} to {wording.label(str(self.last))}"

    @property
    def period(self) -> Period:
        return Period(first=self.first, last=self.last, unit="range", phrase="")

    @property
    def name(self) -> str:
        """As a title names it."""
        return wording.during(self.period).partition(" ")[2]

    def back(self, count: int) -> "Span":
        """Return the span of the same length that is `count` spans earlier."""
        end = self.last + DAY
        whole_months = self.first.day == end.day == 1
        step = relativedelta(end, self.first) if whole_months else end - self.first
        return Span(self.first - step * count, end - step * count - DAY, self.unit)


def main_fields(view: View, kind: str) -> list[a.Field]:
    """Return the main table's fields of that kind."""
    fields = [field for field in view.of_table(view.main_table()) if field.kind == kind]
    return [field for field in fields if field.formula or field.column.low is not None]


class Timeline:
    """The main table's rows in time. `dates` is None if it has no dates."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self.field = next(iter(main_fields(catalogue.view, "date")), None)
        self.dates: Coverage | None = None
        if field := self.field:
            low, high = (
                date.fromisoformat(str(e)[:10]) for e in (field.column.low, field.column.high)
            )
            self.dates = coverage_of(field, catalogue) or Coverage(low, high, 1)

    @property
    def extent(self) -> str:
        """A sentence on the days that the data has."""
        if not self.dates:
            return "The data has no dates."
        return f"The data is {wording.during(Span(self.dates.first, self.dates.last).period)}."

    def has_rows(self, span: Span | None, filters: Sequence[a.Filter] = ()) -> bool:
        """Whether any row is in the span, and passes the filters. Blocking."""
        during = [a.During(self.field, (span.period,))] if span and self.field else []
        return bool(self._figure("count", None, [*filters, *during]))

    def last_whole(self, unit: str, today: date) -> Span | None:
        """The last `unit` that the data has to its end or, failing that, its part of the last."""
        if not self.dates:
            return None
        last = self.dates.last
        if self.dates.first <= today < last:  # later rows are plans, or mistyped
            last = self._last_day(today) or last
        latest = Span.around(last, unit)
        if self._is_whole(latest, last, today):
            return latest
        if earlier := self._last_day(latest.first - DAY):
            return Span.around(earlier, unit)
        return Span(latest.first, last)

    def _is_whole(self, span: Span, last: date, today: date) -> bool:
        assert self.dates
        missing = (span.last - last).days
        if span.unit == "day":
            return last != today
        if span.last < today:
            allowed = 0 if span.unit == "week" else _CLOSED_DAYS
            if missing <= max(self.dates.gap - 1, allowed):
                return True
        # Only a weekend is left. Where weekends have rows, it may still be to come.
        is_weekend = all((last + timedelta(n + 1)).weekday() >= _SATURDAY for n in range(missing))
        return is_weekend and not (missing and self._works_weekends(last))

    def _works_weekends(self, last: date) -> bool:
        """Whether the coming days of the weekend had rows a week earlier."""
        return self.has_rows(Span(last - 6 * DAY, Span.around(last, "week").first - DAY))

    def _last_day(self, until: date) -> date | None:
        assert self.field and self.dates
        during = a.During(self.field, (Span(min(self.dates.first, until), until).period,))
        found = self._figure("max", self.field, [during])
        return date.fromisoformat(str(found)[:10]) if found else None

    def _figure(self, function: str, of: a.Field | None, filters: list[a.Filter]) -> object:
        view = self._catalogue.view
        plan = a.Plan(view.main_table(), filters=filters)
        plan.measures = [a.Aggregate(function, plan.table, of)]
        return self._catalogue.dataset.query(to_sql(plan, view, view.joins)).rows[0][0]
