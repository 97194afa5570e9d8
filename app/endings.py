"""Finishes what a run's ending has left to do: undoing the writes of its tree."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import scoregraph.tools.guard  # noqa: F401 - it does the undoing
from scoregraph.app import agents, tool_loading
from scoregraph.core.agent import Agent, spec_of
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError
from scoregraph.core.db import endings
from scoregraph.core.db.database import connect
from scoregraph.core.db.runs import Run
from scoregraph.core.runtime import runner, undoing
from scoregraph.core.runtime.scope import RunObjects
from scoregraph.core.runtime.spec import AgentSpec


def undoes(run: Run) -> bool:
    """Whether the run's own agent, or one that is running within it, undoes its writes."""
    return "undo" in run.origin or bool(run.undo_within)


async def undo(
    run: Run,
    settings: Settings,
    agent: Agent[Any] | None = None,
    tools: Iterable[Any] | None = None,
    deps: Any = None,
) -> Run:
    """Undo what is left to undo of a failed or cancelled run's tree, and return the run.

    If its agent can't be found, the tools that this process knows are still undone.
    """
    if not any(map(undoes, await endings.tree(await connect(settings), run.run_id))):
        return run
    given: tuple[Any, ...] = ()
    with suppress(InputError):
        agent, given = await in_thread(tool_loading.agent_and_tools, run, agent, tools)
    spec = spec_of(agent) if agent else None
    return await runner.undo_ended(spec, run, settings, given, RunObjects(deps))


async def undoer_of(run: Run, settings: Settings) -> Run:
    """The run whose ending undoes this one's writes: the topmost that it works for, or itself."""
    line = await endings.lineage(await connect(settings), run.run_id)
    ended = (each for each in line if each.undoing and each.status in ("failed", "cancelled"))
    return next(ended, run)


def _load(run: Run) -> AgentSpec[Any]:
    tool_loading.find(run.origin.get("tools", ()))
    if "agent" not in run.origin:
        raise InputError(f"Agent {run.agent} is not a variable at the top level of a file.")
    return spec_of(agents.find(run.origin))


undoing.agent_loaders.append(_load)
