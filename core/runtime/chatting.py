"""Adds a run's answer to its conversation, in the step that ends the run."""

import asyncio
from typing import Any

from scoregraph.core.base.errors import ScoreError
from scoregraph.core.runtime.spec import AgentSpec
from scoregraph.core.runtime.tokens import GraphReplies
from scoregraph.core.steps.chat import ChatState, Message, merge
from scoregraph.core.steps.state import State


async def with_reply(agent: AgentSpec[Any], state: State, update: dict[str, Any]) -> dict[str, Any]:
    """Return a step's update, with the answer as a message if no step follows."""
    if stream := GraphReplies.current():
        await asyncio.sleep(0)  # the last tokens are on their way to the loop
    if isinstance(state, ChatState) and state.incoming:
        update = _with_reply(agent, state, update, stream)
    if stream:
        stream.close()
    return update


def _with_reply(
    agent: AgentSpec[Any], state: ChatState, update: dict[str, Any], stream: GraphReplies | None
) -> dict[str, Any]:
    if (streamed := stream.texts if stream else {}) and "messages" in update:
        update = {**update, "messages": _with_streamed_id(update["messages"], streamed)}
    after = state.model_validate({**dict(state), **update})
    try:
        if not after.trail.stopped and agent.decide(after).chosen:
            return update
    except ScoreError:  # the edge reports it
        return update
    after.messages = merge([], after.messages)
    messages = after.with_reply(agent.read_output(after))
    messages = merge([], _with_streamed_id(messages, streamed))
    if stream:  # it gets what no model has streamed: the whole reply, or the notes after it
        id, content = messages[-1]["id"], messages[-1]["content"]
        if rest := content.partition(streamed[id].strip())[2] if id in streamed else content:
            stream.send(id, rest)
    return {**update, "messages": messages}


def _with_streamed_id(messages: list[Message], streamed: dict[str, str]) -> list[Message]:
    """Give a new reply the id under which its start was streamed, as clients merge them by id."""
    if not messages or "id" in (last := messages[-1]) or last.get("role") != "assistant":
        return messages
    taken, content = {message.get("id") for message in messages}, str(last.get("content") or "")
    for id, text in reversed(streamed.items()):
        if id not in taken and text.strip() and content.lstrip().startswith(text.strip()):
            return [*messages[:-1], {**last, "id": id}]
    return messages
