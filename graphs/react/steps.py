"""The ReAct agent's steps."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

from langgraph.types import interrupt

from scoregraph import Context, Guard, LimitReached, ModelUnavailable, prompts
from scoregraph.graphs.common import memories, rule_calls, tool_selection
from scoregraph.graphs.react import calling, finder
from scoregraph.graphs.react.output import list_results
from scoregraph.graphs.react.parts import Part
from scoregraph.graphs.react.state import ReactState, tool_messages
from scoregraph.graphs.react.turns import Turn

Update = dict[str, Any]


@dataclass(frozen=True)
class ReactSteps:
    guard: Guard
    instructions: str
    iterations: int

    async def begin(self, state: ReactState, context: Context) -> Update:
        """Add the task to the history, after the real results of any calls left open."""
        messages, update = state.messages, Update()
        asked = messages.pop() if state.incoming else {"role": "user"}
        if state.open:
            results = await self.guard.outcomes(state.open.run_id, state.open.pairs, state.open.ids)
            at = max(n for n, message in enumerate(messages) if message.get("tool_calls"))
            messages[at + 1 : at + 1] = tool_messages(messages[at], results)
        with suppress(ModelUnavailable):
            update["small_model"] = (await context.strong_model.profile()).needs_guidance
            if tokens := prompts.size(messages):
                share = tokens / await context.strong_model.budget()
                update |= {"history_tokens": tokens, "history_share": share}
        return update | {
            "messages": [*messages, {**asked, "content": state.task}],
            "open": None,
            "parts": [Part(text=state.task)],
            "has_memories": await memories.has_memories(context),
            "has_user": context.user is not None,
        }

    async def reason(self, state: ReactState, context: Context) -> Update:
        """Take one turn: ask the model for its move, and make its look-ups."""
        tools, used = self.guard.tools, [result.tool for result in state.results]
        try:
            requests = finder.requests(state.results)
            shown = await tool_selection.offer(tools, context, state.need, requests, used)
            if len(shown) < len(tools):
                shown = {finder.NAME: finder.of(tools, context, small=False), **shown}
            turn = Turn(state, context, self.instructions, shown, tools)
            move = await turn.take(state.recalled, excluded=used[-1:] if state.repeats else ())
        except ModelUnavailable as error:
            return {"outage": str(error)}
        return await calling.follow(self.guard, state, context, move)

    async def act(self, state: ReactState, context: Context) -> Update:
        return await calling.make_calls(self.guard, state, context)

    async def stop(self, state: ReactState) -> None:
        if state.iterations >= self.iterations:
            raise LimitReached(f"Reached the limit of {self.iterations} iterations.")
        raise LimitReached(f"It repeated {state.results[-1].tool}, which brought nothing new.")

    async def fall_back(self, state: ReactState, context: Context) -> Update:
        """Answer by rules when no model can be reached. On a retry, try the model again."""
        if context.is_retry:
            return {"outage": None}
        reads = [name for name, tool in self.guard.tools.items() if tool.risk == "read"]
        results = await self.guard.call_all(rule_calls.for_task(state.task, reads), shortened=True)
        if not any(not result.error for result in results):
            raise ModelUnavailable(f"{state.outage} The fallback rules can't answer this.")
        listed = list_results(results)
        answer = f"No model could be reached, so rules answered what they could.\n{listed}"
        return {
            "answer": answer,
            "results": state.results + results,
            "messages": [*state.messages, {"role": "assistant", "content": answer}],
            "notes": [state.outage],
        }


async def recall(state: ReactState, context: Context) -> Update:
    in_prompt = [message["content"] for message in state.messages]
    return {"recalled": await memories.recall(context, state.task, state.small_model, in_prompt)}


async def remember(state: ReactState, context: Context) -> Update:
    return {"notes": state.notes + await memories.remember(context, state.task, state.answer)}


async def ask_person(state: ReactState) -> Update:
    last = state.results[-1]
    assert last.error
    advice = interrupt(f"{last.tool} keeps failing: {last.error.message} What should be done?")
    said = advice if isinstance(advice, str) else json.dumps(advice, ensure_ascii=False)
    messages = [*state.messages, {"role": "user", "content": said}]
    return {"messages": messages, "failures": 0, "today": date.today()}
