"""The steps of a small model's way. Each finds something out, and a scorer acts on it."""

import re
from dataclasses import dataclass
from typing import Any

from scoregraph import Choice, Context, Guard, InputError, prompts
from scoregraph.graphs.common import memories
from scoregraph.graphs.thinker import tree
from scoregraph.graphs.thinker.acting import CLEARED
from scoregraph.graphs.thinker.guided import checks
from scoregraph.graphs.thinker.guided.looks import next_looks
from scoregraph.graphs.thinker.guided.progress import Progress, call_text, result_text
from scoregraph.graphs.thinker.guided.written_calls import find_calls
from scoregraph.graphs.thinker.state import Attempt, Call, Setback, Subgoal, ThinkerState
from scoregraph.text import terms

Update = dict[str, Any]
_WORK_TOKENS, _MAX_CALLS, _LOOKS_AGAIN, _MAX_SPLIT_TOKENS = 130, 8, 4, 1000
_NO_TOOL = "No tool was found that does it."
_NEEDS = {
    "change": "Something must be done, changed or recorded",
    "answer": "It only asks for information",
    "reply": "It is small talk, or asks for a translation, a story or other writing",
}
_CAUSES = {
    "broken": "The tool or the service behind it is out of order",
    "blocked": "Something about this record has to be settled first",
}


@dataclass(frozen=True)
class GuidedSteps:
    guard: Guard
    instructions: str

    async def split(self, state: ThinkerState, context: Context) -> Update:
        """The model splits the goal, and code checks that it kept the user's words."""
        model, parts = context.strong_model, list[str]()
        if (tokens := prompts.count_tokens(state.goal)) <= _MAX_SPLIT_TOKENS:
            prompt = await model.prompt("thinker_split", goal=state.goal)
            text = (await model.continue_text(prompt, "-", ["\n\n"], tokens + 40)).text
            parts = [line[1:].strip() for line in text.splitlines() if line.startswith("-")]
        if len(parts) < 2 or not _is_copy(parts, state.goal):
            parts = [state.goal]
        if len(parts) > tree.MAX_SUBGOALS:
            raise InputError(
                f"The goal has over {tree.MAX_SUBGOALS} parts. Give it in several runs."
            )
        state.subgoals = [
            Subgoal(
                id=str(n), text=part, after=[str(n - 1)] * (n > 1), done_when="the results show it"
            )
            for n, part in enumerate(parts, 1)
        ]
        await tree.log_plan(state, context)
        return {"subgoals": state.subgoals}

    async def take_up(self, state: ThinkerState, context: Context) -> Update:
        goal = state.next_subgoal
        assert goal
        state.current = goal.id
        progress = await self._progress(state, context)
        await context.note(f"Subgoal {goal.id}: {goal.text}")
        question = progress.text("What does the request call for?")
        need = (await progress.choose(question, _NEEDS)).probabilities
        # It takes "look this up, then change that" for a question, and says that it is answered.
        names_a_change = any(checks.is_named(tool, goal.text) for tool in progress.writes)
        only_asks = 0 if names_a_change else 1 - need["change"]
        in_memory = await memories.holds_answer(context, goal.text, state.recalled)
        return {
            "current": goal.id,
            "looked": [],
            "needs_no_tool": max(need["reply"], in_memory),
            "only_asks": only_asks if progress.writes else round(only_asks),
        }

    async def reply(self, state: ThinkerState, context: Context) -> Update:
        goal = state.subgoal(state.current)
        text = await memories.reply(context, goal.text, state.recalled, (), self.instructions)
        return await _close(state, context, "done", text)

    async def look(self, state: ThinkerState, context: Context) -> Update:
        looked = state.looked or []
        calls = await next_looks(await self._progress(state, context), looked)
        return {"queue": calls, "looked": looked if calls else None}

    async def answer(self, state: ThinkerState, context: Context) -> Update:
        progress = await self._progress(state, context)
        found = [result_text(look) for look in progress.looks.values()]
        text = await memories.reply(context, progress.request, [], found, self.instructions)
        unmet, why = await checks.of_answer(progress, text)
        progress.goal.note = text
        return {"subgoals": state.subgoals, "unmet": unmet, "why_unsure": why}

    async def work_out(self, state: ThinkerState, context: Context) -> Update:
        progress = await self._progress(state, context)
        if calls := await _changes(progress):
            return {"queue": calls}
        return {"setback": Setback(subgoal=progress.goal.id, reason=_NO_TOOL)}

    async def check_call(self, state: ThinkerState, context: Context) -> Update:
        progress = await self._progress(state, context)
        unasked, (unsure, why) = await checks.of_call(progress, state.queue[0])
        state.queue[0].was_checked = True
        return {"queue": state.queue, "unasked": unasked, "unsure": unsure, "why_unsure": why}

    async def diagnose(self, state: ThinkerState, context: Context) -> Update:
        """A small model tells causes apart badly, but does recognise a useful tool."""
        progress, (_, failed) = await self._progress(state, context), _last_failure(state)
        call, error = call_text(failed.result.tool, failed.result.arguments), failed.result.error
        failures = [a.result for a in state.tried(state.current) if a.failure and a.is_change]
        options = {"none": "Give up"}
        if error and error.kind in ("refused", "invalid_arguments") and failed.result.arguments:
            options["value"] = "Make the call with another value"
        is_first = [call_text(r.tool, r.arguments) for r in failures].count(call) == 1
        if error and error.retry is not False and is_first:
            options["again"] = "Make the same call again, as it was a passing glitch"
        spent = {attempt.result.tool for attempt in state.attempts if attempt.is_change}
        others = {
            f"{n}()": t.description + f" ({n})"
            for n, t in progress.writes.items()
            if n not in spent
        }
        about = progress.all_tools[failed.result.tool].description
        question = f'The call {call} ({about}) failed: "{failed.failure}"\nWhat is best to do?'
        odds = (await progress.choose(question, others | options)).probabilities
        helper = max(others, key=odds.__getitem__, default="")
        remedy = {name: odds[name] for name in options} | {"tool": odds.get(helper, 0)}
        return {"remedy": Choice(probabilities=remedy), "helper": helper.removesuffix("()")}

    async def other_value(self, state: ThinkerState, context: Context) -> Update:
        """Work the changes out again, from fresh look-ups."""
        update = await tree.log_replan(state, context, "Try it with another value.")
        progress, (_, failed) = await self._progress(state, context), _last_failure(state)
        state.attempts += await self._look_again(progress)
        calls = await _changes(progress)
        reason = f"{failed.result.tool}: {failed.failure}"
        setback = None if calls else Setback(subgoal=progress.goal.id, reason=reason)
        return update | {"attempts": state.attempts, "queue": calls, "setback": setback}

    async def other_tool(self, state: ThinkerState, context: Context) -> Update:
        """Call another tool in the failed one's place, or first so that it can work."""
        assert state.remedy and state.helper and state.setback
        progress, (index, failed) = await self._progress(state, context), _last_failure(state)
        result, tool = failed.result, progress.all_tools[state.helper]
        call = call_text(result.tool, result.arguments)
        is_blocked = result.error is not None and result.error.kind == "precondition"
        if result.error and not is_blocked:
            question = f'The call {call} failed: "{failed.failure}"\nWhat is the cause?'
            is_blocked = (await progress.choose(question, _CAUSES)).best == "blocked"
        why = "so that it can work" if is_blocked else "in its place"
        wanted = tool.signature.schema["properties"]
        if set(wanted) <= set(result.arguments):
            given: dict[str, Any] | None = {name: result.arguments[name] for name in wanted}
        else:
            given = await progress.fill(tool, f"{call} has failed, so call {tool.name} {why}.")
        if given is None:
            return {"remedy": None}
        remedy = progress.call(tool.name, given)
        remedy.remedy_for, remedy.estimate = index, state.remedy.probabilities["tool"]
        update = await tree.log_replan(state, context, f"Call {tool.name} {why}.")
        return update | {"queue": [remedy, *[_again(failed)] * is_blocked, *state.queue]}

    async def check_effect(self, state: ThinkerState, context: Context) -> Update:
        progress = await self._progress(state, context)
        after = await self._look_again(progress)
        no_effect, index = await checks.of_effect(progress, [attempt.result for attempt in after])
        return {"attempts": state.attempts + after, "no_effect": no_effect, "unseen": index}

    async def check_subgoal(self, state: ThinkerState, context: Context) -> Update:
        progress = await self._progress(state, context)
        unmet, why = await checks.of_subgoal(progress)
        made = " ".join(result_text(attempt.result) for attempt in progress.changes)
        progress.goal.note = f"Done: {progress.goal.text.rstrip('.')}. {made}"
        return {"subgoals": state.subgoals, "unmet": unmet, "why_unsure": why}

    async def _look_again(self, progress: Progress) -> list[Attempt]:
        calls = [(look.tool, look.arguments) for look in progress.looks.values()][-_LOOKS_AGAIN:]
        return [
            Attempt(subgoal=progress.goal.id, result=result, is_change=False)
            for result in await self.guard.call_all(calls, shortened=True)
            if not result.error
        ]

    async def _progress(self, state: ThinkerState, context: Context) -> Progress:
        return await Progress.of(state, self.guard.tools, self.instructions, context)


async def look_again(state: ThinkerState) -> Update:
    """Repeat each look-up that has failed once with a fault that may pass. Go on without others."""
    failures = [a for a in state.tried(state.current) if a.failure and not a.is_change]
    calls = [call_text(a.result.tool, a.result.arguments) for a in state.tried(state.current)]
    again = [
        _again(attempt)
        for attempt in failures
        if attempt.result.error
        and attempt.result.error.retry is None
        and calls.count(call_text(attempt.result.tool, attempt.result.arguments)) == 1
    ]
    return {"setback": None, "queue": [*again, *state.queue]}


async def drop_call(state: ThinkerState, context: Context) -> Update:
    call, *rest = state.queue
    await context.note(f"Nobody asked for {call_text(call.tool, call.arguments)}.")
    has_changes = any(a.is_change and not a.failure for a in state.tried(state.current))
    setback = None if rest or has_changes else Setback(subgoal=call.subgoal, reason=_NO_TOOL)
    return {"queue": rest, "setback": setback, **CLEARED}


async def try_again(state: ThinkerState, context: Context) -> Update:
    update = await tree.log_replan(state, context, "Try it again.")
    return update | {"queue": [_again(_last_failure(state)[1]), *state.queue]}


async def distrust(state: ThinkerState) -> Update:
    assert state.unseen is not None
    change = state.attempts[state.unseen]
    change.failure = "It reported success, but no look-up shows a change."
    setback = Setback(subgoal=change.subgoal, reason=f"{change.result.tool}: {change.failure}")
    return {"attempts": state.attempts, "setback": setback}


async def doubt_subgoal(state: ThinkerState, context: Context) -> Update:
    goal = state.subgoal(state.current)
    so_far = (goal.note or "").removeprefix(f"Done: {goal.text.rstrip('.')}. ")
    return await _close(state, context, "failed", f"Not sure. {state.why_unsure} So far: {so_far}")


async def close_subgoal(state: ThinkerState, context: Context) -> Update:
    goal = state.subgoal(state.current)
    changes = [a for a in state.tried(state.current) if a.is_change]
    for index, failed in enumerate(changes):
        later = [a.result.tool for a in changes[index:] if not a.failure]
        if failed.failure and later and later[0] != failed.result.tool:
            said = f'{goal.text}: {failed.result.tool} said "{failed.failure}"'
            state.learned.append(f"{said} Then {later[0]} helped.")
    return {"learned": state.learned} | await _close(state, context, "done", goal.note)


async def _close(state: ThinkerState, context: Context, status: Any, note: str | None) -> Update:
    assert state.current
    tree.close(state, state.current, status, note)
    await tree.log_plan(state, context)
    return {"subgoals": state.subgoals, "queue": [], "unmet": None, "no_effect": None, **CLEARED}


async def _changes(progress: Progress) -> list[Call]:
    """Ask for the changes that the subgoal needs. Those that have been attempted are left out."""
    if not (writes := progress.writes):
        return []
    model = progress.context.strong_model
    prompt = await model.prompt("thinker_work", task=progress.text("", writes.values()))
    text = (await model.continue_text(prompt, "Subject:", ["\n\n"], _WORK_TOKENS)).text
    await progress.context.note(" ".join(text.split()))
    first_way = re.split(r"(?<=\)),? or ", text.rpartition("Call:")[2])[0]
    made = (attempt.result for attempt in progress.state.attempts)
    known, calls = {call_text(r.tool, r.arguments).lower() for r in made}, []
    for written in list(find_calls(first_way, writes))[:_MAX_CALLS]:
        given = written.arguments
        if given is None:
            given = await progress.fill(writes[written.tool], written.text)
        if given is not None and (key := call_text(written.tool, given).lower()) not in known:
            known.add(key)
            calls.append(progress.call(written.tool, given))
    return calls


def _is_copy(parts: list[str], goal: str) -> bool:
    """Whether the parts are the goal's own words in order, with only a joining word between."""
    rest = goal.casefold()
    for part in parts:
        before, found, rest = rest.partition(part.casefold().rstrip(".?。？") or "\0")
        if not found or len(terms(before)) > (1 if before.isascii() else 3):
            return False
    return not terms(rest)


def _last_failure(state: ThinkerState) -> tuple[int, Attempt]:
    return [(n, a) for n, a in enumerate(state.attempts) if a.failure and a.is_change][-1]


def _again(attempt: Attempt) -> Call:
    """The same call, which has passed its checks before."""
    return Call(
        tool=attempt.result.tool,
        arguments=attempt.result.arguments,
        subgoal=attempt.subgoal,
        risk="write" if attempt.is_change else "read",
        was_voted_on=True,
        was_checked=True,
    )
