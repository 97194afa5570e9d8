"""Finds an agent by name: a shipped one, an agent file, or a variable in a Python module."""

import importlib
from pathlib import Path
from typing import Any

from scoregraph.app import plain_graphs
from scoregraph.app.modules import importing as importing
from scoregraph.app.modules import load
from scoregraph.core.agent import Agent, spec_of
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.errors import InputError, WiringError

SHIPPED = (
    "analyst",
    "react",
    "reflection",
    "report",
    "thinker",
    "secretary",
    "publisher",
    "support",
)


def find(origin: dict[str, Any]) -> Agent[Any]:
    """Return the agent for `origin`, as a run stores it."""
    name = origin["agent"]
    if name in SHIPPED:
        agent = importlib.import_module(f"scoregraph.graphs.{name}").agent
    elif name.endswith(".toml"):
        from scoregraph.app import agent_file

        agent = agent_file.load(Path(name), SHIPPED, lambda *named: find(origin_of(*named)))
    else:
        source, _, attribute = name.rpartition(":")
        agent = getattr(load(source, origin.get("folder")), attribute, None)
        agent = agent if isinstance(agent, Agent) else plain_graphs.as_agent(agent, attribute)
    if not isinstance(agent, Agent):
        raise InputError(f"{name} is not an Agent or a compiled graph.")
    if "name" in origin or "model" in origin:  # a canary's version, or a project's name for it
        return agent.configured(name=origin.get("name"), model=origin.get("model"))
    return agent


async def locate(agent: Agent[Any] | str) -> tuple[Agent[Any], dict[str, Any]]:
    """Return the agent that was given or named, and the origin to store with its run."""
    if isinstance(agent, str):
        origin = await in_thread(origin_of, agent)
        return await in_thread(find, origin), origin
    if not isinstance(agent, Agent):
        raise WiringError(
            f"This takes a scoregraph.Agent or its name, not a {type(agent).__name__}. Run a "
            "compiled graph with its own `ainvoke`, on `scoregraph.checkpointer()`."
        )
    return agent, spec_of(agent).origin()


def origin_of(name: str, folder: Path | None = None) -> dict[str, Any]:
    """Return the origin that lets a process in any folder find the named agent."""
    source, _, attribute = name.rpartition(":")
    folder = folder or Path.cwd()
    if name in SHIPPED:
        return {"agent": name}
    if name.endswith(".toml"):
        return {"agent": str(folder / name)}
    if not source or not attribute:
        raise InputError(
            f"There is no agent {name}. Name one of {', '.join(SHIPPED)}, or your own as "
            "agent.toml, module:attribute or file.py:attribute."
        )
    if source.endswith(".py"):
        return {"agent": f"{folder / source}:{attribute}"}
    return {"agent": name, "folder": str(folder)}
