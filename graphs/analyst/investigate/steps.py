"""The steps of an investigation."""

import itertools
import json
from typing import Any

from pydantic import ValidationError

from scoregraph import Context, Guard, InputError, Tool, ToolResult, in_thread
from scoregraph.graphs.analyst.catalogue import open_catalogue
from scoregraph.graphs.analyst.catalogue.privacy import privacy_for
from scoregraph.graphs.analyst.catalogue.question import Example
from scoregraph.graphs.analyst.catalogue.words import folded
from scoregraph.graphs.analyst.investigate import briefing, conclusion, teaching, tools, turns
from scoregraph.graphs.analyst.investigate.state import Call, Draft, InvestigationState
from scoregraph.graphs.analyst.investigate.tools import Desk
from scoregraph.graphs.analyst.present import figures
from scoregraph.graphs.analyst.present.state import ChartRequest, Evidence
from scoregraph.graphs.common import replies
from scoregraph.prompts import Message
from scoregraph.text import PLACEHOLDER, Placeholders, describe

Update = dict[str, Any]

_GUARD = Guard(result_characters=10_000_000)  # the tools cut their own results
_MAX_EXAMPLES = 10
_ENDINGS = {each.name for each in tools.ENDINGS}
_LAST_TURN = "This is your last turn. Answer now with what you have, and say what is left open."


def _desk(state: InvestigationState, context: Context) -> Desk:
    catalogue = open_catalogue(state)
    privacy = privacy_for(context.strong_model, catalogue.dataset, state, context)
    return Desk(state, catalogue, privacy, Placeholders(state.placeholders))


async def brief(state: InvestigationState, context: Context) -> Update:
    """Writes what the model is told, and picks its tools. A saved query for the question runs."""
    desk, allowed = await in_thread(_desk, state, context), context.settings.analyst.turns
    profile = desk.catalogue.view.profile
    state.examples = state.examples or [
        Example(
            question=saved.term,
            sql=saved.meaning,
            fits=saved.is_repeatable and folded(saved.term) == folded(state.question),
        )
        for saved in teaching.nearest_first(state)
    ]
    if own := next((example for example in state.examples if example.fits), None):
        call = Call(id="saved", name=tools.run_sql.name, arguments={"sql": own.sql})
        return {"calls": [call], "is_settled": True, "examples": [own]}
    state.examples = state.examples[:_MAX_EXAMPLES]
    offered: list[Tool] = [tools.run_sql, tools.column_values, tools.describe_table]
    offered += [tools.left_out_rows] * any(table.left_out for table in profile.tables)
    offered += [tools.search_documents] * bool(
        context.is_stored and await context.memory.has_any(["document"])
    )
    offered += [] if desk.privacy.schema_only else tools.STATISTICS
    offered += [tools.draw_chart, *tools.ENDINGS]
    if turns.size_of(offered) > (budget := await context.strong_model.budget()) // 2:
        offered = [tools.run_sql, tools.describe_table]
    room = (budget - turns.size_of(offered)) * 2 // 3
    desk.placeholders.reserve(state.question)
    given = state, desk.catalogue, desk.privacy, desk.placeholders, room, allowed
    opening = await in_thread(briefing.opening, *given)
    offered += [tools.find_tables] * (tools.find_tables.name in opening[0]["content"])
    return {
        "briefing": opening,
        "examples": state.examples,
        "placeholders": desk.placeholders.values,
        "offered": [each.name for each in offered],
        "turns_left": allowed,
        "open_turn": state.as_turn(),
    }


async def think(state: InvestigationState, context: Context) -> Update:
    """Has the model take a turn: some calls, or its answer."""
    offered, exchanges = [tools.BY_NAME[name] for name in state.offered], state.exchanges
    update: Update = {"turns_left": state.turns_left - 1, "exchanges": exchanges}
    if is_last := state.turns_left == 1 and not state.sent_back:
        exchanges.append({"role": "user", "content": _LAST_TURN})
        update["cut_short"] = (
            state.cut_short or "the model reached its limit of turns, and answered with what it had"
        )
    try:
        message, proposed = await turns.take(state, offered, context)
    except replies.UnreadableReply as error:
        exchanges.append({"role": "user", "content": f"Your reply could not be used: {error}"})
        is_again = state.last_error == (problem := f"The model's reply could not be used: {error}")
        return {**update, "last_error": problem, **({"turns_left": 0} if is_again else {})}
    made = [call["function"] for earlier in exchanges for call in earlier.get("tool_calls", ())]
    exchanges.append(message)
    if not proposed:
        return {**update, "draft": Draft(text=message["content"])}
    calls = [
        Call(id=call["id"], name=name, arguments=arguments)
        for call, (name, arguments) in zip(message["tool_calls"], proposed, strict=True)
    ]
    is_repeat = all(call["function"] in made for call in message["tool_calls"])
    if is_repeat and not is_last and not _ENDINGS & {call.name for call in calls}:
        update["turns_left"] = min(state.turns_left - 1, 1)
        update["cut_short"] = "the model repeated itself, and was stopped"
    if len(calls) == 1 and isinstance(draft := _draft(calls[0]), Draft):
        return {**update, "draft": draft}
    return {**update, "calls": calls}


def _draft(call: Call) -> Draft | str | None:
    """Returns the draft that a call holds, or what is wrong with it, or None for another call."""
    if call.name not in _ENDINGS:
        return None
    try:
        given = json.loads(call.arguments) if isinstance(call.arguments, str) else call.arguments
        fields = tools.BY_NAME[call.name].signature.validated(dict(given))
        return Draft.model_validate({**fields, "kind": call.name, "call_id": call.id})
    except (InputError, ValidationError, ValueError, TypeError) as error:
        return f"Error: {describe(error)}"


async def call_tools(state: InvestigationState, context: Context) -> Update:
    """Makes the turn's calls through the guard. A chart waits for the queries before it."""
    desk, texts = await in_thread(_desk, state, context), dict[str, str]()
    allowed = {name: tools.BY_NAME[name] for name in (tools.run_sql.name, *state.offered)}
    made = [call for call in state.calls if call.name not in _ENDINGS]
    others = [call for call in made if call.name != tools.draw_chart.name]
    has_failed = False
    for _, group in itertools.groupby(made, key=others.__contains__):
        batch = list(group)
        for call, result in zip(batch, await _run(batch, allowed, desk), strict=True):
            texts[call.id] = await in_thread(_take_in, call, result, desk)
            has_failed |= bool(result.error)
    for call in state.calls:
        if isinstance(draft := _draft(call), str):
            texts[call.id] = draft
        elif draft and (others or has_failed or state.draft):
            texts[call.id] = "Not sent. Read the other calls' results, and then answer."
        elif draft:
            state.draft = draft
    told = [_result(call.id, texts[call.id]) for call in state.calls if call.id in texts]
    state.placeholders = desk.placeholders.values
    kept = ("results", "placeholders", "draft", "chart_request", "chart_error", "last_error")
    return {
        **{name: getattr(state, name) for name in kept},
        "exchanges": [*state.exchanges, *told],
        "calls": [],
        "open_turn": state.as_turn(),
    }


async def _run(calls: list[Call], allowed: dict[str, Tool], desk: Desk) -> list[ToolResult]:
    with tools.working_at(desk):
        pairs, ids = [(c.name, c.arguments) for c in calls], [c.id for c in calls]
        return await _GUARD.call_all(pairs, ids=ids, tools=allowed, shortened=True)


def _take_in(call: Call, result: ToolResult, desk: Desk) -> str:
    """Adds a call's outcome to the desk's state, and returns what the model is told of it."""
    state, privacy, placeholders = desk.state, desk.privacy, desk.placeholders
    written = str(result.arguments.get("sql", "")) if isinstance(result.arguments, dict) else ""
    if result.error:
        message = result.error.message
        setattr(
            state, "chart_error" if call.name == tools.draw_chart.name else "last_error", message
        )
        if written:
            message = placeholders.hide(message, lambda text: privacy.find_in_error(text, written))
        return f"Error: {placeholders.hide(message, privacy.find)}"
    if call.name == tools.draw_chart.name:
        state.chart_request, state.chart_error = ChartRequest(**result.value), None
        return "The chart will be shown with your answer."
    if isinstance(result.value, str):
        return placeholders.hide(result.value, privacy.find)
    number = max((each.number for each in state.evidence), default=0) + 1
    written = written or json.dumps(result.arguments, ensure_ascii=False)
    found = Evidence(**result.value, number=number, tool=call.name, written=written)
    state.results.append(found)
    return briefing.shown(found, privacy, placeholders)


def _result(call_id: str | None, text: str) -> Message:
    if call_id is None:
        return {"role": "user", "content": text}
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def check_figures(state: InvestigationState, context: Context) -> Update:
    """Looks for each figure of the draft in the results. A draft that fails is sent back once."""
    desk, draft = _desk(state, context), state.draft
    assert draft
    text = "\n".join([draft.text, draft.no_chart or "", *draft.meanings])
    seen = [briefing.masked(each, desk.privacy, desk.placeholders) for each in state.evidence]
    wrong = figures.check(text, seen, briefing.quotable(state, desk.catalogue, text)).unsupported
    wrong += [name for name in PLACEHOLDER.findall(text) if name not in desk.placeholders.values]
    if not wrong:
        return {"is_settled": True}
    wrong = list(dict.fromkeys(wrong))
    context.note(f"No result supports {len(wrong)} of the answer's figures.")
    if state.sent_back:
        return {"draft": None, "is_settled": True}
    complaint = (
        f"Not sent. These are in no result, or belong to another row: {'; '.join(wrong)}. Compute "
        "them with a query, or leave them out, and answer again. If any figure fails then, your "
        "text is dropped."
    )
    return {
        "draft": None,
        "sent_back": wrong,
        "turns_left": max(state.turns_left, 1),
        "exchanges": [*state.exchanges, _result(draft.call_id, complaint)],
    }


def conclude(state: InvestigationState, context: Context) -> Update:
    """Puts the answer together: its text, its table, its doubts and its chart."""
    return conclusion.conclude(_desk(state, context))
