"""The thinker: it plans in subgoals, picks actions by utility, and replans what fails."""

from collections.abc import Iterable
from typing import Any

from scoregraph import (
    Agent,
    Guard,
    Limits,
    Scorer,
    Step,
    WiringError,
    after,
    not_run,
    probability,
    threshold,
    tunable,
    when,
)
from scoregraph.graphs.common.toolbox import builtin_tools
from scoregraph.graphs.thinker import conditions as is_so
from scoregraph.graphs.thinker import planning, utility
from scoregraph.graphs.thinker.acting import ActingSteps, abandon, reflect
from scoregraph.graphs.thinker.conditions import provided
from scoregraph.graphs.thinker.finishing import doubt, finish, give_up, learn, output
from scoregraph.graphs.thinker.guided import steps as guided
from scoregraph.graphs.thinker.starting import clarify, understand
from scoregraph.graphs.thinker.state import ThinkerState
from scoregraph.graphs.thinker.upgrading import migrate

# Only options and remedies have graded scores. Elsewhere, the first step that applies is taken.
_OPTIONS = [f"option_{number}" for number in range(1, utility.MAX_OPTIONS + 1)]
_QUEUE = ["vote", "check_call", "act"]
_SUBGOAL = ["look", "check_effect", "answer", "work_out"]
_NEXT_SUBGOAL = ["take_up", "finish"]

small, strong = when(is_so.is_small), when(is_so.is_strong)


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
    actor = ActingSteps(guard, instructions, votes)

    def has_replans_left(state: ThinkerState) -> bool:
        """Whether the plan may be changed once more."""
        return state.replans < replans

    may_replan = provided(is_so.may_go_round) * when(has_replans_left)
    gives_up = provided(is_so.has_setback) * when(is_so.has_no_remedies)
    return Agent(
        name,
        ThinkerState,
        start=["understand"],
        steps=[
            Step(understand, then=["split", "plan"]),
            *_strong_way(planning.PlanningSteps(guard, instructions), may_replan, curiosity),
            *_small_way(guided.GuidedSteps(guard, instructions), actor, may_replan),
            Step(
                clarify,
                score=provided(is_so.is_ambiguous),
                then=["split", "plan", "observe", "propose", "review"],
            ),
            Step(
                actor.vote,
                score=provided(is_so.is_critical) if votes > 1 else 0,
                then=["abandon", "check_call", "act"],
            ),
            Step(actor.act, score=provided(is_so.has_calls), then=["observe", "reflect"]),
            Step(
                abandon,
                score=gives_up + probability("remedy", "none"),
                then=["take_up", "propose", "review", "finish"],
            ),
            Step(finish, score=provided(is_so.is_over), then=["learn"]),
            Step(learn, score=not_run("learn"), then=["give_up"]),
            Step(give_up, score=after("learn") * when(is_so.goal_unmet), then=[]),
        ],
        limits=limits or Limits(steps=250, attempts=60, seconds=1800),
        keep=["earlier", "tool_state"],
        migrate=migrate,
        output=output,
    )


def _strong_way(own: planning.PlanningSteps, may_replan: Scorer, curiosity: float) -> list[Step]:
    # `observe` is for a small model's run that format 2 stored in one of these steps.
    proposed = ["clarify", *_OPTIONS, "no_option", "find_tools", "review", "observe"]
    most_repeats = tunable("repeats", 1, high=5)
    is_unsure = threshold("unmet", tunable("unmet", 0.5))

    def makes_progress(state: ThinkerState) -> bool:
        """Whether its calls still bring something new."""
        return state.repeats <= most_repeats

    return [
        Step(
            own.propose,
            name="plan",
            score=strong * provided(is_so.unplanned),
            then=proposed,
            formerly="fast_path",
        ),
        Step(
            own.propose,
            score=strong * provided(is_so.has_more_to_do) * when(makes_progress),
            then=proposed,
        ),
        Step(own.replan, score=strong * may_replan, then=proposed),
        Step(own.propose, name="find_tools", score=provided(is_so.wants_tools), then=proposed),
        *(
            Step(planning.take(n), name=name, score=utility.of_option(n, curiosity), then=_QUEUE)
            for n, name in enumerate(_OPTIONS)
        ),
        Step(planning.no_option, score=utility.of_nothing, then=["replan", "abandon"]),
        Step(
            reflect,
            score=when(is_so.has_results),
            then=["observe", "replan", "abandon", "vote", "act", "propose", "review"],
        ),
        Step(
            own.review,
            score=strong * provided(is_so.has_no_options),
            then=["replan", "doubt", "finish"],
        ),
        Step(doubt, score=provided(is_so.all_reached) * is_unsure, then=["finish"]),
    ]


def _small_way(own: guided.GuidedSteps, actor: ActingSteps, may_replan: Scorer) -> list[Step]:
    """A small model leans towards yes, so its doubts count early."""

    def likely(field: str, above: float, name: str | None = None) -> Scorer:
        return threshold(field, tunable(name or field, above))

    go_on = [*_QUEUE, *_SUBGOAL]
    remedies = ["try_again", "other_value", "other_tool", "abandon"]
    judged = ["doubt_subgoal", "close_subgoal"]
    return [
        Step(own.split, score=small * provided(is_so.unplanned), then=["take_up"]),
        Step(
            reflect,
            name="observe",
            score=small * provided(is_so.has_no_options),
            then=["look_again", "diagnose", "abandon", *_QUEUE, "take_up", *_SUBGOAL],
        ),
        Step(
            own.take_up,
            score=small * provided(is_so.is_between_subgoals),
            then=["reply", *_SUBGOAL],
        ),
        Step(own.reply, score=after("take_up") * likely("needs_no_tool", 0.85), then=_NEXT_SUBGOAL),
        Step(own.look, score=provided(is_so.is_looking), then=["act", *_SUBGOAL]),
        Step(guided.look_again, score=provided(is_so.look_up_failed), then=go_on),
        Step(own.answer, score=provided(is_so.has_looked) * likely("only_asks", 0.9), then=judged),
        Step(own.work_out, score=provided(is_so.needs_a_change), then=["abandon", *_QUEUE]),
        Step(
            own.check_call,
            score=small * provided(is_so.is_unchecked),
            then=["drop_call", "ask_first", "act"],
        ),
        Step(
            guided.drop_call,
            score=likely("unasked", 0.7),
            then=[*_QUEUE, "check_effect", "abandon"],
        ),
        Step(actor.ask_first, score=likely("unsure", 0.1), then=["observe"]),
        Step(own.diagnose, score=may_replan, then=remedies),
        Step(guided.try_again, score=probability("remedy", "again"), then=["act"]),
        Step(own.other_value, score=probability("remedy", "value"), then=["abandon", *_QUEUE]),
        Step(own.other_tool, score=probability("remedy", "tool"), then=["abandon", *_QUEUE]),
        Step(
            own.check_effect,
            score=provided(is_so.has_changed),
            then=["distrust", "check_subgoal"],
        ),
        Step(guided.distrust, score=likely("no_effect", 0.25), then=["diagnose", "abandon"]),
        Step(own.check_subgoal, score=provided(is_so.has_changed), then=judged),
        Step(guided.doubt_subgoal, score=likely("unmet", 0.1, "small_unmet"), then=_NEXT_SUBGOAL),
        Step(guided.close_subgoal, score=provided(is_so.was_checked), then=_NEXT_SUBGOAL),
    ]


agent = thinker(builtin_tools())
