"""Checks a finished plan for signs that the rules guessed, though they used every word."""

import re
from collections.abc import Iterator

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Field, Plan
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence


def review(plan: Plan, items: list[Item], s: Sentence) -> Iterator[str]:
    """Yields the signs that the plan does not fit the question."""
    used = set(a.find(plan, Field, deep=True))
    measures = list(a.find(plan.measures, a.Aggregate))
    if not plan.columns and not re.search(
        r"(?i)\b(rows?|records?|information|details|everything)\b", s.text
    ):
        yield "it is not clear which columns are asked for"
    yield from _odd_groups(plan, measures, s)
    if re.match(r"(?i)\W*(is|are|was|were|did|does|do)\b.*\bor\b|\W*(where|when)\b", s.text):
        yield "it is not clear what kind of answer is asked for"
    tables = {*a.tables_of(list(used)), *(measure.table for measure in measures)}
    for table in tables:
        parallel_links = [
            f
            for f in s.view.of_table(table)
            if s.view.has_parallel_link(f) and s.view.parent_of(f) in tables
        ]
        if parallel_links and not any(
            (table, field.column.name) in s.links for field in parallel_links
        ):
            yield f"{table} links to {s.view.parent_of(parallel_links[0])} in more than one way"
    for condition in a.find(plan.filters, a.Logic):
        lacking = condition.parts[0] if condition.operator == "not" else None
        if isinstance(lacking, a.Linked) and lacking.table in a.tables_of(plan.dimensions):
            yield f"it lists rows of {lacking.table}, and also requires that there are none"
    yield from dict.fromkeys(_misplaced_measures(plan, s))


def _odd_groups(plan: Plan, measures: list[a.Aggregate], s: Sentence) -> Iterator[str]:
    if any(
        isinstance(d, Field) and d is s.view.key_of(m.table)
        for d in plan.dimensions
        for m in measures
    ) and not any(a.find(plan, a.Unpivot)):
        yield "each group is a single row"
    grains = [term.field for term in plan.dimensions if isinstance(term, a.Grain)]
    compared = [condition.field for m in measures for condition in a.find(m.where, a.During)]
    if set(grains) & set(compared):
        yield "it groups by the periods that it compares"
    if any(field in plan.dimensions for field in grains):
        yield "it groups by a date twice"
    if plan.top and measures and any(getattr(d, "role", "") == "amount" for d in plan.dimensions):
        yield "it groups by an amount"
    if any(measure.of in plan.dimensions for measure in measures):
        yield "it groups by what it computes"


def _misplaced_measures(plan: Plan, s: Sentence) -> Iterator[str]:
    for measure in a.find([plan.measures, plan.having, plan.order], a.Aggregate):
        for table in a.tables_of(plan.dimensions):
            is_split = measure.function == "sum" and s.joins.is_many_side(table, measure.table)
            if is_split or s.joins.is_sideways(measure.table, table):
                yield f"the rows of {measure.table} belong to more than one group"
        if measure.per and isinstance(measure.of, a.Grain) and not s.text.count("different"):
            yield "it counts the dates that have rows, and measures no length of time"
