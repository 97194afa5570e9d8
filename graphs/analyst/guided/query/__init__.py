"""Writes the query: the reflection subgraph, with the database and the checks as its critics."""

from scoregraph import Step, not_run, scorer, when
from scoregraph.graphs.analyst.guided.attempts import is_trusted
from scoregraph.graphs.analyst.guided.query import steps
from scoregraph.graphs.analyst.guided.query.checks import NO_VALUE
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
        return not any(draft.lack for draft in state.drafts)
    return not is_trusted(best, state.drafts, reading.is_literal)


@scorer
def needs_second_reading(state: QueryState) -> float:
    """How much the plan needs the model's own SQL to compare with. A failure gets one repair."""
    own = [draft for draft in state.drafts if draft.by == "write_flat"]
    if not state.drafts or state.no_model:
        return 0
    is_sound = state.best and state.best.is_valid and state.reading and state.reading.is_settled
    if not own:
        return 0 if is_sound and state.best and state.best.is_intricate else 0.8
    # Told of a mistake in its query's shape, a small model repeats it.
    is_mendable = NO_VALUE in own[0].complaint or (own[0].error and not is_sound)
    return 0.6 * (len(own) == 1 and bool(is_mendable))


def measure_is_open(state: QueryState) -> bool:
    """Whether the plan guesses its figure, and only counts rows or differs from the model's SQL."""
    failed = state.no_model or state.trail.failures
    is_doubted = any(d.counts_rows or (d.by == "write_flat" and d.is_valid) for d in state.drafts)
    return bool(is_doubted and state.reading and state.reading.guesses_measure and not failed)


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
        Step(steps.write_flat, score=when(is_open) * needs_second_reading, formerly="write_direct"),
        Step(
            steps.pick_measure,
            score=0.55 * when(is_open) * when(measure_is_open) * not_run("pick_measure"),
        ),
        Step(steps.read_otherwise, score=when(is_open) * other_reading * not_run("read_otherwise")),
    ],
    critics=[QueryCritic()],
    migrate=lambda _: {},  # the fields that earlier formats had are only dropped
)
