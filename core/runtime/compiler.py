"""Compiles an Agent to a StateGraph."""

import uuid
from collections.abc import Awaitable, Callable
from typing import Any, cast

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.channels import LastValue
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer, Send

from scoregraph.core.base.concurrency import blocking
from scoregraph.core.base.errors import CodeChanged, ScoreError, ScoregraphError
from scoregraph.core.db.langgraph_internals import entry_of, is_task, set_entry
from scoregraph.core.runtime import hosting, upgrading
from scoregraph.core.runtime.chatting import with_reply
from scoregraph.core.runtime.completion import outcome
from scoregraph.core.runtime.context import current_context
from scoregraph.core.runtime.node import take_step
from scoregraph.core.runtime.parallel import take_steps
from scoregraph.core.runtime.scope import current_scope
from scoregraph.core.runtime.spec import PARALLEL, AgentSpec
from scoregraph.core.steps.chat import ChatState
from scoregraph.core.steps.state import State, Trail, dump_state

Graph = CompiledStateGraph[Any, Any, Any, Any]


def graph_of(agent: AgentSpec[Any]) -> Graph:
    """Return the agent's graph without a checkpointer. It is compiled once."""
    agent.graph = agent.graph or compile_graph(agent, None)
    return cast(Graph, agent.graph)


def compile_graph(agent: AgentSpec[Any], checkpointer: Checkpointer) -> Graph:
    """Build a graph with a node and a scored edge for each step. Raises WiringError."""
    agent.check_wiring()
    builder: StateGraph[Any] = StateGraph(agent.state)
    # Only a run that stopped at a former name comes to its node. It keeps its task that way, and
    # with the task its answers, its branches and its inner agents.
    nodes = [*agent.steps_by_name, *agent.former_names]
    for name in nodes:
        builder.add_node(name, _node(agent, name))
    if parallel := [PARALLEL] * agent.picker.is_parallel:
        builder.add_node(PARALLEL, _node(agent, None))
    for after in (None, *nodes, *parallel):
        successors = [step.name for step in agent.successors(after)]
        successors += parallel * (len(successors) > 1)
        builder.add_conditional_edges(after or START, _edge(agent), [*successors, END])
    graph = builder.compile(checkpointer, name=agent.name)
    # Fields with a reducer accumulate over a thread, as they do in any graph.
    to_reset = {
        name for name, channel in builder.channels.items() if isinstance(channel, LastValue)
    }
    set_entry(graph, _entry(agent, to_reset - {*agent.keep, "trail"}))
    return graph


def compiled_from(graph: Any) -> AgentSpec[Any] | None:
    """Return the agent that a graph was compiled from, or None for a plain graph."""
    return entry.agent if isinstance(entry := entry_of(graph), _Node) else None


def _entry(agent: AgentSpec[Any], to_reset: set[str]) -> Runnable[Any, Any]:
    """Return the entry that validates a run's input, and resets the fields in `to_reset`."""

    async def enter(given: Any, thread: str) -> dict[str, Any]:
        scope = current_scope.get()
        trail = Trail(run_id=scope.run_id if scope else str(uuid.uuid4()))
        given = hosting.without_extras(agent, given)
        if scope:
            hosting.require_undo(agent, is_stored=bool(scope.lease))
            fields = agent.read_input(given)
        else:
            fields = await hosting.register(agent, thread, trail.run_id, given)
        defaults = dump_state(agent.state.model_validate(fields), to_reset)
        if issubclass(agent.state, ChatState) and fields.get("incoming"):
            fields = {**fields, "messages": {"incoming": fields["incoming"]}}
        return {**defaults, **fields, "trail": trail.model_dump(mode="json")}

    return _Node(agent, enter, START)


def _node(agent: AgentSpec[Any], name: str | None) -> Runnable[Any, Any]:
    """Return the node of a step or, for None, of the steps that run in parallel."""

    async def node(state: State | dict[str, Any], thread: str) -> dict[str, Any]:
        if isinstance(state, dict):  # the edge's `Send`
            return await _raise(agent, thread, state)
        async with hosting.scope_of(agent, thread, state) as scope:
            if agent.former_names:
                agent.rename_steps(state.trail)
            for unknown in state.trail.statuses.keys() - agent.steps_by_name.keys():
                raise CodeChanged(agent.lacks_step(unknown))
            if not name:
                return await with_reply(agent, state, await take_steps(agent, state, scope))
            return await with_reply(agent, state, await take_step(agent, name, state, scope))

    return _Node(agent, node, name or PARALLEL)


async def _raise(agent: AgentSpec[Any], thread: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Raise a scorer's error or the agent's failure, now that the last step's work is saved."""
    state, must_raise = (
        agent.state.model_validate(upgrading.fitted(agent, fields)),
        hosting.raises(thread),
    )
    async with hosting.scope_of(agent, thread, state) as scope:
        has_ended = state.trail.stopped or not agent.decide(state).node
        if failure := state.trail.failure if has_ended and must_raise else None:
            await hosting.finish(agent, state, scope)
    if failure:
        raise failure.as_error()
    return {"trail": state.trail.model_dump(mode="json")}


def _edge(agent: AgentSpec[Any]) -> Runnable[Any, Any]:
    def raise_after(last: str, state: State) -> Send:
        # An edge is part of its node's task, so raising in it would lose the step's work and
        # repeat it on resume. Let it be saved, and raise from a new task.
        return Send(last, dump_state(state, set(agent.state.model_fields)))

    async def score(state: State, thread: str) -> str | Send:
        must_raise = hosting.raises(thread)
        async with hosting.scope_of(agent, thread, state) as scope:
            chosen = None
            if not state.trail.stopped:
                try:
                    decision = agent.decide(state)
                except ScoreError:
                    if not (last := agent.last_node(state.trail)):
                        raise
                    return raise_after(last, state)
                data = decision.plain()
                if not current_context.get():  # `replay` looks the state up by its step count
                    data["steps"] = state.trail.usage.steps
                await scope.record("decision", agent.name, decision.after, **data)
                chosen = decision.node
            if chosen is None:
                if must_raise and state.trail.failure and (last := agent.last_node(state.trail)):
                    return raise_after(last, state)
                await hosting.finish(agent, state, scope)
        if must_raise and not (chosen or state.trail.statuses):
            raise ScoregraphError(outcome(agent, state).error)
        return chosen or END

    return _Edge(agent, score, "score")


class _Node(Runnable[Any, Any]):
    """Runs `function(input, thread)` for `invoke` and `ainvoke`, with no trace span of its own."""

    def __init__(
        self, agent: AgentSpec[Any], function: Callable[[Any, str], Awaitable[Any]], name: str
    ) -> None:
        self.agent, self._function, self.name = agent, function, name

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return blocking(self.ainvoke(input, config))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        thread = (config or {}).get("configurable", {}).get("thread_id", "")
        try:
            return await self._function(input, str(thread))
        except ScoregraphError as error:
            raise (error if current_scope.get() else hosting.shown(error)) from error.__cause__


class _Edge(_Node):
    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if current_scope.get() or is_task(config or {}):
            return await super().ainvoke(input, config)
        # Another program's `update_state` is part of no run.
        return (not input.trail.stopped and self.agent.decide(input).node) or END
