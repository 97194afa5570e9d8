import asyncio
import json
import sys
import time
import urllib.request
import uuid
from datetime import date

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain_core.tools import tool as langchain_tool
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_openai import ChatOpenAI
from langgraph.types import Command

import scoregraph as sg
from scoregraph import Guard, ToolError, tool
from scoregraph.testing import ScriptedModel
from scoregraph.tools.guard.call import read_call
from scoregraph.tools.shorten import shorten
from tests.helpers import calls, free_port, lines, results, web_server, write


def caller(guard):
    run_id = uuid.uuid4().hex

    async def call(name, /, **arguments):
        return await guard.call(name, arguments, run_id=run_id)

    call.run_id = run_id
    return call


async def test_a_bad_call_never_reaches_its_tool_and_comes_back_structured():
    seen = []

    def is_future(day):
        """The day is after 2030."""
        return day.year > 2030

    @tool(risk="read", preconditions=[is_future], probe=lambda json: json == "big" and "Too big.")
    def book(day: date, json: str = "", seats: int | None = None):
        seen.append((day, seats))

    call = caller(Guard([book], policy=lambda name, given, tenant: given["seats"] != 13 or "No."))
    failures = [
        await call("bok"),
        await call("book", day="soon"),
        await call("book", day="2031-01-01", extra=1),
        await call("book", day="2020-01-01"),
        await call("book", day="2031-01-01", json="big"),
        await call("book", day="2031-01-01", seats=13),
    ]
    assert [f.error.kind for f in failures] == [
        *("unknown_tool", "invalid_arguments", "invalid_arguments"),
        *("precondition", "precondition", "forbidden"),
    ]
    assert "book" in failures[0].error.hint and "after 2030" in failures[3].text
    assert not (await call("book", day="2031-01-01", seats="2")).error
    assert seen == [(date(2031, 1, 1), 2)]
    assert [event.kind for event in await sg.explain(call.run_id)].count("tool") == 7


def test_mistakes_in_a_declaration_name_the_tool():
    def pay(to: str): ...

    assert tool(pay).risk == "dangerous"
    for wrong in ({"risk": "safe"}, {"cache": 5}, {"reconcile": lambda payee: 1}, {"timeout": 0}):
        with pytest.raises(sg.WiringError, match="tool pay"):
            tool(pay, **wrong)


@pytest.mark.parametrize("client", ["httpx", "urllib"])
@pytest.mark.parametrize(
    ("risk", "status", "requests", "kind"),
    [
        ("write", 422, 1, "refused"),  # W8
        ("read", 404, 1, "refused"),
        ("read", 503, 2, None),
        ("read", 429, 2, None),
        ("write", 408, 1, "waiting"),
        ("write", 429, 1, "waiting"),
        ("write", 500, 1, "waiting"),
    ],
)
async def test_only_passing_failures_are_retried(client, risk, status, requests, kind):
    statuses = [status, 200]
    with web_server(lambda *_: (statuses.pop(0), {"why": "no name"})) as (url, received):

        @tool(risk=risk)
        def create():
            if client == "httpx":
                return httpx.post(f"{url}?key=hunter2").raise_for_status().status_code
            return urllib.request.urlopen(f"{url}?key=hunter2", b"").status

        call = caller(Guard([create]))
        result = await call("create")
        if risk == "write":
            await call("create")
    assert (len(received), result.error and result.error.kind) == (requests, kind)
    assert "hunter2" not in result.text and (kind != "refused" or "no name" in result.text)


async def test_a_write_that_says_it_was_never_sent_is_retried_and_a_secret_is_masked(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "a-very-secret-token")
    tries, port = [], free_port()

    @tool(risk="write")
    def send():
        tries.append(1)
        if len(tries) == 1:
            try:
                httpx.post(f"http://127.0.0.1:{port}")
            except httpx.ConnectError:
                raise ToolError("The shop can't be reached.", retry=True) from None
        raise ToolError("a-very-secret-token is wrong", hint="Get a new one.")

    result = await caller(Guard([send]))("send")
    assert (len(tries), result.error.message) == (2, "*** is wrong")


async def test_a_write_that_times_out_waits_and_its_late_result_is_kept():
    done = []

    @tool(risk="write", timeout=0.1, reconcile=lambda: bool(done))
    def slow():
        time.sleep(0.6)
        done.append(1)
        return "sent"

    call = caller(Guard([slow]))
    assert (await call("slow")).value["kind"] == "unknown_outcome"
    await asyncio.sleep(0.8)
    assert not (await call("slow")).error and done == [1]


async def test_an_idempotent_write_is_retried_with_one_key():
    keys = []

    @tool(risk="write", idempotent=True)
    async def charge(amount: int, idempotency_key: str):
        keys.append(idempotency_key)
        if len(keys) == 1:
            raise ConnectionResetError

    call = caller(Guard([charge]))
    assert not (await call("charge", amount=1)).error
    await call("charge", amount=2)
    assert keys[0] == keys[1] != keys[2]
    assert "idempotency_key" not in json.dumps(charge.spec)


async def test_many_callers_at_once_make_one_write_and_keep_to_a_daily_quota():
    posted = []

    @tool(risk="write", once="ever")
    async def post(text: str):
        await asyncio.sleep(0.05)
        posted.append(text)

    guard = Guard([post], daily_quota={"post": 3}, tenant=uuid.uuid4().hex)
    same = await asyncio.gather(*(caller(guard)("post", text="a") for _ in range(8)))
    assert posted == ["a"] and not any(result.error for result in same)
    others = await asyncio.gather(*(caller(guard)("post", text=str(n)) for n in range(8)))
    assert len(posted) == 3 and sum(bool(result.error) for result in others) == 6


async def test_reads_are_cached_per_tenant_until_a_write_and_rate_limited():
    reads = []

    @tool(risk="read", cache=60, per_minute=3, timeout=1, name=f"look_{uuid.uuid4().hex}")
    def look():
        reads.append(1)
        return len(reads)

    change = tool(lambda: None, name="change", risk="write")
    one, two = (caller(Guard([look, change], tenant=tenant)) for tenant in "ab")
    assert [(await call(look.name)).value for call in (one, one, two)] == [1, 1, 2]
    await one("change")
    assert [(await call(look.name)).value for call in (one, two)] == [3, 2]
    await one("change")
    assert (await one(look.name)).error.kind == "rate_limited"


JSON = st.recursive(
    st.none() | st.integers(0, 10**6) | st.text(max_size=300),
    lambda inner: st.lists(inner, max_size=30) | st.dictionaries(st.text("abc", max_size=5), inner),
)


@given(JSON, st.integers(100, 500))
def test_a_shortened_result_fits_and_says_so(value, most):
    cut = shorten(value, most)
    text = cut if isinstance(cut, str) else json.dumps(cut, ensure_ascii=False)
    assert len(text) <= most
    assert cut == value or "left out" in text


def test_a_long_result_keeps_its_structure():
    cut = shorten({"rows": [{"n": n, "text": "x" * 500} for n in range(500)], "total": 500}, 1000)
    assert cut["total"] == 500 and cut["rows"][0]["n"] == 0 and "more items" in cut["rows"][-1]


async def test_tools_of_a_real_mcp_server_are_guarded():
    server = write(
        "server.py",
        """
        from mcp.server.fastmcp import FastMCP
        from mcp.types import ToolAnnotations

        mcp = FastMCP("shop", log_level="ERROR")

        @mcp.tool(annotations=ToolAnnotations(readOnlyHint=True))
        def share(total: int, people: int) -> int:
            return total // people

        @mcp.tool()
        def wipe(name: str) -> str:
            print(name, file=open("wiped", "a"))
            return "gone"

        mcp.run()
        """,
    )
    stdio = {"transport": "stdio", "command": sys.executable, "args": [str(server)]}
    tools = await MultiServerMCPClient({"shop": stdio}).get_tools()
    call = caller(Guard(tool(each, trusted=True) for each in tools))
    assert (await call("share", total=6, people=2)).value == "3"
    assert (await call("share", total="six", people=2)).error.kind == "invalid_arguments"
    assert "by zero" in (await call("share", total=6, people=0)).error.message
    waiting = await call("wipe", name="x")
    assert not lines("wiped")
    await sg.approve(waiting.value["id"])
    assert [(await call("wipe", name="x")).value for _ in "12"] == ["gone", "gone"]
    assert lines("wiped") == ["x"]


async def test_the_guard_works_inside_create_agent():
    done = []

    @tool(risk="write")
    def note(text: str):
        """Take a note."""
        done.append(text)

    @langchain_tool
    def pay(to: str) -> str:
        """Pay someone."""
        done.append(to)
        return "paid"

    script = [calls("note", {}), calls("note", {"text": "n"}), calls("note", {"text": "n"})]
    script += [calls("pay", {"to": "ann"}), calls("pay", {"to": "bob"}), "Done."]
    with ScriptedModel(*script) as model:
        async with sg.checkpointer() as saver:
            middleware = [Guard([note]).middleware()]
            agent = create_agent(ChatOpenAI(), [pay], middleware=middleware, checkpointer=saver)

            async def go(given):
                config = {"configurable": {"thread_id": "alone"}}
                state = await agent.ainvoke(given, config, durability="sync")
                return [
                    w["id"] for p in state.get("__interrupt__", []) for w in p.value["approvals"]
                ]

            (first,) = await go({"messages": [("user", "go")]})
            yes = Command(resume={"id": first, "decision": "approve"})
            (second,) = await go(yes)
            assert await go(yes) == await go(Command(resume="approve")) == [second]  # W4
            await sg.reject(second, reason="too much")
            assert await go(None) == []
    assert done == ["n", "ann"]
    told = results(model.requests[-1])
    assert "invalid_arguments" in told[0] and "too much" in told[-1]


@pytest.mark.parametrize("idempotent", [False, True])
async def test_a_webhook_that_answers_429_gets_the_post_again_only_if_it_ignores_repeats(
    idempotent,
):
    statuses = [429, 200]
    with web_server(lambda *_: (statuses.pop(0), {})) as (url, received):

        @tool(risk="write", idempotent=idempotent)
        async def post(idempotency_key):
            return await sg.Webhook(url, "secret").post("slug", "{}", idempotency_key)

        result = await caller(Guard([post]))("post")
    expected = (2, None) if idempotent else (1, "waiting")
    assert (len(received), result.error and result.error.kind) == expected


def test_arguments_that_an_older_version_stored_without_a_password_still_send_it():
    url = "https://me:hunter2@a.example"
    call = read_call({"get": tool(lambda url: None, name="get")}, "1", "get", {"url": url})
    assert call.with_arguments({"url": "https://me@a.example"}).sent == {"url": url}
