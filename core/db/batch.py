"""Batches the rows that a run adds, and sends them as JSON in one call to `scoregraph.store`.

One statement per row would cost more than the rest of a step.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal, get_args

from pydantic_core import PydanticSerializationError, to_json

from scoregraph.core.base.storable import is_storable_json, storable
from scoregraph.core.db.database import Procedure

Table = Literal[
    "events", "tool_calls", "pieces", "blobs", "checkpoints", "writes", "journal", "parts"
]
Rows = list[tuple[Table, dict[str, Any]]]
Encoded = tuple[Table, bytes]


def encoded(rows: Iterable[tuple[Table, dict[str, Any]]]) -> list[Encoded]:
    """Sanitize and serialize the rows now, so that later changes to them are not stored."""
    return [(table, _json(row)) for table, row in rows]


def store_statement(
    rows: Iterable[Encoded], run_id: str | None = None, owner: str | None = None
) -> Procedure:
    """Return an idempotent statement that stores the rows.

    With an `owner`, the statement fails unless that owner still holds the run.
    """
    tables: dict[str, list[bytes]] = {table: [] for table in get_args(Table)}
    for table, row in rows:
        tables[table].append(row)
    *lists, journal, parts = (
        f"[{b','.join(rows).decode()}]" if rows else None for rows in tables.values()
    )
    call = "SELECT scoregraph.store(%s, %s, %s, %s, %s, %s, %s, %s)"
    more = {name: rows for name, rows in (("journal", journal), ("parts", parts)) if rows}
    call += "".join(f", scoregraph.store_{name}(%s)" for name in more)
    return Procedure(call, (run_id, owner, *lists, *more.values()))


def _json(row: dict[str, Any]) -> bytes:
    with suppress(PydanticSerializationError):
        if is_storable_json(text := to_json(row, bytes_mode="hex", inf_nan_mode="strings")):
            return text
    return to_json(storable(row), bytes_mode="hex")
