"""Turns a client's request for a run into a new run of ours, or the next leg of one that waits."""

import asyncio
import uuid
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from fastapi import HTTPException
from langgraph.types import StateSnapshot, StreamMode
from pydantic import BaseModel, Field

from scoregraph.app import api, canary, endings
from scoregraph.app.service import queue
from scoregraph.app.service.langgraph import answering, graphs, threads
from scoregraph.app.service.langgraph.graphs import Checkpoint
from scoregraph.app.service.langgraph.threads import Thread
from scoregraph.app.service.langgraph.watching import ClientRun, legs_of, status_of
from scoregraph.app.service.request_context import MaxDepth, RequestContext
from scoregraph.core.agent import spec_of
from scoregraph.core.base.errors import InputError
from scoregraph.core.base.storable import storable
from scoregraph.core.db import branching, legs, runs
from scoregraph.core.db.legs import Leg
from scoregraph.core.db.runs import Run
from scoregraph.core.runtime.hosting import without_extras
from scoregraph.core.runtime.plain import ROOT, GraphSpec

Mode = StreamMode | Literal["messages-tuple", "events"]
Fields = Annotated[dict[str, Any], MaxDepth]
Nodes = Literal["*"] | list[str] | None
_SETTLE_SECONDS = 10
_RESERVED = {"run", "agent", "source", "step", "parents", "thread_id", "limits"}


class Config(BaseModel):
    configurable: Fields | None = None
    metadata: Fields | None = None
    tags: list[str] | None = None
    recursion_limit: int | None = Field(default=None, ge=1)


class NewRun(graphs.AtCheckpoint):
    assistant_id: str
    input: Annotated[Any, MaxDepth] = None
    command: answering.Command | None = None
    config: Config | None = None
    context: Fields | None = None
    metadata: Fields | None = None
    stream_mode: list[Mode] | Mode | None = None
    stream_subgraphs: bool | None = None
    interrupt_before: Nodes = None
    interrupt_after: Nodes = None
    multitask_strategy: Literal["enqueue", "reject", "interrupt"] | None = None
    if_not_exists: Literal["create", "reject"] | None = None
    on_disconnect: Literal["cancel", "continue"] | None = None
    on_completion: Literal["delete", "keep"] | None = None
    after_seconds: float | None = Field(default=None, ge=0, le=10**9)
    webhook: Any = None


class Starter:
    """One request for a run. With `streams`, the run stores the events that it asks for."""

    def __init__(self, context: RequestContext, body: NewRun, streams: bool) -> None:
        graphs.refuse_unsupported(body, "webhook")
        self._context, self._body, self._streams = context, body, streams
        self._agent = graphs.served(context, body.assistant_id)
        self._is_plain = isinstance(spec_of(self._agent), GraphSpec)
        self._command, self._id = body.command or answering.Command(), str(uuid.uuid4())
        in_config = ((body.config or Config()).configurable or {}).get("checkpoint_id")
        self._checkpoint = body.place.checkpoint_id or (
            in_config if isinstance(in_config, str) else None
        )
        if body.place.checkpoint_ns:
            raise InputError("A run can start only from a checkpoint of the outermost graph.")
        if body.input is not None and body.command and body.command.model_fields_set:
            raise InputError("Give an input or a command, not both.")
        if self._command.edits and not self._is_plain:
            raise InputError("An agent's scorers choose its steps, so its command can only resume.")
        if self._command.edits:
            context.require(to="Editing a state")

    async def start(self, thread_name: str | None) -> ClientRun:
        if self._body.input is not None or not thread_name:
            return await self._start_with_input(thread_name)
        self._context.require("runner", "approver")
        thread = await threads.get(self._context, thread_name)
        seen, was_busy = await threads.shown(self._context, thread), thread.status == "busy"
        thread = await self._settled(thread)
        if not thread.has_state and not thread.latest_run:
            raise InputError("The thread has no state, so the run needs an input.")
        head = await self._snapshot(thread, None)
        run = await self._context.run(thread.latest_run) if thread.latest_run else None
        if run and self._is_stopped_at(run, head):
            answering.require_seen(self._command, run, head, seen, was_busy)
            return await self._go_on(thread, run, head)
        if self._command.resumes:
            raise HTTPException(409, "Nothing waits for an answer there. It may have been given.")
        self._context.require("runner")
        base = await self._snapshot(thread, self._checkpoint) if self._checkpoint else head
        owner = await self._context.run(run_id) if (run_id := graphs.run_of(base)) else None
        if not base.created_at or not (owner or self._is_plain):
            raise InputError("There is no run to go on with, so this one needs an input.")
        if owner and (base.metadata or {}).get("source") != "input":
            branching.require_standing(owner)
        start = self._start_at(base) | {"replays": True, "command": self._command.edits}
        return await self._create(thread, owner.input if owner else {}, {"from": start})

    async def _start_with_input(self, thread_name: str | None) -> ClientRun:
        context, body, spec = self._context, self._body, spec_of(self._agent)
        self._context.require("runner")
        if body.input is None:
            raise InputError("A run with no thread needs an input.")
        if self._is_plain:
            given = body.input if isinstance(body.input, dict) else {ROOT: body.input}
            fields = await spec.prepare_input(given, context.service.settings)
        elif isinstance(body.input, dict | str):
            fields = await context.validate_input(self._agent, without_extras(spec, body.input))
        else:
            raise InputError(f"The input of agent {spec.name} is an object.")
        thread = await self._thread(thread_name)
        if thread and thread.status == "busy":
            await self._make_room(thread)
        origin: dict[str, Any] = {}
        if thread and self._checkpoint:
            base = await self._snapshot(thread, self._checkpoint)
            if base.config != (await self._snapshot(thread, None)).config:
                origin["from"] = self._start_at(base)
        return await self._create(thread, fields, origin)

    async def _thread(self, name: str | None) -> Thread | None:
        if not name and self._body.on_completion != "keep":
            return None
        if name and self._body.if_not_exists != "create":
            return await threads.get(self._context, name)
        return await threads.create(self._context, name or self._id, self._names)

    async def _settled(self, thread: Thread) -> Thread:
        """A client may hear of an interrupt, and answer it, just before the run has stopped."""
        if thread.status == "busy":
            await self._make_room(thread)
        for _ in range(10 * _SETTLE_SECONDS):
            if thread.status != "busy":
                return thread
            await asyncio.sleep(0.1)
            thread = await threads.get(self._context, thread.name)
        raise HTTPException(409, "The thread has a run in progress.")

    async def _make_room(self, thread: Thread) -> None:
        context = self._context
        if self._body.multitask_strategy == "reject":
            raise HTTPException(409, "The thread has a run in progress.")
        if self._body.multitask_strategy == "interrupt":
            self._context.require("runner")
            for status in ("queued", "running"):
                for run in await runs.search(
                    context.database, thread=thread.id, status=status, limit=2**31
                ):
                    await api.cancel(
                        run.run_id, by=context.caller.name, settings=context.service.settings
                    )

    def _is_stopped_at(self, run: Run, head: StateSnapshot) -> bool:
        """Whether the request is for the thread's latest run to go on from where it is."""
        at = head.config["configurable"].get("checkpoint_id")
        is_own = (
            graphs.run_of(head) == run.run_id or run.origin.get("from", {}).get("checkpoint") == at
        )
        is_stopped = run.status == "waiting" or (run.status == "failed" and not run.undoing)
        return (
            is_stopped
            and is_own
            and run.agent == self._agent.name
            and self._checkpoint in (None, at)
        )

    async def _go_on(self, thread: Thread, run: Run, head: StateSnapshot) -> ClientRun:
        context = self._context
        await context.require_resumable(run)
        reply, events = await answering.take(context, run, head, self._command)
        await threads.note_shown(context, thread.id, [pause.id for pause in head.interrupts])
        *earlier, last = legs_of(run)
        ended: dict[str, Any] = {
            "status": status_of(dict(run), last["id"]),
            "ended_at": (run.updated_at or run.created_at).isoformat(),
        }
        ended["checkpoint"] = head.config["configurable"].get("checkpoint_id")
        leg = self._leg(thread.name, run.user)
        if not await legs.add(context.database, run, [*earlier, last | ended, leg], reply, events):
            raise HTTPException(409, "The run is no longer waiting for that, or it has expired.")
        return ClientRun(context, await context.run(run.run_id), leg)

    async def _create(self, thread: Thread | None, fields: Any, more: dict[str, Any]) -> ClientRun:
        context, body, name = self._context, self._body, thread.name if thread else self._id
        stored = runs.tenant_thread(context.caller.tenant, name)
        user = context.user(thread.user_id if thread else None)
        origin = context.agent(self._agent.name)[1]
        if not self._is_plain:
            origin = await canary.route(
                context.database, origin, stored, context.caller.tenant, self._agent.name
            )
        if body.after_seconds:
            more["at"] = (datetime.now(UTC) + timedelta(seconds=body.after_seconds)).isoformat()
        if thread and thread.has_state and not thread.latest_run:
            more["has_state"] = True
        origin |= {**more, "legs": [leg := self._leg(name, user)]}
        run = await context.enqueue(self._id, stored, self._agent.name, origin, fields, user)
        if thread and any(thread.metadata.get(key) != value for key, value in self._names.items()):
            await threads.add_metadata(context, thread, self._names)
        if thread and thread.status in ("busy", "interrupted"):
            for old in await legs.make_way(context.database, stored):
                await endings.undo(await context.run(old), context.service.settings)
            await queue.enqueue_next(context.database, stored)
        return ClientRun(context, run, leg)

    def _leg(self, thread: str, user: str | None) -> Leg:
        body, config = self._body, self._body.config or Config()
        marks = {**self._names, "run_id": self._id, "thread_id": thread}
        modes = [body.stream_mode] if isinstance(body.stream_mode, str) else body.stream_mode
        given = config.model_dump(include={"tags", "recursion_limit"}, exclude_none=True)
        spec, context = spec_of(self._agent), body.context or {}
        if isinstance(spec, GraphSpec) and spec.context_fields:
            context = {name: context[name] for name in spec.context_fields if name in context}
        given["configurable"] = _unreserved({**(config.configurable or {}), **context})
        given["configurable"] |= {**marks, "langgraph_auth_user_id": user or ""}
        given["metadata"] = (
            _unreserved({**(config.metadata or {}), **(body.metadata or {})}) | marks
        )
        return {
            "id": self._id,
            "created_at": datetime.now(UTC).isoformat(),
            "config": given,
            "modes": (modes or ["values"]) if self._streams else [],
            "subgraphs": body.stream_subgraphs,
            "strategy": body.multitask_strategy or "enqueue",
            "metadata": body.metadata or {},
            **body.model_dump(include={"context", "interrupt_before", "interrupt_after"}),
        }

    @property
    def _names(self) -> dict[str, str]:
        return {"graph_id": self._agent.name, "assistant_id": self._agent.name}

    async def _snapshot(self, thread: Thread, checkpoint: str | None) -> StateSnapshot:
        place = Checkpoint.model_construct(checkpoint_id=storable(checkpoint))
        return await graphs.snapshot_at(
            graphs.stored_graph(self._context, self._agent.name), thread.id, place
        )

    def _start_at(self, base: StateSnapshot) -> dict[str, Any]:
        """The run that stored a checkpoint is done again only if it had not ended there."""
        checkpoint = base.config["configurable"]["checkpoint_id"]
        return {
            "checkpoint": checkpoint,
            "run": graphs.run_of(base),
            "replays": False,
            "is_end": not base.next,
        }


def _unreserved(given: dict[str, Any]) -> dict[str, Any]:
    """Drop what would address another checkpoint, pose as a user, or pass for the runner's mark."""
    return {
        name: value
        for name, value in given.items()
        if name not in _RESERVED and not name.startswith(("__", "checkpoint_", "langgraph_"))
    }
