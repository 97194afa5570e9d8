"""LangGraph's Postgres checkpointer, sending its statements through our connections."""

from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any
from weakref import WeakValueDictionary

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from scoregraph.core.bridge import in_thread, service_loop
from scoregraph.core.config import Settings
from scoregraph.core.db.database import Database, Row, Statement, connect
from scoregraph.core.lease import Lease
from scoregraph.core.storable import storable

# The threads that another program is driving on one of our checkpointers.
hosted_threads: WeakValueDictionary[str, "Checkpoints"] = WeakValueDictionary()


@asynccontextmanager
async def opened(settings: Settings | None) -> AsyncIterator[AsyncPostgresSaver]:
    settings = settings or await in_thread(Settings)
    yield Checkpoints(await connect(settings), settings)


class _Serializer(JsonPlusSerializer):
    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        return super().dumps_typed(storable(obj))


_SERIALIZER = _Serializer()


class Checkpoints(AsyncPostgresSaver):
    """Unlike the stock one, it outlives a Postgres restart, serves many runs at a time, and with
    a lease stores nothing once the run has passed to another owner."""

    def __init__(self, database: Database, settings: Settings, lease: Lease | None = None) -> None:
        super().__init__(None, serde=_SERIALIZER)  # type: ignore[arg-type]
        self.loop = service_loop()
        self.database = database
        self.settings = settings
        self._lease = lease

    async def setup(self) -> None:
        """The tables are made along with Scoregraph's own."""

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if not self._lease:
            hosted_threads[str(config["configurable"]["thread_id"])] = self
        return await super().aget_tuple(config)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        async with await self.database.session() as connection:
            await AsyncPostgresSaver(connection).aprune(thread_ids, strategy=strategy)

    @asynccontextmanager
    async def _cursor(self, *, pipeline: bool = False) -> AsyncIterator[Any]:
        cursor = _Cursor(self.database, deferred=pipeline)
        yield cursor
        if cursor.pending:
            send = self._lease.write if self._lease else self.database.transact
            await send(*cursor.pending)


class _Cursor:
    """What the checkpointer uses of a cursor. Its writes are gathered into one transaction."""

    def __init__(self, database: Database, deferred: bool) -> None:
        self.pending: list[Statement] = []
        self._database = database
        self._deferred = deferred
        self._rows: list[Row] = []

    async def execute(self, sql: str, parameters: Any = None, binary: bool = False) -> "_Cursor":
        if self._deferred:
            self.pending.append((sql, parameters))
        else:
            self._rows = await self._database.fetch(sql, parameters)
        return self

    async def executemany(self, sql: str, rows: Iterable[Any]) -> None:
        for parameters in rows:
            await self.execute(sql, parameters)

    async def fetchone(self) -> Row | None:
        return self._rows[0] if self._rows else None

    async def fetchall(self) -> list[Row]:
        return self._rows
