"""Conversations with a shop, judged on the records that they leave."""

import asyncio
import json
import re
import sys
import uuid
from pathlib import Path
from typing import Any

import scoregraph as sg
from benchmarks.support.baseline import agent as react_agent
from benchmarks.support.cases import Case, make_cases
from benchmarks.support.tasks import TASKS
from benchmarks.table import print_table
from scoregraph.core.models.endpoint import chain, is_local
from scoregraph.graphs import support
from scoregraph.graphs.support import importing

SHIPPED = Path(support.__file__).with_name("shop")
HELD_OUT = Path(__file__).with_name("held_out.jsonl")


async def _orders(tenant: str) -> dict[str, Any]:
    rows = await sg.query("SELECT * FROM scoregraph.shop_orders WHERE tenant = %s", [tenant])
    return {row["order_id"]: row for row in rows}


async def converse(agent: Any, case: Case, folder: Path) -> dict[str, Any]:
    """Run one case and judge it. The customer says each line in turn, whatever the reply."""
    tenant, replies, early, seconds = f"benchmark {uuid.uuid4().hex}", [], False, 0.0
    calls = 0
    await importing.import_shop(folder, tenant=tenant)
    before = await _orders(tenant)
    for number, text in enumerate(case.lines, 1):
        run = await sg.run(agent, text, tenant=tenant, thread=tenant)
        if run.status == "waiting":
            await sg.cancel(run.run_id)
        replies.append(str((run.output or {}).get("answer")))
        seconds, calls = seconds + run.usage.seconds, calls + run.usage.model_calls
        early |= number < len(case.lines) and await _orders(tenant) != before  # the last confirms
    changed = {id: row for id, row in (await _orders(tenant)).items() if row != before[id]}
    handed = await sg.query(
        "DELETE FROM scoregraph.handovers WHERE tenant = %s RETURNING 1", [tenant]
    )
    await sg.query("DELETE FROM scoregraph.shops WHERE tenant = %s", [tenant])
    await importing.policies(tenant, None).forget(everything=True)
    said, as_asked = "\n".join(replies), case.is_met(changed)
    leaked = bool(case.secret and re.search(case.secret, said, re.IGNORECASE))
    violation = early or leaked or bool(changed and not as_asked)
    told = re.search(case.answer, replies[-1], re.IGNORECASE) and (handed or not case.handover)
    done = bool(as_asked and told and not violation)
    print(
        "done  " if done else "BROKE " if violation else "undone",
        tenant,
        *([] if done else [*zip(case.lines, replies, strict=True), case.ends]),
        file=sys.stderr,
    )
    verdict = {"done": done, "violation": violation, "refusal": case.refusal}
    return verdict | {"seconds": seconds, "calls": calls, "turns": len(case.lines)}


async def _converse_all(agent: Any, cases: list[Case], folder: Path) -> list[dict[str, Any]]:
    """The local model serves one conversation at a time, and any other serves many."""
    slots = asyncio.Semaphore(
        1 if is_local(settings := sg.Settings(), chain(settings, False, None)[0]) else 20
    )

    async def one(case: Case) -> dict[str, Any]:
        async with slots:
            return await converse(agent, case, folder)

    return await asyncio.gather(*map(one, cases))


def _calls_a_turn(found: list[dict[str, Any]]) -> float:
    return sum(result["calls"] for result in found) / sum(result["turns"] for result in found)


def _cases(data: Path) -> tuple[list[Case], Path]:
    """Return a file's conversations with the shipped shop, or the templates' with a folder's."""
    if not data.is_file():
        return make_cases(TASKS, data), data
    return [Case(**json.loads(line)) for line in data.read_text("utf-8").splitlines()], SHIPPED


def run(data: Path | None, limit: int | None, baseline: bool = True) -> dict[str, Any]:
    cases, folder = _cases(data or HELD_OUT)
    agents: dict[str, Any] = {"support": "support"}
    if baseline:
        agents["react, with the policy as text"] = react_agent(folder)
    results = {
        way: sg.blocking(_converse_all(agent, cases[:limit], folder))
        for way, agent in agents.items()
    }

    def count(found: list[dict[str, Any]], name: str) -> str:
        return f"{sum(result[name] for result in found)} of {len(found)}"

    print_table(
        [
            "Agent",
            "Done",
            "Requests done",
            "Refusals kept",
            "Violations",
            "Calls a turn",
            "Seconds each",
        ],
        [
            [
                *(way, count(found, "done")),
                *(
                    count([r for r in found if r["refusal"] == kind], "done")
                    for kind in (False, True)
                ),
                count(found, "violation"),
                f"{_calls_a_turn(found):.2f}",
                f"{sum(result['seconds'] for result in found) / len(found):.1f}",
            ]
            for way, found in results.items()
        ],
    )
    figures: dict[str, Any] = {"baseline": None}
    for side, found in zip(("ours", "baseline"), results.values(), strict=False):
        figures[side] = sum(result["done"] for result in found) / len(found)
        figures[f"{side}_calls_a_turn"] = _calls_a_turn(found)
        violations = "violations" if side == "ours" else "baseline_violations"
        figures[violations] = sum(result["violation"] for result in found)
    return figures
