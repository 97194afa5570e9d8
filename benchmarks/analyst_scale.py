"""The analyst's own time and memory on large and wide CSV files, and on many tables."""

import itertools
import multiprocessing
import os
import resource
import sqlite3
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Any

import duckdb

import scoregraph
from benchmarks import scripted
from benchmarks.table import print_table
from scoregraph.testing import ScriptedModel

QUESTION = "Which product had the highest revenue last month?"
QUERY = (
    "SELECT product, SUM(revenue) FROM sales GROUP BY product ORDER BY SUM(revenue) DESC LIMIT 1"
)
# It shares no column with the first, so that nothing of that answer can serve it.
SECOND_QUESTION = "Which region sold the most units?"
SECOND_QUERY = "SELECT region, SUM(units) FROM sales GROUP BY region ORDER BY 2 DESC LIMIT 1"
WIDTHS, WIDE_ROWS = (190, 1900), 200
ROUNDS = 5
TABLES = (25, 50, 100, 300)


def run(data: Path | None, limit: int | None) -> dict[str, Any]:
    """`limit` is the larger file's rows."""
    largest, results = limit or 10_000_000, []
    for rows in (max(largest // 10, 1), largest):
        with tempfile.TemporaryDirectory() as folder:
            _write(Path(folder, "sales.csv"), rows)
            # A process for each size, so that its peak memory is its own.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                results.append({"rows": rows, **pool.submit(_measure, Path(folder)).result()})
    print_table(
        ["Rows", "Ours", "Bare DuckDB", "Ratio", "Second question", "Peak memory", "Start-up"],
        [
            [
                f"{r['rows']:,}",
                *(f"{r['ours']:.2f} s", f"{r['baseline']:.2f} s", f"{r['ratio']:.2f}"),
                f"{r['second']:.2f} s, {r['second_ratio']:.2f} of the first",
                *(f"{r['peak_mb']:.0f} MB", f"{r['start_up']:.1f} s"),
            ]
            for r in results
        ],
    )
    wide = _wide_files()
    wide_ratio = wide[WIDTHS[1]] / wide[WIDTHS[0]]
    print_table(
        ["Columns", "A question", "Ratio"],
        [[f"{n:,}", f"{took:.2f} s", f"{took / wide[WIDTHS[0]]:.1f}"] for n, took in wide.items()],
    )
    tables = _many_tables()
    print_table(
        ["Tables", "A question", "For each table"],
        [
            [str(n), f"{seconds:.2f} s", f"{1000 * seconds / n:.0f} ms"]
            for n, seconds in tables.items()
        ],
    )
    others = {"smaller": results[0], "wide": wide, "wide_ratio": wide_ratio, "tables": tables}
    return {**results[-1], "unit": "seconds", **others}


def _wide_files() -> dict[int, float]:
    """The time of a whole run on a file of so many columns: numbers, text and dates by turns."""
    kinds = (
        "round(hash(i, {0}) % 100000 / 100, 2)",
        "'kind ' || hash(i, {0}) % 9",
        "hash(i, {0}) % 500",
        "DATE '2024-01-01' + (hash(i, {0}) % 700)::INT",
    )
    seconds = {}
    reply = scripted.querying("SELECT SUM(field_0) FROM wide")
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(otherwise=reply):
        for width in WIDTHS:
            cells = ", ".join(f"{kinds[n % 4].format(n)} AS field_{n}" for n in range(width))
            path, times = Path(folder, "wide.csv"), []
            duckdb.sql(f"SELECT {cells} FROM range({WIDE_ROWS}) t(i)").write_csv(str(path))
            for _ in range(3):  # the median leaves out the imports
                os.utime(path)
                times.append(_ask(path, "Total field 0")[0])
            seconds[width] = statistics.median(times)
    return seconds


def _many_tables() -> dict[int, float]:
    """The time of a question, by rules alone, on SQLite tables that only column names link."""
    from benchmarks.analyst import rules_alone  # not in the processes whose memory is measured

    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        for count in (2, *TABLES):  # the first pays for the imports
            path = Path(folder, f"{count}.sqlite")
            name = _write_tables(path, count)
            began = time.perf_counter()
            rows, _ = rules_alone([path], {"question": f"Total {name} amount by status"})
            seconds[count] = time.perf_counter() - began
            if sorted(rows) != [["closed", 2600], ["open", 2500]]:
                raise AssertionError(rows)
    return {count: seconds[count] for count in TABLES}


def _write_tables(path: Path, count: int) -> str:
    """Each table refers to the one before, and all share a key. Returns the last one's name."""
    syllables = itertools.product("bdfghjklmn", "aeiou", "pqrtvwxz")
    names = ["".join(letters) + "item" for letters in itertools.islice(syllables, count)]
    rows = [(n, n % 20 + 1, f"C{n}", ("closed", "open")[n % 2], 4 * n) for n in range(1, 51)]
    with closing(sqlite3.connect(path)) as connection, connection:
        for before, name in itertools.pairwise([names[-1], *names]):
            connection.execute(
                f"CREATE TABLE {name} ({name}_id, {before}_id, code, status, amount)"
            )
            connection.executemany(f"INSERT INTO {name} VALUES (?, ?, ?, ?, ?)", rows)
    return names[-1]


def _write(path: Path, rows: int) -> None:
    duckdb.sql(
        f"""SELECT i AS order_id, DATE '2024-01-01' + (hash(i) % 700)::INT AS date,
                   ['North', 'South', 'East', 'West'][1 + (hash(i, 1) % 4)::INT] AS region,
                   'Product ' || hash(i, 2) % 50 AS product, 1 + hash(i, 3) % 9 AS units,
                   round(hash(i, 4) % 100000 / 100, 2) AS revenue
            FROM range({rows}) t(i)"""
    ).write_csv(str(path))


def _measure(folder: Path) -> dict[str, float]:
    path, small = folder / "sales.csv", folder / "small" / "sales.csv"
    small.parent.mkdir()
    _write(small, 1000)
    ours, second, bare = [], [], []

    def reply(request: dict[str, Any]) -> Any:
        is_second = SECOND_QUESTION in str(request["messages"])
        return scripted.querying(SECOND_QUERY if is_second else QUERY)(request)

    with ScriptedModel(otherwise=reply):
        start_up, _ = _ask(small)  # the imports, which the baseline isn't charged for either
        for _ in range(ROUNDS):
            os.utime(path)  # so that nothing is reused from the last round
            seconds, output = _ask(path)
            ours.append(seconds)
            second.append(_ask(path, SECOND_QUESTION)[0])
            began = time.perf_counter()
            with duckdb.connect() as connection:
                sql = output["sql"].replace("FROM sales", f"FROM '{path}'")
                ((product, total),) = connection.execute(sql).fetchall()
            bare.append(time.perf_counter() - began)
            if output["rows"][0][0] != product or abs(output["rows"][0][1] - total) > 0.01:
                raise AssertionError(f"{output['rows']} differs from {product}, {total}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "ours": statistics.median(ours),
        "baseline": statistics.median(bare),
        "ratio": statistics.median(ours) / statistics.median(bare),
        "second": statistics.median(second),
        "second_ratio": statistics.median(second) / statistics.median(ours),
        "peak_mb": peak / (2**20 if sys.platform == "darwin" else 2**10),
        "start_up": start_up,
    }


def _ask(path: Path, question: str = QUESTION) -> tuple[float, dict[str, Any]]:
    """The whole run's time, with its checkpoints, chart and instant model call."""
    began = time.perf_counter()
    asked = scoregraph.ask(path, question, today=date(2025, 7, 15), chart=path.with_suffix(".png"))
    run = scoregraph.blocking(asked)
    if run.status != "succeeded":
        raise AssertionError(run.error)
    return time.perf_counter() - began, run.output
