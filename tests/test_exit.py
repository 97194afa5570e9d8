"""A process ends cleanly, though work that it gave up on is still running."""

import subprocess
import sys

import pytest

PROGRAM = """
import asyncio, sys, time
from scoregraph.core.base.concurrency import in_thread
from scoregraph.tools.data.dataset import open_dataset
from scoregraph.tools.data.profile import ReadOptions

data = open_dataset([sys.argv[1]], ReadOptions())

def many_queries():
    end = time.monotonic() + 0.5
    while time.monotonic() < end:
        data.query("SELECT SUM(n) FROM numbers")

def long_query():
    data.query("SELECT SUM(a.n * b.n % (c.n + 1)) FROM numbers a, numbers b, numbers c")

def hang():
    time.sleep(600)

async def main():
    try:
        await asyncio.wait_for(in_thread(globals()[sys.argv[2]]), 0.2)
    except TimeoutError:
        print("gave up")

asyncio.run(main())
"""


@pytest.mark.parametrize("work", ["many_queries", "long_query", "hang"])
def test_abandoned_work_neither_aborts_the_process_nor_keeps_it_alive(tmp_path, work):
    source = tmp_path / "numbers.csv"
    source.write_text("n\n" + "\n".join(map(str, range(5000))))
    ended = subprocess.run(
        [sys.executable, "-c", PROGRAM, source, work], capture_output=True, text=True, timeout=120
    )
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "gave up\n", "")


LATE_ERROR = """
import asyncio, gc, threading
from scoregraph.core.base.concurrency import on_service_loop

started = threading.Event()

async def fails_when_cancelled():
    try:
        started.set()
        await asyncio.sleep(600)
    finally:
        raise RuntimeError("the database's reply")

async def main():
    task = asyncio.create_task(on_service_loop(fails_when_cancelled()))
    await asyncio.to_thread(started.wait)
    task.cancel()
    await asyncio.wait([task])
    for _ in range(5):
        await on_service_loop(asyncio.sleep(0))

asyncio.run(main())
gc.collect()
"""


def test_a_cancelled_transaction_that_then_fails_prints_nothing():
    ended = subprocess.run([sys.executable, "-c", LATE_ERROR], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")


LATE_TIMER = """
import asyncio, ctypes
from scoregraph.core.base.concurrency import on_service_loop, service_loop

async def set_timer():
    service_loop().call_later(0.5, int)

asyncio.run(on_service_loop(set_timer()))
# As a library's slow destructor would, keep the process alive for a second after Python has gone.
libc = ctypes.CDLL(None)
libc["__cxa_atexit"](libc.sleep, ctypes.c_void_p(1), None)
"""


def test_a_timer_that_is_due_after_python_has_shut_down_does_not_crash_the_process():
    assert subprocess.run([sys.executable, "-c", LATE_TIMER], timeout=120).returncode == 0
