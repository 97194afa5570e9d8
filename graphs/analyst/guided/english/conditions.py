"""Adds a question's filters to its plan. Several on one column become alternatives or groups."""

import itertools
from dataclasses import replace

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Field, Plan
from scoregraph.graphs.analyst.guided.english.filters import equality_term
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence


def add_filters(plan: Plan, s: Sentence) -> None:
    for one, other in itertools.combinations(s.each("filter"), 2):
        if a.negated(one.value) == other.value and (
            flag := equality_term(one) or equality_term(other)
        ):
            s.drop(one, other, *s.each("versus"))  # "members against non-members"
            s.add("group", flag)
    by_column: dict[object, list[Item]] = {}
    for item in s.each("filter"):
        is_period = isinstance(item.value, a.During)
        by_column.setdefault(
            (item.filtered_field if is_period else equality_term(item) or item, is_period), []
        ).append(item)
    for items in by_column.values():
        s.drop(*items)
        for condition in _combined(items, plan, s) if len(items) > 1 else [items[0].value]:
            (plan.having if a.has_aggregate(condition) else plan.filters).append(condition)
    s.drop(s.first("both"))
    if sum(item.is_quantity for item in s.items) > 1 or s.first("group"):
        s.drop(*s.each("versus"))


def _combined(items: list[Item], plan: Plan, s: Sentence) -> list[a.Filter]:
    conditions, second = [item.value for item in items], items[1]
    if key := _intersection_key(items, s):
        plan.distinct = not s.first("measure")
        return [
            a.Among(key, Plan(s.base_table([key, condition]), [key], filters=[condition]))
            for condition in conditions
        ]
    versus = list(s.each("versus"))
    if isinstance(conditions[0], a.During):
        return _combined_periods(conditions, second, versus, s)
    has_subject = any(noun.fields and not noun.is_number for noun in s.each("noun"))
    if second.after("or") and s.first("extreme") and not has_subject:  # "who has more, A or B"
        contest = s.add("noun", None)
        contest.fields, contest.lead = list(a.find(conditions[0].term, Field))[:1], ("which",)
    elif versus or (second.after("for") and second.after("and")):
        _group_by(conditions[0].term, s)
    s.drop(*versus)
    return [
        replace(
            conditions[0],
            values=tuple(dict.fromkeys(v for condition in conditions for v in condition.values)),
        )
    ]


def _combined_periods(
    conditions: list[a.During], second: Item, versus: list[Item], s: Sentence
) -> list[a.Filter]:
    periods = tuple(period for condition in conditions for period in condition.periods)
    if any(not (period.first and period.last) for period in periods) and not second.after("or"):
        return [*conditions]  # "after May and before July"
    field, units = conditions[0].field, {period.unit for period in periods}
    is_timed = any(isinstance(group.value, a.Grain) for group in s.each("group"))
    if len(units) == 1 and "range" not in units and not second.after("or") and not is_timed:
        _group_by(a.Grain(field, units.pop()) if field.kind == "date" else field, s)
    s.drop(*versus)
    return [a.During(field, periods)]


def _intersection_key(items: list[Item], s: Sentence) -> Field | None:
    """The key of the entities that must match every filter, each in a separate row, if any."""
    if not (entity := s.first("noun", "measure")):
        return None
    if entity.kind == "noun":
        key = s.key(entity)
    else:
        key = getattr(entity.value, "of", None) or s.view.key_of(s.base_table(entity.value))
    is_requested = s.first("both") or (
        items[1].after("and") and entity.table and not s.first("measure")
    )
    if not (is_requested and isinstance(key, Field)):
        return None
    repeats = not key.column.unique or s.joins.is_many_side(
        s.base_table(items[0].value), key.table.name
    )
    return key if repeats else None


def _group_by(term: a.Term, s: Sentence) -> None:
    if all(group.value != term for group in s.each("group")):
        s.add("group", term)
