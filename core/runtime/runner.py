"""Starts runs, and resumes them from their last finished step."""

import asyncio
import itertools
import uuid
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from contextvars import copy_context
from dataclasses import replace
from datetime import datetime
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.constants import START
from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl

from scoregraph.core.base import tracing
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import CodeChanged, InputError, LostRun, SetupError
from scoregraph.core.base.secrets import Holder, held_by, register_environment
from scoregraph.core.db import answers, branching, endings, legs, runs, signals
from scoregraph.core.db.checkpoints import Checkpoints
from scoregraph.core.db.database import Database, connect
from scoregraph.core.db.langgraph_internals import erase_old_resume
from scoregraph.core.db.lease import LEASE_SECONDS, Lease, has_died
from scoregraph.core.db.runs import Outcome, Run
from scoregraph.core.runtime import commands, plain, snapshots, streaming, timers, upgrading
from scoregraph.core.runtime.compiler import graph_of
from scoregraph.core.runtime.completion import finalize, outcome
from scoregraph.core.runtime.context import current_context
from scoregraph.core.runtime.execution import current_execution
from scoregraph.core.runtime.journal import Journal
from scoregraph.core.runtime.recovery import belongs_to, check_resumable, rewind_if_failed
from scoregraph.core.runtime.scope import NO_OBJECTS, Listener, RunObjects, Scope, current_scope
from scoregraph.core.runtime.spec import AgentSpec
from scoregraph.core.runtime.tokens import token_listener
from scoregraph.core.runtime.undoing import undo_tree
from scoregraph.core.steps.state import Failure, State, Trail

T = TypeVar("T")


async def start(
    agent: AgentSpec[Any],
    given: str | Mapping[str, Any] | State,
    settings: Settings,
    *,
    thread: str | None = None,
    run_id: str | None = None,
    tenant: str = "default",
    user: str | None = None,
    origin: dict[str, Any],
    tools: tuple[Any, ...] = (),
    objects: RunObjects = NO_OBJECTS,
    listener: Listener | None = None,
) -> Run:
    """Create a run and execute it. If `run_id` exists already, resume or return that run."""
    graph_of(agent)  # raise wiring mistakes before anything is stored
    is_new = run_id is None and thread is None
    run_id = uuid.uuid4().hex[:12] if run_id is None else run_id
    thread = run_id if thread is None else thread
    register_environment()
    with held_by(Holder(tenant, user, thread)):
        fields = await agent.prepare_input(given, settings)
    database = await connect(settings)
    needs = [name for name in objects.names if name != "deps" or not agent.deps]
    origin = {**agent.marks(origin), **({"needs": needs} if needs else {})}
    lease, objects = Lease(database, run_id), await agent.with_defaults(objects)
    run = await runs.create(
        database, run_id, thread, agent.name, origin, fields, tenant, user, owner=lease.owner
    )
    if run.owner == lease.owner:
        lease.is_new, lease.is_first_owner = is_new, True
        return await _run_on(
            agent, run, _scope(agent, run, settings, tools, objects, listener), lease
        )
    if "parent" in origin and run.status == "cancelled":
        run = await endings.revive(database, run)
    if "parent" in origin and run.status == "succeeded" and run.undoing:
        raise InputError(f"The writes of run {run_id} have been undone. Use a new run id.")
    if run.status == "failed":
        return run
    is_child = "parent" in origin
    return await resume(
        agent,
        run,
        settings,
        tools=tools,
        objects=objects,
        wait_for_owner=is_child,
        listener=listener,
    )


async def resume(
    agent: AgentSpec[Any],
    run: Run,
    settings: Settings,
    *,
    answer: Any = None,
    question: str | None = None,
    by: str | None = None,
    tools: tuple[Any, ...] = (),
    objects: RunObjects = NO_OBJECTS,
    wait_for_owner: bool = False,
    listener: Listener | None = None,
) -> Run:
    """Take over the run, and execute it until it ends or waits.

    If another process is running it, this raises InputError or, with `wait_for_owner`, waits.
    `by` is the person who asked for this, to be logged.
    """
    if run.agent != agent.name:
        raise InputError(f"Run {run.run_id} belongs to agent {run.agent}, not {agent.name}.")
    register_environment()
    database = await connect(settings)
    await check_resumable(agent, run, settings, objects)
    objects = await agent.with_defaults(objects)
    if answer is not None:
        event = await answers.store(database, run, question, answer, by, queued=False)
        if listener:
            listener(event)
    elif run.status == "cancelled":
        return await undo_ended(agent, run, settings, tools, objects)
    lease = Lease(database, run.run_id)
    if not await _take_over(database, lease, run, wait_for_owner or answer is not None):
        return await runs.get(database, run.run_id)
    scope = _scope(agent, run, settings, tools, objects, listener)
    if by and answer is None:
        await replace(scope, lease=lease).record("resume", run.agent, None, by=by)
    return await _run_on(agent, run, scope, lease)


async def resume_if_free(
    agent: AgentSpec[Any], run: Run, settings: Settings, tools: tuple[Any, ...], control: RunControl
) -> Run | None:
    """Resume a run for a worker, or return None at once if it can't be claimed.

    `control` lets the worker drain the run.
    """
    register_environment()
    if run.status != "queued":
        await check_resumable(agent, run, settings, NO_OBJECTS)
    objects = await agent.with_defaults(NO_OBJECTS)
    lease = Lease(await connect(settings), run.run_id)
    if not await lease.claim(
        run.owner if run.owner and has_died(run.owner) else None, include_stopped=False
    ):
        return None
    scope = _scope(agent, run, settings, tools, objects, None)
    ended = await _run_as_owner(agent, run, scope, lease, control)
    is_in_the_way = ended and ended.status == "waiting" and legs.current(run)
    if is_in_the_way and await legs.make_way(lease.database, run.thread):
        return await undo_ended(agent, run, settings, tools, objects)
    return ended or await runs.get(lease.database, run.run_id)


async def undo_ended(
    agent: AgentSpec[Any] | None,
    run: Run,
    settings: Settings,
    tools: tuple[Any, ...],
    objects: RunObjects,
) -> Run:
    """Undo the tree of a run that nobody owns. The ledger keeps two callers from undoing twice."""
    database = await connect(settings)
    objects = await agent.with_defaults(objects) if agent else objects
    await _apart(undo_tree(_scope(agent, run, settings, tools, objects, None), database))
    return await runs.get(database, run.run_id)


async def last_values(run: Run, settings: Settings) -> dict[str, Any]:
    """Return the run's state at its last checkpoint, even if its thread has had later runs."""
    return next(iter((await states(run, settings, 1)).values()), run.input)


async def states(
    run: Run, settings: Settings, limit: int | None = None
) -> dict[int, dict[str, Any]]:
    """Return the run's stored states, keyed by the number of steps taken, the latest first."""
    database, found = await connect(settings), dict[int, dict[str, Any]]()
    saver = Checkpoints(database, settings, Lease(database, run.run_id))
    config: RunnableConfig = {"configurable": {"thread_id": run.thread, "checkpoint_ns": ""}}
    async for saved in saver.alist(config, filter={"run": run.run_id}, limit=limit):
        values = saved.checkpoint["channel_values"]
        if (trail := values.get("trail", {})).get("run_id") == run.run_id:
            found.setdefault(trail["usage"]["steps"], upgrading.fields_of(values))
    return found


async def _run_on(agent: AgentSpec[Any], run: Run, scope: Scope, lease: Lease) -> Run:
    """Execute a run, and go on if a signal came while it was beginning to wait for it."""
    database = lease.database
    while now := await _run_as_owner(agent, run, scope, lease, None):
        if not await signals.has_arrived(database, now):
            return now
        if not await (lease := Lease(database, run.run_id)).claim():
            break
    return await runs.get(database, run.run_id)


async def _run_as_owner(
    agent: AgentSpec[Any], run: Run, scope: Scope, lease: Lease, control: RunControl | None
) -> Run | None:
    """Execute a run whose lease is held. Returns None if it was lost, drained or refused."""
    scope = replace(
        scope, lease=lease, journal=Journal(lease.is_first_owner or lease.is_new, lease)
    )
    try:
        return await _apart(_drive(agent, run, scope, lease, control))
    except CodeChanged as error:
        with suppress(LostRun):
            await lease.write(runs.hold_statement(run.run_id, lease.owner, str(error), False))
    except (LostRun, GraphDrained):
        await lease.release()
    except asyncio.CancelledError:
        with suppress(TimeoutError, SetupError):
            await asyncio.wait_for(lease.release(), 2)
        raise
    return None


def _scope(
    agent: AgentSpec[Any] | None,
    run: Run,
    settings: Settings,
    tools: tuple[Any, ...],
    objects: RunObjects,
    listener: Listener | None,
) -> Scope:
    settings = agent.apply_model(settings) if agent else settings
    return Scope(
        *(run.run_id, settings, None, listener, run.tenant, tools, run.origin),
        on_text=getattr(listener, "on_text", None),
        thread=run.thread,
        user=run.user,
        objects=objects,
        plugins=agent.plugins if agent else (),
    )


def _apart(work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
    """Start a task with the caller's context variables, but outside any step that it is in."""
    variables = copy_context()
    for variable in (var_child_runnable_config, current_context, current_execution, current_scope):
        variables.run(variable.set, None)
    return asyncio.create_task(work, context=variables)


async def _take_over(database: Database, lease: Lease, run: Run, wait_for_owner: bool) -> bool:
    """Claim the run, waiting for a stale lease to expire. Returns False if the run has ended."""
    first = run
    for _ in itertools.count() if wait_for_owner else range(4 * (LEASE_SECONDS + 3)):
        if await lease.claim(run.owner if run.owner and has_died(run.owner) else None):
            return True
        run = await runs.get(database, run.run_id)
        if run.status not in ("queued", "running", "waiting"):
            return False
        renewed = run.owner and run.owner == first.owner and run.lease_until != first.lease_until
        if renewed and not wait_for_owner:
            break
        first = first if run.owner == first.owner else run
        await asyncio.sleep(0.25)
    raise InputError(f"Run {run.run_id} is running in another process.")


async def _drive(
    agent: AgentSpec[Any], run: Run, scope: Scope, lease: Lease, control: RunControl | None
) -> Run | None:
    saver = Checkpoints(lease.database, scope.settings, lease)
    saver.is_empty = lease.is_new and "has_state" not in run.origin
    saver.keeps_inputs, saver.is_plain = "legs" in run.origin, isinstance(agent, plain.GraphSpec)
    graph = graph_of(agent).copy({"checkpointer": saver})
    at = run.origin.get("at")
    with (
        scope.activate(),
        tracing.run_span(scope.settings, run.run_id, agent.name, run.thread) as span,
    ):
        async with lease.heartbeat():
            if at and datetime.fromisoformat(at) > await timers.now(scope):
                result = outcome(agent, None, [timers.timer_interrupt(run.run_id, at)])
            elif isinstance(agent, plain.GraphSpec):
                result = await plain.execute(agent, graph, run, scope, lease, control)
            else:
                result = await _execute(agent, graph, run, scope, lease, control)
        if tokens := token_listener.get():
            await tokens.flush()
        ended = await finalize(scope, result, agent)
        span.fail(ended.error_kind if ended and ended.status == "failed" else None)
        return ended


async def _execute(
    agent: AgentSpec[Any],
    graph: Any,
    run: Run,
    scope: Scope,
    lease: Lease,
    control: RunControl | None,
) -> Outcome:
    config: RunnableConfig = {**streaming.config_of(run), "recursion_limit": agent.recursion_limit}
    failure, state, interrupts = None, None, list[Any]()
    try:
        if lease.is_undoing:
            ended = await runs.get(lease.database, run.run_id)
            why = (ended.ending or {}).get("why") or run.error or "It has been undone."
            failure = Failure(kind=run.error_kind or "error", message=why)
            values = (await snapshots.read(graph, config)).values
        else:
            given, start = await _graph_input(agent, graph, config, run, scope, lease)
            values, interrupts = await streaming.to_end(graph, given, start, run, lease, control)
    except (LostRun, GraphDrained, CodeChanged):
        raise
    except Exception as error:
        failure, values = Failure.of(error), (await snapshots.read(graph, config)).values
    if belongs_to(run, values):
        try:
            state = agent.state.model_validate(values)
        except ValueError as error:
            failure, interrupts = failure or Failure.of(error), []
    return outcome(agent, state, interrupts, failure)


async def _graph_input(
    agent: AgentSpec[Any], graph: Any, config: RunnableConfig, run: Run, scope: Scope, lease: Lease
) -> tuple[Any, RunnableConfig]:
    """Return the input and the config that start or resume the run, with today's code."""
    saver, forked, first = graph.checkpointer, run.origin.get("fork"), config
    saved = await saver.aget_tuple(config)
    if saved and belongs_to(run, saved.checkpoint["channel_values"]):
        await upgrading.rewrite(saver, saved, upgrading.fitted_checkpoint(agent, saved) or {})
        await erase_old_resume(saver, saved)
        await rewind_if_failed(agent, graph, config, run, saved)
        return await commands.of_reply(scope, lease, saved), config
    if not forked and (start := run.origin.get("from")):
        await branching.take_over(lease.database, run)
        first = streaming.at_checkpoint(config, start["checkpoint"])
        if not (saved := await saver.aget_tuple(first)):
            raise InputError("The checkpoint that the run was to start from has been pruned.")
        if start["replays"] and START not in saved.checkpoint["channel_values"]:
            await _branch(agent, graph, first, run, saved)
            return await commands.of_reply(scope, lease, saved), config
    if saved:
        try:
            carried = upgrading.carried_over(agent, saved.checkpoint["channel_values"])
        except CodeChanged as error:  # nothing has run, so there is nothing to keep waiting
            raise InputError(f"The thread can't go on. {error}") from None
        await upgrading.rewrite(saver, saved, carried)
    if not forked:
        return run.input if lease.is_first_owner else upgrading.fitted(agent, run.input), first
    if last := agent.last_node(Trail(**(forked := upgrading.fitted(agent, forked))["trail"])):
        await graph.aupdate_state(config, forked, as_node=last)
        return None, config
    return {name: value for name, value in forked.items() if name != "trail"}, config


async def _branch(
    agent: AgentSpec[Any], graph: Any, config: RunnableConfig, run: Run, saved: CheckpointTuple
) -> None:
    """Add a checkpoint in which the run takes over the state of another run's."""
    values = upgrading.fitted(agent, saved.checkpoint["channel_values"])
    await upgrading.rewrite(graph.checkpointer, saved, values)
    trail = Trail(**{**values["trail"], "run_id": run.run_id, "seen": []})
    update = {"trail": trail.model_dump(mode="json")}
    await graph.aupdate_state(config, update, agent.last_node(trail) or START)
