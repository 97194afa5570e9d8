"""The SQL that differs between the engines. {0} and {1} are the arguments."""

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
    "text": "CAST({0} AS TEXT)",
    "no number": "CAST(NULL AS NUMERIC)",
    "corr": "CORR({0}, {1})",
    "ascending": "{0}",  # blanks come last in both directions
    "descending": "{0} DESC",
    "subquery": "{0}",
}
# MySQL has no aggregate for a percentile, so it is picked from a sorted list of the values.
_NTH = (
    "SUBSTRING_INDEX(SUBSTRING_INDEX(GROUP_CONCAT({0} ORDER BY {0}), ',', "
    "%s((COUNT({0}) - 1) * {1}) + 1), ',', -1)"
)
_PART = "MOD((COUNT({0}) - 1) * {1}, 1)"
# Adding 0 times the other value leaves out the rows in which that is blank.
_X, _Y = "({0} + 0e0 * ({1}))", "({1} + 0e0 * ({0}))"
_BY_DIALECT: dict[Dialect, dict[str, str]] = {
    "duckdb": {
        "month": "STRFTIME({0}, '%Y-%m')",
        "quarter": "YEAR({0}) || '-Q' || QUARTER({0})",
        "year": "YEAR({0})",
        "percentile": "QUANTILE_CONT(CAST({0} AS DOUBLE), {1})",
        "real": "{0}",
        "fold": "LOWER(STRIP_ACCENTS(CAST({0} AS TEXT)))",
    },
    "postgres": {
        "descending": "{0} DESC NULLS LAST",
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
        "ascending": "{0} NULLS LAST",
    },
    "mysql": {
        "hour": "HOUR({0})",
        "weekday number": "(WEEKDAY({0}) + 1)",
        "day": "DATE({0})",
        "day number": "DATEDIFF({0}, '1970-01-01')",
        "week": "(DATE({0}) - INTERVAL (WEEKDAY({0})) DAY)",
        "month": "DATE_FORMAT({0}, '%Y-%m')",
        "month number": "MONTH({0})",
        "quarter": "CONCAT(YEAR({0}), '-Q', QUARTER({0}))",
        "year": "YEAR({0})",
        "seconds": "TIMESTAMPDIFF(SECOND, {0}, {1})",
        "time": "CAST(SUBSTR({0}, 1, 2) AS SIGNED)",
        "like": "LOWER({0}) LIKE LOWER({1})",
        "real": "{0}",
        "text": "CAST({0} AS CHAR)",
        "no number": "NULL",
        "percentile": f"({_NTH % 'FLOOR'} * (1 - {_PART}) + {_NTH % 'CEIL'} * {_PART})",
        "corr": f"((VAR_POP({_X} + {_Y}) - VAR_POP({_X}) - VAR_POP({_Y})) "
        f"/ NULLIF(2 * STDDEV_POP({_X}) * STDDEV_POP({_Y}), 0))",
        "fold": "CONVERT({0} USING utf8mb4) COLLATE utf8mb4_unicode_ci",
        "ascending": "({0}) IS NULL, {0}",
        "subquery": "SELECT * FROM ({0}) AS listed",  # IN takes no query with a LIMIT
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
