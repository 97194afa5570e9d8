"""The reflection subgraph's steps."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from scoregraph import Context, Model, ModelError, ModelUnavailable
from scoregraph.graphs.reflection import repair
from scoregraph.graphs.reflection.checks import Check
from scoregraph.graphs.reflection.constraints import Constraints
from scoregraph.graphs.reflection.critics import Critic, judge_of
from scoregraph.graphs.reflection.patches import Patcher, write
from scoregraph.graphs.reflection.state import Draft, ReflectionState, WritingState
from scoregraph.graphs.reflection.wording import constraints_in
from scoregraph.text import safe

Update = dict[str, Any]

# A small model loops at temperature 0, and seldom needs more tokens than this.
SMALL_TEMPERATURE = 0.4
_SMALL_TOKENS = 600


async def state_checks(state: ReflectionState, context: Context) -> Update:
    """Have the model that critiques say what the task demands of the reply's form."""
    model = judge_of(state, context)
    try:
        if (await model.profile()).needs_guidance:
            return {"constraints": constraints_in(state.task)}
        reply = await model.typed(await model.prompt("constraints", task=state.task), Constraints)
    except ModelUnavailable:
        raise
    except ModelError as error:
        return {"warnings": [f"The task's demands on the form were not checked. {error}"]}
    grounded = [each for each in reply.constraints if each.is_grounded_in(state.task)]
    if invented := [each.kind for each in reply.constraints if each not in grounded]:
        await context.note(f"Left out, as the task doesn't say so: {', '.join(invented)}.")
    return {"constraints": grounded}


@dataclass(frozen=True)
class CritiqueSteps:
    critics: Sequence[Critic]

    async def critique(self, state: ReflectionState, context: Context) -> Update:
        draft = state.drafts[-1]
        for critic in sorted(self.critics, key=lambda critic: not critic.binding):
            if critic.binding or draft.passed:
                draft.critiques += await critic.judge(draft, state, context)
        opinions = [c.score for c in draft.critiques if not c.binding]
        if draft.passed:
            draft.score = fmean(opinions or [1])
        else:  # always below the threshold
            draft.score = fmean(c.score for c in draft.critiques) * min(state.threshold, 0.5)
        comments = " ".join(critique.comment for critique in draft.critiques if critique.comment)
        facts = draft.model_dump(include={"text", "by", "round", "score"})
        await context.record("draft", **facts, comments=comments)
        if state.verbose:
            verdict = f"Round {draft.round}, {draft.by}: {draft.score:.2f}. {comments}".strip()
            print(safe(f"\n{draft.text}\n\n{verdict}\n"), file=sys.stderr)
        return {"drafts": state.drafts}


@dataclass(frozen=True)
class WritingSteps:
    critics: Sequence[Critic]

    async def generate(self, state: ReflectionState, context: Context) -> Update:
        model = _writer(state, context)
        small = (await model.profile()).needs_guidance
        text = state.draft
        if text is None:
            text = await write(model, state.task, sampling(small, self._checks(state)))
        return {"drafts": [Draft(text=text, by="generate", round=1)], "small_model": small}

    def repair_draft(self, state: ReflectionState) -> Update:
        assert state.best
        text = repair.repair_text(state.best.text, self._checks(state))
        return {"drafts": [*state.drafts, Draft(text=text, by="mend", round=state.best.round)]}

    async def improve(self, state: ReflectionState, context: Context) -> Update:
        """Write the next draft. A small model rewrites badly, so it only adds missing pieces."""
        best, model, checks = state.best, _writer(state, context), self._checks(state)
        assert best
        options = {**sampling(state.small_model, checks), "seed": state.round}
        text = next(draft.text for draft in state.drafts if draft.round == best.round)
        patches = [check.patch for check in checks if check.patch and check(best.text).fails]
        if state.small_model and patches:
            for patch in patches:
                text = await patch(Patcher(model, state.task, text, options))
            text = repair.repair_text(text, checks)
        else:
            faults = [c.comment for c in best.critiques if c.comment and c.score < 1]
            prompt = await model.prompt("improve", task=state.task, text=best.text, faults=faults)
            text = await write(model, prompt, options)
            text = repair.repair_text(text, checks) if state.small_model else text
        return {"drafts": [*state.drafts, Draft(text=text, by="improve", round=state.round + 1)]}

    def _checks(self, state: ReflectionState) -> list[Check]:
        return [check for critic in self.critics for check in critic.checks(state)]


def sampling(small: bool, checks: Sequence[Check]) -> dict[str, Any]:
    """Return the sampling options for a draft."""
    if not small:
        return {}
    tokens = max([_SMALL_TOKENS, *(check.tokens for check in checks)])
    return {"max_tokens": tokens, "temperature": SMALL_TEMPERATURE, "seed": 0}


def finish(state: ReflectionState) -> Update:
    """Record why the loop stopped. If a later round failed, the earlier drafts are kept."""
    failure = state.trail.failure
    if failure:
        return {"stopped": "error", "error": failure.message}
    return {"stopped": state.reason_to_stop or "rounds"}


def output(state: ReflectionState) -> Update:
    best, passed = state.best, state.stopped == "threshold"
    notes = [f"Not met: {c.comment}" for c in (best.critiques if best else ()) if c.fails]
    if best and not (passed or notes or state.error):
        opinions = " ".join(critique.comment for critique in best.critiques if critique.score < 1)
        score = f"Its score of {best.score or 0:.2f} is below the threshold of {state.threshold:g}."
        notes.append(f"{score} {opinions}".strip())
    failure = state.trail.failure
    notes += filter(None, [state.error or (failure.message if failure else None)])
    notes += state.warnings if isinstance(state, WritingState) else []
    return {
        "answer": (state.text or "").strip() or " ".join(["No text was written.", *notes]),
        "text": state.text,
        "score": best and best.score,
        "passed": passed,
        "rounds": state.round,
        "seconds": round(state.trail.usage.seconds, 3),
        "stopped": state.stopped or "error",
        "drafts": state.drafts,
        "notes": notes,
    }


def _writer(state: ReflectionState, context: Context) -> Model:
    return context.model_named(state.writer_model) if state.writer_model else context.model
