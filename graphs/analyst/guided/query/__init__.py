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
    """Whether the question is still open. A saved correction closes it."""
    recalled = state.best is not None and state.best.by == "recall"
    return not recalled


@scorer
def needs_second_opinion(state: QueryState) -> float:
    """How much the plan needs a small model's SQL to compare with. A failure gets one repair."""
    best, own = state.best, [draft for draft in state.drafts if draft.by == "write_flat"]
    if not (state.reading and state.drafts) or state.no_model:
        return 0
    if own:
        return 0.6 * (len(own) == 1 and bool(own[0].error) and best is None)
    return 0 if best and best.is_valid and state.reading.is_settled else 0.8


@scorer
def other_reading(state: QueryState) -> float:
    """The probability that the model gave to a phrase's second meaning, in a close call."""
    gap, best = state.reading.close_call if state.reading else None, state.best
    if not (gap and best and best.by == "write_guided") or is_confirmed(best, state.drafts):
        return 0
    return gap.choice.probabilities[gap.readings[1]] if gap.choice else 0.5


query_agent = loop(
    "query",
    QueryState,
    writers=[
        Step(steps.recall, score=when(was_corrected) * not_run("recall")),
        Step(
            steps.write_guided,
            score=0.9 * when(is_open) * not_run("write_guided"),
        ),
        Step(steps.write_flat, score=when(is_open) * needs_second_opinion),
        Step(steps.read_otherwise, score=when(is_open) * other_reading * not_run("read_otherwise")),
    ],
    critics=[QueryCritic()],
)
