"""The thinker's state: the working memory of the current task."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from scoregraph import ChatState, Choice, ToolResult
from scoregraph.graphs.common.memories import Recalled

Status = Literal["open", "done", "failed", "skipped"]


class Subgoal(BaseModel):
    """A node of the plan. Its preconditions are the subgoals in `after` and the text `only_if`."""

    id: str
    text: str
    parent: str | None = None
    priority: int = 3
    after: list[str] = []
    only_if: str | None = None
    done_when: str
    critical: bool = False
    status: Status = "open"
    note: str | None = None
    abandoned: bool = False  # code has given it up, so no model can open it again


class Call(BaseModel):
    """A call that has yet to be made."""

    tool: str
    arguments: dict[str, Any]
    subgoal: str
    risk: str
    was_voted_on: bool = False
    # What is known of a small model's change:
    was_checked: bool = False
    remedy_for: int | None = None  # the index of the failed attempt that it is to get round
    estimate: float = 1  # the probability that it is the right remedy


class Option(BaseModel):
    """Some calls, with the model's estimates and the record of their least reliable tool."""

    calls: list[Call]
    estimate: float
    value: float
    gain: float = 0
    is_last: bool = False  # the goal can be judged once these calls have succeeded
    recorded_calls: int = 0
    recorded_successes: int = 0
    seconds: float = 0


class Attempt(BaseModel):
    subgoal: str
    result: ToolResult
    is_change: bool = True
    failure: str | None = None


class Setback(BaseModel):
    """`forbidden` is final: a person or a policy said no, or the write may have happened."""

    subgoal: str
    cause: Literal["no_way", "forbidden"] = "no_way"
    reason: str


class Lesson(BaseModel):
    text: str


class ThinkerState(ChatState):
    goal: str = Field(min_length=1, max_length=50_000)
    earlier: list[tuple[str, str]] = []  # the thread's last goals, and their answers

    small_model: bool = False
    recalled: list[Recalled] = []
    lessons: list[Lesson] = []
    question: str | None = None
    clarification: tuple[str, str] | None = None
    subgoals: list[Subgoal] = []
    queue: list[Call] = []
    results: list[ToolResult] = []  # of the latest calls, until they are checked
    attempts: list[Attempt] = []
    setback: Setback | None = None
    replans: int = 0
    unmet: float | None = None  # the probability that what was last checked has not been reached
    answer: str | None = None
    learned: list[str] = []
    notes: list[str] = []
    tool_state: dict[str, Any] = {}  # the fields that tools have set with a Command

    # A strong model's way.
    options: list[Option] = []
    is_last: bool = False
    tool_requests: list[str] = []
    wants_tools: bool = False
    repeats: int = 0  # batches of calls in a row that brought nothing new
    reviewed: int | None = None  # how many attempts the last review saw

    # A small model's way. Each number is a probability about the current subgoal or its next call.
    current: str | None = None
    needs_no_tool: float = 0
    only_asks: float = 0
    looked: list[str] | None = None  # the tools tried for look-ups, until that is over
    unasked: float | None = None
    unsure: float | None = None
    why_unsure: str = ""
    no_effect: float | None = None
    unseen: int | None = None  # the index of the attempt that `no_effect` is about
    remedy: Choice | None = None
    helper: str | None = None  # the likeliest other tool among the remedies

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
        return [
            goal
            for goal in self.subgoals
            if goal.abandoned or (not goal.parent and goal.status in ("open", "failed"))
        ]

    def _ready(self, parent: str | None) -> Subgoal | None:
        """Return the most urgent open subgoal under `parent` whose predecessors have ended."""
        for goal in sorted(self.children(parent), key=lambda goal: -goal.priority):
            if goal.status == "open" and all(self.subgoal(i).status != "open" for i in goal.after):
                return self._ready(goal.id) or goal
        return None
