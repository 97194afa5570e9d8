"""Turns a query on the flat view into one on the real tables, and finishes any query."""

from datetime import timedelta

from sqlglot import exp, parse_one

from scoregraph.graphs.analyst.question.linking import Cells
from scoregraph.graphs.analyst.question.periods import Period
from scoregraph.graphs.analyst.question.reading import Reading
from scoregraph.graphs.analyst.view import Field, View
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import Column, Link, Table, fold

_POSTGRES_FOLD = (
    r"LOWER(REGEXP_REPLACE(NORMALIZE(CAST(? AS TEXT), NFD), '[\u0300-\u036f]', '', 'g'))"
)


def expand(query: exp.Query, reading: Reading, view: View) -> None:
    selects = list(query.find_all(exp.Select))
    for select in selects:
        source = select.args.get("from_")
        if not source or not isinstance(source.this, exp.Table) or select.args.get("joins"):
            raise QueryError("The query must read the one table named data.")
    for select in reversed(selects):
        _expand(select, reading, view)


def _expand(select: exp.Select, reading: Reading, view: View) -> None:
    if reading.dated and select.meta.get("dated", True):
        select.where(
            period_test(exp.column(reading.dated), view[reading.dated], reading.periods), copy=False
        )
    columns = [c for c in select.find_all(exp.Column) if c.parent_select is select]
    tables = [view[column.name].table.name for column in columns] + select.meta.get("with", [])
    if select.parent is None and not reading.lacking:
        tables = _with_tables_asked_about(select, tables, reading, view)
    first, *rest = dict.fromkeys(tables or reading.tables or [view.profile.tables[0].name])
    select.from_(exp.Table(this=view.identifier(first)), copy=False)
    joined = [first]
    for table in rest:
        if (path := view.path(joined, table, reading.through)) is None:
            raise QueryError(f"No column links table {table} to table {first}.")
        for added, link in path:
            select.join(exp.Table(this=view.identifier(added)), on=_on(link, view), copy=False)
            joined.append(added)
    for item in list(select.selects):
        if name := _output_name(item, view):
            item.replace(alias := exp.Alias(alias=view.identifier(name)))
            alias.set("this", item)
    for column in columns:
        column.replace(
            _real(view[column.name], view, qualified=len(joined) > 1, within=column.parent)
        )


def _with_tables_asked_about(
    select: exp.Select, tables: list[str], reading: Reading, view: View
) -> list[str]:
    """A table can matter with none of its columns: "the singer with the most songs"."""
    named = [mention.table for mention in reading.mentions if mention.table]
    named += [view[name].table.name for name in reading.through]
    counts = any(isinstance(count.this, exp.Star) for count in select.find_all(exp.Count))
    if tables:  # "the names of the consultants" are those of the people who are consultants
        tables = tables + [name for name in named if view.is_kind_of(name, tables[0])]
    if counts and not named and (select.args.get("having") or select.args.get("order")):
        children = [link.table for link in view.profile.links if link.parent in tables]
        shown = [view[c.name] for item in select.selects for c in item.find_all(exp.Column)]
        named = children[:1] if all(field.column.unique for field in shown) else []
    if counts:
        return [*tables, *(t for t in named if not tables or view.path(tables, t) is not None)]
    return tables


def _on(link: Link, view: View) -> exp.Expr:
    def column(table: str, name: str) -> exp.Column:
        return exp.column(view.identifier(name), view.identifier(table))

    pairs = zip(link.columns, link.parent_columns, strict=True)
    return exp.and_(*(column(link.table, own).eq(column(link.parent, key)) for own, key in pairs))


def _output_name(item: exp.Expr, view: View) -> str | None:
    column = item.find(exp.Column)
    field = view[column.name] if column else None
    name = (field.grain or field.column.name.lower()) if field else None
    if isinstance(item, exp.Column):
        return name if field and field.formula else None
    if isinstance(item, exp.Count):
        return f"{name}_count" if name else "count"
    prefix = {"sum": "total", "avg": "average"}.get(item.key, item.key)
    if isinstance(item, exp.AggFunc) and name and isinstance(item.this, exp.Column):
        return f"{prefix}_{name.removeprefix(f'{prefix}_')}".removesuffix("_total")
    return None


def _real(field: Field, view: View, qualified: bool, within: exp.Expr | None) -> exp.Expr:
    real = field.formula.copy() if field.formula else exp.column(view.identifier(field.column.name))
    for column in real.find_all(exp.Column) if qualified else ():
        column.set("table", view.identifier(field.table.name))
    return (
        exp.paren(real) if isinstance(real, exp.Binary) and isinstance(within, exp.Binary) else real
    )


def period_test(column: exp.Column, field: Field, periods: list[Period]) -> exp.Expr:
    tests = []
    for period in periods:
        ends: list[exp.Expr] = []
        if period.first:
            first = period.first.year if field.kind == "number" else period.first.isoformat()
            ends.append(column.copy() >= exp.convert(first))
        if period.last and field.kind == "number":
            ends.append(column.copy() <= exp.convert(period.last.year))
        elif period.last:
            ends.append(column.copy() < exp.convert((period.last + timedelta(days=1)).isoformat()))
        tests.append(exp.and_(*ends))
    return exp.or_(*tests)


def add_periods(query: exp.Query, reading: Reading, view: View) -> None:
    """Keeps a model's own SQL to the question's period, unless it names those dates already."""
    if not reading.dated:
        return
    field, text = view[reading.dated], query.sql()
    ends = [end for period in reading.periods if (end := period.first or period.last)]
    if all(str(end.year if field.kind == "number" else end) in text for end in ends):
        return
    for table in list(query.find_all(exp.Table)):
        if table.name.lower() == field.table.name.lower() and (select := table.parent_select):
            owner = view.identifier(table.alias_or_name) if select.args.get("joins") else None
            column = exp.column(view.identifier(field.column.name), owner)
            select.where(period_test(column, field, reading.periods), copy=False)


def resolve(column: exp.Column, view: View) -> tuple[Table, Column] | None:
    """The real column that a query's column refers to."""
    select = column.parent_select
    while select:
        for source in select.find_all(exp.Table):
            table = view.profile.table(source.name)
            owner = column.table.lower() in ("", source.alias_or_name.lower())
            if (
                table
                and owner
                and source.parent_select is select
                and (found := table.column(column.name))
            ):
                return table, found
        select = select.parent_select
    return None


def finish(query: exp.Query, view: View, cells: Cells) -> None:
    """What makes an answer right in any dialect: empty values last, and text matched loosely."""
    for ordered in query.find_all(exp.Ordered):
        select = ordered.parent_select
        limited = select is not None and select.args.get("limit")
        last_anyway = view.profile.dialect == "duckdb"
        default_first = bool(ordered.args.get("desc")) == (view.profile.dialect == "postgres")
        ordered.set("nulls_first", default_first and not limited and not last_anyway)
    for column in list(query.find_all(exp.Column)):
        if not (found := resolve(column, view)):
            continue
        table, real = found
        if real.as_text and isinstance(
            column.parent,
            exp.Ordered | exp.Min | exp.Max | exp.GT | exp.GTE | exp.LT | exp.LTE | exp.Between,
        ):
            column.replace(
                exp.cast(exp.Nullif(this=column.copy(), expression=exp.Literal.string("")), "REAL")
            )
        elif real.kind == "text" and view.profile.dialect != "duckdb":  # ours have a collation
            _match_loosely(
                column, list(cells[table.name, real.name]) if table.complete else None, view
            )


def _match_loosely(column: exp.Column, values: list[object] | None, view: View) -> None:
    test = column.parent
    if (
        not isinstance(test, exp.EQ | exp.NEQ | exp.In | exp.Like | exp.ILike)
        or test.this is not column
    ):
        return
    literals = test.expressions if isinstance(test, exp.In) else [test.expression]
    if not literals or not all(literal.is_string for literal in literals):
        return
    if values is not None and not isinstance(test, exp.Like | exp.ILike):
        asked = {literal.name for literal in literals}
        folded = set(map(fold, asked))
        if {value for value in values if fold(str(value)) in folded} <= asked:
            return
    template = "fold(?)" if view.profile.dialect == "sqlite" else _POSTGRES_FOLD
    loose = parse_one(template, view.profile.dialect)
    next(loose.find_all(exp.Placeholder)).replace(column.copy())
    column.replace(loose)
    for literal in literals:
        literal.set("this", fold(literal.name))
