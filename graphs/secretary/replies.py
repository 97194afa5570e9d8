"""The secretary's replies. Code writes all of them, from the stored records."""

import textwrap
from collections import Counter
from typing import Any

from scoregraph.graphs.secretary.state import OPTIONS, Decision, SecretaryState, Todo

_HELP = "Say idea:<text>, clarify:<id>, dispatch:<id>, decide:<id>:<option>, status or report."
_NEXT = {"idea": "clarify", "clarified": "dispatch"}


def reply(state: SecretaryState) -> dict[str, str]:
    """Word the reply, and list the commands that may come next."""
    lines, todo = _news(state), state.todo
    if state.command.verb == "help":
        lines.append(_HELP)
    elif todo and todo.status in _NEXT:
        lines.append(f"Next: {_NEXT[todo.status]}:{todo.id}")
    elif state.command.verb == "status":
        lines += [
            f"If todo {each.id} was cut off: scoregraph resume {each.dispatched_by}"
            for each in state.todos
            if each.status == "dispatched"
        ]
    decisions = [d for d in state.decisions if not todo or d.todo == todo.id]
    return {"answer": "\n".join([*lines, *map(_describe_decision, decisions)])}


def output(state: SecretaryState) -> dict[str, Any]:
    decisions = [
        {"id": f"d{d.number}", "todo": d.todo, "question": d.question, "options": OPTIONS[d.kind]}
        for d in state.decisions
    ]
    return {
        "answer": state.answer,
        "summary": state.answer and "\n".join(_news(state)),
        "todo": state.todo,
        "todos": state.todos,
        "decisions": decisions,
    }


def _news(state: SecretaryState) -> list[str]:
    """The lines that say what was done and how things stand, without commands to type."""
    lines, verb = list(state.said), state.command.verb
    if verb == "status":
        lines += [line for each in state.todos for line in _status(each, state.decided)]
        lines += ["There are no todos."] * (not state.todos)
    elif verb == "report":
        counts = Counter(each.status for each in state.todos)
        lines.append(", ".join(f"{s}: {n}" for s, n in counts.items()) or "There are no todos.")
        lines += [line for each in state.todos if each.status == "review" for line in _report(each)]
    elif verb == "help":
        lines.append("I keep your todos. Tell me an idea, or ask how things stand.")
    elif state.todo and state.todo.status == "review":
        lines += _report(state.todo)
    return lines


def _status(todo: Todo, decided: list[Decision]) -> list[str]:
    by = f" ({todo.executor}, run {todo.child})" if todo.child else ""
    return [
        f"{todo.id}. [{todo.status}, {todo.priority}] {' '.join(todo.idea.split())[:200]}{by}",
        *(f"  d{d.number}: {d.question} {d.outcome}" for d in decided if d.todo == todo.id),
    ]


def _report(todo: Todo) -> list[str]:
    return [
        f"Result of todo {todo.id}, {todo.requirement}",
        textwrap.indent(todo.result or "", "  > ", lambda _: True),  # a quotation, in Markdown
        "",
        "Check it against:",
        *(f"  - {criterion}" for criterion in todo.criteria),
    ]


def _describe_decision(decision: Decision) -> str:
    commands = " or ".join(
        f"decide:d{decision.number}:{option}" for option in OPTIONS[decision.kind]
    )
    return (
        f"Decision d{decision.number}, on todo {decision.todo}: {decision.question}\n  {commands}"
    )
