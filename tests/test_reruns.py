"""A step that runs again, after a pause, a kill, a failure or a change of code."""

import asyncio
import getpass
import itertools
import operator
import uuid
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy, Send, interrupt

import scoregraph as sg
from scoregraph.core.runtime import execution
from scoregraph.testing import Reply, ScriptedModel
from tests.helpers import SALES, calls, cli_json, lines, start, until, write
from tests.serving import model as any_agents_model


class Job(sg.State):
    text: str = "x"
    out: list = []


class Office:
    """Tools that record what reached the outside."""

    def __init__(self):
        self.done, numbers = [], itertools.count(1)

        def mail(text: str):
            self.done.append(f"mail {text}")

        async def pay(to: str):
            await asyncio.sleep(0.05)
            self.done.append(f"pay {to}")
            return f"paid {to}"

        look = sg.tool(lambda: next(numbers), name="look", risk="read")
        self.guard = sg.Guard([sg.tool(mail, risk="write"), sg.tool(pay), look])

    async def __call__(self, name, **arguments):
        result = await self.guard.call(name, arguments)
        return result.error.kind if result.error else result.value


@pytest.fixture
def office():
    return Office()


def agent_of(action, **options):
    return sg.Agent("job", Job, [sg.Step(action, name="work", **options)])


async def approve_all(run, agent):
    """Returns the ended run, and the message of each approval that it took."""
    messages = []
    while run.status == "waiting":
        assert len(messages) < 6, messages
        messages.append(run.waiting[0]["message"])
        run = await sg.approve(run.waiting[0]["id"], agent=agent)
    return run, messages


def wordy():
    numbers = itertools.count(1)
    return ScriptedModel(otherwise=lambda request: f"wording {next(numbers)}")


async def test_w9_replies_reads_and_writes_are_replayed_after_an_approval(office):
    async def work(job, context):
        await office("mail", text=f"{await context.model.text('Write')} {await office('look')}")
        paid = await office("pay", to=await context.model.text("Write"))
        return {"out": [paid, await office("look")]}

    agent = agent_of(work)
    with wordy():
        run, asked = await approve_all(await sg.run(agent, {}), agent)
    assert (office.done, len(asked)) == (["mail wording 1 1", "pay wording 2"], 1)
    assert (run.output["out"], run.usage.model_calls) == (["paid wording 2", 2], 2)


def test_w9_a_kill_during_a_write_of_a_models_text_asks_a_person():
    write("job.py", """
        import time, scoregraph as sg

        @sg.tool(risk="write")
        def mail(text: str):
            print(text, file=open("sent", "a"), flush=True)
            time.sleep(60)

        async def work(state, context):
            await sg.Guard([mail]).call("mail", {"text": await context.model.text("Write")})

        job = sg.Agent("job", sg.State, [sg.Step(work)])
    """)  # fmt: skip
    with wordy():
        process = start("run", "job.py:job", "{}", "--run-id", run_id := uuid.uuid4().hex)
        until(lambda: lines("sent"))
        process.kill()
        process.communicate()
        (wait,) = cli_json("resume", run_id, code=3)["waiting"]
    assert (wait["kind"], wait["arguments"]) == ("unknown_outcome", {"text": "wording 1"})
    assert lines("sent") == ["wording 1"]


async def test_w9_the_draft_that_a_person_saw_is_the_one_that_is_sent(office):
    async def work(job, context):
        interrupt(draft := await context.model.text("Write"))
        await office("mail", text=draft)

    agent = agent_of(work)
    with wordy():
        await sg.resume((await sg.run(agent, {})).run_id, answer="yes", agent=agent)
    assert office.done == ["mail wording 1"]


@pytest.mark.parametrize("decide", [sg.approve, sg.reject])
async def test_w9_a_step_that_departs_at_a_write_stops_and_asks(office, decide):
    clock = itertools.count(1)

    async def work(job):
        await office("mail", text=f"at {next(clock)}")
        await office("pay", to="ann")
        await office("pay", to="bob")

    agent = agent_of(work)
    run = await sg.approve((await sg.run(agent, {})).waiting[0]["id"], agent=agent)
    (wait,) = run.waiting
    assert '"at 1"}, which has been made' in wait["message"] and office.done == ["mail at 1"]
    run, asked = await approve_all(await decide(wait["id"], agent=agent), agent)
    again = ["mail at 2"] * (decide is sg.approve)
    assert (office.done, len(asked)) == (["mail at 1", *again, "pay ann", "pay bob"], 1)


async def test_w9_a_dangerous_call_whose_arguments_keep_changing_runs_once_as_seen(office):
    clock = itertools.count(1)

    async def work(job):
        await office("pay", to=f"ann {next(clock)}")

    agent = agent_of(work)
    run, asked = await approve_all(await sg.run(agent, {}), agent)
    assert (run.status, office.done) == ("succeeded", ["pay ann 2"])
    assert "approved but not made" in asked[1]


async def test_w9_a_retry_keeps_what_led_to_a_write_and_asks_again_for_the_rest(office):
    async def work(job, context):
        await office("mail", text=await context.model.text("Write"))
        if (check := await context.model.text("Check")) == "wording 2":
            raise ConnectionError
        return {"out": [check]}

    with wordy():
        run = await sg.run(agent_of(work, retry=sg.Retry(wait=0)), {})
    assert (office.done, run.output["out"]) == (["mail wording 1"], ["wording 3"])


@pytest.mark.parametrize("nested", [False, True])
async def test_w9_parallel_branches_keep_their_own_results_in_any_order(office, nested):
    lag = {"ann": 0, "bob": 0.2}

    async def pay(job):
        await office("mail", text=job.text)
        return {"out": [await office("pay", to=job.text)]}

    payer = agent_of(pay)

    async def branch(to):
        await asyncio.sleep(lag[to])
        return (await payer.within(to)).out if nested else (await pay(Job(text=to)))["out"]

    async def work(job):
        return {"out": await asyncio.gather(branch("ann"), branch("bob"))}

    agent = agent_of(work)
    run = await sg.run(agent, {})
    lag.update(ann=0.2, bob=0)
    run, asked = await approve_all(run, agent)
    assert (run.output["out"], len(asked)) == ([["paid ann"], ["paid bob"]], 2)
    assert sorted(office.done) == ["mail ann", "mail bob", "pay ann", "pay bob"]


async def test_w9_an_inner_agent_whose_input_has_changed_does_not_write_again_unasked(
    office, monkeypatch
):
    monkeypatch.setattr(execution, "BRANCH_SECONDS", 0.1)
    clock = itertools.count(1)

    async def send(job):
        await office("mail", text=job.text)

    async def work(job):
        await agent_of(send).within(f"at {next(clock)}")
        interrupt("Go on?")

    agent = agent_of(work)
    run = await sg.resume((await sg.run(agent, {})).run_id, answer="yes", agent=agent)
    assert (run.waiting[0]["kind"], office.done) == ("approval", ["mail at 1"])


class Payroll(TypedDict):
    out: Annotated[list, operator.add]


async def test_an_agent_runs_within_each_branch_of_a_users_own_graph(office):
    async def pay(job):
        return {"out": [await office("pay", to=job.text)]}

    payer = agent_of(pay)

    async def branch(to):
        return {"out": (await payer.within(to)).out}

    builder = StateGraph(Payroll).add_node(branch)
    builder.add_conditional_edges(START, lambda _: [Send("branch", to) for to in ("ann", "bob")])
    config = {"configurable": {"thread_id": uuid.uuid4().hex}}
    async with sg.checkpointer() as saver:
        graph = builder.compile(saver)
        pauses = (await graph.ainvoke({}, config))["__interrupt__"]
        for pause in pauses:
            await sg.approve(pause.value["approvals"][0]["id"])
        assert (len(pauses), office.done) == (2, [])
        assert (await graph.ainvoke(None, config))["out"] == ["paid ann", "paid bob"]
    assert sorted(office.done) == ["pay ann", "pay bob"]


async def test_a_node_of_a_users_own_graph_replays_its_calls_when_it_is_retried(office):
    failures = [ConnectionError()]

    async def node(state):
        await office("mail", text=f"saw {await office('look')}")
        if failures:
            raise failures.pop()

    builder = StateGraph(Payroll).add_node(node, retry_policy=RetryPolicy(initial_interval=0))
    await builder.add_edge(START, "node").compile().ainvoke({})
    assert office.done == ["mail saw 1"]


class NewJob(Job):
    owner: str


@pytest.mark.parametrize("change", ["step", "field", "inner step", "call"])
async def test_w10_changed_code_is_refused_and_the_run_stays_resumable(office, change):
    async def pay(job):
        await office("pay", to="ann")

    def around(inner):
        async def work(job):
            await inner.within({})

        return agent_of(work)

    renamed = sg.Agent("job", Job, [sg.Step(pay)])
    agent = around(agent_of(pay)) if change == "inner step" else agent_of(pay)
    run = await sg.run(agent, {})
    approval = run.waiting[0]["id"]
    if change == "inner step":
        refused = await sg.approve(approval, agent=around(renamed))
        assert refused.status == "waiting" and "step work" in refused.error
    elif change == "call":
        (wait,) = (await sg.approve(approval, agent=agent_of(lambda job: None))).waiting
        assert "no longer makes that call" in wait["question"]
    else:
        changed = renamed if change == "step" else sg.Agent("job", NewJob, agent.steps)
        with pytest.raises(sg.InputError, match="step work" if change == "step" else "owner"):
            await sg.approve(approval, agent=changed)
    assert not office.done
    run, _ = await approve_all(await sg.resume(run.run_id, agent=agent), agent)
    assert (run.status, office.done) == ("succeeded", ["pay ann"])


@pytest.mark.parametrize("once", ["call", "run", "ever"])
async def test_w10_a_tool_that_gains_an_argument_repeats_nothing(once):
    done, amount = [], uuid.uuid4().int % 10**9

    def version(function):
        guard = sg.Guard([sg.tool(function, name="charge", once=once)])

        async def work(job):
            await guard.call_all([("charge", {"amount": amount}), ("charge", {"amount": -amount})])

        return agent_of(work)

    old = version(lambda amount: done.append(amount))
    first, second = (await sg.run(old, {})).waiting
    await sg.approve(first["id"], agent=old)
    new = version(lambda amount, currency="EUR": done.append(amount))
    assert (await sg.approve(second["id"], agent=new)).status == "succeeded"
    assert done == [amount, -amount]


async def test_a_failed_run_tries_its_failed_step_again_and_repeats_no_write(office):
    steps = []

    async def work(job, context):
        await office("mail", text=await context.model.text("Write"))
        return {"out": [await context.model.text("Sum up")]}

    agent = sg.Agent(
        "job",
        Job,
        [
            sg.Step(lambda job: steps.append("first"), name="first"),
            sg.Step(work),
            sg.Step(lambda job: {"text": "sorry"}, name="report", score=sg.failed(), then=[]),
        ],
    )
    down = Reply(status=400)
    with ScriptedModel("Dear Ann", down, down, "Sent."):
        run = await sg.run(agent, {})
        assert (await sg.resume(run.run_id, agent=agent)).status == run.status == "failed"
        run = await sg.resume(run.run_id, by="kim", agent=agent)
    assert (run.status, run.output) == ("succeeded", {"text": "x", "out": ["Sent."]})
    assert (steps, office.done) == (["first"], ["mail Dear Ann"])
    resumes = [e.data["by"] for e in await sg.explain(run.run_id) if e.kind == "resume"]
    assert resumes == [getpass.getuser(), "kim"]
    assert (await sg.replay(run.run_id, agent=agent)).step is None


@pytest.mark.parametrize(
    ("agent", "given"),
    [
        ("react", "Tell me a story"),
        ("thinker", "Tell me a story"),
        ("reflection", "Tell me a story"),
        ("analyst", {"question": "Which moods do buyers have?", "sources": [SALES]}),
    ],
)
async def test_a_shipped_agent_goes_on_once_its_model_is_back(agent, given):
    is_down = [True]
    settings = {"models": {"scripted": {"attempts": 1}}}
    with ScriptedModel(otherwise=lambda r: Reply(status=503) if is_down else any_agents_model(r)):
        run = await sg.run(agent, given, settings=sg.Settings(**settings))
        assert run.status == "failed"
        is_down.clear()
        run = await sg.resume(run.run_id, settings=sg.Settings(**settings))
    assert run.status == "succeeded", run.error


async def test_the_log_has_each_call_once_and_names_who_answered_and_cancelled(office):
    agent = sg.react(office.guard)
    three = calls(*(part for to in "abc" for part in ("pay", {"to": to})))
    with ScriptedModel(three, Reply(status=400)):
        run, _ = await approve_all(await sg.run(agent, "Pay"), agent)
    assert (await sg.cancel(run.run_id, by="kim")).status == "cancelled"
    events = await sg.explain(run.run_id)
    for kind in ("call", "tool"):
        assert [e.data["arguments"]["to"] for e in events if e.kind == kind] == list("abc")
    assert (events[-1].kind, events[-1].data) == ("cancel", {"by": "kim"})
    asker = agent_of(lambda job: interrupt("?") and None)
    run = await sg.resume((await sg.run(asker, {})).run_id, answer="a", by="lee", agent=asker)
    (answer,) = [event.data for event in await sg.explain(run.run_id) if event.kind == "answer"]
    assert (answer["answer"], answer["by"]) == ("a", "lee")
