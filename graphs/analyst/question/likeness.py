"""Links that rest on likeness: a misspelling, an abbreviation, or a code for a word."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import takewhile
from typing import Any

from scoregraph.graphs.analyst.question.words import akin, stem
from scoregraph.graphs.analyst.view import Field, View
from scoregraph.tools.data.profile import fold

_SEXES = {
    **dict.fromkeys(("male", "males", "man", "men", "boy", "boys"), ("m", "male")),
    **dict.fromkeys(("female", "females", "woman", "women", "girl", "girls"), ("f", "female")),
}
_TRUE, _FALSE = {"t", "y", "yes", "true", "1"}, {"f", "n", "no", "false", "0"}
_PEOPLES = ("n", "an", "ian", "ese", "ish", "i", "ern")


def respelt(word: str, names: Collection[str]) -> str:
    """The word of the schema that `word` is a slip for, or that is short for it."""
    if len(word) < 5 or not word.isalpha() or any(akin(word, name) for name in names):
        return word
    starts = [n for n in names if len(n) > 3 and word.startswith(n) and len(word) > len(n) + 2]
    alike = [name for name in names if name[0] == word[0]]
    return next(iter(difflib.get_close_matches(word, alike, 1, 0.82) or sorted(starts)), word)


def acronyms(words: list[str], view: View) -> Iterator[tuple[int, int, Field]]:
    """Where the initials of words in a row are a column's name."""
    initials = "".join(word[0] for word in words)
    for field in view.fields.values():
        name = field.column.label.lower()
        vowels = len(re.findall("[aeiou]", name))
        is_short = 3 <= len(name) <= 5 and (not vowels or field.column.label.isupper())
        if is_short and (start := initials.find(name)) >= 0:
            yield start, start + len(name), field


def sex_codes(word: str, view: View, cells: Mapping[Any, Iterable[Any]]) -> dict[str, str]:
    return {
        field.name: value
        for field in view.fields.values()
        if word in _SEXES and {"sex", "gender"} & set(field.words) and not field.formula
        for value in cells[field.table.name, field.column.name]
        if fold(str(value)) in _SEXES[word]
    }


def true_value(field: Field, cells: Mapping[Any, Iterable[Any]]) -> str | None:
    """How a column of yes and no spells yes."""
    named = re.search(r"^(?i:is|has)[_ A-Z]|(?i:[_ ](yn|flag))$", field.column.label)
    if field.formula or field.column.distinct > 2 or not (named or field.kind == "text"):
        return None
    values = {fold(str(value)): str(value) for value in cells[field.table.name, field.column.name]}
    yes = [value for key, value in values.items() if key in _TRUE]
    return yes[0] if yes and set(values) <= _TRUE | _FALSE else None


def initial_code(word: str, field: Field, cells: Mapping[Any, Iterable[Any]]) -> str | None:
    """L for "left", in a column whose values are single letters."""
    values = [] if field.formula else list(map(str, cells[field.table.name, field.column.name]))
    if field.kind != "text" or any(len(value) > 1 for value in values):
        return None
    return next((value for value in values if value.lower() == word[0]), None)


def is_people_of(word: str, place: str) -> bool:
    """ "Canadian" for Canada."""
    shared = max(n for n in range(len(place) + 1) if word.startswith(place[:n]))
    return shared >= max(4, len(place) - 2) and word[shared:] in _PEOPLES


def distributed(text: str, view: View) -> str:
    """ "First and last names" as "first name and last names", if both are columns."""
    pairs = {field.words[-2:] for field in view.fields.values()}
    if {("first", "name"), ("last", "name")} <= pairs and ("full", "name") not in pairs:
        text = re.sub(r"(?i)\bfull names?\b", "first name and last name", text)

    def each(found: re.Match[str]) -> str:
        words, noun = [*re.findall(r"\w+", found[1]), found[2]], found[3]
        count = len(
            list(takewhile(lambda w: (stem(w.lower()), stem(noun.lower())) in pairs, words[::-1]))
        )
        if count < 2:
            return found[0]
        others = "".join(f"{word}, " for word in words[:-count])
        return others + " and ".join(f"{word} {noun}" for word in words[-count:])

    return re.sub(r"\b((?:\w+, ){0,3}\w+),? and (\w+) (\w+)", each, text)
