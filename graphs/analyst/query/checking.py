"""Turns a model's draft into SQL that is safe to run, runs it, and notes what is wrong with it."""

from sqlglot import exp

from scoregraph.core.bridge import in_thread
from scoregraph.core.context import Context
from scoregraph.graphs.analyst.evidence import Attempt
from scoregraph.graphs.analyst.query import checks, expansion, shaping
from scoregraph.graphs.analyst.query.writing import shown_names
from scoregraph.graphs.analyst.question.reading import Reading
from scoregraph.graphs.analyst.question.words import akin, folded, stem
from scoregraph.graphs.analyst.state import Querying
from scoregraph.graphs.analyst.workspace import Workspace, open_workspace
from scoregraph.graphs.reflection.critics import Critic
from scoregraph.graphs.reflection.state import Critique
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import Result
from scoregraph.tools.data.safety import parse_select, tables_read

_RUNNERS_UP = 10


class QueryCritic(Critic):
    """The database, which runs the query, and the checks, which hold it to the question."""

    async def judge(self, draft: Attempt, state: Querying, context: Context) -> list[Critique]:
        await in_thread(_check, draft, state)
        if draft.error:
            return [Critique(critic="database", score=0, comment=draft.error)]
        faults = [Critique(critic="checks", score=0, comment=f"{p}.") for p in draft.problems]
        return [Critique(critic="database", score=1), *faults]


def run_query(draft: Attempt, query: exp.Query, workspace: Workspace) -> None:
    tables_read(query, workspace.view.profile)
    draft.sql = query.sql(workspace.view.profile.dialect, comments=False)
    draft.result, draft.ranking = _run(query, workspace)


def _check(draft: Attempt, state: Querying) -> None:
    """Fills in `draft`, and with it what the data lacks, if the draft shows that."""
    workspace, reading = open_workspace(state), state.reading
    assert reading
    try:
        query = _real_query(draft, state, reading, workspace)
        run_query(draft, query, workspace)
    except QueryError as error:
        draft.error = str(error)
        if isinstance(error, shaping.UnknownColumn) and (words := _unknown(error.name, reading)):
            draft.lack = f'a column for "{words}"'
        return
    assert draft.result
    if draft.by != "recall":  # the user's word stands above our reading of the question
        draft.problems = checks.problems(query, state.question, reading, workspace.view)
        draft.problems += checks.result_problems(draft.result, query, reading)
    nothing = checks.is_empty(draft.result) or draft.result.rows == [[0]]
    for literal in query.find_all(exp.Literal):
        if nothing and literal.is_string and (words := _unknown(literal.name, reading)):
            draft.lack = f'a value "{words}"'


def _real_query(
    draft: Attempt, state: Querying, reading: Reading, workspace: Workspace
) -> exp.Query:
    view = workspace.view
    if draft.by == "recall":
        return parse_select(draft.text, view.profile.dialect)
    query = parse_select(draft.text, "sqlite" if state.small_model else view.profile.dialect)
    for division in query.find_all(exp.Div) if state.small_model else ():
        division.set("typed", False)  # nobody who asks for a ratio wants it rounded down
    if draft.by == "write_direct":
        expansion.add_periods(query, reading, view)
    else:
        shaping.snap(query, reading, view, shown_names(reading, view))
        for select in list(query.find_all(exp.Select)):
            shaping.tidy(select, reading, view)
        if isinstance(query, exp.Select) and draft.by != "write_flat":
            shaping.apply_set_logic(query, reading, view)
            shaping.apply_percentage(query, reading)
            shaping.apply_gap(query, reading)
        expansion.expand(query, reading, view)
        query = shaping.count_groups(query)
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
