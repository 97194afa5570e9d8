"""The served graphs on the service's checkpoints, and their states as clients see them."""

from typing import Annotated, Any

from fastapi import HTTPException
from langchain_core.runnables import RunnableConfig
from langgraph.types import Interrupt, StateSnapshot
from pydantic import BaseModel, Field

from scoregraph.app.service.request_context import RequestContext
from scoregraph.core.agent import Agent, spec_of
from scoregraph.core.db.checkpoints import Checkpoints
from scoregraph.core.runtime import snapshots
from scoregraph.core.runtime.compiler import graph_of
from scoregraph.core.runtime.streaming import as_plain

CheckpointId = Annotated[str, Field(pattern=r"^[\w-]{1,100}$")]


class Checkpoint(BaseModel):
    """A checkpoint's address. The thread that a client names in it is ignored."""

    checkpoint_id: CheckpointId | None = None
    checkpoint_ns: str | None = Field(default=None, pattern=r"^[^\x00]{0,2000}$")

    def config(self, thread: str) -> RunnableConfig:
        named = {"checkpoint_id": self.checkpoint_id} if self.checkpoint_id else {}
        place = {"thread_id": thread, "checkpoint_ns": self.checkpoint_ns or "", **named}
        return {"configurable": place}


class AtCheckpoint(BaseModel):
    checkpoint: Checkpoint | None = None
    checkpoint_id: CheckpointId | None = None

    @property
    def place(self) -> Checkpoint:
        given = self.checkpoint or Checkpoint()
        return given.model_copy(update={"checkpoint_id": given.checkpoint_id or self.checkpoint_id})


def served(context: RequestContext, name: str) -> Agent[Any]:
    if name not in context.service.agents:
        names = ", ".join(context.service.agents)
        raise HTTPException(404, f"There is no such assistant. Name one of {names}.")
    return context.service.agents[name][0]


def stored_graph(context: RequestContext, name: str) -> Any:
    saver = Checkpoints(context.database, context.service.settings, is_host=False)
    return graph_of(spec_of(served(context, name))).copy({"checkpointer": saver})


async def snapshot_at(
    graph: Any, thread: str, place: Checkpoint, subgraphs: bool = False
) -> StateSnapshot:
    """Return the state at a checkpoint, by default the latest. Raises 404 if it is not stored."""
    try:
        snapshot = await snapshots.read(graph, place.config(thread), subgraphs)
    except ValueError:
        if not place.checkpoint_ns:
            raise
        raise HTTPException(404, "There is no such subgraph.") from None
    if place.checkpoint_id and not snapshot.created_at:
        raise HTTPException(404, "The thread has no such checkpoint.")
    return snapshot


def run_of(snapshot: StateSnapshot) -> str | None:
    """The id of the run that stored a checkpoint."""
    metadata: Any = snapshot.metadata or {}
    trail = snapshot.values.get("trail") if isinstance(snapshot.values, dict) else None
    return metadata.get("run") or (trail.get("run_id") if isinstance(trail, dict) else None)


def interrupt_view(pause: Interrupt[Any]) -> dict[str, Any]:
    return {k: v for k, v in as_plain(pause).items() if v is not None or k == "value"}


def refuse_unsupported(body: BaseModel, *names: str) -> None:
    if given := [name for name in names if getattr(body, name)]:
        raise HTTPException(422, f"`{given[0]}` is not supported.")
