"""Detects the `strptime` format of a date as people write it."""

import re

MONTHS = [
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
]
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?)?")
ZONE = r"(:\d\d(?:\.\d+)?)\s?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"

_NEVER = (2999, 9999)  # the years of an end that is still open
_DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_TIME = re.compile(r"(,? {1,20}|T)\d{1,2}:\d\d(:\d\d)?(\.\d+)?( ?)([ap]m)?$", re.IGNORECASE)
_PART = re.compile(r"[0-9]+|[A-Za-z]+|[-/., 年月日]+")
_WORDS = {
    **dict.fromkeys(MONTHS, "%B"),
    **dict.fromkeys((month[:3] for month in MONTHS), "%b"),
    **dict.fromkeys(_DAYS, "%A"),
    **dict.fromkeys((day[:3] for day in _DAYS), "%a"),
    "sept": "%bt",
}


def date_format(cell: str, order: str) -> str | None:
    """Returns the cell's `strptime` format, or None if it is not a date.

    `order` is "dmy", "mdy" or "ymd". It is used only if the cell is ambiguous.
    """
    cell, time = re.sub(ZONE, r"\1", cell), ""
    if found := _TIME.search(cell):
        time = f"{found[1]}{'%I' if found[5] else '%H'}:%M{':%S' if found[2] else ''}"
        time += f"{'.%f' if found[3] else ''}{found[4]}{'%p' if found[5] else ''}"
        cell = cell[: found.start()]
    parts = _PART.findall(cell)
    words = [part.lower() for part in parts if part.isascii() and part.isalpha()]
    if "".join(parts) != cell or set(words) - {*_WORDS, "st", "nd", "rd", "th", "of"}:
        return None
    numbers = [part for part in parts if part.isdigit()]
    fields = _field_order(cell, numbers, any(_WORDS.get(w, "%a")[1] in "bB" for w in words), order)
    if not fields:
        return None
    codes = iter(fields)

    def code(part: str) -> str:
        if not part.isdigit():
            return _WORDS.get(part.lower(), part)
        field = next(codes)
        return "%Y" if field == "y" and len(part) == 4 else f"%{field}"

    return "".join(map(code, parts)) + time


def _field_order(cell: str, numbers: list[str], named_month: bool, order: str) -> str | None:
    lengths = "".join("Y" if len(n) == 4 else "n" if len(n) <= 2 else "?" for n in numbers)
    year = int(numbers[lengths.index("Y")]) if "Y" in lengths else None
    if year is not None and not (1500 < year < 2500 or year in _NEVER):
        return None
    if named_month:
        return {"Y": "y", "nY": "dy", "Yn": "yd", "nn": "dy"}.get(lengths)
    if lengths in ("Yn", "nY") and re.fullmatch(r"\d+[-/]\d\d|\d\d/\d+|\d+年\d+月", cell):
        month = int(numbers[lengths.index("n")])
        return ("ym" if lengths == "Yn" else "my") if 1 <= month <= 12 else None
    if not re.fullmatch(r"(\w+,? )?\d+([-/.] ?)\d+\2\d+\.?|\d+年\d+月\d+日?", cell):
        return None
    return _whole_date_order(cell, numbers, lengths, order)


def _whole_date_order(cell: str, numbers: list[str], lengths: str, order: str) -> str | None:
    if lengths == "Ynn" or (lengths == "nnn" and "年" in cell):
        return "ymd"
    if lengths == "nnY":
        return "dmy" if order == "ymd" else order
    # 1.2.10 is more likely a version than a date.
    short = lengths == "nnn" and len(numbers[2]) == 2
    return order if short and ("." not in cell or len("".join(numbers)) == 6) else None
