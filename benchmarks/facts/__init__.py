"""What a conversation leaves in memory: facts that are kept, dropped and replaced."""

import json
import sys
import uuid
from pathlib import Path
from typing import Any

import scoregraph as sg
from benchmarks.table import print_table
from scoregraph.graphs.common import user_facts
from scoregraph.text import sentences

HELD_OUT = Path(__file__).with_name("held_out.jsonl")


class Said(sg.State):
    text: str


async def by_model(said: Said, context: sg.Context) -> None:
    await user_facts.learn(context, said.text)


async def every_sentence(said: Said, context: sg.Context) -> None:
    for fact in sentences(said.text):
        await context.memory.add(fact)


async def is_right(way: Any, case: dict[str, Any]) -> bool:
    """Whether each message has left the current fact that it should, or none."""
    agent, user = sg.Agent("facts", Said, [sg.Step(way)]), uuid.uuid4().hex
    runs = [await sg.run(agent, s["text"], tenant="benchmark", user=user) for s in case["said"]]
    memory = sg.Memory(tenant="benchmark", user=user)
    facts = await memory.list(kinds=["fact"])
    await memory.forget(everything=True)
    left = [" ".join(fact.text for fact in facts if fact.run_id == run.run_id) for run in runs]
    right = all(
        said["keep"] in text if said["keep"] else not text
        for said, text in zip(case["said"], left, strict=True)
    )
    print("right" if right else "WRONG", way.__name__, case["said"], left, file=sys.stderr)
    return right


def run(data: Path | None, limit: int | None) -> dict[str, Any]:
    lines = (data or HELD_OUT).read_text("utf-8").splitlines()
    cases, ways = [json.loads(line) for line in lines][:limit], (by_model, every_sentence)
    results = [[sg.blocking(is_right(way, case)) for case in cases] for way in ways]

    def count(found: list[bool], kind: str) -> str:
        own = [right for right, case in zip(found, cases, strict=True) if kind in case["kind"]]
        return f"{sum(own)} of {len(own)}"

    print_table(
        ["Decided by", "Right", "Keep", "Drop", "Update"],
        [
            [name, *(count(found, kind) for kind in ("", "keep", "drop", "update"))]
            for name, found in zip(("The model", "Keeping every sentence"), results, strict=True)
        ],
    )
    ours, baseline = (sum(found) / len(cases) for found in results)
    return {"ours": ours, "baseline": baseline, "cases": len(cases)}
