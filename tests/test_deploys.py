"""Stored runs meet renamed steps and fields: they go on rightly, or refuse and stay resumable."""

import itertools
import uuid
from datetime import timedelta

import pytest
from langgraph.types import interrupt

import scoregraph as sg
from scoregraph.app.service.worker import Worker
from scoregraph.core.db.database import connect
from tests.helpers import cli, cli_json, write


class Old(sg.State):
    dry_run: bool = False
    said: list[str] = []


class New(sg.State):
    simulate: bool = False
    said: list[str] = []


def to_new(old):
    return {"simulate": old["dry_run"]}


class Pager:
    """Pages with a text that a read gives, and that is another each time it is really read."""

    def __init__(self):
        self.pages, self.failures, numbers = [], [], itertools.count(1)
        page = sg.tool(lambda text: self.pages.append(text), name="page", risk="write")
        self.guard = sg.Guard([page, sg.tool(lambda: next(numbers), name="count", risk="read")])

    async def notify(self, state):
        await self.guard.call("page", {"text": (await self.guard.call("count", {})).value})
        if self.failures:
            raise self.failures.pop()

    async def confirm(self, state, context):
        await self.notify(state)
        return {"said": [interrupt("First?"), await context.ask("Second?")]}

    def agent(self, suffix="", formerly=False, state=Old, **options):
        steps = [
            sg.Step(action, name=action.__name__ + suffix, formerly=[action.__name__] * formerly)
            for action in (self.notify, self.confirm)
        ]
        return sg.Agent("pager", state, steps, **options)


def around(inner):
    async def work(state):
        return {"said": (await inner.within({})).said}

    return sg.Agent("outer", Old, [sg.Step(work)])


@pytest.mark.parametrize("shape", ["plain", "parallel", "within"])
async def test_w10_renamed_steps_are_refused_and_with_formerly_repeat_nothing(shape):
    pager = Pager()

    def version(*arguments):
        agent = pager.agent(*arguments, picker=sg.every() if shape == "parallel" else None)
        return around(agent) if shape == "within" else agent

    run = await sg.run(version(), {})
    await sg.resume(run.run_id, answer="a", agent=version())
    if shape == "within":  # it is found out only when the step comes to that agent
        assert "formerly=" in (await sg.resume(run.run_id, answer="b", agent=version("2"))).error
        run = await sg.resume(run.run_id, agent=version("2", True))
    else:
        with pytest.raises(sg.InputError, match="formerly="):
            await sg.resume(run.run_id, answer="b", agent=version("2"))
        run = await sg.resume(run.run_id, answer="b", agent=version("2", True))
    assert (run.status, run.output["said"], sorted(pager.pages)) == (
        "succeeded",
        ["a", "b"],
        [1, 2],
    )


async def test_w10_a_failed_step_that_is_renamed_is_retried_and_forked_with_its_writes():
    pager = Pager()
    pager.failures.append(ConnectionError())
    run = await sg.run(sg.Agent("pager", Old, [sg.Step(pager.notify)]), {"dry_run": True})
    step = sg.Step(pager.notify, name="page", formerly="notify")
    new = sg.Agent("pager", New, [step], migrate=to_new)
    assert (await sg.resume(run.run_id, agent=new)).output["simulate"] is True
    assert (await sg.fork(run.run_id, 2, agent=new)).output["simulate"] is True
    assert (pager.pages, (await sg.replay(run.run_id, agent=new)).step) == ([1], None)


@pytest.mark.parametrize(
    ("migrate", "words"),
    [
        (None, "field dry_run"),
        (lambda old: old, "Even after"),
        (lambda old: {"simulate": "perhaps"}, "simulate"),
        (lambda old: old["other"], "KeyError"),
        (lambda old: None, "not a dict"),
    ],
)
async def test_w10_a_renamed_field_is_refused_until_it_is_migrated(migrate, words):
    pager = Pager()
    run = await sg.run(pager.agent(), {"dry_run": True})
    with pytest.raises(sg.InputError, match=words):
        await sg.resume(run.run_id, answer="a", agent=pager.agent(state=New, migrate=migrate))
    await sg.resume(run.run_id, answer="a", agent=pager.agent(state=New, migrate=to_new))
    run = await sg.resume(run.run_id, answer="b", agent=pager.agent(state=New))
    assert (run.output, pager.pages) == ({"simulate": True, "said": ["a", "b"]}, [1, 2])


async def test_a_thread_keeps_a_renamed_field_and_a_later_run_its_input(clock):
    def version(state, **options):
        kept = ["dry_run" if state is Old else "simulate"]
        return sg.Agent("kept", state, [sg.Step(lambda s: None, name="idle")], keep=kept, **options)

    thread, new = uuid.uuid4().hex, version(New, migrate=to_new)
    await sg.run(version(Old), {"dry_run": True}, thread=thread)
    assert "dry_run" in (await sg.run(version(New), {}, thread=thread)).error
    assert (await sg.run(new, {}, thread=thread)).output["simulate"] is True
    later = await clock.run(version(Old), {"dry_run": True}, at=timedelta(days=1))
    await sg.query("INSERT INTO scoregraph.clocks VALUES (%s, '2 days')", [clock.tenant])
    assert (await sg.resume(later.run_id, agent=new)).output["simulate"] is True


async def test_a_removed_step_is_dropped_by_migrate():
    def forget_notify(old):
        old["trail"]["statuses"].pop("notify", None)
        return old

    pager = Pager()
    run = await sg.run(pager.agent(), {})
    new = sg.Agent("pager", Old, [sg.Step(pager.confirm)], migrate=forget_notify)
    for text in "ab":
        run = await sg.resume(run.run_id, answer=text, agent=new)
    assert (run.status, pager.pages) == ("succeeded", [1, 2])


async def test_a_run_whose_scorer_failed_needs_the_step_that_it_decides_after():
    def version(first, score, **options):
        steps = [
            first,
            sg.Step(lambda state: {"said": ["on"]}, name="second", score=score, then=[]),
        ]
        return sg.Agent("scored", Old, steps, start=[first.name], **options)

    def drop_steps(old):
        return {"trail": {**old["trail"], "statuses": {}}}

    run = await sg.run(version(sg.Step(lambda s: None, name="a"), lambda s: 1 / 0), {})
    with pytest.raises(sg.InputError, match="step a"):
        removed = version(sg.Step(lambda s: None, name="b"), 1, migrate=drop_steps)
        await sg.resume(run.run_id, agent=removed)
    renamed = version(sg.Step(lambda s: None, name="b", formerly="a"), 1)
    assert (await sg.resume(run.run_id, agent=renamed)).output["said"] == ["on"]


def test_a_former_name_that_is_in_use_is_a_wiring_error():
    steps = [sg.Step(to_new, name="a"), sg.Step(to_new, name="b", formerly="a")]
    with pytest.raises(sg.WiringError, match="still in use"):
        sg.Agent("twice", Old, steps).compile()


SOURCE = """
    import scoregraph as sg

    async def wait(state, context):
        await context.ask("Done?")

    inner = sg.Agent("inner", sg.State, [sg.Step(wait, {inner})])

    async def nest(state):
        await inner.within({{}})

    agent = sg.Agent("incident", sg.State, [sg.Step(nest, {outer})], undo_on_failure=True)
"""


def test_check_names_the_runs_that_would_refuse(new_database, monkeypatch):
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", new_database())
    write("incident.py", SOURCE.format(inner="", outer=""))
    run_id = cli_json("run", "incident.py:agent", "{}", code=3)["run_id"]
    write("next.py", SOURCE.format(inner="name='pause'", outer=""))
    assert f"Run {run_id} of incident would refuse" in cli("check", "next.py:agent", code=1)[0]
    write("incident.py", SOURCE.format(inner="", outer="name='enter'"))
    (refused,) = cli_json("check", code=1)["refused"]
    assert refused["run_id"] == run_id and "step nest" in refused["reason"]
    write("incident.py", SOURCE.format(inner="", outer="name='enter', formerly='nest'"))
    assert "1 of 1 unfinished runs can go on." in cli("check")[0]


async def test_w10_a_worker_leaves_a_due_run_waiting_if_its_step_is_gone():
    write("old.py", SOURCE.format(inner="", outer=""))
    run = await sg.run("old.py:agent", {})
    renamed = write("new.py", SOURCE.format(inner="", outer="name='enter'"))
    await sg.query(
        """UPDATE scoregraph.runs SET status = 'running',
               origin = jsonb_set(origin::jsonb, '{agent}', to_jsonb(%s::text)) WHERE id = %s""",
        [f"{renamed}:agent", run.run_id],
    )
    await Worker(await connect(settings := sg.Settings()), settings).resume(
        await sg.get_run(run.run_id)
    )
    held = await sg.get_run(run.run_id)
    assert (held.status, held.waiting) == ("waiting", run.waiting) and "step nest" in held.error
