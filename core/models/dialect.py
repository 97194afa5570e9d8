"""Builds a request's body in the form that one server accepts, as learned from its replies.

"OpenAI-compatible" servers differ in details. None is recognised by its address, since gateways
and new models would defeat that: a server's own complaint selects an adjustment.
"""

import dataclasses
import hashlib
import json
import re
from collections.abc import Callable
from typing import Any

from scoregraph.core.models.choice import LETTERS
from scoregraph.core.models.endpoint import Endpoint
from scoregraph.core.models.profile import Profile
from scoregraph.core.models.reply import (
    REASONING_FIELDS,
    Reply,
    Request,
    ToolsUnsupported,
    shows_reasoning,
    without_reasoning,
)
from scoregraph.prompts import Message, count_tokens, render

Body = dict[str, Any]

_SPECIAL_TOKEN = re.compile(r"<\|(?=\w+\|>)")
_REASONING_TOKENS = 16_384
_MODEST_LIMIT = 4096
_LEAST_REPLY_TOKENS = 256
_TOOLS_WITH_REASONING = r"tools with reasoning.effort"
# Google's placeholder for a call that another model made.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}

# Each adjustment: the complaint that selects it, and what the audit log says. The first one that
# matches, and that changes the request, is made. One that is named after a field leaves it out.
_ADJUSTMENTS = {
    "no_reasoning_with_tools": (_TOOLS_WITH_REASONING, 'with reasoning_effort "none" beside tools'),
    "empty_reasoning": (
        r"reasoning_content.{0,60}(passed back|missing)|missing.{0,3}reasoning_content",
        "with reasoning_content in each of the model's turns",
    ),
    "signatures": (r"missing.{0,9}thought.?signature", "with placeholder thought signatures"),
    "plain_messages": (
        r"\breasoning(_content|_details)?\b|extra_content|tool_calls.{0,60}\bindex\b",
        "without other servers' fields in the messages",
    ),
    "short_ids": (r"tool.call.{0,9}id.{0,200}(length|too long)", "with shorter tool call ids"),
    "modest_limit": (
        r"max_\w*tokens.{0,60}(less than|too large|at most|range|exceed|maximum)"
        r"|range of max_tokens|tokens per minute|maximum context length",
        f"with a limit of {_MODEST_LIMIT} tokens",
    ),
    "max_tokens": (r"max_completion_tokens(?!.{0,9}too large)", "with max_completion_tokens"),
    "temperature": ("temperature", "without temperature"),
    "seed": (r"\bseed\b", "without seed"),
    "logprobs": ("log.?prob", "without logprobs"),
    "stop": (r"\bstop\b", "without stop"),
    "stream_options": ("stream_options|include_usage", "without stream_options"),
    "response_format": ("response.format|json.schema", "without response_format"),
    "tools": (
        r"support\w* (for )?(tool|function)|tool.?(choice|call|use)\b.{0,200}(requir|support)"
        rf"|tool calling.{{0,20}}not supported|{_TOOLS_WITH_REASONING}"
        r"|reasoning.effort.{0,40}\bnone\b",
        "without tools",
    ),
}


class Dialect:
    """What one model's server is known to need.

    `adjustments` is replaced and never changed, so a request can keep the set that it was built
    with while other requests learn more.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.adjustments = frozenset(endpoint.options.omit)
        self.starts_with_reasoning = False  # whether its text opens inside a `<think>` block
        self._reasons = self._ignores_schema = self._ignores_logprobs = False
        if not endpoint.profile.tool_calls:
            self.adjustments |= {"tools"}

    @property
    def profile(self) -> Profile:
        """The model's profile, without what its server has refused or ignored."""
        known = self.endpoint.profile
        lacks = self._ignores_logprobs or self.reasoning_tokens or "logprobs" in self.adjustments
        return dataclasses.replace(
            known, tool_calls="tools" not in self.adjustments, logprobs=known.logprobs and not lacks
        )

    @property
    def reasoning_tokens(self) -> int:
        """The room for reasoning, on top of a reply's own limit.

        Only a model that is known to reason gets it: some servers count the whole limit against a
        quota, and other models' replies would outgrow their limit.
        """
        if (given := self.endpoint.options.reasoning_tokens) is not None:
            return given
        reasons = self._reasons or "max_tokens" in self.adjustments
        return _REASONING_TOKENS if reasons and not self.endpoint.local else 0

    def observe(self, request: Request, raw: dict[str, Any], reply: Reply) -> None:
        """Learn from a reply what the server or its model does without saying so."""
        content = reply.message["content"]
        self._reasons = self._reasons or shows_reasoning(raw, reply)
        self._ignores_logprobs |= request.logprobs and not reply.logprobs
        if not (reply.cut_off or self.endpoint.local):
            self.starts_with_reasoning = without_reasoning(content) != content
            if request.schema and "tool_calls" not in reply.message:
                self._ignores_schema |= _plainly_misfits(content, request.schema)

    def adjust(self, request: Request, sent_with: frozenset[str], complaint: str) -> str | None:
        """Adopt the adjustment that answers a complaint, and describe it. None if there is none."""
        sent = self._body(request, sent_with)
        for name, (pattern, description) in _ADJUSTMENTS.items():
            matches = re.search(pattern, complaint, re.IGNORECASE)
            if matches and self._body(request, sent_with | {name}) != sent:
                self.adjustments |= {name}
                return description
        return None

    def body(self, request: Request, adjustments: frozenset[str]) -> Body:
        if request.tools and "tools" in adjustments:
            raise ToolsUnsupported(f"Model {self.endpoint.name} has no tool calling.")
        return self._body(request, adjustments)

    def _body(self, request: Request, adjustments: frozenset[str]) -> Body:
        limit = "max_completion_tokens" if "max_tokens" in adjustments else "max_tokens"
        schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": request.schema}}
        fields = {
            "messages": self._messages(request, adjustments),
            "temperature": request.temperature,
            "seed": request.seed,
            limit: self._limit(request, adjustments),
            "response_format": schema if request.schema else None,
            "tools": request.tools or None,
            "logprobs": request.logprobs or None,
            "stop": list(request.stop) or None,
            "stream_options": {"include_usage": True} if request.on_text else None,
        }
        body = {k: v for k, v in fields.items() if v is not None and k not in adjustments}
        if "logprobs" in body:
            body["top_logprobs"] = len(LETTERS)
        body |= self.endpoint.options.extra_body
        if request.tools and "no_reasoning_with_tools" in adjustments:
            body["reasoning_effort"] = "none"
        return body

    def _limit(self, request: Request, adjustments: frozenset[str]) -> int:
        limit = request.max_tokens + self.reasoning_tokens
        if limit > request.max_tokens and self.endpoint.options.reasoning_tokens is None:
            limit = min(limit, self.endpoint.profile.context_tokens - request.tokens)
        return min(limit, _MODEST_LIMIT) if "modest_limit" in adjustments else limit

    def _messages(self, request: Request, adjustments: frozenset[str]) -> list[Message]:
        messages = request.messages
        if request.schema and ("response_format" in adjustments or self._should_remind(request)):
            messages = _with_schema(messages, request.schema)
        if self.endpoint.local:  # escape special tokens, or a user's text could forge a message
            messages = [
                {**m, "content": _SPECIAL_TOKEN.sub("< |", m["content"] or "")} for m in messages
            ]
        for name, rewrite in _REWRITES.items():
            if name in adjustments:
                messages = [rewrite(message) for message in messages]
        return messages

    def _should_remind(self, request: Request) -> bool:
        """Whether to state the schema in words too. The local server always enforces it."""
        if self.endpoint.local or not (request.is_correction or self._ignores_schema):
            return False
        needed = request.tokens + count_tokens(json.dumps(request.schema))
        return (
            needed + min(request.max_tokens, _LEAST_REPLY_TOKENS)
            <= self.endpoint.profile.context_tokens
        )


def _plainly_misfits(content: str, schema: dict[str, Any]) -> bool:
    """Whether a reply lacks a required field or all of them. This is cheaper than validating it."""
    present = {name for name in schema.get("properties", ()) if f'"{name}"' in content}
    has_none = "properties" in schema and not present and content.strip() != "{}"
    return has_none or not present.issuperset(schema.get("required", ()))


def _with_schema(messages: list[Message], schema: dict[str, Any]) -> list[Message]:
    """Add the schema to the user's last message: some servers refuse two user turns in a row."""
    (stated,) = render("reply_schema", schema=json.dumps(schema))
    match messages:
        case [*earlier, {"role": "user", "content": str(text)} as last]:
            return [*earlier, {**last, "content": f"{text}\n\n{stated['content']}"}]
    return [*messages, stated]


def _with_calls(message: Message, rewrite: Callable[[Message], Message]) -> Message:
    calls = message.get("tool_calls")
    return {**message, "tool_calls": [rewrite(call) for call in calls]} if calls else message


def _plain(message: Message) -> Message:
    kept = {name: part for name, part in message.items() if name not in REASONING_FIELDS}
    return _with_calls(
        kept, lambda call: {k: v for k, v in call.items() if k in ("id", "type", "function")}
    )


def _with_reasoning(message: Message) -> Message:
    return {"reasoning_content": "", **message} if message.get("role") == "assistant" else message


def _signed(message: Message) -> Message:
    if any("extra_content" in call for call in message.get("tool_calls") or ()):
        return message  # Gemini signs only the first of its parallel calls
    return _with_calls(message, lambda call: {**call, "extra_content": _NO_SIGNATURE})


def _with_short_ids(message: Message) -> Message:
    def short(given: Any) -> str:
        return hashlib.sha256(str(given).encode()).hexdigest()[:9]

    if "tool_call_id" in message:
        return {**message, "tool_call_id": short(message["tool_call_id"])}
    return _with_calls(message, lambda call: {**call, "id": short(call.get("id"))})


_REWRITES = {
    "plain_messages": _plain,
    "empty_reasoning": _with_reasoning,
    "signatures": _signed,
    "short_ids": _with_short_ids,
}
