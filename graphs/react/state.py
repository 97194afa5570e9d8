"""The ReAct agent's state."""

from typing import Any

from pydantic import BaseModel, Field

from scoregraph import ChatState, ToolResult
from scoregraph.graphs.common.memories import Recalled
from scoregraph.graphs.react.parts import Part


class OpenCalls(BaseModel):
    """The last message's calls, whose results are not in the history yet.

    It outlives a cancelled run, so that the thread's next run can look up their outcomes.
    """

    run_id: str
    calls: list[tuple[str, str, Any]]


class ReactState(ChatState):
    task: str = Field(min_length=1, max_length=200_000)
    first_request: str | None = None  # kept verbatim, as a summary may distort it
    summary: str = ""
    is_long: bool = False
    has_memories: bool = False
    has_user: bool = False
    recalled: list[Recalled] = []
    open: OpenCalls | None = None
    small_model: bool = False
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

    def with_reply(self, output: dict[str, Any]) -> list[dict[str, Any]]:
        """The model's own answer is in the history already, and only lacks the notes."""
        *earlier, last = self.messages
        if self.answer is None or last["role"] != "assistant":
            return [*self.messages, super().with_reply(output)[-1]]
        return [*earlier, {**last, "content": "\n\n".join([last["content"], *output["notes"]])}]
