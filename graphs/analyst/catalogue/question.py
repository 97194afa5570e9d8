"""A question with what it is about: the part of the analyst's state that every way reads."""

from datetime import date

from pydantic import BaseModel, Field, field_validator

from scoregraph import State
from scoregraph.graphs.analyst.catalogue.entries import Entry, mentions
from scoregraph.tools.data.charts import ChartKind
from scoregraph.tools.data.profile import Link, ReadOptions
from scoregraph.tools.data.source_names import stable_name


class Example(BaseModel):
    """A user's corrected query. If `fits`, it answers the current question as it stands."""

    question: str
    sql: str
    fits: bool = False
    is_passed_over: bool = False  # whether it bears on the question, and could not be used
    doubt: str | None = None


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
    homes: dict[str, list[str]] = {}  # for a term, the tables that it was defined on
    lapsed: dict[str, str] = {}  # terms, each with a column that it needs and the data lacks
    rules: list[str] = []
    descriptions: dict[str, str] = {}  # by `table` or `table.column`
    links: list[Link] = []
    saved_queries: list[Entry] = []  # one has no SQL if the data lacks what it reads
    examples: list[Example] = []

    def lapsed_in(self, text: str) -> list[str]:
        """Returns a doubt for each term in the text whose definition no longer fits the data."""
        return [
            f'your definition of "{term}" was not applied, as the data has no column {column}'
            for term, column in self.lapsed.items()
            if term not in self.definitions and mentions(text, term)
        ]

    @field_validator("sources")
    @classmethod
    def _by_stable_names(cls, sources: list[str]) -> list[str]:
        return list(map(stable_name, sources))

    @field_validator("question")
    @classmethod
    def _has_words(cls, question: str) -> str:
        if not any(character.isalnum() for character in question):
            raise ValueError("it has no words")
        return question
