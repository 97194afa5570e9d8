"""Records runs that another program drives, such as `langgraph dev` or a plain `graph.ainvoke`.

On our checkpointer, such a run gets a row and an audit log, and its lease is claimed for each node.
On any other checkpointer, it runs without being recorded, and so it can't undo.
"""

import difflib
import hashlib
import uuid
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, cast

from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, GraphInterrupt

from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import (
    CodeChanged,
    InputError,
    LostRun,
    ScoregraphError,
    WiringError,
)
from scoregraph.core.base.secrets import Holder, held_by, register_environment
from scoregraph.core.db import branching, endings, runs
from scoregraph.core.db.checkpoints import Checkpoints, hosted_checkpoint, hosted_threads
from scoregraph.core.db.langgraph_internals import Subgraphs, read_channel
from scoregraph.core.db.lease import Lease, process_name
from scoregraph.core.runtime.completion import finalize, outcome
from scoregraph.core.runtime.context import current_context
from scoregraph.core.runtime.execution import Execution, current_execution, graph_checkpoint
from scoregraph.core.runtime.journal import Journal
from scoregraph.core.runtime.scope import NO_OBJECTS, Scope, current_scope
from scoregraph.core.runtime.spec import AgentSpec
from scoregraph.core.runtime.undoing import undo_tree
from scoregraph.core.steps.chat import ChatState
from scoregraph.core.steps.state import Failure, State


def without_extras(agent: AgentSpec[Any], given: Any) -> Any:
    """Drop the input's unknown keys, as any graph does. A misspelt field is left to fail."""
    if not isinstance(given, Mapping):
        return given
    fields, is_chat = set(agent.state.model_fields), "messages" in given
    is_echo = isinstance(trail := given.get("trail"), dict) and trail.get("run_id")
    if is_echo and given.get("messages") and issubclass(agent.state, ChatState):
        # A client has sent the last run's whole state back with the new message.
        fields = {*agent.input_fields, "messages"} - {agent.text_field}
    return {
        name: value
        for name, value in given.items()
        if name in fields or (not is_chat and difflib.get_close_matches(str(name), fields, 1, 0.8))
    }


def require_undo(agent: AgentSpec[Any], is_stored: bool) -> None:
    if agent.undo_on_failure and not is_stored:
        raise WiringError(
            f"Agent {agent.name} has undo_on_failure, which needs its run to be recorded. Start it "
            "with `scoregraph.run`, or compile it with `scoregraph.checkpointer()`."
        )


def raises(thread: str) -> bool:
    """Whether a failure must be raised, as a server or an enclosing graph would call it a success.

    Our runner and `within` read the trail. With no thread, the returned state is the only record.
    """
    is_driven = current_context.get() if current_scope.get() else thread
    return bool(is_driven) and not current_execution.get()


async def register(agent: AgentSpec[Any], thread: str, run_id: str, given: Any) -> dict[str, Any]:
    """Validate and return a run's input. On our checkpointer, also create the run's row."""
    host = hosted_threads.get(thread)
    require_undo(agent, is_stored=bool(host))
    settings = host.settings if host else await in_thread(Settings)
    register_environment()
    with held_by(Holder("default", None, thread or run_id)):
        fields = await agent.prepare_input(given, settings)
    if host:
        origin = agent.marks(await in_thread(agent.origin))
        place = hosted_checkpoint(host.database)
        if graph := _enclosing_node():  # a node's runs may be parallel, so each has its own thread
            thread = f"{thread[:150]}/{hashlib.sha256(graph.encode()).hexdigest()[:16]}"
            origin |= {"nested": True, "checkpoint": place and place[1]}
        await _create(agent, host, run_id, thread, origin, fields)
        if not graph:  # the input may have been given at an earlier checkpoint
            last = (read_channel("trail") or {}).get("run_id")
            await branching.inherit(host.database, run_id, last, with_base=False)
        elif place:
            await branching.inherit_in_node(host.database, run_id, *place)
    return fields


async def _create(
    agent: AgentSpec[Any],
    host: Checkpoints,
    run_id: str,
    thread: str,
    origin: dict[str, Any],
    fields: dict[str, Any],
) -> None:
    for old in await endings.supersede(host.database, thread, await in_thread(process_name)):
        objects = await agent.with_defaults(NO_OBJECTS)
        await undo_tree(Scope(old.run_id, host.settings, objects=objects), host.database)
    await runs.create(host.database, run_id, thread, agent.name, origin, fields)


async def _claim(agent: AgentSpec[Any], host: Checkpoints, state: State) -> Lease:
    """Claim the state's run or, if the graph starts from a past run's checkpoint, a new one."""
    database, owner, run_id = host.database, await in_thread(process_name), state.trail.run_id
    if await (lease := Lease(database, run_id, owner)).claim():
        return lease
    if (node := Subgraphs.of_current_node()) and node.is_resuming:
        base = await runs.get(database, run_id)
        (latest,) = await runs.search(database, thread=base.thread, limit=1)
        if base.status == "succeeded" or latest.run_id != run_id:
            # Until a step ends, the state names the old run. So a pause must find this id again.
            new = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{run_id} {graph_checkpoint()}"))
            if latest.run_id != new:
                branching.require_standing(base)
                start = {"checkpoint": graph_checkpoint(), "run": run_id, "replays": True}
                origin = {**base.origin, "from": start}
                await _create(agent, host, new, base.thread, origin, base.input)
            await branching.inherit(database, new, run_id, with_base=True)
            if await (lease := Lease(database, new, owner)).claim():
                state.trail.run_id = new
                return lease
    raise LostRun(f"Run {run_id} has ended, or another process is running it.")


@asynccontextmanager
async def scope_of(agent: AgentSpec[Any], thread: str, state: State) -> AsyncIterator[Scope]:
    """Yield the current scope or, if another program drives the run, one for this node."""
    if scope := current_scope.get():
        if current_execution.get() or not current_context.get():
            yield scope
            return
        # The agent is a node of a plain graph, which may come to it more than once.
        key = hashlib.sha256(_enclosing_node().encode()).hexdigest()[:12]
        with Execution(scope.journal, key).activate():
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
    run_id = (lease := await _claim(agent, host, state)).run_id
    scope = Scope(
        *(run_id, agent.apply_model(host.settings), lease),
        origin={"inherits": run_id} | ({"tuned": lease.tuned} if lease.tuned else {}),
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
