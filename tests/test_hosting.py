"""An agent's compiled graph, driven by another program on any checkpointer."""

import asyncio
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command

import scoregraph as sg
from scoregraph.core.db.database import connect
from scoregraph.core.db.runs import search
from scoregraph.core.runtime import timers
from scoregraph.testing import ScriptedModel
from scoregraph.tools.guard import approvals


class Job(sg.ChatState):
    text: str = ""
    answer: str = ""


def new_thread():
    return {"configurable": {"thread_id": uuid.uuid4().hex}}


def approve():
    return Command(resume={"decisions": [{"type": "approve"}]})


@pytest.fixture(params=["ours", "another"])
async def saver(request):
    async with sg.checkpointer() as ours:
        yield ours if request.param == "ours" else InMemorySaver()


async def test_a_reply_decides_only_the_call_that_was_shown(saver):
    paid = []
    guard = sg.Guard([sg.tool(lambda to: paid.append(to), name="pay", risk="dangerous")])

    async def settle(job):
        for to in "abc":
            await guard.call("pay", {"to": to})

    graph, config = sg.Agent("job", Job, [sg.Step(settle)]).compile(saver), new_thread()

    async def asked(given):
        (pause,) = (await graph.ainvoke(given, config))["__interrupt__"]
        return pause, pause.value["action_requests"][0]["args"]["to"]

    first, _ = await asked({})
    assert (await asked(approve()))[1] == "b"
    second, to = await asked(None)  # LangGraph has stored the reply, and offers it again
    assert (to, (await asked(Command(resume={first.id: approve().resume})))[1]) == ("b", "b")
    await approvals.decide(
        await connect(sg.Settings()), second.value["approvals"][0]["id"], "reject"
    )
    assert ((await asked(approve()))[1], (await asked(None))[1], paid) == ("c", "c", ["a"])
    edit = {"type": "edit", "edited_action": {"name": "pay", "args": {"to": "d"}}}
    await graph.ainvoke(Command(resume={"decisions": [edit]}), config)
    assert paid == ["a", "d"]


async def test_a_failure_is_raised_and_its_state_is_kept(saver):
    def refuse(job):
        raise sg.InputError("No.")

    graph, config = sg.Agent("job", Job, [sg.Step(refuse)]).compile(saver), new_thread()
    with pytest.raises(sg.InputError, match="No"):
        await graph.ainvoke({"messages": ["Go"], "tools": []}, config)
    assert (await graph.aget_state(config)).values["messages"][-1]["content"] == "Stopped. No."
    with pytest.raises(sg.InputError, match="textt"):
        await graph.ainvoke({"textt": "Go"}, config)


async def test_timers_and_deadlines_last_on_another_checkpointer(monkeypatch):
    start, hour = datetime.now(UTC), timedelta(hours=1)

    async def nap(job, context):
        await context.sleep_until(hour)
        first = await context.ask("First?", until=hour)
        await context.sleep_until(2 * hour)
        return {"answer": f"{first} {await context.ask('Second?', until=hour)}"}

    graph, config = sg.Agent("job", Job, [sg.Step(nap)]).compile(InMemorySaver()), new_thread()

    async def at(hours, given=None):
        monkeypatch.setattr(timers, "now", lambda _: asyncio.sleep(0, start + hours * hour))
        state = await graph.ainvoke(given, config)
        return state["__interrupt__"][0].value if "__interrupt__" in state else state["answer"]

    assert await at(0, {}) == await at(0.5)
    assert (await at(1))["question"] == "First?"
    assert (await at(1.5, Command(resume="Yes")))["until"] == (start + 3.5 * hour).isoformat()
    assert (await at(4))["question"] == "Second?"
    assert await at(6) == "Yes None"


async def test_an_agent_that_undoes_refuses_to_start_on_another_checkpointer():
    done = []
    agent = sg.Agent("job", Job, [sg.Step(done.append, name="work")], undo_on_failure=True)
    with pytest.raises(sg.WiringError, match="undo_on_failure"):
        await agent.compile(InMemorySaver()).ainvoke({}, new_thread())
    assert not done


async def test_any_past_checkpoint_can_be_run_again_and_repeats_no_write():
    sent = []
    guard = sg.Guard([sg.tool(lambda text: sent.append(text), name="send", risk="write")])

    async def post(job):
        await guard.call("send", {"text": job.text})

    async def confirm(job, context):
        return {"answer": await context.ask("Fine?")}

    agent = sg.Agent("job", Job, [sg.Step(post, then=["confirm"]), sg.Step(confirm)], start="post")
    async with sg.checkpointer() as saver:
        graph, config = agent.compile(saver), new_thread()
        await graph.ainvoke({"text": "a"}, config)
        runs = [(await graph.ainvoke(Command(resume="Yes"), config))["trail"]["run_id"]]
        for past in [state async for state in graph.aget_state_history(config) if state.next]:
            await graph.ainvoke(None, past.config)
            state = await graph.ainvoke(Command(resume="Again"), config)
            runs.append(state["trail"]["run_id"])
            assert (await sg.get_run(runs[-1])).output["answer"] == "Again"
        assert (sent, len(set(runs))) == (["a"], 4)

        before = [s async for s in graph.aget_state_history(config) if s.next == ("post",)]
        edited = await graph.aupdate_state(before[0].config, {"text": "b"})
        await graph.ainvoke(None, edited)
        (waiting,) = await search(
            await connect(sg.Settings()), thread=config["configurable"]["thread_id"], limit=1
        )
        run = await sg.resume(waiting.run_id, answer="Shell", agent=agent)
        assert (run.output["answer"], sent) == ("Shell", ["a", "b"])


@pytest.mark.parametrize("inside", ["an agent", "within", "a guard"])
async def test_going_back_in_your_own_graph_repeats_no_write_of_a_node(inside):
    sent = []
    guard = sg.Guard([sg.tool(lambda text: sent.append(text), name="send", risk="write")])

    async def post(job):
        await guard.call("send", {"text": job.text})

    async def call(job):
        await agent.within(job.text)

    agent = sg.Agent("job", Job, [sg.Step(post)])
    node = {"an agent": agent.compile(), "within": call, "a guard": post}[inside]
    async with sg.checkpointer() as saver:
        graph = StateGraph(Job).add_node("post", node).add_edge(START, "post").compile(saver)
        await graph.ainvoke({"text": "a"}, config := new_thread())
        _, before, first = [state.config async for state in graph.aget_state_history(config)]
        for given, past in ((None, before), (None, first), ({"text": "a"}, first)):
            await graph.ainvoke(given, past)
        await graph.ainvoke(None, await graph.aupdate_state(before, {"text": "b"}))
        assert sent == ["a", "b"]
        await graph.ainvoke({"text": "a"}, config)  # a new request
    assert sent == ["a", "b", "a"]


async def test_a_step_that_is_run_again_on_another_checkpointer_repeats_no_write():
    sent = []
    guard = sg.Guard([sg.tool(lambda text: sent.append(text), name="send", risk="write")])

    async def post(job):
        await guard.call("send", {"text": job.text})

    graph, config = sg.Agent("job", Job, [sg.Step(post)]).compile(InMemorySaver()), new_thread()
    await graph.ainvoke({"text": "a"}, config)
    (past,) = [state for state in graph.get_state_history(config) if state.next == ("post",)]
    assert (await graph.ainvoke(None, past.config))["trail"]["last"] == "post" and sent == ["a"]


async def test_a_reply_that_was_streamed_in_an_earlier_step_keeps_its_id():
    async def draft(job, context):
        return {"answer": await context.model.text(job.text)}

    agent = sg.Agent(
        "job",
        Job,
        [sg.Step(draft, then=["file"]), sg.Step(lambda job: None, name="file")],
        start="draft",
    )
    graph, config = agent.compile(InMemorySaver()), new_thread()
    with ScriptedModel("Hello to you."):
        chunks = [
            c async for c, _ in graph.astream({"messages": ["Hi"]}, config, stream_mode="messages")
        ]
    stored = (await graph.aget_state(config)).values["messages"][-1]
    assert {chunk.id for chunk in chunks} == {stored["id"]}
    assert "".join(chunk.text for chunk in chunks) == stored["content"] == "Hello to you."
    assert chunks[-1].response_metadata == {"finish_reason": "stop"}


async def test_a_client_may_send_the_last_state_back_with_its_next_message():
    agent = sg.Agent("job", Job, [sg.Step(lambda job: {"answer": job.text.upper()}, name="shout")])
    graph, config = agent.compile(InMemorySaver()), new_thread()
    state = await graph.ainvoke({"messages": ["one"]}, config)
    state = await graph.ainvoke({**state, "messages": [*state["messages"], "two"]}, config)
    assert [message["content"] for message in state["messages"]] == ["one", "ONE", "two", "TWO"]
