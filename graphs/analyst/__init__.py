"""The analyst: ask data a question, and get an answer that was checked outside the model."""

from scoregraph import Agent, Limits, Step, after, failed, max_of, not_run, scorer, when
from scoregraph.graphs.analyst import steps
from scoregraph.graphs.analyst.state import Analysis

_REPAIRS = 2


def asks_meaning(state: Analysis) -> bool:
    return state.term is not None


def small_model(state: Analysis) -> bool:
    return state.small_model


def strong_model(state: Analysis) -> bool:
    return not state.small_model


def repairs_left(state: Analysis) -> bool:
    return len(state.drafts) <= _REPAIRS


def has_unchecked_draft(state: Analysis) -> bool:
    return any(not draft.checked for draft in state.drafts)


def has_rows(state: Analysis) -> bool:
    return state.best is not None


@scorer
def doubt(state: Analysis) -> float:
    """How much another attempt is needed. Above a half, it beats answering."""
    best, reading = state.best, state.reading
    if state.lack or not reading:
        return 0
    if not best or not best.sound:
        return 1
    # Words that the rules could not place call for a second opinion.
    unconfirmed = state.small_model and reading.unknown and len(state.drafts) < 2
    return 0.7 if unconfirmed else 0.1


WRITE = ["write_guided", "write_flat", "write_direct"]
ERROR = "report_error"

agent = Agent(
    "analyst",
    Analysis,
    start=["profile"],
    steps=[
        Step(steps.profile, then=["understand", ERROR]),
        Step(steps.understand, then=["define", *WRITE, "answer", ERROR]),
        Step(steps.define, score=when(asks_meaning), then=[ERROR]),
        Step(
            steps.write_guided,
            score=doubt * when(small_model) * not_run("write_guided"),
            then=["check", ERROR],
        ),
        Step(
            steps.write_flat,
            score=doubt * when(small_model) * not_run("write_flat") * 0.9,
            then=["check", ERROR],
        ),
        Step(
            steps.write_direct,
            score=doubt
            * max_of(not_run("write_direct"), when(strong_model) * when(repairs_left))
            * 0.8,
            then=["check", "answer", ERROR],
        ),
        Step(steps.check, score=when(has_unchecked_draft), then=[*WRITE, "chart", "answer", ERROR]),
        Step(steps.chart, score=0.5 * when(has_rows), then=["answer", ERROR]),
        Step(
            steps.answer,
            score=0.4 * after("understand", "write_direct", "check", "chart"),
            then=[ERROR],
        ),
        Step(steps.report_error, score=failed(), then=[]),
    ],
    limits=Limits(steps=20),
    keep=["history"],
    output=steps.output,
)
