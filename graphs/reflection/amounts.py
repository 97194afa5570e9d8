"""Reads how many of something a task asks for, as in "at least 3 sections"."""

import re

from scoregraph.graphs.reflection.constraints import TOLERANCE
from scoregraph.text import NUMERALS

NEGATION = (
    r"\b(?:not?|never|without|avoid\w*|exclud\w+|refrain|cannot|none)\b|n['’]t\b|\bdont\b"
    r"|不要|不得|不能|禁止"
)
_NUMBERS = NUMERALS | {"fifteen": 15, "twenty": 20, "thirty": 30, "fifty": 50}
_BEFORE = {
    "at_least": r"at least(?: use| have)?|minimum(?: of)?|至少|不少于",
    "at_most": r"at most|up to|max(?:imum)?(?: of)?|within|limit\b[\w ]{0,25} to|最多|不超过",
    "above": r"(?:more|longer) than|over|exceed(?:ing)?",
    "below": r"(?:less|fewer|shorter) than|under|below",
    "about": r"about|around|roughly|approximately|~|约",
}
_AFTER = {
    "at_least": r"or (?:more|longer)|\+|minimum|以上",
    "at_most": "or (?:less|fewer)|max|以内",
}
_NUMBER = rf"\d{{1,3}}(?:,\d{{3}})|\d{{1,5}}|\b(?:{'|'.join(_NUMBERS)})\b"


def amount_of(
    text: str, noun: str, loose: bool = False, bounded: bool = False
) -> tuple[int, int | None] | None:
    """Return the minimum and maximum number of `noun` that the text asks for, or None.

    A bare number is exact, or approximate if `loose`, or a minimum if `bounded`.
    """
    text = re.sub(r"(?i)\b(once|twice)\b", lambda m: f"{1 + (m[0].lower() == 'twice')} times", text)
    before, after = (rf"(?:{'|'.join(forms.values())})" for forms in (_BEFORE, _AFTER))
    least, most = None, None
    for found in re.finditer(
        rf"(?i)(?P<before>{before})? ?(?P<n>{_NUMBER})"
        rf"(?: ?(?:to|-|–|and|or|到) ?(?P<m>{_NUMBER}))?"
        rf"(?: ?(?P<mid>{after}))?[ -]?个?(?:different |short |main )?(?:{noun})(?![a-z])"
        rf"(?: long)?(?: ?(?P<after>{after}))?",
        text,
    ):
        low, high = _bounds(found, text[: found.start()], loose, bounded)
        bare = not any(found[name] for name in ("before", "m", "mid", "after"))
        if not (bare and (least, most) != (None, None)):  # a later bare number only repeats it
            least, most = low if least is None else least, high if most is None else most
    if (least, most) == (None, None) or (most is not None and (least or 0) > most):
        return None
    return least or 0, most


def _bounds(
    found: re.Match[str], earlier: str, loose: bool, bounded: bool
) -> tuple[int | None, int | None]:
    count = _value(found["n"])
    if found["m"]:
        return count, _value(found["m"])
    said = [(_BEFORE, found["before"]), (_AFTER, found["mid"] or found["after"])]
    kinds = (
        k for forms, text in said for k, f in forms.items() if re.fullmatch(f, text or "", re.I)
    )
    kind = next(kinds, None)
    negated = re.search(
        rf"(?i)(?:{NEGATION})( [\w']+){{0,6}} ?$", re.split(r"\band\b|,", earlier)[-1]
    )
    exact = re.search(r"(?i)(exactly|only|just) $", earlier)
    match kind:
        case "at_least":
            return count, None
        case "at_most":
            return None, count
        case "above":
            return (None, count) if negated else (count + 1, None)
        case "below":
            return (count, None) if negated else (None, count - 1)
    if not exact and (kind == "about" or loose):
        if count < 10:  # "two words" is more often what a task is about than its length
            return None, None
        return round(count * (1 - TOLERANCE)), round(count * (1 + TOLERANCE))
    return count, None if bounded and not exact else count


def _value(text: str) -> int:
    return _NUMBERS[text.lower()] if text.isalpha() else int(text.replace(",", ""))
