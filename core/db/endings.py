"""How a run ends when it doesn't succeed, and the tree of runs that end with it.

A tree is a run and those that it has delegated to, at any depth. A fork starts a tree of its own.
"""

from scoregraph.core.base.storable import storable
from scoregraph.core.db import runs
from scoregraph.core.db.database import Database, Statement, as_json
from scoregraph.core.db.runs import Run

RUNTIME = "scoregraph"  # who ended a run, if no person did
NEW_INPUT = "Its thread got new input."
_TREE = """
    WITH RECURSIVE tree AS (
        SELECT * FROM scoregraph.runs WHERE id = %s
        UNION ALL SELECT child.* FROM scoregraph.runs child JOIN tree ON child.parent = tree.id
                  WHERE child.origin -> 'fork' IS NULL)
    SELECT * FROM tree ORDER BY number"""
_ANCESTORS = """
    WITH RECURSIVE line AS (
        SELECT * FROM scoregraph.runs WHERE id = %s
        UNION ALL SELECT run.* FROM scoregraph.runs run JOIN line ON run.id = line.parent
                  WHERE line.origin -> 'fork' IS NULL)
    SELECT * FROM line ORDER BY number"""
_FAMILY = """
    WITH RECURSIVE line AS (
        SELECT id, parent, origin FROM scoregraph.runs WHERE id = %s
        UNION ALL SELECT run.id, run.parent, run.origin FROM scoregraph.runs run
                  JOIN line ON run.id = line.parent WHERE line.origin -> 'fork' IS NOT NULL),
    family AS (
        SELECT * FROM scoregraph.runs
        WHERE id IN (SELECT id FROM line WHERE origin -> 'fork' IS NULL)
        UNION ALL SELECT run.* FROM scoregraph.runs run JOIN family ON run.parent = family.id)
    SELECT * FROM family ORDER BY number"""


def end_statement(run_id: str, status: str | None, by: str, why: str | None) -> Statement:
    """Return the SQL that ends a run, cancels its children and withdraws what they all wait for.

    With no `status`, the run's owner keeps it, to undo its writes and then store its outcome.
    """
    return "SELECT scoregraph.end_run(%s, %s, %s, %s)", storable((run_id, status, by, why))


async def cancel(database: Database, run_id: str, by: str, why: str | None = None) -> Run:
    """Cancel a run that is unfinished or has failed. Its writes are still to be undone."""
    await database.transact(end_statement(run_id, "cancelled", by, why))
    return await runs.get(database, run_id)


async def fail_unowned(database: Database, run: Run, reason: str) -> None:
    """Fail a run that no process can execute, unless one has taken it since `run` was read."""
    await database.fetch(
        """WITH failing AS (
               UPDATE scoregraph.runs SET error = %(why)s, error_kind = 'error'
               WHERE id = %(id)s AND status IN ('queued', 'running')
                 AND owner IS NOT DISTINCT FROM %(owner)s RETURNING id)
           SELECT scoregraph.end_run(id, 'failed', %(by)s, %(why)s) FROM failing""",
        {"id": run.run_id, "owner": run.owner, "by": RUNTIME, "why": storable(reason)},
    )


async def supersede(database: Database, thread: str, owner: str) -> list[Run]:
    """Cancel the unfinished run of a thread that another program drives, as new input came."""
    rows = await database.fetch(
        """SELECT id FROM scoregraph.runs
           WHERE status IN ('queued', 'running', 'waiting') AND thread = %s
             AND (owner IS NULL OR owner = %s OR lease_until < now())""",
        (thread, owner),
    )
    return [await cancel(database, row["id"], RUNTIME, NEW_INPUT) for row in rows]


async def revive(database: Database, child: Run) -> Run:
    """Let a child that was cancelled with its parent go on, as the parent is being tried again."""
    await database.fetch(
        """UPDATE scoregraph.runs SET status = 'running', undo_at = NULL, undone = DEFAULT
           WHERE id = %s AND status = 'cancelled' AND NOT undoing
             AND ending ->> 'parent' = parent""",
        (child.run_id,),
    )
    return await runs.get(database, child.run_id)


async def tree(database: Database, run_id: str) -> list[Run]:
    """The run and all that it has delegated to. A parent comes before its children."""
    return [Run(**row) for row in await database.fetch(_TREE, (run_id,))]


async def other_versions(database: Database, run_id: str) -> list[Run]:
    """The runs outside this one's tree that do the same work, as they are related by forks."""
    own = {run.run_id for run in await tree(database, run_id)}
    return [Run(**row) for row in await database.fetch(_FAMILY, (run_id,)) if row["id"] not in own]


async def lineage(database: Database, run_id: str) -> list[Run]:
    """The runs that have delegated to this one, from the top down, and last the run itself."""
    return [Run(**row) for row in await database.fetch(_ANCESTORS, (run_id,))]


async def store_undone(database: Database, reports: dict[str, list[dict[str, object]]]) -> None:
    """Store what was undone of each run. No worker needs to come back to them."""
    await database.fetch(
        """UPDATE scoregraph.runs SET undone = report.value, undo_at = NULL
           FROM json_each(%s) report WHERE id = report.key""",
        (as_json(reports),),
    )
