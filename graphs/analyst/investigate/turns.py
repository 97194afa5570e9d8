"""Asks the model for its next turn, with or without native tool calls."""

import json
from contextlib import suppress

from scoregraph import Context, Model, Reply, Tool, ToolsUnsupported, prompts
from scoregraph.graphs.analyst.investigate import tools
from scoregraph.graphs.analyst.investigate.state import InvestigationState
from scoregraph.graphs.common import json_actions, replies
from scoregraph.prompts import Message

_DROPPED = "(This result was dropped to make room. Its figures may still be quoted.)"


def size_of(offered: list[Tool]) -> int:
    return prompts.count_tokens(json.dumps([each.spec for each in offered]))


async def take(
    state: InvestigationState, offered: list[Tool], context: Context
) -> tuple[Message, list[replies.ProposedCall]]:
    """Returns the model's message and its calls. Raises UnreadableReply."""
    model = context.strong_model
    messages = _fitted(state, await model.budget() - size_of(offered))
    reply, as_json = await _ask(model, messages, offered)
    with suppress(ValueError, TypeError, KeyError):
        if isinstance(sql := json.loads(reply.text)["sql"], str):  # a call's arguments alone
            calls = [(tools.run_sql.name, {"sql": sql})]
            return replies.call_message(calls), calls
    return replies.read(reply, tools.BY_NAME, as_json)


async def _ask(model: Model, messages: list[Message], offered: list[Tool]) -> tuple[Reply, bool]:
    if await model.has_tool_calls():
        with suppress(ToolsUnsupported):
            # Its text is not streamed: no figure is shown before it has been checked.
            return await model.chat(messages, [each.spec for each in offered], stream=False), False
    listed = [json.dumps(each.spec["function"], ensure_ascii=False) for each in offered]
    system = prompts.text("analyst_actions", instructions=messages[0]["content"], tools=listed)
    turns = [{"role": "system", "content": system}, *json_actions.as_turns(messages[1:], False)]
    return await model.chat(turns, schema=json_actions.schema(offered, answer=True)), True


def _fitted(state: InvestigationState, room: int) -> list[Message]:
    """Returns the conversation, with its oldest results dropped until it fits."""
    messages = [*state.briefing, *state.exchanges]
    for index, message in enumerate(messages):
        if message["role"] == "tool" and prompts.size(messages) > room:
            is_last = not any(later["role"] == "assistant" for later in messages[index:])
            over = prompts.size(messages) - room
            cut = (
                message["content"][: max(len(message["content"]) - over - 50, 200)]
                + "… (cut to fit)"
            )
            messages[index] = {**message, "content": cut if is_last else _DROPPED}
    return messages
