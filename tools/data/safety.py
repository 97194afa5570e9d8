"""Parses a model's SQL, and refuses all but a single SELECT from the user's tables.

The engines themselves refuse writes and other files. This module gives the reason in plain words,
and blocks what an engine allows: its system catalogue, and functions with side effects.
"""

import difflib
import logging

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope

from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.growth import check_growth
from scoregraph.tools.data.profile import Profile

_MAX_QUERY_LENGTH = 20_000
_LISTED_TABLES = 30
_SIDE_EFFECTS = (exp.DML, exp.DDL, exp.Command, exp.Into, exp.Lock, exp.NextValueFor)
# Harmless functions that sqlglot has no class for.
_ALLOWED_FUNCTIONS = frozenset(
    """age date_part datepart dayname epoch fold julianday make_date mean monthname normalize
    printf quantile_cont quantile_disc strftime strip_accents total trunc typeof datetime
    regexp_matches to_char btrim isodow product date time unixepoch percentile_cont date_trunc
    make_interval make_timestamp to_days to_months to_years date_sub datesub sign instr
    isfinite weekday yearweek dayofweek dayofyear unix_timestamp from_unixtime makedate period_diff
    timestampadd timediff time_to_sec sec_to_time adddate subdate now curdate field find_in_set
    std json_unquote""".split()  # noqa: SIM905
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


def check_functions(query: exp.Query) -> None:
    """Raises QueryError if the query calls a function that is not allowed, or uses a variable."""
    for function in query.find_all(exp.Anonymous, exp.AnonymousAggFunc):
        if function.name.lower() not in _ALLOWED_FUNCTIONS or isinstance(function.parent, exp.Dot):
            raise QueryError(f"The function {function.name} is not allowed.")
    if query.find(exp.SessionParameter, exp.Hint):
        raise QueryError("A query can't read or change the server's settings.")


def table_references(query: exp.Query) -> list[exp.Table]:
    """Each place where the query names a table, and not a part of itself. Raises QueryError."""
    try:
        scopes = traverse_scope(query)
        sources = [source for scope in scopes for _, source in scope.selected_sources.values()]
    except sqlglot.errors.SqlglotError as error:
        raise QueryError(f"It is not valid SQL: {error}") from None
    tables = {id(source): source for source in sources if isinstance(source, exp.Table)}
    return [table for table in tables.values() if not isinstance(table.this, exp.GenerateSeries)]


def tables_read(query: exp.Query, profile: Profile) -> list[str]:
    """Returns the user's tables that the query reads.

    Raises QueryError if it reads none or anything else, or calls a function that is not allowed.
    """
    check_functions(query)
    if any(pivot.this for pivot in query.find_all(exp.Pivot)):  # its tables can't be traced
        raise QueryError("Write a pivot as FROM t UNPIVOT (...), or with UNION ALL.")
    names = []
    for source in table_references(query):
        if not (table := profile.table(source.name, source.db)):
            raise QueryError(no_such_table(source.name, source.db, profile))
        names.append(table.name)
    outputs = (item for select in query.find_all(exp.Select) for item in select.selects)
    if not names or not any(item.find(exp.Column, exp.Star, exp.Count) for item in outputs):
        raise QueryError("The query selects constants. It must compute from the tables' columns.")
    return list(dict.fromkeys(names))


def no_such_table(name: str, schema: str, profile: Profile) -> str:
    """Says why a table can't be used, and which can."""
    for gone in profile.missing:
        is_meant = gone.table.lower() == name.lower() and gone.schema_name in ("", schema)
        if is_meant and not gone.column:
            return gone.message
    known = [".".join(t.place) if t.place and t.elsewhere else t.name for t in profile.tables]
    asked, which = ".".join(filter(None, (schema, name)))[:80], "tables"
    if len(known) > _LISTED_TABLES:
        known, which = difflib.get_close_matches(asked, known, 10, cutoff=0), "nearest"
    return f"There is no table {asked}. The {which} are: {', '.join(known)}."
