"""The ReAct agent: reason, act through the guard and observe, until there is an answer."""

from collections.abc import Iterable
from typing import Any

from scoregraph import Agent, Guard, Limits, Step, missing, threshold, tunable, when
from scoregraph.graphs.common.toolbox import builtin_tools
from scoregraph.graphs.react import summary
from scoregraph.graphs.react.guided import GuidedSteps, judge_part, next_part, skip_part
from scoregraph.graphs.react.output import output
from scoregraph.graphs.react.state import ReactState, migrate
from scoregraph.graphs.react.steps import ReactSteps, ask_person, recall, remember

is_full = threshold("history_share", tunable("history_share", 0.5, low=0.1, high=0.9))
is_long = threshold("history_tokens", tunable("history_tokens", 16_000, low=4000, high=200_000))
is_slow = threshold("history_tokens", tunable("small_history_tokens", 2000, low=500, high=8000))
is_stuck = threshold("repeats", tunable("repeats", 1, high=5))
is_in_memory = threshold("in_memory", tunable("in_memory", 0.5))


def is_small(state: ReactState) -> bool:
    """Whether the model is a small one."""
    return state.small_model


def has_memories(state: ReactState) -> bool:
    """Whether the user has memories that may help."""
    return state.has_memories


def names_a_day(state: ReactState) -> bool:
    """Whether the task names a day."""
    return state.day is not None


def is_unanswered(state: ReactState) -> bool:
    """Whether the task has no answer yet."""
    return state.answer is None and not state.trail.failures


def has_changes(state: ReactState) -> bool:
    """Whether the model has asked for a tool that changes something."""
    return state.open is not None


def has_more_parts(state: ReactState) -> bool:
    """Whether the task has another part to answer."""
    return state.answer is not None and len(state.parts) > 1 and not state.trail.failures


def condition_is_open(state: ReactState) -> bool:
    """Whether the next part depends on this answer."""
    return has_more_parts(state) and bool(state.parts[1].only_if) and not state.verdict


def condition_fails(state: ReactState) -> bool:
    """Whether the next part's condition is not known to hold."""
    return has_more_parts(state) and state.parts[1].only_if not in (None, state.verdict)


def has_answered_a_user(state: ReactState) -> bool:
    """Whether a known user has been answered."""
    return state.has_user and state.answer is not None


def no_model(state: ReactState) -> bool:
    """Whether the model can't be reached."""
    return state.outage is not None


def react(
    tools: Guard | Iterable[Any] = (),
    *,
    instructions: str = "",
    iterations: int = 12,
    limits: Limits | None = None,
    name: str = "react",
) -> Agent[ReactState]:
    """Build a ReAct agent, which calls tools until it can answer its task.

    Args:
        tools: The agent's tools, or a `Guard` that holds them. Tools given with a run are added.
        instructions: Text to add to the system prompt.
        iterations: The maximum number of model turns in a run.
        limits: A run's limits. The default allows `iterations` turns and 600 seconds.
        name: The agent's name.

    Returns:
        An agent whose output has `answer`, `calls`, `iterations`, `sources` and `notes`.

    Raises:
        WiringError: If two tools have the same name.
    """
    guard = tools if isinstance(tools, Guard) else Guard(tools)
    own, guided = ReactSteps(guard, instructions, iterations), GuidedSteps(guard, instructions)
    small, unanswered = when(is_small), when(is_unanswered)
    out_of_turns = missing("answer") * threshold("iterations", iterations - 1)
    # Every score is 0 or 1, so the first step in each list that applies is taken.
    start, turn = ["recall", "prepare", "reason"], ["reason_briefly", "reason"]
    trouble = ["fall_back", "act", "stop", "ask_person"]
    parts = ["judge_part", "skip_part", "next_part", "remember"]
    return Agent(
        name,
        ReactState,
        start=["begin"],
        steps=[
            Step(own.begin, then=["summarize_briefly", "summarize", *start], durability="later"),
            Step(summary.FULL.write, name="summarize", score=is_full + is_long, then=start),
            Step(recall, score=when(has_memories), then=start[1:]),
            Step(
                own.reason,
                score=unanswered,
                then=[*trouble, "remember", "reason"],
                durability="async",
            ),
            Step(
                own.act,
                score=when(has_changes),
                then=["stop", "ask_person", *turn],
                durability="later",  # a write stores the steps before it with its intent
                formerly="observe",
            ),
            Step(ask_person, score=threshold("failures", guard.corrections), then=turn),
            Step(own.stop, score=out_of_turns + is_stuck, then=[]),
            Step(own.fall_back, score=when(no_model), then=turn),
            Step(remember, score=when(has_answered_a_user), then=[]),
            # A small model's way.
            Step(
                summary.BRIEF.write,
                name="summarize_briefly",
                score=small * (is_full + is_slow),
                then=start,
            ),
            Step(guided.prepare, score=small, then=["from_memory", "find_day", "reason_briefly"]),
            Step(guided.from_memory, score=is_in_memory, then=parts),
            Step(guided.find_day, score=when(names_a_day), then=["stop", "reason_briefly"]),
            Step(
                guided.reason_briefly,
                score=small * unanswered,
                then=[*trouble, *parts, "reason_briefly"],
                durability="async",
            ),
            Step(judge_part, score=when(condition_is_open), then=parts),
            Step(skip_part, score=when(condition_fails), then=parts),
            Step(next_part, score=when(has_more_parts), then=["reason_briefly", "judge_part"]),
        ],
        limits=limits or Limits(steps=4 * iterations + 20, attempts=iterations + 4, seconds=600),
        keep=["open", "summary", "first_request", "tool_state"],
        migrate=migrate,
        output=output,
    )


agent = react(builtin_tools())
