"""The Agent class: a state, its steps, and the picker that chooses among them."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar
from weakref import WeakSet

from scoregraph.core.base.definition_site import DefinitionSite
from scoregraph.core.runtime.scope import check_model
from scoregraph.core.runtime.spec import AgentSpec
from scoregraph.core.steps.limits import Limits
from scoregraph.core.steps.pickers import Picker, highest
from scoregraph.core.steps.scorers import ScorerLike, scorer
from scoregraph.core.steps.state import State, dump_state
from scoregraph.core.steps.step import Step

if TYPE_CHECKING:
    from langgraph.graph.state import CompiledStateGraph
    from langgraph.types import Checkpointer

    from scoregraph.core.plugins.base import PluginLike

S = TypeVar("S", bound=State)
# The check before a deploy looks here for the agents that run within others.
defined: WeakSet[Agent[Any]] = WeakSet()


class Agent(Generic[S]):
    """A state and a list of steps, which compile to a LangGraph graph.

    After each step, the steps that may follow are scored, and the picker takes one or ends the run.

    Args:
        name: The agent's name in runs and logs.
        state: Its subclass of `State`.
        steps: Its steps. On a tie, the earlier candidate is picked.
        start: The names of the steps that may come first. By default, any.
        picker: `highest()`, the default, `first()`, or `every()`.
        limits: The limits of each run. By default, `Limits()`.
        keep: The fields that a thread keeps from one run to the next. The others are reset, unless
            they have a reducer.
        inputs: The optional fields that a caller of the service may set.
        output: A function from the final state to the run's output. By default, the output is every
            field except `trail`. It is not called while the run waits.
        deps: A sync or async function that makes `context.deps` for a run that was given none, as
            on a worker.
        undo_on_failure: Whether a run that fails or is cancelled undoes its finished writes,
            and those of the runs and agents that worked for it.
        migrate: A function for a stored state that no longer fits. It gets the old fields as a
            dict of JSON data, and returns the new ones. A field that it leaves out keeps its
            stored value, or is dropped if the state no longer has it.
    """

    def __init__(
        self,
        name: str,
        state: type[S],
        steps: Sequence[Step[S]],
        *,
        start: Sequence[str] | None = None,
        picker: Picker | None = None,
        limits: Limits | None = None,
        keep: Sequence[str] = (),
        inputs: Sequence[str] = (),
        output: Callable[[S], Any] | None = None,
        deps: Callable[[], Any] | None = None,
        undo_on_failure: bool = False,
        migrate: Callable[[dict[str, Any]], Mapping[str, Any] | S] | None = None,
    ) -> None:
        self.name = name
        self.state = state
        self.steps = list(steps)
        self.start = [start] if isinstance(start, str) else start
        self.picker = picker or highest()
        self.limits = limits or Limits()
        self.keep = [keep] if isinstance(keep, str) else list(keep)
        self.inputs = [inputs] if isinstance(inputs, str) else list(inputs)
        self.model: Any = None
        self.plugins: list[PluginLike] = []
        self._output = output or dump_state
        self._deps, self._undo_on_failure, self._migrate = deps, undo_on_failure, migrate
        self._site = DefinitionSite()
        defined.add(self)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        vars(self).pop("_spec", None)  # the cached spec is now out of date

    def compile(self, checkpointer: Checkpointer = None) -> CompiledStateGraph[Any, Any, Any, Any]:
        """Compile the agent to a `StateGraph`, with a node and a scored edge for each step.

        Args:
            checkpointer: Any LangGraph checkpointer. On `scoregraph.checkpointer()`, runs are also
                recorded.

        Returns:
            An ordinary compiled graph.

        Raises:
            WiringError: If the agent is defined wrongly, as when it names an unknown step or field.
        """
        from scoregraph.core.runtime.compiler import compile_graph

        return compile_graph(self._spec, checkpointer)

    def configured(
        self,
        *,
        name: str | None = None,
        model: Any = None,
        limits: Limits | None = None,
        plugins: Sequence[PluginLike] = (),
        scorers: Mapping[str, ScorerLike] | None = None,
    ) -> Agent[S]:
        """Return a copy of the agent with some settings changed.

        Args:
            name: A new name.
            model: A model's name, or a LangChain chat model, to use as both `context.model` and
                `context.strong_model`.
            limits: New limits.
            plugins: Plugins to add: instances, installed names, or paths of `.monty` scripts.
            scorers: Replacement scorers, by step name.

        Returns:
            The new agent. This one is unchanged.

        Raises:
            WiringError: If `scorers` names an unknown step.
        """
        self._spec.require_known("scorers", "step", scorers or (), self._spec.steps_by_name)
        steps = [copy.copy(step) for step in self.steps]
        for step in steps:
            step.score = scorer((scorers or {}).get(step.name, step.score))
        changed = Agent(
            *(name or self.name, self.state, steps),
            start=self.start,
            picker=self.picker,
            limits=limits or self.limits,
            keep=self.keep,
            inputs=self.inputs,
            output=self._output,
            deps=self._deps,
            undo_on_failure=self._undo_on_failure,
            migrate=self._migrate,
        )
        changed.model = self.model if model in (None, "") else check_model(model)
        changed.plugins = [*self.plugins, *([plugins] if isinstance(plugins, str) else plugins)]
        return changed

    async def within(self, given: str | Mapping[str, Any] | S) -> S:
        """Run this agent as a subgraph of the current step.

        It shares the enclosing run's audit log and limits, and resumes from its own last finished
        step. Calls are told apart by their input, so several may run in parallel.

        Args:
            given: The input: text, a mapping of fields, or a state.

        Returns:
            The final state.

        Raises:
            InputError: If the input is invalid.
            ScoregraphError: If the agent fails or reaches a limit. The subclass matches the cause.
        """
        from scoregraph.core.runtime.subgraphs import run_within

        values = await run_within(self._spec, self._spec.read_input(given))
        state = self.state.model_validate(values)
        if failure := state.trail.failure:
            raise failure.as_error()
        return state

    @functools.cached_property
    def _spec(self) -> AgentSpec[S]:
        return AgentSpec(
            name=self.name,
            state=self.state,
            steps=self.steps,
            start=self.start,
            picker=self.picker,
            limits=self.limits,
            keep=self.keep,
            inputs=self.inputs,
            model=self.model,
            plugins=self.plugins,
            output=self._output,
            origin=functools.partial(self._site.locate, self),
            deps=self._deps,
            undo_on_failure=self._undo_on_failure,
            migrate=self._migrate,
        )


def spec_of(agent: Agent[S]) -> AgentSpec[S]:
    """Return the agent's spec for the runtime. Not a method, to keep it out of the public API."""
    return agent._spec  # noqa: SLF001
