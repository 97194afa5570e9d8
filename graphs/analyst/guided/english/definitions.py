"""Reads what a user has defined a term to mean, and checks that a plan applies all of it."""

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.entries import mentions
from scoregraph.graphs.analyst.catalogue.view import derived_field
from scoregraph.graphs.analyst.guided.english.formulas import read_formula
from scoregraph.graphs.analyst.guided.english.meanings import named_measure
from scoregraph.graphs.analyst.guided.english.reading import Reading
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence, aggregate

if TYPE_CHECKING:
    from scoregraph.graphs.analyst.guided.english.reader import QuestionReader

_CONDITION = re.compile(r"(?i),? (?:only )?(?:where|when|if) ")


def read_meaning(term: str, meaning: str, reader: "QuestionReader") -> Item | None:
    """Reads a definition in words as a formula or, failing that, as a question."""
    s = Sentence(meaning, [], reader.view, reader.today)
    total, operand = partial(aggregate, sentence=s), partial(_operand, reader)
    head, *tails = _CONDITION.split(meaning)
    # A condition after a formula is on all of it, as in SQL, and not on its last operand.
    if len(tails) == 1 and (formula := read_formula(head, operand, total)):
        if not (where := reader.meaning_of(term, tails[0])) or where.kind != "filter":
            return None
        return named_measure(term, a.restricted(total(formula), where.value))
    if formula := read_formula(meaning, operand, total):
        if a.has_aggregate(formula):
            return named_measure(term, formula)
        table = reader.view.profile.table(s.base_table(formula))
        assert table and isinstance(formula, a.Arithmetic)
        role = "level" if formula.operator == "/" else "amount"
        return Item(
            "noun", term, 0, 0, fields=[derived_field(table, term, role, formula)], exact=True
        )
    parsed = reader.without_definitions().read(meaning)
    plan, reading, items = parsed.plan, parsed.reading, parsed.items
    nouns = [item for item in items if item.kind == "noun" and not item.table]
    if all(item.kind in ("noun", "word") for item in items):
        # A glossary's prose, such as "the revenue of an order", stands for its first column.
        return nouns[0] if nouns and (nouns[0].exact or len(items) == 1) else None
    if reading.unknown or reading.unplaced or reading.missing:
        return None
    if items[0].is_number and items[1:] and items[1].kind == "compare" and not plan.having:
        plan = replace(plan, dimensions=[], measures=[])  # "price above average" is no figure
    return _from_plan(term, plan, s)


def _from_plan(term: str, plan: a.Plan, s: Sentence) -> Item | None:
    """The filter or measure that a definition's plan amounts to."""
    columns = [
        c
        for c in plan.columns
        if not isinstance(c, a.Field) or c not in a.find(plan.filters, a.Field)
    ]
    if plan.having:  # "a customer with more than 3 orders"
        key = None if plan.measures else s.view.key_of(plan.table)
        if not key:
            return None
        keys = replace(plan, dimensions=[key], hidden=[], order=[])
        return Item("filter", term, 0, 0, a.Among(key, keys))
    if plan.measures and not plan.dimensions:
        return named_measure(term, a.restricted(plan.measures[-1], *plan.filters))
    numbers = [c for c in columns if isinstance(c, a.Field) and c.is_measure]
    if plan.filters and len(numbers) == len(columns) == 1:  # "score where status is final"
        return named_measure(term, a.restricted(aggregate(numbers[0], s), *plan.filters))
    if len(plan.filters) == 1 and not columns:
        return Item("filter", term, 0, 0, plan.filters[0])
    is_condition = plan.filters and not plan.measures
    return Item("filter", term, 0, 0, a.Logic("and", tuple(plan.filters))) if is_condition else None


def _operand(reader: "QuestionReader", text: str) -> tuple[a.Term, list[a.Filter]] | None:
    """Reads one side of a formula as a measure or, if it names no function, as a column."""
    parsed = reader.without_definitions().read(text)
    plan, reading, items = parsed.plan, parsed.reading, parsed.items
    if reading.unknown or reading.unplaced or reading.missing or plan.having:
        return None
    numbers = [item for item in items if item.is_number]
    if len(numbers) == 1 and not any(i.kind in ("function", "count", "share") for i in items):
        return next(f for f in numbers[0].fields if f.is_measure), plan.filters
    if len(plan.measures) == 1 and not plan.dimensions:
        return a.restricted(plan.measures[0], *plan.filters), []
    tables = [item.table for item in items if item.table]
    is_count = tables and not plan.measures and not numbers  # "over all orders"
    return (a.Aggregate("count", tables[0], where=tuple(plan.filters)), []) if is_count else None


def check_applied(
    reading: Reading, plan: a.Plan, items: list[Item], reader: "QuestionReader"
) -> None:
    """Notes each term of the question as applied whole, or else warns of it."""
    tested = [c.term for c in a.find(plan, a.Compare, deep=True)]
    fields = set(a.find(plan, a.Field, deep=True))
    for term, meaning in reader.definitions.items():
        if not mentions(reading.text, term):
            continue
        unread, used = reader.unread(term, meaning), [i.value for i in items if i.term == term]
        is_kept = set(a.find(used, a.Field)) <= fields and all(
            condition.term in tested for condition in a.find(used, a.Compare)
        )
        if used and is_kept and not unread:
            reading.defined.append(term)
        elif used:
            lost = f', without "{unread[0]}"' if unread else ""
            reading.warnings.append(f'only part of the definition of "{term}" was applied{lost}')
        elif unread and not (reader.is_column(term) and _is_prose(meaning, reader)):
            reading.warnings.append(f'the definition of "{term}" could not be applied')


def _is_prose(meaning: str, reader: "QuestionReader") -> bool:
    return all(item.kind in ("noun", "word") for item in reader.without_definitions().link(meaning))
