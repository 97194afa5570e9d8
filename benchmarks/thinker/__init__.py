"""Tasks whose tools fail or change midway, judged on the state that they leave."""

import sys
import uuid
from pathlib import Path
from typing import Any

import scoregraph as sg
from benchmarks.table import print_table
from benchmarks.thinker.tasks import TASKS, Task
from benchmarks.thinker.worlds import World

WAYS = {"Plan once, and follow it": 0, "Thinker": 6, "Thinker, second pass": 6}


async def attempt(task: Task, replans: int, user: str) -> dict[str, Any]:
    world = World(task.kind, task.fault)
    agent = sg.thinker(world.tools(), replans=replans)
    run = await sg.run(agent, task.goal, tenant=user)
    if run.status == "waiting":  # the tasks are clear, so a question counts as a failure
        await sg.cancel(run.run_id)
    right, output = task.is_met(world), run.output or {}
    print("right" if right else "WRONG", run.run_id, task.goal, file=sys.stderr, flush=True)
    return {
        "right": right,
        "false_claim": run.status == "succeeded" and not right,
        "steps": run.usage.steps,
        "seconds": run.usage.seconds,
        "calls": len(output.get("calls", [])),
        **{name: output.get(name, 0) for name in ("replans", "failures", "recovered")},
    }


async def _all(tasks: list[Task]) -> dict[str, list[dict[str, Any]]]:
    results: dict[str, list[dict[str, Any]]] = {way: [] for way in WAYS}
    for task in tasks:  # each task has a memory of its own, which its second pass inherits
        plain, learner = (f"benchmark {uuid.uuid4().hex}" for _ in range(2))
        for way, replans in WAYS.items():
            results[way].append(await attempt(task, replans, learner if replans else plain))
        for tenant in (plain, learner):
            await sg.Memory(tenant=tenant).forget(everything=True)
    return results


def run(data: Path | None, limit: int | None) -> dict[str, Any]:
    tasks = TASKS[:limit]
    results = sg.blocking(_all(tasks))

    def mean(way: str, name: str) -> float:
        return sum(result[name] for result in results[way]) / len(tasks)

    print_table(
        ["Way", "Done", "Wrongly said done", "Steps", "Calls", "Replans", "Failures", "Recovered"],
        [
            [
                *(way, f"{mean(way, 'right'):.1%}", f"{mean(way, 'false_claim'):.1%}"),
                *(f"{mean(way, name):.1f}" for name in ("steps", "calls", "replans", "failures")),
                f"{mean(way, 'recovered') / (mean(way, 'failures') or 1):.0%}",
            ]
            for way in WAYS
        ],
    )
    baseline, ours, again = (mean(way, "right") for way in WAYS)
    return {"ours": ours, "baseline": baseline, "second_pass": again, "tasks": len(tasks)}
