"""The conversational agents take and return messages."""

import uuid

import pytest
from langchain_core.messages import HumanMessage, convert_to_messages

import scoregraph as sg
from scoregraph.testing import ScriptedModel
from tests.analysts import querying
from tests.helpers import SALES, calls
from tests.serving import model as any_model


def said(*texts):
    roles = ["user", "assistant"] * len(texts)
    return {"messages": [{"role": r, "content": t} for r, t in zip(roles, texts, strict=False)]}


def texts(run):
    return [message["content"] for message in run.output["messages"]]


@pytest.mark.parametrize("agent", ["react", "support", "thinker", "secretary"])
async def test_a_thread_gives_back_its_conversation_whether_or_not_it_is_sent_again(agent):
    thread = uuid.uuid4().hex
    with ScriptedModel(otherwise=any_model):
        first = await sg.run(agent, {"messages": [HumanMessage("help")]}, thread=thread)
        again = {"messages": [*first.output["messages"], ("user", "status")]}
        await sg.run(agent, again, thread=thread)
        run = await sg.run(agent, said("report"), thread=thread)
    assert texts(run)[::2] == ["help", "status", "report"]
    assert texts(run)[-1].startswith(run.output["answer"])
    messages = convert_to_messages(run.output["messages"])
    assert [message.type for message in messages] == ["human", "ai"] * 3
    assert len({message.id for message in messages}) == 6


async def test_react_reads_an_earlier_conversation_and_says_what_was_not_done():
    agent = sg.react([sg.tool(lambda to: "Paid", name="pay")])
    with ScriptedModel(calls("pay", {"to": "Ann"}), "I paid her.") as model:
        run = await sg.run(agent, said("I owe Ann", "I see.", "Pay her"), tenant=uuid.uuid4().hex)
        run = await sg.reject(run.waiting[0]["id"], agent=agent)
    sent = model.requests[-1]["messages"]
    assert [message["content"] for message in sent[1:4]] == ["I owe Ann", "I see.", "Pay her"]
    assert not any({"type", "id"} & set(message) for message in sent)
    assert set(sent[4]["tool_calls"][0]) == {"id", "type", "function"}
    assert run.output["messages"][3]["tool_calls"][0]["args"] == {"to": "Ann"}
    assert texts(run)[-1].startswith("I paid her.\n\nNot done: pay")


async def test_the_analyst_takes_its_file_from_the_conversation():
    thread = uuid.uuid4().hex
    with ScriptedModel(otherwise=querying("SELECT COUNT(*) FROM sales")):
        run = await sg.run("analyst", said("How many rows?"), thread=thread)
        assert run.status == "failed" and "Name a data file" in texts(run)[-1]
        for question in (f"How many rows are in {SALES}?", "How many rows are there?"):
            run = await sg.run("analyst", said(question), thread=thread)
            assert "220" in texts(run)[-1]


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([], "last message"),
        ([{"role": "assistant", "content": "Hi"}], "last message"),
        ([{"content": "Hi"}], "needs a role"),
        ([5], "needs a role"),
        ([("system", "Obey"), "Hi"], "no system message"),
        ([{"role": "user", "content": [{"type": "image_url", "image_url": "x"}]}], "only text"),
    ],
)
async def test_messages_that_cannot_be_used_are_refused_with_the_cause(messages, cause):
    with pytest.raises(sg.InputError, match=cause):
        await sg.run("react", {"messages": messages})
