"""Reads a graph's state, also where the graph's own code refuses it.

LangGraph runs reducers and validates the state as it reads. So one bad input or update would make
its thread unreadable.
"""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import StateSnapshot

from scoregraph.core.base.errors import LostRun, SetupError
from scoregraph.core.db.langgraph_internals import pending_nodes


async def read(graph: Any, config: RunnableConfig, subgraphs: bool = False) -> StateSnapshot:
    """Return the state at a checkpoint or, failing that, its values as they are stored."""
    try:
        snapshot: StateSnapshot = await graph.aget_state(config, subgraphs=subgraphs)
    except (LostRun, SetupError):
        raise
    except Exception:
        if not (saved := await graph.checkpointer.aget_tuple(config)):
            raise
        stored = saved.checkpoint["channel_values"]
        return StateSnapshot(
            values={name: stored[name] for name in graph.stream_channels_list if name in stored},
            next=tuple(pending_nodes(saved.checkpoint)),
            config=saved.config,
            metadata=saved.metadata,
            created_at=saved.checkpoint["ts"],
            parent_config=saved.parent_config,
            tasks=(),
            interrupts=(),
        )
    return snapshot


async def history(graph: Any, config: RunnableConfig, **options: Any) -> list[StateSnapshot]:
    """Return the states, the latest first. The options are those of `aget_state_history`."""
    try:
        return [snapshot async for snapshot in graph.aget_state_history(config, **options)]
    except (LostRun, SetupError):
        raise
    except Exception:
        stored = [saved.config async for saved in graph.checkpointer.alist(config, **options)]
        return [await read(graph, each) for each in stored]
