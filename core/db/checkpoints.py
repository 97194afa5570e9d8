"""LangGraph's Postgres checkpointer, sending its statements through our connections."""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from scoregraph.core.bridge import in_thread, service_loop
from scoregraph.core.config import Settings
from scoregraph.core.db import pieces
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


SERIALIZER = _Serializer()
_new_pieces: ContextVar[Sequence[Statement]] = ContextVar("pieces", default=())


class Checkpoints(AsyncPostgresSaver):
    """Unlike the stock one, it outlives a Postgres restart, serves many runs at a time, stores what
    checkpoints share once, and with a lease stores nothing once the run has another owner."""

    def __init__(self, database: Database, settings: Settings, lease: Lease | None = None) -> None:
        super().__init__(None, serde=SERIALIZER)  # type: ignore[arg-type]
        self.loop = service_loop()
        self.database = database
        self.settings = settings
        self._lease = lease
        self._stored: set[str] = set()

    async def setup(self) -> None:
        """The tables are made along with Scoregraph's own."""

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if not self._lease:
            hosted_threads[str(config["configurable"]["thread_id"])] = self
        return await super().aget_tuple(config)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        packer = self._packer(config)
        values = {  # text is stored in every checkpoint, and the rest when it changes
            name: packer.pack(value) if name in new_versions or isinstance(value, str) else value
            for name, value in checkpoint["channel_values"].items()
        }
        with self._sending(packer):
            packed: Checkpoint = {**checkpoint, "channel_values": values}
            return await super().aput(config, packed, metadata, new_versions)

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        packer = self._packer(config)
        packed = [(name, packer.pack(value)) for name, value in writes]
        with self._sending(packer):
            await super().aput_writes(config, packed, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        await self.database.transact(*deleting([str(thread_id)]))

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        async with await self.database.session() as connection:
            await AsyncPostgresSaver(connection).aprune(thread_ids, strategy=strategy)
        for thread in thread_ids:
            await pieces.drop_unused(self.database, SERIALIZER, str(thread))

    def _packer(self, config: RunnableConfig) -> pieces.Packer:
        return pieces.Packer(SERIALIZER, str(config["configurable"]["thread_id"]), self._stored)

    @contextmanager
    def _sending(self, packer: pieces.Packer) -> Iterator[None]:
        """The body's transaction takes the new pieces along."""
        token = _new_pieces.set(packer.statements())
        try:
            yield
        finally:
            _new_pieces.reset(token)
        if self._lease:  # without one, a prune may take them away at any time
            self._stored.update(packer.new)

    async def _load_checkpoint_tuple(self, value: Row) -> CheckpointTuple:
        saved = await super()._load_checkpoint_tuple(value)
        values, writes = saved.checkpoint["channel_values"], saved.pending_writes or []
        named = [values, [written for _, _, written in writes]]
        found = await pieces.gather(self.database, SERIALIZER, value["thread_id"], named)
        if self._lease:
            self._stored.update(found)
        saved.checkpoint["channel_values"] = pieces.unpack(values, found)
        writes[:] = [(task, name, pieces.unpack(written, found)) for task, name, written in writes]
        return saved

    @asynccontextmanager
    async def _cursor(self, *, pipeline: bool = False) -> AsyncIterator[Any]:
        cursor = _Cursor(self.database, deferred=pipeline)
        yield cursor
        if cursor.pending:
            send = self._lease.write if self._lease else self.database.transact
            await send(*_new_pieces.get(), *cursor.pending)


def deleting(threads: list[str]) -> list[Statement]:
    tables = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
    return [
        *((f"DELETE FROM {table} WHERE thread_id = ANY(%s)", (threads,)) for table in tables),
        ("DELETE FROM scoregraph.pieces WHERE thread = ANY(%s)", (threads,)),
    ]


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
