"""The last steps: put the answer together, and store the task and its lessons."""

from typing import Any

from scoregraph import Context, ModelError, ScoregraphError, SetupError
from scoregraph.graphs.common import memories
from scoregraph.graphs.common.notes import skipped_notes
from scoregraph.graphs.thinker import tree
from scoregraph.graphs.thinker.state import Subgoal, ThinkerState

Update = dict[str, Any]
_KEPT_TURNS = 5
_WORDS = {"done": "Done", "skipped": "Skipped", "failed": "Not done", "open": "Not done"}


async def doubt(state: ThinkerState, context: Context) -> Update:
    """The review found each subgoal reached, but is not sure of the goal as a whole."""
    for goal in (goal for goal in state.children(None) if goal.status != "failed"):
        goal.status, goal.note = "failed", "The results don't show it for sure."
    await tree.log_plan(state, context)
    return {"subgoals": state.subgoals}


async def finish(state: ThinkerState) -> Update:
    """Code lists what is left undone, so that a model can't claim more."""
    if state.answer:
        lines = [state.answer, *map(_outcome, state.undone)]
    else:
        lines = [_outcome(g) for g in tree.in_order(state) if g.abandoned or not g.parent]
    answer = "\n".join(lines)
    earlier = [*state.earlier, (state.goal[:2000], answer[:2000])][-_KEPT_TURNS:]
    return {"answer": answer, "earlier": earlier}


async def learn(state: ThinkerState, context: Context) -> Update:
    if context.on_behalf or not context.is_stored:
        return {}
    notes = state.notes
    try:
        for lesson in state.learned:
            await context.memory.add(lesson, kind="lesson")
            await context.note(f"Learned: {lesson}")
        if state.attempts:
            await context.memory.add(f"{state.goal[:2000]}\n{state.answer}", kind="episode")
    except (ModelError, SetupError) as error:
        notes.append(f"No lesson was stored. {error}")
    if context.user:
        notes += await memories.remember(context, state.goal, state.answer)
    return {"notes": notes}


def give_up(state: ThinkerState) -> None:
    first = min(state.undone, key=lambda goal: not goal.abandoned)
    raise ScoregraphError(f"The goal was not reached. {first.note or first.text}")


def output(state: ThinkerState) -> Update:
    failures = [attempt for attempt in state.attempts if attempt.failure]
    return {
        "answer": state.answer,
        "subgoals": [goal.model_dump() for goal in tree.in_order(state)],
        "calls": [attempt.result.model_dump(exclude_none=True) for attempt in state.attempts],
        "replans": state.replans,
        "failures": len(failures),
        "recovered": sum(state.subgoal(a.subgoal).status == "done" for a in failures),
        "lessons": state.learned,
        "sources": memories.sources(state.recalled, state.goal, state.answer),
        "notes": [*state.notes, *skipped_notes(attempt.result for attempt in state.attempts)],
    }


def _outcome(goal: Subgoal) -> str:
    if goal.status == "done" and goal.note:
        return goal.note
    return f"{_WORDS[goal.status]}: {goal.text.rstrip('.。')}. {goal.note or ''}".strip()
