"""Keeps a plan from comparing a whole period with one that the data covers only in part."""

from dataclasses import replace
from datetime import date

from dateutil.relativedelta import relativedelta

from scoregraph.graphs.analyst.catalogue import Catalogue
from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.coverage import Coverage, coverage_of
from scoregraph.graphs.analyst.catalogue.periods import DAY, LENGTHS, Period
from scoregraph.graphs.analyst.present.wording import label


def like_for_like(plan: a.Plan, catalogue: Catalogue) -> tuple[a.Plan, list[str]]:
    """Returns the plan to run, and sentences on what was changed. Blocking."""
    adds_up = any(m.function in ("sum", "count", "distinct") for m in a.find(plan, a.Aggregate))
    conditions = list(dict.fromkeys(a.find(plan.measures, a.During)))
    times = [w.along[0] for w in a.find(plan, a.Window) if w.kind == "previous"]
    if adds_up and len(conditions) == 2 and conditions[0].field is conditions[1].field:
        coverage = coverage_of(conditions[0].field, catalogue)
        return _two_periods(plan, conditions, coverage) if coverage else (plan, [])
    if adds_up and times and isinstance(time := times[0], a.Grain) and time.unit in LENGTHS:
        coverage = coverage_of(time.field, catalogue)
        return _series(plan, time, coverage) if coverage else (plan, [])
    return plan, []


def last_period(plan: a.Plan, catalogue: Catalogue) -> a.Plan | None:
    """For a series whose last period is incomplete, a plan that compares it like for like."""
    window = next((w for w in a.find(plan, a.Window) if w.kind == "previous"), None)
    time = window.along[0] if window and len(plan.dimensions) == 1 and not plan.top else None
    if not (window and isinstance(time, a.Grain) and time.unit in LENGTHS):
        return None
    coverage = coverage_of(time.field, catalogue)
    ends = (
        [p for p in _partial(plan, time, coverage) if coverage.ends_within(p)] if coverage else []
    )
    if not ends:
        return None
    periods = ends[0].earlier("year" if window.lag > 1 else time.unit), ends[0]
    before, now = (a.restricted(window.measure, a.During(time.field, (p,))) for p in periods)
    filters = [f for f in plan.filters if not (isinstance(f, a.During) and f.field is time.field)]
    measures = [before, now, a.Arithmetic("-", now, before, "change")]
    found, notes = like_for_like(a.Plan(plan.table, measures=measures, filters=filters), catalogue)
    return found if notes else None


def _partial(plan: a.Plan, time: a.Grain, coverage: Coverage) -> list[Period]:
    asked = [p for f in plan.filters if isinstance(f, a.During) for p in f.periods]
    return [
        period
        for period in coverage.partial(time.unit)
        if not asked
        or any(p.contains(str(period.first)) or p.contains(str(period.last)) for p in asked)
    ]


def _two_periods(
    plan: a.Plan, conditions: list[a.During], coverage: Coverage
) -> tuple[a.Plan, list[str]]:
    """Cuts both periods to the days that each has."""
    conditions.sort(key=lambda condition: str(condition.periods[0].first))
    earlier, later = (condition.periods[0] for condition in conditions)
    if not (earlier.first and earlier.last and later.first and later.last):
        return plan, []
    spans, notes = [[earlier.first, earlier.last], [later.first, later.last]], []
    if coverage.ends_within(later):
        spans[0][1] = min(_moved(coverage.last, later.first, earlier.first), earlier.last)
        spans[1][1] = coverage.last
        notes.append(f"The data ends on {label(str(coverage.last))}")
    if coverage.starts_within(earlier):
        spans[0][0] = coverage.first
        spans[1][0] = _moved(coverage.first, earlier.first, later.first)
        notes.append(f"The data starts on {label(str(coverage.first))}")
    if not notes or any(first > last for first, last in spans):
        return plan, []
    cut = {
        id(condition): a.During(
            condition.field, (Period(first=first, last=last, unit="range", phrase=""),)
        )
        for condition, (first, last) in zip(conditions, spans, strict=True)
    }
    reasons = " and ".join([notes[0], *(note.removeprefix("The data ") for note in notes[1:])])
    return a.rewritten(plan, lambda part: cut.get(id(part), part)), [
        f"{reasons}, so the same days of each period are compared."
    ]


def _moved(day: date, start: date, other_start: date) -> date:
    """The day that is as far into the other period."""
    return other_start + (
        relativedelta(day, start) if start.day == other_start.day == 1 else day - start
    )


def _series(plan: a.Plan, time: a.Grain, coverage: Coverage) -> tuple[a.Plan, list[str]]:
    """Leaves out an incomplete first or last period, whose growth would be false."""
    partial = _partial(plan, time, coverage)
    if not partial:
        return plan, []
    whole = Period(first=None, last=None, unit="range", phrase="")
    notes = []
    for period in partial:
        assert period.first and period.last
        if is_last := coverage.ends_within(period):
            whole.last = period.first - DAY
        else:
            whole.first = period.last + DAY
        edge = label(str(coverage.last if is_last else coverage.first))
        notes.append(
            f"The data {'ends' if is_last else 'starts'} on {edge}, "
            f"so that {time.unit} is left out of the table."
        )
    return replace(plan, filters=[*plan.filters, a.During(time.field, (whole,))]), notes
