"""Questions that each need two tables of 500: the size of the first request, and the answers.

It needs a strong model. The baseline is the same request with every table described.
"""

import asyncio
import itertools
import json
import random
import sqlite3
import tempfile
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Any
from unittest import mock

import scoregraph
from benchmarks.table import print_table
from scoregraph.graphs.analyst.investigate import briefing
from scoregraph.prompts import count_tokens
from scoregraph.testing import ScriptedModel

_AREAS = """asset audit budget campaign claim compliance contract depot device event facility fleet
    grant incident lead licence loyalty order partner policy project promotion quality shipment
    survey tax"""
_PARTS = """approvals attachments batches categories comments documents exceptions flags history
    imports limits notes rules schedules settings snapshots statuses tags templates versions"""
_FILLER = "name code status amount quantity created_on owner priority region reference score"
# Each pair is a parent with its names, and a child with a figure.
_PAIRS = [
    ("customers", "shipments", "weight_kg"),
    ("suppliers", "supplier_bills", "amount"),
    ("warehouses", "stock_counts", "units"),
    ("employees", "timesheets", "hours"),
    ("vehicles", "refuellings", "litres"),
]
# The first five use the tables' words. In the others, the model must find what is meant.
QUESTIONS = [
    ("Which customer has the most shipments?", 0, "count(*)"),
    ("Which supplier has the highest total amount of supplier bills?", 1, "sum(amount)"),
    ("Which warehouse has the most units in its stock counts altogether?", 2, "sum(units)"),
    ("Which employee has the most hours on timesheets?", 3, "sum(hours)"),
    ("Which vehicle has had the most refuellings?", 4, "count(*)"),
    ("To which client did we send the most kilos?", 0, "sum(weight_kg)"),
    ("Which vendor has invoiced us most often?", 1, "count(*)"),
    ("Which storage site had its inventory checked most often?", 2, "count(*)"),
    ("Who on the staff has logged their working time most often?", 3, "count(*)"),
    ("Which van took the most diesel?", 4, "sum(litres)"),
]


def write(path: Path, count: int) -> None:
    """Writes `count` tables, in which the ten that matter come in no special place."""
    chance = random.Random(1)
    others = [f"{area}_{part}" for part, area in itertools.product(_PARTS.split(), _AREAS.split())]
    tables: dict[str, tuple[str, list[tuple[Any, ...]]]] = {}
    for name in others[: max(count - 2 * len(_PAIRS), 0)]:
        columns = chance.sample(_FILLER.split(), 7)
        link = f"parent_id REFERENCES {chance.choice([*tables] or [name])}"
        rows = [(n, n, *(_cell(column, chance) for column in columns)) for n in range(1, 21)]
        tables[name] = ", ".join([link, *columns]), rows
    for parent, child, figure in _PAIRS:
        one = parent.removesuffix("s")
        tables[parent] = "code", [(n, f"{one[0].upper()}-{n * 37}") for n in range(1, 31)]
        often, much = chance.sample(range(1, 31), 2)
        parents = [*range(1, 31)] * 5 + [often] * 4
        tables[child] = (
            f"{one}_id REFERENCES {parent}, day, {figure}",
            [
                (
                    n,
                    own,
                    _cell("created_on", chance),
                    chance.randint(5, 9) * (1 + 3 * (own == much)),
                )
                for n, own in enumerate(chance.sample(parents, len(parents)), 1)
            ],
        )
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("BEGIN")
        for name, (columns, rows) in sorted(tables.items()):
            connection.execute(f"CREATE TABLE {name} (id INTEGER PRIMARY KEY, {columns})")
            marks = ", ".join("?" * len(rows[0]))
            connection.executemany(f"INSERT INTO {name} VALUES ({marks})", rows)
        connection.commit()


def _cell(column: str, chance: random.Random) -> Any:
    if column == "created_on":
        return f"2025-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
    is_number = column in ("amount", "quantity", "score")
    return chance.randint(1, 99) if is_number else f"{column} {chance.randint(1, 4)}"


def tokens(request: dict[str, Any]) -> int:
    """Our own estimate of a request with its tools, which is on the high side."""
    texts = [message["content"] for message in request["messages"]]
    return count_tokens("\n".join([*texts, json.dumps(request["tools"], separators=(",", ":"))]))


def run(data: Path | None, limit: int | None) -> dict[str, Any]:
    """`limit` is the number of questions."""
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "erp.sqlite"), 500)
        asked = QUESTIONS[:limit]
        sizes = [_first_request(path, question) for question, _, _ in asked]
        with mock.patch.object(briefing, "_WHOLE_SCHEMA", 10**9):
            whole = _first_request(path, asked[0][0], context=10**7)
        runs = scoregraph.blocking(_ask_all(path, [question for question, _, _ in asked]))
        right = [
            _is_right(path, run, pair, figure)
            for run, (_, pair, figure) in zip(runs, asked, strict=True)
        ]
    print_table(
        ["Question", "First request", "Model calls", "Right"],
        [
            [question, size, run.usage.model_calls, "yes" if is_right else "no"]
            for (question, _, _), size, run, is_right in zip(asked, sizes, runs, right, strict=True)
        ],
    )
    return {
        "ours": max(sizes),
        "baseline": whole,
        "unit": "tokens",
        "right": sum(right) / len(right),
    }


def _first_request(path: Path, question: str, context: int = 200_000) -> int:
    with ScriptedModel("Done.") as model:
        settings = scoregraph.Settings(models={"scripted": {"context_tokens": context}})
        scoregraph.blocking(scoregraph.ask(path, question, settings=settings))
    return tokens(model.requests[0])


async def _ask_all(path: Path, questions: list[str]) -> list[scoregraph.Run]:
    today = date(2026, 1, 15)
    return await asyncio.gather(*(scoregraph.ask(path, each, today=today) for each in questions))


def _is_right(path: Path, run: scoregraph.Run, pair: int, figure: str) -> bool:
    """Whether the first row of the answer's table has the code that comes top."""
    parent, child, _ = _PAIRS[pair]
    with closing(sqlite3.connect(path)) as connection:
        (code,) = connection.execute(
            f"SELECT code FROM {child} JOIN {parent} p ON p.id = {parent.removesuffix('s')}_id "
            f"GROUP BY 1 ORDER BY {figure} DESC"
        ).fetchone()
    return run.status == "succeeded" and any(code in row for row in run.output["rows"][:1])
