"""An Agent: a state, its steps, and the rule that picks among them."""

from __future__ import annotations

import copy
import difflib
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from scoregraph.core import plugins
from scoregraph.core.bridge import in_thread
from scoregraph.core.errors import InputError, WiringError, describe
from scoregraph.core.limits import Limits
from scoregraph.core.origin import Birthplace
from scoregraph.core.pickers import Picker, highest
from scoregraph.core.scorers import Score, ScorerLike, scorer
from scoregraph.core.state import State, plain
from scoregraph.core.step import Step
from scoregraph.core.storable import storable

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig
    from langgraph.graph.state import CompiledStateGraph
    from langgraph.types import Checkpointer

    from scoregraph.core.config import Settings
    from scoregraph.core.plugins import Plugin, PluginLike

S = TypeVar("S", bound=State)


@dataclass(frozen=True)
class Decision:
    after: str | None
    picker: str
    scores: dict[str, Score]
    barred: list[str]
    chosen: str | None

    def plain(self) -> dict[str, Any]:
        candidates = [
            {"step": step, "score": score.plain(), "barred": step in self.barred}
            for step, score in self.scores.items()
        ]
        return {
            "after": self.after,
            "picker": self.picker,
            "candidates": candidates,
            "chosen": self.chosen,
        }


class Agent(Generic[S]):
    """`start` names the steps that may come first: by default any.

    `keep` names the fields that a thread carries from run to run; the others start afresh.
    `inputs` names the optional fields that a caller of the service may set.
    `output(state)` gives the run's output: by default, every field.
    """

    def __init__(
        self,
        name: str,
        state: type[S],
        steps: Sequence[Step],
        *,
        start: Sequence[str] | None = None,
        picker: Picker | None = None,
        limits: Limits | None = None,
        keep: Sequence[str] = (),
        inputs: Sequence[str] = (),
        output: Callable[[S], Any] | None = None,
    ) -> None:
        self.name = name
        self.state = state
        self.steps = list(steps)
        self.start = [start] if isinstance(start, str) else start
        self.picker = picker or highest()
        self.limits = limits or Limits()
        self.keep = [keep] if isinstance(keep, str) else list(keep)
        self.inputs = [inputs] if isinstance(inputs, str) else list(inputs)
        self.model: str | None = None
        self.plugins: list[PluginLike] = []
        self._output = output or plain
        self._by_name = {step.name: step for step in steps}
        self._birthplace = Birthplace()

    def compile(self, checkpointer: Checkpointer = None) -> CompiledStateGraph[Any, Any, Any, Any]:
        """An ordinary compiled StateGraph: a node for each step, and a scored edge after each."""
        from scoregraph.core.graph import build

        self._check_wiring()
        return build(self, checkpointer)

    def configured(
        self,
        *,
        name: str | None = None,
        model: str | None = None,
        limits: Limits | None = None,
        plugins: Sequence[PluginLike] = (),
        scorers: Mapping[str, ScorerLike] | None = None,
    ) -> Agent[S]:
        """A copy with these changes. `scorers` replace those of the steps that they name."""
        self._require_known("scorers", "step", scorers or (), self._by_name)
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
        )
        changed.model = model or self.model
        changed.plugins = [*self.plugins, *([plugins] if isinstance(plugins, str) else plugins)]
        return changed

    async def within(self, given: str | Mapping[str, Any] | S) -> S:
        """Run as part of the step in progress, and return the final state.

        It shares that run's audit log and limits, and resumes from its own last finished step.
        If it fails, this raises.
        """
        config: RunnableConfig = {"recursion_limit": self._recursion_limit}
        values = await self._graph.ainvoke(self._read_input(given), config)
        state = self.state.model_validate(values)
        if failure := state.trail.failure:
            raise failure.as_error()
        return state

    @property
    def _recursion_limit(self) -> int:
        """High enough that our own limit on steps, which keeps the output, is met first."""
        return 2 * self.limits.steps + 10

    @functools.cached_property
    def _graph(self) -> CompiledStateGraph[Any, Any, Any, Any]:
        return self.compile()

    def _applied(self, settings: Settings) -> Settings:
        """An agent's own model serves both tiers, in its subgraphs too."""
        if not self.model:
            return settings
        return settings.model_copy(update={"model": self.model, "strong_model": self.model})

    async def _plugins(self, settings: Settings) -> list[Plugin]:
        given = [*settings.plugins, *self.plugins]
        return await in_thread(plugins.arranged, given) if given else []

    async def _admit(
        self, given: str | Mapping[str, Any] | S, settings: Settings
    ) -> dict[str, Any]:
        """A run's input as it is stored: validated, and changed by the plugins."""
        fields = self._read_input(given)
        if chosen := await self._plugins(settings):
            return self._read_input(await plugins.before(chosen, self.name, fields))
        return fields

    def _successors(self, after: str | None) -> list[Step]:
        names = self.start if after is None else self._by_name[after].then
        return self.steps if names is None else [self._by_name[name] for name in names]

    def _decide(self, state: S) -> Decision:
        candidates = self._successors(state.trail.last)
        scores = {step.name: step.score.score(state) for step in candidates}
        # Picking a failed step again would repeat whatever it did before it failed.
        barred = [name for name in scores if name in state.trail.failures]
        index = self.picker.pick([0 if n in barred else s.value for n, s in scores.items()])
        chosen = None if index is None else candidates[index].name
        return Decision(state.trail.last, self.picker.name, scores, barred, chosen)

    def _read_input(self, given: str | Mapping[str, Any] | S) -> dict[str, Any]:
        """The fields that `given` sets, validated and as they are stored."""
        if isinstance(given, str):
            given = {self._text_field(): given}
        try:
            state = self.state.model_validate(
                storable(dict(given)) if isinstance(given, Mapping) else given
            )
            return plain(state, state.model_fields_set - {"trail"})
        except (ValidationError, PydanticSerializationError) as error:
            raise InputError(f"Bad input for agent {self.name}. {describe(error)}") from None

    def _read_output(self, state: S) -> Any:
        return storable(to_jsonable_python(self._output(state)))

    @functools.cached_property
    def _open_fields(self) -> list[str]:
        """The others are the agent's own: a caller who set `customer` could pose as anyone."""
        names = [name for name, field in self.state.model_fields.items() if field.is_required()]
        with suppress(InputError):
            names.append(self._text_field())
        return list(dict.fromkeys([*names, *self.inputs]))

    def _text_field(self) -> str:
        fields = self.state.model_fields
        texts = [name for name, field in fields.items() if field.annotation in (str, str | None)]
        if not texts:
            raise InputError(f"Agent {self.name} has no text field. Give its input as JSON.")
        return min(texts, key=lambda name: not fields[name].is_required())

    def _check_wiring(self) -> None:
        if not (isinstance(self.state, type) and issubclass(self.state, State)):
            raise WiringError(f"The state of agent {self.name} must extend scoregraph.State.")
        if not self.steps:
            raise WiringError(f"Agent {self.name} has no steps.")
        fields = self.state.model_fields
        for name, field in fields.items():
            if field.alias or field.validation_alias or field.exclude:
                raise WiringError(f"Field {name} is checkpointed: it can't have alias or exclude.")
        self._require_known("start", "step", self.start or (), self._by_name)
        self._require_known("keep", "field", self.keep, fields)
        self._require_known("inputs", "field", self.inputs, fields)
        for step in self.steps:
            if self._by_name[step.name] is not step or self.steps.count(step) > 1:
                raise WiringError(f"Agent {self.name} has two steps named {step.name}.")
            self._require_known(f"step {step.name}", "successor", step.then or (), self._by_name)
            for part in step.score.walk():
                where = f"scorer {part.name} of step {step.name}"
                self._require_known(where, "field", part.fields, fields)
                self._require_known(where, "step", part.steps, self._by_name)

    def _require_known(
        self, where: str, kind: str, names: Iterable[str], known: Mapping[str, object]
    ) -> None:
        for name in names:
            if name not in known:
                close = difflib.get_close_matches(str(name), known, n=1)
                hint = f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(known)}."
                raise WiringError(
                    f"In agent {self.name}, {where} names an unknown {kind} {name!r}. {hint}"
                )
