"""Decides what to look up before a small model answers, or changes anything."""

import re

from scoregraph import Tool
from scoregraph.graphs.thinker.guided.progress import Progress, call_text
from scoregraph.graphs.thinker.guided.written_calls import find_calls
from scoregraph.graphs.thinker.state import Call
from scoregraph.text import terms
from scoregraph.tools.builtin.calculator import calculator

_MAX_TOOLS, _MAX_CALLS, _TOKENS = 4, 3, 40


async def next_looks(progress: Progress, looked: list[str]) -> list[Call]:
    """Return the calls of the next tool that has anything to show, or none if all have been tried.

    Left to itself, a small model stops at its first look-up. Tools that take no argument go first,
    as their results may hold the others' arguments. Each tool that is tried is added to `looked`.
    """
    reads = {name: tool for name, tool in progress.tools.items() if tool.risk == "read"}
    if progress.state.only_asks < 0.5:  # code does a change's sums
        reads.pop(calculator.name, None)
    while len(looked) < _MAX_TOOLS and (left := [name for name in reads if name not in looked]):
        if len(left) > _MAX_TOOLS - len(looked):
            question = progress.text("Which look-up helps most?")
            left = [(await progress.choose(question, {name: name for name in left})).best]
        name = min(left, key=lambda name: bool(reads[name].signature.schema["properties"]))
        looked.append(name)
        calls = {
            call_text(name, call.arguments): call for call in await _calls(progress, reads[name])
        }
        if new := [call for text, call in calls.items() if not _is_fresh(progress, text)]:
            return new[:_MAX_CALLS]
    return []


def _is_fresh(progress: Progress, call: str) -> bool:
    """Whether the look-up has been made since the last change."""
    for attempt in reversed(progress.state.attempts):
        if not attempt.failure and call_text(attempt.result.tool, attempt.result.arguments) == call:
            return True
        if attempt.is_change and not attempt.failure:
            return False
    return False


async def _calls(progress: Progress, tool: Tool) -> list[Call]:
    if not tool.signature.schema.get("required"):
        return [progress.call(tool.name, {})]
    first = tool.signature.schema["required"][0]
    quote = '"' * (tool.signature.schema["properties"][first].get("type") == "string")
    question = progress.text(f"First call {tool.name} for everything that the request names.")
    prompt, start = [{"role": "user", "content": question}], f"Calls: {tool.name}({first}={quote}"
    text = (await progress.context.strong_model.continue_text(prompt, start, ["\n"], _TOKENS)).text
    known = _words(progress.text("", []))
    return [
        progress.call(tool.name, call.arguments)
        for call in find_calls(text, {tool.name: tool})
        if call.arguments and _words(str(call.arguments[first])) & known  # or else it is made up
    ]


def _words(text: str) -> set[str]:
    return {*terms(text), *re.findall(r"\d+", text)}
