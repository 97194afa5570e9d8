"""Sends one model's requests, within its concurrency and rate limits. Only this layer retries."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import Any

from aiolimiter import AsyncLimiter

from scoregraph.core.base.backoff import wait_before_retry
from scoregraph.core.base.concurrency import in_thread, on_service_loop
from scoregraph.core.db.database import Database
from scoregraph.core.db.rate_limit import RateLimiter
from scoregraph.core.local.ollama import LocalModels
from scoregraph.core.models import ollama_window
from scoregraph.core.models.chat import Chat
from scoregraph.core.models.dialect import Dialect
from scoregraph.core.models.endpoint import Endpoint
from scoregraph.core.models.failures import REQUEST_ERRORS, classify
from scoregraph.core.models.reply import THINK_END, Reply, Request, read_reply, visible_so_far

_clients: dict[tuple[object, ...], "Client"] = {}


def client_for(endpoint: Endpoint) -> "Client":
    """Return the endpoint's client. The process shares it, so that limits hold across runs.

    This blocks: it may ask an Ollama server for its context window.
    """
    if (key := endpoint.identity) not in _clients:
        _clients.setdefault(key, Client(endpoint))
    client = _clients[key]
    if ollama_window.should_ask(endpoint):
        client.dialect.endpoint = ollama_window.measured(endpoint)
    return client


class Client:
    def __init__(self, endpoint: Endpoint) -> None:
        self.dialect = Dialect(endpoint)
        self._chat = Chat.of(endpoint)
        self._slots = asyncio.Semaphore(endpoint.concurrency)
        rate = endpoint.options.requests_per_minute
        self._rate = AsyncLimiter(1, 60 / rate) if rate else None

    @property
    def endpoint(self) -> Endpoint:
        return self.dialect.endpoint

    async def complete(
        self,
        request: Request,
        on_retry: Callable[[str], Awaitable[None]],
        database: Database | None,
    ) -> Reply:
        """Send a request, with retries. With a `database`, the rate limit is across processes."""
        attempt, dialect = 0, self.dialect
        known = dialect.adjustments
        while True:
            adjustments = dialect.adjustments
            body = dialect.body(request, adjustments)
            try:
                raw = await on_service_loop(self._send(body, self._listener(request), database))
                break
            except REQUEST_ERRORS as error:
                failure = classify(error, self.endpoint)
            if failure.complaint and (
                change := dialect.adjust(request, adjustments, failure.complaint)
            ):
                await on_retry(f"The server refuses the request; continuing {change}.")
                continue
            attempt += 1
            wait = wait_before_retry(attempt, failure.retry_after) if failure.retry else None
            if wait is None or attempt >= self.endpoint.options.attempts:
                if failure.complaint:  # the adjustments didn't help, so it may have meant otherwise
                    dialect.adjustments -= adjustments - known
                raise failure.error
            await on_retry(f"{failure.error} Trying again in {wait:.1f} s.")
            await asyncio.sleep(wait)
        if ollama_window.is_revealed(raw["fingerprint"], self.endpoint):
            dialect.endpoint = await in_thread(ollama_window.revealed, self.endpoint)
        reply = read_reply(raw, request, self.endpoint)
        dialect.observe(request, raw, reply)
        if reply.cut_off and self._is_reasoning(content := reply.message["content"]):
            reply.message["content"] = "<think>" + content.lstrip().removeprefix("<think>")
        return reply

    def _is_reasoning(self, content: str) -> bool:
        """Whether a reply's start is all reasoning, although it may have no tag that says so."""
        return self.dialect.starts_with_reasoning and THINK_END not in content

    def _listener(self, request: Request) -> Callable[[str], None] | None:
        """Return the request's `on_text`, made to leave out reasoning."""
        if not (on_text := request.on_text):
            return None
        return lambda text: on_text("" if self._is_reasoning(text) else visible_so_far(text))

    async def _send(
        self, body: dict[str, Any], on_text: Callable[[str], None] | None, database: Database | None
    ) -> dict[str, Any]:
        async with self._slots:
            if home := self.endpoint.home:
                tag = await in_thread(LocalModels(home).with_free_threads, self.endpoint.id)
                body = {**body, "model": tag}
            if self._rate:
                await self._rate.acquire()
                if database:
                    name = f"model {self.endpoint.address} {self.endpoint.id}"
                    await RateLimiter(database, name, 1, self._rate.time_period).wait_for_turn(
                        math.inf
                    )
            # The library's timeout is per read, so a server that trickles bytes would never hit it.
            async with asyncio.timeout(self.endpoint.timeout):
                return await self._chat.send(body, on_text)
