"""Runs a call that changes something, at most once. docs/tools.md states the guarantee."""

import asyncio
import json
import time
import uuid
from contextlib import suppress
from typing import Any

from scoregraph.core.base.concurrency import is_async
from scoregraph.core.base.errors import describe
from scoregraph.core.base.secrets import MASK
from scoregraph.core.base.storable import FORGOTTEN
from scoregraph.core.db.lease import has_died, is_local
from scoregraph.core.runtime.journal import Effect
from scoregraph.tools.contract import call_with
from scoregraph.tools.guard import approvals, attempt, checks, ledger, sharing
from scoregraph.tools.guard.approvals import Approval
from scoregraph.tools.guard.call import Call
from scoregraph.tools.guard.caller import Caller
from scoregraph.tools.guard.consent import Consent
from scoregraph.tools.guard.ledger import Entry
from scoregraph.tools.results import SKIPPED, Diagnosis, Refusal, ToolFailure, ToolResult

_running: set[asyncio.Task[Any]] = set()
_attempts_here: set[str] = set()  # those that this process is making now


class Write:
    """Executes one write. Each pass rereads the ledger, and acts only if the entry is unchanged."""

    def __init__(self, rules: checks.Rules, caller: Caller, call: Call) -> None:
        self._rules, self._caller = rules, caller
        self._consent = Consent(rules, caller, call)
        self._given = call
        self._tries = 0
        self._diagnosis: Diagnosis | None = None

    @property
    def _call(self) -> Call:
        return self._consent.call

    @property
    def edited(self) -> Call | None:
        """The call as a person has changed it."""
        return self._consent.edited

    @property
    def replaced(self) -> str | None:
        """The slot of the earlier write in whose place a person has decided this one."""
        return self._consent.replaced

    async def request_approval(self) -> Approval | None:
        """Request the approval ahead of the call's turn, so a person sees all of them at once."""
        if self._call.tool.risk != "dangerous" or self._caller.execution.has_unvisited():
            return None
        entry = await ledger.find(self._caller, self._call)
        with suppress(Refusal):
            if self._may_attempt(entry):
                authorized = await self._consent.authorize(entry)
                return authorized if isinstance(authorized, Approval) else None
        return None

    async def execute(self) -> ToolResult | Approval:
        """Execute the write, and return its result or what a person must decide first."""
        _refuse_blanks(self._call)
        entry = await self._find()
        was_done = bool(entry and entry.status == "done")
        deadline = time.monotonic() + self._call.tool.timeout
        while True:
            step: Call | Approval | None = None
            if self._may_attempt(entry):
                step = await self._consent.authorize(entry)
            elif entry and entry.status in ("started", "unknown"):
                step = await self._recover(entry)
            elif entry and await self._counts_on(entry, deadline):
                return self._result(entry, was_done)
            if isinstance(step, Approval):
                return step
            entry = await self._attempt_with_retries(step, entry) if step else None
            entry = entry or await self._find()

    async def _counts_on(self, entry: Entry, deadline: float) -> bool:
        """Whether an ended write's result stands for this call. If not, its undo is under way."""
        if entry.status != "done" or not entry.undo:
            return True
        if ledger.is_own(self._caller, self._call, entry):
            return True
        if await sharing.count_on(self._caller, self._call, entry):
            return True
        if time.monotonic() > deadline:
            message = "The same write is being undone, and it is not known yet whether it stands."
            raise Refusal("unavailable", message, retry=True)
        await asyncio.sleep(0.1)
        return False

    async def _find(self) -> Entry | None:
        """The call's entry. None also if a different write came since the last equal one."""
        entry = await ledger.find(self._caller, self._call)
        is_other = entry and not ledger.is_own(self._caller, self._call, entry)
        if entry and is_other and entry.undone:
            self._consent.after = entry.write
            return None
        if entry and is_other and entry.status == "done" and self._call.tool.once == "run":
            self._consent.is_repeat |= entry.overtaken
        return None if is_other and self._consent.is_repeat else entry

    def _may_attempt(self, entry: Entry | None) -> bool:
        """Whether the write has had no effect so far, and this call may attempt it."""
        if not entry or entry.status != "failed" or self._tries:
            return not entry
        if ledger.is_own(self._caller, self._call, entry):
            return entry.result["retry"] or self._caller.execution.journal.has_failed(
                self._call.slot
            )
        is_final = entry.result["retry"] is False
        return not is_final or entry.overtaken or entry.run_id != self._caller.run_id

    async def _attempt_with_retries(self, call: Call, entry: Entry | None) -> Entry | None:
        """Attempt the write, and retry it while it fails with a transient error and no effect."""
        rules, caller, key = self._rules, self._caller, self._consent.key(entry)
        while True:
            await checks.wait_for_rate(caller, call.tool)
            await checks.check_quotas(rules, caller, call.tool, key, take=True)
            in_doubt = entry is not None and entry.status in ("started", "unknown")
            _attempts_here.add(attempt_id := uuid.uuid4().hex)
            try:
                if not (entry := await ledger.begin(caller, call, key, entry, attempt_id)):
                    return None
                self._tries += 1
                entry = await self._attempt(call, entry, in_doubt and call.tool.idempotent)
            finally:
                _attempts_here.discard(attempt_id)
            if entry.status != "failed" and not caller.is_script and not self.replaced:
                effect = Effect(call.slot, call.tool.name, call.arguments, started=True)
                caller.execution.journal.add_effect(effect)
            if entry.status != "failed" or not self._diagnosis:
                return entry
            if not await attempt.back_off(
                caller, call, self._diagnosis, self._tries, rules.attempts
            ):
                await checks.refund_quotas(rules, caller, call.tool, key)
                return entry

    async def _attempt(self, call: Call, entry: Entry, in_doubt: bool) -> Entry:
        async def perform() -> Entry:
            outcome = await attempt.perform(self._caller, call, entry.key)
            if not isinstance(outcome, Diagnosis):
                return await ledger.end(self._caller.database, entry, "done", outcome)
            self._diagnosis = outcome
            # A retry without effect doesn't prove that the attempt before it had none.
            no_effect = outcome.no_effect and not in_doubt
            status: ledger.Status = (
                "failed" if no_effect else "started" if outcome.ongoing else "unknown"
            )
            return await ledger.end(
                self._caller.database, entry, status, outcome.failure.model_dump()
            )

        task = asyncio.create_task(perform())
        _running.add(task)
        task.add_done_callback(_running.discard)
        deadline = time.monotonic() + call.tool.timeout
        try:
            await asyncio.wait([task], timeout=call.tool.timeout)
        except asyncio.CancelledError:
            # Cancelling a write halfway would leave its outcome unknown.
            await asyncio.wait([task], timeout=deadline - time.monotonic())
            raise
        if task.done():
            return task.result()
        if is_async(call.tool.function):  # a thread can't be stopped, and may report later
            task.cancel()
        self._diagnosis = attempt.timed_out(call)
        return await ledger.end(
            self._caller.database, entry, "started", self._diagnosis.failure.model_dump()
        )

    async def _recover(self, entry: Entry) -> Call | Approval | None:
        """Handle a write that may have happened.

        Returns the call if it is safe to repeat, a question for a person, or None to read the
        ledger again.
        """
        rules, caller, tool = self._rules, self._caller, self._call.tool
        call, cause = self._call.with_arguments(entry.arguments), "Its process stopped."
        no_result = entry.status == "started" and not entry.result
        abandoned = caller.lease and entry.run_id == caller.run_id
        is_elsewhere = not abandoned and entry.seconds_left > 0 and not has_died(entry.process)
        if no_result and (is_elsewhere or entry.attempt in _attempts_here):
            await asyncio.sleep(0.1)  # another caller is running it
            return None
        if entry.result:
            cause = entry.result["message"]
        if tool.idempotent and (
            not self._diagnosis
            or await attempt.back_off(caller, call, self._diagnosis, self._tries, rules.attempts)
        ):
            return call
        happened = await self._reconcile(call, entry) if tool.reconcile else None
        if happened:
            return None
        if happened is False:
            if entry.status == "unknown":  # the attempt has ended, and had no effect
                if self._diagnosis and await attempt.back_off(
                    caller, call, self._diagnosis, self._tries, rules.attempts
                ):
                    return call
                await ledger.end(caller.database, entry, "failed", entry.result)
                await checks.refund_quotas(rules, caller, tool, entry.key)
                return None
            if no_result and has_died(entry.process):
                return call
            if no_result and not is_local(entry.process):
                # A process on another machine can't be checked, so wait out the tool's timeout.
                await asyncio.sleep(entry.seconds_left)
                return call if entry.seconds_left <= 0 else None
            cause += " It has not happened so far, but it may be under way still."
        return await self._ask_outcome(call, entry, cause)

    async def _reconcile(self, call: Call, entry: Entry) -> bool | None:
        """Ask the tool whether the write happened, and store it if so. None if it can't tell."""
        tool, data = call.tool, {"call": call.id, "tool": call.tool.name}
        assert tool.reconcile
        try:
            async with asyncio.timeout(tool.timeout):
                found = await call_with(tool, tool.reconcile, call.sent, entry.key)
        except Exception as error:
            await self._caller.record("reconcile", **data, error=describe(error))
            return None
        if happened := found is not None and found is not False:
            await ledger.end(self._caller.database, entry, "done", attempt.plain_result(found))
        await self._caller.record("reconcile", **data, happened=happened)
        return happened

    async def _ask_outcome(self, call: Call, entry: Entry, cause: str) -> Call | Approval | None:
        message = f"It is not known whether this write happened. {cause}"
        about = [entry.key, entry.round]
        question = await approvals.ask(self._caller, call, "unknown_outcome", about, message)
        if not question.verdict:
            return question
        if question.verdict == "again":
            self._tries, self._diagnosis = 0, None
            return call
        if question.verdict == "happened":
            confirmed = question.reason or f"{question.decided_by} confirmed that it happened."
            await ledger.end(self._caller.database, entry, "done", confirmed)
        else:
            failure = ToolFailure(
                kind="unknown_outcome",
                message=f"{message} {question.decided_by} chose not to run it again.",
                hint="Don't repeat it. Tell the user.",
            )
            await ledger.end(self._caller.database, entry, "dropped", failure.model_dump())
        return None

    def _result(self, entry: Entry, was_done: bool) -> ToolResult:
        result, given = result_of(entry), self._given.arguments
        differs = entry.as_sent and any(given.get(k, v) != v for k, v in entry.arguments.items())
        is_own = ledger.is_own(self._caller, self._call, entry)
        if not is_own or entry.call_id == ledger.INHERITED or (was_done and self._caller.is_script):
            result.note = SKIPPED + f" Its arguments were {entry.arguments}." * differs
        elif differs:
            result.note = f"A person changed the arguments to {entry.arguments}."
        return result


def _refuse_blanks(call: Call) -> None:
    """What stands in for a secret or a forgotten text is never what was meant to be sent."""
    text = json.dumps(call.sent)
    if MASK in text:
        message = "Its arguments held a secret, which was masked when the run stored it."
        raise Refusal("invalid_arguments", message, "Let the tool read the secret by itself.")
    if FORGOTTEN in text:
        raise Refusal("invalid_arguments", "Its arguments hold text that has been forgotten.")


def result_of(entry: Entry) -> ToolResult:
    result = ToolResult(tool=entry.tool, arguments=entry.arguments)
    if entry.status == "done":
        result.value = entry.result
    elif entry.status in ("failed", "dropped"):
        result.error = ToolFailure(**entry.result)
    else:
        message = "It was started, and it is not known whether it happened."
        result.error = ToolFailure(kind="unknown_outcome", message=message, hint="Tell the user.")
    return result
