"""The fate of a person's edit of a call. One that the call's checks refuse uses up no approval.

Only the run has the tool's own types, conditions and policy, so it judges an edit once it resumes.
"""

import asyncio
import time

from scoregraph.core.base.errors import InputError
from scoregraph.core.base.storable import storable
from scoregraph.core.db.database import Database
from scoregraph.tools.guard.approvals import Approval
from scoregraph.tools.guard.caller import Caller

_POLL_SECONDS = 0.1


async def accept(caller: Caller, approval: Approval) -> None:
    await caller.write(
        ("UPDATE scoregraph.approvals SET edit_accepted = true WHERE id = %s", (approval.id,))
    )


async def refuse(caller: Caller, approval: Approval, cause: str) -> Approval:
    """Open the approval again, with the cause as its `reason`, and return it."""
    reason = f"The changes were refused, and nothing was done. {cause}"
    await caller.record("note", message=reason)
    await caller.write(
        (
            """UPDATE scoregraph.approvals
               SET (decision, edited, edit_accepted, decided_by, decided_at, receipt, reason)
                   = (NULL, NULL, false, NULL, NULL, NULL, %s)
               WHERE id = %s AND receipt IS NOT DISTINCT FROM %s""",
            storable((reason, approval.id, approval.receipt)),
        )
    )
    return approval.model_copy(update={"verdict": None, "edited": None, "reason": reason})


async def require_accepted(database: Database, decided: Approval, seconds: float = 0) -> None:
    """Raise InputError if the run refuses the edit. Wait up to `seconds` for it to say."""
    deadline = time.monotonic() + seconds
    select = """SELECT decision, reason, receipt, edit_accepted, run.status
                FROM scoregraph.approvals a JOIN scoregraph.runs run ON run.id = run_id
                WHERE a.id = %s"""
    while decided.edited is not None or not decided.verdict:
        (now,) = await database.fetch(select, (decided.id,))
        if not now["decision"]:
            raise InputError(now["reason"])
        if now["receipt"] != decided.receipt:
            raise InputError("The changes were refused, and someone else has decided since.")
        if now["edit_accepted"] or now["status"] != "running" or time.monotonic() > deadline:
            return
        await asyncio.sleep(_POLL_SECONDS)
