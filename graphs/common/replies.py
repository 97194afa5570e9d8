"""Parses a model's reply into tool calls or an answer, in whichever format the model used."""

import ast
import json
import re
import uuid
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from scoregraph import Reply
from scoregraph.prompts import Message

ProposedCall = tuple[str, Any]

_NAME_KEYS = ("tool", "name", "action", "function", "tool_name")
_ARGUMENT_KEYS = ("arguments", "args", "parameters", "action_input", "input")
_CALL_MARKERS = re.compile(r"<\|?(tool_call|function|python_tag)|\[TOOL_CALLS\]", re.IGNORECASE)
_TAGGED = re.compile(r"<function=([\w-]+)>((?:(?!<function=).)*?)</function>", re.DOTALL)
_MAX_CALLS = 50


class UnreadableReply(ValueError):
    """The reply is neither an answer nor complete tool calls."""


def read(reply: Reply, tools: Collection[str], as_json: bool) -> tuple[Message, list[ProposedCall]]:
    """Return the message for the history, and its calls. With no calls, it holds the answer."""
    native = [c for c in reply.message.get("tool_calls", []) if isinstance(c, dict)]
    functions = [call.get("function") or {} for call in native]
    calls = [(str(f.get("name")), f.get("arguments") or {}) for f in functions]
    calls = calls or _calls_in_text(reply.text, tools, as_json)
    broken = _CALL_MARKERS.search(reply.text) or _starts_call(reply.text, tools, as_json)
    if reply.cut_off and (calls or broken or as_json):
        raise UnreadableReply("it was cut off at the token limit. Be brief.")
    if len(calls) > _MAX_CALLS:
        raise UnreadableReply(f"it has more than {_MAX_CALLS} calls.")
    if not calls:
        answer = _answer(reply.text) if as_json else None
        if answer is None and broken:
            raise UnreadableReply("its call is not complete, valid JSON.")
        if not (answer := (reply.text if answer is None else answer).strip()):
            raise UnreadableReply("it is empty.")
        return {**reply.message, "content": answer + " …" * reply.cut_off}, []
    message = call_message(calls)
    ids = {str(call.get("id") or "") for call in native} - {""}
    for ours, theirs in zip(message["tool_calls"], native, strict=False):
        kept = {key: part for key, part in theirs.items() if key not in ("type", "function")}
        ours |= kept if len(ids) == len(calls) else {**kept, "id": ours["id"]}
    content = reply.message["content"] if native else ""
    return {**reply.message, **message, "content": content}, calls


def call_message(calls: list[ProposedCall]) -> Message:
    """Return an assistant message that makes these calls."""
    listed = [
        {
            "id": uuid.uuid4().hex[:9],
            "type": "function",
            "function": {"name": name, "arguments": _as_text(arguments)},
        }
        for name, arguments in calls
    ]
    return {"role": "assistant", "content": "", "tool_calls": listed}


def answer_so_far(text: str, as_json: bool) -> str:
    """Return the part of a streaming reply that is safe to show: nothing that could be a call."""
    if as_json:
        with suppress(ValueError, AttributeError):
            return str(from_json(text, allow_partial="trailing-strings").get("answer", ""))
        return ""
    return re.split(r"[{<\[`]|\b\w++\(", text.lstrip())[0].rpartition(" ")[0]


def _as_text(arguments: Any) -> str:
    """Return the arguments as a JSON object, since servers refuse anything else in a history."""
    with suppress(ValueError, RecursionError):
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
        if isinstance(parsed, dict):
            return json.dumps(parsed, ensure_ascii=False)
    return "{}"


def _calls_in_text(text: str, tools: Collection[str], as_json: bool) -> list[ProposedCall]:
    if tagged := _TAGGED.findall(text):
        return tagged
    calls: list[ProposedCall] = []
    for found in _objects(text):
        found = found["function"] if isinstance(found.get("function"), dict) else found
        name = next((found[k] for k in _NAME_KEYS if isinstance(found.get(k), str)), None)
        given = [found[key] for key in _ARGUMENT_KEYS if key in found]
        is_call = name in tools or (given and (as_json or _CALL_MARKERS.search(text)))
        if name and is_call and (given or len(found) == 1):
            calls.append((name, given[0] if given else {}))
    return calls or _python_calls(text, tools)


def _objects(text: str) -> Iterator[dict[str, Any]]:
    """Yield the outermost JSON objects in `text`, stopping at the first malformed one."""
    position = 0
    while opening := re.compile(r'\{\s*"').search(text, position):
        try:
            found, position = json.JSONDecoder().raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            return
        yield found


def _python_calls(text: str, tools: Collection[str]) -> list[ProposedCall]:
    """Parse calls such as `[weather(city="Oslo")]`, which some models are trained to write."""
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        tree = ast.parse(text.strip("` \n"), mode="eval").body
        return [
            _python_call(n, tools) for n in (tree.elts if isinstance(tree, ast.List) else [tree])
        ]
    return []


def _python_call(node: ast.expr, tools: Collection[str]) -> ProposedCall:
    match node:
        case ast.Call(func=ast.Name(id=name), args=[], keywords=keywords) if name in tools:
            return name, {keyword.arg: ast.literal_eval(keyword.value) for keyword in keywords}
    raise ValueError


def _starts_call(text: str, tools: Collection[str], as_json: bool) -> bool:
    names = "|".join(map(re.escape, tools)) or "(?!)"
    keyed = rf'"({"|".join(_NAME_KEYS)})"\s*:\s*"({names})"[^{{}}]*"({"|".join(_ARGUMENT_KEYS)})"'
    return bool(re.search(rf"{keyed}|\A[\s\[`]*({names})\(", text)) or (as_json and text[:1] == "{")


def _answer(text: str) -> str | None:
    for found in _objects(text):
        if (answer := found.get("answer", found.get("final_answer"))) is not None:
            return answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
    return None
