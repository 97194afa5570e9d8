"""The SQL that differs between DuckDB, SQLite and Postgres. {0} and {1} are the arguments."""

from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import Dialect

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
SECONDS |= {"month": 2629800, "year": 31557600}

_STANDARD = {
    "hour": "CAST(EXTRACT(HOUR FROM CAST({0} AS TIMESTAMP)) AS INT)",
    "weekday number": "EXTRACT(ISODOW FROM {0})",
    "day": "CAST({0} AS DATE)",
    "day number": "(CAST({0} AS DATE) - DATE '1970-01-01')",
    "week": "CAST(DATE_TRUNC('week', {0}) AS DATE)",
    "month number": "CAST(EXTRACT(MONTH FROM {0}) AS INT)",
    "year": "CAST(EXTRACT(YEAR FROM {0}) AS INT)",
    "seconds": "EXTRACT(EPOCH FROM CAST({1} AS TIMESTAMP) - CAST({0} AS TIMESTAMP))",
    "time": "CAST(SUBSTR({0}, 1, 2) AS INT)",  # the hour of a time stored as text
    "like": "{0} ILIKE {1}",
    "real": "1.0 * {0}",
}
_BY_DIALECT: dict[Dialect, dict[str, str]] = {
    "duckdb": {
        "month": "STRFTIME({0}, '%Y-%m')",
        "quarter": "YEAR({0}) || '-Q' || QUARTER({0})",
        "year": "YEAR({0})",
        "percentile": "QUANTILE_CONT(CAST({0} AS DOUBLE), {1})",
        "real": "{0}",
        "fold": "{0}",  # our tables have a collation that ignores letter case and accents
    },
    "postgres": {
        "month": "TO_CHAR({0}, 'YYYY-MM')",
        "quarter": "TO_CHAR({0}, 'YYYY-\"Q\"Q')",
        "percentile": "PERCENTILE_CONT({1}) WITHIN GROUP (ORDER BY {0})",
        "fold": r"LOWER(REGEXP_REPLACE(NORMALIZE(CAST({0} AS TEXT), NFD), '[\u0300-\u036f]', '', 'g'))",  # noqa: E501
    },
    "sqlite": {
        "hour": "CAST(STRFTIME('%H', {0}) AS INTEGER)",
        "weekday number": "((STRFTIME('%w', {0}) + 6) % 7 + 1)",
        "day": "DATE({0})",
        "day number": "JULIANDAY(DATE({0}))",
        "week": "DATE({0}, 'weekday 0', '-6 days')",
        "month": "STRFTIME('%Y-%m', {0})",
        "month number": "CAST(STRFTIME('%m', {0}) AS INTEGER)",
        "quarter": "STRFTIME('%Y', {0}) || '-Q' || ((STRFTIME('%m', {0}) + 2) / 3)",
        "year": "CAST(STRFTIME('%Y', {0}) AS INTEGER)",
        "seconds": "(STRFTIME('%s', {1}) - STRFTIME('%s', {0}))",
        "like": "{0} LIKE {1}",
        "percentile": "PERCENTILE_CONT({0}, {1})",
        "fold": "FOLD({0})",
    },
}


def sql_for(dialect: Dialect, operation: str, *arguments: str) -> str:
    """Returns the dialect's SQL for the named operation."""
    if operation in ("second", "minute"):
        raise QueryError(f"Rows can't be grouped by {operation}.")
    if operation == "weekday":
        days = " ".join(f"WHEN {n} THEN '{day}'" for n, day in enumerate(WEEKDAYS, 1))
        return f"CASE {sql_for(dialect, 'weekday number', *arguments)} {days} END"
    return (_BY_DIALECT[dialect].get(operation) or _STANDARD[operation]).format(*arguments)


def period_number(dialect: Dialect, unit: str, date: str) -> tuple[str, int]:
    """Returns SQL that numbers a date's period, and the step between consecutive periods."""
    if unit in ("day", "week"):
        start = sql_for(dialect, unit, date)
        return sql_for(dialect, "day number", start), 7 if unit == "week" else 1
    year, month = (sql_for(dialect, part, date) for part in ("year", "month number"))
    months = {"month": month, "quarter": f"{month} - ({month} - 1) % 3", "year": "0"}[unit]
    return f"{year} * 12 + {months}", {"month": 1, "quarter": 3, "year": 12}[unit]
