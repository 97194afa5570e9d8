"""An agent as the runtime sees it: its parts, its input and output, and its next decision."""

import difflib
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from scoregraph.core.base.concurrency import call, in_thread, is_async
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import CodeChanged, InputError, WiringError, describe
from scoregraph.core.base.storable import storable
from scoregraph.core.plugins import base as plugins
from scoregraph.core.plugins.base import Plugin, PluginLike
from scoregraph.core.plugins.loading import load_plugins
from scoregraph.core.runtime.scope import RunObjects, current_scope
from scoregraph.core.steps.chat import ChatState, read_messages
from scoregraph.core.steps.limits import Limits
from scoregraph.core.steps.pickers import Picker
from scoregraph.core.steps.scorers import Score
from scoregraph.core.steps.state import State, Trail, dump_state
from scoregraph.core.steps.step import Step
from scoregraph.core.steps.tunables import Tunable, named_by, using

S = TypeVar("S", bound=State)
PARALLEL = "parallel"  # the node in which the steps of a parallel picker run


@dataclass(frozen=True)
class Decision:
    """The scores of the candidate steps, and the pick. `barred` steps have failed, and score 0."""

    after: str | None
    picker: str
    scores: dict[str, Score]
    barred: list[str]
    chosen: str | None
    parallel: list[str]  # all that are chosen, if there are several
    tunables: dict[Tunable, float]  # the values that it used
    version: int | None = None  # the stored version that they came from

    @property
    def node(self) -> str | None:
        return PARALLEL if self.parallel else self.chosen

    def plain(self) -> dict[str, Any]:
        candidates = [
            {"step": step, "score": score.plain(), "barred": step in self.barred}
            for step, score in self.scores.items()
        ]
        used = {tunable.name: value for tunable, value in self.tunables.items()}
        return {
            "after": self.after,
            "picker": self.picker,
            "candidates": candidates,
            "chosen": self.chosen,
            **({"parallel": self.parallel} if self.parallel else {}),
            **({"tunables": used} if used else {}),
            **({"version": self.version} if used and self.version else {}),
        }


@dataclass(eq=False)
class AgentSpec(Generic[S]):
    """An Agent's attributes. `origin()` says where another process can find that agent."""

    name: str
    state: type[S]
    steps: Sequence[Step]
    start: Sequence[str] | None
    picker: Picker
    limits: Limits
    keep: Sequence[str]
    inputs: Sequence[str]
    model: Any  # a name, or a LangChain chat model
    plugins: Sequence[PluginLike]
    output: Callable[[S], Any]
    origin: Callable[[], dict[str, Any]]
    deps: Callable[[], Any] | None = None
    undo_on_failure: bool = False
    migrate: Callable[[dict[str, Any]], Any] | None = None
    graph: Any = None  # set by the compiler on first use

    @functools.cached_property
    def steps_by_name(self) -> dict[str, Step]:
        return {step.name: step for step in self.steps}

    @functools.cached_property
    def former_names(self) -> dict[str, Step]:
        return {name: step for step in self.steps for name in step.formerly}

    @functools.cached_property
    def carried_fields(self) -> set[str]:
        """The fields that a thread's next run starts with: those kept, and those with a reducer."""
        fields = self.state.model_fields
        return {*self.keep, *(name for name in fields if any(map(callable, fields[name].metadata)))}

    def step_named(self, name: str) -> Step:
        """The step that a stored run knows by this name. Raises CodeChanged if there is none."""
        if not (step := self.steps_by_name.get(name) or self.former_names.get(name)):
            raise CodeChanged(self.lacks_step(name))
        return step

    def lacks_step(self, name: str) -> str:
        return (
            f"The run has come to step {name}, which agent {self.name} no longer has. If it was "
            f'renamed, say so with Step(..., formerly="{name}"), and then resume the run.'
        )

    def rename_steps(self, trail: Trail) -> None:
        """Give the steps in a stored trail today's names."""

        def renamed(name: str) -> str:
            return self.former_names[name].name if name in self.former_names else name

        trail.last = trail.last and renamed(trail.last)
        trail.together = [renamed(name) for name in trail.together]
        for part in ("statuses", "attempts", "failures"):
            setattr(trail, part, {renamed(k): v for k, v in getattr(trail, part).items()})

    def last_node(self, trail: Trail) -> str | None:
        """The node that ran last, whose edge makes the next decision."""
        return PARALLEL if trail.together else trail.last and self.step_named(trail.last).name

    @property
    def recursion_limit(self) -> int:
        """High enough that our own step limit, which keeps the output, is reached first."""
        return 2 * self.limits.steps + 10

    def apply_model(self, settings: Settings) -> Settings:
        """Return `settings` with the agent's own model, if any, as `model` and `strong_model`.

        The agent's subgraphs inherit these settings.
        """
        if not isinstance(self.model, str):
            return settings
        return settings.model_copy(update={"model": self.model, "strong_model": self.model})

    def marks(self, origin: dict[str, Any]) -> dict[str, Any]:
        """`origin`, with what a process must know about the run before it loads the agent."""
        return {**origin, "undo": True} if self.undo_on_failure else origin

    async def with_defaults(self, objects: RunObjects) -> RunObjects:
        """The run's objects, with the agent's own deps and chat model where it was given none."""
        if objects.model is None and not isinstance(self.model, str | None):
            objects = replace(objects, model=self.model)
        if objects.deps is not None or not self.deps:
            return objects
        try:
            return replace(objects, deps=await call(self.deps))
        except Exception as error:
            raise InputError(f"Agent {self.name} can't make its deps. {describe(error)}") from None

    async def load_plugins(self, settings: Settings) -> list[Plugin]:
        given = [*settings.plugins, *self.plugins]
        return await in_thread(load_plugins, given) if given else []

    async def prepare_input(
        self, given: str | Mapping[str, Any] | S, settings: Settings
    ) -> dict[str, Any]:
        """Return a run's input in its stored form, validated and passed through the plugins."""
        fields = self.read_input(given)
        if chosen := await self.load_plugins(settings):
            return self.read_input(await plugins.before(chosen, self.name, fields))
        return fields

    def successors(self, after: str | None) -> Sequence[Step]:
        if after == PARALLEL and self.picker.is_parallel:
            return self.steps
        names = self.start if after is None else self.step_named(after).then
        return self.steps if names is None else [self.steps_by_name[name] for name in names]

    def candidates(self, trail: Trail) -> list[Step]:
        after: Sequence[str | None] = [*trail.together] or [trail.last]
        return list(dict.fromkeys(step for name in after for step in self.successors(name)))

    def decide(self, state: S, tuned: Mapping[str, Any] | None = None) -> Decision:
        """Score the candidates and pick. `tuned` is a stored version: by default, the run's own."""
        if tuned is None and (scope := current_scope.get()):
            tuned = scope.origin.get("tuned")
        if not tuned or tuned["agent"] != self.name:  # an inner agent's names are its own
            tuned = {"values": {}, "version": None}
        candidates = self.candidates(state.trail)
        with using(tuned["values"]) as used:
            scores = {step.name: step.score.score(state) for step in candidates}
            # Picking a failed step again would repeat whatever it did before it failed.
            barred = [name for name in scores if name in state.trail.failures]
            values = {name: 0 if name in barred else score.value for name, score in scores.items()}
            index, picker = self.picker.pick(list(values.values())), self.picker.name
            passing = [
                name
                for name, value in values.items()
                if self.picker.is_parallel and self.picker.pick([value]) is not None
            ]
        chosen = None if index is None else candidates[index].name
        parallel = passing * (len(passing) > 1)
        return Decision(
            state.trail.last, picker, scores, barred, chosen, parallel, used, tuned["version"]
        )

    def tunables(self, others: Iterable[Tunable] = ()) -> dict[str, Tunable]:
        """The tunables that its scorers and its picker name, and `others`, by name."""
        numbers = [
            number
            for step in self.steps
            for part in step.score.walk()
            for number in (part.formula.numbers if part.formula else named_by(part.function))
        ]
        found: dict[str, Tunable] = {}
        for number in (*numbers, self.picker.above, *others):
            if isinstance(number, Tunable) and found.setdefault(number.name, number) != number:
                raise WiringError(f"Agent {self.name} has two different tunables {number.name}.")
        return found

    def read_input(self, given: str | Mapping[str, Any] | S) -> dict[str, Any]:
        """Return the fields that `given` sets, validated and in their stored form."""
        if isinstance(given, str):
            given = {self.text_field: given}
        elif isinstance(given, Mapping) and self._is_chat(given):
            given = self._from_chat(given)
        try:
            state = self.state.model_validate(
                storable(dict(given)) if isinstance(given, Mapping) else given
            )
            return dump_state(state, state.model_fields_set - {"trail"})
        except (ValidationError, PydanticSerializationError) as error:
            raise InputError(f"Bad input for agent {self.name}. {describe(error)}") from None

    def read_output(self, state: S) -> Any:
        output = storable(to_jsonable_python(self.output(state)))
        if not (isinstance(state, ChatState) and state.incoming):
            return output
        fields = output if isinstance(output, dict) else {"answer": output}
        return {**fields, **dump_state(state, {"messages"})}

    def _is_chat(self, given: Mapping[str, Any]) -> bool:
        return (
            issubclass(self.state, ChatState)
            and "messages" in given
            and self.text_field not in given
        )

    def _from_chat(self, given: Mapping[str, Any]) -> dict[str, Any]:
        incoming = read_messages(given["messages"])
        others = {name: value for name, value in given.items() if name != "messages"}
        return {**others, self.text_field: incoming[-1]["content"], "incoming": incoming}

    @functools.cached_property
    def input_fields(self) -> list[str]:
        """The fields that a service caller may set.

        The rest are private: a caller who could set `customer` could pose as anyone.
        """
        names = [name for name, field in self.state.model_fields.items() if field.is_required()]
        with suppress(InputError):
            names.append(self.text_field)
        return list(dict.fromkeys([*names, *self.inputs]))

    @property
    def text_field(self) -> str:
        fields = self.state.model_fields
        texts = [name for name, field in fields.items() if field.annotation in (str, str | None)]
        if not texts:
            raise InputError(f"Agent {self.name} has no text field. Give its input as JSON.")
        return min(texts, key=lambda name: not fields[name].is_required())

    def check_wiring(self) -> None:
        if not (isinstance(self.state, type) and issubclass(self.state, State)):
            raise WiringError(f"The state of agent {self.name} must extend scoregraph.State.")
        if not self.steps:
            raise WiringError(f"Agent {self.name} has no steps.")
        fields = self.state.model_fields
        for name, field in fields.items():
            if field.alias or field.validation_alias or field.exclude:
                raise WiringError(f"Field {name} is checkpointed: it can't have alias or exclude.")
        self.tunables()
        self.require_known("start", "step", self.start or (), self.steps_by_name)
        self.require_known("keep", "field", self.keep, fields)
        self.require_known("inputs", "field", self.inputs, fields)
        if self.picker.is_parallel and PARALLEL in self.steps_by_name:
            raise WiringError(f"With its picker, agent {self.name} can't name a step {PARALLEL}.")
        if self.migrate and (not callable(self.migrate) or is_async(self.migrate)):
            raise WiringError(f"The migrate of agent {self.name} must be a plain function.")
        for step in self.steps:
            for name in step.formerly:
                if name in (*self.steps_by_name, PARALLEL) or self.former_names[name] is not step:
                    raise WiringError(
                        f"Step {step.name} was formerly {name}, but that name is still in use."
                    )
            is_property = isinstance(getattr(self.state, step.each or "", None), property)
            lists = filter(None, [None if is_property else step.each, step.into])
            self.require_known(f"step {step.name}", "field", lists, fields)
            if self.steps_by_name[step.name] is not step or self.steps.count(step) > 1:
                raise WiringError(f"Agent {self.name} has two steps named {step.name}.")
            self.require_known(
                f"step {step.name}", "successor", step.then or (), self.steps_by_name
            )
            for part in step.score.walk():
                where = f"scorer {part.name} of step {step.name}"
                self.require_known(where, "field", part.fields, fields)
                self.require_known(where, "step", part.steps, self.steps_by_name)

    def require_known(
        self, where: str, kind: str, names: Iterable[str], known: Mapping[str, object]
    ) -> None:
        for name in names:
            if name not in known:
                close = difflib.get_close_matches(str(name), known, n=1)
                hint = f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(known)}."
                raise WiringError(
                    f"In agent {self.name}, {where} names an unknown {kind} {name!r}. {hint}"
                )
