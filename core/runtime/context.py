"""The context that a step's action receives besides the state."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from datetime import date, datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, cast

from langgraph.config import get_stream_writer
from pydantic_core import to_jsonable_python
from typing_extensions import TypeVar

from scoregraph.core.base.concurrency import Done, in_thread
from scoregraph.core.base.errors import InputError, WiringError
from scoregraph.core.base.storable import storable
from scoregraph.core.models.model import Model
from scoregraph.core.runtime import timers, waits
from scoregraph.core.runtime.scope import Scope
from scoregraph.core.runtime.step_runtime import StepRuntime
from scoregraph.core.steps.limits import Limits
from scoregraph.core.steps.state import Usage

if TYPE_CHECKING:
    from scoregraph.core.memory.store import Memory

_MAX_FILE_CHARACTERS = 1_000_000
_REPORTS = {  # the fields that each kind of event needs
    "plan": {"subgoals"},
    "reflection": {"subgoal", "verdict"},
    "replan": {"subgoal", "cause", "reason", "change", "kept_going"},
    "vote": {"tally"},
    "draft": {"text", "by", "round", "score", "comments"},
    "recall": {"memories"},
    "offer": {"tools"},
}
current_context: ContextVar["Context[Any] | None"] = ContextVar("context", default=None)
Deps = TypeVar("Deps", default=Any)


class Context(Generic[Deps]):
    """An action's optional second argument, which gives it the run's models, memory and log.

    Annotate it as `Context[Services]` to give `deps` a type.

    Attributes:
        run_id: The run's id.
        thread: The run's thread.
        tenant: The run's tenant.
        user: The run's user, or None.
        settings: The run's settings.
    """

    def __init__(self, scope: Scope, agent: str, step: str, limits: Limits, usage: Usage) -> None:
        outer = current_context.get()
        parent = runtime_of(outer) if outer else None
        self._runtime, self._scope = StepRuntime(scope, agent, step, limits, usage, parent), scope
        self.run_id = scope.run_id
        self.thread, self.tenant, self.user = scope.thread or scope.run_id, scope.tenant, scope.user
        self.settings = scope.settings

    @property
    def deps(self) -> Deps:
        """The object passed as `deps=`, or made by the agent's `deps`. It is never stored."""
        return cast(Deps, self._scope.objects.deps)

    @cached_property
    def model(self) -> Model:
        """The model named by the `model` setting."""
        return Model(self._runtime, strong=False)

    @cached_property
    def strong_model(self) -> Model:
        """The model named by the `strong_model` setting. By default, the same as `model`."""
        return Model(self._runtime, strong=True)

    @property
    def memory(self) -> "Memory":
        """The long-term memory of this run's tenant and user."""
        from scoregraph.core.memory.store import RunMemory

        return RunMemory(self.run_id, self.tenant, self.user, self.settings)

    def model_named(self, name: str) -> Model:
        """Return a model by its name.

        Args:
            name: A name as in the `model` setting.

        Returns:
            The model, with the same fallbacks as `model`.
        """
        return Model(self._runtime, strong=False, name=name)

    @property
    def may_approve(self) -> bool:
        """False if the run was started through the service by a key that may not approve."""
        return self._scope.origin.get("role", "admin") in ("approver", "admin")

    @property
    def on_behalf(self) -> bool:
        """Whether someone else wrote the run's input, so that it is not its user's own words."""
        return "on_behalf" in self._scope.origin

    @property
    def is_stored(self) -> bool:
        """Whether the run is stored. One of a graph compiled with no checkpointer is not."""
        return self._scope.lease is not None

    @property
    def is_retry(self) -> bool:
        """Whether this step failed before, and its run has been resumed."""
        return self._runtime.is_retry

    @property
    def folder(self) -> str | None:
        """The folder whose files the run may use, as given by `folder=` or `--folder`."""
        return self._scope.folder

    @property
    def file_name(self) -> str:
        """The run's id, escaped for use in a file's name, since a user may have chosen it."""
        return self._runtime.file_name

    def answer_stream(self) -> Callable[[str], None] | None:
        """Return a function that shows an answer as it is written, or None if nobody listens.

        Call it with the whole text so far, or pass it as `on_text` to `Model.chat`.
        """
        return self._runtime.answer_stream()

    async def keep_file(self, name: str, path: Path) -> None:
        """Store a file that the run has made, so that the service's callers can fetch it.

        Args:
            name: The name to fetch it by, without its suffix.
            path: The file.
        """
        await self._runtime.keep_file(name, path)

    async def match(self, text: str, candidates: Sequence[str]) -> list[float]:
        """Score how well each candidate fits a text, by embeddings and keywords.

        No language model is called.

        Args:
            text: The text to match.
            candidates: The texts to compare with it.

        Returns:
            A score from 0 to 1 for each candidate, in the same order.
        """
        from scoregraph.core.memory.matching import match

        return await match(text, candidates, self.settings)

    async def read_text(self, name: str) -> str:
        """Read a UTF-8 file that the run's input names.

        Args:
            name: The file's path or, in a run started through the service, the name of an upload.

        Returns:
            The file's text.

        Raises:
            InputError: If the file can't be read, is not UTF-8, or has over a million characters.
        """

        def read() -> str:
            with self._scope.path(name).open(encoding="utf-8-sig") as file:
                return file.read(_MAX_FILE_CHARACTERS + 1)

        try:
            text = await in_thread(read)
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else "It is not UTF-8 text"
            raise InputError(f"{name} can't be read. {cause}.") from None
        if len(text) > _MAX_FILE_CHARACTERS:
            raise InputError(f"{name} has over {_MAX_FILE_CHARACTERS:,} characters.")
        return text

    def note(self, message: str, **data: Any) -> Done:
        """Add a `note` event to the run's audit log and its stream, from a sync or async action.

        Args:
            message: The note's text.
            **data: More fields for the event's `data`, such as a step's progress.

        Returns:
            Something that can be awaited. The note is logged whether or not it is.
        """
        fields = to_jsonable_python(data, fallback=str)
        self._runtime.record_from_any_thread("note", note := {**fields, "message": message})
        with suppress(RuntimeError, KeyError):  # outside the graph, as in a tool
            get_stream_writer()(storable(note))
        return Done()

    async def record(self, kind: str, **data: Any) -> None:
        """Add an event that `explain` and the console draw, such as a plan. For text, use `note`.

        Args:
            kind: `plan`, `reflection`, `replan`, `vote`, `draft`, `recall` or `offer`.
            **data: The event's fields, as JSON data.

        Raises:
            WiringError: If the kind is unknown, or one of its fields is missing.
        """
        if kind not in _REPORTS:
            raise WiringError(f"An event's kind is one of {', '.join(_REPORTS)}, not {kind!r}.")
        if missing := sorted(_REPORTS[kind] - data.keys()):
            raise WiringError(f"A {kind} event needs {', '.join(missing)}.")
        await self._runtime.record(kind, **data)

    async def sleep_until(self, moment: datetime | date | timedelta) -> None:
        """Pause the run until a moment. It waits with the kind `timer`, and holds no process.

        The step then runs again from its top, and keeps the moment that it first gave.

        Args:
            moment: A time, a date, or a duration from now. A time with no zone is local.
        """
        await timers.sleep_until(self._runtime, moment)

    async def ask(self, question: Any, *, until: datetime | date | timedelta | None = None) -> Any:
        """Pause the run until a person answers a question, or a deadline passes.

        The step then runs again from its top. An answer goes only to the question that it was given
        for, so a question whose words have changed by then is asked anew.

        Args:
            question: Text, or any JSON data.
            until: The deadline, as for `sleep_until`. By default there is none.

        Returns:
            The answer, or None if none came in time.
        """
        return await waits.ask(self._runtime, question, until)

    async def receive(self, name: str, *, until: datetime | date | timedelta | None = None) -> Any:
        """Pause the run until it is sent a signal of this name, or a deadline passes.

        A signal that came earlier is taken at once. Each call takes one, the oldest first.

        Args:
            name: The signal's name, as given to `scoregraph.signal`.
            until: The deadline, as for `sleep_until`. By default there is none.

        Returns:
            The signal's value, or None if none came in time.
        """
        return await waits.receive(self._runtime, name, until)


def runtime_of(context: Context) -> StepRuntime:
    """Return a context's runtime. Not a method, to keep it out of the public API."""
    return context._runtime  # noqa: SLF001
