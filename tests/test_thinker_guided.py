"""The thinker with a small model."""

import random
import uuid

import pytest

import scoregraph as sg
from scoregraph.graphs.thinker.guided.written_calls import find_calls
from scoregraph.testing import ScriptedModel
from tests.helpers import options_in, picks, small_model
from tests.worlds import Fault, World

SURE = ("must be done", "Yes", "It sets")


def model(*calls, prefers=(), split="", look="none", says="", action=None):
    """A model that writes these calls in turn, and picks the first option that it prefers."""
    rest = list(calls)

    def reply(request):
        first, last = (request["messages"][n]["content"] for n in (0, -1))
        if options_in(request):
            return picks(*prefers, *SURE, action or "", "")
        if "word for word" in first:
            return split or "-"
        if "First call" in last:
            return look
        return says if "Reply to the user" in first else f"Call: {rest.pop(0)}"

    return ScriptedModel(otherwise=reply)


async def think(agent, goal, scripted):
    with scripted:
        return await sg.run(agent, goal, tenant=uuid.uuid4().hex, settings=small_model())


def lamps(works=True):
    """A look-up, and two ways to switch off. Unless it `works`, the first only says that it did."""
    state = {"L1": "on", "L2": "on"}

    def look():
        return f"L1 desk lamp: {state['L1']}; L2 hall lamp: {state['L2']}"

    def switch(id: str):
        state.update({id: "off"} if works else {})

    def unplug(id: str):
        state[id] = "off"

    writes = [sg.tool(function, risk="write") for function in (switch, unplug)]
    return state, sg.thinker([sg.tool(look, risk="read"), *writes])


def made(run):
    return [each["tool"] for each in run.output["calls"]]


async def test_it_looks_before_and_after_a_change_that_the_goal_singles_out():
    state, agent = lamps()
    scripted = model('switch("L1") or unplug("L1")', prefers=["L1 desk"], action="(switch)")
    run = await think(agent, "The desk lamp dazzles me", scripted)
    assert (run.status, state) == ("succeeded", {"L1": "off", "L2": "on"})
    assert made(run) == ["look", "switch", "look"]


@pytest.mark.parametrize(
    ("goal", "prefers", "why"),
    [
        ("The hall lamp dazzles me", [], "doesn't name this id"),
        ("Make the desk as dark as the hall", [], "doesn't name this id"),
        ("The desk lamp dazzles me", ["Several"], "Another id"),
        ("Douse L1", ["(unplug)"], "Another action"),
        ("Douse L1", ["something else"], "may not be what was asked"),
        ("Douse L1 if it is hot", [], 'a condition ("if")'),
    ],
)
async def test_a_change_that_is_in_any_doubt_waits_for_a_person(goal, prefers, why):
    state, agent = lamps()
    run = await think(agent, goal, model('switch("L1")', prefers=prefers, action="(switch)"))
    (wait,) = run.waiting
    assert (wait["tool"], state["L1"]) == ("switch", "on") and why in wait["message"]


@pytest.mark.parametrize(("decide", "status"), [(sg.approve, "succeeded"), (sg.reject, "failed")])
async def test_the_person_s_decision_on_a_doubted_change_holds(decide, status):
    state, agent = lamps()
    with model('switch("L2")', action="(switch)"):
        run = await sg.run(
            agent, "It is too bright", tenant=uuid.uuid4().hex, settings=small_model()
        )
        run = await decide(run.waiting[0]["id"], agent=agent, settings=small_model())
    assert (run.status, state["L2"] == "off") == (status, status == "succeeded")


async def test_a_goal_that_no_tool_meets_gets_no_write():
    run = await think(lamps()[1], "Paint L1 red", model('switch("L1")', prefers=["None of"]))
    assert (run.status, made(run)) == ("failed", ["look"]) and "No tool was found" in run.error


@pytest.mark.parametrize(
    ("goal", "prefers"), [("Douse L1", ["Only part"]), ("Douse L1 and L7", [])]
)
async def test_without_evidence_that_all_is_done_it_says_that_it_is_not_sure(goal, prefers):
    run = await think(lamps()[1], goal, model('switch("L1")', prefers=prefers, action="(switch)"))
    assert run.status == "failed" and "Not sure" in run.error
    assert 'So far: switch(id="L1")' in run.output["answer"]


async def test_after_a_change_that_no_look_up_shows_another_way_needs_a_person():
    state, agent = lamps(works=False)
    scripted = model('switch("L1")', prefers=["(switch)", "(unplug)"])
    (wait,) = (await think(agent, "Douse L1", scripted)).waiting
    assert (wait["tool"], state["L1"]) == ("unplug", "on") and "no look-up shows" in wait["message"]


async def test_one_change_that_shows_does_not_vouch_for_another():
    state, agent = lamps(works=False)
    prefers = ["Give up", "(unplug)"]
    scripted = model('switch("L1"), unplug("L2")', prefers=prefers)
    with scripted:
        run = await sg.run(agent, "Douse L1, L2", tenant=uuid.uuid4().hex, settings=small_model())
        run = await sg.approve(run.waiting[0]["id"], agent=agent, settings=small_model())
    assert (run.status, state) == ("failed", {"L1": "on", "L2": "off"})
    assert "switch: It reported success" in run.error


async def test_it_clears_the_way_and_the_blocked_call_is_made_again():
    world = World("warehouse", Fault("blocked", "ship_by_post", "Weigh it first.", "weigh_parcel"))
    prefers = ["(ship_by_post)", "(weigh_parcel)", "settled first"]
    scripted = model('ship_by_post("12")', prefers=prefers)
    run = await think(sg.thinker(world.tools()), "Ship order 12", scripted)
    assert [name for name, _ in world.effects] == ["weigh_parcel", "ship_by_post"]
    assert run.status == "succeeded" and "weigh_parcel helped" in run.output["lessons"][0]


async def test_a_look_up_and_a_change_that_fail_in_passing_are_made_again():
    failed = set()

    def flaky(name, result):
        def function():
            if name not in failed:
                failed.add(name)
                raise sg.ToolError("Busy.")
            return result

        return sg.tool(function, name=name, risk="read" if name == "look" else "write")

    agent = sg.thinker([flaky("look", "It is shut."), flaky("unlock", "Open.")])
    run = await think(agent, "Let me in", model("unlock()", prefers=["same call", "(unlock)"]))
    assert (run.status, made(run)) == ("succeeded", ["look", "look", "unlock", "unlock", "look"])


@pytest.mark.parametrize(
    ("split", "subgoals"),
    [
        ("- Is L1 on\n- is L2 on?", ["Is L1 on", "is L2 on?"]),
        ("- Is L1 on\n- is it dark?", ["Is L1 on and is L2 on?"]),
        ("- Is L1\n- on", ["Is L1 on and is L2 on?"]),
    ],
)
async def test_a_goal_is_split_only_into_its_own_words(split, subgoals):
    scripted = model(split=split, prefers=["only asks"], says="It is on.")
    run = await think(lamps()[1], "Is L1 on and is L2 on?", scripted)
    assert [goal["text"] for goal in run.output["subgoals"]] == subgoals
    assert run.output["answer"].splitlines() == ["It is on."] * len(subgoals)


async def test_a_goal_that_names_a_change_is_not_done_by_an_answer():
    state, agent = lamps()
    scripted = model('switch("L1")', prefers=["only asks"], says="It is on.", action="switch")
    await think(agent, "Check the desk lamp, then switch it off", scripted)
    assert state["L1"] == "off"


async def test_an_answer_with_a_figure_that_no_look_up_shows_is_not_trusted():
    run = await think(lamps()[1], "How bright?", model(prefers=["only asks"], says="60 watts."))
    assert run.status == "failed" and "No look-up shows 60" in run.error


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
    def set_hours(visit: str, hours: int): ...

    tools = sg.Guard([set_hours]).tools
    assert [call.arguments for call in find_calls(text, tools)] == read


@pytest.mark.parametrize("seed", range(8))
async def test_whatever_it_picks_it_ends_with_an_answer_and_makes_no_change_of_its_own(seed):
    chance, (state, agent) = random.Random(seed), lamps(works=seed % 2)
    written = ['Call: switch("L1")', 'Call: unplug("L2"), switch("L1")', "Call: switch(L9", "Hm"]

    def reply(request):
        options = list(options_in(request).values())
        return picks(chance.choice([*options, options[0]])) if options else chance.choice(written)

    with ScriptedModel(otherwise=reply):
        run = await sg.run(agent, "Douse L1", tenant=uuid.uuid4().hex, settings=small_model())
        while run.waiting:
            run = await sg.reject(run.waiting[0]["id"], agent=agent, settings=small_model())
    assert run.output["answer"] and state["L2"] == "on"
    assert run.status == "succeeded" or run.error.startswith("Step give_up"), run.error
