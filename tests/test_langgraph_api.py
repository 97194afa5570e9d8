"""What the service adds to LangGraph's API: keys, the Inbox, the log, limits and durability."""

import json
import uuid

import httpx
import pytest
from langgraph_sdk import get_sync_client
from langgraph_sdk.errors import ConflictError, PermissionDeniedError, UnprocessableEntityError

import scoregraph as sg
from scoregraph.app.service import langgraph, launch
from tests import serving
from tests.helpers import ROOT, calls, everything_stored, until, write
from tests.scenarios import APPROVE, TEXT, said

GRAPHS = ROOT / "tests" / "served_graphs.py"
SERVED = ["counter", "asker", "forked", "chatter", "reviewed", "guarded", "thrifty", "hasty"]
SERVED += ["clerk", "echo_graph", "around", "slow", "payer", "quoter", "typed"]
ORIGIN = "https://chat.example.com"


def model(request):
    if request["messages"][-1]["content"] == "Pay two":
        return calls("pay", {"to": "One", "amount": 1}, "pay", {"to": "Two", "amount": 2})
    return serving.model(request)


@pytest.fixture(scope="module")
def service(tmp_path_factory, new_database, embeddings):
    folder, prices = tmp_path_factory.mktemp("api"), json.dumps({"scripted": {"input_price": 1e6}})
    with serving.service_in(folder, new_database(), embeddings, model, MODELS=prices) as service:
        named = [part for name in SERVED for part in ("--agent", f"{GRAPHS}:{name}")]
        service.command_line = ("serve", "--port", service.url.rpartition(":")[2], *named)
        service.wait_for(service.launch(*service.command_line, "--allow-origin", ORIGIN))
        yield service


class Caller:
    """A key, with the SDK's client and a plain one."""

    def __init__(self, service, role="admin", tenant="acme", user=None):
        self.service, self.name = service, uuid.uuid4().hex[:8]
        self.headers = serving.key_for(service, self.name, tenant, role, user)
        key = self.headers["Authorization"].split()[1]
        client = get_sync_client(url=f"{service.url}/langgraph", api_key=key)
        self.runs, self.threads = client.runs, client.threads

    def send(self, method, path, **options):
        return self.service.http.request(method, path, headers=self.headers, **options)

    def start(self, assistant, **options):
        """Return the new thread, our run on it once that has stopped, and the values."""
        made, thread = [], self.threads.create()["thread_id"]
        options |= {"on_run_created": made.append, "raise_error": False}
        values = self.runs.wait(thread, assistant, **options)
        return thread, self.send("GET", f"/runs/{made[0]['run_id']}").json(), values

    def reaches(self, run_id, status="succeeded"):
        return self.service.reaches(run_id, status, self.headers)

    def log(self, run):
        return self.send("GET", f"/runs/{run['run_id']}/explain").json()


@pytest.fixture(scope="module")
def admin(service):
    return Caller(service)


def test_with_no_keys_only_a_named_origin_may_call_and_only_this_api(service):
    def status(path, origin):
        headers = {"origin": origin, "sec-fetch-site": "cross-site"}
        response = service.http.get(path, headers=headers)
        return response.status_code, response.headers.get("access-control-allow-origin")

    if not service.sql("SELECT FROM scoregraph.api_keys"):  # it is the module's first test
        assert status("/langgraph/info", ORIGIN) == (200, ORIGIN)
        assert status("/runs", ORIGIN) == (403, None)
    assert status("/langgraph/info", "https://other.example.com") in ((403, None), (401, None))
    asking = {
        "access-control-request-method": "POST",
        "access-control-request-headers": "x-api-key",
    }
    preflights = [
        service.http.options("/langgraph/threads", headers={**asking, "origin": origin}).status_code
        for origin in (ORIGIN, "https://other.example.com")
    ]
    assert preflights == [200, 400]


def test_every_route_checks_the_tenant_the_user_and_the_role(service):
    ann, bo = (Caller(service, "runner", user=name) for name in ("ann", "bo"))
    rival, viewer = Caller(service, tenant="rival"), Caller(service, "viewer", user="ann")
    approver, nobodys = Caller(service, "approver"), Caller(service, "runner")
    thread, run, _ = ann.start("asker", input={"text": "marigold"})
    ids = {"thread_id": thread, "run_id": run["run_id"], "assistant_id": "asker", "namespace": "x"}
    ids |= {"checkpoint_id": ann.threads.get_state(thread)["checkpoint_id"]}
    body = {"assistant_id": "asker", **TEXT}
    reads = ("/search", "/count", "/history", "/state/checkpoint")
    routes = [(*route.methods, route.path) for each in langgraph.ROUTERS for route in each.routes]
    assert len(routes) > 25
    for method, path in routes:
        url, options = "/langgraph" + path.format(**ids), {"json": body} if method != "GET" else {}
        assert service.http.request(method, url, **options).status_code == 401, path
        is_read = method == "GET" or path.endswith(reads)
        for other in (rival, bo, nobodys):
            response = other.send(method, url, **options)
            assert response.status_code == (404 if "{thread_id}" in path else 200), path
            assert "marigold" not in response.text and thread not in response.text, path
        for reader in (viewer, approver):
            assert reader.send(method, url, **options).status_code == (200 if is_read else 403), (
                path
            )
    assert [len(key.threads.search(ids=[thread])) for key in (ann, viewer, bo, rival)] == [
        1,
        1,
        0,
        0,
    ]
    answer = {"json": {"assistant_id": "asker", "command": {"resume": "x"}}}
    resumes = [
        k.send("POST", f"/langgraph/threads/{thread}/runs", **answer) for k in (rival, bo, viewer)
    ]
    assert [response.status_code for response in resumes] == [404, 404, 403]

    # The same name is another tenant's own, and is refused to another user.
    assert rival.runs.wait(thread, "counter", if_not_exists="create", **TEXT)["log"][0] == "first x"
    with pytest.raises(ConflictError):
        bo.runs.create(thread, "asker", if_not_exists="create", **TEXT)
    bo.threads.create(thread_id="taken", graph_id="counter")
    ann.reaches(service.start("counter", {"text": "marigold"}, ann.headers, thread="taken"))
    assert bo.send("GET", "/langgraph/threads/taken/state").status_code == 404
    posing = {"configurable": {"thread_id": thread, "checkpoint_ns": "x", "run": "x"}}
    assert bo.start("counter", config=posing, **TEXT)[2]["log"] == ["first x", "second!"]
    assert ann.reaches(run["run_id"], "waiting")["waiting"] == run["waiting"]


@pytest.mark.parametrize("assistant", ["clerk", "guarded", "reviewed"])
def test_an_approval_takes_an_approver_and_counts_once(service, assistant):
    runner, approver = Caller(service, "runner"), Caller(service, "approver")
    thread, run, values = runner.start(assistant, **said(f"Pay {assistant}"))
    (pause,) = values["__interrupt__"]
    (request,) = pause["value"]["action_requests"]
    assert (request["name"], request["args"]) == ("pay", {"to": assistant, "amount": 20})
    assert run["run_id"] in [r["run_id"] for r in approver.send("GET", "/inbox").json()["runs"]]
    for command in (APPROVE, {"goto": "tools"}, {"update": {"messages": []}}):
        with pytest.raises((PermissionDeniedError, UnprocessableEntityError)):
            runner.runs.create(thread, assistant, command=command)
    with pytest.raises(PermissionDeniedError):
        runner.threads.update_state(thread, {"messages": []})
    for wrong in ("yes", {"decisions": []}, {"decisions": [{"type": "edit"}]}):
        with pytest.raises(UnprocessableEntityError):
            approver.runs.create(thread, assistant, command={"resume": wrong})
    assert not service.recorded(f"pay {assistant}")
    approver.runs.wait(thread, assistant, command=APPROVE)
    with pytest.raises(ConflictError):
        approver.runs.create(thread, assistant, command=APPROVE)
    assert service.recorded(f"pay {assistant}") == [f"pay {assistant} 20"]
    assert [e["data"]["by"] for e in runner.log(run) if e["kind"] == "approval"] == [approver.name]


@pytest.mark.parametrize("assistant", ["clerk", "guarded", "reviewed"])
def test_two_calls_are_decided_in_one_reply_or_one_by_one_in_the_inbox(service, admin, assistant):
    def paid():
        lines = service.recorded("pay One") + service.recorded("pay Two")
        (service.folder / "record").write_text("")
        return lines

    thread, run, values = admin.start(assistant, **said("Pay two"))
    shown = [
        r["args"]["to"] for p in values["__interrupt__"] for r in p["value"]["action_requests"]
    ]
    decisions = [{"type": "approve" if to == "Two" else "reject"} for to in shown]
    admin.runs.wait(thread, assistant, command={"resume": {"decisions": decisions}})
    assert paid() == ["pay Two 2"]

    thread, run, _ = admin.start(assistant, **said("Pay two"))
    waits = {wait["arguments"]["to"]: wait["id"] for wait in run["waiting"]}
    admin.send("POST", f"/approvals/{waits['Two']}", json={"decision": "reject"})
    assert [w["id"] for w in admin.reaches(run["run_id"], "waiting")["waiting"]] == [waits["One"]]
    edit = {"decision": "approve", "edit": {"amount": 7}}
    admin.send("POST", f"/approvals/{waits['One']}", json=edit)
    admin.reaches(run["run_id"])
    assert paid() == ["pay One 7"] and admin.threads.get(thread)["status"] == "idle"


def test_a_reply_with_no_id_never_decides_a_call_that_its_sender_has_not_seen(service, admin):
    other = Caller(service)
    thread, run, _ = admin.start("payer", input={"text": "Ida Jo Kit"})
    other.threads.get_state(thread)
    admin.runs.create(thread, "payer", command=APPROVE)
    for caller in (admin, admin, other):  # at once, after the run has stopped, and a second person
        with pytest.raises(ConflictError, match="may be a repeat"):
            caller.runs.create(thread, "payer", command=APPROVE)
    other.threads.get_state(thread)
    for part in other.runs.stream(thread, "payer", command=APPROVE, stream_mode="updates"):
        if "__interrupt__" in part.data:
            assert not service.recorded("pay Kit")
            other.runs.create(thread, "payer", command=APPROVE)
    admin.reaches(run["run_id"])
    assert [len(service.recorded(f"pay {to}")) for to in ("Ida", "Jo", "Kit")] == [1, 1, 1]


def test_only_an_admin_sees_what_an_agents_output_and_plugins_hide(service, admin):
    runner, modes = Caller(service, "runner"), ["values", "updates", "debug", "tasks", "events"]
    thread = runner.threads.create()["thread_id"]
    seen = []
    for options in (said("Quote"), {"command": {"resume": "Yes"}}):
        parts = list(runner.runs.stream(thread, "quoter", stream_mode=modes, **options))
        seen += [parts, runner.runs.join(thread, parts[0].data["run_id"])]
        seen += [runner.threads.get(thread), runner.threads.get_history(thread)]
    assert "Send it?" in str(seen[0]) and "Quote" in str(seen[0])
    assert "sesame" not in str(seen) and "ann@example.com" not in str(seen)
    values = runner.threads.get_state(thread)["values"]
    assert values == parts[-1].data == seen[-3] and values["answer"] == "Write to [email]."
    assert [message["content"] for message in values["messages"]] == ["Quote", values["answer"]]
    assert admin.threads.get_state(thread)["values"]["margin"] == "sesame"


def test_a_plain_graphs_regenerate_and_edit_repeat_no_guarded_write(service, admin):
    thread, *_ = admin.start("guarded", **said("Post twice"))
    first = admin.threads.get_history(thread, limit=100)[-1]["checkpoint"]
    for options in ({}, said("Post twice")):
        values = admin.runs.wait(thread, "guarded", checkpoint=first, **options)
        assert len(values["messages"]) == 4 and "not repeated" in values["messages"][2]["content"]
    assert len(service.recorded("post twice")) == 1
    admin.runs.wait(thread, "guarded", **said("Post twice"))  # a new request
    assert len(service.recorded("post twice")) == 2


def test_a_plain_graphs_questions_are_in_the_inbox_and_a_stale_answer_is_refused(service, admin):
    thread, run, _ = admin.start("asker", **TEXT)
    (wait,) = run["waiting"]
    assert (wait["kind"], wait["question"]) == ("question", {"ask": "Who?"})
    admin.send("POST", f"/runs/{run['run_id']}/resume", json={"answer": "Ann"})
    assert admin.reaches(run["run_id"], "waiting")["waiting"][0]["question"] == "Where?"
    with pytest.raises(ConflictError):
        admin.runs.create(thread, "asker", command={"resume": {wait["id"]: "Bo"}})
    assert admin.runs.wait(thread, "asker")["__interrupt__"][0]["value"] == "Where?"
    shell = json.loads(service.command("resume", run["run_id"], "--answer", "Oslo", "--json"))
    assert shell["output"]["log"] == ["first x", "Ann", "Oslo"]
    assert admin.runs.join(thread, run["run_id"])["__interrupt__"][0]["value"] == "Where?"


def test_input_that_a_graphs_schema_or_reducer_refuses_fails_the_run_alone(admin):
    for assistant, given, words in [
        ("typed", {"euros": "many"}, "euros: Input should be a valid integer"),
        ("chatter", {"messages": [{"role": "bard", "content": "Hi"}]}, "bard"),
    ]:
        thread, run, _ = admin.start(assistant, input=given)
        assert run["status"] == "failed" and words in run["error"]
        assert admin.threads.search(ids=[thread])[0]["status"] == "error"
        assert admin.threads.get_history(thread)[-1]["metadata"]["source"] == "input"
    assert len(admin.runs.wait(thread, "chatter", **said("Hi"))["messages"]) == 2


def test_a_wait_leaves_out_a_parallel_question_that_has_been_answered(admin):
    thread, _, values = admin.start("forked", **TEXT)
    first, second = values["__interrupt__"]
    values = admin.runs.wait(thread, "forked", command={"resume": {first["id"]: "Yes"}})
    assert (values["log"], values["__interrupt__"]) == (["Yes"], [second])


def test_a_plain_graph_has_a_log_usage_and_limits(service, admin):
    _, run, _ = admin.start("guarded", **said("Post log"))
    log = [(e["kind"], e["step"]) for e in admin.log(run) if e["data"].get("status") != "running"]
    model, step = [("model", "model"), ("step", "model")], ("step", "tools")
    assert log == [*model, ("call", "graph"), ("tool", "graph"), step, *model]
    usage = run["usage"]
    assert (usage["steps"], usage["model_calls"], usage["tokens"], usage["cost"]) == (3, 2, 30, 20)
    assert "reply: It said: Posted log." in service.command("explain", run["run_id"])

    _, run, values = admin.start("thrifty", **said("Hello"))
    assert (run["error_kind"], run["usage"]["model_calls"]) == ("limit", 1)
    assert values["__error__"] == {"error": "LimitReached", "message": run["error"]}
    (service.folder / "hold hasty").touch()
    assert "time limit" in admin.start("hasty", input={"text": "hasty"})[1]["error"]
    assert admin.start("counter", config={"recursion_limit": 1}, **TEXT)[1]["error_kind"] == "limit"


def test_an_agent_as_a_node_of_a_plain_graph_asks_and_fails_in_that_run(admin):
    thread, run, _ = admin.start("around", input={"text": "ask"})
    assert admin.runs.wait(thread, "around", command={"resume": "Very."})["answer"] == "Very."
    assert "decision" in [event["kind"] for event in admin.log(run)]
    assert admin.start("around", input={"text": "fail"})[1]["error"] == "It is too quiet."


def test_an_agents_private_fields_and_what_is_unsupported_are_refused(admin):
    thread, *_ = admin.start("echo", **said("hi"))
    runs, new = f"/threads/{thread}/runs", {"assistant_id": "echo", **said("hi")}
    for path, body, status, words in [
        (runs, {**new, "input": {"text": "x", "answer": "y"}}, 422, "'answer' can't be set"),
        (runs, {**new, "input": [1]}, 422, "is an object"),
        (runs, {**new, "assistant_id": "nope"}, 404, "no such assistant"),
        (runs, {**new, "assistant_id": "clerk"}, 409, "another agent"),
        (runs, {**new, "webhook": "/done"}, 422, "`webhook` is not supported"),
        (runs, {**new, "multitask_strategy": "rollback"}, 422, "multitask_strategy"),
        (runs, {**new, "stream_mode": "all"}, 422, "stream_mode"),
        (runs, {**new, "checkpoint_id": "none"}, 404, "no such checkpoint"),
        (runs, {**new, "metadata": json.loads('{"a":' * 40 + "1" + "}" * 40)}, 422, "nested"),
        (f"/threads/{thread}/state", {"values": {"answer": 1}}, 422, "answer: Input should be"),
        (f"/threads/{thread}/copy", {}, 404, "not supported"),
        ("/threads", {"thread_id": "a/b"}, 422, "thread_id"),
        ("/threads/search", {"values": {"a": 1}}, 422, "`values` is not supported"),
        ("/runs/crons", {}, 404, "not supported"),
        ("/store/items/search", {}, 404, "not supported"),
    ]:
        response = admin.send("POST", f"/langgraph{path}", json=body)
        assert (response.status_code, words in response.text) == (status, True), response.text
    admin.threads.update_state(thread, {"answer": "Edited"})
    assert admin.threads.get(thread)["values"]["answer"] == "Edited"
    odd = admin.start("counter", input={"text": "a\x00b"}, metadata={"\x00": 1e308})[2]
    assert odd["log"][0] == "first a\ufffdb"


def test_a_message_that_is_queued_behind_a_question_replaces_it(service, admin):
    thread = admin.threads.create()["thread_id"]
    (hold := service.folder / "hold queued").touch()
    first = admin.runs.create(
        thread, "counter", input={"text": "queued"}, interrupt_after=["second"]
    )
    second = admin.runs.create(thread, "asker", **TEXT)
    third = admin.runs.create(thread, "counter", after_seconds=0.1, **TEXT)
    hold.unlink()
    assert admin.runs.join(thread, third["run_id"])["log"][-2:] == ["first x", "second!"]
    assert {admin.runs.get(thread, r["run_id"])["status"] for r in (first, second)} == {"success"}
    assert admin.reaches(second["run_id"], "cancelled")["ending"]["by"] == "scoregraph"


def test_a_disconnect_cancels_only_on_request(service, admin):
    (hold := service.folder / "hold leaving").touch()
    ids = {}
    for choice in ("continue", "cancel"):
        body = {"assistant_id": "counter", "input": {"text": "leaving"}, "on_disconnect": choice}
        options = {"json": body, "headers": admin.headers}
        with service.http.stream("POST", "/langgraph/runs/stream", **options) as response:
            next(response.iter_lines())
            ids[choice] = response.headers["content-location"].rpartition("/")[2]
    admin.reaches(ids["cancel"], "cancelled")
    hold.unlink()
    admin.reaches(ids["continue"])


def test_forgetting_a_user_erases_their_threads_options_and_streams(service):
    kim = Caller(service, tenant="forgetful", user="kim")
    thread = kim.threads.create(metadata={"title": "periwinkle"})["thread_id"]
    options = {"context": {"name": "periwinkle"}, **said("periwinkle")}
    assert "periwinkle" in str(list(kim.runs.stream(thread, "chatter", **options)))
    settings = sg.Settings(database_url=service.database_url)
    sg.blocking(
        sg.Memory(user="kim", tenant="forgetful", settings=settings).forget(everything=True)
    )
    assert "periwinkle" not in everything_stored(service.database_url)


def test_a_stream_and_its_run_outlive_the_server(service, admin):
    thread = admin.threads.create()["thread_id"]
    (hold := service.folder / "hold killed").touch()
    parts = admin.runs.stream(thread, "counter", input={"text": "killed"}, stream_mode="updates")
    metadata, first = next(parts), next(parts)
    until(lambda: admin.threads.get_state(thread)["next"] == ["second"])
    # An answer that was taken, and whose node is still at work, outlives it too.
    slow, asked, _ = admin.start("slow", input={"text": "killed"})
    admin.runs.create(slow, "slow", command={"resume": "Ann"})
    until(lambda: len(admin.log(asked)) > 2)
    service.processes[-1].kill(), service.processes[-1].wait()
    hold.unlink()
    service.wait_for(service.launch(*service.command_line))
    service.sql("UPDATE scoregraph.runs SET lease_until = now() WHERE owner IS NOT NULL")
    assert [list(part.data) for part in (first, *parts)] == [["first"], ["second"]]
    run = admin.reaches(metadata.data["run_id"])
    assert (run["output"]["log"], run["usage"]["steps"]) == (["first killed", "second!"], 2)
    assert admin.reaches(asked["run_id"])["output"]["log"] == ["Ann"]
    with pytest.raises(httpx.HTTPStatusError):  # CORS is off unless origins are named
        service.http.options("/langgraph/threads", headers={"origin": ORIGIN}).raise_for_status()


def test_a_stopping_server_breaks_a_wait_so_that_the_client_joins_again(service, admin):
    body = {"assistant_id": "counter", "after_seconds": 1000, **TEXT}
    with service.http.stream(
        "POST", "/langgraph/runs/wait", json=body, headers=admin.headers
    ) as wait:
        service.processes[-1].terminate()
        with pytest.raises(httpx.RemoteProtocolError):
            wait.read()
    assert wait.headers["location"].endswith("/join") and service.processes[-1].wait() == 0


async def test_a_project_that_cannot_be_served_says_why():
    write("graph.py", "def graph(config): ...")
    for project, words in [
        ({"graphs": {"a": "./graph.py:graph"}}, "not an Agent or a compiled graph"),
        ({"graphs": {}, "auth": {"path": "./auth.py:auth"}}, "has `auth`"),
        ({"graph": {}}, "graphs: Field required"),
    ]:
        write("langgraph.json", json.dumps(project))
        with pytest.raises(sg.InputError, match=words):
            await launch.serve("127.0.0.1", 0, [], [], work=False)
