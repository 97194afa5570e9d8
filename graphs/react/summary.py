"""Summarizes the oldest part of a long conversation."""

from dataclasses import dataclass
from typing import Any

from scoregraph import Context, Model, ModelError, prompts
from scoregraph.graphs.common import history
from scoregraph.graphs.react.state import ReactState
from scoregraph.prompts import Message
from scoregraph.text import terms

_MAX_FIRST_REQUEST = 1000


@dataclass(frozen=True)
class Summary:
    words: int
    line_length: int  # characters of each message that the model reads
    kept_tokens: int  # of the newest messages, which stay as they are

    async def write(self, state: ReactState, context: Context) -> dict[str, Any]:
        """Replace old messages with a summary. If none is valid, the next run tries again."""
        try:
            text, count = await self._ask(context.strong_model, state.summary, state.messages)
        except ModelError as error:
            await context.note(f"The history is kept as it is. {error}")
            return {}
        first = state.first_request or state.messages[0]["content"][:_MAX_FIRST_REQUEST]
        return {"summary": text, "first_request": first, "messages": state.messages[count:]}

    async def _ask(self, model: Model, summary: str, messages: list[Message]) -> tuple[str, int]:
        """Return the new summary and how many messages it replaces, or raise `ModelError`."""
        budget = await model.budget()
        kept = min(budget // 6, self.kept_tokens)
        turns: list[list[Message]] = []
        for message in messages:  # a turn starts with the user, so a call stays with its result
            if message["role"] == "user" or not turns:
                turns.append([])
            turns[-1].append(message)
        lines: list[str] = []
        count, left = 0, prompts.size(messages)
        for turn in turns[:-1]:
            more = [_line(group, self.line_length) for group in history.exchanges(turn)]
            budget -= prompts.count_tokens("\n".join(more))
            if left <= kept or (lines and budget < prompts.count_tokens(summary) + 200):
                break
            lines, count, left = lines + more, count + len(turn), left - prompts.size(turn)
        prompt = await model.prompt(
            "summary", ["lines"], summary=summary, lines=lines, words=self.words
        )
        reply = await model.chat(prompt, max_tokens=3 * self.words)
        if reply.cut_off:
            raise ModelError("The summary was cut off.")
        written, covered = set(terms(reply.text)), set(terms(" ".join([summary, *lines])))
        if len(written & covered) < max(2, len(written) / 4):
            raise ModelError("The summary was empty, or not about the conversation.")
        return reply.text, count


FULL, BRIEF = Summary(300, 2000, 5000), Summary(80, 300, 650)


def _line(group: list[Message], max_length: int) -> str:
    first, *results = group
    calls = [
        f"called {call['function']['name']} {call['function']['arguments'][:max_length]}: "
        f"{result['content'][:max_length]}"
        for call, result in zip(first.get("tool_calls", []), results, strict=True)
    ]
    return f"{first['role']}: {'; '.join(calls) or first['content'][:max_length]}"
