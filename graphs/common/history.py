"""Fits a conversation into a prompt. A call and its results are kept or dropped together."""

from scoregraph import ToolResult
from scoregraph.prompts import Message, size
from scoregraph.text import shorten

_MIN_RESULT_LENGTH = 200


def exchanges(messages: list[Message]) -> list[list[Message]]:
    """Group the messages: each one together with the results of its tool calls."""
    groups: list[list[Message]] = []
    for message in messages:
        if message["role"] == "tool" and groups:
            groups[-1].append(message)
        else:
            groups.append([message])
    return groups


def fit(messages: list[Message], task: str, budget: int) -> list[Message]:
    """Return the messages cut down to `budget` tokens.

    Earlier tasks are dropped first, then this task's results are shortened, and then its oldest
    calls are dropped. The task itself and the newest exchange are never dropped.
    """
    if size(messages) <= budget and messages[0]["role"] == "user":
        return messages
    groups = exchanges(messages)
    asked = [i for i, (m, *_) in enumerate(groups) if m["role"] == "user" and m["content"] == task]
    start = asked[-1] if asked else 0
    earlier, current = groups[:start], groups[start:]
    room = budget - sum(map(size, current))
    kept = len(earlier)
    while kept and (room := room - size(earlier[kept - 1])) >= 0:
        kept -= 1
    while kept < len(earlier) and earlier[kept][0]["role"] != "user":
        kept += 1  # some servers refuse a history that doesn't start with a user message
    max_length = max((len(m["content"]) for g in current for m in g[1:]), default=0)
    while sum(map(size, current)) > budget and max_length > _MIN_RESULT_LENGTH:
        max_length //= 2
        current = [[first, *(shortened(m, max_length) for m in rest)] for first, *rest in current]
    while sum(map(size, current)) > budget and len(current) > 2:
        del current[1]
    return [message for group in (*earlier[kept:], *current) for message in group]


def shortened(message: Message, max_length: int) -> Message:
    cut = ToolResult(tool="", arguments={}, value=shorten(message["content"], max_length))
    return {**message, "content": cut.text}
