"""The reflection subgraph's state."""

from typing import Literal

from pydantic import BaseModel, Field

from scoregraph import State
from scoregraph.graphs.reflection.constraints import Constraint

Reason = Literal["threshold", "rounds", "no_gain", "error"]


class Critique(BaseModel):
    """One critic's judgement of a draft.

    A `binding` critique comes from code, and no model's score can outweigh its failure. `mendable`
    says that code can repair the fault.
    """

    critic: str
    score: float = Field(ge=0, le=1)
    comment: str = ""
    binding: bool = True
    mendable: bool = False

    @property
    def fails(self) -> bool:
        return self.binding and self.score < 1


class Draft(BaseModel):
    """One version of the text. `by` is the step that wrote it. A repair starts no new round."""

    text: str
    by: str
    round: int
    critiques: list[Critique] = []
    score: float | None = None

    @property
    def passed(self) -> bool:
        return not any(critique.fails for critique in self.critiques)

    @property
    def rank(self) -> tuple[float, ...]:
        return self.passed, self.score or 0


class ReflectionState(State):
    task: str = Field(min_length=1, max_length=100_000)
    draft: str | None = None  # a text to start from, in place of the model's first
    threshold: float = Field(default=0.8, gt=0, le=1)
    rounds: int = Field(default=3, ge=1, le=50)
    critique_prompt: str | None = None
    writer_model: str | None = None
    critic_model: str | None = None
    verbose: bool = False

    small_model: bool = False
    drafts: list[Draft] = []
    stopped: Reason | None = None
    error: str | None = None

    @property
    def round(self) -> int:
        return max((draft.round for draft in self.drafts), default=0)

    @property
    def best(self) -> Draft | None:
        """The highest-ranked draft that has been critiqued; the earliest one in a tie."""
        judged = (draft for draft in self.drafts if draft.score is not None)
        return max(judged, key=lambda draft: draft.rank, default=None)

    @property
    def text(self) -> str | None:
        best = self.best or next(iter(self.drafts), None)
        return best.text if best else None

    @property
    def reason_to_stop(self) -> Reason | None:
        if not (best := self.best):
            return None
        if best.passed and (best.score or 0) >= self.threshold:
            return "threshold"
        if self.round >= self.rounds:
            return "rounds"
        return "no_gain" if best.round < self.round else None


class WritingState(ReflectionState):
    constraints: list[Constraint] = []  # what the model found the task to demand
    warnings: list[str] = []
