"""The analyst's first and last steps, which both ways share."""

from typing import Any

from scoregraph import Context, InputError, in_thread
from scoregraph.graphs.analyst.catalogue import definitions, file_doubts, open_catalogue, relevance
from scoregraph.graphs.analyst.catalogue.privacy import check_marked
from scoregraph.graphs.analyst.guided.attempts import readings
from scoregraph.graphs.analyst.present import wording
from scoregraph.graphs.analyst.present.state import Evidence
from scoregraph.graphs.analyst.state import AnalystState
from scoregraph.graphs.common.file_names import named_files, without_files
from scoregraph.tools.data.dataset import locate
from scoregraph.tools.data.profile import flags
from scoregraph.tools.data.store import Store

Update = dict[str, Any]
_QUERY_FIELDS = {"number", "tool", "sql", "method", "columns", "rows", "row_count", "facts"}


async def profile(state: AnalystState, context: Context) -> Update:
    """Profiles the sources, and loads the choices and definitions that were saved for them."""
    given = {} if state.sources else await in_thread(_from_chat, state)
    state = state.model_copy(update=given)
    given |= await in_thread(file_doubts.for_this_version, state, state.named_rows)
    state = state.model_copy(update=given)
    store, notes = Store.of(context), []
    found = (await in_thread(open_catalogue, state)).dataset.profile
    settled = {c.settled_by for table in found.tables for c in table.columns if c.settled_by}
    if store and settled:
        stated = state.options.model_dump(include={*settled, "files"}, exclude_defaults=True)
        await file_doubts.remember(store, state.sources, stated)
    if saved := await file_doubts.apply_saved(store, state):
        notes.append(f"As chosen earlier for this file, it was read with {flags(saved)}.")
        found = (await in_thread(open_catalogue, state)).dataset.profile
    notes += relevance.notes_on_missing(state.question, found)
    check_marked(state.private, found)
    marked = list(dict.fromkeys([*state.marked, *state.private]))
    state.private = marked
    update = given | {"options": state.options, "marked": marked, "notes": [*state.notes, *notes]}
    update |= {"history": state.earlier_turns, "open_turn": None}
    update["small_model"] = (await context.strong_model.profile()).needs_guidance
    if update["small_model"] and (named := relevance.named_and_missing(state.question, found)):
        raise InputError(named[0].message)  # the rules would answer from something else
    return update | await definitions.load(store, state, found)


def _from_chat(state: AnalystState) -> Update:
    """Returns the files that the user named last, and the question without them."""
    named = (named_files(m["content"]) for m in reversed(state.messages) if m["role"] == "user")
    if not (files := next(filter(None, named), None)):
        raise InputError('Name a data file in your message, as in "How many rows in sales.csv?"')
    if not any(map(str.isalnum, question := without_files(state.question))):
        raise InputError(f"What would you like to know about {files[0]}?")
    return {"sources": list(map(locate, files)), "question": question}


def refuse(state: AnalystState) -> None:
    """Fails the run with what must be settled about the file."""
    raise InputError(state.refusal.message if state.refusal else "")


def report_error(state: AnalystState) -> Update:
    failure = state.trail.failure
    return {"answer": f"No answer. {failure.message if failure else ''}"}


def output(state: AnalystState) -> Update:
    """Builds the run's output from its final state."""
    main, answer = state.result(state.main), state.answer
    if state.trail.stopped and not answer and state.results:
        main = state.results[-1]
        words = wording.sentence(wording.describe(main))
        answer = f"{state.trail.stopped} This is the last result, and may not answer it: {words}"
    columns, choices = main.columns if main else [], file_doubts.as_choices(state.file_doubts)
    alternative = next(iter(readings(state.drafts)[1:]), None) if main else None
    return {
        "answer": answer,
        "sql": main.sql if main else None,
        "columns": columns,
        "types": main.types if main else [],
        "units": _units(main) if main else [],
        "rows": main.rows if main and main.has_rows else [],
        "truncated": bool(main and main.truncated),
        "queries": [
            {**result.shortened().model_dump(include=_QUERY_FIELDS), "units": _units(result)}
            for result in state.results
        ],
        "query": main and main.number,
        "figures": state.figures,
        "method": state.method,
        "definitions": state.followed,
        "chart": state.chart,
        "uncertain": bool(state.doubts or state.trail.stopped),
        "doubts": state.doubts,
        "other_reading": {"sql": alternative.sql, **alternative.result.model_dump()}
        if alternative and alternative.result
        else None,
        "question": None if choices else state.clarification,
        "choices": choices,
        "suggestions": state.suggestions,
        "notes": state.notes,
    }


def _units(result: Evidence) -> list[str]:
    return list(map(result.unit, range(len(result.columns))))
