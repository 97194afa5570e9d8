"""Writes that several runs count on: keyed ones, and those that a fork inherits.

Each run that counts on a write has a copy of its entry. The write is undone only when every such
run has released it, and nobody can begin to count on it after that.
"""

from scoregraph.core.db.database import Database, as_json
from scoregraph.tools.guard.call import Call
from scoregraph.tools.guard.caller import Caller
from scoregraph.tools.guard.identity import digest
from scoregraph.tools.guard.ledger import HOLDERS, INHERITED, LOCK_WRITE, Entry

_COPIED = """tenant, tool, arguments, fingerprint, status, round, attempt, process, deadline,
    result, signature, as_sent, undo"""
_COPY = f"""INSERT INTO scoregraph.writes ({_COPIED}, call_id, source, key, run_id, slot, occasion,
                updated_at)
            SELECT {_COPIED}, '{INHERITED}', coalesce(source, key),"""
# The step of the forked run in which a write was made, by that run or by one that worked for it.
_STEP = """CASE WHEN run_id = %(parent)s THEN substring(slot FROM '^([0-9]+):')::int
                WHEN slot IS NOT NULL THEN (%(steps)s::json ->> run_id)::int END"""


async def count_on(caller: Caller, call: Call, entry: Entry) -> bool:
    """Keep another call's write from being undone. Returns False if it is too late for that."""
    values = {"write": entry.write, "run": caller.run_id, "slot": call.slot}
    values |= {"key": digest(*values.values()), "occasion": call.occasion or ""}
    insert = f"""{_COPY} %(key)s, %(run)s, %(slot)s, %(occasion)s, now()
                 FROM scoregraph.writes WHERE key = %(write)s AND EXISTS ({HOLDERS})
                 ON CONFLICT (key) DO UPDATE SET released = false RETURNING 1"""
    return bool(await caller.write((LOCK_WRITE, values), (insert, values)))


async def release(caller: Caller, entries: list[Entry], ending: list[str]) -> str | None:
    """Stop counting on a write, and return a run that still does. The `ending` runs can't go on."""
    values = {"write": entries[0].write, "keys": [entry.key for entry in entries]}
    holders = await caller.write(
        ("UPDATE scoregraph.runs SET undoing = true WHERE id = ANY(%s)", (ending,)),
        (LOCK_WRITE, values),
        ("UPDATE scoregraph.writes SET released = true WHERE key = ANY(%(keys)s)", values),
        (f"{HOLDERS} LIMIT 1", values),
    )
    return str(holders[0]["run_id"]) if holders else None


async def settle(database: Database, entries: list[Entry], is_undone: bool) -> None:
    """After its undo, mark the write as gone or, if that failed, as held again."""
    await database.fetch(
        """UPDATE scoregraph.writes SET undone = true, released = true
           WHERE key = %(write)s OR source = %(write)s"""
        if is_undone
        else "UPDATE scoregraph.writes SET released = undone WHERE key = ANY(%(keys)s)",
        {"write": entries[0].write, "keys": [entry.key for entry in entries]},
    )


async def first_taken_back(database: Database, parent: str, steps: dict[str, int | None]) -> int:
    """The first step of a tree that has given up a write, or 0. `steps` is as for `inherit`."""
    (row,) = await database.fetch(
        f"""SELECT min({_STEP}) FROM scoregraph.writes WHERE run_id = ANY(%(runs)s) AND released""",
        {"parent": parent, "runs": [parent, *steps], "steps": as_json(steps)},
    )
    return int(row["min"] or 0)


async def inherit(
    database: Database,
    parent: str,
    steps: dict[str, int | None],
    others: list[str],
    fork: str,
    step: int,
) -> None:
    """Give a fork the writes that still stand, of its parent's tree and of related `others`.

    `steps` has the step of the parent in which each of its children began. The writes from `step`
    on have no slot, and wait for a call to match.
    """
    await database.fetch(
        f"""{_COPY} md5(key || %(fork)s), %(fork)s, place, split_part(occasion, '#', 1), updated_at
            FROM (
                SELECT DISTINCT ON (coalesce(source, key), place) * FROM scoregraph.writes,
                    LATERAL (SELECT {_STEP} AS step) made,
                    LATERAL (SELECT CASE WHEN step < %(step)s AND run_id = %(parent)s THEN slot
                                         WHEN step < %(step)s THEN step || ':child/' || md5(key)
                                    END AS place) given
                WHERE status IN ('done', 'dropped') AND NOT undone AND call_id != 'undo' AND (
                    run_id = ANY(%(runs)s)
                    OR run_id = ANY(%(others)s) AND source IS NULL AND key NOT IN (
                        SELECT source FROM scoregraph.writes
                        WHERE run_id = ANY(%(runs)s) AND source IS NOT NULL))) standing
            ON CONFLICT DO NOTHING""",
        {"parent": parent, "runs": [parent, *steps], "steps": as_json(steps)}
        | {"others": others, "fork": fork, "step": step},
    )
