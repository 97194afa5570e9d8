"""Restores a database that a released version wrote, and goes on with everything in it."""

import gzip
import shutil
from pathlib import Path

import psycopg
import pytest

import scoregraph as sg
from scoregraph.app.service import keys
from scoregraph.core.db.database import connect
from scoregraph.testing import ScriptedModel
from tests.helpers import calls, everything_stored, lines, results
from tests.released.make_dump import FOLDER, SALES, SHOP, copy_files

DUMPS = sorted(Path(__file__).with_name("released").glob("format_*.sql.gz"))


@pytest.fixture(scope="module", params=DUMPS, ids=lambda dump: dump.name)
def restored(request, new_database):
    url, dump = new_database(), gzip.decompress(request.param.read_bytes()).decode()
    with psycopg.connect(url) as connection:
        connection.execute(dump)
    copy_files()
    yield url, dump.partition("\n")[0].split()[-1]
    shutil.rmtree(FOLDER)


@pytest.fixture(autouse=True)
def released(restored, isolated, monkeypatch):
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", restored[0])
    (FOLDER / "done").unlink(missing_ok=True)


def done():
    return lines(FOLDER / "done")


async def approve(run_id, **options):
    (wait,) = (await sg.get_run(run_id)).waiting
    return await sg.approve(wait["id"], **options)


async def test_a_paused_approval_goes_on_and_the_write_before_it_is_not_repeated():
    with ScriptedModel("Paid.") as model:
        run = await approve("approval")
    assert (run.status, done()) == ("succeeded", ["pay ann"])
    assert results(model.requests[0]) == ["ok", "ok"]


async def test_a_paused_step_gets_its_models_reply_back_and_sends_no_second_mail():
    with ScriptedModel():
        run = await approve("worded")
    assert (run.status, done()) == ("succeeded", ["pay bob"])


async def test_a_failed_run_is_retried():
    with ScriptedModel("Hi."):
        assert (await sg.resume("failed")).output["reply"] == "Hi."


async def test_an_unknown_outcome_is_settled():
    with ScriptedModel("Shipped."):
        run = await approve("unknown", outcome="happened")
    assert (run.status, done()) == ("succeeded", [])


async def test_a_write_made_once_ever_stays_made():
    with ScriptedModel(calls("charge", {"amount": 15.3}), "It was."):
        run = await sg.run("react", "Charge it", tools=[SHOP])
    assert (run.status, done()) == ("succeeded", [])


async def test_an_agent_paused_within_another_goes_on_from_its_own_step():
    run = await approve("nested")
    assert (run.output["reply"], done()) == ("ok ok", ["pay di"])


async def test_a_question_is_answered():
    assert (await sg.resume("question", answer="M")).output["reply"] == "M"


async def test_a_thread_keeps_its_history():
    with ScriptedModel("Mei.") as model:
        await sg.run("react", "Who am I?", thread="chat")
    said = [message["content"] for message in model.requests[0]["messages"]]
    assert said[-3:] == ["Call me Mei", "Hello, Mei.", "Who am I?"]
    assert "model" in {event.kind for event in await sg.explain("first-turn")}


async def test_a_todo_and_a_memory_are_there():
    assert "Write a welcome note" in (await sg.run("secretary", "status")).output["answer"]
    (found,) = await sg.Memory(user="mei").search("Where do I live?", kinds=["fact"])
    assert found.text == "I live in Oslo"


async def test_a_correction_holds_on_the_analysts_thread():
    with ScriptedModel():
        run = await sg.ask(SALES, "Total revenue by region", thread="data")
    assert sorted(run.output["rows"]) == [["North", 10], ["South", 20]]


async def test_an_analyst_that_was_killed_finishes():
    with ScriptedModel(otherwise={"sql": "SELECT SUM(revenue) FROM sales"}):
        assert (await sg.resume("killed")).output["rows"] == [[35]]


@pytest.fixture
def second_release(restored, request):
    if "format_1" in request.node.name:
        pytest.skip("The first release had no such run.")


async def test_a_sleeping_run_wakes_and_repeats_nothing(second_release):
    await sg.query("INSERT INTO scoregraph.clocks VALUES ('asleep', '101 years')")
    with ScriptedModel():
        assert ((await sg.resume("asleep")).status, done()) == ("succeeded", ["mail again"])


async def test_a_step_with_deadlines_keeps_its_first_answer(second_release):
    assert (await sg.resume("deadline", answer="red")).output["reply"] == "M red"


async def test_parallel_steps_and_items_go_on_with_what_is_left(second_release):
    with ScriptedModel():
        assert (await sg.resume("parallel", answer="yes")).output["reply"] == "yes"
    assert ((await approve("items")).output["paid"], done()) == (["ok", "ok"], ["pay hal"])


async def test_a_cancel_reaches_a_child_and_spares_a_write_that_is_counted_on(second_release):
    await sg.cancel("delegated")
    assert (await sg.get_run("child")).status == "cancelled"
    (write,) = (await sg.cancel("booked")).undone
    assert (write["reason"], done()) == ("Run counts-on-it counts on it.", [])


async def test_a_key_still_opens_the_service(restored):
    caller, _ = await keys.identify(await connect(sg.Settings()), restored[1])
    assert (caller.name, caller.role) == ("old", "admin")


async def test_forgetting_finds_what_an_old_run_recalled(second_release, restored):
    (fact,) = await sg.Memory(user="mei").list(kinds=["fact"])
    await sg.Memory(user="mei").forget(fact.id)
    assert "I live in Oslo" not in everything_stored(restored[0])
    assert (await sg.get_run("recalled")).output["answer"] == "In Norway."
