"""Sleeping, deadlines and later starts."""

import asyncio
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import scoregraph as sg
from scoregraph.app import sandbox
from scoregraph.core.local.postgres import LocalPostgres
from scoregraph.testing import ScriptedModel
from tests.helpers import calls, cli, cli_json, write

DAY = timedelta(days=1)


class Job(sg.State):
    out: list = []


def agent_of(action):
    return sg.Agent("timed", Job, [sg.Step(action, name="work")])


async def test_a_sleep_keeps_its_first_moment_and_ends_only_when_it_is_due(clock):
    async def work(job, context):
        await context.sleep_until(datetime.now(UTC) + 2 * DAY)
        await context.sleep_until(DAY)
        return {"out": [await context.ask("Go on?")]}

    agent = agent_of(work)
    run = await clock.run(agent, {})
    assert (run.status, run.waiting[0]["kind"]) == ("waiting", "timer")
    assert (await sg.resume(run.run_id, agent=agent)).waiting == run.waiting
    assert await clock.advance(DAY) == []
    assert [r.waiting[0]["kind"] for r in await clock.advance(DAY)] == ["timer"]
    assert [r.waiting[0]["kind"] for r in await clock.advance(DAY)] == ["question"]
    assert (await sg.resume(run.run_id, answer="yes", agent=agent)).output["out"] == ["yes"]


async def test_sleeps_in_tasks_of_one_step_are_not_swapped(clock):
    lag, woke = {1: 0, 3: 0.1}, set()

    async def work(job, context):
        async def nap(days):
            await asyncio.sleep(lag[days])
            await context.sleep_until(days * DAY)
            woke.add(days)

        for result in await asyncio.gather(nap(1), nap(3), return_exceptions=True):
            if result:
                raise result

    await clock.run(agent_of(work), {})
    lag.update({1: 0.1, 3: 0})
    await clock.advance(DAY)
    assert woke == {1}
    assert [run.status for run in await clock.advance(2 * DAY)] == ["succeeded"]


@pytest.mark.parametrize("in_time", [True, False])
async def test_a_question_with_a_deadline_gives_the_answer_or_none(clock, in_time):
    async def work(job, context):
        first = await context.ask("First?", until=DAY)
        await context.sleep_until(3 * DAY)
        return {"out": [first, await context.ask("Second?")]}

    agent = agent_of(work)
    run = await clock.run(agent, {})
    assert run.waiting[0]["question"] == "First?" and run.waiting[0]["expires_at"]
    if in_time:
        await sg.resume(run.run_id, answer="a", agent=agent)
    else:
        await sg.query("INSERT INTO scoregraph.clocks VALUES (%s, '25 hours')", [clock.tenant])
        with pytest.raises(sg.InputError, match="expired"):
            await sg.resume(run.run_id, answer="late", agent=agent)
    await clock.advance(DAY)
    await clock.advance(3 * DAY)
    run = await sg.resume(run.run_id, answer="b", agent=agent)
    assert run.output["out"] == ["a" if in_time else None, "b"]


async def test_an_approval_expires_by_the_same_clock(clock):
    agent = sg.react(sg.Guard([sg.tool(lambda: 1 / 0, name="pay")], approval_seconds=3600))
    with ScriptedModel(calls("pay", {}), "Too late."):
        await clock.run(agent, "Pay")
        (run,) = await clock.advance(DAY)
    assert run.output["calls"][0]["error"]["kind"] == "expired"


def test_a_run_for_later_waits_and_resume_wakes_all_that_is_due(new_database, monkeypatch):
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", new_database())
    soon, later = (f"{datetime.now() + days * DAY:%Y-%m-%dT%H:%M}" for days in (1, 5))
    with ScriptedModel("Hello.") as model:
        first, _ = (cli_json("run", "react", "Hi", "--at", at, code=3) for at in (soon, later))
        assert "Sleeping until" in cli("resume", first["run_id"], code=3)[0] and not model.requests
        sg.blocking(sg.query("INSERT INTO scoregraph.clocks VALUES ('default', '2 days')"))
        (run,) = cli_json("resume")
    assert (run["run_id"], run["output"]["answer"]) == (first["run_id"], "Hello.")


def test_the_fixture_gives_a_users_test_a_tenant_and_a_clock_on_the_given_database(sql):
    write("test_own.py", """
        from datetime import timedelta
        import scoregraph as sg
        from scoregraph.testing import sandbox

        async def nap(state, context):
            await context.sleep_until(timedelta(days=9))

        def test_nap(sandbox):
            sg.blocking(sandbox.run(sg.Agent("nap", sg.State, [sg.Step(nap)]), {}))
            (run,) = sg.blocking(sandbox.advance(timedelta(days=9)))
            assert (run.status, run.tenant) == ("succeeded", sandbox.tenant)
    """)  # fmt: skip
    command = [sys.executable, "-m", "pytest", "-q", "test_own.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout
    assert sql("SELECT 1 FROM scoregraph.runs WHERE agent = 'nap' AND starts_with(tenant, 'test-')")
    assert not Path("home/postgres").exists()


@pytest.mark.parametrize("was_running", [False, True])
def test_the_last_test_process_stops_a_server_that_the_tests_started(was_running, monkeypatch):
    running = {"postgres"} if was_running else set()
    monkeypatch.setattr(LocalPostgres, "process", lambda _: running)
    monkeypatch.setattr(LocalPostgres, "stop", lambda _: running.clear())
    first = sandbox.borrow_servers(home := Path("home").absolute())
    running.add("postgres")
    sandbox._borrowed.clear()  # as in another of pytest-xdist's workers
    second = sandbox.borrow_servers(home)
    first()
    assert running
    second()
    assert bool(running) == was_running
