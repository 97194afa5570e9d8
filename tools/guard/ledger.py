"""The ledger: each write's intent, stored before it starts, and its result after."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel

from scoregraph.core.base.secrets import without_url_masks
from scoregraph.core.base.storable import FORGOTTEN, storable
from scoregraph.core.db.database import Database, as_json
from scoregraph.core.db.lease import process_name
from scoregraph.tools.contract import Tool, undo_id
from scoregraph.tools.guard.call import Call
from scoregraph.tools.guard.caller import Caller
from scoregraph.tools.guard.identity import fingerprint, version_of

# started: it may still be running. unknown: it has ended, and may have taken effect. failed: it had
# no effect. dropped: a person chose to leave its outcome unknown.
Status = Literal["started", "unknown", "done", "failed", "dropped"]


INHERITED = "inherited"  # the call id of a copy of the entry of a write that was made elsewhere
LOCK_WRITE = "SELECT FROM scoregraph.writes WHERE key = %(write)s FOR NO KEY UPDATE"
HOLDERS = """SELECT run_id FROM scoregraph.writes WHERE (key = %(write)s OR source = %(write)s)
    AND slot IS NOT NULL AND NOT released"""
_SAME_THREAD = """run_id IN (SELECT id FROM scoregraph.runs
    WHERE thread = (SELECT thread FROM scoregraph.runs WHERE id = %(run)s))"""
# The rows that a call may turn out to be the same as.
_IN_REACH = f"""(%(once)s = 'ever' OR run_id = %(run)s OR run_id = %(heir)s AND slot IS NULL
    OR status IN ('started', 'unknown') AND {_SAME_THREAD})"""
_FIND = f"""
    WITH found AS (
        SELECT key FROM scoregraph.writes WHERE run_id = %(run)s AND slot = %(slot)s
        UNION SELECT key FROM scoregraph.writes WHERE key = %(key)s
        UNION SELECT key FROM scoregraph.writes
              WHERE tenant = %(tenant)s AND fingerprint IN (%(print)s, %(loose)s)
                AND (fingerprint = %(print)s OR NOT as_sent) AND {_IN_REACH}
                AND (run_id != %(run)s OR slot IS NULL OR right(slot, 32) = key
                     OR %(once)s != 'call' AND occasion = coalesce(%(occasion)s, occasion))
        UNION (SELECT key FROM scoregraph.writes
               WHERE tenant = %(tenant)s AND tool = %(tool)s AND {_IN_REACH}
                 AND (signature < %(signature)s OR signature > %(signature)s) LIMIT 1000))
    SELECT w.*, extract(epoch FROM deadline - now()) AS seconds_left,
           EXISTS (SELECT FROM scoregraph.writes WHERE run_id = w.run_id AND status = 'done'
                   AND updated_at > w.updated_at AND fingerprint != w.fingerprint
                   AND slot IS NOT NULL AND NOT undone AND call_id != 'undo') AS overtaken,
           CASE WHEN undo IS NULL OR undone THEN false ELSE NOT EXISTS (
               {HOLDERS.replace("%(write)s", "coalesce(w.source, w.key)")}) END AS is_being_undone
    FROM scoregraph.writes w JOIN found USING (key) ORDER BY updated_at"""


class Entry(BaseModel):
    key: str
    run_id: str
    call_id: str
    slot: str | None
    tool: str
    arguments: dict[str, Any]
    fingerprint: str
    signature: str
    as_sent: bool
    undo: str | None
    undone: bool
    source: str | None
    released: bool
    status: Status
    round: int
    attempt: str
    process: str
    result: Any
    seconds_left: float = 0
    overtaken: bool = False  # a different write of the run has succeeded since
    is_being_undone: bool = False

    @property
    def write(self) -> str:
        """The key of the write's own entry, of which this may be a copy."""
        return self.source or self.key


async def find(caller: Caller, call: Call) -> Entry | None:
    """Return the call's own entry or, failing that, the latest one of the same write.

    An entry that is this call's but doesn't say so yet is assigned to it: one with no real slot,
    as a fork inherits them, or one that an earlier run of the thread left unfinished.
    """
    entries = await _candidates(caller, call)
    if own := [entry for entry in entries if is_own(caller, call, entry)]:
        return own[0]
    # A call that repeats the one before it must leave the next inherited write to its own call.
    is_repeat = call.occasion is not None and any(
        e.run_id == caller.run_id and e.call_id == INHERITED and e.slot and not e.overtaken
        for e in entries
    )
    for entry in (entry for entry in entries if not entry.undone):
        is_unassigned = _is_unassigned(caller, call, entry, is_repeat)
        if is_unassigned and entry.is_being_undone:
            return entry
        if is_unassigned:
            return await _assign(caller, call, entry) or await find(caller, call)
    same = [entry for entry in entries if call.tool.once != "call" or entry.slot == call.slot]
    return max(reversed(same), key=lambda e: (not e.undone, e.status != "failed"), default=None)


def _is_unassigned(caller: Caller, call: Call, entry: Entry, is_repeat: bool) -> bool:
    if entry.run_id in (caller.run_id, caller.heir) and not entry.slot:
        return not is_repeat
    if entry.run_id == caller.run_id:
        return entry.call_id == call.id and (entry.slot or "").endswith(entry.key)
    return call.tool.once != "ever" and entry.status in ("started", "unknown")


def is_own(caller: Caller, call: Call, entry: Entry) -> bool:
    return (entry.run_id, entry.slot) == (caller.run_id, call.slot) and not entry.released


async def _candidates(caller: Caller, call: Call) -> list[Entry]:
    tool, version = call.tool, version_of(call.tool)
    values = {
        "tenant": caller.tenant,
        "run": caller.run_id,
        "slot": call.slot,
        "tool": tool.name,
        "once": tool.once,
        "signature": version,
        "key": call.key(caller),
        "heir": caller.heir,
        "occasion": call.occasion,
        "print": call.fingerprint,
        "loose": _loose_fingerprint(call),
    }
    while True:
        entries = [Entry(**row) for row in await caller.database.fetch(_FIND, values)]
        if not (outdated := [entry for entry in entries if entry.signature != version]):
            return entries
        await caller.database.fetch(
            """UPDATE scoregraph.writes w SET fingerprint = new.value, signature = %s
               FROM json_each_text(%s) new WHERE w.key = new.key""",
            (version, json.dumps({e.key: _fingerprint_now(tool, e) for e in outdated})),
        )


def _loose_fingerprint(call: Call) -> str:
    """The fingerprint of an entry that was not stored as it was sent, and so has no secrets."""
    with suppress(Exception):  # a user's own validator may refuse a masked value
        stored = json.loads(without_url_masks(json.dumps(storable(call.sent))))
        return fingerprint(call.tool, stored, loose=True)
    return call.fingerprint


def _fingerprint_now(tool: Tool, entry: Entry) -> str:
    """The entry's fingerprint under today's definition of its tool, if its arguments allow one."""
    text = json.dumps(entry.arguments)
    if FORGOTTEN not in text and not (entry.as_sent and "***" in text):
        known = tool.signature.schema["properties"] or entry.arguments
        with suppress(Exception):  # a user's own validator or key function can raise anything
            arguments = {name: value for name, value in entry.arguments.items() if name in known}
            return fingerprint(tool, arguments, loose=not entry.as_sent)
    return entry.fingerprint


async def _assign(caller: Caller, call: Call, entry: Entry) -> Entry | None:
    """None if a parallel call took the entry first."""
    call_id = INHERITED if entry.call_id == INHERITED else call.id
    values = {"run": caller.run_id, "slot": call.slot, "call": call_id, "key": entry.key}
    values |= {"write": entry.write, "occasion": call.occasion or "", "was": entry.slot or ""}
    is_held = f"AND EXISTS ({HOLDERS})" if entry.source and entry.undo else ""
    rows = await caller.write(
        (LOCK_WRITE, values),
        (
            f"""UPDATE scoregraph.writes
                SET run_id = %(run)s, slot = %(slot)s, call_id = %(call)s, occasion = %(occasion)s,
                    updated_at = CASE WHEN call_id = '{INHERITED}' THEN now() ELSE updated_at END
                WHERE key = %(key)s {is_held} AND (
                    (run_id, slot) = (%(run)s, %(slot)s)
                    OR run_id = %(from)s AND coalesce(slot, '') = %(was)s) RETURNING 1""",
            {**values, "from": entry.run_id},
        ),
    )
    caller.execution.visit(entry.slot or call.slot)
    assigned = {"run_id": caller.run_id, "slot": call.slot, "call_id": call_id}
    return entry.model_copy(update=assigned) if rows else None


async def of_runs(database: Database, run_ids: list[str], keys: Sequence[str] = ()) -> list[Entry]:
    """The entries of these runs and those with these keys, the oldest first."""
    rows = await database.fetch(
        """SELECT *, extract(epoch FROM deadline - now()) AS seconds_left
           FROM scoregraph.writes WHERE run_id = ANY(%s) OR key = ANY(%s) ORDER BY updated_at""",
        (run_ids, list(keys)),
    )
    return [Entry(**row) for row in rows]


async def begin(
    caller: Caller, call: Call, key: str, last: Entry | None, attempt: str
) -> Entry | None:
    """Store the intent to write. Returns None if the entry has changed since `last` was read."""
    rows = await caller.write(
        (
            """INSERT INTO scoregraph.writes AS w (key, tenant, run_id, call_id, tool, arguments,
                   fingerprint, status, round, attempt, process, deadline,
                   slot, signature, as_sent, undo, occasion)
               VALUES (%(key)s, %(tenant)s, %(run)s, %(call)s, %(tool)s, %(arguments)s, %(print)s,
                   'started', %(round)s + 1, %(attempt)s, %(process)s,
                   now() + %(timeout)s * interval '1 s', %(slot)s, %(signature)s, true,
                   %(undo)s, %(occasion)s)
               ON CONFLICT (key) DO UPDATE SET
                   (run_id, call_id, arguments, fingerprint, status, round, attempt, process,
                    deadline, result, updated_at, slot, signature, as_sent, undo)
                   = (excluded.run_id, excluded.call_id, excluded.arguments, excluded.fingerprint,
                      'started', excluded.round, excluded.attempt, excluded.process,
                      excluded.deadline, NULL, now(), excluded.slot, excluded.signature, true,
                      excluded.undo)
               WHERE (w.round, w.status) = (%(round)s, %(status)s) OR w.attempt = %(attempt)s
               RETURNING *""",
            {
                "key": key,
                "tenant": caller.tenant,
                "run": caller.run_id,
                "call": call.id,
                "tool": call.tool.name,
                "arguments": as_json(call.arguments),
                "print": call.fingerprint,
                "round": last.round if last else 0,
                "status": last.status if last else "",
                "attempt": attempt,
                "slot": call.slot,
                "occasion": call.occasion or "",
                "undo": undo_id(call.tool) if call.tool.undo else None,
                "signature": version_of(call.tool),
                "process": process_name(),
                "timeout": call.tool.timeout,
            },
        )
    )
    return Entry(**rows[0]) if rows else None


async def end(database: Database, entry: Entry, status: Status, result: Any) -> Entry:
    """Store a write's outcome. This needs no lease: it is worth having even from a former owner."""
    erased = FORGOTTEN if status == "done" else {**result, "message": FORGOTTEN, "hint": None}
    await database.fetch(
        """UPDATE scoregraph.writes SET status = %(status)s, updated_at = now(), result = coalesce((
               SELECT CASE WHEN forgotten THEN %(erased)s::json END FROM scoregraph.runs
               WHERE id = run_id), %(result)s)
           WHERE key = %(key)s AND status != 'done'
             AND (attempt = %(attempt)s OR %(status)s = 'done')""",
        {"status": status, "result": as_json(result), "key": entry.key, "attempt": entry.attempt}
        | {"erased": as_json(erased)},
    )
    return entry.model_copy(update={"status": status, "result": result})
