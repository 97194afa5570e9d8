"""Replaces control characters in untrusted text, so that it is safe to print to a terminal."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def safe(text: object) -> str:
    """Return the text with its control characters replaced, so that it is safe to print."""
    return _CONTROL.sub("\ufffd", str(text))
