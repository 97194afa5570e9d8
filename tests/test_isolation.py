"""A run that has killed its workers waits for a process of its own."""

import asyncio
import uuid

import scoregraph as sg
from scoregraph.app.service import queue
from scoregraph.app.service.worker import Worker
from scoregraph.core.db import runs
from scoregraph.core.db.database import connect


async def test_more_jobs_for_a_waiting_run_take_no_place_and_no_process(monkeypatch):
    database, run_id = await connect(settings := sg.Settings()), uuid.uuid4().hex
    await queue.prepare(database)
    await runs.create(database, run_id, run_id, "react", {}, {})
    await database.fetch("UPDATE scoregraph.runs SET deaths = 2 WHERE id = %s", (run_id,))
    isolated = []

    async def isolate(worker, run, deaths):
        isolated.append(run.run_id)
        if len(isolated) == 1:
            await asyncio.wait_for(worker.advance(run_id), 30)

    monkeypatch.setattr(Worker, "_isolate", isolate)
    await Worker(database, settings).advance(run_id)
    await database.fetch("DELETE FROM scoregraph.runs WHERE id = %s", (run_id,))
    assert isolated == [run_id]
