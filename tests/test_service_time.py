"""Timers, undo and tokens, through a server and its worker."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.helpers import ROOT, until
from tests.serving import service_in


@pytest.fixture(scope="module")
def service(tmp_path_factory, new_database, embeddings):
    with service_in(tmp_path_factory.mktemp("time"), new_database(), embeddings) as service:
        file = f"{ROOT}/tests/served_booker.py"
        service.serve("--agent", f"{file}:booker", "--agent", f"{file}:watcher")
        yield service


def test_a_worker_wakes_a_sleep_and_a_deadline_and_undoes_after_a_failure_or_a_cancel(service):
    def run(id):
        return service.http.get(f"/runs/{id}").json()

    late, cancelled = service.start("booker", "1"), service.start("booker", "999")
    until(lambda: [wait["kind"] for wait in run(cancelled)["waiting"]] == ["question"])
    service.http.post(f"/runs/{cancelled}/cancel").raise_for_status()
    for id, status, seat in ((late, "failed", "seat-1"), (cancelled, "cancelled", "seat-999")):
        assert [write["undone"] for write in until(lambda id=id: run(id)["undone"])] == [True]
        assert run(id)["status"] == status
        assert service.recorded(seat) == [f"hold {seat}", f"free {seat}"]


def test_a_chat_for_later_starts_on_time_and_its_stream_has_the_tokens(service):
    at, text = datetime.now(UTC) + timedelta(seconds=2), "one two three " * 10
    given = {"messages": [{"role": "user", "content": text.strip()}]}
    run_id = service.start("react", given, at=at.isoformat())
    assert service.reaches(run_id, "waiting")["waiting"][0]["kind"] == "timer"
    until(lambda: service.http.get(f"/runs/{run_id}").json()["status"] == "succeeded")
    assert datetime.now(UTC) >= at

    # The second run of a thread waits for the first, so its stream is open before it starts.
    first = service.start("react", "Pay Ann", thread="chat")
    service.reaches(first, "waiting")
    run_id = service.start("react", given, thread="chat")
    with service.http.stream("GET", f"/runs/{run_id}/events") as response:
        lines = response.iter_lines()
        next(lines)
        service.http.post(f"/runs/{first}/cancel").raise_for_status()
        events = [json.loads(line[5:]) for line in lines if line.startswith("data:")]
    streamed = "".join(event["data"]["text"] for event in events if event["kind"] == "token")
    assert streamed == events[-1]["data"]["output"]["messages"][-1]["content"] != ""
    forged = {"agent": "react", "input": {**given, "task": "Hi"}}
    assert service.http.post("/runs", json=forged).status_code in (400, 422)


def test_the_route_keeps_an_early_signal_and_wakes_a_waiting_run(service):
    id, http = service.start("watcher", {}), service.http
    for value in ("first", "repeat"):
        sent = http.post(f"/runs/{id}/signals/deployed", json={"value": value, "key": "k"})
        assert sent.status_code == 202
    assert service.reaches(id, "waiting")["waiting"][0]["name"] == "built"
    assert id not in http.get("/inbox").text
    http.post(f"/runs/{id}/signals/built").raise_for_status()
    assert service.reaches(id)["output"]["seen"] == [True, "first"]
    assert http.post(f"/runs/{id}/signals/built").status_code == 409


def test_a_cancelled_runs_doubtful_undo_is_in_the_inbox_and_is_tried_again(service):
    service.reaches(id := service.start("watcher", {}), "waiting")
    service.http.post(f"/runs/{id}/cancel").raise_for_status()
    ((wait,),) = [
        r["waiting"] for r in service.http.get("/inbox").json()["runs"] if r["run_id"] == id
    ]
    run = service.http.post(f"/approvals/{wait['id']}", json={"decision": "again"}).json()
    assert run["undone"][0]["undone"] and id not in service.http.get("/inbox").text


def test_a_start_at_the_end_of_time_is_refused(service):
    body = {"agent": "react", "input": "Hello", "at": "9999-12-31T23:59:59-05:00"}
    assert service.http.post("/runs", json=body).status_code == 422
