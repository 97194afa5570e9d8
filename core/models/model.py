"""The Model that steps call, to ask for text, a typed reply, a choice or a chat turn."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from scoregraph import prompts
from scoregraph.core.base.errors import ModelError, describe
from scoregraph.core.base.placeholders import Finder
from scoregraph.core.models import choice
from scoregraph.core.models.profile import Profile
from scoregraph.core.models.reply import Reply, Request, json_text, without_reasoning
from scoregraph.core.models.sending import ModelHost, Sender
from scoregraph.prompts import Message

T = TypeVar("T", bound=BaseModel)
Prompt = str | Sequence[Message]

_TYPED_ATTEMPTS = 3
_CONFIDENT = 0.85


class Model:
    """A language model, as `context.model` and `context.strong_model` provide it.

    Every call is recorded in the audit log and counts against the run's limits. If the model is
    unavailable, the `fallback_models` are tried in order. Messages are dicts in OpenAI's format.
    """

    def __init__(
        self, host: ModelHost, strong: bool, name: str | None = None, finders: Sequence[Finder] = ()
    ) -> None:
        self._host, self._strong, self._name, self._finders = host, strong, name, finders
        self._sender = Sender(host, strong, name, finders)

    @property
    def is_private(self) -> bool:
        """Whether this model and all its fallbacks run on Scoregraph's own private server.

        Any other server may pass a request on, even one at a loopback address.
        """
        return self._sender.is_private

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
            reply = await self._sender.complete(request)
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
        if not (profile := await self._sender.connected()).logprobs:
            return None
        prompt = await self.prompt(
            "choice",
            question=question,
            options=list(zip(choice.LETTERS, options, strict=False)),
            typed=False,
            prefill=profile.prefill,
        )
        reply = await self._sender.complete(Request(prompt, max_tokens=1, logprobs=True))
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
        if not (await self._sender.connected()).prefill:
            return await self._sender.complete(Request(list(prompt), max_tokens))
        prefilled = [*prompt, {"role": "assistant", "content": start}]
        reply = await self._sender.complete(Request(prefilled, max_tokens, stop=tuple(stop)))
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
        reply = await self._sender.complete(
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
        profile = await self._sender.connected()
        return profile.context_tokens - profile.reply_tokens * 5 // 4

    async def profile(self) -> Profile:
        """Return what the model can do. It is never installed, started or prompted for this."""
        return await self._sender.profile()

    async def is_small(self) -> bool:
        """Return the profile's `needs_guidance`."""
        return (await self.profile()).needs_guidance

    async def has_tool_calls(self) -> bool:
        """Return the profile's `tool_calls`."""
        return (await self.profile()).tool_calls

    async def _default_max_tokens(self) -> int:
        return (await self._sender.connected()).reply_tokens


def _messages(prompt: Prompt) -> list[Message]:
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
