"""Makes the queued calls, and spots a failure by the form of its result."""

import json
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from scoregraph import Context, Guard, ModelError, ToolResult
from scoregraph.graphs.common import json_actions, replies
from scoregraph.graphs.common.notes import is_final
from scoregraph.graphs.common.outline import outline
from scoregraph.graphs.thinker import tree
from scoregraph.graphs.thinker.state import Attempt, Setback, ThinkerState

Update = dict[str, Any]
_BAD_STATUS = {"error", "failed", "failure", "denied"}
CLEARED: Update = {"unasked": None, "unsure": None, "why_unsure": ""}


@dataclass(frozen=True)
class ActingSteps:
    guard: Guard
    instructions: str
    votes: int

    async def act(self, state: ThinkerState) -> Update:
        """Make the next look-ups together, or one change: those after it may depend on it."""
        calls = list(takewhile(lambda call: call.risk == "read", state.queue)) or state.queue[:1]
        pairs = [(call.tool, call.arguments) for call in calls]
        return {"results": await self.guard.call_all(pairs, shortened=True), **CLEARED}

    async def ask_first(self, state: ThinkerState) -> Update:
        """Make the next change only if a person approves it, as for a dangerous tool."""
        call = state.queue[0]
        tool, why = self.guard.tools[call.tool], f"The model is not sure. {state.why_unsure}"
        about = tool.effects or tool.description.splitlines()[:1]
        gated = replace(tool, risk="dangerous", effects=[*about, why])
        results = await self.guard.call_all(
            [(call.tool, call.arguments)],
            tools=self.guard.tools | {call.tool: gated},
            shortened=True,
        )
        return {"results": results, **CLEARED}

    async def vote(self, state: ThinkerState, context: Context) -> Update:
        """Go on with the change that a majority of the samples agree on. Without one, make none."""
        head = state.queue[0]
        planned = [_key(call.tool, call.arguments) for call in state.queue]
        samples = [await self._sample(state, context, seed) for seed in range(1, self.votes)]
        # A sample may name a later one of the planned changes, as their order can be free.
        tally = Counter([planned[0], *(planned[0] if s in planned else s for s in samples if s)])
        await context.record("vote", samples=self.votes, tally=dict(tally))
        ((winner, count),) = tally.most_common(1)
        if 2 * count <= self.votes:
            reason = f"No call had a majority among {self.votes} samples."
            return {"setback": Setback(subgoal=head.subgoal, cause="forbidden", reason=reason)}
        head.tool, head.arguments = json.loads(winner)
        head.risk, head.was_voted_on = self.guard.tools[head.tool].risk, True
        is_same = winner == planned[0]
        return {"queue": state.queue if is_same else [head], "is_last": state.is_last and is_same}

    async def _sample(self, state: ThinkerState, context: Context, seed: int) -> str | None:
        model, head = context.strong_model, state.queue[0]
        writes = {name: tool for name, tool in self.guard.tools.items() if tool.risk != "read"}
        prompt = await model.prompt(
            "thinker_vote",
            ["attempts", "tools"],
            instructions=self.instructions,
            state=state,
            attempts=list(enumerate(state.attempts, 1))[::-1],
            subgoal=state.subgoal(head.subgoal),
            tools=[outline(writes[name]) for name in sorted(writes, key=lambda n: n != head.tool)],
        )
        schema = json_actions.schema(writes.values(), answer=False)
        try:
            reply = await model.chat(prompt, schema=schema, temperature=0.7, seed=seed)
            calls = replies.read(reply, writes, as_json=True)[1]
        except (ModelError, replies.UnreadableReply):
            return None
        usable = (call for call in calls if call[0] in writes and isinstance(call[1], dict))
        return next((_key(*call) for call in usable), None)


async def reflect(state: ThinkerState, context: Context) -> Update:
    """Add the results to the attempts. A failure is a setback, which holds up the queue."""
    count, setbacks = len(state.results), []
    is_stale = all(_is_known(result, state.attempts) for result in state.results)
    for call, result in zip(state.queue, state.results, strict=False):
        is_change = call.risk != "read"
        failure = result.error.message if result.error else _reported(result.value, is_change)
        attempt = Attempt(subgoal=call.subgoal, result=result, is_change=is_change, failure=failure)
        state.attempts.append(attempt)
        verdict = "progress" if failure is None else "failed"
        await context.record("reflection", subgoal=call.subgoal, verdict=verdict, reason=failure)
        if failure is not None:
            attempt.failure = failure or "It failed."
            setback = Setback(subgoal=call.subgoal, reason=f"{call.tool}: {attempt.failure}")
            setback.cause = "forbidden" if is_final(result) else "no_way"
            setbacks.append(setback)
    return {
        "results": [],
        "queue": state.queue[count:],
        "attempts": state.attempts,
        "setback": min(setbacks, key=lambda each: each.cause != "forbidden", default=state.setback),
        "repeats": state.repeats + 1 if is_stale else 0,
    }


async def abandon(state: ThinkerState, context: Context) -> Update:
    """Give up the subgoal of the setback, and those that need it. The others go on."""
    assert state.setback
    state.subgoal(state.setback.subgoal).abandoned = True
    tree.close(state, state.setback.subgoal, "failed", state.setback.reason)
    update = await tree.log_replan(state, context, "Gave it up.", kept_going=False)
    await tree.log_plan(state, context)
    return {**update, "subgoals": state.subgoals, "queue": [], "is_last": False, **CLEARED}


def _key(tool: str, arguments: Any) -> str:
    return json.dumps([tool, arguments], sort_keys=True, ensure_ascii=False)


def _is_known(result: ToolResult, attempts: list[Attempt]) -> bool:
    """Whether the same call has given the same value, with no new change since."""
    for attempt in reversed(attempts):
        old = attempt.result
        if (old.tool, old.arguments, old.value) == (result.tool, result.arguments, result.value):
            return not (result.error or old.error)
        if attempt.is_change and not (attempt.failure or old.was_skipped):
            return False
    return False


def _reported(value: Any, is_change: bool) -> str | None:
    """Return the failure that a tool reports in its return value, as many do, or None.

    A read's "status" is ignored, since it describes the thing that was read.
    """
    if isinstance(value, str):
        return value[:300] if re.match(r"(?:error|failed|failure)\b ?[:!]", value, re.I) else None
    if not isinstance(value, dict):
        return "It returned false." if value is False and is_change else None
    denied = any(value.get(key) is False for key in ("ok", "success"))
    bad = is_change and str(value.get("status")).lower() in _BAD_STATUS
    if not (denied or bad or (value.get("error") and (is_change or len(value) == 1))):
        return None
    said = next((value[key] for key in ("error", "message", "reason") if value.get(key)), value)
    return str(said)[:300]
