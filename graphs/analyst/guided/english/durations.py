"""Reads lengths of time: "days from order to delivery", and the unit in "duration in minutes"."""

import itertools
import re
from dataclasses import replace

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.catalogue.view import derived_field
from scoregraph.graphs.analyst.catalogue.words import stem, stems
from scoregraph.graphs.analyst.guided.english.events import date_for_word
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence
from scoregraph.graphs.analyst.guided.plan.dialects import SECONDS

_SPANS = ("time", "long", "gap", "difference", "duration")
_LENGTHS = stems("duration length runtime tenure") | set(map(stem, SECONDS))


def read_durations(s: Sentence) -> None:
    units = [unit for unit in s.each("grain") if unit.is_plural and unit.value in SECONDS]
    spans = [item for item in s.items if item.word in _SPANS]
    for head in [*units, *spans][:1]:
        _read_ends(head, s)
    dates = [noun for noun in s.each("noun") if is_date(noun)][-2:]
    if len(dates) == 2 and (units or spans) and dates[0].clause == dates[1].clause:
        _duration_between(dates, units[:1], spans, s)
    for unit in (unit for unit in units if unit in s.items and unit.kind == "grain"):
        _read_unit(unit, s)


def _read_unit(unit: Item, s: Sentence) -> None:
    """Reads a leftover "hours" as the unit to give the figures in, or as a column."""
    numbers = [noun for noun in s.each("noun") if noun.is_number]
    is_column = any(field.is_measure and "ly" not in field.label for field in unit.fields)
    is_counted = s.previous(unit, "extreme", "top") or (
        s.previous(unit, "number") and not s.first("compare")
    )
    if unit.after("in") and numbers:
        for noun in numbers:
            noun.fields = [_rescaled(_converted(f, unit.value), unit.value, s) for f in noun.fields]
        s.drop(unit)
    elif is_column and not is_counted:
        unit.kind = "noun"


def is_date(item: Item) -> bool:
    return item.kind == "noun" and any(field.kind == "date" for field in item.fields[:1])


def _read_ends(head: Item, s: Sentence) -> None:
    """Makes dates of the words in "from booking to delivery", and of today in "since booking"."""
    later = [item for item in s.items if item.start > head.start and item.clause == head.clause]
    if later and re.match(r" since\b", s.text[head.end :]) and (start := date_named(later[0], s)):
        today = derived_field(start.table, str(s.today), "date", str(s.today))
        today.column.kind = "date"
        later[0].kind, later[0].table, later[0].fields = "noun", None, [start]
        end = Item("noun", "", later[0].end, later[0].end, fields=[today], clause=head.clause)
        s.items.insert(s.items.index(later[0]) + 1, end)
        return
    for one, other in itertools.pairwise(later):
        is_range = one.after("from") and other.after("to")
        if is_range or (s.previous(one, "compare") and other.after("and")):
            fields = [date_named(one, s), date_named(other, s)]
            if all(fields) and fields[0] is not fields[1]:
                for item, field in zip((one, other), fields, strict=True):
                    if field and not is_date(item):
                        item.kind, item.table, item.fields = "noun", None, [field]
                return


def date_named(item: Item, s: Sentence) -> Field | None:
    """The date of the event that a column, a status or a table names."""
    if is_date(item):
        return item.fields[0]
    if item.kind not in ("noun", "value", "filter") or item.is_number:
        return None
    table = item.table or s.base_table(item.fields[:1] or item.value)
    return date_for_word(item.word, table, s) or (s.date_field(table) if item.table else None)


def _duration_between(dates: list[Item], units: list[Item], spans: list[Item], s: Sentence) -> None:
    start, end = map(s.pick, dates)
    connective = s.previous(dates[1], "compare") or s.previous(dates[0], "compare", over=["noun"])
    if (connective and connective.word == "after") or re.search(
        r"(?i)within .* of\b", s.text[dates[0].end : dates[1].start]
    ):
        start, end = end, start
    term = a.Duration(start, end, units[0].value if units else "day")
    units = [unit for unit in units if not s.previous(unit, "number")]
    # The duration replaces "days" or "time" in place, as a function may precede that word.
    own = (unit for unit in units if unit.clause == dates[0].clause)
    head = min([*spans, *own, dates[0]], key=s.items.index)
    s.drop(s.previous(head, "count"))  # "the number of days"
    s.drop(*(item for item in (*dates, connective, *spans, *units) if item is not head))
    head.kind, head.table = "noun", None
    head.fields = [derived_field(start.table, f"{term.unit}s", "level", term)]


def is_length_of_time(field: Field) -> bool:
    return field.is_measure and bool(_LENGTHS & set(field.words) or field.column.clock)


def in_unit(term: a.Term, unit: str, s: Sentence) -> tuple[a.Term, float]:
    """Returns the term to compare with a number of `unit`s, and the factor for that number."""
    if isinstance(term, Field) and isinstance(term.formula, a.Duration):
        return _converted(term, unit), 1
    field = next(a.find(term, Field), None)
    own = _unit_of(field) if field else None
    if field and not own and not (unit == "year" and "age" in field.words):
        s.guesses.append(f"{field.label} is taken to be in {unit}s")
    return term, SECONDS[unit] / SECONDS[own] if own and own != unit and unit in SECONDS else 1


def _unit_of(field: Field) -> str | None:
    """The unit of time that the column has, or that its name states."""
    stated = (field.column.unit or "").removesuffix("s")
    named = (name for name in SECONDS if stem(name) in field.words)
    return stated if stated in SECONDS else next(named, None)


def _rescaled(field: Field, unit: str, s: Sentence) -> Field:
    """A column of lengths of time, such as 1:30:00, in `unit`s."""
    own = (field.column.unit or "").removesuffix("s")
    if field.column.clock and not own:
        s.guesses.append(f"{field.label} is taken to be in {unit}s")
    if own not in SECONDS or own == unit:
        return field
    ratio = SECONDS[own] / SECONDS[unit]
    term = (
        a.Arithmetic("*", field, int(ratio))
        if ratio > 1
        else a.Arithmetic("/", field, round(1 / ratio))
    )
    converted = derived_field(field.table, f"{field.label} in {unit}s", field.role, term)
    converted.column.unit = f"{unit}s"
    return converted


def _converted(field: Field, unit: str) -> Field:
    if not isinstance(field.formula, a.Duration) or unit not in SECONDS:
        return field
    return derived_field(field.table, f"{unit}s", "level", replace(field.formula, unit=unit))
