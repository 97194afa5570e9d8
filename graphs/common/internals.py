"""The internals that the analyst, reports and reflection still use. Add none.

No other module of `graphs` imports from `core`, or from `tools` but for `data` and `builtin`.
"""

from scoregraph.core.base.concurrency import call
from scoregraph.core.base.numerals import NUMERALS
from scoregraph.core.base.storable import storable
from scoregraph.core.db.database import Database, as_json
from scoregraph.core.memory.passages import sentences
from scoregraph.core.runtime.context import runtime_of
from scoregraph.core.runtime.scope import current_scope
from scoregraph.core.steps.state import dump_state

__all__ = [
    "NUMERALS",
    "Database",
    "as_json",
    "call",
    "dump_state",
    "input_file",
    "runtime_of",
    "sentences",
    "storable",
]


def input_file(name: str) -> str:
    """The path of a file that the run's input names; through the service, an upload. It blocks."""
    scope = current_scope.get()
    return str(scope.path(name)) if scope else name
