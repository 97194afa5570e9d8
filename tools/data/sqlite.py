"""The query engine for a SQLite file."""

import functools
import itertools
import re
import sqlite3
import statistics
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from scoregraph.core.base.errors import InputError
from scoregraph.tools.data.database import (
    AS_UNIX_TIME,
    BLANK,
    SECONDS_SINCE_1970,
    DatabaseEngine,
    Reading,
)
from scoregraph.tools.data.engine import (
    MAX_CHARACTERS,
    QUERY_SECONDS,
    QueryError,
    QueryTimeout,
    Rows,
    fetch_rows,
)
from scoregraph.tools.data.grid import BLANKS
from scoregraph.tools.data.profile import (
    Column,
    Link,
    Missing,
    Profile,
    Table,
    fold,
    literal,
    quoted,
)

_READ_ACTIONS = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
# The tables in which a search index or an R-tree keeps its own data.
_INDEX_PARTS = "_(content|data|idx|docsize|config|segments|segdir|stat|node|parent|rowid)"
_TYPED_SHARE = 0.6
_OFFSET = re.compile(r"(?<=:\d\d)(\.\d+)? ?[+-]\d\d:?\d\d$")
_BLANKS = ", ".join(map(literal, ["", *sorted(word for word in BLANKS if word.isprintable())]))

# SQLite takes any text for 0 in a sum, and for more than any number in a comparison.
_IS_NUMBER = "(CAST({0} AS NUMERIC) = {0} AND CAST({0} AS REAL) BETWEEN -1e308 AND 1e308)"
_NUMBER = Reading(
    f"CAST(CASE WHEN {_IS_NUMBER} THEN {{0}} END AS NUMERIC)",
    odd=f"NOT {_IS_NUMBER} OR typeof({{0}}) = 'text'",
    aware="''|typeof",
)
_NUMBER_AS_TEXT = Reading(
    f"CAST(CASE WHEN {_IS_NUMBER} THEN {{0}} END AS TEXT)", odd=f"NOT {_IS_NUMBER}", aware="''"
)
_IS_ISO = "{0} GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*'"
_UNIX_TIME = "DATETIME({0}, 'unixepoch')"
_DATE = Reading(
    f"CASE WHEN {_IS_ISO} THEN CASE WHEN {{0}} NOT LIKE '0000%' THEN {{0}} END "
    f"WHEN NOT {_IS_NUMBER} THEN NULL WHEN {{0}} + 0 BETWEEN 2e6 AND 3e6 THEN DATETIME({{0}}) "
    f"WHEN {{0}} + 0 > 1e8 THEN {_UNIX_TIME.format(SECONDS_SINCE_1970.format('({0} + 0)'))} END",
    odd=f"NOT {_IS_ISO} OR {{0}} LIKE '0000%'",
    aware=f"''|typeof|{AS_UNIX_TIME}",
)


def _percentile(values: Sequence[float], fractions: Sequence[float]) -> float:
    ordered = sorted(values)
    index, part = divmod(fractions[0] * (len(ordered) - 1), 1)
    return ordered[int(index)] * (1 - part) + ordered[int(index) + (part > 0)] * part


_AGGREGATES: dict[str, tuple[int, Callable[..., Any]]] = {
    "percentile_cont": (2, _percentile),
    "median": (1, statistics.median),
    "corr": (2, statistics.correlation),
    "stddev": (1, statistics.stdev),
}


class SqliteEngine(DatabaseEngine[sqlite3.Connection]):
    unix_time = _UNIX_TIME
    is_local = True

    def __init__(self, path: Path) -> None:
        super().__init__("sqlite")
        self._path, self._virtual = path, list[str]()
        try:
            with self._connect() as connection:
                self._add_tables(list(self._tables(connection)))
                for table in self.profile.tables:
                    self.profile.links += _links(connection, table, self.profile)
        except sqlite3.Error as error:
            raise InputError(f"{path.name} can't be read as SQLite: {error}.") from None

    def _tables(self, connection: sqlite3.Connection) -> Iterator[tuple[Table, dict[str, Reading]]]:
        listed = connection.execute(
            """SELECT name, sql LIKE 'CREATE VIRTUAL%' FROM sqlite_master
               WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!'"""
        ).fetchall()
        self._virtual = [name for name, is_virtual in listed if is_virtual]
        for name, _ in listed:
            if any(re.fullmatch(re.escape(index) + _INDEX_PARTS, name) for index in self._virtual):
                continue
            _limit_time(connection, QUERY_SECONDS)
            try:
                declared = connection.execute(
                    "SELECT name, type FROM pragma_table_xinfo(?) WHERE hidden <> 1", (name,)
                ).fetchall()
                columns = [self._column(connection, name, *column) for column in declared]
            except sqlite3.OperationalError as error:
                self.profile.missing.append(Missing(table=name, why=str(error), is_broken=True))
                continue
            yield (
                Table(name=name, columns=columns),
                {column.name: _reading(column) for column in columns},
            )

    def _column(self, connection: sqlite3.Connection, table: str, name: str, type_: str) -> Column:
        """Infers the kind from the first values, as SQLite doesn't enforce the declared type."""
        column, cell = Column(name=name, label=name, kind="text"), quoted(name)
        filled = f"SELECT {cell} FROM {quoted(table)} WHERE lower(trim({cell})) NOT IN ({_BLANKS})"
        values = [value for (value,) in connection.execute(f"{filled} LIMIT 1000")]
        numbers = [value for value in values if isinstance(value, int | float)]
        dates = [value for value in values if re.match(r"\d{4}-\d\d-\d\d($|[ T])", str(value))]
        if re.search("(?i)date|time", type_):
            dates += [number for number in numbers if 2e6 < number < 3e6 or number > 1e8]
        if values and len(dates) >= _TYPED_SHARE * len(values):
            column.kind = "date"
            if any(_OFFSET.search(str(value)) for value in dates):
                column.notes.append(f"{name} is taken as written, in its own zone.")
        elif values and len(numbers) >= _TYPED_SHARE * len(values):
            column.kind = "number"
        elif values and all(map(_is_number, values)):
            # One code such as A17, in any row, makes it a column of codes.
            others = f"{filled} AND NOT {_IS_NUMBER.format(cell)} LIMIT 1"
            if not connection.execute(others).fetchone():
                column.kind, column.as_text = "number", True
        return column

    def _report_odd(self, table: Table, column: Column, reading: Reading) -> None:
        if reading is BLANK:
            return
        cell = quoted(column.name)
        ((count, example, numbers),) = self._fetch(
            f"""SELECT count(*) FILTER (WHERE lost), min({cell}) FILTER (WHERE lost),
                       count(*) FILTER (WHERE NOT lost AND {cell} + 0 > 1e8)
                FROM (SELECT {cell}, {reading.sql.format(cell)} IS NULL AS lost
                      FROM {quoted(table.name)} WHERE lower(trim({cell})) NOT IN ({_BLANKS}))"""
        )
        if numbers and column.kind == "date":
            column.notes.append(f"{column.label} was read as a Unix time, in UTC.")
        if count:
            column.doubt = (
                f"In {column.label}, {count} of the values can't be read as a {column.kind} and "
                f"count as empty, such as {str(example)[:40]!r}."
            )

    @contextmanager
    def _execute(self, connection: sqlite3.Connection, sql: str, seconds: float) -> Iterator[Rows]:
        deadline = _limit_time(connection, seconds)
        try:
            connection.set_authorizer(None)
            for name in self._virtual:  # opening one takes more rights than reading it does
                with suppress(sqlite3.OperationalError):
                    connection.execute(f"SELECT * FROM {quoted(name)} LIMIT 0")
            if self._has_offsets(connection, sql):
                for name in ("date", "time", "strftime"):
                    connection.create_function(name, -1, _as_written(name), deterministic=True)
            connection.set_authorizer(_authorize)
            cursor = connection.execute(sql)
            yield [column[0] for column in cursor.description or ()], fetch_rows(cursor)
        except sqlite3.Error as error:
            raise (
                QueryTimeout(seconds) if time.monotonic() > deadline else QueryError(error)
            ) from None

    def _has_offsets(self, connection: sqlite3.Connection, sql: str) -> bool:
        """Whether the query takes the day or the hour of a column in which a time has an offset."""
        if not re.search(r"(?i)\b(date|time|strftime)\s*\(", sql):
            return False
        text = sql.lower()
        return any(
            connection.execute(
                f"SELECT 1 FROM {quoted(table.name)} "
                f"WHERE {quoted(column.name)} GLOB '*:*[+-][0-9][0-9]*' LIMIT 1"
            ).fetchone()
            for table in self.profile.tables
            if table.name.lower() in text
            for column in table.columns
            if column.kind == "date" and column.name.lower() in text
        )

    def _connect(self) -> "closing[sqlite3.Connection]":
        connection = sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True)
        connection.text_factory = lambda data: data.decode(errors="replace")
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 10 * MAX_CHARACTERS)
        connection.create_function(
            "fold", 1, lambda value: fold(value) if isinstance(value, str) else value
        )
        for name, (arguments, function) in _AGGREGATES.items():
            connection.create_aggregate(
                name,
                arguments,
                functools.partial(_PythonAggregate, function),  # type: ignore[arg-type]
            )
        return closing(connection)


def _authorize(action: int, name: str | None, *_: str | None) -> int:
    is_index_check = action == sqlite3.SQLITE_PRAGMA and name == "data_version"
    return sqlite3.SQLITE_OK if action in _READ_ACTIONS or is_index_check else sqlite3.SQLITE_DENY


def _limit_time(connection: sqlite3.Connection, seconds: float) -> float:
    deadline = time.monotonic() + seconds
    connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
    return deadline


def _as_written(function: str) -> Callable[..., Any]:
    """SQLite's function, but on a time as it is written. A filter on its text takes it so too.

    SQLite's own would convert it to UTC, which is right only for a moment or a length of time.
    """

    def call(*arguments: Any) -> Any:
        if not {"%s", "%J", "utc", "localtime"} & set(arguments):
            arguments = tuple(_OFFSET.sub("", a) if isinstance(a, str) else a for a in arguments)
        marks = ", ".join("?" * len(arguments))
        return plain.execute(f"SELECT {function}({marks})", arguments).fetchone()[0]

    plain = sqlite3.connect(":memory:")
    weakref.finalize(call, plain.close)
    return call


class _PythonAggregate:
    """An aggregate that SQLite lacks. Its function gets each argument's values, without NULLs."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._rows = function, list[tuple[float, ...]]()

    def step(self, *values: Any) -> None:
        if all(isinstance(value, int | float) for value in values):
            self._rows.append(values)

    def finalize(self) -> float | None:
        try:
            return float(self._function(*zip(*self._rows, strict=True))) if self._rows else None
        except statistics.StatisticsError:  # too few rows, or no variation
            return None


def _reading(column: Column) -> Reading:
    if column.kind == "number":
        return _NUMBER_AS_TEXT if column.as_text else _NUMBER
    return _DATE if column.kind == "date" else BLANK


def _is_number(value: object) -> bool:
    return bool(re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", str(value)))


def _links(connection: sqlite3.Connection, table: Table, profile: Profile) -> Iterator[Link]:
    keys = connection.execute(
        'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq',
        (table.name,),
    ).fetchall()
    for (_, parent_name), group in itertools.groupby(keys, key=lambda key: key[:2]):
        if not (parent := profile.table(parent_name)):
            continue
        *_, own, theirs = zip(*group, strict=True)
        if None in theirs:
            primary = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
            theirs = tuple(name for (name,) in connection.execute(primary, (parent.name,)))
        columns = [column.name for name in own if (column := table.column(name))]
        targets = [column.name for name in theirs if (column := parent.column(name))]
        if len(columns) == len(targets) == len(own):
            yield Link(
                table=table.name, columns=columns, parent=parent.name, parent_columns=targets
            )
