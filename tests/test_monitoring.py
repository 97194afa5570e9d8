"""Metrics, alerts, logs and traces."""

import asyncio
import json
import logging
import os
import shutil
import subprocess
import uuid

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import scoregraph as sg
from scoregraph.app import alerts, logs, metrics
from scoregraph.core.db.database import connect
from scoregraph.testing import Reply, ScriptedModel
from tests.helpers import ROOT, calls, cli, cli_json, web_server


@pytest.fixture
async def troubled(monkeypatch, new_database):
    """A tenant with one cheap run last week, and five today: enough for each alert."""
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", new_database())
    agent = sg.react([*sg.builtin_tools(), sg.tool(lambda: "Paid.", name="pay", risk="dangerous")])
    good, bad = (calls("calculator", {"expression": each}) for each in ("1+1", "1/0"))
    dear = Reply("2", tokens=(95, 5))
    scripts = [
        ["Old."],
        [good, dear],
        [bad, dear],
        [good] * 3,
        [calls("pay", {})],
        [calls("pay", {})],
    ]
    ids = [uuid.uuid4().hex for _ in scripts]
    for run_id, script in zip(ids, scripts, strict=True):
        with ScriptedModel(*script):
            await sg.run(agent, "Go", run_id=run_id)
    await sg.cancel(ids[-1])
    await sg.query(
        "UPDATE scoregraph.runs SET updated_at = now() - interval '3 days' WHERE id = %s", ids[:1]
    )
    slow = "UPDATE scoregraph.runs SET usage = usage::jsonb || '{\"seconds\": 9}' WHERE id = %s"
    await sg.query(slow, ids[1:2])
    return await connect(sg.Settings())


def test_the_metrics_count_what_happened(troubled):
    found = cli_json("metrics")["react"]
    expected = {"tasks": 5, "completed": 2, "failed": 1, "abandoned": 1, "handed_to_a_person": 2}
    expected |= {"tool_calls": 5, "tool_failures": 1, "loops": 1, "replans": 0}
    expected |= {"tokens_per_task": (115 + 115 + 45 + 15 + 15) / 5, "usual_tokens_per_task": 15}
    assert {name: found[name] for name in expected} == expected
    assert found["latency_p50_seconds"] < found["latency_p95_seconds"] < 9
    assert "handed_to_a_person" in cli("metrics")[0]


async def test_of_many_workers_one_sends_each_alert_and_its_end(troubled):
    statuses = iter([500, *[200] * 9])
    with web_server(lambda *_: (next(statuses), {})) as (url, received):
        settings = sg.Settings(alerts={"webhook_url": url})
        for _ in range(2):
            await asyncio.gather(*(alerts.check(troubled, settings) for _ in range(3)))
        await alerts.check(troubled, sg.Settings(alerts={"webhook_url": url, "abandoned": 0.5}))
    *firing, over = (json.loads(body) for _, _, body, _ in received[1:])
    names = ["abandoned", "response_seconds", "token_rise", "tool_failures"]
    assert sorted(each["alert"] for each in firing) == names
    assert (over["alert"], over["status"]) == ("abandoned", "resolved")


async def test_the_prometheus_rules_fire_on_the_same_figures(troubled, tmp_path):
    if not (shutil.which("promtool") or os.environ.get("CI")):
        pytest.skip("promtool is not installed")
    text = metrics.exposition("default", await metrics.measure(troubled, "default", 15)).decode()
    samples = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    calm = {"scoregraph_tasks": 100, "scoregraph_tool_calls": 100}

    def case(values, firing):
        series = [{"series": name, "values": f"{values(name, value)}x3"} for name, value in samples]
        asked = {"expr": "count(ALERTS) or vector(0)", "eval_time": "2m"}
        return {
            "interval": "1m",
            "input_series": series,
            "promql_expr_test": [{**asked, "exp_samples": [{"value": firing}]}],
        }

    cases = [
        case(lambda _, value: value, 4),
        case(lambda name, _: calm.get(name.split("{")[0], 1), 0),
    ]
    rules = ROOT / "examples" / "alerts.yml"
    (tmp_path / "t.yml").write_text(json.dumps({"rule_files": [str(rules)], "tests": cases}))
    subprocess.run(["promtool", "check", "rules", rules], check=True)
    subprocess.run(["promtool", "test", "rules", "t.yml"], check=True)


async def test_a_steps_log_line_carries_its_runs_id_and_no_secret():
    class Job(sg.State):
        line: str | None = None

    def work(job):
        facts = {"msg": "Reached postgresql://me:hunter2@db/shop"}
        return {"line": logs._JsonFormatter().format(logging.makeLogRecord(facts))}

    run = await sg.run(sg.Agent("job", Job, [sg.Step(work)]), {})
    line = json.loads(run.output["line"])
    assert (line["run_id"], line["message"]) == (
        run.run_id,
        "Reached postgresql://me:***secret***@db/shop",
    )


@pytest.mark.parametrize(("on", "name"), [(False, ""), (True, ""), (True, "billing")])
def test_traces_are_sent_only_when_asked_for_and_hold_no_text(on, name, monkeypatch):
    monkeypatch.setenv("OTEL_SERVICE_NAME", name)
    script = calls("calculator", {"expression": "1/0"}), Reply("A private cause", status=400)
    with web_server(lambda *_: (200, {})) as (url, received), ScriptedModel(*script):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        monkeypatch.setenv("SCOREGRAPH_TRACES", "1" * on)
        cli("run", "react", "A private matter", code=1)
    sent = b"".join(body for _, _, body, _ in received)
    batches = ExportTraceServiceRequest.FromString(sent).resource_spans
    spans = [span for batch in batches for scope in batch.scope_spans for span in scope.spans]
    assert (
        {"run react", "step reason", "model scripted", "tool calculator"} <= {s.name for s in spans}
        if on
        else not sent
    )
    for batch in batches:
        about = {each.key: each.value.string_value for each in batch.resource.attributes}
        assert about["service.name"] == (name or "scoregraph")
    assert len({span.trace_id for span in spans}) == on and b"private" not in sent
    if on:
        spans.sort(key=lambda span: span.start_time_unix_nano)
        run, answered, tool, refused = [
            {each.key: each.value.string_value or each.value.int_value for each in span.attributes}
            | {"failed": span.status.code == span.status.STATUS_CODE_ERROR}
            for span in spans
            if not span.name.startswith("step")
        ]
        assert [each["failed"] for each in (run, answered, tool, refused)] == [1, 0, 1, 1]
        assert (run["gen_ai.operation.name"], run["gen_ai.agent.name"]) == ("invoke_agent", "react")
        assert answered["gen_ai.request.model"] == "scripted"
        assert answered["gen_ai.usage.input_tokens"] == 10
        assert (tool["gen_ai.tool.name"], tool["error.type"]) == ("calculator", "refused")
