"""Edits that code can make to a text's form without changing what it says."""

import json
import re
from collections.abc import Sequence

from scoregraph.graphs.reflection import prose

# The replacement for each character that can be forbidden.
REPLACEMENTS = {",": "", "，": "", "!": ".", ";": ",", "—": ","}


def drop_characters(text: str, characters: Sequence[str]) -> str:
    for character in characters:
        if character == ",":
            text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
        other = "" if REPLACEMENTS[character] in characters else REPLACEMENTS[character]
        pattern = f" ?(?:{re.escape(character)})+"
        text = re.sub(rf"{pattern}(?=[\s\"'”’)*]|$)", other, text)
        text = re.sub(pattern, f"{other} ", text)
    return text


def as_bullets(text: str, count: int) -> str:
    """Return the text as `count` bullet points. Surplus items are joined, so nothing is lost."""
    lines = text.strip().splitlines()
    marked = [index for index, line in enumerate(lines) if prose.LIST_MARK.match(line)]
    start, end = (marked[0], marked[-1] + 1) if len(marked) >= count else (0, len(lines))
    items = prose.LIST_MARK.sub("", "\n".join(lines[start:end]))
    if not count:
        return "\n".join([*lines[:start], items, *lines[end:]])
    if not (groups := prose.regroup(items, count)):
        return text
    listed = ["* " + re.sub(r"(?<=\w)\n+", "; ", group).replace("\n", " ") for group in groups]
    return "\n".join([*lines[:start], *listed, *lines[end:]])


def as_paragraphs(text: str, count: int) -> str:
    groups = prose.regroup(text, count)
    return "\n\n".join(re.sub(r"\n\s*\n", "\n", group) for group in groups) if groups else text


def as_sections(text: str, count: int, label: str) -> str:
    heading = rf"(?im)^[#* ]*{re.escape(label)} ?[\dIVX]+\b[:.* ]*"
    parts = re.split(heading, text)
    lead, groups = (parts[0], parts[1:]) if len(parts) == count + 1 else ("", None)
    if not (groups := groups or prose.regroup("".join(parts), count)):
        return text
    return lead + "\n\n".join(f"{label} {n}\n{part.strip()}" for n, part in enumerate(groups, 1))


def end_with(text: str, phrase: str) -> str:
    """Return the text ending in `phrase`. A sentence that is only the phrase moves to the end."""
    bare = prose.phrase_pattern(phrase.rstrip(".?!")).pattern + r"[.?!]*\s*"
    kept = [p for p in prose.pieces(text) if not re.fullmatch(bare, p, re.IGNORECASE)]
    body = "".join(kept).rstrip()
    if last := re.search(rf"{bare}\Z", body, re.IGNORECASE):  # only its punctuation differs
        return body[: last.start()] + phrase
    return f"{body}\n\n{phrase}".lstrip()


def without_repeats(text: str) -> str:
    firsts: dict[str, str] = {}
    for piece in prose.pieces(text):
        firsts.setdefault(piece.strip(), piece)
    return "".join(firsts.values()).strip()


def unfenced(text: str) -> str:
    return re.sub(r"\A\s*```\w*|```\s*\Z", "", text)


def only_json(text: str) -> str:
    """Return the JSON without the prose around it. Malformed JSON is left as it is."""
    if opening := re.search(r'\{\s*"|\[\s*[{"]', text):
        try:
            return text[opening.start() : json.JSONDecoder().raw_decode(text, opening.start())[1]]
        except (ValueError, RecursionError):
            pass
    return text
