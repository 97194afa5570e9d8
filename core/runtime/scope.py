"""The scope: which run the current code belongs to."""

import functools
import getpass
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from scoregraph.core.base.concurrency import blocking
from scoregraph.core.base.config import Settings, cached_settings
from scoregraph.core.base.errors import InputError, WiringError
from scoregraph.core.base.placeholders import Finder, redacted
from scoregraph.core.base.secrets import Holder, held_by
from scoregraph.core.base.storable import storable
from scoregraph.core.db import audit
from scoregraph.core.db.database import connect
from scoregraph.core.db.files import Files
from scoregraph.core.db.lease import Lease
from scoregraph.core.memory.entry import current_run
from scoregraph.core.plugins.base import PluginLike, private_finders
from scoregraph.core.plugins.loading import load_plugins
from scoregraph.core.runtime.journal import Journal, Kind
from scoregraph.core.steps.state import State
from scoregraph.core.steps.tunables import using

Listener = Callable[[audit.Event], None]
# The parts of events that tools and people have supplied. Who decided, and why, stays readable.
_SUPPLIED = frozenset({"arguments", "edited", "value", "answer", "error"})


def check_model(model: Any) -> Any:
    if not (isinstance(model, str) or hasattr(model, "ainvoke")):
        raise WiringError(
            f"A model is a name or a LangChain chat model, and not a {type(model).__name__}."
        )
    return model


@dataclass(frozen=True)
class RunObjects:
    """What a program passes to a run that can't be stored."""

    deps: Any = None
    model: Any = None  # a LangChain chat model

    def __post_init__(self) -> None:
        if self.model is not None:
            check_model(self.model)

    @property
    def names(self) -> list[str]:
        return [name for name, value in vars(self).items() if value is not None]


NO_OBJECTS = RunObjects()


@dataclass(frozen=True)
class Scope:
    """The run that the current code belongs to. Without a lease, nothing is stored."""

    run_id: str
    settings: Settings
    lease: Lease | None = None
    listener: Listener | None = None
    tenant: str = "default"
    tools: tuple[Any, ...] = ()  # the tools passed to the run
    origin: dict[str, Any] = field(default_factory=dict)  # the same as `Run.origin`
    on_text: Callable[[str], None] | None = None  # called with an answer's text as it streams
    thread: str | None = None
    user: str | None = None
    hosted: State | None = None  # the outermost agent's state, when another program drives it
    journal: Journal = field(default_factory=Journal)
    objects: RunObjects = NO_OBJECTS
    plugins: Sequence[PluginLike] = ()  # the agent's own, besides those of the settings

    @property
    def folder(self) -> str | None:
        """The folder whose files the run may use."""
        return self.origin.get("files")

    @property
    def from_service(self) -> bool:
        """Whether the run was started through the service, where input may name only uploads."""
        return "role" in self.origin

    @property
    def holder(self) -> Holder:
        """Who may use the passwords that the run's text has held."""
        return Holder(self.tenant, self.user, self.thread or self.run_id)

    @functools.cached_property
    def private_finders(self) -> list[Finder]:
        """The `private` hooks of the run's plugins."""
        return private_finders(load_plugins([*self.settings.plugins, *self.plugins]))

    def redacted(self, value: Any) -> Any:
        """Return plain data as it may be logged or streamed."""
        for finder in self.private_finders:
            value = redacted(value, finder)
        return value

    def path(self, name: str) -> Path:
        """Return the local path of a file that the run's input names. This blocks."""
        if not self.from_service:
            return Path(name).expanduser()
        # State may hold the path of a copy that was made on another machine.
        if not (upload := re.fullmatch(r"(?:/.*/upload-[0-9a-f]{32}/)?([^/\\]+)", name)):
            raise InputError("Only an uploaded file can be named here, and by its name alone.")
        return blocking(self._upload(upload[1]))

    async def keep(self, name: str, path: Path) -> None:
        """Store a file that a service run produced, so that callers can get it from any machine."""
        if self.from_service:
            await Files(await connect(self.settings), self.tenant, self.run_id).keep(
                name + path.suffix, path
            )

    async def _upload(self, name: str) -> Path:
        uploads = Files(await connect(self.settings), self.tenant, user=self.user)
        return await uploads.local_copy(name, self.settings.home / "uploads")

    @contextmanager
    def activate(self) -> Iterator["Scope"]:
        """Make this the current scope inside the block."""
        token, run = current_scope.set(self), current_run.set(self.run_id if self.lease else None)
        try:
            with held_by(self.holder), using(self.origin.get("tuned", {}).get("values", {})):
                yield self
        finally:
            current_scope.reset(token)
            current_run.reset(run)

    def remember(self, kind: Kind, slot: str, data: dict[str, Any] | None = None) -> None:
        """Add an entry to the journal, if the run is stored."""
        if self.lease:
            self.journal.add(kind, slot, data)

    async def record(self, kind: str, agent: str, step: str | None, **data: Any) -> None:
        """Add an event to the audit log, and pass it to the listener."""
        self.record_now(kind, agent, step, data)

    def record_now(self, kind: str, agent: str, step: str | None, data: dict[str, Any]) -> None:
        """Like `record`, for code on the run's loop that can't await."""
        if not (self.lease or self.listener):
            return
        # A step's end is logged even if it was a plugin that failed.
        if kind != "step" and (supplied := _SUPPLIED & data.keys()):
            data = data | {key: self.redacted(data[key]) for key in supplied}
        event: dict[str, Any] = {"run_id": self.run_id, "at": datetime.now(UTC), "kind": kind}
        event |= {"agent": agent, "step": step, "data": data}
        if self.lease:
            self.lease.buffer(("events", {"key": self.lease.new_key(), **event}))
        if self.listener:
            self.listener(audit.Event(**storable(event)))


current_scope: ContextVar[Scope | None] = ContextVar("scope", default=None)


def resolve_settings(settings: Settings | None) -> Settings:
    """Return `settings` if given, else the current run's, else the environment's."""
    scope = current_scope.get()
    return settings or (scope.settings if scope else cached_settings())


def acting_user(named: str | None) -> str:
    """Who to log for a decision: a service run's key holder, else `named`, else the login."""
    scope = current_scope.get()
    try:
        return (scope.origin.get("by") if scope else None) or named or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
