"""Keeps each todo and its decisions in step with its child run, wherever that was decided."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import scoregraph as sg
from scoregraph.graphs.secretary.state import OPTIONS, Decision, Status, Todo
from scoregraph.graphs.secretary.todos import Child, Todos

_MAX_RESULT_LENGTH = 20_000
_ENDED: dict[str, Status] = {"succeeded": "review", "failed": "failed", "cancelled": "failed"}


async def follow(todos: Todos) -> None:
    """Update the todos whose child run has moved on."""
    for todo, child in await todos.with_children():
        waits = {wait_key(w): w for w in child.waiting if w["kind"] not in ("timer", "signal")}
        status = _ENDED.get(child.status, "waiting" if waits else "dispatched")
        asked = {_end_key(child)} if child.status in _ENDED else set(waits)
        if ended := [d for d in child.decisions if d.wait in asked and _is_review(d)]:
            await todos.conclude(ended[0], ended[0].choice or "", "")  # its process may have died
        elif todo.status != status or asked != {d.wait for d in child.decisions if not d.choice}:
            await _update(todos, todo, child, status, waits)


async def drop(todos: Todos, todo: Todo, person: str | None = None) -> Todo:
    """Drop a todo at any stage, and cancel what is being done for it."""
    if (todo := await todos.drop(todo)).status != "dropped":
        raise sg.InputError(f"Todo {todo.id} has been accepted, so it can't be dropped.")
    for decision in await todos.decisions():
        if decision.todo == todo.id:
            await todos.close(decision, "drop", person)
    for run_id in filter(None, dict.fromkeys([todo.claimed_by, todo.dispatched_by, todo.child])):
        with suppress(sg.InputError):  # it has ended, or never began
            if (await sg.get_run(run_id, settings=todos.settings)).status != "failed":
                await sg.cancel(run_id, by=person, settings=todos.settings)
    return todo


def wait_key(wait: dict[str, Any]) -> str:
    """A unique key for one of a run's waits.

    Two questions from one step have the same id, so the key includes a hash of the question.
    """
    if wait["kind"] != "question":
        return str(wait["id"])
    return f"{wait['id']}{hashlib.sha256(_question(wait).encode()).hexdigest()[:8]}"


def as_decided(decision: Decision, log: Sequence[Any]) -> Decision | None:
    """The decision with the choice and the person that its child's log shows, if it shows any."""
    for event in reversed(log):
        if event.kind == "approval" and event.data["id"] == decision.wait:
            made = {"choice": event.data["decision"], "person": event.data["by"]}
            if (edited := event.data["edited"]) is not None:
                call = {"kind": "approval", "tool": event.data["tool"], "arguments": edited}
                made["question"] = _question(call)
            return decision.model_copy(update=made)
    choices = {"cancel": "cancel"} | {
        "question": {"answer": "answer"},
        "failure": {"resume": "retry"},
    }.get(decision.kind, {})
    for event in reversed(log):
        if event.kind in choices:
            made = {"choice": choices[event.kind], "person": event.data.get("by")}
            return decision.model_copy(update=made)
    return None


async def _update(
    todos: Todos, todo: Todo, child: Child, status: Status, waits: dict[str, dict[str, Any]]
) -> None:
    log = await sg.explain(child.run_id, settings=todos.settings)
    asked, result = {key: (wait["kind"], _question(wait)) for key, wait in waits.items()}, None
    if status == "review":
        result = _result((await sg.get_run(child.run_id, settings=todos.settings)).output)
        asked = {_end_key(child): ("acceptance", "Do you accept the result?")}
    elif status == "failed":
        by = next((event.data["by"] for event in log if event.kind == "cancel"), None)
        result = child.error or f"Its run was cancelled{f' by {by}' if by else ''}."
        asked = {_end_key(child): ("failure", f"It failed. {result}")}
    is_working = child.status in ("queued", "running")
    for decision in child.decisions:
        # A run that is at work may come back to a wait, or may not have logged its answer yet.
        is_unsettled = is_working and decision.kind == "question"
        if decision.choice or decision.wait in asked or is_unsettled:
            continue
        if made := as_decided(decision, log):
            await todos.close_as(made)
        elif not is_working:
            await todos.close_as(decision.model_copy(update={"choice": "lapsed"}))
    await todos.ask(todo, asked)
    await todos.change(todo, status=status, result=result)


def _is_review(decision: Decision) -> bool:
    """Whether a person has chosen what becomes of a todo whose run has ended."""
    return decision.kind in ("acceptance", "failure") and decision.choice in OPTIONS[decision.kind]


def _end_key(child: Child) -> str:
    """The key of the decision on an ended run. One that succeeds on a retry gets a new decision."""
    has_failed = any(decision.kind == "failure" for decision in child.decisions)
    return "end of retry" if has_failed and child.status == "succeeded" else "end"


def _question(wait: dict[str, Any]) -> str:
    if wait["kind"] == "question":
        return str(wait["question"])
    call = f"{wait['tool']} {json.dumps(wait['arguments'], ensure_ascii=False)}"
    return f"May it call {call}?" if wait["kind"] == "approval" else f"{call}: {wait['message']}"


def _result(output: Any) -> str:
    notes = []
    if isinstance(output, dict):
        notes = [f"Note: {note}" for note in output.get("notes") or []]
        output = output.get("answer") or output.get("reply") or output.get("text") or output
    text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False)
    return "\n".join([text[:_MAX_RESULT_LENGTH], *notes])
