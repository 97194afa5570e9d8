"""Procrastinate deletes a worker whose heartbeat is late, as after a laptop's sleep."""

import asyncio
import json

import scoregraph as sg
from scoregraph.app.service import queue
from scoregraph.core.db.database import connect


async def test_a_pruned_worker_takes_new_jobs_and_finishes_those_that_it_has(new_database, caplog):
    database = await connect(sg.Settings(database_url=new_database()))
    app, started, released = await queue.prepare(database), asyncio.Queue(), asyncio.Event()

    @app.task(name="hold", queue=queue.QUEUE)
    async def hold(name):
        started.put_nowait(name)
        await released.wait()

    async def defer(name):
        await database.fetch(
            "INSERT INTO procrastinate_jobs (queue_name, task_name, args) VALUES (%s, 'hold', %s)",
            (queue.QUEUE, json.dumps({"name": name})),
        )

    worker = asyncio.create_task(
        app.run_worker_async(concurrency=2, install_signal_handlers=False, delete_jobs="always")
    )
    try:
        for name in ("before", "after"):
            await defer(name)
            assert await asyncio.wait_for(started.get(), 30) == name
            assert len(await app.job_manager.prune_stalled_workers(0)) == 1
            await queue.sweep(database)
        released.set()
        await defer("last")
        assert await asyncio.wait_for(started.get(), 30) == "last"
    finally:
        released.set()
        worker.cancel()
        await asyncio.wait([worker])
    errors = [record for record in caplog.records if record.levelname == "ERROR"]
    assert not [record for record in errors if record.name.startswith("procrastinate")]
