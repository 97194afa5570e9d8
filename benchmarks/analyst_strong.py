"""Closed questions with a strong model, all asked at once, beside a plain SQL agent."""

import asyncio
import json
import statistics
import sys
from datetime import date
from pathlib import Path
from typing import Any

import scoregraph
from benchmarks import answers, sql_agent
from benchmarks.data import questions, sources_of
from benchmarks.table import print_table

_TODAY = date(2026, 1, 15)  # no question depends on it
_AT_ONCE = 20


def run(data: Path | None, limit: int | None) -> dict[str, Any]:
    asked = sorted(questions(data, limit), key=sources_of)
    assert data
    results = scoregraph.blocking(_ask_all(data, asked))
    figures: dict[str, Any] = {"questions": len(results)}
    for side in ("ours", "baseline"):
        figures[side] = statistics.mean(result[side]["right"] for result in results)
        figures[f"{side}_calls"] = statistics.median(result[side]["calls"] for result in results)
    print_table(
        ["", "Right", "Median model calls"],
        [[s, f"{figures[s]:.1%}", figures[f"{s}_calls"]] for s in ("ours", "baseline")],
    )
    return figures


async def _ask_all(data: Path, asked: list[dict[str, Any]]) -> list[dict[str, Any]]:
    slots = asyncio.Semaphore(_AT_ONCE)

    async def both(question: dict[str, Any]) -> dict[str, Any]:
        sources, text = [data / name for name in sources_of(question)], question["question"]
        async with slots:
            ours, theirs = await asyncio.gather(
                scoregraph.ask(sources, text, today=_TODAY), sql_agent.ask(sources, text, _TODAY)
            )
        rows = theirs.results[-1]["rows"] if theirs.results else []
        is_right = ours.status == "succeeded" and answers.is_right(ours.output["rows"], question)
        result = {
            "id": question["id"],
            "ours": {"right": is_right, "calls": ours.usage.model_calls, "run": ours.run_id},
            "baseline": {"right": answers.is_right(rows, question), "calls": theirs.calls},
        }
        print(json.dumps({**result, "baseline_said": theirs.answer}), file=sys.stderr, flush=True)
        return result

    return await asyncio.gather(*map(both, asked))
