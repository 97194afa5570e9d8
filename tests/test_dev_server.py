import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from langgraph_sdk import get_sync_client

from scoregraph.testing import ScriptedModel
from tests.analysts import query
from tests.helpers import ROOT, SALES, calls, cli, cli_json, free_port, lines, until, write

PAYER = """
    from scoregraph import react, tool

    @tool(risk="dangerous")
    def pay(to: str):
        print(to, file=open("paid", "a"))

    payer = react([pay])
    graph = payer.compile()
"""


@pytest.fixture
def dev(tmp_path):
    """`langgraph dev` on our configuration. Yields the model's script, and a caller."""
    port, script = free_port(), []
    config = json.loads((ROOT / "langgraph.json").read_text().replace('"./', f'"{ROOT}/'))
    config["graphs"]["payer"] = f"{write('payer.py', PAYER)}:graph"
    write("langgraph.json", json.dumps(config))
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload"]
    quiet = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    with (
        ScriptedModel(otherwise=lambda request: script.pop(0)),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=90) as client,
        (tmp_path / "dev.log").open("w") as log,
    ):
        server = subprocess.Popen(
            [*command, "--port", str(port)],
            env=os.environ | quiet,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

        def is_up():
            assert server.poll() is None, (tmp_path / "dev.log").read_text()
            with suppress(httpx.TransportError):
                return client.get("/ok").is_success

        def call(agent, thread=None, **body):
            thread = thread or client.post("/threads", json={}).json()["thread_id"]
            reply = client.post(
                f"/threads/{thread}/runs/wait", json={"assistant_id": agent, **body}
            )
            assert "__error__" not in reply.json(), reply.text
            return thread, reply.json()

        try:
            until(is_up)
            yield script, call, get_sync_client(url=str(client.base_url), api_key=None)
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def test_runs_under_langgraph_dev_are_explained_and_resume_from_a_shell(dev):
    script, call, client = dev
    script += [query("SELECT COUNT(*) FROM sales"), "There are 220."]
    _, state = call("analyst", input={"question": "How many rows?", "sources": [SALES]})
    assert "220" in state["answer"]
    assert "→ call_tools" in cli("explain", state["trail"]["run_id"])[0]

    script.append({"kind": "refund"})
    _, state = call("triage", input={"text": "It broke"})
    run = cli_json("resume", state["trail"]["run_id"], "--answer", "$5")
    assert run["output"]["reply"] == "We will refund $5."

    script += [calls("pay", {"to": "ann"}), calls("pay", {"to": "bob"}), "Paid one."]
    thread, state = call("payer", input={"task": "Pay both"})
    (ann,) = state["__interrupt__"][0]["value"]["approvals"]
    for _ in range(2):  # the second is a late repeat
        _, state = call(
            "payer", thread, command={"resume": {"id": ann["id"], "decision": "approve"}}
        )
        (bob,) = state["__interrupt__"][0]["value"]["approvals"]
        assert bob["arguments"] == {"to": "bob"} and lines("paid") == ["ann"]
    assert cli_json("reject", bob["id"])["output"]["answer"] == "Paid one."
    chats_stream_and_bad_input_gets_its_message(script, client)


def chats_stream_and_bad_input_gets_its_message(script, client):
    """Part of the test above, as the server takes long to start."""

    def say(agent, text):
        given = {
            "messages": [{"type": "human", "id": "m1", "content": [{"type": "text", "text": text}]}]
        }
        thread = client.threads.create()["thread_id"]
        modes = ["values", "messages-tuple"]
        parts = list(client.runs.stream(thread, agent, input=given, stream_mode=modes))
        assert not [part for part in parts if part.event == "error"]
        first, *_, last = [part.data for part in parts if part.event == "values"][-1]["messages"]
        streamed = "".join(part.data[0]["content"] for part in parts if part.event == "messages")
        assert (first["id"], last["type"]) == ("m1", "ai") and streamed.endswith(last["content"])
        return last["content"]

    script[:] = ["Hello to you.", query("SELECT COUNT(*) FROM sales"), "There are 220."]
    assert say("react", "Hi") == "Hello to you."
    assert "220" in say("analyst", f"How many rows in {SALES}?")
    assert "idea" in say("secretary", "help")
    parts = client.runs.stream(client.threads.create()["thread_id"], "react", input={"text": "Hi"})
    (error,) = [part.data for part in parts if part.event == "error"]
    assert "task: Field required" in error["message"]
