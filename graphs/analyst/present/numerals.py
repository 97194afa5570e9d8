"""Finds the figures and the dates in a text, as people write them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from scoregraph.text import NUMERALS, PLACEHOLDER
from scoregraph.tools.data.dates import MONTHS

_SCALES = {"k": 1e3, "thousand": 1e3, "万": 1e4, "亿": 1e8}
_SCALES |= dict.fromkeys(("m", "mn", "million", "millionen", "millones", "mio"), 1e6)
_SCALES |= dict.fromkeys(("b", "bn", "billion", "milliarden", "mrd"), 1e9) | {"trillion": 1e12}
_TEENS = ["thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"]
_UNITS = [*(word for word, number in NUMERALS.items() if number), *_TEENS]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_WORDS = {word: n for n, word in enumerate(_UNITS, 1)}
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS, 2)}
_PERCENT = r"%|％|per ?cent\b|percentage[ -]points?\b|points?\b|pts?\b|pp\b|个百分点|prozent"
_SCALE = "|".join(sorted(_SCALES, key=len, reverse=True))
_FIGURE = re.compile(
    r"(?P<sign>(?<![\w%)])[-−](?=[$€£¥]?\d))?(?:(?<=[-−])[$€£¥])?"
    r"(?:(?:(?<![A-Za-z_\d])(?<![A-Za-z_]-)|(?-i:(?<=\b[A-Z]{3})))"  # as in USD999
    r"(?P<digits>\d{1,3}(?:[ \u00a0\u202f']\d{3})+(?:[.,]\d+)?(?![\d,.]\d)|\d+(?:[.,]\d+)*)"
    r"(?P<power>e[-+]?\d{1,3})?"
    # A small number in words is a count of things that the text names, unless a unit follows it.
    rf"|\b(?P<words>(?:{'|'.join(_TENS)})(?:-(?:{'|'.join(_UNITS[:9])}))?"
    rf"|(?:{'|'.join(_UNITS)})(?= (?:hundred|{_SCALE}|per ?cent)\b))\b(?P<hundred> hundred)?)"
    rf"(?:[ \u00a0]?(?P<scale>{_SCALE})(?![A-Za-z]))?(?P<percent>[ \u00a0]?(?:{_PERCENT}))?",
    re.IGNORECASE,
)
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in map(str.title, MONTHS)) + "|Sept"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DAYS = rf"{_DAY}(?: ?(?:[-–]|to|and|through) ?{_DAY})?(?![\d%]|[.,]\d)"
_DATE = re.compile(
    r"(?<![\d.,])(?:\d{4}-(?:Q[1-4]|W?\d\d(?:-\d\d)?)(?!\d)"
    rf"|(?:{_DAYS} (?:of )?(?:{_MONTH})\b|\b(?:{_MONTH})\.? {_DAYS})(?:,? \d{{4}}\b)?"
    r"|\d\d?(?:\. [^\W\d]{3,10}| de [a-z]{4,10} de)(?= (?:19|20)\d\d\b)"  # in other languages
    r"|\d\d?月(?:\d\d?[日号])?|\d\d?:\d\d(?::\d\d)?|\d\d? ?[ap]m\b)"
)
_NO_FIGURE = re.compile(
    rf"{PLACEHOLDER.pattern}|(?m:^\s*\d\d?[.)] )|(?i:\b(?:results?|quer(?:y|ies)) \d\d?\b)"
)
_HEDGES = {
    "about": r"about|around|roughly|approx\w*\.?|some|close to|near|~|≈|约|rund|etwa|unos",
    "over": "over|above|more than|at least|exceed\\w*|>|≥|超过",
    "under": "under|below|less than|fewer than|nearly|almost|at most|within|<|≤|不到|近",
}
_HEDGE = re.compile(
    "(?<![A-Za-z])(?:"
    + "|".join(f"(?P<{kind}>{words})" for kind, words in _HEDGES.items())
    + r") ?[$€£¥+]?$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Numeral:
    """A figure in a text. `readings` pairs each size that it may mean with its last digit's."""

    start: int
    end: int
    readings: tuple[tuple[float, float], ...]
    is_negative: bool
    is_percent: bool
    scale: float
    hedge: str | None  # "about", "over" or "under"


@dataclass(frozen=True)
class Day:
    """A date in a text. `days` are how it would stand in a result: "2026-03", or "-03-09"."""

    start: int
    end: int
    days: tuple[str, ...]


def read(text: str) -> tuple[list[Numeral], list[Day]]:
    """Returns the text's figures, and its dates. A year on its own counts as a figure."""
    text = _NO_FIGURE.sub(_blank, text)
    days = [Day(*found.span(), tuple(_days(found[0]))) for found in _DATE.finditer(text)]
    text = _DATE.sub(_blank, text)
    return [_numeral(found, text) for found in _FIGURE.finditer(text)], days


def month_of(word: str) -> int | None:
    """The number of the month that an English name or its abbreviation stands for."""
    return next((n for n, name in enumerate(MONTHS, 1) if name[:3] == word[:3].lower()), None)


def _blank(found: re.Match[str]) -> str:
    return "\0" * len(found[0])


def _days(text: str) -> Iterator[str]:
    if re.match(r"\d{4}-", text):
        yield text
    elif name := re.search(_MONTH, text):
        year = "".join(re.findall(r"\d{4}", text))
        for day in re.findall(r"(?<!\d)\d\d?(?!\d)", text):
            yield f"{year}-{month_of(name[0]):02}-{int(day):02}"


def _numeral(found: re.Match[str], text: str) -> Numeral:
    scale = _SCALES.get((found["scale"] or "").lower(), 1)
    if found["words"]:
        size = 100 if found["hundred"] else 1
        readings = [
            (
                float(size * sum(map(_WORDS.__getitem__, found["words"].lower().split("-")))),
                float(size),
            )
        ]
    else:
        readings = list(_readings(found["digits"][:40]))
    factor = scale * float(f"1{found['power'] or ''}")
    factors = [factor, *[1] * found[0].endswith(" m")]  # or metres
    hedge = _HEDGE.search(text, max(found.start() - 20, 0), found.start())
    return Numeral(
        *found.span(),
        tuple((size * by, digit * by) for size, digit in readings for by in factors),
        bool(found["sign"]),
        bool(found["percent"]),
        scale,
        hedge.lastgroup if hedge else None,
    )


def _readings(digits: str) -> Iterator[tuple[float, float]]:
    """Reads 1,234.5 and 1.234,5 alike. Where both fit, as in 1,234, English comes first."""
    digits = re.sub(r"[^\d.,]", "", digits)
    for group, point in (",.", ".,"):
        form = rf"(\d+|[1-9]\d{{0,2}}(?:\{group}\d{{2,3}})*\{group}\d{{3}})(?:\{point}(\d+))?"
        if found := re.fullmatch(form, digits):
            whole, decimals = found[1].replace(group, ""), found[2] or ""
            yield float(f"{whole}.{decimals}"), 10.0 ** -len(decimals)
            if not re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", digits):
                return
