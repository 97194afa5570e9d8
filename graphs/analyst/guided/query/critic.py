"""Runs an attempt's SQL, and records what is wrong with it."""

from contextlib import suppress

from sqlglot import exp, parse_one

from scoregraph import Context, in_thread
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.guided import sql_description
from scoregraph.graphs.analyst.guided.attempts import PLAN_STEPS, Attempt
from scoregraph.graphs.analyst.guided.plan import dialects
from scoregraph.graphs.analyst.guided.query import checks
from scoregraph.graphs.analyst.guided.query.join_repair import repair_joins
from scoregraph.graphs.analyst.guided.state import QueryState
from scoregraph.graphs.analyst.guided.workspace import Workspace, open_workspace
from scoregraph.graphs.analyst.present import columns, query_checks
from scoregraph.graphs.reflection.critics import Critic
from scoregraph.graphs.reflection.state import Critique
from scoregraph.tools.data.durations import as_clock
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import Result, fold
from scoregraph.tools.data.safety import parse_select, tables_read

_RUNNERS_UP = 10
_DATE_PARTS = {"year": "year", "month": "month number", "hour": "hour", "quarter": "quarter"}


class QueryCritic(Critic):
    """Runs the query on the database, and checks it against the question."""

    async def judge(self, draft: Attempt, state: QueryState, context: Context) -> list[Critique]:
        await in_thread(_check, draft, state)
        if draft.error:
            return [Critique(critic="database", score=0, comment=draft.error)]
        found = [*draft.faults, *draft.problems]
        return [
            Critique(critic="database", score=1),
            *(Critique(critic="checks", score=0, comment=f"{fault}.") for fault in found),
        ]


def run_query(draft: Attempt, sql: str, workspace: Workspace) -> exp.Query:
    """Runs `sql` as written, and stores its rows in `draft`. Raises QueryError."""
    dataset, dialect = workspace.dataset, workspace.view.profile.dialect
    query = parse_select(sql, dialect)
    tables_read(query, workspace.view.profile)
    draft.sql, wider = sql.strip().rstrip(";"), _with_runners_up(query)
    draft.ranking = None
    with suppress(QueryError):  # one query gives the result and the ranking, which shows any ties
        draft.ranking = dataset.query(wider.sql(dialect)) if wider else None
    if ranking := draft.ranking:
        rows = [row[:-1] for row in ranking.rows[: query.args["limit"].expression.to_py()]]
        draft.result = Result(columns=ranking.columns[:-1], types=ranking.types[:-1], rows=rows)
    else:
        draft.result = dataset.query(draft.sql)
    return query


def _check(draft: Attempt, state: QueryState) -> None:
    if draft.error:
        return
    workspace, is_small = open_workspace(state), draft.by == "write_flat"
    try:
        query = run_query(
            draft, _transpile(draft.text, workspace.view) if is_small else draft.text, workspace
        )
    except QueryError as error:
        draft.error = str(error)
        if is_small and state.reading:
            draft.lack = checks.missing_column(draft.text, state.reading, workspace.view)
        return
    _restore_clocks(draft, query, workspace.view)
    draft.faults += query_checks.empty_columns(query, workspace) if draft.by != "recall" else ()
    if draft.by in PLAN_STEPS:
        return
    _add_descriptions(draft, query, state.reading.language if state.reading else "en")
    if is_small:  # the user's correction overrides our reading of the question
        assert draft.result
        parsed = workspace.parse(state)
        draft.columns = [field.name for field in workspace.view.used_by(query)]
        draft.problems = list(query_checks.dropped_by_blanks(query, draft.result, workspace))
        draft.faults += [
            *query_checks.double_counting(query, workspace),
            *query_checks.first_rows_only(query),
            *checks.mistakes(query, draft.result, parsed, workspace.view),
        ]


def _restore_clocks(draft: Attempt, query: exp.Query, view: View) -> None:
    """Writes a length of time that is only listed, and not computed on, as the file has it."""
    assert draft.result
    for index, item in enumerate(
        query.selects if len(query.selects) == len(draft.result.columns) else ()
    ):
        column = item.unalias()
        field = view.resolve(column) if isinstance(column, exp.Column) else None
        for result in (draft.result, draft.ranking) if field and field.column.clock else ():
            assert field and field.column.clock
            for row in (row for row in (result.rows if result else ()) if row[index] is not None):
                row[index] = as_clock(row[index], field.column.clock)


def _add_descriptions(draft: Attempt, query: exp.Query, language: str) -> None:
    """Sets the draft's description and units, and replaces SQL in its headings with words."""
    assert draft.result
    draft.method = sql_description.describe_query(query, language)
    draft.result.columns = list(columns.headings(query, draft.result.columns))
    draft.units = list(columns.units(query, draft.result))
    if draft.ranking:
        draft.descending = bool(query.args["order"].expressions[0].args.get("desc"))
        draft.ranked_by = sql_description.describe_expression(
            _ranking_key(query), "en"
        ).removeprefix("the ")


def _transpile(sql: str, view: View) -> str:
    """Converts a small model's mixed-dialect SQL to the source's dialect and value spellings."""
    query, dialect = parse_select(sql, "sqlite"), view.profile.dialect
    _rewrite_functions(query, view)
    if len(view.profile.tables) > 1:
        repair_joins(query, view)
    derived = {part.alias.lower() for part in query.find_all(exp.Subquery, exp.CTE)}
    derived |= {t.alias.lower() for t in query.find_all(exp.Table) if t.name.lower() in derived}
    for column in query.find_all(exp.Column):  # a column under the wrong table's name
        if column.table and not view.resolve(column) and column.table.lower() not in derived:
            column.set("table", None)
    for rounding in list(query.find_all(exp.Round)):
        rounding.replace(exp.paren(rounding.this))
    for division in query.find_all(exp.Div):
        division.set("typed", False)  # nobody who asks for a ratio wants it rounded down
    for ordered in query.find_all(exp.Ordered):
        ordered.set("nulls_first", False)
    _respell_values(query, view)
    return query.sql(dialect, comments=False)


def _rewrite_functions(query: exp.Query, view: View) -> None:
    """Writes date parts and medians as the source's dialect does."""
    dialect = view.profile.dialect
    for node in list(query.find_all(exp.Extract, exp.Year, exp.Month, exp.Quarter, exp.Median)):
        is_extract = isinstance(node, exp.Extract)
        operation = _DATE_PARTS.get(node.name.lower() if is_extract else node.key, "percentile")
        is_compared = operation == "quarter" and isinstance(node.parent, exp.Predicate)
        if (operation != "percentile" and not is_compared) or isinstance(node, exp.Median):
            of = (node.expression if is_extract else node.this).sql(dialect)
            node.replace(parse_one(dialects.sql_for(dialect, operation, of, "0.5"), dialect))


def _respell_values(query: exp.Query, view: View) -> None:
    for condition in query.find_all(exp.EQ, exp.NEQ, exp.In):
        field = view.resolve(condition.this) if isinstance(condition.this, exp.Column) else None
        for text in (t for t in condition.iter_expressions() if t.is_string) if field else ():
            assert field
            seen = (
                str(value) for value in view.values(field) if fold(str(value)) == fold(text.name)
            )
            text.set("this", next(seen, view.flag_value(field, text.name) or text.name))


def _ranking_key(query: exp.Query) -> exp.Expr:
    """The first sort key, with the query's aliases expanded."""
    key: exp.Expr = query.args["order"].expressions[0].this
    if key.is_int and 0 < key.to_py() <= len(query.selects):
        return query.selects[int(key.name) - 1].unalias()
    named = {item.alias.lower(): item.this for item in query.selects if isinstance(item, exp.Alias)}

    def expand_alias(node: exp.Expr) -> exp.Expr:
        is_alias = isinstance(node, exp.Column) and not node.table and node.name.lower() in named
        return (
            exp.paren(named[node.name.lower()])
            if is_alias and not node.find_ancestor(exp.AggFunc)
            else node
        )

    return key.transform(expand_alias).unnest()


def _with_runners_up(query: exp.Query) -> exp.Query | None:
    """Returns a top-N query with extra rows, and with its sort key as the last column."""
    limit = query.args.get("limit")
    count = limit.expression if isinstance(limit, exp.Limit) else None
    plain = isinstance(query, exp.Select) and not any(map(query.args.get, ("distinct", "offset")))
    if not (
        plain and query.args.get("order") and count and count.is_int and 0 < count.to_py() <= 100
    ):
        return None
    key = exp.alias_(_ranking_key(query).copy(), "ranked_by")
    return query.select(key).limit(max(count.to_py() + 1, _RUNNERS_UP))
