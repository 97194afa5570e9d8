"""Makes plain data fit to store."""

import math
import re
from typing import Any

from scoregraph.core.secrets import mask

_REFUSED = re.compile("[\x00\ud800-\udfff]")


def storable(value: Any) -> Any:
    """`value` with no secret, and nothing that Postgres refuses.

    NUL and half surrogate pairs become U+FFFD. NaN and infinities become the strings from which
    pydantic reads them back.
    """
    if isinstance(value, str):
        return _REFUSED.sub("\ufffd", mask(value))
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [storable(item) for item in value]
    if type(value) is tuple:
        return tuple(storable(item) for item in value)
    return value
