"""`scoregraph mcp`, as the MCP SDK's client sees it."""

import asyncio
import base64
import os
import threading
import uuid
from contextlib import asynccontextmanager

import pytest
from mcp import ClientSession, McpError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.shared.memory import create_connected_server_and_client_session

import scoregraph as sg
from scoregraph.app import mcp_server
from scoregraph.core.local import progress
from scoregraph.core.local.postgres import LocalPostgres
from scoregraph.testing import ScriptedModel
from scoregraph.tools.mcp_sessions import MCPToolCallRequest, send
from tests.analysts import ends, query, told
from tests.helpers import COMMAND, SALES, cli, write

BY_REGION = "SELECT region, SUM(revenue) AS revenue FROM sales GROUP BY 1 ORDER BY 2 DESC"


@asynccontextmanager
async def in_process(*sources):
    server = mcp_server.build(list(map(str, sources)), {"tenant": uuid.uuid4().hex})
    async with create_connected_server_and_client_session(server) as session:
        yield session


async def test_a_client_asks_follows_up_and_can_read_nothing_else(monkeypatch):
    secret, noise = write("salaries.csv", "name,pay\nann,987654\n"), []
    await sg.Memory(user="default").add_document(write("notes.md", "Pay is secret."))
    write("sitecustomize.py", "import atexit, os\natexit.register(os.write, 1, b'noise\\n')\n")
    monkeypatch.setenv("PYTHONPATH", ".")

    async def on_message(message):
        noise.extend([message] * isinstance(message, Exception))

    script = [query(BY_REGION), ends("Here are the regions.")]
    script += [query(f"SELECT * FROM '{secret}'"), ends("That file can't be read.")]
    script += [query("SELECT a.order_id FROM sales a, sales b"), ends("Here they are.")]
    with ScriptedModel(*script) as model:
        arguments = [*COMMAND[1:], "mcp", SALES]
        command = StdioServerParameters(command=COMMAND[0], args=arguments, env=dict(os.environ))
        async with (
            stdio_client(command) as streams,
            ClientSession(*streams, message_handler=on_message) as session,
        ):
            await session.initialize()
            (tool,) = (await session.list_tools()).tools
            first = await session.call_tool("ask", {"question": "Revenue by region?"})
            second = await session.call_tool("ask", {"question": f"And the pay in {secret}?"})
            third = await session.call_tool("ask", {"question": "All pairs", "new_topic": True})
            for wrong in ({"question": "Pay?", "sources": [str(secret)]}, {"question": "?"}, {}):
                assert (await session.call_tool("ask", wrong)).isError
            with pytest.raises(McpError, match="no tool run_sql"):
                await session.call_tool("run_sql", {})
    assert (tool.name, tool.annotations.readOnlyHint) == ("ask", True)
    assert "sales.csv" in tool.description and not noise
    answer = first.structuredContent
    assert (answer["columns"], len(answer["rows"])) == (["region", "revenue"], 4)
    assert (answer["doubts"], first.content[0].text) == ([], "Here are the regions.")
    assert base64.b64decode(first.content[-1].data).startswith(b"\x89PNG")
    asked = [str(request["messages"]) for request in model.requests]
    assert "Revenue by region?" in asked[2] and "Revenue by region?" not in asked[4]
    assert "no table" in str(told(model.requests[3])) and "987654" not in f"{asked} {second}"
    assert "search_documents" not in str(model.requests[0]["tools"])
    assert (len(third.structuredContent["rows"]), third.structuredContent["truncated"]) == (
        500,
        True,
    )


async def test_a_first_download_is_reported_as_progress(monkeypatch, database_url):
    def install(self, notice=""):
        progress.announce("Downloading Postgres.")
        with progress.progress_bar(2000) as show:
            show(2000)
        return database_url

    async def on_progress(count, total, message):
        seen.append((count, message))

    seen = []
    monkeypatch.delenv("SCOREGRAPH_DATABASE_URL")
    monkeypatch.setattr(LocalPostgres, "start", install)
    with ScriptedModel(query("SELECT COUNT(*) FROM sales"), ends("Counted.")):
        async with in_process(SALES) as session:
            await session.call_tool("ask", {"question": "Rows?"}, progress_callback=on_progress)
    counts, messages = zip(*seen, strict=True)
    assert {"Downloading Postgres.", "2.0 kB of 2.0 kB", "Step profile"} < set(messages)
    assert list(counts) == sorted(set(counts))


async def test_the_conversation_goes_on_after_a_cancelled_question(sql):
    asked, released, slow = threading.Event(), threading.Event(), f"Slow {uuid.uuid4().hex}?"

    def hang(request):
        asked.set()
        released.wait(60)
        return "Too late."

    with ScriptedModel(hang, query("SELECT COUNT(*) FROM sales"), ends("Counted.")):
        async with in_process(SALES) as session:
            request = MCPToolCallRequest("ask", {"question": slow}, "")
            first = asyncio.create_task(send(session, request))
            await asyncio.to_thread(asked.wait, 60)
            first.cancel()
            await asyncio.wait([first])
            second = await session.call_tool("ask", {"question": "Rows?"})
            released.set()
    assert second.structuredContent["answer"] == "Counted."
    status = sql("SELECT status FROM scoregraph.runs WHERE input ->> 'question' = %s", slow)
    assert status == [("cancelled",)]


async def test_an_ambiguous_file_is_settled_with_an_option():
    days = write("days.csv", "day,amount\n01/02/2026,5\n03/04/2026,7\n05/02/2026,9\n")
    in_february = query("SELECT SUM(amount) AS amount FROM days WHERE month(day) = 2")

    def model(request):
        return ends("Added up.") if request["messages"][-1]["role"] == "tool" else in_february

    with ScriptedModel(otherwise=model):
        async with in_process(days) as session:
            question = {"question": "The amount in February?"}
            assert (await session.call_tool("ask", {**question, "option": 1})).isError
            offered = (await session.call_tool("ask", question)).content[0].text.splitlines()
            (line,) = [line for line in offered[-2:] if "day first" in line]
            settled = await session.call_tool("ask", {**question, "option": int(line[0])})
    assert (settled.structuredContent["rows"], settled.structuredContent["options"]) == ([[14]], [])


@pytest.mark.parametrize(("source", "said"), [("no.csv", "does not exist"), (SALES, "from models")])
def test_a_missing_source_or_a_private_column_stops_it_at_the_start(source, said, monkeypatch):
    monkeypatch.setenv("SCOREGRAPH_ANALYST__PRIVATE", '["region"]' * (source == SALES))
    out, err = cli("mcp", source, code=2)
    assert not out and said in err


async def test_a_column_that_the_team_has_marked_private_reaches_no_client():
    tenant = uuid.uuid4().hex
    cli("definitions", "add", SALES, "region", "--private", "--tenant", tenant)
    server = mcp_server.build([SALES], {"tenant": tenant})
    with ScriptedModel(query(BY_REGION), ends("Here are the regions.")):
        async with create_connected_server_and_client_session(server) as session:
            result = await session.call_tool("ask", {"question": "Revenue by region?"})
    assert result.isError and "marked private" in str(result) and "North" not in str(result)
