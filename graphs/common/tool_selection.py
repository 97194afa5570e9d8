"""Selects the tools to show a model, when it can't or shouldn't be shown them all."""

import json
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from scoregraph import Context, Tool, prompts
from scoregraph.text import terms

FEW, BEST = 5, 3  # any model is shown a few tools whole, and the best of more
_MANY = 40
_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[_-]+")
_MAX_NEED = 2000  # characters read at each end of a long task


async def offer(
    tools: Mapping[str, Tool],
    context: Context,
    task: str,
    requests: Sequence[str],
    used: Collection[str],
) -> dict[str, Tool]:
    """Return a strong model's tools: all if they fit a third of the prompt, or else the best.

    Those that the model has `used`, or has found by one of its `requests`, stay in the list.
    """
    if len(tools) <= FEW:
        return dict(tools)
    room = await context.strong_model.budget() // 3
    sizes = {name: prompts.count_tokens(json.dumps(tool.spec)) for name, tool in tools.items()}
    if len(tools) <= _MANY and sum(sizes.values()) <= room:
        return dict(tools)
    scores = await rank(tools.values(), task, context)
    found = [name for need in requests[::-1] for name in await best_for(tools, need, context)]
    wanted = dict.fromkeys([*found, *(name for name in used if name in tools), *scores])
    kept: list[str] = []
    for name in list(wanted)[: _MANY // 2]:
        if (room := room - sizes[name]) >= 0 or len(kept) < BEST:
            kept.append(name)
    await context.record("offer", tools={name: round(scores[name], 2) for name in kept})
    return {name: tool for name, tool in tools.items() if name in kept}


async def best_for(tools: Mapping[str, Tool], need: str, context: Context) -> list[str]:
    """Return the names of the tools that answer a model's request for others."""
    if len(tools) <= FEW:
        return list(tools)
    return list(await rank(tools.values(), need, context))[:BEST]


async def rank(tools: Iterable[Tool], need: str, context: Context) -> dict[str, float]:
    """Return each tool's score from 0 to 1, by name, the best first."""
    texts = {tool.name: described(tool) for tool in tools}
    scores = zip(texts, await context.match(need, list(texts.values())), strict=True)
    return dict(sorted(scores, key=lambda pair: -pair[1]))


def described(tool: Tool) -> str:
    return " ".join([f"{_WORD_BOUNDARY.sub(' ', tool.name)}:", tool.description, *tool.effects])


def on_topic(tools: Mapping[str, Tool], need: str) -> dict[str, Tool]:
    """For a small model, leave out each tool with topics, none of which `need` mentions."""
    words = set(terms(need[:_MAX_NEED] + " " + need[_MAX_NEED:][-_MAX_NEED:]))
    return {
        name: tool
        for name, tool in tools.items()
        if not tool.topics or any(set(terms(topic)) <= words for topic in tool.topics)
    }
