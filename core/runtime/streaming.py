"""Streams a graph to its end, and stores what LangGraph's clients have asked to be sent."""

from collections.abc import AsyncIterator, Iterator
from typing import Any, cast

from langchain_core.messages import BaseMessageChunk, message_chunk_to_message
from langchain_core.runnables import RunnableConfig
from langgraph.constants import TAG_HIDDEN
from langgraph.runtime import RunControl
from langgraph.types import Interrupt
from pydantic_core import to_jsonable_python

from scoregraph.core.db import legs, stream_parts
from scoregraph.core.db.lease import Lease
from scoregraph.core.db.runs import Run

BREAKPOINT = "breakpoint"  # the id of the wait at an `interrupt_before` or `interrupt_after`
_AT_BREAKPOINT = "The graph has stopped at a breakpoint. Any answer lets it go on."
Part = tuple[tuple[str, ...], str, Any]  # a namespace, a mode and its data


def as_plain(value: Any) -> Any:
    """Return a graph's values, with their messages and interrupts, as JSON data."""
    return to_jsonable_python(value, fallback=str, bytes_mode="base64", inf_nan_mode="null")


def config_of(run: Run) -> RunnableConfig:
    """Return the config that a client gave, with the run's own thread and marks."""
    given: Any = (legs.current(run) or {}).get("config", {})
    own = {"configurable": {"thread_id": run.thread}, "metadata": {"run": run.run_id}}
    return cast(RunnableConfig, given | {key: given.get(key, {}) | own[key] for key in own})


def at_checkpoint(config: RunnableConfig, checkpoint: str) -> RunnableConfig:
    place = {"checkpoint_ns": "", "checkpoint_id": checkpoint}
    return {**config, "configurable": {**config["configurable"], **place}}


async def to_end(
    graph: Any,
    given: Any,
    config: RunnableConfig,
    run: Run,
    lease: Lease,
    control: RunControl | None,
    **options: Any,
) -> tuple[Any, list[Interrupt[Any]]]:
    """Return the last state and the interrupts. `ainvoke` would also collect each step's update."""
    leg = legs.current(run) or {}
    sender, values, interrupts = _Sender(leg, lease), dict[str, Any](), list[Interrupt[Any]]()
    options |= {name: leg.get(name) for name in ("interrupt_before", "interrupt_after")}
    may_break = graph.interrupt_before_nodes or graph.interrupt_after_nodes or leg
    modes = {"values", *["updates"] * bool(may_break), *sender.modes}
    options |= {"durability": "sync", "control": control, "subgraphs": bool(leg.get("subgraphs"))}
    try:
        async for namespace, mode, data in _parts(graph, given, config, modes, options):
            sender.send(namespace, mode, data)
            if namespace or mode not in ("values", "updates"):
                continue
            if isinstance(data, dict) and "__interrupt__" in data:
                interrupts += data["__interrupt__"] or [Interrupt(_AT_BREAKPOINT, id=BREAKPOINT)]
                data = {k: v for k, v in data.items() if k != "__interrupt__"} or values
            values = data if mode == "values" else values
    finally:
        sender.writer.secure()
    return values, interrupts


async def _parts(
    graph: Any, given: Any, config: RunnableConfig, modes: set[str], options: dict[str, Any]
) -> AsyncIterator[Part]:
    def named(chunk: Any) -> Any:
        return chunk if options["subgraphs"] else ((), *chunk)

    options = {**options, "stream_mode": sorted(modes - {"events"})}
    if "events" not in modes:
        async for chunk in graph.astream(given, config, **options):
            yield named(chunk)
        return
    async for event in graph.astream_events(given, config, version="v2", **options):
        if event["event"] == "on_chain_stream" and not event["parent_ids"]:
            yield named(event["data"]["chunk"])
        elif TAG_HIDDEN not in event["tags"]:
            yield (), "events", event


class _Sender:
    """Turns a graph's chunks into the server's events, and stores them."""

    def __init__(self, leg: legs.Leg, lease: Lease) -> None:
        self.writer, self._asked = (
            stream_parts.Writer(lease, leg.get("id", "")),
            leg.get("modes", ()),
        )
        self.modes = {mode.removesuffix("-tuple") for mode in self._asked}
        self._messages: dict[str, Any] = {}

    def send(self, namespace: tuple[str, ...], mode: str, data: Any) -> None:
        for event, payload in self._events(mode, data) if mode in self.modes else ():
            self.writer.add("|".join((event, *namespace)), as_plain(payload))
        if mode == "updates" or mode == "values":  # a step that has its checkpoint won't run again
            self.writer.secure()

    def _events(self, mode: str, data: Any) -> Iterator[tuple[str, Any]]:
        if mode == "debug" and data["type"] == "checkpoint":
            places = {"checkpoint": "config", "parent_checkpoint": "parent_config"}
            payload = data["payload"]
            added = {name: checkpoint_of(payload[config]) for name, config in places.items()}
            data = {**data, "payload": {**payload, **added}}
        if mode != "messages" or "messages-tuple" in self._asked:
            yield mode, data
            return
        message, metadata = data
        if (so_far := self._messages.get(message.id)) is None:
            yield "messages/metadata", {message.id: {"metadata": metadata}}
        is_chunk = isinstance(message, BaseMessageChunk)
        whole = so_far + message if is_chunk and isinstance(so_far, BaseMessageChunk) else message
        self._messages[message.id] = whole
        yield f"messages/{'partial' if is_chunk else 'complete'}", [message_chunk_to_message(whole)]


def checkpoint_of(config: RunnableConfig | None) -> dict[str, Any] | None:
    """Return a checkpoint's address as a client knows it: the thread has no tenant's prefix."""
    if not (given := (config or {}).get("configurable")):
        return None
    names = ("checkpoint_id", "checkpoint_ns", "checkpoint_map")
    place = {name: given[name] for name in names if name in given}
    return {**place, "thread_id": given["thread_id"].rpartition("/")[2]}
