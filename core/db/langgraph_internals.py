"""Every use of a LangGraph API that is not public. Stored checkpoints depend on most of them.

tests/test_langgraph_contract.py checks each one, and pyproject.toml bounds the versions.
"""

from abc import abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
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

Rows = list[dict[str, Any]]


def set_entry(graph: CompiledStateGraph[Any, Any, Any, Any], entry: Runnable[Any, Any]) -> None:
    """Pass a graph's input through `entry` before it is written to the state.

    A node of our own would come too late: the input would be in a checkpoint by then.
    """
    graph.nodes[START].bound = entry


def streams_messages() -> bool:
    """Whether the current graph is being streamed in the `messages` mode."""
    callbacks = (var_child_runnable_config.get() or {}).get("callbacks")
    handlers: Any = getattr(callbacks, "handlers", callbacks) or ()
    return any(isinstance(handler, StreamMessagesHandler) for handler in handlers)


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


def resume_value(interrupt_id: str) -> Any:
    """What the graph was resumed with, for this interrupt or for none in particular, or None."""
    configurable = (var_child_runnable_config.get() or {})["configurable"]
    named = configurable.get("__pregel_resume_map") or {}
    if interrupt_id in named:
        return named[interrupt_id]
    return configurable["__pregel_scratchpad"].get_null_resume(True)


class Subgraphs:
    """The subgraphs of the current node. Each has a number, which names its checkpoints."""

    def __init__(self, configurable: dict[str, Any]) -> None:
        self._configurable = configurable
        self.saver: BaseCheckpointSaver[Any] = configurable["__pregel_checkpointer"]
        self.is_resuming = bool(configurable.get("__pregel_resuming"))

    @classmethod
    def of_current_node(cls) -> "Subgraphs | None":
        """None outside a graph, and in one with no checkpointer."""
        configurable = (var_child_runnable_config.get() or {}).get("configurable", {})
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
