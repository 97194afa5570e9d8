"""What code understood of a question. It narrows what a model may write, and checks the result."""

from typing import Literal

from pydantic import BaseModel

from scoregraph.graphs.analyst.question.periods import Period


class Phrase(BaseModel):
    """The words from `start` up to `end` of the reading's `words`."""

    start: int
    end: int


class Mention(Phrase):
    """Words that name one of `fields`, or a `table`."""

    fields: list[str] = []
    table: str | None = None
    exact: bool = True
    whole: bool = False  # all of the name is there, even if it is also a common word

    @property
    def is_only_table(self) -> bool:
        return self.table is not None and self.exact


class Value(Phrase):
    """Words that name a cell value. `places` has its spelling, or LIKE pattern, in each field."""

    text: str
    places: dict[str, str]
    partial: bool = False
    negated: bool = False


class Extreme(BaseModel):
    """A superlative. With no `fields`, it is about a count."""

    start: int
    descending: bool
    fields: list[str] = []


class Bound(Phrase):
    """A comparison with a number, or with an average. With no `fields`, it bounds a count.

    With `against`, it is with that aggregate of other rows, or with the row `at` an extreme.
    """

    operator: str
    numbers: list[str] = []
    fields: list[str] = []
    aggregate: str | None = None
    against: str | None = None
    at: Extreme | None = None


class Computation(BaseModel):
    """An aggregate of one of `fields`. A count with no fields is of rows."""

    function: str
    fields: list[str]


class Reading(BaseModel):
    words: list[str]
    language: Literal["en", "zh"] = "en"
    periods: list[Period] = []
    dated: str | None = None
    tables: list[str] = []
    mentions: list[Mention] = []
    values: list[Value] = []
    bounds: list[Bound] = []
    operations: list[str] = []
    measures: list[str] = []
    measured: dict[str, list[str]] = {}  # for each function, the fields that it was said of
    counted: Mention | None = None
    subject: Mention | None = None
    groups: list[Mention] = []
    shown: list[Mention] = []
    computations: list[Computation] = []
    extremes: list[Extreme] = []
    ranked: bool = False
    top: int | None = None
    sort: list[str] = []
    descending: bool | None = None
    lacking: str | None = None
    both: bool = False
    but_not: bool = False
    through: list[str] = []  # where two columns link to one table, those that are meant
    having: str | None = None  # a table in which there has to be a row
    gap: bool = False
    inner_from: int | None = None  # conditions from this word on pick the rows to compare with
    ambiguous: list[tuple[str, str]] = []  # two fields that one word fits equally
    unknown: list[str] = []
    missing: str | None = None

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def fields(self) -> list[str]:
        """Every field that the question may be about."""
        mentions = [*self.groups, *self.shown, *self.mentions]
        names = [name for mention in mentions for name in mention.fields]
        names += [name for value in self.values for name in value.places]
        for parts in (self.bounds, self.extremes, self.computations):
            names += [name for part in parts for name in part.fields]
        return list(dict.fromkeys([*names, *self.measures, *self.sort]))
