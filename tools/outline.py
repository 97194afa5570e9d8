"""A tool as a prompt lists it."""

import json
from typing import Any

from scoregraph.tools.contract import Tool


def outline(tool: Tool) -> str:
    """A tool in a line, as a small model reads slowly."""
    schema = tool.signature.schema
    arguments = [
        f"{name}{'' if name in schema.get('required', ()) else '?'}{_kind(part)}"
        for name, part in schema["properties"].items()
    ]
    shapes = f" {json.dumps(schema['$defs'])}" if "$defs" in schema else ""
    description = " ".join(tool.spec["function"]["description"].split())
    return f"{tool.name}({', '.join(arguments)}): {description}{shapes}"


def _kind(schema: Any) -> str:
    if not isinstance(schema, dict):
        return ""
    facts = {k: v for k, v in schema.items() if k not in ("default", "title", "description")}
    kind = str(facts["type"]) if list(facts) == ["type"] else json.dumps(facts) if facts else ""
    words = " ".join(filter(None, ["" if kind == "string" else kind, schema.get("description")]))
    return f": {words}" if words else ""
