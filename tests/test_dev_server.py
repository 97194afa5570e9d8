"""`langgraph dev` beside the service: the same scenarios must look the same on both."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import uuid
from collections import Counter
from contextlib import contextmanager, suppress
from difflib import unified_diff
from pathlib import Path

import httpx
import pytest
from langgraph_sdk import get_client, get_sync_client

from tests import serving
from tests.analysts import query
from tests.helpers import ROOT, SALES, calls, free_port, until
from tests.scenarios import APPROVE, SCENARIOS

GRAPHS = {
    name: name
    for name in ["narrow", "counter", "asker", "nested", "forked", "chatter", "reviewed", "guarded"]
}
GRAPHS |= {"clerk": "clerk_graph", "echo": "echo_graph"}
SCRIPT = []
# What differs by design, as docs/langgraph.md lists it: times, ids, and each server's own marks.
IGNORED = {"created_at", "updated_at", "state_updated_at", "timestamp", "seconds", "seen"}
IGNORED |= {"assistant_id", "config", "parent_config"}
METADATA = {"source", "step", "parents", "langgraph_node", "langgraph_step", "n", "title"}
ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{12,32}\b|call_\w+")


def model(request):
    return SCRIPT.pop(0) if SCRIPT else serving.model(request)


@pytest.fixture(scope="module")
def servers(tmp_path_factory, new_database, embeddings):
    """The service and the URL of `langgraph dev`, both on one `langgraph.json`."""
    folder, port = tmp_path_factory.mktemp("dev"), free_port()
    config = json.loads((ROOT / "langgraph.json").read_text().replace('"./', f'"{ROOT}/'))
    config["graphs"] |= {k: f"{ROOT}/tests/served_graphs.py:{v}" for k, v in GRAPHS.items()}
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload"]
    quiet = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    with (
        serving.service_in(folder, new_database(), embeddings, model) as service,
        (folder / "dev.log").open("w") as log,
    ):
        (dev := folder / "dev").mkdir()
        for place in (folder, dev):
            (place / "langgraph.json").write_text(json.dumps(config))
        server = subprocess.Popen(
            [*command, "--port", str(port), "--n-jobs-per-worker", "100"],
            cwd=dev,
            env=service.environment | quiet,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

        def is_up():
            assert server.poll() is None, (folder / "dev.log").read_text()
            with suppress(httpx.TransportError):
                return httpx.get(f"http://127.0.0.1:{port}/ok", trust_env=False).is_success

        try:
            service.wait_for(service.launch("serve", "--port", service.url.rpartition(":")[2]))
            until(is_up, 300)
            yield service, f"http://127.0.0.1:{port}"
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


@pytest.fixture(scope="module")
def seen(servers):
    """What each scenario saw on each server. They run at once, as `langgraph dev` polls slowly."""
    service, dev = servers

    async def run_all(url, folder):
        @contextmanager
        def hold():
            (file := folder / f"hold {(text := uuid.uuid4().hex)}").touch()
            yield text
            file.unlink()

        async with get_client(url=url, api_key=None) as client:
            runs = [asyncio.wait_for(run(client, hold), 200) for run in SCENARIOS.values()]
            return dict(
                zip(SCENARIOS, await asyncio.gather(*runs, return_exceptions=True), strict=True)
            )

    async def both():
        ours = run_all(f"{service.url}/langgraph", service.folder)
        return await asyncio.gather(ours, run_all(dev, service.folder / "dev"))

    return asyncio.run(both())


def comparable(value):
    """Ids are numbered as they appear, so two that are equal on one server must be on the other."""

    def kept(part):
        if isinstance(part, list | tuple):
            return [kept(item) for item in part]
        if not isinstance(part, dict):
            return part
        if part.keys() & {"statuses", "calls"}:  # under `langgraph dev`, our run has its own id
            part = {**part, "run_id": None}
        if "parents" in part:
            part = {**part, "langgraph_node": None, "langgraph_step": None}
        is_metadata = "langgraph_node" in part or "graph_id" in part or "parents" in part
        names = (
            part.keys() & METADATA if is_metadata and "name" not in part else part.keys() - IGNORED
        )
        return {name: kept(part[name]) for name in sorted(names) if part[name] is not None}

    if isinstance(value, BaseException):
        raise value
    ids = {}
    text = json.dumps(kept(value), indent=1)
    return ID.sub(lambda found: ids.setdefault(found[0], f"ID{len(ids)}"), text)


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_client_sees_the_same_on_both(seen, name):
    ours, theirs = (comparable(each[name]) for each in seen)
    assert ours == theirs, "\n".join(unified_diff(ours.splitlines(), theirs.splitlines(), n=3))


def test_each_write_was_made_once_and_a_failed_agent_is_a_failed_run(seen, servers):
    once = Counter(["pay Ann 5", "pay Bo 20", "pay Cy 20", "post Eve", "pay Flo 20"])
    for folder, saw in zip((servers[0].folder, servers[0].folder / "dev"), seen, strict=True):
        assert Counter((folder / "record").read_text().splitlines()) == once
        parts, statuses = saw["an_agents_failure"]
        assert parts[-1] == ("error", {"error": "InputError", "message": "It is too quiet."})
        assert statuses == ("error", ["error"]) and saw["an_agents_rejection"] is True
        parts = saw["an_agents_tokens"]
        streamed = {data[0]["id"] for event, data in parts if event == "messages"}
        assert streamed == {parts[-1][1]["messages"][-1]["id"]}


def test_runs_under_langgraph_dev_are_explained_and_resume_from_a_shell(servers, seen):
    service, client = servers[0], get_sync_client(url=servers[1], api_key=None)

    def call(agent, thread=None, **body):
        thread = thread or client.threads.create()["thread_id"]
        return thread, client.runs.wait(thread, agent, **body)

    SCRIPT[:] = [query("SELECT COUNT(*) FROM sales"), "There are 220."]
    _, state = call("analyst", input={"messages": [f"How many rows in {SALES}?"]})
    assert "220" in state["messages"][-1]["content"]
    assert "→ call_tools" in service.command("explain", state["trail"]["run_id"])

    SCRIPT[:] = [
        calls("pay", {"to": "Gus", "amount": 1}, "pay", {"to": "Hal", "amount": 1}),
        "Paid one.",
    ]
    thread, state = call("clerk", input={"task": "Pay both"})
    gus, hal = state["__interrupt__"][0]["value"]["approvals"]
    _, state = call("clerk", thread, command=APPROVE)
    assert "takes 2 decisions" in state["__interrupt__"][0]["value"]["problem"]
    for _ in range(2):  # the second is a late repeat
        _, state = call(
            "clerk", thread, command={"resume": {"id": gus["id"], "decision": "approve"}}
        )
        assert state["__interrupt__"][0]["value"]["approvals"] == [hal]
    assert (
        json.loads(service.command("reject", hal["id"], "--json"))["output"]["answer"]
        == "Paid one."
    )
    paid = (service.folder / "dev" / "record").read_text()
    assert (paid.count("Gus"), paid.count("Hal")) == (1, 0)

    with pytest.raises(Exception, match="task: Field required"):
        call("react", input={"text": "Hi"})
