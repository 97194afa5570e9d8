"""The secretary's state. What outlasts a run is in Postgres: see todos.py."""

from typing import Literal

from pydantic import BaseModel, Field

from scoregraph import ChatState

Verb = Literal["idea", "clarify", "dispatch", "decide", "status", "report", "help"]
Priority = Literal["high", "normal", "low"]
Status = Literal[
    "idea", "clarified", "dispatched", "waiting", "review", "failed", "accepted", "dropped"
]
OPTIONS = {
    "approval": ["approve", "reject"],
    "unknown_outcome": ["happened", "again", "reject"],
    "question": ["<your answer>"],
    "acceptance": ["accept", "redo"],
    "failure": ["redo", "drop"],
}


class Command(BaseModel):
    verb: Verb = "help"
    target: str | None = None
    text: str = ""
    priority: Priority | None = None  # of an idea, if a model has read it


class Todo(BaseModel):
    id: int
    idea: str
    priority: Priority
    status: Status
    details: list[str]
    requirement: str | None
    criteria: list[str]
    executor: str | None
    child: str | None
    dispatched_by: str | None
    claimed_by: str | None = None  # the run that was last asked to dispatch it
    result: str | None


class Decision(BaseModel):
    number: int
    todo: int
    child: str
    wait: str
    kind: str
    question: str
    choice: str | None
    decided_by: str | None  # the secretary's run or the request, unless it was made elsewhere
    person: str | None = None

    @property
    def outcome(self) -> str:
        """The choice, and who made it."""
        return f"{self.choice}, by {self.person}" if self.person else str(self.choice)


class ExecutorStats(BaseModel):
    """How an executor ranks for the current todo. `rested` counts dispatches since its last one."""

    fit: float
    load: int
    rested: int | None


class SecretaryState(ChatState):
    text: str = Field(min_length=1, max_length=20_000)
    command: Command = Command()
    auto_clarify: bool = False
    auto_dispatch: bool = False
    todo: Todo | None = None
    standings: dict[str, ExecutorStats] = {}
    executor: str | None = None
    todos: list[Todo] = []
    decisions: list[Decision] = []
    decided: list[Decision] = []  # those made on the todos that are still open
    said: list[str] = []  # the lines of the reply so far
    answer: str | None = None
