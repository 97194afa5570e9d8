"""A plain graph, which was not compiled from an Agent, as the runner drives it."""

import asyncio
import functools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphDrained, GraphRecursionError
from langgraph.runtime import RunControl
from langgraph.types import Interrupt
from pydantic import PydanticUserError

from scoregraph.core.base.errors import InputError, LimitReached, LostRun
from scoregraph.core.base.storable import storable
from scoregraph.core.db import branching, legs
from scoregraph.core.db.langgraph_internals import erase_old_resume, stored_interrupts
from scoregraph.core.db.lease import Lease
from scoregraph.core.db.runs import Outcome, Run
from scoregraph.core.runtime import commands, reviews, snapshots, streaming
from scoregraph.core.runtime.completion import outcome
from scoregraph.core.runtime.context import Context, current_context, runtime_of
from scoregraph.core.runtime.graph_log import USAGE, GraphLog
from scoregraph.core.runtime.scope import Scope
from scoregraph.core.runtime.spec import AgentSpec
from scoregraph.core.steps.state import Failure, State, Usage
from scoregraph.core.steps.step import Step

ROOT = "__root__"  # the one field of an input that is not an object


class GraphSpec(AgentSpec[State]):
    """It has no steps, and its `graph` is the user's."""

    def check_wiring(self) -> None:
        """Do nothing: LangGraph has checked the graph."""

    def marks(self, origin: dict[str, Any]) -> dict[str, Any]:
        return {**origin, "plain": True}

    def successors(self, after: str | None) -> Sequence[Step]:
        return ()

    def read_input(self, given: Any) -> dict[str, Any]:
        if isinstance(given, str):
            given = {self.text_field: [{"role": "user", "content": given}]}
        return dict(
            storable(streaming.as_plain(given if isinstance(given, Mapping) else {ROOT: given}))
        )

    @functools.cached_property
    def edges(self) -> dict[str, list[str]]:
        """The nodes that may follow each node, and the start."""
        edges: dict[str, list[str]] = {name: [] for name in self.graph.nodes}
        with suppress(Exception):  # drawing runs the graph's reducers, on made-up values
            for edge in self.graph.get_graph().edges:
                edges[edge.source] += [edge.target] * (edge.target in edges)
        return edges

    @functools.cached_property
    def carried_fields(self) -> set[str]:
        return set(self.graph.stream_channels_list)

    @functools.cached_property
    def input_fields(self) -> list[str]:
        if builder := getattr(self.graph, "builder", None):
            return list(builder.schemas[builder.input_schema])
        return [ROOT]

    @property
    def text_field(self) -> str:
        if "messages" not in self.input_fields:
            raise InputError(f"Graph {self.name} takes no messages. Give its input as JSON.")
        return "messages"

    @functools.cached_property
    def context_fields(self) -> list[str] | None:
        """None if the graph's context has no schema that says."""
        with suppress(PydanticUserError, ValueError):
            return list((self.graph.get_context_jsonschema() or {}).get("properties", ())) or None
        return None


async def execute(
    agent: GraphSpec, graph: Any, run: Run, scope: Scope, lease: Lease, control: RunControl | None
) -> Outcome:
    """Start or resume the graph, within the run's limits, until it ends or waits."""
    await scope.journal.load(lease.database, run.run_id)
    usage = Usage(**(scope.journal.result(USAGE) or {}))
    # Through this context, a guard or an agent in any of its nodes joins the run.
    context = Context(scope, agent.name, "graph", agent.limits, usage)
    log = GraphLog(runtime_of(context))
    config: RunnableConfig = {**streaming.config_of(run), "callbacks": [log]}
    token = current_context.set(context)
    deadline = asyncio.timeout(agent.limits.seconds and agent.limits.seconds - usage.seconds)
    failure, values, interrupts = None, None, list[Interrupt[Any]]()
    try:
        given, start = await _graph_input(graph, config, run, scope, lease)
        async with deadline:
            values, interrupts = await streaming.to_end(
                graph,
                given,
                start,
                run,
                lease,
                control,
                context=_context(agent, run),
                output_keys=graph.output_channels,
            )
    except (LostRun, GraphDrained):
        raise
    except Exception as error:
        failure = Failure.of(
            LimitReached(agent.limits.out_of_time) if deadline.expired() else error
        )
        failure.kind = "limit" if isinstance(error, GraphRecursionError) else failure.kind
    finally:
        current_context.reset(token)
        log.keep_usage()
    result = outcome(agent, None, await reviews.as_approvals(lease, interrupts), failure)
    if failure:
        values = output_of(graph, (await snapshots.read(graph, config)).values)
    result.output, result.usage = storable(streaming.as_plain(values)), usage
    return result


def output_of(graph: Any, values: Any) -> Any:
    """Return the fields of a state that the graph's output schema has."""
    if not isinstance(values, dict) or isinstance(graph.output_channels, str):
        return values
    return {name: values[name] for name in graph.output_channels if name in values}


def _context(agent: GraphSpec, run: Run) -> Any:
    """As on LangGraph's server, the config's `configurable` can set the context too."""
    leg = legs.current(run) or {}
    if (fields := agent.context_fields) is None:
        return leg.get("context")
    given = leg.get("config", {}).get("configurable", {}) | (leg.get("context") or {})
    return {name: given[name] for name in fields if name in given}


async def _graph_input(
    graph: Any, config: RunnableConfig, run: Run, scope: Scope, lease: Lease
) -> tuple[Any, RunnableConfig]:
    """Return the input and the config with which the graph starts or resumes the run."""
    saved, start = await graph.checkpointer.aget_tuple(config), run.origin.get("from")
    if not (saved and saved.metadata.get("run") == run.run_id):
        if start:
            await branching.take_over(lease.database, run)
            if not (saved and start["checkpoint"] == saved.checkpoint["id"]):
                config = streaming.at_checkpoint(config, start["checkpoint"])
        if not (start and start["replays"]):
            return run.input.get(ROOT, run.input), config
        lease.reply = lease.reply or start["command"]
    await erase_old_resume(graph.checkpointer, saved)
    decided = await reviews.replies_to(lease, stored_interrupts(saved))
    return await commands.of_reply(scope, lease, saved, decided), config
