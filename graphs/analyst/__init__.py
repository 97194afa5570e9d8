"""The analyst: ask data a question, and get an answer that was checked outside the model."""

from scoregraph import Agent, Limits, Step, failed, not_run, scorer, when
from scoregraph.graphs.analyst import guided, investigate, steps
from scoregraph.graphs.analyst.present import plotting
from scoregraph.graphs.analyst.state import AnalystState


@scorer
def model_is_strong(state: AnalystState) -> float:
    """Whether the model can investigate by itself. If not, rules guide it."""
    return 0 if state.small_model else 1


def is_ambiguous(state: AnalystState) -> bool:
    """Whether the answer depends on something that the file leaves open."""
    return state.refusal is not None


def has_chart(state: AnalystState) -> bool:
    """Whether the answer has a chart to draw."""
    return state.chart_request is not None


agent = Agent(
    "analyst",
    AnalystState,
    start=["profile"],
    steps=[
        Step(steps.profile, then=["report_error", "brief", "understand"]),
        *investigate.steps_from(score=model_is_strong),
        *guided.steps_from(score=0.5),
        Step(
            plotting.chart,
            score=when(has_chart) * not_run("chart"),
            then=["answer", "report_error"],
        ),
        Step(steps.refuse, score=when(is_ambiguous), then=["report_error"]),
        Step(steps.report_error, score=failed(), then=[]),
    ],
    limits=Limits(steps=150, attempts=50),
    inputs=["sources", "options", "glossary", "today", "chart_kind", "private"],
    keep=["history", "open_turn", "marked", "named_rows"],
    output=steps.output,
    migrate=lambda _: {},  # the fields that earlier formats had are only dropped
)
