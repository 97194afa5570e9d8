"""Builds the answer. No model is involved, so every figure in it comes from the result."""

from collections.abc import Iterator
from typing import Any

from scoregraph.graphs.analyst.catalogue.algebra import Field, Lookup, Plan, find
from scoregraph.graphs.analyst.guided import uncertainty
from scoregraph.graphs.analyst.guided.attempts import Attempt, readings
from scoregraph.graphs.analyst.guided.chart_words import ROW_CHARTS, asks_for_chart, requested_kind
from scoregraph.graphs.analyst.guided.messages import render, translated
from scoregraph.graphs.analyst.guided.plan.labels import title
from scoregraph.graphs.analyst.guided.state import GuidedState
from scoregraph.graphs.analyst.guided.workspace import Workspace
from scoregraph.graphs.analyst.present import caveats, figures, plotting, wording
from scoregraph.graphs.analyst.present.state import MAX_HISTORY, Evidence, Figure, Turn

Update = dict[str, Any]


def unanswered(state: GuidedState, template: str, *parts: str) -> Update:
    assert state.reading
    text = render(template, state.reading.language, *parts)
    return {
        **caveats.compose(text, [], [], state.reading.language),
        "notes": [*state.notes, *uncertainty.notes(state)],
        "clarification": uncertainty.clarifying_question(state, []),
        "history": _with_turn(state, ""),
    }


def answered(state: GuidedState, workspace: Workspace) -> Update:
    """Returns the answer with its results, doubts, notes and chart. Blocking."""
    reading, draft = state.reading, state.best
    assert reading and draft and draft.sql
    language, offered = reading.language, readings(state.drafts)
    behind = [*offered, *(d for d in state.drafts if d.supports and d.by == draft.by)]
    results = [_evidence(attempt, number) for number, attempt in enumerate(behind, 1)]
    data_doubts, notes = caveats.about_data(results[0], workspace)
    doubts = [*uncertainty.doubts(state), *data_doubts, *uncertainty.about_file(state)]
    text, method = state.account, draft.method
    if len(offered) > 1:
        parts = [
            render("reading", language, str(n), d.method, in_words(d, language))
            for n, d in enumerate(offered, 1)
        ]
        text, method = "\n".join([render("choose", language), *parts]), ""
    text = text or " ".join(in_words(d, language) for d in behind if d is draft or d.has_rows)
    if state.whole_question:
        method = f"{render('whole', language, state.whole_question.rstrip('.?'))} {method}".strip()
    found = _figures_in(text, behind, language)
    if draft.by == "write_guided":
        notes += _formula_notes(workspace.parse(state).plan)
    kind = state.chart_kind or requested_kind(state.question)
    is_asked = bool(state.chart_path) or asks_for_chart(state.question)
    heading = state.whole_question or state.question
    chart, chart_notes = plotting.by_shape(
        _charted(draft, results[0], kind), heading, kind, is_asked
    )
    doubts = [translated(doubt, language) for doubt in doubts]
    return {
        **caveats.compose(text, found, doubts, language, method, uncertainty.followed(state)),
        "results": [results[0], *(result.shortened() for result in results[1:])],
        "main": 1,
        "notes": list(
            dict.fromkeys([*notes, *state.notes, *uncertainty.notes(state), *chart_notes])
        ),
        "clarification": uncertainty.clarifying_question(state, doubts),
        "chart_request": chart,
        "history": _with_turn(state, draft.sql),
    }


def _figures_in(text: str, behind: list[Attempt], language: str) -> list[Figure]:
    ranked = [
        _ranked(d).shortened().model_copy(update={"number": n}) for n, d in enumerate(behind, 1)
    ]
    label = render("reading", language, "\0", "", "").partition("\0")[0]
    return [
        figure
        for figure in figures.check(text, ranked[::-1]).figures
        if not text[: figure.start].endswith(f"\n{label}")  # the reading's own number
    ]


def _formula_notes(plan: Plan) -> Iterator[str]:
    """Says how each derived column of the plan is computed."""
    for field in find(plan, Field, deep=True):
        formula = None if isinstance(field.formula, Lookup) else field.formula
        if formula and any(find(formula, Field)) and field.label.lower() != title(formula):
            yield (f"{field.label} is taken as {title(formula)}.")


def _with_turn(state: GuidedState, sql: str) -> list[Turn]:
    turn = Turn(question=state.question, alone=state.reading.text if state.reading else "", sql=sql)
    if state.best and state.best.by == "recall":
        turn.correction = next(example.question for example in state.examples if example.fits)
    return [*state.history, turn][-MAX_HISTORY:]


def in_words(draft: Attempt, language: str) -> str:
    """Returns the rows as a sentence, with their period and any tie."""
    ranking = ("top" if draft.descending else "bottom") if _is_ranked(draft) else None
    clause = wording.describe(_ranked(draft), language, ranking)
    if draft.change and draft.result and not ranking:
        name, *periods = draft.change
        clause = wording.changes(_evidence(draft), name, periods, language) or clause
    if when := wording.listed([wording.during(p, language) for p in draft.periods], language):
        clause = f"{when}，{clause}" if language == "zh" else f"{when}, {clause}"
    parts = [clause]
    if tied := _ties(draft):
        parts.append(wording.say("tie", language, wording.listed(tied, language)))
    return " ".join([*(wording.sentence(part, language) for part in parts), *draft.notes])


def _evidence(draft: Attempt, number: int = 1) -> Evidence:
    assert draft.result
    count, units = len(draft.result.rows), draft.units[: len(draft.result.columns)]
    return Evidence(
        **dict(draft.result), number=number, sql=draft.sql or "", row_count=count, units=units
    )


def _is_ranked(draft: Attempt) -> bool:
    rows = draft.ranking.rows if draft.ranking and draft.ranked_by != "position" else []
    return bool(rows) and type(rows[0][-1]) in (int, float)


def _ranked(draft: Attempt, runners_up: bool = False) -> Evidence:
    """The result with what it was ranked by as its last column, if it was."""
    result = _evidence(draft)
    if not (draft.ranking and _is_ranked(draft)):
        return result
    rows = draft.ranking.rows[: None if runners_up else len(result.rows)]
    width = len(result.columns)
    kept = [n for n in range(width) if any(row[n] != row[-1] for row in rows)]
    result.columns = [*(result.columns[n] for n in kept), draft.ranked_by]
    result.units = [*map(result.unit, kept), "".join(draft.units[width : width + 1])]
    result.rows = [[*(row[n] for n in kept), row[-1]] for row in rows]
    return result


def _charted(draft: Attempt, result: Evidence, kind: str | None) -> Evidence:
    """A ranking is drawn with its runners-up, as one bar alone shows nothing."""
    if kind in ROW_CHARTS or not _is_ranked(draft):
        return result
    ranked = _ranked(draft, runners_up=len(result.rows) == 1)
    names = [n for n in range(len(ranked.columns) - 1) if not wording.is_figure(ranked, n)][:2] or [
        0
    ]
    rows = [[" ".join(str(row[n]) for n in names), row[-1]] for row in ranked.rows]
    columns, units = [ranked.columns[names[0]], draft.ranked_by], ["", ranked.units[-1]]
    return Evidence(columns=columns, rows=rows, units=units)


def _ties(draft: Attempt) -> list[str]:
    """Rows that the limit cut off, although they rank as high as the last one kept."""
    if not (draft.result and draft.result.rows and draft.ranking):
        return []
    kept = len(draft.result.rows)
    last = draft.ranking.rows[kept - 1]
    tied = [row for row in draft.ranking.rows[kept:] if row[-1] == last[-1] and row != last]
    return list(dict.fromkeys(wording.label(row[0]) for row in tied))
