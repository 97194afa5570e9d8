"""Makes the calls of a model's move, and adds their results to the history."""

from collections.abc import Mapping
from datetime import date
from typing import Any

from scoregraph import Context, Guard, Tool, ToolResult
from scoregraph.graphs.react import finder
from scoregraph.graphs.react.state import OpenCalls, ReactState, tool_messages
from scoregraph.graphs.react.turns import Move

Update = dict[str, Any]
_NUDGE = "\n(You had this result already. Do something else, or give your answer.)"


async def follow(guard: Guard, state: ReactState, context: Context, move: Move) -> Update:
    """Add a move to the history, and make its calls if they only read.

    A change is left open for the next step, so that it is checkpointed before it is made.
    """
    (message, calls), number, tools = move, state.iterations + 1, guard.tools
    state.messages.append(message)
    update = {"messages": state.messages, "iterations": number}
    if not calls:
        return update | {"answer": " ".join([*state.said, message["content"]])}
    numbered = [(f"{number}.{n}", *call) for n, call in enumerate(calls, 1)]
    state.open = OpenCalls(run_id=context.run_id, calls=numbered)
    if any(_writes(name, tools) for name, _ in calls):
        return update | {"open": state.open}
    return update | await make_calls(guard, state, context)


async def make_calls(guard: Guard, state: ReactState, context: Context) -> Update:
    if not state.open:
        return {}
    tools, calls = guard.tools, state.open.pairs
    if any(name == finder.NAME for name, _ in calls):
        tools = {finder.NAME: finder.of(tools, context, state.small_model), **tools}
    new = await guard.call_all(calls, ids=state.open.ids, tools=tools, shortened=True)
    stale = all(_is_repeat(result, state.results, tools) for result in new)
    messages = tool_messages(state.messages[-1], new)
    messages[-1]["content"] += _NUDGE * stale
    return {
        "messages": state.messages + messages,
        "results": state.results + new,
        "open": None,
        "repeats": state.repeats + 1 if stale else 0,
        "failures": state.failures + 1 if all(result.error for result in new) else 0,
        "today": date.today(),
    }


def _is_repeat(result: ToolResult, earlier: list[ToolResult], tools: Mapping[str, Tool]) -> bool:
    """Whether the same call gave the same result before.

    A fault that may pass is worth another try. A read that follows a new write counts as new, since
    the write may have changed its result.
    """
    if result.error and result.error.retry is not False:
        return False
    is_change = not result.error and _writes(result.tool, tools)
    for index in reversed(range(len(earlier))):
        other = earlier[index]
        if _signature(other) == _signature(result):
            return True
        changed = not other.error and _writes(other.tool, tools) and not is_change
        if changed and _signature(other) not in map(_signature, earlier[:index]):
            return False
    return False


def _writes(name: str, tools: Mapping[str, Tool]) -> bool:
    return name in tools and tools[name].risk != "read"


def _signature(result: ToolResult) -> tuple[Any, ...]:
    return result.tool, result.arguments, result.value, result.error
