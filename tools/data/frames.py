"""Saves a pandas, Polars or Arrow table as a Parquet file, which a run can then name as a source.

A run holds only references, so that it can be resumed in another process. The file is named for
its content: the same table is saved once, and one that was changed in place is saved again.
"""

import hashlib
import importlib
import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb

from scoregraph.core.base.errors import InputError, describe
from scoregraph.tools.data.profile import identifiers, literal, quoted

_DAY = 86_400
_KEPT_DAYS, _KEPT_BYTES = 30, 5_000_000_000


def is_frame(source: object) -> bool:
    return bool(_libraries(source) & {"pandas", "polars"}) or hasattr(source, "__arrow_c_stream__")


def _libraries(source: object) -> set[str]:
    """Where its class and that class's bases come from. Asking so imports none of them."""
    return {kind.__module__.partition(".")[0] for kind in type(source).__mro__}


def save(frame: Any, name: str, folder: Path) -> Path:
    """Returns the path of the table's file, which is in `folder`. Blocking. Raises InputError."""
    (stem,) = identifiers([name], blank="table")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            with suppress(duckdb.InvalidInputException):  # a notebook with no widgets has no bar
                connection.execute("SET enable_progress_bar = false")
            # By default, the type of a column of objects is guessed from 1,000 of them.
            connection.execute("SET pandas_analyze_sample = 1e12")
            connection.register("frame", _readable(frame))
            rows, digest = _content(connection)
            if not rows:
                raise InputError(f"The table {name} has no rows.")
            path = folder / digest / f"{stem}.parquet"
            if not path.exists():
                _write(connection, rows, path)
                prune(folder, _KEPT_DAYS, _KEPT_BYTES)
        os.utime(path.parent)
    except (duckdb.Error, OSError, ValueError, TypeError) as error:
        raise InputError(f"The table {name} can't be read. {describe(error)[:300]}") from None
    return path


def prune(folder: Path, days: float, size: float = float("inf")) -> int:
    """Deletes the tables that were last used over `days` ago, and returns how many.

    To get under `size` bytes, it deletes more, but none that was used in the last day.
    """
    found = []
    for each in folder.glob("*"):
        with suppress(OSError):  # another process has just deleted it
            found.append(
                (each.stat().st_mtime, sum(f.stat().st_size for f in each.iterdir()), each)
            )
    now, count = time.time(), 0
    for used, length, each in sorted(found, reverse=True):
        size -= length
        if now - used > days * _DAY or (size < 0 and now - used > _DAY):
            shutil.rmtree(each, ignore_errors=True)
            count += 1
    return count


def _content(connection: duckdb.DuckDBPyConnection) -> tuple[int, str]:
    """The number of rows, and a digest of the columns and of the rows in their order."""
    columns = [row[:2] for row in connection.execute("DESCRIBE frame").fetchall()]
    cells = ", ".join(quoted(name) for name, _ in columns)
    ((rows, total),) = connection.execute(
        f"""SELECT count(*), sum(hash(hash(own, place)))
            FROM (SELECT hash({cells}) AS own, row_number() OVER () AS place FROM frame)"""
    ).fetchall()
    return rows, hashlib.sha256(repr((columns, rows, total)).encode()).hexdigest()[:24]


def _write(connection: duckdb.DuckDBPyConnection, rows: int, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
        draft = Path(drafts, "draft")
        copy = f"COPY frame TO {literal(str(draft))} (FORMAT parquet)"
        if connection.execute(copy).fetchall() != [(rows,)]:
            raise ValueError("It gave other rows when it was read again. Pass a whole table.")
        draft.replace(path)


class _Stream:
    """Shows DuckDB only the Arrow interface, with which it needs no pyarrow and copies nothing."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.__arrow_c_stream__(requested_schema)


def _readable(frame: Any) -> Any:
    """The table as DuckDB can read it. Parquet has no time zones, so times become local ones."""
    bases = _libraries(frame)
    if "pandas" in bases:
        return _from_pandas(frame, sys.modules["pandas"])
    if "polars" in bases:
        return _Stream(_from_polars(frame, sys.modules["polars"]))
    return _Stream(_from_arrow(frame) if "pyarrow" in bases else frame)


def _from_pandas(frame: Any, pandas: Any) -> Any:
    if not isinstance(frame, pandas.Series | pandas.DataFrame):
        raise TypeError(f"It is a {type(frame).__name__}, and not a DataFrame.")
    frame = frame.to_frame(frame.name or "value") if frame.ndim == 1 else frame
    labels = [
        " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)
        for label in frame.columns
    ]
    columns = [(label, frame.iloc[:, place]) for place, label in enumerate(labels)]
    for level, label in reversed(list(enumerate(frame.index.names))):
        index = frame.index.get_level_values(level)
        is_time = isinstance(index, pandas.DatetimeIndex | pandas.PeriodIndex)
        # Numbers with no name are only the rows' places.
        if str(label) not in labels and (label is not None or index.dtype.kind not in "iu"):
            name = str(label) if label is not None else "date" if is_time else "label"
            columns.insert(0, (name, index.to_series()))
    plain: dict[str, Any] = {}
    for place, (label, column) in enumerate(columns, 1):
        is_taken = not label or label.lower() in map(str.lower, plain)
        plain[f"{label or 'column'} {place}" if is_taken else label] = _plain(column, pandas)
    frame = pandas.DataFrame(plain, copy=False)
    # DuckDB's own reader would make a Python string of each cell that Arrow holds.
    if any(getattr(type_, "storage", "") == "pyarrow" for type_ in frame.dtypes):
        with suppress(ValueError, TypeError, OverflowError):  # as for numbers mixed with text
            return _Stream(_from_arrow(sys.modules["pyarrow"].Table.from_pandas(frame)))
    return frame


def _plain(column: Any, pandas: Any) -> Any:
    column, type_ = column.reset_index(drop=True), column.dtype
    if isinstance(type_, pandas.CategoricalDtype):
        is_text = pandas.api.types.is_string_dtype(type_.categories)
        is_range = isinstance(type_.categories, pandas.IntervalIndex)
        if is_text or is_range:
            return column.cat.rename_categories(str)
        column = pandas.Series(column.to_numpy())
        type_ = column.dtype
    if isinstance(type_, pandas.DatetimeTZDtype):
        return column.dt.tz_localize(None)
    if isinstance(type_, pandas.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(type_, pandas.SparseDtype):
        return column.sparse.to_dense()
    return column.astype("string") if isinstance(type_, pandas.IntervalDtype) else column


def _from_polars(frame: Any, polars: Any) -> Any:
    if not isinstance(frame, polars.Series | polars.DataFrame | polars.LazyFrame):
        raise TypeError(f"It is a {type(frame).__name__}, and not a DataFrame.")
    frame = (frame.to_frame() if isinstance(frame, polars.Series) else frame).lazy().collect()
    return frame.with_columns(
        polars.selectors.datetime(time_zone="*").dt.replace_time_zone(None)
    ).cast({polars.Null: polars.String})


def _from_arrow(table: Any) -> Any:
    table = table.read_all() if hasattr(table, "read_all") else table  # a stream is read only once
    for place, field in enumerate(getattr(table, "schema", ())):
        if getattr(field.type, "tz", None):
            compute = importlib.import_module("pyarrow.compute")
            table = table.set_column(place, field.name, compute.local_timestamp(table[place]))
    return table
