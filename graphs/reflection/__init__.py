"""Reflection: generate, critique and improve, and return the best draft."""

from collections.abc import Sequence
from typing import Any

from pydantic import ValidationError, create_model

from scoregraph import Agent, Limits, Step, WiringError, not_run, when
from scoregraph.graphs.reflection import checks
from scoregraph.graphs.reflection.critics import Critic, TaskCritic, critic_of, default_critics
from scoregraph.graphs.reflection.state import ReflectionState, WritingState
from scoregraph.graphs.reflection.steps import (
    CritiqueSteps,
    WritingSteps,
    finish,
    output,
    state_checks,
)
from scoregraph.text import describe

__all__ = ["agent", "checks", "loop", "reflection"]


def uncritiqued(state: ReflectionState) -> bool:
    """Whether the latest draft has not been judged yet."""
    return bool(state.drafts) and state.drafts[-1].score is None


def unfinished(state: ReflectionState) -> bool:
    """Whether there is no reason to stop yet."""
    return state.reason_to_stop is None


def has_draft(state: ReflectionState) -> bool:
    """Whether there is a draft."""
    return state.best is not None


def mendable(state: ReflectionState) -> bool:
    """Whether code can repair a fault of the best draft, and has not tried in this round."""
    best = state.best
    tried = best is None or any(d.by == "mend" and d.round == best.round for d in state.drafts)
    return not tried and best is not None and any(c.mendable for c in best.critiques)


def should_repair_now(state: ReflectionState) -> bool:
    """Whether code should repair now. A strong model does it better, so its rounds come first."""
    return state.small_model or not unfinished(state)


def loop(
    name: str,
    state: type[ReflectionState],
    writers: Sequence[Step],
    critics: Sequence[Critic],
    first: Step | None = None,
    **options: Any,
) -> Agent[Any]:
    """Build the reflection loop around any writer steps. `options` go to the Agent.

    Each writer adds a draft, and must score above 0.1 for as long as it is needed. A `first`
    step comes before them.
    """
    names = [writer.name for writer in writers]
    for writer in writers:
        writer.then = ["critique", "finish"]
    if first:
        first.then = names
    return Agent(
        name,
        state,
        start=[first.name] if first else names,
        steps=[
            *filter(None, [first]),
            *writers,
            Step(CritiqueSteps(critics).critique, score=when(uncritiqued), then=[*names, "finish"]),
            Step(finish, score=0.1 * when(has_draft), then=[], recovers=True),
        ],
        limits=Limits(steps=250, attempts=110),
        inputs=["draft", "threshold", "rounds", "critique_prompt"],
        output=output,
        **options,
    )


def reflection(
    critics: Sequence[Any] | None = None,
    *,
    threshold: float = 0.8,
    rounds: int = 3,
    critique_prompt: str | None = None,
    writer_model: str | None = None,
    critic_model: str | None = None,
    verbose: bool = False,
    name: str = "reflection",
) -> Agent[ReflectionState]:
    """Build an agent that writes a text, critiques and improves it, and returns the best draft.

    A run's input can override each setting from `threshold` to `verbose`, and can give a `draft`
    to start from.

    Args:
        critics: Each is a check from `checks`; a function of `(text)` or `(text, task)` that
            returns True or None to pass, and False or a complaint to fail; `"task"`, for the
            checks that a model finds the task to demand; or `"model"` or any other text, for a
            model's score by that text. The default is `["task", "model"]`, but a small model's
            score is then asked for only where code has nothing to check.
        threshold: The score, above 0 and up to 1, at which a draft is accepted.
        rounds: The maximum number of drafts by the model, from 1 to 50, including the first.
        critique_prompt: What the model critic judges by.
        writer_model: The name of the model that writes; by default, the fast model.
        critic_model: The name of the model that critiques; by default, the strong model.
        verbose: Whether to print each draft and its critique on stderr.
        name: The agent's name.

    Returns:
        An agent whose output has `answer`, `text`, `score`, `passed`, `rounds`, `seconds`,
        `stopped`, `drafts` and `notes`.

    Raises:
        WiringError: If a setting is out of range, or `critics` is empty or holds a non-critic.
    """
    settings = {
        "threshold": threshold,
        "rounds": rounds,
        "critique_prompt": critique_prompt,
        "writer_model": writer_model,
        "critic_model": critic_model,
        "verbose": verbose,
    }
    try:
        ReflectionState.model_validate({"task": name, **settings})
    except ValidationError as error:
        raise WiringError(f"Bad setting for {name}. {describe(error)}") from None
    fields = ReflectionState.model_fields
    defaults: Any = {key: (fields[key].rebuild_annotation(), v) for key, v in settings.items()}
    judges = default_critics() if critics is None else [critic_of(given) for given in critics]
    if not judges:
        raise WiringError(f"{name} needs at least one critic.")
    write = WritingSteps(judges)
    writers = [
        Step(write.generate, score=not_run("generate")),
        Step(
            write.repair_draft,
            name="mend",
            score=when(has_draft) * when(mendable) * when(should_repair_now),
        ),
        Step(write.improve, score=0.6 * when(has_draft) * when(unfinished)),
    ]
    first = Step(state_checks) if any(isinstance(each, TaskCritic) for each in judges) else None
    state = create_model("Reflection", __base__=WritingState, **defaults)
    return loop(name, state, writers, judges, first)


agent = reflection()
