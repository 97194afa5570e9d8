"""A run and those that it delegates to end, undo and fork as one."""

import asyncio
import uuid

import pytest

import scoregraph as sg


class Seats:
    """The outside: `log` has each hold and release, and `broken` what should fail now."""

    def __init__(self, **options):
        self.log, self.broken, self.tenant = [], set(), uuid.uuid4().hex

        def release(seat):
            self.fail_if("release")
            self.log.append(f"-{seat}")

        @sg.tool(risk="write", undo=release, **options)
        def hold(seat: str):
            self.log.append(f"+{seat}")

        self.guard = sg.Guard([hold, sg.tool(lambda: self.log.append("paid"), name="pay")])

    def fail_if(self, where):
        if where in self.broken:
            raise RuntimeError(f"{where} is down")

    def agent(self, *steps, undo=True, **options):
        """A step is a list of seats to hold, "ask", "pay", "fail", and agents to delegate to."""

        def step(number, actions):
            async def act(state, context):
                for n, action in enumerate(actions):
                    if isinstance(action, sg.Agent):
                        await sg.delegate(action, {}, run_id=f"{context.run_id}-{n}")
                    elif callable(action):
                        await action({})
                    elif action == "ask":
                        await context.ask("Go on?")
                    elif action == "fail":
                        self.fail_if("step")
                    else:
                        call = ("pay", {}) if action == "pay" else ("hold", {"seat": action})
                        assert not (await self.guard.call(*call)).error

            return sg.Step(act, name=f"step{number}")

        listed = [step(number, actions) for number, actions in enumerate(steps, 1)]
        return sg.Agent("seats", sg.State, listed, undo_on_failure=undo, **options)

    async def run(self, agent):
        return await sg.run(agent, {}, tenant=self.tenant)


@pytest.fixture
def seats():
    return Seats()


@pytest.mark.parametrize("how", ["step", "scorer", "output", "limit", "cancel", "forget"])
async def test_w13_every_ending_cancels_children_withdraws_approvals_and_undoes(seats, how):
    done, waiting = seats.agent(["B"], undo=False), seats.agent(["C", "pay"], undo=False)
    agent = seats.agent(
        ["A", done, waiting],
        ["fail", *["ask"] * (how in ("cancel", "forget"))],
        output=lambda state: seats.fail_if("output"),
        limits=sg.Limits(steps=1 if how == "limit" else 9),
    )
    scorer = sg.not_run("step2") * sg.scorer(
        lambda s: (s.trail.last and seats.fail_if("scorer")) or 1, "up"
    )
    agent = agent.configured(scorers={"step2": scorer})
    seats.broken.add(how)
    run = await sg.run(agent, {}, tenant=seats.tenant, user="ann")
    if how == "cancel":
        await sg.cancel(run.run_id, by="kim", agent=agent)
    elif how == "forget":
        await sg.Memory(tenant=seats.tenant, user="ann").forget(everything=True)
    run, child = await sg.get_run(run.run_id), await sg.get_run(f"{run.run_id}-2")
    assert seats.log == ["+A", "+B", "+C", "-C", "-B", "-A"]
    assert (child.status, child.waiting, run.waiting) == ("cancelled", [], [])
    assert (
        run.ending["by"]
        == child.ending["by"]
        == {"cancel": "kim", "forget": "ann"}.get(how, "scoregraph")
    )
    assert run.run_id in child.ending["why"]
    (asked,) = [event for event in await sg.explain(child.run_id) if event.kind == "waiting"]
    with pytest.raises(sg.InputError, match="has ended"):
        await sg.approve(asked.data["id"], agent=waiting)
    assert (await sg.resume(run.run_id, agent=agent)).status == run.status
    assert len(seats.log) == 6


async def test_a_retried_parent_gets_its_cancelled_child_back(seats):
    child = seats.agent(["A", "pay"], undo=False)
    agent = seats.agent([child, "fail"], undo=False)
    seats.broken.add("step")
    run = await seats.run(agent)
    assert (await sg.get_run(f"{run.run_id}-0")).status == "cancelled"
    seats.broken.clear()
    assert (await sg.resume(run.run_id, agent=agent)).status == "succeeded"
    (wait,) = (await sg.get_run(f"{run.run_id}-0")).waiting
    await sg.approve(wait["id"], agent=child)
    assert seats.log == ["+A", "paid"]


async def test_a_child_that_undoes_does_so_when_a_parent_that_does_not_is_cancelled(seats):
    agent = seats.agent(["A", seats.agent(["B", "ask"]), seats.agent(["C"]), "ask"], undo=False)
    await sg.cancel((await seats.run(agent)).run_id)
    assert seats.log == ["+A", "+B", "+C", "-B"]


@pytest.mark.parametrize("once", ["run", "call"])
async def test_an_inner_agent_undoes_its_own_writes_and_makes_them_anew_on_a_retry(once):
    seats = Seats(once=once)
    agent = seats.agent(["A", seats.agent(["B", "fail", "ask"]).within], undo=False)
    seats.broken.add("step")
    run = await seats.run(agent)
    assert seats.log == ["+A", "+B", "-B"]
    seats.broken.clear()
    assert (await sg.resume(run.run_id, agent=agent)).status == "waiting"
    await sg.cancel(run.run_id, agent=agent)
    assert seats.log == ["+A", "+B", "-B", "+B", "-B"]


@pytest.mark.parametrize("last", ["succeeds", "is cancelled"])
async def test_a_keyed_write_is_undone_only_when_no_run_counts_on_it(last):
    seats = Seats(key=lambda seat: seat)
    agent = seats.agent(["A", "ask"])
    first, second = await seats.run(agent), await seats.run(agent)
    (write,) = (await sg.cancel(first.run_id, agent=agent)).undone
    assert (write["reason"], seats.log) == (f"Run {second.run_id} counts on it.", ["+A"])
    if last == "succeeds":
        await sg.resume(second.run_id, answer="yes", agent=agent)
    await sg.cancel(second.run_id, agent=agent)
    await sg.resume(first.run_id, agent=agent)
    assert seats.log == (["+A"] if last == "succeeds" else ["+A", "-A"])


async def test_a_run_that_comes_while_a_keyed_write_is_undone_never_loses_it():
    for _ in range(5):
        seats = Seats(key=lambda seat: seat)
        first = await seats.run(agent := seats.agent(["A", "ask"]))
        await asyncio.gather(sg.cancel(first.run_id, agent=agent), seats.run(seats.agent(["A"])))
        assert seats.log in (["+A"], ["+A", "-A", "+A"])


async def test_an_undo_of_unknown_outcome_is_tried_again_on_a_cancelled_run(seats):
    run = await seats.run(agent := seats.agent([seats.agent(["A"], undo=False), "ask"]))
    seats.broken.add("release")
    (write,) = (await sg.cancel(run.run_id, agent=agent)).undone
    seats.broken.clear()
    again = await sg.approve(write["reason"].split()[-1].rstrip("."), outcome="again", agent=agent)
    assert (again.run_id, again.undone[0]["undone"], seats.log) == (run.run_id, True, ["+A", "-A"])


async def test_a_fork_has_its_trees_writes_and_never_undoes_what_its_parent_counts_on(seats):
    agent = seats.agent([seats.agent(["A"], undo=False)], ["B", "fail"])
    run = await seats.run(agent)
    seats.broken.add("step")
    for step in (1, 2):
        fork = await sg.fork(run.run_id, step, agent=agent)
        assert (fork.status, len(fork.undone), seats.log) == ("failed", 2, ["+A", "+B"])


async def test_a_fork_makes_an_undone_write_again_and_cannot_start_after_it(seats):
    seats.broken.add("step")
    run = await seats.run(agent := seats.agent(["A"], ["B", "fail"]))
    seats.broken.clear()
    with pytest.raises(sg.InputError, match="from step 1 or earlier"):
        await sg.fork(run.run_id, 2, agent=agent)
    for _ in range(2):
        assert (await sg.fork(run.run_id, 1, agent=agent)).status == "succeeded"
    assert seats.log == ["+A", "+B", "-B", "-A", "+A", "+B"]


async def test_a_fork_and_its_parent_never_both_go_on(seats):
    run = await seats.run(agent := seats.agent(["ask"], ["fail", "A"], undo=False))
    with pytest.raises(sg.InputError, match="is waiting"):
        await sg.fork(run.run_id, 1, agent=agent)
    seats.broken.add("step")
    await sg.resume(run.run_id, answer="yes", agent=agent)
    seats.broken.clear()
    fork = await sg.fork(run.run_id, 2, agent=agent)
    with pytest.raises(sg.InputError, match=fork.run_id):
        await sg.resume(run.run_id, agent=agent)
    assert seats.log == ["+A"]
