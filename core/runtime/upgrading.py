"""Fits a stored state to today's code, by the agent's `formerly` and `migrate`, or refuses it."""

import copy
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from scoregraph.core.base.errors import CodeChanged, describe
from scoregraph.core.base.storable import storable
from scoregraph.core.db.langgraph_internals import pending_nodes, sent_nodes
from scoregraph.core.runtime.spec import PARALLEL, AgentSpec
from scoregraph.core.steps.state import Trail, dump_state

Values = dict[str, Any]


def fields_of(values: Values) -> Values:
    """The state's fields among a checkpoint's values, which also has LangGraph's own."""
    return {name: value for name, value in values.items() if name.isidentifier() and name[0] != "_"}


def fitted(agent: AgentSpec[Any], stored: Values) -> Values:
    """Return a state or an input as the agent takes it today. Raises CodeChanged if it can't."""
    fields = _renamed(agent, fields_of(stored))
    if not (problem := _misfit(agent, fields)):
        return fields
    if not agent.migrate:
        raise CodeChanged(problem)
    try:
        returned = agent.migrate(
            {"trail": Trail().model_dump(mode="json"), **copy.deepcopy(fields)}
        )
        is_state = isinstance(returned, agent.state)
        changed = dump_state(returned, returned.model_fields_set) if is_state else returned
        if not isinstance(changed, Mapping):
            raise TypeError(f"it returned a {type(changed).__name__}, not a dict of fields")
        changed = storable(to_jsonable_python(dict(changed), bytes_mode="base64"))
    except Exception as error:
        raise CodeChanged(f"{problem} Its migrate function failed. {describe(error)}") from None
    if "trail" not in fields:
        changed.pop("trail", None)
    known = {name: value for name, value in fields.items() if name in agent.state.model_fields}
    fields = _renamed(agent, known | changed)
    if problem := _misfit(agent, fields):
        raise CodeChanged(f"Even after its migrate function: {problem}")
    return fields


def fitted_checkpoint(agent: AgentSpec[Any], saved: CheckpointTuple) -> Values | None:
    """As `fitted`, and check the step that is to run next. None if there is no state yet."""
    for node in (*pending_nodes(saved.checkpoint), *sent_nodes(saved.checkpoint)):
        if not (node == PARALLEL and agent.picker.is_parallel):
            agent.step_named(node)
    values = saved.checkpoint["channel_values"]
    return fitted(agent, values) if "trail" in values else None


def carried_over(agent: AgentSpec[Any], stored: Values) -> Values:
    """Return the state that a thread's earlier run has left, as its next run can start from it.

    Only what the thread keeps has to fit. A field that is gone may be a kept one under its old
    name, if a kept field is also missing.
    """
    fields, known = fields_of(stored), agent.state.model_fields
    trail = {"trail": fields.pop("trail")} if "trail" in fields else {}
    kept = agent.carried_fields
    is_renamed = fields.keys() - known.keys() and kept - fields.keys()
    if trail and (is_renamed or _invalid(agent, fields, kept)):
        return fitted(agent, fields) | trail
    return {name: value for name, value in fields.items() if name in known} | trail


async def rewrite(saver: BaseCheckpointSaver[Any], saved: CheckpointTuple, new: Values) -> None:
    """Give a checkpoint this state. It keeps its id, and so its tasks keep their work."""
    checkpoint = saved.checkpoint
    if new == (old := fields_of(checkpoint["channel_values"])):
        return
    versions = {k: v for k, v in checkpoint["channel_versions"].items() if k in new or k not in old}
    latest = max(checkpoint["channel_versions"].values())
    changed = {
        name: saver.get_next_version(latest, None)
        for name, value in new.items()
        if name not in old or old[name] != value
    }
    others = {k: v for k, v in checkpoint["channel_values"].items() if k not in old}
    checkpoint["channel_values"], checkpoint["channel_versions"] = others | new, versions | changed
    parent = (saved.parent_config or {}).get("configurable", {}).get("checkpoint_id")
    place: RunnableConfig = {
        "configurable": {**saved.config["configurable"], "checkpoint_id": parent}
    }
    await saver.aput(place, checkpoint, saved.metadata, changed)


def _renamed(agent: AgentSpec[Any], fields: Values) -> Values:
    if not agent.former_names or "trail" not in fields:
        return fields
    agent.rename_steps(trail := Trail(**fields["trail"]))
    return {**fields, "trail": trail.model_dump(mode="json")}


def _misfit(agent: AgentSpec[Any], fields: Values) -> str | None:
    """Say why the agent can't go on from these fields, or return None if it can."""
    for step in fields.get("trail", {}).get("statuses", ()):
        if step not in agent.steps_by_name:
            return agent.lacks_step(step)
    if unknown := [name for name in fields if name not in agent.state.model_fields]:
        return (
            f"The stored state has the field {', '.join(unknown)}, which agent {agent.name} no "
            "longer has. Rename or drop it in Agent(migrate=), or restore it."
        )
    if error := _invalid(agent, fields):
        return (
            f"The stored state no longer fits agent {agent.name}. {error}. Give a new field a "
            "default, or convert the state in Agent(migrate=)."
        )
    return None


def _invalid(agent: AgentSpec[Any], fields: Values, only: set[str] | None = None) -> str | None:
    try:
        agent.state.model_validate(fields)
    except ValidationError as error:
        wrong = {item["loc"][0] for item in error.errors() if item["loc"]}
        return describe(error) if only is None or wrong & only & fields.keys() else None
    return None
