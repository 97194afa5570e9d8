"""Forgets memories: erases the runs that they came from, and their copies where they were recalled.

Runs are found by their links to a memory, and never by what their text happens to contain.
"""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from scoregraph.core.base import hooks, run_files
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError
from scoregraph.core.db import endings, pieces, runs
from scoregraph.core.db.database import Row
from scoregraph.core.db.serializer import SERIALIZER
from scoregraph.core.memory import erasing, passages
from scoregraph.core.memory.copies import Remover, Turn, holds, texts_in
from scoregraph.core.memory.entry import Forgetting
from scoregraph.core.memory.repository import MemoryRepository
from scoregraph.core.memory.thread_copies import Changes, ThreadCopies

_WHY = "What it knew was to be forgotten."
_MIN_QUOTE_LENGTH = 20
_USERS_RUNS = "tenant = %(tenant)s AND coalesce(user_id, 'default') = %(user)s"
# The chosen memories, those that they replaced, and the exchanges that they came from.
_DOOMED = """
    WITH RECURSIVE chosen AS (
        SELECT id, kind, text, partner FROM scoregraph.memories WHERE owner = %(owner)s AND (
            %(all)s OR id = ANY(%(ids)s) OR source = ANY(%(sources)s)
            OR run_id IN (SELECT id FROM scoregraph.runs WHERE thread = ANY(%(sources)s)))
        UNION SELECT m.id, m.kind, m.text, m.partner FROM scoregraph.memories m
              JOIN chosen ON m.replaced_by = chosen.id),
    said AS (
        SELECT id, partner FROM chosen
        UNION SELECT id, partner FROM scoregraph.memories WHERE owner = %(owner)s
              AND role = 'user' AND text IN (SELECT text FROM chosen WHERE kind = 'fact'))
    SELECT id, kind, role, text, source, created_at FROM scoregraph.memories
    WHERE owner = %(owner)s AND (
        id IN (SELECT id FROM said UNION SELECT partner FROM said)
        OR kind IN ('message', 'episode') AND run_id IN (
            SELECT run_id FROM scoregraph.memory_links JOIN said ON id = memory WHERE is_source))"""
_LINKS = f"""
    SELECT run_id, memory, is_source FROM scoregraph.memory_links WHERE memory = ANY(%(doomed)s)
    UNION ALL
    SELECT id, NULL, false FROM scoregraph.runs
    WHERE {_USERS_RUNS} AND NOT has_links AND updated_at >= %(since)s
    UNION ALL
    SELECT id, NULL, true FROM scoregraph.runs
    WHERE {_USERS_RUNS} AND (thread = ANY(%(threads)s) OR %(all)s AND user_id IS NOT NULL)"""
# The threads of the linked runs, of the runs that those work for, and of their children and forks.
_RELATED = """
    WITH RECURSIVE related AS (
        SELECT id, parent, origin -> 'fork' IS NULL AS reports FROM scoregraph.runs
        WHERE id = ANY(%(linked)s)
        UNION SELECT run.id, run.parent, run.origin -> 'fork' IS NULL
              FROM scoregraph.runs run JOIN related
                  ON run.parent = related.id OR run.id = related.parent AND related.reports)
    SELECT id, thread, parent, input, status, started, origin -> 'fork' IS NOT NULL AS is_fork
    FROM scoregraph.runs
    WHERE thread IN (SELECT thread FROM scoregraph.runs JOIN related USING (id)) ORDER BY number"""


@dataclass(frozen=True)
class Request:
    """What is to be forgotten, and for whom. `current_run` is the one whose step asks, if any."""

    repository: MemoryRepository
    settings: Settings
    tenant: str
    user: str
    ids: list[str]
    sources: list[str]
    everything: bool
    current_run: str | None

    async def fetch(self, sql: str, **values: Any) -> list[Row]:
        chosen = {"ids": self.ids, "sources": self.sources, "all": self.everything}
        return await self.repository.fetch(
            sql, tenant=self.tenant, user=self.user, **chosen, **values
        )


async def preview(request: Request) -> Forgetting:
    """Say what `forget` would do now, and change nothing."""
    plan = await _Plan.load(request, await request.fetch(_DOOMED))
    return plan.summary(await plan.changes())


async def forget(request: Request, by: str) -> Forgetting:
    """Forget, and say what was done. An interrupted call is completed by repeating it."""
    database, doomed = request.repository.database, await request.fetch(_DOOMED)
    ids = [memory["id"] for memory in doomed]
    await request.fetch(
        """SELECT FROM scoregraph.memories WHERE id = ANY(%(doomed)s) ORDER BY id FOR UPDATE;
           UPDATE scoregraph.memories SET is_doomed = true WHERE id = ANY(%(doomed)s)""",
        doomed=ids,
    )
    if request.everything:
        await erasing.delete_belongings(request.repository, request.tenant, request.user)
    stopped, standing = list[str](), list[dict[str, Any]]()
    while True:  # until no run has moved on between the look and the stop
        plan = await _Plan.load(request, doomed := await request.fetch(_DOOMED))
        if not (running := plan.summary(changes := await plan.changes()).stopped):
            break
        for run_id in running:
            run = await endings.cancel(database, run_id, by, _WHY)
            stopped += [run_id] * (run.status == "cancelled")
        for run_id in running:
            standing += await _undo(request, run_id)
        await erasing.close(database, running)
    await erasing.erase(database, sorted(plan.erased), plan.whole_threads)
    await in_thread(run_files.delete, request.settings.home, plan.erased)
    for thread, change in changes.items():
        if change.statements:
            await database.transact(*change.statements)
        await pieces.drop_unused(database, SERIALIZER, thread)
    # The cache doesn't say which memories its reads hold.
    await request.fetch("DELETE FROM scoregraph.cached_reads WHERE tenant = %(tenant)s")
    delete = "DELETE FROM scoregraph.memories WHERE owner = %(owner)s AND id = ANY(%(ids)s)"
    ids = [memory["id"] for memory in doomed]
    await request.repository.change(request.repository.statement(delete, ids=ids))
    return plan.summary(changes).model_copy(update={"stopped": stopped, "not_undone": standing})


async def _undo(request: Request, run_id: str) -> list[dict[str, Any]]:
    """Undo a stopped run's writes while their arguments are known. Returns those that stand."""
    run = await runs.get(request.repository.database, run_id)
    if run.status != "cancelled":
        return []
    try:
        for finish in hooks.finish_cancelled:
            run = await finish(run_id, request.settings)
    except InputError as error:
        return [{"run_id": run_id, "tool": None, "reason": str(error)}]
    return [
        {"run_id": run_id, "tool": write["tool"], "reason": write["reason"]}
        for write in run.undone
        if not write["undone"]
    ]


class _Plan:
    """The runs that are `erased`, and for each of the others the memories that it may have."""

    def __init__(self, request: Request, doomed: list[Row], rows: list[Row]) -> None:
        self._request, self._memories = request, {memory["id"]: memory for memory in doomed}
        self._runs = {row["id"]: row for row in rows}
        self._threads: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            self._threads[row["thread"]].append(row)
        self._known: dict[str, set[str]] = defaultdict(set)
        self._recallers: set[str] = set()
        self._spared: set[str] = set()
        self.erased: set[str] = set()

    @classmethod
    async def load(cls, request: Request, doomed: list[Row]) -> "_Plan":
        threads = [memory["source"] for memory in doomed if memory["kind"] == "message"]
        links = await request.fetch(
            _LINKS,
            doomed=[memory["id"] for memory in doomed],
            since=min((memory["created_at"] for memory in doomed), default=None),
            threads=request.sources + (threads if request.everything else []),
        )
        rows = await request.fetch(_RELATED, linked=[link["run_id"] for link in links])
        plan = cls(request, doomed, rows)
        plan._follow(links)
        if request.current_run:
            line = await endings.lineage(request.repository.database, request.current_run)
            plan._spared = {run.run_id for run in line} & (plan.erased | plan._known.keys())
            plan.erased -= plan._spared
        return plan

    def _follow(self, links: list[Row]) -> None:
        """A memory spreads to a run's children, forks and parent, and its thread's later runs."""
        for link in (link for link in links if link["run_id"] in self._runs):
            ids = {link["memory"]} if link["memory"] else set(self._memories)
            self._known[run_id := link["run_id"]] |= ids
            self._recallers |= {run_id} if link["memory"] else set()
            facts = {
                self._memories[id]["text"] for id in ids if self._memories[id]["kind"] == "fact"
            }
            if link["is_source"] or (link["memory"] and facts & self._said(run_id)):
                self.erased.add(run_id)
        for run_id, row in reversed(self._runs.items()):
            if row["parent"] in self._runs and not row["is_fork"] and run_id in self._known:
                self._known[row["parent"]] |= self._known[run_id]
        carried: dict[str, set[str]] = defaultdict(set)
        for run_id, row in self._runs.items():
            if row["parent"] in self.erased:
                self.erased.add(run_id)
            ids = self._known.get(run_id, set()) | self._known.get(row["parent"], set())
            carried[row["thread"]] |= ids
            if carried[row["thread"]] and row["started"]:
                self._known[run_id] = set(carried[row["thread"]])

    @property
    def whole_threads(self) -> list[str]:
        threads = self._threads.items()
        return [name for name, rows in threads if all(row["id"] in self.erased for row in rows)]

    async def changes(self) -> dict[str, Changes]:
        changes, whole = {}, set(self.whole_threads)
        for thread, rows in self._threads.items():
            ids = [row["id"] for row in rows]
            if thread in whole or not any(id in self._known or id in self.erased for id in ids):
                continue
            turns = [Turn(self._said(id), id in self.erased) for id in ids]
            removers = {
                id: self._remover(id, turns[: n + 1])
                for n, id in enumerate(ids)
                if (id in self._known or id in self.erased) and id not in self._spared
            }
            last = max((n for n, id in enumerate(ids) if id in self.erased), default=0)
            database, earlier = self._request.repository.database, set(ids[:last]) - self.erased
            copies = ThreadCopies(database, thread, removers, self.erased)
            latest = next((row["id"] for row in reversed(rows) if row["started"]), ids[-1])
            changes[thread] = await copies.changes(latest, earlier)
        return changes

    def summary(self, changes: dict[str, Changes]) -> Forgetting:
        edited = {run_id for change in changes.values() for run_id in change.runs}
        in_use = {run_id for change in changes.values() for run_id in change.in_use}
        stopped = self._to_stop(edited, in_use)
        return Forgetting(
            memories=list(self._memories),
            erased=[id for id in self._runs if id in self.erased],
            edited=[id for id in self._runs if id in edited - self.erased],
            stopped=stopped,
            kept=sorted(self._spared),
        )

    def _to_stop(self, edited: set[str], in_use: set[str]) -> list[str]:
        """The runs that must not go on."""
        stopped = []
        for rows in self._threads.values():
            latest = next((row["id"] for row in reversed(rows) if row["started"]), None)
            has_copy = any(row["id"] in edited or row["id"] in self.erased for row in rows)
            for row in (row for row in rows if row["id"] not in self._spared):
                id, status = row["id"], row["status"]
                may_go_on = status in runs.UNFINISHED or (status == "failed" and id == latest)
                # A process would store again what it holds.
                holds_it = status == "running" and (id in self._recallers or has_copy)
                if (may_go_on and (id in self.erased or id in in_use)) or holds_it:
                    stopped.append(id)
        return stopped

    def _said(self, run_id: str) -> frozenset[str]:
        """The texts that a person gave the run. A child's or a fork's input may be a copy."""
        row = self._runs[run_id]
        given = {name: value for name, value in row["input"].items() if name != "incoming"}
        return frozenset(() if row["parent"] else texts_in(given))

    def _remover(self, run_id: str, turns: list[Turn]) -> Remover:
        ids, words, quoted = frozenset(self._known.get(run_id, ())), set[str](), set[str]()
        is_erased, own = run_id in self.erased, [*turns[-1].said]
        for memory in (self._memories[id] for id in ids):
            for text in _texts_of(memory):
                is_own_too = memory["role"] == "assistant" or any(holds(t, [text]) for t in own)
                (quoted if is_own_too and not is_erased else words).add(text)
        return Remover(ids, [*words, *filter(None, own * is_erased)], [*quoted], turns)


def _texts_of(memory: Row) -> set[str]:
    """A memory's text, and the parts of it that a search or a quotation gives."""
    texts = {memory["text"], *passages.split(memory["text"])}
    if memory["kind"] == "document":
        texts |= {s for s in passages.sentences(memory["text"]) if len(s) >= _MIN_QUOTE_LENGTH}
    return texts | ({PurePath(memory["source"]).name} if memory["kind"] == "picture" else set())
