"""Runs a model's query as it was written, and looks for the mistakes that give no error."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from sqlglot import exp

from scoregraph.graphs.analyst.catalogue import Catalogue
from scoregraph.graphs.analyst.catalogue.privacy import Privacy
from scoregraph.graphs.analyst.present import caveats, columns, query_checks
from scoregraph.graphs.analyst.present.state import KEPT_ROWS, Evidence
from scoregraph.tools.data.engine import QueryError, to_json_value
from scoregraph.tools.data.lineage import Origin, origins
from scoregraph.tools.data.profile import Result
from scoregraph.tools.data.safety import parse_select, tables_read

SHOWN_CHARACTERS, MAX_CELL_LENGTH, MAX_SAMPLE_CELLS = 6000, 300, 2_000_000


def run(sql: str, catalogue: Catalogue, privacy: Privacy) -> Evidence:
    """Returns the rows that a model is shown, with the true count. Raises QueryError."""
    query, tables = _checked(sql, catalogue)
    whole = catalogue.dataset.query(sql := sql.strip().rstrip("; \n"))
    result = _described(sql, whole, query, tables, catalogue, privacy)
    if whole.truncated:
        with suppress(QueryError):
            counting = f"SELECT count(*) FROM ({sql}\n) AS counted"
            result.row_count = catalogue.dataset.query(counting).rows[0][0]
    result.flaws = list(query_checks.dropped_by_blanks(query, whole, catalogue))
    partial = dict(caveats.partial_periods(result, catalogue))
    result = result.shortened(_fitting(result.rows))
    result.partial_rows = [n for n, row in enumerate(result.rows) if partial.keys() & map(str, row)]
    result.warnings = [f"{note} Compare it like for like." for note in partial.values()]
    return result


def in_full(result: Evidence, catalogue: Catalogue) -> Evidence:
    """Returns the result with all the rows that a run keeps. One that was cut is run again."""
    if not result.truncated:
        return result
    query = parse_select(result.sql, catalogue.view.profile.dialect)
    whole = catalogue.dataset.query(result.sql)
    _name_periods(whole.rows, origins(query, catalogue.view.profile, len(whole.columns)))
    return result.model_copy(update={"rows": whole.rows, "truncated": whole.truncated})


def sample(sql: str, catalogue: Catalogue, privacy: Privacy) -> Evidence:
    """Returns all the query's rows, for a statistic. Raises QueryError."""

    def collect(names: list[str], rows: Iterable[Sequence[Any]]) -> Result:
        found, most = Result(columns=names, rows=[]), MAX_SAMPLE_CELLS // len(names)
        for row in rows:
            if len(found.rows) == most:
                raise QueryError(f"The query gives over {most:,} rows. Group or sample them.")
            found.rows.append([_short(to_json_value(cell)) for cell in row])
        return found

    query, tables = _checked(sql, catalogue)
    whole = catalogue.dataset.read(sql := sql.strip().rstrip("; \n"), collect, 60)
    result = _described(sql, whole, query, tables, catalogue, privacy)
    result.flaws = list(query_checks.dropped_by_blanks(query, None, catalogue))
    return result


def _checked(sql: str, catalogue: Catalogue) -> tuple[exp.Query, list[str]]:
    query = parse_select(sql, catalogue.view.profile.dialect)
    tables = tables_read(query, catalogue.view.profile)
    for fault in (
        *query_checks.first_rows_only(query),
        *query_checks.double_counting(query, catalogue),
    ):
        raise QueryError(f"The result would be wrong: {fault}.")
    return query, tables


def _described(
    sql: str,
    whole: Result,
    query: exp.Query,
    tables: list[str],
    catalogue: Catalogue,
    privacy: Privacy,
) -> Evidence:
    traced = origins(query, catalogue.view.profile, len(whole.columns))
    _name_periods(whole.rows, traced)
    names = list(columns.headings(query, whole.columns))
    result = Evidence(columns=names, rows=[], truncated=whole.truncated, sql=sql)
    result.rows, result.row_count, result.types = whole.rows, len(whole.rows), whole.types
    result.constants = [n for n, origin in enumerate(traced) if origin.is_constant]
    result.private = [privacy.kind_of_output(origin, tables) for origin in traced]
    result.units = list(columns.units(query, result))
    return result


def _name_periods(rows: list[list[Any]], traced: list[Origin]) -> None:
    """Writes a date that stands for its month or its quarter as 2026-03 or 2026-Q1."""
    for index, unit in enumerate(origin.truncated_to for origin in traced):
        for row in rows if unit in ("month", "quarter") else ():
            if found := re.match(r"(\d{4})-(\d\d)-01", str(row[index])):
                quarter = f"Q{(int(found[2]) + 2) // 3}"
                row[index] = f"{found[1]}-{found[2] if unit == 'month' else quarter}"


def _fitting(rows: list[list[Any]]) -> int:
    """How many of the rows a model is shown."""
    room = SHOWN_CHARACTERS
    for count, row in enumerate(rows[:KEPT_ROWS]):
        room -= sum(
            min(len(str(cell)), MAX_CELL_LENGTH if isinstance(cell, str) else 9) + 2 for cell in row
        )
        if room < 0:
            return max(count, 1)
    return KEPT_ROWS


def _short(cell: Any) -> Any:
    return cell[:10_000] if isinstance(cell, str) else cell
