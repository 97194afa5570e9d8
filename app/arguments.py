"""Reads what a person has typed as an input or an answer."""

import json
from typing import Any


def text_or_json(text: str) -> Any:
    """Return the JSON object in `text`, or else the text itself."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    return value if isinstance(value, dict) else text
