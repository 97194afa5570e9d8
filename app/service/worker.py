"""The worker: executes queued runs, takes over a dead worker's runs, and drains on request."""

import asyncio
import dataclasses
import json
import logging
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from langgraph.runtime import RunControl

from scoregraph.app import alerts, canary, endings, tool_loading
from scoregraph.app.service import queue, schedules, tokens
from scoregraph.core.agent import Agent, spec_of
from scoregraph.core.base.concurrency import blocking, in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError, ScoregraphError, WiringError
from scoregraph.core.db import pruning, runs
from scoregraph.core.db.database import Database, connect
from scoregraph.core.db.endings import fail_unowned
from scoregraph.core.db.files import drop_stale_copies
from scoregraph.core.db.runs import Run
from scoregraph.core.runtime import runner

log = logging.getLogger("scoregraph.worker")
# A run that crashes its worker ends the worker's other runs too. After this many crashes a run
# gets its own process, which shows which run is at fault.
_DEATHS_BEFORE_ISOLATION = 2
_DEATHS_BEFORE_PARKING = 4
_ISOLATED_AT_ONCE = 4


class Worker:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._controls: set[RunControl] = set()
        self._loaded: dict[str, tuple[Agent[Any], tuple[Any, ...]]] = {}
        self._loading, self._isolation_slots = asyncio.Lock(), asyncio.Semaphore(_ISOLATED_AT_ONCE)
        self._isolated: set[str] = set()  # the runs that have a process, or wait for one
        self._draining = False

    async def work(self, stop: asyncio.Event) -> None:
        """Execute runs until `stop` is set, and then wait for each to finish its current step."""
        app, service = await queue.prepare(self._database), self._settings.service

        @app.task(name="advance", queue=queue.QUEUE)
        async def advance(run_id: str, tenant: str | None = None) -> None:  # for the queue's order
            await self.advance(run_id)

        def fetch_jobs() -> Awaitable[None]:
            return app.run_worker_async(
                queues=[queue.QUEUE],
                concurrency=service.concurrency,
                fetch_job_polling_interval=1,
                abort_job_polling_interval=3600,
                shutdown_graceful_timeout=service.drain_seconds,
                delete_jobs="always",
                install_signal_handlers=False,
            )

        loops = [
            asyncio.create_task(_every(seconds, job))
            for seconds, job in (
                (1, fetch_jobs),
                (2, lambda: queue.sweep(self._database)),
                (1, lambda: queue.wake_due(self._database)),
                (15, self._finish_undoing),
                (2, lambda: schedules.fire(self._database)),
                (15, lambda: canary.review_all(self._database)),
                (15, lambda: alerts.check(self._database, self._settings)),
                (60, lambda: drop_stale_copies(self._database, self._settings.home / "uploads")),
                (3600, lambda: pruning.prune_logs(self._database, self._settings.audit_days)),
            )
        ]
        try:
            await stop.wait()
        finally:
            self._draining = True
            for control in self._controls:
                control.request_drain()
            for loop in loops:
                loop.cancel()
            await asyncio.wait(loops)

    async def _finish_undoing(self) -> None:
        for run_id in await queue.left_to_undo(self._database):
            if (run := await runs.get(self._database, run_id)).status in ("failed", "cancelled"):
                await endings.undo(run, self._settings)

    async def advance(self, run_id: str) -> None:
        """Handle one job: resume the run, or isolate or park it if it keeps crashing workers."""
        rows = await self._database.fetch(
            """SELECT *, deaths + (owner IS NOT NULL)::int AS died, lease_until > now() AS alive
               FROM scoregraph.runs WHERE id = %s""",
            (run_id,),
        )
        if not rows or rows[0]["status"] not in ("queued", "running") or rows[0]["alive"]:
            return
        if run_id in self._isolated:  # `sweep` gives a run that waits for a process new jobs
            return
        run, deaths = Run(**rows[0]), rows[0]["died"]
        if deaths >= _DEATHS_BEFORE_PARKING:
            await self._park(run, "The process died each time that it resumed this run.")
        elif deaths >= _DEATHS_BEFORE_ISOLATION:
            self._isolated.add(run_id)
            try:
                await self._isolate(run, deaths)
            finally:
                self._isolated.remove(run_id)
        elif not self._draining and not await self.resume(run):
            return
        await queue.enqueue_next(self._database, run.thread)

    async def resume(self, run: Run) -> bool:
        """Resume the run. Return False if it is not its turn, or another worker has it."""
        self._controls.add(control := RunControl())
        try:
            agent, tools = await self._agent_and_tools(run)
            with tokens.published(self._database):
                spec = spec_of(agent)
                ended = await runner.resume_if_free(spec, run, self._settings, tools, control)
        except (InputError, WiringError) as error:
            if run.status == "queued":
                await self._fail(run, str(error))
            else:  # the code has changed under it, and another worker's or a later one may fit
                log.error("%s", error, extra={"run_id": run.run_id})
                hold = runs.hold_statement(run.run_id, run.owner, str(error), keep_waits=True)
                await self._database.transact(hold)
            return True
        finally:
            self._controls.remove(control)
        if ended:
            facts = {"run_id": run.run_id, "agent": run.agent, "tenant": run.tenant}
            log.info("The run is %s.", ended.status, extra=facts)
        return ended is not None

    async def _agent_and_tools(self, run: Run) -> tuple[Agent[Any], tuple[Any, ...]]:
        names = {
            key: run.origin.get(key)
            for key in ("agent", "folder", "tools", "files", "name", "model")
        }
        if str(names["agent"]).endswith(".toml"):
            with suppress(OSError):
                names["edited"] = Path(str(names["agent"])).stat().st_mtime
        if (key := json.dumps(names)) not in self._loaded:
            async with self._loading:
                if key not in self._loaded:
                    agent, tools = await in_thread(tool_loading.agent_and_tools, run, None, None)
                    limit = self._settings.service.run_seconds
                    seconds = min(agent.limits.seconds or limit, limit)
                    limits = dataclasses.replace(agent.limits, seconds=seconds)
                    self._loaded[key] = agent.configured(limits=limits), tools
        return self._loaded[key]

    async def _isolate(self, run: Run, deaths: int) -> None:
        async with self._isolation_slots:
            for _ in range(deaths, _DEATHS_BEFORE_PARKING):
                if self._draining:
                    return
                process = await asyncio.create_subprocess_exec(
                    sys.executable, "-m", __name__, run.run_id
                )
                try:
                    code = await process.wait()
                finally:
                    with suppress(ProcessLookupError):
                        process.kill()
                now = await runs.get(self._database, run.run_id)
                if not (now.owner and now.owner.split()[1] == str(process.pid)):
                    return
            how = f"signal {-code}" if code < 0 else f"exit code {code}"
            await self._park(now, f"Run alone, its process still died, with {how}.")

    async def _park(self, run: Run, cause: str) -> None:
        await self._fail(
            run, f"Parked, as it keeps killing its worker. {cause} Fix it, then resume."
        )

    async def _fail(self, run: Run, reason: str) -> None:
        log.error("%s", reason, extra={"run_id": run.run_id})
        await fail_unowned(self._database, run, reason)


async def _every(seconds: float, job: Callable[[], Awaitable[object]]) -> None:
    while True:
        try:
            await job()
        except ScoregraphError as error:
            log.error("%s", error)
        except Exception:
            log.exception("A worker's periodic task failed, and will be tried again.")
        await asyncio.sleep(seconds)


async def _run_isolated(run_id: str) -> None:
    database = await connect(settings := Settings())
    await Worker(database, settings).resume(await runs.get(database, run_id))


if __name__ == "__main__":
    blocking(_run_isolated(sys.argv[1]))
