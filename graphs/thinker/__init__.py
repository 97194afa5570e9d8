"""The thinker: it plans in subgoals, picks actions by utility, and replans what fails."""

from collections.abc import Iterable
from typing import Any

from scoregraph import Agent, Guard, Limits, Step, WiringError, after, not_run, when
from scoregraph.graphs.common.toolbox import builtin_tools
from scoregraph.graphs.thinker import utility
from scoregraph.graphs.thinker.acting import ActingSteps
from scoregraph.graphs.thinker.finishing import finish, give_up, learn, output
from scoregraph.graphs.thinker.planning import PlanningSteps, clarify, fast_path
from scoregraph.graphs.thinker.replanning import ReplanningSteps
from scoregraph.graphs.thinker.state import ThinkerState


def is_simple(state: ThinkerState) -> bool:
    """Whether the goal is simple enough to need no plan."""
    return state.simple


def unplanned(state: ThinkerState) -> bool:
    """Whether there is no plan yet."""
    return not state.subgoals


def is_ambiguous(state: ThinkerState) -> bool:
    """Whether it has a question for the user."""
    return state.question is not None


def has_work(state: ThinkerState) -> bool:
    """Whether a subgoal is open and has no proposed action yet."""
    return no_failures(state) and not state.options and state.next_subgoal is not None


def has_failure(state: ThinkerState) -> bool:
    """Whether a subgoal has met a setback."""
    return state.setback is not None


def is_critical(state: ThinkerState) -> bool:
    """Whether the chosen action is critical enough for a vote."""
    return state.chosen is not None and state.chosen.critical


def has_choice(state: ThinkerState) -> bool:
    """Whether an action has been chosen."""
    return state.chosen is not None


def has_result(state: ThinkerState) -> bool:
    """Whether an action's result is waiting to be checked."""
    return state.result is not None


def no_failures(state: ThinkerState) -> bool:
    """Whether no step of the run has failed."""
    return not state.trail.failures


def goal_unmet(state: ThinkerState) -> bool:
    """Whether a top-level subgoal has failed or is still open."""
    return bool(state.undone)


def thinker(
    tools: Guard | Iterable[Any] = (),
    *,
    instructions: str = "",
    replans: int = 6,
    votes: int = 1,
    curiosity: float = 0.3,
    limits: Limits | None = None,
    name: str = "thinker",
) -> Agent[ThinkerState]:
    """Build an agent that splits a goal into subgoals, acts on them, and replans what fails.

    Args:
        tools: The agent's tools, or a `Guard` that holds them. Tools given with a run are added.
        instructions: Text to add to the prompts that plan and choose actions.
        replans: The maximum number of changes to the plan in a run.
        votes: The number of samples, from 1 to 15. Above 1, a dangerous call or a critical
            subgoal needs a majority of them to agree.
        curiosity: The weight of information gain in an action's utility, from 0 to 1.
        limits: A run's limits. The default is 250 steps, 60 attempts of a step, and 30 minutes.
        name: The agent's name.

    Returns:
        An agent whose output has `answer`, `subgoals`, `calls`, `replans`, `failures`,
        `recovered`, `lessons`, `sources` and `notes`.

    Raises:
        WiringError: If `replans`, `votes` or `curiosity` is out of range, or two tools have the
            same name.
    """
    if replans < 0 or not 1 <= votes <= 15 or not 0 <= curiosity <= 1:
        raise WiringError("replans is 0 or more, votes is 1 to 15, and curiosity is 0 to 1.")
    guard = tools if isinstance(tools, Guard) else Guard(tools)
    planner, actor = PlanningSteps(guard, instructions), ActingSteps(guard, instructions, votes)
    options = [f"option_{number}" for number in range(1, utility.MAX_OPTIONS + 1)]
    next_steps = ["replan", "propose", "finish"]
    return Agent(
        name,
        ThinkerState,
        start=["understand"],
        steps=[
            Step(planner.understand, then=["clarify", "fast_path", "plan"]),
            Step(clarify, score=when(is_ambiguous), then=["fast_path", "plan", "propose"]),
            Step(fast_path, score=0.8 * when(unplanned) * when(is_simple), then=["propose"]),
            Step(planner.plan, score=0.5 * when(unplanned), then=["clarify", *next_steps]),
            Step(
                actor.propose,
                score=0.5 * when(has_work),
                then=["clarify", *options, "no_option", *next_steps],
            ),
            *(
                Step(
                    actor.option_action(index),
                    name=option,
                    score=utility.of_option(index, curiosity),
                    then=["clarify", "vote", "act", *next_steps],
                )
                for index, option in enumerate(options)
            ),
            Step(actor.no_option, score=utility.of_nothing(curiosity), then=next_steps),
            Step(actor.vote, score=when(is_critical), then=["act", *next_steps]),
            Step(actor.act, score=0.9 * when(has_choice), then=["reflect"]),
            Step(actor.reflect, score=when(has_result), then=next_steps),
            Step(
                ReplanningSteps(guard, instructions, replans).replan,
                score=when(has_failure),
                then=next_steps,
            ),
            Step(finish, score=0.05 * when(no_failures), then=["learn"]),
            Step(learn, score=not_run("learn"), then=["give_up"]),
            Step(give_up, score=after("learn") * when(goal_unmet), then=[]),
        ],
        limits=limits or Limits(steps=250, attempts=60, seconds=1800),
        keep=["earlier", "tool_state"],
        output=output,
    )


agent = thinker(builtin_tools())
