"""Keeps one MCP session open for each server and thread, so that a stateful server remembers.

Sessions live on the service loop, and threads never share one, since a server's state may hold what
one tenant told it.
"""

import asyncio
import atexit
import contextvars
import functools
import os
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, TypeVar

from langchain_mcp_adapters.interceptors import MCPToolCallRequest
from langchain_mcp_adapters.sessions import Connection, create_session
from mcp import ClientSession, McpError, types
from mcp.types import METHOD_NOT_FOUND, CallToolResult

from scoregraph.core.base.concurrency import on_service_loop, service_loop
from scoregraph.core.runtime.context import current_context
from scoregraph.tools.results import ToolError, diagnose

T = TypeVar("T")

TIMED_OUT = 408  # the SDK's error code when a session's own time limit has passed
_IDLE_SECONDS = 600
_MAX_IDLE = 32
_PING_SECONDS = 5
_CLOSE_SECONDS = 5


async def send(
    session: ClientSession, request: MCPToolCallRequest, on_progress: Any = None
) -> CallToolResult:
    """Call a tool, and tell the server if the call is given up.

    The SDK's `call_tool` doesn't, and checks output schemas only from the tool list's first page.
    """
    asked = types.CallToolRequestParams(name=request.name, arguments=request.args)
    request_id = session._request_id  # noqa: SLF001 - the SDK gives no other way to learn it
    try:
        return await session.send_request(
            types.ClientRequest(types.CallToolRequest(params=asked)),
            CallToolResult,
            progress_callback=on_progress,
        )
    except (asyncio.CancelledError, McpError) as error:
        if not isinstance(error, McpError) or error.error.code == TIMED_OUT:
            given_up = types.CancelledNotificationParams(requestId=request_id)
            notice = types.ClientNotification(types.CancelledNotification(params=given_up))
            with suppress(Exception):  # the session may have ended
                await asyncio.wait_for(session.send_notification(notice), _CLOSE_SECONDS)
        raise


async def call_alone(
    connection: Connection, request: MCPToolCallRequest, callbacks: Any
) -> CallToolResult:
    """Call a tool in a session of its own."""
    own: Any = {**connection, "session_kwargs": dict(connection.get("session_kwargs") or {})}
    if request.headers and "url" in own:
        own["headers"] = {**(own.get("headers") or {}), **request.headers}
    session = _Session(own, callbacks)
    try:
        return await session.call(request, callbacks and callbacks.progress_callback)
    finally:
        session.close()
        await asyncio.wait([session.task], timeout=_CLOSE_SECONDS)


async def call_in_shared(connection: Connection, request: MCPToolCallRequest) -> CallToolResult:
    """Call a tool in the current thread's session."""
    context = current_context.get()
    owner = context and (context.tenant, context.user, context.thread)
    key = id(connection), repr(connection), owner
    return await on_service_loop(_pool(os.getpid()).call(key, connection, request))


class _Session:
    """One connection. A task holds it open, as anyio wants it closed by the task that opened it."""

    def __init__(self, connection: Connection, callbacks: Any = None) -> None:
        self.calls = 0
        self.expiry: asyncio.TimerHandle | None = None
        self._opened: asyncio.Future[ClientSession] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._error: BaseException = ConnectionError("The MCP session has ended.")
        variables = None if callbacks else contextvars.Context()  # a shared one outlives its run
        self.task = asyncio.create_task(self._hold(connection, callbacks), context=variables)

    async def call(self, request: MCPToolCallRequest, on_progress: Any = None) -> CallToolResult:
        await self._until(self._opened)
        if not self._opened.done():  # so nothing was sent
            failure = diagnose(self._error, {}).failure
            message = f"Its MCP server can't be started or reached. {failure.message}"
            raise ToolError(message, retry=failure.retry)
        return await self._while_open(send(self._opened.result(), request, on_progress))

    async def is_alive(self) -> bool:
        """Ask an idle server, since a write that is sent to a dead one has an unknown outcome."""
        if self.task.done() or not self._opened.done():
            return False
        try:
            await asyncio.wait_for(
                self._while_open(self._opened.result().send_ping()), _PING_SECONDS
            )
        except Exception as error:
            return isinstance(error, McpError) and error.error.code == METHOD_NOT_FOUND
        return True

    def close(self) -> None:
        self._closing.set()
        if not self._opened.done():
            self.task.cancel()

    async def _hold(self, connection: Connection, callbacks: Any) -> None:
        try:
            async with create_session(connection, mcp_callbacks=callbacks) as session:
                await session.initialize()
                self._opened.set_result(session)
                await self._closing.wait()
        except Exception as error:
            self._error = error
            while isinstance(self._error, BaseExceptionGroup):
                self._error = self._error.exceptions[0]

    async def _until(self, future: asyncio.Future[Any]) -> None:
        """Wait until the future is done, or the session has ended."""
        await asyncio.wait([future, self.task], return_when=asyncio.FIRST_COMPLETED)

    async def _while_open(self, work: Awaitable[T]) -> T:
        """Await a request, which would never be answered if the transport failed."""
        request = asyncio.ensure_future(work)
        try:
            await self._until(request)
            if request.done():
                return request.result()
            # Not the transport's own error: it may be another request's, and prove nothing of this.
            raise ConnectionError("The MCP session has ended.")
        finally:
            if request.cancel() and not self.task.done():
                await asyncio.wait([request])  # it tells the server, while the session is open


class _Pool:
    """A process's sessions, the least recently used first. Use it on the service loop only."""

    def __init__(self) -> None:
        self._sessions: dict[object, _Session] = {}
        self._open: set[_Session] = set()  # includes those that are closing

    async def call(
        self, key: object, connection: Connection, request: MCPToolCallRequest
    ) -> CallToolResult:
        known = self._sessions.get(key)
        if known and (known.task.done() or not (known.calls or await known.is_alive())):
            self._discard(key, known)
        session = self._sessions.pop(key) if key in self._sessions else self._start(connection)
        self._sessions[key] = session
        session.calls += 1
        if session.expiry:
            session.expiry.cancel()
        try:
            return await session.call(request)
        finally:
            session.calls -= 1
            if not session.calls:
                loop = asyncio.get_running_loop()
                session.expiry = loop.call_later(_IDLE_SECONDS, self._discard, key, session)
                idle = [pair for pair in self._sessions.items() if not pair[1].calls]
                for pair in idle[:-_MAX_IDLE]:
                    self._discard(*pair)

    async def close(self) -> None:
        for session in self._open:
            session.close()
        await asyncio.gather(*(session.task for session in self._open), return_exceptions=True)

    def _start(self, connection: Connection) -> _Session:
        self._open.add(session := _Session(connection))
        session.task.add_done_callback(lambda _: self._open.discard(session))
        return session

    def _discard(self, key: object, session: _Session) -> None:
        if self._sessions.get(key) is session:
            del self._sessions[key]
        if session.expiry:
            session.expiry.cancel()
        session.close()


@functools.cache
def _pool(process: int) -> _Pool:
    """Return this process's pool. Its servers are stopped when the process exits."""
    pool = _Pool()

    @atexit.register
    def close() -> None:
        if os.getpid() == process:
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(pool.close(), service_loop()).result(
                    _CLOSE_SECONDS
                )

    return pool
