"""Checks, before a deploy, that every unfinished run can go on with the new code."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from scoregraph.app import agents, tool_loading
from scoregraph.core.agent import Agent, defined, spec_of
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import CodeChanged, ScoregraphError
from scoregraph.core.db.checkpoints import Checkpoints
from scoregraph.core.db.database import connect
from scoregraph.core.db.lease import Lease
from scoregraph.core.db.runs import UNFINISHED, Run
from scoregraph.core.runtime import upgrading
from scoregraph.core.runtime.recovery import check_fits

_PAGE = """SELECT * FROM scoregraph.runs WHERE status = ANY(%s) AND number > %s
           ORDER BY number LIMIT 200"""
_INNER_AGENTS = """
    SELECT DISTINCT checkpoint_ns, metadata ->> 'agent' AS agent FROM checkpoints
    WHERE thread_id = %s AND metadata -> 'parents' ->> '' = %s AND metadata ? 'agent'"""


@dataclass
class Findings:
    """How many runs fit, and for each of the others its `run_id`, `agent` and `reason`."""

    fit: int = 0
    refused: list[dict[str, str]] = field(default_factory=list)
    unchecked: list[dict[str, str]] = field(default_factory=list)


async def check(names: Sequence[str], settings: Settings) -> Findings:
    """Check the unfinished runs of the named agents or, with none, of all. No run is changed."""
    given = {agent.name: agent for agent, _ in [await agents.locate(name) for name in names]}
    for agent in given.values():
        spec_of(agent).check_wiring()
    database, findings, after = await connect(settings), Findings(), 0
    while rows := await database.fetch(_PAGE, (list(UNFINISHED), after)):
        after = rows[-1]["number"]
        for run in (Run(**row) for row in rows if not given or row["agent"] in given):
            about = {"run_id": run.run_id, "agent": run.agent}
            if "nested" in run.origin or not (given or "agent" in run.origin):
                reason = "Only its own program can find its agent or its state."
                findings.unchecked.append({**about, "reason": reason})
                continue
            try:
                await _check_run(run, given.get(run.agent), settings)
                findings.fit += 1
            except ScoregraphError as error:
                findings.refused.append({**about, "reason": str(error)})
    return findings


async def _check_run(run: Run, agent: Agent[Any] | None, settings: Settings) -> None:
    agent, _ = await in_thread(tool_loading.agent_and_tools, run, agent, () if agent else None)
    if agent.name != run.agent:
        raise CodeChanged(f"Its agent is now named {agent.name}. Restore the name {run.agent}.")
    spec_of(agent).check_wiring()
    if not (saved := await check_fits(spec_of(agent), run, settings)):
        return
    database = await connect(settings)
    saver = Checkpoints(database, settings, Lease(database, run.run_id))
    for row in await database.fetch(_INNER_AGENTS, (run.thread, saved.checkpoint["id"])):
        place = {"thread_id": run.thread, "checkpoint_ns": row["checkpoint_ns"]}
        inner, errors = await saver.aget_tuple({"configurable": place}), []
        if not (inner and "trail" in inner.checkpoint["channel_values"]):
            continue
        namesakes = [each for each in list(defined) if each.name == row["agent"]]
        for candidate in namesakes:
            try:
                upgrading.fitted_checkpoint(spec_of(candidate), inner)
            except CodeChanged as error:
                errors.append(error)
        if errors and len(errors) == len(namesakes):
            raise errors[0]
