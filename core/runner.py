"""Starts runs, and carries them on from their last finished step."""

import asyncio
import itertools
import uuid
from collections.abc import Mapping
from contextlib import suppress
from contextvars import Context as Variables
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command, StateSnapshot

from scoregraph.core import runs
from scoregraph.core.agent import Agent
from scoregraph.core.config import Settings
from scoregraph.core.context import Listener, Scope
from scoregraph.core.db.checkpoints import Checkpoints
from scoregraph.core.db.database import Database, connect
from scoregraph.core.errors import InputError, LostRun, SetupError
from scoregraph.core.lease import LEASE_SECONDS, Lease, has_died
from scoregraph.core.runs import Run
from scoregraph.core.state import Failure, State
from scoregraph.core.storable import storable


async def start(
    agent: Agent[Any],
    given: str | Mapping[str, Any] | State,
    settings: Settings,
    *,
    thread: str | None = None,
    run_id: str | None = None,
    tenant: str = "default",
    user: str | None = None,
    origin: dict[str, Any],
    tools: tuple[Any, ...] = (),
    listener: Listener | None = None,
) -> Run:
    agent._graph  # noqa: B018 - wiring mistakes come to light before anything is stored
    fields = await agent._admit(given, settings)
    run_id = uuid.uuid4().hex[:12] if run_id is None else run_id
    database = await connect(settings)
    thread = run_id if thread is None else thread
    run = await runs.create(database, run_id, thread, agent.name, origin, fields, tenant, user)
    if run.status == "failed":
        return run
    return await carry_on(agent, run, settings, tools=tools, listener=listener)


async def carry_on(
    agent: Agent[Any],
    run: Run,
    settings: Settings,
    *,
    answer: Any = None,
    tools: tuple[Any, ...] = (),
    patient: bool = False,
    listener: Listener | None = None,
) -> Run:
    """Take the run over and drive it until it ends or waits.

    If `patient`, a live owner is waited for.
    """
    if run.agent != agent.name:
        raise InputError(f"Run {run.run_id} belongs to agent {run.agent}, not {agent.name}.")
    asked = [wait["id"] for wait in run.waiting if wait["kind"] == "question"]
    if answer is not None and not (asked and run.status == "waiting"):
        raise InputError(f"Run {run.run_id} is not waiting for an answer.")
    database = await connect(settings)
    lease = Lease(database, run.run_id)
    if await _take_over(database, lease, run, patient):
        scope = Scope(
            *(run.run_id, agent._applied(settings), lease, listener, run.tenant, tools, run.origin),
            on_text=getattr(listener, "on_text", None),
            thread=run.thread,
            user=run.user,
        )
        answers = {} if answer is None else {asked[0]: storable(answer)}
        try:
            # A run started from inside another's step must not pass for its subgraph.
            work = _drive(agent, run, scope, lease, answers)
            await asyncio.create_task(work, context=Variables())
        except LostRun:
            pass
        except asyncio.CancelledError:
            with suppress(TimeoutError, SetupError):
                await asyncio.wait_for(lease.release(), 2)
            raise
    return await runs.get(database, run.run_id)


async def last_values(run: Run, settings: Settings) -> dict[str, Any]:
    """The run's state at its last checkpoint, even if its thread has gone on since."""
    database = await connect(settings)
    saver = Checkpoints(database, settings, Lease(database, run.run_id))
    config: RunnableConfig = {"configurable": {"thread_id": run.thread, "checkpoint_ns": ""}}
    async for saved in saver.alist(config, filter={"run": run.run_id}, limit=1):
        values = saved.checkpoint["channel_values"]
        return {
            name: value for name, value in values.items() if name.isidentifier() and name[0] != "_"
        }
    return run.input


async def _take_over(database: Database, lease: Lease, run: Run, patient: bool) -> bool:
    """False if the run has ended. A silent owner is waited out."""
    first = run
    for _ in itertools.count() if patient else range(4 * (LEASE_SECONDS + 3)):
        if await lease.claim(run.owner if run.owner and has_died(run.owner) else None):
            return True
        run = await runs.get(database, run.run_id)
        if run.status not in ("running", "waiting"):
            return False
        beats = run.owner and run.owner == first.owner and run.lease_until != first.lease_until
        if beats and not patient:
            break
        first = first if run.owner == first.owner else run
        await asyncio.sleep(0.25)
    raise InputError(f"Run {run.run_id} is going on in another process.")


async def _drive(
    agent: Agent[Any], run: Run, scope: Scope, lease: Lease, answers: dict[str, Any]
) -> None:
    graph = agent._graph.copy({"checkpointer": Checkpoints(lease.database, scope.settings, lease)})
    config: RunnableConfig = {
        "configurable": {"thread_id": run.thread},
        "metadata": {"run": run.run_id},
        "recursion_limit": agent._recursion_limit,
    }
    failure = None
    with scope.entered():
        async with lease.kept():
            try:
                given: Any = run.input
                if _is_of(run, await graph.aget_state(config)):
                    given = Command(resume=answers) if answers else None
                await graph.ainvoke(given, config, durability="sync")
            except LostRun:
                raise
            except Exception as error:
                failure = Failure.of(error)
            snapshot = await graph.aget_state(config)
    state = None
    if _is_of(run, snapshot):
        try:
            state = agent.state.model_validate(snapshot.values)
        except ValueError as error:
            failure = failure or Failure.of(error)
    interrupts = () if failure else snapshot.interrupts
    await runs.settle(lease, runs.outcome(agent, state, interrupts, failure), agent, scope.settings)


def _is_of(run: Run, snapshot: StateSnapshot) -> bool:
    """False if the run has no checkpoint yet, and the thread's state is its last run's."""
    return bool(snapshot.values.get("trail", {}).get("run_id") == run.run_id)
