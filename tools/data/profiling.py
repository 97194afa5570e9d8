"""Finds each column's statistics: from a table's first rows, and then by query if it has more."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from scoregraph.tools.data.database import DatabaseEngine
from scoregraph.tools.data.engine import (
    QUERY_SECONDS,
    Engine,
    QueryError,
    QueryTimeout,
    to_json_value,
)
from scoregraph.tools.data.profile import Column, Table, fold, literal, quoted

Values = dict[tuple[str, str], Counter[Any]]

_TABLE_CELLS = 300_000
_FULL_SAMPLES = 10  # the tables of a larger database share this much between them
_SAMPLE_SECONDS = 20
_FEW_VALUES, _MAX_VALUES, _MAX_VALUE_LENGTH = 200, 20_000, 100
_COLUMNS_AT_ONCE = 200  # a query may have only so many outputs
# Dates beyond these stand for "never" and "always". "infinity" and "-infinity" sort beyond them.
FIRST_DAY, LAST_DAY = "0002-01-01", "9000-01-01"
TIME_LABEL = re.compile(
    r"(_at|[a-z]At|_on|[a-z]Date|_ts)$"
    r"|(?i:(^|[_ ])(date|datetime|timestamp|created|updated|modified)$"
    r"|^((create|update|start|end|event|unix)d?[_ ]?)?(time|ts)$)"
)


def is_unix_time(label: str, ends: Sequence[Any]) -> bool:
    """Whether these numbers of a column are seconds or milliseconds since 1970, as from 1990."""
    return bool(ends and TIME_LABEL.search(label)) and all(
        6.3e8 < end < 4.2e9 or 6.3e11 < end < 4.2e12 for end in ends
    )


def sample_all(engine: Engine) -> Values:
    """Samples each table. A database's table that can't be read is left out."""
    tables, values = engine.profile.tables, Values()
    if not isinstance(engine, DatabaseEngine):
        for table in tables:  # one that will be measured needs only a small sample
            ((rows,),) = engine.scan(table, "count(*)", "", QUERY_SECONDS)
            is_large = rows >= _limit(table, 1)
            values |= sample(engine, table, 0.2 if is_large else 1)
        return values
    share = min(1, _FULL_SAMPLES / max(len(tables), 1))
    with engine.one_connection():
        for table in tables:
            try:
                values |= sample(engine, table, share)
            except QueryError as error:
                engine.leave_out([table], str(error), is_broken=True)
    return values


def sample(engine: Engine, table: Table, share: float = 1) -> Values:
    """Sets the table's statistics from its first rows, and returns their values.

    Raises QueryError if it can't be read. A table that is only slow gets no statistics.
    """
    limit = _limit(table, share)
    try:
        if isinstance(engine, DatabaseEngine):
            engine.check_first(table, limit, _SAMPLE_SECONDS)
        rows = engine.scan(table, "*", f"LIMIT {limit}", _SAMPLE_SECONDS)
        table.complete = table.measured = len(rows) < limit
    except QueryTimeout:
        rows, table.complete, table.measured = [], False, False
    table.rows, values = len(rows), Values()
    for index, column in enumerate(table.columns):
        seen = values[table.name, column.name] = _counted([row[index] for row in rows], column)
        _describe(column, seen)
        if column.kind == "date" and not table.complete:
            column.low = column.high = None  # the first rows are mostly the oldest
    if isinstance(engine, DatabaseEngine) and (times := _unix_times(table, values)):
        for column in times:
            engine.read_as_time(table, column)
        return sample(engine, table, share)
    return values


def _limit(table: Table, share: float) -> int:
    return max(int(share * _TABLE_CELLS / min(len(table.columns), 300)), 100)


def measure(engine: Engine, table: Table, values: Values, seconds: float) -> None:
    """Makes a sampled table's statistics exact, and adds the values that the sample missed.

    It takes one pass, and another for each key or column with such values. Raises QueryError.
    """
    deadline, dialect = time.monotonic() + seconds, engine.profile.dialect

    def scan(select: str, rest: str = "") -> list[Sequence[Any]]:
        if (left := deadline - time.monotonic()) <= 0:
            raise QueryTimeout(seconds)
        return engine.scan(table, select, rest, left)

    facts: list[dict[str, Any]] = []
    for start in range(0, len(table.columns), _COLUMNS_AT_ONCE):
        asked = [
            _questions(column, values[table.name, column.name], dialect)
            for column in table.columns[start : start + _COLUMNS_AT_ONCE]
        ]
        ((rows, *found),) = scan(", ".join(["count(*)", *(q for a in asked for q in a.values())]))
        answers = map(to_json_value, found)
        facts += [{name: next(answers) for name in each} for each in asked]
    for column, own in zip(table.columns, facts, strict=True):
        name, seen = quoted(column.name, dialect), values[table.name, column.name]
        if own.get("first") != own.get("low") or own.get("last") != own.get("high"):
            column.open_ended |= column.kind == "date"
        if column.unique and _is_exact(column, seen) and "distinct" not in own:
            # Ids mostly rise from row to row, and to see that is much cheaper than to count them.
            falls = f"QUALIFY {name} <= lag({name}) OVER () LIMIT 1"
            rises = dialect == "duckdb" and own["filled"] == rows and not scan(name, falls)
            own["distinct"] = rows if rises else scan(f"count(DISTINCT {name})")[0][0]
        is_listed = column.kind == "text" or (column.kind == "number" and len(seen) <= _FEW_VALUES)
        has_more = own.get("unseen") or (
            is_listed and len(seen) < own.get("distinct", 0) <= _MAX_VALUES
        )
        if has_more and all(len(str(value)) <= _MAX_VALUE_LENGTH for value in seen):
            groups = scan(f"{name}, count(*)", f"GROUP BY {name} LIMIT {_MAX_VALUES + 1}")
            counts = Counter({to_json_value(value): count for value, count in groups})
            own["filled"] -= counts.pop("", 0)
            counts.pop(None, None)
            values[table.name, column.name] = counts
            own["distinct"] = len(counts)
    for column, own in zip(table.columns, facts, strict=True):
        _apply(column, own, values[table.name, column.name], rows, table.rows)
    table.rows, table.measured = rows, True


def _questions(column: Column, seen: Counter[Any], dialect: str) -> dict[str, str]:
    """The aggregates that say what the sample can't, by name."""
    name = quoted(column.name, dialect)
    asked = {"filled": f"count({name})"}
    if column.kind == "date":
        usual = f"CASE WHEN {name} > '{FIRST_DAY}' AND {name} < '{LAST_DAY}' THEN {name} END"
        asked |= {"first": f"min({name})", "last": f"max({name})"}
        asked |= {"low": f"min({usual})", "high": f"max({usual})"}
    elif column.kind == "number" and not column.as_text:
        asked |= {"low": f"min({name})", "high": f"max({name})"}
    if not _is_exact(column, seen) or column.kind == "date":
        return asked
    if not seen:
        return asked | {"unseen": asked["filled"]} if column.kind == "text" else asked
    is_few = len(seen) <= _FEW_VALUES and not column.unique
    if is_few and dialect != "duckdb":  # the others sort all the rows to count distinct values
        listed = ", ".join(literal(v, dialect) if isinstance(v, str) else str(v) for v in seen)
        if len(listed) < 20_000:
            return asked | {"unseen": f"count(CASE WHEN {name} NOT IN ({listed}) THEN 1 END)"}
    if is_few or (column.kind == "text" and not column.unique):
        asked["distinct"] = f"count(DISTINCT {name})"
    return asked


def _is_exact(column: Column, seen: Counter[Any]) -> bool:
    """Whether the column's values can be names or keys, unlike measurements and documents."""
    return column.comparable and not any(isinstance(value, float) for value in seen)


def _apply(
    column: Column, facts: dict[str, Any], seen: Counter[Any], rows: int, sampled: int
) -> None:
    was_unique = column.unique
    _describe(column, seen)
    if "distinct" in facts:
        column.distinct = facts["distinct"]
    elif "unseen" not in facts and column.distinct > sampled / 50:
        column.distinct = column.distinct * rows // sampled  # only rules of thumb use it
    column.unique = was_unique and facts.get("distinct") == facts["filled"]
    column.empty, column.low, column.high = (
        rows - facts["filled"],
        facts.get("low"),
        facts.get("high"),
    )


def _counted(cells: list[Any], column: Column) -> Counter[Any]:
    types = set(map(type, cells)) - {type(None)}
    column.comparable = column.kind != "text" or types <= {str, bool, UUID}
    seen: Counter[Any] = Counter()
    if types & {list, dict, tuple}:
        cells = list(map(to_json_value, cells))
    for cell, count in Counter(cells).items():
        seen[to_json_value(cell)] += count
    column.empty = seen.pop(None, 0) + seen.pop("", 0)
    return seen


def _unix_times(table: Table, values: Values) -> list[Column]:
    return [
        column
        for column in table.columns
        if column.kind == "number"
        and not column.as_text
        and is_unix_time(column.label, [v for v in values[table.name, column.name] if v])
    ]


def _near_duplicates(seen: Counter[Any]) -> tuple[str, str] | None:
    """Finds two values that differ only by spaces or final punctuation, which may be a typo."""
    firsts: dict[str, str] = {}
    for value in (value for value in seen if isinstance(value, str)):
        first = firsts.setdefault(fold(value).rstrip(".,;").replace(" ", ""), value)
        if fold(first) != fold(value):
            return first, value
    return None


def _describe(column: Column, seen: Counter[Any]) -> None:
    column.distinct = len({fold(str(v)) for v in seen}) if column.kind == "text" else len(seen)
    column.unique = bool(seen) and column.distinct == seen.total()
    column.examples = [v[:60] if isinstance(v, str) else v for v, _ in seen.most_common(3)]
    if column.kind == "text" and (pair := _near_duplicates(seen)):
        note = f"In {column.label}, {pair[0]!r} and {pair[1]!r} count as different values."
        column.notes += [note] * (note not in column.notes)
    if column.kind != "text" and not column.as_text:
        ordered = [value for value in seen if isinstance(value, str) == (column.kind == "date")]
        if column.kind == "date":
            usual = [value for value in ordered if _is_usual_date(value)]
            column.open_ended, ordered = len(usual) < len(ordered), usual
        column.low, column.high = min(ordered, default=None), max(ordered, default=None)


def _is_usual_date(text: str) -> bool:
    return FIRST_DAY < text < LAST_DAY and text[4:5] == "-" and not text.endswith("BC")
