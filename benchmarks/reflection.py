"""Compares reflection with one shot and with plain resampling, on IFEval prompts."""

import json
import sys
from pathlib import Path
from statistics import fmean
from typing import Any

import scoregraph
from benchmarks import ifeval, plain
from benchmarks.data import questions
from benchmarks.table import print_table
from scoregraph.core.runtime import runner
from scoregraph.graphs.reflection.checks import Check, stated
from scoregraph.graphs.reflection.constraints import Constraint
from scoregraph.graphs.reflection.steps import sampling

WAYS = {
    "baseline": "One shot",
    "resampling": "Resampling, with as many calls",
    "mended": "Ours, after the first round's repair by code",
    "ours": "Ours",
}


def run(data: Path | None, limit: int | None) -> dict[str, Any]:
    results = []
    for question in questions(data, limit or 40):
        texts, calls = _write(question["prompt"])
        met = {way: ifeval.met(question, text) for way, text in texts.items()}
        results.append({"id": question["id"], "met": met, "calls": calls})
        print(json.dumps({**results[-1], "texts": texts}), file=sys.stderr, flush=True)
    prompts = {way: fmean(all(r["met"][way]) for r in results) for way in WAYS}
    single = {way: fmean(met for r in results for met in r["met"][way]) for way in WAYS}
    print_table(
        ["Way", "Prompts fully met", "Instructions met"],
        [[name, f"{prompts[way]:.1%}", f"{single[way]:.1%}"] for way, name in WAYS.items()],
    )
    return {**prompts, "prompts": len(results), "calls": fmean(r["calls"] for r in results)}


def _write(prompt: str) -> tuple[dict[str, str], int]:
    """Return each method's text, and the number of model calls.

    Our first draft is from the bare prompt, so it is also the one shot and the first sample.
    """
    run = scoregraph.blocking(scoregraph.run("reflection", prompt))
    if not run.output["drafts"]:
        raise scoregraph.ModelError(run.error)
    drafts, calls = run.output["drafts"], run.usage.model_calls
    state = scoregraph.blocking(runner.last_values(run, scoregraph.Settings()))
    checks = [stated(Constraint(**each)) for each in state["constraints"]]
    first_round = [draft for draft in drafts if draft["round"] == 1]
    return {
        "baseline": drafts[0]["text"],
        "resampling": _resample(prompt, drafts[0]["text"], calls, checks),
        "mended": max(first_round, key=lambda draft: draft["score"] or 0)["text"],
        "ours": run.output["text"],
    }, calls


def _resample(prompt: str, first: str, calls: int, checks: list[Check]) -> str:
    """Return the best sample by our own checks. It stops at one that passes: none can beat it."""
    samples = [first]

    def score(text: str) -> float:
        return fmean([check(text).score for check in checks] or [1])

    while len(samples) < calls and score(samples[-1]) < 1:
        options = {**sampling(True, checks), "temperature": 0.8, "seed": len(samples)}
        samples.append(plain.complete(prompt, **options))
    return max(samples, key=score)
