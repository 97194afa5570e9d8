"""Deduplicates the values that a thread's checkpoints share.

A checkpoint holds each changed field in full, so a growing list would take quadratic space. Here
each long string, object in a list, and full block of a list is stored once as a "piece", keyed by
its hash, and the checkpoint holds a reference to it. Blocks of references are pieces in turn, so a
list of any length needs only a few. References are strings, so a text field stays a text field.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from scoregraph.core.base.errors import SetupError
from scoregraph.core.db.batch import Rows
from scoregraph.core.db.database import Database

if TYPE_CHECKING:
    from langgraph.checkpoint.serde.base import SerializerProtocol

_VALUE, _BLOCK = _MARKS = "\ufdd0", "\ufdd1"  # Unicode noncharacters, meant for internal use
_MARK_BYTES = _VALUE.encode()[:2]
_SMALL_VALUE = 1500  # bytes; Postgres stores smaller values inline anyway
_LONG_TEXT = 400
_BLOCK_ITEMS = 4
_PLAIN = (str, dict, list, int, float, type(None))


class Packer:
    """Replaces large values with references. `stored` are the hashes already in the database."""

    def __init__(self, serializer: SerializerProtocol, thread: str, stored: set[str]) -> None:
        self.new: dict[str, tuple[str, bytes]] = {}
        self._serializer, self._thread, self._stored = serializer, thread, stored

    def pack(self, value: Any) -> Any:
        if type(value) is str:
            as_piece = len(value) >= _LONG_TEXT or value.startswith(_MARKS)
            return _VALUE + self._add_piece([value], raw=True) if as_piece else value
        if type(value) is dict:
            return {key: self.pack(item) for key, item in value.items()}
        if type(value) is not list:
            return value
        items = [
            self.pack(item)
            if isinstance(item, _PLAIN)
            else _VALUE + self._add_piece([item], raw=True)
            for item in value
        ]
        rest: list[Any] = []
        while len(items) >= _BLOCK_ITEMS:
            full = len(items) - len(items) % _BLOCK_ITEMS
            blocks = [items[at : at + _BLOCK_ITEMS] for at in range(0, full, _BLOCK_ITEMS)]
            items, rest = (
                [_BLOCK + self._add_piece(b, raw=False) for b in blocks],
                items[full:] + rest,
            )
        return items + rest

    def dumps(self, value: Any) -> dict[str, Any]:
        """Serialize a channel's value to the `type` and `blob` columns of its row."""
        kind, blob = self._serializer.dumps_typed(value)
        if len(blob) > _SMALL_VALUE or _MARK_BYTES in blob:
            kind, blob = self._serializer.dumps_typed(self.pack(value))
        return {"type": kind, "blob": blob}

    def rows(self) -> Rows:
        return [
            ("pieces", {"thread": self._thread, "hash": name, "type": kind, "blob": blob})
            for name, (kind, blob) in self.new.items()
        ]

    def _add_piece(self, items: list[Any], raw: bool) -> str:
        kind, blob = self._serializer.dumps_typed(items)
        name = hashlib.blake2b(blob, digest_size=12, person=b"raw" * raw).hexdigest()
        if name not in self._stored:
            self.new[name] = kind, blob
        return name


async def gather(
    database: Database, serializer: SerializerProtocol, thread: str, value: Any
) -> dict[str, list[Any]]:
    """Fetch the pieces that `value` refers to, directly or through blocks."""
    found: dict[str, list[Any]] = {}
    wanted = set(_references(value))
    while wanted:
        rows = await database.fetch(
            "SELECT hash, type, blob FROM scoregraph.pieces WHERE thread = %s AND hash = ANY(%s)",
            (thread, [name[1:] for name in wanted]),
        )
        if len(rows) < len(wanted):
            raise SetupError(f"A checkpoint of thread {thread} was pruned while it was read.")
        found |= {row["hash"]: serializer.loads_typed((row["type"], row["blob"])) for row in rows}
        inner = _references([found[name[1:]] for name in wanted if name[0] == _BLOCK])
        wanted = {name for name in inner if name[1:] not in found}
    return found


async def drop_unused(database: Database, serializer: SerializerProtocol, thread: str) -> None:
    """Delete the thread's pieces that no checkpoint and no output refers to."""
    (clock,) = await database.fetch(
        """SELECT now(), EXISTS (SELECT FROM scoregraph.runs
                                 WHERE thread = %s AND status = 'running') AS busy""",
        (thread,),
    )
    if clock["busy"]:  # the run's owner may refer to a piece again without storing it again
        return
    rows = await database.fetch(
        """SELECT type, blob, NULL::jsonb AS inline FROM checkpoint_blobs
           WHERE thread_id = %(thread)s
           UNION ALL SELECT type, blob, NULL FROM checkpoint_writes WHERE thread_id = %(thread)s
           UNION ALL SELECT NULL, NULL, checkpoint -> 'channel_values' FROM checkpoints
                     WHERE thread_id = %(thread)s
           UNION ALL SELECT NULL, NULL, output::jsonb FROM scoregraph.runs
                     WHERE thread = %(thread)s AND has_pieces""",
        {"thread": thread},
    )
    values = [
        serializer.loads_typed((row["type"], row["blob"])) if row["blob"] else row["inline"]
        for row in rows
    ]
    used = await gather(database, serializer, thread, values)
    await database.fetch(
        "DELETE FROM scoregraph.pieces WHERE thread = %s AND stored_at < %s AND hash != ALL(%s)",
        (thread, clock["now"], list(used)),
    )


def unpack(value: Any, found: dict[str, list[Any]]) -> Any:
    if type(value) is str and value.startswith(_VALUE):
        return found[value[1:]][0]
    if type(value) is dict:
        return {key: unpack(item, found) for key, item in value.items()}
    if type(value) is not list:
        return value
    items = []
    for item in value:
        if type(item) is str and item.startswith(_BLOCK):
            items += unpack(found[item[1:]], found)
        else:
            items.append(unpack(item, found))
    return items


def _references(value: Any) -> Iterator[str]:
    if type(value) is str and value.startswith(_MARKS):
        yield value
    elif type(value) in (dict, list):
        for item in value.values() if type(value) is dict else value:
            yield from _references(item)
