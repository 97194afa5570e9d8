"""Writes the query: the reflection subgraph, with the database and the checks as its critics."""

from scoregraph import Step, not_run, scorer, when
from scoregraph.graphs.analyst.guided.attempts import is_confirmed
from scoregraph.graphs.analyst.guided.query import steps
from scoregraph.graphs.analyst.guided.query.critic import QueryCritic
from scoregraph.graphs.analyst.guided.state import QueryState
from scoregraph.graphs.reflection import loop


def was_corrected(state: QueryState) -> bool:
    """Whether a saved correction fits the question."""
    return state.was_corrected


def is_open(state: QueryState) -> bool:
    """Whether no query is trusted yet: a saved one, a literal one, or one that was confirmed."""
    best, reading = state.best, state.reading
    if not (best and reading):
        return True
    is_literal = best.by == "write_guided" and best.is_valid and reading.is_literal
    return not (best.by == "recall" or is_literal or is_confirmed(best, state.drafts))


@scorer
def needs_second_reading(state: QueryState) -> float:
    """How much the plan needs the model's own SQL to compare with. A failure gets one repair."""
    own = [draft for draft in state.drafts if draft.by == "write_flat"]
    if not state.drafts or state.no_model:
        return 0
    if not own:
        return 0.8
    return 0.6 * (len(own) == 1 and bool(own[0].error or own[0].faults))


def measure_is_open(state: QueryState) -> bool:
    """Whether the plan computes one figure that the question doesn't name in the data's words."""
    failed = state.no_model or state.trail.failures
    return bool(state.drafts and state.reading and state.reading.guesses_measure and not failed)


@scorer
def other_reading(state: QueryState) -> float:
    """The probability that the model gave to a phrase's second meaning, in a close call."""
    gap = state.reading.close_call if state.reading else None
    if not (gap and state.drafts):
        return 0
    return min(max(gap.choice.probabilities[gap.readings[1]], 0.15), 0.5) if gap.choice else 0.5


query_agent = loop(
    "query",
    QueryState,
    writers=[
        Step(steps.recall, score=when(was_corrected) * not_run("recall")),
        Step(steps.write_guided, score=0.9 * when(is_open) * not_run("write_guided")),
        Step(steps.write_flat, score=when(is_open) * needs_second_reading),
        Step(
            steps.pick_measure,
            score=0.55 * when(is_open) * when(measure_is_open) * not_run("pick_measure"),
        ),
        Step(steps.read_otherwise, score=when(is_open) * other_reading * not_run("read_otherwise")),
    ],
    critics=[QueryCritic()],
)
