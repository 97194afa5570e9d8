"""Decides whether an answer can be trusted, and what to ask the user if it can't."""

from typing import Any

from scoregraph.graphs.analyst.guided.attempts import (
    PLAN_STEPS,
    Attempt,
    is_confirmed,
    is_trusted,
    readings,
)
from scoregraph.graphs.analyst.guided.english import NONE, ROWS_OF, Gap, Reading
from scoregraph.graphs.analyst.guided.messages import render
from scoregraph.graphs.analyst.guided.state import GuidedState
from scoregraph.graphs.analyst.present import wording
from scoregraph.graphs.analyst.present.caveats import (
    by_correction,
    by_definition,
    not_by_correction,
)
from scoregraph.tools.data.profile import fold, literal

_MAX_OPTIONS = 4


def doubts(state: GuidedState) -> list[str]:
    """Returns the reasons to doubt the answer.

    There are none only if every word was literal, or if an independent reading gave the same rows.
    """
    draft, reading = state.best, state.reading
    if not (draft and reading):
        return []
    found = [*filter(None, [state.rewrite_doubt, *(example.doubt for example in state.examples)])]
    if draft.by == "recall":
        return found
    found += [not_by_correction(example.question) for example in state.examples if example.fits]
    found += _shared_doubts(state, draft, reading)
    if is_trusted(draft, state.drafts, reading.is_literal):
        return found
    if (count := len(readings(state.drafts))) > 1:
        return [*found, f"the question can be read in {'two' if count == 2 else 'several'} ways"]
    if draft.by not in PLAN_STEPS:
        found += [f'it may not follow your definition of "{term}"' for term in reading.defined]
        return [*found, *draft.problems, "only the model's own query answers it"]
    return [*found, *_plan_doubts(draft, reading)] or [_unconfirmed(reading)]


def _shared_doubts(state: GuidedState, draft: Attempt, reading: Reading) -> list[str]:
    """The doubts that stand even if a second reading agrees."""
    # The model's SQL starts from the same words and tables, so it would not notice these.
    found = [*reading.warnings, *state.lapsed_in(reading.text)]
    found += [f'only a strong model can follow your rule "{rule}"' for rule in state.rules[:3]]
    found += [
        f'the data has no "{gap.phrase}", so each is taken to be {gap.meaning}'
        for gap in reading.gaps
        if gap.meaning and gap.meaning.startswith(ROWS_OF)
    ]
    if is_confirmed(draft, state.drafts):  # the model would choose the same column both times
        found += [f'"{phrase}" fits more than one column' for phrase in draft.tied]
        # With no figure to go by, both count rows.
        found += ["no word says which figure is meant"] * (
            draft.counts_rows and not reading.asks_count
        )
    skipped = [f'"{gap.phrase}"' for gap in reading.gaps if not (gap.meaning or gap.readings)]
    # Both skip a word that they can't place. One such word may have named the picked measure.
    named_measure = draft.by == "pick_measure" and not draft.counts_rows
    if draft.by in PLAN_STEPS and len(skipped) > named_measure:
        found.append(f"nothing in the data matches {wording.listed(skipped)}")
    return found


def _unconfirmed(reading: Reading) -> str:
    quoted = wording.listed([f'"{word}"' for word in reading.loose[:3]])
    return f"no second reading confirmed what {quoted or 'it'} means here"


def _plan_doubts(draft: Attempt, reading: Reading) -> list[str]:
    own = [*draft.problems, *reading.guesses]
    own += [
        f'"{g.phrase}" is taken as {g.meaning or g.readings[0]}'
        for g in reading.gaps
        if g.meaning or g.readings
    ]
    return own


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
    draft, reading, found = state.best, state.reading, []
    if state.no_model:
        found.append(f"No model answered, so the rules read the question alone. {state.no_model}")
    if draft and reading and draft.by == "write_guided":
        found += [
            f'"{g.phrase}" is taken as {g.meaning}.'
            for g in reading.gaps
            if g.meaning and not g.readings
        ]
    return found


def followed(state: GuidedState) -> list[str]:
    """Returns a sentence for each definition that the answer follows, and on any saved query."""
    draft, reading = state.best, state.reading
    assert draft and reading
    if draft.by == "recall":
        return [by_correction(example.question) for example in state.examples if example.fits]
    applied = reading.defined if draft.by in PLAN_STEPS else []
    return [by_definition(t, m) for t, m in state.definitions.items() if t in applied] + [
        wording.sentence(not_by_correction(example.question))
        for example in state.examples
        if example.is_passed_over and not example.doubt
    ]


def clarifying_question(state: GuidedState, doubts: list[str]) -> dict[str, Any] | None:
    """Returns a question with corrections to choose from: the readings, or a phrase's meanings."""
    reading, found = state.reading, readings(state.drafts)
    if not reading or (state.best and not doubts):
        return None
    gap = _unclear_gap(reading)
    if len(found) > 1:
        options: list[dict[str, Any]] = [
            {
                "meaning": each.method.rstrip(".。"),
                "probability": None,
                "correction": each.definition or each.sql,
            }
            for each in found
        ]
        phrase = gap.phrase if gap else next(iter(reading.loose), "")
        return {"text": render("choose", reading.language), "phrase": phrase, "options": options}
    ranked = [*gap.readings, *(gap.choice.ranked if gap.choice else ())] if gap else []
    meanings = [option for option in dict.fromkeys(ranked) if option != NONE]
    if not gap or not meanings:
        return None
    options = [
        {
            "meaning": meaning,
            "probability": round(gap.choice.probabilities[meaning], 3) if gap.choice else None,
            "correction": f"{gap.phrase} means {meaning}",
        }
        for meaning in meanings[:_MAX_OPTIONS]
    ]
    return {
        "text": render("which", reading.language, gap.phrase),
        "phrase": gap.phrase,
        "options": options,
    }


def _unclear_gap(reading: Reading) -> Gap | None:
    unclear = (
        g
        for g in reading.gaps
        if g.readings or g.is_tie or (g.choice and not g.meaning and g.is_needed)
    )
    return reading.close_call or next(unclear, None)
