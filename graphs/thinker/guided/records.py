"""Splits what a look-up gave into its records, which a small model reads best one to a line."""

import json
import re
from typing import Any

from scoregraph import ToolResult

_MAX_RECORDS, _MAX_CHARACTERS = 30, 1500


def records(result: ToolResult) -> list[str]:
    """Return the records, with "…" last if some were left out."""
    parts = [" ".join(part.split()) for part in _parts(result.value) if part.strip()]
    kept: list[str] = []
    room = _MAX_CHARACTERS
    for part in parts[:_MAX_RECORDS]:
        if room <= 0:
            break
        kept.append(part[:room])
        room -= len(part)
    return kept + ["…"] * (kept != parts) or ["nothing"]


def holds(record: str, value: object) -> bool:
    return bool(re.search(rf"(?i)(?<![\w.-]){re.escape(str(value))}(?![\w-]|\.\w)", record))


def _parts(value: Any) -> list[str]:
    if isinstance(value, str):
        return value.splitlines() if "\n" in value.strip() else value.split("; ")
    if isinstance(value, list):
        return list(map(_text, value))
    if not isinstance(value, dict):
        return [_text(value)]
    plain = {key: part for key, part in value.items() if not isinstance(part, list | dict)}
    return [_text(plain)] * bool(plain) + [
        f"{key}: {_text(each)}"
        for key, part in value.items()
        if key not in plain
        for each in (part if part and isinstance(part, list) else [part])
    ]


def _text(value: Any) -> str:
    if value and isinstance(value, dict):
        return ", ".join(f"{key}: {_text(part)}" for key, part in value.items())
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
