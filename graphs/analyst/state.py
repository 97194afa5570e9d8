"""The analyst's state. It holds references and a profile, never the data."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, Field, field_validator

from scoregraph.core.state import State
from scoregraph.graphs.analyst.question.periods import Period
from scoregraph.graphs.analyst.question.reading import Reading
from scoregraph.tools.data.charts import ChartKind
from scoregraph.tools.data.profile import Profile, ReadOptions, Result

Route = Literal["guided", "flat", "direct"]


class Draft(BaseModel):
    """One attempt at the query. `written` is the model's text, and `sql` what was run."""

    route: Route
    written: str
    checked: bool = False
    sql: str | None = None
    error: str | None = None
    problems: list[str] = []
    result: Result | None = None
    ranking: Result | None = None

    @property
    def sound(self) -> bool:
        return self.result is not None and not self.problems

    @property
    def complaint(self) -> str:
        return self.error or "; ".join(self.problems)


class Turn(BaseModel):
    """An earlier question on the thread, as asked and as it stands alone."""

    question: str
    alone: str
    periods: list[Period]
    sql: str


class Analysis(State):
    question: str = Field(max_length=2000)
    sources: list[str] = Field(min_length=1, max_length=100)
    options: ReadOptions = ReadOptions()
    glossary: str | None = None
    today: date = Field(default_factory=date.today)
    chart_path: str | None = None
    chart_kind: ChartKind | None = None

    profile: Profile | None = None
    small_model: bool = False
    term: str | None = None
    reading: Reading | None = None
    lack: str | None = None
    drafts: list[Draft] = []
    chart: str | None = None
    answer: str | None = None
    doubts: list[str] = []
    notes: list[str] = []
    history: list[Turn] = []

    @field_validator("question")
    @classmethod
    def _has_words(cls, question: str) -> str:
        if not any(sign.isalnum() for sign in question):
            raise ValueError("it has no words")
        return question

    @property
    def best(self) -> Draft | None:
        """The draft with the fewest problems; of those, one with rows that others agree with."""
        ran = [draft for draft in self.drafts if draft.result]
        if not ran or self.lack:
            return None
        return min(ran, key=lambda d: (len(d.problems), not _has_rows(d), -self.support(d)))

    def support(self, draft: Draft) -> int:
        """How many drafts gave this one's rows."""
        return sum(_rows(other) == _rows(draft) for other in self.drafts if other.result)


def _has_rows(draft: Draft) -> bool:
    return any(
        cell is not None for row in (draft.result.rows if draft.result else []) for cell in row
    )


def _rows(draft: Draft) -> list[list[str]]:
    return sorted(sorted(map(str, row)) for row in (draft.result.rows if draft.result else []))
