"""Turns a phrase's definition into the item that replaces the phrase in a question."""

import re
from dataclasses import replace

from sqlglot import exp

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Field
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
        part = _to_node(node, view)
        home = next(a.find(part, Field)).table
        if clauses - {"expressions", "where"}:
            return None
        if where := query.args.get("where"):
            part = _to_term(node, view)
            if not a.has_aggregate(part):
                function = "avg" if getattr(part, "role", "") == "level" else "sum"
                part = a.Aggregate(function, home.name, part)
            part = a.restricted(part, _to_filter(where.this, view))
            part = replace(part, name=term) if isinstance(part, a.Aggregate) else part
    except (QueryError, LookupError, ValueError, StopIteration):
        return None
    if isinstance(part, a.Filter):
        return Item("filter", term, 0, 0, part)
    if a.has_aggregate(part):
        return Item("measure", term, 0, 0, part)
    role = "level" if getattr(part, "operator", "") == "/" else "amount"
    field = part if isinstance(part, Field) else derived_field(home, term, role, part)
    return Item("noun", term, 0, 0, fields=[field], exact=True)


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
            for field in view.fields.values():
                names = (fold(field.label), field.column.name.lower())
                if fold(node.name) in names and node.table.lower() in (
                    "",
                    field.table.name.lower(),
                ):
                    return field
        case exp.Not():
            return a.negated(_to_filter(node.this, view))
        case exp.And() | exp.Or():
            return a.Logic(
                node.key, (_to_filter(node.this, view), _to_filter(node.expression, view))
            )
        case exp.Is(expression=exp.Null()):
            return a.Compare(_to_term(node.this, view), "empty")
        case exp.Sum() | exp.Avg():
            return a.Aggregate(node.key, a.tables_of(of := _to_term(node.this, view))[0], of)
        case exp.In() | exp.Predicate() if node.key in (*_COMPARISONS, "in"):
            term = _to_term(node.this, view)
            values = [_to_term(value, view) for value in node.expressions or [node.expression]]
            if isinstance(term, Field) and node.key in ("eq", "neq", "in"):
                values = [
                    s
                    for v in values
                    for s in ([v] if isinstance(v, Field) else _spellings(term, v, view))
                ]
            condition = a.Compare(term, _COMPARISONS.get(node.key, "="), tuple(values))
            return a.negated(condition) if node.key == "neq" else condition
    return a.Arithmetic(
        _OPERATORS[node.key], _to_term(node.this, view), _to_term(node.expression, view)
    )


def _to_term(node: exp.Expr, view: View) -> a.Term:
    if not isinstance(part := _to_node(node, view), a.Term):
        raise LookupError(node)
    return part


def _to_filter(node: exp.Expr, view: View) -> a.Filter:
    if not isinstance(part := _to_node(node, view), a.Filter):
        raise LookupError(node)
    return part
