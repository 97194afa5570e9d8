"""Records runs that another program drives, such as `langgraph dev` or a plain `graph.ainvoke`.

On our checkpointer, such a run gets a row and an audit log, and its lease is claimed for each node.
On any other checkpointer, it runs without being recorded.
"""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, cast

from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, GraphInterrupt

from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import CodeChanged, InputError, LostRun, ScoregraphError
from scoregraph.core.base.secrets import Holder, held_by, register_environment
from scoregraph.core.db import endings, runs
from scoregraph.core.db.checkpoints import hosted_threads
from scoregraph.core.db.lease import Lease, process_name
from scoregraph.core.runtime.completion import finalize, outcome
from scoregraph.core.runtime.journal import Journal
from scoregraph.core.runtime.scope import NO_OBJECTS, Scope, current_scope
from scoregraph.core.runtime.spec import AgentSpec
from scoregraph.core.runtime.undoing import undo_tree
from scoregraph.core.steps.state import Failure, State


async def register(agent: AgentSpec[Any], thread: str, run_id: str, given: Any) -> dict[str, Any]:
    """Validate and return a run's input. On our checkpointer, also create the run's row."""
    host = hosted_threads.get(thread)
    settings = host.settings if host else await in_thread(Settings)
    register_environment()
    with held_by(Holder("default", None, thread or run_id)):
        fields = await agent.prepare_input(given, settings)
    if host:
        origin = agent.marks(await in_thread(agent.origin))
        if graph := _enclosing_node():  # a node's runs may be parallel, so each has its own thread
            thread = f"{thread[:150]}/{hashlib.sha256(graph.encode()).hexdigest()[:16]}"
            origin["nested"] = True
        for old in await endings.supersede(host.database, thread, await in_thread(process_name)):
            objects = await agent.with_defaults(NO_OBJECTS)
            await undo_tree(Scope(old.run_id, settings, objects=objects), host.database)
        await runs.create(host.database, run_id, thread, agent.name, origin, fields)
    return fields


@asynccontextmanager
async def scope_of(agent: AgentSpec[Any], thread: str, state: State) -> AsyncIterator[Scope]:
    """Yield the current scope or, if another program drives the run, one for this node."""
    if scope := current_scope.get():
        yield scope
        return
    register_environment()
    run_id, host = state.trail.run_id, hosted_threads.get(thread)
    objects = await agent.with_defaults(NO_OBJECTS)
    if not host:
        settings = agent.apply_model(await in_thread(Settings))
        scope = Scope(run_id, settings, objects=objects, plugins=agent.plugins)
        with scope.activate(), held_by(Holder("default", None, thread or run_id)):
            yield scope
        return
    lease = Lease(host.database, run_id, await in_thread(process_name))
    if not await lease.claim():
        raise LostRun(f"Run {run_id} has ended, or another process is running it.")
    scope = Scope(
        *(run_id, agent.apply_model(host.settings), lease),
        hosted=state,
        thread=thread,
        journal=Journal(lease=lease),
        objects=objects,
        plugins=agent.plugins,
    )
    try:
        if lease.is_undoing:
            raise InputError(f"Run {run_id} has failed, and its writes have been undone.")
        async with lease.heartbeat():
            with scope.activate():
                yield scope
            await lease.flush()
    except GraphInterrupt as pause:
        await finalize(scope, outcome(agent, state, pause.args[0]), agent)
        raise
    except CodeChanged as error:
        await lease.write(runs.hold_statement(run_id, lease.owner, str(error), keep_waits=True))
        raise
    except (GraphBubbleUp, LostRun):
        raise
    except Exception as error:
        await finalize(scope, outcome(agent, state, failure=Failure.of(error)), agent)
        raise


async def finish(agent: AgentSpec[Any], state: State, scope: Scope) -> None:
    """Store the outcome of a hosted run, if `state` is that of its outermost agent."""
    if scope.lease and scope.hosted is state:
        await finalize(scope, outcome(agent, state), agent)


def shown(error: ScoregraphError) -> ScoregraphError:
    """Return the error as a RuntimeError too: LangGraph's server hides other types' messages."""
    if isinstance(error, RuntimeError):
        return error
    both = type(type(error).__name__, (type(error), RuntimeError), {"__init__": Exception.__init__})
    return cast(ScoregraphError, both(*error.args).with_traceback(error.__traceback__))


def _enclosing_node() -> str:
    """The checkpoint namespace of the node that runs this agent as a subgraph, if one does."""
    return str(get_config()["configurable"]["checkpoint_ns"]).rpartition("|")[0]
