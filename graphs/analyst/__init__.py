"""The analyst: ask data a question, and get an answer that was checked outside the model."""

from scoregraph import Agent, Limits, Step, after, failed, not_run, scorer, when
from scoregraph.graphs.analyst import steps
from scoregraph.graphs.analyst.guided import model_assist
from scoregraph.graphs.analyst.state import AnalystState


def asks_meaning(state: AnalystState) -> bool:
    """Whether the question asks what a term means, or what the data holds."""
    return state.term is not None


def is_foreign(state: AnalystState) -> bool:
    """Whether the rules can't read the question's language, and a small model can translate it."""
    reading = state.reading
    return bool(
        reading and state.consults_model and model_assist.is_foreign(state.question, reading)
    )


def has_open_phrase(state: AnalystState) -> bool:
    """Whether a phrase is unknown or ambiguous, and the model has not been asked about it yet."""
    return bool(state.reading and state.consults_model and state.reading.open_gap)


def asks_why(state: AnalystState) -> bool:
    """Whether the question asks why a figure changed."""
    reading = state.reading
    return bool(reading and reading.asks_why and not (reading.unplaced or reading.missing))


@scorer
def answerable(state: AnalystState) -> float:
    """How sure it is that the data can answer the question. 0 if the data lacks something."""
    if not state.reading or state.lacking or state.drafts:
        return 0
    needed = [gap.choice for gap in state.reading.gaps if gap.choice and gap.is_needed]
    return min((max(0.5, choice.confidence) for choice in needed), default=1)


def has_rows(state: AnalystState) -> bool:
    """Whether a query has given a result."""
    return state.best is not None


ERROR = "report_error"
AFTER_READING = ["link_phrase", "explain_change", "query", "answer", ERROR]

agent = Agent(
    "analyst",
    AnalystState,
    start=["profile"],
    steps=[
        Step(steps.profile, then=["understand", ERROR]),
        Step(steps.understand, then=["define", "translate", *AFTER_READING]),
        Step(steps.define, score=when(asks_meaning), then=[ERROR]),
        Step(steps.translate, score=when(is_foreign), then=AFTER_READING),
        Step(steps.link_phrase, score=when(has_open_phrase), then=AFTER_READING),
        Step(
            steps.explain_change,
            score=when(asks_why) * not_run("explain_change"),
            then=["query", "chart", ERROR],
        ),
        Step(steps.query, score=answerable, then=["chart", "answer", ERROR]),
        Step(steps.chart, score=0.5 * when(has_rows), then=["answer", ERROR]),
        Step(
            steps.answer,
            score=0.4 * after("understand", "translate", "link_phrase", "query", "chart"),
            then=[ERROR],
        ),
        Step(steps.report_error, score=failed(), then=[]),
    ],
    limits=Limits(steps=40),
    inputs=["sources", "options", "glossary", "today", "chart_kind"],
    keep=["history"],
    output=steps.output,
)
