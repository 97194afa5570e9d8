"""Writes the query: the reflection subgraph, with the database and the checks as its critics."""

from scoregraph import Step, not_run, scorer, when
from scoregraph.graphs.analyst.guided.attempts import is_confirmed
from scoregraph.graphs.analyst.guided.query import steps
from scoregraph.graphs.analyst.guided.query.critic import QueryCritic
from scoregraph.graphs.analyst.state import QueryState
from scoregraph.graphs.reflection import loop

_MAX_REPAIRS = 2


def was_corrected(state: QueryState) -> bool:
    """Whether a saved correction fits the question."""
    return any(example.fits for example in state.examples)


def is_open(state: QueryState) -> bool:
    """Whether the question is still open. A saved correction or missing data closes it."""
    recalled = state.best is not None and state.best.by == "recall"
    return not (recalled or state.lack or any(draft.lack for draft in state.drafts))


def rules_lead(state: QueryState) -> bool:
    """Whether the rules should plan the query. They do for a small model, or one that failed."""
    settled = state.reading is not None and state.reading.is_settled
    return state.small_model or (settled and "write_direct" in state.trail.failures)


@scorer
def needs_second_opinion(state: QueryState) -> float:
    """How much the plan needs a small model's SQL to compare with. A failure gets one repair."""
    best, own = state.best, [draft for draft in state.drafts if draft.by == "write_flat"]
    if not (state.small_model and state.reading and state.drafts) or state.no_model:
        return 0
    if own:
        return 0.6 * (len(own) == 1 and bool(own[0].error) and best is None)
    return 0 if best and best.is_valid and state.reading.is_settled else 0.8


@scorer
def needs_repair(state: QueryState) -> float:
    """How much it needs a strong model's SQL. Faults get two repairs, and a warning one reply."""
    own = [draft for draft in state.drafts if draft.by == "write_direct"]
    if state.small_model or len(own) > _MAX_REPAIRS:
        return 0
    answered = sum(bool(draft.result and not draft.faults) for draft in own) > 1
    return 0 if own and (own[-1].is_valid or answered) else 0.7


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
            score=0.9 * when(is_open) * when(rules_lead) * not_run("write_guided"),
        ),
        Step(steps.write_flat, score=when(is_open) * needs_second_opinion),
        Step(steps.write_direct, score=when(is_open) * needs_repair),
        Step(steps.read_otherwise, score=when(is_open) * other_reading * not_run("read_otherwise")),
    ],
    critics=[QueryCritic()],
)
