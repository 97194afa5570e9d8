"""The thinker's and `react`'s unfinished runs, as the second release stored them, go on."""

import gzip
import shutil
from pathlib import Path

import psycopg
import pytest

import scoregraph as sg
from scoregraph.testing import ScriptedModel
from tests.helpers import lines, picks, results, small_model
from tests.test_thinker import call, option, proposing, review

RELEASED, FOLDER = Path(__file__).with_name("released"), "/tmp/scoregraph-agents"
BOTH = review(statuses={"1": "done", "2": "done"})


@pytest.fixture(scope="module")
def restored(new_database, tmp_path_factory):
    url, folder = new_database(), tmp_path_factory.mktemp("released")
    shutil.copy(RELEASED / "shop.py", folder)
    dump = gzip.decompress((RELEASED / "agents_2.sql.gz").read_bytes()).decode()
    with psycopg.connect(url) as connection:
        connection.execute(dump.replace(FOLDER, str(folder)))
    return url, folder / "done"


@pytest.fixture
def done(restored, isolated, monkeypatch):
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", restored[0])
    restored[1].unlink(missing_ok=True)
    return lambda: lines(restored[1])


async def approve(run_id, **options):
    (wait,) = (await sg.get_run(run_id)).waiting
    return await sg.approve(wait["id"], **options)


async def test_a_thinker_s_approved_call_is_made_once_and_its_earlier_work_is_kept(done):
    with ScriptedModel(proposing(), BOTH) as model:
        run = await approve("approval")
    assert (run.status, done()) == ("succeeded", ["pay ann"])
    assert "Call 1, for 1: mail" in model.requests[-1]["messages"][-1]["content"]


async def test_a_small_model_s_approved_call_is_made_and_checked(done):
    with ScriptedModel(picks("Yes")):
        run = await approve("small", settings=small_model())
    assert (run.status, done()) == ("succeeded", ["pay ann"])


async def test_a_failed_thinker_goes_on_with_its_plan(done):
    with ScriptedModel(proposing(option(call("mail", "2", text="paid"))), BOTH):
        run = await sg.resume("failed")
    assert (run.status, done(), len(run.output["calls"])) == ("succeeded", ["mail paid"], 2)


async def test_a_thinker_s_question_is_answered(done):
    with ScriptedModel(proposing(), review()) as model:
        run = await sg.resume("question", answer="The twins")
    assert run.status == "succeeded" and "The twins" in str(model.requests[0])


async def test_react_that_died_after_its_call_shows_the_result_and_repeats_nothing(done):
    with ScriptedModel("Sent.") as model:
        run = await sg.resume("observe", agent=sg.react())
    assert (run.status, done(), results(model.requests[0])) == ("succeeded", [], ["ok"])
    assert len(run.output["calls"]) == 1
