"""A strong model's way: it plans and proposes calls in one reply, and a review judges the end."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import date
from typing import Any

from pydantic import BaseModel, Field

from scoregraph import Context, Guard
from scoregraph.graphs.common import tool_selection
from scoregraph.graphs.common.outline import outline
from scoregraph.graphs.thinker import tree
from scoregraph.graphs.thinker.state import Call, Option, Setback, Status, Subgoal, ThinkerState
from scoregraph.graphs.thinker.utility import MAX_OPTIONS
from scoregraph.prompts import Message

Update = dict[str, Any]
_MAX_CALLS, _MAX_TOOL_REQUESTS = 30, 5


class Planned(BaseModel):
    id: str = Field(description='Such as "2", or "2.1" for a part of 2.')
    text: str
    done_when: str
    priority: int = Field(default=3, ge=1, le=5)
    after: list[str] = []
    only_if: str | None = None
    critical: bool = False


class Finding(BaseModel):
    id: str
    evidence: list[int] = []
    status: Status
    note: str | None = None


class ProposedCall(BaseModel):
    subgoal: str = ""
    tool: str
    arguments: dict[str, Any] = {}


class Proposed(BaseModel):
    calls: list[ProposedCall] = Field(min_length=1, max_length=_MAX_CALLS)
    chance: float = Field(ge=0, le=1)
    value: float = Field(gt=0, le=1)
    information: float = Field(default=0, ge=0, le=1)
    last: bool = False


class Proposal(BaseModel):
    reason: str = ""
    new_subgoals: list[Planned] = Field(default=[], max_length=tree.MAX_SUBGOALS)
    findings: list[Finding] = []
    options: list[Proposed] = Field(default=[], max_length=MAX_OPTIONS)
    other_tools: str | None = None
    question: str | None = None


class Review(BaseModel):
    findings: list[Finding]
    missing: str | None = None
    reached: float = Field(ge=0, le=1)
    answer: str = Field(min_length=1)
    lessons: list[str] = Field(default=[], max_length=3)


@dataclass(frozen=True)
class PlanningSteps:
    guard: Guard
    instructions: str

    async def propose(self, state: ThinkerState, context: Context) -> Update:
        return (await self._think(state, context))[0]

    async def replan(self, state: ThinkerState, context: Context) -> Update:
        update, reason = await self._think(state, context)
        return update | await tree.log_replan(state, context, reason)

    async def review(self, state: ThinkerState, context: Context) -> Update:
        """Judge the results afresh: the model is not shown what it has claimed about them."""
        for goal in (goal for goal in state.subgoals if not goal.abandoned):
            goal.status, goal.note = "open", None
        prompt = await self._prompt("thinker_review", state, context)
        review = await context.strong_model.typed(prompt, Review)
        answer = review.answer
        for goal, finding in _about(state, review.findings):
            goal.status, goal.note = finding.status, finding.note
            if finding.status == "done" and not _is_shown(state, goal, finding.evidence):
                goal.status, goal.note, answer = "open", "No successful call shows it.", ""
        if review.missing and all(goal.text != review.missing for goal in state.subgoals):
            id = str(max(int(g.id) if g.id.isdecimal() else 0 for g in state.subgoals) + 1)
            state.subgoals.append(Subgoal(id=id, text=review.missing, done_when="it is put right"))
        await tree.log_plan(state, context)
        left = next((goal for goal in state.children(None) if goal.status == "open"), None)
        has_failed = any(attempt.failure for attempt in state.attempts)
        update: Update = {
            "subgoals": state.subgoals,
            "answer": answer or None,
            "unmet": 1 - review.reached,
            "learned": [text for text in review.lessons if text.strip()] if has_failed else [],
            "reviewed": len(state.attempts),
            "is_last": False,
            "queue": [],
        }
        if left and state.reviewed != len(state.attempts):  # or else it has been told so before
            reason = f"A review found it not reached. {left.note or ''}".strip()
            update["setback"] = Setback(subgoal=left.id, reason=reason)
        return update

    async def _think(self, state: ThinkerState, context: Context) -> tuple[Update, str]:
        prompt = await self._prompt("thinker_propose", state, context)
        proposal = await context.strong_model.typed(prompt, Proposal)
        if proposal.question and not (proposal.options or state.clarification):
            return {"question": proposal.question, "queue": []}, "Ask the user."
        before = [goal.model_copy() for goal in state.subgoals]
        _add(state, proposal.new_subgoals)
        for goal, finding in _about(state, proposal.findings):
            if finding.status == "open":
                goal.status = "open"
            else:
                tree.close(state, goal.id, finding.status, finding.note)
        if state.subgoals != before:
            await tree.log_plan(state, context)
        options = [await self._option(state, context, each) for each in proposal.options]
        request, requests = proposal.other_tools, state.tool_requests
        is_new = bool(request) and request not in requests and len(requests) < _MAX_TOOL_REQUESTS
        return {
            "subgoals": state.subgoals,
            "options": [option for option in options if option],
            "queue": [],
            "tool_requests": requests + [request] * is_new,
            "wants_tools": is_new and not any(options),
        }, proposal.reason

    async def _option(
        self, state: ThinkerState, context: Context, given: Proposed
    ) -> Option | None:
        """Return the option, unless it changes something for a subgoal that has been given up."""
        tools, ids = self.guard.tools, {goal.id for goal in state.subgoals}
        unnamed = (state.next_subgoal or state.subgoals[0]).id
        calls = [
            Call(
                tool=call.tool,
                arguments=call.arguments,
                subgoal=call.subgoal if call.subgoal in ids else unnamed,
                # The guard refuses an unknown tool, so calling it changes nothing.
                risk=tools[call.tool].risk if call.tool in tools else "read",
            )
            for call in given.calls
        ]
        has_refusal = any(goal.abandoned for goal in state.subgoals)
        for call, named in zip(calls, given.calls, strict=True):
            is_stray = has_refusal and named.subgoal not in ids
            if call.risk != "read" and (is_stray or not tree.may_change(state, call.subgoal)):
                await context.note(f"{call.tool} is not called, as its subgoal has been given up.")
                return None
        records = (await context.memory.tool_records({call.tool for call in calls})).values()
        worst = min(records, key=lambda record: (record.successes + 1) / (record.calls + 1))
        return Option(
            calls=calls,
            estimate=given.chance,
            value=given.value,
            gain=given.information,
            is_last=given.last,
            recorded_calls=worst.calls,
            recorded_successes=worst.successes,
            seconds=sum(record.seconds for record in records),
        )

    async def _prompt(self, name: str, state: ThinkerState, context: Context) -> list[Message]:
        tools, used = self.guard.tools, [attempt.result.tool for attempt in state.attempts]
        shown = await tool_selection.offer(tools, context, state.goal, state.tool_requests, used)
        return await context.strong_model.prompt(
            name,
            ["attempts"],
            instructions=self.instructions,
            today=f"{date.today():%A %Y-%m-%d}",
            state=state,
            attempts=list(enumerate(state.attempts, 1))[::-1],
            tools=[(outline(tool), tool.risk != "read") for tool in shown.values()],
            more=len(shown) < len(tools),
        )


def take(index: int) -> Callable[[ThinkerState], Awaitable[Update]]:
    """Return the action of the step that picks option `index`."""

    async def option(state: ThinkerState) -> Update:
        chosen = state.options[index]
        return {"options": [], "queue": chosen.calls, "is_last": chosen.is_last}

    return option


async def no_option(state: ThinkerState) -> Update:
    reason = "Every action would cost more than it is likely to bring."
    setback = Setback(subgoal=state.options[0].calls[0].subgoal, reason=reason)
    return {"options": [], "setback": setback}


def _add(state: ThinkerState, planned: list[Planned]) -> None:
    """Each subgoal may refer only to earlier ones, so there is no cycle."""
    if any(goal.abandoned for goal in state.subgoals):  # a new one could work around a refusal
        return
    for each in planned:
        known = {goal.id for goal in state.subgoals}
        if each.id and each.id not in known and len(known) < 2 * tree.MAX_SUBGOALS:
            parent = each.id.rpartition(".")[0]
            after = [id for id in each.after if id in known and not each.id.startswith(f"{id}.")]
            fields = each.model_dump() | {"after": after}
            state.subgoals.append(Subgoal(**fields, parent=parent if parent in known else None))
    if not state.subgoals:
        state.subgoals.append(Subgoal(id="1", text=state.goal, done_when="the results show it"))


def _about(state: ThinkerState, findings: list[Finding]) -> list[tuple[Subgoal, Finding]]:
    goals = {goal.id: goal for goal in state.subgoals if not goal.abandoned}
    return [(goals[finding.id], finding) for finding in findings if finding.id in goals]


def _is_shown(state: ThinkerState, goal: Subgoal, evidence: list[int]) -> bool:
    """Whether a successful call is cited, if the subgoal has had any call."""
    cited = [attempt for number, attempt in enumerate(state.attempts, 1) if number in evidence]
    had_calls = any(f"{attempt.subgoal}.".startswith(f"{goal.id}.") for attempt in state.attempts)
    return not had_calls or any(not attempt.failure for attempt in cited)
