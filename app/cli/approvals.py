"""Asks at a terminal for the approvals and answers that a run waits for."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from scoregraph.app.arguments import text_or_json

if TYPE_CHECKING:
    from scoregraph.core.db.runs import Run
    from scoregraph.core.runtime.scope import Listener


def ask_inline(run: Run, show: Listener) -> Run:
    """Prompt for each thing that the run waits for, until it ends or the user postpones."""
    from scoregraph import InputError, blocking
    from scoregraph.app import display
    from scoregraph.core.db.runs import UNATTENDED

    while run.status == "waiting" and run.waiting[0]["kind"] not in UNATTENDED:
        display.show_wait(run.waiting[0], display.err)
        try:
            if not (work := _prompt_for_decision(run, run.waiting[0], show)):
                break
            run = blocking(work)
        except EOFError:
            break
        except InputError as error:
            from scoregraph.app import api

            display.line(f"Error: {error}", "red", display.err)
            run = blocking(api.resume(run.run_id, on_event=show))
    return run


def _prompt_for_decision(run: Run, wait: dict[str, Any], show: Listener) -> Any:
    from scoregraph.app import api

    if wait["kind"] == "question":
        answer = read_line("Your answer (empty for later): ")
        return answer and api.resume(
            run.run_id, answer=text_or_json(answer), question=wait["id"], on_event=show
        )
    choices = ["yes", "no", "edit"] if wait["kind"] == "approval" else ["happened", "again", "no"]
    question = "Run it?" if wait["kind"] == "approval" else "Did it happen, or run it again?"
    menu = ", ".join(f"[{choice[0]}]{choice[1:]}" for choice in [*choices, "later"])
    words = {key: word for word in [*choices, "later"] for key in (word, word[0])}
    while not (choice := words.get(read_line(f"{question} {menu}: ").lower())):
        pass
    match choice:
        case "yes":
            return api.approve(wait["id"], on_event=show)
        case "edit":
            changes = parse_edit(read_line("Arguments to change, as a JSON object: "))
            return api.approve(wait["id"], edit=changes, on_event=show)
        case "happened" | "again":
            return api.approve(wait["id"], outcome=choice, on_event=show)
        case "no":
            return api.reject(wait["id"], reason=read_line("Why not? ") or None, on_event=show)
    return None


def read_line(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)
    return input().strip()


def parse_edit(text: str) -> dict[str, Any]:
    from scoregraph import InputError

    if not isinstance(changes := text_or_json(text), dict):
        raise InputError('The edit must be a JSON object, such as {"amount": 5}.')
    return changes
