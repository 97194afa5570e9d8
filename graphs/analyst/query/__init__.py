"""Writes the query: the reflection subgraph, with the database and the checks as its critics."""

from scoregraph import Step, max_of, not_run, scorer, when
from scoregraph.graphs.analyst.evidence import is_confirmed
from scoregraph.graphs.analyst.query import routes
from scoregraph.graphs.analyst.query.checking import QueryCritic
from scoregraph.graphs.analyst.state import Querying
from scoregraph.graphs.reflection import loop

_REPAIRS = 2


def small_model(state: Querying) -> bool:
    return state.small_model


def repairs_left(state: Querying) -> bool:
    return not state.small_model and len(state.drafts) <= _REPAIRS


def was_corrected(state: Querying) -> bool:
    return any(example.fits for example in state.examples)


def has_other_reading(state: Querying) -> bool:
    best = state.best
    return bool(best and best.sound and best.by == "write_guided" and routes.swap(state))


@scorer
def doubt(state: Querying) -> float:
    """How much another attempt is needed. At 0, the evidence is enough."""
    best, reading = state.best, state.reading
    if state.lack or not reading or any(draft.lack for draft in state.drafts):
        return 0
    if not best or not best.sound:
        return 1
    if not state.small_model or best.by == "recall" or is_confirmed(state.drafts):
        return 0
    # Words that the rules could not place, or no rows, call for a second opinion.
    return 0.7 if (reading.unknown or not best.has_rows) and len(state.drafts) < 2 else 0


querying = loop(
    "query",
    Querying,
    writers=[
        Step(routes.recall, score=when(was_corrected) * not_run("recall")),
        Step(routes.write_guided, score=doubt * when(small_model) * not_run("write_guided") * 0.9),
        Step(routes.write_flat, score=doubt * when(small_model) * not_run("write_flat") * 0.8),
        Step(
            routes.write_direct,
            score=doubt * max_of(not_run("write_direct"), when(repairs_left)) * 0.7,
        ),
        Step(
            routes.read_otherwise, score=when(has_other_reading) * not_run("read_otherwise") * 0.3
        ),
    ],
    critics=[QueryCritic()],
)
