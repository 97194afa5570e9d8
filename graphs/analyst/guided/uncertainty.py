"""Decides how certain an answer is: its doubts, its notes, and any clarifying question."""

from typing import Any

from scoregraph.graphs.analyst.guided.attempts import PLAN_STEPS, alternative_attempt, is_confirmed
from scoregraph.graphs.analyst.guided.english.reading import NONE
from scoregraph.graphs.analyst.guided.messages import render
from scoregraph.graphs.analyst.guided.state import GuidedState
from scoregraph.graphs.analyst.present.state import FRACTION
from scoregraph.tools.data.profile import fold, literal

_MAX_OPTIONS = 4


def doubts(state: GuidedState) -> list[str]:
    """Returns the reasons to doubt the answer.

    There are none if every word was resolved, or if the plan and the model's own SQL agree.
    """
    draft, reading = state.best, state.reading
    if not (draft and reading) or draft.by == "recall" or is_confirmed(draft, state.drafts):
        return []
    found = list(draft.problems)
    if draft.by in PLAN_STEPS:
        found += reading.guesses
        if reading.unknown:
            found.append(f"nothing in the data matches {', '.join(map(repr, reading.unknown))}")
        found += [f'"{g.phrase}" is taken as {g.readings[0]}' for g in reading.gaps if g.readings]
    else:
        found.append("only the model's own query answers it")
    shares = [n for n, unit in enumerate(draft.units) if unit == FRACTION]
    rows = draft.result.rows if draft.result and draft.by in PLAN_STEPS else []
    if len(rows) > 1 and any(all(row[n : n + 1] == [1] for row in rows) for n in shares):
        found.append("every share is 100%")
    if alternative_attempt(state.drafts):
        found.append("the question can be read in two ways")
    return found


def about_file(state: GuidedState) -> list[str]:
    """Returns the reasons to doubt the answer that lie in how the file was read."""
    sql = fold(state.best.sql or "") if state.best else ""
    return [doubt.message for doubt in state.file_doubts] + [
        f"the row {label} is computed from other rows, and was counted with them"
        for label in state.restored
        if literal(fold(label)) not in sql
    ]


def notes(state: GuidedState) -> list[str]:
    """Returns the assumptions behind the answer, beyond the question's own words."""
    draft, gaps = state.best, state.reading.gaps if state.reading else []
    found = [f"No model answered, so the rules read the question alone. {state.no_model}"] * bool(
        state.no_model
    )
    if draft and draft.by == "recall":
        found.append("The query follows a correction that was saved for this source.")
    elif draft and draft.by in PLAN_STEPS:
        found += [
            f'"{g.phrase}" is taken as {g.meaning}.' for g in gaps if g.meaning and not g.readings
        ]
        background = state.reading.background if state.reading else []
        found += [f'"{text}" is taken as background, and filters nothing.' for text in background]
    question = state.reading.text.lower() if state.reading and draft else ""
    return found + [
        f'By your definition, "{t}" means {m}.'
        for t, m in state.definitions.items()
        if t.lower() in question
    ]


def clarifying_question(state: GuidedState, doubts: list[str]) -> dict[str, Any] | None:
    """Returns a question about the least clear phrase, with corrections to choose from."""
    reading = state.reading
    if not reading or (state.best and not doubts):
        return None
    unclear = (
        gap
        for gap in reading.gaps
        if gap.readings or (gap.choice and not gap.meaning and gap.is_needed)
    )
    gap = reading.close_call or next(unclear, None)
    ranked = [*gap.readings, *(gap.choice.ranked if gap.choice else ())] if gap else []
    meanings = [option for option in dict.fromkeys(ranked) if option != NONE]
    if not gap or not meanings:
        return None
    return {
        "text": render("which", reading.language, gap.phrase),
        "phrase": gap.phrase,
        "options": [
            {
                "meaning": meaning,
                "probability": round(gap.choice.probabilities[meaning], 3) if gap.choice else None,
                "correction": f"{gap.phrase} means {meaning}",
            }
            for meaning in meanings[:_MAX_OPTIONS]
        ],
    }
