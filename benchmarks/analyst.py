"""The analyst beside one plain prompt, on Spider or WikiTableQuestions."""

import csv
import itertools
import json
import re
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import scoregraph
from benchmarks import answers, plain
from benchmarks.data import questions
from benchmarks.table import print_table

# No question on these databases was used in building the analyst.
HELD_OUT = ("pets_1", "world_1", "car_1")
Question = dict[str, Any]


def run(data: Path | None, limit: int | None) -> dict[str, Any]:
    asked = sorted(questions(data, limit), key=_source)
    assert data
    plain.complete("Hello", max_tokens=1)  # so that neither side pays for loading the model
    results = []
    # A source's questions go together, so that each side gets what a prompt cache can give it.
    for source, group in itertools.groupby(asked, _source):
        batch = list(group)
        baselines = [_timed(_plain, data / source, question) for question in batch]
        for question, baseline in zip(batch, baselines, strict=True):
            result = {"id": question["id"], "db": question.get("db_id"), "plain": baseline}
            results.append({**result, "ours": _timed(_ours, data / source, question)})
            print(json.dumps(results[-1]), file=sys.stderr, flush=True)
    parts = {"All": results}
    if held := [result for result in results if result["db"] in HELD_OUT]:
        parts |= {"Read": [r for r in results if r not in held], "Held out": held}
    figures = {name: _figures(part) for name, part in parts.items() if part}
    print_table(
        ["Questions", "Plain", "Ours", "Not marked uncertain", "Of those, right", "Seconds each"],
        [
            [
                f"{name} ({f['questions']})",
                *(f"{f[key]:.1%}" for key in ("baseline", "ours", "sure", "right_when_sure")),
                f"{f['seconds']:.1f}, plain {f['baseline_seconds']:.1f} ({f['time_ratio']:.2f}×)",
            ]
            for name, f in figures.items()
        ],
    )
    return {**figures["All"], "held_out": figures.get("Held out")}


def _figures(results: list[dict[str, Any]]) -> dict[str, float]:
    def mean(side: str, key: str) -> float:
        return sum(result[side][key] for result in results) / len(results)

    sure = [result["ours"]["right"] for result in results if result["ours"]["sure"]]
    return {
        "questions": len(results),
        "ours": mean("ours", "right"),
        "baseline": mean("plain", "right"),
        "sure": len(sure) / len(results),
        "right_when_sure": sum(sure) / max(len(sure), 1),
        "seconds": mean("ours", "seconds"),
        "baseline_seconds": mean("plain", "seconds"),
        "time_ratio": mean("ours", "seconds") / mean("plain", "seconds"),
    }


def _source(question: Question) -> str:
    return question.get("database") or question["table"]


def _timed(side: Any, source: Path, question: Question) -> dict[str, Any]:
    began = time.perf_counter()
    rows, details = side(source, question["question"])
    seconds = time.perf_counter() - began
    if "gold_rows" in question:
        right = answers.same_rows(rows, question["gold_rows"], question["ordered"])
    else:
        right = answers.same_items(rows, question["answers"], question["answers_canonical"])
    return {"right": right, "seconds": round(seconds, 2), **details}


def _ours(source: Path, question: str) -> tuple[answers.Rows, dict[str, Any]]:
    """An answer that is withheld, or a run that fails, counts as wrong."""
    run = scoregraph.blocking(scoregraph.ask(source, question))
    output = run.output if run.status == "succeeded" else {"rows": [], "sql": None}
    sure = bool(output["sql"]) and not output["uncertain"]
    return output["rows"], {"sure": sure, "sql": output["sql"], "run": run.run_id}


def _plain(source: Path, question: str) -> tuple[answers.Rows, dict[str, Any]]:
    connection, schema = _table(source) if source.suffix == ".csv" else _database(source)
    prompt = f"{schema}\n\nWrite one SQLite query for this question. Reply with SQL only.\n"
    reply = plain.complete(prompt + question, max_tokens=200)
    found = re.search(r"\b(SELECT|WITH)\b[^;`]*", reply, re.IGNORECASE)
    sql, deadline = found[0].strip() if found else "", time.monotonic() + 20
    with closing(connection):
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        try:
            return [list(row) for row in connection.execute(sql)], {"sql": sql}
        except sqlite3.Error:
            return [], {"sql": sql}


def _database(source: Path) -> tuple[sqlite3.Connection, str]:
    connection = sqlite3.connect(f"{source.absolute().as_uri()}?mode=ro", uri=True)
    tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    lines = []
    for (table,) in tables:
        columns = connection.execute("SELECT name FROM pragma_table_info(?)", (table,))
        lines.append(f"CREATE TABLE {table} ({', '.join(name for (name,) in columns)});")
    return connection, "\n".join(lines)


def _table(source: Path) -> tuple[sqlite3.Connection, str]:
    with source.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    names: list[str] = []
    for label in header:
        name = "_".join(re.findall(r"\w+", label.lower())) or "column"
        names.append(f'"{name}_{len(names)}"' if f'"{name}"' in names else f'"{name}"')
    connection = sqlite3.connect(":memory:")
    connection.execute(f"CREATE TABLE data ({', '.join(f'{name} NUMERIC' for name in names)})")
    connection.executemany(f"INSERT INTO data VALUES ({', '.join('?' * len(names))})", rows)
    sample = "\n".join(f"-- {' | '.join(' '.join(c.split())[:40] for c in r)}" for r in rows[:2])
    return connection, f"CREATE TABLE data ({', '.join(names)});\n{sample}"
