"""A run has one owner at a time. Every write that an owner makes proves that it still is one."""

import asyncio
import functools
import os
import socket
import uuid
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import psycopg

from scoregraph.core.bridge import on_service_loop, service_loop
from scoregraph.core.db.database import Database, Row, Statement
from scoregraph.core.errors import LostRun, SetupError

LEASE_SECONDS = 10
_BEAT_SECONDS = 2
_LONGEST_HOLD = 0.1
_NOT_OWNER = "SG001"


class Lease:
    def __init__(self, database: Database, run_id: str, owner: str | None = None) -> None:
        self.database = database
        self.run_id = run_id
        self.owner = owner or f"{process_name()} {uuid.uuid4().hex[:8]}"
        self.job: int | None = None  # the run's, when it was claimed
        self.reply: dict[str, Any] | None = None
        self._lost = False
        self._held: deque[Statement] = deque()
        self._sending = asyncio.Lock()
        self._flush_due = False

    async def claim(self, dead_owner: str | None = None, resting: bool = True) -> bool:
        """Become the owner, if the run can go on and has no live one.

        Unless `resting`, a run that waits or has failed is left alone.
        """
        statuses = ["queued", "running", *["waiting", "failed"] * resting]
        try:
            rows = await self.database.fetch(
                """UPDATE scoregraph.runs AS run
                   SET owner = %(owner)s, lease_until = now() + %(seconds)s * interval '1 s',
                       status = 'running', started = true, updated_at = now(),
                       deaths = deaths + (owner IS NOT NULL AND owner != %(owner)s)::int
                   WHERE id = %(id)s AND status = ANY(%(statuses)s)
                     AND (owner IS NULL OR owner IN (%(owner)s, %(dead)s) OR lease_until < now())
                     AND NOT EXISTS (
                         SELECT FROM scoregraph.runs WHERE thread = run.thread AND CASE run.status
                             WHEN 'queued' THEN number < run.number AND status = 'queued'
                             WHEN 'failed' THEN number > run.number AND started END)
                   RETURNING job, reply""",
                self._parameters(dead=dead_owner, statuses=statuses),
            )
        except psycopg.errors.UniqueViolation:  # another run has the thread
            return False
        if rows:
            self.job, self.reply = rows[0]["job"], rows[0]["reply"]
        return bool(rows)

    async def write(self, *statements: Statement) -> list[Row]:
        """Run `statements` as one transaction, unless the run has passed to another owner."""
        return await on_service_loop(self._send(statements))

    def hold(self, statement: Statement) -> None:
        """Send `statement` with the next transaction, or in a moment if none comes."""
        self._held.append(statement)
        if not self._flush_due:
            self._flush_due = True
            asyncio.run_coroutine_threadsafe(self._flush_soon(), service_loop())

    async def release(self) -> None:
        with suppress(LostRun):
            give_up = "UPDATE scoregraph.runs SET owner = NULL, lease_until = NULL WHERE id = %s"
            await self.write((give_up, (self.run_id,)))

    async def _flush_soon(self) -> None:
        await asyncio.sleep(_LONGEST_HOLD)
        self._flush_due = False
        if self._held:
            with suppress(LostRun, SetupError):  # the run's next write will meet the same
                await self._send(())

    async def _send(self, statements: Sequence[Statement]) -> list[Row]:
        fence = ("SELECT scoregraph.hold(%s, %s)", (self.run_id, self.owner))
        async with self._sending:
            held = [self._held.popleft() for _ in range(len(self._held))]
            try:
                return await self.database.transact(fence, *held, *statements)
            except BaseException as error:
                if getattr(error, "sqlstate", None) != _NOT_OWNER:
                    self._held.extendleft(reversed(held))
                    raise
        # What a cancelled run did is still to be read in its log.
        if held:
            await self.database.transact(*held)
        raise self._loss()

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
