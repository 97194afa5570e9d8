"""Reads changes over time: between two periods, period on period, and running totals."""

from collections.abc import Sequence

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.periods import Period
from scoregraph.graphs.analyst.guided.english.filters import date_field_for
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence
from scoregraph.graphs.analyst.guided.english.shares import (
    find_quantity,
    measure_or_money,
    read_share,
)

_UNITS = ["hour", "day", "week", "month", "quarter", "year", "range"]
_PERIODS_PER_YEAR = {"month": 12, "quarter": 4, "week": 52}
_CONNECTIVES = ("over", "between", "higher", "lower", "more", "less")
_VAGUE = ("changed", "move", "moved", "moves")  # "how has it changed by month" asks for the values


def read_running_total(s: Sentence) -> None:
    if (cue := s.first("running")) and (time := _time_group(s, None)):
        figure = find_quantity(s.items, s)
        measure = measure_or_money(figure, s)
        s.merge("measure", a.Window("running", measure, (time,)), cue, figure).beside = [measure]


def read_change(s: Sentence) -> None:
    """Replaces the measure with its change or growth, and shows its inputs beside it."""
    cue, step = s.first("change"), s.first("step") or s.first("earlier")
    conditions, periods = _named_periods(s)
    if not (cue or step or _is_implied(periods, s)):
        return
    unit, kind = step.value if step else None, cue.value if cue else None
    is_series = _is_series(periods, unit, s)
    relative = _take_cues(kind, s)
    figure = find_quantity(s.items, s)
    now = measure_or_money(figure, s)
    ends: Sequence[Period] = ()
    if not is_series:
        ends = _compared_periods(periods, unit)
        before, now = (
            a.restricted(now, a.During(conditions[0].value.field, (end,))) for end in ends
        )
        s.merge("filter", a.During(conditions[0].value.field, tuple(ends)), *conditions)
        shown = [before, now]
    elif (time := _time_group(s, unit)) and (relative or step or (cue and cue.word not in _VAGUE)):
        before, shown = _previous(now, time, unit, conditions, s), [now]
    else:
        s.merge("measure", now, figure or s.add("measure", now))
        return
    change = a.Arithmetic("-", now, before, "change")
    growth = _growth(before, now, kind, ends)
    merged = s.merge("measure", growth if relative else change, figure or s.add("measure", now))
    merged.beside = [*shown, change, growth]
    for extreme in s.each("extreme", "top") if kind == "fall" else ():
        extreme.value = not extreme.value  # the biggest drop is the lowest change


def _named_periods(s: Sentence) -> tuple[list[Item], list[Period]]:
    """The filters on a date, and their periods."""
    conditions = [item for item in s.each("filter") if isinstance(item.value, a.During)]
    periods = [period for item in conditions for period in item.value.periods]
    return conditions, periods


def _growth(before: a.Term, now: a.Term, kind: str | None, ends: Sequence[Period]) -> a.Term:
    """The growth in all or, if a compound rate between two periods is asked for, in each year."""
    years = (
        ends[1].first.year - ends[0].first.year if ends and ends[0].first and ends[1].first else 0
    )
    if kind == "cagr" and years:
        power = a.Arithmetic("^", a.Arithmetic("/", now, before), 1 / years)
        return a.Arithmetic("-", power, 1, "yearly growth")
    return a.growth(before, now)


def _take_cues(kind: str | None, s: Sentence) -> bool:
    """Removes the words that ask for the change. Returns whether they ask for it in percent."""
    in_percent = [
        i for i in s.each("share", "rate") if i.kind == "share" or not s.previous(i, "filter")
    ]
    relative = bool(
        in_percent or s.first("step") or "fastest" in s.text or kind in ("growth", "cagr")
    )
    s.drop(*s.each("change", "step", "earlier", "versus", "difference"), *in_percent)
    s.drop(*(item for item in s.each("compare") if item.word in _CONNECTIVES))
    for rate in s.each("rate"):
        read_share(rate, s)
    return relative


def _is_implied(periods: list[Period], s: Sentence) -> bool:
    """Whether a change is asked for with no word for one: "why", or "up" between two periods."""
    moved = s.first("difference") or any(i.after("up down") for i in s.items)
    return bool((len(periods) == 2 and moved) or s.first("why"))


def _is_series(periods: list[Period], unit: str | None, s: Sentence) -> bool:
    """Whether each period is compared with the one before, as in "monthly growth in 2024"."""
    groups = [group.value for group in s.each("group")]
    if not periods or any(
        isinstance(g, a.Grain) or getattr(g, "role", "") == "year" for g in groups
    ):
        return True
    if unit and len(periods) > 2:  # "on the previous quarter, for Q2, Q3 and Q4"
        return True
    is_finer = unit in _UNITS[: _UNITS.index(periods[0].unit)]
    return is_finer and (len(periods) == 1 or bool(s.first("step")))


def _compared_periods(periods: list[Period], unit: str | None) -> list[Period]:
    """The two periods to compare, the earlier first."""
    ends = periods[0].ends if periods[0].ends and not unit and len(periods) != 2 else periods[:2]
    if len(ends) == 1:
        ends = [ends[0].earlier(unit), ends[0]]
    return sorted(ends, key=lambda period: str(period.first))


def _previous(
    measure: a.Term, time: a.Term, unit: str | None, conditions: list[Item], s: Sentence
) -> a.Term:
    """Returns the measure one `unit` earlier, and filters out periods that have no earlier one."""
    own = time.unit if isinstance(time, a.Grain) else "year"
    before = a.Window(
        "previous", measure, (time,), _PERIODS_PER_YEAR.get(own, 1) if unit == "year" else 1
    )
    for condition in conditions[:1]:  # the first period is compared with one that is not shown
        named = [period for t in conditions for period in t.value.periods]
        periods = sorted((p for p in named if p.unit == named[0].unit), key=lambda p: str(p.first))
        period = periods[-1]
        wider = {"first": periods[0].earlier(unit or own).first, "unit": "range"}
        condition.value = a.During(condition.value.field, (period.model_copy(update=wider),))
    s.drop(*conditions[1:])
    s.add("filter", a.negated(a.Compare(before, "empty")))
    return before


def _time_group(s: Sentence, unit: str | None) -> a.Term | None:
    """The question's grouping by time. If it has none, one by `unit` is added."""
    if group := s.time_group():
        return group
    if not (field := date_field_for(Item("grain", "", 0, 0), s)):
        return None
    term = a.Grain(field, unit or "month") if field.kind == "date" else field
    s.add("group", term)
    return term
