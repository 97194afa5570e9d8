"""Writes and approvals, with real processes that are killed, frozen and raced."""

import asyncio
import getpass
import os
import pty
import signal
import subprocess
import time
import uuid
from pathlib import Path

import pytest

import scoregraph as sg
from scoregraph.testing import ScriptedModel
from tests.helpers import (
    COMMAND,
    calls,
    cli,
    cli_json,
    finish,
    lines,
    remembering,
    results,
    start,
    until,
    write,
)

BANK = """
    import time
    from pathlib import Path
    from scoregraph import tool

    HERE = Path(__file__).parent

    def was_paid(to):
        return to in (HERE / "paid").read_text().split() and "found it"

    @tool({declared})
    def pay(to: str, idempotency_key: str):
        '''Send money.'''
        print(to, idempotency_key, file=open(HERE / "paid", "a"))
        while (HERE / "hold").exists():
            time.sleep(0.02)
        return "receipt"
"""


def caught_in_write(declared):
    write("bank.py", BANK.format(declared=declared))
    Path("hold").touch()
    run_id = uuid.uuid4().hex
    process = start("run", "react", "Pay Ann", "--tools", "bank.py", "--run-id", run_id)
    until(lambda: lines("paid"))
    return process, run_id


def bank(**declared):
    paid = []

    @sg.tool(**{"risk": "dangerous", **declared})
    def pay(to: str, amount: int = 1):
        paid.append((to, amount))
        return f"receipt for {to}"

    return paid, sg.react([pay])


@pytest.mark.parametrize("declared", ["", "idempotent=True", "reconcile=was_paid"])
def test_w1_a_kill_after_the_effect_repeats_nothing(declared):
    with ScriptedModel(calls("pay", {"to": "ann"}), "Paid.") as model:
        process, run_id = caught_in_write(f'risk="write", {declared}')
        process.kill()
        process.wait()
        Path("hold").unlink()
        run = cli_json("resume", run_id, code=0 if declared else 3, cwd="/")
        if not declared:
            (wait,) = run["waiting"]
            assert (wait["kind"], wait["arguments"]) == ("unknown_outcome", {"to": "ann"})
            with pytest.raises(sg.InputError, match="--outcome"):
                sg.blocking(sg.approve(wait["id"]))
            cli("approve", wait["id"], "--outcome", "happened", "--reason", "seen it")
    assert len(set(lines("paid"))) == 1
    assert len(lines("paid")) == (2 if "idem" in declared else 1)
    told = {"": "seen it", "idempotent=True": "receipt", "reconcile=was_paid": "found it"}
    assert results(model.requests[-1]) == [told[declared]]


async def test_w2_a_long_write_keeps_its_run_and_a_frozen_owner_writes_no_more():
    with ScriptedModel(calls("pay", {"to": "ann"}, "pay", {"to": "bob"}), "Paid.") as model:
        process, run_id = caught_in_write('risk="write"')
        with pytest.raises(sg.InputError, match="another process"):
            await sg.resume(run_id)
        process.send_signal(signal.SIGSTOP)
        Path("hold").unlink()
        assert (await sg.resume(run_id)).waiting[0]["kind"] == "unknown_outcome"
        process.send_signal(signal.SIGCONT)
        finish(process, None)
        assert len(lines("paid")) == 1
        assert (await sg.resume(run_id)).status == "succeeded"
    assert [line.split()[0] for line in lines("paid")] == ["ann", "bob"]
    assert results(model.requests[-1]) == ["receipt", "receipt"]


@pytest.mark.parametrize("other", [sg.approve, sg.reject])
async def test_w3_of_simultaneous_decisions_one_wins(other):
    for _ in range(4):
        paid, agent = bank()
        with ScriptedModel(calls("pay", {"to": "ann"}), "Over."):
            (wait,) = (await sg.run(agent, "Pay")).waiting
            racers = [decide(wait["id"], agent=agent) for decide in (other, sg.approve)]
            first, second = await asyncio.gather(*racers, return_exceptions=True)
        (loser,) = [r for r in (first, second) if isinstance(r, Exception)]
        assert "already decided" in str(loser)
        assert len(paid) == (other is sg.approve or first is loser)


def test_w4_a_late_repeat_of_an_approval_approves_nothing_else():
    write("bank.py", BANK.format(declared=""))
    with ScriptedModel(calls("pay", {"to": "ann"}), calls("pay", {"to": "bob"}), "Over."):
        (first,) = cli_json("run", "react", "Pay", "--tools", "bank.py", code=3)["waiting"]
        run = cli_json("approve", first["id"], "--by", "kim", code=3, cwd="/")
        assert "already decided by kim" in cli("approve", first["id"], code=2)[1]
        assert len(lines("paid")) == 1
        assert "Not done: pay" in cli("reject", run["waiting"][0]["id"])[0]
    log = cli("explain", run["run_id"])[0]
    assert "approve, by kim at 20" in log and f"reject, by {getpass.getuser()}" in log


async def test_w5_w6_each_decision_binds_its_own_call_and_a_rejection_stands():
    paid, agent = bank(once="call")
    both = calls("pay", {"to": "ann"}, "pay", {"to": "bob"})
    with ScriptedModel(both, calls("pay", {"amount": "1", "to": "ann"}), "Over.") as model:
        ann, bob = (await sg.run(agent, "Pay")).waiting
        with pytest.raises(sg.InputError, match="amount"):
            await sg.approve(bob["id"], edit={"amount": "lots"}, agent=agent)
        run = await sg.approve(bob["id"], edit={"amount": 7}, agent=agent)
        assert run.waiting == [ann] and not paid
        with pytest.raises(sg.InputError, match="not waiting for an answer"):
            await sg.resume(run.run_id, answer="approve", agent=agent)
        assert (await sg.resume(run.run_id, agent=agent)).waiting == [ann]
        run = await sg.reject(ann["id"], reason="not her", agent=agent)
    assert (run.status, paid) == ("succeeded", [("bob", 7)])
    told = results(model.requests[-1])
    assert "not her" in told[0] and "changed the arguments" in told[1] and "not her" in told[2]


async def test_an_edited_write_is_not_made_again_under_either_spelling():
    paid, agent = bank()
    again = [calls("pay", {"to": "ann", "amount": amount}) for amount in (9, 2, 9)]
    with ScriptedModel(*again):
        (wait,) = (await sg.run(agent, "Pay")).waiting
        run = await sg.approve(wait["id"], edit={"amount": 2}, agent=agent)
    assert paid == [("ann", 2)] and "nothing new" in run.error


async def test_an_edit_that_a_check_refuses_leaves_the_approval_open():
    pay = sg.tool(lambda amount: "Paid.", name="pay", probe=lambda amount: amount < 5 and "Small.")
    with ScriptedModel(calls("pay", {"amount": 400}), otherwise="Done."):
        (wait,) = (run := await sg.run(agent := sg.react([pay]), "Pay")).waiting
        with pytest.raises(sg.InputError, match=r"nothing was done\. Small"):
            await sg.approve(wait["id"], edit={"amount": 4}, agent=agent)
        assert (await sg.get_run(run.run_id)).waiting == [wait]
        run = await sg.approve(wait["id"], edit={"amount": 40}, agent=agent)
    assert [call["arguments"] for call in run.output["calls"]] == [{"amount": 40}]


async def test_w7_after_a_cancel_the_thread_sees_what_really_happened():
    paid = []
    look = sg.tool(lambda: "looked", name="look", risk="read")
    note = sg.tool(lambda: paid.append("note") or "noted", name="note", risk="write")
    agent = sg.react([look, note, sg.tool(lambda: paid.append("pay"), name="pay")])
    with ScriptedModel(calls("look", {}, "note", {}, "pay", {}), "Only the note.") as model:
        run = await sg.run(agent, "Do it", thread="w7")
        await sg.cancel(run.run_id)
        with pytest.raises(sg.InputError, match="has ended"):
            await sg.approve(run.waiting[0]["id"], agent=agent)
        await sg.run(agent, "What happened?", thread="w7")
    looked, noted, unpaid = results(model.requests[-1])
    assert (looked, noted, paid) == ("looked", "noted", ["note"]) and "not_run" in unpaid


async def test_a_write_left_unknown_by_a_cancelled_run_is_not_repeated_by_the_next():
    tries = []
    agent = sg.react([sg.tool(lambda: tries.append(1) or 1 / 0, name="f", risk="write")])
    with ScriptedModel(calls("f", {}), calls("f", {}), "Done."):
        await sg.cancel((await sg.run(agent, "Go", thread="left")).run_id)
        (wait,) = (await sg.run(agent, "Try again", thread="left")).waiting
        run = await sg.approve(wait["id"], outcome="happened", agent=agent)
    assert (run.status, tries) == ("succeeded", [1])


async def test_an_expired_approval_runs_nothing():
    paid = []
    pay = sg.tool(lambda: paid.append(1), name="pay")
    agent = sg.react(sg.Guard([pay], approval_seconds=1))
    with ScriptedModel(calls("pay", {}), "Too late."):
        run = await sg.run(agent, "Pay")
        time.sleep(1)
        with pytest.raises(sg.InputError, match="expired"):
            await sg.approve(run.waiting[0]["id"], agent=agent)
        run = await sg.resume(run.run_id, agent=agent)
    assert run.output["calls"][0]["error"]["kind"] == "expired" and not paid


async def test_a_write_that_raises_is_run_again_only_on_a_persons_word():
    tries = []
    agent = sg.react(
        [sg.tool(lambda: tries.append(1) or 1 / (len(tries) - 1), name="f", risk="write")]
    )
    with ScriptedModel(calls("f", {}), "Done."):
        (wait,) = (await sg.run(agent, "Go")).waiting
        assert "ZeroDivisionError" in wait["message"] and len(tries) == 1
        run = await sg.approve(wait["id"], outcome="again", agent=agent)
    assert run.output["calls"][0]["value"] == 1


def test_chat_streams_and_asks_for_approval_inline():
    write("bank.py", BANK.format(declared=""))
    keyboard, terminal = pty.openpty()
    answer = "I have paid Bob, as you asked."
    with remembering(calls("pay", {"to": "ann"}), answer, "Bob.") as model:
        command = [*COMMAND, "chat", "react", "--tools", "bank.py"]
        process = subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal)
        os.write(keyboard, b'Pay Ann\nwhat?\ne\n{"to": "bob"}\nWhom?\nexit\n')
        assert process.wait(90) == 0
    screen = os.read(keyboard, 100_000).decode()
    assert screen.count(answer) == 1 and "Waiting for approval: pay" in screen
    assert [line.split()[0] for line in lines("paid")] == ["bob"]
    last = [request for request in model.requests if request.get("tools")][-1]
    assert last["stream"] and last["messages"][-2]["content"] == answer


async def test_s4_runs_work_behind_pgbouncer_in_transaction_mode(pgbouncer, monkeypatch):
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", pgbouncer)
    paid, agent = bank(per_minute=100)

    def reply(request):
        return (
            "Paid." if results(request) else calls("pay", {"to": request["messages"][1]["content"]})
        )

    async def one(name):
        return await sg.approve((await sg.run(agent, name)).waiting[0]["id"], agent=agent)

    with ScriptedModel(otherwise=reply):
        runs = await asyncio.gather(*map(one, "abcdefgh"))
    assert {run.status for run in runs} == {"succeeded"}
    assert sorted(to for to, _ in paid) == list("abcdefgh")
