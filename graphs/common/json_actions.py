"""Tool calls written as JSON actions, for a server that has no native tool calling."""

import json
from collections.abc import Iterable
from typing import Any

from scoregraph import Tool
from scoregraph.graphs.common import history
from scoregraph.prompts import Message

DONE = "done"


def schema(tools: Iterable[Tool], answer: bool) -> dict[str, Any]:
    """Return the JSON schema of an action: a call to one of `tools`, or the end of the task.

    The end carries the answer if `answer` is true. Otherwise it only says "done".
    """
    options = [_object(answer={"type": "string"}) if answer else _object(tool={"const": DONE})]
    definitions: dict[str, Any] = {}
    for index, tool in enumerate(tools):
        text = json.dumps(tool.signature.schema).replace("#/$defs/", f"#/$defs/t{index}_")
        arguments = json.loads(text)
        definitions |= {f"t{index}_{k}": v for k, v in arguments.pop("$defs", {}).items()}
        options.append(_object(tool={"const": tool.name}, arguments=arguments))
    return {"anyOf": options, **({"$defs": definitions} if definitions else {})}


def as_turns(messages: list[Message], small: bool) -> list[Message]:
    """Return the history without the `tool` role: a turn for each call, and one for its result."""
    turns: list[Message] = []
    task = ""
    for first, *results in history.exchanges(messages):
        for call, result in zip(first.get("tool_calls", []), results, strict=True):
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            turns.append(_action(tool=name, arguments=arguments))
            text = as_plain_text(result["content"]) if small else result["content"]
            turns.append({"role": "user", "content": f"Result: {text}"})
        if first["role"] == "user":
            turns.append(first)
            task = first["content"]
        elif not results:
            turns += [*wrap_up(task), first] if small else [_action(answer=first["content"])]
    return turns


def wrap_up(task: str) -> list[Message]:
    """Return the turns that ask a small model for its final answer in plain text."""
    return [_action(tool=DONE), {"role": "user", "content": f"Reply in words: {task[-400:]}"}]


def as_plain_text(result: str) -> str:
    """Return "key: value" text, which a small model reads better than JSON and doesn't copy."""
    try:
        found = json.loads(result)
        facts = found.get("error") if set(found) == {"error"} else found
        pairs = [(key.replace("_", " "), value) for key, value in facts.items()]
    except (ValueError, TypeError, AttributeError):
        return result
    if facts is not found:
        return f"It failed. {facts.get('message')} {facts.get('hint', '')}"
    return ", ".join(f"{key}: {value}" for key, value in pairs)


def _action(**fields: Any) -> Message:
    return {"role": "assistant", "content": json.dumps(fields, ensure_ascii=False)}


def _object(**fields: Any) -> dict[str, Any]:
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed}
