"""Opens sources as one set of tables, and profiles them."""

import os
import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from scoregraph.core.base.errors import InputError, describe
from scoregraph.core.base.secrets import mask
from scoregraph.core.runtime.scope import current_scope
from scoregraph.tools.data import folders, named_rows, profiling
from scoregraph.tools.data.database import MAX_TABLES, DatabaseEngine
from scoregraph.tools.data.duckdb_file import DuckdbEngine, is_duckdb
from scoregraph.tools.data.engine import QUERY_SECONDS, Engine, QueryError, collect_result
from scoregraph.tools.data.files import FileEngine
from scoregraph.tools.data.grid import Grid, Line, as_lines
from scoregraph.tools.data.links import with_inferred
from scoregraph.tools.data.loading import load_files
from scoregraph.tools.data.postgres import PostgresEngine
from scoregraph.tools.data.profile import ReadOptions, Result, Table, quoted
from scoregraph.tools.data.sqlite import SqliteEngine

T = TypeVar("T")

_DRIVER = re.compile(r"^(\w+)\+\w+://")  # as in SQLAlchemy's mysql+pymysql://
_LOGIN = re.compile(r"(?i)\b(password|pwd) ?=|:.+@")
_MYSQL = ("mysql://", "mariadb://")
_DATABASE_FILES = (".sqlite", ".sqlite3", ".db", ".duckdb", ".ddb")

_cache: OrderedDict[object, tuple[object, "Dataset"]] = OrderedDict()
_cache_lock = threading.Lock()


def is_url(source: str) -> bool:
    return source.startswith(("postgres://", "postgresql://", *_MYSQL))


def locate(source: str) -> str:
    """Returns a source as a run's input names it: a URL, or a file's full path.

    Raises InputError if it is neither a database's URL nor an existing file of a supported type.
    """
    if (scope := current_scope.get()) and scope.from_service:
        source = str(scope.path(source))
    source = _DRIVER.sub(r"\1://", source)
    if is_url(source):
        return source
    # What is meant for a database is not repeated, as it may hold a password.
    if "://" in source or (_LOGIN.search(source) and not os.path.lexists(source)):
        raise InputError(
            "A source is a file, or a postgresql:// or mysql:// URL. Download other URLs first."
        )
    if folders.is_folder_or_pattern(source):
        return folders.locate_files(source)
    path = Path(source).expanduser()
    try:
        if path.match("frames/*/*.parquet") and not path.parent.exists():
            raise InputError(f"The saved copy of the table {path.stem} is gone. Ask with it again.")
        if not path.is_file():
            what = "is not a file" if path.exists() else "does not exist"
            raise InputError(f"{source} {what}.")
    except (OSError, ValueError) as error:
        raise InputError(f"{source[:200]} can't be read: {describe(error)[:200]}") from None
    if path.suffix.lower() not in (*_DATABASE_FILES, *folders.ENDINGS):
        raise InputError(
            f"{path.name} is not a kind of file that can be read. Its name must end in .csv, .tsv, "
            ".xlsx, .xls, .ods, .parquet, .json, .jsonl, .duckdb, .sqlite or .db."
        )
    return str(path.absolute())


def open_dataset(sources: Sequence[str], options: ReadOptions, token: str = "") -> "Dataset":
    """Opens and profiles the sources. Blocking. Raises InputError if one can't be read.

    The last few datasets are cached until a file changes or, for a database, `token` does.
    """
    sources = list(dict.fromkeys(map(locate, sources)))
    key = options, *((s, token if _is_database(s) else "") for s in sources)
    versions = [folders.version_of(s) for s in sources if not _is_database(s)]
    with _cache_lock:
        if key in _cache and _cache[key][0] != versions:
            del _cache[key]  # first, so that its memory can be freed for the new one
        _cache[key] = _cache.pop(key) if key in _cache else (versions, Dataset(sources, options))
        if len(_cache) > 4:
            _cache.popitem(last=False)
        return _cache[key][1]


class Dataset:
    """Open sources. `profile` describes them, and `values` counts each column's sampled values."""

    def __init__(self, sources: list[str], options: ReadOptions) -> None:
        self._sources, self._options = sources, options
        self._lock, self._tried = threading.Lock(), dict[str, float]()
        try:
            self.engine = self._open()
            self.profile = self.engine.profile
            self._check_size()
            self.values = profiling.sample_all(self.engine)
            self._check_size()
        except (OSError, duckdb.Error, QueryError) as error:
            raise InputError(f"{self._name} can't be read. {describe(error)}") from None
        if not any(table.rows or not table.complete for table in self.profile.tables):
            raise InputError(f"{self._name} has columns, but no rows.")
        # A database is spared a pass over its large tables until a question needs one.
        for table in self.profile.tables if isinstance(self.engine, FileEngine) else ():
            with suppress(QueryError):
                if not table.measured:
                    profiling.measure(self.engine, table, self.values, QUERY_SECONDS)
        self._declared = self.profile.links
        self.profile.links = with_inferred(self.profile, self._declared, self.values)

    def measure(self, table: Table, seconds: float = QUERY_SECONDS) -> bool:
        """Makes a large table's statistics exact. Returns False if that takes over `seconds`."""
        with self._lock:
            # It is tried again only with much more time.
            if not table.measured and seconds > 2 * self._tried.get(table.name, 0):
                self._tried[table.name] = seconds
                keys = [column for column in table.columns if column.unique]
                with suppress(QueryError):
                    self.values |= profiling.sample(self.engine, table)
                    if not table.complete:
                        profiling.measure(self.engine, table, self.values, seconds)
                if not all(key.unique for key in keys):
                    self.profile.links = with_inferred(self.profile, self._declared, self.values)
        return table.measured

    def reread(self, options: ReadOptions) -> "Dataset":
        """The same sources, read with other options."""
        return Dataset(self._sources, options)

    def query(self, sql: str, seconds: float = QUERY_SECONDS) -> Result:
        """Runs a SELECT, and returns its rows up to the result limits. Raises QueryError."""
        return self.read(sql, collect_result, seconds)

    def read(
        self,
        sql: str,
        consume: Callable[[list[str], Iterable[Sequence[Any]]], T],
        seconds: float = 10 * QUERY_SECONDS,
    ) -> T:
        """Runs a SELECT, and returns what `consume` makes of its column names and rows."""
        with self.engine.stream(sql, seconds) as (columns, rows):
            return consume(columns, rows)

    @property
    def _name(self) -> str:
        return mask(", ".join(self._sources))

    def _check_size(self) -> None:
        tables, missing = self.profile.tables, self.profile.missing
        if len(tables) > MAX_TABLES:
            raise InputError(f"{self._name} has over {MAX_TABLES:,} tables.")
        if not tables:
            reasons = [gone.message for gone in missing[:3]]
            raise InputError(" ".join([f"{self._name} has no tables.", *reasons]))

    def _open(self) -> Engine:
        if len(self._sources) == 1 and _is_database(self._sources[0]):
            named_rows.check(self._options, [])
            return _database(self._sources[0])
        engine = FileEngine(self._options)
        databases = [_database(source) for source in self._sources if _is_database(source)]
        grids = [grid for database in databases for grid in _grids_of(database)]
        engine.profile.missing = [gone for each in databases for gone in each.profile.missing]
        load_files(engine, [s for s in self._sources if not _is_database(s)], self._options, grids)
        engine.lock_down()
        return engine


def _is_database(source: str) -> bool:
    return is_url(source) or Path(source).suffix.lower() in _DATABASE_FILES


def _database(source: str) -> DatabaseEngine[Any]:
    if source.startswith(_MYSQL):
        from scoregraph.tools.data.mysql import MysqlEngine  # only those who use it load its driver

        return MysqlEngine(source)
    if is_url(source):
        return PostgresEngine(source)
    return DuckdbEngine(Path(source)) if is_duckdb(Path(source)) else SqliteEngine(Path(source))


def _grids_of(database: DatabaseEngine[Any]) -> list[Grid]:
    """Copies the tables on a database's search path as text, to be joined with other sources."""

    def rows(table: Table) -> Iterator[Line]:
        sql = f"SELECT * FROM {quoted(table.name, database.profile.dialect)}"
        with database.stream(sql, 10 * QUERY_SECONDS) as (_, found):
            yield from as_lines(found)

    if not all(table.elsewhere for table in database.profile.tables):
        why = "beside other sources, only the tables on a database's search path are read"
        database.leave_out([table for table in database.profile.tables if table.elsewhere], why)
    profiling.sample_all(database)
    return [
        Grid(t.name, f"table {t.name}", [c.name for c in t.columns], rows(t), notes=t.notes)
        for t in database.profile.tables
    ]
