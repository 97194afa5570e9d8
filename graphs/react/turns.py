"""Asks the model for its next move: by native tool calling, or else as a JSON action."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from scoregraph import Context, ModelError, Reply, Tool, ToolsUnsupported, prompts
from scoregraph.graphs.common import history, json_actions, replies
from scoregraph.graphs.common.memories import Recalled
from scoregraph.graphs.common.outline import outline
from scoregraph.graphs.common.replies import ProposedCall
from scoregraph.graphs.react.state import ReactState
from scoregraph.prompts import Message

Move = tuple[Message, list[ProposedCall]]
_TRIES = 3


class Turn:
    """One request to the model for its next move.

    `unlisted` tools are not in the prompt, but may still be called. `withheld` ones may not.
    """

    withheld: Collection[str] = ()

    def __init__(
        self,
        state: ReactState,
        context: Context,
        instructions: str,
        tools: Mapping[str, Tool],
        unlisted: Collection[str],
    ) -> None:
        self._model, self._listener = context.strong_model, context.answer_stream()
        self._state, self._tools, self._callable = state, tools, {*tools, *unlisted}
        if state.summary:
            instructions += f"\nThe user's first request: {state.first_request}"
            instructions += f"\nSummary of the earlier conversation: {state.summary}"
        self._instructions = instructions

    async def take(self, recalled: Sequence[Recalled], excluded: Collection[str]) -> Move:
        """`excluded` tools stay in the prompt, which the server has cached, but not in a schema."""
        messages, task = self._state.model_messages(), self._state.parts[0].text
        if recalled:
            at = max(
                i for i, m in enumerate(messages) if m["content"] == task and m["role"] == "user"
            )
            (messages[at],) = prompts.render("recalled", recalled=recalled, task=task)
            task = messages[at]["content"]
        allowed = [tool for name, tool in self._tools.items() if name not in excluded]
        move = await self._native(messages, task) or await self.as_json(messages, task, allowed)
        if self._listener and move[0]["content"]:  # its end was held back, in case it began a call
            self._listener(move[0]["content"])
        return move

    async def _native(self, messages: list[Message], task: str) -> Move | None:
        if self._tools and not (await self._model.profile()).tool_calls:
            return None
        specs = [tool.spec for tool in self._tools.values()]
        try:
            opening, rest = await self.prompt("react", messages, task, specs)
            return await self.ask(opening + rest, tools=specs)
        except ToolsUnsupported:
            return None

    async def as_json(self, messages: list[Message], task: str, allowed: list[Tool]) -> Move:
        opening, rest = await self.prompt("react_json", messages, task)
        schema = json_actions.schema(allowed, answer=True)
        return await self.ask(opening + json_actions.as_turns(rest, small=False), schema=schema)

    async def prompt(
        self, name: str, messages: list[Message], task: str, specs: Any = ""
    ) -> tuple[list[Message], list[Message]]:
        opening = prompts.render(
            name,
            instructions=self._instructions,
            today=f"{self._state.today:%A %Y-%m-%d}",
            tools=map(outline, self._tools.values()),
        )
        taken = prompts.size(opening) + prompts.count_tokens(json.dumps(specs))
        return opening, history.fit(messages, task, await self._model.budget() - taken)

    async def ask(self, prompt: list[Message], **options: Any) -> Move:
        listener, as_json = self._listener, "schema" in options
        if listener:
            options["on_text"] = lambda text: listener(replies.answer_so_far(text, as_json))
        correction: list[Message] = []
        for _ in range(_TRIES):
            reply = await self._model.chat([*prompt, *correction], **options)
            try:
                move = self.read(reply, as_json)
                if not (unfit := [name for name, _ in move[1] if name in self.withheld]):
                    return move
                problem = f"{unfit[0]} is not for this task."
            except replies.UnreadableReply as error:
                problem = str(error)
            correction = prompts.render("react_again", reply=reply.text[:300], problem=problem)
        raise ModelError(f"The model gave no usable reply in {_TRIES} tries: {problem}")

    def read(self, reply: Reply, as_json: bool) -> Move:
        return replies.read(reply, self._callable, as_json)
