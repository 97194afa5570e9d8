"""The analyst: ask data a question, and get an answer that was checked outside the model."""

from scoregraph import Agent, Limits, Step, after, failed, when
from scoregraph.graphs.analyst import steps
from scoregraph.graphs.analyst.state import Analysis


def asks_meaning(state: Analysis) -> bool:
    return state.term is not None


def is_answerable(state: Analysis) -> bool:
    return state.reading is not None and not state.lack


def has_rows(state: Analysis) -> bool:
    return state.best is not None


ERROR = "report_error"

agent = Agent(
    "analyst",
    Analysis,
    start=["profile"],
    steps=[
        Step(steps.profile, then=["understand", ERROR]),
        Step(steps.understand, then=["define", "query", "answer", ERROR]),
        Step(steps.define, score=when(asks_meaning), then=[ERROR]),
        Step(steps.query, score=when(is_answerable), then=["chart", "answer", ERROR]),
        Step(steps.chart, score=0.5 * when(has_rows), then=["answer", ERROR]),
        Step(steps.answer, score=0.4 * after("understand", "query", "chart"), then=[ERROR]),
        Step(steps.report_error, score=failed(), then=[]),
    ],
    limits=Limits(steps=40),
    inputs=["options", "glossary", "today", "chart_kind"],
    keep=["history"],
    output=steps.output,
)
