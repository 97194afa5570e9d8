"""The analyst with a small model: its choices, its second opinion, and what users teach it."""

import json
import os
import pty
import re
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

import scoregraph as sg
from scoregraph.graphs.analyst.catalogue import definitions
from scoregraph.graphs.analyst.guided.state import ReadState
from scoregraph.testing import Reply, ScriptedModel
from tests.helpers import cli, cli_json, small_model, write

TICKETS = """
    Ticket ID,Opened,Team,Status,Net Fee,Tax
    T1,2025-01-05,North,Closed,10,1
    T2,2025-01-09,North,Waiting,20,2
    T3,2025-02-02,West,New,40,4
    T4,2025-02-07,North,New,80,8
"""
PRICES = "shop,list price,sale price\nAsh,10,8\nElm,20,15\nAsh,30,20\n"


def model(sql="SELECT nothing", english="", **likings):
    """Chooses by the words in each option, translates or rewrites, and writes the same SQL every time."""

    def reply(request):
        text = request["messages"][-1]["content"]
        if not request.get("logprobs"):
            return english if re.match("Translate|Join a follow-up", text) else sql
        options = re.findall(r"^([A-Z])\. (.*)", text, re.MULTILINE)
        weights = {
            letter: next((p for word, p in likings.items() if word in option), 0.001)
            for letter, option in options
        }
        return Reply("A", probabilities=weights)

    return ScriptedModel(otherwise=reply)


async def ask(question, source="t.csv"):
    run = await sg.ask(source, question, settings=small_model(), today=date(2025, 3, 1))
    assert run.status == "succeeded", run.error
    return run


@pytest.fixture(autouse=True)
def files():
    write("t.csv", TICKETS)
    write("p.csv", PRICES)


async def test_a_clear_choice_links_a_phrase_and_is_named():
    with model("SELECT team, SUM(tax) FROM t GROUP BY 1", Team=0.99, yes=0.99):
        output = (await ask("Total tax by squad")).output
    assert (output["rows"], output["uncertain"]) == ([["North", 11], ["West", 4]], False)
    assert '"squad" is taken as Team.' in output["notes"]


@pytest.mark.parametrize("likings", [{"none": 0.9}, {"Team": 0.9, "no": 0.09}])
async def test_what_the_data_lacks_is_said_with_the_nearest_columns(likings):
    with model(**likings):
        output = (await ask("Total tax by weather")).output
    assert (output["rows"], output["sql"]) == ([], None)
    assert 'lacks a column for "weather". The nearest columns are: ' in output["answer"]


async def test_another_language_is_translated_and_then_read_by_the_rules():
    with model("SELECT team, SUM(tax) FROM t GROUP BY 1", "What is the total tax per team?"):
        output = (await ask("Wie hoch ist die gesamte Steuer je Mannschaft?")).output
    assert (output["rows"], output["uncertain"]) == ([["North", 11], ["West", 4]], False)


async def test_a_query_that_is_known_to_be_wrong_is_not_shown():
    with model("SELECT SUM(tax) FROM t", none=0.99):
        output = (await ask("What is the ratio of tax?")).output
    assert (output["rows"], output["sql"]) == ([], None)
    assert output["answer"].startswith("No query could be trusted")


async def test_a_small_model_sees_only_the_columns_in_play():
    write(
        "wide.csv", ",".join(f"measure_{n}" for n in range(300)) + ",wingspan\n" + "1," * 300 + "7"
    )
    with model("SELECT MAX(wingspan) FROM wide", none=0.99) as scripted:
        output = (await ask("What is the largest wingspan in the aviary?", "wide.csv")).output
    assert output["rows"] == [[7]]
    assert max(len(json.dumps(request["messages"])) for request in scripted.requests) < 400


async def test_with_no_model_the_rules_go_on_alone_and_say_so():
    with ScriptedModel(Reply("broken", status=400)):
        output = (await ask("What is the average price in Ash?", "p.csv")).output
    assert output["uncertain"] and "No model answered" in output["notes"][0]


async def test_a_close_call_offers_its_readings_and_the_answer_holds_for_other_questions():
    with model(list=0.55, sale=0.45):
        run = await ask("What is the average price in Ash?", "p.csv")
    assert (run.output["rows"], run.output["other_reading"]["rows"]) == ([[20]], [[14]])
    options = run.output["question"]["options"]
    assert [o["correction"] for o in options] == [
        "price means list price",
        "price means sale price",
    ]
    with ScriptedModel():
        with pytest.raises(sg.InputError, match="offered 2 readings"):
            await sg.correct(run.run_id, "3")
        corrected = (await sg.correct(run.run_id, settings=small_model())).output
        assert (corrected["rows"], corrected["question"]) == ([[14]], None)
        assert (await ask("Highest price by shop", "p.csv")).output["rows"] == [
            ["Ash", 20],
            ["Elm", 15],
        ]
        assert (await ask("Highest list price", "p.csv")).output["rows"] == [[30]]


def test_a_terminal_is_asked_back_and_a_script_is_not(monkeypatch):
    monkeypatch.setenv("SCOREGRAPH_MODELS", '{"scripted": {"small": true}}')
    question = ("ask", "p.csv", "What is the average price in Ash?")
    with model(list=0.55, sale=0.45):
        assert "Reading 2: Averages sale price" in cli(*question)[0]
        keyboard, terminal = pty.openpty()
        os.write(keyboard, b"2\n")
        command = [sys.executable, "-m", "scoregraph", *question]
        done = subprocess.run(
            command, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE, timeout=120
        )
    assert b"The average sale price is 14." in done.stdout


@pytest.mark.parametrize(
    ("teaching", "question", "rows"),
    [
        ("live means status is not Closed", "How many live tickets per team in February?", [["North", 1], ["West", 1]]),
        ("By live I mean Status is New or Waiting", "Total tax of live tickets", [[14]]),
        ("live: Status <> 'Closed'", "What share of tickets is live?", [[0.75]]),
        ("big means net fee above 30", "How many tickets are not big?", [[2]]),
        ("gross = Net Fee + Tax", "Average gross in the West", [[44]]),
        ("the levy rate is Tax / Net Fee", "Levy rate by team", [["North", 0.1], ["West", 0.1]]),
    ],
)  # fmt: skip
async def test_a_definition_in_plain_words_holds_for_later_questions(teaching, question, rows):
    with ScriptedModel():
        await sg.correct((await ask("Total tax")).run_id, teaching, settings=small_model())
        output = (await ask(question)).output
    assert (output["rows"], output["uncertain"]) == (rows, False)


async def test_a_glossary_condition_is_a_definition():
    terms = write("terms.md", "live: status is not Closed\n")
    with ScriptedModel():
        run = await sg.ask(
            "t.csv", "How many live tickets?", glossary=terms, settings=small_model()
        )
    assert run.output["rows"] == [[3]]


async def test_definitions_are_listed_removed_kept_apart_and_lapse():
    with model(none=0.99):
        run = await ask("Total tax")
        assert (
            '"purple" fits no column' in cli("correct", run.run_id, "live means purple", code=2)[1]
        )
        await sg.correct(run.run_id, "live means status is not Closed", settings=small_model())
        (saved,) = [
            d for d in cli_json("definitions", "list") if d["sources"] == run.input["sources"]
        ]
        assert (saved["term"], saved["meaning"]) == ("live", "status is not Closed")
        assert await sg.definitions(tenant="another") == []
        with pytest.raises(sg.InputError, match="no definition"):
            await sg.remove_definition(saved["id"], tenant="another")
        write("t.csv", TICKETS.replace("Status", "Stage"))
        assert "has no column Status" in (await ask("How many live tickets?")).output["answer"]
        write("t.csv", TICKETS + "    T5,2025-02-08,West,New,1,1\n")
        assert (await ask("How many live tickets?")).output["rows"] == [[4]]
        cli("definitions", "remove", saved["id"])
        assert (await ask("How many live tickets?")).output["uncertain"]


async def test_sql_with_real_headers_teaches_its_word_and_leaves_no_alias_behind():
    right = """SELECT SUM("Net Fee" + Tax) AS north_haul FROM t WHERE Team = 'North'"""
    with model(none=0.99):
        run = await ask("What was the haul in the North?")
        assert (await sg.correct(run.run_id, right, settings=small_model())).output["rows"] == [
            [121]
        ]
    with ScriptedModel():
        west = (await ask("What was the haul in the West?")).output
        assert west["rows"] == [[44]] and "north" not in json.dumps(west["queries"]).lower()
        assert (await ask("What was the haul in the North in January?")).output["rows"] == [[33]]


async def test_a_correction_and_a_turn_as_format_1_stored_them_still_serve(sql):
    source = definitions.source_hash(
        ReadState(question="x", sources=[str(Path("t.csv").absolute())])
    )
    sql(
        """INSERT INTO scoregraph.corrections (key, tenant, source, shape, question, slots, sql)
           VALUES (%s, 'default', %s, 'haul in <team>', 'What was the haul in the North?',
                   '[["North"]]', 'SELECT SUM(tax) + 1 FROM t WHERE team = ''North''')""",
        *(source, source),
    )
    period = {"first": "2025-01-01", "last": "2025-01-31", "unit": "month", "phrase": "in January"}
    turn = {
        "question": "Total tax in January",
        "alone": "Total tax",
        "periods": [period],
        "sql": "",
    }
    with ScriptedModel():
        assert (await ask("What was the haul in the West?")).output["rows"] == [[5]]
    with ScriptedModel("Total tax in January by team") as scripted:
        given = {"question": "and by team?", "sources": ["t.csv"], "history": [turn]}
        output = (await sg.run("analyst", given, settings=small_model())).output
    assert "Before: Total tax in January" in str(scripted.requests[0])
    assert output["rows"] == [["North", 3]]


async def test_a_figure_that_only_the_model_links_to_a_column_is_doubted():
    with model(Fee=0.99, yes=0.99):
        output = (await ask("What is the average altitude?")).output
    assert output["uncertain"] or not output["rows"]
