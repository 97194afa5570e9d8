"""Starts runs, and resumes them from their last finished step."""

import asyncio
import itertools
import uuid
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from contextvars import copy_context
from datetime import datetime
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl
from langgraph.types import Command

from scoregraph.core.base import tracing
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError, LostRun, SetupError
from scoregraph.core.base.secrets import Holder, held_by, register_environment
from scoregraph.core.base.storable import storable
from scoregraph.core.db import runs
from scoregraph.core.db.checkpoints import Checkpoints
from scoregraph.core.db.database import Database, connect
from scoregraph.core.db.lease import LEASE_SECONDS, Lease, has_died
from scoregraph.core.db.runs import Run
from scoregraph.core.runtime import timers
from scoregraph.core.runtime.compiler import graph_of
from scoregraph.core.runtime.completion import finalize, outcome, waiting_entries
from scoregraph.core.runtime.context import current_context
from scoregraph.core.runtime.execution import current_execution
from scoregraph.core.runtime.journal import Journal
from scoregraph.core.runtime.recovery import belongs_to, check_resumable, rewind_if_failed
from scoregraph.core.runtime.scope import NO_OBJECTS, Listener, RunObjects, Scope, current_scope
from scoregraph.core.runtime.spec import AgentSpec, last_node
from scoregraph.core.runtime.tokens import token_listener
from scoregraph.core.runtime.undoing import has_begun_undoing, undo_writes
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
        ended = await _run_as_owner(
            agent, run, settings, lease, tools, objects, None, listener, None
        )
        return ended or await runs.get(database, run_id)
    if run.status == "failed":
        return run
    return await resume(
        agent,
        run,
        settings,
        tools=tools,
        objects=objects,
        wait_for_owner="parent" in origin,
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
    if answer is not None:
        question = await runs.question_to_answer(database, run, question)
    await check_resumable(agent, run, settings, objects)
    objects = await agent.with_defaults(objects)
    if run.status == "cancelled":
        return await undo_cancelled(agent, run, settings, tools, objects)
    lease = Lease(database, run.run_id)
    ended = None
    if await _take_over(database, lease, run, wait_for_owner):
        answers = lease.reply if answer is None else {str(question): storable(answer), "by": by}
        if by and answer is None:
            await Scope(run.run_id, settings, lease, listener).record(
                "resume", run.agent, None, by=by
            )
        ended = await _run_as_owner(
            agent, run, settings, lease, tools, objects, answers, listener, None
        )
    return ended or await runs.get(database, run.run_id)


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
    ended = await _run_as_owner(
        agent, run, settings, lease, tools, objects, lease.reply, None, control
    )
    return ended or await runs.get(lease.database, run.run_id)


async def undo_cancelled(
    agent: AgentSpec[Any], run: Run, settings: Settings, tools: tuple[Any, ...], objects: RunObjects
) -> Run:
    """Undo a cancelled run's writes. The ledger keeps two callers from undoing one twice."""
    if not agent.undo_on_failure:
        return run
    database = await connect(settings)
    scope = _scope(agent, run, settings, None, tools, await agent.with_defaults(objects), None)
    report = await _apart(undo_writes(agent.name, scope, database))
    return await runs.store_undone(database, run.run_id, report)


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
            fields = {k: v for k, v in values.items() if k.isidentifier() and k[0] != "_"}
            found.setdefault(trail["usage"]["steps"], fields)
    return found


async def _run_as_owner(
    agent: AgentSpec[Any],
    run: Run,
    settings: Settings,
    lease: Lease,
    tools: tuple[Any, ...],
    objects: RunObjects,
    answers: dict[str, Any] | None,
    listener: Listener | None,
    control: RunControl | None,
) -> Run | None:
    """Execute a run whose lease is held. Returns None if the run was lost or drained."""
    saver = Checkpoints(lease.database, settings, lease)
    saver.is_empty = lease.is_new
    scope = _scope(agent, run, settings, lease, tools, objects, listener)
    try:
        return await _apart(_drive(agent, run, scope, lease, saver, answers or {}, control))
    except (LostRun, GraphDrained):
        await lease.release()
    except asyncio.CancelledError:
        with suppress(TimeoutError, SetupError):
            await asyncio.wait_for(lease.release(), 2)
        raise
    return None


def _scope(
    agent: AgentSpec[Any],
    run: Run,
    settings: Settings,
    lease: Lease | None,
    tools: tuple[Any, ...],
    objects: RunObjects,
    listener: Listener | None,
) -> Scope:
    return Scope(
        *(run.run_id, agent.apply_model(settings), lease, listener, run.tenant, tools, run.origin),
        on_text=getattr(listener, "on_text", None),
        thread=run.thread,
        user=run.user,
        journal=Journal(is_loaded=bool(lease and (lease.is_first_owner or lease.is_new))),
        objects=objects,
        plugins=agent.plugins,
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
    agent: AgentSpec[Any],
    run: Run,
    scope: Scope,
    lease: Lease,
    saver: Checkpoints,
    answers: dict[str, Any],
    control: RunControl | None,
) -> Run | None:
    graph = graph_of(agent).copy({"checkpointer": saver})
    config: RunnableConfig = {
        "configurable": {"thread_id": run.thread},
        "metadata": {"run": run.run_id},
        "recursion_limit": agent.recursion_limit,
    }
    failure, values = None, dict[str, Any]()
    with scope.activate(), tracing.span(scope.settings, f"run {agent.name}", run_id=run.run_id):
        async with lease.heartbeat():
            try:
                if (at := run.origin.get("at")) and datetime.fromisoformat(at) > await timers.now(
                    scope
                ):
                    interrupts = [timers.timer_interrupt(run.run_id, at)]
                elif agent.undo_on_failure and await has_begun_undoing(lease.database, run.run_id):
                    values, interrupts = (await graph.aget_state(config)).values, []
                else:
                    given = await _graph_input(agent, graph, config, run, scope, answers)
                    values, interrupts = await _stream_to_end(graph, given, config, control)
            except (LostRun, GraphDrained):
                raise
            except Exception as error:
                failure, interrupts = Failure.of(error), []
                values = (await graph.aget_state(config)).values
        if tokens := token_listener.get():
            await tokens.flush()
        state = None
        if belongs_to(run, values):
            try:
                state = agent.state.model_validate(values)
            except ValueError as error:
                failure, interrupts = failure or Failure.of(error), []
        result = outcome(agent, state, interrupts, failure)
        if agent.undo_on_failure and state and state.trail.failure and not interrupts:
            async with lease.heartbeat():
                result.undone = await undo_writes(agent.name, scope, lease.database)
        return await finalize(lease, result, agent, scope.settings)


async def _stream_to_end(
    graph: Any, given: Any, config: RunnableConfig, control: RunControl | None
) -> tuple[dict[str, Any], Any]:
    """Return the last state and the interrupts. `ainvoke` would also collect each step's update."""
    values, interrupts = {}, []
    options = {"stream_mode": "values", "durability": "sync", "control": control}
    async for values in graph.astream(given, config, **options):
        interrupts += values.pop("__interrupt__", ())
    return values, interrupts


async def _graph_input(
    agent: AgentSpec[Any],
    graph: Any,
    config: RunnableConfig,
    run: Run,
    scope: Scope,
    answers: dict[str, Any],
) -> Any:
    """Return the input that makes the graph start or resume the run.

    `answers` has an answer for each question's id, and under "by" who gave them.
    """
    saved = await graph.checkpointer.aget_tuple(config)
    if saved and belongs_to(run, saved.checkpoint["channel_values"]):
        await rewind_if_failed(agent, graph, config, run, saved.checkpoint)
        by, answers = answers.get("by"), {id: text for id, text in answers.items() if id != "by"}
        pauses = (await graph.aget_state(config)).interrupts if answers else ()
        asked = {w["id"]: w.get("question") for pause in pauses for w in waiting_entries(pause)}
        for id, answer in answers.items():
            await scope.journal.load(graph.checkpointer.database, run.run_id)
            about = {"question": id, "asked": asked.get(id)}
            await scope.record("answer", run.agent, None, answer=answer, by=by, **about)
        if answers and scope.lease and scope.lease.reply:
            # Clear it with the next write, or after a crash it would answer a later question too.
            clear_reply = "UPDATE scoregraph.runs SET reply = NULL WHERE id = %s"
            scope.lease.extra_statements = [(clear_reply, (run.run_id,))]
        return Command(resume=answers) if answers else None
    if not (forked := run.origin.get("fork")):
        return run.input
    if last := last_node(Trail(**forked["trail"])):
        await graph.aupdate_state(config, forked, as_node=last)
        return None
    return {name: value for name, value in forked.items() if name != "trail"}
