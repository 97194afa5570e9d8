"""The internals that shipped agents may use, besides `prompts`, `tools.data` and `tools.builtin`.

No other module of `graphs` imports from `core` or from the rest of `tools`.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from scoregraph.core.base.concurrency import call, in_thread
from scoregraph.core.base.errors import (
    LimitReached,
    LostRun,
    SetupError,
    describe,
)
from scoregraph.core.base.identifiers import find_identifiers
from scoregraph.core.base.numerals import NUMERALS
from scoregraph.core.base.placeholders import PLACEHOLDER, Placeholders
from scoregraph.core.base.storable import storable
from scoregraph.core.base.terminal import safe
from scoregraph.core.db.database import Database, as_json
from scoregraph.core.memory.entry import Kind
from scoregraph.core.memory.passages import sentences
from scoregraph.core.memory.terms import terms
from scoregraph.core.models.model import Model
from scoregraph.core.models.reply import Reply, ToolsUnsupported
from scoregraph.core.runtime import context as contexts
from scoregraph.core.runtime.context import Context
from scoregraph.core.runtime.scope import current_scope
from scoregraph.core.steps.state import dump_state
from scoregraph.tools.contract import Tool
from scoregraph.tools.guard import run_calls
from scoregraph.tools.shorten import shorten

__all__ = [
    "NUMERALS",
    "PLACEHOLDER",
    "AgentRuntime",
    "Database",
    "LimitReached",
    "LostRun",
    "Model",
    "Placeholders",
    "Reply",
    "SetupError",
    "Tool",
    "ToolsUnsupported",
    "as_json",
    "call",
    "describe",
    "dump_state",
    "find_identifiers",
    "has_memory",
    "in_thread",
    "input_file",
    "run_calls",
    "runtime_of",
    "safe",
    "sentences",
    "shorten",
    "storable",
    "terms",
]


class AgentRuntime(Protocol):
    """What a shipped agent's step needs from the runtime, beyond the public Context."""

    @property
    def database(self) -> Database | None:
        """The run's database, or None if the run is not stored."""

    @property
    def folder(self) -> str | None:
        """The folder whose files the run may use."""

    @property
    def file_name(self) -> str:
        """The run's id as a safe file name."""

    @property
    def is_retry(self) -> bool:
        """Whether this step failed before, and its run has been resumed."""

    def answer_stream(self) -> Callable[[str], None] | None:
        """Return the receiver of an answer's text so far, or None if nobody listens."""

    async def record(self, kind: str, **data: Any) -> None:
        """Add an event to the audit log."""

    async def keep_file(self, name: str, path: Path) -> None:
        """Store a file that the run made, so that the service's callers can fetch it."""


def runtime_of(context: Context) -> AgentRuntime:
    """The runtime of the step that was given `context`."""
    return contexts.runtime_of(context)


def input_file(name: str) -> str:
    """The path of a file that the run's input names; through the service, an upload. It blocks."""
    scope = current_scope.get()
    return str(scope.path(name)) if scope else name


async def has_memory(context: Context, kinds: Sequence[Kind]) -> bool:
    """Whether the run's user has an active memory of one of these kinds."""
    return await context.memory.has_any(kinds)
