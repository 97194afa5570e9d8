"""Checks a model's query against its question, outside any model."""

from collections.abc import Iterator

from sqlglot import exp

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.guided.english.reader import ParsedQuestion
from scoregraph.tools.data.profile import Result, fold

_CLOCK = (exp.CurrentDate, exp.CurrentTimestamp, exp.CurrentTime)


def omissions(query: exp.Query, parsed: ParsedQuestion) -> Iterator[str]:
    """Yields what the question clearly asks for and the query lacks.

    It checks only the clear cases, as there are many ways to write the rest.
    """
    literals = [fold(literal.name).strip("%") for literal in query.find_all(exp.Literal)]
    columns = {column.name.lower() for column in query.find_all(exp.Column)}
    averages = query.find(exp.Avg, exp.Div) or any("av" in name for name in columns)
    for item in parsed.items:
        if item.kind == "value":
            spellings = [fold(str(s)) for found in item.value.values() for s in found]
            is_whole = fold(item.text) in spellings
            given = any(s == x or (len(x) > 2 and x in s) for s in spellings for x in literals)
            if (
                is_whole
                and not given
                and not columns & {f.column.name.lower() for f in item.fields}
            ):
                yield f'it leaves out "{item.text}"'
        elif item.kind == "function" and item.value == "avg" and not averages:
            yield "it has no average"
    for condition in a.find(parsed.plan, a.During, deep=True):
        years = {str(day.year) for p in condition.periods for day in (p.first, p.last) if day}
        conditions = (t for t in query.find_all(exp.Predicate) if not t.find_ancestor(exp.Join))
        dated = any(year in text for year in years for text in (*literals, *columns))
        if (
            not dated
            and not query.find(*_CLOCK)
            and not any(
                t.find(exp.Func) or condition.field.column.name.lower() in t.sql().lower()
                for t in conditions
            )
        ):
            yield f'it leaves out "{condition.periods[0].phrase}"'
            break


def mismatches(
    query: exp.Query, result: Result, parsed: ParsedQuestion, view: View
) -> Iterator[str]:
    """Yields a small model's typical mistakes: an invented or dropped filter, or a wrong shape."""
    plan, items = parsed.plan, parsed.items
    kinds, text = {item.kind for item in items}, fold(parsed.reading.text)
    numbers = {float(x.name) for x in query.find_all(exp.Literal) if x.is_number}
    for condition in query.find_all(exp.EQ, exp.In):
        field = view.resolve(condition.this) if isinstance(condition.this, exp.Column) else None
        seen = set(map(str, view.values(field))) if field and field.table.complete else None
        for value in (v.name for v in condition.iter_expressions() if v.is_string):
            if seen is not None and field and field.kind != "date" and value not in seen:
                yield f"{field.label} has no value {value!r}"
    for item in items:
        if (
            item.kind == "number"
            and item.value > 2
            and not numbers & {item.value, item.value / 100, item.value * 60}
            and str(item.value) not in query.sql()
        ):
            yield f"it leaves out the number {item.text}"
    if query.find(*_CLOCK) or "'now'" in query.sql():
        yield "it reads the clock, and should use the dates given"
    if kinds & {"share", "ratio"} and not query.find(exp.Div, exp.Avg):
        yield "it computes no share or ratio"
    if "change" in kinds and any(a.find(plan, a.Arithmetic)) and not query.find(exp.Sub, exp.Div):
        yield "it computes no change"
    if (
        "not" in kinds
        and not query.find(exp.Not, exp.NEQ, exp.Except, exp.Is)
        and "NOT " not in query.sql()
        and 0 not in numbers
        and "'No'" not in query.sql()
    ):
        yield "it leaves out the question's negation"
    if plan.within and not query.find(exp.Window, exp.Subquery):
        yield "it doesn't rank within each group"
    grouped = (
        kinds & {"each", "by", "every"}
        and a.has_aggregate(plan.measures)
        and plan.dimensions
        and not plan.top
    )
    if grouped and not query.find(exp.Group, exp.Window, exp.Subquery):
        yield "it has no row for each group"
    one_figure = (
        a.has_aggregate(plan.measures)
        and not plan.dimensions
        and not parsed.unplaced
        and not parsed.reading.unknown
    )
    if one_figure and len(result.rows) > 1 and "each" not in text:
        yield "it lists rows, and the question asks for one figure"
