"""Splits a task where one part depends on another. A small model manages one part at a time."""

import re
from typing import Literal

from pydantic import BaseModel

_SEPARATOR = re.compile(
    r"(?<=[.?!])\s+(?:(?P<no>if not|if it (?:isn't|won't|doesn't))"
    r"|(?P<yes>if (?:so|yes|it (?:is|will|does)))|then|after that)(?:,\s*|(?<=so|es|en|ot)\s+)"
    r"|(?<=[。？！?])\s*(?:(?P<bu>如果不[是会]?的?话?)|(?P<shi>如果[是会]的?话?)|然后)[，,]\s*",
    re.IGNORECASE,
)
_CONDITIONS = {"yes": "yes", "shi": "yes", "no": "no", "bu": "no"}


class Part(BaseModel):
    """A part of a task. With `only_if`, it runs only if the previous part got that answer."""

    text: str
    only_if: Literal["yes", "no"] | None = None


def split(task: str) -> list[Part]:
    parts, start = [Part(text="")], 0
    for separator in _SEPARATOR.finditer(task):
        parts[-1].text, start = task[start : separator.start()], separator.end()
        parts.append(Part(text="", only_if=_CONDITIONS.get(separator.lastgroup or "")))
    parts[-1].text = task[start:]
    return parts if len(parts) <= 4 and all(part.text for part in parts) else [Part(text=task)]
