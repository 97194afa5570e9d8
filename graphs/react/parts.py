"""Splits a task where one part depends on another. A small model manages one part at a time."""

import re
from typing import Literal

from pydantic import BaseModel

_JOINT = re.compile(
    r"(?<=[.?!])\s+(?:(?P<no>if not|if it (?:isn't|won't|doesn't))"
    r"|(?P<yes>if (?:so|yes|it (?:is|will|does)))|then|after that)(?:,\s*|(?<=so|es|en|ot)\s+)"
    r"|(?<=[。？！?])\s*(?:(?P<bu>如果不[是会]?的?话?)|(?P<shi>如果[是会]的?话?)|然后)[，,]\s*",
    re.IGNORECASE,
)


class Part(BaseModel):
    """With `only_if`, it is done only if that is the answer to the part before."""

    text: str
    only_if: Literal["yes", "no"] | None = None


def split(task: str) -> list[Part]:
    parts, start = [Part(text="")], 0
    for joint in _JOINT.finditer(task):
        parts[-1].text, start = task[start : joint.start()], joint.end()
        parts.append(Part(text=""))
        if joint["yes"] or joint["shi"] or joint["no"] or joint["bu"]:
            parts[-1].only_if = "yes" if joint["yes"] or joint["shi"] else "no"
    parts[-1].text = task[start:]
    return parts if len(parts) <= 4 and all(part.text for part in parts) else [Part(text=task)]
