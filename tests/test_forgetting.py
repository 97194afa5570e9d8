"""Forgetting leaves a user's words in no table, and repeats no write."""

import asyncio
import uuid
from pathlib import Path

import pytest

import scoregraph as sg
from scoregraph.testing import Reply, ScriptedModel
from tests.helpers import SALES, calls, cli, everything_stored, remembering, small_model

FACT = "My sister lives in Zanzibar."


@pytest.fixture
def url(new_database, monkeypatch):
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", url := new_database())
    return url


@pytest.fixture
def sent():
    return []


@pytest.fixture
def agent(sent):
    @sg.tool(risk="read", cache=600)
    def look(text: str):
        return {"about": text}

    @sg.tool(risk="write", once="ever")
    def post(text: str, phone: int = 0):
        sent.append(text)
        return f"Posted {text}"

    @sg.tool(risk="write")
    def refuse(text: str):
        raise sg.ToolError(f"Not {text}", hint=text)

    @sg.tool(risk="dangerous")
    def mail(text: str):
        sent.append(text)

    return sg.react([look, post, refuse, mail])


async def leave_traces(agent, text, user):
    """Put `text` in a cached read, the ledger, approvals, a fork, and failed and waiting runs."""
    given, runs = {"text": text}, []
    script = [calls("look", given, "post", given, "refuse", given), "Done.", "Done again."]
    script += [calls("mail", given), "Sent.", calls("mail", given), "Not sent."]
    script += [calls("mail", given), Reply(f"I can't read {text}", status=400)]
    with remembering(*script, keeps=FACT):
        runs.append(await sg.run(agent, text, user=user))
        runs.append(await sg.fork(runs[0].run_id, runs[0].usage.steps - 1, agent=agent))
        asked = [(await sg.run(agent, text, user=user)).waiting[0]["id"]]
        runs.append(await sg.approve(asked[0], edit={"text": f"{text} Bye."}, agent=agent))
        asked.append((await sg.run(agent, text, user=user)).waiting[0]["id"])
        runs.append(await sg.reject(asked[1], reason=text, agent=agent))
        runs += [await sg.run(agent, text, user=user) for _ in range(2)]
    assert [run.status for run in runs] == ["succeeded"] * 4 + ["waiting", "failed"]
    return runs


async def test_forgetting_everything_leaves_no_word_in_any_table(url, agent, sent):
    theirs = await leave_traces(agent, "Visit Timbuktu", "bob")
    runs = await leave_traces(agent, "Visit Zanzibar", "ann")
    written = {"text": "Zanzibar", "phone": 4798765432}
    with remembering(calls("post", written), "Done."):
        await sg.run(agent, FACT, user="ann")
    await sg.run("secretary", "idea:Go to Zanzibar", user="ann")
    before = await sg.explain(runs[0].run_id)

    cli("memory", "forget", "--all", "--user", "ann")
    stored = everything_stored(url).lower()
    assert "zanzibar" not in stored and "4798765432" not in stored
    after = await sg.explain(runs[0].run_id)
    assert [(e.kind, e.data.get("call"), e.data.get("tool")) for e in after] == [
        (e.kind, e.data.get("call"), e.data.get("tool")) for e in before
    ]
    assert "call post" in cli("explain", runs[0].run_id, "--prompts")[0]
    assert "approve" in cli("explain", runs[2].run_id)[0]
    sent.clear()
    for run in runs[-2:]:
        assert (await sg.resume(run.run_id, agent=agent)).status == "cancelled"
    with remembering(calls("post", written), "Done.", "Sent."):
        again = await sg.run(agent, "Post it", user="ann")
        await sg.approve(theirs[-2].waiting[0]["id"], agent=agent)
    assert again.output["calls"][0]["value"] == "[forgotten]" and sent == ["Visit Timbuktu"]


async def test_forgetting_one_memory_leaves_no_copy_and_cancels_a_write_that_held_it(url, agent):
    memory = sg.Memory(user="ann")
    runs = await leave_traces(agent, FACT, "ann")
    with remembering(calls("mail", {"text": "Hello"})):
        other = await sg.run(agent, "Where does my sister live? Mail a greeting", user="ann")
    (fact,) = await memory.list(kinds=["fact"])
    await memory.forget(fact.id)
    assert FACT not in everything_stored(url)
    assert (await sg.get_run(runs[-2].run_id)).status == "cancelled"
    assert (await sg.get_run(other.run_id)).status == "waiting"


async def test_a_step_may_forget_everything_and_runs_without_a_user_are_kept(url):
    class Job(sg.State):
        text: str

    async def work(job, context: sg.Context):
        if job.text == "Forget me":
            await context.memory.forget(everything=True)

    agent = sg.Agent("job", Job, [sg.Step(work)])
    await sg.run(agent, "Zanzibar", user="default")
    await sg.run(agent, "Timbuktu")
    assert (await sg.run(agent, "Forget me", user="default")).status == "succeeded"
    assert "Zanzibar" not in (stored := everything_stored(url)) and "Timbuktu" in stored


async def test_w15_another_conversation_keeps_its_own_words_and_its_waiting_payment(
    url, agent, sent
):
    memory = sg.Memory(user="ann")
    with remembering("Noted.", "Noted.", calls("mail", {"text": "pay Ann 20 for lunch"}), "Sent."):
        told, other = [
            await sg.run(agent, text, user="ann") for text in ("pay Ann 20", "pay Ann 200")
        ]
        paying = await sg.run(agent, "Mail: pay Ann 20 for lunch", user="ann")
        (said,) = [entry for entry in await memory.list() if entry.text == "pay Ann 20"]
        preview = await memory.preview_forget(said.id)
        assert (preview.erased, preview.stopped, len(preview.memories)) == ([told.run_id], [], 2)
        assert (await sg.get_run(told.run_id)).input == told.input
        await memory.forget(said.id)
        await sg.approve(paying.waiting[0]["id"], agent=agent)
    kept = await sg.get_run(other.run_id)
    assert (kept.input, kept.output, sent) == (other.input, other.output, ["pay Ann 20 for lunch"])
    assert (await sg.get_run(told.run_id)).input["task"] == "[forgotten]"


@pytest.mark.parametrize("turn", [0, 1, 3])
async def test_a_one_word_message_leaves_its_thread_and_an_equal_one_stays(url, agent, turn):
    memory, said = sg.Memory(user="ann"), ["Zanzibar", "Yes", "Then", "Yes"]
    with remembering(*(f"Reply {n}." for n in range(5))) as model:
        runs = [await sg.run(agent, text, user="ann", thread="t") for text in said]
        await memory.forget(*(e.id for e in await memory.list() if e.run_id == runs[turn].run_id))
        assert turn or "Zanzibar" not in everything_stored(url)
        await sg.run(agent, "And?", thread="t", user="ann")
    history = next(r for r in model.requests if "tools" in r and "And?" in str(r))["messages"][1:-1]
    rest = [(text, f"Reply {n}.") for n, text in enumerate(said) if n != turn]
    assert [message["content"] for message in history] == [text for pair in rest for text in pair]


class Parcel(sg.State):
    to: str = ""


@pytest.mark.parametrize("status", ["running", "waiting"])
async def test_w15_a_run_that_uses_a_memory_is_stopped_and_stores_and_sends_nothing(url, status):
    memory, shipped, may_go_on = sg.Memory(user="ann"), [], asyncio.Event()
    guard = sg.Guard([sg.tool(lambda to: shipped.append(to), name="ship", risk="write")])

    async def look(parcel, context):
        return {"to": (await context.memory.list())[0].text}

    async def ship(parcel, context):
        await (may_go_on.wait() if status == "running" else context.ask("Ship it?"))
        await context.note(parcel.to)
        await guard.call("ship", {"to": parcel.to})

    fact, run_id = await memory.add(FACT), uuid.uuid4().hex
    agent = sg.Agent("parcels", Parcel, [sg.Step(look), sg.Step(ship)])
    running = asyncio.create_task(sg.run(agent, {}, user="ann", run_id=run_id))
    while not await sg.query("SELECT 1 FROM scoregraph.events WHERE step = 'ship'"):
        await asyncio.sleep(0.01)
    if status == "waiting":
        await running
        assert (
            f"Will cancel run {run_id}."
            in cli("memory", "forget", fact.id, "--user", "ann", "--dry-run")[0]
        )
        assert f"Cancelled run {run_id}." in cli("memory", "forget", fact.id, "--user", "ann")[0]
    else:
        await memory.forget(fact.id)
    may_go_on.set()
    await running
    assert ((await sg.get_run(run_id)).status, shipped) == ("cancelled", [])
    assert "Zanzibar" not in everything_stored(url)


async def test_forgetting_a_user_deletes_the_charts_of_their_runs_only():
    with ScriptedModel():
        ann, bob = [
            await sg.ask(SALES, "Total revenue by region", user=user, settings=small_model())
            for user in ("charted-ann", "charted-bob")
        ]
    cli("memory", "forget", "--all", "--user", "charted-ann")
    assert [Path(run.output["chart"]).exists() for run in (ann, bob)] == [False, True]
