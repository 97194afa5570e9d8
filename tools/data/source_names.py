"""The names by which a run's input refers to its sources and files."""

from scoregraph.core.base.secrets import without_url_masks
from scoregraph.core.runtime.scope import current_scope


def stable_name(source: str) -> str:
    """A database is the same source whether or not its URL was given with a password."""
    return without_url_masks(source)


def input_file(name: str) -> str:
    """The path of a file that the run's input names; through the service, an upload. It blocks."""
    scope = current_scope.get()
    return str(scope.path(name)) if scope else name
