"""Ends an investigation with the model's checked text or, failing that, with code's own."""

from typing import Any

from scoregraph.graphs.analyst.catalogue import file_doubts
from scoregraph.graphs.analyst.catalogue.chinese import is_chinese
from scoregraph.graphs.analyst.investigate import briefing, queries, teaching
from scoregraph.graphs.analyst.investigate.state import Draft
from scoregraph.graphs.analyst.investigate.tools import Desk, column_values
from scoregraph.graphs.analyst.present import caveats, figures, plotting, wording
from scoregraph.graphs.analyst.present.state import MAX_HISTORY, QUERY, Evidence
from scoregraph.tools.data.engine import QueryError


def conclude(desk: Desk) -> dict[str, Any]:
    """Returns the state's update. Raises QueryError if there is neither a text nor a result."""
    state, catalogue, draft = desk.state, desk.catalogue, desk.state.draft
    language = "zh" if is_chinese(state.question) else "en"
    notes, doubts = state.notes, [state.cut_short] if state.cut_short else []
    text = desk.placeholders.reveal(draft.text.strip(), _written) if draft else ""
    verdict = figures.check(text, state.evidence, briefing.quotable(state, catalogue, text))
    cited = {number for figure in verdict.figures for number in figure.queries}
    main = _main_result(desk, cited)
    if not draft:
        if not main:
            cause = state.last_error or "The model's answer had figures that it never computed."
            raise QueryError(f"No query could be run. {cause}")
        text = wording.sentence(wording.describe(main, language), language)
        verdict, cited = figures.check(text, [main]), {main.number}
        if state.sent_back:
            notes.append(
                "The model's text had a figure that no result supports, so code worded the rows."
            )
    used = [r for r in state.evidence if r.sql and (r.number in cited or r is main)]
    if verdict.compares_partial and all(result.partial_rows for result in used):
        doubts.append("it compares a period that the data covers only in part with a whole one")
    unsettled = [
        doubt
        for sql in dict.fromkeys(result.sql for result in used)
        for doubt in file_doubts.affecting(sql, catalogue.dataset, state)
    ]
    if refusal := next((doubt for doubt in unsettled if doubt.blocks), None):
        return {"file_doubts": [refusal]}
    whole = main and queries.in_full(main, catalogue)
    for result in used:
        own_doubts, own_notes = caveats.about_data(
            whole if whole and result is main else result, catalogue
        )
        doubts += [*result.flaws, *own_doubts]
        notes += own_notes
    doubts += [doubt.message for doubt in unsettled]
    followed, missed = teaching.account(state, catalogue, [result.sql for result in used])
    doubts += [*missed, *state.lapsed_in(state.question)]
    said = draft.text if draft else ""
    turn = state.as_turn(said).model_copy(update={"sql": main.sql if main else ""})
    turn.correction = teaching.correction_followed(state, catalogue)
    earlier = [
        r for r in state.evidence if r not in state.results and (r.number in cited or r is main)
    ]
    chart, chart_notes = _chart(desk, whole)
    return {
        **caveats.compose(text, verdict.figures, doubts, language, followed=followed),
        "results": [whole if r is main else r for r in (*earlier, *state.results)],
        "main": main and main.number,
        "notes": list(dict.fromkeys([*notes, *chart_notes])),
        "file_doubts": unsettled,
        "clarification": _clarification(draft, text, desk) if draft else None,
        "chart_request": chart,
        "history": [*state.history, turn][-MAX_HISTORY:],
        "open_turn": None,
    }


def _written(value: Any) -> str:
    return wording.number(value) if isinstance(value, float) else str(value)


def _main_result(desk: Desk, cited: set[int]) -> Evidence | None:
    """The result that the model names, or else its last, or else an earlier one that it quotes."""
    state, draft = desk.state, desk.state.draft
    if draft and draft.kind != "answer":
        return None
    named = [state.result(draft.result)] if draft else []
    own = sorted(state.results, key=lambda r: (r.tool == column_values.name, -r.number))
    found = (*named, *own, *map(state.result, sorted(cited, reverse=True)))
    return next((result for result in found if result and result.sql), None)


def _chart(desk: Desk, main: Evidence | None) -> tuple[Any, list[str]]:
    state = desk.state
    reason = (state.draft and state.draft.no_chart) or state.chart_error
    if state.chart_request and not state.chart_error:
        return state.chart_request, []
    if reason:
        return None, [f"No chart was drawn. {desk.placeholders.reveal(reason)}"]
    # Only a plain question gets a chart by default. After more work, the model knows what to show.
    is_plain = main and [(r.number, r.tool) for r in state.results] == [(main.number, QUERY)]
    if not main or not (is_plain or state.chart_path or state.chart_kind):
        return None, []
    return plotting.by_shape(main, state.question, state.chart_kind, bool(state.chart_path))


def _clarification(draft: Draft, text: str, desk: Desk) -> dict[str, Any] | None:
    if draft.kind != "ask_back":
        return None
    phrase = desk.placeholders.reveal(draft.phrase)
    meanings = map(desk.placeholders.reveal, draft.meanings)
    options = [
        {"meaning": meaning, "probability": None, "correction": f"{phrase} means {meaning}"}
        for meaning in meanings
    ]
    return {"text": text, "phrase": phrase, "options": options}
