"""The query engine for files, on DuckDB."""

import atexit
import base64
import csv
import re
import tempfile
import threading
import zoneinfo
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

import duckdb

from scoregraph.core.base.errors import InputError
from scoregraph.tools.data import delimited
from scoregraph.tools.data.columns import COLLATION, IRREGULAR, ColumnReader
from scoregraph.tools.data.engine import QUERY_SECONDS, Engine, QueryError, Rows, fetch_rows
from scoregraph.tools.data.grid import LOOKALIKES, Grid
from scoregraph.tools.data.profile import (
    Column,
    Doubt,
    Kind,
    Profile,
    ReadOptions,
    Table,
    identifiers,
    literal,
    quoted,
)

_running: set[duckdb.DuckDBPyConnection] = set()
_MEMORY_LIMIT = "500MB"
_SPILL_LIMIT = "20GB"


class IrregularFile(QueryError):
    """A file that was read in place has rows unlike its sample's, and must be read in full."""


class _NormalizingWriter:
    """A file wrapper that replaces look-alike characters, which would split one value into two."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, line: str) -> None:
        self._file.write(
            line if line.isascii() and "\0" not in line else line.translate(LOOKALIKES)
        )


@atexit.register
def _interrupt_queries() -> None:
    """A query that is still running when Python shuts down would abort the process."""
    for cursor in list(_running):
        with suppress(duckdb.Error):  # it has just ended
            cursor.interrupt()


class FileEngine(Engine):
    def __init__(self, options: ReadOptions) -> None:
        self.profile = Profile(dialect="duckdb", tables=[])
        self._options = options
        self._folder = tempfile.TemporaryDirectory(prefix="scoregraph-")
        self._in_place: list[Path] = []
        self._samples: dict[str, str] = {}
        self._connection = duckdb.connect(
            config={
                "memory_limit": _MEMORY_LIMIT,
                "temp_directory": str(Path(self._folder.name, "spill")),
                "max_temp_directory_size": _SPILL_LIMIT,
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
            }
        )
        self._connection.execute("SET enable_progress_bar = false")

    def add_grid(self, grid: Grid) -> None:
        """Loads the grid into a DuckDB table."""
        name, (columns, doubts) = self._name(grid.name), self._read_columns(grid, sampled=False)
        self._connection.execute(f"CREATE TABLE {quoted(name)} AS {_select(columns)} FROM raw")
        self._connection.execute("DROP TABLE raw")
        table = Table(name=name, columns=[column for column, _ in columns], notes=grid.notes)
        table.doubts, table.left_out = [*doubts, *grid.doubts], grid.left_out
        table.in_order = not table.column("rowid")
        self.profile.tables.append(table)

    def add_large_csv(self, path: Path) -> bool:
        """Adds a view of the file, typed from a sample. Returns False if that is irregular."""
        try:
            grids = delimited.read_sample(path, self._options)
            if len(grids) != 1 or self._options.encoding not in (None, "utf-8"):
                return False
            (grid,) = grids
            columns, doubts = self._read_columns(grid, sampled=True)
        except (InputError, UnicodeError):
            return False
        cells = [f"c{index}" for index in range(len(grid.labels))]
        is_unsure = doubts or any(column.doubt for column, _ in columns)
        if not grid.is_plain or len(columns) < len(cells) or is_unsure:
            return False
        name = self._name(grid.name)
        self._samples[name] = sample = f"sample of {name}"
        self._connection.execute(f"CREATE TABLE {quoted(sample)} AS {_select(columns)} FROM raw")
        reader = (
            f"read_csv({self._allow(path)}, auto_detect = false, header = false, "
            f"skip = {grid.header_line}, quote = '\"', escape = '\"', {_all_text(cells)}, "
            f"delim = {literal(delimited.delimiter_of(path, self._options))})"
        )
        self._connection.execute(
            f"CREATE VIEW {quoted(name)} AS {_select(columns)} FROM {reader} "
            f"WHERE {_regular_row_check(columns[0][0])}"
        )
        table = Table(name=name, columns=[c for c, _ in columns], notes=grid.notes, complete=False)
        table.left_out = grid.left_out
        self.profile.tables.append(table)
        return True

    def add_parquet(self, path: Path) -> None:
        name, link = self._name(path.stem), self._allow(path)
        reader = f"read_parquet({link})"
        try:
            described = self._connection.execute(f"DESCRIBE FROM {reader}").fetchall()
        except duckdb.Error as error:
            raise InputError(
                f"{path.name} can't be read as Parquet: {_error_message(error)}"
            ) from None
        names = identifiers([label for label, *_ in described])
        columns = []
        for column_name, (label, type_, *_) in zip(names, described, strict=True):
            column, sql = Column(name=column_name, label=label, kind=_kind_of(type_)), quoted(label)
            if type_ == "TIMESTAMP WITH TIME ZONE":
                zone = self._zone_of(link)
                column.notes.append(f"{label} is taken in the time zone {zone}.")
                sql = f"timezone({literal(zone)}, {sql})"
            elif type_ == "INTERVAL":
                column.kind, column.unit, sql = "number", "hours", f"epoch({sql}) / 3600"
            elif column.kind == "text":
                sql = f"CAST({sql} AS VARCHAR) {COLLATION}"
            columns.append((column, sql))
        self._connection.execute(f"CREATE VIEW {quoted(name)} AS {_select(columns)} FROM {reader}")
        self.profile.tables.append(Table(name=name, columns=[column for column, _ in columns]))

    def _zone_of(self, parquet: str) -> str:
        """The one time zone that Arrow recorded in the file. Parquet itself knows only UTC."""
        rows = self._connection.execute(
            f"SELECT value FROM parquet_kv_metadata({parquet}) WHERE key = 'ARROW:schema'::BLOB"
        ).fetchall()
        try:
            schema = b"".join(base64.b64decode(value) for (value,) in rows).decode("latin-1")
        except ValueError:
            return "UTC"
        names = set(re.findall(r"(?<![A-Za-z])[A-Z][A-Za-z]+(?:/[\w+-]+)+", schema, re.ASCII))
        zones = names and names & zoneinfo.available_timezones()
        return zones.pop() if len(zones) == 1 else "UTC"

    def lock_down(self) -> None:
        """Locks DuckDB down: from here on it refuses other files, the network and new settings."""
        allowed = ", ".join(literal(str(path)) for path in self._in_place)
        self._connection.execute(
            f"DROP TABLE IF EXISTS raw; SET allowed_paths = [{allowed}];"
            "SET enable_external_access = false; SET lock_configuration = true"
        )

    def sample_of(self, table: str) -> str | None:
        return self._samples.get(table)

    @contextmanager
    def stream(self, sql: str, seconds: float = QUERY_SECONDS) -> Iterator[Rows]:
        with self._connection.cursor() as cursor:
            timer = threading.Timer(seconds, cursor.interrupt)
            timer.daemon = True
            timer.start()
            _running.add(cursor)
            try:
                if [s.type for s in cursor.extract_statements(sql)] != [
                    duckdb.StatementType.SELECT
                ]:
                    raise QueryError("Only a single SELECT may run.")
                cursor.execute(sql)
                yield [column[0] for column in cursor.description], fetch_rows(cursor)
            except duckdb.Error as error:
                if isinstance(error, duckdb.InterruptException) or timer.finished.is_set():
                    raise QueryError(f"The query took over {seconds:g} seconds.") from None
                if self._samples and any(s in str(error) for s in (IRREGULAR, "CSV", "unicode")):
                    raise IrregularFile(_error_message(error)) from None
                raise QueryError(_error_message(error)) from None
            finally:
                timer.cancel()
                _running.discard(cursor)

    def _read_columns(
        self, grid: Grid, sampled: bool
    ) -> tuple[list[tuple[Column, str]], list[Doubt]]:
        staged = Path(self._folder.name, "staged.csv")
        with staged.open("w", encoding="utf-8", errors="replace", newline="") as file:
            csv.writer(_NormalizingWriter(file)).writerows(
                [number, *cells] for number, cells in grid.rows
            )
        cells = [f"c{index}" for index in range(len(grid.labels))]
        self._connection.execute(
            "CREATE OR REPLACE TABLE raw AS SELECT * REPLACE (CAST(line AS BIGINT) AS line) "
            f"FROM read_csv({literal(str(staged))}, auto_detect = false, header = false, "
            f"quote = '\"', escape = '\"', new_line = '\\r\\n', {_all_text(['line', *cells])}, "
            f"max_line_size = {4 * delimited.MAX_LINE_LENGTH}, buffer_size = 16000000)"
        )
        staged.unlink()
        reader = ColumnReader(
            self._connection,
            grid.source,
            self._options,
            semicolons=grid.semicolons,
            sampled=sampled,
        )
        counts = ", ".join(f"count({cell})" for cell in cells)
        filled = self._connection.execute(f"SELECT {counts} FROM raw").fetchall()[0]
        columns = zip(reader.read(grid.labels), grid.labels, filled, strict=True)
        kept = [column for column, label, count in columns if label or count]
        for column, _ in kept:
            if column.kind == "number" and not column.unit:
                column.unit = grid.units.get(column.label, "").strip("-") or None
        return kept, reader.doubts

    def _name(self, label: str) -> str:
        return identifiers([*(t.name for t in self.profile.tables), label], blank="table")[-1]

    def _allow(self, path: Path) -> str:
        # Use a symlink with a plain name, as DuckDB would read * or [ in the real one as a glob.
        link = Path(self._folder.name, f"source{len(self._in_place)}")
        link.symlink_to(path)
        self._in_place += [link, path]
        return literal(str(link))


def _select(columns: list[tuple[Column, str]]) -> str:
    return "SELECT " + ", ".join(f"{sql} AS {quoted(column.name)}" for column, sql in columns)


def _all_text(cells: list[str]) -> str:
    return "columns = {" + ", ".join(f"'{cell}': 'VARCHAR'" for cell in cells) + "}"


def _regular_row_check(first: Column) -> str:
    """SQL that raises an error if a row's first cell suggests a subtotal or a repeated header."""
    if first.kind == "text":
        words = ("otal", "OTAL", "计")
        usual = f"c0 <> {literal(first.label)} AND " + " AND ".join(
            f"NOT contains(c0, '{word}')" for word in words
        )
    else:
        usual = "c0 < ':' OR regexp_matches(c0, '[0-9]')"
    return f"CASE WHEN {usual} THEN true ELSE error('{IRREGULAR}') END"


def _kind_of(type_: str) -> Kind:
    if type_.startswith(("DATE", "TIMESTAMP")) and not type_.endswith("]"):
        return "date"
    numeric = type_.endswith(("INT", "INTEGER", "FLOAT", "DOUBLE")) or type_.startswith("DECIMAL")
    return "number" if numeric and not type_.endswith("]") else "text"


def _error_message(error: duckdb.Error) -> str:
    """DuckDB's message without its jargon."""
    if isinstance(error, duckdb.OutOfMemoryException):
        return "Out of Memory: the query needs more than it may have."
    text = " ".join(str(error).partition("\n\nLINE")[0].split())
    text = re.sub(r"^[A-Za-z ]{2,20} Error: | You might need to add .*", "", text)
    text = re.sub(
        r"Referenced column (.+?) (was )?not found.*?[!.](?= |$)", r"There is no column \1.", text
    )
    return text.replace("Candidate bindings", "The nearest are")[:400]
