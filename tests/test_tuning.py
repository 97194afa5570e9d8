import json
import uuid

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import scoregraph as sg
from scoregraph.app import canary
from scoregraph.app.tuning import fitting
from scoregraph.app.tuning.arrays import Decisions
from scoregraph.app.tuning.records import Record, picks_of
from scoregraph.core.agent import spec_of
from scoregraph.core.db import pruning
from scoregraph.core.db.database import connect
from scoregraph.core.steps.state import Failure
from scoregraph.testing import ScriptedModel
from tests.helpers import ROOT, cli
from tests.served_parcels import HEAVY, Parcel, agent

NAMED = f"{ROOT}/tests/served_parcels.py:agent"
WEIGHTS = [50, 150, 200, 300, 350, 400, 600, 650, 700, 900, 1500, 20]


@pytest.fixture
def tenant():
    return uuid.uuid4().hex


async def teach(tenant, weights=WEIGHTS, heavy=500, agent=agent):
    runs = {grams: await sg.run(agent, {"grams": grams}, tenant=tenant) for grams in weights}
    for grams, run in runs.items():
        await sg.label(run.run_id, step="van" if grams > heavy else "bike")
    return {grams: run.run_id for grams, run in runs.items()}


async def sent(tenant, grams=300, **more):
    return (await sg.run(agent, {"grams": grams}, tenant=tenant, **more)).output["answer"]


def with_van(score):
    return agent.configured(scorers={"van": score})


async def test_labels_move_a_threshold_to_the_middle_of_the_gap_once_it_is_applied(tenant):
    ids = await teach(tenant)
    unlabelled = await sg.run(agent, {"grams": 450}, tenant=tenant)
    paused = await sg.run(agent, {"grams": 300, "asks": True}, tenant=tenant)
    tuning = await sg.tune(agent, tenant=tenant)
    assert (tuning.current, tuning.values, tuning.version) == ({"heavy": 100}, {"heavy": 500}, 1)
    assert (tuning.before, tuning.held_out) == (7 / 12, 12) and tuning.after > 0.8
    wrong = {ids[grams] for grams in (150, 200, 300, 350, 400)}
    assert {change.run_id for change in tuning.changes} == {*wrong, unlabelled.run_id}
    assert {(c.at, *c.then, *c.now) for c in tuning.changes} == {(2, "van", "bike")}
    assert (await sg.tune(agent, tenant=tenant)).version == 1
    assert await sent(tenant) == "van over 100"

    await sg.apply_values(agent, 1, share=100, tenant=tenant)
    run = await sg.run(agent, {"grams": 700}, tenant=tenant)
    assert (await sent(tenant), run.output["answer"]) == ("bike", "van over 500")
    shown = cli("explain", run.run_id)[0]
    assert "threshold(grams > 500)" in shown and "from version 1: heavy 500" in shown
    assert (await sg.resume(paused.run_id, answer="yes")).output["answer"] == "van over 100"
    assert (await sg.replay(ids[300])).now["chosen"] == "bike"
    assert (await sg.fork(ids[300], 2)).output["answer"] == "bike"
    assert "every label right" in (await sg.tune(agent, tenant=tenant)).problem

    other = uuid.uuid4().hex
    assert await sent(other) == "van over 100"
    assert (await sg.tune(agent, tenant=other)).labels == 0
    with pytest.raises(sg.InputError, match="no version 1"):
        await sg.apply_values(agent, 1, tenant=other)

    paused = await sg.run(agent, {"grams": 300, "asks": True}, tenant=tenant)
    assert await sg.roll_back_values(agent, tenant=tenant) is None
    assert await sent(tenant) == "van over 100"
    assert (await sg.resume(paused.run_id, answer="yes")).output["answer"] == "bike"


async def test_a_version_rises_through_the_canary_and_rolls_back_to_the_last(tenant, monkeypatch):
    monkeypatch.setattr(canary, "RUNS_PER_STAGE", 10)
    monkeypatch.setattr(canary, "_MARGIN", 1e6)  # these runs' times are noise
    own = ("--tenant", tenant)
    ids = await teach(tenant)
    assert f"scoregraph values apply {NAMED} 1 --tenant" in cli("tune", NAMED, *own)[0]
    cli("values", "apply", NAMED, 1, "--share", 50, *own)
    assert "have a canary" in cli("values", "apply", NAMED, 1, *own, code=2)[1]
    assert "version 1 of its values" in cli("canary", "status")[0]
    assert await sent(uuid.uuid4().hex) == "van over 100"
    answers = [await sent(tenant)]
    while answers[-1] != "bike" or json.loads(cli_values(tenant))[0]["status"] != "in use":
        answers += [await sent(tenant) for _ in range(10)]
        assert len(answers) < 200
    assert "van over 100" in answers

    for grams in (600, 650, 700):
        cli("label", ids[grams], "bike")
    assert (await sg.tune(agent, tenant=tenant)).values == {"heavy": 800}
    await sg.apply_values(agent, 2, share=100, tenant=tenant)
    assert await sent(tenant, 900) == "van over 800"
    assert "use version 1" in cli("values", "rollback", NAMED, "--by", "kim", *own)[0]
    assert await sent(tenant, 900) == "van over 500"
    assert "Version 2: rolled back. By kim." in cli("values", "list", NAMED, *own)[0]


def cli_values(tenant):
    return cli("values", "list", NAMED, "--json", "--tenant", tenant)[0]


async def test_too_few_labels_or_no_gain_propose_nothing(tenant):
    ids = await teach(tenant, range(110, 200, 10))
    tuning = await sg.tune(agent, tenant=tenant)
    assert "too few labels" in tuning.problem and "Label some of those too" in tuning.notes[0]
    assert (tuning.values, tuning.version) == ({"heavy": 100}, None)
    ids |= await teach(tenant, [200, 210, 220])
    # With no label above them, the threshold goes just past the last.
    assert 220 < (await sg.tune(agent, tenant=tenant)).values["heavy"] < 300
    for grams, run_id in ids.items():  # a rule that no threshold can follow
        await sg.label(run_id, "bike" if grams in (150, 190) else "van")
    tuning = await sg.tune(agent, tenant=tenant)
    assert "no gain" in tuning.problem and (tuning.values, tuning.version) == ({"heavy": 100}, None)
    with pytest.raises(sg.InputError, match="has no tunables"):
        await sg.tune(with_van(sg.threshold("grams", 5)), tenant=tenant)


async def test_runs_from_before_the_tunable_teach_a_function_of_ones_own_even_after_pruning(
    monkeypatch, new_database
):
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", new_database())
    await teach("default", agent=with_van(sg.threshold("grams", 100)))
    pruned = await sg.run(agent, {"grams": 1})
    database = await connect(sg.Settings())
    assert await pruning.prune(database, 0) and await pruning.prune_logs(database, 1e-9) == 1
    own = with_van(sg.when(lambda parcel: parcel.grams > HEAVY))
    assert (await sg.tune(own)).values == {"heavy": 500}
    with pytest.raises(sg.InputError, match="log is pruned"):
        await sg.label(pruned.run_id, "van")

    await sg.apply_values(own, 1, share=100)
    async with sg.checkpointer() as saver:
        thread = {"configurable": {"thread_id": "hosted"}}
        state = await own.compile(saver).ainvoke({"grams": 300}, thread)
    assert state["answer"] == "bike"
    await sg.label(state["trail"]["run_id"], "bike")
    assert (await sg.tune(own)).labels == 13


async def test_a_label_names_one_decision_that_could_have_taken_the_step(tenant):
    run = (await sg.run(agent, {"grams": 5}, tenant=tenant)).run_id
    assert "chose among: weigh, van, bike" in cli("label", run, "lorry", code=2)[1]
    assert "chose among: weigh." in cli("label", run, "van", "--at", 1, code=2)[1]
    assert "are 1 to 3" in cli("label", run, "van", "--at", 9, code=2)[1]
    assert "one step at a time" in cli("label", run, "van", "bike", code=2)[1]
    assert "Give one of" in cli("label", run, code=2)[1]
    assert "Step 2 of run" in cli("label", run, "--end")[0]
    cli("label", run, "weigh")
    assert "use no tunable: 1" in cli("tune", NAMED, "--tenant", tenant)[0]
    cli("label", run, "--remove")
    assert "has no label" in cli("label", run, "--remove", code=2)[1]

    steps = [sg.Step(lambda _: None, name=name) for name in ("a", "b", "c")]
    run = (await sg.run(sg.Agent("three", Parcel, steps), {"grams": 5})).run_id
    assert "1 (a), 2 (b), 3 (c)" in cli("label", run, "b", code=2)[1]


async def test_the_closest_unlabelled_decisions_come_first(tenant):
    ids = {n: (await sg.run(agent, {"grams": n}, tenant=tenant)).run_id for n in (900, 60, 105, 99)}
    await sg.label(ids[99], "bike")
    found = await fitting.closest(await connect(sg.Settings()), spec_of(agent), tenant, 10)
    assert [(each.run_id, *each.then, *each.now) for each in found] == [
        (ids[105], "van", "bike"),
        (ids[60], "bike", "van"),
        (ids[900], "van", "bike"),
    ]


async def test_a_run_in_which_no_step_can_come_first_fails_and_can_be_labelled(tenant):
    def only_van(above):
        step = sg.Step(lambda _: None, name="van", score=sg.threshold("grams", above), then=[])
        return sg.Agent("vans", Parcel, [step])

    run = await sg.run(only_van(HEAVY), {"grams": 50}, tenant=tenant)
    assert run.status == "failed" and "did nothing" in run.error
    await sg.label(run.run_id, "van")
    assert (await sg.tune(only_van(HEAVY), tenant=tenant)).labels == 1
    assert (await sg.resume(run.run_id, agent=only_van(HEAVY))).status == "failed"
    assert (await sg.resume(run.run_id, agent=only_van(10))).status == "succeeded"


class Ticket(sg.State):
    text: str
    urgency: float | None = None


@pytest.mark.parametrize("has_only_the_prompt", [False, True])
async def test_a_judgement_is_not_reused_for_another_question(tenant, sql, has_only_the_prompt):
    def asking(question):
        urgent = sg.judged("urgency", lambda ticket: f"{ticket.text} {question}")
        page = sg.Step(lambda _: None, name="page", score=urgent * sg.tunable("w", 0.9), then=[])
        return sg.Agent("desk", Ticket, [urgent.step(), page])

    with ScriptedModel({"answer": "yes"}):
        run = await sg.run(asking("Is it urgent? Or costly?"), "It burns.", tenant=tenant)
    if has_only_the_prompt:
        sql("DELETE FROM scoregraph.events WHERE run_id = %s AND kind = 'judgement'", run.run_id)
    await sg.label(run.run_id, "page", at=2)
    same, changed = asking("Is it urgent? Or costly?"), asking("Is it urgent?")
    assert (await sg.replay(run.run_id, agent=same)).problem is None
    replay = await sg.replay(run.run_id, agent=changed)
    assert replay.step == 1 and "judged(urgency) has changed" in replay.problem
    assert (await sg.tune(same, tenant=tenant)).labels == 1
    assert "can't be made again: 1" in (await sg.tune(changed, tenant=tenant)).notes[0]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sg.tunable("heavy", 100), "Give low= and high="),
        (lambda: sg.tunable("a b", 0.5), "needs a name"),
        (lambda: sg.tunable("a", 0, high=float("inf")), "finite"),
        (lambda: sg.fixed(HEAVY), "heavy from 0 to 2000"),
        (lambda: sg.first(above=sg.tunable("a", 0.5)), "below 1"),
        (lambda: sg.power("grams", HEAVY), "above 0"),
        (lambda: sg.weighted({1: sg.tunable("a", 1, low=-1)}), "0 or more"),
        (lambda: with_van(sg.linear("grams", HEAVY, sg.tunable("heavy", 1))).compile(), "two"),
    ],
)
def test_a_tunable_that_could_leave_a_scorers_range_is_refused(make, message):
    with pytest.raises(sg.WiringError, match=message):
        make()


class Point(sg.State):
    x: float | None


# Eighths are exact in binary, so both sides meet the same ties.
eighths = st.integers(0, 7).map(lambda n: n / 8)
KNOBS = [sg.tunable(name, 0.5, high=0.875) for name in "abc"]
numbers = st.sampled_from([*KNOBS, 0.25])
scorers = st.recursive(
    st.builds(sg.fixed, numbers)
    | st.builds(sg.threshold, st.just("x"), numbers)
    | st.builds(sg.linear, st.just("x"), st.sampled_from(KNOBS), st.just(0.25))
    | st.builds(sg.sigmoid, st.just("x"), numbers, numbers)
    | st.just(sg.when(lambda point: (point.x or 0) >= KNOBS[0])),
    lambda inner: (
        st.builds(lambda f, a, b: f(a, b), st.sampled_from([sg.product, sg.sum_of]), inner, inner)
        | st.builds(sg.max_of, inner, inner)
        | st.builds(sg.all_or_nothing, inner, inner, above=numbers)
        | st.builds(sg.power, inner, st.just(2))
        | st.builds(lambda a, b: sg.Scorer("least", min, (a, b)), inner, inner)
        | st.builds(sg.scorer, inner, st.just("named"))
        | st.builds(lambda a, w: sg.weighted({a: w, sg.fixed(1): KNOBS[1]}), inner, numbers)
    ),
    max_leaves=4,
)


@given(
    st.lists(scorers, min_size=3, max_size=3),
    st.sampled_from([sg.highest, sg.first, sg.every]),
    st.lists(st.tuples(eighths, eighths, eighths), min_size=2, max_size=2),
)
def test_decisions_made_in_bulk_are_those_that_a_run_would_make(scores, picker, tried):
    steps = [sg.Step(lambda _: None, name=f"s{n}", score=s) for n, s in enumerate(scores)]
    spec = spec_of(sg.Agent("bulk", Point, steps, picker=picker(KNOBS[2])))
    states = [Point(x=x) for x in (None, 0, 0.25, 0.5, 0.625, 1, 1)]
    states[-1].trail.failures["s0"] = Failure(kind="error", message="")
    decisions = Decisions(spec, {"agent": "bulk", "version": None, "values": {}})
    assert all(decisions.add(Record("", 0, (), None, state)) for state in states)
    for number, row in enumerate(tried):
        tuned = {"agent": "bulk", "version": 1, "values": dict(zip("abc", row, strict=True))}
        expected = [tuple(picks_of(spec.decide(state, tuned).plain())) for state in states]
        assert decisions.picks(tuned["values"]) == expected
        assert decisions.matcher("abc", expected)(np.array(tried))[number].all()


async def test_the_middle_of_the_gap_is_found_in_a_range_that_is_far_wider(tenant):
    wide = with_van(sg.threshold("grams", sg.tunable("heavy", 100, high=1e9)))
    await teach(tenant, agent=wide)
    assert (await sg.tune(wide, tenant=tenant)).values == {"heavy": 500}

    scale = sg.tunable("scale", 4000, low=1, high=4000)
    with pytest.raises(sg.InputError, match=r"With scale at \d.* a past decision would fail"):
        await sg.tune(with_van(lambda parcel: parcel.grams / scale.value), tenant=tenant)

    lorry = sg.Step(lambda _: None, name="lorry", score=sg.threshold("grams", HEAVY), then=[])
    steps = [sg.Step(agent.steps[0].action, then=["lorry", "bike"]), lorry, agent.steps[2]]
    tuning = await sg.tune(sg.Agent("parcels", Parcel, steps, start=["weigh"]), tenant=tenant)
    assert (tuning.labels, tuning.version) == (7, None) and "made again: 5" in tuning.notes[0]


async def test_an_inner_agent_is_tuned_if_it_is_delegated_to_and_otherwise_that_is_said(tenant):
    async def inside(parcel):
        await agent.within({"grams": parcel.grams})

    async def apart(parcel):
        child = await sg.delegate(agent, {"grams": parcel.grams}, run_id=f"{tenant}-child")
        return {"answer": child.output["answer"]}

    outer = sg.Agent("depot", Parcel, [sg.Step(inside), sg.Step(apart)])
    await teach(tenant)
    version = (await sg.tune(agent, tenant=tenant)).version
    await sg.apply_values(agent, version, share=100, tenant=tenant)
    run = await sg.run(outer, {"grams": 300}, tenant=tenant)
    assert run.output["answer"] == "bike"
    assert (await sg.label(f"{tenant}-child", "bike")).at == 2
    for refused in (sg.label(run.run_id, "bike"), sg.tune(outer, tenant=tenant)):
        with pytest.raises(sg.InputError, match="Agent parcels runs within a step"):
            await refused
    with pytest.raises(sg.InputError, match="by its name"):
        await sg.label(run.run_id, inside)


async def test_an_inner_agent_does_not_get_the_outer_ones_value_of_the_same_name(tenant):
    own = sg.tunable("heavy", 7, high=2000)
    tell = sg.Step(lambda _: {"answer": f"{own.value:g}"}, name="tell")

    async def van(parcel):
        inner = await sg.Agent("inner", Parcel, [tell]).within({"grams": 1})
        return {"answer": f"{inner.answer} {HEAVY.value:g}"}

    by_van = sg.Step(van, score=sg.threshold("grams", HEAVY), then=[])
    outer = sg.Agent("parcels", Parcel, [agent.steps[0], by_van, agent.steps[2]], start=["weigh"])
    await teach(tenant, agent=outer)
    version = (await sg.tune(outer, tenant=tenant)).version
    await sg.apply_values(outer, version, share=100, tenant=tenant)
    assert (await sg.run(outer, {"grams": 900}, tenant=tenant)).output["answer"] == "7 500"
