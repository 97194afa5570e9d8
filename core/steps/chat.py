"""The state of an agent that takes and returns chat messages.

A stored message has both OpenAI's keys and LangChain's, since chat clients read one or the other.
"""

import hashlib
import math
from typing import Annotated, Any

from pydantic_core import from_json, to_json

from scoregraph.core.base.errors import InputError, describe
from scoregraph.core.steps.state import State

Message = dict[str, Any]
MAX_MESSAGES = 1000
_DROPPED_AT_ONCE = 64  # so that the rest stay in the blocks in which they are stored
_TYPES = {"user": "human", "assistant": "ai", "tool": "tool"}


def merge(kept: list[Message], update: list[Message] | dict[str, list[Message]]) -> list[Message]:
    """The reducer. A step's list replaces the messages, and `{"incoming": ...}` adds to them.

    A client may send the whole conversation again, so only what follows the last reply is new.
    """
    if isinstance(update, dict):
        incoming = update["incoming"]
        replies = [n for n, message in enumerate(incoming, 1) if message["role"] == "assistant"]
        return _labelled([*kept, *incoming[max(replies, default=0) if kept else 0 :]])
    return _labelled(update) if any("type" in message for message in update) else update


Messages = Annotated[list[Message], merge]


class ChatState(State):
    """The state of an agent that also takes `{"messages": [...]}`, and then returns messages.

    The user's last message fills the state's text field, and the output's `answer` is the reply.

    Attributes:
        messages: The thread's conversation. It is empty unless a run was given messages.
        incoming: The messages that this run was given.
    """

    messages: Messages = []
    incoming: list[Message] = []

    def model_messages(self) -> list[Message]:
        """Return `messages` with only the keys that a model's server takes."""
        return [_plain(message) if "type" in message else message for message in self.messages]

    def with_reply(self, output: dict[str, Any]) -> list[Message]:
        """Return the conversation with the run's reply. Override it to word that differently.

        Args:
            output: The run's output.

        Returns:
            The messages, the last of which has the output's `answer` and `notes`.
        """
        failure = self.trail.failure
        text = str(output.get("answer") or (f"Stopped. {failure.message}" if failure else "Done."))
        notes = [note for note in map(str, output.get("notes") or ()) if note not in text]
        reply = {"role": "assistant", "content": "\n\n".join([text, *notes])}
        excess = max(len(self.messages) + 1 - MAX_MESSAGES, 0)
        return [*self.messages, reply][math.ceil(excess / _DROPPED_AT_ONCE) * _DROPPED_AT_ONCE :]


def read_messages(given: Any) -> list[Message]:
    """Return the text of the user's and the assistant's messages, or raise InputError."""
    from langchain_core.messages import convert_to_messages

    listed = given if isinstance(given, list | tuple) else [given]
    if len(listed) > MAX_MESSAGES:
        raise InputError(f"There are over {MAX_MESSAGES:,} messages. Send the last ones.")
    try:
        converted = convert_to_messages(listed)
    except (ValueError, TypeError, KeyError, NotImplementedError) as error:
        cause = describe(error).splitlines()[0][:200]
        raise InputError(f"A message needs a role and content. {cause}") from None
    messages = []
    for message in converted:
        if message.type == "system":
            raise InputError("A chat takes no system message. Build the agent with instructions.")
        blocks = message.content if isinstance(message.content, list) else []
        kinds = {block.get("type") for block in blocks if isinstance(block, dict)} - {"text"}
        if message.type == "human" and kinds:
            raise InputError(f"A message may hold only text, and this one has {kinds.pop()}.")
        if message.type in ("human", "ai") and message.text.strip():
            role = "user" if message.type == "human" else "assistant"
            named = {"id": message.id} if message.id else {}
            messages.append({"role": role, "content": str(message.text), **named})
    if not messages or converted[-1].type != "human" or not converted[-1].text.strip():
        raise InputError("The last message must be the user's, and have some text.")
    return messages


def _plain(message: Message) -> Message:
    plain = {key: value for key, value in message.items() if key not in ("type", "id")}
    if calls := message.get("tool_calls"):
        plain["tool_calls"] = [
            {key: value for key, value in call.items() if key not in ("name", "args")}
            for call in calls
        ]
    return plain


def _labelled(messages: list[Message]) -> list[Message]:
    """Add LangChain's keys. An id comes from the message and the id before it, so it is stable."""
    labelled: list[Message] = []
    for message in messages:
        if "type" not in message:
            before = labelled[-1].get("id") if labelled else ""
            id = hashlib.blake2b(to_json([before, message]), digest_size=12).hexdigest()
            message = {"id": id, **message, "type": _TYPES.get(message["role"], message["role"])}
            if calls := message.get("tool_calls"):
                message["tool_calls"] = [
                    {
                        **call,
                        "name": call["function"]["name"],
                        "args": from_json(call["function"]["arguments"]),
                    }
                    for call in calls
                ]
        labelled.append(message)
    return labelled
