"""Builds an attempt from a plan: its SQL, its description, and its known faults."""

from contextlib import suppress
from dataclasses import replace

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.measures import subject_of, with_measure
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.guided.attempts import Attempt
from scoregraph.graphs.analyst.guided.chart_words import ROW_CHARTS, requested_kind
from scoregraph.graphs.analyst.guided.english import LISTS_ROWS, ROWS_OF, ParsedQuestion
from scoregraph.graphs.analyst.guided.plan import labels, sql
from scoregraph.graphs.analyst.guided.plan.like_for_like import like_for_like
from scoregraph.graphs.analyst.guided.state import ReadState
from scoregraph.graphs.analyst.guided.workspace import Workspace
from scoregraph.tools.data.engine import QueryError


def planned(
    state: ReadState, workspace: Workspace, by: str, measure: a.Term | None = None
) -> Attempt:
    """The attempt for the state's question, with its periods compared like for like. Blocking."""
    parsed = workspace.parse(state)
    plan, notes = like_for_like(
        parsed.plan if measure is None else with_measure(parsed.plan, measure), workspace
    )
    if (state.chart_kind or requested_kind(state.question)) in ROW_CHARTS:
        plan = _as_rows(plan, parsed)
    attempt = attempt_from_plan(replace(parsed, plan=plan), workspace.view, state, by)
    attempt.notes = notes
    attempt.definition = _definition_for(
        attempt.text, measure or subject_of(plan), parsed, workspace
    )
    return attempt


def _definition_for(
    wanted: str, measure: a.Term | None, parsed: ParsedQuestion, workspace: Workspace
) -> str | None:
    """Finds a definition of one unclear phrase with which the rules write this very query."""
    reading, view = parsed.reading, workspace.view
    candidates = [
        (gap.phrase, gap.meaning or gap.readings[0])
        for gap in reading.gaps
        if gap.meaning or gap.readings
    ]
    if isinstance(measure, a.Aggregate) and reading.guesses_measure:
        meaning = (
            view.title(measure.of) if isinstance(measure.of, a.Field) else ROWS_OF + measure.table
        )
        candidates = [*((phrase, meaning) for phrase in reading.loose[:4]), *candidates]
    for phrase, meaning in candidates:
        reader = replace(workspace.reader, definitions={**workspace.definitions, phrase: meaning})
        again = reader.read(reading.text)
        with suppress(QueryError):
            if again.reading.is_literal and sql.to_sql(again.plan, view, again.joins) == wanted:
                return f"{phrase} means {meaning}"
    return None


def _as_rows(plan: a.Plan, parsed: ParsedQuestion) -> a.Plan:
    """These charts show each row, so numbers are not added up unless the question says so."""
    numbers = [m.of for m in plan.measures if isinstance(m, a.Aggregate) and m.of is not None]
    if len(numbers) < len(plan.measures) or parsed.operations & {"sum", "avg", "median"}:
        return plan
    return replace(plan, dimensions=[*plan.dimensions, *numbers], measures=[], hidden=[], order=[])


def attempt_from_plan(parsed: ParsedQuestion, view: View, state: ReadState, by: str) -> Attempt:
    plan, reading = parsed.plan, parsed.reading
    language = state.reading.language if state.reading else "en"
    attempt = Attempt(text="", by=by, round=1, method=labels.describe_plan(plan, language))
    _describe_columns(attempt, parsed, language)
    for words in reading.unplaced:
        (attempt.faults if words in parsed.faults else attempt.problems).append(
            f'it makes no use of "{words}"'
        )
    attempt.problems += reading.flaws
    tested = a.find([condition.term for condition in a.find(plan, a.Compare)], a.Field)
    named = {field.name for field in parsed.values}
    attempt.columns = [
        f.name for f in tested if not (f.formula or f.name in named or f.role == "key")
    ]
    attempt.counts_rows = getattr(subject_of(plan), "function", "") == "count"
    over_time = any(window.kind != "total" for window in a.find(plan, a.Window))
    attempt.is_intricate = bool(plan.within or over_time or any(a.find(plan, a.Unpivot)))
    _note_guesses(attempt, parsed, view)
    attempt.problems += [f'it makes no use of "{words}"' for words in reading.unknown[2:]]
    try:
        attempt.text = sql.to_sql(plan, view, parsed.joins)
    except QueryError as error:
        attempt.error = str(error)
    return attempt


def _note_guesses(attempt: Attempt, parsed: ParsedQuestion, view: View) -> None:
    plan, reading = parsed.plan, parsed.reading
    is_linked = any(gap.meaning and not gap.is_tie for gap in reading.gaps)
    attempt.is_guess = is_linked or bool(reading.unknown and reading.guesses_measure)
    attempt.is_guess |= LISTS_ROWS in reading.guesses
    used = {view.title(field) for field in a.find(plan, a.Field, deep=True)}
    attempt.tied = [
        gap.phrase
        for gap in reading.gaps
        if gap.is_tie and used & {option.partition(' is "')[0] for option in gap.options}
    ]


def _describe_columns(attempt: Attempt, parsed: ParsedQuestion, language: str) -> None:
    """Records what the wording needs: units, ranking, periods, and which columns answer."""
    plan = parsed.plan
    attempt.units = [labels.unit(term) for term in plan.columns]
    if plan.top and plan.order:
        attempt.ranked_by, attempt.descending = labels.title(plan.order[0][0]), plan.order[0][1]
        attempt.units += [labels.unit(plan.order[0][0])] * bool(plan.columns)
    if change := labels.change_of(plan, language, parsed.terms.values()):
        attempt.change = change
    elif not any(a.find(plan.measures, a.During)) and not any(a.find(plan, a.Window)):
        attempt.periods = [p for f in plan.filters if isinstance(f, a.During) for p in f.periods]
    derived = [m for m in plan.measures if getattr(m, "meaning", None) or isinstance(m, a.Window)]
    figures = [] if plan.top and plan.dimensions else derived or plan.measures
    attempt.answers_in = [plan.columns.index(measure) for measure in figures]
