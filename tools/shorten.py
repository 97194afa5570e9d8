"""Truncates a long result, keeping its structure and saying what was left out."""

import json
from contextlib import suppress
from itertools import islice
from typing import Any


def shorten(value: Any, most: int) -> Any:
    """Return `value` cut to at most about `most` characters of JSON."""
    if length(value) <= most:
        return value
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(value), dict | list):
                return shorten(parsed, most)
        return _cut_text(value, max(most - 40, 20))
    room = max(most, 40)
    while room > 10:
        if length(cut := _cut(value, room, depth=room // 10 + 1)) <= most:
            return cut
        room = room * 3 // 4
    return _cut(value, room, depth=0)


def _cut(value: Any, room: int, depth: int) -> Any:
    """Cut strings to `room` characters, and lists and objects to a proportional length."""
    if isinstance(value, str):
        return _cut_text(value, max(room, 30))
    if not isinstance(value, list | dict) or not value:
        return value
    if not depth:
        return f"… {len(value)} {'items' if isinstance(value, list) else 'keys'} left out"
    if isinstance(value, list):
        kept = [_cut(item, room, depth - 1) for item in value[: max(1, room // 10)]]
        return kept + [f"… {len(value) - len(kept)} more items left out"] * (len(kept) < len(value))
    entries = {k: _cut(v, room, depth - 1) for k, v in islice(value.items(), max(3, room // 2))}
    left = len(value) - len(entries)
    return {**entries, "…": f"{left} more keys left out"} if left else entries


def _cut_text(text: str, most: int) -> str:
    if len(text) <= most + 35:
        return text
    head, tail = most * 3 // 4, most // 4
    return f"{text[:head]} … {len(text) - head - tail} characters left out … {text[-tail:]}"


def length(value: Any) -> int:
    return len(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
