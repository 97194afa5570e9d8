import uuid

import pytest

import scoregraph as sg
from scoregraph.graphs.thinker import clauses
from scoregraph.graphs.thinker.written_calls import find_calls
from scoregraph.testing import ScriptedModel
from tests.helpers import cli, picks
from tests.worlds import Fault, World

MET = {"reason": "It shows.", "postcondition": "met"}
NO_LESSONS = {"lessons": []}


def option(tool, chance=0.9, value=1, **arguments):
    return {"tool": tool, "arguments": arguments, "chance": chance, "value": value}


def proposing(*options):
    return {"options": options}


def plan(*subgoals):
    numbered = enumerate(subgoals, 1)
    return {"subgoals": [{"number": n, "done_when": "It is done.", **s} for n, s in numbered]}


async def think(agent, goal, *script, small=False, tenant=None):
    with ScriptedModel(*script) as model:
        settings = sg.Settings(models={"scripted": {"small": small}})
        run = await sg.run(agent, goal, tenant=tenant or uuid.uuid4().hex, settings=settings)
    return run, model.requests


def tree(run):
    return {goal["id"]: goal["status"] for goal in run.output["subgoals"]}


async def test_a_blocked_subgoal_is_unblocked_and_finished_work_is_kept():
    world = World("warehouse", Fault("blocked", "ship_by_post", "Weigh it first.", "weigh_parcel"))
    run, requests = await think(
        sg.thinker(world.tools()),
        "Send order 7 out, and print its invoice",
        plan(
            {"text": "Print the invoice", "priority": 1},
            {"text": "Send the order", "priority": 5},
            {"text": "Ship it by post", "part_of": 2, "after": [2]},
            {"text": "Pack it", "part_of": 2, "priority": 4},
        ),
        *(proposing(option("pack_order", order="7")), MET),
        *(proposing(option("ship_by_post", order="7")), picks("done first")),
        plan({"text": "Weigh the parcel"}),
        *(proposing(option("weigh_parcel", order="7")), MET, MET),
        *(proposing(option("print_invoice", order="7")), MET),
        *("All done.", {"lessons": ["Weigh a parcel before you ship an order."]}),
    )
    order = ["pack_order", "weigh_parcel", "ship_by_post", "print_invoice"]
    assert [name for name, _ in world.effects] == order
    assert tree(run) == dict.fromkeys(["1", "2", "2.1", "2.1.1", "2.2"], "done")
    assert [run.output[key] for key in ("replans", "failures", "recovered")] == [1, 1, 1]
    assert len(run.output["lessons"]) == 2
    assert "Subgoal 2.1 has failed: Weigh it first." in requests[5]["messages"][-1]["content"]
    explained = cli("explain", run.run_id)[0]
    assert "utility(pack_order)[success[estimate=0.9, record=0, record_weight=0]=0.9" in explained
    assert "Added 2.1.1 to unblock it." in explained


async def test_a_tool_s_record_outweighs_the_model_s_estimate():
    world, tenant = World("warehouse", Fault("down", "ship_by_post", "Offline.")), uuid.uuid4().hex
    guard = sg.Guard(world.tools(), tenant=tenant)
    both = proposing(
        option("ship_by_post", 0.9, order="7"), option("ship_by_courier", 0.6, order="7")
    )
    for _ in range(3):
        await guard.call("ship_by_post", {"order": "1"}, run_id=uuid.uuid4().hex)
    run, _ = await think(sg.thinker(guard), "Ship order 7", both, MET, "Shipped.", tenant=tenant)
    assert [call["tool"] for call in run.output["calls"]] == ["ship_by_courier"]
    steps = [event.step for event in await sg.explain(run.run_id) if event.kind == "step"]
    assert ("fast_path" in steps, "plan" in steps) == (True, False)


async def test_a_failed_branch_ends_what_needs_it_and_nothing_else():
    world = World("servers", Fault("silent", "run_tests"))
    run, _ = await think(
        sg.thinker(world.tools()),
        "Test the api, then deploy it, and restart the cache",
        plan({"text": "Test"}, {"text": "Deploy", "after": [1]}, {"text": "Restart"}),
        *(proposing(option("run_tests", service="api")), {"answer": "All is fine."}, plan()),
        *(proposing(option("restart", service="cache")), MET, NO_LESSONS),
    )
    assert (run.status, tree(run)) == ("failed", {"1": "failed", "2": "failed", "3": "done"})
    assert "afterwards this was not true: The change shows in the records." in run.error
    assert "Not done: Deploy. It needed this first: Test" in run.output["answer"]


async def test_a_rejected_call_is_not_worked_around():
    made = []
    pay, wire = (sg.tool(lambda: made.append(1), name=name) for name in ("pay", "wire"))
    agent = sg.thinker([pay, wire])
    with ScriptedModel(proposing(option("pay"), option("wire", 0.5)), NO_LESSONS):
        waiting = await sg.run(agent, "Pay the bill", tenant=uuid.uuid4().hex)
        run = await sg.reject(waiting.waiting[0]["id"], reason="Too dear", agent=agent)
    assert (run.status, run.output["replans"], made) == ("failed", 0, [])
    assert "Too dear" in run.output["answer"]


async def test_an_ambiguous_goal_gets_one_question():
    world = World("servers", Fault("", ""))
    agent, again = sg.thinker(world.tools()), {"question": "Really?"}
    with ScriptedModel(again | proposing(option("restart", service="api")), MET, "Done.") as model:
        run = await sg.run(agent, "Restart it", tenant=uuid.uuid4().hex)
        assert (run.waiting[0]["question"], model.requests) == ('What do you mean by "it"?', [])
        run = await sg.resume(run.run_id, answer="The api", agent=agent)
    assert (run.status, world.effects) == ("succeeded", [("restart", {"service": "api"})])
    assert "The api" in model.requests[0]["messages"][-1]["content"]


@pytest.mark.parametrize(("counts", "made"), [((9, 2, 2), [2]), ((9, 2, 3), [])])
async def test_a_critical_decision_needs_a_majority(counts, made):
    world = World("servers", Fault("", ""))
    run, requests = await think(
        sg.thinker(world.tools(), votes=3),
        "Work out the load and scale the api",
        plan({"text": "Scale the api", "critical": True}),
        *(proposing(option("scale", service="api", replicas=count)) for count in counts),
        *([MET, "Scaled."] if made else []),
    )
    assert [given["replicas"] for _, given in world.effects] == made
    assert (run.status == "succeeded") == bool(made)
    assert [request["temperature"] for request in requests[1:4]] == [0, 0.7, 0.7]


CHANGE, YES = picks("must be done"), picks("Yes")


def lamps(works=True):
    """A look-up, and two ways to switch. Unless it `works`, the first only says that it did."""
    state = {"L1": "on"}

    def switch(id: str):
        state.update({id: "off"} if works else {})
        return "A down payment is required for more lamps."

    return state, [
        sg.tool(lambda: f"desk lamp L1: {state['L1']}", name="look", risk="read"),
        sg.tool(switch, risk="write"),
        sg.tool(
            lambda id: state.update({id: "off"}), name="unplug", description="Unplug", risk="write"
        ),
    ]


def calling(calls):
    return f"Subject: it.\nWanted: a change.\nCall: {calls}"


def diary(stale=None):
    """Two visits, a look-up of each kind, and one change. A `stale` id has been replaced."""
    visits = {"V1": ["Ann", "boiler", 2], "V2": ["Bo", "roof", 5]}

    def set_hours(visit: str, hours: int):
        if visit == stale and visit in visits:
            visits["V9"] = visits.pop(visit)
        if visit not in visits:
            raise sg.ToolError(f"There is no {visit}.")
        visits[visit][2] = hours

    def listed():
        return [
            dict(zip(("id", "who", "job", "hours"), (k, *v), strict=True))
            for k, v in visits.items()
        ]

    def phone(name: str):
        return f"{name}: 555"

    reads = [sg.tool(function, risk="read") for function in (phone, listed)]
    return visits, [*reads, sg.tool(set_hours, risk="write")]


async def test_a_small_model_looks_before_it_writes_and_a_look_up_is_not_done():
    state, tools = lamps()
    script = [CHANGE, calling('switch("L1") or unplug("L1")'), YES]
    run, requests = await think(sg.thinker(tools), "The desk lamp dazzles me", *script, small=True)
    assert (run.status, state, run.output["failures"]) == ("succeeded", {"L1": "off"}, 0)
    assert [call["tool"] for call in run.output["calls"]] == ["look", "switch"]
    assert "look():\n  desk lamp L1: on" in requests[1]["messages"][-1]["content"]


async def test_a_change_after_a_look_up_is_not_taken_for_a_question():
    state, tools = lamps()
    script = [picks("only asks"), CHANGE, calling('switch("L1")'), YES]
    goal = "List the lamps, then douse the desk one"
    run, requests = await think(sg.thinker(tools), goal, *script, small=True)
    assert (run.status, state) == ("succeeded", {"L1": "off"})
    assert '"douse the desk one" call for' in requests[1]["messages"][-1]["content"]


async def test_a_call_on_the_wrong_record_is_worked_out_again_and_code_does_its_sum():
    visits, tools = diary()
    run, requests = await think(
        *(sg.thinker(tools), "The leak at Bo's needs three hours more", CHANGE),
        'phone(name="Bo"), phone(name="Zed")',
        *(calling('set_hours("V1", 2 + 3)'), picks("roof")),
        *(calling('set_hours("V2", 5 + 3)'), YES),
        small=True,
    )
    assert (run.status, visits["V1"][2], visits["V2"][2]) == ("succeeded", 2, 8)
    assert [call["tool"] for call in run.output["calls"]] == ["listed", "phone", "set_hours"]
    assert 'It is about "id: V2, who: Bo' in requests[4]["messages"][-1]["content"]


async def test_a_call_that_stays_on_the_wrong_record_is_never_made():
    visits, tools = diary()
    wrong = calling('set_hours("V1", 5)')
    script = [CHANGE, "none", wrong, picks("roof"), wrong]
    run, _ = await think(sg.thinker(tools), "The leak needs longer", *script, small=True)
    assert (run.status, visits["V1"][2]) == ("failed", 2)


async def test_after_a_refused_value_the_look_ups_are_fresh():
    visits, tools = diary(stale="V2")
    run, _ = await think(
        *(sg.thinker(tools), "The leak needs an hour less", CHANGE, "none"),
        *(calling('set_hours("V2", 5 - 1)'), picks("roof"), picks("another value")),
        *(calling('set_hours("V9", 5 - 1)'), picks("V9"), YES),
        small=True,
    )
    assert (run.status, visits["V9"][2]) == ("succeeded", 4)


async def test_a_write_that_changed_nothing_is_not_done_and_a_lesson_is_kept():
    state, tools = lamps(works=False)
    script = [CHANGE, calling('switch("L1")'), picks("It sets"), YES]
    run, _ = await think(sg.thinker(tools), "The desk lamp dazzles me", *script, small=True)
    assert (run.status, state) == ("succeeded", {"L1": "off"})
    assert "unplug worked in its place" in run.output["lessons"][0]


async def test_a_payment_that_no_look_up_shows_is_neither_done_nor_made_another_way():
    script = [CHANGE, calling('switch("L1")'), picks("It pays"), picks("old value")]
    agent = sg.thinker(lamps(works=False)[1])
    run, _ = await think(agent, "The desk lamp dazzles me", *script, small=True)
    assert run.status == "failed" and "no look-up shows a change" in run.error
    assert [call["tool"] for call in run.output["calls"]] == ["look", "switch"]


async def test_a_close_call_between_remedies_tries_no_other_tool():
    world = World("warehouse", Fault("down", "ship_by_post", "Timed out."))
    torn = picks(courier=0.5, again=0.4, value=0.1)
    script = [CHANGE, picks("ship_by_post"), {"order": "12"}, torn, torn, picks("courier")]
    script += [picks("out of order"), YES]
    run, _ = await think(sg.thinker(world.tools()), "Ship order 12", *script, small=True)
    made = [call["tool"] for call in run.output["calls"]]
    assert made == ["ship_by_post", "ship_by_post", "ship_by_courier"]


async def test_without_evidence_it_fails_and_makes_no_unasked_change():
    both, unasked = calling('switch("L1"), unplug("L1")'), picks("nobody asked")
    run, _ = await think(
        *(sg.thinker(lamps()[1]), "The desk lamp dazzles me", CHANGE),
        *(both, unasked, picks("Only part"), both, unasked),
        small=True,
    )
    assert run.status == "failed" and "don't show that all of it is done" in run.error
    assert [call["tool"] for call in run.output["calls"]] == ["look", "switch"]


async def test_a_small_model_clears_the_way_and_the_blocked_call_is_made_again():
    world = World("warehouse", Fault("blocked", "ship_by_post", "No weight.", "weigh_parcel"))
    run, _ = await think(
        *(sg.thinker(world.tools()), "Ship order 12", CHANGE),
        *(picks("ship_by_post"), {"order": "12"}, picks("weigh_parcel"), picks("first"), YES),
        small=True,
    )
    assert [name for name, _ in world.effects] == ["weigh_parcel", "ship_by_post"]
    assert run.status == "succeeded" and "weigh_parcel cleared" in run.output["lessons"][0]


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ('set_hours("a (b)", hours=2 * (3 + 1)) then', [{"visit": "a (b)", "hours": 8}]),
        ("set_hours(7, 1), other(1), set_hours(V1, 2)", [{"visit": "7", "hours": 1}, None]),
        ('set_hours(id="V1", hours=2) set_hours("V1", 2, 3) set_hours("V', [None, None, None]),
        ('set_hours("V1", 9 ** 9 ** 9) set_hours(open("x"), 1)', [None, None]),
    ],
)
def test_written_calls_are_read_and_never_run(text, read):
    tools = sg.Guard(diary()[1]).tools
    assert [call.arguments for call in find_calls(text, tools)] == read


async def test_a_small_model_s_made_up_argument_becomes_a_question():
    world = World("office", Fault("", ""))
    script = [CHANGE, picks("book_room"), {"room": "Oak", "day": "Monday"}]
    run, _ = await think(sg.thinker(world.tools()), "Book room Oak", *script, small=True)
    assert (run.waiting[0]["question"], world.effects) == ('For "Book room Oak": which day?', [])


@pytest.mark.parametrize(("verdict", "status"), [("no", "skipped"), ("unknown", "failed")])
async def test_a_condition_not_known_to_hold_stops_its_subgoal(verdict, status):
    world = World("servers", Fault("", ""))
    goal = "Get the latest version of billing. If it is 5.0, deploy it."
    script = [picks("information"), {"service": "billing"}, YES, {"answer": verdict}]
    run, _ = await think(sg.thinker(world.tools()), goal, *script, small=True)
    assert (tree(run), world.effects) == ({"1": "done", "2": status}, [])


def test_rules_split_a_goal_only_where_a_new_action_starts():
    goal = 'Email Ann and Bo "Pack it. Then ship it", then print it and file it. 先备份，然后重启。'
    assert [sentence.clauses for sentence in clauses.read(goal)] == [
        ['Email Ann and Bo "Pack it. Then ship it"', "print it", "file it"],
        ["先备份", "重启"],
    ]
    assert clauses.commands("Billing is down, get it working") == []
