"""What LangGraph's clients do. Each scenario returns what it saw, so that servers can be compared.

A scenario gets a client, and `hold`, which keeps the counter's second node from ending.
"""

import asyncio
import uuid
from typing import TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import Command
from langgraph_sdk.errors import APIStatusError

SCENARIOS = {}
TEXT = {"input": {"text": "x"}}
APPROVE = {"resume": {"decisions": [{"type": "approve"}]}}


def scenario(function):
    SCENARIOS[function.__name__] = function
    return function


def said(text, **more):
    return {"input": {"messages": [{"type": "human", "content": text}], **more}}


class Chat:
    """A new thread with one assistant."""

    def __init__(self, client, assistant):
        self.client, self.assistant, self.id = client, assistant, str(uuid.uuid4())

    async def stream(self, *modes, **options):
        options = {"stream_mode": list(modes or ["values", "updates"]), **options}
        parts = self.client.runs.stream(self.id, self.assistant, if_not_exists="create", **options)
        return [(part.event, part.data) async for part in parts]

    async def wait(self, **options):
        options = {"if_not_exists": "create", "raise_error": False, **options}
        return await self.client.runs.wait(self.id, self.assistant, **options)

    async def create(self, **options):
        run = await self.client.runs.create(
            self.id, self.assistant, if_not_exists="create", **options
        )
        return run["run_id"]

    async def state(self, **options):
        return await self.client.threads.get_state(self.id, **options)

    async def history(self):
        return await self.client.threads.get_history(self.id, limit=100)

    async def statuses(self):
        thread, runs = await self.client.threads.get(self.id), await self.client.runs.list(self.id)
        return thread["status"], [run["status"] for run in runs]

    async def comes_to(self, node):
        while (await self.state())["next"] != [node]:
            await asyncio.sleep(0.2)

    async def before(self, node):
        return next(s["checkpoint"] for s in await self.history() if s["next"] == [node])


async def refusal(call):
    try:
        return await call
    except APIStatusError as error:
        return error.status_code


def streaming(name, assistant, *modes, **options):
    async def run(client, hold):
        return await Chat(client, assistant).stream(*modes, **options)

    SCENARIOS[name] = run


streaming("values", "counter", "values", **TEXT)
streaming("updates_and_custom", "counter", "updates", "custom", **TEXT)
streaming("tasks_and_checkpoints", "counter", "tasks", "checkpoints", **TEXT)
streaming("debug", "counter", "debug", **TEXT)
streaming("context", "counter", context={"mark": "?", "suffix": " one"}, **TEXT)
streaming("config", "counter", config={"configurable": {"mark": "?", "suffix": " two"}}, **TEXT)
streaming("unknown_input_keys", "counter", input={"text": "x", "tools": []})
streaming("tokens", "chatter", "messages-tuple", "values", **said("Hello"))
streaming("partial_messages", "chatter", "messages", **said("Hello"))
streaming("a_subgraph_unasked", "nested", **TEXT)
streaming("an_agents_tokens", "clerk", "messages-tuple", "values", **said("Hello", tools=[]))
streaming("an_agents_whole_reply", "echo", "messages-tuple", "updates", **said("Hello"))


@scenario
async def events(client, hold):
    parts = await Chat(client, "chatter").stream("events", **said("Hello"))
    return [(data["event"], data["name"], data["data"]) for _, data in parts[1:]]


@scenario
async def an_output_schema_and_private_fields(client, hold):
    parts = await (chat := Chat(client, "narrow")).stream(
        "values", "updates", "tasks", "checkpoints", **TEXT
    )
    return parts, await chat.wait(**TEXT), await chat.state(), await client.threads.get(chat.id)


@scenario
async def no_thread(client, hold):
    streamed = [part[:2] async for part in client.runs.stream(None, "counter", **TEXT)]
    return streamed, await client.runs.wait(None, "counter", **TEXT)


@scenario
async def two_turns_and_their_history(client, hold):
    chat = Chat(client, "counter")
    turns = [await chat.wait(input={"text": text}) for text in "ab"]
    history = await chat.history()
    page = await client.threads.get_history(
        chat.id, limit=2, before={"configurable": history[1]["checkpoint"]}
    )
    by_id = await chat.state(checkpoint_id=history[2]["checkpoint_id"])
    by_address = await chat.state(checkpoint=history[2]["checkpoint"])
    return turns, history, page, by_id, by_address, await chat.statuses()


@scenario
async def background_and_join(client, hold):
    run = await (chat := Chat(client, "counter")).create(metadata={"a": 1}, **TEXT)
    values, read = await client.runs.join(chat.id, run), await client.runs.get(chat.id, run)
    return values, read["status"], read["metadata"]["a"], await client.threads.get(chat.id)


@scenario
async def reconnecting(client, hold):
    chat = Chat(client, "counter")
    with hold() as text:
        options = {"input": {"text": text}, "stream_resumable": True, "if_not_exists": "create"}
        parts = client.runs.stream(chat.id, "counter", **options)
        metadata, start = await anext(parts), await anext(parts)
        await parts.aclose()
        await chat.comes_to("second")
        rest = client.runs.join_stream(chat.id, metadata.data["run_id"], last_event_id=start.id)
        missed = await anext(rest)
    return [part[:2] for part in (start, missed, *[part async for part in rest])]


@scenario
async def a_failure_and_its_retry(client, hold):
    parts = await (chat := Chat(client, "counter")).stream(input={"text": "fail"})
    failed = await chat.statuses(), await chat.state(), await client.threads.get(chat.id)
    return parts, failed, await chat.wait(), await chat.statuses()


@scenario
async def two_questions(client, hold):
    asked = await (chat := Chat(client, "asker")).stream(**TEXT)
    waiting = await chat.state(), await client.threads.get(chat.id)
    first = await chat.wait(command={"resume": {"name": "Ann"}})
    last = await chat.stream(command={"resume": {first["__interrupt__"][0]["id"]: False}})
    return asked, waiting, first, last, await chat.statuses()


@scenario
async def parallel_questions(client, hold):
    asked = (await (chat := Chat(client, "forked")).wait(**TEXT))["__interrupt__"]
    answers = {pause["id"]: pause["value"].upper() for pause in asked}
    return sorted(answers.values()), await chat.wait(command={"resume": answers})


@scenario
async def a_question_in_a_subgraph(client, hold):
    asked = await (chat := Chat(client, "nested")).stream(stream_subgraphs=True, **TEXT)
    states = await chat.state(), await chat.state(subgraphs=True)
    return asked, states, await chat.stream(command={"resume": "Ann"}, stream_subgraphs=True)


@scenario
async def new_input_in_place_of_an_answer(client, hold):
    await (chat := Chat(client, "asker")).wait(**TEXT)
    return await chat.stream(input={"text": "y"}), await chat.statuses()


@scenario
async def a_breakpoint_and_an_edit(client, hold):
    stopped = await (chat := Chat(client, "counter")).stream(interrupt_before=["second"], **TEXT)
    statuses = await chat.statuses()
    await client.threads.update_state(chat.id, {"log": ["edited"]})
    return stopped, statuses, await chat.state(), await chat.stream()


@scenario
async def an_answer_after_an_edit(client, hold):
    await (chat := Chat(client, "asker")).wait(**TEXT)
    await client.threads.update_state(chat.id, {"text": "y"}, as_node="first")
    return await chat.wait(command={"resume": "Ann"})


@scenario
async def a_command_that_updates(client, hold):
    await (chat := Chat(client, "counter")).wait(**TEXT)
    return await chat.stream(command={"update": {"text": "y"}, "goto": "first"})


@scenario
async def a_state_before_the_first_run(client, hold):
    chat = Chat(client, "counter")
    await client.threads.create(thread_id=chat.id, graph_id="counter")
    empty = await chat.state(), await chat.history()
    await client.threads.update_state(chat.id, {"log": ["seed"]}, as_node="second")
    return empty, await chat.wait(**TEXT)


@scenario
async def regenerating(client, hold):
    await (chat := Chat(client, "counter")).wait(**TEXT)
    parts = await chat.stream(checkpoint=await chat.before("second"), context={"mark": "?"})
    return parts, await chat.history()


@scenario
async def editing_a_message(client, hold):
    chat = Chat(client, "chatter")
    await chat.wait(**said("One")), await chat.wait(**said("Two"))
    return await chat.stream(checkpoint=await chat.before("__start__"), **said("Three"))


@scenario
async def cancelling(client, hold):
    chat = Chat(client, "counter")
    with hold() as text:
        run = await chat.create(input={"text": text})
        await chat.comes_to("second")
        busy = await chat.statuses(), await refusal(client.threads.update_state(chat.id, {}))
        await client.runs.cancel(chat.id, run, wait=True)
        cancelled = await client.runs.join(chat.id, run), await chat.statuses()
    return busy, cancelled, await chat.wait(), await refusal(client.runs.cancel(chat.id, run))


@scenario
async def a_second_message_while_busy(client, hold):
    chat = Chat(client, "counter")
    with hold() as text:
        await chat.create(input={"text": text})
        await chat.comes_to("second")
        refused = await refusal(chat.create(multitask_strategy="reject", **TEXT))
        queued = await chat.create(**TEXT)
    return refused, await client.runs.join(chat.id, queued), await chat.statuses()


@scenario
async def a_second_message_that_interrupts(client, hold):
    chat = Chat(client, "counter")
    with hold() as text:
        await chat.create(input={"text": text})
        await chat.comes_to("second")
        return await chat.wait(multitask_strategy="interrupt", **TEXT), await chat.statuses()


@scenario
async def threads(client, hold):
    tag = {"tag": uuid.uuid4().hex}
    ids = [(await client.threads.create(metadata={**tag, "n": n}))["thread_id"] for n in (1, 2)]
    twice = await refusal(client.threads.create(thread_id=ids[0]))
    same = await client.threads.create(thread_id=ids[0], if_exists="do_nothing")
    changed = await client.threads.update(ids[0], metadata={"title": "Tea"})
    found = await client.threads.search(metadata=tag, sort_by="created_at", select=["thread_id"])
    await client.threads.delete(ids[1])
    gone = await refusal(client.threads.get(ids[1])), await client.threads.count(metadata=tag)
    missing = await refusal(client.runs.create(ids[1], "counter", **TEXT))
    return ids, twice, same["metadata"], changed["metadata"], found, gone, missing


@scenario
async def assistants(client, hold):
    (found,) = await client.assistants.search(graph_id="counter")
    schemas = await client.assistants.get_schemas(found["assistant_id"])
    inputs = [schemas[f"{name}_schema"] for name in ("input", "output", "state", "context")]
    (outer,) = await client.assistants.search(graph_id="nested")
    inner = list(await client.assistants.get_subgraphs(outer["assistant_id"]))
    drawn = await client.assistants.get_graph("nested", xray=True)
    return await client.assistants.get(found["assistant_id"]), inputs, inner, drawn


@scenario
async def langchains_own_review(client, hold):
    asked = await (chat := Chat(client, "reviewed")).stream(**said("Pay Ann"))
    edit = {"type": "edit", "edited_action": {"name": "pay", "args": {"to": "Ann", "amount": 5}}}
    parts = await chat.stream(command={"resume": {"decisions": [edit]}})
    return asked, parts, [sorted(state["values"]) for state in await chat.history()]


@scenario
async def the_guard_in_a_plain_graph(client, hold):
    asked = await (chat := Chat(client, "guarded")).stream(**said("Pay Bo"))
    return asked, await chat.stream(command=APPROVE), await chat.statuses()


@scenario
async def an_agents_approval(client, hold):
    asked = await (chat := Chat(client, "clerk")).stream(**said("Pay Cy"))
    return asked, await chat.stream(command=APPROVE), await chat.statuses()


@scenario
async def an_agents_rejection(client, hold):
    (pause,) = (await (chat := Chat(client, "clerk")).wait(**said("Pay Di")))["__interrupt__"]
    reply = {pause["id"]: {"decisions": [{"type": "reject", "message": "Not Di."}]}}
    return "Not Di." in (await chat.wait(command={"resume": reply}))["answer"]


@scenario
async def an_agents_question(client, hold):
    asked = await (chat := Chat(client, "echo")).stream(**said("ask"))
    return asked, await chat.stream(command={"resume": "Very."})


@scenario
async def an_agents_failure(client, hold):
    return await (chat := Chat(client, "echo")).stream(**said("fail")), await chat.statuses()


@scenario
async def an_agent_regenerates_and_edits(client, hold):
    await (chat := Chat(client, "clerk")).wait(**said("Post Eve"))
    start = next(s for s in reversed(await chat.history()) if s["next"] == ["reason"])
    again = await chat.wait(checkpoint=start["checkpoint"])
    edited = await chat.wait(checkpoint=await chat.before("__start__"), **said("Post Eve"))
    return again, edited, await chat.statuses()


@scenario
async def an_agent_regenerates_up_to_an_approval(client, hold):
    await (chat := Chat(client, "clerk")).wait(**said("Pay Flo"))
    await chat.wait(command={"resume": {"decisions": [{"type": "reject"}]}})
    asked = await chat.wait(checkpoint=await chat.before("act"))
    return asked["__interrupt__"], (await chat.wait(command=APPROVE))["answer"]


class Outer(TypedDict):
    text: str
    log: list[str]


@scenario
async def remote_graph_as_a_subgraph(client, hold):
    builder = StateGraph(Outer).add_node("remote", RemoteGraph("counter", client=client))
    graph = builder.add_edge(START, "remote").compile(InMemorySaver())
    config = {"configurable": {"thread_id": str(uuid.uuid4())}}
    parts = graph.astream({"text": "x"}, config, stream_mode="updates", subgraphs=True)
    return [part async for part in parts]


@scenario
async def remote_graph_with_questions(client, hold):
    graph, config = (
        RemoteGraph("asker", client=client),
        {"configurable": {"thread_id": str(uuid.uuid4())}},
    )
    states = [
        await graph.ainvoke(given, config) for given in ({"text": "x"}, Command(resume="Ann"))
    ]
    waiting = await graph.aget_state(config)
    history = [state.next async for state in graph.aget_state_history(config)]
    return states, waiting.next, waiting.interrupts[0].value, history
