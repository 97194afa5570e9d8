"""Runs an agent within a step, or within a node of a user's own graph."""

import hashlib
import json
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphBubbleUp

from scoregraph.core.base.errors import LostRun, SetupError
from scoregraph.core.db.langgraph_internals import Subgraphs
from scoregraph.core.runtime import undoing, upgrading
from scoregraph.core.runtime.compiler import graph_of
from scoregraph.core.runtime.execution import Execution, current_execution, node_execution
from scoregraph.core.runtime.scope import Scope, current_scope
from scoregraph.core.runtime.spec import AgentSpec
from scoregraph.core.steps.state import Trail
from scoregraph.core.steps.tunables import using

_MARK = """UPDATE scoregraph.runs SET undo_within = array_remove(undo_within, %s) || %s::text[]
           WHERE id = %s"""


async def run_within(agent: AgentSpec[Any], fields: dict[str, Any]) -> dict[str, Any]:
    """Return the agent's final values.

    LangGraph finds a subgraph's checkpoints by the order in which a node calls it, which differs
    between attempts if branches run in parallel. Here they are found by the agent and its input.
    """
    config: RunnableConfig = {"recursion_limit": agent.recursion_limit}
    if not (outer := current_execution.get() or node_execution("")):
        return dict(await graph_of(agent).ainvoke(fields, config))
    slot = outer.next_slot("agent", _digest(agent.name, fields))
    if subgraphs := Subgraphs.of_current_node():
        assigned = outer.journal.result(slot) if outer.attempt == 1 else None
        number = assigned["number"] if assigned else int(_digest(slot, outer.attempt)[:15], 16)
        saved = await subgraphs.latest(number) if subgraphs.is_resuming else None
        if saved and (state := upgrading.fitted_checkpoint(agent, saved)):
            await upgrading.rewrite(subgraphs.saver, saved, state)
        config["configurable"] = subgraphs.configurable(number)
        config["metadata"] = {"agent": agent.name}  # for the check before a deploy
    # Its tunables are its own, though the outer agent may have tuned one of the same name.
    with Execution(outer.journal, slot, outer).activate(), using({}):
        if agent.undo_on_failure and (scope := current_scope.get()) and scope.lease:
            return await _run_or_undo(agent, fields, config, scope, slot)
        return dict(await graph_of(agent).ainvoke(fields, config))


async def _run_or_undo(
    agent: AgentSpec[Any], fields: dict[str, Any], config: RunnableConfig, scope: Scope, slot: str
) -> dict[str, Any]:
    """Undo the agent's writes if it fails. Until it ends, the run's own ending would undo them."""
    lease = scope.lease
    assert lease

    async def end(has_failed: bool) -> None:
        if has_failed:
            part = undoing.Part(scope, agent.name, (f"{slot}/",), ends=False)
            await undoing.undo_parts(lease.database, [part])
            scope.journal.add("undone", slot)
        await lease.write((_MARK, (slot, [], scope.run_id)))

    await lease.write((_MARK, (slot, [slot], scope.run_id)))
    try:
        values = dict(await graph_of(agent).ainvoke(fields, config))
    except (GraphBubbleUp, LostRun, SetupError):
        raise
    except Exception:
        await end(has_failed=True)
        raise
    await end(has_failed=bool(Trail.model_validate(values["trail"]).failure))
    return values


def _digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()
