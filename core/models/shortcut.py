"""Posts a request where and as an OpenAI client would, for a quarter of the CPU."""

import asyncio
import atexit
import os
from contextlib import suppress
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2
import openai
from pydantic_core import from_json, to_json

from scoregraph.core.bridge import service_loop


class Shortcut:
    """It raises the client's own errors, and is for the service loop alone."""

    def __init__(self, client: openai.AsyncOpenAI, url: httpx2.URL) -> None:
        self._request = httpx2.Request("POST", url)
        given = {**client.default_headers, **client.auth_headers}
        self._headers = {name: value for name, value in given.items() if isinstance(value, str)}
        self._tls = httpx2.create_ssl_context() if url.scheme == "https" else True
        self._url, self._process = str(url), os.getpid()
        self._session: aiohttp.ClientSession | None = None

    @classmethod
    def of(cls, client: openai.AsyncOpenAI, local: bool) -> "Shortcut | None":
        """None for an address that takes more: a proxy, a password or a query."""
        base = client.base_url
        proxied = {base.scheme, "all"} & set(getproxies()) and not proxy_bypass(base.host)
        if base.userinfo or base.query or (proxied and not local):
            return None
        return cls(client, base.join("chat/completions"))

    async def post(self, body: dict[str, Any]) -> bytes:
        self._session = self._session or self._opened()
        try:
            async with self._session.post(self._url, data=to_json(body)) as response:
                content = await response.read()
        except aiohttp.ClientError:
            raise openai.APIConnectionError(request=self._request) from None
        if response.ok:
            return content
        said: Any = content.decode(errors="replace")
        waiting = {"retry-after": response.headers.get("retry-after", "").encode(errors="replace")}
        answer = httpx2.Response(response.status, headers=waiting, request=self._request)  # type: ignore[arg-type]
        message = said
        with suppress(ValueError, AttributeError):
            said = from_json(content)
            said = said.get("error", said)
        raise openai.APIStatusError(message, response=answer, body=said)

    def _opened(self) -> aiohttp.ClientSession:
        atexit.register(self._close)
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls, keepalive_timeout=4),
            headers=self._headers,
            timeout=aiohttp.ClientTimeout(),  # the caller has its own
        )

    def _close(self) -> None:
        if self._session and self._process == os.getpid():
            with suppress(TimeoutError):
                asyncio.run_coroutine_threadsafe(self._session.close(), service_loop()).result(2)
