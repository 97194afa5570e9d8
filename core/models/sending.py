"""Gets a request to a model: connecting, fallbacks, replay, token budgets and audit logging."""

from __future__ import annotations

import copy
import dataclasses
import hashlib
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from pydantic_core import to_json

from scoregraph.core.base import tracing
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError, ModelError, ModelUnavailable
from scoregraph.core.base.placeholders import Finder, Placeholders
from scoregraph.core.base.storable import storable
from scoregraph.core.models import hiding
from scoregraph.core.models.endpoint import Endpoint, chain, is_local, known_profile, locate
from scoregraph.core.models.profile import Profile
from scoregraph.core.models.reply import Declined, Reply, Request
from scoregraph.core.steps.state import Usage

if TYPE_CHECKING:
    from scoregraph.core.db.database import Database
    from scoregraph.core.models.client import Client
    from scoregraph.core.models.own import OwnClient

    AnyClient = Client | OwnClient

Found = TypeVar("Found")


class ModelHost(Protocol):
    """What a Model needs from the step that calls it."""

    run_id: str
    settings: Settings

    @property
    def database(self) -> Database | None: ...
    @property
    def chat_model(self) -> Any: ...
    def private_finders(self) -> list[Finder]: ...
    def token_stream(self) -> Callable[[str], None] | None: ...
    async def record_retry(self, model: str, why: str) -> None: ...
    async def record(self, kind: str, **data: Any) -> None: ...
    def replay_reply(
        self, prompt: Any, digest: str
    ) -> tuple[str | None, dict[str, Any] | None]: ...
    def check_budget(self) -> None: ...
    def spend(self, usage: Usage) -> None: ...
    def timeouts_paused(self) -> AbstractContextManager[None]: ...


class Sender:
    """Sends a step's requests to the first of its models that is available."""

    def __init__(
        self, host: ModelHost, strong: bool, name: str | None, finders: Sequence[Finder]
    ) -> None:
        self._host, self._finders = host, finders
        self._own = None if name else host.chat_model
        own_first = [None, *host.settings.fallback_models]
        self._names = chain(host.settings, strong, name) if self._own is None else own_first

    @property
    def is_private(self) -> bool:
        settings = self._host.settings
        return self._own is None and all(is_local(settings, name) for name in self._names)

    async def profile(self) -> Profile:
        return await self._first_of(self._profile)

    async def connected(self) -> Profile:
        """The profile of the model that will be asked, whose real window is then known."""
        return (await self._first_of(self._client)).dialect.profile

    async def _profile(self, name: str | None) -> Profile:
        if self._is_own(name) or _key(self._host.settings, name) in _clients:
            return (await self._client(name)).dialect.profile
        return known_profile(self._host.settings, name) or (await self._endpoint(name)).profile

    def _is_own(self, name: str | None) -> bool:
        return name is None and self._own is not None

    async def _first_of(self, find: Callable[[str | None], Awaitable[Found]]) -> Found:
        for name in self._names[:-1]:
            try:
                return await find(name)
            except ModelUnavailable:
                continue
        return await find(self._names[-1])

    async def _endpoint(self, name: str | None) -> Endpoint:
        key = _key(self._host.settings, name)
        if not (endpoint := _endpoints.get(key)):
            with self._host.timeouts_paused():
                endpoint = _endpoints[key] = await in_thread(
                    locate, self._host.settings, name, True
                )
        return endpoint

    async def _client(self, name: str | None) -> AnyClient:
        if self._is_own(name):
            from scoregraph.core.models.own import OwnClient

            return OwnClient(self._own, self._host.settings)
        key = _key(self._host.settings, name)
        if not (client := _clients.get(key)):
            endpoint = await self._endpoint(name)
            with self._host.timeouts_paused():
                client = _clients[key] = await in_thread(_connect, endpoint)
        return client

    async def complete(self, request: Request) -> Reply:
        if not (finders := [*self._finders, *self._host.private_finders()]):
            return await self._replay_or_ask(request)
        placeholders = Placeholders()
        reply = await self._replay_or_ask(hiding.hidden(request, placeholders, finders))
        return hiding.revealed(reply, placeholders, as_json=bool(request.schema))

    async def _replay_or_ask(self, request: Request) -> Reply:
        messages = storable(request.messages)
        asked = [messages, request.schema, request.tools, request.temperature, request.seed]
        slot, logged = self._host.replay_reply(messages, hashlib.sha256(to_json(asked)).hexdigest())
        if logged:
            usage = Usage.model_validate({**logged, "model_calls": 1, "seconds": 0})
            self._host.spend(usage)  # the earlier attempt's count was lost with its state
            message, cut_off = copy.deepcopy(logged["reply"]), logged.get("cut_off", False)
            return Reply(message, cut_off, usage, logged.get("logprobs", {}))
        self._host.check_budget()
        request = dataclasses.replace(request, messages=messages, slot=slot)
        reasons = []
        for name in self._names:
            try:
                return await self._ask(name, request)
            except ModelUnavailable as error:
                reasons.append(str(error))
        raise ModelUnavailable(" ".join(reasons))

    async def _ask(self, name: str | None, request: Request) -> Reply:
        client = await self._client(name)
        try:
            return await self._send_with_room(client, request)
        except ModelUnavailable:
            # The local server may have been stopped, and restarts on another port.
            for cache in (_clients, _endpoints):
                cache.pop(_key(self._host.settings, name), None)
            if client.endpoint.local and (again := await self._client(name)) is not client:
                return await self._send(again, request)
            raise

    async def _send_with_room(self, client: AnyClient, request: Request) -> Reply:
        """Send a request, and act if its reply reveals that the model reasons or has less room."""
        endpoint, had_room = client.endpoint, client.dialect.reasoning_tokens
        reply = await self._send(client, request)
        if client.endpoint is not endpoint:
            _within_window(request, client.endpoint)
        needs_room = reply.cut_off and not had_room and client.dialect.reasoning_tokens
        if needs_room and not request.logprobs:
            self._host.check_budget()
            return await self._send(client, request)
        return reply

    async def _send(self, client: AnyClient, request: Request) -> Reply:
        host, model = self._host, client.endpoint.name
        request = _within_window(request, client.endpoint)
        began = time.monotonic()
        call = {"model": model, "prompt": request.messages, "schema": request.schema}
        try:
            with tracing.model_span(host.settings, host.run_id, **client.endpoint.about) as span:
                reply = await client.complete(
                    request, lambda why: host.record_retry(model, why), host.database
                )
                span.set_reply(reply.usage.input_tokens, reply.usage.output_tokens, _ending(reply))
        except ModelError as error:
            if isinstance(error, Declined):
                host.spend(error.usage)
            await host.record("model", **call, error=str(error), seconds=time.monotonic() - began)
            raise
        host.spend(reply.usage)
        await host.record(
            "model",
            **call,
            reply=reply.message,
            cut_off=reply.cut_off,
            logprobs=reply.logprobs,
            slot=request.slot,
            **reply.usage.model_dump(include={"input_tokens", "output_tokens", "cost"}),
            seconds=time.monotonic() - began,
        )
        return reply


_clients: dict[tuple[object, ...], Client] = {}
_endpoints: dict[tuple[object, ...], Endpoint] = {}


def _key(settings: Settings, name: str | None) -> tuple[object, ...]:
    options = settings.models.get(name or "local")
    return (
        os.getpid(),
        name,
        settings.home,
        settings.base_url,
        settings.api_key,
        options and (repr(options), *options.headers.values()),
    )


def _connect(endpoint: Endpoint) -> Client:
    from scoregraph.core.models.client import client_for  # slow, so imported off the loop

    return client_for(endpoint)


def _ending(reply: Reply) -> str:
    return "length" if reply.cut_off else "tool_calls" if "tool_calls" in reply.message else "stop"


def _within_window(request: Request, endpoint: Endpoint) -> Request:
    """Fit `max_tokens` to the context window, or raise: some servers silently cut a long prompt."""
    window = endpoint.profile.context_tokens
    room = window - request.tokens
    if room < min(request.max_tokens, 64):
        remedy = (
            "start Ollama with a larger OLLAMA_CONTEXT_LENGTH"
            if endpoint.is_ollama and window != endpoint.options.context_tokens
            else "raise the model's context_tokens if it has more"
        )
        raise InputError(
            f"The prompt takes about {request.tokens} tokens, and model {endpoint.name} has room "
            f"for {window} with its reply. Shorten the input, or {remedy}."
        )
    return dataclasses.replace(request, max_tokens=min(request.max_tokens, room))
