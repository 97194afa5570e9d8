"""The ReAct agent's steps."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langgraph.types import interrupt

from scoregraph import Context, Guard, ModelError, ToolResult, prompts
from scoregraph.graphs.common import memories, replies, rule_calls
from scoregraph.graphs.common.internals import (
    LimitReached,
    ModelUnavailable,
    for_model,
    outcomes,
    plain_messages,
    run_calls,
    runtime_of,
    shorten,
    skipped_notes,
)
from scoregraph.graphs.common.json_actions import NUDGE
from scoregraph.graphs.common.questions import Verdict, is_question
from scoregraph.graphs.react import parts, summary, tool_selection
from scoregraph.graphs.react.state import OpenCalls, ReactState
from scoregraph.graphs.react.turns import Move, Turn
from scoregraph.prompts import Message
from scoregraph.tools.builtin.dates import find_date, find_day_phrase

Update = dict[str, Any]

_MAX_RESULT_LENGTH = 2000
_MAX_FIRST_REQUEST = 1000
_FOLLOW_UP_LENGTH = 25  # characters: a shorter task is taken as a follow-up
_REFUSED = ("rejected", "expired", "forbidden", "quota", "unknown_outcome")


@dataclass(frozen=True)
class ReactSteps:
    guard: Guard
    instructions: str
    iterations: int

    async def begin(self, state: ReactState, context: Context) -> Update:
        """Add the task to the history, after the real results of any calls left open."""
        messages, small, is_long = state.messages, False, False
        asked = messages.pop() if state.incoming else {"role": "user"}
        if state.open:
            results = await outcomes(state.open.run_id, state.open.calls, _MAX_RESULT_LENGTH)
            at = max(n for n, message in enumerate(messages) if message.get("tool_calls"))
            messages[at + 1 : at + 1] = _tool_messages(messages[at], results)
        with suppress(ModelUnavailable):
            small = await context.strong_model.is_small()
            is_long = bool(messages) and prompts.size(messages) > await summary.history_budget(
                context
            )
        todo = parts.split(state.task) if small else [parts.Part(text=state.task)]
        messages.append({**asked, "content": todo[0].text})
        return {
            "messages": messages,
            "open": None,
            "parts": todo,
            "small_model": small,
            "is_long": is_long,
            "has_memories": await memories.has_memories(context),
            "has_user": context.user is not None,
        }

    async def summarize(self, state: ReactState, context: Context) -> Update:
        """Replace old messages with a summary. If none is valid, the next turn tries again."""
        try:
            text, count = await summary.summarize(context, state.summary, state.messages)
        except ModelError as error:
            await context.note(f"The history is kept as it is. {error}")
            return {}
        first = state.first_request or state.messages[0]["content"][:_MAX_FIRST_REQUEST]
        return {"summary": text, "first_request": first, "messages": state.messages[count:]}

    async def recall(self, state: ReactState, context: Context) -> Update:
        in_prompt = [message["content"] for message in state.messages]
        return {"recalled": await memories.recall(context, state.task, in_prompt)}

    async def remember(self, state: ReactState, context: Context) -> Update:
        return {"notes": state.notes + await memories.remember(context, state.task, state.answer)}

    async def reason(self, state: ReactState, context: Context) -> Update:
        try:
            message, calls = await self._next_move(state, context)
        except ModelUnavailable as error:
            return {"outage": str(error)}
        number = state.iterations + 1
        update = {"messages": [*state.messages, message], "iterations": number}
        if not calls:
            return {**update, "answer": " ".join([*state.said, message["content"]])}
        numbered = [(f"{number}.{n}", *call) for n, call in enumerate(calls, 1)]
        return {**update, "open": OpenCalls(run_id=context.run_id, calls=numbered)}

    async def next_part(self, state: ReactState, context: Context) -> Update:
        """Start the task's next part, or skip it if its condition is not known to hold."""
        done, part, *later = state.parts
        if part.only_if:
            reply, model = state.messages[-1]["content"], context.strong_model
            verdict = "unknown"
            found = [r for r in state.results if r.tool != tool_selection.FINDER]
            if found and not found[-1].error:  # otherwise the reply is a guess
                prompt = await model.prompt("react_verdict", question=done.text, reply=reply)
                verdict = (await model.typed(prompt, Verdict)).answer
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

    async def act(self, state: ReactState, context: Context) -> Update:
        assert state.open
        tools = tool_selection.with_finder(self.guard.tools, context)
        return {"results": state.results + await run_calls(self.guard, state.open.calls, tools)}

    async def observe(self, state: ReactState) -> Update:
        assert state.open
        count = len(state.open.calls)
        earlier, new = state.results[:-count], state.results[-count:]
        stale = all(self._is_repeat(result, earlier) for result in new)
        tool_messages = _tool_messages(state.messages[-1], new)
        tool_messages[-1]["content"] += NUDGE * stale
        return {
            "messages": state.messages + tool_messages,
            "open": None,
            "repeats": state.repeats + 1 if stale else 0,
            "failures": state.failures + 1 if all(result.error for result in new) else 0,
        }

    async def ask_person(self, state: ReactState) -> Update:
        last = state.results[-1]
        assert last.error
        advice = interrupt(f"{last.tool} keeps failing: {last.error.message} What should be done?")
        said = advice if isinstance(advice, str) else json.dumps(advice, ensure_ascii=False)
        return {"messages": [*state.messages, {"role": "user", "content": said}], "failures": 0}

    async def stop(self, state: ReactState) -> None:
        if state.iterations >= self.iterations:
            raise LimitReached(f"Reached the limit of {self.iterations} iterations.")
        raise LimitReached(f"It repeated {state.results[-1].tool}, which brought nothing new.")

    async def fall_back(self, state: ReactState, context: Context) -> Update:
        """Answer by rules when no model can be reached. On a retry, try the model again."""
        if runtime_of(context).is_retry:
            return {"outage": None}
        reads = [name for name, tool in self.guard.tools.items() if tool.risk == "read"]
        results = [
            *map(for_model, await self.guard.call_all(rule_calls.for_task(state.task, reads)))
        ]
        if not any(not result.error for result in results):
            raise ModelUnavailable(f"{state.outage} The fallback rules can't answer this.")
        listed = _list_results(results)
        answer = f"No model could be reached, so rules answered what they could.\n{listed}"
        return {
            "answer": answer,
            "results": state.results + results,
            "messages": [*state.messages, {"role": "assistant", "content": answer}],
            "notes": [state.outage],
        }

    async def _next_move(self, state: ReactState, context: Context) -> Move:
        task, recalled, tools = state.parts[0].text, state.recalled, self.guard.tools
        is_first = state.small_model and not state.iterations
        if is_first and await memories.can_answer(context, task, recalled):
            text = await memories.reply(context, task, recalled, (), self.instructions)
            return {"role": "assistant", "content": text}, []
        if calls := self._calls_by_rule(state):
            return replies.call_message(calls), calls
        asked = [m["content"] for m in state.messages if m["role"] == "user"]
        need = _with_context(asked) if len(task) < _FOLLOW_UP_LENGTH else task
        results = state.results[state.part_start :]
        # A small model is slow to read a changed list, and tries any tool that is new in it.
        results = [r for r in results if r.tool == tool_selection.FINDER or not state.small_model]
        shown = await tool_selection.select(tools, context, need, results, state.small_model)
        messages = plain_messages(state.messages)
        if recalled := [r for r in recalled if r.matches or not state.small_model]:
            (with_memories,) = prompts.render("recalled", recalled=recalled, task=task)
            at = max(
                i for i, m in enumerate(messages) if m["content"] == task and m["role"] == "user"
            )
            messages, task = (
                [*messages[:at], with_memories, *messages[at + 1 :]],
                with_memories["content"],
            )
        instructions = self.instructions
        if state.summary:
            instructions += f"\nThe user's first request: {state.first_request}"
            instructions += f"\nSummary of the earlier conversation: {state.summary}"
        withheld = [n for n in tools if state.small_model and tools[n].topics and n not in shown]
        turn = Turn(context, shown, instructions, self._excluded_tools(state), tools, withheld)
        return await turn.take(messages, task)

    def _calls_by_rule(self, state: ReactState) -> list[replies.ProposedCall]:
        """Return a `find_date` call for a day that the task names: a small model invents dates."""
        shipped = self.guard.tools.get(find_date.name) is find_date
        day = (
            shipped
            and state.small_model
            and not state.iterations
            and find_day_phrase(state.task[:2000])
        )
        return [(find_date.name, {"phrase": day})] if day else []

    def _excluded_tools(self, state: ReactState) -> set[str]:
        """Return the tools that a JSON action may not call in this turn.

        A small model seldom says that it is done, and writes when it was only asked a question.
        """
        tools, results = self.guard.tools, state.results[state.part_start :]
        if not state.small_model:
            return {result.tool for result in results[-1:] if state.repeats}
        excluded = {result.tool for result in results[:1] if result.tool == find_date.name}
        if is_question(state.parts[0].text):
            excluded |= {name for name, tool in tools.items() if tool.risk != "read"}
        struggling = state.repeats or state.failures
        if struggling and any(
            not result.error for result in results if result.tool not in excluded
        ):
            return (
                {*tools, tool_selection.FINDER} if state.repeats or state.failures > 1 else excluded
            )
        return excluded | {results[-1].tool} if state.repeats or state.failures > 1 else excluded

    def _is_repeat(self, result: ToolResult, earlier: list[ToolResult]) -> bool:
        """Whether the same call gave the same result before.

        A read that follows a new write counts as new, since the write may have changed its result.
        """
        for index in reversed(range(len(earlier))):
            other = earlier[index]
            if _signature(other) == _signature(result):
                return True
            changed = self._wrote(other) and not self._wrote(result)
            if changed and _signature(other) not in map(_signature, earlier[:index]):
                return False
        return False

    def _wrote(self, result: ToolResult) -> bool:
        tool = self.guard.tools.get(result.tool)
        return not result.error and tool is not None and tool.risk != "read"


def output(state: ReactState) -> Update:
    failure = state.trail.failure
    answer = state.answer
    if answer is None and failure:
        so_far = f"\nWhat it has so far:\n{_list_results(state.results)}" if state.results else ""
        answer = f"Stopped. {failure.message}{so_far}"
    # A model may claim to have done what was refused, or to know what it never found out.
    last = {result.tool: result for result in state.results}
    undone = [
        f"{'Unknown' if result.error.kind == 'unknown_outcome' else 'Not done'}: "
        f"{_call_text(result)}. {result.error.message}"
        for result in state.results
        if result.error and (result.error.kind in _REFUSED or last[result.tool] is result)
    ]
    undone += skipped_notes(state.results)
    return {
        "answer": answer,
        "calls": [result.model_dump(exclude_none=True) for result in state.results],
        "iterations": state.iterations,
        "sources": memories.sources(state.recalled, state.task, state.answer),
        "notes": list(dict.fromkeys([*state.notes, *undone * bool(state.answer)])),
    }


def _with_context(asked: list[str]) -> str:
    """Return a follow-up, after the few messages that lead back to a full question."""
    start = len(asked) - 2
    while start > max(len(asked) - 4, 0) and len(asked[start]) < _FOLLOW_UP_LENGTH:
        start -= 1
    return " ".join(asked[max(start, 0) :])


def _tool_messages(message: Message, results: list[ToolResult]) -> list[Message]:
    return [
        {"role": "tool", "tool_call_id": call["id"], "content": result.text}
        for call, result in zip(message["tool_calls"], results, strict=True)
    ]


def _signature(result: ToolResult) -> tuple[Any, ...]:
    return result.tool, result.arguments, result.value, result.error


def _call_text(result: ToolResult) -> str:
    return f"{result.tool} {json.dumps(shorten(result.arguments, 200), ensure_ascii=False)}"


def _list_results(results: list[ToolResult]) -> str:
    lines = (
        f"- {_call_text(r)}: {r.error.message if r.error else shorten(_no_note(r).text, 500)}"
        for r in results
    )
    return "\n".join(dict.fromkeys(lines))


def _no_note(result: ToolResult) -> ToolResult:
    return result.model_copy(update={"note": None})
