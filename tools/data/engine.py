"""What the query engines have in common: their interface, limits and result format."""

import datetime
import json
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from decimal import Decimal
from typing import Any

from scoregraph.core.base.errors import ScoregraphError
from scoregraph.tools.data.profile import Profile, Result, Table

MAX_ROWS = 10_000
MAX_CHARACTERS = 5_000_000
QUERY_SECONDS = 60

_WIDEST_FIRST = ("text", "date", "float", "integer", "boolean")
_TYPES: dict[type, str] = {bool: "boolean", int: "integer", float: "float"}
_TYPES |= {datetime.date: "date", datetime.datetime: "date"}
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:[\d:.]+(Z|[+-][\d:]+)?)?")

Rows = tuple[list[str], Iterable[Sequence[Any]]]


class QueryError(ScoregraphError):
    """A query was refused, or failed."""


class QueryTimeout(QueryError):
    """A query reached its time limit."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"The query took over {seconds:g} seconds.")


class Engine(ABC):
    """Runs one SELECT at a time. It can't write, and reads nothing but its sources."""

    profile: Profile

    @abstractmethod
    def stream(self, sql: str, seconds: float = QUERY_SECONDS) -> AbstractContextManager[Rows]:
        """Runs the query, and gives its column names and rows. Raises QueryError."""

    @abstractmethod
    def scan(self, table: Table, select: str, rest: str, seconds: float) -> list[Sequence[Any]]:
        """Returns the rows of our own `SELECT select FROM table rest`. Raises QueryError."""


def collect_result(
    columns: list[str], rows: Iterable[Sequence[Any]], is_limited: bool = True
) -> Result:
    """Collects rows into a Result, truncated at the row and character limits."""
    result, remaining = Result(columns=columns, rows=[]), MAX_CHARACTERS
    types: list[set[str]] = [set() for _ in columns]
    for row in rows:
        cells = [to_json_value(cell) for cell in row]
        remaining -= sum(len(cell) if isinstance(cell, str) else 8 for cell in cells)
        if is_limited and (len(result.rows) == MAX_ROWS or remaining < 0):
            result.truncated = True
            break
        result.rows.append(cells)
        for seen, cell in zip(types, row, strict=True):
            if cell is not None:
                seen.add(_type_of(cell))
    result.types = [next((t for t in _WIDEST_FIRST if t in seen), "text") for seen in types]
    if result.truncated and not result.rows:
        raise QueryError(f"A row of the result is over {MAX_CHARACTERS:,} characters.")
    return result


def _type_of(cell: Any) -> str:
    if isinstance(cell, Decimal):  # a sum of integers is one too, in Postgres and MySQL
        return "float" if "." in str(cell) else "integer"
    if isinstance(cell, str):  # SQLite has no type for dates
        return "date" if _ISO_TIME.fullmatch(cell) else "text"
    return _TYPES.get(type(cell), "text")


def fetch_rows(cursor: Any) -> Iterator[Sequence[Any]]:
    """Yields the rows, fetched in batches that grow only while the rows are small."""
    count = 1
    while rows := cursor.fetchmany(count):
        yield from rows
        width = sum(len(cell) for cell in rows[-1] if isinstance(cell, str | bytes | list))
        count = max(1, min(8 * count, 500, MAX_CHARACTERS // (width + 1)))


def to_json_value(value: Any) -> Any:
    """Converts a database value to a string, a number or None."""
    if isinstance(value, float):
        if not math.isfinite(value):
            return None
        if value % 1:  # the last digits of a long sum of floats are noise
            value = float(f"{value:.14g}") if abs(value) < 1e12 else round(value, 2)
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Decimal):
        return (float(value) if value != int(value) else int(value)) if value.is_finite() else None
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, dict | list | tuple):
        return json.dumps(_nested(value), ensure_ascii=False)
    return value.hex() if isinstance(value, bytes) else str(value)


def _nested(value: Any) -> Any:
    """Converts what a list or a map holds, as JSON has no dates, no NaN, and only text for keys."""
    if isinstance(value, dict):
        return {str(to_json_value(key)): _nested(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_nested, value))
    return value if isinstance(value, float) and math.isfinite(value) else to_json_value(value)
