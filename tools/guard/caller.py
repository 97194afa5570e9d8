"""The run that makes a tool call."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from scoregraph.core.base import tracing
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import WiringError
from scoregraph.core.base.storable import storable
from scoregraph.core.db import audit, batch, branching, runs
from scoregraph.core.db.checkpoints import hosted_checkpoint
from scoregraph.core.db.database import Database, Row, Statement, connect
from scoregraph.core.db.lease import Lease
from scoregraph.core.memory.entry import owner_of
from scoregraph.core.runtime.context import current_context, runtime_of
from scoregraph.core.runtime.execution import (
    Execution,
    current_execution,
    graph_task,
    node_execution,
)
from scoregraph.core.runtime.journal import Kind
from scoregraph.core.runtime.step_runtime import StepRuntime
from scoregraph.tools.results import ToolResult

_TOOL_FAILURES = ("timeout", "unavailable", "refused", "error", "postcondition")


@dataclass(frozen=True)
class Caller:
    """The run that makes a call. It has no `lease` if the user's own program drives it."""

    database: Database
    run_id: str
    tenant: str
    lease: Lease | None
    step: StepRuntime | None
    execution: Execution
    settings: Settings

    @property
    def is_script(self) -> bool:
        """Whether the call is made outside any graph, where there is no step to replay."""
        return not self.execution.key

    @property
    def user(self) -> str | None:
        return self.step.scope.user if self.step else None

    @property
    def heir(self) -> str:
        """The run whose inherited writes this one has: a fork that it works for, or itself."""
        return str((self.step.scope.origin if self.step else {}).get("inherits", self.run_id))

    async def write(self, *statements: Statement) -> list[Row]:
        """Run one transaction. Raises LostRun if the run has another owner."""
        return await (self.lease.write if self.lease else self.database.transact)(*statements)

    async def record_statistics(self, result: ToolResult, seconds: float) -> None:
        """Add the call to its tool's statistics, unless the tool didn't cause the outcome."""
        if result.note or (result.error and result.error.kind not in _TOOL_FAILURES):
            return
        owner = owner_of(self.tenant, self.user)
        row = {"key": uuid.uuid4(), "owner": owner, "tool": result.tool, "ok": not result.error}
        rows: batch.Rows = [("tool_calls", {**row, "seconds": seconds})]
        if self.lease:
            self.lease.buffer(*rows)
        else:
            await self.write(batch.store_statement(batch.encoded(rows)))

    def span(self, tool: str, call_id: str) -> tracing.Opened:
        return tracing.tool_span(self.settings, self.run_id, tool, call_id)

    def remember(self, kind: Kind, slot: str, data: dict[str, Any]) -> None:
        """Add an entry to the journal. With no lease, it is stored with the next event."""
        if not self.is_script:
            self.execution.journal.add(kind, slot, data)

    async def record(self, kind: str, **data: Any) -> None:
        if self.step:
            await self.step.record(kind, **data)
        if not self.lease:
            journal = self.execution.journal
            entries, journal.unsaved = batch.encoded(journal.unsaved), []
            event = audit.Event(run_id=self.run_id, kind=kind, agent="guard", data=storable(data))
            await self.write(*[batch.store_statement(entries)] * bool(entries), audit.insert(event))


async def find_caller(
    run_id: str | None,
    tenant: str,
    settings: Settings | None,
    outside: Callable[[str], Execution],
) -> Caller:
    """Return the run in progress, or else an external one. `outside(run_id)` is for a script."""
    context, execution = current_context.get(), current_execution.get()
    step = runtime_of(context) if context else None
    if step and not execution:  # a node of a plain graph that we drive
        execution = node_execution(step.run_id)
    if step and execution:
        scope = step.scope
        if lease := scope.lease:
            owner = scope.run_id, scope.tenant, lease
            return Caller(lease.database, *owner, step, execution, scope.settings)
        run_id, settings = scope.run_id, settings or scope.settings
    if not (run_id := run_id or graph_task()):
        raise WiringError("Outside a graph, a guarded call needs run_id=, to recognise a repeat.")
    database = await connect(settings := settings or await in_thread(Settings))
    place = hosted_checkpoint(database)
    await runs.register_external(database, run_id, tenant, place and place[1])
    if place:
        await branching.inherit_in_node(database, run_id, *place)
    execution = (execution if step else node_execution(run_id)) or outside(run_id)
    await execution.journal.load(database, run_id)
    return Caller(database, run_id, tenant, None, step, execution, settings)
