"""Erases every word of some runs, and keeps what happened: which steps, tools and decisions."""

from typing import Any

from scoregraph.core.base.storable import FORGOTTEN
from scoregraph.core.db.checkpoints import delete_statements
from scoregraph.core.db.database import Database, Statement, as_json
from scoregraph.core.memory.repository import MemoryRepository

# The keys of events whose values are names from the program. Anything else may be the user's.
_NAMES = {"slot", "execution", "call", "id", "tool", "kind", "status", "model", "decision", "by"}
_NAMES |= {"on", "run", "of", "changed", "cause"}
_EVENTS_WITHOUT_WORDS = ["decision", "offer", "recall"]
# Here numbers and keys are the user's too.
_VALUES = frozenset({"value", "result", "edited", "answer", "tally", "update", "output"})
_RUNS_AT_ONCE = 50


async def delete_belongings(repository: MemoryRepository, tenant: str, user: str) -> None:
    """Delete what a user has set up, and the record of their tools."""
    own = "tenant = %(tenant)s AND user_id = %(user)s"
    await repository.fetch(
        f"""DELETE FROM scoregraph.schedules WHERE {own};
            DELETE FROM scoregraph.files WHERE {own};
            DELETE FROM scoregraph.threads WHERE {own};
            DELETE FROM scoregraph.tool_calls WHERE owner = %(owner)s;
            DELETE FROM scoregraph.todos
            WHERE {own} AND made_by IN (SELECT id FROM scoregraph.runs WHERE {own})""",
        tenant=tenant,
        user=user,
    )


async def close(database: Database, run_ids: list[str]) -> None:
    """Keep out what the processes of these stopped runs have yet to store."""
    await database.fetch(
        """UPDATE scoregraph.runs SET forgotten = true
           WHERE id = ANY(%s) AND status IN ('succeeded', 'failed', 'cancelled')""",
        (run_ids,),
    )


async def erase(database: Database, run_ids: list[str], threads: list[str]) -> None:
    """Erase runs that have ended, and the checkpoints of the `threads` that have no others."""
    await close(database, run_ids)
    for at in range(0, len(run_ids), _RUNS_AT_ONCE):
        await _erase(database, run_ids[at : at + _RUNS_AT_ONCE])
    await database.transact(
        (
            "UPDATE scoregraph.handovers SET summary = %s WHERE thread = ANY(%s)",
            (FORGOTTEN, threads),
        ),
        ("DELETE FROM scoregraph.pieces WHERE thread = ANY(%s)", (threads,)),
        ("DELETE FROM scoregraph.threads WHERE id = ANY(%s)", (threads,)),
        *delete_statements(threads),
    )


async def _erase(database: Database, run_ids: list[str]) -> None:
    values = {"ids": run_ids, "blank": FORGOTTEN, "json": as_json(FORGOTTEN)}
    # In the ledger, `key`, `fingerprint` and `status` stay, so the write is still not repeated.
    updates = f"""
        UPDATE scoregraph.runs SET input = {_blanked_fields("input")}, output = NULL, reply = NULL,
            undone = DEFAULT, undo_at = NULL, has_pieces = false, error = {_blanked("error")},
            ending = CASE WHEN error IS NULL THEN ending ELSE (ending::jsonb - 'why')::json END,
            waiting = '[]',
            origin = jsonb_set(origin::jsonb - 'legs' - 'from', '{{fork}}', 'null', false)::json
        WHERE id = ANY(%(ids)s);
        UPDATE scoregraph.writes SET arguments = {_blanked_fields("arguments")}, result = CASE
            WHEN result IS NULL THEN NULL WHEN status = 'done' THEN %(json)s::json
            ELSE json_build_object(
                'kind', result -> 'kind', 'retry', result -> 'retry', 'message', %(blank)s) END
        WHERE run_id = ANY(%(ids)s);
        UPDATE scoregraph.approvals SET arguments = {_blanked_fields("arguments")},
            edited = CASE WHEN json_typeof(edited) = 'object' THEN {_blanked_fields("edited")} END,
            message = %(blank)s, reason = {_blanked("reason")}
        WHERE run_id = ANY(%(ids)s);
        DELETE FROM scoregraph.journal WHERE run_id = ANY(%(ids)s);
        DELETE FROM scoregraph.stream_parts WHERE run_id = ANY(%(ids)s);
        DELETE FROM scoregraph.signals WHERE run_id = ANY(%(ids)s);
        DELETE FROM scoregraph.files WHERE run_id = ANY(%(ids)s)"""
    events = await database.fetch(
        "SELECT key, data FROM scoregraph.events WHERE run_id = ANY(%s) AND kind != ALL(%s)",
        (run_ids, _EVENTS_WITHOUT_WORDS),
    )
    logs: Statement = (
        """UPDATE scoregraph.events SET data = erased.value FROM json_each(%s) erased
           WHERE events.key = erased.key::uuid""",
        (as_json({str(row["key"]): _erased_event(row["data"]) for row in events}),),
    )
    await database.transact((updates, values), logs)


def _blanked(column: str) -> str:
    return f"CASE WHEN {column} IS NOT NULL THEN %(blank)s END"


def _blanked_fields(column: str) -> str:
    """Return the SQL for a JSON object with the column's keys, and no values."""
    fields = f"SELECT json_object_agg(name, %(blank)s::text) FROM json_object_keys({column}) name"
    return f"coalesce(({fields}), '{{}}')"


def _erased_event(data: dict[str, Any]) -> dict[str, Any]:
    return {key: value if key in _NAMES else _erased(key, value) for key, value in data.items()}


def _erased(key: str, value: Any) -> Any:
    if value is None or value == "":
        return value
    if key == "arguments" and isinstance(value, dict):
        return dict.fromkeys(value, FORGOTTEN)
    if key in _VALUES or (isinstance(value, str) and key not in ("role", "kind")):
        return FORGOTTEN
    if isinstance(value, dict):
        return {name: _erased(name, item) for name, item in value.items()}
    return [_erased(key, item) for item in value] if isinstance(value, list) else value
