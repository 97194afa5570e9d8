"""A tenant of a test's own, whose clock the test can move."""

import fcntl
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from scoregraph.app import api
from scoregraph.core.agent import Agent
from scoregraph.core.base.config import Settings
from scoregraph.core.db import runs
from scoregraph.core.db.database import connect
from scoregraph.core.db.endings import RUNTIME
from scoregraph.core.db.runs import Run
from scoregraph.core.local.ollama import LocalModels
from scoregraph.core.local.postgres import LocalPostgres
from scoregraph.core.steps.state import State

_borrowed: set[Path] = set()


def borrow_servers(home: Path) -> Callable[[], None] | None:
    """Return a function that stops the private servers that are not running now.

    Test processes may share them, so only the last to end does that. None if this one has asked.
    """
    if home in _borrowed:
        return None
    _borrowed.add(home)
    home.mkdir(parents=True, exist_ok=True)
    servers: dict[str, Any] = {"postgres": LocalPostgres(home), "models": LocalModels(home)}
    record = (home / "tests.lock").open("a+")  # the names of those to stop
    with suppress(BlockingIOError):
        fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
        record.truncate(0)
        print(*(name for name in servers if not servers[name].process()), file=record, flush=True)
    fcntl.flock(record, fcntl.LOCK_SH)

    def give_back() -> None:
        _borrowed.discard(home)
        with record, suppress(BlockingIOError):
            fcntl.flock(record, fcntl.LOCK_UN)
            fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
            record.seek(0)
            for name in record.read().split():
                servers[name].stop()

    return give_back


class Sandbox:
    """What the `sandbox` fixture gives a test.

    Attributes:
        tenant: A new tenant, with no runs, ledger entries, quotas or memories.
    """

    def __init__(self) -> None:
        self.tenant = f"test-{uuid.uuid4().hex[:12]}"
        self._settings = Settings()
        self._to_resume: dict[str, dict[str, Any]] = {}

    async def run(
        self, agent: Agent[Any] | str, input: str | Mapping[str, Any] | State, **options: Any
    ) -> Run:
        """Run an agent for this tenant.

        Args:
            agent: As for `scoregraph.run`.
            input: As for `scoregraph.run`.
            **options: The other arguments of `scoregraph.run`.

        Returns:
            The run.
        """
        run = await api.run(agent, input, tenant=self.tenant, **options)
        given = {"agent": agent, **options}
        self._to_resume[run.run_id] = {
            name: given[name]
            for name in ("agent", "tools", "model", "deps", "settings")
            if name in given and not isinstance(given[name], str)
        }
        return run

    async def advance(self, duration: timedelta) -> list[Run]:
        """Move the tenant's clock forward, and resume each run whose timer or deadline has passed.

        Args:
            duration: How far to move it. `datetime.now()` is not affected.

        Returns:
            The runs that were resumed, as they then stand.
        """
        database = await connect(self._settings)
        await database.fetch(
            """INSERT INTO scoregraph.clocks AS clock VALUES (%s, %s)
               ON CONFLICT (tenant) DO UPDATE SET ahead = clock.ahead + excluded.ahead""",
            (self.tenant, duration),
        )
        due = await runs.due(database, self.tenant)
        return [await api.resume(id, **self._to_resume.get(id, {})) for id in due]

    async def close(self) -> None:
        """Cancel the tenant's unfinished runs, so that no worker takes them up later."""
        await (await connect(self._settings)).fetch(
            """SELECT scoregraph.end_run(id, 'cancelled', %(by)s, 'Its test has ended.')
               FROM scoregraph.runs
               WHERE tenant = %(tenant)s AND status IN ('queued', 'running', 'waiting');
               UPDATE scoregraph.runs SET undo_at = NULL WHERE tenant = %(tenant)s;
               DELETE FROM scoregraph.clocks WHERE tenant = %(tenant)s""",
            {"tenant": self.tenant, "by": RUNTIME},
        )
