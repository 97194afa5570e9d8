"""MCP and LangChain tools under the guard, against a real MCP server."""

import asyncio
import os
import signal
import subprocess
import sys
import uuid

import psutil
import pytest
from langchain_core.tools import ToolException
from langchain_core.tools import tool as langchain_tool
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools

import scoregraph as sg
from scoregraph.tools import mcp_sessions
from tests.helpers import free_port, lines, until, write
from tests.test_guard import caller

SERVER = """
import asyncio, os, sys
from mcp.server.fastmcp import FastMCP
from mcp.types import CallToolResult, TextContent, ToolAnnotations

mcp = FastMCP("shop", log_level="CRITICAL", port=int(sys.argv[2]))
read, cart = ToolAnnotations(readOnlyHint=True), []

@mcp.tool(name="cart.add", annotations=read)
def add(item: str) -> str:
    cart.append(item)
    return " ".join(cart)

@mcp.tool(name="report." * 12, annotations=read)
def report(text: str) -> CallToolResult:
    content = [TextContent(type="text", text=text)] if text else []
    return CallToolResult(content=content, structuredContent={"total": 3})

@mcp.tool(annotations=read)
def process() -> int:
    return os.getpid()

@mcp.tool(annotations=read)
async def crawl() -> str:
    try:
        await asyncio.sleep(600)
    finally:
        print("stopped", file=open("crawls", "a"), flush=True)

@mcp.tool()
def pay(to: str) -> str:
    print(to, file=open("paid", "a"), flush=True)
    if to == "crash":
        os._exit(1)
    raise TimeoutError("The bank timed out.")

mcp.run(sys.argv[1])
"""


def stdio():
    arguments = [str(write("server.py", SERVER)), "stdio", "0"]
    return {"shop": {"transport": "stdio", "command": sys.executable, "args": arguments}}


async def tools_of(servers, **options):
    return {tool.name: tool for tool in await MultiServerMCPClient(servers, **options).get_tools()}


def trusted(tools):
    return [sg.tool(each, trusted=True) for each in tools]


@pytest.fixture(autouse=True)
async def sessions_are_closed():
    yield
    await mcp_sessions.on_service_loop(mcp_sessions._pool(os.getpid()).close())


async def test_any_name_is_usable_structured_results_are_shown_and_the_server_remembers():
    tools = trusted((await tools_of(stdio())).values())
    call, report = caller(sg.Guard(tools)), tools[1].name
    assert [(await call("cart_add", item=item)).value for item in "ab"] == ["a", "a b"]
    assert (await call(report, text="")).value == {"total": 3}
    assert (await call(report, text='{"total":3}')).value == '{"total":3}'
    assert (await call(report, text="Found.")).value == 'Found.\n{"total": 3}'
    # A script calls `blocking` many times, each with a loop of its own.
    assert sg.blocking(call("cart_add", item="c")).value == "a b c"


async def test_threads_do_not_share_a_session_and_idle_ones_are_closed(monkeypatch):
    guard = sg.Guard(trusted((await tools_of(stdio())).values()))

    class Cart(sg.State):
        item: str
        cart: str | None = None
        process: int | None = None

    async def add(state):
        cart, process = await asyncio.gather(
            guard.call("cart_add", {"item": state.item}), guard.call("process", {})
        )
        return {"cart": cart.value, "process": int(process.value)}

    agent, thread = sg.Agent("cart", Cart, [sg.Step(add)]), uuid.uuid4().hex
    first, second = [(await sg.run(agent, {"item": i}, thread=thread)).output for i in "ab"]
    monkeypatch.setattr(mcp_sessions, "_MAX_IDLE", 1)
    other = (await sg.run(agent, {"item": "c"}, tenant="other")).output
    assert (second["cart"], other["cart"]) == ("a b", "c")
    until(lambda: not psutil.pid_exists(first["process"]), 20)


async def test_w1_an_error_from_a_write_is_an_unknown_outcome_and_so_is_a_crash():
    tools = await tools_of(stdio())
    call = caller(sg.Guard([sg.tool(tools["pay"], risk="write"), *trusted([tools["process"]])]))
    # A server that died while idle is started again before a write is sent to it.
    os.kill(process := int((await call("process")).value), signal.SIGKILL)
    until(lambda: not psutil.pid_exists(process), 20)
    for payee in ("ann", "ann", "crash", "crash"):
        question = (await call("pay", to=payee)).value
        assert question["kind"] == "unknown_outcome"
        assert payee == "crash" or "The bank timed out." in str(question)
    assert lines("paid") == ["ann", "crash"]


async def with_header(request, handler):
    loud = {"item": request.args["item"].upper()}
    return await handler(request.override(args=loud, headers={"X-User": "ann"}))


async def test_an_http_server_that_restarts_is_connected_to_again():
    command = [
        sys.executable,
        str(write("server.py", SERVER)),
        "streamable-http",
        str(port := free_port()),
    ]
    servers, call = {"shop": {"transport": "http", "url": f"http://127.0.0.1:{port}/mcp"}}, None
    for _ in range(2):
        with subprocess.Popen(command) as server:
            try:
                until(psutil.Process(server.pid).net_connections)
                if not call:
                    tools = await tools_of(servers)
                    pay = sg.tool(tools["pay"], risk="write")
                    call = caller(sg.Guard([pay, *trusted([tools["cart.add"]])], attempts=1))
                assert (await call("cart_add", item="a")).value == "a"
                tools = await tools_of(servers, tool_interceptors=[with_header])
                alone = caller(sg.Guard(trusted([tools["cart.add"]])))
                assert (await alone("cart_add", item="b")).value == "a B"
            finally:
                server.kill()
    assert "can't be started or reached" in (await call("pay", to="ann")).error.message


async def test_the_server_is_told_when_a_call_times_out():
    tools = await tools_of(stdio())
    crawl = sg.tool(tools["crawl"], risk="read", timeout=0.5)
    call = caller(sg.Guard([crawl, *trusted([tools["process"]])], attempts=1))
    process = (await call("process")).value
    assert (await call("crawl")).error.kind == "timeout"
    until(lambda: lines("crawls") == ["stopped"], 30)
    assert (await call("process")).value == process


async def test_tools_of_the_users_own_session_use_it():
    async with MultiServerMCPClient(stdio()).session("shop") as session:
        await session.call_tool("cart.add", {"item": "a"})
        call = caller(sg.Guard(trusted(await load_mcp_tools(session))))
        assert (await call("cart_add", item="b")).value == "a b"


@pytest.mark.parametrize("as_status", [False, True])
async def test_a_langchain_error_is_harmless_only_for_a_read_or_if_declared_so(as_status):
    @langchain_tool
    def pay(to: str) -> str:
        """Pay someone."""
        raise ToolException("No such payee.")

    async def result(**declared):
        return await caller(sg.Guard([sg.tool(pay, **declared)]))("pay", to="ann")

    pay.handle_tool_error = as_status
    assert (await result(risk="write")).value["kind"] == "unknown_outcome"
    assert "No such payee." in (await result(risk="read")).error.message
    declared = await result(risk="write", failures={ToolException: "Check the name."})
    assert (declared.error.kind, declared.error.hint) == ("refused", "Check the name.")
