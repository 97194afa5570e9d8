"""Replaces private values in a request with placeholders, and puts them back in its reply."""

import dataclasses
import json
from collections.abc import Callable, Sequence
from typing import Any

from scoregraph.core.base.placeholders import Finder, Placeholders
from scoregraph.core.models.reply import Reply, Request
from scoregraph.prompts import Message

Rewrite = Callable[[str], str]


def hidden(request: Request, placeholders: Placeholders, finders: Sequence[Finder]) -> Request:
    def hide(text: str) -> str:
        for finder in finders:
            text = placeholders.hide(text, finder)
        return text

    placeholders.reserve(str(request.messages))
    on_text = request.on_text
    return dataclasses.replace(
        request,
        messages=[_rewritten(message, hide) for message in request.messages],
        schema=_in_strings(request.schema, hide),
        tools=_in_strings(request.tools, hide),
        on_text=on_text and (lambda text: on_text(placeholders.reveal(_without_open_end(text)))),
    )


def revealed(reply: Reply, placeholders: Placeholders, as_json: bool) -> Reply:
    message = _rewritten(reply.message, placeholders.reveal)
    if as_json:
        content = reply.message["content"]
        message["content"] = placeholders.reveal(content, lambda value: json.dumps(value)[1:-1])
    return dataclasses.replace(reply, message=message)


def _rewritten(message: Message, rewrite: Rewrite) -> Message:
    """Rewrite a message's content and its calls' arguments."""
    message = {**message, "content": _in_strings(message.get("content"), rewrite)}
    if calls := message.get("tool_calls"):
        message["tool_calls"] = [_rewritten_call(call, rewrite) for call in calls]
    return message


def _rewritten_call(call: Any, rewrite: Rewrite) -> Any:
    try:
        given = call["function"]["arguments"]
    except (TypeError, KeyError):
        return call  # whoever reads the reply reports it
    try:
        parsed = json.loads(given)
    except (TypeError, ValueError, RecursionError):
        arguments = _in_strings(given, rewrite)
    else:  # the text is kept where nothing changes, with every digit of its numbers
        changed = _in_strings(parsed, rewrite)
        arguments = given if changed == parsed else json.dumps(changed, ensure_ascii=False)
    return {**call, "function": {**call["function"], "arguments": arguments}}


def _in_strings(value: Any, rewrite: Rewrite) -> Any:
    if isinstance(value, dict):
        return {key: _in_strings(item, rewrite) for key, item in value.items()}
    if isinstance(value, list):
        return [_in_strings(item, rewrite) for item in value]
    return rewrite(value) if isinstance(value, str) else value


def _without_open_end(text: str) -> str:
    """A streaming reply, without a placeholder that has not been closed yet."""
    before, bracket, after = text.rpartition("[")
    return before if bracket and "]" not in after and len(after) < 30 else text
