"""Makes any compiled graph an agent that can be run and served, and reads `langgraph.json`."""

import functools
import os
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from pydantic import BaseModel, ValidationError

from scoregraph.core.agent import Agent
from scoregraph.core.base.errors import InputError, describe
from scoregraph.core.runtime.spec import AgentSpec
from scoregraph.core.steps.limits import Limits
from scoregraph.core.steps.state import State

PROJECT_FILE = "langgraph.json"
_UNNAMED = "LangGraph"
_MOST_STEPS = 10_000  # a graph's own recursion limit comes first, unless it fans out widely


class PlainGraph(Agent[State]):
    """A compiled graph in the place of an agent."""

    def __init__(self, graph: Any, name: str, limits: Limits) -> None:
        super().__init__(name, State, [], limits=limits)
        self.graph = graph

    def configured(
        self, *, name: str | None = None, limits: Limits | None = None, **others: Any
    ) -> "PlainGraph":
        if others.get("model"):
            raise InputError(f"{self.name} is a plain graph, which names its own model.")
        return PlainGraph(self.graph, name or self.name, limits or self.limits)

    @functools.cached_property
    def _spec(self) -> AgentSpec[State]:
        from scoregraph.core.runtime.plain import GraphSpec

        return GraphSpec(
            *(self.name, State, [], None, self.picker, self.limits, [], [], None, []),
            output=dict,
            origin=dict,
            graph=self.graph,
        )


def as_agent(found: Any, variable: str) -> Agent[Any] | None:
    """Return the agent for a graph: the one that it was compiled from, if any."""
    from langgraph.graph import StateGraph
    from langgraph.pregel import Pregel

    from scoregraph.core.runtime.compiler import compiled_from

    if not isinstance(graph := found.compile() if isinstance(found, StateGraph) else found, Pregel):
        return None
    if spec := compiled_from(graph):
        agent: Agent[Any] = spec.origin.args[0]  # type: ignore[attr-defined]
        return agent
    limits = (graph.config or {}).get("limits")
    limits = (
        limits if isinstance(limits, Limits) else Limits(steps=_MOST_STEPS, attempts=_MOST_STEPS)
    )
    return PlainGraph(graph, variable if graph.get_name() == _UNNAMED else graph.get_name(), limits)


class _Entry(BaseModel):
    path: str


class Project(BaseModel):
    """What Scoregraph uses of a `langgraph.json`."""

    graphs: dict[str, str | _Entry]
    env: str | dict[str, str] = {}
    auth: Any = None

    @property
    def addresses(self) -> dict[str, str]:
        return {name: to if isinstance(to, str) else to.path for name, to in self.graphs.items()}


def open_project(file: Path) -> Project:
    """Read the file, and set those of its environment variables that are not set."""
    try:
        project = Project.model_validate_json(file.read_text("utf-8-sig"))
        given = project.env
        variables = given if isinstance(given, dict) else dotenv_values(file.parent / given)
    except (OSError, ValidationError, UnicodeError) as error:
        raise InputError(f"{file} can't be read. {describe(error)}") from None
    for name, value in variables.items():
        if value:
            os.environ.setdefault(name, value)
    return project
