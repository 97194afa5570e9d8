"""The process's connections to Postgres.

Each transaction is sent in one message. So no lock is held while Postgres waits for the network or
a frozen client, and nothing needs a session: PgBouncer's transaction mode works. After a lost
connection a transaction is sent again, so each must be safe to repeat.
"""

import asyncio
import atexit
import json
import logging
import os
import threading
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import psycopg
from psycopg import generators
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool

from scoregraph.core.base.concurrency import in_thread, on_service_loop, service_loop
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError, SetupError
from scoregraph.core.base.secrets import mask, register_short
from scoregraph.core.base.storable import storable
from scoregraph.core.db.migrate import connect_options, migrate
from scoregraph.core.db.schemas import SET_PATH, Schemas

Row = dict[str, Any]
Statement = tuple[str, Sequence[Any] | Mapping[str, Any] | None]

_POOL_SIZE = 10
_OUTAGE_SECONDS = 60
_databases: dict[tuple[int, str], "Database"] = {}
# The pool logs each failed reconnection; an outage that lasts is reported as an error instead.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())


class Procedure(NamedTuple):
    """A statement with text parameters and no result rows. Sent alone, it takes a fast path."""

    sql: str
    values: Sequence[str | None]


def as_json(value: Any) -> str:
    return json.dumps(storable(value), ensure_ascii=False)


async def connect(settings: Settings) -> "Database":
    """Return the configured database, or else the private one, migrated and ready."""
    url = settings.database_url.get_secret_value() if settings.database_url else None
    key = os.getpid(), url or str(settings.home)
    if key not in _databases:
        database = Database(settings)
        await in_thread(database.prepare)
        _databases.setdefault(key, database)
    return _databases[key]


class Database:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._url = ""
        self.schemas = Schemas("public", None)
        self._pools: dict[asyncio.AbstractEventLoop, AsyncConnectionPool[Any]] = {}
        self._busy_loop: asyncio.AbstractEventLoop | None = None
        self._direct: psycopg.AsyncConnection[Any] | None = None
        self._direct_lock = threading.Lock()

    def prepare(self) -> None:
        self._url = self._locate()
        try:
            register_short(str(psycopg.conninfo.conninfo_to_dict(self._url).get("password", "")))
        except psycopg.Error:
            raise InputError(
                "SCOREGRAPH_DATABASE_URL must be a URL, such as postgresql://user@host/database."
            ) from None
        try:
            self.schemas = migrate(self._url)
        except psycopg.Error as error:
            raise self._unreachable(error) from None

    async def fetch(
        self, sql: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None
    ) -> list[Row]:
        return await self.transact((sql, parameters))

    async def transact(self, *statements: Statement, urgent: bool = False) -> list[Row]:
        """Run `statements` as one transaction, and return the last one's rows.

        On a server's loop, the direct connection is kept for those that are `urgent`.
        """
        if self.schemas.path:
            statements = ((SET_PATH, (self.schemas.path,)), *statements)
        has_pool = asyncio.get_running_loop() is self._busy_loop
        if (urgent or not has_pool) and self._direct_lock.acquire(blocking=False):
            try:
                with suppress(psycopg.OperationalError):  # the pool retries, and reports the error
                    return await self._send_direct(statements)
            finally:
                self._direct_lock.release()
        sending = self._send_with_retries(statements)
        return await (sending if has_pool else on_service_loop(sending))

    @asynccontextmanager
    async def pooled_here(self) -> AsyncIterator[None]:
        """Give this loop half of the connections, so that a server's queries cross no threads.

        The service loop keeps its own, or a step that blocks this loop would stop the heartbeats.
        """
        self._busy_loop = loop = asyncio.get_running_loop()
        try:
            yield
        finally:
            self._busy_loop = None
            if pool := self._pools.pop(loop, None):
                await pool.close()

    async def session(self) -> psycopg.AsyncConnection[Any]:
        """Open a dedicated connection."""
        return await psycopg.AsyncConnection.connect(self._url, **self._options())

    @asynccontextmanager
    async def transaction(
        self, isolation: str = "READ COMMITTED"
    ) -> AsyncIterator[psycopg.AsyncConnection[Any]]:
        """Open a transaction of several round trips, on a dedicated connection."""
        async with await self.session() as connection, connection.transaction():
            await connection.execute(f"SET TRANSACTION ISOLATION LEVEL {isolation}".encode())
            if self.schemas.path:
                await connection.execute(SET_PATH, (self.schemas.path,))
            yield connection

    def close(self) -> None:
        """Close the connections when the process exits. This blocks."""
        if self._direct:
            self._direct.pgconn.finish()
        if self._pools and (pool := self._pools.get(service_loop())):
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(pool.close(), service_loop()).result(2)

    async def _send_direct(self, statements: Sequence[Statement]) -> list[Row]:
        """Use the direct connection, from any loop: reaching the pool costs more than a query."""
        connection, self._direct = self._direct or await self.session(), None
        try:
            return await _send(connection, statements)
        finally:
            if connection.pgconn.transaction_status == TransactionStatus.IDLE:
                self._direct = connection
            else:
                connection.pgconn.finish()

    async def _send_with_retries(self, statements: Sequence[Statement]) -> list[Row]:
        deadline, loop = time.monotonic() + _OUTAGE_SECONDS, asyncio.get_running_loop()
        while True:
            pool = self._pools[loop] = self._pools.get(loop) or self._new_pool()
            try:
                await pool.open()
                async with pool.connection() as connection:
                    return await _send(connection, statements)
            except psycopg.OperationalError as error:
                # Retry a lost connection (no SQLSTATE, 08 or 57P) or a rollback (40).
                if not (error.sqlstate or "08").startswith(("08", "57P", "40")):
                    raise self._unreachable(error) from None
                if time.monotonic() > deadline:
                    raise self._unreachable(error) from None
            if self._pools.get(loop) is pool:
                # If one connection is dead, so are the others.
                del self._pools[loop]
                await pool.close(timeout=0)
                self._url = await in_thread(self._locate)
            await asyncio.sleep(0.1)

    def _new_pool(self) -> AsyncConnectionPool[Any]:
        return AsyncConnectionPool(
            self._url,
            kwargs=self._options(),
            min_size=1,
            max_size=_POOL_SIZE // 2 if self._busy_loop else _POOL_SIZE,
            timeout=2,
            open=False,
        )

    def _options(self) -> dict[str, Any]:
        options = {"autocommit": True, "prepare_threshold": None, "row_factory": dict_row}
        return {**options, **connect_options(self._url)}

    def _locate(self) -> str:
        if self._settings.database_url:
            return self._settings.database_url.get_secret_value()
        from scoregraph.core.local.postgres import LocalPostgres

        return LocalPostgres(self._settings.home).start(_model_download_notice(self._settings))

    def _unreachable(self, error: psycopg.Error) -> SetupError:
        cause = mask(str(error).strip().partition("\n")[0])
        if self._settings.database_url:
            return SetupError(f"Postgres can't be used: {cause}. Check SCOREGRAPH_DATABASE_URL.")
        return SetupError(f"Postgres can't be used: {cause}. See `scoregraph local status`.")


async def _send(
    connection: psycopg.AsyncConnection[Any], statements: Sequence[Statement]
) -> list[Row]:
    if len(statements) == 1 and isinstance(only := statements[0], Procedure):
        return await _call(connection, only)
    async with psycopg.AsyncClientCursor(connection) as cursor:
        await cursor.execute(";".join(cursor.mogrify(*statement) for statement in statements))
        while cursor.nextset():
            pass
        has_rows = cursor.rownumber is not None  # `description` would cost more than the rows
        rows: list[Any] = await cursor.fetchall() if has_rows else []
        return rows


async def _call(connection: psycopg.AsyncConnection[Any], procedure: Procedure) -> list[Row]:
    sql = procedure.sql % tuple(f"${n + 1}" for n in range(len(procedure.values)))
    values = [None if value is None else value.encode() for value in procedure.values]
    connection.pgconn.send_query_params(sql.encode(), values)
    for result in await connection.wait(generators.execute(connection.pgconn)):
        if result.status == ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(result)
    return []


def _model_download_notice(settings: Settings) -> str:
    if settings.base_url or settings.model not in (None, "local"):
        return ""
    return "The local model, 5.1 GB more, follows when it is first needed."


@atexit.register
def _close_pools() -> None:
    for (process, _), database in _databases.items():
        if process == os.getpid():
            database.close()
