import runpy
import uuid

import pytest
from langgraph.types import interrupt

import scoregraph as sg
from scoregraph.core.db.database import connect
from scoregraph.graphs.secretary import commands
from scoregraph.testing import ScriptedModel
from scoregraph.tools.guard import approvals
from tests.helpers import ROOT, cli, cli_json, lines, start, until, write


class Job(sg.State):
    text: str
    answer: str | None = None


def worker(name, action=None):
    step = sg.Step(action or (lambda job: {"answer": f"{name} did it"}), name="work")
    return sg.Agent(name, Job, [step])


@pytest.fixture(autouse=True)
def clarifier():
    def reply(request):
        wish = request["messages"][-1]["content"].removeprefix("Task: ")
        return {"requirement": wish, "criteria": ["It is done."]}

    with ScriptedModel(otherwise=reply):
        yield


def talking(agent):
    tenant = uuid.uuid4().hex
    return lambda text, **options: sg.run(agent, text, tenant=tenant, **options)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("idea：写周报: 本周", ("idea", None, "写周报: 本周")),
        ("Decide : D2 : redo：shorter", ("decide", "d2", "redo：shorter")),
        ("Please clarify todo #3", ("clarify", "3", "")),
        ("dispatch task 2 to writer", ("dispatch", "2", "writer")),
        ("派发任务2", ("dispatch", "2", "")),
        ("approve d4", ("decide", "d4", "approve:")),
        ("How is it going?", ("status", None, "")),
        ("remind me to call 3 people", ("idea", None, "call 3 people")),
        ("yes", ("help", None, "")),
        ("Run 5 miles", None),
        ("Write a report on bees", None),
        ("Todoist import", None),
        ("状态栏图标设计", None),
    ],
)
def test_commands_are_read_in_short_and_in_plain_words(text, meant):
    command = commands.read(text) or commands.read_phrase(text)
    assert (command and (command.verb, command.target, command.text)) == meant


async def test_the_five_phases_with_an_approval_for_the_dispatch():
    team = [
        sg.Executor(worker("cook"), ["cook meals"]),
        sg.Executor(worker("poet"), ["write poems"]),
    ]
    say = talking(agent := sg.secretary(team))
    assert (await say("idea:Urgent: a verse about rain")).output["todo"]["priority"] == "high"
    assert (await say("clarify:1:rhyming")).output["todo"]["criteria"] == ["It is done."]
    refused = await sg.reject((await say("dispatch:1")).waiting[0]["id"], agent=agent)
    assert refused.output["todo"]["status"] == "clarified"
    (wait,) = (await say("dispatch:1")).waiting
    assert wait["arguments"]["executor"] == "poet"
    run = await sg.approve(wait["id"], agent=agent)
    child = await sg.get_run(run.output["todo"]["child"])
    assert (child.parent, "(rhyming)" in child.input["text"]) == (run.run_id, True)
    assert f"scoregraph explain {child.run_id}" in cli("explain", run.run_id)[0]
    assert "poet did it" in (await say("report")).output["answer"]
    assert "dispatched already" in (await say("dispatch:1")).output["answer"]
    assert (await say("status", user="someone else")).output["todos"] == []
    assert "say accept or redo" in (await say("decide:1:approve")).error
    assert (await say("decide:1:accept")).output["todo"]["status"] == "accepted"


async def test_a_child_s_decisions_come_to_the_person_and_a_repeat_decides_nothing():
    paid = []
    guard = sg.Guard([sg.tool(lambda to: paid.append(to), name="pay")])

    async def pay_both(job):
        await guard.call("pay", {"to": "Ann"})
        await guard.call("pay", {"to": "Bo"})

    def ask(job):
        return {"answer": interrupt("Any note?")}

    payer = sg.Agent("payer", Job, [sg.Step(pay_both), sg.Step(ask)])
    say = talking(
        sg.secretary([sg.Executor(payer, ["pay"])], auto_clarify=True, auto_dispatch=True)
    )
    assert 'May it call pay {"to": "Ann"}?' in (await say("idea:Pay them")).output["answer"]
    assert '{"to": "Bo"}' in (await say("decide:1:approve")).output["answer"]
    assert "several decisions" in (await say("decide:1:approve")).error
    assert "made already" in (await say("decide:d1:approve")).error
    assert "Any note?" in (await say("decide:d2:reject:not Bo")).output["answer"]
    assert (await say("decide:d3:At 10:30")).output["todo"]["result"] == "At 10:30"
    assert paid == ["Ann"]


def paying_secretary(paid):
    guard = sg.Guard([sg.tool(lambda to: paid.append(to), name="pay")])

    async def pay(job):
        return {"answer": (await guard.call("pay", {"to": "Ann"})).text}

    team = [sg.Executor(payer := worker("payer", pay), ["pay"])]
    return payer, talking(sg.secretary(team, auto_clarify=True, auto_dispatch=True))


@pytest.mark.parametrize("target", ["1", "d1"])
async def test_a_decision_made_elsewhere_is_reported_and_never_contradicted(target):
    payer, say = paying_secretary(paid := [])
    child = await sg.get_run((await say("idea:Pay Ann")).output["todo"]["child"])
    await sg.approve(child.waiting[0]["id"], edit={"to": "Bo"}, by="kim", agent=payer)
    assert "made already: approve, by kim" in (await say(f"decide:{target}:reject")).error
    status = (await say("status")).output
    assert 'pay {"to": "Bo"}? approve, by kim' in status["summary"]
    assert "decide:" in status["answer"] and "decide:" not in status["summary"]
    assert (status["todos"][0]["status"], paid) == ("review", ["Bo"])


async def test_a_decision_that_loses_a_race_is_not_confirmed():
    _, say = paying_secretary(paid := [])
    child = await sg.get_run((await say("idea:Pay Ann")).output["todo"]["child"])
    # The approval is stored, and its run has not moved yet.
    await approvals.decide(
        await connect(sg.Settings()), child.waiting[0]["id"], "approve", by="kim"
    )
    assert "made already: approve, by kim" in (await say("decide:d1:reject")).error
    assert paid == ["Ann"]


async def test_a_todo_follows_a_child_that_is_cancelled():
    _, say = paying_secretary(paid := [])
    await sg.cancel((await say("idea:Pay Ann")).output["todo"]["child"], by="kim")
    assert "made already: cancel, by kim" in (await say("decide:d1:approve")).error
    (todo,) = (await say("status")).output["todos"]
    assert (todo["status"], todo["result"], paid) == ("failed", "Its run was cancelled by kim.", [])


async def test_a_todo_follows_a_child_that_is_retried():
    answers = iter([None, "Done"])
    flaky = worker("flaky", lambda job: {"answer": next(answers).strip()})
    say = talking(sg.secretary([sg.Executor(flaky, ["x"])], auto_clarify=True, auto_dispatch=True))
    await sg.resume((await say("idea:Try")).output["todo"]["child"], by="kim", agent=flaky)
    assert "made already: retry, by kim" in (await say("decide:d1:drop")).error
    assert (await say("decide:d2:accept")).output["todo"]["result"] == "Done"


@pytest.mark.parametrize(
    ("strategy", "order"),
    [("capability", "aaaa"), ("round_robin", "abab"), ("least_loaded", "abbb")],
)
async def test_strategies(strategy, order):
    waits = worker("a", lambda job: interrupt("Really?"))
    team = [sg.Executor(waits, ["paint walls"]), sg.Executor(worker("b"), ["mow lawns"])]
    say = talking(sg.secretary(team, strategy=strategy, auto_clarify=True, auto_dispatch=True))
    runs = [await say("idea:Paint the wall") for _ in order]
    assert "".join(run.output["todo"]["executor"] for run in runs) == order


def test_a_kill_during_the_child_s_work_repeats_nothing():
    write(
        "team.py",
        """
        import pathlib, time
        import scoregraph as sg

        class Job(sg.State):
            text: str

        def first(job):
            print("first", file=open("log", "a"), flush=True)

        def second(job):
            print("second", file=open("log", "a"), flush=True)
            while not pathlib.Path("go").exists():
                time.sleep(0.05)

        slow = sg.Agent("slow", Job, [sg.Step(first), sg.Step(second)])
        desk = sg.secretary([sg.Executor(slow, ["work"])], auto_clarify=True, auto_dispatch=True)
        """,
    )
    name = uuid.uuid4().hex
    process = start("run", "team.py:desk", "idea:Work", "--run-id", name, "--user", name)
    until(lambda: "second" in lines("log"))
    process.kill()
    process.communicate()
    write("go", "")
    assert [todo["status"] for todo in cli_json("resume", name)["output"]["todos"]] == ["review"]
    assert lines("log") == ["first", "second", "second"]


def test_the_example(capsys, monkeypatch, new_database):
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", new_database())
    runpy.run_path(str(ROOT / "examples" / "office.py"), run_name="__main__")
    assert "> Bought: Order printer paper" in capsys.readouterr().out


async def test_a_strong_model_reads_whatever_is_not_a_command():
    say = talking(sg.secretary([sg.Executor(worker("ann"), ["anything"])]))
    await say("idea:Buy milk")
    with ScriptedModel({"verb": "status"}) as model:
        assert "1. [idea" in (await say("So where do things stand with all that")).output["answer"]
    assert "Buy milk" in str(model.requests)
    idea, drafted = "Show the status of urgent cases", {"requirement": "Oat", "criteria": ["Oat"]}
    with ScriptedModel({"verb": "idea"}, {"verb": "clarify", "todo": 1, "details": "oat"}, drafted):
        todo = (await say(idea)).output["todo"]
        assert (todo["idea"], todo["priority"]) == (idea, "normal")
        assert (await say("Make the milk oat")).output["todo"]["details"] == ["oat"]
