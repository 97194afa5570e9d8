"""One attempt at a step: it gives each call its slot, and notices when the step has departed."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.runtime import ExecutionInfo, get_runtime

from scoregraph.core.base.errors import LostRun
from scoregraph.core.runtime.journal import Effect, Journal
from scoregraph.core.runtime.scope import current_scope

# How long a new write in one branch waits for the others to come to their earlier calls.
BRANCH_SECONDS = 10.0
_PER_NODE = "__scoregraph_executions"


class Execution:
    """`key` starts each of its slots. `parent` is the step, agent call or tool call around it.

    `item` names the item of `each` that it works on.
    """

    def __init__(
        self,
        journal: Journal,
        key: str,
        parent: "Execution | None" = None,
        attempt: int = 1,
        item: Callable[[], str] | None = None,
    ) -> None:
        self.journal, self.key, self.attempt, self.item = journal, key, attempt, item
        self.lineage: list[Execution] = [self, *(parent.lineage if parent else ())]
        self.visited: set[str] = set()
        self.calls_in_progress = 0
        self.is_closed = False
        self._graph_task, self._task = graph_task(), asyncio.current_task()
        self._counts: Counter[str] = Counter()
        self._expected: list[tuple[str, Effect]] | None = None

    @property
    def is_branch(self) -> bool:
        """Whether the caller is a task that the step started, which has no fixed order."""
        return asyncio.current_task() is not self._task

    @property
    def occasion(self) -> str:
        """What tells a write from an equal one of the run: another item, or a wait in between."""
        items = "/".join(execution.item() for execution in self.lineage if execution.item)
        return f"{items}#{len(self.journal.wakes)}" if self.journal.wakes else items

    def next_slot(self, name: str, digest: str) -> str:
        """Return the slot of a call. Equal calls are numbered."""
        call = f"{self.key}/{name}-{digest[:12]}"
        self._counts[call] += 1
        self.visited.add(slot := f"{call}.{self._counts[call]}")
        return slot

    def release(self, slot: str) -> None:
        """Give the next equal call this slot again."""
        self._counts[slot.rpartition(".")[0]] -= 1

    def visit(self, slot: str) -> None:
        """Count an earlier attempt's write as accounted for."""
        for execution in self.lineage:
            execution.visited.add(slot)

    @contextmanager
    def activate(self) -> Iterator["Execution"]:
        token = current_execution.set(self)
        try:
            yield self
        finally:
            current_execution.reset(token)

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Mark a guarded call as in progress. Raises LostRun in a branch that was left behind."""
        if any(execution.is_closed for execution in self.lineage):
            raise LostRun("This branch's step has paused or failed.")
        for execution in self.lineage:
            execution.calls_in_progress += 1
        try:
            yield
        finally:
            for execution in self.lineage:
                execution.calls_in_progress -= 1

    async def close(self) -> None:
        """Let other branches finish their calls, or a write would be left with no known outcome."""
        while self.calls_in_progress:
            await asyncio.sleep(0.01)
        self.is_closed = True

    def unvisited(self) -> list[Effect]:
        """The writes of this step's earlier attempts that this attempt has not come to."""
        if self._expected is None:
            keys = dict.fromkeys([self.key, (self._graph_task or self.key)[-12:]])
            self._expected = [
                (f"{key}/{call}", effect)
                for key in keys
                for effect in self.journal.effects_under(key)
                # A step of an inner agent may have its checkpoint, and then doesn't run again.
                if ":" not in (call := effect.slot[len(key) + 1 :].partition("/")[0])
            ]
        self._expected = [
            (call, effect)
            for call, effect in self._expected
            if call not in self.visited and effect.slot not in self.visited
        ]
        return [effect for _, effect in self._expected]

    def has_unvisited(self) -> bool:
        return any(execution.unvisited() for execution in self.lineage)

    async def departure(self, slot: str, tool: str, fingerprint: str) -> Effect | None:
        """If a new write comes while earlier ones are missing, return the one it may replace."""
        if self.journal.has_effect(slot):
            return None
        deadline = time.monotonic() + BRANCH_SECONDS
        while missing := [e for execution in self.lineage for e in execution.unvisited()]:
            is_branch = self.is_branch or any(outer.unvisited() for outer in self.lineage[1:])
            known = [e for e in missing if e.substitutes.get(tool) == fingerprint]
            if known or not is_branch or time.monotonic() > deadline:
                ranked = sorted(missing, key=lambda e: (tool not in e.substitutes, e.tool != tool))
                return (known or ranked)[0]
            await asyncio.sleep(0.05)
        return None


current_execution: ContextVar[Execution | None] = ContextVar("execution", default=None)


def graph_task() -> str | None:
    """Return the id of the current LangGraph task. It stays the same when the task is resumed."""
    return info.task_id if (info := _execution_info()) else None


def graph_checkpoint() -> str | None:
    """Return the id of the checkpoint that the current task started from."""
    return info.checkpoint_id if (info := _execution_info()) else None


def node_execution(run_id: str) -> Execution | None:
    """The execution of the current node of a user's own graph, or None outside a graph."""
    if not (info := _execution_info()):
        return None
    configurable = (var_child_runnable_config.get() or {})["configurable"]
    attempt = info.task_id, info.node_attempt, info.node_first_attempt_time, run_id
    executions: dict[object, Execution] = configurable.setdefault(_PER_NODE, {})
    if attempt not in executions:
        scope = current_scope.get()
        journal = scope.journal if scope and scope.lease else Journal()
        executions[attempt] = Execution(journal, info.task_id[-12:])
    return executions[attempt]


def _execution_info() -> ExecutionInfo | None:
    if not (var_child_runnable_config.get() or {}).get("configurable"):
        return None
    info: ExecutionInfo | None = getattr(get_runtime(), "execution_info", None)
    return info
