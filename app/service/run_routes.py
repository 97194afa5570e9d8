"""The routes that start, read, cancel, resume and correct runs, and decide approvals."""

import hashlib
import json
import uuid
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Header, HTTPException, Query
from fastapi.responses import StreamingResponse
from pydantic import AwareDatetime, Field

from scoregraph.app import api, canary, endings
from scoregraph.app.corrections import save_correction
from scoregraph.app.service import queue
from scoregraph.app.service.request_context import (
    Answerer,
    Approver,
    Body,
    MaxDepth,
    Name,
    Reader,
    RequestContext,
    Runner,
    RunView,
    User,
)
from scoregraph.core.agent import spec_of
from scoregraph.core.base.errors import InputError
from scoregraph.core.db import answers, audit, runs, signals
from scoregraph.core.db.endings import tree
from scoregraph.core.db.runs import RunStatus
from scoregraph.core.runtime import timers
from scoregraph.tools.guard import approvals, edits

router = APIRouter()
Input = Annotated[str | dict[str, Any], MaxDepth, Field(examples=["What is 6 times 7?"])]
IdempotencyKey = Annotated[str, Header(max_length=200)]
_EDIT_SECONDS = 20  # how long a decision waits for the run to judge its edit


class Start(Body):
    agent: str
    input: Input
    thread: Name | None = None
    user: User | None = None
    on_behalf: bool = Field(
        default=False, description="The caller wrote the input, so it is not the user's memory."
    )
    at: AwareDatetime | None = None


class Resume(Body):
    """An optional answer. `question` is the id of its question, and makes a retry harmless."""

    answer: Annotated[Any, MaxDepth] = None
    question: str | None = None


class Signal(Body):
    value: Annotated[Any, MaxDepth] = True
    key: str | None = Field(default=None, description="Your id for it. A repeat counts once.")


class Verdict(Body):
    decision: approvals.Decision
    edit: Annotated[dict[str, Any] | None, MaxDepth] = None
    remove: list[str] = Field(default=[], description="Optional arguments to leave out.")
    reason: str | None = Field(default=None, max_length=2000)


class Correction(Body):
    sql: str | None = Field(default=None, max_length=20_000)


@router.post("/runs", status_code=202)
async def start_run(
    body: Start,
    context: Runner,
    idempotency_key: IdempotencyKey = "",
) -> RunView:
    """Queue a run, now or for later. The same Idempotency-Key and body give the same run."""
    (agent, origin), tenant = context.agent(body.agent), context.caller.tenant
    run_id = _run_id(context, idempotency_key)
    thread = runs.tenant_thread(tenant, body.thread or run_id)
    fields = await context.validate_input(agent, body.input)
    origin = await canary.route(context.database, origin, thread, tenant, agent.name)
    origin |= {"at": timers.resolve(body.at, body.at).isoformat()} if body.at else {}
    origin |= {"on_behalf": True} if body.on_behalf else {}
    run = await context.enqueue(run_id, thread, agent.name, origin, fields, context.user(body.user))
    return context.view(run)


@router.get("/runs")
async def list_runs(
    context: Reader,
    agent: str | None = None,
    status: RunStatus | None = None,
    thread: str | None = None,
    search: Annotated[
        str | None,
        Query(max_length=200, description="Text in the input or the error, or the start of an id."),
    ] = None,
    outputs: Annotated[bool, Query(description="Whether to include each run's output.")] = True,
    before: Annotated[str | None, Query(description="A run's id, for the next page.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> list[RunView]:
    """List runs, the newest first."""
    found = await runs.search(
        context.database,
        agent=agent,
        status=status,
        thread=thread and runs.tenant_thread(context.caller.tenant, thread),
        **context.reach,
        text=search,
        before=before and (await context.run(before)).run_id,
        limit=limit,
    )
    return [
        context.view(run if outputs else run.model_copy(update={"output": None})) for run in found
    ]


@router.get("/runs/{run_id}")
async def read_run(run_id: str, context: Reader) -> RunView:
    """Get a run's status and output. One that has ended may still wait to settle an undo."""
    run = await context.run(run_id)
    if run.status not in runs.UNFINISHED and any(not entry["undone"] for entry in run.undone):
        for each in await tree(context.database, run.run_id):
            undos = await approvals.open_undos(context.database, each.run_id)
            run.waiting += [approval.wait for approval in undos]
    return context.view(run)


@router.get("/runs/{run_id}/explain", response_model=list[audit.Event])
async def explain_run(run_id: str, context: Reader) -> StreamingResponse:
    """Get a run's audit log."""
    events = audit.iterate(context.database, (await context.run(run_id)).run_id)

    async def as_list() -> AsyncIterator[str]:
        yield "["
        comma = ""
        async for event in events:
            yield comma + event.model_dump_json()
            comma = ","
        yield "]"

    return StreamingResponse(as_list(), media_type="application/json")


@router.post("/runs/{run_id}/cancel")
async def cancel_run(run_id: str, context: Runner) -> RunView:
    """Cancel a run, on whichever worker it is."""
    run = await context.run(run_id)
    settings = context.service.settings
    return context.view(await api.cancel(run.run_id, by=context.caller.name, settings=settings))


@router.post("/runs/{run_id}/resume", status_code=202)
async def resume_run(run_id: str, context: Answerer, body: Resume | None = None) -> RunView:
    """Answer a run's question, or resume it after a failure or an expired approval."""
    run = await context.require_resumable(await context.run(run_id))
    if runs.is_driven_elsewhere(run):
        raise HTTPException(409, "Only the program that started this run can resume it.")
    if body and body.answer is not None:
        if isinstance(body.answer, str) and body.answer.isspace():
            raise InputError("The answer is blank.")
        try:
            answer = (body.question, body.answer, context.caller.name)
            await answers.store(context.database, run, *answer, queued=True)
        except InputError as error:
            raise HTTPException(409, str(error)) from None
        return context.view(await context.run(run_id))
    if run.status == "cancelled" and any(not entry["undone"] for entry in run.undone):
        await api.resume(run.run_id, settings=context.service.settings)
    elif not await context.database.transact(queue.wake_statement(run.run_id)):
        raise HTTPException(
            409,
            f"The run has ended: its status is {run.status}."
            if run.status in ("succeeded", "cancelled")
            else "The run is still queued."
            if run.status == "queued"
            else "This conversation has gone on since. Send the message again.",
        )
    data = {"by": context.caller.name}
    event = audit.Event(run_id=run.run_id, kind="resume", agent=run.agent, data=data)
    await context.database.transact(audit.insert(event))
    return context.view(await context.run(run_id))


@router.post("/runs/{run_id}/signals/{name}", status_code=202)
async def signal_run(
    run_id: str,
    name: str,
    context: Runner,
    body: Signal | None = None,
    idempotency_key: IdempotencyKey = "",
) -> RunView:
    """Send a run a signal. It is kept until the run waits for it. A repeated key counts once."""
    run, given = await context.run(run_id), body or Signal()
    key = given.key or idempotency_key or None
    runs.check_names(signal_name=name, signal_key=key)
    try:
        await signals.send(context.database, run, name, given.value, key, context.caller.name)
    except InputError as error:
        raise HTTPException(409, str(error)) from None
    if not runs.is_driven_elsewhere(run):
        await context.database.transact(queue.wake_statement(run.run_id, if_signalled=True))
    return context.view(await context.run(run_id))


@router.post("/runs/{run_id}/correct", status_code=202)
async def correct_run(
    run_id: str, body: Correction, context: Runner, idempotency_key: IdempotencyKey = ""
) -> RunView:
    """Save a correction, and ask again. `sql` is a query, a definition, or a reading's number."""
    run, settings = await context.run(run_id), context.service.settings
    if "role" not in run.origin:
        raise HTTPException(409, "This run reads the server's files. Use `scoregraph correct`.")
    agent, origin = context.agent("analyst")
    origin["replaces"] = run.run_id
    fields = spec_of(agent).read_input(await save_correction(run, body.sql, settings))
    run = await context.enqueue(
        _run_id(context, idempotency_key), run.thread, agent.name, origin, fields, run.user
    )
    return context.view(run)


@router.post("/approvals/{approval_id}", status_code=202)
async def decide(approval_id: str, body: Verdict, context: Approver) -> RunView:
    """Approve, edit or reject a call, or say what became of a write. The first decision counts."""
    approval = await context.approval(approval_id)
    run = await context.require_resumable(await context.run(approval.run_id))
    settings = context.service.settings
    is_for_undo = approval.is_for_undo and run.status not in runs.UNFINISHED
    stays = is_for_undo or runs.is_driven_elsewhere(run)
    try:
        decided = await approvals.decide(
            *(context.database, approval_id, body.decision),
            **body.model_dump(include={"edit", "remove", "reason"}),
            by=context.caller.name,
            then=None if stays else queue.wake_statement(run.run_id),
        )
    except InputError as error:
        settled = (await approvals.get(context.database, approval_id)).verdict
        raise HTTPException(
            409 if settled or run.status == "cancelled" else 422, str(error)
        ) from None
    if is_for_undo:
        await endings.undo(await endings.undoer_of(run, settings), settings)
    if not stays:
        await edits.require_accepted(context.database, decided, _EDIT_SECONDS)
    return context.view(await context.run(run.run_id))


def _run_id(context: RequestContext, idempotency_key: str) -> str:
    caller = context.caller
    key = json.dumps([caller.tenant, caller.user, idempotency_key or uuid.uuid4().hex])
    return hashlib.sha256(key.encode()).hexdigest()[:16]
