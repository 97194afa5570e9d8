"""Proposes actions for the current subgoal, takes the chosen one, and checks its result."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from scoregraph import Context, Guard, ModelError
from scoregraph.graphs.common import memories
from scoregraph.graphs.common.internals import ModelUnavailable, Tool, for_model, runtime_of
from scoregraph.graphs.common.questions import Verdict
from scoregraph.graphs.thinker import (
    arguments,
    evidence,
    next_call,
    options,
    remedies,
    result_checks,
    tree,
)
from scoregraph.graphs.thinker.progress import Progress, call_text, result_text
from scoregraph.graphs.thinker.state import Attempt, Cause, Option, Setback, Subgoal, ThinkerState

Update = dict[str, Any]
_NO_TOOL = "No tool is left that can do it."
# For one subgoal. A small model is made to look more things up.
_MAX_ACTIONS, _MAX_SMALL_ACTIONS, _MAX_REPEATS, _MAX_FAILURES = 8, 16, 3, 4


class Check(BaseModel):
    reason: str
    postcondition: Literal["met", "not yet", "failed"]


@dataclass(frozen=True)
class ActingSteps:
    guard: Guard
    instructions: str
    votes: int

    async def propose(self, state: ThinkerState, context: Context) -> Update:
        goal, tools = state.next_subgoal, self.guard.tools
        assert goal
        if await _is_ruled_out(state, goal, context):
            await tree.log_plan(state, context)
            return {"subgoals": state.subgoals}
        await context.note(f"Subgoal {goal.id}: {goal.text}")
        if state.current != goal.id:
            state.repeats, state.planned, state.looked = 0, [], []
        update: Update = {"current": goal.id, "subgoals": state.subgoals, "repeats": state.repeats}
        if state.small_model and state.repeats >= _MAX_REPEATS:
            return update | _setback(goal, "no_way", "It only repeats its calls.")
        if state.small_model and len(_failed_writes(state, goal, tools)) >= _MAX_FAILURES:
            return update | _setback(goal, "no_way", f"{_MAX_FAILURES} changes have failed.")
        most = _MAX_SMALL_ACTIONS if state.small_model else _MAX_ACTIONS
        if len(state.tried(goal.id)) >= most:
            return update | _setback(goal, "no_way", f"{most} actions did not get it done.")
        found, answer = options.retry(state, goal, options.usable_tools(state, goal, tools)), None
        if not found and state.small_model:
            progress = await self._progress(state, goal, context)
            goal.need = goal.need or await next_call.need_of(progress)
            is_known = goal.need == "answer" and await memories.can_answer(
                context, goal.text, state.recalled
            )
            if goal.need != "reply" and not is_known:
                found = await next_call.options(progress, options.usable_tools(state, goal, tools))
            answer = "" if goal.need != "change" and not state.tried(goal.id) else None
            update |= {name: getattr(state, name) for name in ("planned", "looked", "attempts")}
        elif not found:
            proposal, found = await options.by_model(state, goal, tools, self.instructions, context)
            if proposal.question and not (found or state.clarification):
                return update | {"question": proposal.question}
            # A text answer can't replace an action that failed.
            failed = any(attempt.verdict == "failed" for attempt in state.tried(goal.id)[-1:])
            answer = None if failed or proposal.options else proposal.answer
        if not found and answer is not None:
            tree.close(state, goal.id, "done", answer or None)
            return update
        if not found:
            left = [a.reason for a in state.tried(goal.id)[-1:] if a.verdict == "progress"]
            return update | _setback(goal, "no_way", "".join(left) or _NO_TOOL)
        records = await context.memory.tool_records(option.tool for option in found)
        for option in found:
            option.record = records[option.tool]
            option.critical = self.votes > 1 and (goal.critical or option.risk == "dangerous")
        return update | {"options": [options.with_lessons(state, goal, o) for o in found]}

    def option_action(self, index: int) -> Callable[[ThinkerState, Context], Awaitable[Update]]:
        """Return the action of the step that picks option `index` and fills in its arguments."""

        async def take(state: ThinkerState, context: Context) -> Update:
            option, goal = state.options[index], state.subgoal(state.current)
            update: Update = {"options": []}
            if option.arguments is not None and not option.thought:
                return update | {"chosen": option}
            tool, progress = (
                self.guard.tools[option.tool],
                await self._progress(state, goal, context),
            )
            try:
                given = option.arguments
                if given is None:
                    given = await arguments.fill(progress, tool, option.thought)
            except ModelUnavailable:
                raise
            except ModelError as error:
                return update | _setback(goal, "no_way", str(error))
            avoid = update | {"avoided": [*state.avoided, tool.name], "repeats": state.repeats + 1}
            if options.has_failed(state, goal, tool.name, given) or options.is_repeat(
                state, tool.name, given
            ):
                await context.note(f"{call_text(tool.name, given)} would bring nothing new.")
                return avoid
            if name := tool.risk != "read" and arguments.invented(progress, tool, given):
                if state.clarification:
                    return update | _setback(
                        goal, "no_way", f"The {name} for {tool.name} is not known."
                    )
                return update | {"question": f'For "{goal.text}": which {name.replace("_", " ")}?'}
            if not await evidence.is_called_for(progress, tool, given):
                left = state.tried(goal.id)[-1].reason
                return update | _setback(
                    goal, "no_way", f"{left} No further change is called for.".strip()
                )
            return update | {"chosen": option.model_copy(update={"arguments": given})}

        return take

    def no_option(self, state: ThinkerState) -> Update:
        reason = "Every action would cost more than it is likely to bring."
        return {"options": [], **_setback(state.subgoal(state.current), "no_way", reason)}

    async def vote(self, state: ThinkerState, context: Context) -> Update:
        """Choose the call that a majority of the samples agree on. Without one, make no call."""
        assert state.chosen
        goal, ballots = state.subgoal(state.current), [state.chosen]
        for seed in range(1, self.votes):
            ballots += await self._sample(state, goal, context, temperature=0.7, seed=seed)
        tally = Counter(map(options.call_key, ballots))
        await runtime_of(context).record("vote", samples=self.votes, tally=dict(tally))
        ((call, count),) = tally.most_common(1)
        if 2 * count <= self.votes:
            reason = f"No call had a majority among {self.votes} samples."
            return {"chosen": None, **_setback(goal, "forbidden", reason)}
        return {"chosen": next(option for option in ballots if options.call_key(option) == call)}

    async def act(self, state: ThinkerState) -> Update:
        assert state.chosen
        result = await self.guard.call(state.chosen.tool, state.chosen.arguments or {})
        return {"result": for_model(result), "chosen": None, "avoided": []}

    async def reflect(self, state: ThinkerState, context: Context) -> Update:
        assert state.result
        goal, tool = state.subgoal(state.current), self.guard.tools[state.result.tool]
        attempt, by = Attempt(subgoal=goal.id, result=state.result, verdict="done"), "rules"
        state.attempts.append(attempt)
        if failure := result_checks.failure_of(state.result, tool.risk != "read"):
            attempt.verdict, (cause, attempt.reason) = "failed", failure
            if state.small_model and tool.risk != "read" and cause in (None, "blocked", "broken"):
                progress = await self._progress(state, goal, context)
                await remedies.diagnose(progress, attempt, cause)
                if attempt.cause == "outdated":
                    await evidence.look_again(progress, attempt, self.guard)
            else:
                attempt.cause = cause or await result_checks.cause_of(
                    state.result, attempt.reason, context.strong_model
                )
        elif state.small_model:
            await evidence.judge(await self._progress(state, goal, context), attempt, self.guard)
            by = "model"
        else:
            prompt = await context.strong_model.prompt(
                "thinker_check", ["attempts"], subgoal=goal, attempts=state.tried(goal.id)[::-1]
            )
            check, by = await context.strong_model.typed(prompt, Check), "model"
            attempt.reason = check.reason
            if check.postcondition != "met":
                attempt.verdict = "failed" if check.postcondition == "failed" else "progress"
                attempt.cause = "outdated" if attempt.verdict == "failed" else None
        facts = attempt.model_dump(include={"subgoal", "verdict", "cause", "reason"})
        await runtime_of(context).record("reflection", **facts, by=by)
        update: Update = {"attempts": state.attempts, "result": None, "subgoals": state.subgoals}
        is_in_doubt = attempt.cause == "outdated" and tool.risk != "read"
        update["planned"] = [] if is_in_doubt else state.planned
        if attempt.verdict == "done":
            tree.close(state, goal.id, "done")
        return update | (_setback(goal, attempt.cause, attempt.reason) if attempt.cause else {})

    async def _progress(self, state: ThinkerState, goal: Subgoal, context: Context) -> Progress:
        return await Progress.of(state, goal, self.guard.tools, self.instructions, context)

    async def _sample(
        self, state: ThinkerState, goal: Subgoal, context: Context, **sampling: Any
    ) -> list[Option]:
        assert state.chosen
        tools, given = self.guard.tools, (self.instructions, context)
        try:
            if state.small_model:
                progress, tool = (
                    await self._progress(state, goal, context),
                    tools[state.chosen.tool],
                )
                filled = await arguments.fill(progress, tool, state.chosen.thought, **sampling)
                return [state.chosen.model_copy(update={"arguments": filled})]
            _, found = await options.by_model(state, goal, tools, *given, **sampling)
        except ModelError:
            return []
        return sorted(found, key=lambda option: -option.estimate * option.value)[:1]


async def _is_ruled_out(state: ThinkerState, goal: Subgoal, context: Context) -> bool:
    """End the subgoal unless its conditions, and its ancestors', are known to hold."""
    if goal.parent and await _is_ruled_out(state, state.subgoal(goal.parent), context):
        return True
    if not goal.only_if or goal.note:
        return False
    verdict = "unknown"
    if found := [result_text(a.result) for a in state.attempts if a.verdict != "failed"][::-1]:
        model = context.strong_model
        prompt = await model.prompt("thinker_if", ["found"], found=found, condition=goal.only_if)
        verdict = (await model.typed(prompt, Verdict)).answer
    goal.note = f"It is true that {goal.only_if}."
    if verdict == "no":
        tree.close(state, goal.id, "skipped", f"It is not true that {goal.only_if}.")
    elif verdict == "unknown":
        tree.close(state, goal.id, "failed", f"It is not known whether {goal.only_if}.")
    return verdict != "yes"


def _failed_writes(state: ThinkerState, goal: Subgoal, tools: Mapping[str, Tool]) -> list[Attempt]:
    reads = {name for name, tool in tools.items() if tool.risk == "read"}
    return [a for a in state.tried(goal.id) if a.cause and a.result.tool not in reads]


def _setback(goal: Subgoal, cause: Cause, reason: str) -> Update:
    return {"setback": Setback(subgoal=goal.id, cause=cause, reason=reason)}
