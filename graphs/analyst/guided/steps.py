"""The steps of the guided way."""

from typing import Any

from scoregraph import Context, ModelError, in_thread
from scoregraph.graphs.analyst.catalogue import file_doubts
from scoregraph.graphs.analyst.catalogue.chinese import is_chinese
from scoregraph.graphs.analyst.catalogue.question import Example
from scoregraph.graphs.analyst.catalogue.words import folded
from scoregraph.graphs.analyst.guided import (
    answer_text,
    breakdown,
    exploration,
    follow_ups,
    model_assist,
    reuse,
    term_lookup,
)
from scoregraph.graphs.analyst.guided.attempts import Attempt, best_attempt
from scoregraph.graphs.analyst.guided.chart_words import ROW_CHARTS, requested_kind, without_chart
from scoregraph.graphs.analyst.guided.consultant import consult
from scoregraph.graphs.analyst.guided.english import Gap, Reading
from scoregraph.graphs.analyst.guided.query import query_agent
from scoregraph.graphs.analyst.guided.state import GuidedState, ReadState
from scoregraph.graphs.analyst.guided.workspace import open_workspace
from scoregraph.tools.data.engine import QueryError

Update = dict[str, Any]

_MAX_NEAREST_COLUMNS = 5


async def understand(state: GuidedState, context: Context) -> Update:
    """Parses the question by rules, and looks up saved corrections for it."""
    workspace = await in_thread(open_workspace, state)
    if restored := file_doubts.rows_asked_for(state.question, workspace.view.profile):
        state.options = state.options.updated({"keep_rows": list(restored)})
        workspace = await in_thread(open_workspace, state)
    if term := await term_lookup.term_asked(state.question, workspace, context):
        return {"term": term}
    english = await in_thread(workspace.reader.in_english, without_chart(state.question))
    reading = await in_thread(_read, state, english)
    return {
        "reading": reading,
        "examples": await _recalled(state, reading),
        "options": state.options,
        "restored": list(restored.values()),
    }


def _read(state: GuidedState, text: str, chosen: list[Gap] | None = None) -> Reading:
    reader = open_workspace(state).reader
    reading = reader.read(text, chosen or ()).reading
    reading.language = "zh" if is_chinese(state.question) else "en"
    if (state.chart_kind or requested_kind(state.question)) in ROW_CHARTS:
        reading.guesses = [g for g in reading.guesses if not g.startswith(("it takes", "it lists"))]
    if reading.language == "zh" or state.trail.status("translate") != "pending":
        reading.guesses.append("it was translated")
    return reading


async def _recalled(
    state: GuidedState, reading: Reading, is_rewritten: bool = False
) -> list[Example]:
    if state.was_corrected or not state.saved_queries:
        return state.examples
    is_whole = not state.history or state.trail.status("rewrite") != "pending" or is_rewritten
    is_whole |= reading.is_literal and reading.stands_alone
    workspace = await in_thread(open_workspace, state)
    return await in_thread(reuse.examples_for, state, reading, workspace, is_whole)


async def rewrite(state: GuidedState, context: Context) -> Update:
    """Has the model rewrite a follow-up as a whole question, which is then read like any other."""
    assert state.reading
    earlier = state.history[-1].full_question
    reader = (await in_thread(open_workspace, state)).reader
    asked = state.reading.text
    try:
        whole = await follow_ups.rewrite(earlier, asked, await consult(state, context))
    except ModelError as error:
        doubt = "no model could join it to the question before it"
        return {**await _without_model(error, context), "rewrite_doubt": doubt}
    reading = await in_thread(
        _read, state, await in_thread(reader.in_english, without_chart(whole))
    )
    return {
        "reading": reading,
        "examples": await _recalled(state, reading, is_rewritten=True),
        "whole_question": whole if folded(whole) != folded(asked) else None,
        "rewrite_doubt": await in_thread(follow_ups.doubt, earlier, asked, whole, reader),
    }


async def translate(state: GuidedState, context: Context) -> Update:
    """Has the model translate the question, and keeps the reading with fewer unresolved words."""
    assert state.reading
    try:
        english = await model_assist.translate(state.question, await consult(state, context))
    except ModelError as error:
        return await _without_model(error, context)
    readings = (await in_thread(_read, state, english), state.reading)
    best = min(
        readings, key=lambda r: (not r.text, len(folded(" ".join(r.unknown))) + len(r.unplaced))
    )
    return {"reading": best, "examples": await _recalled(state, best)}


async def link_phrase(state: GuidedState, context: Context) -> Update:
    """Has the model choose what one phrase means, and parses the question again."""
    gap = state.reading.open_gap if state.reading else None
    assert state.reading and gap
    view, text = (await in_thread(open_workspace, state)).view, state.reading.text
    try:
        chosen = [
            *state.reading.gaps,
            await model_assist.choose(gap, text, view, await consult(state, context)),
        ]
    except ModelError as error:
        return await _without_model(error, context)
    reading = await in_thread(_read, state, text, chosen)
    return {"reading": reading, "examples": await _recalled(state, reading)}


async def _without_model(error: ModelError, context: Context) -> Update:
    await context.note(f"Continuing with the rules alone. {error}")
    return {"no_model": str(error)}


async def define(state: GuidedState, context: Context) -> Update:
    """Answers a question about a term's meaning, or summarises the data."""
    workspace, term = await in_thread(open_workspace, state), state.term or ""
    if term == term_lookup.EVERYTHING:
        text, questions = await in_thread(exploration.summary, workspace)
        doubts = [doubt for table in workspace.dataset.profile.tables for doubt in table.doubts]
        notes = [*state.notes, *(doubt.message for doubt in doubts)]
        return {"answer": text, "suggestions": questions, "notes": notes}
    quotes = await term_lookup.quotes(term, context)
    return {"answer": term_lookup.explain(term, workspace, quotes, is_chinese(state.question))}


def explain_change(state: GuidedState) -> Update:
    """Breaks a change down by group, for a "why" question."""
    found = breakdown.explain(state, open_workspace(state))
    return {**_with_file_doubts(found[0], state), "account": found[1]} if found else {}


async def query(state: GuidedState) -> Update:
    """Runs the query subgraph."""
    shared = state.model_dump(
        mode="json", include=set(ReadState.model_fields) - {"trail"}, round_trip=True
    )
    found = await query_agent.within({**shared, "task": state.question})
    update = await in_thread(_with_file_doubts, found.drafts, state)
    return {**update, "no_model": found.no_model}


def _with_file_doubts(drafts: list[Attempt], state: GuidedState) -> Update:
    best = best_attempt(drafts)
    dataset, words = open_workspace(state).dataset, state.reading.text if state.reading else ""
    doubts = file_doubts.affecting(best.sql, dataset, state, words) if best and best.sql else []
    return {"drafts": drafts, "file_doubts": doubts}


async def answer(state: GuidedState, context: Context) -> Update:
    """Words the answer, with its doubts and notes, and adds the turn to the history."""
    workspace = await in_thread(open_workspace, state)
    if state.best:
        return await in_thread(answer_text.answered, state, workspace)
    if lack := state.lacking:
        view, helper = workspace.view, await consult(state, context)
        titles = {view.title(field): field.label for field in view.fields.values()}
        nearest = await helper.similarities(lack.partition('"')[2] or lack, titles)
        return answer_text.unanswered(
            state, "lack", lack, ", ".join(list(nearest)[:_MAX_NEAREST_COLUMNS])
        )
    if complaints := [draft.complaint for draft in state.drafts if draft.result]:
        return answer_text.unanswered(state, "withheld", complaints[0])
    raise QueryError(f"No query could be run. {state.drafts[-1].complaint}")
