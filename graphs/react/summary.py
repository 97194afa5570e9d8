"""Summarizes the oldest part of a long conversation."""

from scoregraph import Context, ModelError, prompts
from scoregraph.graphs.common import history
from scoregraph.graphs.common.internals import terms
from scoregraph.prompts import Message

# Each is keyed by whether the model is small, and so slow to read a prompt.
_MAX_TOKENS = {True: 2000, False: 16_000}
_SUMMARY_WORDS = {True: 80, False: 300}
_LINE_LENGTH = {True: 300, False: 2000}


async def history_budget(context: Context) -> int:
    """Return how many tokens the history may take before it is summarized."""
    model = context.strong_model
    return min(await model.budget() // 2, _MAX_TOKENS[await model.is_small()])


async def summarize(context: Context, summary: str, messages: list[Message]) -> tuple[str, int]:
    """Return the new summary and how many messages it replaces, or raise `ModelError`."""
    model, small = context.strong_model, await context.strong_model.is_small()
    budget, kept = await model.budget(), await history_budget(context) // 3
    turns: list[list[Message]] = []
    for message in messages:  # a turn starts with the user, so a call stays with its result
        if message["role"] == "user" or not turns:
            turns.append([])
        turns[-1].append(message)
    lines: list[str] = []
    count, left = 0, prompts.size(messages)
    for turn in turns[:-1]:
        more = [_line(group, _LINE_LENGTH[small]) for group in history.exchanges(turn)]
        budget -= prompts.count_tokens("\n".join(more))
        if left <= kept or (lines and budget < prompts.count_tokens(summary) + 200):
            break
        lines, count, left = lines + more, count + len(turn), left - prompts.size(turn)
    words = _SUMMARY_WORDS[small]
    prompt = await model.prompt("summary", ["lines"], summary=summary, lines=lines, words=words)
    reply = await model.chat(prompt, max_tokens=3 * words)
    if reply.cut_off:
        raise ModelError("The summary was cut off.")
    written, covered = set(terms(reply.text)), set(terms(" ".join([summary, *lines])))
    if len(written & covered) < max(2, len(written) / 4):
        raise ModelError("The summary was empty, or not about the conversation.")
    return reply.text, count


def _line(group: list[Message], max_length: int) -> str:
    first, *results = group
    calls = [
        f"called {call['function']['name']} {call['function']['arguments'][:max_length]}: "
        f"{result['content'][:max_length]}"
        for call, result in zip(first.get("tool_calls", []), results, strict=True)
    ]
    return f"{first['role']}: {'; '.join(calls) or first['content'][:max_length]}"
