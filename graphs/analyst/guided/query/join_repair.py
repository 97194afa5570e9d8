"""Repairs the joins of a small model's query from the data's own links."""

from sqlglot import exp

from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.tools.data.profile import Table


def repair_joins(query: exp.Query, view: View) -> None:
    """Rewrites FROM in place, if a join is not on a link or a column's table is wrong or missing.

    It changes only a single SELECT with inner joins, in which each table appears once.
    """
    sources, joins = list(query.find_all(exp.Table)), query.args.get("joins") or []
    tables = {
        s.alias_or_name.lower(): t for s in sources if (t := view.profile.table(s.name, s.db))
    }
    is_plain = len(list(query.find_all(exp.Select))) == 1 and isinstance(query, exp.Select)
    if not is_plain or not sources or len({t.name for t in tables.values()}) < len(sources):
        return
    if any(j.side or j.args.get("using") or j.find(exp.Literal) for j in joins):
        return
    columns = _source_columns(query)
    owners = [_owner(column, tables, view) for column in columns]
    are_placed = all(map(_is_placed, columns, [tables] * len(columns)))
    if None in owners or (are_placed and all(_is_link(join, tables, view) for join in joins)):
        return
    _rejoin(query, tables, columns, owners, view)


def _rejoin(
    query: exp.Query,
    tables: dict[str, Table],
    columns: list[exp.Column],
    owners: list[Table | None],
    view: View,
) -> None:
    """Joins the columns' owners along their links, unless one of them can't be reached."""
    joined, rebuilt = [next(iter(tables.values())).name], []
    needed = [*tables.values(), *owners] if query.find(exp.Star) else owners
    for name in [table.name for table in needed if table]:
        if (hops := view.joins.path(joined, name)) is None:
            return
        for hop in hops:
            pairs = (_column(hop.near, own).eq(_column(hop.far, far)) for own, far in hop.pairs)
            rebuilt.append(exp.Join(this=exp.table_(hop.far, quoted=True), on=exp.and_(*pairs)))
            joined.append(hop.far)
    next(query.find_all(exp.Table)).replace(exp.table_(joined[0], quoted=True))
    query.set("joins", rebuilt)
    for column, owner in zip(columns, owners, strict=True):
        column.set("table", exp.to_identifier(owner.name if owner else "", quoted=True))


def _source_columns(query: exp.Query) -> list[exp.Column]:
    """The columns outside the joins, without those that refer to a selected alias."""
    aliases = {item.alias.lower() for item in query.selects} - {""}
    return [
        column
        for column in query.find_all(exp.Column)
        if not column.find_ancestor(exp.Join)
        and (column.table or column.name.lower() not in aliases or column.find_ancestor(exp.Alias))
    ]


def _column(table: str, name: str) -> exp.Column:
    return exp.column(name, table, quoted=True)


def _has(table: Table | None, column: exp.Column) -> bool:
    return bool(table and any(c.name.lower() == column.name.lower() for c in table.columns))


def _is_placed(column: exp.Column, tables: dict[str, Table]) -> bool:
    if column.table:
        return _has(tables.get(column.table.lower()), column)
    return sum(_has(table, column) for table in tables.values()) == 1


def _owner(column: exp.Column, tables: dict[str, Table], view: View) -> Table | None:
    """The table that the query names for the column or, if that lacks it, the nearest with it."""
    named = tables.get(column.table.lower()) or view.profile.table(column.table)
    near = [named.name] if named else [table.name for table in tables.values()]
    found = (table for table in view.profile.tables if _has(table, column))
    return min(found, key=lambda table: view.joins.distance(near, table.name), default=None)


def _is_link(join: exp.Join, tables: dict[str, Table], view: View) -> bool:
    """Whether each condition equates two columns that hold the same thing."""

    def meaning(column: exp.Expr) -> tuple[str, str] | None:
        owner = tables.get(column.table.lower()) if isinstance(column, exp.Column) else None
        if not (isinstance(column, exp.Column) and owner and _has(owner, column)):
            return None
        keys = (
            (link.parent, key.lower())
            for link in view.profile.links
            for own, key in zip(link.columns, link.parent_columns, strict=True)
            if (link.table, own.lower()) == (owner.name, column.name.lower())
        )
        return next(keys, (owner.name, column.name.lower()))

    conditions = list(join.find_all(exp.EQ))
    return all(meaning(c.this) and meaning(c.this) == meaning(c.expression) for c in conditions)
