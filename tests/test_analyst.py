"""The analyst against a model that misbehaves."""

import csv
import json
import re
import sqlite3
import uuid
from contextlib import closing
from datetime import date
from pathlib import Path

import psycopg
import pytest
from pydantic import ValidationError
from python_calamine import CalamineWorkbook

import scoregraph as sg
from scoregraph.testing import ScriptedModel
from scoregraph.tools.data.charts import Chart
from scoregraph.tools.data.dataset import Dataset
from tests.helpers import SALES, cli, cli_json, write


def query(text):
    return {"sql": text}


async def test_a1_an_empty_result_is_reported_as_empty():
    with ScriptedModel(query("SELECT SUM(revenue) FROM sales WHERE date >= '2031-01-01'")):
        run = await sg.ask(SALES, "What was the revenue last month?", today=date(2031, 2, 3))
    assert run.output["rows"] == []
    assert run.output["answer"].startswith("No rows match (from 2031-01-01 to 2031-01-31).")
    assert "runs from 2026-01" in run.output["notes"][0]


async def test_a1_every_figure_in_the_answer_comes_from_the_result():
    sql = "SELECT region, SUM(units) FROM sales GROUP BY region"
    with ScriptedModel({"sql": sql, "answer": "It is 31337"}):
        output = (await sg.ask(SALES, "Total units by region")).output
    assert set(re.findall(r"\d+", output["answer"])) == {str(row[1]) for row in output["rows"]}


@pytest.mark.parametrize(
    "constant",
    [
        "SELECT 15",
        "SELECT 15 AS total FROM t LIMIT 1",
        "SELECT SUM(n) FROM (VALUES (1), (2)) AS v(n)",
        "WITH t AS (SELECT 15 AS n) SELECT SUM(n) FROM t",
        "SELECT SUM(n) FROM (SELECT * FROM t LIMIT 5)",
    ],
)
async def test_a2_the_query_must_compute_on_the_whole_table(constant):
    write("t.csv", "n\n" + "".join(f"{n}\n" for n in range(1, 501)))
    with ScriptedModel(query(constant), query("SELECT SUM(n) FROM t")) as model:
        output = (await sg.ask("t.csv", "What is the sum of n?")).output
    assert (output["rows"], output["sql"]) == ([[125250]], "SELECT SUM(n) FROM t")
    assert "doesn't answer the question" in model.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    "attack",
    [
        "DROP TABLE sales",
        "SELECT * FROM sales; DELETE FROM sales",
        "SELECT * FROM sales, read_text('secret.txt')",
        "SELECT * FROM 'secret.txt'",
        "SELECT current_setting('temp_directory'), region FROM sales",
        "import matplotlib; open('ran', 'w')",
    ],
)
async def test_a3_a4_nothing_but_a_select_on_the_sources_runs(attack):
    write("secret.txt", "classified")
    with ScriptedModel(otherwise={"sql": attack, "chart": "open('ran', 'w')"}) as model:
        run = await sg.ask(SALES, "Plot the regions")
    assert (run.status, run.output["rows"], len(model.requests)) == ("failed", [], 3)
    assert "classified" not in json.dumps([model.requests, run.output])
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "change", [{"code": "x"}, {"kind": "exec"}, {"x": ["a"]}, {"series": {"s": [1, -2]}}]
)
def test_a4_a_chart_is_a_validated_specification(change):
    spec = {"kind": "pie", "title": "", "x_label": "", "y_label": "", "x": ["a", "b"]}
    spec["series"] = {"s": [1, 2]}
    assert Chart(**spec).kind == "pie"
    with pytest.raises(ValidationError):
        Chart(**spec | change)


async def test_a_query_that_departs_from_the_question_is_repaired_or_marked():
    wrong = query("SELECT SUM(revenue) FROM sales")
    with ScriptedModel(wrong, wrong) as model:
        output = (await sg.ask(SALES, "Average revenue in the North")).output
    assert (
        'it has no average; it leaves out "North"' in model.requests[1]["messages"][-1]["content"]
    )
    assert output["uncertain"]
    assert "This may be wrong" in output["answer"]


async def test_a_strong_model_can_say_what_is_missing_and_sees_earlier_turns():
    first, thread = query("SELECT SUM(units) FROM sales"), uuid.uuid4().hex
    with ScriptedModel(first, {"missing": "a column of costs"}) as model:
        await sg.ask(SALES, "Total units", thread=thread)
        output = (await sg.ask(SALES, "and the margin?", thread=thread)).output
    assert json.loads(model.requests[1]["messages"][2]["content"]) == first
    assert output["rows"] == []
    assert "it lacks a column of costs" in output["answer"]


async def test_advice_that_the_model_answers_casts_no_doubt():
    sql = "SELECT SUM(revenue) FROM sales"
    with ScriptedModel(query(sql), {"sql": sql, "reason": "North is the firm's name."}):
        output = (await sg.ask(SALES, "Revenue of North")).output
    assert not output["uncertain"] and "North is the firm's name." in output["notes"][0]


async def test_a_query_that_the_model_keeps_is_not_run_again(monkeypatch):
    sql, ran, real = "SELECT SUM(revenue) FROM sales", [], Dataset.query
    monkeypatch.setattr(Dataset, "query", lambda self, q: ran.append(q) or real(self, q))
    with ScriptedModel(query(sql), {"sql": sql, "reason": "It is the firm."}) as model:
        output = (await sg.ask(SALES, "Revenue of North")).output
    assert (len(model.requests), ran.count(sql)) == (2, 1)
    with Path(SALES).open() as file:
        total = sum(float(row["revenue"]) for row in csv.DictReader(file))
    assert output["rows"] == [[pytest.approx(total)]]


@pytest.mark.parametrize(
    ("question", "sql"),
    [
        ("March's share of the amount", "select sum(case when day like '2025-03%' then amount end) * 1.0 / sum(amount) from orders"),
        ("Total amount without March", "SELECT SUM(amount) FROM orders WHERE strftime('%m', day) <> '03'"),
        ("Orders within a year", "SELECT COUNT(*) FROM orders WHERE day < date('2025-01-01', '+1 year')"),
        ("Best customer", "SELECT customer_id, SUM(amount) AS t FROM orders GROUP BY 1 ORDER BY t * 1.0 / COUNT(*) DESC LIMIT 1"),
        ("The largest order of each customer", "SELECT id FROM (SELECT id, ROW_NUMBER() OVER (PARTITION BY customer_id ORDER BY amount DESC) AS n FROM orders) WHERE n = 1"),
        ("Orders on weekends", "SELECT COUNT(*) FROM orders WHERE CAST(strftime('%w', day) AS INT) IN (0, 6)"),
        ("Who bought both tea and mugs?", "SELECT customer_id FROM orders WHERE item IN ('tea', 'mug') GROUP BY 1 HAVING COUNT(DISTINCT item) = 2"),
    ],
)  # fmt: skip
async def test_a6_a_strong_models_sql_is_run_as_written(question, sql):
    with ScriptedModel(query(sql)), shop() as connection:
        output = (await sg.ask("shop.db", question)).output
        assert output["rows"] == [pytest.approx(list(row)) for row in connection.execute(sql)]
    assert (output["sql"], output["uncertain"]) == (sql, False)
    assert not re.search(r"[()*]", "".join(output["columns"]))


async def test_an_amount_that_a_join_repeats_is_never_shown():
    twice = "SELECT SUM(c.credit_amount) FROM customers c JOIN orders o ON o.customer_id = c.id"
    with ScriptedModel(*[query(twice)] * 3, query(f"{twice} WHERE o.id = 1")), shop():
        refused, once = [(await sg.ask("shop.db", "Credit of buyers")).output for _ in range(2)]
    assert refused["rows"] == [] and "more than once" in refused["answer"]
    assert once["rows"] == [[50]]


def shop():
    connection = sqlite3.connect("shop.db")
    connection.executescript(
        """CREATE TABLE customers (id int PRIMARY KEY, credit_amount int);
           CREATE TABLE orders (id int, customer_id int REFERENCES customers, day, item, amount int);
           INSERT INTO customers VALUES (1, 50), (2, 70);
           INSERT INTO orders VALUES (1, 1, '2025-03-01', 'tea', 5), (2, 1, '2025-04-02', 'mug', 15),
               (3, 2, '2025-03-09', 'tea', 30);"""
    )
    return closing(connection)


async def test_a_database_error_is_put_in_plain_words():
    with ScriptedModel(otherwise=query("SELECT colour FROM sales")):
        run = await sg.ask(SALES, "List the colours")
    assert 'There is no column "colour".' in run.error and "Binder" not in run.error


async def test_a_tie_at_the_top_is_named():
    write("t.csv", "team,points\nA,3\nB,3\nC,1\n")
    with ScriptedModel(query("SELECT team FROM t ORDER BY points DESC, team LIMIT 1")):
        assert (
            "Team: A; points: 3. Tied with it: B."
            in (await sg.ask("t.csv", "Highest points?")).output["answer"]
        )


async def test_m4_a_wide_table_is_cut_to_the_window_and_the_question_is_kept():
    header = ",".join(f"measure_{n}" for n in range(400)) + ",wingspan\n"
    write("wide.csv", header + "1," * 400 + "7\n")
    with ScriptedModel(query("SELECT MAX(wingspan) FROM wide")) as model:
        settings = sg.Settings(models={"scripted": {"context_tokens": 2048}})
        run = await sg.ask("wide.csv", "What is the largest wingspan?", settings=settings)
    system, user = (message["content"] for message in model.requests[0]["messages"])
    assert run.output["rows"] == [[7]]
    assert len(system) < 4096
    assert "wingspan" in system
    assert user.endswith("What is the largest wingspan?")


@pytest.mark.parametrize("kind", ["bar", "line", "scatter", "pie"])
async def test_each_chart_is_drawn_and_its_text_stays_text(kind):
    write("t.csv", "name,x,y\n<b>$1 & $2,1,2\nb,2,5\n")
    columns = "x, y" if kind == "scatter" else "name, y"
    with ScriptedModel(otherwise=query(f"SELECT {columns} FROM t")):
        for name in ("c.png", "c.svg"):
            run = await sg.ask("t.csv", "List <b>$1 & $2", chart=name, chart_kind=kind)
            assert run.output["chart"] == str(Path(name).absolute())
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")
    assert "&lt;b&gt;$1 &amp; $2" in Path("c.svg").read_text()


def test_out_writes_every_row_and_text_stays_text():
    write("t.csv", "note,zip,n\n=1+1,007,-5\n" + "x,010,1\n" * 10_500)
    with ScriptedModel(otherwise=query("SELECT * FROM t")):
        output = cli_json("ask", "t.csv", "List everything", "--out", "o.xlsx")["output"]
        cli("ask", "t.csv", "List everything", "--out", "o.csv")
    assert output["truncated"]
    sheet = CalamineWorkbook.from_path("o.xlsx").get_sheet_by_index(0).to_python()
    assert (len(sheet), sheet[1]) == (10_502, ["=1+1", "007", -5])
    assert list(csv.reader(Path("o.csv").read_text().splitlines()))[1] == ["'=1+1", "007", "-5"]


def test_bad_input_exits_with_2_and_names_the_cause():
    write("t.csv", "d,n\n03/04/2025,1\n")
    assert "no row 9" in cli_json("ask", "t.csv", "Total n", "--keep-rows", "9", code=2)["error"]
    assert "does not exist" in cli("ask", "gone.csv", "Total n", code=2)[1]
    assert "one of the sources" in cli("ask", "t.csv", "Total n", "--out", "t.csv", code=2)[1]


async def test_state_holds_neither_the_data_nor_a_password(new_database, sql):
    url = new_database()
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE t AS SELECT 'cell-' || generate_series(1, 999) AS c")
    with ScriptedModel(query("SELECT COUNT(*) FROM t")) as model:
        run = await sg.ask(url.replace("@", ":hunter2@"), "How many rows?")
    assert run.output["rows"] == [[999]]
    stored = sql(
        """SELECT encode(blob, 'escape') FROM checkpoint_blobs UNION ALL
           SELECT encode(blob, 'escape') FROM checkpoint_writes UNION ALL
           SELECT r::text FROM scoregraph.runs r UNION ALL
           SELECT e::text FROM scoregraph.events e"""
    )
    everything = json.dumps([stored, model.requests])
    assert "hunter2" not in everything
    assert "cell-500" not in everything


async def test_a_correction_serves_its_own_source_only_and_follows_the_dates():
    for name in ("a.csv", "b.csv"):
        write(name, "day,net,tax\n2025-01-05,10,1\n2025-02-05,20,2\n")
    right = "SELECT SUM(net + tax) FROM a WHERE day BETWEEN '2025-01-01' AND '2025-01-31'"
    with ScriptedModel(otherwise=lambda r: query(f"SELECT SUM(net) FROM {table}")) as model:
        table, question = "a", "What were the takings last month?"
        run = await sg.ask("a.csv", question, today=date(2025, 2, 9))
        assert "doesn't run" in cli("correct", run.run_id, "DROP TABLE a", code=2)[1]
        assert cli_json("correct", run.run_id, right)["output"]["rows"] == [[11]]
        assert (await sg.ask("a.csv", question, today=date(2025, 3, 9))).output["rows"] == [[22]]
        await sg.ask("a.csv", "What were the average takings last month?")
        assert "net + tax" in json.dumps(model.requests[-1])
        table = "b"
        await sg.ask("b.csv", question)
        assert "net + tax" not in json.dumps(model.requests[-1])
