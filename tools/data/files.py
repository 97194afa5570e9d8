"""The query engine for files, on DuckDB."""

import atexit
import re
import tempfile
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from scoregraph.core.base.errors import InputError
from scoregraph.tools.data import delimited, parquet
from scoregraph.tools.data.columns import IrregularFile
from scoregraph.tools.data.engine import (
    QUERY_SECONDS,
    Engine,
    QueryError,
    QueryTimeout,
    Rows,
    fetch_rows,
)
from scoregraph.tools.data.grid import Grid
from scoregraph.tools.data.large import LargeTable
from scoregraph.tools.data.profile import Profile, ReadOptions, Table, identifiers, literal, quoted
from scoregraph.tools.data.staging import Staged, select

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
        self._parquet: dict[int, parquet.ParquetFile] = {}  # by their grids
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

    def open_parquet(self, path: Path) -> Grid:
        """Returns the file's labels, as a grid for `add_parquet`. Raises InputError."""
        options = self._options.for_file(path)
        try:
            file = parquet.ParquetFile(self._connection, path, self._link(path), options)
        except duckdb.Error as error:
            why = _error_message(error)
            raise InputError(f"{path.name} can't be read as Parquet: {why}") from None
        self._parquet[id(file.grid)] = file
        return file.grid

    def add_parquet(self, grid: Grid) -> None:
        """Adds a view of the grid's files."""
        first, *others = (self._parquet[id(part)] for part in grid.parts or [grid])
        columns = [column for column, _ in first.columns]
        query = f"{select(first.columns)} FROM {first.reader}"
        if others:
            columns, query = parquet.combined(grid, [first, *others])
            self._connection.execute(f"SET max_expression_depth = {1000 + 2 * len(self._parquet)}")
        name = self._name(grid.name)
        self._connection.execute(f"CREATE VIEW {quoted(name)} AS {query}")
        table = Table(name=name, columns=columns, notes=grid.notes, doubts=grid.doubts)
        parquet.doubt_totals(self._connection, table)
        self.profile.tables.append(table)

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
