"""The ReAct agent's actions."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langgraph.types import interrupt

from scoregraph.core.context import Context
from scoregraph.core.errors import LimitReached, ModelUnavailable
from scoregraph.graphs.react import fallback, parts, replies
from scoregraph.graphs.react.state import Conversation, OpenCalls
from scoregraph.graphs.react.turns import Turn
from scoregraph.prompts import Message
from scoregraph.tools.builtin.dates import find_date, spot
from scoregraph.tools.guard import Guard
from scoregraph.tools.guard.outcomes import outcomes
from scoregraph.tools.results import ToolResult
from scoregraph.tools.shorten import shorten

Update = dict[str, Any]

_NUDGE = "\n(You had this result already. Do something else, or give your answer.)"
_SMALL_RESULT = 2000
_REFUSED = ("rejected", "expired", "forbidden", "quota", "unknown_outcome")


@dataclass(frozen=True)
class Actions:
    guard: Guard
    instructions: str
    iterations: int

    async def begin(self, state: Conversation, context: Context) -> Update:
        """Adds the task to the history, after the real results of any calls left open."""
        messages, small = state.messages, False
        if state.open:
            results = await outcomes(state.open.run_id, state.open.calls, _SMALL_RESULT)
            messages += _answered(messages[-1], results)
        with suppress(ModelUnavailable):
            small = await context.strong_model.is_small()
        todo = parts.split(state.task) if small else [parts.Part(text=state.task)]
        messages.append({"role": "user", "content": todo[0].text})
        return {"messages": messages, "open": None, "parts": todo, "small_model": small}

    async def reason(self, state: Conversation, context: Context) -> Update:
        turn = Turn(context, self.guard.tools, self.instructions, self._barred(state))
        try:
            if calls := self._by_rule(state):
                message = replies.calling(calls)
            else:
                message, calls = await turn.take(state.messages, state.parts[0].text)
        except ModelUnavailable as error:
            return {"outage": str(error)}
        number = state.iterations + 1
        update = {"messages": [*state.messages, message], "iterations": number}
        if not calls:
            return {**update, "answer": " ".join([*state.said, message["content"]])}
        numbered = [(f"{number}.{n}", *call) for n, call in enumerate(calls, 1)]
        return {**update, "open": OpenCalls(run_id=context.run_id, calls=numbered)}

    async def next_part(self, state: Conversation, context: Context) -> Update:
        """Takes up the task's next part, unless its condition is not known to hold."""
        done, part, *later = state.parts
        if part.only_if:
            reply, model = state.messages[-1]["content"], context.strong_model
            verdict = "unknown"
            if state.results and not state.results[-1].error:  # or the reply is a guess
                prompt = await model.prompt("react_verdict", question=done.text, reply=reply)
                verdict = (await model.typed(prompt, parts.Verdict)).answer
            if verdict != part.only_if:
                note = f'Skipped, as the answer is "{verdict}": {part.text}'
                return {"parts": [done, *later], "notes": [*state.notes, note]}
        return {
            "parts": [part, *later],
            "messages": [*state.messages, {"role": "user", "content": part.text}],
            "said": [state.answer],
            "part_start": len(state.results),
            "repeats": 0,
            "failures": 0,
            "answer": None,
        }

    async def act(self, state: Conversation) -> Update:
        assert state.open
        return {
            "results": state.results + await self.guard._run(state.open.calls, self.guard.tools)
        }

    async def observe(self, state: Conversation) -> Update:
        assert state.open
        count = len(state.open.calls)
        earlier, new = state.results[:-count], state.results[-count:]
        stale = all(self._is_known(result, earlier) for result in new)
        answers = _answered(state.messages[-1], new)
        answers[-1]["content"] += _NUDGE * stale
        return {
            "messages": state.messages + answers,
            "open": None,
            "repeats": state.repeats + 1 if stale else 0,
            "failures": state.failures + 1 if all(result.error for result in new) else 0,
        }

    async def ask_person(self, state: Conversation) -> Update:
        last = state.results[-1]
        assert last.error
        advice = interrupt(f"{last.tool} keeps failing: {last.error.message} What should be done?")
        said = advice if isinstance(advice, str) else json.dumps(advice, ensure_ascii=False)
        return {"messages": [*state.messages, {"role": "user", "content": said}], "failures": 0}

    async def stop(self, state: Conversation) -> None:
        if state.iterations >= self.iterations:
            raise LimitReached(f"Reached the limit of {self.iterations} iterations.")
        raise LimitReached(f"It repeated {state.results[-1].tool}, which brought nothing new.")

    async def fall_back(self, state: Conversation) -> Update:
        reads = [name for name, tool in self.guard.tools.items() if tool.risk == "read"]
        results = await self.guard.call_all(fallback.proposals(state.task, reads))
        if not any(not result.error for result in results):
            raise ModelUnavailable(f"{state.outage} The rules that stand in can't answer this.")
        answer = f"No model could be reached, so rules answered what they could.\n{_had(results)}"
        return {
            "answer": answer,
            "results": state.results + results,
            "messages": [*state.messages, {"role": "assistant", "content": answer}],
            "notes": [state.outage],
        }

    def _by_rule(self, state: Conversation) -> list[replies.Proposed]:
        """A small model makes dates up, so a day that the task names is looked up for it."""
        shipped = self.guard.tools.get(find_date.name) is find_date
        day = shipped and state.small_model and not state.iterations and spot(state.task[:2000])
        return [(find_date.name, {"phrase": day})] if day else []

    def _barred(self, state: Conversation) -> set[str]:
        """The tools that a JSON action may not name in this turn.

        A small model seldom says that it is done, and writes when it was only asked a question.
        """
        tools, results = self.guard.tools, state.results[state.part_start :]
        if not state.small_model:
            return {result.tool for result in results[-1:] if state.repeats}
        barred = {result.tool for result in results[:1] if result.tool == find_date.name}
        if parts.is_question(state.parts[0].text):
            barred |= {name for name, tool in tools.items() if tool.risk != "read"}
        faltered = state.repeats or state.failures
        if faltered and any(not result.error for result in results if result.tool not in barred):
            return set(tools) if state.repeats or state.failures > 1 else barred
        return barred | {results[-1].tool} if state.repeats or state.failures > 1 else barred

    def _is_known(self, result: ToolResult, earlier: list[ToolResult]) -> bool:
        """A read is worth making again after a write, which may have changed what it gives."""
        for index in reversed(range(len(earlier))):
            other = earlier[index]
            if _facts(other) == _facts(result):
                return True
            changed = self._wrote(other) and not self._wrote(result)
            if changed and _facts(other) not in map(_facts, earlier[:index]):
                return False
        return False

    def _wrote(self, result: ToolResult) -> bool:
        return not result.error and self.guard.tools[result.tool].risk != "read"


def output(state: Conversation) -> Update:
    failure = state.trail.failure
    answer = state.answer
    if answer is None and failure:
        had = f"\nWhat it has so far:\n{_had(state.results)}" if state.results else ""
        answer = f"Stopped. {failure.message}{had}"
    # A model may claim to have done what was refused, or to know what it never found out.
    last = {result.tool: result for result in state.results}
    undone = [
        f"{'Unknown' if result.error.kind == 'unknown_outcome' else 'Not done'}: "
        f"{_named(result)}. {result.error.message}"
        for result in state.results
        if result.error and (result.error.kind in _REFUSED or last[result.tool] is result)
    ]
    return {
        "answer": answer,
        "calls": [result.model_dump(exclude_none=True) for result in state.results],
        "iterations": state.iterations,
        "notes": list(dict.fromkeys([*state.notes, *undone * bool(state.answer)])),
    }


def _answered(message: Message, results: list[ToolResult]) -> list[Message]:
    return [
        {"role": "tool", "tool_call_id": call["id"], "content": result.text}
        for call, result in zip(message["tool_calls"], results, strict=True)
    ]


def _facts(result: ToolResult) -> tuple[Any, ...]:
    return result.tool, result.arguments, result.value, result.error


def _named(result: ToolResult) -> str:
    return f"{result.tool} {json.dumps(shorten(result.arguments, 200), ensure_ascii=False)}"


def _had(results: list[ToolResult]) -> str:
    lines = (
        f"- {_named(r)}: {r.error.message if r.error else shorten(_bare(r).text, 500)}"
        for r in results
    )
    return "\n".join(dict.fromkeys(lines))


def _bare(result: ToolResult) -> ToolResult:
    return result.model_copy(update={"note": None})
