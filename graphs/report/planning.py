"""Plans a report: its files, its period, its sections, and the questions behind each."""

import re
from datetime import date
from pathlib import Path

from pydantic import BaseModel, Field

from scoregraph import InputError
from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.guided.exploration import groupings
from scoregraph.graphs.analyst.guided.workspace import Workspace
from scoregraph.graphs.analyst.present import wording
from scoregraph.graphs.common.file_names import SUFFIXES, named_files
from scoregraph.graphs.report import request
from scoregraph.graphs.report.periods import Span, Timeline, main_fields
from scoregraph.tools.data.dataset import locate
from scoregraph.tools.data.profile import Doubt

_BREAKDOWNS, _MAX_GROUPS, _TREND_PERIODS = 3, 12, 8


class Part(BaseModel):
    title: str = Field(max_length=100)
    questions: list[str] = Field(min_length=1, max_length=4)


class Outline(BaseModel):
    title: str = Field(default="", max_length=100)
    first_day: date | None = None
    last_day: date | None = None
    sections: list[Part] = Field(min_length=1, max_length=8)
    unapplied: list[str] = Field(default=[], max_length=50)

    @property
    def span(self) -> Span | None:
        return Span(self.first_day, self.last_day) if self.first_day and self.last_day else None


def sources_of(task: str, given: list[str], folder: str | None) -> list[str]:
    """Return the given sources, or else the files that the task names, or else the folder's."""
    named = [
        str(Path(folder or "", name)) for name in named_files(task) or request.FOLDER.findall(task)
    ]
    listed = sorted(Path(folder).iterdir()) if folder and not (given or named) else []
    found = (
        given or named or [str(p) for p in listed if re.fullmatch(SUFFIXES, p.suffix[1:].lower())]
    )
    if not found:
        raise InputError("A report needs data. Name its files in the task, or pass --folder.")
    return [locate(source) for source in dict.fromkeys(found)]


def refusal(view: View) -> Doubt | None:
    """What must be settled about the dates or the amounts that every part would depend on."""
    fields = filter(None, [*main_fields(view, "date")[:1], view.money_of(view.main_table())])
    return next(
        (d for f in fields for d in f.table.doubts if d.blocks and d.column == f.column.name), None
    )


def check_period(
    span: Span | None, timeline: Timeline, filters: list[a.Filter], condition: str = ""
) -> str:
    """Raises InputError if there is nothing to report. Returns why nothing is compared, if so."""
    if not timeline.has_rows(span, filters):
        what = " ".join(filter(None, [condition, f"in {span.name}" if span else ""]))
        raise InputError(f"Nothing to report: there are no rows {what}. {timeline.extent}")
    if not span or timeline.has_rows(span.back(1), filters):
        return ""
    earlier = f"for {span.back(1).name}"
    if timeline.dates and timeline.dates.first >= span.first:
        earlier = f"before {wording.label(str(timeline.dates.first))}"
    return f"There is no data {earlier}, so nothing is compared with an earlier period."


def periods(timeline: Timeline, today: date) -> list[str]:
    """For a model, the period that each kind of report covers, as only queries can tell."""
    spans = {unit: timeline.last_whole(unit, today) for unit in request.FREQUENCIES}
    lines = [f"for a {unit}: {span.first} to {span.last}" for unit, span in spans.items() if span]
    return [timeline.extent, *lines]


def outline(task: str, today: date, workspace: Workspace) -> tuple[Outline, str]:
    """Plans the totals, their trend and breakdowns by rules. Also says why nothing is compared."""
    view, timeline = workspace.view, Timeline(workspace)
    asked = request.read(task, today, workspace.reader, timeline)
    span, scope = asked.span, f" {asked.condition}".rstrip()
    alone = check_period(span, timeline, asked.filters, asked.condition)
    main, *others = asked.figures[:4] or _usual_figures(view)
    when = scope + (f" {span}" if span else "")
    since = span and not alone and f"{when} against {re.sub('^[io]n ', '', str(span.back(1)))}"
    summary = [figure + when for figure in (main, *others)]
    if since:
        summary = [f"Why did {main} change{since}", *(f"Change in {o}{since}" for o in others)]
    parts = [Part(title="Summary", questions=summary)]
    if trend := _trend(span, timeline, asked.filters):
        parts.append(Part(title="Trend", questions=[f"{main}{scope} {trend}"]))
    fixed = {c.term for c in asked.filters if isinstance(c, a.Compare) and c.operator == "="}
    usual = [f for f in groupings(view, view.main_table(), _MAX_GROUPS) if f not in fixed]
    groups = list(dict.fromkeys([*asked.groups, *usual]))
    for field in groups[: min(max(_BREAKDOWNS, len(asked.groups)), 6)]:
        questions = [f"{main} by {field.label}{when}"]
        questions += [f"Change in {main} by {field.label}{since}"] if since else []
        parts.append(
            Part(title=f"By {field.label.replace('_', ' ').lower()}"[:100], questions=questions)
        )
    for part in parts:
        part.questions = [question[0].upper() + question[1:] for question in part.questions]
    found = Outline(title=asked.title, sections=parts, unapplied=asked.unapplied[:50])
    found.first_day, found.last_day = (span.first, span.last) if span else (None, None)
    return found, alone


def _usual_figures(view: View) -> list[str]:
    measures = sorted(
        [field for field in main_fields(view, "number") if field.is_measure and field.yes is None],
        key=lambda f: (f.role != "amount", bool({"unit", "quantity", "qty"} & set(f.words))),
    )
    figures = [f"{'total' if f.role == 'amount' else 'average'} {f.label}" for f in measures[:2]]
    return [*figures, "number of rows"][:2]


def _trend(span: Span | None, timeline: Timeline, filters: list[a.Filter]) -> str | None:
    """The words for the trend: over the latest such periods or, if those are too few, within."""
    if not (timeline.dates and span):
        return "over time" if timeline.dates else None
    if span.unit in request.FREQUENCIES:
        earlier = (span.back(count) for count in range(_TREND_PERIODS - 1, 1, -1))
        # A period that the data starts in would look like a poor one.
        whole = (s for s in earlier if _is_covered(s, timeline) and timeline.has_rows(s, filters))
        if start := next(whole, None):
            return f"by {span.unit} {Span(start.first, span.last)}"
    days = (min(span.last, timeline.dates.last) - max(span.first, timeline.dates.first)).days
    return f"by {'day' if days < 62 else 'month'} {span}" if days >= timeline.dates.gap else None


def _is_covered(span: Span, timeline: Timeline) -> bool:
    dates = timeline.dates
    return bool(dates and dates.first <= span.last and not dates.starts_within(span.period))
