"""Splits a text into passages that are short enough to embed well."""

import re

_BYTES = 700  # about 150 English words, or 230 Chinese characters
_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？；])|\n+")


def sentences(text: str) -> list[str]:
    """Return a passage's pieces. Forgetting looks for stored ones, so they must not change."""
    return [part.strip() for part in _BREAK.split(text) if part.strip()]


def split(text: str) -> list[str]:
    """Split a text into passages, between sentences where possible and otherwise between words."""
    passages: list[list[str]] = []
    room = 0
    for sentence in sentences(text):
        width = _BYTES * len(sentence) // len(sentence.encode())
        for part in re.findall(rf"\S.{{0,{width}}}(?!\S)|\S{{1,{width}}}", sentence):
            if (size := len(part.encode())) > room:
                passages.append([])
                room = _BYTES
            passages[-1].append(part)
            room -= size + 1
    return [" ".join(parts) for parts in passages]
