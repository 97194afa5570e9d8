"""The guard: every call to a tool goes through it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import WiringError
from scoregraph.core.runtime.execution import graph_task
from scoregraph.core.runtime.scope import current_scope
from scoregraph.core.runtime.undoing import undoers
from scoregraph.tools.contract import Tool, by_name
from scoregraph.tools.guard import checks
from scoregraph.tools.guard.executor import CallExecutor
from scoregraph.tools.guard.outcomes import outcomes
from scoregraph.tools.guard.undo import undo_writes
from scoregraph.tools.results import ToolResult

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware


undoers.append(undo_writes)


class Guard:
    """Runs tool calls safely: it checks, retries and records them, and asks for approvals.

    It never repeats a write, unless the write is known to have had no effect, the tool is
    idempotent, or a person says so.

    Args:
        tools: Tools, typed functions or LangChain tools. The tools passed to the run are added.
        policy: Called as `policy(tool_name, arguments, tenant)`. It returns True to allow the call,
            or a string as the reason not to.
        quota: By tool name, the maximum number of calls in one run.
        daily_quota: By tool name, the maximum number of calls for a tenant in 24 hours.
        attempts: The maximum number of attempts at a call that fails with a transient error.
        corrections: How many more turns a model gets to correct a failing call before a person is
            asked.
        approval_seconds: Seconds until a request for approval expires. By default, it never does.
        result_characters: The length to which a result is shortened for a model and the log.
        tenant: The tenant, for calls outside a Scoregraph run.
        settings: The settings, for calls outside a Scoregraph run.

    Raises:
        WiringError: If two tools share a name, a quota names an unknown tool, or a number is out of
            range.
    """

    def __init__(
        self,
        tools: Iterable[Any] = (),
        *,
        policy: Callable[[str, dict[str, Any], str], Any] | None = None,
        quota: Mapping[str, int] | None = None,
        daily_quota: Mapping[str, int] | None = None,
        attempts: int = 3,
        corrections: int = 3,
        approval_seconds: float | None = None,
        result_characters: int = 8000,
        tenant: str = "default",
        settings: Settings | None = None,
    ) -> None:
        self._own = by_name(tools)
        rules = checks.Rules(policy, quota or {}, daily_quota or {}, attempts, approval_seconds)
        self._executor = CallExecutor(rules, result_characters, tenant, settings)
        self.corrections = corrections
        counts = [*rules.quota.values(), *rules.daily_quota.values(), attempts]
        if min(*counts, result_characters, corrections + 1) < 1:
            raise WiringError("A guard's quotas, attempts and result_characters must be 1 or more.")
        for name in (*rules.quota, *rules.daily_quota):
            if self._own and name not in self._own:
                raise WiringError(f"A quota names {name}, which is not one of the guard's tools.")

    @property
    def tools(self) -> dict[str, Tool]:
        """The guard's own tools and those passed to the current run, by name."""
        scope = current_scope.get()
        given = [t for t in scope.tools if isinstance(t, Tool)] if scope else []
        return {**self._own, **by_name(given)}

    async def call(
        self, name: str, arguments: Mapping[str, Any] | str, *, run_id: str | None = None
    ) -> ToolResult:
        """Call one tool. In a graph, this interrupts the graph if a person must decide.

        Args:
            name: The tool's name.
            arguments: Its arguments, as a mapping or as JSON text.
            run_id: Required outside a graph, to recognise a repeated write.

        Returns:
            The result. A failure is returned in its `error`, not raised. Outside a graph, a call
                that needs a person's decision has an error of kind `waiting`.

        Raises:
            WiringError: If `run_id` is missing outside a graph.
            InputError: If `run_id` belongs to an agent's run or to another tenant.
        """
        return (await self.call_all([(name, arguments)], run_id=run_id))[0]

    async def call_all(
        self,
        calls: Sequence[tuple[str, Any]],
        *,
        run_id: str | None = None,
        ids: Sequence[str] | None = None,
        tools: Mapping[str, Tool] | None = None,
        shortened: bool = False,
    ) -> list[ToolResult]:
        """Call several tools in order. Consecutive reads run concurrently.

        Args:
            calls: Pairs of a tool's name and its arguments.
            run_id: As for `call`.
            ids: A name for each call, by which the log and `outcomes` know it.
            tools: By name, the only tools that these calls may use. By default, `self.tools`.
            shortened: Whether to cut each value to `result_characters`, as for a model's history.

        Returns:
            A result for each call, in the same order.

        Raises:
            WiringError: As for `call`.
            InputError: As for `call`.
        """
        task = (graph_task() or "")[-12:]
        ids = ids or [f"{task}.{n}" for n in range(1, len(calls) + 1)]
        proposals = [(id, *call) for id, call in zip(ids, calls, strict=True)]
        known = self.tools if tools is None else tools
        return await self._executor.run(proposals, known, run_id, whole=not shortened)

    async def outcomes(
        self, run_id: str, calls: Sequence[tuple[str, Any]], ids: Sequence[str]
    ) -> list[ToolResult]:
        """Find out what became of calls that a run was making when it ended. No call is made.

        Args:
            run_id: The run.
            calls: The calls, as they were given to `call_all`.
            ids: The `ids` that they were given with.

        Returns:
            Each call's result, shortened. One that never started has an error of kind `not_run`.
        """
        proposals = [(id, *call) for id, call in zip(ids, calls, strict=True)]
        return await outcomes(run_id, proposals, self._executor.result_characters)

    def middleware(self) -> AgentMiddleware[Any, Any]:
        """Return this guard as middleware for LangChain's `create_agent`.

        The middleware adds the guard's tools to the agent. Tools passed to `create_agent` are
        guarded too, and count as dangerous unless their metadata has a `risk`.
        """
        from scoregraph.tools.guard.middleware import GuardMiddleware

        return GuardMiddleware(self._executor, lambda: self.tools, self.corrections)
