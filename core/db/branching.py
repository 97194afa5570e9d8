"""A run that starts from an earlier checkpoint of its thread takes over the writes made since."""

import asyncio
from typing import Any

from scoregraph.core.base.errors import InputError
from scoregraph.core.db.database import Database
from scoregraph.core.db.lease import has_died
from scoregraph.core.db.runs import Run

_LATER_RUNS = """
    SELECT old.id FROM scoregraph.runs old JOIN scoregraph.runs new USING (thread)
    WHERE new.id = %(run)s AND old.number < new.number AND old.number >= coalesce(
        (SELECT number + %(skip)s FROM scoregraph.runs WHERE id = %(base)s), 0)"""
# `path` leads back from a checkpoint to the input before it. What a node did at a checkpoint is
# part of today's state only if the graph's own loop went on from there.
_RUNS_OFF_THE_PATH = """
    WITH RECURSIVE stored AS NOT MATERIALIZED (
        SELECT checkpoint_id AS id, parent_checkpoint_id AS parent, metadata ->> 'source' AS source
        FROM checkpoints WHERE thread_id = %(thread)s AND checkpoint_ns = ''),
    path AS (
        SELECT *, true AS counts FROM stored WHERE id = %(checkpoint)s
        UNION ALL SELECT stored.*, path.source = 'loop' FROM stored
                  JOIN path ON stored.id = path.parent WHERE path.source != 'input')
    SELECT EXISTS (SELECT FROM path) AS is_stored, ARRAY(
        SELECT run.id FROM stored JOIN scoregraph.runs run ON origin ->> 'checkpoint' = stored.id
        WHERE stored.id > (SELECT min(coalesce(parent, '')) FROM path) AND run.id != %(run)s
          AND stored.id NOT IN (SELECT id FROM path WHERE counts)
          AND tenant = (SELECT tenant FROM scoregraph.runs WHERE id = %(run)s)) AS ids"""
_LEFT_BEHIND = """
    WITH RECURSIVE left_behind AS (
        {runs} UNION SELECT child.id FROM scoregraph.runs child
                     JOIN left_behind ON child.parent = left_behind.id)"""
_STORE_SECONDS = 5
_WRITES = "FROM scoregraph.writes WHERE run_id IN (SELECT id FROM left_behind)"
_UNDER_WAY = f"""{_LEFT_BEHIND} SELECT process {_WRITES}
                 AND status = 'started' AND result IS NULL AND deadline > now()"""
_COPIED = """tenant, tool, arguments, fingerprint, status, round, attempt, process, deadline,
    result, signature, as_sent, undo, updated_at"""
# As for a fork, a copy has no slot, and goes to the first equal call.
_INHERIT = f"""{_LEFT_BEHIND}
    INSERT INTO scoregraph.writes ({_COPIED}, call_id, source, key, run_id, occasion)
    SELECT DISTINCT ON (coalesce(source, key)) {_COPIED}, 'inherited', coalesce(source, key),
           md5(coalesce(source, key) || %(run)s), %(run)s, split_part(occasion, '#', 1)
    {_WRITES} AND status IN ('done', 'dropped') AND NOT undone AND call_id != 'undo'
    ON CONFLICT DO NOTHING"""


async def inherit(database: Database, run_id: str, base: str | None, with_base: bool) -> None:
    """Give a run the standing writes of its thread's runs after `base`, and of their children."""
    values = {"run": run_id, "base": base, "skip": int(not with_base)}
    await _copy_writes(database, _LATER_RUNS, values)


async def inherit_in_node(database: Database, run_id: str, thread: str, checkpoint: str) -> None:
    """As `inherit`, for a run in a node of another program's graph, which is at this checkpoint.

    Such a run's origin has its `checkpoint`. It gets the writes of those that the graph has left
    behind by going back, since its last input.
    """
    values = {"run": run_id, "thread": thread, "checkpoint": checkpoint}
    for _ in range(50 * _STORE_SECONDS):  # LangGraph may store it in the background
        (found,) = await database.fetch(_RUNS_OFF_THE_PATH, values)
        if found["is_stored"]:
            break
        await asyncio.sleep(0.02)
    if found["ids"]:
        await _copy_writes(database, "SELECT unnest(%(ids)s::text[]) AS id", values | found)


async def _copy_writes(database: Database, runs: str, values: dict[str, Any]) -> None:
    under_way, copy = (sql.format(runs=runs) for sql in (_UNDER_WAY, _INHERIT))
    # A write that a cancel has caught midway would end just after it was passed over.
    while not all(has_died(row["process"]) for row in await database.fetch(under_way, values)):
        await asyncio.sleep(0.1)
    await database.fetch(copy, values)


async def take_over(database: Database, run: Run) -> None:
    """As `inherit`, for a run whose origin says which checkpoint it starts `from`.

    New input at the end of a run is a new request, which may ask for that run's writes again.
    """
    start = run.origin["from"]
    await inherit(database, run.run_id, start["run"], start["replays"] or not start["is_end"])


def require_standing(base: Run) -> None:
    """Refuse to start from the middle of a run whose writes are undone when it is left."""
    if base.undoing or ("undo" in base.origin and base.status != "succeeded"):
        raise InputError(
            f"That checkpoint counts on the writes of run {base.run_id}, which are undone unless "
            "it succeeds. Send its input again."
        )
