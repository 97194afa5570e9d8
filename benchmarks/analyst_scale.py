"""The analyst's own time and memory on large CSV files, beside bare DuckDB, and on many tables."""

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
        ["Rows", "Ours", "Bare DuckDB", "Ratio", "Peak memory", "Start-up, once"],
        [
            [
                f"{r['rows']:,}",
                *(f"{r['ours']:.2f} s", f"{r['baseline']:.2f} s", f"{r['ratio']:.2f}"),
                *(f"{r['peak_mb']:.0f} MB", f"{r['start_up']:.1f} s"),
            ]
            for r in results
        ],
    )
    tables = _many_tables()
    print_table(
        ["Tables", "A question", "For each table"],
        [
            [str(n), f"{seconds:.2f} s", f"{1000 * seconds / n:.0f} ms"]
            for n, seconds in tables.items()
        ],
    )
    return {**results[-1], "unit": "seconds", "smaller": results[0], "tables": tables}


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
    ours, bare = [], []
    with ScriptedModel(otherwise=scripted.querying(QUERY)):
        start_up, _ = _ask(small)  # the imports, which the baseline isn't charged for either
        for _ in range(ROUNDS):
            os.utime(path)  # so that nothing is reused from the last round
            seconds, output = _ask(path)
            ours.append(seconds)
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
        "peak_mb": peak / (2**20 if sys.platform == "darwin" else 2**10),
        "start_up": start_up,
    }


def _ask(path: Path) -> tuple[float, dict[str, Any]]:
    """The whole run's time, with its checkpoints, chart and instant model call."""
    began = time.perf_counter()
    asked = scoregraph.ask(path, QUESTION, today=date(2025, 7, 15), chart=path.with_suffix(".png"))
    run = scoregraph.blocking(asked)
    if run.status != "succeeded":
        raise AssertionError(run.error)
    return time.perf_counter() - began, run.output
