"""Runs a list of calls in order, and pauses the graph when a person has to decide."""

import asyncio
import copy
import itertools
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langgraph.errors import GraphInterrupt

from scoregraph.core.base.config import Settings
from scoregraph.core.base.secrets import register_environment
from scoregraph.core.runtime.execution import Execution, graph_task
from scoregraph.core.runtime.journal import Journal
from scoregraph.tools import outputs
from scoregraph.tools.contract import Tool
from scoregraph.tools.guard import checks, commands, reads
from scoregraph.tools.guard.approvals import Approval
from scoregraph.tools.guard.call import Call, read_call
from scoregraph.tools.guard.caller import Caller, find_caller
from scoregraph.tools.guard.identity import digest
from scoregraph.tools.guard.pausing import pause
from scoregraph.tools.guard.writes import Write
from scoregraph.tools.langgraph_tools import Invocation
from scoregraph.tools.results import Refusal, ToolFailure, ToolResult, limited
from scoregraph.tools.shorten import shorten

Proposal = tuple[str, str, Any]  # a call's id, its tool's name, and its arguments
_PARALLEL_READS = 8
_REMEMBERED_SCRIPTS = 10_000


@dataclass(frozen=True)
class _Item:
    """A proposal with its slot, and the call that it makes or the reason why it is invalid."""

    id: str
    slot: str
    name: str
    arguments: Any
    call: Call | Refusal

    @property
    def writes(self) -> bool:
        return isinstance(self.call, Call) and self.call.tool.risk != "read"


@dataclass(frozen=True)
class CallExecutor:
    """Runs a Guard's calls. `tenant` and `settings` are used only outside a Scoregraph run."""

    rules: checks.Rules
    result_characters: int
    tenant: str
    settings: Settings | None

    _scripts: dict[str, Execution] = field(default_factory=dict)

    async def run(
        self,
        proposals: Sequence[Proposal],
        tools: Mapping[str, Tool],
        run_id: str | None = None,
        whole: bool = False,
        invocation: Invocation | None = None,
    ) -> list[ToolResult]:
        """Return the results, shortened for a model unless they are wanted `whole`.

        `invocation` is for a single call that a ToolNode makes.
        """
        caller = await find_caller(run_id, self.tenant, self.settings, self._script_execution)
        if not caller.lease:  # a Scoregraph run has done it
            register_environment()
        items = [_read(caller, tools, proposal) for proposal in proposals]
        results: list[ToolResult] = []
        with caller.execution.calling():
            while rest := items[len(results) :]:
                next_reads = itertools.takewhile(lambda item: not item.writes, rest)
                batch = list(next_reads)[:_PARALLEL_READS] or rest[:1]
                outcomes = await _gather(
                    [self._execute(caller, tools, item, whole, invocation) for item in batch]
                )
                if not isinstance(first := outcomes[0], Approval):
                    results += outcomes
                    continue
                pending = [first, *await self._request_approvals(caller, rest[1:])]
                if not graph_task():
                    for item in rest:
                        caller.execution.release(item.slot)
                    return results + [_waiting(first, item) for item in rest]
                await pause(caller, pending)
        return results

    def _script_execution(self, run_id: str) -> Execution:
        """Outside a graph, this guard counts a run's equal calls for as long as it lives."""
        execution = self._scripts.pop(run_id, None) or Execution(Journal(is_loaded=True), "")
        self._scripts[run_id] = execution
        if len(self._scripts) > _REMEMBERED_SCRIPTS:
            del self._scripts[next(iter(self._scripts))]
        return execution

    async def _execute(
        self,
        caller: Caller,
        tools: Mapping[str, Tool],
        item: _Item,
        whole: bool,
        invocation: Invocation | None,
    ) -> ToolResult | Approval:
        """Return the journal's result if an earlier attempt has one, or else make the call."""
        journal, call = caller.execution.journal, item.call
        invocation = invocation or Invocation(item.id, caller.run_id, caller.step)
        if logged := journal.result(item.slot):
            caller.execution.visit(logged.get("replaces") or item.slot)
            return self._delivered(ToolResult(**copy.deepcopy(logged)), invocation, item.slot)
        began, about = time.monotonic(), {"call": item.id, "slot": item.slot}
        write = Write(self.rules, caller, call) if isinstance(call, Call) and item.writes else None
        try:
            if isinstance(call, Refusal):
                raise call
            if not journal.has_logged(item.slot):
                caller.remember("call", item.slot, {"writes": item.writes})
                await caller.record(
                    "call", **about, tool=item.name, arguments=item.arguments, writes=item.writes
                )
            result = await self._run(caller, tools, item, call, write, invocation)
        except Refusal as refusal:
            arguments = write.edited.arguments if write and write.edited else item.arguments
            result = ToolResult(tool=item.name, arguments=arguments, error=refusal.failure)
        if isinstance(result, Approval):
            if not journal.has_logged(item.slot, result.id):
                caller.remember("waiting", item.slot, {"id": result.id})
                await caller.record("waiting", **about, id=result.id, on=result.kind)
            return result
        output = outputs.unpack(result.value)
        shown = shorten(output.value, self.result_characters)
        result.value = result.value if whole else outputs.pack(replace(output, value=shown))
        seconds = time.monotonic() - began
        await caller.record_statistics(result, seconds)
        if write and write.replaced:
            about["replaces"] = write.replaced
        caller.remember("tool", item.slot, data := {**about, **result.model_dump()})
        await caller.record("tool", **{**data, "value": shown}, seconds=seconds)
        return self._delivered(result, invocation, item.slot)

    async def _run(
        self,
        caller: Caller,
        tools: Mapping[str, Tool],
        item: _Item,
        call: Call,
        write: Write | None,
        invocation: Invocation,
    ) -> ToolResult | Approval:
        with caller.span(item.name, item.id) as span, invocation.activate():
            result = await (write.execute() if write else reads.read(self.rules, caller, call))
            span.fail(_error_kind(result))
        if write and any(other.cache for other in tools.values()):
            await reads.clear_cache(caller)
        if isinstance(result, ToolResult) and not result.error and call.tool.postconditions:
            await checks.check_postconditions(caller, call.with_arguments(result.arguments))
        return result

    def _delivered(self, result: ToolResult, invocation: Invocation, slot: str) -> ToolResult:
        commands.deliver(result, invocation, slot)
        return limited(result, self.result_characters)

    async def _request_approvals(self, caller: Caller, items: Sequence[_Item]) -> list[Approval]:
        """Request the approvals of later calls now, so that a person sees all of them at once."""
        asked = [
            await Write(self.rules, caller, item.call).request_approval()
            for item in items
            if isinstance(item.call, Call)
        ]
        return list(filter(None, asked))


def _error_kind(result: ToolResult | Approval) -> str | None:
    if isinstance(result, Approval):
        return result.kind if result.kind == "unknown_outcome" else None
    return result.error.kind if result.error else None


def _read(caller: Caller, tools: Mapping[str, Tool], proposal: Proposal) -> _Item:
    call_id, name, arguments = proposal
    try:
        call = read_call(tools, *proposal)
    except Refusal as refusal:
        slot = caller.execution.next_slot("refused", digest(name, refusal.failure.message))
        return _Item(call_id, slot, name, arguments, refusal)
    slot = caller.execution.next_slot(name, call.fingerprint)
    tool = call.tool
    has_occasion = tool.risk != "read" and tool.once == "run" and not tool.key
    occasion = caller.execution.occasion if has_occasion else None
    return _Item(call_id, slot, name, call.arguments, replace(call, slot=slot, occasion=occasion))


async def _gather(work: list[Any]) -> list[Any]:
    if len(work) == 1:
        return [await work[0]]
    tasks = [asyncio.create_task(part) for part in work]
    try:
        return await asyncio.gather(*tasks)
    except GraphInterrupt:  # one of the tools asks a person, and the others go on to their end
        await asyncio.wait(tasks)
        pauses = [task.exception() for task in tasks]
        asked = [i for p in pauses if isinstance(p, GraphInterrupt) for i in p.args[0]]
        raise GraphInterrupt(tuple(asked)) from None
    finally:
        for task in tasks:
            task.cancel()


def _waiting(approval: Approval, item: _Item) -> ToolResult:
    failure = ToolFailure(
        kind="waiting",
        message=f"A person must decide {approval.id} first.",
        retry=True,
        hint=f"Call again after `scoregraph approve {approval.id}`.",
    )
    return ToolResult(tool=item.name, arguments=item.arguments, error=failure, value=approval.wait)
