"""Counts and regroups the parts of a text."""

import re
from itertools import pairwise

from scoregraph.text import sentences as sentences_and_lines

BULLET = re.compile(r"^[ \t]*[-*+•][ \t]+(?=\S)", re.MULTILINE)
LIST_MARK = re.compile(r"^[ \t]*(?:[-*+•]|\d+[.)])[ \t]+(?=\S)", re.MULTILINE)
_HAN = "\u3400-\u9fff"
_WORD = re.compile(rf"[{_HAN}]|[^\W{_HAN}]+(?:['’-][^\W{_HAN}]+)*")


def words(text: str) -> list[str]:
    """Return the text's words. A Chinese character counts as a word."""
    return _WORD.findall(text)


def sentences(text: str) -> list[str]:
    """Return the sentences. The end of a line, such as a greeting or a heading, doesn't end one."""
    running = LIST_MARK.sub("", text).replace("\n", " ")
    return [part for part in sentences_and_lines(running) if _WORD.search(part)]


def pieces(text: str) -> list[str]:
    """Split into sentences and lines, keeping the whitespace, so that they join up to `text`."""
    starts, end = [], 0
    for part in sentences_and_lines(text):
        starts.append(text.index(part, end))
        end = starts[-1] + len(part)
    return [text[a:b] for a, b in pairwise([0, *starts[1:], len(text)]) if a < b]


def paragraphs(text: str) -> list[str]:
    return [part.strip() for part in re.split(r"\n\s*\n", text) if _WORD.search(part)]


def regroup(text: str, count: int) -> list[str] | None:
    """Split `text` into `count` parts of similar size, or return None if it has too few.

    It splits between paragraphs if there are enough, or else between lines, or else sentences.
    """
    blocks = [f"{block}\n\n" for block in paragraphs(text)]
    for units in (blocks, text.splitlines(keepends=True), pieces(text)):
        units = _with_headings_attached(units)
        if len(units) >= count:
            cuts = [round(len(units) * index / count) for index in range(count + 1)]
            return ["".join(units[a:b]).strip() for a, b in pairwise(cuts)]
    return None


def phrase_pattern(phrase: str, whole: bool = True) -> re.Pattern[str]:
    """Return a pattern for `phrase` in any letter case and, if `whole`, not in a longer word."""
    edge = rf"[^\W{_HAN}]"
    before = f"(?<!{edge})" if re.match(edge, phrase) else ""
    after = f"(?!{edge})" if whole and re.search(f"{edge}$", phrase) else ""
    return re.compile(before + r"\s+".join(map(re.escape, phrase.split())) + after, re.IGNORECASE)


def _with_headings_attached(units: list[str]) -> list[str]:
    joined, heading = [], ""
    for unit in units:
        if unit.strip().endswith(":") or unit.startswith("#") or not _WORD.search(unit):
            heading += unit
        else:
            joined.append(heading + unit)
            heading = ""
    return [*joined[:-1], "".join(joined[-1:]) + heading] if joined or heading else []
