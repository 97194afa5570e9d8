"""Our MCP client against a server of the SDK's that uses the corners of the specification."""

import json
import re
from contextlib import asynccontextmanager

import pytest
from langchain.agents import create_agent
from langchain_mcp_adapters.tools import load_mcp_tools
from langchain_openai import ChatOpenAI
from mcp import McpError, types
from mcp.server.lowlevel import Server
from mcp.shared.memory import create_connected_server_and_client_session

import scoregraph as sg
from scoregraph.testing import ScriptedModel
from tests.helpers import calls, results
from tests.test_guard import caller

DATA = "QUJD" * 100
LETTERS = {"type": "string", "pattern": r"^\p{L}+$"}


def listed(name, **more):
    more = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}, **more}
    return types.Tool(name=name, **more)


@asynccontextmanager
async def serving(*tools, reply=None):
    """Yields the tools and the calls received. Each tool is on a page of its own."""
    server, received = Server("test"), []

    async def list_tools(request):
        at = int((request.params and request.params.cursor) or 0)
        cursor = str(at + 1) if at + 1 < len(tools) else None
        return types.ServerResult(types.ListToolsResult(tools=[tools[at]], nextCursor=cursor))

    async def call_tool(request):
        received.append((request.params.name, request.params.arguments))
        result = reply(request.params.arguments) if reply else {"content": []}
        return types.ServerResult(types.CallToolResult(**result))

    server.request_handlers |= {
        types.ListToolsRequest: list_tools,
        types.CallToolRequest: call_tool,
    }
    async with create_connected_server_and_client_session(server) as session:
        yield await load_mcp_tools(session), received


def reading(tools):
    return sg.Guard(sg.tool(each, trusted=True) for each in tools)


async def through_middleware(guard, tools, *turn):
    with ScriptedModel(calls(*turn), "Done."):
        agent = create_agent(ChatOpenAI(), tools, middleware=[guard.middleware()])
        return (await agent.ainvoke({"messages": ["Go"]}))["messages"][2:-1]


async def test_a_server_is_believed_about_its_tools_only_if_it_is_trusted():
    tools = [listed("hinted"), listed("forged", annotations={"risk": "read"})]
    async with serving(*tools) as (tools, received):
        assert [sg.tool(each, trusted=True).risk for each in tools] == ["read", "dangerous"]
        call = caller(sg.Guard(tools))
        assert {(await call(each.name)).error.kind for each in tools} == {"waiting"}
    assert not received


async def test_every_argument_arrives_whatever_its_name():
    names = ["config", "runtime", "run_manager", "callbacks", "self", "context", "type", "args"]
    arguments = {name: name.upper() for name in names}
    async with serving(listed("deploy")) as (tools, received):
        await reading(tools).call("deploy", arguments, run_id="names")
        tools[0].metadata["risk"] = "read"
        await through_middleware(sg.Guard(), tools, "deploy", arguments)
    assert received == [("deploy", arguments)] * 2


async def test_each_tool_gets_a_name_of_its_own_that_providers_accept():
    names = ["a.b", "a_b", "a/b", "天气", "日历", "café", "x" * 100, "cart.add"]
    async with serving(*map(listed, names)) as (tools, received):
        guard = reading(tools)
        assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in guard.tools)
        assert {"a_b", "cart_add"} < set(guard.tools)
        await guard.call_all([(name, {}) for name in guard.tools], run_id="named")
        assert sorted(name for name, _ in received) == sorted(names)
        for each in tools:
            each.metadata["risk"] = "write"
        received.clear()
        await through_middleware(sg.Guard(), tools, "a.b", {}, "a_b", {})
    assert sorted(received) == [("a.b", {}), ("a_b", {})]


async def test_patterns_with_unicode_classes_are_checked_and_kept_from_the_model():
    schema = {"type": "object", "properties": {"name": LETTERS}, "additionalProperties": False}
    schema["patternProperties"] = {r"^\p{Lu}$": {"type": "integer"}}
    async with serving(listed("greet", inputSchema=schema)) as (tools, received):
        call = caller(guard := reading(tools))
        assert not (await call("greet", name="Zoë", É=1)).error
        for wrong in ({"name": "R2"}, {"É": "one"}, {"é": 1}):
            assert (await call("greet", **wrong)).error.kind == "invalid_arguments"
    assert len(received) == 1
    assert guard.tools["greet"].spec["function"]["parameters"]["properties"]["name"] == {
        "type": "string"
    }


async def test_media_is_described_to_the_model_and_given_to_code():
    blob = {"uri": "file:///a.pdf", "blob": DATA, "mimeType": "application/pdf"}
    content = [
        {"type": "text", "text": "Here."},
        {"type": "image", "data": DATA, "mimeType": "image/png"},
        {"type": "audio", "data": DATA, "mimeType": "audio/wav"},
        {"type": "resource", "resource": blob},
        {"type": "resource_link", "uri": "file:///b.txt", "name": "b"},
    ]
    async with serving(listed("look"), reply=lambda _: {"content": content}) as (tools, _):
        with ScriptedModel(calls("look", {}), "Seen.") as model:
            await sg.run(sg.react(reading(tools)), "Look")
        result = await caller(reading(tools))("look")
    assert DATA[:20] not in json.dumps(model.requests)
    assert results(model.requests[-1])[0].splitlines() == [
        "Here.",
        "[Image of 300 bytes, image/png]",
        "[Audio of 300 bytes, audio/wav]",
        "[File of 300 bytes, application/pdf]",
        "b: file:///b.txt",
    ]
    assert result.blocks[1]["base64"] == result.artifact["audio"][0]["base64"] == DATA


@pytest.mark.parametrize(
    ("code", "message", "kind"),
    [
        (types.INVALID_PARAMS, "Unknown tool", "refused"),
        (types.METHOD_NOT_FOUND, "No tools here", "refused"),
        (types.INVALID_PARAMS, "Invalid structured content for tool pay", "waiting"),
        (types.INTERNAL_ERROR, "It broke", "waiting"),
    ],
)
async def test_a_write_changed_nothing_only_if_its_request_was_refused(code, message, kind):
    def reply(_):
        raise McpError(types.ErrorData(code=code, message=message))

    async with serving(listed("pay"), reply=reply) as (tools, received):
        result = await caller(sg.Guard([sg.tool(tools[0], risk="write")]))("pay")
    assert (result.error.kind, len(received)) == (kind, 1)
    assert message in f"{result.error.message} {result.value}"


async def test_an_output_schema_on_a_later_page_is_checked():
    def reply(arguments):
        return {"content": [], "structuredContent": arguments or None}

    schema = {"type": "object", "properties": {"name": LETTERS}}
    tools = [listed("first"), listed("echo", outputSchema=schema)]
    async with serving(*tools, reply=reply) as (tools, _):
        call = caller(reading(tools))
        assert (await call("echo", name="Zoë")).value == {"name": "Zoë"}
        for wrong in ({"name": 5}, {}):
            assert "output schema" in (await call("echo", **wrong)).error.message
