"""Replays and forks."""

import pytest

import scoregraph as sg
from scoregraph.testing import ScriptedModel
from tests.helpers import calls, cli, write

AGENT = """
    import scoregraph as sg

    class Order(sg.State):
        text: str
        size: int = 0

    def measure(order):
        print("measured", file=open("record", "a"))
        return {"size": len(order.text)}

    def is_large(order):
        return order.size > LIMIT

    agent = sg.Agent("sorter", Order, start=["measure"], steps=[
        sg.Step(measure, then=["freight", "post"]),
        sg.Step(lambda order: None, name="freight", score=sg.when(is_large), then=[]),
        sg.Step(lambda order: None, name="post", score=0.5, then=[]),
    ])
"""


async def test_replay_shows_the_first_decision_that_would_differ_and_runs_nothing(tmp_path):
    write("sorter.py", AGENT.replace("LIMIT", "5"))
    runs = [
        await sg.run("sorter.py:agent", text, thread="sorted") for text in ("ab", "abcd", "abcdef")
    ]
    same = await sg.replay(runs[1].run_id)
    assert (same.decisions, same.step) == (3, None)
    write("sorter.py", AGENT.replace("LIMIT", "1 + 2"))
    out = cli("replay", "--agent", "sorter.py:agent", code=1)[0]
    assert f"Run {runs[1].run_id} would first differ at step 2." in out
    assert "Then: After measure: post" in out and "Now: After measure: freight" in out
    assert "1 of 3 runs would differ." in out
    assert (tmp_path / "record").read_text().count("measured") == 3


async def test_every_decision_of_react_is_replayed_with_no_model():
    with ScriptedModel(calls("calculator", {"expression": "1+1"}), "2"):
        run = await sg.run("react", "One and one")
    replayed = await sg.replay(run.run_id)
    assert (replayed.decisions, replayed.step, replayed.problem) == (
        run.usage.steps + 1,
        None,
        None,
    )


class Mail(sg.State):
    first: str
    second: str = "Bo"
    receipts: list[str] = []


@pytest.mark.parametrize(
    ("step", "edit", "new"),
    [
        (2, {"second": "Cy"}, ["Cy"]),
        (2, None, []),
        (1, {"second": "Cy"}, ["Cy"]),
        (1, {"first": "Di"}, ["Di"]),
    ],
)
async def test_a_fork_repeats_no_write(step, edit, new):
    sent = []
    guard = sg.Guard([sg.tool(lambda to: sent.append(to) or f"to {to}", name="send", risk="write")])

    def sending(field):
        async def send(mail):
            result = await guard.call("send", {"to": getattr(mail, field)})
            return {"receipts": [*mail.receipts, result.value]}

        return sg.Step(send, name=f"send_{field}")

    agent = sg.Agent("mail", Mail, [sending("first"), sending("second")])
    run = await sg.run(agent, "Ann")
    fork = await sg.fork(run.run_id, step, edit=edit, agent=agent)
    names = {"first": "Ann", "second": "Bo", **(edit or {})}
    assert fork.output["receipts"] == [f"to {name}" for name in names.values()]
    assert (sent, fork.parent) == (["Ann", "Bo", *new], run.run_id)
    assert (await sg.get_run(run.run_id)).output == run.output
    for wrong, words in (({"step": 9}, "1 to 3"), ({"step": 1, "edit": {"third": 1}}, "third")):
        with pytest.raises(sg.InputError, match=words):
            await sg.fork(run.run_id, agent=agent, **wrong)
