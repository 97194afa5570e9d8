"""A set's gold SQL, given by a scripted strong model: is it run as written, and believed?"""

import json
import re
import sys
from datetime import date
from pathlib import Path
from typing import Any

from sqlglot import exp, parse_one

import scoregraph
from benchmarks import answers, scripted
from benchmarks.data import questions, sources_of
from benchmarks.table import print_table
from scoregraph.testing import ScriptedModel
from scoregraph.tools.data.dataset import open_dataset
from scoregraph.tools.data.profile import ReadOptions


def run(data: Path | None, limit: int | None) -> dict[str, Any]:
    asked = [question for question in questions(data, limit) if question.get("gold_sql")]
    assert data
    outcomes = [_outcome(data, question) for question in sorted(asked, key=sources_of)]
    counts = {
        name: outcomes.count(name) for name in ("as written", "doubted", "changed", "refused")
    }
    print_table(["Queries", *map(str.capitalize, counts)], [[len(outcomes), *counts.values()]])
    # The baseline is the database itself, which runs every one of them.
    return {"ours": counts["as written"] / len(outcomes), "baseline": 1.0, **counts}


def _outcome(data: Path, question: dict[str, Any]) -> str:
    sources = [str(data / name) for name in sources_of(question)]
    sql = _with_our_names(question["gold_sql"], sources)
    today = date.fromisoformat(question["today"]) if "today" in question else None
    with ScriptedModel(otherwise=scripted.querying(sql)):
        run = scoregraph.blocking(scoregraph.ask(sources, question["question"], today=today))
    output, outcome = run.output, "as written"
    if not output["sql"]:
        outcome = "refused"
    elif output["sql"] != sql.strip().rstrip(";") or not answers.is_right(output["rows"], question):
        outcome = "changed"
    elif output["uncertain"]:
        outcome = "doubted"
    if outcome != "as written":
        print(json.dumps([question["id"], outcome, output["answer"][-300:]]), file=sys.stderr)
    return outcome


def _with_our_names(sql: str, sources: list[str]) -> str:
    """A set names a file's tables and columns in its own way. A model is shown ours."""
    profile = open_dataset(sources, ReadOptions()).profile
    if profile.dialect != "duckdb":
        return sql
    ours = {c.name.replace("_", ""): c.name for t in profile.tables for c in t.columns}
    ours |= {
        re.sub(r"[\W_]", "", c.label.lower()): c.name for t in profile.tables for c in t.columns
    }
    if len(profile.tables) == 1:
        ours[Path(sources[0]).stem.replace("_", "")] = profile.tables[0].name
    query = parse_one(sql, "duckdb")
    for name in query.find_all(exp.Identifier):
        name.set("this", ours.get(name.name.replace("_", ""), name.name))
    return query.sql("duckdb")
