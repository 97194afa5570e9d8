import uuid

import pytest

import scoregraph as sg
from scoregraph.testing import ScriptedModel
from tests.helpers import cli
from tests.worlds import Fault, World


def call(tool, subgoal="1", **arguments):
    return {"subgoal": subgoal, "tool": tool, "arguments": arguments}


def option(*calls, chance=0.9, last=True):
    return {"calls": calls, "chance": chance, "value": 1, "last": last}


def proposing(*options, plan=(), **more):
    planned = [{"id": id, "text": text, "done_when": "It shows."} | rest for id, text, rest in plan]
    return {"new_subgoals": planned, "options": options, **more}


def review(answer="Done.", reached=1, statuses=None, evidence=range(1, 20), **more):
    findings = [
        {"id": id, "status": status, "evidence": list(evidence)}
        for id, status in (statuses or {"1": "done"}).items()
    ]
    return {"findings": findings, "reached": reached, "answer": answer, **more}


async def think(agent, goal, *script, tenant=None):
    with ScriptedModel(*script) as model:
        run = await sg.run(agent, goal, tenant=tenant or uuid.uuid4().hex)
    return run, ["\n".join(m["content"] for m in r["messages"]) for r in model.requests]


def tree(run):
    return {goal["id"]: goal["status"] for goal in run.output["subgoals"]}


def made(run):
    return [each["tool"] for each in run.output["calls"]]


async def test_a_batch_stops_at_a_failure_and_finished_work_is_kept():
    world = World("warehouse", Fault("blocked", "ship_by_post", "Weigh it first.", "weigh_parcel"))
    plan = [("1", "Send it", {}), ("1.1", "Pack it", {}), ("2", "Invoice", {"after": ["1", "9"]})]
    ship, bill = call("ship_by_post", order="7"), call("print_invoice", "2", order="7")
    tenant, lesson = uuid.uuid4().hex, "Weigh a parcel before you send an order out."
    run, asked = await think(
        sg.thinker(world.tools()),
        "Send order 7 out, and print its invoice",
        proposing(option(call("pack_order", "1.1", order="7"), ship, bill), plan=plan),
        proposing(option(call("weigh_parcel", order="7"), ship, bill), reason="Weigh it."),
        review(statuses=dict.fromkeys(["1", "1.1", "2"], "done"), lessons=[lesson]),
        tenant=tenant,
    )
    order = ["pack_order", "weigh_parcel", "ship_by_post", "print_invoice"]
    assert ([name for name, _ in world.effects], run.status) == (order, "succeeded")
    assert [run.output[key] for key in ("replans", "failures", "recovered")] == [1, 1, 1]
    assert "Not made: print_invoice" in asked[1] and "Weigh it first." in asked[1]
    explained = cli("explain", run.run_id)[0]
    assert "utility(pack_order, ship_by_post, print_invoice)[success[estimate=0.9" in explained
    assert "Weigh it first. Weigh it." in explained
    _, asked = await think(sg.thinker(), "Send order 8 out", proposing(), review(), tenant=tenant)
    assert lesson in asked[0]


async def test_a_read_that_fails_in_passing_is_made_again_and_the_review_sees_every_result():
    tries = []

    @sg.tool(risk="read")
    def balance(name: str):
        if len(tries.append(name) or tries) < 3:
            raise sg.ToolError("No answer in time.")
        return f"{name} has 40."

    ann = option(call("balance", name="Ann"), last=False)
    run, asked = await think(
        *(sg.thinker([balance]), "What have Ann and Bo got?", *[proposing(ann)] * 3),
        *(proposing(option(call("balance", name="Bo"))), review("40 each.")),
    )
    assert (run.output["answer"], tries) == ("40 each.", ["Ann"] * 3 + ["Bo"])
    assert "Ann has 40." in asked[-1] and "Bo has 40." in asked[-1]


async def test_the_review_sends_back_a_part_that_the_plan_left_out():
    world = World("servers", Fault("", ""))
    run, asked = await think(
        sg.thinker(world.tools()),
        "Which version has billing, and which has search?",
        proposing(option(call("get_latest_version", service="billing"))),
        review("4.2.0", 0.1, missing="The version of search"),
        proposing(option(call("get_latest_version", "2", service="search"))),
        review("4.2.0 and 7.1.3", statuses={"1": "done", "2": "done"}),
    )
    assert (run.status, run.output["answer"]) == ("succeeded", "4.2.0 and 7.1.3")
    assert "Subgoal 2 (open): The version of search" in asked[2]


@pytest.mark.parametrize("verdict", [review("It is out."), review("It is out.", evidence=[7])])
async def test_done_needs_a_successful_call_as_its_evidence(verdict):
    world = World("warehouse", Fault("down", "ship_by_post", "Offline."))
    script = [proposing(option(call("ship_by_post", order="7"))), *[proposing(), verdict] * 2]
    run, _ = await think(sg.thinker(world.tools()), "Ship order 7", *script)
    assert run.status == "failed"
    assert run.output["answer"] == "Not done: Ship order 7. No successful call shows it."


async def test_a_review_that_is_unsure_fails_the_run():
    run, _ = await think(
        sg.thinker(), "Translate this to French: tea", proposing(), review("thé", 0.3)
    )
    assert run.status == "failed" and run.output["answer"].startswith("thé\nNot done")


async def test_a_tool_s_record_outweighs_the_model_s_estimate():
    world, tenant = World("warehouse", Fault("down", "ship_by_post", "Offline.")), uuid.uuid4().hex
    guard = sg.Guard(world.tools(), tenant=tenant)
    post, courier = call("ship_by_post", order="7"), call("ship_by_courier", order="7")
    for _ in range(3):
        await guard.call("ship_by_post", {"order": "1"}, run_id=uuid.uuid4().hex)
    both = proposing(option(post), option(courier, chance=0.6))
    run, _ = await think(sg.thinker(guard), "Ship order 7", both, review(), tenant=tenant)
    assert made(run) == ["ship_by_courier"]


async def test_a_branch_that_is_given_up_ends_what_needs_it_and_nothing_else():
    world = World("servers", Fault("silent", "run_tests"))
    plan = [("1", "Test", {}), ("2", "Deploy", {"after": ["1"]}), ("3", "Restart", {})]
    deploy = option(call("deploy", "2", service="api", version="1"))
    run, _ = await think(
        sg.thinker(world.tools(), replans=0),
        "Test the api, then deploy it, and restart the cache",
        proposing(option(call("run_tests", service="api")), plan=plan),
        proposing(deploy, option(call("restart", "3", service="cache"), chance=0.5)),
        review("All is fine.", statuses=dict.fromkeys("123", "done")),
    )
    assert (run.status, tree(run)) == ("failed", {"1": "failed", "2": "failed", "3": "done"})
    assert "afterwards this was not true: The change shows in the records." in run.error
    assert "Not done: Deploy. It needed this first: Test" in run.output["answer"]
    assert [name for name, _ in world.effects] == ["restart"]


@pytest.mark.parametrize("subgoal", ["1", "1.1", "3", ""])
async def test_a_rejected_call_is_not_worked_around(subgoal):
    paid = []
    agent = sg.thinker([sg.tool(lambda: paid.append(1), name=n) for n in ("pay", "wire")])
    plan = [("1", "Settle", {}), ("1.1", "Pay", {}), ("2", "Say so", {})]
    with ScriptedModel(
        proposing(option(call("pay", "1.1")), plan=plan),
        proposing(option(call("wire", subgoal)), plan=[("3", "Wire it", {})]),
        review("Paid.", statuses=dict.fromkeys(["1", "1.1", "2"], "done"), evidence=[]),
        proposing(),
        review("Paid.", statuses=dict.fromkeys(["1", "1.1", "2"], "done"), evidence=[]),
    ):
        waiting = await sg.run(agent, "Pay the bill", tenant=uuid.uuid4().hex)
        run = await sg.reject(waiting.waiting[0]["id"], reason="Too dear", agent=agent)
    assert (run.status, made(run), paid) == ("failed", ["pay"], [])
    assert "Too dear" in run.output["answer"] and "Too dear" in run.error


async def test_an_ambiguous_goal_gets_one_question():
    world = World("servers", Fault("", ""))
    agent, restart = sg.thinker(world.tools()), option(call("restart", service="api"))
    script = {"question": "Which one?"}, proposing(restart, question="Really?"), review()
    with ScriptedModel(*script) as model:
        run = await sg.run(agent, "Restart it", tenant=uuid.uuid4().hex)
        assert run.waiting[0]["question"] == "Which one?"
        run = await sg.resume(run.run_id, answer="The api", agent=agent)
    assert (run.status, world.effects) == ("succeeded", [("restart", {"service": "api"})])
    assert "The api" in model.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("counts", "scaled"), [((9, 2, 2), [2]), ((9, 9, 3), [9]), ((9, 2, 3), [])]
)
async def test_a_critical_decision_needs_a_majority(counts, scaled):
    world = World("servers", Fault("", ""))
    first, *samples = (call("scale", service="api", replicas=count) for count in counts)
    run, _ = await think(
        sg.thinker(world.tools(), votes=3),
        "Work out the load and scale the api",
        proposing(option(first), plan=[("1", "Scale the api", {"critical": True})]),
        *samples,
        *[proposing()] * (scaled == [2]),
        review(),
    )
    assert [given["replicas"] for _, given in world.effects] == scaled
    assert (run.status == "succeeded") == bool(scaled)


async def test_calls_that_bring_nothing_new_end_in_a_review():
    again = proposing(option(call("calculator", expression="1 + 1"), last=False))
    run, _ = await think("thinker", "Go on", *[again] * 3, review(statuses={"1": "failed"}))
    assert (run.status, len(run.output["calls"])) == ("failed", 3)


async def test_among_many_tools_those_that_it_has_found_stay():
    jobs = {f"chart_{n}": f"Draw chart {n} of the sales." for n in range(45)}
    jobs["taxi"] = "Book a taxi."
    tools = [sg.tool(lambda: "ok", name=n, description=d, risk="read") for n, d in jobs.items()]
    run, asked = await think(
        *(sg.thinker(tools), "Draw the sales", {"other_tools": "get a cab"}),
        *(
            proposing(option(call("chart_1"), last=False)),
            proposing(option(call("taxi"))),
            review(),
        ),
    )
    assert (run.status, ["taxi()" in text for text in asked]) == ("succeeded", [False, *[True] * 3])
