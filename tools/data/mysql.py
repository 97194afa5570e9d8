"""The query engine for MySQL and MariaDB. It exposes every table that the user can read."""

import itertools
import os
import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import pymysql
import sqlglot
from pymysql.constants import FIELD_TYPE
from pymysql.converters import conversions, through
from pymysql.cursors import SSCursor

from scoregraph.core.base.errors import InputError
from scoregraph.core.base.secrets import mask, password_for, split_password
from scoregraph.tools.data.database import BLANK, DatabaseEngine, Reading, UngroupedColumn
from scoregraph.tools.data.engine import QUERY_SECONDS, QueryError, QueryTimeout, Rows, fetch_rows
from scoregraph.tools.data.profile import Column, Kind, Missing, Table
from scoregraph.tools.data.safety import check_functions, parse_select

_OWN = "NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')"
_TABLES = f"""
SELECT table_schema, table_name FROM information_schema.tables
WHERE table_schema {_OWN} AND table_type <> 'SEQUENCE'"""
_COLUMNS = f"""
SELECT table_schema, table_name, column_name, data_type, privileges, column_key
FROM information_schema.columns WHERE table_schema {_OWN} ORDER BY ordinal_position"""
_LINKS = f"""
SELECT table_schema, table_name, referenced_table_schema, referenced_table_name, constraint_name,
       column_name, referenced_column_name
FROM information_schema.key_column_usage
WHERE referenced_table_name IS NOT NULL AND table_schema {_OWN}
ORDER BY 1, 2, 5, ordinal_position"""
# The modes are set in full, so that the server reads quotes and backslashes as our checks do.
# By default a quotient has only four decimals, and GROUP_CONCAT stops at 1,024 characters.
_SESSION = """
SET SESSION sql_mode = 'ONLY_FULL_GROUP_BY', div_precision_increment = 16,
    group_concat_max_len = 100000000, sql_select_limit = 18446744073709551615"""
_NUMBERS = {"tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "float", "double"}
_NUMBERS |= {"year", "bit"}
_TIMES = ("date", "datetime", "timestamp")
_NO_DATE = Reading(
    "CASE WHEN MONTH({0}) > 0 AND DAY({0}) > 0 THEN {0} END",
    odd="MONTH({0}) = 0 OR DAY({0}) = 0",
    aware="'0000-",
    note="In {0}, dates such as 0000-00-00 count as empty.",
)
_READINGS = {
    **dict.fromkeys(("char", "varchar", "tinytext", "text", "mediumtext", "longtext"), BLANK),
    **dict.fromkeys(_TIMES, _NO_DATE),
    "bit": Reading("({0} + 0)"),
}
_TIMED_OUT, _UNGROUPED = (3024, 1969), (1055, 1140, 1463)
_CUT_SHORT = (1260, 1301, 1931)  # warnings that come with a wrong result, and no error
_OPTIONS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "ssl_mode", "charset")


class MysqlEngine(DatabaseEngine["pymysql.Connection[Any]"]):
    unix_time = "(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL FLOOR({0}) SECOND)"

    def __init__(self, url: str) -> None:
        super().__init__("mysql")
        self._url, given = split_password(url)
        self._arguments = _arguments(self._url)
        self._password = given or password_for(url) or os.environ.get("MYSQL_PWD", "")
        with self.one_connection():
            tables, columns, links = map(self._fetch, (_TABLES, _COLUMNS, _LINKS))
            ((own, zone),) = self._fetch(
                "SELECT DATABASE(), IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone)"
            )
        by_table: dict[tuple[str, str], list[Sequence[Any]]] = {}
        for schema, name, *column in columns:
            by_table.setdefault((schema, name), []).append(column)
        found = [
            self._table(schema, name, schema != own, by_table.get((schema, name), []), zone)
            for schema, name in sorted(map(tuple, tables))
        ]
        keys = [list(rows) for _, rows in itertools.groupby(links, key=lambda row: row[:5])]
        self._add_tables(
            [pair for pair in found if pair[0].columns],
            [
                ((k[0][0], k[0][1]), [r[5] for r in k], (k[0][2], k[0][3]), [r[6] for r in k])
                for k in keys
            ],
        )

    def _table(
        self, schema: str, name: str, elsewhere: bool, columns: list[Sequence[Any]], zone: str
    ) -> tuple[Table, dict[str, Reading]]:
        table = Table(name=name, place=(schema, name), elsewhere=elsewhere, columns=[])
        readings, hidden = {}, list[str | None]()
        for label, type_, privileges, key in columns:
            if "select" not in privileges:
                hidden.append(label)
                continue
            kind: Kind = "number" if type_ in _NUMBERS else "date" if type_ in _TIMES else "text"
            notes = [f"{label} is taken in the time zone {zone}."] * (type_ == "timestamp")
            table.columns.append(Column(name=label, label=label, kind=kind, notes=notes))
            if type_ in _READINGS and key != "PRI":  # a join on a reading could use no index
                readings[label] = _READINGS[type_]
        why = {} if columns else {"why": "its definition is invalid", "is_broken": True}
        self.profile.missing += [
            Missing(table=name, schema_name=schema * elsewhere, column=label).model_copy(update=why)
            for label in (hidden if table.columns else [None])
        ]
        return table, readings

    @contextmanager
    def stream(self, sql: str, seconds: float = QUERY_SECONDS) -> Iterator[Rows]:
        # A read-only transaction doesn't stop LOAD_FILE or INTO OUTFILE.
        check_functions(parse_select(sql, "mysql"))
        with super().stream(_without_comments(sql), seconds) as rows:
            yield rows

    def _connect(self) -> "closing[pymysql.Connection[Any]]":
        try:
            connection = pymysql.connect(
                **self._arguments,
                password=self._password.encode(),
                connect_timeout=10,
                program_name="scoregraph",
                conv={**conversions, FIELD_TYPE.TIME: through},
                init_command=_SESSION,
            )
        except (pymysql.Error, OSError, RuntimeError) as error:
            raise InputError(
                f"{self._url} can't be opened: {mask(_message(error))}. A password in the URL is "
                "never stored, so to resume a run, put it in MYSQL_PWD."
            ) from None
        return closing(connection)

    @contextmanager
    def _execute(
        self, connection: "pymysql.Connection[Any]", sql: str, seconds: float
    ) -> Iterator[Rows]:
        is_mariadb = "MariaDB" in connection.get_server_info()
        limit = max(int(seconds * 1000), 1)
        limit_sql = f"max_statement_time = {limit / 1000}" if is_mariadb else ""
        cursor = _Cursor(connection)
        try:
            cursor.execute(f"SET SESSION {limit_sql or f'max_execution_time = {limit}'}")
            cursor.execute("START TRANSACTION READ ONLY")
            cursor.execute(sql)
            yield [column[0] for column in cursor.description or ()], _rows(cursor, connection)
        except pymysql.Error as error:
            if error.args[0] in _TIMED_OUT:
                raise QueryTimeout(seconds) from None
            kind = UngroupedColumn if error.args[0] in _UNGROUPED else QueryError
            raise kind(_message(error)) from None
        finally:
            cursor.abandon()


class _Cursor(SSCursor):
    """Fetches rows as they are wanted."""

    def abandon(self) -> None:
        """Leaves the remaining rows unread. `close` would read them all, however many."""
        for result in (self._result, self.connection._result):  # type: ignore[attr-defined]  # noqa: SLF001
            if result:
                result.unbuffered_active = False
        self.connection = None  # type: ignore[assignment]


def _rows(cursor: _Cursor, connection: "pymysql.Connection[Any]") -> Iterator[Sequence[Any]]:
    yield from fetch_rows(cursor)
    warnings = connection.show_warnings() if cursor.warning_count else ()  # type: ignore[no-untyped-call]
    for _, code, text in warnings:
        if code in _CUT_SHORT:
            raise QueryError(f"The server cut the result short: {text}")


def _without_comments(sql: str) -> str:
    """MySQL runs what a /*! comment */ holds, and our checks don't read it."""
    parts, end = [], 0
    for token in sqlglot.tokenize(sql, "mysql"):
        if token.end >= end:
            parts += [" " * (token.start > end), sql[max(token.start, end) : token.end + 1]]
            end = token.end + 1
    return "".join(parts).rstrip("; ")


def _arguments(url: str) -> dict[str, Any]:
    """PyMySQL's arguments for a URL. Raises InputError."""
    try:
        parts = urlsplit(url)
        options = {name.replace("-", "_"): value for name, value in parse_qsl(parts.query)}
        if unknown := options.keys() - set(_OPTIONS):
            raise ValueError(f"it takes {', '.join(_OPTIONS)}, and not {min(unknown)}")
        return {
            "host": parts.hostname or "localhost",
            "port": parts.port or 3306,
            "user": unquote(parts.username or "") or None,
            "database": unquote(parts.path.strip("/")) or None,
            "unix_socket": options.get("unix_socket"),
            "charset": "utf8mb4",  # the server converts, so no other loses less
            **_tls(options),
        }
    except (ValueError, OSError) as error:
        raise InputError(f"{url[:200]} can't be used: {error}.") from None


def _tls(options: dict[str, str]) -> dict[str, Any]:
    """The modes of the `mysql` client. PyMySQL's own default is its PREFERRED."""
    mode = options.get("ssl_mode", "verify_ca" if "ssl_ca" in options else "preferred").lower()
    if mode not in ("disabled", "preferred", "required", "verify_ca", "verify_identity"):
        raise ValueError("ssl_mode is disabled, preferred, required, verify_ca or verify_identity")
    if mode == "disabled" or (mode == "preferred" and "ssl_cert" not in options):
        return {"ssl_disabled": mode == "disabled" or None}
    context = ssl.create_default_context(cafile=options.get("ssl_ca"))
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # the certificates that MySQL makes fail it
    context.check_hostname = mode == "verify_identity"
    context.verify_mode = ssl.CERT_REQUIRED if mode.startswith("verify") else ssl.CERT_NONE
    if "ssl_cert" in options:
        context.load_cert_chain(options["ssl_cert"], options.get("ssl_key"))
    return {"ssl": context}


def _message(error: Exception) -> str:
    return str(error.args[-1] if error.args else error).rstrip(".")[:400]
