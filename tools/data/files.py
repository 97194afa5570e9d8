"""The query engine for files, on DuckDB."""

import atexit
import base64
import functools
import re
import tempfile
import threading
import uuid
import zoneinfo
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from scoregraph.core.base.errors import InputError
from scoregraph.tools.data import delimited
from scoregraph.tools.data.columns import COLLATION, IrregularFile
from scoregraph.tools.data.engine import (
    QUERY_SECONDS,
    Engine,
    QueryError,
    QueryTimeout,
    Rows,
    fetch_rows,
)
from scoregraph.tools.data.folders import file_labels
from scoregraph.tools.data.grid import Grid
from scoregraph.tools.data.large import LargeTable
from scoregraph.tools.data.parts import COMBINED, PART, name_parts, part_names, shared_name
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
from scoregraph.tools.data.staging import Staged, select
from scoregraph.tools.data.typed import TypedColumns

_running: set[duckdb.DuckDBPyConnection] = set()
_MEMORY_LIMIT = "500MB"
_SPILL_LIMIT = "20GB"


@atexit.register
def _interrupt_queries() -> None:
    """A query that is still running when Python shuts down would abort the process."""
    for cursor in list(_running):
        with suppress(duckdb.Error):  # it has just ended
            cursor.interrupt()


def duckdb_config(spill_folder: Path) -> dict[str, Any]:
    return {
        "memory_limit": _MEMORY_LIMIT,
        "temp_directory": str(spill_folder),
        "max_temp_directory_size": _SPILL_LIMIT,
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
    }


@contextmanager
def streaming(connection: duckdb.DuckDBPyConnection, sql: str, seconds: float) -> Iterator[Rows]:
    """Runs one SELECT, and gives its column names and rows. Raises QueryError."""
    with connection.cursor() as cursor:
        timer = threading.Timer(seconds, cursor.interrupt)
        timer.daemon = True
        timer.start()
        _running.add(cursor)
        try:
            if [s.type for s in cursor.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
                raise QueryError("Only a single SELECT may run.")
            cursor.execute(sql)
            yield [column[0] for column in cursor.description], fetch_rows(cursor)
        except duckdb.Error as error:
            if isinstance(error, duckdb.InterruptException) or timer.finished.is_set():
                raise QueryTimeout(seconds) from None
            raise QueryError(_error_message(error)) from None
        finally:
            timer.cancel()
            _running.discard(cursor)


class FileEngine(Engine):
    def __init__(self, options: ReadOptions) -> None:
        self.profile = Profile(dialect="duckdb", tables=[])
        self._options = options
        self._folder = tempfile.TemporaryDirectory(prefix="scoregraph-")
        self._in_place: list[Path] = []
        self._scanned: dict[str, str] = {}
        self._doubts: dict[Path, list[Doubt]] = {}
        self._connection = duckdb.connect(config=duckdb_config(Path(self._folder.name, "spill")))
        with suppress(duckdb.InvalidInputException):  # a notebook with no widgets has no bar
            self._connection.execute("SET enable_progress_bar = false")

    def add_grid(self, grid: Grid) -> None:
        """Loads the grid into a DuckDB table."""
        name, staged = self._name(grid.name), self._staged(grid)
        staged.drop_totals()
        with self._unoptimized():
            self._connection.execute(
                f"CREATE TABLE {quoted(name)} AS {select(staged.columns)} FROM raw; DROP TABLE raw"
            )
        self._register(name, grid, staged, in_order=True)

    def add_sampled(self, grid: Grid) -> None:
        """Loads the large files that the grid is a sample of. Raises IrregularFile."""
        pieces = grid.parts or [grid]
        if any(piece.labels != pieces[0].labels for piece in pieces):
            raise IrregularFile
        name, staged = self._name(grid.name), self._staged(grid, sampled=True)
        is_unsure = staged.doubts or any(column.doubt for column, _ in staged.columns)
        if is_unsure or len(staged.columns) < len(grid.labels):
            raise IrregularFile
        files = [
            f"{self._link(path)}, delim = {literal(delimited.delimiter_of(path, sheet.options))}"
            for piece in pieces
            if (path := piece.sample_of) and (sheet := piece.sheet)
        ]
        large = LargeTable(self._connection, grid, staged.columns, staged.types)
        _running.add(self._connection)
        try:
            self._scanned[name] = large.load(name, files)
        finally:
            _running.discard(self._connection)
        self._register(name, grid, staged, large.in_order)

    def add_parquet(self, paths: list[Path], source: str = "") -> None:
        """Adds a view of each file, or of those with the same columns. `source` is their folder."""
        alike = defaultdict(list)
        for path in paths:
            link = self._link(path)
            columns = self._parquet_columns(path, link)
            header = frozenset((column.name, column.kind) for column, _ in columns)
            query = f"{select(columns)} FROM read_parquet({link})"
            alike[path if self._options.combine is False else header].append((path, columns, query))
        for group in alike.values():
            (path, first, query), files = group[0], [path for path, _, _ in group]
            table = Table(name=self._name(path.stem), columns=[column for column, _ in first])
            table.doubts = [doubt for file in files for doubt in self._doubts[file]]
            if group[1:]:
                names = file_labels(files)
                table.name = self._name(shared_name(names, source) if source else COMBINED)
                part = identifiers([*(column.name for column in table.columns), PART])[-1]
                table.columns.append(Column(name=part, label=PART, kind="text"))
                name_parts(table.columns, part_names(names, are_sheets=False))
                table.notes.append(f"{len(files):,} Parquet files were read as one table.")
                query = " UNION ALL BY NAME ".join(
                    f"SELECT *, {literal(name)} {COLLATION} AS {quoted(part)} FROM ({own})"
                    for name, (_, _, own) in zip(names, group, strict=True)
                )
                self._connection.execute(f"SET max_expression_depth = {1000 + 2 * len(group)}")
            self._connection.execute(f"CREATE VIEW {quoted(table.name)} AS {query}")
            self.profile.tables.append(table)

    def _parquet_columns(self, path: Path, link: str) -> list[tuple[Column, str]]:
        try:
            described = self._connection.execute(f"DESCRIBE FROM read_parquet({link})").fetchall()
        except duckdb.Error as error:
            raise InputError(
                f"{path.name} can't be read as Parquet: {_error_message(error)}"
            ) from None
        options, names = self._options.for_file(path), identifiers([row[0] for row in described])
        zone = functools.partial(self._zone_of, link)
        typed = TypedColumns(self._connection, f"read_parquet({link})", path.name, options, zone)
        columns = []
        for name, (label, type_, *_) in zip(names, described, strict=True):
            column = Column(name=name, label=label, kind=kind_of(type_))
            columns.append((column, typed.sql(column, type_)))
        self._doubts[path] = typed.doubts
        return columns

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

    def stream(self, sql: str, seconds: float = QUERY_SECONDS) -> AbstractContextManager[Rows]:
        return streaming(self._connection, sql, seconds)

    def scan(self, table: Table, select: str, rest: str, seconds: float) -> list[Sequence[Any]]:
        source = self._scanned.get(table.name, quoted(table.name))
        with self.stream(f"SELECT {select} FROM {source} {rest}", seconds) as (_, rows):
            return list(rows)

    def _staged(self, grid: Grid, sampled: bool = False) -> Staged:
        return Staged(self._connection, grid, Path(self._folder.name), self._options, sampled)

    def _register(self, name: str, grid: Grid, staged: Staged, in_order: bool) -> None:
        table = Table(name=name, columns=[column for column, _ in staged.columns], notes=grid.notes)
        table.doubts, table.left_out = [*staged.doubts, *grid.doubts], grid.left_out
        table.in_order = in_order and not table.column("rowid")
        self.profile.tables.append(table)

    @contextmanager
    def _unoptimized(self) -> Iterator[None]:
        """The optimizer's time grows with the square of a table's width, and a copy needs none."""
        self._connection.execute("PRAGMA disable_optimizer")
        yield
        self._connection.execute("PRAGMA enable_optimizer")

    def _name(self, label: str) -> str:
        return identifiers([*(t.name for t in self.profile.tables), label], blank="table")[-1]

    def _link(self, path: Path) -> str:
        # Use a symlink with a plain name, as DuckDB would read * or [ in the real one as a glob.
        link = Path(self._folder.name, uuid.uuid4().hex)
        link.symlink_to(path)
        self._in_place += [link, path]
        return literal(str(link))


def kind_of(type_: str) -> Kind:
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
