"""The runtime state of a running step: its audit log, its budget and its timeouts."""

import asyncio
import functools
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from scoregraph.core.base.errors import LimitReached
from scoregraph.core.base.placeholders import Finder
from scoregraph.core.base.run_files import file_name
from scoregraph.core.db.database import Database
from scoregraph.core.runtime.execution import current_execution
from scoregraph.core.runtime.scope import Scope
from scoregraph.core.runtime.tokens import TokenStream
from scoregraph.core.runtime.tool_state import ToolState
from scoregraph.core.steps.limits import Limits
from scoregraph.core.steps.state import Usage


class StepRuntime:
    """One running step. If its agent is a subgraph, `parent` is the enclosing step."""

    def __init__(
        self,
        scope: Scope,
        agent: str,
        step: str,
        limits: Limits,
        usage: Usage,
        parent: "StepRuntime | None" = None,
    ) -> None:
        self.scope, self.agent, self.step, self.parent = scope, agent, step, parent
        self.run_id, self.settings = scope.run_id, scope.settings
        self.limits, self.usage = limits, usage
        self.loop, self._thread = asyncio.get_running_loop(), threading.get_ident()
        self.timeouts: list[asyncio.Timeout] = []
        self.tool_state: ToolState | None = None
        self.paused_seconds = 0.0  # these count against no limit

    @property
    def database(self) -> Database | None:
        return self.scope.lease.database if self.scope.lease else None

    @property
    def folder(self) -> str | None:
        return self.scope.folder

    @property
    def chat_model(self) -> Any:
        return self.scope.objects.model

    def private_finders(self) -> list[Finder]:
        """The `private` hooks of the run's plugins."""
        return self.scope.private_finders

    def token_stream(self) -> Callable[[str], None] | None:
        """Return the receiver of one reply's text so far, or None if nobody listens."""
        stream = TokenStream(self.run_id, self.agent, self.step)
        return self._redacting(stream if stream.has_listeners else None)

    def answer_stream(self) -> Callable[[str], None] | None:
        """Like `token_stream`, for text that is the run's answer. A terminal shows that too."""
        return self.token_stream() or self._redacting(self.scope.on_text)

    def _redacting(self, receiver: Callable[[str], None] | None) -> Callable[[str], None] | None:
        return (lambda text: receiver(self.scope.redacted(text))) if receiver else None

    async def keep_file(self, name: str, path: Path) -> None:
        await self.scope.keep(name, path)

    @property
    def file_name(self) -> str:
        return file_name(self.run_id)

    async def record(self, kind: str, **data: Any) -> None:
        if kind == "model" and data.get("slot"):  # a reply, which the step may need again
            reply = {
                name: value for name, value in data.items() if name not in ("prompt", "schema")
            }
            self.scope.remember("model", data["slot"], reply)
        await self.scope.record(kind, self.agent, self.step, **data)

    async def record_retry(self, model: str, why: str) -> None:
        """Log a model's retry."""
        self.record_from_any_thread("retry", {"model": model, "error": why})

    def record_from_any_thread(self, kind: str, data: dict[str, Any]) -> None:
        record = functools.partial(self.scope.record_now, kind, self.agent, self.step, data)
        if threading.get_ident() == self._thread:
            record()
        else:
            with suppress(RuntimeError):  # a thread that outlived its run's loop
                self.loop.call_soon_threadsafe(record)

    @property
    def is_retry(self) -> bool:
        """Whether this step failed before, and its run has been resumed."""
        execution = current_execution.get()
        return bool(execution and execution.journal.has_failed(execution.key))

    def replay_reply(self, prompt: Any, digest: str) -> tuple[str | None, dict[str, Any] | None]:
        """Return a model request's slot, and its reply if an earlier attempt made it."""
        if not (execution := current_execution.get()):
            return None, None
        slot = execution.next_slot("model", digest)
        return slot, execution.journal.result(slot)

    def with_ancestors(self) -> Iterator["StepRuntime"]:
        """Yield this step and each enclosing step."""
        yield self
        if self.parent:
            yield from self.parent.with_ancestors()

    def check_budget(self) -> None:
        for step in self.with_ancestors():
            if reason := step.limits.before_model_call(step.usage):
                raise LimitReached(reason)

    def spend(self, usage: Usage) -> None:
        for step in self.with_ancestors():
            step.usage.add(usage)

    @contextmanager
    def timeouts_paused(self) -> Iterator[None]:
        """Pause the step's timeout and the run's time limit, as for a first-time download."""
        began = time.monotonic()
        deadlines = [
            (step.loop, timeout, when)
            for step in self.with_ancestors()
            for timeout in step.timeouts
            if (when := timeout.when()) is not None
        ]
        for loop, timeout, _ in deadlines:
            loop.call_soon_threadsafe(timeout.reschedule, None)
        try:
            yield
        finally:
            took = time.monotonic() - began
            for step in self.with_ancestors():
                step.paused_seconds += took
            for loop, timeout, when in deadlines:
                loop.call_soon_threadsafe(_reschedule, timeout, when + took)


def _reschedule(timeout: asyncio.Timeout, when: float) -> None:
    with suppress(RuntimeError):  # the step has ended meanwhile
        timeout.reschedule(when)
