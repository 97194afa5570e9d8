"""A run has one owner at a time. Every write that an owner makes proves that it still is one."""

import asyncio
import functools
import os
import socket
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import psycopg

from scoregraph.core.bridge import service_loop
from scoregraph.core.db.database import Database, Row, Statement
from scoregraph.core.errors import LostRun, SetupError

LEASE_SECONDS = 10
_BEAT_SECONDS = 2
_NOT_OWNER = "SG001"


class Lease:
    def __init__(self, database: Database, run_id: str, owner: str | None = None) -> None:
        self.database = database
        self.run_id = run_id
        self.owner = owner or f"{process_name()} {uuid.uuid4().hex[:8]}"
        self._lost = False

    async def claim(self, dead_owner: str | None = None) -> bool:
        """Become the owner, if the run can go on and has no live one."""
        try:
            rows = await self.database.fetch(
                """UPDATE scoregraph.runs AS run
                   SET owner = %(owner)s, lease_until = now() + %(seconds)s * interval '1 s',
                       status = 'running', updated_at = now()
                   WHERE id = %(id)s AND status IN ('running', 'waiting', 'failed')
                     AND (owner IS NULL OR owner IN (%(owner)s, %(dead)s) OR lease_until < now())
                     AND NOT EXISTS (SELECT FROM scoregraph.runs
                                     WHERE thread = run.thread AND number > run.number)
                   RETURNING 1""",
                self._parameters(dead=dead_owner),
            )
        except psycopg.errors.UniqueViolation:  # a newer run has just taken the thread
            return False
        return bool(rows)

    async def write(self, *statements: Statement) -> list[Row]:
        """Run `statements` as one transaction, unless the run has passed to another owner."""
        fence = ("SELECT scoregraph.hold(%(id)s, %(owner)s)", self._parameters())
        try:
            return await self.database.transact(fence, *statements)
        except psycopg.Error as error:
            if error.sqlstate == _NOT_OWNER:
                raise self._loss() from None
            raise

    async def release(self) -> None:
        await self.database.fetch(
            """UPDATE scoregraph.runs SET owner = NULL, lease_until = NULL
               WHERE id = %(id)s AND owner = %(owner)s""",
            self._parameters(),
        )

    @asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        """Renew the lease while the body runs, and stop the body if the run is lost."""
        task = asyncio.current_task()
        assert task
        active = True

        def stop() -> None:
            if active:
                self._lost = True
                task.cancel()

        async def beat() -> None:
            while True:
                await asyncio.sleep(_BEAT_SECONDS)
                with suppress(SetupError):
                    if not await self.renew():
                        task.get_loop().call_soon_threadsafe(stop)
                        return

        heartbeat = asyncio.run_coroutine_threadsafe(beat(), service_loop())
        try:
            yield
        except asyncio.CancelledError:
            if self._lost and not task.uncancel():
                raise self._loss() from None
            raise
        finally:
            active = False
            heartbeat.cancel()

    async def renew(self) -> bool:
        return bool(
            await self.database.fetch(
                """UPDATE scoregraph.runs SET lease_until = now() + %(seconds)s * interval '1 s'
                   WHERE id = %(id)s AND owner = %(owner)s RETURNING 1""",
                self._parameters(),
            )
        )

    def _loss(self) -> LostRun:
        return LostRun(f"Run {self.run_id} was cancelled, or taken over by another process.")

    def _parameters(self, **more: Any) -> dict[str, Any]:
        return {"id": self.run_id, "owner": self.owner, "seconds": LEASE_SECONDS, **more}


def process_name() -> str:
    return f"{_machine()} {os.getpid()}"


def has_died(owner: str) -> bool:
    """Whether `owner` was a process of this machine and is gone, so its lease needn't run out."""
    machine, pid, *_ = owner.split()
    try:
        return machine == _machine() and psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def is_local(owner: str) -> bool:
    return owner.split()[0] == _machine()


@functools.cache
def _machine() -> str:
    # Containers can share a host name and still not see each other's processes.
    namespace = Path("/proc/self/ns/pid")
    inode = namespace.stat().st_ino if namespace.exists() else 0
    return f"{socket.gethostname()}/{psutil.boot_time():.0f}/{inode}".replace(" ", "_")
