"""Computes metrics of a tenant's recent runs, from the runs table and the audit log."""

from collections.abc import Iterator
from typing import Any

from scoregraph.core.db.database import Database
from scoregraph.core.db.runs import VISIBLE, WAITS_FOR_PERSON

ALL = "all"
Figures = dict[str, dict[str, float | None]]
DESCRIPTIONS = {
    "tasks": "Runs that ended or began to wait for a person",
    "completed": "Tasks that succeeded",
    "failed": "Tasks that failed",
    "abandoned": "Tasks that were cancelled, or left waiting for a day",
    "handed_to_a_person": "Tasks that asked for a person, or were passed to one",
    "latency_p50_seconds": "Median working time",
    "latency_p95_seconds": "95th percentile of working time",
    "latency_p99_seconds": "99th percentile of working time",
    "tool_calls": "Calls to tools",
    "tool_failures": "Calls that failed, other than by a person's or a policy's refusal",
    "tokens_per_task": "Mean tokens",
    "usual_tokens_per_task": "Mean tokens in the week before",
    "cost_per_task": "Mean cost",
    "steps_per_task": "Mean steps",
    "loops": "Tasks that were stopped for making no progress",
    "replans": "Changes of plan",
}
_MEASURE = f"""
    WITH recent AS (
        SELECT id, agent, status, error,
               {WAITS_FOR_PERSON} AND updated_at < now() - interval '1 day' AS stale,
               (usage ->> 'seconds')::float8 AS seconds, (usage ->> 'tokens')::float8 AS tokens,
               (usage ->> 'cost')::float8 AS cost, (usage ->> 'steps')::float8 AS steps,
               {WAITS_FOR_PERSON} OR output ->> 'handed_over' = 'true' AS handed
        FROM scoregraph.runs
        WHERE {VISIBLE} AND status NOT IN ('queued', 'running', 'external')
          AND coalesce(waiting -> 0 ->> 'kind', '') NOT IN ('timer', 'signal') AND (  -- listed last
            updated_at > now() - %(span)s::interval OR status = 'waiting' AND updated_at
            BETWEEN now() - %(span)s::interval - interval '1 day' AND now() - interval '1 day')),
    logged AS (
        SELECT * FROM recent, LATERAL (
            SELECT count(*) FILTER (WHERE kind = 'tool') AS calls,
                   count(*) FILTER (WHERE kind = 'tool' AND data -> 'error' ->> 'kind'
                       NOT IN ('rejected', 'expired', 'forbidden', 'quota')) AS failures,
                   count(*) FILTER (WHERE kind = 'replan'
                       AND data ->> 'kept_going' = 'true') AS replans,
                   bool_or(kind IN ('waiting', 'answer')) AS asked
            FROM scoregraph.events WHERE run_id = recent.id) log),
    usual AS (
        SELECT agent AS name, avg((usage ->> 'tokens')::float8) AS usual FROM (
            SELECT agent, usage FROM scoregraph.runs
            WHERE {VISIBLE} AND status IN ('succeeded', 'failed') AND updated_at
                BETWEEN now() - %(span)s::interval - interval '7 days'
                    AND now() - %(span)s::interval
            ORDER BY updated_at DESC LIMIT 20000) earlier GROUP BY agent)
    SELECT agent, count(*) AS tasks,
           count(*) FILTER (WHERE status = 'succeeded') AS completed,
           count(*) FILTER (WHERE status = 'failed') AS failed,
           count(*) FILTER (WHERE status = 'cancelled' OR stale) AS abandoned,
           count(*) FILTER (WHERE handed OR asked) AS handed_to_a_person,
           percentile_cont(0.5) WITHIN GROUP (ORDER BY seconds) AS latency_p50_seconds,
           percentile_cont(0.95) WITHIN GROUP (ORDER BY seconds) AS latency_p95_seconds,
           percentile_cont(0.99) WITHIN GROUP (ORDER BY seconds) AS latency_p99_seconds,
           coalesce(sum(calls), 0) AS tool_calls, coalesce(sum(failures), 0) AS tool_failures,
           avg(tokens) AS tokens_per_task,
           avg(coalesce(usual, tokens)) FILTER (WHERE tokens IS NOT NULL) AS usual_tokens_per_task,
           avg(cost) AS cost_per_task, avg(steps) AS steps_per_task,
           count(*) FILTER (WHERE error ~ '^(No progress|It repeated)') AS loops,
           coalesce(sum(replans), 0) AS replans
    FROM logged LEFT JOIN usual ON name = agent
    GROUP BY ROLLUP (agent) ORDER BY agent NULLS FIRST"""


async def measure(
    database: Database, tenant: str, minutes: float, user: str | None = None
) -> Figures:
    """Return the metrics of the last `minutes`, in total and for each agent, or a user's.

    `usual_tokens_per_task` is weighted by the current mix of agents.
    """
    rows = await database.fetch(
        _MEASURE, {"tenant": tenant, "user": user, "span": f"{minutes:.3f} minutes"}
    )
    return {
        row["agent"] or ALL: {
            name: row[name] if row[name] is None else float(row[name]) for name in DESCRIPTIONS
        }
        for row in rows
    }


def exposition(tenant: str, found: Figures) -> bytes:
    """Return the metrics in Prometheus's text format.

    They are all gauges, since every server reports the same figures from the database.
    """
    from prometheus_client import CollectorRegistry, generate_latest
    from prometheus_client.core import GaugeMetricFamily
    from prometheus_client.registry import Collector

    class Snapshot(Collector):
        def collect(self) -> Iterator[Any]:
            for name, meaning in DESCRIPTIONS.items():
                gauge = GaugeMetricFamily(
                    f"scoregraph_{name}", f"{meaning}.", labels=["tenant", "agent"]
                )
                for agent, figures in found.items():
                    if (value := figures[name]) is not None:
                        gauge.add_metric([tenant, agent], value)
                yield gauge

    registry = CollectorRegistry()
    registry.register(Snapshot())
    return generate_latest(registry)
