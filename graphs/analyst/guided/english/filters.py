"""Reads the conditions that a question puts on rows: values, flags, periods and negations."""

import re

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.catalogue.periods import Period
from scoregraph.graphs.analyst.catalogue.words import singular
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence
from scoregraph.graphs.analyst.guided.english.vocabulary import is_stop_word

_LEAVES_OUT = re.compile("excl|l\\w+ out|not (counting|including)|ignor|omit")


def read_filters(s: Sentence) -> None:
    for item in s.each("value"):
        _read_value(item, s)
    for item in s.each("like", "quote"):
        _read_text(item, s)
    for item in s.each("noun"):
        _read_flag(item, s)
    for item in s.each("period", "days"):
        _read_period(item, s)
    for item in s.each("empty"):
        noun = s.next(item, "noun") or s.previous(item, "noun")
        if noun and noun.fields:
            s.merge("filter", a.Compare(s.pick(noun), "empty"), item, noun)


def equals(field: Field, *values: object) -> a.Compare:
    return a.Compare(
        field, "=", tuple(v if isinstance(v, str | int | float) else str(v) for v in values)
    )


def equality_term(item: Item | None) -> a.Term | None:
    """The term that an equality filter compares, or None for any other item."""
    condition = item.value if item and item.kind == "filter" else None
    return (
        condition.term if isinstance(condition, a.Compare) and condition.operator == "=" else None
    )


def _column_noun(item: Item, s: Sentence, fields: list[Field]) -> Item | None:
    """Finds the adjacent noun that only names the column that a filter is on."""
    before, after = s.previous(item, "noun", over=("not", "compare")), s.next(item, "noun")
    if (comparison := s.previous(item, "compare")) and comparison.value != "=":
        before = None
    asked = (
        before is not None
        and (before.after("which what") or before is s.items[0])
        and bool(item.lead)
    )
    for noun in (None if asked else before, after if after and not after.lead else None):
        if (
            noun
            and not noun.table
            and set(noun.fields) & set(fields)
            and not s.previous(noun, "count")
        ):
            return noun
    return None


def _read_value(item: Item, s: Sentence) -> None:
    # "North or South" are values of one column, even if another column has one of them too.
    others = [field for other in s.each("value") if other is not item for field in other.fields]
    others += [
        other.filtered_field
        for other in s.each("filter")
        if equality_term(other) and other.filtered_field
    ]
    noun = _column_noun(item, s, item.fields)
    if wanted := [field for field in item.fields if field in (noun.fields if noun else others)]:
        item.fields = wanted
    field = s.pick(item)
    comparison = s.previous(item, "compare")
    negation = s.previous(item, "not")
    if noun and negation and noun.start < negation.start:
        s.drop(noun)
        noun = None
    comparison = comparison if comparison and comparison.value == "=" else None
    s.merge("filter", equals(field, *item.value[field]), item, noun, comparison)


def _read_text(item: Item, s: Sentence) -> None:
    """Matches a pattern, or a quoted value that was not seen, against the nearest named column."""
    nouns = [
        n for n in s.each("noun") if any(not f.is_measure and f.kind != "date" for f in n.fields)
    ]
    nouns.sort(key=lambda n: (not n.after("in") or n.start < item.start, abs(n.start - item.start)))
    tables = s.view.labels_of(s.tables[0])
    if not (nouns or tables):
        return
    field = s.pick(nouns[0], lambda f: f.kind == "text") if nouns else tables[0]
    if item.kind == "quote" and field.table.complete:
        s.lack = f'a value "{item.value}"'
    asked = nouns and (nouns[0] is s.first("noun") or s.previous(nouns[0], "count"))
    s.drop(*([] if asked else nouns[:1]))
    s.merge("filter", a.Compare(field, "like" if item.kind == "like" else "=", (item.value,)), item)


def _read_flag(item: Item, s: Sentence) -> None:
    """Turns a yes/no column into a filter, as in "patients who are insured"."""
    flags = [field for field in item.fields if field.yes is not None]
    before, after = s.previous(item), s.next(item)
    grouped = _is_grouped_by(before, after)
    averaged = (
        before
        and before.kind == "function"
        and not item.lead
        and not (after and after.kind in ("noun", "rate"))
    )
    is_listed = before and item.lead == ("and",) and s.previous(before, "by", "each", "per")
    if not flags or item.table or grouped or is_listed or (averaged and flags[0].kind == "number"):
        return
    field = s.pick(item, lambda f: f.yes is not None)
    if after and after.kind == "number" and after.value in (0, 1) and field.kind == "number":
        s.merge("filter", equals(field, after.value), item, after)
    else:
        s.merge("filter", equals(field, field.yes), item)


def _is_grouped_by(before: Item | None, after: Item | None) -> bool:
    return bool(
        before
        and before.kind in ("by", "each", "per", "corr")
        and not (after and after.kind == "rate")
    )


def date_field_for(item: Item, s: Sentence) -> Field | None:
    """Returns the date field for a period or grain: the nearest one named, or the measure's."""
    _take_named_date(item, s)
    if s.dates:
        return s.dates[-1]
    figures = _figure_tables(item, s)
    events = [t for t in s.tables if any(f.role == "date" for f in s.view.of_table(t))]
    events.sort(
        key=lambda table: s.base_table([f for t in events for f in s.view.of_table(t)]) != table
    )
    has_own = [t for t in figures if any(f.role in ("date", "year") for f in s.view.of_table(t))]
    lower = [
        t
        for t in events
        if has_own and s.joins.is_many_side(t, has_own[0]) and not any(n.is_number for n in s.items)
    ]
    above = [t for t in figures if (f := s.date_field(t)) and s.joins.is_many_side(t, f.table.name)]
    return s.date_field([*lower, *has_own, *above, *events, *figures, *s.tables][0])


def _figure_tables(item: Item, s: Sentence) -> list[str]:
    """The tables of what the question measures or counts."""
    counted = (s.next(cue, "noun", over=("filter", "distinct")) for cue in s.each("count"))
    figures = [s.base_table(n.fields[0]) for n in s.each("noun") if n.is_number]
    figures += [s.base_table(m.value) for m in s.each("measure")]
    figures += [n.table for n in counted if n and n.table]
    before = s.previous(item, "noun")
    figures += [before.table] if before and before.table else []
    return figures


def _take_named_date(item: Item, s: Sentence) -> None:
    """Moves the nearest date column that is named, and not asked for, to `s.dates`."""
    nouns = [
        n
        for n in s.each("noun")
        if not n.table and any(f.role in ("date", "year") for f in n.fields)
    ]
    for noun in sorted(nouns, key=lambda noun: abs(noun.start - item.start)):
        asked = noun.after("which what and") or s.previous(noun, "by", "each", "per", "extreme")
        describes = s.next(noun) is item and (
            noun.word.endswith("ed") or item.follows_verb
        )  # "founded in 2003"
        if (describes or not asked) and noun is not s.items[0]:
            s.dates.append(s.pick(noun, lambda f: f.role in ("date", "year")))
            s.drop(noun)
            return


def _read_period(item: Item, s: Sentence) -> None:
    if not (field := date_field_for(item, s)):
        s.lack = f'a column of dates, for "{item.text}"'
    elif item.kind == "days":
        last = s.next(item, "days")
        is_range = last and last.after("to through")
        days = range(item.value[0], last.value[0] + 1) if last and is_range else item.value
        if singular(item.word) == "weekday" and (
            s.previous(item, "by", "each", "per") or item.after("which")
        ):
            item.kind, item.value = "grain", "weekday"
        elif field.kind == "date":
            condition = a.Compare(a.Grain(field, "weekday number"), "=", tuple(days))
            s.merge("filter", condition, item, last if is_range else None)
    elif field.kind == "date" or _in_whole_years(item.value):
        s.merge("filter", a.During(field, (item.value,)), item)
    elif item.value.unit == "month" and (month := _month_filter(field, item.value, s)):
        s.merge("filter", a.Logic("and", (a.During(field, (item.value,)), month)), item)


def _in_whole_years(period: Period) -> bool:
    first, last = period.first, period.last
    return (not first or first.timetuple().tm_yday == 1) and (
        not last or (last.month, last.day) == (12, 31)
    )


def _month_filter(year: Field, period: Period, s: Sentence) -> a.Filter | None:
    """A filter on the month, for a table that has separate year and month columns."""
    assert period.first
    spellings = (
        str(period.first.month),
        f"{period.first:%B}".lower(),
        f"{period.first:%b}".lower(),
    )
    for field in s.view.of_table(year.table.name):
        if "month" in field.words and (
            values := [v for v in s.view.values(field) if str(v).lower() in spellings]
        ):
            return equals(field, *values)
    return None


def read_negations(s: Sentence) -> None:
    """Negates the following filter or, before a noun, requires that there is none of it."""
    for cue in reversed(list(s.each("not"))):
        index = s.items.index(cue)
        rest = [item for item in s.items[index + 1 :] if item.clause == cue.clause]
        if not rest:
            _negate_only_link(cue, s)
            continue
        target = rest[0]
        rows = s.next(target, "noun", over=["filter"]) if target.kind == "filter" else None
        if (
            rows
            and rows.table
            and cue.word in ("no", "never", "without")
            and s.joins.is_many_side(rows.table, subject_table(s))
        ):
            _negate_filtered_rows(cue, rows, rest, s)
        elif target.kind == "filter":
            _negate(cue, rest, s)
        elif cue.word == "other than":
            continue  # it compares two things, and says nothing of missing rows
        elif target.kind == "noun" and target.table and target.table != subject_table(s):
            _negate_table(cue, target.table, rest, s)
        elif target.kind == "noun" and target.fields and not target.table:
            _negate_column(cue, target, s)


def _negate_filtered_rows(cue: Item, rows: Item, rest: list[Item], s: Sentence) -> None:
    """Reads "no open ticket in May"."""
    assert rows.table
    own = [item for item in rest if item.kind == "filter"]
    lacking = a.Linked(rows.table, tuple(item.value for item in own))
    s.merge("filter", a.negated(lacking), cue, rows, *own)


def _negate_table(cue: Item, table: str, rest: list[Item], s: Sentence) -> None:
    more = [i for i in rest[1:] if i.kind == "filter" or (i.table and i.kind == "noun")]
    conditions = tuple(item.value for item in more if item.kind == "filter")
    s.merge("filter", a.negated(a.Linked(table, conditions)), cue, rest[0], *more)


def _negate_column(cue: Item, target: Item, s: Sentence) -> None:
    field = s.pick(target)
    figures = [i for i in s.items if i.is_quantity and i.start < cue.start]
    if target.is_number and figures and _LEAVES_OUT.match(cue.word):
        s.guesses.append(f"{field.label} is taken to be no part of the figure")
        s.drop(cue, target)  # "charges excluding tax" are not those with no tax
        return
    condition: a.Filter = a.Compare(field, "empty")
    if field.is_measure:
        condition = a.Logic("or", (condition, equals(field, 0)))
    if s.joins.is_many_side(field.table.name, subject_table(s)):
        condition = a.negated(a.Linked(field.table.name))
    s.merge("filter", condition, cue, target)


def _negate_only_link(cue: Item, s: Sentence) -> None:
    """Reads "drugs that nobody has bought" by the one table that references them."""
    children = {link.table for link in s.view.profile.links if link.parent == subject_table(s)}
    if len(children) == 1 and cue.word in ("never", "nobody", "not"):
        s.merge("filter", a.negated(a.Linked(children.pop())), cue)


def subject_table(s: Sentence) -> str:
    """The table of the entities that the question is about."""
    asked = next((item for item in s.each("filter") if item.lead[-1:] == ("which",)), None)
    if asked and not s.next(asked, "noun", over=["filter"]):  # "which subscribers"
        return s.base_table(asked.value)
    for item in sorted(s.each("noun", "measure"), key=lambda item: not s.is_subject(item)):
        return item.table or s.base_table(item.value if item.kind == "measure" else item.fields[:1])
    return s.tables[0]


def _negate(cue: Item, rest: list[Item], s: Sentence) -> None:
    target, *later = rest
    parts, condition = [target], target.value
    following = s.items[s.items.index(target) + 1 :]
    for other in following:  # "except A, B and C"
        if not equality_term(target) or equality_term(other) != equality_term(target):
            break
        parts.append(other)
        condition = a.Compare(condition.term, "=", (*condition.values, *other.value.values))
    subject = s.first("noun")
    counted = next(
        (m.value.of for m in s.each("measure") if getattr(m.value, "function", "") == "distinct"),
        None,
    )
    key = counted or (subject and subject.fields and not subject.table and subject.fields[0])
    over_all_rows = _is_of_all_rows(cue, target, later, s)
    if (
        isinstance(key, Field)
        and over_all_rows
        and not key.column.unique
        and s.base_table(condition) == key.table.name
    ):
        condition = a.Among(key, a.Plan(key.table.name, [key], filters=[condition]))
    s.merge("filter", a.negated(condition), cue, *parts)
    if (
        later
        and later[0].table
        and all(map(is_stop_word, later[0].lead))
        and later[0].table != subject_table(s)
    ):
        s.drop(later[0])


def _is_of_all_rows(cue: Item, target: Item, later: list[Item], s: Sentence) -> bool:
    """Whether no row of an entity may match, as with "never", and not just this row."""
    earlier = any(
        equality_term(f) == equality_term(target) and f.start < cue.start
        for f in s.each("filter")
        if equality_term(f)
    )
    return bool(
        cue.word == "never" or earlier or (cue.word == "no" and later and later[0].kind == "noun")
    )


def read_alternatives(s: Sentence) -> None:
    """Joins the filters on either side of an "or"."""
    for item in s.each("filter"):
        filters = list(s.each("filter"))
        before = filters[filters.index(item) - 1] if item is not filters[0] else None
        between = s.items[s.items.index(before) + 1 : s.items.index(item) + 1] if before else []
        is_list = before and equality_term(item) and equality_term(item) == equality_term(before)
        if before and not is_list and any(i.after("or") and i.kind != "change" for i in between):
            both = (before.value, item.value)
            if not all(isinstance(condition, a.During) for condition in both) and not s.first(
                "extreme"
            ):
                s.merge("filter", a.Logic("or", both), before, item)
