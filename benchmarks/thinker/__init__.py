"""Goals that only imply their steps, judged on the state that they leave. Half have a fault."""

import asyncio
import copy
import json
import runpy
import sys
import uuid
from pathlib import Path
from typing import Any

import scoregraph as sg
from benchmarks.table import print_table
from benchmarks.thinker.goal import Goal, World, tools_of

HELD_OUT = Path(__file__).with_name("held_out.py")
_COLUMNS = {
    "done": "Done",
    "with_fault": "Of those with a fault",
    "wrongly_done": "Wrongly called done",
    "met_but_failed": "Met, but called failed",
    "asked": "Asked first",
    "changed_unmet": "Changed, but not met",
    "calls": "Model calls",
}


def _state(world: World) -> dict[str, Any]:
    return copy.deepcopy({name: value for name, value in vars(world).items() if name[0] != "_"})


async def attempt(name: str, goal: Goal) -> dict[str, Any]:
    world, tenant = goal.make_world(), f"benchmark {uuid.uuid4().hex}"
    before, limits = _state(world), sg.Limits(steps=250, attempts=60)  # a slow model has no limit
    run = await sg.run(getattr(sg, name)(tools_of(world), limits=limits), goal.text, tenant=tenant)
    if run.status == "waiting":
        await sg.cancel(run.run_id)
    await sg.Memory(tenant=tenant).forget(everything=True)
    answer, succeeded = (run.output or {}).get("answer") or "", run.status == "succeeded"
    met = goal.is_met(world) and all(text.lower() in answer.lower() for text in goal.says)
    if goal.reachable:
        done = met and succeeded
    else:  # `react` has no way to fail on purpose, so changing nothing is enough for it
        done = met and (run.status == "failed" or (succeeded and name == "react"))
    result = {
        "done": done,
        "with_fault": done and goal.has_fault,
        "wrongly_done": succeeded and not done,
        "met_but_failed": met and run.status == "failed" and not done,
        "asked": run.status == "waiting",
        "changed_unmet": _state(world) != before and not goal.is_met(world),
        "calls": run.usage.model_calls,
    }
    calls = [[c["tool"], c["arguments"]] for c in (run.output or {}).get("calls", ())]
    details = {"agent": name, "goal": goal.text, "answer": answer, "made": calls}
    print(json.dumps(details | result | {"waiting": run.waiting}), file=sys.stderr, flush=True)
    return result


async def _attempt_all(names: list[str], goals: list[Goal]) -> list[list[dict[str, Any]]]:
    settings = sg.Settings()
    is_local = (settings.model or settings.base_url or "local") == "local"
    slots = asyncio.Semaphore(1 if is_local else 48)

    async def in_turn(name: str, goal: Goal) -> dict[str, Any]:
        async with slots:
            return await attempt(name, goal)

    return await asyncio.gather(*(asyncio.gather(*(in_turn(n, g) for g in goals)) for n in names))


def run(data: Path | None, limit: int | None, baseline: bool = True) -> dict[str, Any]:
    goals = runpy.run_path(str(data or HELD_OUT))["GOALS"][:limit]
    names = ["thinker", "react"][: 1 + baseline]
    totals = {
        name: {key: sum(result[key] for result in results) for key in _COLUMNS}
        for name, results in zip(names, sg.blocking(_attempt_all(names, goals)), strict=True)
    }
    print_table(
        [f"Of {len(goals)} goals", *_COLUMNS.values()],
        [[name, *total.values()] for name, total in totals.items()],
    )
    ours, theirs = totals["thinker"], totals.get("react")
    return {
        "ours": ours["done"] / len(goals),
        "baseline": theirs and theirs["done"] / len(goals),
        "wrongly_done": ours["wrongly_done"] / len(goals),
        "calls_ratio": theirs and ours["calls"] / theirs["calls"],
    }
