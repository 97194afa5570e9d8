"""Adds a run's answer to its conversation, in the step that ends the run."""

import asyncio
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk
from langgraph.graph.message import push_message

from scoregraph.core.base.errors import ScoreError
from scoregraph.core.runtime.spec import AgentSpec
from scoregraph.core.runtime.tokens import streamed_replies
from scoregraph.core.steps.chat import ChatState, Message, merge
from scoregraph.core.steps.state import State


async def with_reply(agent: AgentSpec[Any], state: State, update: dict[str, Any]) -> dict[str, Any]:
    """Return a step's update, with the answer as a message if no step follows."""
    if not (isinstance(state, ChatState) and state.incoming):
        return update
    if (streamed := streamed_replies()) and "messages" in update:
        update = {**update, "messages": _with_streamed_id(update["messages"], streamed)}
    after = state.model_validate({**dict(state), **update})
    try:
        if not after.trail.stopped and agent.decide(after).chosen:
            return update
    except ScoreError:  # the edge reports it
        return update
    after.messages = merge([], after.messages)
    messages = after.with_reply(agent.read_output(after))
    messages = merge([], _with_streamed_id(messages, streamed or {}))
    if streamed is not None:
        await asyncio.sleep(0)  # the last tokens are on their way to the loop
        _stream_rest(messages[-1], streamed.get(messages[-1]["id"]))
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


def _stream_rest(reply: Message, sent: str | None) -> None:
    """Send what no model has streamed: the whole reply, or the notes after it."""
    if sent is None:
        push_message(AIMessage(reply["content"], id=reply["id"]), state_key=None)
    elif rest := reply["content"].partition(sent.strip())[2]:
        push_message(AIMessageChunk(content=rest, id=reply["id"]), state_key=None)
