"""Decides whether a write that has not been made may start, and asks a person where it must."""

import inspect
import json
from dataclasses import replace

from scoregraph.core.runtime.journal import Effect
from scoregraph.tools.guard import approvals, checks, edits, ledger
from scoregraph.tools.guard.approvals import Approval
from scoregraph.tools.guard.call import Call
from scoregraph.tools.guard.caller import Caller
from scoregraph.tools.guard.identity import digest
from scoregraph.tools.guard.ledger import Entry
from scoregraph.tools.results import Refusal
from scoregraph.tools.shorten import shorten
from scoregraph.tools.signature import KEY

_REPEAT = (
    "This run has made the same call before, and a different write since. Approve to make it "
    "again, or reject to leave it."
)


class Consent:
    """A person is asked about a dangerous call, a repeated one, and one that departs.

    `call` becomes the call that they approved. `is_repeat` is set for a write that the run has
    made before, and `replaced` names the earlier write that a departing one stands in for.
    """

    def __init__(self, rules: checks.Rules, caller: Caller, call: Call) -> None:
        self._rules, self._caller, self.call = rules, caller, call
        self.is_repeat = False
        self.edited: Call | None = None
        self.replaced: str | None = None
        self.after: str | None = None  # the key of an equal write that was undone

    def key(self, entry: Entry | None) -> str:
        key = self.call.key(self._caller, self.is_repeat)
        return entry.key if entry else digest(key, self.after) if self.after else key

    async def authorize(self, entry: Entry | None) -> Call | Approval | None:
        """Return the call to run, the approval to wait for, or None to read the ledger again.

        Raises Refusal if a check fails, or the call was rejected or has expired.
        """
        call, caller, tool, key = self.call, self._caller, self.call.tool, self.key(entry)
        await self._check(call, key)
        execution = caller.execution
        if not self.replaced and (
            earlier := await execution.departure(call.slot, tool.name, call.fingerprint)
        ):
            return await self._ask_about_departure(earlier, key)
        is_safe_to_repeat = (
            tool.idempotent and KEY not in inspect.signature(tool.function).parameters
        )
        asks_again = self.is_repeat and not is_safe_to_repeat
        if (self.replaced and not entry) or not (asks_again or tool.risk == "dangerous"):
            return call
        approval = await approvals.ask(
            *(caller, call, "approval", [key, entry.round if entry else 0]),
            _REPEAT
            if asks_again
            else " ".join(tool.effects) or tool.description.partition("\n")[0],
            self._rules.approval_seconds,
            is_first=not (entry or self.after),
        )
        approved = await self._approved(call, approval, key)
        if isinstance(approved, Approval) or approved is call:
            return approved
        self.edited = approved
        existing = await ledger.find(caller, replace(approved, slot=f"{call.slot}?"))
        if existing and existing.status != "failed" and not self.is_repeat:
            self.call = approved  # it was edited into a write that has its own entry
            return None
        return approved

    async def _approved(self, call: Call, approval: Approval, key: str) -> Call | Approval:
        """The call as the person saw or edited it, or the approval if that is open, or open again.

        Raises Refusal if it was rejected or has expired.
        """
        if not approval.verdict:
            return approval
        _require_approved(approval)
        try:
            seen = approval.arguments if approval.edited is None else approval.edited
            if (approved := call.with_arguments(seen)) is not call:
                await self._check(approved, key)
        except Refusal as refusal:
            if approval.edited is None:
                raise
            return await edits.refuse(self._caller, approval, refusal.failure.message)
        if approval.edited is not None:
            await edits.accept(self._caller, approval)
        return approved

    async def _ask_about_departure(self, earlier: Effect, key: str) -> Approval | None:
        """The approval belongs to the earlier write, so it holds if the arguments keep changing."""
        name, shown = self.call.tool.name, shorten(earlier.arguments, 500)
        call = replace(self.call, slot=f"{earlier.slot}+{name}")
        message = (
            f"This step has run before, and then its call was {earlier.tool} "
            f"{json.dumps(shown, ensure_ascii=False)}, which "
            f"{'has been made' if earlier.started else 'was approved but not made'}. Now it makes "
            "this call. Approve to make it, or reject to go on without it."
        )
        approval = await approvals.ask(
            self._caller, call, "approval", [call.slot], message, self._rules.approval_seconds
        )
        if approval.verdict not in (None, "approve"):
            self._replace(earlier)
        if isinstance(approved := await self._approved(call, approval, key), Approval):
            return approved
        self._replace(earlier)
        self.call = approved
        return None

    def _replace(self, earlier: Effect) -> None:
        self._caller.execution.visit(earlier.slot)
        self.replaced = earlier.slot

    async def _check(self, call: Call, key: str) -> None:
        await checks.check_policy(self._rules, self._caller, call)
        await checks.check_conditions(self._caller, call)
        await checks.check_quotas(self._rules, self._caller, call.tool, key, take=False)


def _require_approved(approval: Approval) -> None:
    hint = "Don't repeat it. Tell the user that it was not done."
    if approval.verdict == "expired":
        raise Refusal("expired", "Nobody approved this call in time.", hint)
    if approval.verdict != "approve":
        reason = f": {approval.reason}" if approval.reason else "."
        raise Refusal("rejected", f"{approval.decided_by} rejected this call{reason}", hint)
