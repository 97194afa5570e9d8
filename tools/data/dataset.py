"""Opens sources as one set of tables, and profiles them."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import duckdb

from scoregraph.core.base.errors import InputError, describe
from scoregraph.core.runtime.scope import current_scope
from scoregraph.tools.data import folders, named_rows
from scoregraph.tools.data.engine import (
    QUERY_SECONDS,
    Engine,
    QueryError,
    collect_result,
    to_json_value,
)
from scoregraph.tools.data.files import FileEngine
from scoregraph.tools.data.grid import Grid, Line
from scoregraph.tools.data.links import infer_links
from scoregraph.tools.data.loading import load_files
from scoregraph.tools.data.postgres import PostgresEngine
from scoregraph.tools.data.profile import (
    Column,
    ReadOptions,
    Result,
    Table,
    fold,
    quoted,
)
from scoregraph.tools.data.sqlite import SqliteEngine

T = TypeVar("T")

_PROFILED_CELLS = 300_000
_MAX_TABLES = 300
_SQLITE = (".sqlite", ".sqlite3", ".db")

_cache: OrderedDict[object, "Dataset"] = OrderedDict()
_cache_lock = threading.Lock()


def is_url(source: str) -> bool:
    return source.startswith(("postgres://", "postgresql://"))


def locate(source: str) -> str:
    """Returns a source as a run's input names it: a URL, or a file's full path.

    Raises InputError if it is neither a Postgres URL nor an existing file of a supported type.
    """
    if (scope := current_scope.get()) and scope.from_service:
        source = str(scope.path(source))
    if is_url(source):
        return source
    if "://" in source:
        raise InputError("A source is a file or a postgresql:// URL. Download other URLs first.")
    if folders.is_folder_or_pattern(source):
        return folders.locate_files(source)
    path = Path(source).expanduser()
    try:
        if not path.is_file():
            what = "is not a file" if path.exists() else "does not exist"
            raise InputError(f"{source} {what}.")
    except (OSError, ValueError) as error:
        raise InputError(f"{source[:200]} can't be read: {describe(error)[:200]}") from None
    if path.suffix.lower() not in (*_SQLITE, *folders.ENDINGS):
        raise InputError(
            f"{path.name} is not a kind of file that can be read. Its name must end in .csv, .tsv, "
            ".xlsx, .xls, .ods, .parquet, .json, .jsonl, .sqlite or .db."
        )
    return str(path.absolute())


def open_dataset(sources: Sequence[str], options: ReadOptions, token: str = "") -> "Dataset":
    """Opens and profiles the sources. Blocking. Raises InputError if one can't be read.

    The last few datasets are cached until a file changes or, for a database, `token` does.
    """
    sources = list(dict.fromkeys(map(locate, sources)))
    key = options, *((source, _version(source, token)) for source in sources)
    with _cache_lock:
        _cache[key] = _cache.pop(key) if key in _cache else Dataset(sources, options)
        if len(_cache) > 4:
            _cache.popitem(last=False)
        return _cache[key]


def _version(source: str, token: str) -> object:
    return token if _is_database(source) else folders.version_of(source)


class Dataset:
    """Open sources. `profile` describes them, and `values` counts each column's sampled values."""

    def __init__(self, sources: list[str], options: ReadOptions) -> None:
        self._sources, self._options = sources, options
        self._open()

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

    def _open(self) -> None:
        try:
            alone = len(self._sources) == 1 and _is_database(self._sources[0])
            if alone:
                named_rows.check(self._options, [])
            engine = _database(self._sources[0]) if alone else self._load()
            profile = engine.profile
            if not 0 < len(profile.tables) <= _MAX_TABLES:
                count = f"over {_MAX_TABLES}" if profile.tables else "no"
                raise InputError(f"{', '.join(self._sources)} has {count} tables.")
            values = {key: seen for t in profile.tables for key, seen in _profile_table(engine, t)}
        except (OSError, duckdb.Error, QueryError) as error:
            raise InputError(
                f"{', '.join(self._sources)} can't be read. {describe(error)}"
            ) from None
        if not any(table.rows for table in profile.tables):
            raise InputError(f"{', '.join(self._sources)} has columns, but no rows.")
        profile.links = profile.links or list(infer_links(profile, values))
        self.engine, self.profile = engine, profile
        self.values: dict[tuple[str, str], Counter[Any]] = values

    def _load(self) -> Engine:
        engine = FileEngine(self._options)
        databases = [_database(source) for source in self._sources if _is_database(source)]
        grids = [_table_as_grid(each, table) for each in databases for table in each.profile.tables]
        load_files(engine, [s for s in self._sources if not _is_database(s)], self._options, grids)
        engine.lock_down()
        return engine


def _is_database(source: str) -> bool:
    return is_url(source) or Path(source).suffix.lower() in _SQLITE


def _database(source: str) -> Engine:
    return PostgresEngine(source) if is_url(source) else SqliteEngine(Path(source))


def _table_as_grid(database: Engine, table: Table) -> Grid:
    """Copies a database's table as text, so that it can be joined with files."""

    def rows() -> Iterator[Line]:
        with database.stream(f"SELECT * FROM {quoted(table.name)}") as (_, found):
            for number, row in enumerate(found, 1):
                yield number, ["" if cell is None else str(to_json_value(cell)) for cell in row]

    return Grid(table.name, f"table {table.name}", [c.name for c in table.columns], rows())


def _profile_table(engine: Engine, table: Table) -> Iterator[tuple[tuple[str, str], Counter[Any]]]:
    """Fills in the table's statistics, and yields the values seen in each column."""
    max_rows = max(1000, _PROFILED_CELLS // len(table.columns))
    source = quoted(table.name)
    with engine.stream(f"SELECT * FROM {source} LIMIT {max_rows}") as (_, found):
        rows = list(found)
    table.rows, table.complete = len(rows), table.complete and len(rows) < max_rows
    for index, column in enumerate(table.columns):
        seen: Counter[Any] = Counter()
        cells = (row[index] for row in rows)
        for cell, count in Counter(
            map(str, cells) if _has_nested_values(rows, index) else cells
        ).items():
            seen[to_json_value(cell)] += count
        column.empty = seen.pop(None, 0) + seen.pop("", 0)
        _profile_column(column, seen)
        yield (table.name, column.name), seen


def _has_nested_values(rows: list[Sequence[Any]], index: int) -> bool:
    return any(isinstance(row[index], list | dict) for row in rows)


def _near_duplicates(seen: Counter[Any]) -> tuple[str, str] | None:
    """Finds two values that differ only by spaces or final punctuation, which may be a typo."""
    firsts: dict[str, str] = {}
    for value in (value for value in seen if isinstance(value, str)):
        first = firsts.setdefault(fold(value).rstrip(".,;").replace(" ", ""), value)
        if fold(first) != fold(value):
            return first, value
    return None


def _profile_column(column: Column, seen: Counter[Any]) -> None:
    column.distinct = len({fold(str(v)) for v in seen}) if column.kind == "text" else len(seen)
    column.unique = bool(seen) and column.distinct == seen.total()
    column.examples = [v[:60] if isinstance(v, str) else v for v, _ in seen.most_common(3)]
    if column.kind == "text" and (pair := _near_duplicates(seen)):
        column.notes.append(
            f"In {column.label}, {pair[0]!r} and {pair[1]!r} count as different values."
        )
    if column.kind != "text" and not column.as_text:
        ordered = [value for value in seen if isinstance(value, str) == (column.kind == "date")]
        column.low, column.high = min(ordered, default=None), max(ordered, default=None)
