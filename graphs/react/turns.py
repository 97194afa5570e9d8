"""Asks the model for its next move: by native tool calling, or else as a JSON action."""

import json
from collections.abc import Collection, Mapping
from datetime import date
from typing import Any

from scoregraph import prompts
from scoregraph.core.context import Context
from scoregraph.core.errors import ModelError
from scoregraph.core.models.reply import ToolsUnsupported
from scoregraph.graphs.react import history, replies
from scoregraph.graphs.react.replies import Proposed
from scoregraph.prompts import Message
from scoregraph.tools.contract import Tool

_TRIES = 3


class Turn:
    """`barred` tools stay in the prompt, which a server has cached, but a schema rules them out."""

    def __init__(
        self,
        context: Context,
        tools: Mapping[str, Tool],
        instructions: str,
        barred: Collection[str] = (),
    ) -> None:
        self._model, self._listener = context.strong_model, context._scope.on_text
        self._tools, self._instructions, self._barred = tools, instructions, barred

    async def take(self, messages: list[Message], task: str) -> tuple[Message, list[Proposed]]:
        if not self._tools or await self._model.has_tool_calls():
            try:
                return await self._ask(messages, task, as_json=False)
            except ToolsUnsupported:
                pass
        return await self._ask(messages, task, as_json=True)

    async def _ask(
        self, messages: list[Message], task: str, as_json: bool
    ) -> tuple[Message, list[Proposed]]:
        specs = [] if as_json else [tool.spec for tool in self._tools.values()]
        opening = prompts.render(
            "react_json" if as_json else "react",
            instructions=self._instructions,
            today=f"{date.today():%A %Y-%m-%d}",
            tools=[_outline(tool) for tool in self._tools.values()] if as_json else [],
        )
        room = await self._model.budget() - prompts.size(opening)
        fitted = history.fit(messages, task, room - prompts.count_tokens(json.dumps(specs)))
        prompt = [*opening, *(_as_actions(fitted) if as_json else fitted)]
        listener = self._listener
        correction: list[Message] = []
        for _ in range(_TRIES):
            reply = await self._model.chat(
                [*prompt, *correction],
                specs,
                schema=self._schema() if as_json else None,
                on_text=listener and (lambda text: listener(replies.answer_so_far(text, as_json))),
            )
            try:
                return replies.read(reply, self._tools, as_json)
            except replies.Unreadable as error:
                problem = str(error)
            correction = prompts.render("react_again", reply=reply.text[:300], problem=problem)
        raise ModelError(f"The model gave no usable reply in {_TRIES} tries: {problem}")

    def _schema(self) -> dict[str, Any]:
        options = [_object(answer={"type": "string"})]
        definitions: dict[str, Any] = {}
        for index, (name, tool) in enumerate(self._tools.items()):
            if name not in self._barred:
                text = json.dumps(tool.signature.schema).replace("#/$defs/", f"#/$defs/t{index}_")
                arguments = json.loads(text)
                definitions |= {f"t{index}_{k}": v for k, v in arguments.pop("$defs", {}).items()}
                options.append(_object(tool={"const": name}, arguments=arguments))
        return {"anyOf": options, **({"$defs": definitions} if definitions else {})}


def _object(**fields: Any) -> dict[str, Any]:
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed}


def _outline(tool: Tool) -> str:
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


def _as_actions(messages: list[Message]) -> list[Message]:
    """The history for a server that knows no `tool` role: a turn for each call and its result."""
    turns: list[Message] = []
    for first, *results in history.exchanges(messages):
        for call, result in zip(first.get("tool_calls", []), results, strict=True):
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            turns.append(_action(tool=name, arguments=arguments))
            turns.append({"role": "user", "content": f"Result: {result['content']}"})
        if not results:
            turns.append(
                _action(answer=first["content"]) if first["role"] == "assistant" else first
            )
    return turns


def _action(**fields: Any) -> Message:
    return {"role": "assistant", "content": json.dumps(fields, ensure_ascii=False)}
