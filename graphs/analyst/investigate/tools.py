"""The tools of an investigation. Code computes every result, and no code of the model's runs."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from scoregraph import Context, Tool, ToolError, tool
from scoregraph.graphs.analyst.catalogue import Catalogue, relevance
from scoregraph.graphs.analyst.catalogue.privacy import Privacy
from scoregraph.graphs.analyst.investigate import briefing, queries
from scoregraph.graphs.analyst.investigate.state import InvestigationState
from scoregraph.graphs.analyst.present import caveats, figures
from scoregraph.graphs.analyst.present.state import ChartRequest, Evidence
from scoregraph.text import Placeholders
from scoregraph.tools.data import chart_checks, charts
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import Table, literal
from scoregraph.tools.data.safety import no_such_table

if TYPE_CHECKING:
    from scoregraph.tools.data.statistics import Sample, Statistic

_FOUND_TABLES, _DESCRIBE_SECONDS = 15, 20

read = tool(risk="read", timeout=240)  # a query may take a minute, and so may each check of it


@dataclass(frozen=True)
class Desk:
    """What the tools work on."""

    state: InvestigationState
    catalogue: Catalogue
    privacy: Privacy
    placeholders: Placeholders

    def sql(self, written: str) -> str:
        """The query with its placeholders' values, which stay inside their strings."""
        dialect = self.catalogue.view.profile.dialect
        for name, value in self.placeholders.values.items() if "[" in written else ():
            written = written.replace(
                f"'{name}'", literal(value, dialect) if isinstance(value, str) else str(value)
            )
        return self.placeholders.reveal(written, lambda value: literal(str(value), dialect)[1:-1])

    def table(self, name: str) -> Table:
        profile, bare = self.catalogue.view.profile, re.sub('["`]', "", name)
        schema, _, own = bare.rpartition(".")
        if not (table := profile.table(name) or profile.table(bare) or profile.table(own, schema)):
            raise ToolError(no_such_table(own, schema, profile))
        return table


_desk: ContextVar[Desk] = ContextVar("desk")


@contextmanager
def working_at(desk: Desk) -> Iterator[None]:
    token = _desk.set(desk)
    try:
        yield
    finally:
        _desk.reset(token)


@contextmanager
def _at_desk() -> Iterator[Desk]:
    try:
        yield _desk.get()
    except (QueryError, chart_checks.ChartError) as error:
        raise ToolError(str(error)) from None


def _value(result: Evidence) -> dict[str, Any]:
    return result.model_dump(exclude_defaults=True)


@read
def run_sql(sql: str) -> dict[str, Any]:
    """Run one SELECT, and get its rows as a numbered result."""
    with _at_desk() as desk:
        return _value(queries.run(desk.sql(sql), desk.catalogue, desk.privacy))


@read
def column_values(table: str, column: str, containing: str = "") -> dict[str, Any]:
    """List a column's values with their counts, the commonest first, to see how they are spelt."""
    with _at_desk() as desk:
        view, own = desk.catalogue.view, desk.table(table)
        if not (found := own.column(column.strip('"`'))):
            raise ToolError(f"Table {own.name} has no column {column[:80]}.")
        name, text = view.quote(found.name), desk.placeholders.reveal(containing).lower()
        dialect = view.profile.dialect
        cell = f"lower(CAST({name} AS {'CHAR' if dialect == 'mysql' else 'TEXT'}))"
        where = f" WHERE {cell} LIKE {literal(f'%{text}%', dialect)}" * bool(text)
        sql = f"SELECT {name}, count(*) AS row_count FROM {view.address(own)}{where}"
        return _value(
            queries.run(f"{sql} GROUP BY 1 ORDER BY 2 DESC, 1", desk.catalogue, desk.privacy)
        )


@read
def find_tables(words: str) -> str:
    """Search the names of all tables and columns for any of some words, such as synonyms."""
    with _at_desk() as desk:
        profile = desk.catalogue.view.profile
        found = [table for score, table in relevance.ranked(profile, words) if score]
        lines = [briefing.outline(table, words, desk.catalogue) for table in found[:_FOUND_TABLES]]
        rest = [desk.catalogue.view.address(table) for table in found[_FOUND_TABLES:]]
        lines += [f"{len(rest)} more match less well: {', '.join(rest[:60])}"] * bool(rest)
        lines += [gone.message for gone in relevance.named_and_missing(words, profile)[:10]]
        return "\n".join(lines) or "No name has any of these words."


@read
def describe_table(table: str, containing: str = "") -> str:
    """List a table's joins and columns, or the columns whose names contain some text."""
    with _at_desk() as desk:
        own, catalogue = desk.table(table), desk.catalogue
        catalogue.dataset.measure(own, _DESCRIBE_SECONDS)
        columns = [c for c in own.columns if containing.lower() in f"{c.name} {c.label}".lower()]
        links = [k for k in catalogue.view.profile.links if own.name in (k.table, k.parent)]
        links.sort(key=lambda link: link.table != own.name)
        joins = [f"Likely join: {catalogue.view.link_sql(link)}" for link in links[:30]]
        return "\n".join(
            [*briefing.table_lines(own, columns[:60], catalogue, desk.privacy), *joins]
        )


@read
def left_out_rows(table: str) -> dict[str, Any]:
    """Show the rows of a table's file that were not read as data, such as totals."""
    with _at_desk() as desk:
        own = desk.table(table)
        rows = [[row.row, row.text, row.reason] for row in own.left_out[:30]]
        private = [None, "value" if desk.privacy.guards([own.name]) else None, None]
        columns, count = ["row", "holds", "reason"], len(own.left_out)
        return _value(Evidence(columns=columns, rows=rows, row_count=count, private=private))


@read
async def search_documents(words: str, context: Context) -> dict[str, Any]:
    """Search the user's documents, as for what a term means. Cite what you use."""
    found = (await context.memory.search(words, kinds=["document"]))[:4]
    await context.memory.use(found)
    rows = [[entry.citation, entry.text] for entry in found]
    return _value(Evidence(columns=["source", "passage"], rows=rows, row_count=len(rows)))


@read
def correlate(sql: str) -> dict[str, Any]:
    """Correlate each pair of a query's numeric columns, with intervals and p-values."""
    from scoregraph.tools.data import statistics  # SciPy takes a second to import

    return _computed(sql, None, lambda sample, _: statistics.correlate(sample))


@read
def compare_groups(sql: str, group: str, value: str, trials: str | None = None) -> dict[str, Any]:
    """Test whether groups really differ, with the effect's size and interval.

    The query gives a row for each observation, and `value` is a number, or 1 and 0 for yes and no.
    Or `value` counts successes, and the column `trials` says out of how many.
    """
    from scoregraph.tools.data import statistics

    used = [value, *filter(None, [trials])]
    return _computed(
        sql, used, lambda rows, _: statistics.compare_groups(rows, group, value, trials)
    )


@read
def regress(
    sql: str, target: str, predictors: Annotated[list[str], Field(min_length=1, max_length=30)]
) -> dict[str, Any]:
    """Find each predictor's effect on the target with the others held equal. They may be text."""
    from scoregraph.tools.data import statistics

    return _computed(
        sql, [target, *predictors], lambda rows, _: statistics.regress(rows, target, predictors)
    )


@read
def find_outliers(sql: str, value: str) -> dict[str, Any]:
    """List a query's rows whose `value` is unusually far from the median."""
    from scoregraph.tools.data import statistics

    return _computed(sql, [value], lambda rows, _: statistics.find_outliers(rows, value))


@read
def forecast(
    sql: str,
    period: str,
    value: str,
    horizon: Annotated[int, Field(ge=1, le=52)],
    total_from: str | None = None,
) -> dict[str, Any]:
    """Forecast the next `horizon` periods and their total, with intervals and back-tested error.

    The query gives one row for each day, week, month, quarter or year, with all the history. An
    incomplete last period is forecast too. The total starts at the period `total_from`, if given.
    """
    from scoregraph.tools.data import forecasting

    def compute(rows: "Sample", incomplete: list[str]) -> "Statistic":
        return forecasting.forecast(rows, period, value, horizon, incomplete, total_from)

    return _computed(sql, [period, value], compute)


def _computed(
    sql: str, used: list[str] | None, compute: Callable[["Sample", list[str]], "Statistic"]
) -> dict[str, Any]:
    """Runs the query, and computes on it. The figures of `used` columns must not be private."""
    from scoregraph.tools.data.statistics import Sample

    with _at_desk() as desk:
        rows = queries.sample(desk.sql(sql), desk.catalogue, desk.privacy)
        sample = Sample(rows.columns, rows.rows)
        for name in rows.columns if used is None else used:
            if rows.private[sample.index(name)] and sample.is_numeric(name):
                raise ToolError(f"{name} is private, so no statistic of it can be shown.")
        ends = rows.model_copy(update={"rows": rows.rows[:5000]})
        found = compute(sample, [name for name, _ in caveats.partial_periods(ends, desk.catalogue)])
        kinds = [
            next(
                filter(None, (rows.private[sample.index(n)] for n in found.labels.get(index, ()))),
                None,
            )
            for index in range(len(found.columns))
        ]
        own = {"columns": found.columns, "rows": found.rows, "row_count": len(found.rows)}
        about = {"method": found.method, "facts": found.facts, "private": kinds}
        return _value(
            Evidence.model_validate({"sql": rows.sql, "flaws": rows.flaws, **own, **about})
        )


@read
def draw_chart(spec: dict[str, Any], result: int | None = None) -> dict[str, Any]:
    """Give the answer its one chart. It may follow its query, or precede `answer`, in one turn.

    `spec` is Vega-Lite, with a title, no data and no expressions. It gets all the rows of `result`,
    by default the last. The only transforms are fold, regression, loess, and filter by a field.
    """
    with _at_desk() as desk:
        known = desk.state.evidence
        if not (shown := desk.state.result(result) if result else next(reversed(known), None)):
            numbers = ", ".join(str(each.number) for each in known) or "none"
            raise ToolError(f"There is no such result. The results so far: {numbers}.")
        spec = _revealed({key: part for key, part in spec.items() if key != "$schema"}, desk)
        chart_checks.check_form(spec)
        charts.with_rows(spec, queries.in_full(shown, desk.catalogue))
        texts = [
            str(value)
            for key, value in chart_checks.entries(spec)
            if (
                key in ("title", "subtitle", "text", "value")
                and isinstance(value, str)
                and value[:1] != "#"
            )
            or (key == "datum" and value not in (0, 1, 100))
        ]
        given = briefing.quotable(desk.state, desk.catalogue, "")
        if wrong := figures.check("\n".join(texts), known, given).unsupported:
            raise ToolError(f"The chart states {wrong[0]}, which no result has.")
        return ChartRequest(spec=spec, result=shown.number).model_dump()


def _revealed(node: Any, desk: Desk) -> Any:
    if isinstance(node, dict):
        return {key: _revealed(part, desk) for key, part in node.items()}
    if isinstance(node, list):
        return [_revealed(part, desk) for part in node]
    return desk.placeholders.reveal(node) if isinstance(node, str) else node


Text = Annotated[str, Field(min_length=1, max_length=8000)]


@read
def answer(
    text: Text,
    result: int | None = None,
    no_chart: str | None = None,
    followed: list[int] | None = None,
) -> None:
    """Answer the user. `result` is the number of the result to show as the answer's table.

    If a chart was asked for and can't be drawn as asked, `no_chart` says why. `followed` has the
    numbers of the team's definitions, rules and queries that you followed.
    """


@read
def ask_back(text: Text, phrase: str, meanings: Annotated[list[str], Field(max_length=4)]) -> None:
    """Ask the user which of some `meanings` their `phrase` has, if none is clearly likelier."""


@read
def cannot_answer(text: Text) -> None:
    """Tell the user that the data can't answer this: what it lacks, and what it does have."""


STATISTICS: list[Tool] = [correlate, compare_groups, regress, find_outliers, forecast]
ENDINGS: list[Tool] = [answer, ask_back, cannot_answer]
_OTHERS: list[Tool] = [
    run_sql,
    column_values,
    find_tables,
    describe_table,
    left_out_rows,
    search_documents,
    draw_chart,
]
BY_NAME = {each.name: each for each in (*_OTHERS, *STATISTICS, *ENDINGS)}
