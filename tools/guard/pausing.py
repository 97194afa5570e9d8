"""Interrupts a graph for approvals, and stores the decisions that it is resumed with."""

from typing import Any

from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt

from scoregraph.core.base.errors import InputError
from scoregraph.core.runtime import resuming, reviews
from scoregraph.tools.guard import approvals
from scoregraph.tools.guard.approvals import Approval
from scoregraph.tools.guard.caller import Caller
from scoregraph.tools.guard.identity import digest


async def pause(caller: Caller, pending: list[Approval]) -> None:
    """Return if the graph was resumed with decisions on these approvals, or else interrupt it.

    Decisions live in Postgres, so the graph may be resumed with no value at all.
    """
    asked = {approval.id: approval for approval in pending}
    request = reviews.request_for(
        [approval.wait for approval in asked.values()],
        [approval.accepts for approval in asked.values()],
    )
    if not caller.lease or (caller.step and caller.step.scope.hosted):
        try:
            if verdicts := [v for v in await _verdicts(set(asked)) if v["approval_id"] in asked]:
                await approvals.decide_all(caller.database, verdicts)
                return
        except InputError as error:
            await caller.record("note", message=str(error))
            request["problem"] = str(error)
    raise GraphInterrupt((Interrupt(request, id=digest(*asked)),))


async def _verdicts(ids: set[str]) -> list[dict[str, Any]]:
    """A decision names its approval, or follows the order of the request that was last shown."""
    replies = await resuming.replies()
    verdicts = [
        dict(approvals.Answer.read(given))
        for reply in replies.values()
        for given in (reply if isinstance(reply, list) else [reply])
        if isinstance(given, dict) and str(given.get("id")) in ids
    ]
    for shown in await resuming.last_shown() if replies and not verdicts else ():
        reply: Any = replies.get(shown.id, replies.get(None))
        waits = shown.value.get("approvals", ()) if isinstance(shown.value, dict) else ()
        if reviews.is_reply(reply) and any(wait["id"] in ids for wait in waits):
            verdicts += reviews.read_reply(reply, waits)
    return verdicts
