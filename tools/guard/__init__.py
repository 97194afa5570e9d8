"""The guard: every call to a tool goes through it."""

from __future__ import annotations

import asyncio
import itertools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from scoregraph.core.config import Settings
from scoregraph.core.context import current_scope
from scoregraph.core.errors import InputError, WiringError
from scoregraph.core.secrets import register_environment
from scoregraph.tools.contract import Tool, tool
from scoregraph.tools.guard import approvals, checks, reads
from scoregraph.tools.guard.approvals import Approval
from scoregraph.tools.guard.caller import Call, Caller, find_caller, graph_task
from scoregraph.tools.guard.writes import Write
from scoregraph.tools.results import Refusal, ToolFailure, ToolResult
from scoregraph.tools.shorten import shorten

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware

Proposal = tuple[str, str, Any]  # a call's id, its tool's name, and its arguments
_PARALLEL_READS = 8
_RESUME_WITH = '{"id": ID, "decision": "approve" or "reject", "edit": {...}, "reason": "..."}'


class Guard:
    """Checks, retries, records and gates calls to `tools`, and to those given with the run.

    The settings are described in docs/tools.md. `tenant` and `settings` matter only outside a
    Scoregraph run, which has its own.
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
        self._rules = checks.Rules(
            policy, quota or {}, daily_quota or {}, attempts, approval_seconds
        )
        self.corrections = corrections
        self._most, self._tenant, self._settings = result_characters, tenant, settings
        counts = [*self._rules.quota.values(), *self._rules.daily_quota.values(), attempts]
        if min(*counts, result_characters, corrections + 1) < 1:
            raise WiringError("A guard's quotas, attempts and result_characters must be 1 or more.")
        for name in (*self._rules.quota, *self._rules.daily_quota):
            if self._own and name not in self._own:
                raise WiringError(f"A quota names {name}, which is not one of the guard's tools.")

    @property
    def tools(self) -> dict[str, Tool]:
        scope = current_scope.get()
        given = [t for t in scope.tools if isinstance(t, Tool)] if scope else []
        return {**self._own, **by_name(given)}

    async def call(
        self, name: str, arguments: Mapping[str, Any] | str, *, run_id: str | None = None
    ) -> ToolResult:
        """One call. In a graph, it pauses the graph if a person has to decide something."""
        return (await self.call_all([(name, arguments)], run_id=run_id))[0]

    async def call_all(
        self, calls: Sequence[tuple[str, Any]], *, run_id: str | None = None
    ) -> list[ToolResult]:
        """Calls in their order, except that neighbouring reads run at the same time."""
        task = (graph_task() or "")[-12:]
        proposals = [(f"{task}.{n}", name, given) for n, (name, given) in enumerate(calls, 1)]
        return await self._run(proposals, self.tools, run_id)

    def middleware(self) -> AgentMiddleware[Any, Any]:
        """For LangChain's `create_agent`. It brings the tools with it."""
        from scoregraph.tools.guard.middleware import GuardMiddleware

        return GuardMiddleware(self)

    async def _run(
        self, proposals: Sequence[Proposal], tools: Mapping[str, Tool], run_id: str | None = None
    ) -> list[ToolResult]:
        register_environment()
        caller = await find_caller(run_id, self._tenant, self._settings)
        results: list[ToolResult] = []
        while len(results) < len(proposals):
            rest = proposals[len(results) :]
            together = itertools.takewhile(lambda p: _risk(tools, p) == "read", rest)
            batch = list(together)[:_PARALLEL_READS] or rest[:1]
            outcomes = await _all([self._settle(caller, tools, p) for p in batch])
            if isinstance(first := outcomes[0], Approval):
                pending = [first, *await self._ask_ahead(caller, tools, rest[1:])]
                if not graph_task():
                    return results + [_waiting(first, proposal) for proposal in rest]
                await _pause(caller, pending)
            else:
                results += outcomes
        return results

    async def _settle(
        self, caller: Caller, tools: Mapping[str, Tool], proposal: Proposal
    ) -> ToolResult | Approval:
        call_id, name, arguments = proposal
        began = time.monotonic()
        try:
            call = checks.read_call(tools, *proposal)
            arguments = call.arguments
            await caller.record("call", call=call_id, tool=name, arguments=arguments)
            with caller.span(name):
                result = await self._dispatch(caller, call, tools)
            if isinstance(result, ToolResult) and not result.error and call.tool.postconditions:
                await checks.check_outcome(caller, call.with_arguments(result.arguments))
        except Refusal as refusal:
            result = ToolResult(tool=name, arguments=arguments, error=refusal.failure)
        if isinstance(result, Approval):
            await caller.record("waiting", call=call_id, id=result.id, on=result.kind)
            return result
        result.value = shorten(result.value, self._most)
        seconds = time.monotonic() - began
        await caller.count(result, seconds)
        await caller.record("tool", call=call_id, **result.model_dump(), seconds=seconds)
        return result

    async def _dispatch(
        self, caller: Caller, call: Call, tools: Mapping[str, Tool]
    ) -> ToolResult | Approval:
        if call.tool.risk == "read":
            return await reads.read(self._rules, caller, call)
        result = await Write(self._rules, caller, call).settle()
        if any(other.cache for other in tools.values()):
            await reads.forget_cached(caller)
        return result

    async def _ask_ahead(
        self, caller: Caller, tools: Mapping[str, Tool], proposals: Sequence[Proposal]
    ) -> list[Approval]:
        asked = []
        for proposal in proposals:
            with suppress(Refusal):
                write = Write(self._rules, caller, checks.read_call(tools, *proposal))
                asked.append(await write.request())
        return list(filter(None, asked))


def by_name(tools: Iterable[Any]) -> dict[str, Tool]:
    named: dict[str, Tool] = {}
    for given in tools:
        made = given if isinstance(given, Tool) else tool(given)
        if named.setdefault(made.name, made) is not made:
            raise WiringError(f"Two tools are named {made.name}.")
    return named


def _risk(tools: Mapping[str, Tool], proposal: Proposal) -> str:
    return tools[proposal[1]].risk if proposal[1] in tools else "read"


async def _all(work: list[Any]) -> list[Any]:
    if len(work) == 1:
        return [await work[0]]
    tasks = [asyncio.create_task(part) for part in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


async def _pause(caller: Caller, pending: list[Approval]) -> None:
    """The decisions are in Postgres, so a graph may be resumed with no value at all. A value
    counts only for the approval that it names: a late repeat decides nothing."""
    from langgraph.types import interrupt

    waits = {approval.id: approval.wait for approval in pending}
    answer = interrupt({"approvals": list(waits.values()), "resume_with": _RESUME_WITH})
    for given in answer if isinstance(answer, list) else [answer]:
        if isinstance(given, dict) and str(given.get("id")) in waits:
            try:
                said = approvals.Answer.read(given)
                await approvals.decide(caller.database, **dict(said))
            except InputError as error:
                await caller.record("note", message=str(error))


def _waiting(approval: Approval, proposal: Proposal) -> ToolResult:
    failure = ToolFailure(
        kind="waiting",
        message=f"A person must decide {approval.id} first.",
        retry=True,
        hint=f"Call again after `scoregraph approve {approval.id}`.",
    )
    return ToolResult(tool=proposal[1], arguments=proposal[2], error=failure, value=approval.wait)
