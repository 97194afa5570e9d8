"""Routes a share of an agent's threads to a new version, and promotes it or rolls it back."""

import hashlib
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import psycopg

from scoregraph.core.base.errors import InputError
from scoregraph.core.db.database import Database, Row, as_json

STAGES = (0.25, 0.5, 1.0)
RUNS_PER_REVIEW, RUNS_PER_STAGE = 10, 100
_SIGNIFICANCE = 0.002  # per test: a good version faces three at each of thirty reviews
_MARGIN = 1.2  # time and cost must be worse by more than this factor
_MAX_SAMPLES = 2000
_VERSION_KEYS = ("agent", "folder", "name", "model")
# Bad input is not the version's fault.
_ENDED = "status IN ('succeeded', 'failed') AND error_kind IS DISTINCT FROM 'input'"


class Sample(NamedTuple):
    failed: bool
    seconds: float
    cost: float
    tokens: float


@dataclass(frozen=True)
class CanaryState:
    status: str
    share: float
    stage_from: int
    reason: str | None = None


def judge(
    current: CanaryState, count: int, new: Sequence[Sample], old: Sequence[Sample]
) -> CanaryState:
    """Return the canary's next state. `count` is how many of the candidate's runs have ended."""
    from scoregraph.app import statistics

    if min(len(new), len(old)) < RUNS_PER_REVIEW:
        return current
    failures = [sum(sample.failed for sample in side) for side in (new, old)]
    reason = None
    if statistics.fisher_p_value(failures[0], len(new), failures[1], len(old)) < _SIGNIFICANCE:
        reason = f"{failures[0]} of {len(new)} runs failed, against {failures[1]} of {len(old)}."
    priced = all(any(sample.cost for sample in side) for side in (new, old))
    for measure in ("seconds", "cost" if priced else "tokens"):
        ours, theirs = ([getattr(s, measure) for s in side if not s.failed] for side in (new, old))
        allowed = [value * _MARGIN for value in theirs]
        if (
            not reason
            and ours
            and theirs
            and statistics.mann_whitney_p_value(ours, allowed) < _SIGNIFICANCE
        ):
            means = sum(ours) / len(ours), sum(theirs) / len(theirs)
            reason = f"Its {measure} came to {means[0]:.4g} a run, against {means[1]:.4g}."
    if reason:
        return CanaryState("rolled back", 0, current.stage_from, reason)
    if count - current.stage_from < RUNS_PER_STAGE:
        return current
    share = next(stage for stage in STAGES if stage > current.share)
    return CanaryState("promoted" if share == 1 else "running", share, count)


def key_of(origin: dict[str, Any]) -> str:
    return json.dumps([origin.get("agent"), origin.get("folder")])


def key_of_values(tenant: str, agent: str) -> str:
    return json.dumps([agent, None, tenant])


async def tries_code(database: Database, agent: str) -> bool:
    """Whether the agent has a canary of new code, which leaves no threads for one of values."""
    query = """SELECT 1 FROM scoregraph.canaries
               WHERE status IN ('running', 'promoted') AND candidate ->> 'name' = %s"""
    return bool(await database.fetch(query, (agent,)))


async def start(
    database: Database, stable: dict[str, Any], candidate: dict[str, Any], share: float
) -> None:
    try:
        await database.fetch(
            "INSERT INTO scoregraph.canaries (stable, candidate, share) VALUES (%s, %s, %s)",
            (key_of(stable), as_json(candidate), share),
        )
    except psycopg.errors.UniqueViolation:
        raise InputError("This agent has a canary. End it with `scoregraph canary stop`.") from None


async def stop(database: Database, stable: dict[str, Any]) -> None:
    if not await database.fetch(
        """UPDATE scoregraph.canaries SET status = 'stopped', share = 0
           WHERE stable = %s AND status IN ('running', 'promoted') RETURNING 1""",
        (key_of(stable),),
    ):
        raise InputError(
            "This agent has no canary of new code. "
            "For one of tuned values, use `scoregraph values rollback`."
        )


async def route(
    database: Database,
    origin: dict[str, Any],
    thread: str,
    tenant: str = "default",
    agent: str = "",
    is_named: bool = True,
) -> dict[str, Any]:
    """Return the origin for a new run of this thread: the stable version's or the candidate's.

    Only an agent that was run by its name can be replaced by other code. Any can get other values.
    """
    rows = await database.fetch(
        """SELECT c.*, last.* FROM scoregraph.canaries c LEFT JOIN (
               SELECT true AS has_begun, canary AS arm FROM scoregraph.runs WHERE thread = %s
               ORDER BY number DESC LIMIT 1) last ON true
           WHERE stable IN (%s, %s) AND status IN ('running', 'promoted')
           ORDER BY tuning NULLS FIRST""",
        (thread, key_of(origin) if is_named else None, key_of_values(tenant, agent)),
    )
    if not rows or not (share := await _review(database, row := rows[0])):
        return origin
    id = row["id"]
    if row["has_begun"] and row["arm"] not in (id, -id):
        return origin  # the thread predates the canary, so it is no fair comparison
    draw = int.from_bytes(hashlib.sha256(f"{id} {thread}".encode()).digest()[:6]) / 2**48
    if row["arm"] == -id or (not row["arm"] and draw >= share):
        return {**origin, "canary": -id}
    if row["tuning"]:  # the run gets its values by the canary's id
        return {**origin, "canary": id}
    kept = {key: value for key, value in origin.items() if key not in _VERSION_KEYS}
    return {**kept, **row["candidate"], "canary": id}


async def review_all(database: Database) -> None:
    for row in await database.fetch("SELECT * FROM scoregraph.canaries WHERE status = 'running'"):
        await _review(database, row)


async def _review(database: Database, row: Row) -> float:
    """Judge the canary again if enough new runs have ended. Return the candidate's share."""
    if row["status"] != "running":
        return float(row["share"])
    counting = f"SELECT count(*) FROM scoregraph.runs WHERE canary = %s AND {_ENDED}"
    count = (await database.fetch(counting, (row["id"],)))[0]["count"]
    if count < row["looked"] + RUNS_PER_REVIEW:
        return float(row["share"])
    new, old = [await _samples(database, arm) for arm in (row["id"], -row["id"])]
    judged = judge(CanaryState(row["status"], row["share"], row["stage_from"]), count, new, old)
    updated = await database.fetch(
        """UPDATE scoregraph.canaries SET (status, share, stage_from, reason, looked)
               = (%s, %s, %s, %s, %s)
           WHERE id = %s AND looked = %s AND status = 'running' RETURNING 1""",
        (
            "applied" if row["tuning"] and judged.status == "promoted" else judged.status,
            judged.share,
            judged.stage_from,
            judged.reason,
            count,
            row["id"],
            row["looked"],
        ),
    )
    if updated and judged.reason:
        logging.getLogger("scoregraph").warning(
            "Canary %s is rolled back. %s", row["id"], judged.reason
        )
    return judged.share


async def _samples(database: Database, arm: int) -> list[Sample]:
    rows = await database.fetch(
        f"""SELECT status, usage FROM scoregraph.runs WHERE canary = %s AND {_ENDED}
            ORDER BY number DESC LIMIT {_MAX_SAMPLES}""",
        (arm,),
    )
    return [
        Sample(
            row["status"] == "failed", *(row["usage"].get(name, 0) for name in Sample._fields[1:])
        )
        for row in rows
    ]
