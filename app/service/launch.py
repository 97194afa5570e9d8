"""Starts a server or a worker, and shuts it down gracefully on SIGTERM."""

import asyncio
import contextlib
import gc
import ipaddress
import re
import signal
import socket
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import uvicorn

from scoregraph.app import agents, logs, tool_loading
from scoregraph.app.display import err, line
from scoregraph.app.plain_graphs import PROJECT_FILE, open_project
from scoregraph.app.service import keys, queue, web
from scoregraph.app.service.request_context import Service
from scoregraph.app.service.worker import Worker
from scoregraph.core.agent import spec_of
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError, SetupError
from scoregraph.core.base.secrets import register_environment
from scoregraph.core.db import stream_parts
from scoregraph.core.db.bus import Bus
from scoregraph.core.db.database import connect

_GC_OBJECTS = 50_000  # new ones between two collections. At 700, each run is scanned many times


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave the signals to our own handlers, since the worker has to drain too."""
        yield


async def serve(
    host: str,
    port: int,
    user_agents: Sequence[str],
    tools: Sequence[Path],
    work: bool,
    origins: Sequence[str] = (),
) -> None:
    for origin in origins:
        if not re.fullmatch(r"https?://[^/*\s]+", origin):
            raise InputError(f"{origin} is not an origin, such as https://chat.example.com.")
    found = _origins(user_agents or [PROJECT_FILE] * Path(PROJECT_FILE).exists())
    database = await connect(settings := Settings())
    service = Service(database, settings, Bus(database), _load_agents(found, tools))
    with _bind(host, port) as listener:
        address, port = listener.getsockname()[:2]
        on_loopback = ipaddress.ip_address(address).is_loopback
        if not on_loopback and not await keys.listed(database):
            raise InputError(
                f"With no API keys, the service listens on loopback only. To listen on {host}, "
                "first run `scoregraph keys create NAME`."
            )
        await queue.prepare(database)
        config = uvicorn.Config(
            web.build(service, on_loopback, origins),
            log_config=None,
            access_log=False,
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            ws_max_size=4096,
            timeout_graceful_shutdown=5,
        )
        server, stop = _Server(config), _prepare_process(service.stopping, settings)
        line(f"The console is at http://{f'[{host}]' if ':' in host else host}:{port}/", to=err)
        async with database.pooled_here(), service.bus.running(), asyncio.TaskGroup() as tasks:
            tasks.create_task(server.serve([listener]))
            if work:
                tasks.create_task(Worker(database, settings).work(stop))
            while not stop.is_set():
                with contextlib.suppress(TimeoutError, SetupError):
                    await stream_parts.drop_old(database)
                    await asyncio.wait_for(stop.wait(), 60)
            server.should_exit = True


async def work() -> None:
    if Path(PROJECT_FILE).exists():
        open_project(Path(PROJECT_FILE))
    database = await connect(settings := Settings())
    stop = _prepare_process(asyncio.Event(), settings)
    line("The worker is ready.", to=err)
    async with database.pooled_here():
        await Worker(database, settings).work(stop)


def _origins(names: Sequence[str]) -> list[dict[str, Any]]:
    """Return the origin of each named agent, and of each graph in a named `langgraph.json`."""
    found = [agents.origin_of(name) for name in names if not name.endswith(".json")]
    for file in (Path(name).absolute() for name in names if name.endswith(".json")):
        if (project := open_project(file)).auth:
            raise InputError(
                f"{file} has `auth`, which would not be applied. Name its graphs with --agent, and "
                "protect them with `scoregraph keys create`."
            )
        for name, address in project.addresses.items():
            more = {"folder": str(file.parent), "name": name}
            found.append(agents.origin_of(address, file.parent) | more)
    return found


def _load_agents(user_agents: Sequence[dict[str, Any]], tools: Sequence[Path]) -> dict[str, Any]:
    given = {"tools": tool_loading.gather(tools)[0]} if tools else {}
    served = {}
    for origin in (*map(agents.origin_of, agents.SHIPPED), *user_agents):
        agent = agents.find(origin)
        spec_of(agent).check_wiring()
        served[agent.name] = agent, {**origin, **given}
    return served


def _bind(host: str, port: int) -> socket.socket:
    """Return a socket that is bound, but not yet listening."""
    listener = socket.socket(
        socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP
    )
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    except (OSError, UnicodeError, TypeError) as error:
        listener.close()
        raise InputError(f"{host}:{port} can't be used: {error}. Try --port or --host.") from None
    return listener


def _prepare_process(stop: asyncio.Event, settings: Settings) -> asyncio.Event:
    """Set up imports, signals and logging, and return `stop`.

    The first SIGTERM or SIGINT sets `stop`. A second ends the process at once.
    """
    import scoregraph.core.models.client  # noqa: F401 - or the first runs would wait for it

    loop = asyncio.get_running_loop()
    # A plain graph's sync nodes run here, and the default has only a few threads.
    loop.set_default_executor(ThreadPoolExecutor(2 * settings.service.concurrency))

    def on_signal() -> None:
        stop.set()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, on_signal)
    register_environment()
    logs.as_json()
    gc.freeze()  # the libraries' objects are never garbage, and scanning them stalls every run
    gc.set_threshold(_GC_OBJECTS)
    return stop
