"""The Model that steps call: fallbacks, token budgets, typed output and audit logging."""

from __future__ import annotations

import copy
import dataclasses
import hashlib
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from scoregraph import prompts
from scoregraph.core.base import tracing
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError, ModelError, ModelUnavailable, describe
from scoregraph.core.base.placeholders import Finder, Placeholders
from scoregraph.core.base.storable import storable
from scoregraph.core.models import choice, hiding
from scoregraph.core.models.endpoint import Endpoint, chain, is_local, known_profile, locate
from scoregraph.core.models.profile import Profile
from scoregraph.core.models.reply import Declined, Reply, Request, json_text, without_reasoning
from scoregraph.core.steps.state import Usage
from scoregraph.prompts import Message

if TYPE_CHECKING:
    from scoregraph.core.db.database import Database
    from scoregraph.core.models.client import Client
    from scoregraph.core.models.own import OwnClient

    AnyClient = Client | OwnClient

T = TypeVar("T", bound=BaseModel)
Found = TypeVar("Found")
Prompt = str | Sequence[Message]

_TYPED_ATTEMPTS = 3
_CONFIDENT = 0.85


class ModelHost(Protocol):
    """What a Model needs from the step that calls it."""

    run_id: str
    settings: Settings

    @property
    def database(self) -> Database | None: ...
    @property
    def chat_model(self) -> Any: ...
    async def private_finders(self) -> list[Finder]: ...
    def token_stream(self) -> Callable[[str], None] | None: ...
    async def record_retry(self, model: str, why: str) -> None: ...
    async def record(self, kind: str, **data: Any) -> None: ...
    def replay_reply(
        self, prompt: Any, digest: str
    ) -> tuple[str | None, dict[str, Any] | None]: ...
    def check_budget(self) -> None: ...
    def spend(self, usage: Usage) -> None: ...
    def timeouts_paused(self) -> AbstractContextManager[None]: ...


class Model:
    """A language model, as `context.model` and `context.strong_model` provide it.

    Every call is recorded in the audit log and counts against the run's limits. If the model is
    unavailable, the `fallback_models` are tried in order. Messages are dicts in OpenAI's format.
    """

    def __init__(
        self, host: ModelHost, strong: bool, name: str | None = None, finders: Sequence[Finder] = ()
    ) -> None:
        self._host, self._strong, self._name, self._finders = host, strong, name, finders
        self._own = None if name else host.chat_model
        own_first = [None, *host.settings.fallback_models]
        self._names = chain(host.settings, strong, name) if self._own is None else own_first

    @property
    def is_private(self) -> bool:
        """Whether this model and all its fallbacks run on Scoregraph's own private server.

        Any other server may pass a request on, even one at a loopback address.
        """
        settings = self._host.settings
        return self._own is None and all(is_local(settings, name) for name in self._names)

    def hiding(self, finder: Finder) -> Model:
        """Return this model, which then gets placeholders in place of some text.

        Args:
            finder: A function like `Plugin.private`.

        Returns:
            The model. Its replies have the values put back.
        """
        return Model(self._host, self._strong, self._name, [*self._finders, finder])

    async def text(
        self,
        prompt: Prompt,
        *,
        max_tokens: int | None = None,
        temperature: float = 0,
        seed: int | None = None,
    ) -> str:
        """Ask for a whole reply in plain text. For a reply that may be cut short, use `chat`.

        Args:
            prompt: A user message's text, or a list of messages.
            max_tokens: The reply's token limit. By default, one that suits the model.
            temperature: The sampling temperature.
            seed: The sampling seed, if the server supports one.

        Returns:
            The reply's text.

        Raises:
            ModelError: If the request is rejected, no model is available, or the reply is refused,
                filtered, empty or cut off at the token limit.
            InputError: If the prompt doesn't fit the model's context window.
            LimitReached: If the run has reached its token or cost limit.
        """
        reply = await self.chat(
            _messages(prompt), max_tokens=max_tokens, temperature=temperature, seed=seed
        )
        if reply.cut_off:
            raise ModelError(
                "The model's reply was cut off at the token limit. Ask for a shorter one, or raise "
                "max_tokens (for a model that reasons, its reasoning_tokens setting)."
            )
        if not (text := reply.text):
            raise ModelError("The model's reply was empty.")
        return text

    async def typed(
        self,
        prompt: Prompt,
        schema: type[T],
        *,
        max_tokens: int | None = None,
        temperature: float = 0,
        seed: int | None = None,
    ) -> T:
        """Ask for a reply that fits a pydantic model.

        After an invalid reply, the model is told what was wrong, shown the schema and asked again,
        for three attempts in all.

        Args:
            prompt: A user message's text, or a list of messages.
            schema: The pydantic model that the reply must fit.
            max_tokens: The reply's token limit. It is doubled after a reply that was cut off.
            temperature: The sampling temperature.
            seed: The sampling seed, if the server supports one.

        Returns:
            A validated instance of `schema`.

        Raises:
            ModelError: If no reply was valid. Other errors are as for `text`.
        """
        messages = _messages(prompt)
        length = max_tokens or await self._default_max_tokens()
        request = Request(messages, length, temperature, seed, schema.model_json_schema())
        for _ in range(_TYPED_ATTEMPTS):
            reply = await self._complete(request)
            try:
                if not reply.cut_off:
                    return schema.model_validate_json(json_text(reply))
                problem, length = "it was cut off at the token limit. Be brief.", length * 2
            except ValidationError as error:
                problem = describe(error)
            said = json_text(reply)[:600] or "…"  # some servers refuse an empty turn
            again = prompts.render("correct_reply", reply=said, problem=problem)
            request = dataclasses.replace(
                request, messages=[*messages, *again], max_tokens=length, is_correction=True
            )
        raise ModelError(f"The model gave no usable reply in {_TYPED_ATTEMPTS} tries: {problem}")

    async def choose(self, question: str, options: Sequence[str]) -> choice.Choice:
        """Ask a multiple-choice question, and get a probability for each option.

        The probabilities come from the server's log-probabilities or, if it gives none, from a
        typed reply. Models favour some letters, so a close choice is asked again in reverse order,
        and the two results are averaged.

        Args:
            question: The question.
            options: 2 to 20 different answers.

        Returns:
            The options with their probabilities.

        Raises:
            WiringError: If `options` is not a list of 2 to 20 different options.
            ModelError: As for `typed`.
        """
        choice.check_options(options)
        if not (first := await self._by_logprobs(question, options)):
            lettered = zip(choice.LETTERS, options, strict=False)
            prompt = await self.prompt(
                "choice", question=question, options=list(lettered), typed=True, prefill=False
            )
            first = choice.from_reply(
                options, await self.typed(prompt, choice.reply_schema(options))
            )
        elif first.confidence < _CONFIDENT:
            first = choice.averaged(
                first, await self._by_logprobs(question, options[::-1]) or first
            )
        await self._host.record(
            "note",
            message="Chose among: "
            + "; ".join(f"{o} ({first.probabilities[o]:.2f})" for o in first.ranked),
        )
        return first

    async def _by_logprobs(self, question: str, options: Sequence[str]) -> choice.Choice | None:
        if not (profile := await self._connected()).logprobs:
            return None
        prompt = await self.prompt(
            "choice",
            question=question,
            options=list(zip(choice.LETTERS, options, strict=False)),
            typed=False,
            prefill=profile.prefill,
        )
        reply = await self._complete(Request(prompt, max_tokens=1, logprobs=True))
        return choice.from_logprobs(options, reply.logprobs)

    async def continue_text(
        self, prompt: Sequence[Message], start: str, stop: Sequence[str], max_tokens: int
    ) -> Reply:
        """Ask for a reply that begins with given text, if the model supports such a prefill.

        This saves a small model from generating its opening words, which takes seconds on a CPU.
        For other models, `start` and `stop` are ignored.

        Args:
            prompt: The messages.
            start: The text that the reply begins with.
            stop: Strings that end the reply.
            max_tokens: The reply's token limit.

        Returns:
            The whole reply, including `start`.

        Raises:
            ModelError: As for `chat`.
        """
        if not (await self._connected()).prefill:
            return await self._complete(Request(list(prompt), max_tokens))
        prefilled = [*prompt, {"role": "assistant", "content": start}]
        reply = await self._complete(Request(prefilled, max_tokens, stop=tuple(stop)))
        whole = {**reply.message, "content": start + reply.message["content"]}
        return dataclasses.replace(reply, message=whole)

    async def chat(
        self,
        messages: Sequence[Message],
        tools: Sequence[Message] = (),
        *,
        schema: dict[str, Any] | None = None,
        max_tokens: int | None = None,
        temperature: float = 0,
        seed: int | None = None,
        on_text: Callable[[str], None] | None = None,
        stream: bool = True,
    ) -> Reply:
        """Send one turn of a conversation, optionally with tools.

        Args:
            messages: The conversation so far.
            tools: The tools that the model may call, each as in `Tool.spec`.
            schema: A JSON schema for the reply. The reply is not validated against it.
            max_tokens: The reply's token limit. By default, one that suits the model.
            temperature: The sampling temperature.
            seed: The sampling seed, if the server supports one.
            on_text: Called with the text so far while the reply streams. Without it or `schema`,
                the text becomes the run's `token` events.
            stream: False keeps the text out of those events, as for a draft that must be checked.

        Returns:
            The reply. Its `message` holds any tool calls. It may be empty or `cut_off`.

        Raises:
            ModelError: If the request is rejected, no model is available, the reply is refused or
                filtered, or `tools` are given and the model has no tool calling.
        """
        room = max_tokens or await self._default_max_tokens()
        on_text = on_text or (self._host.token_stream() if stream and not schema else None)
        reply = await self._complete(
            Request(list(messages), room, temperature, seed, schema, list(tools), on_text)
        )
        if on_text:  # a server that can't stream has sent it whole, or it was replayed
            on_text(without_reasoning(reply.message["content"]))
        return reply

    async def prompt(self, name: str, shorten: Sequence[str] = (), **values: Any) -> list[Message]:
        """Render one of Scoregraph's own prompts so that it fits this model.

        Args:
            name: The prompt's name.
            shorten: The names of the lists in `values` that may be cut to fit.
            **values: The template's variables.

        Returns:
            The messages.
        """
        return prompts.fill(name, await self.budget(), shorten, **values)

    async def budget(self) -> int:
        """Return how many tokens a prompt may take, leaving room for a reply and a correction."""
        profile = await self._connected()
        return profile.context_tokens - profile.reply_tokens * 5 // 4

    async def profile(self) -> Profile:
        """Return what the model can do. It is never installed, started or prompted for this."""
        return await self._first_of(self._profile)

    async def is_small(self) -> bool:
        """Return the profile's `needs_guidance`."""
        return (await self.profile()).needs_guidance

    async def has_tool_calls(self) -> bool:
        """Return the profile's `tool_calls`."""
        return (await self.profile()).tool_calls

    async def _default_max_tokens(self) -> int:
        return (await self._connected()).reply_tokens

    async def _connected(self) -> Profile:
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

    async def _complete(self, request: Request) -> Reply:
        if not (finders := [*self._finders, *await self._host.private_finders()]):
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


def _messages(prompt: Prompt) -> list[Message]:
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)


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
