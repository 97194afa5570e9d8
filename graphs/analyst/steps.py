"""The analyst's actions."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from scoregraph.core.bridge import blocking, in_thread
from scoregraph.core.context import Context
from scoregraph.core.errors import describe
from scoregraph.core.state import plain
from scoregraph.graphs.analyst import corrections, knowledge, plotting, wording
from scoregraph.graphs.analyst.evidence import is_confirmed, rival_of
from scoregraph.graphs.analyst.query import querying
from scoregraph.graphs.analyst.query.checks import is_empty, loose_ends
from scoregraph.graphs.analyst.question.asked import read_question
from scoregraph.graphs.analyst.question.chinese import is_chinese
from scoregraph.graphs.analyst.state import Analysis, Inquiry, Turn
from scoregraph.graphs.analyst.workspace import open_workspace
from scoregraph.tools.data import charts
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.safety import parse_select

Update = dict[str, Any]

_REMEMBERED_TURNS = 5


def profile(state: Analysis) -> Update:
    return {"profile": open_workspace(state).dataset.profile}


async def understand(state: Analysis, context: Context) -> Update:
    workspace = await in_thread(open_workspace, state)
    if term := knowledge.term_asked(state.question, workspace.view):
        return {"term": term}
    term = knowledge.bare_term(state.question, workspace.view)
    if term and await knowledge.quotes(term, context):
        return {"term": term}
    reading = await in_thread(read_question, state, workspace)
    small = await context.strong_model.is_small()
    examples = await corrections.recall(context, state, reading, workspace.view.profile.dialect)
    # A strong model, or the user, may see a column's meaning where the rules could not.
    lack = reading.missing if small and not any(e.fits for e in examples) else None
    return {"reading": reading, "small_model": small, "examples": examples, "lack": lack}


async def define(state: Analysis, context: Context) -> Update:
    view, term = (await in_thread(open_workspace, state)).view, state.term or ""
    quotes = await knowledge.quotes(term, context)
    return {"answer": knowledge.explain(term, view, quotes, is_chinese(state.question))}


async def query(state: Analysis) -> Update:
    shared = plain(state, set(Inquiry.model_fields) - {"trail"})
    found = await querying.within({**shared, "task": state.question})
    lack = found.lack or next((draft.lack for draft in found.drafts if draft.lack), None)
    return {"drafts": found.drafts, "lack": lack}


def chart(state: Analysis, context: Context) -> Update:
    draft = state.best
    assert draft and draft.sql and state.profile
    whole = state.reading.text if state.reading and state.history else ""  # of a follow-up
    title = max(state.question, whole, key=len)
    kind = state.chart_kind or plotting.asked_kind(state.question)
    try:
        spec = plotting.plan(draft, parse_select(draft.sql, state.profile.dialect), title, kind)
    except ValidationError as error:
        return {"notes": [f"No chart was drawn. {describe(error).removeprefix('Value error, ')}."]}
    if not spec:
        asked = kind or state.chart_path
        return {
            "notes": ["No chart was drawn, as the result has no figures to compare."]
            if asked
            else []
        }
    path = Path(state.chart_path or context.settings.home / "charts" / f"{context._file_name}.png")
    notes = []
    try:
        if not charts.draw(spec, path):
            notes = ["No font here has all of the chart's characters. An SVG uses its viewer's."]
            if not state.chart_path:
                path.unlink()
                charts.draw(spec, path := path.with_suffix(".svg"))
    except OSError as error:
        return {"notes": [f"The chart could not be saved. {describe(error)}"]}
    if not state.chart_path:
        blocking(context._scope.keep("chart", path))
    return {"chart": str(path), "notes": notes}


def answer(state: Analysis) -> Update:
    reading, draft, view = state.reading, state.best, open_workspace(state).view
    assert reading
    if state.lack:
        return {"answer": wording.lack(state.lack, reading.language, view)}
    if not draft or not draft.sql:
        raise QueryError(
            f"The model wrote no query that could be run. {state.drafts[-1].complaint}"
        )
    parsed = parse_select(draft.sql, view.profile.dialect)
    doubts, notes = wording.caveats(draft, parsed, reading, view)
    if draft.by == "recall":
        notes.append("The query follows a correction that was saved for this source.")
    elif state.small_model and reading.unknown and not is_confirmed(state.drafts):
        doubts.append(f"nothing in the data matches {', '.join(map(repr, reading.unknown))}")
    if state.small_model and draft.by != "recall" and not draft.problems:
        doubts += loose_ends(parsed, reading, view)
    other = ""
    if (rival := rival_of(state.drafts)) and rival.sql:
        doubts.append("the question can be read in two ways")
        other = wording.other(rival, parse_select(rival.sql, view.profile.dialect), reading)
    turn = Turn(question=state.question, alone=reading.text, periods=reading.periods, sql=draft.sql)
    return {
        "answer": wording.answer(draft, parsed, reading, doubts) + other,
        "doubts": doubts,
        "notes": [*notes, *state.notes],
        "history": [*state.history, turn][-_REMEMBERED_TURNS:],
    }


def report_error(state: Analysis) -> Update:
    failure = state.trail.failure
    return {"answer": f"No answer. {failure.message if failure else ''}"}


def output(state: Analysis) -> Update:
    draft = state.best
    result = draft.result if draft and draft.result and not is_empty(draft.result) else None
    rival = rival_of(state.drafts) if draft else None
    other = {"sql": rival.sql, **rival.result.model_dump()} if rival and rival.result else None
    return {
        "answer": state.answer,
        "sql": draft.sql if draft else None,
        "columns": draft.result.columns if draft and draft.result else [],
        "rows": result.rows if result else [],
        "truncated": bool(result and result.truncated),
        "chart": state.chart,
        "uncertain": bool(state.doubts),
        "other_reading": other,
        "notes": state.notes,
    }
