"""Messages of several sentences on a company's database, alike in SQLite and Postgres."""

import sqlite3
from datetime import date

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scoregraph as sg
from scoregraph.graphs.analyst.guided.plan import sql
from scoregraph.graphs.analyst.guided.query.from_plan import attempt_from_plan
from scoregraph.graphs.analyst.guided.state import ReadState
from scoregraph.graphs.analyst.guided.workspace import open_workspace
from scoregraph.testing import Reply, ScriptedModel
from tests.helpers import small_model

TODAY = date(2025, 6, 1)
FIRM = """
CREATE TABLE staff (staff_id int PRIMARY KEY, title text, first_name text, last_name text,
    wage int, reports_to int REFERENCES staff);
CREATE TABLE depots (depot_id int PRIMARY KEY, name text);
CREATE TABLE clients (client_id int PRIMARY KEY, name text, town text);
CREATE TABLE parts (part_id int PRIMARY KEY, name text, quantity_in_stock int, buy_price int);
CREATE TABLE jobs (job_id int PRIMARY KEY, client_id int REFERENCES clients, status text,
    origin_depot_id int REFERENCES depots, destination_depot_id int REFERENCES depots,
    booked_on date, due_date date, delivered_on date, paid_on date, wt_kg int);
CREATE TABLE job_lines (job_id int REFERENCES jobs, part_id int REFERENCES parts, quantity int,
    price_each int);
CREATE TABLE payments (payment_id int PRIMARY KEY, client_id int REFERENCES clients, amount int);
INSERT INTO staff VALUES (1, 'Head', 'Ida', 'Berg', 30, NULL), (2, 'Fitter', 'Tom', 'Holt', 35, 1),
    (3, 'Fitter', 'Eva', 'Lund', 20, 1), (4, 'Trainee', 'Max', 'Roos', 10, 3);
INSERT INTO depots VALUES (1, 'Quay'), (2, 'Hill');
INSERT INTO clients VALUES (1, 'Acme', 'Oslo'), (2, 'Brio', 'Oslo'), (3, 'Cato', 'Bern');
INSERT INTO parts VALUES (1, 'Valve', 500, 4), (2, 'Pump', 900, 30);
INSERT INTO jobs VALUES
    (1, 1, 'Delivered', 1, 2, '2025-01-10', '2025-01-12', '2025-01-14', '2025-02-01', 70),
    (2, 1, 'Delivered', 1, 2, '2025-02-10', '2025-02-20', '2025-02-12', NULL, 20),
    (3, 2, 'Open', 2, 1, '2025-02-21', '2025-03-01', NULL, NULL, 40),
    (4, 1, 'Open', 1, 2, '2025-05-22', '2025-06-09', NULL, '2025-05-23', 20);
INSERT INTO job_lines VALUES (1, 1, 10, 6), (1, 2, 1, 40), (2, 1, 5, 6), (3, 2, 2, 50), (4, 1, 2, 5);
INSERT INTO payments VALUES (1, 1, 500), (2, 1, 300), (3, 2, 900)
"""
CASES = [
    # Definitions, and what to return
    ("I'm looking at Oslo. How many clients are there?", [[2]]),
    ("Load is the total weight divided by the number of jobs. Show load by town.", [["Oslo", 37.5]]),
    ("Markup = (revenue - profit) / revenue. What is it?", [[(68 + 90) / 240]]),
    ("What is the bonus, where bonus is 5% times revenue?", [[12]]),
    ("A job is heavy if its weight is above 30. How many heavy jobs are there?", [[2]]),
    ("For each client, find the heaviest job. Return the client name and the job id.", [["Acme", 1, 70], ["Brio", 3, 40]]),
    ("List the client names, Z to A.", [["Cato"], ["Brio"], ["Acme"]]),
    ("Average weight, rounded to 2 decimal places", [[37.5]]),
    ("Which clients have at least 2 jobs, and how many does each have?", [["Acme", 3]]),
    # Money is taken from the table that belongs to the entity
    ("Which jobs are worth more than 90?", [[1], [3]]),
    ("Profit by part", [["Pump", 50], ["Valve", 32]]),
    # Dates
    ("How many jobs were booked in each month of 2025?", [["2025-01", 1], ["2025-02", 2], ["2025-05", 1]]),
    ("Average number of days from booked to delivered", [[3]]),
    ("How many jobs were booked more than 3 months ago?", [[3]]),
    ("How many jobs were delivered after the due date?", [[1]]),
    ("How many unpaid jobs are there?", [[2]]),
    ("Average days since booked for open jobs", [[55]]),
    ("How many jobs were booked in each of the last 4 full months?", [["2025-02", 2], ["2025-05", 1]]),
    ("Jobs booked per day, Feb 10-21 2025", [["2025-02-10", 1], ["2025-02-21", 1]]),
    ("Number of jobs booked from Monday 10 February to Friday 21 February 2025", [[2]]),
    ("Which clients have no open job in May 2025?", [["Brio"], ["Cato"]]),
    # Several figures
    ("Jobs and revenue by town", [["Oslo", 4, 240]]),
    ("Each client's share of revenue from open jobs", [["Brio", 100, 10 / 11], ["Acme", 10, 1 / 11]]),
    ("Which jobs have a weight 50% above the average?", [[1]]),
    ("Parts and their buy price", [["Valve", 4], ["Pump", 30]]),
    # Links to the same table, and two links to another
    ("Which staff have a higher wage than their manager?", [["Tom", "Holt"]]),
    ("Surnames of staff with no manager", [["Berg"]]),
    ("Number of jobs by origin depot", [[1, "Quay", 3], [2, "Hill", 1]]),
]  # fmt: skip


def firm(address="firm.sqlite"):
    with (psycopg if "://" in address else sqlite3).connect(address) as connection:
        for statement in FIRM.split(";"):
            connection.execute(statement)
    return address


def workspace_of(address):
    asked = ReadState(question="x", sources=[address], today=TODAY)
    asked.trail.run_id = f"messages {address}"
    return asked, open_workspace(asked)


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_a_message_is_answered_by_the_rules(engine, new_database):
    _, workspace = workspace_of(firm(new_database()) if engine == "postgres" else firm())
    found, expected = {}, {}
    for message, rows in CASES:
        parsed = workspace.reader.read(message)
        result = workspace.dataset.query(sql.to_sql(parsed.plan, workspace.view, parsed.joins))
        found[message] = parsed.reading.is_settled, result.rows
        expected[message] = True, [pytest.approx(row) for row in rows]
    assert found == expected


@pytest.mark.parametrize(
    "message",
    [
        "We're planning the budget. What is the total revenue?",
        "We only care about loyal clients. What is the total revenue?",
        "Our loyal clients are leaving. How many of them are in the client list?",
        "Drift is the fourth moment of whimsy. What is the drift of each client?",
        "Total amount paid for each part",
    ],
)
def test_a_sentence_that_may_change_the_answer_is_never_dropped(message):
    assert not workspace_of(firm())[1].reader.read(message).reading.is_settled


async def test_a_defined_figure_is_named_by_its_term_and_needs_no_model():
    with ScriptedModel():
        question = "Load is the total weight divided by the number of jobs. What is the load?"
        output = (await sg.ask(firm(), question, settings=small_model())).output
    assert (output["columns"], output["rows"], output["uncertain"]) == (["load"], [[37.5]], False)


@pytest.mark.parametrize(
    "written",
    [
        "SELECT c.name, SUM(quantity) FROM clients c JOIN job_lines l ON c.client_id = l.job_id",
        "SELECT c.name, SUM(j.quantity) FROM clients c JOIN jobs j ON c.client_id = j.client_id",
    ],
)
async def test_a_small_models_joins_are_rebuilt_from_the_links(written):
    with ScriptedModel(otherwise=Reply(f"{written} GROUP BY c.name")):
        question = "Drift is the fourth moment of whimsy. What is the drift of each client?"
        run = await sg.ask(firm(), question, settings=small_model())
    assert (run.output["rows"], run.output["uncertain"]) == ([["Acme", 18], ["Brio", 2]], True)


WORDS = """Load is means = ( ) / * - times . ? , Show jobs clients manager reports to than their since
    days from booked delivered after each how many including no first weight 5 % 007 Berg it and"""


def test_no_message_breaks_the_rules():
    asked, workspace = workspace_of(firm())

    @settings(max_examples=400)
    @given(st.lists(st.sampled_from(WORDS.split()), min_size=1, max_size=14))
    def check(words):
        parsed = workspace.reader.read(" ".join(words).replace(" .", "."))
        attempt = attempt_from_plan(parsed, workspace.view, asked, "write_guided")
        assert attempt.error or attempt.text.startswith("SELECT")

    check()
