"""Stores the queries that users gave as corrections."""

from typing import Any

from sqlglot import exp

from scoregraph import InputError
from scoregraph.graphs.analyst.catalogue import Catalogue, definitions
from scoregraph.graphs.analyst.catalogue.question import QuestionState
from scoregraph.graphs.common.internals import Database, as_json, storable
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import Profile, fold
from scoregraph.tools.data.safety import parse_select, tables_read

PERIOD = "<period>"  # in a question's shape, where it names one
FOLLOW_UP = "<follow-up> "  # starts the shape of a question that may lean on earlier ones
_MAX_RECALLED = 500


def validated(sql: str, catalogue: Catalogue) -> str:
    """Runs the query as a check, and returns it with file headers replaced by column names."""
    profile = catalogue.view.profile
    names = {fold(c.label): c.name for t in profile.tables for c in t.columns if c.label != c.name}
    try:
        query = parse_select(catalogue.view.quote_headers(sql) if names else sql, profile.dialect)
        headers = [name for name in query.find_all(exp.Identifier) if fold(name.name) in names]
        for name in headers:
            name.set("this", names[fold(name.name)])
        tables_read(query, profile)
        catalogue.dataset.query(sql := query.sql(profile.dialect) if headers else sql)
    except QueryError as error:
        raise InputError(f"The correction was not saved, as it doesn't run. {error}") from None
    return sql


async def save(
    database: Database,
    tenant: str,
    state: QuestionState,
    profile: Profile,
    sql: str,
    shape: str,
    slots: list[list[str]],
) -> None:
    """Saves the state's question with its query. `slots` are the values left out of `shape`."""
    source, columns = definitions.source_hash(state), definitions.columns_hash(profile)
    key, names = definitions.digest(tenant, source, shape, slots), as_json(sorted(state.sources))
    await database.fetch(
        """INSERT INTO scoregraph.corrections
               (key, tenant, source, shape, question, slots, sql, columns, sources)
           VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s) ON CONFLICT (key) DO UPDATE
           SET sql = excluded.sql, columns = excluded.columns, saved_at = now()""",
        storable((key, tenant, source, shape, state.question, as_json(slots), sql, columns, names)),
    )


async def recall(
    database: Database, tenant: str, state: QuestionState, profile: Profile
) -> list[dict[str, Any]]:
    """Returns the rows that still fit the source's columns, the newest first."""
    return await database.fetch(
        """SELECT * FROM scoregraph.corrections WHERE tenant = %s AND source = %s
           AND coalesce(columns = %s, true) ORDER BY saved_at DESC LIMIT %s""",
        (tenant, definitions.source_hash(state), definitions.columns_hash(profile), _MAX_RECALLED),
    )
