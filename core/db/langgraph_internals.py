"""Every use of a LangGraph API that is not public. Stored checkpoints depend on most of them.

tests/test_langgraph_contract.py checks each one, and pyproject.toml bounds the versions.
"""

from abc import abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointTuple
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import _DeltaSnapshot
from langgraph.constants import START
from langgraph.graph.state import CompiledStateGraph
from langgraph.pregel._messages import StreamMessagesHandler

from scoregraph.core.base.concurrency import in_thread

Rows = list[dict[str, Any]]
_TASK_ID = "__pregel_task_id"
_NO_TASK = "00000000-0000-0000-0000-000000000000"


def set_entry(graph: CompiledStateGraph[Any, Any, Any, Any], entry: Runnable[Any, Any]) -> None:
    """Pass a graph's input through `entry` before it is written to the state.

    A node of our own would come too late: the input would be in a checkpoint by then.
    """
    graph.nodes[START].bound = entry


def message_stream() -> object | None:
    """If the current graph is streamed in the `messages` mode, an object that lasts as long."""
    callbacks = (var_child_runnable_config.get() or {}).get("callbacks")
    handlers: Any = getattr(callbacks, "handlers", callbacks) or ()
    return next((each for each in handlers if isinstance(each, StreamMessagesHandler)), None)


def entry_of(graph: Any) -> object:
    """What `set_entry` has put in a graph. Other graphs have something else there, or nothing."""
    return getattr(graph.nodes.get(START), "bound", None)


def is_task(config: RunnableConfig) -> bool:
    """Whether an edge that gets this config is part of a task, and not of `update_state`."""
    return "__pregel_scratchpad" in config.get("configurable", {})


def read_channel(name: str) -> Any:
    """A field of the state that the current task started from, even if that is the entry."""
    return _configurable()["__pregel_read"]([name]).get(name)


def outermost_checkpoint() -> tuple[str, str] | None:
    """The thread and the checkpoint that the outermost graph is at, if it stores one each step."""
    configurable = _configurable()
    checkpoint = configurable.get("checkpoint_map", {}).get("")
    if not (checkpoint and configurable.get("__pregel_checkpointer")):
        return None
    is_stored = configurable.get("__pregel_durability") != "exit"
    return (str(configurable["thread_id"]), checkpoint) if is_stored else None


def is_delta_snapshot(value: object) -> bool:
    """Whether a channel's value is one that the stock saver marks with `True` in the checkpoint."""
    return isinstance(value, _DeltaSnapshot)


def pending_nodes(checkpoint: Checkpoint) -> list[str]:
    """The nodes that are to run next, including any that the graph no longer has."""
    triggers = (name.partition("branch:to:") for name in checkpoint["channel_values"])
    return [node for _, _, node in triggers if node]


def sent_nodes(checkpoint: Checkpoint) -> list[str]:
    """As `pending_nodes`, for those that a `Send` has named."""
    return [send.node for send in checkpoint["channel_values"].get("__pregel_tasks") or ()]


def stored_interrupts(saved: CheckpointTuple) -> list[Any]:
    """The interrupts with which the tasks after a checkpoint have paused."""
    writes = saved.pending_writes or ()
    return [pause for _, channel, value in writes if channel == "__interrupt__" for pause in value]


async def erase_old_resume(saver: BaseCheckpointSaver[Any], saved: CheckpointTuple) -> None:
    """Erase an earlier resume value that named no interrupt, which the next one would take."""
    if _has_resume(saved.pending_writes or ()):
        await saver.aput_writes(saved.config, [("__resume__", None)], _NO_TASK)


def _has_resume(writes: Iterable[tuple[str, str, Any]]) -> bool:
    return any(key == [_NO_TASK, "__resume__"] and value is not None for *key, value in writes)


def resume_values() -> tuple[dict[str, Any], Any, bool]:
    """What the graph was resumed with: the values by interrupt id, and one that names none.

    The latter is given once. The flag says whether there was one, even if it has been taken.
    """
    take = (configurable := _configurable())["__pregel_scratchpad"].get_null_resume
    is_stored = take(False) is not None
    return configurable.get("__pregel_resume_map") or {}, take(True), is_stored


class PendingWrites:
    """What is stored with a checkpoint about the tasks that follow it, on any checkpointer."""

    def __init__(self, configurable: dict[str, Any], namespace: str) -> None:
        self._saver, self._task = configurable["__pregel_checkpointer"], configurable[_TASK_ID]
        self._place = {"thread_id": configurable["thread_id"], "checkpoint_ns": namespace}
        self._place["checkpoint_id"] = configurable["checkpoint_map"][namespace]

    @classmethod
    def of_current_task(cls, outermost: bool = False) -> "PendingWrites | None":
        """None outside a graph, and in one with no checkpointer."""
        if not (configurable := _configurable()).get("__pregel_checkpointer"):
            return None
        own = configurable["checkpoint_ns"].rpartition("|")[0]
        return cls(configurable, min(configurable["checkpoint_map"]) if outermost else own)

    async def read(self) -> list[tuple[str, str, Any]]:
        saved = await self._call("get_tuple")
        return list(saved.pending_writes or ()) if saved else []

    async def add(self, task: str, channel: str, value: Any) -> None:
        await self._call("put_writes", [(channel, value)], task)

    async def interrupts(self) -> list[Any]:
        writes = await self.read()
        return [i for *key, all in writes if key == [self._task, "__interrupt__"] for i in all]

    async def has_resume(self) -> bool:
        return _has_resume(await self.read())

    async def erase_resume(self) -> None:
        await self.add(_NO_TASK, "__resume__", None)

    async def _call(self, method: str, *more: Any) -> Any:
        config = {"configurable": self._place}
        try:
            return await getattr(self._saver, f"a{method}")(config, *more)
        except NotImplementedError:  # a checkpointer for `invoke`
            return await in_thread(getattr(self._saver, method), config, *more)


def _configurable() -> dict[str, Any]:
    return (var_child_runnable_config.get() or {}).get("configurable", {})


class Subgraphs:
    """The subgraphs of the current node. Each has a number, which names its checkpoints."""

    def __init__(self, configurable: dict[str, Any]) -> None:
        self._configurable = configurable
        self.saver: BaseCheckpointSaver[Any] = configurable["__pregel_checkpointer"]
        self.is_resuming = bool(configurable.get("__pregel_resuming"))

    @classmethod
    def of_current_node(cls) -> "Subgraphs | None":
        """None outside a graph, and in one with no checkpointer."""
        configurable = _configurable()
        return cls(configurable) if configurable.get("__pregel_checkpointer") else None

    def configurable(self, number: int) -> dict[str, Any]:
        """The `configurable` with which a subgraph gets this number, and not the next in order."""
        scratchpad = self._configurable["__pregel_scratchpad"]
        numbered = replace(scratchpad, subgraph_counter=lambda: number)
        return {**self._configurable, "__pregel_scratchpad": numbered}

    async def latest(self, number: int) -> CheckpointTuple | None:
        return await self.saver.aget_tuple(self._place(number))

    def _place(self, number: int) -> RunnableConfig:
        namespace = self._configurable["checkpoint_ns"] + f"|{number}" * bool(number)
        thread = self._configurable["thread_id"]
        return {"configurable": {"thread_id": thread, "checkpoint_ns": namespace}}


class FetchingSaver(AsyncPostgresSaver):
    """The stock saver, reading through `fetch` instead of a connection of its own."""

    def __init__(self, serializer: SerializerProtocol) -> None:
        super().__init__(None, serde=serializer)  # type: ignore[arg-type]

    @abstractmethod
    async def fetch(self, sql: str, parameters: Any) -> Rows:
        """Run a query and return its rows."""

    @asynccontextmanager
    async def _cursor(self, *, pipeline: bool = False) -> AsyncIterator[Any]:
        yield _Cursor(self.fetch)


class _Cursor:
    """The part of the cursor interface that the stock saver uses to read."""

    def __init__(self, fetch: Callable[[str, Any], Awaitable[Rows]]) -> None:
        self._fetch = fetch
        self._rows: Rows = []

    async def execute(self, sql: str, parameters: Any = None, binary: bool = False) -> "_Cursor":
        self._rows = await self._fetch(sql, parameters)
        return self

    async def fetchone(self) -> dict[str, Any] | None:
        return self._rows[0] if self._rows else None

    async def fetchall(self) -> Rows:
        return self._rows
