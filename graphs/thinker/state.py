"""The thinker's state: the working memory of the current task."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from scoregraph import ChatState, ToolResult
from scoregraph.graphs.common.internals import Record
from scoregraph.graphs.common.memories import Recalled

Status = Literal["open", "done", "failed", "skipped"]
Cause = Literal["blocked", "outdated", "broken", "temporary", "forbidden", "no_way"]
Need = Literal["change", "answer", "reply"]


class Subgoal(BaseModel):
    """A node of the plan. Its preconditions are the subgoals in `after` and the text `only_if`.

    A subgoal with children waits for them. They replace it, unless they only unblock it.
    """

    id: str
    text: str
    parent: str | None = None
    priority: int = 3
    after: list[str] = []
    only_if: str | None = None
    done_when: str
    unblocks: bool = False
    critical: bool = False
    need: Need | None = None  # as a small model reads it
    spelled_out: bool = False  # it is one of the goal's own commands
    status: Status = "open"
    note: str | None = None


class Option(BaseModel):
    """A candidate action. `estimate` is the model's estimate of its chance of success."""

    tool: str
    arguments: dict[str, Any] | None = None
    estimate: float
    value: float
    gain: float = 0
    risk: str
    record: Record = Record()
    thought: str = ""  # the call in a small model's words
    critical: bool = False


class Attempt(BaseModel):
    subgoal: str
    result: ToolResult
    verdict: Literal["done", "progress", "failed"]
    cause: Cause | None = None
    reason: str = ""
    remedy: str | None = None  # the tool that a small model chose after it failed
    evidence: list[ToolResult] = []  # look-ups that were repeated after a write


class Setback(BaseModel):
    subgoal: str
    cause: Cause
    reason: str


class Lesson(BaseModel):
    """Why `tool` failed, and its `remedy`: the tool that then helped."""

    text: str
    tool: str | None = None
    cause: Cause | None = None
    remedy: str | None = None


class ThinkerState(ChatState):
    goal: str = Field(min_length=1, max_length=50_000)
    earlier: list[tuple[str, str]] = []  # the thread's last goals, and their answers

    small_model: bool = False
    simple: bool = False
    recalled: list[Recalled] = []
    lessons: list[Lesson] = []
    question: str | None = None
    clarification: tuple[str, str] | None = None
    subgoals: list[Subgoal] = []
    current: str | None = None
    options: list[Option] = []
    chosen: Option | None = None
    result: ToolResult | None = None
    attempts: list[Attempt] = []
    planned: list[Option] = []  # a small model's next calls for the current subgoal
    looked: list[str] = []  # the tools that it has been asked to look things up with
    repeats: int = 0  # calls for the current subgoal that were dropped, as they had been made
    avoided: list[str] = []  # tools for which no new call was found since the last call
    setback: Setback | None = None
    replans: int = 0
    tool_state: dict[str, object] = {}  # the fields that tools have set with a Command
    answer: str | None = None
    learned: list[str] = []
    notes: list[str] = []

    def subgoal(self, id: str | None) -> Subgoal:
        return next(subgoal for subgoal in self.subgoals if subgoal.id == id)

    def children(self, id: str | None) -> list[Subgoal]:
        return [subgoal for subgoal in self.subgoals if subgoal.parent == id]

    def tried(self, id: str | None) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.subgoal == id]

    @property
    def next_subgoal(self) -> Subgoal | None:
        return self._ready(None)

    @property
    def undone(self) -> list[Subgoal]:
        return [goal for goal in self.children(None) if goal.status in ("open", "failed")]

    def _ready(self, parent: str | None) -> Subgoal | None:
        """Return the most urgent open subgoal under `parent` whose predecessors have ended."""
        for goal in sorted(self.children(parent), key=lambda goal: -goal.priority):
            if goal.status == "open" and all(self.subgoal(i).status != "open" for i in goal.after):
                waits = any(child.status == "open" for child in self.children(goal.id))
                if found := self._ready(goal.id) if waits else goal:
                    return found
        return None
