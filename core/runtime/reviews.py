"""LangChain's standard request to review tool calls, and its reply, as our approvals."""

import hashlib
from collections.abc import Sequence
from typing import Any, Literal

from langgraph.types import Interrupt
from pydantic import BaseModel, TypeAdapter, ValidationError

from scoregraph.core.base.errors import InputError, describe
from scoregraph.core.base.storable import storable
from scoregraph.core.db.database import Statement, as_json
from scoregraph.core.db.lease import Lease


class _Action(BaseModel):
    name: str | None = None
    args: dict[str, Any]
    description: str = ""


class _Rule(BaseModel):
    action_name: str
    allowed_decisions: list[str]
    args_schema: dict[str, Any] | None = None


class _Request(BaseModel):
    action_requests: list[_Action]
    review_configs: list[_Rule]
    approvals: Any = None  # only the guard's has these


class _Decision(BaseModel):
    type: Literal["approve", "edit", "reject", "respond"]
    edited_action: _Action | None = None
    message: str | None = None


_DECISIONS = TypeAdapter(list[_Decision])
_GUARD = {"action_requests", "resume_with"}  # the latter in checkpoints of released versions
_ASK = """INSERT INTO scoregraph.approvals AS old (id, kind, tenant, run_id, tool, arguments,
              fingerprint, schema, message, slot)
          SELECT %(id)s, 'approval', tenant, id, %(tool)s, %(arguments)s, %(id)s, %(schema)s,
                 %(message)s, 'review/' || %(id)s FROM scoregraph.runs WHERE id = %(run)s
          ON CONFLICT (id) DO UPDATE SET decision = NULL, decided_by = NULL, decided_at = NULL
          WHERE old.decision = 'withdrawn'"""
_DECIDED = "SELECT * FROM scoregraph.approvals WHERE run_id = %s AND decision != 'withdrawn'"
_UNKNOWN = " Approve to run it again, or reject to leave it."


def request_for(waits: Sequence[dict[str, Any]], schemas: Sequence[Any]) -> dict[str, Any]:
    """Return the value of the interrupt that asks for these approvals."""
    return {
        "action_requests": [
            {
                "name": wait["tool"],
                "args": wait["arguments"],
                "description": wait["message"] + _UNKNOWN * (wait["kind"] != "approval"),
            }
            for wait in waits
        ],
        "review_configs": [
            {
                "action_name": wait["tool"],
                "allowed_decisions": [
                    "approve",
                    *["edit"] * (wait["kind"] == "approval"),
                    "reject",
                ],
                "args_schema": schema,
            }
            for wait, schema in zip(waits, schemas, strict=True)
        ],
        "approvals": list(waits),
    }


def is_reply(value: Any) -> bool:
    return isinstance(value, dict) and "decisions" in value


def read_reply(reply: dict[str, Any], waits: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the arguments of `approvals.decide` for each wait. Raises InputError."""
    try:
        decisions = _DECISIONS.validate_python(reply["decisions"])
    except ValidationError as error:
        raise InputError(f"The decisions were not understood. {describe(error)}") from None
    if len(decisions) != len(waits):
        raise InputError(f"This takes {len(waits)} decisions, one for each call, in their order.")
    return [_verdict(*pair) for pair in zip(decisions, waits, strict=True)]


def _verdict(given: _Decision, wait: dict[str, Any]) -> dict[str, Any]:
    verdict = {"approval_id": wait["id"], "reason": given.message}
    if given.type in ("reject", "respond"):
        return {**verdict, "decision": "reject"}
    if given.type == "approve":
        return {**verdict, "decision": "approve" if wait["kind"] == "approval" else "again"}
    if not (action := given.edited_action) or action.name not in (None, wait["tool"]):
        raise InputError(f"An edit needs an edited_action, and it must still call {wait['tool']}.")
    left_out = [name for name in wait["arguments"] if name not in action.args]
    return {**verdict, "decision": "approve", "edit": action.args, "remove": left_out}


def waits_of(run_id: str, pause: Interrupt[Any]) -> list[dict[str, Any]]:
    """The approvals that an interrupt asks for: the guard's, or those of a graph's own request."""
    if isinstance(pause.value, dict) and "approvals" in pause.value and _GUARD & pause.value.keys():
        return list(pause.value["approvals"])
    return [wait for wait, _ in _own_waits(run_id, pause)]


def check_allowed(pause: Interrupt[Any], decisions: list[dict[str, Any]]) -> None:
    """Raise InputError if a graph's own request doesn't take one of these decisions."""
    for (wait, rule), given in zip(_own_waits("", pause), decisions, strict=False):
        if given["type"] not in rule.allowed_decisions:
            raise InputError(f"{wait['tool']} takes only: {', '.join(rule.allowed_decisions)}.")


async def as_approvals(lease: Lease, interrupts: list[Interrupt[Any]]) -> list[Interrupt[Any]]:
    """Store a plain graph's own requests as approvals, and put the open ones in their place."""
    shown = []
    for pause in {pause.id: pause for pause in interrupts}.values():
        if not (asked := _own_waits(lease.run_id, pause)):
            shown.append(pause)
            continue
        inserts: list[Statement] = []
        for wait, rule in asked:
            schema = rule.args_schema or {}
            schema = schema if "edit" in rule.allowed_decisions else {"const": wait["arguments"]}
            stored = {"arguments": as_json(wait["arguments"]), "schema": as_json(schema)}
            inserts.append((_ASK, storable({**wait, **stored, "run": lease.run_id})))
        rows = await lease.write(*inserts, (_DECIDED, (lease.run_id,)))
        decided = {row["id"] for row in rows}
        waits = [wait for wait, _ in asked if wait["id"] not in decided]
        # If the last was decided meanwhile, the run already has its next job.
        shown.append(Interrupt({**pause.value, "approvals": waits}, id=pause.id))
    return shown


async def replies_to(lease: Lease, interrupts: list[Interrupt[Any]]) -> dict[str, Any]:
    """Return the reply, by its id, to each of a graph's own requests that is wholly decided."""
    if not (asked := {p.id: own for p in interrupts if (own := _own_waits(lease.run_id, p))}):
        return {}
    rows = {row["id"]: row for row in await lease.database.fetch(_DECIDED, (lease.run_id,))}
    return {
        id: {"decisions": [_decision(rows[wait["id"]]) for wait, _ in own]}
        for id, own in asked.items()
        if all(wait["id"] in rows for wait, _ in own)
    }


def _decision(approval: dict[str, Any]) -> dict[str, Any]:
    if approval["decision"] != "approve":
        return {"type": "reject", **({"message": approval["reason"]} if approval["reason"] else {})}
    if approval["edited"] in (None, approval["arguments"]):
        return {"type": "approve"}
    return {"type": "edit", "edited_action": {"name": approval["tool"], "args": approval["edited"]}}


def _own_waits(run_id: str, pause: Interrupt[Any]) -> list[tuple[dict[str, Any], _Rule]]:
    """A request that can't be both approved and rejected is left as a question."""
    try:
        request = _Request.model_validate(pause.value)
    except ValidationError:
        return []
    rules = {rule.action_name: rule for rule in request.review_configs}
    waits = []
    for number, action in enumerate(request.action_requests):
        rule = rules.get(action.name or "")
        if request.approvals or not (rule and {"approve", "reject"} <= {*rule.allowed_decisions}):
            return []
        id = hashlib.sha256(f"{run_id} {pause.id} {number}".encode()).hexdigest()[:12]
        wait = {"id": id, "kind": "approval", "tool": action.name, "arguments": action.args}
        waits.append(({**wait, "message": action.description, "expires_at": None}, rule))
    return waits
