"""Sanitizes plain data before it is stored."""

import json
import math
import re
from typing import Any

from scoregraph.core.base.secrets import mask, may_contain_secret

FORGOTTEN = "[forgotten]"  # stands in for a value that a user has had erased
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=lambda _: None)
_INVALID_CHARACTERS = re.compile("[\x00\ud800-\udfff]")


def storable(value: Any) -> Any:
    """Return `value` without secrets or anything that Postgres rejects. It may not be a copy.

    NUL and lone surrogates become U+FFFD. NaN and infinities become strings that pydantic reads
    back as floats.
    """
    return value if isinstance(value, dict | list) and _is_storable(value) else _sanitized(value)


def _is_storable(value: Any) -> bool:
    """A fast path: nearly all values are clean, and the JSON encoder is much faster than a walk."""
    try:
        text = _ENCODER.encode(value).encode()
    except (TypeError, ValueError):
        return False
    return is_storable_json(text)


def is_storable_json(text: bytes) -> bool:
    return rb"\u0000" not in text and not may_contain_secret(text)


def _sanitized(value: Any) -> Any:
    if isinstance(value, str):
        return _INVALID_CHARACTERS.sub("\ufffd", mask(value))
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, dict):
        return {_sanitized(key): _sanitized(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_sanitized(item) for item in value]
    if type(value) is tuple:
        return tuple(_sanitized(item) for item in value)
    return value
