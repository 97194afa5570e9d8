"""Plans a report: its files, its period, its sections, and the questions behind each."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from dateutil.relativedelta import relativedelta
from pydantic import BaseModel, Field

from scoregraph import InputError
from scoregraph.graphs.analyst.catalogue import Catalogue
from scoregraph.graphs.analyst.catalogue.algebra import Field as Column
from scoregraph.graphs.analyst.catalogue.coverage import Coverage, coverage_of
from scoregraph.graphs.analyst.catalogue.periods import Period, calendar_span
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.catalogue.words import folded, stem
from scoregraph.graphs.analyst.guided.english import find_periods
from scoregraph.graphs.analyst.guided.exploration import groupings
from scoregraph.graphs.analyst.present import wording
from scoregraph.graphs.common.file_names import FILE_NAME, SUFFIXES, named_files
from scoregraph.tools.data.dataset import locate

_FREQUENCIES = {
    "day": "daily|日报",
    "week": "weekly|周报",
    "month": "monthly|月报",
    "quarter": "quarterly|季报",
    "year": "yearly|annual|年报",
}
_BREAKDOWNS, _MAX_GROUPS, _TREND_PERIODS = 3, 12, 8


class Part(BaseModel):
    title: str = Field(max_length=100)
    questions: list[str] = Field(min_length=1, max_length=4)


class Outline(BaseModel):
    title: str = Field(default="", max_length=100)
    first_day: date | None = None
    last_day: date | None = None
    sections: list[Part] = Field(min_length=1, max_length=8)


@dataclass(frozen=True)
class Span:
    first: date
    last: date
    unit: str

    def __str__(self) -> str:
        if self.unit in ("month", "quarter", "year") and self.first.day == 1:
            return wording.during(Period(first=self.first, last=self.last, unit="", phrase=""))
        return f"from {wording.label(str(self.first))} to {wording.label(str(self.last))}"

    def back(self, count: int) -> "Span":
        """Return the span of the same length that is `count` spans earlier."""
        end = self.last + timedelta(days=1)
        whole_months = self.first.day == end.day == 1
        step = relativedelta(end, self.first) if whole_months else end - self.first
        return Span(self.first - step * count, end - step * count - timedelta(days=1), self.unit)


def sources_of(task: str, given: list[str], folder: str | None) -> list[str]:
    """Return the given sources, or else the files that the task names, or else the folder's."""
    named = [str(Path(folder or "", name)) for name in named_files(task)]
    listed = sorted(Path(folder).iterdir()) if folder and not (given or named) else []
    found = (
        given or named or [str(p) for p in listed if re.fullmatch(SUFFIXES, p.suffix[1:].lower())]
    )
    if not found:
        raise InputError("A report needs data. Name its files in the task, or pass --folder.")
    return [locate(source) for source in dict.fromkeys(found)]


def title_of(task: str) -> str:
    words = re.split(r"(?i)(?<!\s)\s++(?:from|using|based on)\s+|[.:\n] ", FILE_NAME.sub("", task))[
        0
    ]
    words = re.sub(
        r"(?i)^(please )?(write|make|create|prepare|draft)( me)?( the| an?)? ", "", words
    )
    words = words.strip(" .,")[:100] or "Report"
    return words[0].upper() + words[1:]


def require_clear_dates(view: View) -> None:
    """Raise InputError if the dates that a report's periods come from can be read in two ways."""
    for field in _main_fields(view, "date")[:1]:
        for doubt in field.table.doubts:
            if doubt.blocks and doubt.column == field.column.name:
                raise InputError(doubt.message)


def span_of(task: str, today: date, catalogue: Catalogue) -> Span | None:
    """Return the period that the task names or, for a weekly report, the last complete week."""
    dated = _main_fields(catalogue.view, "date")
    if not dated:
        return None
    low, high = (
        date.fromisoformat(str(end)[:10]) for end in (dated[0].column.low, dated[0].column.high)
    )
    task = FILE_NAME.sub("", task)
    periods = find_periods(task, today, high)
    if not periods:
        unit = next((u for u, words in _FREQUENCIES.items() if re.search(words, task, re.I)), None)
        # A period is whole if no more days are missing at its end than are usual in the data.
        coverage = coverage_of(dated[0], catalogue) or Coverage(low, high, 1)
        anchor = min(today, coverage.last + timedelta(days=coverage.gap))
        while unit and calendar_span(unit, anchor, -1)[0][0] > coverage.last:
            anchor -= timedelta(days=1)
        phrase = "yesterday" if unit == "day" else f"last {unit}"
        periods = find_periods(phrase, anchor, high) if unit else []
    return next((Span(p.first or low, p.last or high, p.unit) for *_, p in periods), None)


def outline(task: str, today: date, catalogue: Catalogue) -> Outline:
    """Plan the sections by rules, from the profile: the totals, their trend, and breakdowns."""
    span, view = span_of(task, today, catalogue), catalogue.view
    asked = {stem(word) for word in folded(FILE_NAME.sub("", task))}
    measures = sorted(
        [field for field in _main_fields(view, "number") if field.is_measure and field.yes is None],
        key=lambda f: (
            not asked & set(f.words),
            f.role != "amount",
            bool({"unit", "quantity", "qty"} & set(f.words)),
        ),
    )
    figures = [f"{'Total' if f.role == 'amount' else 'Average'} {f.label}" for f in measures[:2]]
    main, *others = [*figures, "Number of rows"][:2]
    when = f" {span}" if span else ""
    summary = [main + when, *(other + when for other in others)]
    if span:
        since = f"{when} against {str(span.back(1)).removeprefix('in ')}"
        summary = [
            f"Why did {main.lower()} change{since}",
            *(f"Change in {o.lower()}{since}" for o in others),
        ]
    parts = [Part(title="Summary", questions=summary)]
    if _main_fields(view, "date"):
        trend = f"{main} over time{when}"
        if span and span.unit in _FREQUENCIES:
            longer = Span(span.back(_TREND_PERIODS - 1).first, span.last, "")
            trend = f"{main} by {span.unit} {longer}"
        parts.append(Part(title="Trend", questions=[trend]))
    groups = groupings(view, view.main_table(), _MAX_GROUPS)
    for field in sorted(groups, key=lambda f: not asked & set(f.words))[:_BREAKDOWNS]:
        title = f"By {field.label.replace('_', ' ').lower()}"
        questions = [f"{main} by {field.label}{when}"]
        if span:
            questions.append(f"Change in {main.lower()} by {field.label}{since}")
        parts.append(Part(title=title, questions=questions))
    first, last = (span.first, span.last) if span else (None, None)
    return Outline(title=title_of(task), first_day=first, last_day=last, sections=parts)


def _main_fields(view: View, kind: str) -> list[Column]:
    """Return the main table's fields of that kind."""
    fields = [field for field in view.of_table(view.main_table()) if field.kind == kind]
    return [field for field in fields if field.formula or field.column.low is not None]
