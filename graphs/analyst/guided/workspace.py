"""Opens the data that a run's state refers to."""

from dataclasses import dataclass

from scoregraph.graphs.analyst.catalogue import Catalogue, open_catalogue, relevance
from scoregraph.graphs.analyst.catalogue.question import QuestionState
from scoregraph.graphs.analyst.guided.english import ParsedQuestion, QuestionReader
from scoregraph.graphs.analyst.guided.state import ReadState


@dataclass(frozen=True)
class Workspace(Catalogue):
    """A catalogue, with a reader for questions about it."""

    reader: QuestionReader

    def parse(self, state: ReadState) -> ParsedQuestion:
        """Parses the state's question, with the choices that a model has made so far."""
        assert state.reading
        return self.reader.read(state.reading.text, state.reading.gaps)


def open_workspace(state: QuestionState) -> Workspace:
    """Like `open_catalogue`, but with exact statistics for the tables that it may need."""
    relevance.measure_for(state)
    found = open_catalogue(state)
    reader = QuestionReader(found.view, state.today, found.definitions, state.homes)
    return Workspace(found.dataset, found.view, found.definitions, found.descriptions, reader)
