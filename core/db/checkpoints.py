"""LangGraph's Postgres checkpointer, on our connections and with fewer round trips."""

import dataclasses
import random
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any
from weakref import WeakValueDictionary

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_serializable_checkpoint_metadata,
)
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.types import Interrupt

from scoregraph.core.base.concurrency import in_thread, service_loop
from scoregraph.core.base.config import Settings
from scoregraph.core.base.storable import storable
from scoregraph.core.db import batch, pieces
from scoregraph.core.db.database import Database, Row, Statement, connect
from scoregraph.core.db.langgraph_internals import (
    FetchingSaver,
    is_delta_snapshot,
    outermost_checkpoint,
)
from scoregraph.core.db.lease import Lease
from scoregraph.core.db.serializer import SERIALIZER

# The threads that another program is driving on one of our checkpointers.
hosted_threads: WeakValueDictionary[str, "Checkpoints"] = WeakValueDictionary()
_INLINE = (str, int, float, type(None))


def hosted_checkpoint(database: Database) -> tuple[str, str] | None:
    """The thread and the checkpoint of the current node, if they are stored in this database."""
    place = outermost_checkpoint()
    host = hosted_threads.get(place[0]) if place else None
    return place if host and host.database is database else None


@asynccontextmanager
async def open_checkpointer(settings: Settings | None) -> AsyncIterator[AsyncPostgresSaver]:
    settings = settings or await in_thread(Settings)
    yield Checkpoints(await connect(settings), settings)


class Checkpoints(FetchingSaver):
    """Scoregraph's checkpointer.

    Unlike the stock one, it survives a Postgres restart, serves many runs at a time, and stores
    values that checkpoints share only once.

    With a lease, nothing is stored once the run has another owner. An outermost Agent's checkpoints
    are buffered in the lease, which each step flushes before it acts.
    """

    def __init__(
        self,
        database: Database,
        settings: Settings,
        lease: Lease | None = None,
        is_host: bool = True,
    ) -> None:
        super().__init__(SERIALIZER)
        self.loop = service_loop()
        self.database = database
        self.settings = settings
        self.is_empty = False  # the thread is known to be new, so there is nothing to read
        self.keeps_inputs = False  # a client can start again from the checkpoint of an input
        self.is_plain = False  # the outermost graph is not an Agent's, and flushes nothing itself
        self._lease, self._is_host = lease, is_host and not lease
        self._parents_of_skipped: dict[str | None, str | None] = {}
        self._stored = lease.pieces if lease else set[str]()

    async def setup(self) -> None:
        """Do nothing: Scoregraph's migrations create these tables."""

    def get_next_version(self, current: str | None, channel: None) -> str:
        """A third as long as the stock saver's, of which a checkpoint holds a dozen.

        Versions are compared as text, so a thread keeps the width that it began with.
        """
        number = str(current).partition(".")[0] if current else "0" * 8
        return f"{int(number) + 1:0{len(number)}}.{random.getrandbits(32):08x}"

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        if self._is_host:
            hosted_threads[str(config["configurable"]["thread_id"])] = self
        saved = None if self.is_empty else await super().aget_tuple(config)
        return saved and await self._unpacked(saved)

    async def alist(
        self, config: RunnableConfig | None, **options: Any
    ) -> AsyncIterator[CheckpointTuple]:
        async for saved in super().alist(config, **options):
            yield await self._unpacked(saved)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        location, parent = _location(config)
        packer, outermost = self._packer(location), self._is_outermost(location)
        saved_as: RunnableConfig = {"configurable": {**location, "checkpoint_id": checkpoint["id"]}}
        is_input = metadata.get("source") == "input" and not location["checkpoint_ns"]
        if outermost and is_input and not self.keeps_inputs:  # the run's row has its input
            self._parents_of_skipped[checkpoint["id"]] = parent
            return saved_as
        parent = self._parents_of_skipped.get(parent, parent)
        inline, rows = dict[str, Any](), batch.Rows()
        for name, given in checkpoint["channel_values"].items():
            # Scalars are stored in every checkpoint, and other values only when they change.
            if isinstance(given, _INLINE):
                inline[name] = packer.pack(given if outermost else storable(given))
                continue
            if is_delta_snapshot(given):
                inline[name] = True
            if name in new_versions:
                blob = packer.dumps(given if outermost else storable(given))
                rows.append(
                    ("blobs", {**location, "channel": name, "version": new_versions[name], **blob})
                )
        row = {
            "checkpoint_id": checkpoint["id"],
            "parent_checkpoint_id": parent,
            "checkpoint": {**checkpoint, "channel_values": inline},
            "metadata": get_serializable_checkpoint_metadata(config, metadata),
        }
        rows.append(("checkpoints", {**location, **row}))
        await self._store(packer, rows, defer=outermost or is_input)
        return saved_as

    async def aput_writes(
        self,
        config: RunnableConfig,
        writes: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str = "",
    ) -> None:
        location, checkpoint = _location(config)
        if self._is_outermost(location) and any(name == "trail" for name, _ in writes):
            return  # no other step runs in parallel, so this step's checkpoint follows at once
        if checkpoint in self._parents_of_skipped:
            return
        packer, task = self._packer(location), {"task_id": task_id, "task_path": task_path}
        rows: batch.Rows = []
        for index, (name, value) in enumerate(writes):
            row: Row = {**location, **task, "checkpoint_id": checkpoint, "channel": name}
            row |= {"idx": WRITES_IDX_MAP.get(name, index), **packer.dumps(_storable(value))}
            rows.append(("writes", row))
        await self._store(packer, rows, defer=self.is_plain)

    async def adelete_thread(self, thread_id: str) -> None:
        await self.database.transact(*delete_statements([str(thread_id)]))
        await pieces.drop_unused(self.database, SERIALIZER, str(thread_id))

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        # The stock saver sets this level, which can't change once our transaction has begun.
        async with self.database.transaction("REPEATABLE READ") as connection:
            await AsyncPostgresSaver(connection).aprune(thread_ids, strategy=strategy)
        for thread in thread_ids:
            await pieces.drop_unused(self.database, SERIALIZER, str(thread))

    def _is_outermost(self, location: dict[str, str]) -> bool:
        return self._lease is not None and not (self.is_plain or location["checkpoint_ns"])

    def _packer(self, location: dict[str, str]) -> pieces.Packer:
        return pieces.Packer(SERIALIZER, location["thread_id"], self._stored)

    async def _store(self, packer: pieces.Packer, rows: batch.Rows, defer: bool) -> None:
        self.is_empty, rows = False, packer.rows() + rows
        if not self._lease:
            await self.database.transact(batch.store_statement(batch.encoded(rows)))
            return
        self._lease.buffer(*rows)
        self._stored.update(packer.new)  # without a lease, a prune may delete them at any time
        if not defer:
            await self._lease.flush()

    async def _unpacked(self, saved: CheckpointTuple) -> CheckpointTuple:
        """Return the checkpoint with its references to pieces replaced by their values."""
        thread = saved.config["configurable"]["thread_id"]
        values, writes = saved.checkpoint["channel_values"], saved.pending_writes or []
        named = [values, [written for _, _, written in writes]]
        found = await pieces.gather(self.database, SERIALIZER, thread, named)
        if self._lease:
            self._stored.update(found)
        saved.checkpoint["channel_values"] = pieces.unpack(values, found)
        writes[:] = [(task, name, pieces.unpack(written, found)) for task, name, written in writes]
        return saved

    async def fetch(self, sql: str, parameters: Any) -> list[Row]:
        if self._lease:
            await self._lease.flush()
        return await self.database.fetch(sql, parameters)


def delete_statements(threads: list[str]) -> list[Statement]:
    tables = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
    return [(f"DELETE FROM {table} WHERE thread_id = ANY(%s)", (threads,)) for table in tables]


def _storable(written: Any) -> Any:
    """Sanitize a task's write, which may also be its error or its interrupts."""
    if isinstance(written, BaseException):
        return storable(repr(written))  # the serializer keeps no more than this
    if isinstance(written, Interrupt):
        return dataclasses.replace(written, value=storable(written.value))
    if type(written) in (list, tuple) and written and isinstance(written[0], Interrupt):
        return type(written)(map(_storable, written))
    return storable(written)


def _location(config: RunnableConfig) -> tuple[dict[str, str], str | None]:
    given = config["configurable"]
    location = {"thread_id": str(given["thread_id"]), "checkpoint_ns": given["checkpoint_ns"]}
    return location, given.get("checkpoint_id")
