"""The routes for files and their choices, schedules, metrics and health."""

import asyncio
import hashlib
import json
import mimetypes
import re
from datetime import datetime
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect

from scoregraph.app import alerts, metrics
from scoregraph.app.inspection import Inspection, inspect_sources
from scoregraph.app.service import schedules, uploaded_data
from scoregraph.app.service.analysis_routes import Data
from scoregraph.app.service.request_context import (
    Body,
    MaxDepth,
    Reader,
    RequestContext,
    Runner,
    User,
)
from scoregraph.app.service.run_routes import Input
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.errors import InputError, SetupError
from scoregraph.core.base.storable import storable
from scoregraph.core.db.database import as_json
from scoregraph.core.db.files import Files, drop_stale_copies
from scoregraph.core.db.runs import VISIBLE
from scoregraph.graphs.analyst.catalogue import file_doubts
from scoregraph.tools.data.dataset import open_dataset
from scoregraph.tools.data.profile import ReadOptions

router = APIRouter()
_MAX_SCHEDULES = 1000
BINARY = {
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
}
# A report holds users' text, so it is shown with no scripts and apart from the console's origin.
_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_SANDBOX = {"content-security-policy": _POLICY}


class File(BaseModel):
    name: str
    size: int


class Inspect(Body):
    sources: list[str] = Field(min_length=1, max_length=100, examples=[["sales.csv"]])
    options: Annotated[dict[str, Any], MaxDepth] = {}


class NewSchedule(Body):
    agent: str
    input: Input
    cron: str = Field(max_length=100, examples=["0 8 * * mon"])
    timezone: str = Field(default="UTC", max_length=100)
    user: User | None = None


class Schedule(BaseModel):
    id: str
    agent: str
    input: dict[str, Any]
    cron: str
    timezone: str
    next_at: datetime
    stopped: bool = Field(description="Whether the key that made it has been revoked.")


@router.put("/files/{name}", status_code=201, openapi_extra={"requestBody": BINARY})
async def upload_file(
    name: str,
    request: Request,
    context: Runner,
    check: Annotated[bool, Query(description="Refuse it unless it holds a table.")] = False,
    user: User | None = None,
) -> File:
    """Upload the body as a file that a run's input can name. It replaces one of the same name."""
    if (
        not (name.isprintable() and re.fullmatch(r"[^./\\ ][^/\\]*", name))
        or len(name.encode()) > 200
    ):
        raise InputError("A file's name has up to 200 bytes, no slash, and no dot at its start.")
    uploads = context.uploads(user)
    require_table = partial(uploaded_data.require_table, uploads, context.service.settings)
    try:
        size = await uploads.put(name, request.stream(), require_table if check else None)
    except ClientDisconnect:
        raise HTTPException(400, "The upload was cut off.") from None
    await _drop_copies(context)
    return File(name=name, size=size)


@router.get("/files")
async def list_files(context: Reader, user: User | None = None) -> list[File]:
    """List the user's own uploads and those that the tenant shares, the newest first."""
    return [File(**row) for row in await context.uploads(user).listed()]


@router.delete("/files/{name}", status_code=204)
async def delete_file(name: str, context: Runner, user: User | None = None) -> None:
    """Delete an upload."""
    if not await context.uploads(user).delete(name):
        if await context.uploads(user).listed(name):
            raise HTTPException(403, "That file is shared. Deleting it takes a key with no user.")
        raise HTTPException(404, "There is no such file.")
    await _drop_copies(context)


async def _drop_copies(context: RequestContext) -> None:
    await drop_stale_copies(context.database, context.service.settings.home / "uploads")


@router.post("/inspect")
async def inspect_files(body: Inspect, context: Runner) -> Inspection:
    """Show how uploads are read: their tables, columns and links, and the rows left out."""
    tenant, settings = context.caller.tenant, context.service.settings
    with context.reading_scope().activate():
        return await inspect_sources(storable(body.sources), body.options, tenant, settings)


@router.get("/choices")
async def read_choices(
    context: Runner, sources: Annotated[list[str], Query(min_length=1, max_length=100)]
) -> dict[str, Any]:
    """Get the options that have been chosen for these uploads, as they are now."""
    with context.reading_scope().activate():
        return await file_doubts.recall(context.store, storable(sources), ReadOptions())


@router.put("/choices")
async def replace_choices(body: Data, context: Runner) -> dict[str, Any]:
    """Replace the options chosen for these uploads, if they can be read so. None undoes them."""
    files = context.store, storable(body.sources)
    chosen = body.options.model_dump(mode="json", exclude_defaults=True)
    with context.reading_scope().activate():
        if chosen:
            await in_thread(open_dataset, files[1], body.options)
        await file_doubts.forget(*files)
        await file_doubts.remember(*files, chosen)
    return chosen


@router.get("/runs/{run_id}/files/{name}", response_class=StreamingResponse)
async def read_run_file(run_id: str, name: str, context: Reader) -> StreamingResponse:
    """Download a chart or a report, from the address in the run's output."""
    files = Files(context.database, context.caller.tenant, (await context.run(run_id)).run_id)
    if not (found := await files.listed(name)):
        raise HTTPException(404, "The run has no such file.")
    kind = mimetypes.guess_type(name)[0] or "text/plain"
    return StreamingResponse(files.read(found[0]), media_type=kind, headers=_SANDBOX)


@router.post("/schedules", status_code=201)
async def create_schedule(body: NewSchedule, context: Runner) -> Schedule:
    """Start this run at each time that `cron` names. The same body gives the same schedule."""
    (agent, origin), tenant = context.agent(body.agent), context.caller.tenant
    fields = await context.validate_input(agent, body.input)
    first = schedules.next_time(body.cron, body.timezone)
    user = context.user(body.user)
    same = json.dumps([tenant, user, agent.name, as_json(fields), body.cron, body.timezone])
    if agent.name in ("analyst", "report"):
        with context.reading_scope().activate():
            fields = await in_thread(file_doubts.for_schedule, fields)
    rows = await context.database.fetch(
        """INSERT INTO scoregraph.schedules AS old SELECT %s, %s, %s, %s, %s, %s, %s, %s, %s
           WHERE (SELECT count(*) FROM scoregraph.schedules WHERE tenant = %s) < %s
           ON CONFLICT (id) DO UPDATE SET origin = excluded.origin, stopped = false,
               next_at = CASE WHEN old.stopped THEN excluded.next_at ELSE old.next_at END
           RETURNING *""",
        (
            hashlib.sha256(same.encode()).hexdigest()[:12],
            *(tenant, user, agent.name, as_json(origin)),
            *(as_json(fields), body.cron, body.timezone, first, tenant, _MAX_SCHEDULES),
        ),
    )
    if not rows:
        raise HTTPException(429, f"There are {_MAX_SCHEDULES} schedules already.")
    return Schedule(**rows[0])


@router.get("/schedules")
async def list_schedules(context: Reader) -> list[Schedule]:
    """List the schedules, the next to fire first."""
    select = f"SELECT * FROM scoregraph.schedules WHERE {VISIBLE} ORDER BY next_at"
    return [Schedule(**row) for row in await context.database.fetch(select, context.reach)]


@router.delete("/schedules/{schedule_id}", status_code=204)
async def delete_schedule(schedule_id: str, context: Runner) -> None:
    """Delete a schedule. Its runs are kept."""
    delete = f"DELETE FROM scoregraph.schedules WHERE {VISIBLE} AND id = %(id)s RETURNING 1"
    if not await context.database.fetch(delete, context.reach | {"id": storable(schedule_id)}):
        raise HTTPException(404, "There is no such schedule.")


@router.get("/stats")
async def read_stats(
    context: Reader, hours: Annotated[float, Query(gt=0, le=8784)] = 24
) -> dict[str, Any]:
    """Get the caller's metrics, in total and for each agent, and the alerts that are firing."""
    tenant, limits = context.caller.tenant, context.service.settings.alerts
    user = context.caller.measured_user
    found = await metrics.measure(context.database, tenant, hours * 60, user)
    recent = await metrics.measure(context.database, tenant, limits.minutes, user)
    return {"agents": found, "alerts": list(alerts.breaches(recent, limits).values())}


@router.get("/metrics", response_class=Response)
async def read_metrics(context: Reader) -> Response:
    """Get the caller's metrics in Prometheus's format, over the alerts' time window."""
    tenant, minutes = context.caller.tenant, context.service.settings.alerts.minutes
    found = await metrics.measure(context.database, tenant, minutes, context.caller.measured_user)
    return Response(metrics.exposition(tenant, found), media_type="text/plain; version=0.0.4")


@router.get("/health")
async def read_health(request: Request) -> JSONResponse:
    """Return 200 and the number of live workers while the database answers. It needs no key."""
    alive = (
        "SELECT count(*) FROM procrastinate_workers WHERE last_heartbeat > now() - interval '25 s'"
    )
    try:
        async with asyncio.timeout(3):
            (row,) = await request.app.state.service.database.fetch(alive)
    except (TimeoutError, SetupError):
        return JSONResponse({"status": "no database"}, 503)
    return JSONResponse({"status": "ok", "workers": row["count"]})
