"""Formats a tool for a prompt."""

import json
from typing import Any

from scoregraph import Tool


def outline(tool: Tool) -> str:
    """Describe a tool in one line, because a small model reads long prompts slowly."""
    schema = tool.signature.schema
    arguments = [
        f"{name}{'' if name in schema.get('required', ()) else '?'}{_kind(part)}"
        for name, part in schema["properties"].items()
    ]
    definitions = f" {json.dumps(schema['$defs'])}" if "$defs" in schema else ""
    description = " ".join(tool.spec["function"]["description"].split())
    return f"{tool.name}({', '.join(arguments)}): {description}{definitions}"


def _kind(schema: Any) -> str:
    if not isinstance(schema, dict):
        return ""
    constraints = {k: v for k, v in schema.items() if k not in ("default", "title", "description")}
    kind = json.dumps(constraints) if constraints else ""
    if list(constraints) == ["type"]:
        kind = str(constraints["type"])
    words = " ".join(filter(None, ["" if kind == "string" else kind, schema.get("description")]))
    return f": {words}" if words else ""
