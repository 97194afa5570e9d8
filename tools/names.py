"""Tool names that models accept. MCP allows any, but providers take 64 ASCII characters."""

import hashlib
import re

_MAX_LENGTH = 64


def valid_name(name: str, distinct: bool = False) -> str:
    """Return the name for a model. If `distinct`, no other name leads to the same one."""
    valid = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)
    if valid == name and 0 < len(name) <= _MAX_LENGTH:
        return name
    if name.isascii() and 0 < len(name) <= _MAX_LENGTH and not distinct:
        return valid
    start = valid[: _MAX_LENGTH - 9] if valid.strip("_") else "tool"
    return f"{start}_{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"
