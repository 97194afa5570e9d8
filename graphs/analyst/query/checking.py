"""Turns a model's draft into SQL that is safe to run, runs it, and notes what is wrong with it."""

from sqlglot import exp

from scoregraph.graphs.analyst.query import checks, expansion, shaping
from scoregraph.graphs.analyst.query.writing import shown_names
from scoregraph.graphs.analyst.question.reading import Reading
from scoregraph.graphs.analyst.question.words import akin, folded, stem
from scoregraph.graphs.analyst.state import Analysis, Draft
from scoregraph.graphs.analyst.workspace import Workspace
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import Result
from scoregraph.tools.data.safety import parse_select, tables_read

_RUNNERS_UP = 10


def check_draft(
    draft: Draft, state: Analysis, reading: Reading, workspace: Workspace
) -> str | None:
    """Fills in `draft`. Returns what the data lacks, if the draft shows that it lacks something."""
    view, draft.checked = workspace.view, True
    try:
        query = _real_query(draft, state, reading, workspace)
        tables_read(query, view.profile)
        draft.sql = query.sql(view.profile.dialect, comments=False)
        draft.result, draft.ranking = _run(query, workspace)
    except QueryError as error:
        draft.error = str(error)
        if isinstance(error, shaping.UnknownColumn) and (words := _unknown(error.name, reading)):
            return f'a column for "{words}"'
        return None
    draft.problems = checks.problems(query, state.question, reading, view)
    nothing = checks.is_empty(draft.result) or draft.result.rows == [[0]]
    for literal in query.find_all(exp.Literal):
        if nothing and literal.is_string and (words := _unknown(literal.name, reading)):
            return f'a value "{words}"'
    return None


def _real_query(draft: Draft, state: Analysis, reading: Reading, workspace: Workspace) -> exp.Query:
    view = workspace.view
    query = parse_select(draft.written, "sqlite" if state.small_model else view.profile.dialect)
    for division in query.find_all(exp.Div) if state.small_model else ():
        division.set("typed", False)  # nobody who asks for a ratio wants it rounded down
    if draft.route == "direct":
        expansion.add_periods(query, reading, view)
    else:
        shaping.snap(query, reading, view, shown_names(reading, view))
        for select in list(query.find_all(exp.Select)):
            shaping.tidy(select, reading, view)
        if isinstance(query, exp.Select) and draft.route == "guided":
            shaping.apply_set_logic(query, reading, view)
            shaping.apply_percentage(query, reading)
        expansion.expand(query, reading, view)
    expansion.finish(query, view, workspace.dataset.values)
    return query


def _run(query: exp.Query, workspace: Workspace) -> tuple[Result, Result | None]:
    """The result and, for a ranking, its runners-up: one pass gives both, and shows any tie."""
    dialect, dataset = workspace.view.profile.dialect, workspace.dataset
    limit, order = query.args.get("limit"), query.args.get("order")
    count = limit.expression if isinstance(limit, exp.Limit) else None
    plain = isinstance(query, exp.Select) and not any(map(query.args.get, ("distinct", "offset")))
    if not (plain and order and count and count.is_int and 0 < count.to_py() <= 100):
        return dataset.query(query.sql(dialect, comments=False)), None
    key, top = order.expressions[0].this, count.to_py()
    if key.is_int and 0 < key.to_py() <= len(query.selects):
        key = query.selects[key.to_py() - 1].unalias()
    named = [item for item in query.selects if key == exp.column(item.alias)]
    key = named[0].unalias() if named else key
    wider = query.select(exp.alias_(key.copy(), "ranked_by")).limit(max(top + 1, _RUNNERS_UP))
    ranking = dataset.query(wider.sql(dialect, comments=False))
    rows = [row[:-1] for row in ranking.rows[:top]]
    return Result(columns=ranking.columns[:-1], rows=rows, truncated=ranking.truncated), ranking


def _unknown(text: str, reading: Reading) -> str | None:
    """The question's unexplained words that a model took for this column or value."""
    stems = [stem(word) for word in folded(text)]
    for words in reading.unknown:
        if any(akin(stem(word), other) for word in folded(words) for other in stems):
            return words
    return None
