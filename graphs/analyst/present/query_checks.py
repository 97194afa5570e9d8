"""Finds mistakes in a query that give a wrong figure and no error. It never sees the question."""

from collections.abc import Iterator
from contextlib import suppress

from sqlglot import exp

from scoregraph.graphs.analyst.catalogue import Catalogue
from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import Result


def double_counting(query: exp.Query, catalogue: Catalogue) -> Iterator[str]:
    """Yields a fault for each sum whose rows a join repeats. A probe query checks the data."""
    view = catalogue.view
    for total in query.find_all(exp.Sum):
        columns, select = list(total.find_all(exp.Column)), total.parent_select
        fields = [field for column in columns if (field := view.resolve(column))]
        key = view.key_of(fields[0].table.name) if len(fields) == len(columns) == 1 else None
        if not (key and fields[0].role == "amount" and select and select.args.get("joins")):
            continue
        sources = select.find_all(exp.Table)
        tables = (t for t in sources if view.profile.table(t.name, t.db) is key.table)
        own = exp.column(
            key.column.name,
            columns[0].table or next(tables).alias_or_name,
            quoted=view.quote(key.column.name) != key.column.name,
        )
        probe = select.copy()
        for clause in ("order", "having", "limit", "distinct"):
            probe.set(clause, None)
        repeats = exp.Count(this=own) > exp.Count(this=exp.Distinct(expressions=[own.copy()]))
        with suppress(QueryError):
            if not catalogue.dataset.query(
                probe.having(repeats).limit(1).sql(view.profile.dialect)
            ).rows:
                continue
            # The table's first rows alone don't show that its key never repeats.
            if catalogue.dataset.measure(key.table) and key.column.unique:
                yield f"it adds {fields[0].label} more than once, as a join repeats its rows"


def empty_columns(query: exp.Query, catalogue: Catalogue) -> Iterator[str]:
    """Yields a fault for each column that the query uses and that has no value in any row."""
    names = {column.name.lower() for column in query.find_all(exp.Column)}
    view = catalogue.view
    read = filter(None, (view.profile.table(t.name, t.db) for t in query.find_all(exp.Table)))
    tables = {table.name: table for table in read}.values()
    for name in names:
        found = [(table, own) for table in tables if (own := table.column(name))]
        if found and all(table.seems_empty(column) for table, column in found):
            table, column = found[0]
            probe = f"SELECT count({view.quote(column.name)}) FROM {view.address(table)}"
            if table.measured or catalogue.dataset.query(probe).rows == [[0]]:
                yield f'the column "{column.label}" is empty'


def first_rows_only(query: exp.Query) -> Iterator[str]:
    """Yields a fault if a figure is computed on whichever rows happen to come first."""
    for limit in query.find_all(exp.Limit):
        inner = limit.parent
        if inner and not inner.args.get("order") and inner.find_ancestor(exp.From, exp.CTE):
            yield "it computes on only the first rows"


def dropped_by_blanks(
    query: exp.Query, result: Result | None, catalogue: Catalogue
) -> Iterator[str]:
    """Yields a flaw if one blank term, as in revenue - refund, leaves a whole row out of a sum.

    With the query's `result`, it is run again with the blanks as 0, to see whether that matters.
    """
    probe, blank = query.copy(), list[Field]()
    for column in list(probe.find_all(exp.Column)):
        field, around = catalogue.view.resolve(column), column.parent
        while isinstance(around, exp.Paren | exp.Mul | exp.Cast | exp.Neg):
            around = around.parent
        if not (field and field.is_measure and isinstance(around, exp.Add | exp.Sub)):
            continue
        use = around.find_ancestor(exp.AggFunc, exp.Predicate, exp.Coalesce, exp.Select)
        may_be_blank = field.column.empty or not field.table.complete
        if (
            may_be_blank
            and isinstance(use, exp.Sum | exp.Select)
            and (result or field.column.empty)
        ):
            blank.append(field)
            column.replace(exp.Coalesce(this=column.copy(), expressions=[exp.Literal.number(0)]))
    if not blank or not probe.find(exp.Sum):
        return
    if result:
        with suppress(QueryError):
            filled = catalogue.dataset.query(probe.sql(catalogue.view.profile.dialect))
            if sorted(map(repr, filled.rows)) == sorted(map(repr, result.rows)):
                return
    names = dict.fromkeys(f.label for f in blank if f.column.empty or not f.table.complete)
    yield f"rows where {' or '.join(names)} is blank are left out of the sum altogether"
