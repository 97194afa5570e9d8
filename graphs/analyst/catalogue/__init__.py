"""What the data holds: tables, links, measures, definitions, and what a model may see."""

from dataclasses import dataclass

from scoregraph.graphs.analyst.catalogue.glossary import read_glossary
from scoregraph.graphs.analyst.catalogue.question import QuestionState
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.tools.data.dataset import Dataset, open_dataset
from scoregraph.tools.data.source_names import input_file


@dataclass(frozen=True)
class Catalogue:
    """An open dataset, with its fields and links, and the team's meanings by term."""

    dataset: Dataset
    view: View
    definitions: dict[str, str]
    descriptions: dict[str, str]


def open_catalogue(state: QuestionState) -> Catalogue:
    """Opens the state's sources and glossary. Blocking, but cheap after a process's first call."""
    dataset = open_dataset(state.sources, state.options, state.trail.run_id)
    path = input_file(state.glossary) if state.glossary else None
    terms = read_glossary(path, state.options.encoding) | state.definitions
    profile = dataset.profile
    if state.links:  # the team's links take the place of those that were guessed
        stated = [(link.table, link.columns) for link in state.links]
        guessed = [link for link in profile.links if (link.table, link.columns) not in stated]
        profile = profile.model_copy(update={"links": [*state.links, *guessed]})
    return Catalogue(dataset, View(profile, dataset.values), terms, state.descriptions)
