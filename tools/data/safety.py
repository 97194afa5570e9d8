"""Parses a model's SQL, and refuses all but a single SELECT from the user's tables.

The engines themselves refuse writes and other files. This module gives the reason in plain words,
and blocks what an engine allows: its system catalogue, and functions with side effects.
"""

import logging

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope

from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.growth import check_growth
from scoregraph.tools.data.profile import Profile

_MAX_QUERY_LENGTH = 20_000
_SIDE_EFFECTS = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock, exp.NextValueFor)
# Harmless functions that sqlglot has no class for.
_ALLOWED_FUNCTIONS = frozenset(
    """age date_part datepart dayname epoch fold julianday make_date mean monthname normalize
    printf quantile_cont quantile_disc strftime strip_accents total trunc typeof datetime
    regexp_matches to_char btrim isodow product date time unixepoch percentile_cont date_trunc
    make_interval make_timestamp to_days to_months to_years date_sub datesub sign instr""".split()  # noqa: SIM905
)
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


def parse_select(sql: str, dialect: str) -> exp.Query:
    """Parses `sql`. Raises QueryError unless it is a single SELECT that changes nothing."""
    if len(sql) > _MAX_QUERY_LENGTH:
        raise QueryError(f"The query is over {_MAX_QUERY_LENGTH:,} characters.")
    try:
        statements = [s for s in sqlglot.parse(sql, dialect) if s and s.key != "semicolon"]
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise QueryError(f"It is not valid SQL: {str(error).partition(chr(10))[0]}") from None
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise QueryError("Only a single SELECT may run.")
    if statements[0].find(*_SIDE_EFFECTS):
        raise QueryError("Only a SELECT that changes nothing may run.")
    check_growth(statements[0])
    return statements[0]


def tables_read(query: exp.Query, profile: Profile) -> list[str]:
    """Returns the user's tables that the query reads.

    Raises QueryError if it reads none or anything else, or calls a function that is not allowed.
    """
    for function in query.find_all(exp.Anonymous, exp.AnonymousAggFunc):
        if function.name.lower() not in _ALLOWED_FUNCTIONS or isinstance(function.parent, exp.Dot):
            raise QueryError(f"The function {function.name} is not allowed.")
    if any(pivot.this for pivot in query.find_all(exp.Pivot)):  # its tables can't be traced
        raise QueryError("Write a pivot as FROM t UNPIVOT (...), or with UNION ALL.")
    try:
        scopes = traverse_scope(query)
        sources = [source for scope in scopes for _, source in scope.selected_sources.values()]
    except sqlglot.errors.SqlglotError as error:
        raise QueryError(f"It is not valid SQL: {error}") from None
    names = []
    for source in sources:
        if isinstance(source, exp.Table) and not isinstance(source.this, exp.GenerateSeries):
            table = profile.table(source.name)
            if not table or source.db.lower() not in ("", "main", "public"):
                known = ", ".join(table.name for table in profile.tables)
                raise QueryError(f"There is no table {source.sql()[:80]}. The tables are: {known}.")
            names.append(table.name)
    outputs = (item for select in query.find_all(exp.Select) for item in select.selects)
    if not names or not any(item.find(exp.Column, exp.Star, exp.Count) for item in outputs):
        raise QueryError("The query selects constants. It must compute from the tables' columns.")
    return list(dict.fromkeys(names))
