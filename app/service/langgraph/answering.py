"""Reads a client's command as answers to a run's questions, and decisions on its approvals."""

import re
from typing import Annotated, Any

from fastapi import HTTPException
from langgraph.types import Interrupt, StateSnapshot
from pydantic import BaseModel

from scoregraph.app.service.request_context import MaxDepth, RequestContext
from scoregraph.core.base.errors import InputError
from scoregraph.core.db.audit import Event
from scoregraph.core.db.runs import Run
from scoregraph.core.runtime import reviews
from scoregraph.tools.guard import approvals

_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")


class _Send(BaseModel):
    node: str
    input: Annotated[Any, MaxDepth] = None


class Command(BaseModel):
    resume: Annotated[Any, MaxDepth] = None
    update: Annotated[dict[str, Any] | list[tuple[str, Any]] | None, MaxDepth] = None
    goto: list[str | _Send] | str | _Send | None = None

    @property
    def resumes(self) -> bool:
        return self.resume is not None

    @property
    def names_interrupts(self) -> bool:
        value = self.resume
        return isinstance(value, dict) and bool(value) and all(map(_INTERRUPT_ID.fullmatch, value))

    @property
    def edits(self) -> dict[str, Any]:
        """The `update` and the `goto`, if there are any, as a run's reply holds them."""
        given = self.model_dump(mode="json")
        goto = given["goto"] if isinstance(given["goto"], list | None) else [given["goto"]]
        update = dict(given["update"] or {})
        return {name: part for name, part in (("update", update), ("goto", goto)) if part}


def require_seen(
    command: Command, run: Run, head: StateSnapshot, seen: set[str], was_busy: bool
) -> None:
    """Refuse a reply with no id that may be meant for an earlier interrupt, as a double click is.

    `seen` has the interrupts that the caller had been sent when the reply came. A call is decided
    unseen only by a caller who has seen none, and so can mean no other.
    """
    for pause in head.interrupts if command.resumes and not command.names_interrupts else ():
        if pause.id not in seen and (was_busy or (seen and reviews.waits_of(run.run_id, pause))):
            raise HTTPException(
                409,
                "The thread now waits at an interrupt that this key has not been sent, so the "
                "reply may be a repeat. Read the thread's state, and then answer.",
            )


async def take(
    context: RequestContext, run: Run, head: StateSnapshot, command: Command
) -> tuple[dict[str, Any] | None, list[Event]]:
    """Store the command's decisions. Return the run's reply, and the events that go with it."""
    by, answers, verdicts = context.caller.name, dict[str, Any](), list[dict[str, Any]]()
    asked = {wait["id"]: wait for wait in run.waiting if wait["kind"] in ("question", "signal")}
    requests = {pause.id: pause for pause in head.interrupts if reviews.waits_of(run.run_id, pause)}
    for id, value in _by_interrupt(command, run, asked, requests).items():
        if id in requests:
            verdicts += _verdicts(run, requests[id], value)
        if id in asked or "approvals" not in requests[id].value:  # the guard reads its own table
            answers[id] = value
    if verdicts:
        context.require("approver", to="Deciding on a call")
    if any(asked.get(id, {}).get("kind") == "signal" for id in answers):
        context.require("runner", to="A signal")
    try:
        await approvals.decide_all(context.database, [{**each, "by": by} for each in verdicts])
    except InputError as error:
        now = [await approvals.get(context.database, each["approval_id"]) for each in verdicts]
        raise HTTPException(409 if any(each.verdict for each in now) else 422, str(error)) from None
    logged: list[tuple[str, dict[str, Any]]] = [
        ("answer", {"answer": value, "question": id, "asked": asked[id].get("question")})
        for id, value in answers.items()
        if id in asked
    ]
    if command.edits:
        logged.append(("note", {"message": f"{by} edited the state.", "update": command.edits}))
    events = [
        Event(run_id=run.run_id, kind=kind, agent=run.agent, data={**data, "by": by})
        for kind, data in logged or [("resume", {})] * (not verdicts)
    ]
    return ({"answers": answers} if answers else {}) | command.edits or None, events


def _by_interrupt(
    command: Command, run: Run, asked: dict[str, Any], requests: dict[str, Interrupt[Any]]
) -> dict[str, Any]:
    """Return the resume values by the id of their interrupt."""
    value, open_ids = command.resume, [*asked, *requests]
    if not command.resumes:
        return {}
    if command.names_interrupts:
        if unknown := sorted(value.keys() - {*open_ids}):
            raise HTTPException(409, f"Interrupt {unknown[0]} is not waiting for an answer.")
        return dict(value)
    if not open_ids:
        raise HTTPException(409, "Nothing waits for an answer there. It may have been given.")
    if len(open_ids) == 1:
        return {open_ids[0]: value}
    if asked or not reviews.is_reply(value):
        raise InputError(
            "Several interrupts are waiting. Give each value under its interrupt's id."
        )
    # One list of decisions covers the requests of parallel calls, in their order.
    waits = {id: reviews.waits_of(run.run_id, pause) for id, pause in requests.items()}
    reviews.read_reply(value, [wait for each in waits.values() for wait in each])
    decisions = iter(value["decisions"])
    return {id: {"decisions": [next(decisions) for _ in each]} for id, each in waits.items()}


def _verdicts(run: Run, request: Interrupt[Any], reply: Any) -> list[dict[str, Any]]:
    if not reviews.is_reply(reply):
        raise InputError('A review is answered with {"decisions": [{"type": "approve"}, ...]}.')
    verdicts = reviews.read_reply(reply, reviews.waits_of(run.run_id, request))
    reviews.check_allowed(request, reply["decisions"])
    return verdicts
