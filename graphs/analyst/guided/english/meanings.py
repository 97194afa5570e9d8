"""Turns a definition into the item that replaces its phrase, and finds what that leaves out."""

import re
from dataclasses import replace

from sqlglot import exp

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.catalogue.entries import mentions
from scoregraph.graphs.analyst.catalogue.view import View, derived_field
from scoregraph.graphs.analyst.guided.english.sentence import Item
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import fold
from scoregraph.tools.data.safety import parse_select

ROWS_OF = "a row of "
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_COMPARISONS = {
    "eq": "=",
    "neq": "=",
    "gt": ">",
    "gte": ">=",
    "lt": "<",
    "lte": "<=",
    "like": "like",
}


def exact_meaning(term: str, meaning: str, view: View) -> Item | None:
    """Parses `meaning` as an offered option, or as a SQL formula or condition. Else None."""
    meaning = meaning.strip().rstrip(".")
    for field in view.fields.values():
        if meaning == (title := view.title(field)):
            return Item("noun", term, 0, 0, fields=[field], exact=True)
        if value := re.fullmatch(f'{re.escape(title)} is "([^"]*)"', meaning):
            return Item(
                "filter", term, 0, 0, a.Compare(field, "=", _spellings(field, value[1], view))
            )
    if table := view.profile.table(meaning.removeprefix(ROWS_OF)):
        return Item("noun", term, 0, 0, table=table.name, exact=True)
    try:
        query = parse_select(f"SELECT {view.quote_headers(meaning)}", "duckdb")
        (node,), clauses = query.selects, {name for name, part in query.args.items() if part}
        if clauses - {"expressions", "from_", "where"}:
            return None
        _qualify(query, view)
        part = _to_node(node, view)
        home = None if a.has_aggregate(part) else next(a.find(part, Field)).table
        if where := query.args.get("where"):
            part = _to_term(node, view)
            if home:
                function = "avg" if getattr(part, "role", "") == "level" else "sum"
                part = a.Aggregate(function, home.name, part)
            part = a.restricted(part, _to_filter(where.this, view))
    except (QueryError, LookupError, ValueError, StopIteration):
        return None
    if isinstance(part, a.Filter):
        return Item("filter", term, 0, 0, part)
    if not home or a.has_aggregate(part):
        return named_measure(term, part)
    role = "level" if getattr(part, "operator", "") == "/" else "amount"
    field = part if isinstance(part, Field) else derived_field(home, term, role, part)
    return Item("noun", term, 0, 0, fields=[field], exact=True)


def named_measure(term: str, measure: a.Term) -> Item:
    is_named = isinstance(measure, a.Aggregate | a.Arithmetic)
    return Item("measure", term, 0, 0, replace(measure, name=term) if is_named else measure)  # type: ignore[type-var]


def left_out(meant: Item, term: str, items: list[Item]) -> list[str]:
    """Returns the phrases among a definition's `items` that are no part of what it was read as."""
    parts = [meant.value, meant.fields]
    fields = set(a.find(parts, Field, deep=True))
    measures = list(a.find(parts, a.Aggregate, deep=True))
    tables = {meant.table, *(f.table.name for f in fields), *(m.table for m in measures)}
    tables |= {link.table for link in a.find(parts, a.Linked, deep=True)}
    numbers = {*a.find(parts, int, deep=True), *a.find(parts, float, deep=True)}
    texts = set(a.find(parts, str, deep=True))

    def is_used(item: Item) -> bool:
        match item.kind:
            case "noun":  # "an order whose ..." only says what a row is
                is_row = item.table in tables or any(f.role == "key" for f in item.fields)
                return bool(fields & set(item.fields)) or (is_row and not item.is_number)
            case "value":
                return any(
                    str(value) in texts or value in numbers
                    for values in item.value.values()
                    for value in values
                )
            case "number":
                share = item.value / 100
                forms = {item.value, share, round(1 - share, 12), round(1 + share, 12)}
                return bool(forms & numbers) or any(item.text in text for text in texts)
            case "period":
                return any(a.find(parts, a.During, deep=True)) or item.text in map(str, numbers)
            case "grain" | "every":
                return any(a.find(parts, a.Grain, deep=True)) or any(a.find(parts, a.Duration))
            case "function":
                return item.value in {"sum", *(measure.function for measure in measures)}
            case "extreme" | "top":
                return any(measure.function in ("min", "max") for measure in measures)
            case "distinct":
                return any("distinct" in (measure.function, measure.inner) for measure in measures)
            case "word":
                return mentions(term, item.text)
        return True

    return [item.text for item in items if not is_used(item)]


def _qualify(query: exp.Query, view: View) -> None:
    """Gives each bare column its table. Raises LookupError if several tables could be meant."""
    columns = [column for column in query.find_all(exp.Column) if not column.table]
    named = [source.name for source in query.find_all(exp.Table)]
    named += [column.table for column in query.find_all(exp.Column) if column.table]
    owners = [{field.table.name for field in _fields(column, view)} for column in columns]
    sure = {*map(str.lower, named), *(next(iter(o)).lower() for o in owners if len(o) == 1)}
    for column, tables in zip(columns, owners, strict=True):
        near = [table for table in tables if table.lower() in sure]
        if len(near) != 1:
            raise LookupError(column)
        column.set("table", exp.to_identifier(near[0]))


def _fields(column: exp.Column, view: View) -> list[Field]:
    return [
        field
        for field in view.fields.values()
        if fold(column.name) in (fold(field.label), field.column.name.lower())
        and f".{field.table.name}".lower().endswith(f".{column.table}".lower() * bool(column.table))
    ]


def _count(node: exp.Count, view: View) -> a.Aggregate:
    if isinstance(node.this, exp.Star | exp.Literal):
        source = node.parent_select.find(exp.Table) if node.parent_select else None
        (table,) = [view.profile.table(source.name, source.db)] if source else view.profile.tables
        if not table:
            raise LookupError(node)
        return a.Aggregate("count", table.name)
    (counted,) = node.this.expressions if isinstance(node.this, exp.Distinct) else [node.this]
    table_name = a.tables_of(of := _to_term(counted, view))[0]
    if isinstance(node.this, exp.Distinct):
        return a.Aggregate("distinct", table_name, of)
    return a.Aggregate("count", table_name, where=(a.negated(a.Compare(of, "empty")),))


def _spellings(field: Field, value: object, view: View) -> tuple[a.Term, ...]:
    seen = tuple(v for v in view.values(field) if fold(str(v)) == fold(str(value)))
    return seen or (value if isinstance(value, int | float) else str(value),)


def _to_node(node: exp.Expr, view: View) -> a.Term | a.Filter:
    """Converts SQL to a plan node.

    Raises LookupError if it has anything but columns, arithmetic and simple conditions.
    """
    match node:
        case exp.Paren():
            return _to_node(node.this, view)
        case exp.Literal():
            return (
                node.name if node.is_string else int(node.name) if node.is_int else float(node.name)
            )
        case exp.Column():
            return _fields(node, view)[0]
        case exp.Count():
            return _count(node, view)
        case exp.Between():
            ends = (_to_term(node.args[end], view) for end in ("low", "high"))
            return a.Compare(_to_term(node.this, view), "between", tuple(ends))
        case exp.Not():
            return a.negated(_to_filter(node.this, view))
        case exp.And() | exp.Or():
            return a.Logic(
                node.key, (_to_filter(node.this, view), _to_filter(node.expression, view))
            )
        case exp.Is(expression=exp.Null()):
            return a.Compare(_to_term(node.this, view), "empty")
        case (
            exp.Sum() | exp.Avg() | exp.Median() | exp.Min(expressions=[]) | exp.Max(expressions=[])
        ):
            return a.Aggregate(node.key, a.tables_of(of := _to_term(node.this, view))[0], of)
        case exp.In(expressions=[_, *_]):
            return _comparison(node, view)
        case exp.Predicate() if node.key in _COMPARISONS:
            return _comparison(node, view)
    operator = _OPERATORS[node.key]
    sides = _to_term(node.this, view), _to_term(node.expression, view)
    if any(isinstance(side, Field) and side.kind == "text" for side in sides):
        raise LookupError(node)
    return a.Arithmetic(operator, *sides)


def _is_number(term: a.Term) -> bool | None:
    """None if it may be either, as a yes-or-no column or the latest of some dates may."""
    if isinstance(term, Field):
        return None if term.yes is not None else term.kind == "number"
    return None if isinstance(term, a.Aggregate) else not isinstance(term, str)


def _comparison(node: exp.Expr, view: View) -> a.Filter:
    term = _to_term(node.this, view)
    values = [_to_term(value, view) for value in node.expressions or [node.expression]]
    if isinstance(term, Field) and node.key in ("eq", "neq", "in"):
        values = [
            s for v in values for s in ([v] if isinstance(v, Field) else _spellings(term, v, view))
        ]
    # Without its quotes, 2026-02-01 is a subtraction.
    if {_is_number(side) for side in (term, *values)} >= {True, False}:
        raise LookupError(node)
    condition = a.Compare(term, _COMPARISONS.get(node.key, "="), tuple(values))
    return a.negated(condition) if node.key == "neq" or node.args.get("negate") else condition


def _to_term(node: exp.Expr, view: View) -> a.Term:
    if isinstance(part := _to_node(node, view), a.Filter):
        raise LookupError(node)
    return part


def _to_filter(node: exp.Expr, view: View) -> a.Filter:
    if not isinstance(part := _to_node(node, view), a.Filter):
        raise LookupError(node)
    return part
