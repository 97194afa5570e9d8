"""Signals: outside events that are kept for a run until one of its waits takes them."""

import uuid
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from scoregraph.core.base.errors import InputError
from scoregraph.core.db import audit, runs
from scoregraph.core.db.database import Database, as_json
from scoregraph.core.db.lease import Lease
from scoregraph.core.db.runs import Run

_MAX_CHARACTERS = 1_000_000
_MAX_UNTAKEN = 1000
_SEND = f"""
    SELECT FROM scoregraph.runs WHERE id = %(run)s FOR NO KEY UPDATE;
    INSERT INTO scoregraph.signals (run_id, name, key, value, sent_at, receipt)
    SELECT id, %(name)s, %(key)s, %(value)s, scoregraph.now(tenant), %(receipt)s
    FROM scoregraph.runs WHERE id = %(run)s AND status IN ('queued', 'running', 'waiting') AND (
        SELECT count(*) FROM scoregraph.signals WHERE run_id = id AND slot IS NULL) < {_MAX_UNTAKEN}
    ON CONFLICT DO NOTHING;
    UPDATE scoregraph.runs SET wake_at = now()
    WHERE id = %(run)s AND status = 'waiting' AND {runs.HAS_ITS_SIGNAL}"""
_TAKE = """
    UPDATE scoregraph.signals SET slot = %(slot)s WHERE run_id = %(run)s AND number = (
        SELECT number FROM scoregraph.signals WHERE run_id = %(run)s AND name = %(name)s AND (
            slot = %(slot)s OR slot IS NULL AND sent_at <= coalesce(%(until)s, sent_at))
        ORDER BY slot IS NULL, number LIMIT 1)
    RETURNING value"""


async def send(
    database: Database, run: Run, name: str, value: Any, key: str | None, by: str
) -> None:
    """Keep a signal for the run, and make the run due if it waits for it.

    A repeat of a key does nothing. Raises InputError if the run can't take the signal.
    """
    runs.check_names(signal_name=name, signal_key=key)
    try:
        value = True if value is None else to_jsonable_python(value)
    except (PydanticSerializationError, ValueError):
        raise InputError("A signal's value must be JSON data.") from None
    if len(text := as_json(value)) > _MAX_CHARACTERS:
        raise InputError(f"A signal's value has at most {_MAX_CHARACTERS:,} characters.")
    receipt, data = uuid.uuid4(), {"name": name, "value": value, "by": by}
    values = {"run": run.run_id, "name": name, "key": key or receipt.hex}
    kept = await database.transact(
        (_SEND, {**values, "value": text, "receipt": receipt}),
        audit.insert(
            audit.Event(run_id=run.run_id, kind="signal", agent=run.agent, data=data),
            "EXISTS (SELECT FROM scoregraph.signals WHERE run_id = %s AND receipt = %s)",
            (run.run_id, receipt),
        ),
        (
            """SELECT 1 FROM scoregraph.signals
               WHERE (run_id, name, key) = (%(run)s, %(name)s, %(key)s)""",
            values,
        ),
    )
    if kept:
        return
    if (status := (await runs.get(database, run.run_id)).status) in runs.UNFINISHED:
        raise InputError(f"Run {run.run_id} has {_MAX_UNTAKEN:,} signals that it has not taken.")
    raise InputError(f"Run {run.run_id} takes no signal, as its status is {status}.")


async def take(lease: Lease, name: str, slot: str, until: str | None) -> Any:
    """Return the value of the slot's own signal, or else of the oldest that came in time."""
    values = {"run": lease.run_id, "name": name, "slot": slot, "until": until}
    return next((row["value"] for row in await lease.write((_TAKE, values))), None)


async def has_arrived(database: Database, run: Run) -> bool:
    """Whether the run is waiting for a signal that is there."""
    query = f"SELECT 1 FROM scoregraph.runs WHERE id = %s AND {runs.HAS_ITS_SIGNAL}"
    is_waiting = run.status == "waiting" and any(wait["kind"] == "signal" for wait in run.waiting)
    return is_waiting and bool(await database.fetch(query, (run.run_id,)))
