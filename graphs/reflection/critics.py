"""Critics: the shipped checks, a user's own functions, and models."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel, Field

from scoregraph import Context, Model, ModelError, WiringError, in_thread
from scoregraph.graphs.reflection.checks import Check, no_loop, stated
from scoregraph.graphs.reflection.state import Critique, Draft, ReflectionState

_NO_LOOP = no_loop()


class Critic:
    """Base class of critics. One that isn't `binding` sees only drafts that pass those that are."""

    binding = True

    def checks(self, state: Any) -> Sequence[Check]:
        return ()

    async def judge(self, draft: Any, state: Any, context: Context) -> list[Critique]:
        return await in_thread(lambda: [c(draft.text) for c in self.checks(state)])


class _CheckCritic(Critic):
    def __init__(self, check: Check) -> None:
        self._check = check

    def checks(self, state: Any) -> Sequence[Check]:
        return [self._check]


class TaskCritic(Critic):
    """The checks that the model found the task to demand, and one for a small model's loops."""

    def checks(self, state: Any) -> Sequence[Check]:
        return [*map(stated, state.constraints), *([_NO_LOOP] if state.small_model else [])]

    async def judge(self, draft: Any, state: Any, context: Context) -> list[Critique]:
        """Leave out a passed repetition check, which doesn't show that the text does its task."""
        critiques = await super().judge(draft, state, context)
        return [c for c in critiques if c.fails or c.critic != _NO_LOOP.name]


class _FunctionCritic(Critic):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._name = getattr(function, "__name__", "critic")
        parameters = inspect.signature(function).parameters.values()
        self._argument_count = sum(p.default is p.empty for p in parameters)

    async def judge(self, draft: Draft, state: ReflectionState, context: Context) -> list[Critique]:
        verdict = await in_thread(
            self._function, *(draft.text, state.task)[: self._argument_count or 1]
        )
        verdict = await verdict if inspect.isawaitable(verdict) else verdict
        if verdict is None or isinstance(verdict, str):
            return [Critique(critic=self._name, score=not verdict, comment=verdict or "")]
        if not isinstance(verdict, bool):
            raise WiringError(f"Critic {self._name} must return True, False, None or a complaint.")
        comment = inspect.getdoc(self._function) or f"It must pass the check {self._name}."
        return [Critique(critic=self._name, score=verdict, comment="" if verdict else comment)]


class _Opinion(BaseModel):
    fault: str = Field(json_schema_extra={"maxLength": 300})
    score: int = Field(ge=0, le=10)


class _ModelCritic(Critic):
    binding = False

    def __init__(self, prompt: str | None = None, optional: bool = False) -> None:
        self._prompt, self._optional = prompt, optional

    async def judge(self, draft: Draft, state: ReflectionState, context: Context) -> list[Critique]:
        model = judge_of(state, context)
        standard = self._prompt or state.critique_prompt
        wanted = standard or state.critic_model or not draft.critiques
        # A small model's opinion adds noise to what code has already checked.
        if self._optional and not wanted and (await model.profile()).needs_guidance:
            return []
        prompt = await model.prompt("critique", task=state.task, text=draft.text, standard=standard)
        try:
            opinion = await model.typed(prompt, _Opinion)
        except ModelError as error:
            if not draft.critiques:
                raise
            await context.note(f"The model critic is left out. {error}")
            return []
        score, comment = opinion.score / 10, opinion.fault
        return [Critique(critic="model", score=score, comment=comment, binding=False)]


def judge_of(state: ReflectionState, context: Context) -> Model:
    return context.model_named(state.critic_model) if state.critic_model else context.strong_model


def default_critics() -> list[Critic]:
    return [TaskCritic(), _ModelCritic(optional=True)]


def critic_of(given: Any) -> Critic:
    """Return the critic for a check, a function or a prompt."""
    if isinstance(given, Check):
        return _CheckCritic(given)
    if isinstance(given, str):
        prompt = None if given == "model" else given
        return TaskCritic() if given == "task" else _ModelCritic(prompt)
    if callable(given):
        return _FunctionCritic(given)
    raise WiringError(f"{given!r} is not a critic: give a check, a function or a prompt.")
