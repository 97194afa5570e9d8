"""Journals what only the checkpoints can tell about the step that each stored run stopped in.

Both releases matched a step's answers by their order. The first one also numbered its inner agents
in order, and logged its model replies with no slot. The slots are spelled out here, and not
imported, so that this migration stays as it is when the runtime changes.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import psycopg
from psycopg.rows import dict_row
from pydantic_core import to_json

from scoregraph.core.db.serializer import SERIALIZER

_RUNS = """SELECT id, thread, waiting, reply FROM scoregraph.runs
           WHERE status IN ('running', 'waiting')"""
_CHECKPOINTS = """SELECT checkpoint_ns AS ns, checkpoint_id AS id, checkpoint, metadata
                  FROM checkpoints WHERE thread_id = %s ORDER BY checkpoint_id"""
_EVENTS = """SELECT kind, agent, step, data FROM scoregraph.events
             WHERE run_id = %s AND kind IN ('step', 'model', 'answer', 'timer') ORDER BY id"""
_BLOB = """SELECT type, blob FROM checkpoint_blobs
           WHERE (thread_id, checkpoint_ns, channel, version) = (%s, %s, %s, %s)"""
_PIECE = "SELECT type, blob FROM scoregraph.pieces WHERE (thread, hash) = (%s, %s)"
_Entry = tuple[str, str, dict[str, Any]]


def upgrade(connection: psycopg.Connection[Any]) -> None:
    cursor = connection.cursor(row_factory=dict_row)
    for run in cursor.execute(_RUNS).fetchall():
        for kind, slot, data in list(_StoredRun(cursor, run).entries()):
            cursor.execute(
                "INSERT INTO scoregraph.journal (run_id, kind, slot, data) VALUES (%s, %s, %s, %s)",
                (run["id"], kind, slot, json.dumps(data)),
            )


class _StoredRun:
    def __init__(self, cursor: psycopg.Cursor[Any], run: dict[str, Any]) -> None:
        self._cursor, self._run = cursor, run
        self._events = cursor.execute(_EVENTS, (run["id"],)).fetchall()
        self._first: dict[str, Any] = {}
        self._last: dict[str, Any] = {}
        for saved in cursor.execute(_CHECKPOINTS, (run["thread"],)).fetchall():
            self._first.setdefault(saved["ns"], saved)
            self._last[saved["ns"]] = saved

    def entries(self) -> Iterator[_Entry]:
        if "" not in self._last or not (step := self._next_step("")):
            return
        if (
            self._run["reply"]
            or any(wait["kind"] == "question" for wait in self._run["waiting"])
            or any(e["kind"] == "answer" or "question" in e["data"] for e in self._events)
        ):
            yield "in_order", step, {}
        if any(e["kind"] == "step" and "execution" not in e["data"] for e in self._events):
            yield from self._first_release("", "")

    def _first_release(self, namespace: str, prefix: str) -> Iterator[_Entry]:
        if not (step := self._next_step(namespace)):
            return
        counts, inner = Counter[str](), []

        def slot(name: str, digest: str) -> str:
            counts[call := f"{prefix}{step}/{name}-{digest[:12]}"] += 1
            return f"{call}.{counts[call]}"

        for reply in self._replies(step.partition(":")[2]):
            asked = to_json([reply.pop("prompt"), reply["schema"], [], 0, None])
            yield "model", slot("model", hashlib.sha256(asked).hexdigest()), reply
        for name, first in self._first.items():
            parents, number = first["metadata"].get("parents", {}), name.rpartition("|")[2]
            if parents.get(namespace) == self._last[namespace]["id"] and (
                max(parents, key=len) == namespace
            ):
                inner.append((int(number) if number.isdigit() else 0, name))
        for order, name in sorted(inner):
            fields = self._value(self._first[name], "__start__") or {}
            # A checkpoint doesn't name its agent, so each that the log knows gets an entry.
            for agent in {event["agent"] for event in self._events}:
                call = json.dumps([agent, fields], sort_keys=True).encode()
                own = slot("agent", hashlib.sha256(call).hexdigest())
                yield "kept", own, {"number": order}
                yield from self._first_release(name, f"{own}/")

    def _next_step(self, namespace: str) -> str | None:
        saved = self._last[namespace]
        triggers = (n.partition("branch:to:")[2] for n in saved["checkpoint"]["channel_values"])
        node, trail = next(filter(None, triggers), None), self._value(saved, "trail")
        return f"{trail['usage']['steps'] + 1}:{node}" if node and trail else None

    def _replies(self, step: str) -> list[dict[str, Any]]:
        """The replies that the step got in its last attempt under the first release."""
        replies: list[dict[str, Any]] = []
        for event in self._events:
            data = event["data"]
            if event["step"] != step or "execution" in data or "slot" in data:
                continue
            if event["kind"] == "step":
                replies = []
            elif "reply" in data:
                replies.append(dict(data))
        return replies

    def _value(self, saved: dict[str, Any], channel: str) -> Any:
        version = saved["checkpoint"]["channel_versions"].get(channel)
        place = (self._run["thread"], saved["ns"], channel, version)
        return self._unpacked(self._load(_BLOB, place))

    def _load(self, query: str, place: tuple[Any, ...]) -> Any:
        row = self._cursor.execute(query, place).fetchone()
        return row and row["blob"] and SERIALIZER.loads_typed((row["type"], row["blob"]))

    def _unpacked(self, value: Any) -> Any:
        def piece(reference: str) -> Any:
            return self._load(_PIECE, (self._run["thread"], reference[1:]))

        if isinstance(value, dict):
            return {key: self._unpacked(item) for key, item in value.items()}
        if isinstance(value, list):
            blocks = (piece(i) if isinstance(i, str) and i[:1] == "\ufdd1" else [i] for i in value)
            return [self._unpacked(item) for block in blocks for item in block]
        return piece(value)[0] if isinstance(value, str) and value[:1] == "\ufdd0" else value
