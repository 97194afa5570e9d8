"""Reads the calls that a small model writes in its text, such as `set_seats("E2", 9 + 3)`."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from scoregraph import Tool, ToolError
from scoregraph.tools.builtin.calculator import calculator

_UNREADABLE = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError, ToolError)


class Written(NamedTuple):
    """A call. It has no `arguments` if they can't be read, or don't fit the tool's."""

    tool: str
    arguments: dict[str, Any] | None
    text: str


def find_calls(text: str, tools: Mapping[str, Tool]) -> Iterator[Written]:
    end = 0
    for found in re.finditer(r"([\w.-]+)\(", text):
        if found[1] not in tools or found.start() < end:
            continue
        call, end = _parsed(text, found.end() - 1)
        try:
            given = _arguments(call, tools[found[1]]) if call else None
        except _UNREADABLE:
            given = None
        yield Written(found[1], given, text[found.start() : end])


def _parsed(text: str, start: int) -> tuple[ast.Call | None, int]:
    """Return the call whose bracket opens at `start`, and where it ends."""
    ends = [start + closing.end() for closing in re.finditer(r"\)", text[start:])]
    for end in ends:
        try:
            with warnings.catch_warnings(action="ignore"):
                node = ast.parse(f"call{text[start:end]}", mode="eval").body
        except _UNREADABLE:
            continue
        return node if isinstance(node, ast.Call) else None, end
    return None, ends[0] if ends else len(text)


def _arguments(call: ast.Call, tool: Tool) -> dict[str, Any] | None:
    schema = tool.signature.schema
    known = schema["properties"]
    nodes = dict(zip(known, call.args, strict=False))
    nodes |= {str(keyword.arg): keyword.value for keyword in call.keywords}
    is_whole = set(schema.get("required", ())) <= set(nodes) <= set(known)
    if not is_whole or len(nodes) != len(call.args) + len(call.keywords):
        return None
    return {name: _value(node, known[name].get("type")) for name, node in nodes.items()}


def _value(node: ast.expr, kind: object) -> Any:
    if isinstance(node, ast.BinOp) and kind in ("integer", "number"):
        return json.loads(calculator(ast.unparse(node)))
    value = ast.literal_eval(node)
    if kind == "string" and isinstance(value, int):
        return str(value)
    return value
