"""An answer and the results behind it: the part of the analyst's state that every way writes."""

from typing import Any

from pydantic import BaseModel

from scoregraph.graphs.analyst.catalogue.periods import Period
from scoregraph.graphs.analyst.catalogue.question import QuestionState
from scoregraph.tools.data.profile import Doubt, Result

FRACTION = "fraction"  # the unit of a share, which is shown as a percentage
QUERY = "run_sql"
KEPT_ROWS = 100  # of a result that is not the answer's own
MAX_HISTORY = 5


class Evidence(Result):
    """A numbered result: a query's rows or, with a `method`, a statistic over them."""

    number: int = 1
    tool: str = QUERY
    sql: str = ""
    method: str = ""
    row_count: int = 0
    units: list[str] = []
    facts: dict[str, Any] = {}  # figures that stand beside the rows
    constants: list[int] = []  # the columns that the query states, and doesn't compute
    warnings: list[str] = []
    flaws: list[str] = []  # the warnings that put any answer from it in doubt
    partial_rows: list[int] = []  # those for a period that the data covers only in part
    private: list[str | None] = []  # for each column, the kind of private value that it shows
    written: str = ""  # the query as the model wrote it, with its placeholders

    @property
    def has_rows(self) -> bool:
        return any(cell is not None for row in self.rows for cell in row)

    def unit(self, column: int) -> str:
        return self.units[column] if column < len(self.units) else ""

    def shortened(self, count: int = KEPT_ROWS) -> "Evidence":
        is_cut = self.truncated or len(self.rows) > count
        return self.model_copy(update={"rows": self.rows[:count], "truncated": is_cut})


class Figure(BaseModel):
    """A figure at `start` in a text, and the numbers of the results that it comes from."""

    text: str
    start: int
    queries: list[int]


class Turn(BaseModel):
    """An earlier question on the thread. `alone` is its standalone form.

    `said` is a model's answer with its `placeholders`. It is empty if the turn was cut short.
    """

    question: str
    alone: str = ""
    periods: list[Period] = []
    sql: str = ""
    results: list[Evidence] = []
    said: str = ""
    placeholders: dict[str, Any] = {}
    correction: str = ""  # the question of the saved query that it followed

    @property
    def full_question(self) -> str:
        """The standalone question with its periods, which some stored turns hold separately."""
        text = self.alone or self.question
        return " ".join([text, *(p.phrase for p in self.periods if p.phrase not in text)])


class ChartRequest(BaseModel):
    """A Vega-Lite specification, for the result of that number or for its own `rows`."""

    spec: dict[str, Any]
    result: int = 0
    rows: Result | None = None


class AnswerState(QuestionState):
    """`text` is the answer alone, and `answer` adds its doubts and its method."""

    chart_path: str | None = None
    history: list[Turn] = []

    results: list[Evidence] = []
    main: int | None = None  # the number of the result that holds the answer
    text: str = ""
    method: str = ""
    followed: list[str] = []  # a sentence for each definition, rule and saved query that it used
    answer: str | None = None
    figures: list[Figure] = []
    doubts: list[str] = []
    file_doubts: list[Doubt] = []  # those that change this answer
    notes: list[str] = []
    clarification: dict[str, Any] | None = None
    chart_request: ChartRequest | None = None
    chart: str | None = None

    @property
    def refusal(self) -> Doubt | None:
        """What must be settled about the file before this question can be answered."""
        return next((doubt for doubt in self.file_doubts if doubt.blocks), None)

    @property
    def evidence(self) -> list[Evidence]:
        """The results of earlier turns, followed by this turn's."""
        return [*(result for turn in self.history for result in turn.results), *self.results]

    def result(self, number: int | None) -> Evidence | None:
        return next((each for each in reversed(self.evidence) if each.number == number), None)
