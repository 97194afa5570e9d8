"""The same questions on the same data as CSV, DataFrame, DuckDB, SQLite, Postgres and MySQL.

The rules alone read the questions, so that any difference is an engine's and not a model's. The
baseline is a query written for each question and run by DuckDB itself.
"""

# ruff: noqa: E501

import csv
import math
import random
import sqlite3
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import duckdb
import psycopg

import scoregraph
from benchmarks import answers, mysql_server, scratch
from benchmarks.table import print_table
from scoregraph.graphs.analyst.guided.plan.sql import to_sql
from scoregraph.graphs.analyst.guided.state import ReadState
from scoregraph.graphs.analyst.guided.workspace import open_workspace
from scoregraph.testing import Reply, ScriptedModel

TODAY = date(2026, 1, 15)
COLUMNS = {
    "customers": "customer_id int, name varchar(40), city varchar(40), segment varchar(20)",
    "orders": "order_id int, customer_id int, ordered date, delivered date, region varchar(20), "
    "product varchar(20), units int, revenue decimal(9,2), cost decimal(9,2), returned varchar(3)",
}
_BOTH = "orders JOIN customers USING (customer_id)"
_MONTHS = "(SELECT strftime(ordered, '%Y-%m') AS m, sum(revenue) AS r FROM orders GROUP BY 1)"
QUESTIONS = {
    "Total revenue": "SELECT sum(revenue) FROM orders",
    "How many orders were there?": "SELECT count(*) FROM orders",
    "Average units": "SELECT avg(units) FROM orders",
    "Average cost by product": "SELECT product, avg(cost) FROM orders GROUP BY 1",
    "Median revenue by region": "SELECT region, median(revenue::DOUBLE) FROM orders GROUP BY 1",
    "90th percentile of revenue": "SELECT quantile_cont(revenue::DOUBLE, 0.9) FROM orders",
    "Correlation between units and cost": "SELECT corr(units, cost) FROM orders",
    "Total revenue by month": f"FROM {_MONTHS}",
    "Total units by quarter": "SELECT year(ordered) || '-Q' || quarter(ordered), sum(units) FROM orders GROUP BY 1",
    "Total units by week in 2025": "SELECT date_trunc('week', ordered)::DATE::TEXT, sum(units) FROM orders WHERE year(ordered) = 2025 GROUP BY 1",
    "Total revenue by weekday": "SELECT dayname(ordered), sum(revenue) FROM orders GROUP BY 1",
    "Total revenue in March": "SELECT sum(revenue) FROM orders WHERE strftime(ordered, '%Y-%m') = '2025-03'",
    "Total revenue last month": "SELECT sum(revenue) FROM orders WHERE ordered >= '2025-12-01'",
    "Total revenue on weekends": "SELECT sum(revenue) FROM orders WHERE isodow(ordered) > 5",
    "Month over month revenue growth in 2025": f"FROM (SELECT m, r / lag(r) OVER (ORDER BY m) - 1 FROM {_MONTHS}) WHERE m > '2025'",
    "Running total of revenue by month": f"SELECT m, sum(r) OVER (ORDER BY m) FROM {_MONTHS}",
    "Revenue growth from 2024 to 2025": "SELECT sum(revenue) FILTER (year(ordered) = 2025) / sum(revenue) FILTER (year(ordered) = 2024) - 1 FROM orders",
    "Each product's share of revenue": "SELECT product, sum(revenue) / sum(sum(revenue)) OVER () FROM orders GROUP BY 1",
    "Returned rate by product": "SELECT product, avg((returned = 'Yes')::INT) FROM orders GROUP BY 1",
    "Top 3 products by revenue": "SELECT product FROM orders GROUP BY 1 ORDER BY sum(revenue) DESC LIMIT 3",
    "Top product by units in each city": f"SELECT city, product FROM {_BOTH} GROUP BY 1, 2 QUALIFY rank() OVER (PARTITION BY city ORDER BY sum(units) DESC) = 1",
    "Which products have total revenue above the average?": "SELECT product FROM orders GROUP BY 1 HAVING sum(revenue) > (SELECT sum(revenue) / count(DISTINCT product) FROM orders)",
    "Total revenue by segment": f"SELECT segment, sum(revenue) FROM {_BOTH} GROUP BY 1",
    "Total revenue in zurich": f"SELECT sum(revenue) FROM {_BOTH} WHERE city = 'Zürich'",
    "Total units for Baker's dozen": "SELECT sum(units) FROM orders WHERE product = 'Baker''s dozen'",
    "How many customers have no orders?": "SELECT count(*) FROM customers ANTI JOIN orders USING (customer_id)",
    "Top 5 customers by revenue": f"SELECT name FROM {_BOTH} GROUP BY 1 ORDER BY sum(revenue) DESC LIMIT 5",
    "Average days from ordered to delivered": "SELECT avg(delivered - ordered) FROM orders",
    "How many orders have a blank region?": "SELECT count(*) FROM orders WHERE region IS NULL",
    "How many orders have revenue between 100 and 200?": "SELECT count(*) FROM orders WHERE revenue BETWEEN 100 AND 200",
}  # fmt: skip


def run(data: Path | None, limit: int | None) -> dict[str, Any]:
    """`limit` is the number of orders. By default, there are more than a profile samples."""
    found: dict[str, list[Any]] = {}
    with tempfile.TemporaryDirectory() as folder, _sources(Path(folder), limit or 40_000) as made:
        for name, source in made.items():
            found[name] = [_ask(source, question) for question in QUESTIONS]
        with duckdb.connect(made["DuckDB"], read_only=True) as connection:
            gold = [_plain(connection.execute(sql).fetchall()) for sql in QUESTIONS.values()]
    same = {name: list(map(_are_same, rows, found["CSV"])) for name, rows in found.items()}
    right = {
        name: [answers.same_rows(*pair, False, False) for pair in zip(rows, gold, strict=True)]
        for name, rows in found.items()
    }
    for place, question in enumerate(QUESTIONS):
        for name in (name for name in found if not (same[name][place] and right[name][place])):
            print(f"{name}: {question} {found[name][place][:3]}, not {gold[place][:3]}")
    print_table(
        ["Source", "The same rows as CSV", "The baseline's rows"],
        [[name, sum(same[name]), sum(right[name])] for name in found],
    )
    return {
        "ours": sum(map(all, zip(*same.values(), strict=True))) / len(QUESTIONS),
        "baseline": sum(map(all, zip(*right.values(), strict=True))) / len(QUESTIONS),
        "questions": len(QUESTIONS),
    }


def planned(sources: list[str], questions: list[str]) -> Iterator[list[list[Any]]]:
    """The rows of each question's plan, with no run around it."""
    asked = ReadState(question="x", sources=sources, today=TODAY)
    asked.trail.run_id = uuid.uuid4().hex
    workspace = open_workspace(asked)
    for question in questions:
        parsed = workspace.reader.read(question)
        yield workspace.dataset.query(to_sql(parsed.plan, workspace.view, parsed.joins)).rows


def _ask(source: Any, question: str) -> list[list[Any]]:
    with ScriptedModel(otherwise=Reply("No model.", status=400)):
        settings = scoregraph.Settings(models={"scripted": {"small": True}})
        run = scoregraph.blocking(scoregraph.ask(source, question, today=TODAY, settings=settings))
    return run.output["rows"] if run.status == "succeeded" else [[run.error]]


def _are_same(rows: list[list[Any]], others: list[list[Any]]) -> bool:
    """Whether there are rows, in the same order, and their figures agree to nine digits."""
    ours, theirs = ([cell for row in each for cell in (*row, "\n")] for each in (rows, others))
    return len(ours) == len(theirs) > 0 and all(
        math.isclose(a, b) if isinstance(a, float) and isinstance(b, float) else a == b
        for a, b in zip(ours, theirs, strict=True)
    )


def _plain(rows: list[tuple[Any, ...]]) -> list[list[Any]]:
    return [[c if c is None or isinstance(c, str) else float(c) for c in row] for row in rows]


def _tables(count: int) -> dict[str, list[tuple[Any, ...]]]:
    """Orders in date order, with blanks, accents, and a product that only the last ones have."""
    chance, orders = random.Random(1), []
    cities, products = ["Oslo", "Zürich", "São Paulo", "Leeds"], ["Tea", "Mug", "Pot", "Café"]
    customers = [
        (n, f"Firm {n * 7}", chance.choice(cities), chance.choice(["Retail", "Trade"]))
        for n in range(1, 301)
    ]
    for n in range(count):
        day, units = date(2024, 1, 1) + timedelta(731 * n // count), chance.randint(1, 9)
        delivered = day + timedelta(chance.randint(1, 9))
        price = chance.randint(500, 5000)
        orders.append(
            (
                *(n + 1, chance.randint(1, 280), str(day), str(delivered) if n % 11 else None),
                chance.choice(["North", "South", "East", "West", None]),
                chance.choice(products + ["Baker's dozen"] * (n > 0.9 * count)),
                *(units, units * price / 100, units * (price // 2) / 100 if n % 7 else None),
                chance.choice(["Yes", "No", "No", "No"]),
            )
        )
    return {"customers": customers, "orders": orders}


@contextmanager
def _sources(folder: Path, count: int) -> Iterator[dict[str, Any]]:
    import pandas

    tables = _tables(count)
    files = {name: str(folder / f"{name}.csv") for name in tables}
    for name, rows in tables.items():
        with Path(files[name]).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([[c.split()[0] for c in COLUMNS[name].split(", ")], *rows])
    made: dict[str, Any] = {"CSV": list(files.values())}
    made["DataFrame"] = {name: pandas.read_csv(path) for name, path in files.items()}
    made |= {"DuckDB": str(folder / "shop.duckdb"), "SQLite": str(folder / "shop.sqlite")}
    with duckdb.connect(made["DuckDB"]) as connection:
        for name, path in files.items():
            connection.execute(f"CREATE TABLE {name} ({COLUMNS[name]}); COPY {name} FROM '{path}'")
    with ExitStack() as servers:
        address = servers.enter_context(scratch.database())
        made["Postgres"] = f"postgresql://?{urlencode(psycopg.conninfo.conninfo_to_dict(address))}"
        made["MySQL"] = servers.enter_context(mysql_server.running(scoregraph.Settings().home))
        if mysql_server.mariadb():
            made["MariaDB"] = servers.enter_context(mysql_server.running(folder, "mariadb"))
        connections = [(sqlite3.connect(made["SQLite"]), "?"), (psycopg.connect(address), "%s")]
        connections += [(mysql_server.connect(made[k]), "%s") for k in made if k.startswith("M")]
        for connection, mark in connections:
            with closing(connection):
                for name, rows in tables.items():
                    cursor, marks = connection.cursor(), ", ".join([mark] * len(rows[0]))
                    cursor.execute(f"CREATE TABLE {name} ({COLUMNS[name]})")
                    cursor.executemany(f"INSERT INTO {name} VALUES ({marks})", rows)
                connection.commit()
        yield made
