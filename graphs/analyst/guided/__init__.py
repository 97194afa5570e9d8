"""A small model's way: rules plan the query, and the model settles what they leave open."""

from scoregraph import Scorer, Step, not_run, scorer, when
from scoregraph.graphs.analyst.guided import model_assist, steps
from scoregraph.graphs.analyst.guided.state import GuidedState


def asks_meaning(state: GuidedState) -> bool:
    """Whether the question asks what a term means, or what the data holds."""
    return state.term is not None


def is_foreign(state: GuidedState) -> bool:
    """Whether the rules can't read the question's language, and a small model can translate it."""
    reading = state.reading
    return bool(
        reading and state.consults_model and model_assist.is_foreign(state.question, reading)
    )


def may_follow_up(state: GuidedState) -> bool:
    """Whether the question may lean on the one before it. A literal one that is whole doesn't."""
    reading = state.reading
    return bool(state.history and reading and not (reading.is_literal and reading.stands_alone))


def has_open_phrase(state: GuidedState) -> bool:
    """Whether a phrase is unknown or ambiguous, and the model has not been asked about it yet."""
    return bool(state.reading and state.consults_model and state.reading.open_gap)


def asks_why(state: GuidedState) -> bool:
    """Whether the question asks why a figure changed."""
    reading = state.reading
    return bool(reading and reading.asks_why and not (reading.unplaced or reading.missing))


@scorer
def answerable(state: GuidedState) -> float:
    """How sure it is that the data can answer the question. 0 if the data lacks something."""
    if not state.reading or state.lacking or state.drafts:
        return 0
    needed = [gap.choice for gap in state.reading.gaps if gap.choice and gap.is_needed]
    return min((max(0.5, choice.confidence) for choice in needed), default=1)


def is_unanswered(state: GuidedState) -> bool:
    """Whether the question has been read, and has no answer yet."""
    return state.reading is not None and state.answer is None


def steps_from(score: Scorer | float) -> list[Step]:
    """Returns this way's steps. It is taken by the `score` of its first one."""
    error = "report_error"
    after_reading = [error, "rewrite", "link_phrase", "explain_change", "query", "answer"]
    return [
        Step(steps.understand, score=score, then=["define", "translate", *after_reading]),
        Step(steps.define, score=when(asks_meaning), then=[error]),
        Step(steps.translate, score=when(is_foreign), then=after_reading),
        Step(steps.rewrite, score=when(may_follow_up) * not_run("rewrite"), then=after_reading),
        Step(steps.link_phrase, score=when(has_open_phrase), then=after_reading),
        Step(
            steps.explain_change,
            score=when(asks_why) * not_run("explain_change"),
            then=[error, "refuse", "query", "answer"],
        ),
        Step(steps.query, score=answerable, then=[error, "refuse", "answer"]),
        Step(steps.answer, score=0.4 * when(is_unanswered), then=[error, "chart"]),
    ]
