"""Business questions that the rules answer with no model, alike in all three engines."""

import sqlite3
import statistics
from collections import Counter
from datetime import date
from pathlib import Path

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoregraph as sg
from scoregraph.graphs.analyst.guided.plan import sql
from scoregraph.graphs.analyst.guided.query.from_plan import attempt_from_plan
from scoregraph.graphs.analyst.guided.state import ReadState
from scoregraph.graphs.analyst.guided.workspace import open_workspace
from scoregraph.testing import ScriptedModel
from tests.helpers import SALES, small_model, write

COLUMNS = {
    "lines": "order_id int, day date, region text, product text, revenue int, cost int, returned text",
    "budget": 'team text, kind text, "2022" int, "2023" int, "2024" int',
    "customers": "customer_id int PRIMARY KEY, name text, city text, credit_amount int",
    "orders": "order_id int PRIMARY KEY, customer_id int REFERENCES customers, amount int,"
    " opened date, closed date",
    "visits": "visit_id int PRIMARY KEY, customer_id int REFERENCES customers, minutes int",
}
ROWS = {
    "lines": [
        (1, "2024-12-05", "North", "Tea", 50, 40, "No"),
        (2, "2025-01-04", "North", "Tea", 10, 9, "Yes"),
        (2, "2025-01-04", "North", "Mug", 30, 6, "No"),
        (3, "2025-01-20", "South", "Tea", 60, 30, "No"),
        (4, "2025-02-03", "South", "Mug", 20, 10, "Yes"),
        (4, "2025-02-03", "South", "Pot", 100, 50, "Yes"),
        (5, "2025-04-09", "North", "Pot", 30, 5, "No"),
    ],
    "budget": [("A", "Fixed", 10, 20, 40), ("B", "Fixed", 30, 30, 20), ("C", "Extra", 0, 50, 100)],
    "customers": [(1, "Ann", "Oslo", 100), (2, "Ann", "Bern", 200), (3, "Cy", "Oslo", 400)],
    "orders": [
        (1, 1, 5, "2025-01-01", "2025-01-03"),
        (2, 1, 7, "2025-01-01", "2025-01-05"),
        (3, 2, 9, "2025-01-02", "2025-01-11"),
    ],
    "visits": [(1, 1, 10), (2, 1, 20), (3, 1, 30), (4, 3, 5)],
}
REVENUES, COSTS = ([row[n] for row in ROWS["lines"]] for n in (4, 5))
CASES = {
    ("lines",): [
        ("What share of revenue comes from Tea?", [[0.4]]),
        ("Each region's share of revenue", [["South", 180, 0.6], ["North", 120, 0.4]]),
        ("Returned rate by region", [["South", 2 / 3], ["North", 0.25]]),
        ("What percentage of orders include a Mug?", [[0.4]]),
        ("Profit margin by region in 2025", [["North", 50 / 70], ["South", 0.5]]),
        ("Ratio of cost to revenue", [[0.5]]),
        ("Ratio of Tea to Mug revenue", [[2.4]]),
        ("Average order value", [[60]]),
        ("Median revenue per order", [[50]]),
        ("How many orders were there?", [[5]]),
        ("Revenue growth from January to February 2025", [[100, 120, 20, 0.2]]),
        # April has no month before it, and January is compared with a month that is not shown.
        ("Month over month revenue growth in 2025", [["2025-01", 100, 50, 1], ["2025-02", 120, 20, 0.2]]),
        ("Running total of revenue by quarter", [["2024-Q4", 50, 50], ["2025-Q1", 220, 270], ["2025-Q2", 30, 300]]),
        ("Top product by revenue in each region", [["North", "Tea", 60], ["South", "Pot", 100]]),
        ("75th percentile of revenue", [[55]]),
        ("Correlation between revenue and cost", [[statistics.correlation(REVENUES, COSTS)]]),
        ("Which products have total revenue above the average?", [["Pot"], ["Tea"]]),
        ("How many rows have a cost above the average for their own region?", [[2]]),
        ("Total revenue on weekends", [[40]]),
    ],
    ("budget",): [
        ("Total budget by year", [[2022, 40], [2023, 100], [2024, 160]]),
        ("Budget growth from 2023 to 2024 by kind", [["Extra", 50, 100, 50, 1], ["Fixed", 50, 60, 10, 0.2]]),
        ("CAGR from 2022 to 2024", [[40, 160, 120, 1]]),
    ],
    ("customers", "orders", "visits"): [
        # Joined in one query, Ann's orders would count three times, and her visits twice.
        ("Total order amount and number of visits for each city", [["Oslo", 12, 4], ["Bern", 9, 0]]),
        ("Total credit amount of customers who have orders", [[300]]),
        ("Top 2 customers by order amount", [["Ann", 12], ["Ann", 9]]),
        ("How many customers have fewer than 2 orders?", [[2]]),
        ("Average days from opened to closed", [[5]]),
    ],
}  # fmt: skip


def source(engine, tables, new_database):
    if engine == "duckdb":
        header = {t: [c.split()[0] for c in COLUMNS[t].split(", ")] for t in tables}
        lines = {t: [",".join(map(str, row)) for row in (header[t], *ROWS[t])] for t in tables}
        return [str(write(f"{table}.csv", "\n".join(lines[table]))) for table in tables]
    address = new_database() if engine == "postgres" else "data.sqlite"
    with (psycopg if engine == "postgres" else sqlite3).connect(address) as connection:
        for table in tables:
            connection.execute(f"CREATE TABLE {table} ({COLUMNS[table]})")
            connection.execute(f"INSERT INTO {table} VALUES {', '.join(map(str, ROWS[table]))}")
    return [address]


@pytest.mark.parametrize("tables", CASES, ids="-".join)
@pytest.mark.parametrize("engine", ["duckdb", "sqlite", "postgres"])
def test_each_part_of_a_plan_in_each_engine(engine, tables, new_database):
    asked = ReadState(question="x", sources=source(engine, tables, new_database))
    asked.trail.run_id = f"{engine} {tables}"
    workspace = open_workspace(asked)
    for question, expected in CASES[tables]:
        parsed = workspace.reader.read(question)
        assert parsed.reading.is_settled, (question, parsed.reading)
        rows = workspace.dataset.query(sql.to_sql(parsed.plan, workspace.view, parsed.joins)).rows
        assert rows == [pytest.approx(row) for row in expected], question


@settings(max_examples=10)
@given(st.lists(st.tuples(st.sampled_from(["Elm", "Oak", "Ash"]), st.integers(1, 999)), min_size=6))
def test_shares_are_each_groups_part_of_the_total(rows):
    name = f"t{abs(hash(tuple(rows)))}.csv"
    write(name, "shop,revenue\nFir,1000\nFir,1000\n" + "".join(f"{shop},{n}\n" for shop, n in rows))
    workspace, totals = (
        open_workspace(ReadState(question="x", sources=[name])),
        Counter(Fir=2000),
    )
    for shop, revenue in rows:
        totals[shop] += revenue
    parsed = workspace.reader.read("share of revenue by shop")
    found = workspace.dataset.query(sql.to_sql(parsed.plan, workspace.view, parsed.joins))
    assert {row[0]: row[-1] for row in found.rows} == pytest.approx(
        {shop: total / totals.total() for shop, total in totals.items()}
    )


WORDS = """total average median how many share rate ratio growth top 3 2026 March most lowest each by per
    not and or than above between of to the revenue units region product North Mug orders month monthly
    running correlation why vs sorted same both , ( ) 'x' blank including days first difference"""


@settings(max_examples=400)
@given(st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=9))
def test_no_string_of_words_breaks_the_rules(words):
    asked = ReadState(question="x", sources=[SALES], today=date(2026, 12, 1))
    workspace = open_workspace(asked)
    attempt = attempt_from_plan(
        workspace.reader.read(" ".join(words)), workspace.view, asked, "write_guided"
    )
    assert attempt.error or (attempt.text.startswith("SELECT") and attempt.method.endswith("."))


async def test_answers_have_plain_labels_percentages_and_the_winners_value():
    write("visitors.csv", "museum,visitors,fee\nLouvre,9000,$5\nPrado,3000,$7\nTate,4000,$2\n")
    with ScriptedModel():
        for question, start in [
            ("Which museum has the most visitors?", "Louvre has the highest visitors, at 9,000."),
            ("What share of visitors does Tate have?", "The share of total visitors is 25.0%."),
            ("Total fee", "The total fee is $14."),
        ]:
            output = (await sg.ask("visitors.csv", question, settings=small_model())).output
            assert output["answer"].startswith(start) and not output["uncertain"]
        listing = (
            await sg.ask("visitors.csv", "List museum and visitors", settings=small_model())
        ).output
    assert len(listing["rows"]) == 3 and listing["chart"] is None


async def test_a_summary_offers_questions_that_can_be_answered():
    with ScriptedModel():
        output = (await sg.ask(SALES, "Summarise this data", settings=small_model())).output
        assert "sales: 220 rows" in output["answer"] and len(output["suggestions"]) > 3
        for question in output["suggestions"]:
            asked = (await sg.ask(SALES, question, settings=small_model())).output
            assert asked["rows"] and not asked["uncertain"], question


async def test_a_change_is_broken_down_by_the_groups_that_moved_most():
    write(
        "t.csv",
        """
        day,region,product,revenue
        2025-02-03,North,Tea,50
        2025-02-04,South,Tea,50
        2025-02-05,North,Mug,50
        2025-02-06,South,Mug,50
        2025-03-03,North,Tea,20
        2025-03-04,South,Tea,10
        2025-03-05,North,Mug,55
        2025-03-06,South,Mug,55
        """,
    )
    with ScriptedModel():
        output = (
            await sg.ask(
                "t.csv", "Why did revenue drop in March?", chart="c.svg", settings=small_model()
            )
        ).output
    assert output["rows"] == [["Tea", 100, 30, -70], ["Mug", 100, 110, 10]]
    assert "fell by 60 (30.0%), from 200 over 1–6 February 2025 to 140" in output["answer"]
    assert "By product, Tea fell most, by 70. By region, South fell most, by 35" in output["answer"]
    assert "change: −70; product: Tea" in Path("c.svg").read_text() and not output["uncertain"]
