"""A request to a model, and its reply."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from scoregraph.core.base.errors import ModelError
from scoregraph.core.base.storable import storable
from scoregraph.core.models.endpoint import Endpoint
from scoregraph.core.steps.state import Usage
from scoregraph.prompts import Message, count_tokens, size

REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
THINK_END = "</think>"
_QUOTED_TAG = re.compile(r"[`'\"]</think>[`'\"]")
_CUT_OFF = ("length", "model_length", "max_tokens")
_FILTERED = ("content_filter", "refusal", "safety")


class ToolsUnsupported(ModelError):
    """The server has no native tool calling."""


class Declined(ModelError):
    """The model refused to answer, or a filter stopped it. Its tokens count all the same."""

    def __init__(self, message: str, usage: Usage) -> None:
        super().__init__(message)
        self.usage = usage


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    max_tokens: int
    temperature: float = 0
    seed: int | None = None
    schema: dict[str, Any] | None = None
    tools: list[dict[str, Any]] = field(default_factory=list)
    on_text: Callable[[str], None] | None = None
    logprobs: bool = False
    stop: tuple[str, ...] = ()
    slot: str | None = None  # its place in the step's journal
    is_correction: bool = False  # whether it follows a reply that didn't fit the schema

    @property
    def tokens(self) -> int:
        return size(self.messages) + (count_tokens(json.dumps(self.tools)) if self.tools else 0)


@dataclass(frozen=True)
class Reply:
    """A model's reply.

    Attributes:
        message: The assistant's message in OpenAI's format, with any `tool_calls`. It is plain
            data: store it in the state, and send it back unchanged.
        cut_off: Whether the reply reached the token limit.
        usage: The tokens and cost of this call.
        logprobs: The log-probabilities of the likeliest first tokens, if they were requested.
    """

    message: Message
    cut_off: bool
    usage: Usage
    logprobs: dict[str, float] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """The reply's content, without reasoning up to a `</think>`, or surrounding whitespace."""
        return without_reasoning(self.message["content"]).strip()


def without_reasoning(content: str) -> str:
    """Remove a leading `<think>` block. Some chat templates put its opening tag in the prompt."""
    before, closed, after = content.partition(THINK_END)
    if before.lstrip().startswith("<think>"):
        return after
    if not closed or "<think>" in before or _QUOTED_TAG.match(content, max(len(before) - 1, 0)):
        return content
    try:
        json.loads(content)  # then the tag is inside a string
    except (ValueError, RecursionError):
        return after
    return content


def visible_so_far(content: str) -> str:
    """Like `without_reasoning`, for a reply that may be in the middle of its first tag."""
    return "" if "<think>".startswith(content.lstrip()) else without_reasoning(content)


def text_of(content: Any) -> str:
    """Return the text of a message's content, which some servers send as a list of parts."""
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else json.dumps(content) if content else ""


def read_reply(raw: dict[str, Any], request: Request, endpoint: Endpoint) -> Reply:
    """Build a Reply from a response's first `choice` and its `usage`, or raise `Declined`."""
    given = raw["choice"].get("message") or {}
    message = {"role": "assistant", "content": text_of(given.get("content"))}
    message |= {name: given[name] for name in ("tool_calls", *REASONING_FIELDS) if given.get(name)}
    if given.get("reasoning_content") == "":  # DeepSeek wants even this back
        message["reasoning_content"] = ""
    # If the server reports no usage, estimate it, so that the run's limits still apply.
    tokens_in = raw["usage"].get("prompt_tokens") or request.tokens
    tokens_out = (raw["usage"].get("completion_tokens") or 0) + _unlisted_tokens(raw["usage"])
    tokens_out = tokens_out or size([message])
    cost = (
        tokens_in * endpoint.options.input_price + tokens_out * endpoint.options.output_price
    ) / 1e6
    usage = Usage(model_calls=1, input_tokens=tokens_in, output_tokens=tokens_out, cost=cost)
    if refusal := given.get("refusal"):
        said = storable(str(refusal))[:300]
        raise Declined(f"Model {endpoint.name} declined to answer: {said}", usage)
    if is_filtered(raw["choice"]):
        raise Declined(f"A content filter stopped the reply of model {endpoint.name}.", usage)
    cut_off = finish_reason(raw["choice"]) in _CUT_OFF
    return Reply(storable(message), cut_off, usage, _first_logprobs(raw["choice"]))


def finish_reason(choice: dict[str, Any]) -> str:
    return str(choice.get("finish_reason")).lower()


def is_filtered(choice: dict[str, Any]) -> bool:
    return finish_reason(choice).startswith(_FILTERED)


def shows_reasoning(raw: dict[str, Any], reply: Reply) -> bool:
    """Whether the model spent tokens on reasoning, whether or not the server shows it."""
    content, details = reply.message["content"], raw["usage"].get("completion_tokens_details")
    return bool(
        (isinstance(details, dict) and details.get("reasoning_tokens"))
        or _unlisted_tokens(raw["usage"])
        or any(map(reply.message.get, REASONING_FIELDS))
        or without_reasoning(content) != content
        or (reply.cut_off and not content and "tool_calls" not in reply.message)
    )


def _unlisted_tokens(usage: dict[str, Any]) -> int:
    """Return the tokens that are only in the total, which is how Gemini reports its reasoning."""
    if not (read := usage.get("prompt_tokens")):
        return 0
    return int(
        max((usage.get("total_tokens") or 0) - read - (usage.get("completion_tokens") or 0), 0)
    )


def _first_logprobs(choice: dict[str, Any]) -> dict[str, float]:
    match choice.get("logprobs"):
        case {"content": [{"top_logprobs": list() as tokens}, *_]}:
            return {
                str(token.get("token")): token["logprob"]
                for token in reversed(tokens)
                if isinstance(token, dict) and isinstance(token.get("logprob"), int | float)
            }
    return {}


def json_text(reply: Reply) -> str:
    """Extract the JSON object from a reply, which may be in a code fence or a tool call."""
    for call in reply.message.get("tool_calls", []):
        arguments = call.get("function", {}).get("arguments", "")
        return arguments if isinstance(arguments, str) else json.dumps(arguments)
    text = reply.text
    return text[text.find("{") : text.rfind("}") + 1] if "{" in text and "}" in text else text
