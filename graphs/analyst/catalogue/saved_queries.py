"""Checks a query that a user gives as a correction."""

from sqlglot import exp

from scoregraph import InputError
from scoregraph.graphs.analyst.catalogue import Catalogue
from scoregraph.graphs.analyst.catalogue.entries import Entry
from scoregraph.graphs.analyst.catalogue.layouts import layout_of
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import fold
from scoregraph.tools.data.safety import parse_select, tables_read


def validated(question: str, sql: str, catalogue: Catalogue) -> Entry:
    """Runs the query as a check. In the entry, file headers are replaced by column names."""
    profile = catalogue.view.profile
    names = {fold(c.label): c.name for t in profile.tables for c in t.columns if c.label != c.name}
    try:
        query = parse_select(catalogue.view.quote_headers(sql) if names else sql, profile.dialect)
        headers = [name for name in query.find_all(exp.Identifier) if fold(name.name) in names]
        for name in headers:
            name.set("this", names[fold(name.name)])
        layout = layout_of(profile, tables_read(query, profile))
        catalogue.dataset.query(sql := query.sql(profile.dialect) if headers else sql)
    except QueryError as error:
        raise InputError(f"The correction was not saved, as it doesn't run. {error}") from None
    return Entry(kind="query", term=question, meaning=sql, layout=layout, dialect=profile.dialect)
