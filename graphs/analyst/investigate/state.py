"""The state of an investigation."""

from typing import Any, Literal

from pydantic import BaseModel

from scoregraph.graphs.analyst.present.state import MAX_HISTORY, AnswerState, Turn
from scoregraph.prompts import Message
from scoregraph.text import PLACEHOLDER

_REMEMBERED_RESULTS, _REMEMBERED_ROWS = 8, 40


class Call(BaseModel):
    id: str
    name: str
    arguments: Any


class Draft(BaseModel):
    """What the model has written for the user, with its placeholders."""

    kind: Literal["answer", "ask_back", "cannot_answer"] = "answer"
    text: str
    result: int | None = None
    no_chart: str | None = None
    followed: list[int] | None = None  # the numbers of the team's definitions, rules and queries
    phrase: str = ""
    meanings: list[str] = []
    call_id: str | None = None  # None if it came as plain text


class InvestigationState(AnswerState):
    """`briefing` and `exchanges` are what the model sees, and have placeholders."""

    briefing: list[Message] = []
    exchanges: list[Message] = []
    placeholders: dict[str, Any] = {}
    offered: list[str] = []  # the tools' names
    turns_left: int = 0
    calls: list[Call] = []
    draft: Draft | None = None
    sent_back: list[str] = []  # the figures that no result supported
    is_settled: bool = False  # if there is no draft then, code words the rows
    cut_short: str | None = None  # why the model had to answer with what it had
    last_error: str | None = None
    chart_error: str | None = None
    open_turn: Turn | None = None  # the thread keeps it, in case this run never ends

    def as_turn(self, said: str = "") -> Turn:
        """This turn as a follow-up will see it."""
        results = [r.shortened(_REMEMBERED_ROWS) for r in self.results[-_REMEMBERED_RESULTS:]]
        used = PLACEHOLDER.findall(" ".join([said, *(result.written for result in results)]))
        return Turn(
            question=self.question,
            results=results,
            said=said,
            placeholders={
                name: self.placeholders[name] for name in used if name in self.placeholders
            },
        )

    @property
    def earlier_turns(self) -> list[Turn]:
        """The history, with a turn that was cancelled or that failed."""
        return [*self.history, self.open_turn][-MAX_HISTORY:] if self.open_turn else self.history
