"""An answer or a signal reaches the wait that it names, once, or is refused."""

import asyncio
import uuid
from datetime import timedelta

import pytest
from langgraph.types import Command

import scoregraph as sg
from tests.helpers import cli, cli_json, write

DAY = timedelta(days=1)


class Job(sg.State):
    out: list = []


def agent_of(action):
    return sg.Agent("waiter", Job, [sg.Step(action, name="work")])


async def answer(run, text, agent):
    return await sg.resume(run.run_id, answer=text, question=run.waiting[0]["id"], agent=agent)


@pytest.mark.parametrize("why", ["expired", "answered", "skipped"])
async def test_w14_an_answer_never_reaches_the_next_question(clock, why):
    skips = []

    async def work(job, context):
        first = None if skips else await context.ask("Deployed?", until=DAY)
        return {"out": [first, await context.ask("Roll back?")]}

    first = await clock.run(agent := agent_of(work), {})
    skips += [True] * (why == "skipped")
    run = (await clock.advance(DAY))[0] if why == "expired" else await answer(first, "yes", agent)
    assert run.waiting[0]["question"] == "Roll back?"
    with pytest.raises(sg.InputError, match="not waiting for that answer"):
        await answer(first, "yes", agent)
    assert (await answer(run, "no", agent)).output["out"] == [
        "yes" if why == "answered" else None,
        "no",
    ]


async def test_w14_of_two_answers_at_once_one_is_taken_and_the_other_refused():
    async def work(job, context):
        return {"out": [await context.ask("Size?"), await context.ask("Size?")]}

    run = await sg.run(agent := agent_of(work), {})
    sent = await asyncio.gather(
        *(answer(run, text, agent) for text in "SM"), return_exceptions=True
    )
    (taken,) = [text for text, result in zip("SM", sent, strict=True) if isinstance(result, sg.Run)]
    assert (await sg.resume(run.run_id, answer="L", agent=agent)).output["out"] == [taken, "L"]


@pytest.mark.parametrize("is_late", [True, False])
async def test_a_retry_asks_again_unless_the_deadline_has_passed(clock, is_late):
    failures = [ConnectionError()]

    async def work(job, context):
        said = await context.ask("Renew?", until=DAY)
        if failures:
            raise failures.pop()
        return {"out": [said]}

    run = await answer(await clock.run(agent := agent_of(work), {}), "yes", agent)
    await clock.advance(2 * DAY * is_late)
    run = await sg.resume(run.run_id, agent=agent)
    run = run if is_late else await answer(run, "no", agent)
    assert run.output["out"] == ["yes" if is_late else "no"]


async def test_a_graph_that_another_program_drives_is_answered_by_its_resume_value():
    async def work(job, context):
        return {
            "out": [await context.ask("A?"), await context.ask("B?"), await context.receive("c")]
        }

    config = {"configurable": {"thread_id": uuid.uuid4().hex}}
    async with sg.checkpointer() as saver:
        graph = agent_of(work).compile(saver)
        await graph.ainvoke({}, config)
        (second,) = (await graph.ainvoke(Command(resume="a"), config))["__interrupt__"]
        await graph.ainvoke(Command(resume={second.id: "b"}), config)
        assert (await graph.ainvoke(Command(resume="c"), config))["out"] == ["a", "b", "c"]


async def test_w14_early_signals_are_kept_in_order_and_a_repeated_key_counts_once(clock):
    async def work(job, context):
        await context.ask("Ready?")
        return {"out": [await context.receive("built", until=DAY) for _ in range(4)]}

    run = await clock.run(agent := agent_of(work), {})
    for name, value, key in (
        ("built", 1, "a"),
        ("other", 9, "b"),
        ("built", 9, "a"),
        ("built", 0, None),
    ):
        assert (await sg.signal(run.run_id, name, value, key=key)).waiting == run.waiting
    (wait,) = (await answer(run, "yes", agent)).waiting
    assert (wait["kind"], wait["name"]) == ("signal", "built")
    await sg.signal(run.run_id, "built", {"sha": "abc"}, agent=agent)
    (ended,) = await clock.advance(DAY)
    assert ended.output["out"] == [1, 0, {"sha": "abc"}, None]
    assert (await sg.signal(run.run_id, "built", 1, key="a")).status == "succeeded"
    with pytest.raises(sg.InputError, match="takes no signal"):
        await sg.signal(run.run_id, "built", 1, key="new")


async def test_w14_a_signal_that_comes_as_the_run_begins_to_wait_is_taken():
    async def work(job, context):
        try:
            return {"out": [await context.receive("go")]}
        except BaseException:  # it has found no signal, and has not stored its wait yet
            await sg.signal(context.run_id, "go", "now")
            raise

    assert (await sg.run(agent_of(work), {})).output["out"] == ["now"]


def test_the_command_sends_a_signal():
    write("watch.py", """
        import scoregraph as sg

        class Watch(sg.State):
            seen: dict = {}

        async def wait(state, context):
            return {"seen": await context.receive("deployed")}

        agent = sg.Agent("watch", Watch, [sg.Step(wait)])
    """)  # fmt: skip
    run_id = cli_json("run", "watch.py:agent", "{}", code=3)["run_id"]
    assert cli_json("signal", run_id, "deployed", '{"sha": "a"}')["output"] == {
        "seen": {"sha": "a"}
    }
    assert "takes no signal" in cli("signal", run_id, "deployed", code=2)[1]
