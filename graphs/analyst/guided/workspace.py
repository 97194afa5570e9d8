"""Opens the data that a run's state refers to."""

from dataclasses import dataclass

from scoregraph.graphs.analyst.catalogue.glossary import read_glossary
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.guided.english.reader import ParsedQuestion, QuestionReader
from scoregraph.graphs.analyst.state import QuestionState
from scoregraph.graphs.common.internals import input_file
from scoregraph.tools.data.dataset import Dataset, open_dataset


@dataclass(frozen=True)
class Workspace:
    """An open dataset, with its semantic view and a reader for questions about it."""

    dataset: Dataset
    view: View
    reader: QuestionReader

    def parse(self, state: QuestionState) -> ParsedQuestion:
        """Parses the state's question, with the choices that a model has made so far."""
        assert state.reading
        return self.reader.read(state.reading.text, state.reading.gaps)


def open_workspace(state: QuestionState) -> Workspace:
    """Opens the state's sources and glossary. Blocking, but cheap after a process's first call."""
    dataset = open_dataset(state.sources, state.options, state.trail.run_id)
    path = input_file(state.glossary) if state.glossary else None
    terms = read_glossary(path, state.options.encoding) | state.definitions
    view = View(dataset.profile, dataset.values)
    return Workspace(dataset, view, QuestionReader(view, state.today, terms))
