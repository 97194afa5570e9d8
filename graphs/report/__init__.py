"""The report agent: the analyst writes every part, and each figure links to its query."""

from scoregraph import Agent, Step, first, when
from scoregraph.graphs.report import steps
from scoregraph.graphs.report.state import ReportState


def model_is_strong(report: ReportState) -> bool:
    """Whether the model can plan and sum up by itself. If not, rules plan the report."""
    return not report.small_model


def is_going_well(report: ReportState) -> bool:
    """Whether no step has failed."""
    return report.trail.failure is None


def is_ambiguous(report: ReportState) -> bool:
    """Whether the file leaves open how its dates or its amounts are to be read."""
    return report.refusal is not None


ready = when(is_going_well)

agent = Agent(
    "report",
    ReportState,
    start=["open_data"],
    picker=first(),
    steps=[
        Step(steps.open_data, then=["refuse", "outline", "plan"]),
        Step(steps.refuse, score=ready * when(is_ambiguous), then=[]),
        Step(steps.outline, score=ready * when(model_is_strong), then=["research"]),
        Step(steps.plan, score=ready, then=["research"]),
        Step(
            steps.research,
            score=ready,
            each="open_questions",
            into="answers",
            concurrency=3,  # each query may take 500 MB
            then=["collect"],
        ),
        Step(steps.collect, score=ready, then=["write", "check_citations"]),
        Step(steps.write, score=ready * when(model_is_strong), then=["check_citations"]),
        Step(steps.check_citations, score=ready, then=["lay_out"]),
        Step(steps.lay_out, score=ready, then=[]),
    ],
    inputs=["sources", "options", "glossary", "today", "private"],
    output=steps.output,
    migrate=lambda _: {},  # the fields that earlier formats had are only dropped
)
