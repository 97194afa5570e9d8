"""What is unsure about a file reaches the answers that it changes, and only those."""

import os
import pty
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import scoregraph as sg
from scoregraph.graphs.analyst.catalogue.file_doubts import for_schedule
from scoregraph.testing import Reply, ScriptedModel
from scoregraph.tools.data.profile import ReadOptions
from tests.helpers import ROOT, cli, cli_json, small_model, write
from tests.test_sheets import sheet, workbook
from tests.test_sources import opened

DAYS = "day,n / 03/04/2025,1 / 05/06/2025,7"


@pytest.fixture(autouse=True)
def rules_alone(monkeypatch, new_database):
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", new_database())
    monkeypatch.setenv("SCOREGRAPH_MODELS", '{"scripted": {"small": true}}')
    with ScriptedModel(otherwise=Reply("no model", status=400)):
        yield


async def answer(source, question, **options):
    run = await sg.ask(source, question, options=options, settings=small_model())
    assert run.status == "succeeded", run.error
    return run.output["rows"], run.output["uncertain"]


async def test_an_unsure_row_marks_only_the_answers_that_it_changes():
    name = sheet("name,n / Ann,10 / Bo,20 / Cy,30 / Di,60")
    assert await answer(name, "Lowest n") == ([[10]], False)
    run = await sg.ask(name, "Total n")
    assert (run.output["rows"], run.output["uncertain"]) == ([[120]], True)
    assert "row 5 (Di, 60)" in run.output["answer"] and "--skip-rows 5" in run.output["answer"]
    assert (await sg.correct(run.run_id, "2")).output["rows"] == [[60]]
    assert await answer(name, "Total n") == ([[60]], False)
    assert await answer(name, "Total n", keep_rows=5) == ([[120]], False)


async def test_a_conversation_or_a_schedule_skips_no_row_of_next_months_file():
    name, skip = sheet("name,n / Ann,1 / Bo,20 / Test,300"), {"skip_rows": ["4"]}
    scheduled = for_schedule({"question": "Total n", "sources": [name], "options": skip})

    async def both():
        runs = (
            await sg.ask(name, "Total n", options=skip, thread="t"),
            await sg.run("analyst", scheduled),
        )
        return [(run.output["rows"], "earlier file" in str(run.output["notes"])) for run in runs]

    assert await both() == [([[21]], False)] * 2
    sheet("name,n / Ann,1 / Bo,20 / Cy,500")
    assert await both() == [([[521]], True)] * 2


async def test_ambiguous_dates_block_only_the_questions_that_they_change():
    name = sheet(DAYS)
    assert await answer(name, "Total n") == await answer(name, "Total n in 2025") == ([[8]], False)
    run = await sg.ask(name, "Total n in March 2025")
    assert (run.status, run.error_kind, run.output["rows"]) == ("failed", "input", [])
    assert "--dates dmy or --dates mdy" in run.error
    assert [(way["options"], way["sample"][0]) for way in run.output["choices"]["options"]] == [
        ({"dates": "dmy"}, "03/04/2025 is 3 April 2025"),
        ({"dates": "mdy"}, "03/04/2025 is 4 March 2025"),
    ]
    assert "--dates dmy" in (await sg.run("report", f"A monthly report on {name}")).error


async def test_a_choice_is_remembered_for_that_file_and_tenant_until_it_is_removed():
    name, question = sheet(DAYS), "Total n in March 2025"
    await answer(name, question, dates="mdy")
    assert "--dates mdy" in str((await sg.ask(name, question)).output["notes"])
    assert (await sg.ask(name, question, tenant="other")).status == "failed"
    assert (await sg.ask(sheet(f"{DAYS} / 01/02/2025,3"), question)).status == "failed"
    (saved,) = await sg.definitions()
    await sg.remove_definition(saved["id"])
    assert (await sg.ask(sheet(DAYS), question)).status == "failed"


def test_a_terminal_is_offered_the_choices_and_a_script_is_not():
    question = ("ask", sheet(DAYS), "Total n in May 2025")
    assert "05/06/2025 is 6 May 2025" in cli(*question, code=2)[1]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"2\n")
    command = [sys.executable, "-m", "scoregraph", *question]
    done = subprocess.run(
        command, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE, timeout=120
    )
    assert b"the total n is 7" in done.stdout


async def test_a_formula_with_no_value_blocks_only_its_column():
    name = workbook({"S": [["item", "units", "amount"], ["Tea", 2, "=MYMACRO(B2)"]]})
    assert await answer(name, "Total units") == ([[2]], False)
    assert "never calculated" in (await sg.ask(name, "Total amount")).error


async def test_versions_of_a_table_are_not_added_and_a_question_can_name_one():
    header = ["team", "amount"]
    budget, actual = [header, ["IT", 90], ["Ops", 100]], [header, ["IT", 85], ["Ops", 120]]
    name = workbook({"Budget": budget, "Actual": actual})
    assert await answer(name, "Total amount") == ([[205]], True)
    assert await answer(name, "Total budget amount") == ([[190]], False)
    name = workbook({"North": budget, "South": actual})
    assert await answer(name, "Total amount") == ([[395]], True)
    assert await answer(name, "Total amount in North") == ([[190]], False)


@pytest.mark.parametrize(
    ("text", "question", "expected"),
    [
        ("item,n / Tea,1000.5 / Mug,230.25 / Pot,11 / Turnover,1241.75", "n of turnover", 1241.75),
        ("shop,Jan,Feb,Total / Ash,10,20,30 / Elm,5,7,12", "Total in Feb", 27),
        ("task,length / Dig,27:00 / Sow,8:30", "Which task has the highest length?", "Dig"),
        ("task,length / Dig,27:00 / Sow,8:30", "What is the length of Sow?", "8:30"),
        ("task,length / Dig,27:00 / Sow,8:30", "How many tasks have a length over 9:00?", 1),
        ("task,length / Dig,1:15:00 / Sow,0:45:00", "Average length in minutes", 60),
    ],
)
async def test_answers_from_untidy_tables(text, question, expected):
    output = (await sg.ask(sheet(text), question)).output
    assert output["rows"] == [[expected]]
    assert output["choices"] is None


def test_inspect_shows_what_was_read_and_what_was_not():
    source = str(ROOT / "examples" / "expenses.csv")
    shown = " ".join(cli("inspect", source)[0].split())
    assert "Table expenses: 5 rows" in shown and "11 Total, 452.70 a total" in shown
    assert "03/02/2026 is 3 February 2026" in shown
    write("teams.csv", "Team,Floor\nDesign,1\nSales,2\n")
    found = cli_json("inspect", source, "teams.csv", "--keep-rows", "expenses.csv:11")
    assert [table["rows"] for table in found["tables"]] == [6, 2]
    assert found["links"][0]["parent"] == "teams"
    assert "name rows by number" in cli("inspect", source, "--skip-rows", "last", code=2)[1]


def test_new_options_do_not_change_the_stored_input_of_a_run():
    released = {"encoding", "delimiter", "decimal", "dates", "header_row", "sheet"}
    assert set(ReadOptions().model_dump()) == released


def test_many_tables_that_share_a_key_get_a_linear_number_of_links():
    with closing(sqlite3.connect("t.sqlite")) as connection, connection:
        for name in [*(f"t{n}x" for n in range(100)), "customers"]:
            connection.execute(f"CREATE TABLE {name} AS SELECT 1 AS customer_id UNION SELECT 2")
    links = opened("t.sqlite").profile.links
    assert len(links) < 10 * 100
    assert sum(link.parent == "customers" for link in links) == 100


def test_a_key_that_names_one_table_is_not_linked_to_another_with_a_like_name():
    write("orders.csv", "id,region\n1,N\n2,S\n3,N")
    write("order_notes.csv", "id,order_id,topic\n1,2,late\n2,2,gift\n3,1,late")
    write("order_items.csv", "id,order_id,amount\n1,1,5\n2,1,7\n3,2,9\n4,3,2")
    found = opened("orders.csv", "order_notes.csv", "order_items.csv")
    assert {(link.table, link.parent) for link in found.profile.links} == {
        ("order_items", "orders"),
        ("order_notes", "orders"),
    }
