"""The event bus: Postgres LISTEN/NOTIFY, which tells a process that a run has changed."""

import asyncio
import json
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any

import psycopg

from scoregraph.core.db.database import Database

CHANNEL = "scoregraph"
TEXT_CHANNEL = "scoregraph_text"
_MAX_PIECES = 100  # kept for a reader that has fallen behind
_MAX_REPLIES, _MAX_REPLY_LENGTH = 500, 100_000


class Subscription(asyncio.Event):
    """Set when a run changes. `pieces` gets those of a model's text, as dicts."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: deque[dict[str, Any]] = deque(maxlen=_MAX_PIECES)


class Bus:
    """Wakes those who wait for a run.

    A notification can be lost, as in a restart or behind PgBouncer, so waiters must also poll.
    `replies` has the id and the text so far of the recent runs' last replies, for a late reader.
    """

    def __init__(self, database: Database) -> None:
        self.listening = asyncio.Event()
        self.replies: dict[str, tuple[str, str]] = {}
        self._database = database
        self._waiters: dict[str, set[Subscription]] = defaultdict(set)

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Bus"]:
        task = asyncio.create_task(self._listen())
        try:
            yield self
        finally:
            task.cancel()
            await asyncio.wait([task])

    @contextmanager
    def subscribe(self, run_id: str) -> Iterator[Subscription]:
        """Yield an event that is set whenever a notification for the run arrives."""
        self._waiters[run_id].add(changed := Subscription())
        try:
            yield changed
        finally:
            self._waiters[run_id].remove(changed)
            if not self._waiters[run_id]:
                del self._waiters[run_id]

    async def _listen(self) -> None:
        while True:
            with suppress(psycopg.Error):
                async with await self._database.session() as connection:
                    await connection.execute(f"LISTEN {CHANNEL}; LISTEN {TEXT_CHANNEL}")
                    self.listening.set()
                    async for notification in connection.notifies():
                        self._deliver(notification)
            await asyncio.sleep(1)

    def _deliver(self, notification: psycopg.Notify) -> None:
        piece = json.loads(notification.payload) if notification.channel == TEXT_CHANNEL else None
        if piece:
            self._keep(piece)
        for changed in self._waiters.get(piece["run_id"] if piece else notification.payload, ()):
            changed.pieces.extend([piece] if piece else [])
            changed.set()

    def _keep(self, piece: dict[str, Any]) -> None:
        reply, text = self.replies.pop(piece["run_id"], ("", ""))
        if piece["start"] <= min(len(text) * (reply == piece["reply"]), _MAX_REPLY_LENGTH):
            self.replies[piece["run_id"]] = piece["reply"], text[: piece["start"]] + piece["text"]
        if len(self.replies) > _MAX_REPLIES:
            del self.replies[next(iter(self.replies))]
