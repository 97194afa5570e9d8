"""The events that runs stream to LangGraph's clients, kept for a while so that those can reconnect.

A round trip for each token would cost more than the rest of a run. So a process stores the parts
of all its runs together, and reads them together.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import Context
from typing import Any
from weakref import WeakKeyDictionary

from scoregraph.core.db import batch
from scoregraph.core.db.database import Database, Procedure, Row, as_json
from scoregraph.core.db.lease import Lease

PAGE = 200
_KEEP_MINUTES = 10
_WRITE_SECONDS = 0.05
_NEWS = f"""
    SELECT status, error, error_kind, ending, origin, waiting, (
        SELECT json_agg(json_build_array(id, event, coalesce(data::text, 'null')) ORDER BY id)
        FROM (SELECT * FROM scoregraph.stream_parts WHERE run_id = run.id AND leg = asked.leg
              AND id > asked.after ORDER BY id LIMIT {PAGE}) page) AS parts
    FROM ROWS FROM (json_to_recordset(%s) AS (run text, leg text, after bigint))
        WITH ORDINALITY asked
    LEFT JOIN scoregraph.runs run ON run.id = asked.run ORDER BY ordinality"""
Serve = Callable[[Database, list[Any]], Awaitable[list[Any]]]


class _Shared:
    """Serves the items that come while a request is under way, or has just ended, with the next."""

    def __init__(self, database: Database, serve: Serve, pause: float) -> None:
        self._database, self._serve, self._pause = database, serve, pause
        self._waiting: list[tuple[Any, asyncio.Future[Any]]] = []
        self._task: asyncio.Task[None] | None = None

    def submit(self, item: Any) -> "asyncio.Future[Any]":
        self._waiting.append((item, future := asyncio.get_running_loop().create_future()))
        self._task = self._task or asyncio.create_task(self._work(), context=Context())
        return future

    async def _work(self) -> None:
        while self._waiting:
            taken, self._waiting = self._waiting, []
            try:
                results = await self._serve(self._database, [item for item, _ in taken])
            except Exception as error:
                results = [error] * len(taken)
            for (_, future), result in zip(taken, results, strict=True):
                if not future.done():
                    future.set_result(result)
            await asyncio.sleep(self._pause)
        self._task = None


_of_loops: WeakKeyDictionary[object, dict[object, _Shared]] = WeakKeyDictionary()


def _shared(database: Database, serve: Serve, pause: float) -> _Shared:
    own = _of_loops.setdefault(asyncio.get_running_loop(), {})
    return own.setdefault((database, serve), _Shared(database, serve, pause))


class Writer:
    """Stores one leg's parts in order. Each transaction has all that are not known to be stored."""

    def __init__(self, lease: Lease, leg: str) -> None:
        self.lease, self._leg, self._is_due = lease, leg, False
        self._unsent: list[Row] = []
        self._secured = ""  # the last key that the lease has. Its keys only grow

    def add(self, event: str, data: Any) -> None:
        place = {"run_id": self.lease.run_id, "leg": self._leg, "owner": self.lease.owner}
        self._unsent.append({"key": self.lease.new_key(), **place, "event": event, "data": data})
        if not self._is_due:
            self._is_due = True
            _shared(self.lease.database, _store_all, _WRITE_SECONDS).submit(self)

    def secure(self) -> None:
        """Have the parts so far stored with the run's next checkpoint or outcome, at the latest."""
        if new := [row for row in self._unsent if row["key"] > self._secured]:
            self.lease.buffer(*(("parts", row) for row in new))
            self._secured = new[-1]["key"]

    def take(self) -> list[Row]:
        """Return the parts to send. They are kept until `forget` says that they were stored."""
        self._is_due = False
        return list(self._unsent)

    def forget(self, count: int) -> None:
        del self._unsent[:count]


async def _store_all(database: Database, writers: list[Writer]) -> list[Any]:
    taken = [writer.take() for writer in writers]
    encoded = batch.encoded(("parts", row) for rows in taken for row in rows)
    text = f"[{b','.join(row for _, row in encoded).decode()}]"
    await database.transact(Procedure("SELECT scoregraph.store_parts(%s)", (text,)))
    for writer, rows in zip(writers, taken, strict=True):
        writer.forget(len(rows))
    return taken


async def read(database: Database, run_id: str, leg: str, after: int | None) -> Row:
    """Return the run's status, with the next `parts` of the leg unless `after` is None."""
    row = await _shared(database, _read_all, 0).submit({"run": run_id, "leg": leg, "after": after})
    if isinstance(row, Exception):
        raise row
    return {**row, "parts": row["parts"] or []}


async def _read_all(database: Database, asked: list[Row]) -> list[Row]:
    return await database.fetch(_NEWS, (as_json(asked),))


async def drop_old(database: Database) -> None:
    await database.fetch(
        f"""DELETE FROM scoregraph.stream_parts WHERE NOT EXISTS (
                SELECT FROM scoregraph.runs WHERE runs.id = run_id
                  AND (status = 'running' OR updated_at > now() - interval '{_KEEP_MINUTES} m'))"""
    )
