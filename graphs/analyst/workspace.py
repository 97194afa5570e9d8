"""The open data behind a run's state."""

from dataclasses import dataclass

from scoregraph.core.context import current_scope
from scoregraph.graphs.analyst.glossary import read_glossary
from scoregraph.graphs.analyst.state import Inquiry
from scoregraph.graphs.analyst.view import View
from scoregraph.tools.data.dataset import Dataset, open_dataset


@dataclass(frozen=True)
class Workspace:
    dataset: Dataset
    view: View


def open_workspace(state: Inquiry) -> Workspace:
    """Blocks. Cheap after the first time in a process."""
    dataset = open_dataset(state.sources, state.options, state.trail.run_id)
    scope = current_scope.get()
    path = str(scope.path(state.glossary)) if scope and state.glossary else state.glossary
    glossary = read_glossary(path, state.options.encoding)
    return Workspace(dataset, View(dataset.profile, glossary))
