"""The Procrastinate job queue on our own connections, and the SQL that enqueues runs."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import procrastinate
import psycopg
from procrastinate.connector import BaseAsyncConnector, BaseConnector, Notify
from procrastinate.exceptions import NoResult
from procrastinate.schema import SchemaManager

from scoregraph.core.db.database import Database, Statement
from scoregraph.core.db.runs import HAS_ITS_SIGNAL
from scoregraph.core.db.schemas import SET_PATH

QUEUE = "scoregraph"
_UNCLAIMED_SECONDS = 15
_WAKE_BATCH = 200
_LOADABLE = """origin -> 'agent' IS NOT NULL AND NOT origin::jsonb ?| '{needs,nested}'
    AND NOT coalesce(origin::jsonb -> 'tools' ? '?', false)"""
_IS_NEXT = """(run.status = 'running' OR run.status = 'queued' AND NOT EXISTS (
    SELECT FROM scoregraph.runs WHERE thread = run.thread AND (
        status IN ('running', 'waiting') OR status = 'queued' AND number < run.number)))"""
_REGISTER_AGAIN = """INSERT INTO procrastinate_workers (id) OVERRIDING SYSTEM VALUE
    VALUES (%(worker_id)s) ON CONFLICT DO NOTHING"""


class Connector(BaseAsyncConnector):
    """Uses our database, so the queue needs no pool and survives a restart of Postgres."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get_sync_connector(self) -> BaseConnector:
        return self

    async def open_async(self, pool: Any = None) -> None:
        """Do nothing: the process owns the connections."""

    async def close_async(self) -> None:
        """Do nothing: the process owns the connections."""

    async def execute_query_async(self, query: str, **arguments: Any) -> None:
        await self._fetch(query, arguments)

    async def execute_query_one_async(self, query: str, **arguments: Any) -> dict[str, Any]:
        if not (rows := await self._fetch(query, arguments)):
            raise NoResult
        return rows[0]

    async def execute_query_all_async(self, query: str, **arguments: Any) -> list[dict[str, Any]]:
        return await self._fetch(query, arguments)

    async def _fetch(self, query: str, arguments: dict[str, Any]) -> list[dict[str, Any]]:
        """Keep a worker going after another has pruned it for a late heartbeat.

        Its row is gone, so it could take no job, and `sweep` may have deleted the jobs that it has.
        Its runs are safe either way, since their leases say who owns them.
        """
        try:
            # Jobs are fetched one by one, so each wait for the pool would delay all later runs.
            return await self._database.transact((query, arguments), urgent="queues" in arguments)
        except psycopg.errors.ForeignKeyViolation:
            if "worker_id" not in arguments:
                raise
        except psycopg.errors.RaiseException as error:
            if "Job was not found" not in str(error):
                raise
            return []
        return await self._database.transact((_REGISTER_AGAIN, arguments), (query, arguments))

    async def listen_notify(self, on_notification: Notify, channels: Iterable[str]) -> None:
        while True:
            with suppress(psycopg.Error):
                async with await self._database.session() as connection:
                    for channel in channels:
                        name = psycopg.sql.Identifier(channel)
                        await connection.execute(psycopg.sql.SQL("LISTEN {}").format(name))
                    async for notice in connection.notifies():
                        await on_notification(channel=notice.channel, payload=notice.payload)
            await asyncio.sleep(1)


async def prepare(database: Database) -> procrastinate.App:
    """Create the queue's tables if they are missing, and return its app."""
    async with database.transaction() as connection:
        await connection.execute("SELECT pg_advisory_xact_lock(hashtext('procrastinate'))")
        found = await connection.execute(
            "SELECT FROM pg_class WHERE relname = 'procrastinate_jobs' AND pg_table_is_visible(oid)"
        )
        if not found.rowcount:
            await connection.execute(SET_PATH, (database.schemas.home,))
            await connection.execute(SchemaManager.get_schema().encode())
    return procrastinate.App(connector=Connector(database))


def wake_statement(run_id: str, if_signalled: bool = False) -> Statement:
    """Return the SQL that enqueues a run if it can resume. It returns a row if it did."""
    signalled = f"AND status = 'waiting' AND {HAS_ITS_SIGNAL}" if if_signalled else ""
    return (
        f"""UPDATE scoregraph.runs AS run
            SET status = 'running', waiting = '[]', deaths = 0, job = scoregraph.enqueue(id),
                error = CASE WHEN undoing THEN error END, updated_at = now(),
                error_kind = CASE WHEN undoing THEN error_kind END
            WHERE id = %s AND status IN ('waiting', 'failed', 'running') {signalled}
              AND NOT EXISTS (SELECT FROM scoregraph.runs
                              WHERE thread = run.thread AND number > run.number AND started)
            RETURNING 1""",
        (run_id,),
    )


async def enqueue_next(database: Database, thread: str) -> None:
    """After a job, enqueue its run again if that is unfinished, or else the thread's next run."""
    await database.fetch(
        f"""UPDATE scoregraph.runs AS run SET job = scoregraph.enqueue(id)
            WHERE thread = %(thread)s AND job IS NOT NULL AND owner IS NULL AND {_IS_NEXT}
              AND NOT EXISTS (SELECT FROM procrastinate_jobs WHERE id = job AND status = 'todo')""",
        {"thread": thread},
    )


async def sweep(database: Database) -> None:
    """Enqueue the runs that no worker has: Procrastinate doesn't retry a dead worker's jobs."""
    await database.fetch(
        f"""WITH stranded AS (
                SELECT id, job FROM scoregraph.runs AS run
                WHERE job IS NOT NULL AND (owner IS NULL OR lease_until < now()) AND {_IS_NEXT}
                  AND NOT EXISTS (
                      SELECT FROM procrastinate_jobs j WHERE j.id = run.job AND (
                          j.status = 'todo' OR EXISTS (
                              SELECT FROM procrastinate_events
                              WHERE job_id = j.id AND type = 'started'
                                AND (owner IS NULL OR at > lease_until)
                                AND at > now() - interval '{_UNCLAIMED_SECONDS} s')))
                FOR NO KEY UPDATE SKIP LOCKED)
            UPDATE scoregraph.runs SET job = scoregraph.enqueue(id)
            WHERE id IN (SELECT id FROM stranded);
            DELETE FROM procrastinate_jobs
            WHERE queue_name = '{QUEUE}' AND status = 'doing' AND worker_id IS NULL"""
    )


async def wake_due(database: Database) -> None:
    """Enqueue the waiting runs whose time has come, unless only their own program can run them."""
    wake = f"""UPDATE scoregraph.runs
        SET status = 'running', job = scoregraph.enqueue(id), updated_at = now()
        WHERE id IN (
            SELECT id FROM scoregraph.runs WHERE status = 'waiting' AND wake_at <= now()
              AND {_LOADABLE} ORDER BY wake_at LIMIT {_WAKE_BATCH} FOR NO KEY UPDATE SKIP LOCKED)
        RETURNING 1"""
    while len(await database.fetch(wake)) == _WAKE_BATCH:
        pass


async def left_to_undo(database: Database) -> list[str]:
    """The ended runs whose undoing nobody has finished. Others skip them for a minute."""
    rows = await database.fetch(
        f"""UPDATE scoregraph.runs SET undo_at = now() + interval '1 minute'
            WHERE undo_at <= now() AND {_LOADABLE} RETURNING id"""
    )
    return [row["id"] for row in rows]
