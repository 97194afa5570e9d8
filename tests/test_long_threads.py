import json
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

import scoregraph as sg
from scoregraph.core.db import pieces
from scoregraph.core.db.checkpoints import SERIALIZER
from scoregraph.testing import Reply, ScriptedModel
from tests.helpers import calls, cli

GOAL = "Plan my trip to Tromsø on a budget of 900 euros."


@pytest.mark.parametrize(
    "bad", [Reply("down", status=400), "", "  ", Reply("The user plans", cut_off=True), "Sure!"]
)
async def test_m2_history_is_replaced_only_by_a_valid_summary(bad):
    summaries = [bad, "They talked about ferries and hotels."]

    def model(request):
        wants_summary = "Conversation:" in request["messages"][-1]["content"]
        return summaries.pop(0) if wants_summary else "Ferries and hotels. " * 40

    thread, agent = uuid.uuid4().hex, sg.react()
    with ScriptedModel(otherwise=model) as server:
        settings = sg.Settings(models={"scripted": {"context_tokens": 4000}})
        for turn in range(30):
            left = len(summaries)
            run = await sg.run(
                agent, f"More {turn}" if turn else GOAL, thread=thread, settings=settings
            )
            assert run.status == "succeeded"
            system, *history = server.requests[-1]["messages"]
            if (left, len(summaries)) == (2, 1):
                assert (len(history), history[0]["content"]) == (2 * turn + 1, GOAL)
            if not summaries:
                break
    assert not summaries
    assert GOAL in system["content"]
    assert "They talked about ferries and hotels." in system["content"]
    assert history[0]["role"] == "user"
    assert len(history) < turn


TEXTS = st.sampled_from(["", "a", "x" * 500, "\ufdd0abc", "\ufdd1" + "y" * 500])
VALUES = st.recursive(
    TEXTS | st.none() | st.integers(0, 9) | st.binary(max_size=2),
    lambda inner: st.lists(inner).map(lambda items: items * 9) | st.dictionaries(TEXTS, inner),
    max_leaves=8,
)


@given(VALUES)
def test_any_value_comes_back_from_its_pieces(value):
    packer = pieces.Packer(SERIALIZER, "thread", set())
    packed = packer.pack(value)
    found = {name: SERIALIZER.loads_typed(typed) for name, typed in packer.new.items()}
    assert pieces.unpack(packed, found) == value


class Diary(sg.State):
    text: str
    pages: list[str] = []


async def test_a_growing_list_takes_room_in_step_with_its_length(sql):
    write = sg.Step(lambda diary: {"pages": [*diary.pages, diary.text]}, name="write")
    agent, thread, sizes = sg.Agent("diary", Diary, [write], keep=["pages"]), uuid.uuid4().hex, []
    size = """SELECT sum(length(blob)) FROM (SELECT blob, thread_id FROM checkpoint_blobs
              UNION ALL SELECT blob, thread_id FROM checkpoint_writes
              UNION ALL SELECT blob, thread FROM scoregraph.pieces) b WHERE thread_id = %s"""
    for turn in range(40):
        run = await sg.run(agent, f"{turn:04}" * 500, thread=thread)
        sizes.append(sql(size, thread)[0][0])
    assert run.output["pages"] == [f"{turn:04}" * 500 for turn in range(40)]
    assert sizes[39] < 2.2 * sizes[19]


async def test_pruning_harms_neither_a_paused_run_nor_a_thread(monkeypatch, new_database):
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", new_database())
    paid = []
    pay = sg.tool(lambda to: paid.append(to), name="pay", risk="dangerous")
    inner = sg.react([pay])

    async def delegate(diary):
        return {"pages": [*diary.pages, (await inner.within(diary.text)).answer]}

    agent = sg.Agent("outer", Diary, [sg.Step(delegate)], keep=["pages"])
    with ScriptedModel("a" * 900, "b" * 900, calls("pay", {"to": "Ann"}), "Paid.", "c"):
        for text in ("One " * 200, "Two"):
            await sg.run(agent, text, thread="t")
        paused = await sg.run(agent, "Pay " * 200, thread="t")
        assert "Deleted 0" in cli("prune")[0]
        assert "Deleted 0" not in cli("prune", "--days", "0")[0]
        await sg.approve(paused.waiting[0]["id"], agent=agent)
        cli("prune", "--days", "0")
        async with sg.checkpointer() as saver:
            assert len([c async for c in saver.alist({"configurable": {"thread_id": "t"}})]) == 1
            kept = await saver.database.fetch("SELECT blob FROM scoregraph.pieces")
            assert len(kept) == 3
        last = await sg.run(agent, "Three", thread="t")
    assert (paid, last.output["pages"]) == (["Ann"], ["a" * 900, "b" * 900, "Paid.", "c"])


async def test_among_many_tools_a_small_model_sees_three_and_can_ask_for_others():
    jobs = {
        "weather": "Forecast the weather.", "rain_radar": "Show where it rains.",
        "snow_report": "Report snow and temperature.", "translate": "Translate a text.",
        "pay": "Pay a bill.", "play": "Play a song.", "taxi": "Book a taxi.",
    }  # fmt: skip
    tools = [sg.tool(lambda: "ok", name=n, description=d, risk="read") for n, d in jobs.items()]
    script = [calls("find_tools", {"need": "get a cab"}), calls("taxi", {}), "Booked."]
    with ScriptedModel(*script, "Hello.", "Hello.") as model:
        small = sg.Settings(models={"scripted": {"small": True}})
        task = "Will it be cold and wet tomorrow morning?"
        run = await sg.run(sg.react(tools), task, settings=small)
        await sg.run(sg.react(tools[:5]), "Hello", settings=small)
        await sg.run(sg.react(tools), "Hello")
    shown = [{tool["function"]["name"] for tool in r["tools"]} for r in model.requests]
    assert shown[0] == {"weather", "rain_radar", "snow_report", "find_tools"}
    assert (len(shown[1]), "taxi" in shown[1]) == (4, True)
    assert shown[3:] == [set(list(jobs)[:5]), set(jobs)]
    assert "error" not in json.dumps(run.output["calls"])


class Echo(sg.ChatState):
    text: str
    answer: str = ""


async def test_a_chats_outputs_share_their_messages_and_outlast_a_prune(sql):
    agent = sg.Agent("echo", Echo, [sg.Step(lambda echo: {"answer": echo.text}, name="echo")])
    thread, runs, sizes = uuid.uuid4().hex, [], []
    size = """SELECT (SELECT sum(length(output::text)) FROM scoregraph.runs WHERE thread = %s)
                   + (SELECT sum(length(blob)) FROM scoregraph.pieces WHERE thread = %s)"""
    for turn in range(60):
        runs.append(await sg.run(agent, {"messages": [f"{turn:04}" * 50]}, thread=thread))
        sizes.append(sql(size, thread, thread)[0][0] or 0)
    assert sizes[59] - sizes[39] < 1.3 * (sizes[39] - sizes[19])
    async with sg.checkpointer() as saver:
        await saver.adelete_thread(thread)
    assert [(await sg.get_run(run.run_id)).output for run in runs] == [run.output for run in runs]
