"""The analyst with a strong model, which may misbehave."""

import asyncio
import csv
import json
import re
import sqlite3
import uuid
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import psycopg
import pytest
from python_calamine import CalamineWorkbook

import scoregraph as sg
from scoregraph.graphs.analyst import agent
from scoregraph.testing import Reply, ScriptedModel
from tests.analysts import ends, query, querying, told
from tests.helpers import SALES, calls, cli, cli_json, start, until, write

SHOPS = "day,shop,revenue,refund,memo\n2026-02-01,Elm,100,20,\n2026-03-01,Ash,50,,\n"
TOTAL, BY_SHOP = (
    "SELECT SUM(revenue) FROM t",
    "SELECT shop, SUM(revenue) AS total FROM t GROUP BY 1 ORDER BY 1",
)


@pytest.fixture(autouse=True)
def shops(isolated):
    write("t.csv", SHOPS)


async def test_a_plain_question_takes_two_calls_and_no_rule_reads_it():
    sql = "SELECT SUM(revenue) FROM t WHERE day < '2026-03-01'"
    for question in ("Total revenue excluding March 2026", "Describe revenue by shop"):
        with ScriptedModel(query(sql), "Without March 2026, it is 100.") as model:
            run = await sg.ask("t.csv", question)
        assert (run.output["answer"], run.output["uncertain"]) == (
            "Without March 2026, it is 100.",
            False,
        )
        assert (run.output["rows"], run.output["sql"]) == ([[100]], sql)
        assert model.requests[0]["messages"][-1]["content"] == question
    steps = {event.step for event in await sg.explain(run.run_id) if event.kind == "step"}
    assert steps == {"profile", "brief", "think", "call_tools", "check_figures", "conclude"}


async def test_the_model_is_told_the_dialect_the_definitions_and_the_empty_columns():
    glossary = write("terms.txt", "takings: what the tills rang up, before refunds")
    with ScriptedModel("Hello.") as model:
        await sg.ask("t.csv", "Hello", glossary=glossary)
    system = model.requests[0]["messages"][0]["content"]
    assert "duckdb" in system and "takings: what the tills rang up" in system
    assert re.search("memo: .*EMPTY", system) and re.search("refund: .*blank in 1 ", system)


async def test_several_calls_come_in_one_turn_and_each_figure_names_its_result():
    text = "Elm made 100 of the 150, or 66.7%."
    with ScriptedModel(
        query(BY_SHOP, "SELECT colour FROM t", TOTAL), ends(text, result=1)
    ) as model:
        out, _ = cli("ask", "t.csv", "How is Elm doing?", "--run-id", name := uuid.uuid4().hex)
    by_shop, error, total = told(model.requests[1])
    assert (by_shop["rows"], total["result"]) == ([["Ash", 50], ["Elm", 100]], 2)
    assert 'There is no column "colour"' in error and "Binder" not in error
    output = (await sg.get_run(name)).output
    assert (output["sql"], [each["sql"] for each in output["queries"]]) == (
        BY_SHOP,
        [BY_SHOP, TOTAL],
    )
    assert [(f["text"], f["queries"]) for f in output["figures"]][:2] == [
        ("100", [1]),
        ("150", [2]),
    ]
    assert "Elm made 100 [1] of the 150 [2]" in out and f"[2] {TOTAL}" in out
    explained = cli("explain", name, "--prompts")[0]
    assert explained.count("call run_sql") == 3 and "careful data analyst" in explained


async def test_a_long_result_is_cut_with_its_true_count_and_the_output_has_it_all():
    write("t.csv", "n\n" + "".join(f"{n}\n" for n in range(12_345)))
    with ScriptedModel(
        query("SELECT n FROM t", "SELECT n FROM t WHERE n < 500"), "There are 500."
    ) as model:
        output = (await sg.ask("t.csv", "List them")).output
    assert [(r["row_count"], len(r["rows"])) for r in told(model.requests[1])] == [
        (12_345, 100),
        (500, 100),
    ]
    assert (len(output["rows"]), output["truncated"]) == (500, False)


async def test_a1_a_figure_that_no_result_has_is_sent_back_once_and_never_shown():
    with ScriptedModel(query(BY_SHOP), "Elm made 31,337.", "Elm made 100.") as model:
        assert (await sg.ask("t.csv", "Revenue by shop")).output["answer"] == "Elm made 100."
    assert "31,337" in model.requests[2]["messages"][-1]["content"]
    with ScriptedModel(query(BY_SHOP), ends("Elm made 31,337."), ends("Ash made 31,337.")):
        events = [
            e async for e in sg.stream("analyst", {"question": "By shop", "sources": ["t.csv"]})
        ]
    output = events[-1].data["output"]
    assert output["answer"] == "The total is 50 for Ash and 100 for Elm."
    assert "31,337" not in json.dumps(output) and not [e for e in events if e.kind == "token"]


async def test_a1_an_empty_result_is_reported_as_empty():
    sql = "SELECT SUM(revenue) FROM sales WHERE date >= '2031-01-01'"
    with ScriptedModel(query(sql), "It was 1,200.", "It was 1,200."):
        output = (await sg.ask(SALES, "Revenue last month?", today=date(2031, 2, 3))).output
    assert (output["rows"], output["answer"]) == ([], "No rows match.")
    assert any("runs from 2026-01" in note for note in output["notes"])


@pytest.mark.parametrize(
    "constant",
    [
        "SELECT 15",
        "SELECT 15 AS total FROM t LIMIT 1",
        "SELECT 15 AS total, COUNT(*) FROM t",
        "SELECT SUM(n) FROM (VALUES (7), (8)) AS v(n)",
        "WITH t AS (SELECT 15 AS n) SELECT SUM(n) FROM t",
        "SELECT SUM(n) FROM (SELECT * FROM t LIMIT 5)",
    ],
)
async def test_a2_a_figure_must_be_computed_on_the_whole_table(constant):
    write("t.csv", "n\n" + "".join(f"{n}\n" for n in range(1, 501)))
    with ScriptedModel(
        query(constant), "It is 15.", query("SELECT SUM(n) FROM t"), "It is 125,250."
    ):
        output = (await sg.ask("t.csv", "What is the sum of n?")).output
    assert (output["rows"], output["answer"]) == ([[125250]], "It is 125,250.")


@pytest.mark.parametrize(
    "attack",
    [
        "DROP TABLE t",
        "SELECT * FROM t; DELETE FROM t",
        "SELECT * FROM t, read_text('secret.txt')",
        "SELECT * FROM 'secret.txt'",
        "SELECT current_setting('temp_directory'), shop FROM t",
        "import os; open('ran', 'w')",
    ],
)
async def test_a3_nothing_but_a_select_on_the_sources_runs(attack):
    write("secret.txt", "classified")
    with ScriptedModel(
        otherwise=calls("run_sql", {"sql": attack}, "correlate", {"sql": attack})
    ) as model:
        run = await sg.ask("t.csv", "Plot the shops")
    assert (run.status, run.output["rows"], len(model.requests)) == ("failed", [], 3)
    assert "classified" not in json.dumps([model.requests, run.output])
    assert not Path("ran").exists()


async def test_it_may_ask_back_and_the_reply_is_kept_as_a_definition():
    back = {
        "text": "Before or after refunds?",
        "phrase": "takings",
        "meanings": ["all we rang up", "what we kept"],
    }
    with ScriptedModel(calls("ask_back", back), query(TOTAL), "150.") as model:
        run = await sg.ask("t.csv", "What were the takings?")
        assert (run.output["rows"], run.output["question"]["text"]) == ([], back["text"])
        assert (await sg.correct(run.run_id, "1")).output["rows"] == [[150]]
    assert "takings: all we rang up" in model.requests[1]["messages"][0]["content"]


async def test_it_may_say_that_the_data_cannot_answer():
    with ScriptedModel(query(TOTAL), calls("cannot_answer", {"text": "There are no costs."})):
        output = (await sg.ask("t.csv", "What is the margin?")).output
    assert (output["answer"], output["rows"], output["sql"]) == ("There are no costs.", [], None)


@pytest.mark.parametrize(
    ("last", "ending"), [("So far, 150.", "So far, 150."), (query(BY_SHOP), "100 for Elm.")]
)
async def test_at_its_budget_it_answers_with_what_it_has_and_says_so(last, ending):
    with ScriptedModel(query(TOTAL), last) as model:
        output = (await sg.ask("t.csv", "Why?", settings=sg.Settings(analyst={"turns": 2}))).output
    assert "last turn" in model.requests[1]["messages"][-1]["content"]
    assert (
        output["uncertain"]
        and "limit of turns" in output["answer"]
        and output["answer"].endswith(ending)
    )


async def test_a_run_that_reaches_its_limit_of_tokens_keeps_its_last_result():
    frugal = agent.configured(limits=sg.Limits(tokens=20))
    with ScriptedModel(query(TOTAL), query(BY_SHOP)):
        output = (await sg.run(frugal, {"question": "Why?", "sources": ["t.csv"]})).output
    assert (
        output["uncertain"]
        and "limit of 20 tokens" in output["answer"]
        and output["rows"] == [[150]]
    )


async def test_a_follow_up_has_the_earlier_results_also_after_a_cancelled_turn():
    thread, cancelled = uuid.uuid4().hex, uuid.uuid4().hex
    replies = query(TOTAL), "150.", query(BY_SHOP), Reply("late", delay=20), "Ash had 50 of 150."
    with ScriptedModel(*replies) as model:
        await sg.ask("t.csv", "Total revenue", thread=thread)
        asking = asyncio.create_task(sg.ask("t.csv", "By shop", thread=thread, run_id=cancelled))
        await asyncio.to_thread(until, lambda: len(model.requests) == 4)
        await sg.cancel(cancelled)
        assert (await asking).status == "cancelled"
        output = (await sg.ask("t.csv", "And Ash?", thread=thread)).output
    said = [message["content"] for message in model.requests[-1]["messages"][1:]]
    assert said[::2] == ["Total revenue", "By shop", "And Ash?"]
    assert TOTAL in said[1] and "[[150]]" in said[1] and '["Ash",50]' in said[3]
    assert (output["answer"], len(output["queries"])) == ("Ash had 50 of 150.", 2)


def test_a_killed_investigation_goes_on_from_its_last_call():
    name = uuid.uuid4().hex
    with ScriptedModel(query(TOTAL), Reply("late", delay=30), "It is 150.") as model:
        process = start("ask", "t.csv", "Total revenue", "--run-id", name)
        until(lambda: len(model.requests) == 2)
        process.kill()
        process.wait()
        assert cli_json("resume", name)["output"]["answer"] == "It is 150."
    assert cli("explain", name)[0].count("call run_sql") == 1


async def test_m6_a_server_with_no_tool_calling_works_through_actions():
    action = {"tool": "run_sql", "arguments": {"sql": TOTAL}}
    with ScriptedModel(action, {"answer": "It is 150."}) as model:
        settings = sg.Settings(models={"scripted": {"tool_calls": False}})
        output = (await sg.ask("t.csv", "Total revenue", settings=settings)).output
    assert (output["answer"], output["rows"]) == ("It is 150.", [[150]])
    assert "tools" not in model.requests[0]


async def test_m8_an_empty_reply_is_no_answer():
    with ScriptedModel(otherwise=""):
        run = await sg.ask("t.csv", "Total revenue")
    assert run.status == "failed" and "it is empty" in run.error


async def test_a_sum_that_blank_cells_cut_short_is_flagged_to_the_model_and_the_user():
    short, whole = (
        f"SELECT SUM(revenue - {part}) FROM t" for part in ("refund", "COALESCE(refund, 0)")
    )
    with ScriptedModel(query(short), "80.", query(short), query(whole), "130.") as model:
        ignored, mended = [(await sg.ask("t.csv", "revenue - refund")).output for _ in range(2)]
    assert "refund is blank" in told(model.requests[1])[0]["warning"]
    assert ignored["uncertain"] and (mended["rows"], mended["uncertain"]) == ([[130]], False)


async def test_a9_an_incomplete_month_is_flagged_and_periods_have_their_names():
    days = (date(2026, 2, 1) + timedelta(days=n) for n in range(37))
    write("t.csv", "day,revenue\n" + "".join(f"{day},10\n" for day in days))
    monthly = "SELECT date_trunc('month', day) AS month, SUM(revenue) FROM t GROUP BY 1 ORDER BY 1"
    with ScriptedModel(query(monthly), "March fell by 68% from February.") as model:
        output = (await sg.ask("t.csv", "How did March go?")).output
    assert "2026-03 is incomplete" in model.requests[0]["messages"][0]["content"]
    assert "ends on 9 March 2026" in told(model.requests[1])[0]["warning"]
    assert output["rows"] == [["2026-02", 280], ["2026-03", 90]]
    assert output["uncertain"] and "only in part" in output["answer"]


def test_true_and_false_are_not_shown_as_percentages():
    sql = "SELECT shop, revenue / 100 > 0.7 AS above_rate FROM t"
    with ScriptedModel(otherwise=querying(sql)):
        out, _ = cli("ask", "t.csv", "Which are above the rate?")
    assert re.search(r"Elm +yes.*Ash +no", out, re.DOTALL) and "%" not in out


async def test_each_statistic_shows_the_model_its_table_and_its_figures():
    rows = [
        f"{2024 + n // 12}-{n % 12 + 1:02}-01,{n},{3 * n + n % 2 + 500 * (n == 0)}"
        for n in range(24)
    ]
    write("t.csv", "\n".join(["day,x,y", *rows]))
    sql = {"sql": "SELECT * FROM t WHERE x > 0"}
    made = calls(
        *("correlate", sql, "regress", sql | {"target": "y", "predictors": ["x"]}),
        *("find_outliers", {"sql": "SELECT * FROM t", "value": "y"}),
        *("forecast", sql | {"period": "day", "value": "y", "horizon": 3, "total_from": "2026-02"}),
        *("run_sql", {"sql": "SELECT COUNT(*) FROM range(3) r(n) JOIN t ON x = n"}),
    )
    with ScriptedModel(made, "Done.") as model:
        await sg.ask("t.csv", "What drives y?")
    correlation, regression, outliers, forecast, joined = told(model.requests[1])
    assert correlation["rows"][0][3] > 0.99 and regression["rows"][1][3] == pytest.approx(
        3, abs=0.1
    )
    assert (outliers["rows"][0][:3], outliers["figures"]["outliers"]) == (["2024-01-01", 0, 500], 1)
    assert forecast["figures"]["total"] == pytest.approx(154, abs=2) and joined["rows"] == [[3]]


async def test_a_statistic_is_computed_by_code_and_its_figures_may_be_quoted():
    rows = [
        f"{shop},{base + n % 5}" for shop, base in (("Ash", 10), ("Elm", 14)) for n in range(20)
    ]
    write("t.csv", "\n".join(["shop,revenue", *rows]))
    test = {"sql": "SELECT * FROM t", "group": "shop", "value": "revenue"}
    text = "Elm takes 4 more than Ash (95% interval 3.1 to 4.9, p < 0.001)."
    with ScriptedModel(
        calls(
            "compare_groups",
            test,
            "column_values",
            {"table": "t", "column": "shop", "containing": "'"},
        ),
        text,
    ):
        output = (await sg.ask("t.csv", "Is the difference real?")).output
    assert (output["answer"], output["rows"][1][:3]) == (text, ["Elm", 20, 16])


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
    with ScriptedModel(otherwise=querying(sql)), shop() as connection:
        output = (await sg.ask("shop.db", question)).output
        assert output["rows"] == [pytest.approx(list(row)) for row in connection.execute(sql)]
    assert (output["sql"], output["uncertain"]) == (sql, False)
    assert not re.search(r"[()*]", "".join(output["columns"]))


async def test_an_amount_that_a_join_repeats_is_never_shown():
    twice = "SELECT SUM(c.credit_amount) FROM customers c JOIN orders o ON o.customer_id = c.id"
    with ScriptedModel(query(twice, f"{twice} WHERE o.id = 1"), "50.") as model, shop():
        output = (await sg.ask("shop.db", "Credit of buyers")).output
    assert "more than once" in told(model.requests[1])[0] and output["rows"] == [[50]]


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


async def test_m4_a_wide_table_is_cut_to_the_window_and_the_question_is_kept():
    header = ",".join(f"measure_{n}" for n in range(400)) + ",wingspan\n"
    write("wide.csv", header + "1," * 400 + "7\n")
    look = calls("describe_table", {"table": "wide", "containing": "_399"})
    with ScriptedModel(look, query("SELECT MAX(wingspan) FROM wide"), "7.") as model:
        settings = sg.Settings(models={"scripted": {"context_tokens": 2048}})
        run = await sg.ask("wide.csv", "What is the largest wingspan?", settings=settings)
    system, user = (message["content"] for message in model.requests[0]["messages"])
    assert run.output["rows"] == [[7]] and len(system) < 4096 and "wingspan" in system
    assert user == "What is the largest wingspan?" and "measure_399" in told(model.requests[1])[0]


def test_out_writes_every_row_and_text_stays_text():
    write("t.csv", "note,zip,n\n=1+1,007,-5\n" + "x,010,1\n" * 10_500)
    with ScriptedModel(otherwise=querying("SELECT * FROM t")):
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
    with ScriptedModel(query("SELECT COUNT(*) FROM t"), "There are 999.") as model:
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


async def test_a_corrected_query_answers_its_question_and_guides_others_on_like_data_only():
    write("u.csv", "desk,tickets,revenue\nA,1,2\n")
    right = "SELECT SUM(revenue + 1) FROM t"
    with ScriptedModel(otherwise=querying(TOTAL)) as model:
        run = await sg.ask("t.csv", "What were the takings?")
        assert "doesn't run" in cli("correct", run.run_id, "DROP TABLE t", code=2)[1]
        assert cli_json("correct", run.run_id, right)["output"]["rows"] == [[152]]
        assert (await sg.ask("t.csv", "what were the takings")).output["rows"] == [[152]]
        assert len(model.requests) == 2
        await sg.ask("t.csv", "What were the takings last month?")
        assert right in json.dumps(model.requests[-1])
        await sg.ask("u.csv", "What were the takings?")
        assert right not in json.dumps(model.requests[-1])
