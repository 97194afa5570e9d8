"""The query engine for Postgres. It exposes every table that the role can read."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.pq import Format

from scoregraph.core.base.errors import InputError
from scoregraph.core.base.secrets import mask, password_for, split_password
from scoregraph.core.db.migrate import connect_options
from scoregraph.tools.data.database import (
    BLANK,
    NOT_FINITE,
    DatabaseEngine,
    Reading,
    UngroupedColumn,
)
from scoregraph.tools.data.engine import QueryError, QueryTimeout, Rows, fetch_rows
from scoregraph.tools.data.profile import Column, Kind, Missing, Table
from scoregraph.tools.data.safety import check_functions, parse_select

Connection = psycopg.Connection[Any]

# Left out: the system's schemas, what extensions have installed, and our own tables, which hold
# other people's runs.
_COLUMNS = r"""
SELECT n.nspname, c.relname, NOT pg_table_is_visible(c.oid),
       c.relrowsecurity AND row_security_active(c.oid),
       a.attname, coalesce(base.typname, t.typname), t.typcategory = 'N',
       has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT'),
       EXISTS (SELECT FROM pg_constraint k WHERE k.conrelid = c.oid AND k.contype IN ('p', 'f')
               AND a.attnum = ANY (k.conkey))
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_type base ON base.oid = t.typbasetype
WHERE c.relkind IN ('r', 'v', 'm', 'p', 'f') AND NOT c.relispartition
  AND n.nspname !~ '^(pg_|_timescaledb|information_schema$)'
  AND (n.nspname <> 'scoregraph' OR n.nspname = ANY (current_schemas(false)))
  AND c.relname !~ '^(checkpoint(s|_blobs|_writes|_migrations)$|procrastinate_)'
  AND NOT EXISTS (SELECT FROM pg_depend d WHERE d.classid = 'pg_class'::regclass
                  AND d.objid = c.oid AND d.deptype = 'e')
ORDER BY n.nspname, c.relname, a.attnum"""
_LINKS = """
SELECT ARRAY[cn.nspname, child.relname]::text[], array_agg(own.attname::text ORDER BY place),
       ARRAY[pn.nspname, parent.relname]::text[], array_agg(theirs.attname::text ORDER BY place)
FROM pg_constraint k
CROSS JOIN unnest(k.conkey, k.confkey) WITH ORDINALITY AS pair (own, theirs, place)
JOIN pg_class child ON child.oid = k.conrelid JOIN pg_namespace cn ON cn.oid = child.relnamespace
JOIN pg_class parent ON parent.oid = k.confrelid
JOIN pg_namespace pn ON pn.oid = parent.relnamespace
JOIN pg_attribute own ON (own.attrelid, own.attnum) = (child.oid, pair.own)
JOIN pg_attribute theirs ON (theirs.attrelid, theirs.attnum) = (parent.oid, pair.theirs)
WHERE k.contype = 'f' GROUP BY k.oid, 1, 3 ORDER BY k.oid"""
# Even in a read-only transaction, a superuser could read the server's files. With row_security
# off, a policy that would hide rows from the lesser role raises an error instead.
_DROP_SUPERUSER = """
SELECT set_config('search_path', (SELECT string_agg(quote_ident(s), ',')
                                  FROM unnest(current_schemas(false)) s), true),
       set_config('row_security', 'off', true), set_config('role', 'pg_read_all_data', true)
WHERE current_setting('is_superuser') = 'on'"""
# Postgres also calls f(x) for x.f, which no list of allowed calls would notice.
_VOLATILE = """
SELECT proname FROM pg_proc WHERE provolatile = 'v' AND pronargs > 0 AND proname = ANY (%s)
AND prorettype NOT IN ('internal'::regtype, 'tsm_handler'::regtype) AND proname <> 'random'"""
_READINGS = {
    **dict.fromkeys(("numeric", "float4", "float8"), NOT_FINITE),
    **dict.fromkeys(("text", "varchar", "bpchar"), BLANK),
    "money": Reading("CAST({0} AS NUMERIC)", aware=r"AS MONEY|'\$"),
}
_TIMES = ("date", "timestamp", "timestamptz")


class PostgresEngine(DatabaseEngine[Connection]):
    unix_time = "(TO_TIMESTAMP({0}) AT TIME ZONE 'UTC')"

    def __init__(self, url: str) -> None:
        super().__init__("postgres")
        self._url, given = split_password(url)
        self._password = given or password_for(url)
        try:
            with self._connect() as connection:
                connection.execute("SET LOCAL statement_timeout = '60s'; SET LOCAL jit = off")
                columns = connection.execute(_COLUMNS).fetchall()
                links = connection.execute(_LINKS).fetchall()
                zone = connection.info.parameter_status("TimeZone") or "UTC"
        except psycopg.Error as error:
            raise QueryError(str(error).partition("\n")[0]) from None
        groups = itertools.groupby(columns, key=lambda row: row[:4])
        found = [
            self._table(schema, name, elsewhere, has_policy, [row[4:] for row in rows], zone)
            for (schema, name, elsewhere, has_policy), rows in groups
        ]
        self._add_tables(
            [pair for pair in found if pair[0].columns],
            [(tuple(child), own, tuple(parent), theirs) for child, own, parent, theirs in links],
        )

    def _table(
        self,
        schema: str,
        name: str,
        elsewhere: bool,
        has_policy: bool,
        columns: list[Sequence[Any]],
        zone: str,
    ) -> tuple[Table, dict[str, Reading]]:
        table = Table(name=name, place=(schema, name), elsewhere=elsewhere, columns=[])
        readings, hidden = {}, list[str | None]()
        for label, type_, is_number, is_granted, is_key in columns:
            if not is_granted:
                hidden.append(label)
                continue
            kind: Kind = "number" if is_number else "date" if type_ in _TIMES else "text"
            notes = [f"{label} is taken in the time zone {zone}."] * (type_ == "timestamptz")
            table.columns.append(Column(name=label, label=label, kind=kind, notes=notes))
            if type_ in _READINGS and not is_key:  # a join on a reading could use no index
                readings[label] = _READINGS[type_]
        self.profile.missing += [
            Missing(table=name, schema_name=schema * elsewhere, column=label)
            for label in (hidden if table.columns else [None])
        ]
        if has_policy:
            table.notes.append(f"Row security may hide some rows of {name} from this user.")
        return table, readings

    def _connect(self) -> "closing[Connection]":
        try:
            connection = psycopg.connect(
                self._url,
                password=self._password,
                prepare_threshold=None,
                **connect_options(self._url),
            )
        except psycopg.Error as error:
            cause = mask(str(error).strip().partition("\n")[0])
            raise InputError(
                f"{self._url} can't be opened: {cause}. A password in the URL is never stored, "
                "so to resume a run, put it in PGPASSWORD."
            ) from None
        connection.read_only = True
        for type_ in (*_TIMES, "time", "timetz", "interval"):
            connection.adapters.register_loader(type_, _TimeLoader)
        return closing(connection)

    @contextmanager
    def _execute(self, connection: Connection, sql: str, seconds: float) -> Iterator[Rows]:
        try:
            with ExitStack() as stack:
                try:
                    cursor = stack.enter_context(_declared(connection, sql, seconds, True))
                except _HiddenByPolicy:
                    _check_for_superuser(connection, sql)
                    cursor = stack.enter_context(_declared(connection, sql, seconds, False))
                yield [column.name for column in cursor.description or ()], fetch_rows(cursor)
        except psycopg.errors.QueryCanceled:
            raise QueryTimeout(seconds) from None
        except psycopg.Error as error:
            is_ungrouped = isinstance(error, psycopg.errors.GroupingError)
            message = str(error).partition("\n")[0]
            raise (UngroupedColumn if is_ungrouped else QueryError)(message) from None


class _HiddenByPolicy(Exception):
    """The lesser role would see fewer rows than the superuser does."""


@contextmanager
def _declared(
    connection: Connection, sql: str, seconds: float, drop_superuser: bool
) -> Iterator[psycopg.ServerCursor[Any]]:
    """A named cursor takes a single query, and sends only the rows that are fetched."""
    with connection.transaction(force_rollback=True), connection.cursor("answer") as cursor:
        connection.execute(f"SET LOCAL statement_timeout = {max(int(seconds * 1000), 1)}")
        is_dropped = drop_superuser and connection.execute(_DROP_SUPERUSER).rowcount > 0
        try:
            cursor.execute(sql)
        except psycopg.errors.InsufficientPrivilege as error:
            if is_dropped and error.diag.source_function == "check_enable_rls":
                raise _HiddenByPolicy from None
            raise
        yield cursor


def _check_for_superuser(connection: Connection, sql: str) -> None:
    """Raises QueryError unless the query is harmless with all of a superuser's rights."""
    check_functions(parse_select(sql, "postgres"))
    names = re.findall(r"\w+", sql.lower())
    with connection.transaction():
        found = connection.execute(_VOLATILE, [names]).fetchone()
    if found or re.search(r'(?i)u&"', sql):
        raise QueryError(f"The name {found[0] if found else 'U&'} is not allowed.")


class _TimeLoader(Loader):
    """Gives the text of a time that Python has no value for, such as infinity or 24:00."""

    def __init__(self, oid: int, context: Any = None) -> None:
        super().__init__(oid, context)
        usual = psycopg.adapters.get_loader(oid, Format.TEXT)
        assert usual
        self._usual = usual(oid, context)

    def load(self, data: Buffer) -> Any:
        try:
            return self._usual.load(data)
        except psycopg.DataError:
            return bytes(data).decode()
