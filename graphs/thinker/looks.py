"""Decides what to look up before a small model changes anything."""

from collections.abc import Mapping

from scoregraph.graphs.common.internals import Tool
from scoregraph.graphs.thinker import arguments
from scoregraph.graphs.thinker.progress import Progress, call_text
from scoregraph.graphs.thinker.written_calls import Written, find_calls

_MAX_TOOLS, _MAX_CALLS, _TOKENS = 4, 3, 40


async def next_looks(progress: Progress, usable: Mapping[str, Tool]) -> list[Written]:
    """Return the calls of the next tool that has anything to show, or none if all have been tried.

    Left to itself, a small model stops at its first look-up. Tools that take no argument go first,
    as their results may hold the others' arguments.
    """
    state = progress.state
    reads = {name: tool for name, tool in usable.items() if tool.risk == "read"}
    while len(state.looked) < _MAX_TOOLS and (left := [n for n in reads if n not in state.looked]):
        if len(left) > _MAX_TOOLS - len(state.looked):
            choice = await progress.choose("Which look-up helps most?", {n: n for n in left})
            left = [choice.best]
        name = min(left, key=lambda name: bool(reads[name].signature.schema["properties"]))
        state.looked.append(name)
        calls = {
            call_text(call.tool, call.arguments): call
            for call in await _calls(progress, reads[name])
        }
        if new := [call for text, call in calls.items() if text not in progress.looks]:
            return new[:_MAX_CALLS]
    return []


async def _calls(progress: Progress, tool: Tool) -> list[Written]:
    if not tool.signature.schema.get("required"):
        return [Written(tool.name, {}, "")]
    first = tool.signature.schema["required"][0]
    quote = '"' * (tool.signature.schema["properties"][first].get("type") == "string")
    prompt = progress.messages(f"First call {tool.name} for everything that the request names.")
    start = f"Calls: {tool.name}({first}={quote}"
    text = (await progress.context.strong_model.continue_text(prompt, start, ["\n"], _TOKENS)).text
    return [
        call
        for call in find_calls(text, {tool.name: tool})
        if call.arguments and not arguments.invented(progress, tool, call.arguments)
    ]
