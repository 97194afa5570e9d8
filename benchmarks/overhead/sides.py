"""The same run made five ways. Each returns the model's answer."""

import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

import scoregraph as sg
from benchmarks.overhead.world import TASK, look_up

OURS, STOCK = "`react`, with checkpoints, guard and log", "`create_agent` with the Postgres saver"


async def _plain(model: Any) -> Any:
    messages: list[Any] = [HumanMessage(TASK)]
    while (reply := await model.ainvoke(messages)).tool_calls:
        messages.append(reply)
        messages += [
            ToolMessage(look_up(**c["args"]), tool_call_id=c["id"]) for c in reply.tool_calls
        ]
    return reply.content


async def _stock(agent: Any) -> Any:
    config = {"configurable": {"thread_id": uuid.uuid4().hex}}
    return (await agent.ainvoke({"messages": [("user", TASK)]}, config))["messages"][-1].content


async def _ours(agent: Any) -> Any:
    return (await sg.run(agent, TASK)).output["answer"]


@asynccontextmanager
async def every(url: str) -> AsyncIterator[dict[str, Callable[[], Awaitable[Any]]]]:
    model = ChatOpenAI(model="scripted")
    async with AsyncPostgresSaver.from_conn_string(url) as saver:
        await saver.setup()
        yield {
            "A plain loop": partial(_plain, model.bind_tools([look_up])),
            "`create_agent`": partial(_stock, create_agent(model, [look_up])),
            STOCK: partial(_stock, create_agent(model, [look_up], checkpointer=saver)),
            OURS: partial(_ours, sg.react([sg.tool(look_up, risk="read")])),
            "The same, with five writes": partial(
                _ours, sg.react([sg.tool(look_up, risk="write")])
            ),
        }
