"""Splits text into sentences."""

import re
from itertools import pairwise

_NO_END = r"\b(?:[A-Z]|Mrs?|Ms|Dr|vs|approx|incl|excl|e\.g|i\.e)\.|^[ \t]{0,8}\d{1,3}\."
_END = r"[.!?][\"'”’)*]{0,4}(?=\s)|[。！？][”’]?|\n"
_BREAK = re.compile(rf"{_NO_END}|(?P<end>{_END})", re.MULTILINE)


def sentences(text: str) -> list[str]:
    """Split English or Chinese text into its sentences and lines."""
    ends = [0, *(found.end() for found in _BREAK.finditer(text) if found["end"]), len(text)]
    return [part for start, end in pairwise(ends) if (part := text[start:end].strip())]
