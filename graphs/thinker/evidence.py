"""Judges a successful call for a small model: did it take effect, and is the subgoal met?"""

from collections.abc import Mapping
from typing import Any

from scoregraph import Choice, Guard, prompts
from scoregraph.graphs.common.choices import choose
from scoregraph.graphs.common.internals import Tool, for_model
from scoregraph.graphs.thinker import remedies
from scoregraph.graphs.thinker.options import is_repeat
from scoregraph.graphs.thinker.progress import Progress, call_text, result_text
from scoregraph.graphs.thinker.records import holds
from scoregraph.graphs.thinker.state import Attempt, Cause

_LOOKS_AGAIN = 4
# A small model leans towards yes, so a yes must be this likely to count.
_ASKED_FOR, _SURE, _MET, _MET_AFTER_GUESSES = 0.6, 0.75, 0.8, 0.97
_KINDS = {
    "sets": "It sets, moves or removes something that exists, such as a status, a value or a "
    "booking",
    "adds": "It pays, orders or creates something new",
    "other": "It contacts someone, or prints or runs something",
}


async def judge(progress: Progress, attempt: Attempt, guard: Guard) -> None:
    """Set the attempt's verdict. A look-up never meets a subgoal that needs a change."""
    is_write = progress.is_write(attempt.result.tool)
    attempt.verdict = "progress"
    if _has_blocked_call(progress):  # that call shows whether this one cleared its way
        return
    if is_write and (cause := await _lack_of_effect(progress, attempt, guard)):
        attempt.verdict, attempt.cause = "failed", cause
        attempt.reason = "It reported success, but no look-up shows a change."
        if cause == "broken":
            await remedies.diagnose(progress, attempt, cause)
        return
    if is_write:
        await _drop_unasked(progress, attempt.result.tool)
    if is_write == (progress.goal.need == "change") and not progress.state.planned:
        if await _is_met(progress):
            attempt.verdict = "done"
        else:
            attempt.reason = "The results don't show that all of it is done."


async def look_again(progress: Progress, attempt: Attempt, guard: Guard) -> bool:
    """Repeat the latest look-ups, as the attempt's evidence. Return whether any has changed."""
    before = list(progress.looks.values())[-_LOOKS_AGAIN:]
    looks = await guard.call_all([(seen.tool, seen.arguments) for seen in before])
    after = [for_model(look) for look in looks]
    attempt.evidence = [seen for seen in after if not seen.error]
    return any(old.value != new.value for old, new in zip(before, after, strict=True))


async def is_called_for(progress: Progress, tool: Tool, arguments: dict[str, Any]) -> bool:
    """Whether an afterthought belongs to the subgoal. A small model seldom stops by itself."""
    tried = progress.state.tried(progress.goal.id)
    changes = [attempt for attempt in tried if progress.is_write(attempt.result.tool)]
    was_judged = any(attempt.verdict == "progress" and attempt.reason for attempt in changes)
    if tool.risk == "read" or not was_judged or changes[-1].cause:
        return True
    return await _is_asked_for(progress, tool, arguments)


async def _is_asked_for(progress: Progress, tool: Tool, arguments: Any) -> bool:
    question = (
        f"It now wants to call {call_text(tool.name, arguments)} ({tool.description})\n"
        "Did the request ask for that?"
    )
    options = {"yes": "Yes, it is a part that is missing", "no": "No, nobody asked for that"}
    return (await _review(progress, question, options)).probabilities["yes"] >= _ASKED_FOR


async def _drop_unasked(progress: Progress, last_tool: str) -> None:
    """Drop the next planned changes while they are of another kind that nobody asked for."""
    planned = progress.state.planned
    while planned and planned[0].tool != last_tool:
        tool, given = progress.all_tools[planned[0].tool], planned[0].arguments or {}
        is_new = not is_repeat(progress.state, tool.name, given)
        if is_new and await _is_asked_for(progress, tool, given):
            return
        planned.pop(0)


async def _is_met(progress: Progress) -> bool:
    options = {"yes": "Yes", "part": "Only part of it", "no": "No, it did something else"}
    choice = await _review(progress, "Did the assistant do what was requested?", options)
    guesses = [
        attempt
        for attempt in progress.state.tried(progress.goal.id)
        if attempt.cause == "outdated" and progress.is_write(attempt.result.tool)
    ]
    least = _MET_AFTER_GUESSES if len(guesses) > 1 else _MET
    return choice.probabilities["yes"] >= (least if progress.goal.need == "change" else 0.5)


async def _review(progress: Progress, question: str, options: Mapping[str, str]) -> Choice:
    made = (attempt.result for attempt in progress.state.attempts if attempt.verdict != "failed")
    about = {n: tool.description for n, tool in progress.all_tools.items() if tool.risk != "read"}
    calls = [result_text(result, about.get(result.tool, "")) for result in made]
    text = prompts.text(
        "thinker_review", goal=progress.goal.text, calls=calls[-8:], question=question
    )
    return await choose(progress.context.strong_model, text, options)


async def _lack_of_effect(progress: Progress, attempt: Attempt, guard: Guard) -> Cause | None:
    """Return None if the write may be trusted, "broken" if another tool may be tried in its place.

    A look-up that has changed is evidence. If none has, the kind of tool decides, since a small
    model can't tell from a record whether it is the old one.
    """
    if await look_again(progress, attempt, guard):
        return None
    given = attempt.result.arguments if isinstance(attempt.result.arguments, dict) else {}
    names = [value for value in given.values() if isinstance(value, str)]
    shown = [
        text for text in map(result_text, attempt.evidence) if any(holds(text, n) for n in names)
    ]
    if not shown:
        return None
    model, tool = progress.context.strong_model, progress.all_tools[attempt.result.tool]
    kind = await choose(model, f"A tool: {tool.name}: {tool.description}\nWhat does it do?", _KINDS)
    if kind.best != "adds":
        return "broken" if kind.probabilities["sets"] >= _SURE else None
    question = "\n".join(
        [
            f"After {call_text(tool.name, given)} ({tool.description}), these look-ups were made:",
            *shown,
            "Do they show that the call had no effect?",
        ]
    )
    options = {
        "no": f"No, they don't show what {tool.name} changes",
        "yes": "Yes, they still show the old value",
    }
    # It may have paid or ordered all the same, so no other way is tried.
    return "forbidden" if (await choose(model, question, options)).best == "yes" else None


def _has_blocked_call(progress: Progress) -> bool:
    """Whether a blocked call has yet to be tried again."""
    tried = progress.state.tried(progress.goal.id)
    last = {attempt.result.tool: attempt for attempt in tried}
    return any(attempt.cause == "blocked" for attempt in last.values())
