"""Checks that a stored run can go on, and takes a failed run back to its failed step."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.constants import START

from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError
from scoregraph.core.db import endings
from scoregraph.core.db.checkpoints import Checkpoints
from scoregraph.core.db.database import Database, connect
from scoregraph.core.db.langgraph_internals import pending_nodes
from scoregraph.core.db.lease import Lease
from scoregraph.core.db.runs import UNFINISHED, Run
from scoregraph.core.runtime import upgrading
from scoregraph.core.runtime.journal import Journal
from scoregraph.core.runtime.scope import RunObjects
from scoregraph.core.runtime.spec import PARALLEL, AgentSpec
from scoregraph.core.steps.state import Trail

_OWN_WRITES = """SELECT run_id FROM scoregraph.writes WHERE run_id = ANY(%s) AND status != 'failed'
                 AND call_id NOT IN ('inherited', 'undo') AND NOT undone AND updated_at > %s"""


def belongs_to(run: Run, values: dict[str, Any]) -> bool:
    """Whether `values` are this run's. Before its first checkpoint, they are the previous run's."""
    return bool(values.get("trail", {}).get("run_id") == run.run_id)


async def check_resumable(
    agent: AgentSpec[Any], run: Run, settings: Settings, objects: RunObjects
) -> None:
    """Raise InputError if the run lacks an object that it needs, or can't go on with this agent."""
    has = [*objects.names, *["deps"] * bool(agent.deps)]
    if missing := [f"{name}=" for name in run.origin.get("needs", ()) if name not in has]:
        raise InputError(
            f"Run {run.run_id} was started with {' and '.join(missing)}, which is not stored. "
            "Resume it from Python, passing that again."
        )
    if run.status in ("cancelled", "succeeded") or run.undoing:
        return
    if run.status == "failed":
        await _check_retry(await connect(settings), run)
    await check_fits(agent, run, settings)


async def check_fits(agent: AgentSpec[Any], run: Run, settings: Settings) -> CheckpointTuple | None:
    """Raise CodeChanged unless the run fits the agent. Returns its checkpoint, if it has one."""
    if not agent.steps:  # a plain graph, whose state only LangGraph can fit
        return None
    database = await connect(settings)
    saver = Checkpoints(database, settings, Lease(database, run.run_id))
    saved = await saver.aget_tuple({"configurable": {"thread_id": run.thread}})
    if not (saved and belongs_to(run, values := saved.checkpoint["channel_values"])):
        upgrading.fitted(agent, run.origin.get("fork") or run.input)
        return None
    upgrading.fitted_checkpoint(agent, saved)
    if PARALLEL in pending_nodes(saved.checkpoint):
        await (journal := Journal()).load(database, run.run_id)
        begun = journal.result(f"{values['trail']['usage']['steps'] + 1}:{PARALLEL}/steps")
        for name in begun["names"] if begun else ():
            agent.step_named(name)
    return saved


async def _check_retry(database: Database, run: Run) -> None:
    """A failed run can't be tried again once its parent has given up, or a fork has gone on."""
    line = await endings.lineage(database, run.run_id)
    for parent in line[:-1]:
        if parent.status == "cancelled" or parent.undoing:
            raise InputError(f"Run {run.run_id} worked for run {parent.run_id}, which has ended.")
    others = await endings.other_versions(database, line[0].run_id)
    rivals = [other.run_id for other in others if other.status in UNFINISHED]
    since = ([other.run_id for other in others], line[0].created_at)
    if others and (
        rivals := rivals or [r["run_id"] for r in await database.fetch(_OWN_WRITES, since)]
    ):
        raise InputError(
            f"Run {run.run_id} could repeat the writes of run {rivals[0]}, which a fork has put in "
            "its place. Go on with that one, or fork this one again."
        )


async def rewind_if_failed(
    agent: AgentSpec[Any], graph: Any, config: RunnableConfig, run: Run, last: CheckpointTuple
) -> None:
    """If the run ended in failure, add a checkpoint with the state from before the failed step.

    A run that took no step has failed too, and makes its first decision again.
    """
    trail = Trail(**last.checkpoint["channel_values"]["trail"])
    if pending_nodes(last.checkpoint) or (trail.statuses and not trail.failure):
        return
    config = {**config, "configurable": {**config["configurable"], "checkpoint_ns": ""}}
    async for saved in graph.checkpointer.alist(config):
        if not belongs_to(run, values := saved.checkpoint["channel_values"]):
            return
        if not Trail(**values["trail"]).failure:
            await upgrading.rewrite(
                graph.checkpointer, saved, values := upgrading.fitted(agent, values)
            )
            trail = Trail(**values["trail"])
            trail.seen = []  # or the second attempt would count as a cycle
            update = {"trail": trail.model_dump(mode="json")}
            node = agent.last_node(trail) or START
            await graph.aupdate_state({**config, **saved.config}, update, node)
            return
