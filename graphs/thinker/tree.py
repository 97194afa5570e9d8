"""Changes to the tree of subgoals."""

from scoregraph import Context
from scoregraph.graphs.thinker.state import Status, Subgoal, ThinkerState

MAX_SUBGOALS = 30


def close(state: ThinkerState, id: str, status: Status, note: str | None = None) -> None:
    """End a subgoal and those that depend on it, and its parent if all its parts are reached."""
    goal = state.subgoal(id)
    goal.status, goal.note = status, note
    for other in state.subgoals:
        depends = other.parent == id or (id in other.after and status == "failed")
        if other.status == "open" and depends:
            other.abandoned = goal.abandoned
            why = f"It needed this first: {goal.text}" if id in other.after else note
            close(state, other.id, "skipped" if status == "done" else status, why)
    is_last_part = all(part.status in ("done", "skipped") for part in state.children(goal.parent))
    if goal.parent and is_last_part and state.subgoal(goal.parent).status == "open":
        close(state, goal.parent, "done")


def may_change(state: ThinkerState, id: str) -> bool:
    """Whether a change may be made for a subgoal. One above a refused part would work around it."""
    has_refusal = any(g.abandoned and f"{g.id}.".startswith(f"{id}.") for g in state.subgoals)
    return state.subgoal(id).status in ("open", "done") and not has_refusal


def in_order(state: ThinkerState, parent: str | None = None) -> list[Subgoal]:
    return [each for goal in state.children(parent) for each in (goal, *in_order(state, goal.id))]


async def log_plan(state: ThinkerState, context: Context) -> None:
    await context.record("plan", subgoals=[goal.model_dump() for goal in in_order(state)])


async def log_replan(
    state: ThinkerState, context: Context, change: str, kept_going: bool = True
) -> dict[str, object]:
    """Record what is done about the setback, and return the update that ends it."""
    assert state.setback
    facts = state.setback.model_dump()
    await context.record("replan", **facts, change=change, kept_going=kept_going)
    return {"setback": None, "remedy": None, "replans": state.replans + kept_going}
