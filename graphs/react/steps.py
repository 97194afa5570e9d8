"""The ReAct agent's actions."""

import json
from dataclasses import dataclass
from typing import Any

from langgraph.types import interrupt

from scoregraph.core.context import Context
from scoregraph.core.errors import LimitReached, ModelUnavailable
from scoregraph.graphs.react import fallback
from scoregraph.graphs.react.state import Conversation, OpenCalls
from scoregraph.graphs.react.turns import Turn
from scoregraph.prompts import Message
from scoregraph.tools.guard import Guard
from scoregraph.tools.guard.outcomes import outcomes
from scoregraph.tools.results import ToolResult
from scoregraph.tools.shorten import shorten

Update = dict[str, Any]

_NUDGE = "\n(You had this result already. Do something else, or give your answer.)"
_SMALL_RESULT = 2000


@dataclass(frozen=True)
class Actions:
    guard: Guard
    instructions: str
    iterations: int

    async def begin(self, state: Conversation) -> Update:
        """Adds the task to the history, after the real results of any calls left open."""
        messages = state.messages
        if state.open:
            results = await outcomes(state.open.run_id, state.open.calls, _SMALL_RESULT)
            messages += _answered(messages[-1], results)
        return {"messages": [*messages, {"role": "user", "content": state.task}], "open": None}

    async def reason(self, state: Conversation, context: Context) -> Update:
        barred = [result.tool for result in state.results[-1:] if state.repeats]
        turn = Turn(context, self.guard.tools, self.instructions, barred)
        try:
            message, calls = await turn.take(state.messages, state.task)
        except ModelUnavailable as error:
            return {"outage": str(error)}
        number = state.iterations + 1
        update = {"messages": [*state.messages, message], "iterations": number}
        if not calls:
            return {**update, "answer": message["content"]}
        numbered = [(f"{number}.{n}", *call) for n, call in enumerate(calls, 1)]
        return {**update, "open": OpenCalls(run_id=context.run_id, calls=numbered)}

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

    def _is_known(self, result: ToolResult, earlier: list[ToolResult]) -> bool:
        """A read is worth making again after a write, which may have changed what it gives."""
        for index in reversed(range(len(earlier))):
            other = earlier[index]
            if _facts(other) == _facts(result):
                return True
            new = _facts(other) not in map(_facts, earlier[:index])
            if new and self._wrote(other) and not self._wrote(result):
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
    # A model may claim to have done what it was refused.
    undone = [
        f"Not done: {_named(result)}. {result.error.message}"
        for result in state.results
        if result.error and result.error.kind in ("rejected", "expired", "forbidden", "quota")
    ]
    return {
        "answer": answer,
        "calls": [result.model_dump(exclude_none=True) for result in state.results],
        "iterations": state.iterations,
        "notes": list(dict.fromkeys([*state.notes, *undone])),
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
