"""Runs each page's examples in order, as a reader would, against a scripted model."""

import json
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from typer.testing import CliRunner

import scoregraph as sg
from scoregraph.app.cli import app
from scoregraph.testing import ScriptedModel
from tests.helpers import ROOT, calls, free_port, results, start

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def model(request):
    last = request["messages"][-1]["content"]
    schema = request.get("response_format", {}).get("json_schema", {}).get("schema", {})
    if "Pay Ann" in last and not results(request):
        return calls("pay", {"to": "Ann", "amount": 20})
    return {
        "QueryOrLack": {
            "sql": "SELECT region, SUM(revenue), SUM(units) FROM sales GROUP BY region"
        },
        "Outline": {"sections": [{"title": "Regions", "questions": ["Total revenue by region"]}]},
        "Proposal": {"answer": "Done."},
        "Plan": {"subgoals": []},
        "Requirement": {"requirement": "Write a note.", "criteria": ["It is short."]},
        "Judgement": {"fit": True, "reason": ""},
        "Kind": {"kind": "refund"},
        "_Opinion": {"fault": "None.", "score": 9},
    }.get(schema.get("title"), "Green tea is Mild.")


def scoregraph(*arguments):
    result = CliRunner().invoke(app, arguments, input="Hello\n", catch_exceptions=False)
    assert result.exit_code in (0, 3), (arguments, result.output)
    return result.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_the_links_lead_somewhere(page, monkeypatch, new_database):
    text = page.read_text("utf-8")
    prose = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        headings = (
            re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE) if anchor else [""]
        )
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", new_database())
    monkeypatch.setattr(sys, "path", [str(Path.cwd()), *sys.path])
    port = str(free_port())
    with ScriptedModel(otherwise=model), ExitStack() as servers:
        for number, (kind, block) in enumerate(re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL)):
            if kind == "toml":
                Path("scoregraph.toml").write_text(block)
                assert sg.Settings()
            elif kind == "python":
                named = re.match(r"# file: (\S+)", block)
                (file := Path(named[1] if named else f"example_{number}.py")).write_text(block)
                runpy.run_path(str(file), run_name="__main__")
            for line in re.findall(r"^(?:scoregraph|curl) .*", block, re.MULTILINE):
                last = next(iter(json.loads(scoregraph("runs", "--json"))), {})
                ids = {"RUN": last.get("run_id"), "ID": (last.get("waiting") or [{}])[0].get("id")}
                for word, value in {**ids, "8000": port}.items():
                    line = re.sub(rf"\b{word}\b", value or word, line)
                program, *arguments = shlex.split(line, comments=True)
                if program == "curl":
                    patient = ["--fail", "--noproxy", "*", "--retry", "5", "--retry-connrefused"]
                    subprocess.run([program, *patient, *arguments], check=True)
                elif arguments[0] == "serve":
                    servers.callback((server := start(*arguments, "--port", port)).communicate)
                    servers.callback(server.terminate)
                    assert "The console is at" in server.stderr.readline()
                else:
                    scoregraph(*arguments)
