"""The analyst's actions."""

import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from scoregraph.core.bridge import in_thread
from scoregraph.core.context import Context
from scoregraph.core.errors import describe
from scoregraph.graphs.analyst import knowledge, plotting, wording
from scoregraph.graphs.analyst.query import checking, writing
from scoregraph.graphs.analyst.query.checks import is_empty
from scoregraph.graphs.analyst.question.asked import read_question
from scoregraph.graphs.analyst.question.chinese import is_chinese
from scoregraph.graphs.analyst.state import Analysis, Draft, Route, Turn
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
    reading = await in_thread(read_question, state, workspace)
    small = await context.strong_model.is_small()
    # A strong model may see a column's meaning where the rules could not.
    return {"reading": reading, "small_model": small, "lack": reading.missing if small else None}


def define(state: Analysis) -> Update:
    view = open_workspace(state).view
    return {"answer": knowledge.explain(state.term or "", view, is_chinese(state.question))}


async def write_guided(state: Analysis, context: Context) -> Update:
    return await _write("guided", state, context)


async def write_flat(state: Analysis, context: Context) -> Update:
    return await _write("flat", state, context)


async def write_direct(state: Analysis, context: Context) -> Update:
    return await _write("direct", state, context)


async def _write(route: Route, state: Analysis, context: Context) -> Update:
    assert state.reading
    view = (await in_thread(open_workspace, state)).view
    if not state.small_model:
        reply = await writing.write_direct(context, state, state.reading, view)
        if reply.missing and not reply.sql:
            return {"lack": reply.missing.rstrip(".")[:300]}
        sql = reply.sql or ""
    elif route == "direct":
        sql = await writing.write_plain(context, state.reading, view)
    else:
        sql = await writing.write_flat(context, state.reading, view, guided=route == "guided")
    return {"drafts": [*state.drafts, Draft(route=route, written=sql)]}


def check(state: Analysis) -> Update:
    assert state.reading
    lack = checking.check_draft(state.drafts[-1], state, state.reading, open_workspace(state))
    return {"drafts": state.drafts, "lack": lack}


def chart(state: Analysis, context: Context) -> Update:
    draft = state.best
    assert draft and draft.sql and state.profile
    kind = state.chart_kind or plotting.asked_kind(state.question)
    try:
        spec = plotting.plan(
            draft, parse_select(draft.sql, state.profile.dialect), state.question, kind
        )
    except ValidationError as error:
        return {"notes": [f"No chart was drawn. {describe(error).removeprefix('Value error, ')}."]}
    if not spec:
        asked = kind or state.chart_path
        return {
            "notes": ["No chart was drawn, as the result has no figures to compare."]
            if asked
            else []
        }
    name = re.sub(r"[^\w-]", lambda sign: f"%{ord(sign[0]):x}", context.run_id)[:200]
    path = Path(state.chart_path or context.settings.home / "charts" / f"{name}.png")
    notes = []
    try:
        if not charts.draw(spec, path):
            notes = ["No font here has all of the chart's characters. An SVG uses its viewer's."]
            if not state.chart_path:
                path.unlink()
                charts.draw(spec, path := path.with_suffix(".svg"))
    except OSError as error:
        return {"notes": [f"The chart could not be saved. {describe(error)}"]}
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
    query = parse_select(draft.sql, view.profile.dialect)
    doubts, notes = wording.caveats(draft, query, reading, view)
    if state.small_model and reading.unknown and state.support(draft) < 2:
        doubts.append(f"nothing in the data matches {', '.join(map(repr, reading.unknown))}")
    turn = Turn(question=state.question, alone=reading.text, periods=reading.periods, sql=draft.sql)
    return {
        "answer": wording.answer(draft, query, reading, doubts),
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
    return {
        "answer": state.answer,
        "sql": draft.sql if draft else None,
        "columns": draft.result.columns if draft and draft.result else [],
        "rows": result.rows if result else [],
        "truncated": bool(result and result.truncated),
        "chart": state.chart,
        "uncertain": bool(state.doubts),
        "notes": state.notes,
    }
