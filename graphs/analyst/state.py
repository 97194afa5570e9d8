"""The analyst's state. It holds references and a profile, never the data."""

from datetime import date
from typing import Self

from pydantic import BaseModel, Field, field_validator, model_validator

from scoregraph import ChatState, State
from scoregraph.graphs.analyst.guided.attempts import Attempt, best_attempt
from scoregraph.graphs.analyst.guided.english.periods import Period
from scoregraph.graphs.analyst.guided.english.reading import Reading
from scoregraph.graphs.reflection.state import ReflectionState
from scoregraph.tools.data.charts import ChartKind
from scoregraph.tools.data.profile import Doubt, Profile, ReadOptions


class Turn(BaseModel):
    """An earlier question on the thread. `alone` is its standalone rewrite."""

    question: str
    alone: str
    periods: list[Period]
    sql: str

    @property
    def full_question(self) -> str:
        """The standalone question with its periods, which older turns store separately."""
        return " ".join(
            [self.alone, *(p.phrase for p in self.periods if p.phrase not in self.alone)]
        )


class Example(BaseModel):
    """A user's corrected query. If `fits`, its SQL has been adapted to the current question."""

    question: str
    sql: str
    fits: bool = False


class QuestionState(State):
    """The fields that the analyst and its query subgraph share."""

    question: str = Field(max_length=2000)
    sources: list[str] = Field(min_length=1, max_length=100)
    options: ReadOptions = ReadOptions()
    glossary: str | None = None
    today: date = Field(default_factory=date.today)
    history: list[Turn] = []
    definitions: dict[str, str] = {}
    small_model: bool = False
    no_model: str | None = None  # why the model could not be asked
    reading: Reading | None = None
    examples: list[Example] = []
    lack: str | None = None

    @field_validator("question")
    @classmethod
    def _has_words(cls, question: str) -> str:
        if not any(character.isalnum() for character in question):
            raise ValueError("it has no words")
        return question


class QueryState(QuestionState, ReflectionState):
    """The state of the query subgraph."""

    drafts: list[Attempt] = []  # type: ignore[assignment]

    @property
    def best(self) -> Attempt | None:
        return best_attempt(self.drafts)


class AnalystState(QuestionState, ChatState):
    """The state of the analyst. In a chat, `sources` comes from the messages."""

    sources: list[str] = Field(default=[], max_length=100)
    chart_path: str | None = None
    chart_kind: ChartKind | None = None

    profile: Profile | None = None
    term: str | None = None
    drafts: list[Attempt] = []
    chart: str | None = None
    answer: str | None = None
    doubts: list[str] = []
    file_doubts: list[Doubt] = []  # those that change this answer
    restored: list[str] = []  # the labels of left-out rows that the question names
    notes: list[str] = []
    account: str = ""  # the explanation of a change, by group
    suggestions: list[str] = []

    @model_validator(mode="after")
    def _has_sources(self) -> Self:
        if not (self.sources or self.incoming):
            raise ValueError("sources must name at least one file")
        return self

    @property
    def consults_model(self) -> bool:
        """Whether a small model helps the rules. A strong one reads the whole question itself."""
        return self.small_model and not self.no_model and not any(e.fits for e in self.examples)

    @property
    def lacking(self) -> str | None:
        """What the data lacks to answer the question, if anything.

        The rules' verdict counts only with a small model and no saved correction, as a strong model
        or the user may see what the rules can't.
        """
        by_rules = self.small_model and not any(example.fits for example in self.examples)
        return self.lack or (self.reading.missing if self.reading and by_rules else None)

    @property
    def refusal(self) -> Doubt | None:
        """What must be settled about the file before this question can be answered."""
        return next((doubt for doubt in self.file_doubts if doubt.blocks), None)

    @property
    def best(self) -> Attempt | None:
        return None if self.lack or self.refusal else best_attempt(self.drafts)
