"""Legs: the stretches of a run between its waits, each of which LangGraph's clients call a run.

A run's origin lists its legs, with the options that the client gave. The first has the run's id.
"""

from typing import Any

from scoregraph.core.db import audit
from scoregraph.core.db.database import Database, as_json
from scoregraph.core.db.endings import NEW_INPUT, RUNTIME
from scoregraph.core.db.runs import Run

Leg = dict[str, Any]
_LAST = "origin::jsonb -> 'legs' -> -1 ->> 'id'"


def current(run: Run) -> Leg | None:
    """The leg that the run is on, or None if no such client has driven it."""
    return next(reversed(run.origin.get("legs", ())), None)


async def add(
    database: Database,
    run: Run,
    legs: list[Leg],
    reply: dict[str, Any] | None,
    events: list[audit.Event],
) -> bool:
    """Enqueue a waiting or failed run on the last of `legs`, unless it has changed since."""
    is_added = f"EXISTS (SELECT FROM scoregraph.runs WHERE id = %s AND {_LAST} = %s)"
    new = (run.run_id, legs[-1]["id"])
    answered = (reply or {}).get("answers", ())
    update = f"""
        UPDATE scoregraph.runs AS run
        SET status = 'running', waiting = '[]', deaths = 0, job = scoregraph.enqueue(id),
            error = CASE WHEN undoing THEN error END, updated_at = now(),
            error_kind = CASE WHEN undoing THEN error_kind END, reply = %(reply)s, origin = %(new)s
        WHERE id = %(id)s AND status = %(status)s AND waiting::jsonb = %(waiting)s::jsonb
          AND {_LAST} IS NOT DISTINCT FROM %(leg)s
          AND scoregraph.now(tenant) < ALL(%(deadlines)s::timestamptz[])
          AND NOT EXISTS (SELECT FROM scoregraph.runs
                          WHERE thread = run.thread AND number > run.number AND started)"""
    values = {
        "id": run.run_id,
        "status": run.status,
        "waiting": as_json(run.waiting),
        "leg": (current(run) or {}).get("id"),
        "reply": reply and as_json(reply),
        "new": as_json({**run.origin, "legs": legs}),
        "deadlines": [t for w in run.waiting if w["id"] in answered and (t := w.get("expires_at"))],
    }
    (row,) = await database.transact(
        (update, values),
        *(audit.insert(event, is_added, new) for event in events),
        (f"SELECT {is_added} AS added", new),
    )
    return bool(row["added"])


async def make_way(database: Database, thread: str) -> list[str]:
    """Cancel a thread's waiting run if such a client has sent new input, and return its id."""
    rows = await database.fetch(
        """WITH waiting AS (
               SELECT id FROM scoregraph.runs WHERE thread = %(thread)s AND status = 'waiting'
                 AND coalesce((origin ->> 'at')::timestamptz <= scoregraph.now(tenant), true)
                 AND EXISTS (SELECT FROM scoregraph.runs WHERE thread = %(thread)s
                             AND status = 'queued' AND origin -> 'legs' IS NOT NULL)
               FOR NO KEY UPDATE)
           SELECT id, scoregraph.end_run(id, 'cancelled', %(by)s, %(why)s) FROM waiting""",
        {"thread": thread, "by": RUNTIME, "why": NEW_INPUT},
    )
    return [row["id"] for row in rows]
