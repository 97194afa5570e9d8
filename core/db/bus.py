"""The event bus: Postgres LISTEN/NOTIFY, by which a process hears that a run has news."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

import psycopg

from scoregraph.core.db.database import Database

CHANNEL = "scoregraph"


class Bus:
    """A notice can be lost, as in a restart or behind PgBouncer, so a waiter also looks itself."""

    def __init__(self, database: Database) -> None:
        self.listening = asyncio.Event()
        self._database = database
        self._waiters: dict[str, set[asyncio.Event]] = defaultdict(set)

    @asynccontextmanager
    async def running(self) -> AsyncIterator["Bus"]:
        task = asyncio.create_task(self._listen())
        try:
            yield self
        finally:
            task.cancel()
            await asyncio.wait([task])

    @contextmanager
    def news_of(self, run_id: str) -> Iterator[asyncio.Event]:
        self._waiters[run_id].add(news := asyncio.Event())
        try:
            yield news
        finally:
            self._waiters[run_id].remove(news)
            if not self._waiters[run_id]:
                del self._waiters[run_id]

    async def _listen(self) -> None:
        while True:
            with suppress(psycopg.Error):
                async with await self._database.session() as connection:
                    await connection.execute(f"LISTEN {CHANNEL}")
                    self.listening.set()
                    async for notice in connection.notifies():
                        for news in self._waiters.get(notice.payload, ()):
                            news.set()
            await asyncio.sleep(1)
