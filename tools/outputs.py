"""What a LangChain tool can return besides a value: an artifact, content blocks and commands.

They are stored with the value, so a call that is replayed after a crash still has them, as JSON.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langgraph.types import Command, Send
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

_EXTRAS = "scoregraph.extras"
_MAX_STORED_CHARACTERS = 5_000_000  # of each extra


@dataclass
class Output:
    """`call_id` and `run_id` are those of the call that made it."""

    value: Any
    artifact: Any = None
    blocks: list[Any] = field(default_factory=list)  # the content, if it is more than text
    commands: list[Command[Any]] = field(default_factory=list)
    call_id: str = ""
    run_id: str = ""

    @property
    def has_extras(self) -> bool:
        return self.artifact is not None or bool(self.blocks or self.commands)


def read(returned: Any, call_id: str) -> Output:
    """Return the output of a tool that returned a value, a ToolMessage, Commands, or an Output."""
    if isinstance(returned, Output):
        return returned
    parts = returned if isinstance(returned, list) and returned else [returned]
    if not all(isinstance(part, Command | ToolMessage) for part in parts):
        return Output(returned)
    commands = [part for part in parts if isinstance(part, Command)]
    inner = (m for command in commands for m in messages_in(command) if answers(m, call_id))
    answer = next((part for part in parts if isinstance(part, ToolMessage)), next(inner, None))
    if not isinstance(answer, ToolMessage):
        return Output(None, commands=commands)
    return _from_message(answer, commands)


def _from_message(answer: ToolMessage, commands: list[Command[Any]]) -> Output:
    content = answer.content
    blocks = [b for b in content if isinstance(b, dict)] if isinstance(content, list) else []
    if not blocks:
        return Output(content, answer.artifact, commands=commands)
    texts = [block["text"] if block.get("type") == "text" else _media(block) for block in blocks]
    if len(texts) == len(content) and None not in texts:
        value: Any = "\n".join(map(str, texts))
    else:
        value = [(_media(item) or item) if isinstance(item, dict) else item for item in content]
    is_text = all(block.get("type") == "text" for block in blocks)
    return Output(value, answer.artifact, [] if is_text else list(content), commands)


def describe_media(kind: str, mime_type: str | None, base64: str) -> str:
    """What a model is told in place of the data, which would only fill its prompt."""
    return f"[{kind.capitalize()} of {len(base64) * 3 // 4:,} bytes, {mime_type or 'of no type'}]"


def messages_in(command: Command[Any]) -> list[BaseMessage]:
    given = command.update.get("messages", []) if isinstance(command.update, dict) else []
    return convert_to_messages(given if isinstance(given, list) else [given])


def answers(message: BaseMessage, call_id: str) -> bool:
    return isinstance(message, ToolMessage) and message.tool_call_id == call_id


def pack(output: Output) -> Any:
    """Return what is stored: the bare value if it can be, which is how older entries are."""
    value = output.value
    fields = getattr(value, "root", dict(value)) if isinstance(value, BaseModel) else value
    # Data from outside that looks like extras must not become a command.
    if not (output.has_extras or (isinstance(fields, Mapping) and _EXTRAS in fields)):
        return value
    commands = [
        {"update": c.update, "goto": _goto_as_json(c.goto), "graph": c.graph}
        for c in output.commands
    ]
    extras = {"artifact": output.artifact, "blocks": output.blocks, "commands": commands}
    stored = {name: plain for name, extra in extras.items() if (plain := _plain(extra)) is not None}
    return {"value": value, _EXTRAS: stored | {"call_id": output.call_id, "run_id": output.run_id}}


def unpack(stored: Any) -> Output:
    if not (isinstance(stored, dict) and isinstance(extras := stored.get(_EXTRAS), dict)):
        return Output(stored)
    commands = [
        Command(update=c["update"], goto=_goto_from_json(c["goto"]), graph=c["graph"])
        for c in extras.get("commands", ())
    ]
    return replace(Output(stored["value"], **extras), commands=commands)


def _media(block: dict[str, Any]) -> str | None:
    """Describe a block that holds its data inline, in LangChain's, OpenAI's or Anthropic's form."""
    kind = str(block.get("type"))
    inner = block.get("source") or block.get(kind)
    for part in (block, inner if isinstance(inner, dict) else {"url": inner}):
        mime_type = part.get("mime_type") or part.get("media_type") or part.get("format")
        data, url = part.get("base64") or part.get("data"), part.get("url") or part.get("file_data")
        if isinstance(url, str) and url.startswith("data:"):
            mime_type, _, data = url.removeprefix("data:").partition(";base64,")
        if isinstance(data, str) and data and mime_type:
            return describe_media(kind.removesuffix("_url").removeprefix("input_"), mime_type, data)
    return None


def _plain(extra: Any) -> Any:
    """None if it can't be stored. A write that was made must not fail for that."""
    try:
        plain = to_jsonable_python(extra, fallback=str, bytes_mode="base64")
    except Exception:
        return None
    return plain if len(json.dumps(plain)) <= _MAX_STORED_CHARACTERS else None


def _goto_as_json(goto: Any) -> Any:
    if isinstance(goto, list | tuple):
        return [_goto_as_json(each) for each in goto]
    return {"node": goto.node, "arg": goto.arg} if isinstance(goto, Send) else goto


def _goto_from_json(goto: Any) -> Any:
    if isinstance(goto, list):
        return [_goto_from_json(each) for each in goto]
    return Send(goto["node"], goto["arg"]) if isinstance(goto, dict) else goto
