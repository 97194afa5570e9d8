"""Spots a failed call by the form of its result. A model reads the message for the cause."""

import re
from typing import Any

from scoregraph import ToolResult, prompts
from scoregraph.graphs.common.choices import choose
from scoregraph.graphs.common.internals import Model, terms
from scoregraph.graphs.thinker.progress import call_text
from scoregraph.graphs.thinker.state import Cause, ThinkerState

# A person or a policy said no, or the write may have happened: no other way may be tried.
_FINAL = ("rejected", "expired", "forbidden", "quota", "unknown_outcome", "waiting")
_CAUSES: dict[Cause, str] = {
    "temporary": "A passing glitch: the same call may work if it is tried again now",
    "blocked": "Something else has to be done first",
    "outdated": "An argument is wrong, unknown or has changed",
    "broken": "This tool is out of service, so another is needed",
}
_BAD_STATUS = {"error", "failed", "failure", "denied"}


def failure_of(result: ToolResult, is_write: bool) -> tuple[Cause | None, str] | None:
    """Return a failure's cause, if its form shows one, and its message. None if there is none."""
    if error := result.error:
        if error.kind in _FINAL:
            return "forbidden", error.message
        if error.kind == "precondition":
            return "blocked", error.message
        if error.kind == "invalid_arguments":
            return "outdated", error.message
        if error.kind != "refused" or error.retry:
            return "broken", error.message
        own_hint = "" if (error.hint or "").startswith("Correct the call") else error.hint
        return None, f"{error.message} {own_hint or ''}".strip()
    if complaint := _reported_failure(result.value, is_write):
        return None, complaint
    return None


def unused(state: ThinkerState) -> list[str]:
    """Return the names and numbers in the subgoals that no call has used."""
    seen = set(terms(" ".join(f"{a.result.arguments} {a.result.text}" for a in state.attempts)))
    texts = [goal.text for goal in state.subgoals if state.tried(goal.id) and not goal.unblocks]
    named = re.findall(r"(?<= )[A-Z]\w+|\d+", "\n".join(texts))
    return [word for word in dict.fromkeys(named) if not set(terms(word)) <= seen]


async def cause_of(result: ToolResult, message: str, model: Model) -> Cause:
    question = prompts.text(
        "thinker_cause", call=call_text(result.tool, result.arguments), message=message[:600]
    )
    causes = {c: text for c, text in _CAUSES.items() if result.arguments or c != "outdated"}
    best = (await choose(model, question, causes)).best
    return next(cause for cause in _CAUSES if cause == best)


def _reported_failure(value: Any, is_write: bool) -> str | None:
    """Return the failure that a tool reports in its return value, as many do, or None.

    A read's "status" is ignored, since it describes the thing that was read.
    """
    if isinstance(value, str):
        return value[:300] if re.match(r"(?:error|failed|failure)\b ?[:!]", value, re.I) else None
    if not isinstance(value, dict):
        return "It returned false." if value is False and is_write else None
    denied = any(value.get(key) is False for key in ("ok", "success"))
    bad = is_write and str(value.get("status")).lower() in _BAD_STATUS
    if not (denied or bad or (value.get("error") and (is_write or len(value) == 1))):
        return None
    return str(next((value[k] for k in ("error", "message", "reason") if value.get(k)), value))[
        :300
    ]
