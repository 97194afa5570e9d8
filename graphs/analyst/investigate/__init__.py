"""A strong model's way: it queries and tests until it can answer. No rule reads the words."""

from scoregraph import Scorer, Step, when
from scoregraph.graphs.analyst.investigate import steps
from scoregraph.graphs.analyst.investigate.state import InvestigationState


def has_calls(state: InvestigationState) -> bool:
    """Whether the model has made calls that have not run yet."""
    return bool(state.calls)


def has_draft(state: InvestigationState) -> bool:
    """Whether the model has written an answer whose figures are not checked yet."""
    return state.draft is not None and not state.calls and not state.is_settled


def has_turns_left(state: InvestigationState) -> bool:
    """Whether the model has yet to answer, and may take another turn."""
    return not (state.calls or state.draft or state.is_settled) and state.turns_left > 0


def is_over(state: InvestigationState) -> bool:
    """Whether the answer is settled, or the model's turns are used up."""
    return not (has_calls(state) or has_draft(state) or has_turns_left(state))


def steps_from(score: Scorer | float) -> list[Step]:
    """Returns this way's steps. It is taken by the `score` of its first one."""
    loop = ["report_error", "think", "call_tools", "check_figures", "conclude"]
    return [
        Step(steps.brief, score=score, then=loop),
        Step(steps.think, score=when(has_turns_left), then=loop),
        Step(steps.call_tools, score=when(has_calls), then=loop, durability="async"),
        Step(steps.check_figures, score=when(has_draft), then=loop, durability="later"),
        Step(steps.conclude, score=when(is_over), then=["report_error", "refuse", "chart"]),
    ]
