"""Runs each page's examples in order, as a reader would, against a scripted model."""

import json
import os
import re
import runpy
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from typer.testing import CliRunner

import scoregraph as sg
from scoregraph import testing
from scoregraph.app.cli import app
from scoregraph.testing import ScriptedModel
from tests.analysts import is_analyst, querying
from tests.forked import Forked
from tests.helpers import ROOT, calls, free_port, lines, results, start

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
TUTORIAL = DOCS / "tutorial.md"
# What "in FILE, replace the ... with:" refers to.
PARTS = {
    "agent": r"^agent = .*\n",
    "decorator": r"^@.*\n",
    "function": r"^def {}\(.*\n(?: .*\n)+",
}


def model(request):
    last = request["messages"][-1]["content"]
    schema = request.get("response_format", {}).get("json_schema", {}).get("schema", {})
    if "Pay Ann" in last and not results(request):
        return calls("pay", {"to": "Ann", "amount": 20})
    if is_analyst(request):
        by_region = "SELECT region, SUM(revenue), SUM(units) FROM sales GROUP BY region"
        return querying("SELECT SUM(amount) FROM expenses" if "Total amount" in last else by_region)
    return {
        "Outline": {"sections": [{"title": "Regions", "questions": ["Total revenue by region"]}]},
        "Proposal": {},
        "Review": {"findings": [{"id": "1", "status": "done"}], "reached": 1, "answer": "Done."},
        "Requirement": {"requirement": "Write a note.", "criteria": ["It is short."]},
        "Judgement": {"fit": True, "reason": ""},
        "Kind": {"kind": "refund"},
        "Constraints": {"constraints": []},
        "_Opinion": {"fault": "None.", "score": 9},
    }.get(schema.get("title"), "Green tea is Mild.")


def scoregraph(*arguments):
    result = CliRunner().invoke(app, arguments, input="Hello\n", catch_exceptions=False)
    assert result.exit_code in (0, 3), (arguments, result.output)
    return result.stdout


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def with_ids(line):
    """The command, with the latest run's id for RUN, and the id that it waits on for ID."""
    last = next(iter(json.loads(scoregraph("runs", "--json"))), {})
    ids = {"RUN": last.get("run_id"), "ID": (last.get("waiting") or [{}])[0].get("id")}
    return re.sub(r"\b(RUN|ID)\b", lambda word: ids[word[0]] or word[0], line)


def name_of(page):
    return str(page.relative_to(ROOT)).removeprefix("docs/")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        headings = (
            re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE) if anchor else [""]
        )
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p) and p != TUTORIAL], ids=name_of)
def test_the_examples_run(page, monkeypatch, new_database):
    shutil.copytree(ROOT / "examples", "examples")
    Path("exports").mkdir()
    for year in (2024, 2025):
        shutil.copy("examples/sales.csv", f"exports/{year}.csv")
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", new_database())
    monkeypatch.setattr(sys, "path", [str(Path.cwd()), *sys.path])
    port = str(free_port())
    with ScriptedModel(otherwise=model), ExitStack() as servers:
        for number, (kind, block) in enumerate(blocks(page)):
            if kind == "toml":
                Path("scoregraph.toml").write_text(block)
                assert sg.Settings()
            elif kind == "python":
                named = re.match(r"# file: (\S+)", block)
                (file := Path(named[1] if named else f"example_{number}.py")).write_text(
                    block.replace("localhost:8000", f"localhost:{port}")
                )
                runpy.run_path(str(file), run_name="__main__")
            for line in re.findall(r"^(?:scoregraph|curl) .*", block, re.MULTILINE):
                line = with_ids(re.sub(r"\b8000\b", port, line))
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


def edit_file(block):
    """Write a file, or replace a part of one, as the block's first line says."""
    instruction, code = block.split("\n", 1)
    if whole := re.fullmatch(r"# file: (\S+)", instruction):
        Path(whole[1]).write_text(code)
        return
    form = r"# in (\S+), replace the (\w+) ?(\w*) with:"
    file, part, name = re.fullmatch(form, instruction).groups()
    text = Path(file).read_text()
    (old,) = re.findall(PARTS[part].format(name), text, re.MULTILINE)
    Path(file).write_text(text.replace(old, code))


def shell(line):
    """What a terminal shows for the command, which runs in a process of its own."""
    words, environment = shlex.split(with_ids(line)), dict(os.environ)
    while "=" in words[0]:
        environment.update([words.pop(0).split("=")])
    if words[0] == "scoregraph":
        (screen := Path("screen")).write_text("")
        code = Forked(words[1:], stdout=screen, stderr=screen, env=environment).wait()
        assert code in (0, 3, -signal.SIGKILL), screen.read_text()
        return screen.read_text() + ("Killed\n" if code == -signal.SIGKILL else "")
    if words[0] == "python":
        words[0] = sys.executable
    if words[0] == "pytest":
        words = [sys.executable, "-m", *words]
        environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return subprocess.run(words, env=environment, stdout=subprocess.PIPE, text=True).stdout


def stable(output):
    """The output's lines without what differs each time: ids, times, login name and padding."""
    varying = r"\b[0-9a-f]{12}\b|\d\d:\d\d:\d\d|\d+\.\d+ ?s\b|\S+(?= confirmed that)"
    return [" ".join(line.split()) for line in re.sub(varying, "*", output).splitlines()]


def test_the_tutorial_shows_real_output_and_pays_each_order_once(monkeypatch, new_database):
    monkeypatch.setenv("SCOREGRAPH_DATABASE_URL", new_database())
    paid = []
    for kind, block in blocks(TUTORIAL):
        if kind == "python":
            edit_file(block)
            continue
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            assert stable(shell(command)) == stable(shown), command
            if new := lines("payments.txt")[len(paid) :]:
                paid += [(command, payment) for payment in new]
    assert paid == [
        ("scoregraph run refunds.py:agent A1", "A1 12"),
        ("scoregraph approve ID", "A3 80"),
        ("CRASH=1 scoregraph approve ID", "A4 25"),
    ]


def test_the_reference_has_every_public_name():
    text = "".join(page.read_text("utf-8") for page in (DOCS / "reference").glob("*.md"))
    public = {f"{module.__name__}.{name}" for module in (sg, testing) for name in module.__all__}
    assert public <= set(re.findall(r"^::: (\S+)", text, re.MULTILINE))


def test_the_architecture_page_names_files_that_exist():
    text = (DOCS / "architecture.md").read_text("utf-8")
    paths = re.findall(r"`((?:app|core|graphs|tools)/[\w/.]*)`", text)
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []
