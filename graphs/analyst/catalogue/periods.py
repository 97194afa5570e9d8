"""Periods of the calendar."""

import re
from datetime import date, datetime, timedelta

from dateutil import parser
from dateutil.relativedelta import relativedelta
from pydantic import BaseModel

from scoregraph.tools.data.dates import MONTHS

Span = tuple[date, date]

DAY = timedelta(days=1)
LENGTHS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
    "year": relativedelta(years=1),
}
MONTH = f"({'|'.join(MONTHS)}|{'|'.join(m[:3] for m in MONTHS)}|sept)\\b\\.?"
YEAR = r"((?:19|20)\d\d)"


class Period(BaseModel):
    """From `first` to `last`, both included. An open end is None."""

    first: date | None
    last: date | None
    unit: str
    phrase: str
    ends: list["Period"] = []  # for "from March to May", those two months

    @property
    def name(self) -> str:
        first, last = str(self.first or "…"), str(self.last or "…")
        if self.first and self.last and self.unit != "range":
            quarter = f"{first[:4]}-Q{(self.first.month + 2) // 3}"
            names = {"year": first[:4], "quarter": quarter, "month": first[:7], "day": first}
            return names.get(self.unit, f"{first} to {last}")
        return f"{first} to {last}"

    def contains(self, label: int | str) -> bool:
        """Whether the period overlaps a year, or contains a day that is written as 2020-01-31."""
        width = len(text := str(label))
        return str(self.first or 0)[:width] <= text <= str(self.last or 9999)[:width]

    def earlier(self, unit: str | None = None) -> "Period":
        """The period one `unit` earlier or, by default, the preceding one of the same length."""
        if not self.first:
            return self
        end = (self.last or self.first) + DAY
        own = relativedelta(end, self.first) if self.first.day == end.day == 1 else end - self.first
        step = LENGTHS[unit] if unit else own
        last = self.last and end - step - DAY
        return Period(first=self.first - step, last=last, unit=self.unit, phrase=self.phrase)


def period_of_label(label: str) -> int | str | None:
    """The year, the first day of the month, or the month's name that a column is named for."""
    text = label.strip().lower()
    if year := re.fullmatch(rf"(?:fy|cy|y|year)?[ _]?{YEAR}", text):
        return int(year[1])
    if re.fullmatch(MONTH, text):
        return label
    if re.fullmatch(rf"{YEAR}-(0[1-9]|1[0-2])|{MONTH}[ _-]{YEAR}", text):
        return str(parser.parse(text.replace("_", " "), default=datetime(2000, 1, 1)).date())
    return None


def calendar_span(unit: str, day: date, shift: int = 0) -> tuple[Span, str]:
    """The calendar `unit` that contains `day`, moved by `shift` units. Weeks start on Monday."""
    start = {
        "day": day,
        "week": day - timedelta(days=day.weekday()),
        "month": day.replace(day=1),
        "quarter": date(day.year, day.month - (day.month - 1) % 3, 1),
        "year": date(day.year, 1, 1),
    }[unit] + LENGTHS[unit] * shift
    return (start, start + LENGTHS[unit] - DAY), unit
