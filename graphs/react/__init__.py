"""The ReAct agent: reason, act through the guard and observe, until there is an answer."""

from collections.abc import Iterable
from typing import Any

from scoregraph import Agent, Guard, Limits, Step, after, missing, threshold, when
from scoregraph.graphs.common.toolbox import builtin_tools
from scoregraph.graphs.react.state import ReactState
from scoregraph.graphs.react.steps import ReactSteps, output


def has_calls(state: ReactState) -> bool:
    """Whether the model has asked for a tool."""
    return state.open is not None


def has_more_parts(state: ReactState) -> bool:
    """Whether the task has another part to answer."""
    return state.answer is not None and len(state.parts) > 1


def is_long(state: ReactState) -> bool:
    """Whether the conversation has grown too long for the model."""
    return state.is_long


def has_memories(state: ReactState) -> bool:
    """Whether the user has memories that may help."""
    return state.has_memories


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
    actions = ReactSteps(guard, instructions, iterations)
    out_of_iterations = threshold("iterations", iterations - 1)
    return Agent(
        name,
        ReactState,
        start=["begin"],
        steps=[
            Step(actions.begin, then=["summarize", "recall", "reason"], durability="later"),
            Step(actions.summarize, score=when(is_long), then=["recall", "reason"]),
            Step(actions.recall, score=0.9 * when(has_memories), then=["reason"]),
            Step(
                actions.reason,
                score=0.5 * missing("answer"),
                then=["act", "next_part", "fall_back", "remember"],
                durability="async",
            ),
            Step(
                actions.next_part,
                score=when(has_more_parts),
                then=["next_part", "reason", "remember"],
            ),
            Step(
                actions.act,
                score=when(has_calls) * after("reason"),
                then=["observe"],
                durability="later",  # a write stores the steps before it with its intent
            ),
            Step(
                actions.observe,
                score=after("act"),
                then=["stop", "ask_person", "reason"],
                durability="later",
            ),
            Step(
                actions.ask_person,
                score=0.8 * threshold("failures", guard.corrections),
                then=["reason"],
            ),
            Step(actions.stop, score=out_of_iterations + threshold("repeats", 1), then=[]),
            Step(actions.fall_back, score=when(no_model), then=["reason"]),
            Step(actions.remember, score=0.2 * when(has_answered_a_user), then=[]),
        ],
        limits=limits or Limits(steps=4 * iterations + 20, attempts=iterations + 4, seconds=600),
        keep=["open", "summary", "first_request", "tool_state"],
        output=output,
    )


agent = react(builtin_tools())
