"""The analyst with a small model, beside its rules alone and a baseline.

The baseline is the model alone with one plain prompt or, with `--against`, another checkout.
"""

import json
import os
import re
import sqlite3
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import scoregraph
from benchmarks import answers, asking, plain, scratch
from benchmarks.data import questions, sources_of
from benchmarks.table import print_table
from scoregraph.testing import Reply, ScriptedModel
from scoregraph.tools.data.dataset import open_dataset
from scoregraph.tools.data.engine import to_json_value
from scoregraph.tools.data.profile import ReadOptions, quoted

Question = dict[str, Any]
Outcome = tuple[answers.Rows, dict[str, Any]]
Side = Callable[[list[Path], Question], Outcome]


def run(
    data: Path | None, limit: int | None, baseline: bool = True, against: Path | None = None
) -> dict[str, Any]:
    # A source's questions go together, so that each side gets what a prompt cache can give it.
    asked = sorted(
        questions(data, limit),
        key=lambda q: (sources_of(q), q.get("conversation", ""), q.get("turn", 0)),
    )
    assert data
    sides: dict[str, list[dict[str, Any]]] = {}
    with ExitStack() as stack:
        other = stack.enter_context(_checkout(against)) if against else _plain
        for name, side in {"ours": asking.ask, "rules": rules_alone, "baseline": other}.items():
            if name != "baseline" or baseline:
                plain.complete("Hello", max_tokens=1)  # so that no side pays for loading the model
                prefix = uuid.uuid4().hex[:8]
                sides[name] = [_timed(name, side, data, {**q, "prefix": prefix}) for q in asked]
    figures = {name: figures_of(results) for name, results in sides.items()}
    print_table(
        ["", *figures],
        [
            [title, *("" if f[key] is None else f"{f[key]:{form}}" for f in figures.values())]
            for key, (title, form) in _ROWS.items()
        ],
    )
    theirs = figures.get("baseline", {})
    ratio = figures["ours"]["seconds"] / theirs["seconds"] if theirs else None
    return {
        **figures["ours"],
        "ours": figures["ours"]["right"],
        "baseline": theirs.get("right"),
        "time_ratio": ratio,
    }


_ROWS = {
    "right_when_sure": ("Answers with no warning that are right", ".1%"),
    "answers_sure": ("Answers with no warning", "d"),
    "sure": ("Single questions answered with no warning", ".1%"),
    "right": ("Single questions right", ".1%"),
    "turns_right": ("Turns of a conversation right", ".1%"),
    "offered": ("Marked answers that offer the right reading", ".1%"),
    "seconds": ("Mean seconds", ".1f"),
}


def figures_of(results: list[dict[str, Any]]) -> dict[str, Any]:
    def mean(key: str, among: list[dict[str, Any]]) -> float | None:
        return statistics.mean(result.get(key, False) for result in among) if among else None

    singles = [result for result in results if not result["turn"]]
    sure = [result for result in results if result.get("sure")]
    return {
        "questions": len(results),
        "right_when_sure": mean("right", sure),
        "answers_sure": len(sure),
        "sure": mean("sure", singles),
        "right": mean("right", singles),
        "turns_right": mean("right", [result for result in results if result["turn"]]),
        "offered": mean("offered", [result for result in results if result.get("marked")]),
        "seconds": mean("seconds", results),
    }


def _timed(name: str, side: Side, data: Path, question: Question) -> dict[str, Any]:
    began = time.perf_counter()
    rows, details = side([data / source for source in sources_of(question)], question)
    seconds = round(time.perf_counter() - began, 2)
    right = answers.is_right(rows, question) and not details.get("failed")
    offered = right or any(answers.is_right(each, question) for each in details.pop("readings", ()))
    details.pop("readings", None)
    result = {"side": name, "id": question["id"], "turn": question.get("turn"), "right": right}
    result |= {"offered": offered, "seconds": seconds, **details}
    print(json.dumps(result), file=sys.stderr, flush=True)
    return result


def rules_alone(sources: list[Path], question: Question) -> Outcome:
    """With a small model whose server refuses every request."""
    with ScriptedModel(otherwise=Reply("no model", status=400)):
        settings = scoregraph.Settings(models={"scripted": {"small": True}})
        return asking.ask(sources, question, settings)


@contextmanager
def _checkout(folder: Path) -> Iterator[Side]:
    """Yields a side that asks the code in `folder`, in a process and a database of its own."""
    with scratch.database() as url:
        variables = {
            **os.environ,
            "PYTHONPATH": str(folder / "src"),
            "SCOREGRAPH_DATABASE_URL": url,
        }
        command, pipe = [sys.executable, "-P", asking.__file__], subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=variables) as other:
            assert other.stdin and other.stdout

            def side(sources: list[Path], question: Question) -> Outcome:
                print(json.dumps([list(map(str, sources)), question]), file=other.stdin, flush=True)
                return json.loads(other.stdout.readline())

            yield side


def _plain(sources: list[Path], question: Question) -> Outcome:
    """A query that doesn't run gives no rows, and so counts as a refusal."""
    connection, schema = _as_sqlite(sources)
    today = f"Today is {question['today']}. " if "today" in question else ""
    prompt = f"{schema}\n\nWrite one SQLite query for this question. Reply with SQL only.\n"
    reply = plain.complete(prompt + today + question["question"], max_tokens=200)
    found = re.search(r"\b(SELECT|WITH)\b[^;`]*", reply)
    sql, deadline = found[0].strip() if found else "", time.monotonic() + 20
    with closing(connection):
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        try:
            return [list(row) for row in connection.execute(sql)], {"sql": sql}
        except sqlite3.Error:
            return [], {"sql": sql}


def _as_sqlite(sources: list[Path]) -> tuple[sqlite3.Connection, str]:
    """The tables as we read them, with clean numbers and dates. A lone table shows two rows."""
    dataset = open_dataset([str(source) for source in sources], ReadOptions())
    connection, lines = sqlite3.connect(":memory:"), []
    for table in dataset.profile.tables:
        names = [c.name if c.name.isidentifier() else quoted(c.name) for c in table.columns]
        name = table.name if table.name.isidentifier() else "data"
        rows = dataset.read(
            f"SELECT * FROM {quoted(table.name)}",
            lambda _, found: [list(map(to_json_value, row)) for row in found],
        )
        columns = ", ".join(quoted(column.name) for column in table.columns)
        connection.execute(f"CREATE TABLE {quoted(name)} ({columns})")
        marks = ", ".join("?" * len(names))
        connection.executemany(f"INSERT INTO {quoted(name)} VALUES ({marks})", rows)
        lines.append(f"CREATE TABLE {name} ({', '.join(names)});")
        for row in rows[:2] if len(dataset.profile.tables) == 1 else ():
            lines.append(f"-- {' | '.join(' '.join(str(cell).split())[:40] for cell in row)}")
    return connection, "\n".join(lines)
