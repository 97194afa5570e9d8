"""The ReAct agent's state."""

from datetime import date
from typing import Any

from pydantic import BaseModel, Field

from scoregraph import ChatState, ToolResult
from scoregraph.graphs.common.memories import Recalled
from scoregraph.graphs.react.parts import Part
from scoregraph.prompts import Message

_FOLLOW_UP_LENGTH = 25  # characters: a shorter task is taken as a follow-up


class OpenCalls(BaseModel):
    """The last message's calls, whose results are not in the history yet.

    It outlives a cancelled run, so that the thread's next run can look up their outcomes.
    """

    run_id: str
    calls: list[tuple[str, str, Any]]

    @property
    def ids(self) -> list[str]:
        return [id for id, _, _ in self.calls]

    @property
    def pairs(self) -> list[tuple[str, Any]]:
        return [(name, arguments) for _, name, arguments in self.calls]


class ReactState(ChatState):
    task: str = Field(min_length=1, max_length=200_000)
    first_request: str | None = None  # kept verbatim, as a summary may distort it
    summary: str = ""
    # A turn that runs again gets its reply back only if its prompt, and so this date, is the same.
    today: date = Field(default_factory=date.today)
    history_tokens: int = 0
    history_share: float = 0  # of the model's prompt
    has_memories: bool = False
    has_user: bool = False
    recalled: list[Recalled] = []
    open: OpenCalls | None = None
    small_model: bool = False
    in_memory: float = 0  # the probability that what was recalled answers the task
    day: str | None = None  # the phrase by which the task names a day
    verdict: str | None = None  # the last part's answer, as "yes", "no" or "unknown"
    parts: list[Part] = []  # the current part of the task, and those after it
    part_start: int = 0  # the index in `results` where the current part begins
    said: list[str] = []  # the answer to the earlier parts
    results: list[ToolResult] = []
    iterations: int = 0
    failures: int = 0  # turns in a row in which every call failed
    repeats: int = 0  # turns in a row that brought nothing new
    outage: str | None = None  # why no model could be reached
    answer: str | None = None
    notes: list[str] = []
    tool_state: dict[str, Any] = {}  # the fields that tools have set with a Command

    @property
    def need(self) -> str:
        """What tools are sought for: the task, after the messages that a follow-up refers to."""
        if len(task := self.parts[0].text) >= _FOLLOW_UP_LENGTH:
            return task
        asked = [message["content"] for message in self.messages if message["role"] == "user"]
        start = len(asked) - 2
        while start > max(len(asked) - 4, 0) and len(asked[start]) < _FOLLOW_UP_LENGTH:
            start -= 1
        return " ".join(asked[max(start, 0) :])

    def with_reply(self, output: dict[str, Any]) -> list[dict[str, Any]]:
        """The model's own answer is in the history already, and only lacks the notes."""
        *earlier, last = self.messages
        if self.answer is None or last["role"] != "assistant":
            return [*self.messages, super().with_reply(output)[-1]]
        return [*earlier, {**last, "content": "\n\n".join([last["content"], *output["notes"]])}]


def tool_messages(message: Message, results: list[ToolResult]) -> list[Message]:
    return [
        {"role": "tool", "tool_call_id": call["id"], "content": result.text}
        for call, result in zip(message["tool_calls"], results, strict=True)
    ]


def migrate(old: dict[str, Any]) -> dict[str, Any]:
    """Convert a state of format 2, in which `act` left its results for another step to add."""
    old.pop("is_long", None)
    trail = old["trail"]
    if old.get("open") and trail["last"] == "act" and not (trail["failures"] or trail["stopped"]):
        new = [ToolResult(**result) for result in old["results"][-len(old["open"]["calls"]) :]]
        old["messages"] += tool_messages(old["messages"][-1], new)
        old["open"] = None
    return old
