"""The query engine for a DuckDB file."""

import functools
import itertools
import tempfile
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import duckdb

from scoregraph.core.base.errors import InputError
from scoregraph.tools.data.database import BLANK, NOT_FINITE, DatabaseEngine, Reading
from scoregraph.tools.data.engine import Rows
from scoregraph.tools.data.files import duckdb_config, streaming
from scoregraph.tools.data.parquet import kind_of
from scoregraph.tools.data.profile import Column, Table

Connection = duckdb.DuckDBPyConnection

_COLUMNS = """
SELECT schema_name, table_name, column_name, data_type FROM duckdb_columns()
WHERE database_name = current_database() AND NOT internal ORDER BY 1, 2, column_index"""
_LINKS = """
SELECT schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names
FROM duckdb_constraints()
WHERE database_name = current_database() AND constraint_type = 'FOREIGN KEY'"""
_IS_LOCKED = "SELECT current_setting('lock_configuration')"
_LOCK_DOWN = "SET enable_external_access = false; SET lock_configuration = true"
_connecting = threading.Lock()
_READINGS = {"FLOAT": NOT_FINITE, "DOUBLE": NOT_FINITE, "VARCHAR": BLANK}


def is_duckdb(path: Path) -> bool:
    """Whether the file is DuckDB's. Its name may end in .db, as SQLite's do."""
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK" or path.suffix.lower() in (".duckdb", ".ddb")


@functools.cache
def _spill_folder() -> tempfile.TemporaryDirectory[str]:
    """One for the process, as connections that are open on one file must have the same settings."""
    return tempfile.TemporaryDirectory(prefix="scoregraph-")


class DuckdbEngine(DatabaseEngine[Connection]):
    unix_time = "make_timestamp(CAST(({0}) * 1e6 AS BIGINT))"
    is_local = True

    def __init__(self, path: Path) -> None:
        super().__init__("duckdb")
        self._path = path
        with self.one_connection():
            columns, links = self._fetch(_COLUMNS), self._fetch(_LINKS)
            ((zone,),) = self._fetch("SELECT current_setting('TimeZone')")
        groups = itertools.groupby(columns, key=lambda row: row[:2])
        self._add_tables(
            [_table(s, name, [row[2:] for row in rows], zone) for (s, name), rows in groups],
            [((s, child), own, (s, parent), theirs) for s, child, own, parent, theirs in links],
        )

    def _connect(self) -> Connection:
        spill = Path(_spill_folder().name, f"{hash(self._path.resolve()):x}")
        try:
            with _connecting:
                connection = duckdb.connect(self._path, read_only=True, config=duckdb_config(spill))
                ((is_locked,),) = connection.execute(_IS_LOCKED).fetchall()
                if not is_locked:  # connections that are open at once share their settings
                    connection.execute(_LOCK_DOWN)
        except duckdb.Error as error:
            is_open = "lock" in str(error) or "different configuration" in str(error)
            raise InputError(
                f"{self._path.name} is open in another connection, and DuckDB allows no reader "
                "beside it. Close that connection, and ask again."
                if is_open
                else f"{self._path.name} can't be read as DuckDB: {str(error)[:300]}"
            ) from None
        return connection

    def _execute(
        self, connection: Connection, sql: str, seconds: float
    ) -> AbstractContextManager[Rows]:
        return streaming(connection, sql, seconds)


def _table(
    schema: str, name: str, columns: list[Sequence[Any]], zone: str
) -> tuple[Table, dict[str, Reading]]:
    table = Table(name=name, place=(schema, name), elsewhere=schema != "main", columns=[])
    for label, type_ in columns:
        notes = [f"{label} is taken in the time zone {zone}."] * type_.endswith("TIME ZONE")
        table.columns.append(Column(name=label, label=label, kind=kind_of(type_), notes=notes))
    return table, {label: _READINGS[type_] for label, type_ in columns if type_ in _READINGS}
