"""Deletes old checkpoints and audit logs that no run or thread needs in order to go on."""

from scoregraph.core.db import pieces
from scoregraph.core.db.database import Database
from scoregraph.core.db.serializer import SERIALIZER

# A failed run can be resumed until a later run of its thread has started.
_ENDED_FOR_GOOD = """run.updated_at <= now() - %(days)s * interval '1 day'
    AND (run.status IN ('succeeded', 'cancelled') OR run.status = 'failed' AND EXISTS (
         SELECT FROM scoregraph.runs WHERE started AND thread = run.thread
                                       AND number > run.number))"""
# Tuning reads a labelled run's checkpoints and log.
_DISPENSABLE = f"""{_ENDED_FOR_GOOD}
    AND NOT EXISTS (SELECT FROM scoregraph.labels WHERE run_id = run.id)"""
# This keeps every checkpoint of a resumable run, because its subgraphs have their own, and the
# thread's last checkpoint, which its next run starts from.
_OLD = f"""
    DELETE FROM checkpoints c USING scoregraph.runs run
    WHERE c.thread_id = %(thread)s AND run.thread = c.thread_id AND run.id = c.metadata ->> 'run'
      AND {_DISPENSABLE}
      AND c.checkpoint_id != (SELECT max(checkpoint_id) FROM checkpoints
                              WHERE thread_id = %(thread)s AND checkpoint_ns = '')
    RETURNING c.checkpoint_ns, c.checkpoint_id, c.checkpoint -> 'channel_versions' AS versions"""
_PRUNE = f"""
    WITH gone AS ({_OLD}),
    writes AS (DELETE FROM checkpoint_writes w USING gone WHERE w.thread_id = %(thread)s
               AND (w.checkpoint_ns, w.checkpoint_id) = (gone.checkpoint_ns, gone.checkpoint_id)),
    unused AS (
        SELECT checkpoint_ns, key, value FROM gone, jsonb_each_text(versions)
        EXCEPT
        SELECT checkpoint_ns, key, value
        FROM checkpoints c, jsonb_each_text(checkpoint -> 'channel_versions')
        WHERE thread_id = %(thread)s
          AND checkpoint_id NOT IN (SELECT checkpoint_id FROM gone)),
    blobs AS (DELETE FROM checkpoint_blobs b USING unused u WHERE b.thread_id = %(thread)s
              AND (b.checkpoint_ns, b.channel, b.version) = (u.checkpoint_ns, u.key, u.value))
    SELECT count(*) AS count FROM gone"""
_PRUNE_LOGS = f"""
    WITH old AS (SELECT id, number FROM scoregraph.runs run
                 WHERE number > %(after)s AND {_DISPENSABLE}
                   AND EXISTS (SELECT FROM scoregraph.events WHERE run_id = run.id)
                 ORDER BY number LIMIT 200),
    gone AS (DELETE FROM scoregraph.events WHERE run_id IN (SELECT id FROM old))
    SELECT number FROM old ORDER BY number"""


async def prune_logs(database: Database, days: float | None) -> int:
    """Delete the audit logs of runs that ended over `days` ago, and return how many."""
    total, after = 0, 0
    while days and (rows := await database.fetch(_PRUNE_LOGS, {"days": days, "after": after})):
        total, after = total + len(rows), rows[-1]["number"]
    return total


async def prune(database: Database, days: float) -> int:
    """Delete old checkpoints and return how many. Runs, audit logs and memories are kept."""
    await database.fetch(
        f"""DELETE FROM scoregraph.journal USING scoregraph.runs run
            WHERE run.id = run_id AND {_ENDED_FOR_GOOD}""",
        {"days": days},
    )
    threads = await database.fetch(
        """SELECT thread_id FROM checkpoints
           WHERE EXISTS (SELECT FROM scoregraph.runs WHERE thread = thread_id
                         AND updated_at <= now() - %s * interval '1 day')
           GROUP BY thread_id HAVING count(*) > 1""",
        (days,),
    )
    total = 0
    for row in threads:
        (deleted,) = await database.fetch(_PRUNE, {"thread": row["thread_id"], "days": days})
        if deleted["count"]:
            await pieces.drop_unused(database, SERIALIZER, row["thread_id"])
        total += deleted["count"]
    return total
