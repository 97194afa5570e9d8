"""A question with what it is about: the part of the analyst's state that every way reads."""

from datetime import date

from pydantic import BaseModel, Field, field_validator

from scoregraph import State
from scoregraph.tools.data.charts import ChartKind
from scoregraph.tools.data.profile import ReadOptions


class Example(BaseModel):
    """A user's corrected query. If `fits`, it answers the current question as it stands."""

    question: str
    sql: str
    fits: bool = False


class QuestionState(State):
    """It holds references to the data, and never the data."""

    question: str = Field(max_length=2000)
    sources: list[str] = Field(min_length=1, max_length=100)
    options: ReadOptions = ReadOptions()
    glossary: str | None = None
    today: date = Field(default_factory=date.today)
    private: list[str] = Field(default=[], max_length=2000)  # columns that the user has marked
    chart_kind: ChartKind | None = None
    definitions: dict[str, str] = {}
    examples: list[Example] = []

    @field_validator("question")
    @classmethod
    def _has_words(cls, question: str) -> str:
        if not any(character.isalnum() for character in question):
            raise ValueError("it has no words")
        return question
