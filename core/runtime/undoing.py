"""Works out which writes of a run's tree to undo. The guard, a layer above, undoes them."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.errors import ScoregraphError
from scoregraph.core.db import endings
from scoregraph.core.db.database import Database
from scoregraph.core.db.runs import Run
from scoregraph.core.runtime.scope import Scope
from scoregraph.core.runtime.spec import AgentSpec

Report = list[dict[str, Any]]


@dataclass(frozen=True)
class Part:
    """A run's writes whose slots start with one of `prefixes`. If it `ends`, it can't go on."""

    scope: Scope
    agent: str
    prefixes: tuple[str, ...] = ("",)
    ends: bool = True


# The layers above add these when they are imported. The first undoes writes, and gives each one's
# run and its entry for a report. The second imports a stored run's agent, and with it its tools.
undoers: list[Callable[[Database, list[Part]], Awaitable[list[tuple[str, dict[str, Any]]]]]] = []
agent_loaders: list[Callable[[Run], AgentSpec[Any]]] = []


async def undo_tree(scope: Scope, database: Database) -> Report:
    """Undo the writes of an ended run and its children, and return an entry for each, latest first.

    A run's writes are undone if its agent has `undo_on_failure`, or one that it works for has.
    """
    tree = await endings.tree(database, scope.run_id)
    parents, whole, parts = {run.run_id: run.parent for run in tree}, set[str](), list[Part]()
    for run in tree:
        is_own = run.run_id == scope.run_id
        has_ended = is_own or run.status in ("failed", "cancelled")
        if (has_ended and "undo" in run.origin) or run.parent in whole:
            whole.add(run.run_id)
        elif not (has_ended and run.undo_within):
            continue
        prefixes = ("",) if run.run_id in whole else tuple(f"{slot}/" for slot in run.undo_within)
        parts.append(Part(scope if is_own else await _scope_of(run, scope), run.agent, prefixes))
    if not parts:
        return []
    reports: dict[str, Report] = defaultdict(list, {part.scope.run_id: [] for part in parts})
    for run_id, entry in await undo_parts(database, parts):
        ancestor: str | None = run_id
        while ancestor in parents:
            reports[ancestor].append(entry)
            ancestor = parents[ancestor]
    await endings.store_undone(database, reports)
    return reports[scope.run_id]


async def undo_parts(database: Database, parts: list[Part]) -> list[tuple[str, dict[str, Any]]]:
    return [entry for undo in undoers for entry in await undo(database, parts)]


async def _scope_of(child: Run, scope: Scope) -> Scope:
    objects = scope.objects
    for load in agent_loaders:
        with suppress(ScoregraphError):  # the report will name each tool that was not found
            objects = await (await in_thread(load, child)).with_defaults(objects)
    return replace(
        scope,
        run_id=child.run_id,
        thread=child.thread,
        origin=child.origin,
        lease=None,
        listener=None,
        objects=objects,
    )
