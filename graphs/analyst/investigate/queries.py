"""Runs a model's query as it was written, and looks for the mistakes that give no error."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from sqlglot import exp

from scoregraph.graphs.analyst.catalogue import Catalogue
from scoregraph.graphs.analyst.catalogue.privacy import Privacy
from scoregraph.graphs.analyst.present import caveats, query_checks
from scoregraph.graphs.analyst.present.state import FRACTION, KEPT_ROWS, Evidence
from scoregraph.tools.data.engine import QueryError, to_json_value
from scoregraph.tools.data.lineage import Origin, origins
from scoregraph.tools.data.profile import Result
from scoregraph.tools.data.safety import parse_select, tables_read

SHOWN_CHARACTERS, MAX_CELL_LENGTH, MAX_SAMPLE_CELLS = 6000, 300, 2_000_000
_SHARE = re.compile(r"(?i)(^|_)(share|percent\w*|pct|growth|rate|margin|proportion|fraction)($|_)")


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
    query, whole = (
        parse_select(result.sql, catalogue.view.profile.dialect),
        catalogue.dataset.query(result.sql),
    )
    _name_periods(whole.rows, origins(query, catalogue.view.profile, len(whole.columns)))
    return result.model_copy(update={"rows": whole.rows, "truncated": whole.truncated})


def sample(sql: str, catalogue: Catalogue, privacy: Privacy) -> Evidence:
    """Returns all the query's rows, for a statistic. Raises QueryError."""

    def collect(columns: list[str], rows: Iterable[Sequence[Any]]) -> Result:
        found, most = Result(columns=columns, rows=[]), MAX_SAMPLE_CELLS // len(columns)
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
    result = Evidence(
        columns=list(_headings(query, whole.columns)), rows=[], truncated=whole.truncated, sql=sql
    )
    result.rows, result.row_count, result.types = whole.rows, len(whole.rows), whole.types
    result.constants = [n for n, origin in enumerate(traced) if origin.is_constant]
    result.private = [privacy.kind_of_output(origin, tables) for origin in traced]
    is_percent = re.search(r"(?<![\d.])100(\.0*)?(?![\d.])", re.sub(r"(?i)limit \d+", "", sql))
    for index, name in enumerate(result.columns):
        cells = [row[index] for row in whole.rows[:KEPT_ROWS] if row[index] is not None]
        are_small = all(type(cell) in (int, float) and abs(cell) < 10 for cell in cells)
        is_share = _SHARE.search(name) and any(type(cell) is float for cell in cells)
        is_computed = query.find(exp.Div) or all(0 <= cell <= 1 for cell in cells if are_small)
        result.units.append(
            FRACTION if is_share and are_small and is_computed and not is_percent else ""
        )
    return result


def _headings(query: exp.Query, names: list[str]) -> Iterator[str]:
    """Yields the columns' names. One that the query left unnamed is named for its function."""
    items, taken = query.selects if len(query.selects) == len(names) else [], set(names)
    for index, name in enumerate(names):
        item = items[index] if items else None
        if item and not isinstance(item, exp.Alias | exp.Column | exp.Star):
            call, column = item.find(exp.AggFunc), item.find(exp.Column)
            words = [call.key if call else "", column.name if column else ""]
            name = "ratio" if item.find(exp.Div) else "_".join(filter(None, words)) or "value"
            name = re.sub("^sum_", "total_", re.sub("^avg_", "average_", name))
            name += f"_{index + 1}" * (name in taken)
            taken.add(name)
        yield name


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
