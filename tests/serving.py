"""A real server with a database of its own, and the scripted model behind it."""

import json
import os
import re
from contextlib import contextmanager

import httpx
import psycopg

import scoregraph as sg
from scoregraph.app.service import keys
from scoregraph.core.db import database
from scoregraph.testing import ScriptedModel
from tests.analysts import is_analyst, querying
from tests.forked import Forked
from tests.helpers import ROOT, calls, cli, free_port, results, until

SERVED = ROOT / "tests" / "served.py"
MARCH = {"first_day": "2026-03-01", "last_day": "2026-03-31"}


def model(request):
    schema = request.get("response_format", {}).get("json_schema", {}).get("schema", {})
    asked = [m["content"] for m in request["messages"] if m["role"] == "user"][-1]
    if is_analyst(request):
        column = "units" if "units" in asked[-60:] else "revenue"
        sql = f"SELECT region, SUM({column}) AS total FROM sales GROUP BY region ORDER BY 1"
        return querying(sql)
    if request.get("tools") and request["messages"][-1]["role"] == "user":
        if found := re.fullmatch(r"Pay (.+)", asked, re.DOTALL):
            return calls("pay", {"to": found[1], "amount": 20})
        if found := re.fullmatch(r"Post (.+)", asked, re.DOTALL):
            return calls("post", {"text": found[1]})
    if request.get("tools") and results(request):
        return f"It said: {results(request)[-1]}"
    return {
        "Outline": {
            "sections": [{"title": "Regions", "questions": ["Total revenue by region"]}],
            **(MARCH if "The report for March 2026" in json.dumps(request) else {}),
        },
        "Proposal": {
            "new_subgoals": [{"id": id, "text": asked[:200], "done_when": "Said."} for id in "12"]
        },
        "Review": {
            "findings": [{"id": id, "status": "done"} for id in "12"],
            "reached": 1,
            "answer": "Done.",
        },
        "Requirement": {"requirement": "Write a note.", "criteria": ["It is short."]},
        "Constraints": {
            "constraints": [
                {"quote": "under 4 words", "kind": "words", "compare": "fewer than", "number": 4}
            ]
        },
        "_Opinion": {"fault": "None.", "score": 9},
    }.get(schema.get("title"), f"You said: {asked[-200:]}")


class Service:
    def __init__(self, folder, url, variables):
        self.folder, self.database_url, self.processes = folder, url, []
        self.url = f"http://127.0.0.1:{free_port()}"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        self.environment = {
            **os.environ,
            "SCOREGRAPH_DATABASE_URL": url,
            "SCOREGRAPH_HOME": str(folder / "home"),
            **{f"SCOREGRAPH_{name}": str(value) for name, value in variables.items()},
        }

    def launch(self, *arguments):
        (log := self.folder / "log").touch()
        self.processes.append(Forked(arguments, cwd=self.folder, env=self.environment, stderr=log))
        return self.processes[-1]

    def serve(self, *more):
        agents = ("--agent", f"{SERVED}:relay", "--agent", f"{SERVED}:curious")
        port = self.url.rpartition(":")[2]
        return self.wait_for(
            self.launch("serve", "--port", port, *agents, "--tools", SERVED, *more)
        )

    def wait_for(self, process):
        def is_up():
            assert process.poll() is None, self.log
            try:
                return self.http.get("/health").is_success
            except httpx.TransportError:
                return False

        until(is_up)
        return process

    def command(self, *arguments):
        return cli(*arguments, cwd=self.folder, env=self.environment)[0].strip()

    def sql(self, text, *parameters):
        with psycopg.connect(self.database_url, autocommit=True) as connection:
            cursor = connection.execute(text, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def start(self, agent, input, headers=None, **more):
        response = self.http.post(
            "/runs", json={"agent": agent, "input": input, **more}, headers=headers
        )
        assert response.status_code == 202, response.text
        return response.json()["run_id"]

    def reaches(self, run_id, status="succeeded", headers=None):
        def ended():
            run = self.http.get(f"/runs/{run_id}", headers=headers).json()
            return run["status"] not in ("queued", "running") and run

        run = until(ended)
        assert run["status"] == status, run
        return run

    def recorded(self, word):
        record = self.folder / "record"
        return (
            [line for line in record.read_text().splitlines() if word in line]
            if record.exists()
            else []
        )

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def logged(self):
        return [json.loads(line) for line in self.log.splitlines() if line.startswith("{")]


def key_for(service, name, tenant, role="admin", user=None):
    async def create():
        connected = await database.connect(sg.Settings(database_url=service.database_url))
        return await keys.create(connected, keys.Caller(name, tenant, role, user))

    return {"Authorization": f"Bearer {sg.blocking(create())}"}


@contextmanager
def service_in(folder, url, embeddings, model=model, **variables):
    (folder / "home").mkdir(parents=True)
    (folder / "home" / "embeddings").symlink_to(embeddings)
    with ScriptedModel(otherwise=model):
        service = Service(folder, url, variables)
        try:
            yield service
        finally:
            service.http.close()
            for process in service.processes:
                process.kill()
                process.wait()
    assert "Traceback" not in service.log, service.log
