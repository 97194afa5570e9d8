"""Middleware that checks each request's API key, origin, rate and size."""

import re
import time
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scoregraph.app.service import keys
from scoregraph.app.service.keys import Caller
from scoregraph.core.base.config import ServiceSettings
from scoregraph.core.base.errors import SetupError
from scoregraph.core.db.database import Database

PUBLIC = re.compile(r"/(health|docs|openapi\.json|console/[\w.-]+)?")
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)
_UPLOADS = ("/files/", "/memories/pictures/")
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; "
    "frame-ancestors 'none'; form-action 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class AuthMiddleware:
    """Authenticates and limits requests, and adds security headers to responses.

    `on_loopback` is whether the server listens only there. Otherwise a key is always required.
    Pages from the `origins` count as local for LangGraph's API.
    """

    def __init__(
        self,
        app: ASGIApp,
        database: Database,
        limits: ServiceSettings,
        on_loopback: bool,
        origins: Collection[str] = (),
    ) -> None:
        self._app, self._database, self._limits = app, database, limits
        self._on_loopback, self._origins = on_loopback, origins
        self._buckets: dict[Caller | None, tuple[float, float]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        headers = Headers(scope=scope)
        is_upload = scope.get("method") == "PUT" and scope["path"].startswith(_UPLOADS)
        limit = self._limits.upload_bytes if is_upload else self._limits.body_bytes
        try:
            if scope["path"] != "/health":
                scope["caller"] = await self._authenticate(scope, headers)
            length = headers.get("content-length", "0")
            if len(length) > 18 or not length.isdecimal() or int(length) > limit:
                raise _too_large(limit)
        except (HTTPException, SetupError) as error:
            refusal = error if isinstance(error, HTTPException) else HTTPException(503, str(error))
            if scope["type"] == "websocket":
                await send({"type": "websocket.close", "code": 1008})
            else:
                response = JSONResponse(
                    {"detail": refusal.detail}, refusal.status_code, refusal.headers
                )
                await response(scope, receive, send_with_headers)
            return
        await self._app(scope, _size_limited(receive, limit), send_with_headers)

    async def _authenticate(self, scope: Scope, headers: Headers) -> Caller | None:
        # A browser can't set a WebSocket's headers, so it gives the key as a subprotocol.
        offered = [name for name in scope.get("subprotocols", ()) if name.startswith("sg_")]
        key = headers.get("authorization", "").rpartition(" ")[2] or "".join(offered[:1])
        key = key or headers.get("x-api-key", "")
        caller, has_keys = await keys.identify(self._database, key)
        public = PUBLIC.fullmatch(scope["path"])
        if self._on_loopback and not has_keys:
            _require_local(headers, bool(public), self._origins if is_shared(scope) else ())
            caller = keys.LOCAL
        if wait := self._rate_limit(caller):
            detail = f"The limit is {self._limits.requests_per_minute} requests a minute."
            raise HTTPException(429, detail, {"retry-after": str(int(wait) + 1)})
        if not (caller or public):
            detail = "This needs a valid API key, as `Authorization: Bearer KEY` or `X-Api-Key`."
            raise HTTPException(401, detail, {"www-authenticate": "Bearer"})
        return caller

    def _rate_limit(self, caller: Caller | None) -> float:
        """Take a token from the caller's bucket. Return the seconds to wait if it is empty.

        Each key has a bucket, and callers without a key share one.
        """
        now, limit = time.monotonic(), self._limits.requests_per_minute
        tokens, last_time = self._buckets.get(caller, (limit, now))
        tokens = min(limit, tokens + (now - last_time) * limit / 60)
        self._buckets[caller] = tokens - (tokens >= 1), now
        return max(0, 1 - tokens) * 60 / limit


def is_shared(scope: Scope) -> bool:
    """Whether pages from the allowed origins may call this route."""
    return bool(scope["path"].startswith("/langgraph/"))


def _require_local(headers: Headers, public: bool, origins: Collection[str]) -> None:
    """Refuse a request that is not from this machine's user.

    Any web page can send a request to loopback, or point its own host name there.
    """
    host, origin = headers.get("host", ""), headers.get("origin")
    proxied = "x-forwarded-for" in headers or "forwarded" in headers
    if proxied or not _LOOPBACK.fullmatch(host):
        raise HTTPException(403, "With no API keys, only localhost is served. Create a key.")
    if origin in origins:
        return
    try:
        foreign = origin is not None and urlsplit(origin).netloc.lower() != host.lower()
    except ValueError:
        foreign = True
    if foreign or (
        not public and headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    ):
        raise HTTPException(403, "Requests from other web pages are refused.")


def _size_limited(receive: Receive, limit: int) -> Receive:
    """Wrap `receive` to enforce the size limit, since a chunked body declares no length."""
    size = 0

    async def receive_limited() -> Message:
        nonlocal size
        message = await receive()
        if (size := size + len(message.get("body", b""))) > limit:
            raise _too_large(limit)
        return message

    return receive_limited


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"The body is over the limit of {limit:,} bytes.")
