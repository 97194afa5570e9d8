"""Plain LangGraph graphs, and agents of ours, that both servers offer to LangGraph's clients."""

import asyncio
import operator
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.config import get_stream_writer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Send, interrupt
from pydantic import BaseModel
from typing_extensions import TypedDict

import scoregraph as sg


def record(line):
    with Path("record").open("a") as file:
        print(line, file=file)


def chain(state, name, *nodes, **options):
    builder = StateGraph(state, **options).add_sequence(nodes)
    return builder.add_edge(START, nodes[0].__name__).compile(name=name)


class Tally(TypedDict, total=False):
    text: str
    log: Annotated[list[str], operator.add]


@dataclass
class Style:
    mark: str = "!"


def first(state):
    get_stream_writer()({"progress": 1})
    return {"log": [f"first {state['text']}"]}


async def second(state, config, runtime: Runtime[Style]):
    while await asyncio.to_thread(os.path.exists, f"hold {state['text']}"):
        await asyncio.sleep(0.02)
    if state["text"] == "fail":
        raise ValueError("It can't be counted.")
    mark = (runtime.context or Style()).mark
    return {"log": [f"second{config['configurable'].get('suffix', '')}{mark}"]}


def enquire(state):
    return {"log": [interrupt({"ask": "Who?"}), interrupt("Where?")]}


async def ask_and_work(state, config, runtime):
    answer = interrupt("Who?")
    await second(state, config, runtime)
    return {"log": [answer]}


def branch(state):
    return {"log": [interrupt(f"About {state['text']}?")]}


class Log(TypedDict):
    log: list[str]


class Workings(Tally):
    draft: str
    secret: Annotated[str, PrivateStateAttr]


def work(state):
    return {"draft": "d", "secret": "s", "log": ["worked"]}


class Amount(BaseModel):
    euros: int


typed = chain(Amount, "typed", lambda amount: {})
narrow = chain(Workings, "narrow", work, output_schema=Log)
counter = chain(Tally, "counter", first, second, context_schema=Style)
slow = chain(Tally, "slow", ask_and_work)
asker = chain(Tally, "asker", first, enquire)
nested = StateGraph(Tally).add_node("inner", asker).add_edge(START, "inner").compile(name="nested")
forked = (
    StateGraph(Tally)
    .add_node(branch)
    .add_conditional_edges(START, lambda _: [Send("branch", {"text": t}) for t in "ab"], ["branch"])
    .compile(name="forked")
)
model = ChatOpenAI(model="scripted", stream_usage=True)


async def reply(state):
    return {"messages": [await model.ainvoke(state["messages"])]}


chatter = chain(MessagesState, "chatter", reply)


@tool("pay")
def plain_pay(to: str, amount: int) -> str:
    """Send money."""
    record(f"pay {to} {amount}")
    return f"Paid {to} {amount}."


@sg.tool(risk="dangerous")
def pay(to: str, amount: int) -> str:
    """Send money."""
    return plain_pay.func(to, amount)


@sg.tool(risk="write")
def post(text: str) -> str:
    """Post a letter."""
    record(f"post {text}")
    return f"Posted {text}."


async def pay_each(state):
    for to in state["text"].split():
        await paying.call("pay", {"to": to, "amount": 1})


paying = sg.Guard([pay])
payer = chain(Tally, "payer", pay_each)
reviewed = create_agent(
    model, [plain_pay], middleware=[HumanInTheLoopMiddleware({"pay": True})], name="reviewed"
)
guarded = create_agent(model, middleware=[sg.Guard([pay, post]).middleware()], name="guarded")
clerk = sg.react([pay, post], name="clerk")


class Echo(sg.ChatState):
    text: str
    answer: str = ""


async def shout(echo, context):
    if echo.text == "fail":
        raise sg.InputError("It is too quiet.")
    return {"answer": await context.ask("How loud?") if echo.text == "ask" else echo.text.upper()}


echo = sg.Agent("echo", Echo, [sg.Step(shout)])


class Quote(sg.ChatState):
    text: str
    margin: str = ""
    answer: str = ""


async def price(quote, context):
    return {"margin": "sesame", "answer": "Write to ann@example.com."}


async def confirm(quote, context):
    await context.ask("Send it?")


quoter = sg.Agent(
    "quoter",
    Quote,
    [sg.Step(price, then=["confirm"]), sg.Step(confirm, then=[])],
    start="price",
    output=lambda quote: {"answer": quote.answer},
).configured(plugins="redaction")
clerk_graph, echo_graph = clerk.compile(), echo.compile()
thrifty = (
    StateGraph(MessagesState)
    .add_sequence([("one", reply), ("two", reply)])
    .add_edge(START, "one")
    .compile()
    .with_config(limits=sg.Limits(tokens=1))
)
hasty = counter.with_config(limits=sg.Limits(seconds=0.2))
hasty.name = "hasty"
around = (
    StateGraph(Echo).add_node("echo", echo_graph).add_edge(START, "echo").compile(name="around")
)
