"""Fuzzy matching of a question's words to column names and values."""

import difflib
import functools

from scoregraph.graphs.analyst.catalogue.abbreviations import abbreviates, expanded
from scoregraph.graphs.analyst.catalogue.words import are_related, stem
from scoregraph.graphs.analyst.guided.english.vocabulary import is_stop_word, synonyms

_SEXES = {
    **dict.fromkeys(("male", "males", "man", "men", "boy", "boys"), ("m", "male")),
    **dict.fromkeys(("female", "females", "woman", "women", "girl", "girls"), ("f", "female")),
}
_DEMONYM_SUFFIXES = ("n", "an", "ian", "ese", "ish", "i", "ern")


@functools.lru_cache(200_000)
def word_score(word: str, name: str) -> float:
    """Scores the match from 0 to 1. `word` is as it was typed, and `name` is a stem."""
    own = stem(word)
    if own == name or word == name:
        return 1
    if stem(expanded(word)) == name:
        return 0.95
    if name in (meant := synonyms(word)):
        return 0.7 - meant.index(name) / 100
    if (is_stop_word(word) and not word.endswith("ed")) or not word.isalpha() or own[0] != name[0]:
        return 0
    if are_related(own, name):
        return 0.85
    if (
        len(word) > len(name) + 2 * word.startswith(name)
        and abbreviates(name, word)
        and not word.endswith("est")
    ):
        return 0.6
    misspelt = len(own) > 4 and difflib.SequenceMatcher(None, own, name).ratio() > 0.82
    return 0.6 if misspelt else 0


def stands_for(word: str, value: tuple[str, ...], is_sex: bool) -> bool:
    """Whether `word` means `value`: "women" F, "Canadian" Canada, "UK" the United Kingdom."""
    if len(value) > 1:
        return word.isupper() and word.lower() == "".join(w[0] for w in value if w != "of")
    word, place = word.lower(), "".join(value)
    if word in _SEXES:
        return place in _SEXES[word] and (is_sex or len(place) > 1)
    shared = max(n for n in range(len(place) + 1) if word.startswith(place[:n]))
    return shared >= max(4, len(place) - 2) and word[shared:] in _DEMONYM_SUFFIXES
