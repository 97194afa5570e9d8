"""A small model's way: fewer tools, one part of the task at a time, and dates found by code."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from scoregraph import Context, Guard, ModelUnavailable, Reply, Tool, ToolResult
from scoregraph.graphs.common import history, json_actions, memories, replies
from scoregraph.graphs.common.questions import is_question
from scoregraph.graphs.common.tool_selection import BEST, FEW, on_topic, rank
from scoregraph.graphs.react import calling, finder, parts
from scoregraph.graphs.react.state import ReactState
from scoregraph.graphs.react.turns import Move, Turn
from scoregraph.prompts import Message
from scoregraph.tools.builtin.dates import find_date, find_day_phrase

Update = dict[str, Any]
_TOKENS = 400
_RESULT_LENGTH = 2000  # characters; a model on a CPU reads slowly


class Verdict(BaseModel):
    answer: Literal["yes", "no", "unknown"]


@dataclass(frozen=True)
class GuidedSteps:
    guard: Guard
    instructions: str

    async def prepare(self, state: ReactState, context: Context) -> Update:
        todo, has_dates = parts.split(state.task), self.guard.tools.get(find_date.name) is find_date
        state.messages[-1]["content"] = todo[0].text
        try:
            in_memory = await memories.holds_answer(context, todo[0].text, state.recalled)
        except ModelUnavailable:  # the first turn reports it
            in_memory = 0
        return {
            "messages": state.messages,
            "parts": todo,
            "in_memory": in_memory,
            "day": find_day_phrase(state.task[:2000]) if has_dates else None,
        }

    async def from_memory(self, state: ReactState, context: Context) -> Update:
        task = state.parts[0].text
        text = await memories.reply(context, task, state.recalled, (), self.instructions)
        return await calling.follow(self.guard, state, context, _answer(text))

    async def find_day(self, state: ReactState, context: Context) -> Update:
        """Look up the day that the task names, since a small model invents dates."""
        calls: list[replies.ProposedCall] = [(find_date.name, {"phrase": state.day})]
        move = replies.call_message(calls), calls
        return await calling.follow(self.guard, state, context, move)

    async def reason_briefly(self, state: ReactState, context: Context) -> Update:
        tools, results = self.guard.tools, state.results[state.part_start :]
        shown = await _shown(tools, context, state.need, results)
        allowed = [name for name, tool in tools.items() if not tool.topics]
        recalled = [memory for memory in state.recalled if memory.matches]
        try:
            turn = BriefTurn(state, context, self.instructions, shown, allowed)
            turn.withheld = {*tools} - {*allowed, *shown}
            move = await turn.take(recalled, _excluded(state, tools, results))
        except ModelUnavailable as error:
            return {"outage": str(error)}
        return await calling.follow(self.guard, state, context, move)


async def judge_part(state: ReactState, context: Context) -> Update:
    """Read the last part's answer as a yes or a no. With no result behind it, it is a guess."""
    found, model = [r for r in state.results if r.tool != finder.NAME], context.strong_model
    if not found or found[-1].error:
        return {"verdict": "unknown"}
    question, reply = state.parts[0].text, state.messages[-1]["content"]
    prompt = await model.prompt("react_verdict", question=question, reply=reply)
    return {"verdict": (await model.typed(prompt, Verdict)).answer}


async def skip_part(state: ReactState) -> Update:
    done, part, *later = state.parts
    note = f'Skipped, as the answer is "{state.verdict}": {part.text}'
    return {"parts": [done, *later], "notes": [*state.notes, note]}


async def next_part(state: ReactState) -> Update:
    _, part, *later = state.parts
    if part.only_if not in (None, state.verdict):  # a stored run came here with no verdict
        return {}
    return {
        "parts": [part, *later],
        "messages": [*state.messages, {"role": "user", "content": part.text}],
        "said": [state.answer],
        "part_start": len(state.results),
        "repeats": 0,
        "failures": 0,
        "verdict": None,
        "answer": None,
    }


class BriefTurn(Turn):
    async def as_json(self, messages: list[Message], task: str, allowed: list[Tool]) -> Move:
        """Ask for the action and the answer separately: a small model garbles text inside JSON."""
        brief = [
            history.shortened(m, _RESULT_LENGTH) if m["role"] == "tool" else m for m in messages
        ]
        (*examples, listed), rest = await self.prompt("react_small", brief, task)
        first, *later = json_actions.as_turns(rest, small=True)
        opening = {**first, "content": f"{listed['content']}\n\n{first['content']}"}
        prompt, schema = [*examples, opening, *later], json_actions.schema(allowed, answer=False)
        move = await self.ask(prompt, schema=schema, max_tokens=_TOKENS)
        if move[1] or move[0]["content"]:
            return move
        move = await self.ask([*prompt, *json_actions.wrap_up(task)], max_tokens=_TOKENS)
        # Asked for plain text, it may repeat an earlier call, or one from the examples.
        found = [r for r in self._state.results[self._state.part_start :] if r.tool != finder.NAME]
        same = [result for result in found if (result.tool, result.arguments) in move[1][:1]]
        if same or move[0]["content"].startswith('{"tool"'):
            texts = [json_actions.as_plain_text(result.text) for result in same or found]
            return _answer(texts[-1] if texts else "It found no answer.")
        return move

    def read(self, reply: Reply, as_json: bool) -> Move:
        if as_json and re.sub(r"\s", "", reply.text) == f'{{"tool":"{json_actions.DONE}"}}':
            return _answer("")
        return super().read(reply, as_json)


def _answer(text: str) -> Move:
    return {"role": "assistant", "content": text}, []


async def _shown(
    tools: Mapping[str, Tool], context: Context, need: str, results: Sequence[ToolResult]
) -> dict[str, Tool]:
    """The list seldom changes: a small model is slow to read it, and tries what is new in it."""
    requests = finder.requests(results)
    fitting = on_topic(tools, " ".join([need, *requests]))
    if len(tools) <= FEW:  # with no finder, which it would try for any task
        return fitting
    scores = await rank(fitting.values(), [need, *requests][-1], context)
    best = list(scores)[:BEST]
    await context.record("offer", tools={name: round(scores[name], 2) for name in best})
    shown = {name: tool for name, tool in tools.items() if name in best}
    return {finder.NAME: finder.of(tools, context, small=True), **shown}


def _excluded(
    state: ReactState, tools: Mapping[str, Tool], results: Sequence[ToolResult]
) -> Collection[str]:
    """Return the tools that a JSON action may not call in this turn.

    A small model seldom says that it is done, and writes when it was only asked a question.
    """
    excluded = {result.tool for result in results[:1] if result.tool == find_date.name}
    if is_question(state.parts[0].text):
        excluded |= {name for name, tool in tools.items() if tool.risk != "read"}
    if not (state.repeats or state.failures > 1):
        return excluded
    has_something = any(not result.error for result in results if result.tool not in excluded)
    return {*tools, finder.NAME} if has_something else excluded | {results[-1].tool}
