"""The threads table, as far as a caller may see it."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, Literal

from fastapi import HTTPException
from pydantic import BaseModel

from scoregraph.app.service.request_context import RequestContext
from scoregraph.core.base.storable import storable
from scoregraph.core.db import runs
from scoregraph.core.db.database import as_json

Status = Literal["idle", "busy", "interrupted", "error"]
_VISIBLE = f"""
    SELECT thread.id, thread.user_id, metadata, created_at, latest_run, agent,
           greatest(updated_at, run_at) AS updated_at,
           CASE WHEN EXISTS (SELECT FROM scoregraph.runs WHERE runs.thread = thread.id
                             AND status IN ('queued', 'running')) THEN 'busy'
                WHEN last IN ('waiting', 'cancelled') THEN 'interrupted'
                WHEN last = 'failed' THEN 'error' ELSE 'idle' END AS status,
           EXISTS (SELECT FROM checkpoints WHERE thread_id = thread.id) AS has_state
    FROM scoregraph.threads thread LEFT JOIN LATERAL (
        SELECT id AS latest_run, agent, status AS last, updated_at AS run_at FROM scoregraph.runs
        WHERE runs.thread = thread.id AND started ORDER BY number DESC LIMIT 1) run ON true
    WHERE {runs.VISIBLE} AND coalesce(  -- another user may have run on its name by another route
        (SELECT {runs.VISIBLE} FROM scoregraph.runs WHERE runs.thread = thread.id LIMIT 1), true)"""
_MATCHING = f"""FROM ({_VISIBLE}) found
    WHERE metadata @> %(metadata)s AND status = coalesce(%(status)s, status)
      AND (%(ids)s::text[] IS NULL OR id = ANY(%(ids)s::text[]))"""
# Earlier runs under this name must be the same user's. State with no run is some other program's.
_CREATE = f"""
    INSERT INTO scoregraph.threads (id, tenant, user_id, metadata)
    SELECT %(id)s, %(tenant)s, %(owner)s, %(metadata)s WHERE coalesce(
        (SELECT tenant = %(tenant)s AND status != 'external'
                AND coalesce(user_id, 'default') = coalesce(%(owner)s, 'default')
         FROM scoregraph.runs WHERE thread = %(id)s LIMIT 1),
        NOT EXISTS (SELECT FROM checkpoints WHERE thread_id = %(id)s))
    ON CONFLICT DO NOTHING;
    {_VISIBLE} AND thread.id = %(id)s"""


class Thread(BaseModel):
    """`id` is as stored, and `latest_run` the last that has started."""

    id: str
    user_id: str | None
    metadata: dict[str, Any]
    created_at: datetime
    updated_at: datetime
    status: Status
    has_state: bool
    latest_run: str | None
    agent: str | None

    @property
    def name(self) -> str:
        return self.id.rpartition("/")[2]

    @property
    def graph(self) -> str | None:
        named = self.metadata.get("graph_id")
        return self.agent or (named if isinstance(named, str) else None)


async def find(context: RequestContext, name: str) -> Thread | None:
    rows = await context.database.fetch(f"{_VISIBLE} AND thread.id = %(id)s", _keys(context, name))
    return Thread(**rows[0]) if rows else None


async def get(context: RequestContext, name: str) -> Thread:
    if not (thread := await find(context, name)):
        raise HTTPException(404, "There is no such thread.")
    return thread


async def create(context: RequestContext, name: str, metadata: dict[str, Any]) -> Thread:
    """Return the thread of this name, which is new unless the caller has it already."""
    values = _keys(context, name) | {"owner": context.caller.user, "metadata": as_json(metadata)}
    if not (rows := await context.database.fetch(_CREATE, values)):
        raise HTTPException(409, "That thread id is in use. Take another.")
    return Thread(**rows[0])


async def add_metadata(context: RequestContext, thread: Thread, more: dict[str, Any]) -> None:
    await context.database.fetch(
        "UPDATE scoregraph.threads SET metadata = metadata || %s, updated_at = now() WHERE id = %s",
        (as_json(more), thread.id),
    )


async def note_shown(context: RequestContext, thread: str, interrupts: Collection[str]) -> None:
    """Store that the caller is being sent these interrupts, by their ids."""
    if interrupts:
        await context.database.fetch(
            """INSERT INTO scoregraph.shown_interrupts
               SELECT id, %s, sent FROM scoregraph.threads, unnest(%s::text[]) sent WHERE id = %s
               FOR KEY SHARE OF threads ON CONFLICT DO NOTHING""",
            (context.caller.name, storable(list(interrupts)), thread),
        )


async def shown(context: RequestContext, thread: Thread) -> set[str]:
    """The ids of the thread's interrupts that the caller has been sent, or has answered."""
    rows = await context.database.fetch(
        "SELECT id FROM scoregraph.shown_interrupts WHERE thread = %s AND key_name = %s",
        (thread.id, context.caller.name),
    )
    return {row["id"] for row in rows}


class Filter(BaseModel):
    metadata: dict[str, Any] | None = None
    status: Status | None = None
    ids: list[str] | None = None


async def search(
    context: RequestContext, wanted: Filter, order: str, limit: int, offset: int
) -> list[Thread]:
    page = f"SELECT * {_MATCHING} ORDER BY {order}, id LIMIT {limit:d} OFFSET {offset:d}"
    return [Thread(**row) for row in await context.database.fetch(page, _values(context, wanted))]


async def count(context: RequestContext, wanted: Filter) -> int:
    (row,) = await context.database.fetch(f"SELECT count(*) {_MATCHING}", _values(context, wanted))
    return int(row["count"])


def _keys(context: RequestContext, name: str) -> dict[str, Any]:
    return context.reach | {"id": storable(runs.tenant_thread(context.caller.tenant, name))}


def _values(context: RequestContext, wanted: Filter) -> dict[str, Any]:
    ids = wanted.ids and [_keys(context, name)["id"] for name in wanted.ids]
    given = {"metadata": as_json(wanted.metadata or {}), "status": wanted.status, "ids": ids}
    return _keys(context, "") | given
