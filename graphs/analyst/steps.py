"""The analyst's steps."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from scoregraph import Context, InputError, ModelError, blocking
from scoregraph.graphs.analyst.catalogue import definitions, file_doubts
from scoregraph.graphs.analyst.catalogue.chinese import is_chinese
from scoregraph.graphs.analyst.catalogue.words import folded
from scoregraph.graphs.analyst.guided import (
    answer_text,
    corrections,
    exploration,
    model_assist,
    plotting,
    term_lookup,
    uncertainty,
)
from scoregraph.graphs.analyst.guided.attempts import Attempt, alternative_attempt, best_attempt
from scoregraph.graphs.analyst.guided.english.reading import Gap, Reading
from scoregraph.graphs.analyst.guided.query import query_agent
from scoregraph.graphs.analyst.guided.workspace import open_workspace
from scoregraph.graphs.analyst.state import AnalystState, QuestionState, Turn
from scoregraph.graphs.common.file_names import named_files, without_files
from scoregraph.graphs.common.internals import describe, dump_state, in_thread, runtime_of
from scoregraph.tools.data import charts
from scoregraph.tools.data.dataset import locate
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import flags

Update = dict[str, Any]

_MAX_HISTORY, _MAX_NEAREST_COLUMNS = 5, 5


async def profile(state: AnalystState, context: Context) -> Update:
    """Profiles the sources, and loads the choices and definitions that were saved for them."""
    given = {} if state.sources else await in_thread(_from_chat, state)
    state = state.model_copy(update=given)
    database, tenant, notes = runtime_of(context).database, context.tenant, []
    found = (await in_thread(open_workspace, state)).dataset.profile
    settled = {c.settled_by for table in found.tables for c in table.columns if c.settled_by}
    if database and settled:
        stated = state.options.model_dump(include=settled)
        await file_doubts.remember(database, tenant, state.sources, stated)
    if (
        database
        and file_doubts.has_choices(found)
        and (saved := await file_doubts.recall(database, tenant, state.sources, state.options))
    ):
        state.options = state.options.updated(saved)
        notes.append(f"As chosen earlier for this file, it was read with {flags(saved)}.")
        found = (await in_thread(open_workspace, state)).dataset.profile
    if restored := file_doubts.rows_asked_for(state.question, found):
        state.options = state.options.updated({"keep_rows": list(restored)})
        found = (await in_thread(open_workspace, state)).dataset.profile
    update = given | {"profile": found, "options": state.options}
    update["restored"] = list(restored.values())
    if not database:
        return update
    meanings, expired = await definitions.recall(database, tenant, state, found)
    notes += [
        f'The definition of "{term}" has lapsed, as the columns have changed.'
        for term in expired
        if term.lower() in state.question.lower()
    ]
    return {**update, "definitions": meanings, "notes": notes}


def _from_chat(state: AnalystState) -> Update:
    """Returns the files that the user named last, and the question without them."""
    named = (named_files(m["content"]) for m in reversed(state.messages) if m["role"] == "user")
    if not (files := next(filter(None, named), None)):
        raise InputError('Name a data file in your message, as in "How many rows in sales.csv?"')
    if not any(map(str.isalnum, question := without_files(state.question))):
        raise InputError(f"What would you like to know about {files[0]}?")
    return {"sources": list(map(locate, files)), "question": question}


async def understand(state: AnalystState, context: Context) -> Update:
    """Parses the question by rules, and looks up saved corrections for it."""
    workspace = await in_thread(open_workspace, state)
    if term := await term_lookup.term_asked(state.question, workspace, context):
        return {"term": term}
    english = await in_thread(workspace.reader.in_english, state.question)
    reading = await in_thread(_read, state, english)
    examples = []
    if database := runtime_of(context).database:
        examples = await corrections.recall(
            database, context.tenant, state, reading.text, workspace
        )
    return {
        "reading": reading,
        "examples": examples,
        "small_model": await context.strong_model.is_small(),
    }


def _read(state: AnalystState, text: str, chosen: list[Gap] | None = None) -> Reading:
    reader = open_workspace(state).reader
    if state.history and chosen is None:
        text = reader.make_standalone(state.question, text, state.history[-1].full_question)
    reading = reader.read(text, chosen or ()).reading
    reading.language = "zh" if is_chinese(state.question) else "en"
    return reading


async def translate(state: AnalystState, context: Context) -> Update:
    """Has the model translate the question, and keeps the reading with fewer unresolved words."""
    assert state.reading
    try:
        english = await model_assist.translate(state.question, context)
    except ModelError as error:
        return await _without_model(error, context)
    readings = (await in_thread(_read, state, english), state.reading)
    return {
        "reading": min(
            readings, key=lambda r: (not r.text, len(folded(" ".join(r.unknown))) + len(r.unplaced))
        )
    }


async def link_phrase(state: AnalystState, context: Context) -> Update:
    """Has the model choose what one phrase means, and parses the question again."""
    gap = state.reading.open_gap if state.reading else None
    assert state.reading and gap
    view, text = (await in_thread(open_workspace, state)).view, state.reading.text
    try:
        chosen = [*state.reading.gaps, await model_assist.choose(gap, text, view, context)]
    except ModelError as error:
        return await _without_model(error, context)
    return {"reading": await in_thread(_read, state, text, chosen)}


async def _without_model(error: ModelError, context: Context) -> Update:
    await context.note(f"Continuing with the rules alone. {error}")
    return {"no_model": str(error)}


async def define(state: AnalystState, context: Context) -> Update:
    """Answers a question about a term's meaning, or summarises the data."""
    workspace, term = await in_thread(open_workspace, state), state.term or ""
    if term == term_lookup.EVERYTHING:
        text, questions = await in_thread(exploration.summary, workspace)
        doubts = [doubt for table in workspace.dataset.profile.tables for doubt in table.doubts]
        notes = [*state.notes, *(doubt.message for doubt in doubts)]
        return {"answer": text, "suggestions": questions, "notes": notes}
    quotes = await term_lookup.quotes(term, context)
    return {"answer": term_lookup.explain(term, workspace, quotes, is_chinese(state.question))}


def explain_change(state: AnalystState) -> Update:
    """Breaks a change down by group, for a "why" question."""
    found = exploration.break_down(state, open_workspace(state))
    return {**_with_file_doubts([found[0]], state), "account": found[1]} if found else {}


async def query(state: AnalystState) -> Update:
    """Runs the query subgraph."""
    shared = dump_state(state, set(QuestionState.model_fields) - {"trail"})
    found = await query_agent.within({**shared, "task": state.question})
    return {**await in_thread(_with_file_doubts, found.drafts, state), "lack": found.lack}


def _with_file_doubts(drafts: list[Attempt], state: AnalystState) -> Update:
    best = best_attempt(drafts)
    doubts = file_doubts.affecting(best, open_workspace(state).dataset, state) if best else []
    return {"drafts": drafts, "file_doubts": doubts}


def chart(state: AnalystState, context: Context) -> Update:
    """Draws a chart of the best result, or notes why it could not."""
    assert state.best
    standalone = (
        state.reading.text if state.reading and state.history else ""
    )  # a follow-up's rewrite
    kind = state.chart_kind or plotting.requested_kind(state.question)

    def with_note(note: str) -> Update:
        return {"notes": [*state.notes, note]}

    try:
        spec = plotting.choose_chart(state.best, max(state.question, standalone, key=len), kind)
    except ValidationError as error:
        return with_note(f"No chart was drawn. {describe(error).removeprefix('Value error, ')}.")
    if not spec:
        asked = kind or state.chart_path
        return (
            with_note("No chart was drawn, as the result has no figures to compare.")
            if asked
            else {}
        )
    path = Path(
        state.chart_path
        or context.settings.home / "charts" / f"{runtime_of(context).file_name}.png"
    )
    update: Update = {}
    try:
        if not charts.draw(spec, path):
            update = with_note(
                "No font here has all of the chart's characters. An SVG uses its viewer's."
            )
            if not state.chart_path:
                path.unlink()
                charts.draw(spec, path := path.with_suffix(".svg"))
    except OSError as error:
        return with_note(f"The chart could not be saved. {describe(error)}")
    if not state.chart_path:
        blocking(runtime_of(context).keep_file("chart", path))
    return {**update, "chart": str(path)}


async def answer(state: AnalystState, context: Context) -> Update:
    """Words the answer, with its doubts and notes, and adds the turn to the history."""
    if state.refusal:
        raise InputError(state.refusal.message)
    workspace = await in_thread(open_workspace, state)
    reading, draft, view = state.reading, state.best, workspace.view
    assert reading
    language, notes = reading.language, [*state.notes, *uncertainty.notes(state)]
    if not draft:
        if lack := state.lacking:
            titles = {view.title(field): field.label for field in view.fields.values()}
            nearest = list(
                await model_assist.similarities(lack.partition('"')[2] or lack, titles, context)
            )
            text = answer_text.render(
                "lack", language, lack, ", ".join(nearest[:_MAX_NEAREST_COLUMNS])
            )
        elif complaints := [d.complaint for d in state.drafts if d.result]:
            text = answer_text.render("withheld", language, complaints[0])
        else:
            raise QueryError(f"No query could be run. {state.drafts[-1].complaint}")
        return {"answer": text, "notes": notes}
    parsed = await in_thread(workspace.parse, state)
    doubts, data_notes = await in_thread(answer_text.caveats, draft, parsed, view)
    doubts = [*uncertainty.doubts(state), *doubts, *uncertainty.about_file(state)]
    text = answer_text.answer(draft, reading, doubts, state.account)
    if alternative := alternative_attempt(state.drafts):
        text += "\n" + answer_text.render(
            "other", language, answer_text.answer(alternative, reading, [])
        )
    assert draft.sql
    turn = Turn(question=state.question, alone=reading.text, periods=reading.periods, sql=draft.sql)
    return {
        "answer": text,
        "doubts": doubts,
        "notes": [*data_notes, *notes],
        "history": [*state.history, turn][-_MAX_HISTORY:],
    }


def report_error(state: AnalystState) -> Update:
    failure = state.trail.failure
    return {"answer": f"No answer. {failure.message if failure else ''}"}


def output(state: AnalystState) -> Update:
    """Builds the run's output from its final state."""
    draft = state.best
    result = draft.result if draft else None
    alternative = alternative_attempt(state.drafts) if draft else None
    columns, choices = result.columns if result else [], file_doubts.as_choices(state.file_doubts)
    return {
        "answer": state.answer,
        "sql": draft.sql if draft else None,
        "columns": columns,
        "units": [*(draft.units if draft else []), *[""] * len(columns)][: len(columns)],
        "rows": result.rows if result and draft and draft.has_rows else [],
        "truncated": bool(result and result.truncated),
        "chart": state.chart,
        "uncertain": bool(state.doubts),
        "other_reading": {"sql": alternative.sql, **alternative.result.model_dump()}
        if alternative and alternative.result
        else None,
        "question": None if choices else uncertainty.clarifying_question(state),
        "choices": choices,
        "suggestions": state.suggestions,
        "notes": state.notes,
    }
