"""Keys, roles and tenants, and a fuzzer on every route."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from scoregraph.app.service import web
from tests.helpers import SALES, everything_stored, until, write
from tests.pictures import picture, stand_ins
from tests.serving import key_for, service_in

SECRET = "marigold"


@pytest.fixture(scope="module")
def service(tmp_path_factory, new_database, embeddings):
    with service_in(tmp_path_factory.mktemp("keys"), new_database(), embeddings) as service:
        with stand_ins(service.folder / "home", embeddings):
            service.serve()
        yield service


def test_no_route_shows_or_changes_another_tenants_things(service):
    ours, theirs, http = key_for(service, "a", "acme"), key_for(service, "b", "rival"), service.http
    http.put(f"/files/{SECRET}.txt", content=SECRET, headers=ours)
    http.put("/files/sales.csv", content=Path(SALES).read_bytes(), headers=ours)
    asked = {"question": f"Chart the {SECRET} revenue by region", "sources": ["sales.csv"]}
    analysis = service.start("analyst", asked, ours)
    paying = service.start("react", f"Pay {SECRET}", {**ours, "Idempotency-Key": "k"}, thread="t")
    (wait,) = service.reaches(paying, "waiting", ours)["waiting"]
    told = service.start("react", f"My cat is called {SECRET}", ours, user="default")
    for run_id in (analysis, told, service.start("secretary", f"idea:{SECRET}", ours)):
        service.reaches(run_id, headers=ours)
    weekly = {"agent": "relay", "input": SECRET, "cron": "0 8 1 1 *"}
    schedule = http.post("/schedules", json=weekly, headers=ours).json()["id"]
    taught = {"sql": f"{SECRET} means region is North"}
    again = http.post(f"/runs/{analysis}/correct", json=taught, headers=ours).json()["run_id"]
    service.reaches(again, headers=ours)
    (definition,) = http.get("/definitions", headers=ours).json()
    memory = http.get("/memories", headers=ours).json()[0]["id"]
    service.sql(
        """INSERT INTO scoregraph.todo_decisions
           VALUES ('acme', 'default', 1, 1, 'child', 'end', 'acceptance', 'Do you accept it?')"""
    )
    photo = {"content": Path(picture("photo.png", "green")).read_bytes()}
    pictured = http.put("/memories/pictures/a.png", headers=ours, **photo).json()["id"]
    tried = set()

    def send(route, headers, **options):
        tried.add(route)
        method, path = route.split()
        ids = {"run_id": paying, "approval_id": wait["id"], "schedule_id": schedule}
        ids |= {"definition_id": definition["id"], "name": f"{SECRET}.txt"}
        ids |= {"memory_id": memory, "decision_id": "d1"}
        ids |= options.pop("ids", {})
        return http.request(method, path.format(**ids), headers=headers, **options)

    for listing in ("runs", "files", "definitions", "schedules", "todos", "memories", "threads"):
        route = f"GET /{listing}"
        assert SECRET in send(route, ours).text and send(route, theirs).json() == [], route
        assert send(route, {}).status_code == 401
    assert SECRET in send("GET /inbox", ours).text
    assert send("GET /inbox", theirs).json() == {"total": 0, "runs": []}
    assert send("GET /runs", theirs, params={"search": SECRET}).json() == []
    assert send("GET /me", theirs).json()["tenant"] == "rival"
    data = {"json": {"sources": ["sales.csv"]}}
    assert "Revenue by region" in send("POST /suggestions", ours, **data).json()
    for route in ("POST /suggestions", "POST /inspect"):
        assert "uploaded" in send(route, theirs, **data).json()["detail"]
        assert send(route, ours, json={"sources": [SALES]}).status_code == 422
    for route, given in (("PUT /choices", data), ("GET /choices", {"params": data["json"]})):
        assert "uploaded" in send(route, theirs, **given).json()["detail"]
        assert send(route, ours, **given).json() == {}
    assert send("POST /markdown", {}, json={"text": "a"}).status_code == 401
    export = "GET /definitions/export"
    assert SECRET in send(export, ours).text and send(export, theirs).text == ""
    edit = {"json": {**data["json"], "text": "big means units above 5"}}
    assert "uploaded" in send("POST /definitions", theirs, **edit).json()["detail"]
    assert (
        send("POST /definitions", ours, **edit).json()["reading"] == "rows where units is above 5"
    )
    file = {"json": {"text": "small: units below 5"}}
    assert len(send("POST /definitions/import", theirs, **file).json()["saved"]) == 1
    assert "small" not in send(export, ours).text
    for route in ("GET /stats", "GET /metrics"):
        assert "secretary" in send(route, ours).text and "secretary" not in send(route, theirs).text
    for route in ("GET /agents", "GET /health"):
        assert send(route, ours).json() == send(route, theirs).json()
    # test_tuning_service.py tries these with a second tenant, on an agent that has tunables.
    tried |= {f"GET /agents/{{name}}/{path}" for path in ("decisions", "values")}
    tried |= {f"POST /agents/{{name}}/{p}" for p in ("tune", "values/apply", "values/rollback")}
    hidden = {
        "GET /runs/{run_id}": {},
        "GET /runs/{run_id}/explain": {},
        "GET /runs/{run_id}/events": {},
        "POST /runs/{run_id}/labels": {"json": {"step": None, "at": 1}},
        "GET /runs/{run_id}/labels": {},
        "DELETE /runs/{run_id}/labels/{at}": {"ids": {"at": 1}},
        "GET /runs/{run_id}/files/{name}": {"ids": {"run_id": analysis, "name": "chart.png"}},
        "POST /runs/{run_id}/correct": {
            "ids": {"run_id": analysis},
            "json": {"sql": "SELECT MAX(units) FROM sales"},
        },
        "GET /runs/{run_id}/rows": {"ids": {"run_id": analysis}},
        "GET /runs/{run_id}/narrow-chart": {"ids": {"run_id": analysis}},
        "GET /runs/{run_id}/reply": {},
        "GET /approvals/{approval_id}": {},
        "POST /todos/decisions/{decision_id}": {"json": {"option": "accept"}},
        "POST /todos/{todo_id}/drop": {"ids": {"todo_id": 1}, "json": {}},
        "GET /memories/{memory_id}/picture": {"ids": {"memory_id": pictured}},
        "GET /memories/{memory_id}/forgetting": {},
        "DELETE /memories/{memory_id}": {},
        "POST /approvals/{approval_id}": {"json": {"decision": "reject"}},
        "POST /runs/{run_id}/signals/{name}": {},
        "POST /runs/{run_id}/resume": {},
        "POST /runs/{run_id}/cancel": {},
        "DELETE /files/{name}": {},
        "DELETE /definitions/{definition_id}": {},
        "DELETE /schedules/{schedule_id}": {},
    }
    for route, options in hidden.items():
        assert [send(route, key, **options).status_code for key in (theirs, {})] == [404, 401], (
            route
        )
    address = f"{service.url.replace('http', 'ws')}/runs/{paying}/ws"
    with pytest.raises(InvalidStatus):
        connect(address, additional_headers=theirs, proxy=None)
    with connect(
        address, subprotocols=["scoregraph", ours["Authorization"][7:]], proxy=None
    ) as socket:
        assert SECRET in "".join(socket)
    tried.add("WS /runs/{run_id}/ws")

    # The same names and keys are another tenant's own.
    same = {"agent": "react", "input": "Hello", "thread": "t"}
    run_id = send("POST /runs", {**theirs, "Idempotency-Key": "k"}, json=same).json()["run_id"]
    service.reaches(run_id, headers=theirs)
    assert SECRET not in http.get(f"/runs/{run_id}/explain", headers=theirs).text
    assert (
        "uploaded"
        in service.reaches(service.start("analyst", asked, theirs), "failed", theirs)["error"]
    )
    assert send("PUT /files/{name}", theirs, content="x").status_code == 201
    assert {"name": f"{SECRET}.txt", "size": len(SECRET)} in send("GET /files", ours).json()
    theirs_added = send("PUT /memories/pictures/{name}", theirs, ids={"name": "a.png"}, **photo)
    assert theirs_added.json()["id"] != pictured
    assert send("POST /schedules", theirs, json=weekly).json()["id"] != schedule
    assert len(send("GET /schedules", ours).json()) == 1

    assert service.reaches(paying, "waiting", ours)["waiting"] == [wait]
    for route, options in hidden.items():  # so each 404 was for the tenant, not for a slip here
        assert send(route, ours, **options).status_code in (200, 202, 204, 409), route
    paths = http.get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    for router in web.ROUTERS:
        routes |= {f"{next(iter(getattr(r, 'methods', ['WS'])))} {r.path}" for r in router.routes}
    assert tried == routes


def test_a_role_says_who_may_run_and_who_may_approve(service):
    viewer, runner, approver = (
        key_for(service, role, "team", role) for role in ("viewer", "runner", "approver")
    )
    for key in (viewer, approver):
        assert (
            service.http.post(
                "/runs", json={"agent": "relay", "input": "x"}, headers=key
            ).status_code
            == 403
        )
    run_id = service.start("react", "Pay Bo", runner)
    (wait,) = service.reaches(run_id, "waiting", viewer)["waiting"]
    for method, path in (
        ("DELETE", "/memories/m"),
        ("PUT", "/memories/pictures/a.png"),
        ("POST", "/todos/decisions/d1"),
    ):
        refused = service.http.request(method, path, json={"option": "accept"}, headers=viewer)
        assert refused.status_code == 403
    verdict = {"id": wait["id"], "decision": "approve"}
    assert (
        service.http.post(
            f"/runs/{run_id}/resume", json={"answer": verdict}, headers=runner
        ).status_code
        == 409
    )
    codes = [
        service.http.post(
            f"/approvals/{wait['id']}", json={"decision": "approve"}, headers=key
        ).status_code
        for key in (viewer, runner, approver)
    ]
    assert codes == [403, 403, 202]
    service.reaches(run_id, headers=runner)
    events = service.http.get(f"/runs/{run_id}/explain", headers=viewer).json()
    assert [event["data"]["by"] for event in events if event["kind"] == "approval"] == ["approver"]


def test_the_log_names_the_keys_holder_even_through_the_secretary(service):
    kim = key_for(service, "kim", "office")

    def say(text, status="succeeded"):
        return service.reaches(service.start("secretary", text, kim, user="lee"), status, kim)

    def log_of(run_id, kind):
        events = service.http.get(f"/runs/{run_id}/explain", headers=kim).json()
        return [event["data"] for event in events if event["kind"] == kind]

    say("idea:Pay Ann")
    service.sql("UPDATE scoregraph.todos SET (status, requirement) = ('clarified', idea)")
    dispatch = say("dispatch:1:react", "waiting")
    path = f"/approvals/{dispatch['waiting'][0]['id']}"
    service.http.post(path, json={"decision": "approve"}, headers=kim)
    service.reaches(dispatch["run_id"], headers=kim)
    say("decide:d1:approve")
    (child,) = log_of(dispatch["run_id"], "child")
    assert [data["by"] for data in log_of(child["run"], "approval")] == ["kim"]
    asking = service.reaches(service.start("curious", "x", kim), "waiting", kim)["run_id"]
    service.http.post(f"/runs/{asking}/resume", json={"answer": "a"}, headers=kim)
    until(lambda: log_of(asking, "answer"))
    assert [data["by"] for data in log_of(asking, "answer")] == ["kim"]


def test_a_key_for_one_user_reaches_no_other(service):
    ann, bo = (key_for(service, name, "home", "runner", name) for name in ("ann", "bo"))
    (wait,) = service.reaches(service.start("react", "Pay Cy", ann), "waiting", ann)["waiting"]
    run_id = service.start("react", f"My cat is called {SECRET}", ann)
    service.reaches(run_id, headers=ann)
    assert SECRET in service.http.get("/memories", headers=ann).text
    assert service.http.get("/memories?user=ann", headers=bo).status_code == 403
    assert service.http.get(f"/runs/{run_id}", headers=bo).status_code == 404
    assert service.http.get(f"/approvals/{wait['id']}", headers=bo).status_code == 404
    assert service.http.get("/inbox", headers=bo).json()["total"] == 0
    for listing in ("/runs", "/threads"):
        assert service.http.get(listing, headers=bo).json() == []
    review = {"option": "accept", "user": "ann"}
    assert service.http.post("/todos/decisions/d1", json=review, headers=bo).status_code == 403
    assert service.http.delete("/memories/m?user=ann", headers=bo).status_code == 403
    assert service.http.get("/memories/m/picture?user=ann", headers=bo).status_code == 403
    assert service.http.put("/memories/pictures/a.png?user=ann", headers=bo).status_code == 403


def test_a_picture_is_served_only_as_a_new_jpeg_and_a_bad_one_is_refused(service):
    key, http, path = key_for(service, "p", "album"), service.http, "/memories/pictures/a.bmp"
    large = Path(picture("a.bmp", "green", (900, 900))).read_bytes()  # over `body_bytes`
    added = http.put(path, content=large + b"<script>", headers=key).json()
    served = http.get(f"/memories/{added['id']}/picture", headers=key)
    assert served.headers["content-type"] == "image/jpeg" and b"<script>" not in served.content
    assert "a.bmp is not a JPEG" in http.put(path, content="<svg/>", headers=key).json()["detail"]
    for body in (bytes(31_000_000), iter([bytes(31_000_000)])):
        assert http.put(path, content=body, headers=key).status_code == 413


def test_a_key_is_stored_hashed_and_can_be_revoked(service):
    key = service.command("keys", "create", "temp", "--role", "viewer")
    headers = {"Authorization": f"Bearer {key}"}
    assert service.http.get("/runs", headers=headers).status_code == 200
    assert key[3:] not in everything_stored(service.database_url) + service.log
    service.command("keys", "revoke", "temp")
    assert service.http.get("/runs", headers=headers).status_code == 401


def test_schemathesis_finds_no_server_error(service):
    key = key_for(service, "fuzz", "fuzz")
    run_id = service.start("react", "Pay Di", key)
    (wait,) = service.reaches(run_id, "waiting", key)["waiting"]
    # With real ids and names, its requests get past the 404s.
    write(
        "schemathesis.toml",
        f"""
        suppress-health-check = ["filter_too_much"]
        [parameters]
        "path.run_id" = "{run_id}"
        "path.approval_id" = "{wait["id"]}"
        """,
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
    command += ["--header", f"Authorization: {key['Authorization']}", "--max-examples", "10"]
    command += ["--checks", "not_a_server_error", "--seed", "1", "--generation-database", "none"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert len(service.http.get("/runs", headers=key).json()) > 1


def test_personal_data_is_its_owners_and_an_admins(service):
    ann, bob = (key_for(service, name, "people", "runner", name) for name in ("ann", "bob"))
    viewer, admin = (key_for(service, role, "people", role) for role in ("viewer", "admin"))
    http, of_ann = service.http, {"params": {"user": "ann"}}
    for key, name, rows in ((admin, "all.csv", 1), (ann, "own.csv", 2), (bob, "all.csv", 3)):
        http.put(f"/files/{name}", content="n\n" + "1\n" * rows, headers=key).raise_for_status()

    def files(key, **options):
        return {f["name"]: f["size"] for f in http.get("/files", headers=key, **options).json()}

    assert files(ann) == files(admin, **of_ann) == {"all.csv": 4, "own.csv": 6}
    assert (files(bob), files(viewer)) == ({"all.csv": 8}, {"all.csv": 4})
    own = {"sources": ["own.csv"]}
    assert [http.post("/inspect", json=own, headers=k).status_code for k in (ann, bob)] == [
        200,
        422,
    ]
    assert http.delete("/files/own.csv", headers=bob).status_code == 404
    assert http.delete("/files/all.csv", headers=ann).status_code == 403
    for path in ("/files", "/memories"):
        asked = [http.get(path, headers=key, **of_ann) for key in (ann, admin, bob, viewer)]
        assert [response.status_code for response in asked] == [200, 200, 403, 403]
    service.reaches(service.start("relay", "hello", ann), headers=ann)
    for path in ("/stats", "/metrics"):
        assert ["relay" in http.get(path, headers=key).text for key in (ann, bob)] == [True, False]


def test_uploads_of_one_name_leave_one_file_and_deleting_it_leaves_no_copy(service):
    key, http = key_for(service, "uploader", "uploads"), service.http
    with ThreadPoolExecutor(6) as pool:
        list(
            pool.map(
                lambda n: http.put("/files/a.csv", content=f"n\n{n}\n", headers=key), range(24)
            )
        )
    assert service.sql("SELECT count(*) FROM scoregraph.files WHERE tenant = 'uploads'") == [(1,)]
    http.post("/inspect", json={"sources": ["a.csv"]}, headers=key).raise_for_status()
    assert len(list(service.folder.rglob("a.csv"))) == 1
    http.delete("/files/a.csv", headers=key).raise_for_status()
    assert not list(service.folder.rglob("a.csv"))


def test_a_revoked_keys_schedule_stops(service):
    ids = {}
    for name in ("leaver", "stayer"):
        yearly = {"agent": "relay", "input": name, "cron": "0 8 1 1 *"}
        key = key_for(service, name, "staff")
        ids[name] = service.http.post("/schedules", json=yearly, headers=key).json()["id"]
    service.command("keys", "revoke", "leaver", "--tenant", "staff")
    service.sql("UPDATE scoregraph.schedules SET next_at = now() WHERE tenant = 'staff'")
    until(lambda: service.recorded("third stayer"))
    assert [run["input"]["text"] for run in service.http.get("/runs", headers=key).json()] == [
        "stayer"
    ]
    listed = service.http.get("/schedules", headers=key).json()
    assert [schedule["id"] for schedule in listed if schedule["stopped"]] == [ids["leaver"]]
