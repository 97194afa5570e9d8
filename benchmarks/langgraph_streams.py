"""Streaming runs at once through LangGraph's SDK, against one alone. The model takes a second.

The floor is the same graph streamed in this process, with no server, database or client.
"""

import asyncio
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

import httpx
import psutil
from langgraph_sdk import get_client

from benchmarks import scratch
from benchmarks.streamed_graph import GIVEN, REPLY, graph

_ROUNDS = 5
Stream = Callable[[], Awaitable[str]]


def run(data: Path | None, limit: int | None) -> dict[str, Any]:
    with scratch.database() as url, mock.patch.dict(os.environ, SCOREGRAPH_DATABASE_URL=url):
        return asyncio.run(_measure(limit or 100))


async def _measure(count: int) -> dict[str, Any]:
    async def in_process() -> str:
        return "".join([c.text async for c, _ in graph.astream(GIVEN, stream_mode="messages")])

    async with _server() as (url, process), get_client(url=url, api_key=None) as client:

        async def served() -> str:
            parts = client.runs.stream(None, "chat", input=GIVEN, stream_mode="messages-tuple")
            return "".join([p.data[0]["content"] async for p in parts if p.event == "messages"])

        ours = await _times(served, count, process)
    floor = await _times(in_process, count, psutil.Process())
    print(f"{'':24}{'one':>8}{f'{count} at once':>14}{'ratio':>8}{'CPU a run':>12}")
    for name, (one, many, cpu) in (("/langgraph, by the SDK", ours), ("the graph alone", floor)):
        print(f"{name:24}{one:7.2f}s{many:13.2f}s{many / one:8.2f}{1000 * cpu:10.1f}ms")
    ratios = {"ours": ours[1] / ours[0], "baseline": floor[1] / floor[0]}
    return {**ratios, "runs": count, "one_seconds": ours[0], "all_seconds": ours[1]}


async def _times(stream: Stream, count: int, process: psutil.Process) -> tuple[float, float, float]:
    """The median seconds for one and for `count` at once, and the process's CPU for each run."""

    async def timed(at_once: int) -> float:
        began = time.perf_counter()
        texts = await asyncio.gather(*(stream() for _ in range(at_once)))
        assert texts == [REPLY] * at_once, set(texts)
        return time.perf_counter() - began

    await timed(count)  # opens the connections
    one = statistics.median([await timed(1) for _ in range(_ROUNDS)])
    before = sum(process.cpu_times()[:2])
    many = statistics.median([await timed(count) for _ in range(_ROUNDS)])
    return one, many, (sum(process.cpu_times()[:2]) - before) / _ROUNDS / count


@asynccontextmanager
async def _server() -> AsyncIterator[tuple[str, psutil.Process]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    served = f"{Path(__file__).with_name('streamed_graph.py')}:graph"
    command = [sys.executable, "-m", "scoregraph", "serve", "--port", str(port), "--agent", served]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    try:
        async with httpx.AsyncClient(trust_env=False) as http:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    await http.get(f"http://127.0.0.1:{port}/health")
                    break
                await asyncio.sleep(0.1)
            else:
                raise RuntimeError("The server did not start. Try `scoregraph serve`.")
        yield f"http://127.0.0.1:{port}/langgraph", psutil.Process(process.pid)
    finally:
        process.kill()
        process.wait()
