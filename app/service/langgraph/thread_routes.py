"""Threads, their states and their histories."""

import uuid
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException
from langgraph.constants import START
from langgraph.types import StateSnapshot
from pydantic import BaseModel, Field

from scoregraph.app import api
from scoregraph.app.service.langgraph import graphs, threads
from scoregraph.app.service.langgraph.graphs import AtCheckpoint, Checkpoint, CheckpointId
from scoregraph.app.service.langgraph.showing import View
from scoregraph.app.service.langgraph.threads import Thread
from scoregraph.app.service.langgraph.watching import error_view
from scoregraph.app.service.request_context import MaxDepth, Name, Reader, RequestContext, Runner
from scoregraph.core.agent import spec_of
from scoregraph.core.base.errors import InputError, SetupError, describe
from scoregraph.core.base.storable import storable
from scoregraph.core.db import audit, runs
from scoregraph.core.db.checkpoints import Checkpoints
from scoregraph.core.runtime import snapshots
from scoregraph.core.runtime.plain import GraphSpec
from scoregraph.core.runtime.streaming import checkpoint_of
from scoregraph.core.steps.state import dump_state

router = APIRouter(prefix="/threads")
Metadata = Annotated[dict[str, Any] | None, MaxDepth]
_ORDERS = {"thread_id": "id", "state_updated_at": "updated_at"}
_EMPTY = StateSnapshot({}, (), {}, None, None, None, (), ())


class Changes(BaseModel):
    metadata: Metadata = None
    ttl: Any = None


class NewThread(Changes):
    thread_id: Name | None = None
    if_exists: Literal["raise", "do_nothing"] | None = None
    supersteps: Any = None


class Search(threads.Filter):
    metadata: Metadata = None
    limit: int = Field(default=10, ge=1, le=1000)
    offset: int = Field(default=0, ge=0, lt=2**31)
    sort_by: Literal["thread_id", "status", "created_at", "updated_at", "state_updated_at"] = (
        "created_at"
    )
    sort_order: Literal["asc", "desc"] = "desc"
    select: list[str] | None = None
    values: Any = None
    extract: Any = None


class StateQuery(AtCheckpoint):
    subgraphs: bool | None = False


class HistoryQuery(AtCheckpoint):
    limit: int = Field(default=10, ge=1, le=1000)
    before: CheckpointId | Annotated[dict[str, Any], MaxDepth] | None = None
    metadata: Metadata = None


class StateUpdate(AtCheckpoint):
    values: Annotated[Any, MaxDepth] = None
    as_node: str | None = None


@router.post("")
async def create(body: NewThread, context: Runner) -> Any:
    graphs.refuse_unsupported(body, "ttl", "supersteps")
    must_be_new = body.if_exists != "do_nothing"
    if must_be_new and body.thread_id and await threads.find(context, body.thread_id):
        raise HTTPException(409, "That thread exists already.")
    name = body.thread_id or str(uuid.uuid4())
    return await _view(context, await threads.create(context, name, body.metadata or {}))


@router.post("/search")
async def search(body: Search, context: Reader) -> Any:
    graphs.refuse_unsupported(body, "values", "extract")
    order = f"{_ORDERS.get(body.sort_by, body.sort_by)} {body.sort_order}"
    found = await threads.search(context, body, order, body.limit, body.offset)
    with_state = not body.select or bool({"values", "interrupts"} & {*body.select})
    views = [await _view(context, thread, with_state) for thread in found]
    return [{name: view.get(name) for name in body.select or view} for view in views]


@router.post("/count")
async def count(body: Search, context: Reader) -> int:
    graphs.refuse_unsupported(body, "values")
    return await threads.count(context, body)


@router.get("/{thread_id}")
async def read(thread_id: Name, context: Reader) -> Any:
    return await _view(context, await threads.get(context, thread_id))


@router.patch("/{thread_id}")
async def update(thread_id: Name, body: Changes, context: Runner) -> Any:
    graphs.refuse_unsupported(body, "ttl")
    await threads.add_metadata(context, await threads.get(context, thread_id), body.metadata or {})
    return await read(thread_id, context)


@router.delete("/{thread_id}", status_code=204)
async def delete(thread_id: Name, context: Runner) -> None:
    """Cancel the thread's runs, and delete its state. The runs' record stays."""
    thread, settings = await threads.get(context, thread_id), context.service.settings
    for run in await runs.search(context.database, thread=thread.id, limit=2**31):
        if run.status in runs.UNFINISHED or run.run_id == thread.latest_run:
            await api.cancel(run.run_id, by=context.caller.name, settings=settings)
    await Checkpoints(context.database, settings).adelete_thread(thread.id)
    await context.database.fetch(
        """DELETE FROM scoregraph.threads WHERE id = %(id)s;
           DELETE FROM scoregraph.stream_parts
           WHERE run_id IN (SELECT id FROM scoregraph.runs WHERE thread = %(id)s)""",
        {"id": thread.id},
    )


@router.get("/{thread_id}/state")
@router.get("/{thread_id}/state/{checkpoint_id}")
async def read_state(
    thread_id: Name,
    context: Reader,
    checkpoint_id: CheckpointId | None = None,
    subgraphs: bool = False,
) -> Any:
    query = StateQuery(checkpoint_id=checkpoint_id, subgraphs=subgraphs)
    return await query_state(thread_id, query, context)


@router.post("/{thread_id}/state/checkpoint")
async def query_state(thread_id: Name, body: StateQuery, context: Reader) -> Any:
    thread = await threads.get(context, thread_id)
    if not (thread.has_state and thread.graph):
        return await View(context, thread.id, "").state(_EMPTY)
    graph = graphs.stored_graph(context, thread.graph)
    snapshot = await graphs.snapshot_at(graph, thread.id, body.place, bool(body.subgraphs))
    return await (await View.of(context, thread.id, thread.graph)).state(snapshot)


@router.post("/{thread_id}/history")
async def read_history(thread_id: Name, body: HistoryQuery, context: Reader) -> Any:
    thread = await threads.get(context, thread_id)
    if not (thread.has_state and thread.graph):
        return []
    graph, before = graphs.stored_graph(context, thread.graph), body.before
    if body.place.checkpoint_ns:
        await graphs.snapshot_at(graph, thread.id, body.place)
    if isinstance(before, dict):  # a checkpoint, or a config with one
        named = before.get("configurable", before)
        before = str(named.get("checkpoint_id") or "") if isinstance(named, dict) else None
    history = await snapshots.history(
        graph,
        body.place.config(thread.id),
        filter=storable(body.metadata),
        before={"configurable": {"checkpoint_id": storable(before)}} if before else None,
        limit=body.limit,
    )
    view = await View.of(context, thread.id, thread.graph)
    return [await view.state(snapshot) for snapshot in history]


@router.post("/{thread_id}/state")
async def update_state(thread_id: Name, body: StateUpdate, context: Runner) -> Any:
    thread = await threads.get(context, thread_id)
    context.require(to="Editing a state")  # which can set private fields, and step around a review
    if thread.status == "busy":
        raise HTTPException(409, "The thread has a run in progress.")
    if not thread.graph:
        raise HTTPException(400, "The thread has no graph yet. Give it the metadata graph_id.")
    graph = graphs.stored_graph(context, thread.graph)
    spec = spec_of(graphs.served(context, thread.graph))
    base = await graphs.snapshot_at(graph, thread.id, body.place)
    config, values, node = body.place.config(thread.id), body.values, body.as_node
    if run_id := graphs.run_of(base):
        config["metadata"] = {"run": run_id}
    try:
        if not isinstance(spec, GraphSpec):
            if not run_id or not isinstance(values, dict) or "trail" in values:
                raise InputError("An agent's state is edited after a run, and not its trail.")
            state = spec.state.model_validate({**base.values, **storable(values)})
            values = dump_state(state, set(values))
            node = node or spec.last_node(state.trail) or START
        saved = await graph.aupdate_state(config, values, node)
    except SetupError:
        raise
    except Exception as error:  # the graph's own reducers and edges have run
        raise InputError(f"The state can't be updated. {describe(error)}") from None
    if run_id:
        data = {"message": f"{context.caller.name} edited the state.", "update": body.values}
        event = audit.Event(run_id=run_id, kind="note", agent=spec.name, data=data)
        await context.database.transact(audit.insert(event))
    place = checkpoint_of(saved) or {}
    return {"checkpoint": place, "configurable": place, "checkpoint_id": place["checkpoint_id"]}


async def _view(context: RequestContext, thread: Thread, with_state: bool = True) -> dict[str, Any]:
    state, values = _EMPTY, None
    if with_state and thread.has_state and thread.graph in context.service.agents:
        graph = graphs.stored_graph(context, thread.graph)
        state = await graphs.snapshot_at(graph, thread.id, Checkpoint())
        values = await (await View.of(context, thread.id, thread.graph)).values(state)
    failed = thread.status == "error" and await context.run(thread.latest_run or "")
    return {
        **thread.model_dump(
            mode="json", include={"created_at", "updated_at", "metadata", "status"}
        ),
        "thread_id": thread.name,
        "state_updated_at": thread.updated_at,
        "config": {},
        "values": values if state.created_at else None,
        "error": error_view(failed.error, failed.error_kind) if failed else None,
        "interrupts": {
            task.id: list(map(graphs.interrupt_view, task.interrupts))
            for task in state.tasks
            if task.interrupts
        },
    }
