"""Undoes a tree's finished writes, the latest first. Each undo is itself a write in the ledger."""

import asyncio
import inspect
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from scoregraph.core.base.storable import FORGOTTEN
from scoregraph.core.db.database import Database
from scoregraph.core.db.lease import has_died
from scoregraph.core.runtime.context import Context, current_context, runtime_of
from scoregraph.core.runtime.execution import Execution
from scoregraph.core.runtime.journal import Journal
from scoregraph.core.runtime.undoing import Part
from scoregraph.core.steps.limits import Limits
from scoregraph.core.steps.state import Usage
from scoregraph.tools.contract import Function, Tool, accepted, call_with, undoable
from scoregraph.tools.guard import checks, ledger, sharing
from scoregraph.tools.guard.approvals import Approval
from scoregraph.tools.guard.call import Call
from scoregraph.tools.guard.caller import Caller
from scoregraph.tools.guard.ledger import Entry
from scoregraph.tools.guard.writes import Write
from scoregraph.tools.results import Refusal, ToolResult
from scoregraph.tools.signature import Signature


async def undo_writes(database: Database, parts: list[Part]) -> list[tuple[str, dict[str, Any]]]:
    """An undo that fails doesn't stop those of earlier writes. Calling again tries it again."""
    by_run, report = {part.scope.run_id: part for part in parts}, []
    ending = [run_id for run_id, part in by_run.items() if part.ends]
    by_write: dict[str, list[Entry]] = defaultdict(list)
    for entry in await _settled_writes(database, by_run):
        by_write[entry.write].append(entry)
    made = {entry.key: entry for entry in await ledger.of_runs(database, [], list(by_write))}
    for key, entries in reversed(by_write.items()):
        write, part = made.get(key, entries[0]), by_run[entries[0].run_id]
        about = {"tool": write.tool, "arguments": entries[0].arguments}
        reason = None
        if not write.undone:
            with _as_caller(database, part, write.run_id) as caller:
                reason = await _undo(caller, write, entries, ending)
                await caller.record("undo", **about, undone=not reason, reason=reason)
        report.append((part.scope.run_id, {**about, "undone": not reason, "reason": reason}))
    return report


@contextmanager
def _as_caller(database: Database, part: Part, run_id: str) -> Iterator[Caller]:
    """An undo is entered under the run that made the write, so whoever undoes it finds it."""
    scope, execution = part.scope, Execution(Journal(is_loaded=True), "undo")
    execution.journal.add("failure", "undo", {"final": True})  # so a failed undo is tried again
    lease = scope.lease if run_id == scope.run_id else None
    with scope.activate():
        token = current_context.set(
            context := Context(scope, part.agent, "undo", Limits(), Usage())
        )
        try:
            step = runtime_of(context)
            yield Caller(database, run_id, scope.tenant, lease, step, execution, scope.settings)
        finally:
            current_context.reset(token)


async def _settled_writes(database: Database, parts: dict[str, Part]) -> list[Entry]:
    """The writes that the runs count on, once those that a cancel has caught midway have ended."""
    while True:
        entries = [
            entry
            for entry in await ledger.of_runs(database, list(parts))
            if entry.slot and entry.slot.startswith(parts[entry.run_id].prefixes)
            if entry.call_id != "undo" and entry.status != "failed"
        ]
        started = [e for e in entries if e.status == "started" and not e.result]
        if all(
            parts[entry.run_id].scope.lease or entry.seconds_left <= 0 or has_died(entry.process)
            for entry in started
        ):
            return entries
        await asyncio.sleep(0.1)


async def _undo(caller: Caller, entry: Entry, held: list[Entry], ending: list[str]) -> str | None:
    """Return why the write was not undone, or None if it was. `held` are the tree's entries."""
    if entry.status != "done":
        return "It is not known whether it happened."
    if not entry.undo:
        return "Its tool has no undo."
    if not (tool := undoable.get(entry.undo)):
        return "Its tool was not found. Define it at the top level of the agent's file, and resume."
    if FORGOTTEN in json.dumps([entry.arguments, entry.result]):
        return "Its arguments or its result have been forgotten."
    undo = _as_write(tool, entry)
    parameters = inspect.signature(_function_of(tool)).parameters
    if "***" in json.dumps(accepted(parameters, entry.arguments)):
        return "Its undo takes a secret, and secrets are not stored."
    if other := await sharing.release(caller, held, ending):
        return f"Run {other} counts on it."
    call = Call("undo", undo, {}, entry.arguments, entry.key, slot=f"undo/{entry.key}.1")
    try:
        result = await Write(checks.Rules(), caller, call).execute()
    except Refusal as refusal:
        result = ToolResult(tool=undo.name, arguments={}, error=refusal.failure)
    if isinstance(result, Approval):
        return f"It is not known whether its undo happened. Settle that as approval {result.id}."
    await sharing.settle(caller.database, held, is_undone=not result.error)
    return result.error.message if result.error else None


def _function_of(tool: Tool) -> Function:
    assert tool.undo
    return tool.undo.function if isinstance(tool.undo, Tool) else tool.undo


def _as_write(tool: Tool, entry: Entry) -> Tool:
    """The undo as a tool with its arguments bound. It needs no approval, and keeps its options."""

    def bound(function: Function) -> Function:
        async def call(idempotency_key: str) -> Any:
            return await call_with(tool, function, entry.arguments, idempotency_key, entry.result)

        return call

    own = tool.undo if isinstance(tool.undo, Tool) else None
    undo = Tool(bound(_function_of(tool)), Signature({}), f"undo_{tool.name}"[:64], "", "write")
    return replace(
        undo,
        once="call",
        timeout=(own or tool).timeout,
        failures=(own or tool).failures,
        idempotent=bool(own and own.idempotent),
        reconcile=bound(own.reconcile) if own and own.reconcile else None,
    )
