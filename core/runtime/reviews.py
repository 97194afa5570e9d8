"""LangChain's standard request to review tool calls, and its reply, as our approvals."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter, ValidationError

from scoregraph.core.base.errors import InputError, describe


class _Action(BaseModel):
    name: str | None = None
    args: dict[str, Any]


class _Decision(BaseModel):
    type: Literal["approve", "edit", "reject", "respond"]
    edited_action: _Action | None = None
    message: str | None = None


_DECISIONS = TypeAdapter(list[_Decision])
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
