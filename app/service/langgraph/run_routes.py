"""The routes that start, read, join and cancel runs."""

import asyncio
import re
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Header, HTTPException, Query, Response
from fastapi.responses import JSONResponse, StreamingResponse

from scoregraph.app import api
from scoregraph.app.service import queue
from scoregraph.app.service.langgraph import threads
from scoregraph.app.service.langgraph.starting import NewRun, Starter
from scoregraph.app.service.langgraph.watching import ACTIVE, ClientRun, legs_of
from scoregraph.app.service.request_context import Name, Reader, Runner
from scoregraph.core.db import runs

router = APIRouter()
_cancelling: set[asyncio.Task[Any]] = set()


@router.post("/threads/{thread_id}/runs/stream")
@router.post("/runs/stream")
async def stream(body: NewRun, context: Reader, thread_id: Name | None = None) -> Response:
    leg = await Starter(context, body, streams=True).start(thread_id)
    return _streamed(leg, leg.events(None, ()), "stream", body.on_disconnect == "cancel")


@router.post("/threads/{thread_id}/runs/wait")
@router.post("/runs/wait")
async def wait(body: NewRun, context: Reader, thread_id: Name | None = None) -> Response:
    leg = await Starter(context, body, streams=False).start(thread_id)
    return _streamed(leg, leg.result(), "join", body.on_disconnect == "cancel")


@router.post("/threads/{thread_id}/runs")
@router.post("/runs")
async def create(body: NewRun, context: Reader, thread_id: Name | None = None) -> Response:
    leg = await Starter(context, body, streams=True).start(thread_id)
    return JSONResponse(leg.view(), headers={"content-location": leg.path})


@router.get("/threads/{thread_id}/runs")
async def list_runs(
    thread_id: Name,
    context: Reader,
    limit: Annotated[int, Query(ge=1, le=1000)] = 10,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    status: str | None = None,
) -> Any:
    thread = await threads.get(context, thread_id)
    found = await runs.search(
        context.database, thread=thread.id, limit=2**31 if status else offset + limit
    )
    legs = [ClientRun(context, run, leg) for run in found for leg in reversed(legs_of(run))]
    return [leg.view() for leg in legs if status in (None, leg.status)][offset : offset + limit]


@router.get("/threads/{thread_id}/runs/{run_id}")
async def read(thread_id: Name, run_id: str, context: Reader) -> Any:
    return (await ClientRun.find(context, thread_id, run_id)).view()


@router.get("/threads/{thread_id}/runs/{run_id}/join")
async def join(thread_id: Name, run_id: str, context: Reader) -> Response:
    leg = await ClientRun.find(context, thread_id, run_id)
    return _streamed(leg, leg.result(), "join", cancels=False)


@router.get("/threads/{thread_id}/runs/{run_id}/stream")
async def join_stream(
    thread_id: Name,
    run_id: str,
    context: Reader,
    stream_mode: Annotated[list[str] | None, Query()] = None,
    cancel_on_disconnect: bool = False,
    last_event_id: Annotated[str, Header(pattern=r"^(-1?|\d{1,18})?$")] = "",
) -> Response:
    leg = await ClientRun.find(context, thread_id, run_id)
    if cancel_on_disconnect:
        context.require("runner", to="Cancelling")
    # One client repeats the parameter, and another sends a list as JSON.
    modes = re.findall(r"([a-z]+)(?:-tuple)?", " ".join(stream_mode or ()))
    after = int(last_event_id) if last_event_id.isdecimal() else None
    return _streamed(leg, leg.events(after, modes), "stream", cancel_on_disconnect)


@router.post("/threads/{thread_id}/runs/{run_id}/cancel")
async def cancel(
    thread_id: Name, run_id: str, context: Runner, action: Literal["interrupt"] = "interrupt"
) -> Any:
    if not await _cancel(await ClientRun.find(context, thread_id, run_id)):
        raise HTTPException(404, "The run has ended, so there is nothing to cancel.")
    return {}


async def _cancel(leg: ClientRun) -> bool:
    context, run = leg.context, await leg.context.run(leg.run.run_id)
    if ClientRun(context, run, leg.leg).status not in ACTIVE:
        return False
    await api.cancel(run.run_id, by=context.caller.name, settings=context.service.settings)
    await queue.enqueue_next(context.database, run.thread)
    return True


def _streamed(leg: ClientRun, body: AsyncIterator[str], again: str, cancels: bool) -> Response:
    """A client that loses the response comes back at the route `again`."""

    async def cancelling() -> AsyncIterator[str]:
        try:
            async for text in body:
                yield text
        except (asyncio.CancelledError, GeneratorExit):
            if leg.context.caller.may_run and not leg.context.service.stopping.is_set():
                _cancelling.add(task := asyncio.create_task(_cancel(leg)))
                task.add_done_callback(_cancelling.discard)
            raise

    headers = {
        "content-location": leg.path,
        "location": f"{leg.path}/{again}",
        "x-accel-buffering": "no",
    }
    kind = "text/event-stream" if again == "stream" else "application/json"
    return StreamingResponse(cancelling() if cancels else body, headers=headers, media_type=kind)
