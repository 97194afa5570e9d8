"""Traces each column of a query's result to the tables' columns whose values it can show."""

from dataclasses import dataclass

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, build_scope

from scoregraph.tools.data.profile import Profile

# These give a count, a yes or no, or an order, and none of their columns' values.
_VALUELESS = (exp.Count, exp.CountIf, exp.Predicate, exp.Order, exp.Where)
_UNTRACEABLE = (exp.Star, exp.Columns, exp.TableColumn, exp.PositionalColumn)
_MAX_STEPS = 5000


@dataclass(frozen=True)
class Origin:
    """`columns` are pairs of a table and a column. A constant doesn't depend on the data at all.

    `truncated_to` is the unit, if the column is a date that was truncated.
    """

    columns: frozenset[tuple[str, str]] = frozenset()
    is_unknown: bool = False
    is_constant: bool = False
    truncated_to: str | None = None


_UNKNOWN = Origin(is_unknown=True)


def origins(query: exp.Query, profile: Profile, width: int) -> list[Origin]:
    """Returns the origin of each of the result's `width` columns."""
    copy = query.copy()
    schema: dict[str, object] = {}
    for source in copy.find_all(exp.Table):
        if table := profile.table(source.name, source.db):
            schema[table.name.lower()] = {c.name.lower(): "unknown" for c in table.columns}
            if source.db:  # two schemas may each have a table of that name
                source.set("alias", source.args.get("alias") or exp.TableAlias(this=source.this))
                source.set("this", exp.to_identifier(table.name))
        source.set("db", None)
        source.set("catalog", None)
    for column in copy.find_all(exp.Column):
        column.set("db", None)
        column.set("catalog", None)
    for name in copy.find_all(exp.Identifier):
        name.set("this", name.name.lower())
    try:
        qualified = qualify(
            copy, schema=schema, dialect=profile.dialect, validate_qualify_columns=False
        )
        scope = build_scope(qualified)
        # A union by name, or a pivot, puts values in other columns than their places say.
        is_moved = qualified.find(exp.Pivot) or any(
            union.args.get("by_name") for union in qualified.find_all(exp.SetOperation)
        )
        if scope and len(qualified.selects) == width and not is_moved:
            tracer = _Tracer(profile)
            return [tracer.output(scope, index) for index in range(width)]
    except (SqlglotError, RecursionError, LookupError):
        pass
    return [_UNKNOWN] * width


class _Tracer:
    def __init__(self, profile: Profile) -> None:
        self._profile, self._steps = profile, 0

    def output(self, scope: Scope, index: int) -> Origin:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            return _UNKNOWN
        if isinstance(scope.expression, exp.SetOperation):
            return _merged([self.output(part, index) for part in scope.set_operation_scopes])
        if not isinstance(scope.expression, exp.Select):
            return _UNKNOWN
        return self._expression(scope.expression.selects[index], scope)

    def _expression(self, node: exp.Expr, scope: Scope) -> Origin:
        if isinstance(node, _VALUELESS):
            return Origin()
        if isinstance(node, _UNTRACEABLE):
            return _UNKNOWN
        if isinstance(node, exp.Column):
            return self._column(node, scope)
        if isinstance(node, exp.Select | exp.SetOperation):
            inner = next((s for s in scope.subquery_scopes if s.expression is node), None)
            return self.output(inner, 0) if inner else _UNKNOWN
        if isinstance(node, exp.Alias | exp.Paren | exp.Cast):
            return self._expression(node.this, scope)
        parts = [node.this] if isinstance(node, exp.Window) else node.iter_expressions()
        found = _merged([self._expression(part, scope) for part in parts])
        is_truncated = isinstance(node, exp.DateTrunc | exp.TimestampTrunc)
        return Origin(
            found.columns,
            found.is_unknown,
            found.is_constant and not isinstance(node, exp.Sum | exp.Window),
            node.text("unit").lower() if is_truncated else None,
        )

    def _column(self, column: exp.Column, scope: Scope | None) -> Origin:
        while scope and column.table not in scope.sources:
            scope = scope.parent
        source = scope.sources[column.table] if scope else None
        if isinstance(source, Scope) and isinstance(source.expression, exp.Query):
            names = source.outer_columns or source.expression.named_selects
            if names.count(column.name) == 1:
                return self.output(source, names.index(column.name))
        elif isinstance(source, exp.Table) and not source.alias_column_names:
            table = self._profile.table(source.name)
            if table and (own := table.column(column.name)):
                return Origin(frozenset({(table.name, own.name)}))
        return _UNKNOWN


def _merged(parts: list[Origin]) -> Origin:
    return Origin(
        frozenset(column for part in parts for column in part.columns),
        any(part.is_unknown for part in parts),
        all(part.is_constant for part in parts),
    )
