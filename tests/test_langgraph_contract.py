"""What core/db/langgraph_internals.py relies on. If one fails after an upgrade, fix that module."""

import uuid
from typing import Annotated, TypedDict

from langchain_core.runnables import RunnableLambda
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Interrupt, interrupt

import scoregraph as sg
from scoregraph.core.db import langgraph_internals as internals


class Text(TypedDict):
    text: str


def graph_of(state, node, saver):
    return StateGraph(state).add_node("act", node).add_edge(START, "act").compile(saver)


def new_thread():
    return {"configurable": {"thread_id": uuid.uuid4().hex}}


def test_the_entry_changes_the_input_before_it_is_state():
    graph, config = graph_of(Text, lambda state: None, InMemorySaver()), new_thread()
    internals.set_entry(graph, RunnableLambda(lambda given: {"text": given["text"].upper()}))
    graph.invoke({"text": "tea"}, config)
    assert {saved.values.get("text") for saved in graph.get_state_history(config)} == {None, "TEA"}


async def test_the_stock_saver_reads_through_our_connections():
    config = new_thread()
    async with sg.checkpointer() as saver:
        assert saver.conn is None
        graph = graph_of(Text, lambda state: {"text": "long " * 1000}, saver)
        await graph.ainvoke({"text": "short"}, config)
        texts = [saved.values.get("text") async for saved in graph.aget_state_history(config)]
    assert texts == ["long " * 1000, "short", None]


def extend(items, batches):
    return [*items, *(item for batch in batches for item in batch)]


class Log(TypedDict):
    items: Annotated[list[int], DeltaChannel(extend, snapshot_frequency=2)]


async def test_a_delta_channel_comes_back_whole():
    config = new_thread()
    async with sg.checkpointer() as saver:
        graph = graph_of(Log, lambda state: {"items": [0]}, saver)
        for number in (1, 2, 3):
            await graph.ainvoke({"items": [number]}, config)
        assert (await graph.aget_state(config)).values["items"] == [1, 0, 2, 0, 3, 0]


async def test_a_checkpoint_names_its_next_node_and_a_subgraph_takes_its_number():
    saver, config, seen = InMemorySaver(), new_thread(), []
    inner = graph_of(Text, lambda state: {"text": interrupt("?")}, None)

    async def outer(state):
        subgraphs = internals.Subgraphs.of_current_node()
        saved = await subgraphs.latest(7)
        seen.append((subgraphs.is_resuming, saved and saved.checkpoint["channel_values"]["text"]))
        return await inner.ainvoke(state, {"configurable": subgraphs.configurable(7)})

    graph = graph_of(Text, outer, saver)
    await graph.ainvoke({"text": "a"}, config)
    assert internals.pending_nodes(saver.get_tuple(config).checkpoint) == ["act"]
    assert await graph.ainvoke(Command(resume="b"), config) == {"text": "b"}
    assert internals.pending_nodes(saver.get_tuple(config).checkpoint) == []
    assert seen == [(False, None), (True, "a")]


def test_an_interrupt_with_its_own_id_gets_a_named_or_a_plain_resume_value():
    def node(state):
        named, unnamed, _ = internals.resume_values()
        if (value := named.get(id, unnamed)) is None:
            raise GraphInterrupt((Interrupt("?", id=id),))
        return {"text": value}

    id = uuid.uuid4().hex
    for resume in ("b", {id: "b"}):
        graph, config = graph_of(Text, node, InMemorySaver()), new_thread()
        graph.invoke({"text": "a"}, config)
        assert graph.invoke(Command(resume=resume), config) == {"text": "b"}


def test_a_node_at_any_depth_knows_the_stored_checkpoint_of_its_thread():
    def note(state):
        seen.append(internals.outermost_checkpoint())

    seen, config, other = [], new_thread(), new_thread()
    graph = graph_of(Text, graph_of(Text, note, None), InMemorySaver())
    graph.invoke({"text": "a"}, config)
    graph.invoke({"text": "a"}, new_thread(), durability="exit")
    apart = graph_of(Text, note, InMemorySaver())
    graph_of(Text, lambda state: apart.invoke(state, other), InMemorySaver()).invoke(
        {"text": "a"}, new_thread()
    )
    places = [g.get_state(c).parent_config for g, c in ((graph, config), (apart, other))]
    first, last = (
        (p["configurable"]["thread_id"], p["configurable"]["checkpoint_id"]) for p in places
    )
    assert seen == [first, None, last]
