"""Checks on a text, for use as critics in `reflection`. Most can also repair what they find."""

import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from scoregraph import WiringError
from scoregraph.graphs.reflection import edits, prose
from scoregraph.graphs.reflection.constraints import Constraint
from scoregraph.graphs.reflection.patches import Patcher
from scoregraph.graphs.reflection.state import Critique

__all__ = [
    "bullets", "case", "ends_with", "forbidden", "length", "matches", "required", "sections",
    "starts_with", "valid_json",
]  # fmt: skip

Unit = Literal["words", "sentences", "characters"]
# The stages of repair, in an order in which the repairs don't undo each other.
FIRST, SHAPE, END, CHARACTERS = range(4)
_MAX_REPEATS = 6  # more than a song's chorus needs


@dataclass(frozen=True)
class Check:
    """A critic that tests a text by code. Calling it with a text returns a `Critique`.

    Attributes:
        name: The critic's name in critiques.
        measure: Returns a text's score from 0 to 1 and, if that is below 1, what to change.
        repair: Edits a failing text by code, keeping its meaning.
        stage: When `repair` runs, relative to other checks' repairs.
        patch: Asks a model for the piece that a failing text lacks.
        too_long: Whether a text fails by its length, so that cutting it would help.
        tokens: How many tokens a reply needs in order to pass.
    """

    name: str
    measure: Callable[[str], tuple[float, str]]
    repair: Callable[[str], str] | None = None
    stage: int = SHAPE
    patch: Callable[[Patcher], Awaitable[str]] | None = None
    too_long: Callable[[str], bool] | None = None
    tokens: int = 0

    def __call__(self, text: str) -> Critique:
        score, comment = self.measure(text)
        if score >= 1:
            return Critique(critic=self.name, score=1)
        repairable = bool(self.repair or (self.too_long and self.too_long(text)))
        return Critique(critic=self.name, score=score, comment=comment, mendable=repairable)


def length(at_least: int = 0, at_most: int | None = None, unit: Unit = "words") -> Check:
    """Check a text's length.

    Args:
        at_least: The minimum length.
        at_most: The maximum length, or None for no limit.
        unit: `"words"`, `"sentences"` or `"characters"`. A Chinese character counts as a word.

    Returns:
        A check. It repairs a text that is too long by dropping its last sentences.
    """
    counts: dict[str, Callable[[str], Sequence[str]]] = {
        "words": prose.words,
        "sentences": prose.sentences,
        "characters": str.strip,
    }
    if unit not in counts:
        raise WiringError(f"A length is in {', '.join(counts)}; not in {unit}.")
    split, size = counts[unit], {"words": 1, "sentences": 16, "characters": 0.2}[unit]
    return Check(
        unit,
        counter(unit, split, at_least, at_most),
        patch=lambda patcher: patcher.lengthen(round(size * (at_least - len(split(patcher.text))))),
        too_long=lambda text: at_most is not None and len(split(text)) > at_most,
        tokens=round(1.6 * size * at_least),
    )


def required(phrase: str, at_least: int = 1, at_most: int | None = None) -> Check:
    """Check that a text uses a phrase.

    Args:
        phrase: The phrase. It matches in any letter case, and at the start of a longer word.
        at_least: The minimum number of uses.
        at_most: The maximum number of uses, or None for no limit.

    Returns:
        A check.
    """
    pattern = prose.phrase_pattern(phrase, whole=False)

    async def patch(patcher: Patcher) -> str:
        if at_most is not None and len(pattern.findall(patcher.text)) > at_most:
            return await patcher.replace(phrase, keep=at_most)
        return await patcher.work_in(phrase, at_least)

    measure = counter(f'uses of "{phrase}"', pattern.findall, at_least, at_most)
    return Check(f'"{phrase}"', measure, patch=patch)


def forbidden(*phrases: str) -> Check:
    """Check that a text uses none of the phrases.

    Args:
        *phrases: Words, phrases or characters. They match in any letter case, but not inside a
            longer word.

    Returns:
        A check. If the phrases are all commas, semicolons, exclamation marks or em dashes, it
        repairs a text by replacing them.
    """
    if not phrases or not all(isinstance(phrase, str) and phrase.strip() for phrase in phrases):
        raise WiringError('Give each phrase as an argument, as in forbidden("free", "now").')

    def found(text: str) -> list[str]:
        return [phrase for phrase in phrases if prose.phrase_pattern(phrase).search(text)]

    def measure(text: str) -> tuple[float, str]:
        listed = ", ".join(f'"{phrase}"' for phrase in found(text))
        return 1 - len(found(text)) / len(phrases), f"Don't use {listed}."

    async def patch(patcher: Patcher) -> str:
        for phrase in found(patcher.text):
            patcher.text = await patcher.replace(phrase, avoid=phrases)
        return patcher.text

    if all(phrase in edits.REPLACEMENTS for phrase in phrases):
        repair = partial(edits.drop_characters, characters=phrases)
        return Check("forbidden", measure, repair, CHARACTERS)
    return Check("forbidden", measure, patch=patch)


def case(letters: Literal["lower", "upper"]) -> Check:
    """Check that all of a text's letters are in one case.

    Args:
        letters: `"lower"` or `"upper"`.

    Returns:
        A check. It repairs a text by converting it.
    """
    if not (convert := {"lower": str.lower, "upper": str.upper}.get(letters)):
        raise WiringError(f"The case is lower or upper; not {letters}.")
    comment = f"Use {letters} case letters only."
    return Check(
        f"{letters} case", lambda text: (text == convert(text), comment), convert, CHARACTERS
    )


def bullets(at_least: int, at_most: int | None = None) -> Check:
    """Check the number of bullet points in a text.

    Args:
        at_least: The minimum number.
        at_most: The maximum number, or None for no limit.

    Returns:
        A check. It repairs a text by regrouping it into bullet points.
    """
    measure = counter("bullet points", prose.BULLET.findall, at_least, at_most)

    def repair(text: str) -> str:
        count = max(at_least, len(prose.LIST_MARK.findall(text)))
        return edits.as_bullets(text, count if at_most is None else min(count, at_most))

    return Check("bullets", measure, repair, patch=lambda patcher: patcher.lengthen(12 * at_least))


def sections(at_least: int, at_most: int | None = None, label: str | None = None) -> Check:
    """Check the number of sections in a text.

    Args:
        at_least: The minimum number.
        at_most: The maximum number, or None for no limit.
        label: The word that starts each section, followed by a number, as in "Day 1". By default
            a section starts with a Markdown heading, or with a line in bold or italics.

    Returns:
        A check. With a `label`, it repairs a text by regrouping it into sections.
    """
    pattern = rf"\b{re.escape(label)} ?\d+" if label else r"(?m)^(?:#+ .+|\*+[^*\n]+\*+:?)$"
    measure = counter(
        f'sections headed "{label or "#"} …"', re.compile(pattern).findall, at_least, at_most
    )
    repair = partial(edits.as_sections, count=at_least, label=label) if label else None
    return Check("sections", measure, repair)


def paragraphs(at_least: int, at_most: int | None) -> Check:
    """Check the number of paragraphs in a text. It repairs a text by regrouping it."""

    def repair(text: str) -> str:
        is_short = len(prose.paragraphs(text)) < at_least
        return edits.as_paragraphs(text, at_least if is_short else at_most or 1)

    measure = counter("paragraphs", prose.paragraphs, at_least, at_most)
    return Check("paragraphs", measure, repair, patch=lambda p: p.lengthen(20 * at_least))


def starts_with(phrase: str) -> Check:
    """Check how a text starts.

    Args:
        phrase: The opening phrase. Letter case and leading double quotes are ignored.

    Returns:
        A check. It repairs a text by putting the phrase first.
    """

    def measure(text: str) -> tuple[float, str]:
        return text.strip('" \n').lower().startswith(phrase.lower()), f'Start with "{phrase}"'

    return Check("start", measure, lambda text: f"{phrase}\n\n{text}", END)


def ends_with(phrase: str) -> Check:
    """Check how a text ends.

    Args:
        phrase: The closing phrase. Letter case and trailing double quotes are ignored.

    Returns:
        A check. It repairs a text by adding the phrase, or moving it to the end.
    """

    def measure(text: str) -> tuple[float, str]:
        return text.strip('" \n').lower().endswith(phrase.lower()), f'End with "{phrase}"'

    return Check("end", measure, partial(edits.end_with, phrase=phrase), END)


def valid_json() -> Check:
    """Check that a text is valid JSON, with or without a code fence around it.

    Returns:
        A check. It repairs a text by removing the prose around the JSON.
    """

    def measure(text: str) -> tuple[float, str]:
        try:
            json.loads(edits.unfenced(text))
        except (ValueError, RecursionError) as error:
            return 0, f"Reply with valid JSON and nothing else ({error})."
        return 1, ""

    return Check("JSON", measure, edits.only_json, patch=Patcher.as_json)


def no_loop() -> Check:
    """Check that no sentence keeps recurring: a small model can loop until its tokens run out."""

    def measure(text: str) -> tuple[float, str]:
        uses = Counter(piece.strip() for piece in prose.pieces(text) if len(prose.words(piece)) > 2)
        return max(uses.values(), default=0) <= _MAX_REPEATS, "Don't repeat yourself."

    return Check("repetition", measure, edits.without_repeats, FIRST)


def matches(pattern: str, what: str, at_least: int = 1, at_most: int | None = None) -> Check:
    """Check how often a regular expression matches a text.

    Args:
        pattern: The regular expression.
        what: A plural name for its matches, such as "hashtags", for use in the critique.
        at_least: The minimum number of matches.
        at_most: The maximum number of matches, or None for no limit.

    Returns:
        A check.

    Raises:
        re.error: If `pattern` is invalid.
    """
    return Check(what, counter(what, re.compile(pattern).findall, at_least, at_most))


def stated(constraint: Constraint) -> Check:
    """Return the check that verifies a constraint."""
    text, bounds = (constraint.text or "").strip(), constraint.bounds
    match kind := constraint.kind:
        case "words" | "sentences" | "characters":
            return length(*bounds, kind)
        case "paragraphs":
            return paragraphs(*bounds)
        case "bullets":
            return bullets(*bounds)
        case "sections":
            return sections(*bounds)
        case "includes":
            return required(text, *bounds)
        case "excludes":
            return forbidden(text)
        case "starts_with" | "ends_with":
            return starts_with(text) if kind == "starts_with" else ends_with(text)
        case "lower_case" | "upper_case":
            return case("lower" if kind == "lower_case" else "upper")
        case "json":
            return valid_json()


def counter(
    unit: str, split: Callable[[str], Sequence[object]], least: int, most: int | None
) -> Callable[[str], tuple[float, str]]:
    """Return a `measure` that counts the parts of a text.

    A count nearer the range scores higher, so that a round can show a gain before it passes.
    """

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
