"""A leg of a run as a client sees it: its status, its stream and its result."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from fastapi import HTTPException

from scoregraph.app.service.langgraph import graphs
from scoregraph.app.service.langgraph.showing import INTERRUPTS, View
from scoregraph.app.service.request_context import RequestContext
from scoregraph.core.base.storable import storable
from scoregraph.core.db import runs, stream_parts
from scoregraph.core.db.database import Row
from scoregraph.core.db.endings import NEW_INPUT
from scoregraph.core.db.legs import Leg
from scoregraph.core.db.runs import Run
from scoregraph.core.runtime import snapshots
from scoregraph.core.runtime.plain import output_of
from scoregraph.core.runtime.streaming import as_plain
from scoregraph.core.steps.state import Failure

ACTIVE = ("pending", "running")
_POLL_SECONDS = 1
_STATUSES = {
    "queued": "pending",
    "running": "running",
    "failed": "error",
    "cancelled": "interrupted",
}
_LAST_CHECKPOINT = """SELECT max(checkpoint_id) AS id FROM checkpoints WHERE thread_id = %s
                      AND checkpoint_ns = '' AND metadata ->> 'run' = %s"""


def legs_of(run: Run) -> list[Leg]:
    """A run that was started in another way has one leg."""
    return run.origin.get("legs") or [{"id": run.run_id, "created_at": run.created_at.isoformat()}]


def status_of(run: Row, leg_id: str) -> str:
    """A leg that has come to a wait has succeeded, as on LangGraph's server."""
    origin = run["origin"]
    if ended := [leg for leg in origin.get("legs", ()) if leg["id"] == leg_id and "status" in leg]:
        return str(ended[0]["status"])
    if run["status"] == "waiting" and "at" in origin:
        return "pending" if origin["at"] in [w.get("until") for w in run["waiting"]] else "success"
    if (run["ending"] or {}).get("why") == NEW_INPUT:
        return "success"
    return _STATUSES.get(run["status"], "success")


def error_view(message: str | None, kind: Any) -> dict[str, str]:
    message = message or "It failed, and has been tried again since."
    if named := re.fullmatch(r"([A-Z]\w*(?:Error|Exception)): (.*)", message, re.DOTALL):
        return {"error": named[1], "message": named[2]}
    error = Failure(kind=kind or "error", message=message).as_error()
    return {"error": type(error).__name__, "message": message}


@dataclass(frozen=True)
class ClientRun:
    """One leg of a run that the caller may see."""

    context: RequestContext
    run: Run
    leg: Leg

    @classmethod
    async def find(cls, context: RequestContext, thread: str, leg_id: str) -> "ClientRun":
        rows = await context.database.fetch(
            """SELECT * FROM scoregraph.runs WHERE thread = %(thread)s
               AND (id = %(id)s OR origin::jsonb -> 'legs' @> jsonb_build_array(
                    jsonb_build_object('id', %(id)s)))""",
            storable({"thread": runs.tenant_thread(context.caller.tenant, thread), "id": leg_id}),
        )
        for run in filter(context.may_see, (Run(**row) for row in rows)):
            for leg in (leg for leg in legs_of(run) if leg["id"] == leg_id):
                return cls(context, run, leg)
        raise HTTPException(404, "There is no such run.")

    @property
    def status(self) -> str:
        return status_of(dict(self.run), self.leg["id"])

    @property
    def path(self) -> str:
        """Its address, which clients resolve against the server's URL with its prefix."""
        return f"/threads/{quote(self.run.thread.rpartition('/')[2])}/runs/{quote(self.leg['id'])}"

    def view(self) -> dict[str, Any]:
        run, leg = self.run, self.leg
        names = {"graph_id": run.agent, "assistant_id": run.agent, "scoregraph_run": run.run_id}
        is_first = leg["id"] == run.run_id
        return {
            "run_id": leg["id"],
            "thread_id": run.thread.rpartition("/")[2],
            "assistant_id": run.agent,
            "status": self.status,
            "metadata": {**leg.get("metadata", {}), **names},
            "kwargs": {"input": run.input if is_first else None, "stream_mode": leg.get("modes")},
            "multitask_strategy": leg.get("strategy", "enqueue"),
            "created_at": leg["created_at"],
            "updated_at": leg.get("ended_at") or (run.updated_at or run.created_at).isoformat(),
        }

    async def news(self, after: int | None) -> AsyncIterator[Row]:
        """Yield the run's row, with any `parts` after that id, until the leg ends or we stop."""
        service, leg = self.context.service, self.leg["id"]
        with service.bus.subscribe(self.run.run_id) as changed:
            while not service.stopping.is_set():
                changed.clear()
                row = await stream_parts.read(service.database, self.run.run_id, leg, after)
                is_full = len(parts := row["parts"]) == stream_parts.PAGE
                after = parts[-1][0] if parts else after
                row["leg"] = "running" if is_full else status_of(row, leg)
                yield row
                if row["leg"] not in ACTIVE:
                    return
                if not is_full:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_POLL_SECONDS):
                            await changed.wait()

    async def events(self, after: int | None, modes: Collection[str]) -> AsyncIterator[str]:
        """Yield the leg's server-sent events after an id, in these modes or else in all."""
        if after is None:
            yield _event(0, "metadata", json.dumps({"run_id": self.leg["id"], "attempt": 1}))
        view = await View.of(self.context, self.run.thread, self.run.agent)
        is_chat, sent_at = bool(self.run.input.get("incoming")), time.monotonic()
        async for row in self.news(after or 0):
            events = [
                _event(id, name, shown)
                for id, name, data in row["parts"]
                if not modes or re.split(r"[|/]", name)[0] in modes
                if (shown := await view.event(name, data, is_chat))
            ]
            if row["leg"] == "error":
                events.append(_event(None, "error", json.dumps(_error_of(row))))
            elif row["leg"] == "success" and view.has_output:
                events += await self._output_event(view, modes)
            if events or time.monotonic() > sent_at + _POLL_SECONDS:
                sent_at = time.monotonic()
                yield "".join(events) or ":\n\n"

    async def _output_event(self, view: View, modes: Collection[str]) -> list[str]:
        """The last `values` of a caller who has not been sent the whole state."""
        is_asked = "values" in self.leg.get("modes", ()) and "values" in (modes or ["values"])
        output = await view.output(self.run.run_id) if is_asked else None
        return [_event(None, "values", json.dumps(output))] if output else []

    async def result(self) -> AsyncIterator[str]:
        """Yield the leg's last values as JSON, after line breaks that keep the connection open."""
        async for row in self.news(None):
            if row["leg"] in ACTIVE:
                yield "\n"
            else:
                failed = {"__error__": _error_of(row)} if row["leg"] == "error" else None
                yield json.dumps(failed or await self._values())
                return
        # Breaking the connection makes a client join the run again, on another server.
        raise asyncio.CancelledError

    async def _values(self) -> Any:
        graph, run = graphs.stored_graph(self.context, self.run.agent), self.run
        now = await self.context.run(run.run_id)
        later = [leg for leg in legs_of(now) if leg["id"] == self.leg["id"] and "checkpoint" in leg]
        (last,) = await self.context.database.fetch(_LAST_CHECKPOINT, (run.thread, run.run_id))
        own = last["id"] or run.origin.get("from", {}).get("checkpoint")
        id = later[0]["checkpoint"] if later else own
        if not id:
            return {}
        # Only if it is read as the latest does a state have the work of the tasks that are done.
        state = await graphs.snapshot_at(graph, run.thread, graphs.Checkpoint())
        if state.config["configurable"].get("checkpoint_id") != id:
            state = await snapshots.read(
                graph, graphs.Checkpoint(checkpoint_id=id).config(run.thread)
            )
        view = await View.of(self.context, run.thread, run.agent)
        values = await view.values(state._replace(values=output_of(graph, state.values)))
        if not state.interrupts:
            return values
        fields = values if isinstance(values, dict) else {}
        return {**fields, INTERRUPTS: as_plain(state.interrupts)}


def _error_of(row: Row) -> dict[str, str]:
    return error_view(row["error"] if row["status"] == "failed" else None, row["error_kind"])


def _event(id: int | None, name: str, data: str) -> str:
    place = "" if id is None else f"id: {id}\n"
    return f"event: {' '.join(name.splitlines())}\ndata: {data}\n{place}\n"
