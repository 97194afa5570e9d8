"""Requests for a person's decision about a call. Only the first decision counts."""

import uuid
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from scoregraph.core.base.errors import InputError, describe
from scoregraph.core.base.storable import storable
from scoregraph.core.db import audit
from scoregraph.core.db.database import Database, Statement, as_json
from scoregraph.core.runtime.scope import acting_user
from scoregraph.tools.guard.call import Call
from scoregraph.tools.guard.caller import Caller
from scoregraph.tools.guard.identity import digest
from scoregraph.tools.signature import Signature

Kind = Literal["approval", "unknown_outcome"]
Decision = Literal["approve", "reject", "happened", "again"]
CHOICES: dict[Kind, tuple[Decision, ...]] = {
    "approval": ("approve", "reject"),
    "unknown_outcome": ("happened", "again", "reject"),
}
_SELECT = """SELECT a.*, run.status AS run_status,
                    coalesce(decision, CASE WHEN expires_at <= scoregraph.now(a.tenant)
                                            THEN 'expired' END) AS verdict
             FROM scoregraph.approvals a JOIN scoregraph.runs run ON run.id = run_id WHERE """
# A request that has no slot yet goes to the first call with its arguments.
_ASSIGN = """
    UPDATE scoregraph.approvals SET slot = %(slot)s, fingerprint = %(print)s WHERE id = (
        SELECT id FROM scoregraph.approvals
        WHERE (run_id, kind, tool) = (%(run)s, %(kind)s, %(tool)s) AND slot IS NULL
          AND arguments::jsonb = %(arguments)s::jsonb ORDER BY asked_at LIMIT 1)
      AND NOT EXISTS (
          SELECT FROM scoregraph.approvals WHERE (run_id, slot) = (%(run)s, %(slot)s))"""


class Approval(BaseModel):
    id: str
    kind: Kind
    tenant: str
    run_id: str
    run_status: str
    slot: str | None
    tool: str
    arguments: dict[str, Any]
    accepts: dict[str, Any] = Field(validation_alias="schema")
    message: str
    expires_at: datetime | None
    verdict: Decision | Literal["expired", "withdrawn"] | None
    edited: dict[str, Any] | None
    reason: str | None
    decided_by: str | None
    decided_at: datetime | None
    receipt: uuid.UUID | None

    @property
    def is_for_undo(self) -> bool:
        return (self.slot or "").startswith("undo/")

    @property
    def wait(self) -> dict[str, Any]:
        """The approval as an entry of `Run.waiting`."""
        shown = {"id", "kind", "tool", "arguments", "message", "expires_at"}
        return self.model_dump(mode="json", include=shown)


class Answer(BaseModel):
    """A person's decision, in the form of a graph's resume value."""

    model_config = ConfigDict(extra="forbid")

    approval_id: str = Field(validation_alias="id")
    decision: Decision
    edit: dict[str, Any] | None = None
    reason: str | None = None
    by: str | None = None

    @classmethod
    def read(cls, given: dict[str, Any]) -> "Answer":
        try:
            return cls(**given)
        except ValidationError as error:
            raise InputError(f"The decision was not understood. {describe(error)}") from None


async def ask(
    caller: Caller,
    call: Call,
    kind: Kind,
    about: list[Any],
    message: str,
    seconds: float | None = None,
    is_first: bool = False,
) -> Approval:
    """Return the request for a decision, creating it if it is new.

    `about` identifies the one attempt that it applies to. For the call's first attempt, so does its
    slot. A rejection also applies to the run's later calls with the same arguments.
    """
    values = {
        "id": digest(caller.run_id, kind, about)[:12],
        "first": is_first,
        "slot": call.slot,
        "kind": kind,
        "tenant": caller.tenant,
        "run": caller.run_id,
        "tool": call.tool.name,
        "arguments": as_json(call.arguments),
        "print": call.fingerprint,
        "schema": as_json(call.tool.signature.schema),
        "message": storable(message),
        "seconds": seconds,
    }
    settled = """(run_id = %(run)s AND kind = %(kind)s AND (
        fingerprint = %(print)s AND decision = 'reject' OR %(first)s AND slot = %(slot)s))"""
    (row,) = await caller.write(
        (_ASSIGN, values),
        (
            f"""UPDATE scoregraph.approvals a
                SET decision = NULL, decided_by = NULL, decided_at = NULL
                WHERE decision = 'withdrawn' AND (a.id = %(id)s OR {settled})""",
            values,
        ),
        (
            f"""INSERT INTO scoregraph.approvals (id, kind, tenant, run_id, tool, arguments,
                    fingerprint, schema, message, expires_at, slot)
                SELECT %(id)s, %(kind)s, %(tenant)s, %(run)s, %(tool)s, %(arguments)s, %(print)s,
                    %(schema)s, %(message)s,
                    scoregraph.now(%(tenant)s) + %(seconds)s * interval '1 s', %(slot)s
                WHERE NOT EXISTS (SELECT FROM scoregraph.approvals a WHERE {settled})
                ON CONFLICT DO NOTHING""",
            values,
        ),
        (f"{_SELECT} a.id = %(id)s OR {settled} ORDER BY a.id != %(id)s, asked_at LIMIT 1", values),
    )
    return Approval(**row)


async def get(database: Database, approval_id: str) -> Approval:
    if rows := await database.fetch(_SELECT + "a.id = %s", (storable(approval_id),)):
        return Approval(**rows[0])
    undecided = await database.fetch(
        _SELECT + "run_id = %s AND decision IS NULL", (storable(approval_id),)
    )
    ids = ", ".join(row["id"] for row in undecided)
    hint = f"That is a run, which waits for {ids}." if ids else "`scoregraph runs` lists the ids."
    raise InputError(f"There is no approval {approval_id}. {hint}")


async def open_undos(database: Database, run_id: str) -> list[Approval]:
    """The run's undos whose outcome a person has yet to settle."""
    where = "run_id = %s AND decision IS NULL AND starts_with(slot, 'undo/')"
    return [Approval(**row) for row in await database.fetch(_SELECT + where, (run_id,))]


async def decide(
    database: Database,
    approval_id: str,
    decision: Decision,
    *,
    edit: Mapping[str, Any] | None = None,
    remove: Collection[str] = (),
    reason: str | None = None,
    by: str | None = None,
    then: Statement | None = None,
) -> Approval:
    """Store a decision, and run `then` in the same transaction.

    Raises InputError if the decision doesn't fit, or the approval is no longer open.
    """
    approval = await get(database, approval_id)
    edited = _checked(approval, decision, edit, remove)
    by, receipt = acting_user(by), uuid.uuid4()
    data = {
        "id": approval.id,
        "tool": approval.tool,
        "decision": decision,
        "by": by,
        "reason": reason,
        "edited": edited,
    }
    event = audit.Event(run_id=approval.run_id, kind="approval", agent="guard", data=data)
    await database.transact(
        ("SELECT FROM scoregraph.runs WHERE id = %s FOR NO KEY UPDATE", (approval.run_id,)),
        (
            """UPDATE scoregraph.approvals
               SET (decision, edited, reason, decided_by, decided_at, receipt)
                   = (%s, %s, %s, %s, now(), %s)
               WHERE id = %s AND decision IS NULL
                 AND (expires_at IS NULL OR expires_at > scoregraph.now(tenant))""",
            storable((decision, as_json(edited), reason, by, receipt, approval.id)),
        ),
        audit.insert(
            event,
            "EXISTS (SELECT FROM scoregraph.approvals WHERE id = %s AND receipt = %s)",
            (approval.id, receipt),
        ),
        *filter(None, [then]),
    )
    approval = await get(database, approval_id)
    if approval.receipt != receipt:
        _require_open(approval)
    return approval


async def decide_all(database: Database, verdicts: list[dict[str, Any]]) -> None:
    """Store several decisions, each given as the arguments of `decide`, unless one doesn't fit."""
    for verdict in verdicts:
        approval = await get(database, verdict["approval_id"])
        _checked(approval, verdict["decision"], verdict.get("edit"), verdict.get("remove", ()))
    for verdict in verdicts:
        await decide(database, **verdict)


def _checked(
    approval: Approval, decision: Decision, edit: Mapping[str, Any] | None, remove: Collection[str]
) -> dict[str, Any] | None:
    """Raise InputError unless the decision can be taken. Returns the edited arguments, if any."""
    _require_open(approval)
    if decision not in CHOICES[approval.kind]:
        raise InputError(
            f"{approval.id} asks whether a write happened. Find out, then pass --outcome happened, "
            "or --outcome again to run it again."
            if approval.kind == "unknown_outcome"
            else f"{approval.id} is for a call that has not run, so it takes no --outcome."
        )
    return _edited(approval, decision, edit or {}, remove) if edit or remove else None


def _require_open(approval: Approval) -> None:
    resume = f" To resume the run: scoregraph resume {approval.run_id}"
    resume *= approval.run_status == "waiting"
    if approval.verdict == "expired":
        raise InputError(f"{approval.id} has expired, and its call will not run.{resume}")
    if approval.verdict == "withdrawn":
        raise InputError(f"{approval.id} belongs to run {approval.run_id}, which has ended.")
    if approval.verdict and approval.decided_at:
        raise InputError(
            f"{approval.id} was already decided by {approval.decided_by} at "
            f"{approval.decided_at.astimezone():%Y-%m-%d %H:%M:%S}: {approval.verdict}. "
            f"Nothing was changed.{resume}"
        )
    if approval.run_status in ("succeeded", "cancelled") and not approval.is_for_undo:
        raise InputError(f"{approval.id} belongs to run {approval.run_id}, which has ended.")


def _edited(
    approval: Approval, decision: Decision, edit: Mapping[str, Any], remove: Collection[str]
) -> dict[str, Any]:
    """Apply and validate an edit before the decision is stored, so that a typo can be retried."""
    if decision != "approve":
        raise InputError("Only a call that has not run can be edited.")
    kept = {
        name: value
        for name, value in approval.arguments.items()
        if value is not None and name not in remove
    }
    try:
        return Signature(approval.accepts).validated(storable({**kept, **edit}))
    except InputError as error:
        raise InputError(f"The edited arguments don't fit tool {approval.tool}. {error}") from None
