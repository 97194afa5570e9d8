"""The routes that describe the served agents, and list their conversations."""

import inspect
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from langgraph.constants import START
from pydantic import BaseModel

from scoregraph.app.service.request_context import Limit, Reader
from scoregraph.core.agent import Agent, spec_of
from scoregraph.core.db import runs
from scoregraph.core.runtime.plain import GraphSpec

router = APIRouter()


class Thread(BaseModel):
    """A conversation. `input` is that of its first run."""

    thread: str
    agent: str
    input: dict[str, Any]
    user: str | None
    turns: int
    last_at: datetime


@router.get("/agents")
async def list_agents(context: Reader) -> list[dict[str, Any]]:
    """List the agents, each with its input fields, its graph and its scorers' descriptions."""
    return [
        {
            "name": name,
            "inputs": spec_of(agent).input_fields,
            "conversational": bool(agent.keep),
            **_outline(agent),
            "scorers": {each.name: _describe_scorers(each) for each in _with_subgraphs(agent, [])},
        }
        for name, (agent, _) in context.service.agents.items()
    ]


@router.get("/threads")
async def list_threads(
    context: Reader,
    agent: Annotated[list[str] | None, Query()] = None,
    limit: Limit = 50,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> list[Thread]:
    """List the conversations with any of these agents, the last used first."""
    tenant, user = context.caller.tenant, context.caller.restricted_to
    prefix = runs.tenant_thread(tenant, "")
    rows = await runs.threads(context.database, tenant, user, agent or [], limit, offset)
    return [Thread(**row | {"thread": row["thread"].removeprefix(prefix)}) for row in rows]


def _outline(agent: Agent[Any]) -> dict[str, Any]:
    """The steps that may come first, and those that may follow each."""
    spec = spec_of(agent)
    if not isinstance(spec, GraphSpec):
        steps = {s.name: [n.name for n in spec.successors(s.name)] for s in agent.steps}
        return {"start": [step.name for step in spec.successors(None)], "steps": steps}
    return {
        "start": spec.edges.get(START, []),
        "steps": {k: v for k, v in spec.edges.items() if k != START},
    }


def _describe_scorers(agent: Agent[Any]) -> dict[str, str]:
    """The first sentence of each scorer's docstring, by the scorer's name."""
    return {
        scorer.name: re.split(r"\.(?:\s+(?=[A-Z0-9])|$)", " ".join(docstring.split()))[0]
        for step in agent.steps
        for scorer in step.score.walk()
        if inspect.isfunction(function := getattr(scorer.function, "__func__", scorer.function))
        and (docstring := function.__doc__)
    }


def _with_subgraphs(agent: Agent[Any], seen: list[Agent[Any]]) -> Iterator[Agent[Any]]:
    """Yield the agent, and the agents that its steps' actions name as global variables."""
    seen.append(agent)
    yield agent
    for step in agent.steps:
        if inspect.isfunction(action := getattr(step.action, "__func__", step.action)):
            for name in action.__code__.co_names:
                if isinstance(inner := action.__globals__.get(name), Agent) and inner not in seen:
                    yield from _with_subgraphs(inner, seen)
