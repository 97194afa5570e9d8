"""Asks the model for its next move: by native tool calling, or else as a JSON action."""

import json
import re
from collections.abc import Collection, Mapping
from datetime import date
from typing import Any

from scoregraph import Context, ModelError, prompts
from scoregraph.graphs.common import history, json_actions, replies
from scoregraph.graphs.common.internals import Reply, Tool, ToolsUnsupported, outline, runtime_of
from scoregraph.graphs.common.replies import ProposedCall
from scoregraph.graphs.react.tool_selection import FINDER
from scoregraph.prompts import Message

Move = tuple[Message, list[ProposedCall]]
_TRIES = 3
_SMALL_TOKENS = 400
_SMALL_RESULT = 2000  # characters; a model on a CPU reads slowly


class Turn:
    """One request to the model for its next move.

    `excluded` tools stay in the prompt, which the server has cached, but the reply schema rules
    them out. `unlisted` tools are not in the prompt, but may still be called, unless they are
    `withheld`.
    """

    def __init__(
        self,
        context: Context,
        tools: Mapping[str, Tool],
        instructions: str,
        excluded: Collection[str] = (),
        unlisted: Collection[str] = (),
        withheld: Collection[str] = (),
    ) -> None:
        self._model, self._listener = context.strong_model, runtime_of(context).answer_stream()
        self._tools, self._instructions, self._withheld = tools, instructions, set(withheld)
        self._callable = {*tools, *unlisted} - self._withheld
        self._allowed = [tool for name, tool in tools.items() if name not in excluded]

    async def take(self, messages: list[Message], task: str) -> Move:
        message, calls = await self._take(messages, task)
        if self._listener and not calls:  # its end was held back, in case it began a call
            self._listener(message["content"])
        return message, calls

    async def _take(self, messages: list[Message], task: str) -> Move:
        if not self._tools or await self._model.has_tool_calls():
            specs = [tool.spec for tool in self._tools.values()]
            try:
                opening, rest = await self._prompt("react", messages, task, specs)
                return await self._ask(opening + rest, tools=specs)
            except ToolsUnsupported:
                pass
        if await self._model.is_small():
            return await self._take_small(messages, task)
        opening, rest = await self._prompt("react_json", messages, task)
        schema = json_actions.schema(self._allowed, answer=True)
        return await self._ask(opening + json_actions.as_turns(rest, small=False), schema=schema)

    async def _take_small(self, messages: list[Message], task: str) -> Move:
        """Ask for the action and the answer separately: a small model garbles text inside JSON."""
        brief = [
            history.shortened(m, _SMALL_RESULT) if m["role"] == "tool" else m for m in messages
        ]
        (*examples, listed), rest = await self._prompt("react_small", brief, task)
        first, *later = json_actions.as_turns(rest, small=True)
        opening = {**first, "content": f"{listed['content']}\n\n{first['content']}"}
        prompt = [*examples, opening, *later]
        move = await self._ask(
            prompt,
            schema=json_actions.schema(self._allowed, answer=False),
            max_tokens=_SMALL_TOKENS,
        )
        if move[1] or move[0]["content"]:
            return move
        move = await self._ask([*prompt, *json_actions.wrap_up(task)], max_tokens=_SMALL_TOKENS)
        # Asked for plain text, it may repeat an earlier call, or one from the examples.
        results = json_actions.results_in_words(brief, FINDER)
        if move[1] and (same := results.get(json.dumps(move[1][0]))):
            return {"role": "assistant", "content": same}, []
        if move[0]["content"].startswith('{"tool"'):
            return {
                "role": "assistant",
                "content": ["It found no answer.", *results.values()][-1],
            }, []
        return move

    async def _prompt(
        self, name: str, messages: list[Message], task: str, specs: Any = ""
    ) -> tuple[list[Message], list[Message]]:
        opening = prompts.render(
            name,
            instructions=self._instructions,
            today=f"{date.today():%A %Y-%m-%d}",
            tools=map(outline, self._tools.values()),
        )
        taken = prompts.size(opening) + prompts.count_tokens(json.dumps(specs))
        return opening, history.fit(messages, task, await self._model.budget() - taken)

    async def _ask(self, prompt: list[Message], **options: Any) -> Move:
        listener, as_json = self._listener, "schema" in options
        if listener:
            options["on_text"] = lambda text: listener(replies.answer_so_far(text, as_json))
        correction: list[Message] = []
        for _ in range(_TRIES):
            reply = await self._model.chat([*prompt, *correction], **options)
            if as_json and _is_done(reply):
                return {"role": "assistant", "content": ""}, []
            try:
                move = replies.read(reply, self._callable, as_json)
                if not (unfit := [name for name, _ in move[1] if name in self._withheld]):
                    return move
                problem = f"{unfit[0]} is not for this task."
            except replies.UnreadableReply as error:
                problem = str(error)
            correction = prompts.render("react_again", reply=reply.text[:300], problem=problem)
        raise ModelError(f"The model gave no usable reply in {_TRIES} tries: {problem}")


def _is_done(reply: Reply) -> bool:
    return re.sub(r"\s", "", reply.text) == f'{{"tool":"{json_actions.DONE}"}}'
