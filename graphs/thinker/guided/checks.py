"""Checks a small model's change before it is made, and its result afterwards.

The model's mistakes recur when it is asked again, so code must also be able to trace each argument
to the user's words. Whatever can't be confirmed is a doubt, never a refusal.
"""

import re
from collections.abc import Iterator, Sequence

from scoregraph import ToolResult, prompts
from scoregraph.graphs.thinker.guided.progress import Progress, call_text, result_text
from scoregraph.graphs.thinker.guided.records import holds, records
from scoregraph.graphs.thinker.state import Call
from scoregraph.text import terms

Doubt = tuple[float, str]  # a probability, and its reason
_MAX_RIVALS = 12
# The model takes no notice of a condition, so a person has to.
_CONDITION = re.compile(
    r"\b(?:if|unless|except|provided|as long as|otherwise)\b|如果|除非|除了", re.I
)
_KINDS = {
    "sets": "It sets, moves, adds or removes something, such as a status, a value or a booking",
    "other": "It contacts someone, or prints or runs something",
}


async def of_call(progress: Progress, call: Call) -> tuple[float, Doubt]:
    """Return the probability that nobody asked for the change, and the greatest doubt about it."""
    unasked, doubts = 0.0, list(_by_code(progress, call))
    if call.remedy_for is None:
        options = {name: tool.description or name for name, tool in progress.writes.items()}
        question = f"Request: {progress.goal.text}\nWhich action does the request call for?"
        choice = await progress.choose(question, _labelled(options) | {"": "None of these"})
        unasked = choice.probabilities[""]
        odds = choice.probabilities.get(call.tool, 0)
        if odds > 2 * unasked and is_named(call.tool, progress.goal.text):
            odds = 1  # tools that are alike share the probability
        doubts.append((1 - odds, "Another action may be meant."))
    if max(doubts, default=(0, ""))[0] < 1:
        doubts += [await _of_record(progress, call, name) for name in call.arguments]
        doubts += [await _of_whole(progress, call)] * (call.remedy_for is None)
    return unasked, max(doubts, default=(0, ""))


def _labelled(descriptions: dict[str, str]) -> dict[str, str]:
    return {name: f"{text} ({name})" for name, text in descriptions.items()}


def _by_code(progress: Progress, call: Call) -> Iterator[Doubt]:
    if found := _CONDITION.search(progress.state.goal):
        yield 1, f'The request has a condition ("{found[0]}").'
    for name, value in call.arguments.items():
        if not (_was_said(progress, value) or _record_of(progress, value)):
            yield 1, f"The request doesn't name this {name.replace('_', ' ')}."
    if call.remedy_for is not None:
        failed = progress.state.attempts[call.remedy_for]
        said = f"{failed.result.tool} {failed.failure}"
        why = f"It is a way round this: {failed.result.tool} failed. {failed.failure}"
        may_have_worked = not failed.result.error or failed.result.error.kind == "postcondition"
        is_related = is_named(call.tool, said) and not may_have_worked
        yield 1 - call.estimate * is_related, why


def is_named(tool: str, text: str) -> bool:
    """Whether the text has the first word of the tool's name, which is mostly its verb."""
    return any(verb in terms(text) for verb in terms(tool)[:1])


def _was_said(progress: Progress, value: object) -> bool:
    said = " ".join([progress.state.goal, *(progress.state.clarification or ())[1:]])
    if isinstance(value, list):
        return all(_was_said(progress, item) for item in value)
    words = set(terms(value)) if isinstance(value, str) and " " in value else set()
    return holds(said, str(value).removesuffix(".0")) or (bool(words) and words <= set(terms(said)))


def _record_of(progress: Progress, value: object) -> list[str]:
    """Return the look-up's records, if the request singles out the one that has this name or id."""
    asked = set(terms(progress.state.goal))
    for look in progress.looks.values() if isinstance(value, str) else ():
        found = list(dict.fromkeys(records(look)))
        own = [record for record in found if holds(record, value)]
        if len(own) != 1 or len(found) > _MAX_RIVALS or holds(str(look.arguments), value):
            continue
        words = {record: set(terms(record)) & asked for record in found}
        common = set.intersection(*words.values()) if len(found) > 1 else set()
        if [record for record in found if words[record] - common] == own:
            return found
    return []


async def _of_record(progress: Progress, call: Call, name: str) -> Doubt:
    value = call.arguments[name]
    if _was_said(progress, value) or len(rivals := _record_of(progress, value)) < 2:
        return 0, ""
    question = (
        f"Request: {progress.request}\nTo do: {progress.all_tools[call.tool].description}\n"
        f"Which {name.replace('_', ' ')} fits the request?"
    )
    choice = await progress.choose(question, {text: text for text in (*rivals, "Several of these")})
    meant = next(record for record in rivals if holds(record, value))
    return 1 - choice.probabilities[meant], f"Another {name.replace('_', ' ')} may be meant."


async def _of_whole(progress: Progress, call: Call) -> Doubt:
    about = progress.all_tools[call.tool].description
    question = (
        f"Request: {progress.request}\nThe assistant wants to call "
        f"{call_text(call.tool, call.arguments)} ({about})\nIs that what the request asks for?"
    )
    options = {"yes": "Yes, exactly that", "no": "No, the request wants something else"}
    choice = await progress.choose(question, options)
    return choice.probabilities["no"], "It may not be what was asked for."


async def of_effect(progress: Progress, after: Sequence[ToolResult]) -> tuple[float, int | None]:
    """Return the probability that a change did nothing, and the index of its attempt.

    A change in its record, in the look-ups made `after` it, is evidence. If there is none, the kind
    of tool decides, since a small model can't tell from a record whether it is the old one.
    """
    before = [progress.looks[call_text(look.tool, look.arguments)] for look in after]
    for change in progress.changes:
        names = [value for value in change.result.arguments.values() if isinstance(value, str)]
        name = next((name for name in names if _about(name, before)), None)
        if name is not None and _about(name, before) == _about(name, after):
            tool = progress.all_tools[change.result.tool]
            question = f"A tool: {tool.name}: {tool.description}\nWhat does it do?"
            choice = await progress.choose(question, _KINDS)
            return choice.probabilities["sets"], progress.state.attempts.index(change)
    return 0, None


def _about(name: str, looks: Sequence[ToolResult]) -> list[str]:
    """Return the records that have this name, or that were looked up by it."""
    return [
        record
        for look in looks
        for record in records(look)
        if holds(record, name) or holds(str(look.arguments), name)
    ]


async def of_subgoal(progress: Progress) -> Doubt:
    """Return the greatest doubt that the changes are all that the subgoal asks for."""
    done = [attempt.result for attempt in progress.changes]
    seen = set(
        terms(" ".join(f"{a.result.arguments} {a.result.text}" for a in progress.state.attempts))
    )
    named = dict.fromkeys(re.findall(r"(?<=[^.!?] )[A-Z]\w+|\d+", progress.goal.text))
    if unused := [word for word in named if not set(terms(word)) <= seen]:
        return 1, f"No call mentions {', '.join(unused)}."
    calls = [result_text(result, progress.all_tools[result.tool].description) for result in done]
    question = prompts.text("thinker_done", goal=progress.goal.text, calls=calls[-8:])
    options = {"yes": "Yes", "part": "Only part of it", "no": "No, it did something else"}
    choice = await progress.choose(question, options)
    return 1 - choice.probabilities["yes"], "The results don't show that all of it is done."


async def of_answer(progress: Progress, answer: str) -> Doubt:
    """Return the greatest doubt about an answer from the look-ups."""
    if not progress.looks:
        return 1, "No look-up has found anything."
    known = " ".join([progress.state.goal, *(look.text for look in progress.looks.values())])
    seen, said = (re.findall(r"\d+(?:\.\d+)?", text.replace(",", "")) for text in (known, answer))
    if new := [figure for figure in said if figure not in seen]:
        return 1, f"No look-up shows {new[0]}."
    question = progress.text(f"Reply: {answer}\nIs the reply right and complete?", [])
    options = {
        "yes": "Yes, the look-ups show it, and nothing else was asked for",
        "part": "It leaves out a part of the request",
        "no": "No, it is wrong, or it doesn't know",
    }
    choice = await progress.choose(question, options)
    return 1 - choice.probabilities["yes"], "The look-ups may not show it."
