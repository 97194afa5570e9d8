"""Loads the tools given with a run, and finds them again in another process."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from scoregraph.app import agents, modules
from scoregraph.app.tool_files import tools_in
from scoregraph.core.agent import Agent, spec_of
from scoregraph.core.base.errors import InputError
from scoregraph.core.db.runs import Run
from scoregraph.tools.contract import Tool, address_of, by_name, tool

_UNKNOWN_ADDRESS = "?"  # stands for a tool that was not a variable at the top level of a file


def gather(given: Iterable[Any]) -> tuple[list[str], tuple[Tool, ...]]:
    """Return the names to store with the run, and the tools. `given` are tools or tool files."""
    names: list[str] = []
    tools: list[Tool] = []
    for item in [given] if isinstance(given, str | os.PathLike | Tool | Agent) else given:
        if isinstance(item, str | os.PathLike):
            names.append(str(Path(item).absolute()))
            tools += tools_in(names[-1])
        else:
            tools.append(item if isinstance(item, Tool) else tool(item))
            names.append(
                (_agent_address(item) if isinstance(item, Agent) else address_of(tools[-1]))
                or _UNKNOWN_ADDRESS
            )
    return names, _distinct(tools)


def _agent_address(agent: Agent[Any]) -> str | None:
    origin = spec_of(agent).origin()
    return "\n".join(origin.values()) if origin.get("agent") else None


def find(names: Sequence[str]) -> tuple[Tool, ...]:
    """Return the tools for the names that a run stores."""
    if _UNKNOWN_ADDRESS in names:
        raise InputError(
            "One of the run's tools was not a variable at the top level of a file, so it can't be "
            "found again. Resume the run from Python, passing tools=."
        )
    tools: list[Any] = []
    for name in names:
        if name.endswith(".py"):
            tools += tools_in(name)
            continue
        place, _, folder = name.partition("\n")
        source, _, attribute = place.rpartition(":")
        found = (
            getattr(modules.load(source, folder), attribute, None)
            if source
            else agents.find({"agent": place})
        )
        tools.append(tool(found) if isinstance(found, Agent) else found)
        if not isinstance(tools[-1], Tool):
            raise InputError(f"{place} is no longer a tool.")
    return _distinct(tools)


def agent_and_tools(
    stored: Run, agent: Agent[Any] | None, tools: Iterable[Any] | None
) -> tuple[Agent[Any], tuple[Any, ...]]:
    """Return a stored run's agent and tools. Whichever is None is loaded from its origin."""
    origin = stored.origin
    if not agent and "agent" not in origin:
        raise InputError(
            f"Agent {stored.agent} was not a variable at the top level of a file, so it can't be "
            "found again. Resume the run from Python, passing agent=."
        )
    given = find(origin.get("tools", ())) if tools is None else gather(tools)[1]
    return agent or agents.find(origin), given + in_folder(origin.get("files"))


def in_folder(folder: str | None) -> tuple[Tool, ...]:
    from scoregraph.graphs.common.toolbox import folder_tools

    return tuple(folder_tools(folder)) if folder else ()


def _distinct(tools: list[Tool]) -> tuple[Tool, ...]:
    return tuple(by_name(tools).values())
