"""Open tasks on generated data with a planted truth, beside a plain SQL agent.

A model judges each answer, without being told whose it is. It is the one named `judge` in the
settings, if there is one.
"""

import asyncio
import json
import re
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from pydantic import BaseModel

import scoregraph as sg
from benchmarks import sql_agent
from benchmarks.investigation import generating, tasks
from benchmarks.table import print_table

_JUDGE = """Judge an analyst's answer.

The question: {question}
The truth: {truth}

The answer: {answer}

All the results that the analyst saw: {results}

Reply as JSON. `states_truth` is whether the answer states the truth as its finding, all of it,
without contradicting it. `unsupported` lists each figure in the answer that no result supports. A
figure is supported if it is in the question or a result, allowing for rounding and units, or is a
column's total, or the difference, sum or ratio of two such figures. Dates are not figures."""


class Verdict(BaseModel):
    states_truth: bool
    unsupported: list[str]


class _Case(sg.State):
    prompt: str
    verdict: Verdict | None = None


async def _judge(case: _Case, context: sg.Context) -> dict[str, Verdict]:
    model = context.model_named("judge") if "judge" in context.settings.models else context.model
    return {"verdict": await model.typed(case.prompt, Verdict)}


_judging = sg.Agent("judge", _Case, [sg.Step(_judge)]).compile()


def run(data: Path | None, limit: int | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        asked = tasks.open_tasks(Path(folder))[:limit]
        results = sg.blocking(_do_all(asked, generating.planted(Path(folder))))
    figures: dict[str, Any] = {"tasks": len(results)}
    rows = []
    for side in ("ours", "baseline"):
        own = [result[side] for result in results]
        figures[side] = statistics.mean(each["states_truth"] for each in own)
        figures[f"{side}_unsupported"] = sum(len(each["unsupported"]) for each in own)
        figures[f"{side}_identifiers"] = sum(each["identifiers"] for each in own)
        figures[f"{side}_calls"] = statistics.median(each["calls"] for each in own)
        counts = [figures[f"{side}_{name}"] for name in ("unsupported", "identifiers", "calls")]
        rows.append([side, f"{figures[side]:.0%}", *counts])
    print_table(
        ["", "Truth stated", "Unsupported figures", "Identifiers sent", "Median calls"], rows
    )
    return figures


async def _do_all(asked: list[generating.Task], planted: set[str]) -> list[dict[str, Any]]:
    async def scored(task: generating.Task, side: Any) -> dict[str, Any]:
        found: sql_agent.Transcript = await side(task.files, task.question, generating.today)
        seen = [{**result, "rows": result["rows"][:100]} for result in found.results]
        prompt = _JUDGE.format(**vars(task), answer=found.answer, results=json.dumps(seen))
        verdict = (await _judging.ainvoke({"prompt": prompt}))["verdict"]
        sent = {"identifiers": identifiers_in(found.sent, planted), "calls": found.calls}
        return {**dict(verdict), **sent, "answer": found.answer}

    async def both(task: generating.Task) -> dict[str, Any]:
        sides = await asyncio.gather(scored(task, ours), scored(task, sql_agent.ask))
        result = {"id": task.id, "ours": sides[0], "baseline": sides[1]}
        print(json.dumps(result), file=sys.stderr, flush=True)
        return result

    return await asyncio.gather(*map(both, asked))


async def ours(sources: list[Path], question: str, today: Any) -> sql_agent.Transcript:
    run = await sg.ask(sources, question, today=today)
    output, calls = run.output or {}, run.usage.model_calls
    return sql_agent.Transcript(
        output.get("answer") or "", output.get("queries", []), calls, await sent_by(run)
    )


async def sent_by(run: sg.Run) -> str:
    """Every request of the run, as its audit log has them."""
    prompts = [e.data["prompt"] for e in await sg.explain(run.run_id) if e.kind == "model"]
    return json.dumps(prompts, ensure_ascii=False)


def identifiers_in(text: str, planted: set[str]) -> int:
    """Counts the values that the text has, but not as part of a longer number."""
    present = (value for value in planted if value in text)
    return sum(bool(re.search(rf"(?<![\d.]){re.escape(v)}(?!\d)", text)) for v in present)
