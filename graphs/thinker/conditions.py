"""What the thinker's scorers ask of its state. The console shows each docstring as a reason."""

import functools
from collections.abc import Callable

from scoregraph import Scorer, when
from scoregraph.graphs.thinker.state import ThinkerState


def provided(condition: Callable[[ThinkerState], bool]) -> Scorer:
    """Like `when`, but it scores 0 once a step has failed, so that the run ends there."""

    @functools.wraps(condition)
    def holds(state: ThinkerState) -> bool:
        return not state.trail.failures and condition(state)

    return when(holds)


def is_small(state: ThinkerState) -> bool:
    """Whether the model is a small one."""
    return state.small_model


def is_strong(state: ThinkerState) -> bool:
    """Whether the model can plan by itself."""
    return not state.small_model


def is_over(state: ThinkerState) -> bool:
    """Whether no call is left to make."""
    return not state.queue


def unplanned(state: ThinkerState) -> bool:
    """Whether there is no plan yet."""
    return not state.subgoals


def is_ambiguous(state: ThinkerState) -> bool:
    """Whether it has a question for the user."""
    return state.question is not None


def has_setback(state: ThinkerState) -> bool:
    """Whether a subgoal has met a setback."""
    return state.setback is not None


def may_go_round(state: ThinkerState) -> bool:
    """Whether there is a setback that may be worked around."""
    return state.setback is not None and state.setback.cause != "forbidden"


def has_calls(state: ThinkerState) -> bool:
    """Whether a call is waiting to be made."""
    return bool(state.queue)


def is_critical(state: ThinkerState) -> bool:
    """Whether the next change is critical enough for a vote."""
    return any(
        not call.was_voted_on
        and call.risk != "read"
        and (call.risk == "dangerous" or state.subgoal(call.subgoal).critical)
        for call in state.queue[:1]
    )


def has_results(state: ThinkerState) -> bool:
    """Whether a result is waiting to be checked."""
    return bool(state.results)


def has_more_to_do(state: ThinkerState) -> bool:
    """Whether the calls so far were not meant to be the last."""
    gave_up = state.next_subgoal is None and any(goal.abandoned for goal in state.subgoals)
    return not (state.is_last or gave_up or state.options)


def wants_tools(state: ThinkerState) -> bool:
    """Whether the model has asked for other tools."""
    return state.wants_tools


def has_no_options(state: ThinkerState) -> bool:
    """Whether no further call has been proposed."""
    return not state.options


def all_reached(state: ThinkerState) -> bool:
    """Whether every subgoal counts as reached."""
    return not state.undone


def goal_unmet(state: ThinkerState) -> bool:
    """Whether a subgoal has failed or is still open."""
    return bool(state.undone)


def is_between_subgoals(state: ThinkerState) -> bool:
    """Whether an open subgoal has yet to be taken up."""
    return state.next_subgoal is not None and state.next_subgoal.id != state.current


def is_unchecked(state: ThinkerState) -> bool:
    """Whether the next call is a change that has not been checked."""
    return any(call.risk != "read" and not call.was_checked for call in state.queue[:1])


def look_up_failed(state: ThinkerState) -> bool:
    """Whether the setback is only a look-up that failed."""
    return may_go_round(state) and any(not last.is_change for last in state.attempts[-1:])


def is_looking(state: ThinkerState) -> bool:
    """Whether a look-up tool has yet to be tried."""
    return state.looked is not None and not has_changed(state)


def has_looked(state: ThinkerState) -> bool:
    """Whether the look-ups are over."""
    return not is_looking(state)


def needs_a_change(state: ThinkerState) -> bool:
    """Whether the subgoal still needs a change."""
    return not has_changed(state)


def was_checked(state: ThinkerState) -> bool:
    """Whether the subgoal's results have been checked."""
    return state.unmet is not None


def has_changed(state: ThinkerState) -> bool:
    """Whether a change has been made for this subgoal."""
    return any(each.is_change and not each.failure for each in state.tried(state.current))


def has_no_remedies(state: ThinkerState) -> bool:
    """Whether no remedy is being weighed."""
    return state.remedy is None
