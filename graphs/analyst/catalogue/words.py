"""Splits names and texts into words, and finds their stems."""

import functools
import re

from scoregraph.tools.data.profile import fold

TOKEN = re.compile(
    r"\d+(?:,\d{3})*(?:\.\d+)?(?:(?![^\W_])|(?=(?:k|st|nd|rd|th)\b))|[\u3400-\u9fff]+"
    r"|[^\W_\u3400-\u9fff]+|[<>!]=|<>|[<>=%#]|(?<![\w)])-(?=\d)"
)


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# As they are in a stem, which has no final "e".
_ENDINGS = word_set("e r er or ion ation al ment anc ship ity iv ful ur y ent enc")


def folded(text: str) -> tuple[str, ...]:
    """Splits text into tokens, without letter case or accents."""
    return tuple(TOKEN.findall(fold(text)))


@functools.lru_cache(50_000)
def stem(word: str) -> str:
    """Returns a rough stem. It only has to give two forms of one word the same result."""
    word = singular(word)
    for ending in ("ing", "ed", "ly"):
        if word.endswith(ending) and len(word) > len(ending) + 2:
            word = re.sub(r"([^aeious])\1$", r"\1", word.removesuffix(ending))
            break
    return word.removesuffix("e").replace("ell", "el") if len(word) > 3 else word


def stems(text: str) -> frozenset[str]:
    return frozenset(map(stem, text.split()))


def singular(word: str) -> str:
    if len(word) > 4 and word.endswith("ies") and word != "movies":
        return word[:-3] + "y"
    if word.endswith(("sses", "xes", "ches", "shes")) or re.search("[bnpt]uses$", word):
        return word[:-2]
    plural = len(word) > 2 and word.endswith("s") and not word.endswith(("ss", "us", "is"))
    return word[:-1] if plural else word


def are_related(one: str, other: str) -> bool:
    """Whether two stems are forms of one word, such as "direct" and "director"."""
    short, long = sorted((one, other), key=len)
    ending = long[len(short) :].removeprefix(short[-1:]) or long[len(short) :]
    return short == long or (len(short) > 2 and long.startswith(short) and ending in _ENDINGS)


def name_words(label: str) -> list[str]:
    """The words of a name such as `OrderDate`, `order_date` or `ORDER DATE`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", label)
    return list(folded(spaced))
