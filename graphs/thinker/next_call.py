"""A small model's next call: a look-up, a remedy, or one of the changes that it has worked out."""

from collections.abc import Mapping

from scoregraph.graphs.common import rule_calls
from scoregraph.graphs.common.internals import Tool
from scoregraph.graphs.common.toolbox import builtin_tools
from scoregraph.graphs.thinker import clauses, remedies
from scoregraph.graphs.thinker.looks import next_looks
from scoregraph.graphs.thinker.options import has_failed, is_repeat
from scoregraph.graphs.thinker.progress import Progress, call_text
from scoregraph.graphs.thinker.state import Attempt, Need, Option
from scoregraph.graphs.thinker.utility import MAX_OPTIONS
from scoregraph.graphs.thinker.working_out import work_out
from scoregraph.graphs.thinker.written_calls import Written

_PRIOR = 0.7  # a small model's own estimates are noise, so it is not asked for one
_SURE, _UNLIKELY = 0.85, 0.05
_NEEDS: dict[Need, str] = {
    "change": "Something must be done, changed or recorded",
    "answer": "It only asks for information",
    "reply": "It is small talk",
}


async def need_of(progress: Progress) -> Need:
    """Unless the model is sure of another need, the subgoal is met only by a change."""
    if by_rule(progress):
        return "answer"
    need = await _choose_need(progress, "What does the request call for?")
    if need == "answer":  # a small model judges a request of several steps by its first
        for sentence in clauses.read(progress.goal.text):
            for step in sentence.clauses[1:]:
                if await _choose_need(progress, f'What does "{step}" call for?') == "change":
                    return "change"
    return need


async def _choose_need(progress: Progress, question: str) -> Need:
    can_write = any(tool.risk != "read" for tool in progress.tools.values())
    choice = await progress.choose(question, _NEEDS)
    found = next((need for need in _NEEDS if choice.probabilities[need] >= _SURE), None)
    return found or ("change" if can_write else "answer")


def by_rule(progress: Progress) -> list[Option]:
    """A plain sum, date or forecast needs no model."""
    shipped = [each.name for each in builtin_tools() if progress.tools.get(each.name) is each]
    calls = rule_calls.for_task(progress.goal.text, shipped)
    return [Option(tool=n, arguments=a, estimate=0.9, value=1, risk="read") for n, a in calls]


async def options(progress: Progress, usable: Mapping[str, Tool]) -> list[Option]:
    """Return the options for the next call, and keep any later calls in `state.planned`."""
    state, goal = progress.state, progress.goal
    tried = state.tried(goal.id)
    tools = {name: tool for name, tool in usable.items() if name in progress.tools}
    if goal.need == "answer":
        reads = {n: t for n, t in tools.items() if t.risk == "read" and not _is_spent(progress, t)}
        return (not tried and by_rule(progress)) or await _by_choice(progress, reads)
    if goal.spelled_out and not tried:
        return await _by_choice(progress, tools)
    if tried and tried[-1].remedy in tools:
        return _remedy(tried[-1], tools)
    if not state.planned or any(option.tool not in tools for option in state.planned):
        calls = await next_looks(progress, tools) or _new(progress, await work_out(progress, tools))
        state.planned = [
            Option(
                tool=call.tool,
                arguments=call.arguments,
                estimate=_PRIOR,
                value=1,
                risk=tools[call.tool].risk,
                thought=call.text,
            )
            for call in calls
        ]
    if state.planned:
        return [state.planned.pop(0)]
    failed = [a for a in tried if progress.is_write(a.result.tool)][-1:]
    for last in (attempt for attempt in failed if attempt.cause == "outdated"):
        await remedies.diagnose(progress, last, "no_way")  # so its arguments were not the cause
        return _remedy(last, tools)
    return []


def _remedy(failed: Attempt, tools: Mapping[str, Tool]) -> list[Option]:
    if not failed.remedy:
        return []
    call = call_text(failed.result.tool, failed.result.arguments)
    why = "in its place" if failed.cause == "broken" else "so that it can work"
    thought = f"{call} has failed, so call {failed.remedy} {why}."
    option = Option(
        tool=failed.remedy,
        estimate=_PRIOR,
        value=1,
        risk=tools[failed.remedy].risk,
        thought=thought,
    )
    given, wanted = failed.result.arguments, tools[failed.remedy].signature.schema["properties"]
    if isinstance(given, dict) and set(wanted) <= set(given):
        option.arguments = {name: given[name] for name in wanted}
    return [option]


def _new(progress: Progress, calls: list[Written]) -> list[Written]:
    """Leave out the calls that have been made."""
    state, goal = progress.state, progress.goal
    return [
        call
        for call in {call_text(call.tool, call.arguments): call for call in calls}.values()
        if not is_repeat(state, call.tool, call.arguments or {})
        and not has_failed(state, goal, call.tool, call.arguments or {})
    ]


async def _by_choice(progress: Progress, tools: Mapping[str, Tool]) -> list[Option]:
    if not tools:
        return []
    choice = await progress.choose("Which tool is next?", {name: name for name in tools})
    return [
        Option(
            tool=name,
            estimate=_PRIOR,
            value=choice.probabilities[name] / choice.confidence,
            risk=tools[name].risk,
        )
        for name in choice.ranked[:MAX_OPTIONS]
        if choice.probabilities[name] >= _UNLIKELY
    ]


def _is_spent(progress: Progress, tool: Tool) -> bool:
    """Whether it takes no arguments, and its result is known."""
    return call_text(tool.name, {}) in progress.looks and not tool.signature.schema["properties"]
