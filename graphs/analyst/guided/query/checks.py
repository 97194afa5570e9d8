"""Finds a small model's typical mistakes, so that such a query is never offered as a reading."""

from collections.abc import Iterator

from sqlglot import exp

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.catalogue.words import name_words, stem, stems
from scoregraph.graphs.analyst.guided.english import ParsedQuestion, Reading
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import Result, fold
from scoregraph.tools.data.safety import parse_select

NO_VALUE = "has no value"


def missing_column(sql: str, reading: Reading, view: View) -> str | None:
    """What the data lacks, if the model made up a column for a word that the rules don't know."""
    try:
        query = parse_select(sql, "sqlite")
    except QueryError:
        return None
    known = {column.name.lower() for table in view.profile.tables for column in table.columns}
    known |= {alias.alias.lower() for alias in query.find_all(exp.Alias)}
    unknown = stems(
        " ".join(g.phrase for g in reading.gaps if not (g.is_tie or g.is_clear)).lower()
    )
    for column in query.find_all(exp.Column):
        words = name_words(column.name)
        if column.name.lower() not in known and words and stem(words[-1]) in unknown:
            return f'a column for "{" ".join(words)}"'
    return None


def mistakes(query: exp.Query, result: Result, parsed: ParsedQuestion, view: View) -> Iterator[str]:
    """Yields an invented or a dropped condition, a missing operation, or a wrong shape."""
    plan = parsed.plan
    yield from _invented_values(query, result, view)
    yield from _invented_factors(query, parsed)
    yield from _dropped_conditions(query, parsed, view)
    needs = {
        "share": (exp.Div, exp.Avg),
        "ratio": (exp.Div, exp.Avg),
        "change": (exp.Sub, exp.Div) if any(a.find(plan, a.Arithmetic)) else (exp.Select,),
        "avg": (exp.Avg, exp.Div),
    }
    for operation in parsed.operations & needs.keys():
        if not query.find(*needs[operation]):
            yield f"it computes no {operation.replace('avg', 'average')}"
    if plan.within and not query.find(exp.Window, exp.Subquery):
        yield "it doesn't rank within each group"
    is_grouped = a.has_aggregate(plan.measures) and plan.dimensions and not plan.top
    if (
        is_grouped
        and parsed.operations & {"each", "by", "every"}
        and not query.find(exp.Group, exp.Window, exp.Subquery)
    ):
        yield "it has no row for each group"
    is_figure = a.has_aggregate(plan.measures) and not plan.dimensions
    if (
        is_figure
        and len(result.rows) > 1
        and not (parsed.reading.unplaced or parsed.reading.unknown)
    ):
        yield "it lists rows, and the question asks for one figure"


def _invented_factors(query: exp.Query, parsed: ParsedQuestion) -> Iterator[str]:
    """For a column that the data lacks, a small model takes a part of another, such as 5%."""
    if not parsed.terms and not any(sign.isdigit() for i in parsed.items for sign in i.text):
        for number in query.find_all(exp.Literal):
            if number.is_number and isinstance(number.parent, exp.Mul) and number.to_py() % 1:
                yield f"it multiplies by {number.name}, which the question doesn't say"


def _dropped_conditions(query: exp.Query, parsed: ParsedQuestion, view: View) -> Iterator[str]:
    text = query.sql()
    literals = {fold(literal.name).strip("%") for literal in query.find_all(exp.Literal)}
    for field, values in parsed.values.items():
        is_given = any(
            x in fold(str(value))
            for value in values
            for x in literals
            if len(x) > 2 or x == fold(str(value))
        )
        if not is_given and field not in view.used_by(query):
            yield f'it leaves out "{values[0]}"'
    for period in parsed.reading.periods:
        if not any(str(day.year) in text for day in (period.first, period.last) if day):
            yield f'it leaves out "{period.phrase}"'
    if query.find(exp.CurrentDate, exp.CurrentTimestamp) or "'now'" in text:
        yield "it reads the clock, and should use the dates given"


def _invented_values(query: exp.Query, result: Result, view: View) -> Iterator[str]:
    is_empty = not any(cell for row in result.rows for cell in row)
    for condition in query.find_all(exp.EQ, exp.In):
        field = view.resolve(condition.this) if isinstance(condition.this, exp.Column) else None
        for value in (v.name for v in condition.iter_expressions() if v.is_string):
            is_known = field and field.kind != "date" and (field.table.complete or is_empty)
            if field and is_known and value not in map(str, view.values(field)):
                yield f"{field.label} {NO_VALUE} {value!r}"
