"""Checks for what tasks commonly state. Each is a critic, and most know how to set a text right."""

import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from scoregraph.graphs.reflection import edits, prose
from scoregraph.graphs.reflection.patches import Patcher
from scoregraph.graphs.reflection.state import Critique

__all__ = [
    "bullets", "case", "ends_with", "forbidden", "length", "matches", "required", "sections",
    "starts_with", "valid_json",
]  # fmt: skip

Unit = Literal["words", "sentences", "characters"]
# The order of mending: what is done later is not undone by what was done before.
FIRST, SHAPE, ADD, END, SIGNS, WRAP = range(6)
_MOST_REPEATS = 6  # more than a chorus has


@dataclass(frozen=True)
class Check:
    """`measure` gives a score and, below 1, what to change.

    `mend` is an edit by code that keeps the meaning. `patch` asks a model for the missing piece.
    """

    name: str
    measure: Callable[[str], tuple[float, str]]
    mend: Callable[[str], str] | None = None
    stage: int = SHAPE
    patch: Callable[[Patcher], Awaitable[str]] | None = None
    too_long: Callable[[str], bool] | None = None
    tokens: int = 0  # that a reply needs in order to pass

    def __call__(self, text: str) -> Critique:
        score, wish = self.measure(text)
        if score >= 1:
            return Critique(critic=self.name, score=1)
        mendable = bool(self.mend or (self.too_long and self.too_long(text)))
        return Critique(critic=self.name, score=score, comment=wish, mendable=mendable)


def length(at_least: int = 0, at_most: int | None = None, unit: Unit = "words") -> Check:
    counts: dict[str, Callable[[str], Sequence[str]]] = {
        "words": prose.words,
        "sentences": prose.sentences,
        "characters": str.strip,
    }
    split, size = counts[unit], {"words": 1, "sentences": 16, "characters": 0.2}[unit]
    return Check(
        unit,
        counter(unit, split, at_least, at_most),
        patch=lambda to: to.lengthen(round(size * (at_least - len(split(to.text))))),
        too_long=lambda text: at_most is not None and len(split(text)) > at_most,
        tokens=round(1.6 * size * at_least),
    )


def required(phrase: str, at_least: int = 1, at_most: int | None = None) -> Check:
    pattern = prose.phrase_pattern(phrase, whole=False)

    async def patch(to: Patcher) -> str:
        if at_most is not None and len(pattern.findall(to.text)) > at_most:
            return await to.replace(phrase, keep=at_most)
        return await to.add_sentences("work_in", f"(?i){pattern.pattern}", at_least, phrase=phrase)

    measure = counter(f'uses of "{phrase}"', pattern.findall, at_least, at_most)
    return Check(f'"{phrase}"', measure, patch=patch)


def forbidden(*phrases: str) -> Check:
    """Words, phrases or signs that must not appear."""

    def found(text: str) -> list[str]:
        return [phrase for phrase in phrases if prose.phrase_pattern(phrase).search(text)]

    def measure(text: str) -> tuple[float, str]:
        listed = ", ".join(f'"{phrase}"' for phrase in found(text))
        return 1 - len(found(text)) / len(phrases), f"Don't use {listed}."

    async def patch(to: Patcher) -> str:
        for phrase in found(to.text):
            to.text = await to.replace(phrase, avoid=phrases)
        return to.text

    if all(phrase in edits.SIGNS for phrase in phrases):
        return Check("forbidden", measure, partial(edits.drop_signs, signs=phrases), SIGNS)
    return Check("forbidden", measure, patch=patch)


def case(letters: Literal["lower", "upper"]) -> Check:
    convert = {"lower": str.lower, "upper": str.upper}[letters]
    wish = f"Use {letters} case letters only."
    return Check(f"{letters} case", lambda text: (text == convert(text), wish), convert, SIGNS)


def bullets(at_least: int, at_most: int | None = None) -> Check:
    measure = counter("bullet points", prose.BULLET.findall, at_least, at_most)

    def mend(text: str) -> str:
        count = max(at_least, len(prose.LIST_MARK.findall(text)))
        return edits.as_bullets(text, count if at_most is None else min(count, at_most))

    return Check("bullets", measure, mend, patch=lambda to: to.lengthen(12 * at_least))


def sections(at_least: int, at_most: int | None = None, label: str | None = None) -> Check:
    """Each starts with a Markdown heading or, with a `label`, with that word and its number."""
    pattern = rf"\b{re.escape(label)} ?\d+" if label else r"(?m)^(?:#+ .+|\*+[^*\n]+\*+:?)$"
    measure = counter(
        f'sections headed "{label or "#"} …"', re.compile(pattern).findall, at_least, at_most
    )
    mend = partial(edits.as_sections, count=at_least, label=label) if label else None
    return Check("sections", measure, mend)


def paragraphs(count: int, divider: str | None = None) -> Check:
    unit = f"parts separated by {divider}" if divider else "paragraphs"
    measure = counter(unit, partial(prose.paragraphs, divider=divider), count, count)
    mend = partial(edits.as_paragraphs, count=count, divider=divider)
    return Check("paragraphs", measure, mend, patch=lambda to: to.lengthen(20 * count))


def starts_with(phrase: str) -> Check:
    def measure(text: str) -> tuple[float, str]:
        return text.strip('" \n').lower().startswith(phrase.lower()), f'Start with "{phrase}"'

    return Check("start", measure, lambda text: f"{phrase}\n\n{text}", END)


def ends_with(phrase: str) -> Check:
    def measure(text: str) -> tuple[float, str]:
        return text.strip('" \n').lower().endswith(phrase.lower()), f'End with "{phrase}"'

    return Check("end", measure, partial(edits.end_with, phrase=phrase), END)


def valid_json() -> Check:
    def measure(text: str) -> tuple[float, str]:
        try:
            json.loads(edits.unfenced(text))
        except (ValueError, RecursionError) as error:
            return 0, f"Reply with valid JSON and nothing else ({error})."
        return 1, ""

    return Check("JSON", measure, edits.only_json, patch=Patcher.as_json)


def no_loop() -> Check:
    """A small model can get stuck, and say one thing until its tokens run out."""

    def measure(text: str) -> tuple[float, str]:
        uses = Counter(piece.strip() for piece in prose.pieces(text) if len(prose.words(piece)) > 2)
        return max(uses.values(), default=0) <= _MOST_REPEATS, "Don't repeat yourself."

    return Check("repetition", measure, edits.without_repeats, FIRST)


def matches(pattern: str, what: str, at_least: int = 1, at_most: int | None = None) -> Check:
    """So many matches of a regular expression. `what` names them, in the plural."""
    return Check(what, counter(what, re.compile(pattern).findall, at_least, at_most))


def counter(
    unit: str, split: Callable[[str], Sequence[object]], least: int, most: int | None
) -> Callable[[str], tuple[float, str]]:
    """Nearer the mark scores higher, so that a round can show a gain before it passes."""

    def measure(text: str) -> tuple[float, str]:
        count = len(split(text))
        if count < least:
            how = "exactly" if least == most else "at least"
            return 0.9 * count / least, f"It has {count} {unit}, and needs {how} {least}."
        if most is not None and count > most:
            how = "exactly" if least == most else "at most"
            return 0.9 * most / count, f"It has {count} {unit}, and needs {how} {most}."
        return 1, ""

    return measure
