"""Reads the recorded decisions of many runs at once, each with the state that it was made on."""

from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError

from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.errors import CodeChanged, ScoreError
from scoregraph.core.db import pieces
from scoregraph.core.db.database import Database, Row
from scoregraph.core.db.serializer import SERIALIZER
from scoregraph.core.runtime import upgrading
from scoregraph.core.runtime.judged import changed_question, questions_of
from scoregraph.core.runtime.spec import AgentSpec
from scoregraph.core.steps.state import State

_RUNS_AT_ONCE = 50
# A run that another program drives has no id in its checkpoints' metadata, but its trail has.
_CHECKPOINTS = """
    SELECT c.thread_id, checkpoint -> 'channel_values' AS inline, (
        SELECT array_agg(ARRAY[convert_to(channel, 'UTF8'), convert_to(type, 'UTF8'), blob])
        FROM jsonb_each_text(checkpoint -> 'channel_versions') used, LATERAL (
            SELECT * FROM checkpoint_blobs
            WHERE (thread_id, checkpoint_ns, channel, version) = (c.thread_id, '', key, value)
              AND type != 'empty' LIMIT 1) b) AS blobs
    FROM checkpoints c
    WHERE thread_id = ANY(%(threads)s) AND checkpoint_ns = ''
      AND coalesce(metadata ->> 'run' = ANY(%(runs)s), true)
    ORDER BY checkpoint_id"""
_EVENTS = """SELECT run_id, kind, step, data FROM scoregraph.events
             WHERE run_id = ANY(%s) AND (kind = 'decision' OR step = ANY(%s)) ORDER BY id"""
States = dict[int, dict[str, Any]]  # a run's stored states, by the number of steps taken


class Record(NamedTuple):
    """A decision as it was made. `state` is None if today's code can't make it again."""

    run_id: str
    number: int  # how many steps came before it
    taken: tuple[str, ...]
    label: tuple[str, ...] | None
    state: State | None


def picks_of(decision: Mapping[str, Any]) -> list[str]:
    """The steps that a decision took, from its event's data."""
    return list(decision.get("parallel") or filter(None, [decision["chosen"]]))


def state_of(agent: AgentSpec[Any], stored: dict[str, Any]) -> State:
    """Return a stored state for scoring. That changes nothing, so fields that are gone may go."""
    try:
        known = upgrading.fitted(agent, stored)
    except CodeChanged:
        known = {name: value for name, value in stored.items() if name in agent.state.model_fields}
    state: State = agent.state.model_validate(known)
    return state


def todays_names(agent: AgentSpec[Any], steps: Sequence[str]) -> tuple[str, ...]:
    former = agent.former_names
    return tuple(former[name].name if name in former else name for name in steps)


async def read(
    database: Database, agent: AgentSpec[Any], tenant: str, latest: int, labelled: bool = True
) -> AsyncIterator[list[Record]]:
    """Yield, in batches, the decisions of a tenant's `latest` runs, and of its labelled ones."""
    found = await database.fetch(
        """WITH own AS NOT MATERIALIZED (
               SELECT id, thread, number FROM scoregraph.runs
               WHERE (tenant, agent) = (%(tenant)s, %(agent)s))
           (SELECT * FROM own ORDER BY number DESC LIMIT %(latest)s) UNION
           SELECT own.* FROM own JOIN scoregraph.labels ON run_id = id WHERE %(labelled)s
           ORDER BY number DESC""",
        {"tenant": tenant, "agent": agent.name, "latest": latest, "labelled": labelled},
    )
    judging = list({step for step, _ in questions_of(agent.steps)})
    for start in range(0, len(found), _RUNS_AT_ONCE):
        batch = found[start : start + _RUNS_AT_ONCE]
        ids = [row["id"] for row in batch]
        states = await _states(database, ids, [row["thread"] for row in batch])
        events = await database.fetch(_EVENTS, (ids, judging))
        labels = await database.fetch(
            "SELECT * FROM scoregraph.labels WHERE run_id = ANY(%s)", (ids,)
        )
        yield await in_thread(_records, agent, ids, states, events, labels)


async def inner_agents(database: Database, agent: AgentSpec[Any], tenant: str) -> list[str]:
    """The agents with tunables that have run within a step of the agent's latest runs."""
    rows = await database.fetch(
        """SELECT DISTINCT agent FROM scoregraph.events
           WHERE run_id IN (SELECT id FROM scoregraph.runs WHERE (tenant, agent) = (%s, %s)
                            ORDER BY number DESC LIMIT %s)
             AND kind = 'decision' AND data -> 'steps' IS NULL AND data -> 'tunables' IS NOT NULL
           ORDER BY agent""",
        (tenant, agent.name, _RUNS_AT_ONCE),
    )
    return [row["agent"] for row in rows]


async def _states(database: Database, run_ids: list[str], threads: list[str]) -> dict[str, States]:
    found: dict[str, States] = defaultdict(dict)
    for row in await database.fetch(_CHECKPOINTS, {"runs": run_ids, "threads": threads}):
        values = row["inline"] | {
            name.decode(): SERIALIZER.loads_typed((kind.decode(), blob))
            for name, kind, blob in row["blobs"] or ()
        }
        if trail := values.get("trail"):
            shared = await pieces.gather(database, SERIALIZER, row["thread_id"], values)
            found[trail["run_id"]][trail["usage"]["steps"]] = pieces.unpack(values, shared)
    return found


def _records(
    agent: AgentSpec[Any],
    run_ids: list[str],
    states: dict[str, States],
    events: list[Row],
    labels: list[Row],
) -> list[Record]:
    logs, records = defaultdict(list), []
    for event in events:
        logs[event["run_id"]].append(event)
    labelled = {(row["run_id"], row["decision"]): row["steps"] for row in labels}
    questions = questions_of(agent.steps)
    for run_id in run_ids:
        log, is_stale = logs[run_id], False
        made = {e["data"].get("steps"): e["data"] for e in log if e["kind"] == "decision"}
        made.pop(None, None)  # a subgraph's
        for number, decision in sorted(made.items()):
            try:
                state = None if is_stale else state_of(agent, states[run_id][number])
                is_stale = is_stale or bool(changed_question(questions, state, number, log))
            except (KeyError, ValidationError, ScoreError):
                state, is_stale = None, bool(questions)
            label = labelled.get((run_id, number))
            taken = todays_names(agent, picks_of(decision))
            wanted = None if label is None else todays_names(agent, label)
            records.append(Record(run_id, number, taken, wanted, state))
    return records
