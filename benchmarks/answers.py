"""Scores result rows as Spider and WikiTableQuestions define it."""

import math
import re
import unicodedata
from itertools import islice, permutations
from typing import Any

from dateutil import parser

Rows = list[list[Any]]


def same_rows(rows: Rows, gold: Rows, ordered: bool) -> bool:
    """Column names and column order don't count."""
    if len(rows) != len(gold) or not rows or len(rows[0]) != len(gold[0]):
        return False
    wanted = _arranged(gold, ordered)
    for order in islice(permutations(range(len(gold[0]))), 5040):
        given = _arranged([[row[index] for index in order] for row in rows], ordered)
        if all(all(map(_equal, a, b)) for a, b in zip(given, wanted, strict=True)):
            return True
    return False


def _arranged(rows: Rows, ordered: bool) -> Rows:
    plain = [[cell if _number(cell) is None else _number(cell) for cell in row] for row in rows]
    return plain if ordered else sorted(plain, key=lambda row: list(map(_sort_key, row)))


def _sort_key(cell: Any) -> str:
    return f"{cell:.5e}" if isinstance(cell, float) else str(cell)


def _equal(one: Any, other: Any) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-6)
    return bool(one == other)


def _number(cell: Any) -> float | None:
    try:
        return float(cell) if math.isfinite(float(cell)) else None
    except (TypeError, ValueError):
        return None


def same_items(rows: Rows, answers: list[str], canonical: list[str]) -> bool:
    """Every cell of the result is an item of the prediction."""
    items = {_text(cell): cell for row in rows for cell in row if cell is not None}
    return len(items) == len(set(map(_text, answers))) and all(
        any(_matches(item, answer, form) for item in items.values())
        for answer, form in zip(answers, canonical, strict=True)
    )


def _matches(item: Any, answer: str, canonical: str) -> bool:
    number = _number(str(item).replace(",", ""))
    if number is not None and _number(canonical) is not None:
        return math.isclose(number, float(canonical), rel_tol=1e-6)
    if re.fullmatch(r"\d{4}-\d\d-\d\d", canonical) and re.search(r"\d{4}", str(item)):
        try:
            return parser.parse(str(item)).date().isoformat() == canonical
        except (ValueError, OverflowError):
            pass
    return _text(item) == _text(answer)


def _text(cell: Any) -> str:
    text = unicodedata.normalize("NFKD", str(cell))
    text = "".join(sign for sign in text if not unicodedata.combining(sign))
    text = " ".join(text.translate(str.maketrans("‘’“”–—−", "''\"\"---")).lower().split())
    text = re.sub(r"(?<=.)(\[[^]]*\]|[•♦†‡*#+]| \([^)]*\))+$", "", text).strip()
    return re.sub(r'^"(.*)"$', r"\1", text).removesuffix(".")
