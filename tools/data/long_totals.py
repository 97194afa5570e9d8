"""Finds the totals of a long table that no single stretch of it can show, once DuckDB holds it."""

import bisect
from collections.abc import Iterator
from typing import Any

import duckdb

from scoregraph.tools.data.grid import ID_LABEL
from scoregraph.tools.data.profile import Column, quoted
from scoregraph.tools.data.totals import LIKELY, POSSIBLE, SURE

_MAX_AMOUNTS, _MAX_LABELS = 6, 12
_HEAD_ROWS, _EDGE_ROWS = 2000, 500
_TOWERING = 20  # times the usual amount
_MIN_RUN = 10
_MAX_AMOUNT = 1e30  # a larger number stands for "no value", and would overflow a sum


def find(
    connection: duckdb.DuckDBPyConnection, table: str, columns: list[tuple[Column, str]], line: str
) -> dict[int, float]:
    """Returns the evidence for each total in `table`, by its rowid.

    Each column comes with the SQL that reads it. `line` is the SQL for a row's number in its file.
    """

    def first(kind: str, count: int) -> dict[str, str]:
        own = [(c, sql) for c, sql in columns if c.kind == kind]
        own = [(c, sql) for c, sql in own if kind != "number" or not ID_LABEL.search(c.label)]
        return {quoted(column.name): sql for column, sql in own[:count]}

    amounts, labels = first("number", _MAX_AMOUNTS), first("text", _MAX_LABELS)
    if not (names := list(amounts)):
        return {}
    dates = " OR ".join(f"{sql} IS NOT NULL" for sql in first("date", _MAX_LABELS).values())
    used = amounts | labels | {'"#place"': "rowid", '"#line"': line, '"#dated"': dates or "false"}
    rows = f"SELECT {', '.join(f'{sql} AS {name}' for name, sql in used.items())} FROM {table}"

    def fetch(sql: str) -> list[Any]:
        return connection.execute(f"WITH t AS NOT MATERIALIZED ({rows}) {sql}").fetchall()

    head = [f"median(abs(nullif({name}::DOUBLE, 0)))" for name in names]
    head += [f"count(DISTINCT {label}) < 0.9 * count(*)" for label in labels]
    (usual,) = fetch(f"SELECT {', '.join(head)} FROM (FROM t LIMIT {_HEAD_ROWS})")
    (whole,) = fetch(
        f"SELECT {', '.join(f'[sum({n}), max(abs({n}))]::DOUBLE[]' for n in names)} FROM t"
    )
    found: dict[int, float] = {}
    if any((largest or 0) > _MAX_AMOUNT for _, largest in whole):
        return found
    for label in (
        label for label, repeats in zip(labels, usual[len(names) :], strict=True) if repeats
    ):
        found |= fetch(_halves(label, names, whole))
    values = ", ".join(f"coalesce({name}::DOUBLE, 0)" for name in names)
    every = f'SELECT {values}, "#place", "#dated" FROM t'
    ((last,),) = fetch('SELECT max("#place") FROM t')
    tail = fetch(f'{every} WHERE "#place" > {last - _EDGE_ROWS}')[::-1]
    for edge, step in ((fetch(f"{every} LIMIT {_EDGE_ROWS}"), 1), (tail, -1)):
        for at in range(len(names)):
            if not found and _divided(edge, at):
                found = _divided(fetch(every)[::step], at)
    for name, median, (_, largest) in zip(names, usual, whole, strict=False):
        if largest and largest > (limit := _TOWERING * (median or 0)):
            found |= _by_runs(fetch(_marks(name, limit, found)))
    return found


def _halves(label: str, amounts: list[str], whole: tuple[Any, ...]) -> str:
    """SQL for the rows under a label, such as "All", that add up to as much as all the others."""
    tests = ["false"]
    for name, (total, top) in zip(amounts, whole, strict=True):
        own, margin = f"sum({name})", 0.011 + abs(total or 0) * 1e-11
        if total and abs(3 * top - total) < margin:  # a grand total counts everything once more
            own, total = f"{own} - if(max({name}) = {top!r}, {top!r}, 0)", total - top
        if total and abs(total) >= 10_000:  # or it would match by chance
            tests.append(f"abs(2 * ({own}) - {total!r}) < {margin}")
    # A payment is the sum of its invoices, and revenue that of cost and profit.
    return f"""
        , half AS MATERIALIZED (
            SELECT {label} AS label, count(*) AS own, sum(count(*)) OVER () AS every FROM t
            GROUP BY {label} QUALIFY ({" OR ".join(tests)}) AND own > 1 AND every >= 3 * own)
        SELECT "#place", CASE WHEN "#dated" THEN {POSSIBLE} WHEN every < 4 * own THEN {LIKELY}
                              ELSE {SURE} END::DOUBLE
        FROM t JOIN half ON t.{label} IS NOT DISTINCT FROM half.label"""


def _divided(rows: list[Any], at: int) -> dict[int, float]:
    """The totals of small groups, if nearly all the rows fall into groups that end with theirs."""
    starts, before = {0.0: 0, round(rows[0][at], 3): 1}, {}  # by the running sum, and by their end
    running = 0.0
    for end, row in enumerate(rows):
        start = starts.get(round(running - row[at], 3), end)
        running += row[at]
        if row[at] and end - start > 1:
            before[end + 1] = start
            starts[round(running, 3)] = end + 1
    ends = [max(before, default=0)]
    while ends[-1] in before:
        ends.append(before[ends[-1]])
    if len(ends) < 6 or ends[0] < len(rows) - _EDGE_ROWS // 4:
        return {}
    evidence = SURE if ends[0] > 3.5 * len(ends) else LIKELY
    return {rows[end - 1][-2]: POSSIBLE if rows[end - 1][-1] else evidence for end in ends[:-1]}


def _marks(name: str, limit: float, known: dict[int, float]) -> str:
    """SQL for the rows that tower, and those beside a break, each with the running sum."""
    return f"""
        SELECT place, value, running, abs(value) > {limit!r}, dated, is_first, is_last FROM (
            SELECT "#place" AS place, coalesce({name}::DOUBLE, 0) AS value, "#dated" AS dated,
                   sum(coalesce({name}::DOUBLE, 0)) OVER (ROWS UNBOUNDED PRECEDING) AS running,
                   coalesce("#line" <> lag("#line") OVER () + 1, true) AS is_first,
                   coalesce("#line" <> lead("#line") OVER () - 1, true) AS is_last
            FROM t WHERE "#place" NOT IN (SELECT unnest({list(known)}::BIGINT[])))
        WHERE abs(value) > {limit!r} OR is_first OR is_last"""


def _by_runs(marks: list[Any]) -> dict[int, float]:
    """The towering rows that are the sum of the rows up to an end, a break or another total."""
    below = [(p, v, run - v, towers, first) for p, v, run, towers, _, first, _ in marks]
    above = [(p, v, -run, towers, last) for p, v, run, towers, _, _, last in reversed(marks)]
    found = max((set(_chain(below)), set(_chain(above))), key=len)
    # A grand total may stand on the other side than the subtotals.
    data = marks[-1][2] - sum(mark[1] for mark in marks if mark[0] in found)
    found |= {
        m[0] for m in (marks[0], marks[-1]) if found and m[3] and abs(2 * m[1] - data) < 0.011
    }
    return {
        place: LIKELY if dated or len(found) == 1 else SURE
        for place, _, _, _, dated, _, _ in marks
        if place in found
    }


def _chain(marks: list[tuple[int, float, float, bool, bool]]) -> Iterator[int]:
    """Each mark has its place, its value, the sum before it, and whether it towers or starts."""
    ends, taken = [(marks[0][2], marks[0][0])], 0.0
    latest = ends[0]
    for place, value, before, towers, starts in marks:
        before -= taken
        if towers:
            margin = min(0.011, abs(value) * 1e-5) + abs(before) * 1e-11
            at = bisect.bisect_left(ends, (before - value - margin,))
            if any(
                abs(before - total - value) <= margin and abs(place - start) >= _MIN_RUN
                for total, start in (latest, *ends[at : at + 1])
            ):
                yield place
                taken += value
                bisect.insort(ends, (before, place))
        latest = (before, place) if starts else latest
