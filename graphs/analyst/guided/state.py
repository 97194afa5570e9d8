"""The state of the guided way."""

from scoregraph.graphs.analyst.catalogue.question import QuestionState
from scoregraph.graphs.analyst.guided.attempts import Attempt, best_attempt
from scoregraph.graphs.analyst.guided.english import Reading
from scoregraph.graphs.analyst.present.state import AnswerState
from scoregraph.graphs.reflection.state import ReflectionState


class ReadState(QuestionState):
    """The fields that the guided way and its query subgraph share."""

    no_model: str | None = None  # why the model could not be asked
    reading: Reading | None = None

    @property
    def was_corrected(self) -> bool:
        return any(example.fits for example in self.examples)


class QueryState(ReadState, ReflectionState):
    """The state of the query subgraph."""

    drafts: list[Attempt] = []  # type: ignore[assignment]

    @property
    def best(self) -> Attempt | None:
        return best_attempt(self.drafts)


class GuidedState(ReadState, AnswerState):
    term: str | None = None
    drafts: list[Attempt] = []
    restored: list[str] = []  # the labels of left-out rows that the question names
    whole_question: str | None = None  # a follow-up, as the model has rewritten it
    rewrite_doubt: str | None = None
    account: str = ""  # the explanation of a change, by group
    suggestions: list[str] = []

    @property
    def consults_model(self) -> bool:
        return not self.no_model and not self.was_corrected

    @property
    def lacking(self) -> str | None:
        """What the data lacks. A saved correction overrules this: the user may see further."""
        found = [self.reading.missing if self.reading else None, *(d.lack for d in self.drafts)]
        return None if self.was_corrected else next(filter(None, found), None)

    @property
    def best(self) -> Attempt | None:
        return None if self.refusal else best_attempt(self.drafts)
