"""Leases: a run has one owner at a time, and every write checks that it is still the owner."""

import asyncio
import functools
import itertools
import os
import socket
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from pathlib import Path
from typing import Any

import psutil
import psycopg

from scoregraph.core.base.concurrency import service_loop
from scoregraph.core.base.errors import LostRun, SetupError
from scoregraph.core.db import batch
from scoregraph.core.db.database import Database, Row, Statement

LEASE_SECONDS = 10
_HEARTBEAT_SECONDS = 2
_MAX_BUFFER_SECONDS = 0.1
NOT_OWNER = "SG001"
_RELEASE = "UPDATE scoregraph.runs SET owner = NULL, lease_until = NULL WHERE id = %s"
_RENEW = f"""UPDATE scoregraph.runs SET lease_until = now() + interval '{LEASE_SECONDS} s'
    WHERE (id, owner) IN (SELECT * FROM unnest(%s::text[], %s::text[])) RETURNING id, owner"""


class Lease:
    """One owner's claim on a run, with a buffer of the rows that it has yet to store."""

    def __init__(self, database: Database, run_id: str, owner: str | None = None) -> None:
        self.database = database
        self.run_id = run_id
        self.owner = owner or f"{process_name()} {uuid.uuid4().hex[:8]}"
        self.job: int | None = None  # the run's queue job at the time of the claim
        self.reply: dict[str, Any] | None = None
        self.tuned: dict[str, Any] | None = None  # the values of its tunables
        self.is_undoing = False  # its writes are being taken back, so it can't go on
        self.is_new = False  # nothing has ever run on its thread
        self.is_first_owner = False  # the run was created for this owner
        self.extra_statements: Sequence[Statement] = ()  # sent with the next transaction
        self.pieces: set[str] = set()  # the hashes of its thread's pieces known to be stored
        self.lost = self._write_rejected = False
        self._sending: asyncio.Task[None] | None = None
        self._buffered: dict[int, batch.Encoded] = {}
        self._first_unsent = 0
        self._numbers, self._key_prefix = itertools.count(), uuid.uuid4().hex[:24]
        self._flushing_on: asyncio.AbstractEventLoop | None = None

    async def claim(self, dead_owner: str | None = None, include_stopped: bool = True) -> bool:
        """Become the run's owner, if it can be resumed and has no live owner.

        A waiting or failed run is claimed only with `include_stopped`.
        """
        statuses = ["queued", "running", *["waiting", "failed"] * include_stopped]
        try:
            rows = await self.database.fetch(
                """UPDATE scoregraph.runs AS run
                   SET owner = %(owner)s, lease_until = now() + %(seconds)s * interval '1 s',
                       status = 'running', started = true, updated_at = now(), undo_at = NULL,
                       ending = CASE WHEN undoing THEN ending END,
                       deaths = deaths + (owner IS NOT NULL AND owner != %(owner)s)::int
                   WHERE id = %(id)s AND status = ANY(%(statuses)s)
                     AND (owner IS NULL OR owner IN (%(owner)s, %(dead)s) OR lease_until < now())
                     AND NOT EXISTS (
                         SELECT FROM scoregraph.runs WHERE thread = run.thread AND CASE run.status
                             WHEN 'queued' THEN number < run.number AND status = 'queued'
                             WHEN 'failed' THEN number > run.number AND started END)
                   RETURNING job, reply, tuned, undoing, NOT EXISTS (
                       SELECT FROM scoregraph.runs WHERE thread = run.thread AND started)""",
                {
                    "id": self.run_id,
                    "owner": self.owner,
                    "seconds": LEASE_SECONDS,
                    "dead": dead_owner,
                    "statuses": statuses,
                },
            )
        except psycopg.errors.UniqueViolation:  # another run has the thread
            return False
        if rows:
            self.job, self.reply, self.tuned, self.is_undoing, self.is_new = rows[0].values()
        return bool(rows)

    async def write(self, *statements: Statement) -> list[Row]:
        """Run `statements` as one transaction. Raises LostRun if the run has another owner."""
        # A row stays buffered until a transaction that includes it has ended. So overlapping
        # transactions each include all earlier rows, in order, and neither waits for the other.
        buffered, extra_statements = self._buffered.copy(), self.extra_statements
        self._first_unsent = next(self._numbers)
        fence = batch.store_statement(buffered.values(), self.run_id, self.owner)
        try:
            rows = await self.database.transact(fence, *extra_statements, *statements)
        except psycopg.Error as error:
            if error.sqlstate != NOT_OWNER:
                raise
            # Store the events anyway, so that a cancelled run's log shows what it did.
            if events := [row for row in buffered.values() if row[0] == "events"]:
                sql, values = batch.store_statement(events)
                unless_forgotten = "FROM scoregraph.runs WHERE id = %s AND NOT forgotten FOR SHARE"
                await self.database.fetch(f"{sql} {unless_forgotten}", [*values, self.run_id])
            self._buffered.clear()
            self._write_rejected = True
            raise self._lost_error() from None
        for number in buffered:
            self._buffered.pop(number, None)
        if self.extra_statements is extra_statements:
            self.extra_statements = ()
        return rows

    def buffer(self, *rows: tuple[batch.Table, dict[str, Any]]) -> list[int]:
        """Buffer `rows` for the next transaction, or a timer's, and return their numbers."""
        numbered = {next(self._numbers): row for row in batch.encoded(rows)}
        self._buffered |= numbered
        loop = asyncio.get_running_loop()
        if self._flushing_on is not loop:
            self._flushing_on = loop
            loop.call_later(_MAX_BUFFER_SECONDS, self._flush_if_buffered)
        return list(numbered)

    def withdraw(self, numbers: Sequence[int]) -> bool:
        """Take rows out of the buffer. Returns False if some may have been stored already."""
        for number in numbers:
            self._buffered.pop(number, None)
        return all(number > self._first_unsent for number in numbers)

    async def flush(self, wait: bool = True) -> None:
        """Store the buffered rows.

        With `wait=False`, they are sent in the background, and only the previous send is awaited.
        """
        await self._wait_for_send()
        if self._write_rejected:
            raise self._lost_error()
        if self._buffered and wait:
            await self.write()
        elif self._buffered:
            self._sending = asyncio.create_task(self._write_in_background())
            await asyncio.sleep(0)

    def new_key(self) -> str:
        """Return a new idempotency key, so that a row that is sent twice is stored once."""
        return f"{self._key_prefix}{next(self._numbers):08x}"

    async def release(self) -> None:
        with suppress(LostRun):
            await self.write((_RELEASE, (self.run_id,)))

    async def _wait_for_send(self) -> None:
        task = self._sending
        if task and not task.done() and task.get_loop() is asyncio.get_running_loop():
            await asyncio.shield(task)

    async def _write_in_background(self) -> None:
        with suppress(LostRun, SetupError):  # the run's next write will raise it again
            await self.write()

    def _flush_if_buffered(self) -> None:
        self._flushing_on = None
        if max(self._buffered, default=-1) < self._first_unsent:
            return  # a transaction has them all, and it may be the one that gives the run up
        if not self._sending or self._sending.done():
            self._sending = asyncio.create_task(self._write_in_background())
        else:
            self.buffer()

    @asynccontextmanager
    async def heartbeat(self) -> AsyncIterator[None]:
        """Renew the lease while the block runs, and cancel the block if the run is lost."""
        task, active = asyncio.current_task(), _active_leases(self.database)
        assert task
        if self in active:  # an enclosing block renews it
            yield
            return

        def stop() -> None:
            if self in active:
                self.lost = True
                task.cancel()

        active[self] = functools.partial(task.get_loop().call_soon_threadsafe, stop)
        try:
            yield
            await self._wait_for_send()
        except asyncio.CancelledError:
            if self.lost and not task.uncancel():
                raise self._lost_error() from None
            raise
        finally:
            del active[self]

    def _lost_error(self) -> LostRun:
        return LostRun(f"Run {self.run_id} was cancelled, or taken over by another process.")


@functools.cache
def _active_leases(database: Database) -> dict[Lease, Callable[[], object]]:
    """Return the leases to renew, each with a callback that stops its run.

    The first call for a database starts the one heartbeat task that renews them all.
    """
    active: dict[Lease, Callable[[], object]] = {}

    async def beat() -> None:
        while True:
            await asyncio.sleep(_HEARTBEAT_SECONDS)
            to_renew = {lease: stop for lease, stop in active.copy().items() if not lease.lost}
            if not to_renew:
                continue
            with suppress(SetupError, psycopg.Error):
                rows = await database.fetch(
                    _RENEW,
                    ([lease.run_id for lease in to_renew], [lease.owner for lease in to_renew]),
                )
                renewed = {(row["id"], row["owner"]) for row in rows}
                for lease, stop in to_renew.items():
                    if (lease.run_id, lease.owner) not in renewed:
                        with suppress(RuntimeError):  # its loop has ended
                            stop()

    # An empty context, or the task would keep the first run's context variables alive.
    Context().run(asyncio.run_coroutine_threadsafe, beat(), service_loop())
    return active


def process_name() -> str:
    return f"{_machine()} {os.getpid()}"


def has_died(owner: str) -> bool:
    """Whether `owner` was a process on this machine that has exited, so its lease can be taken."""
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
