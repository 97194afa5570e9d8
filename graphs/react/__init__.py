"""The ReAct agent: reason, act through the guard, observe, and again until there is an answer."""

from collections.abc import Iterable
from typing import Any

from scoregraph import Agent, Guard, Limits, Step, after, missing, threshold, when
from scoregraph.graphs.react.state import Conversation
from scoregraph.graphs.react.steps import Actions, output
from scoregraph.graphs.toolbox import builtin_tools


def has_calls(state: Conversation) -> bool:
    return state.open is not None


def has_more_parts(state: Conversation) -> bool:
    return state.answer is not None and len(state.parts) > 1


def no_model(state: Conversation) -> bool:
    return state.outage is not None


def react(
    tools: Guard | Iterable[Any] = (),
    *,
    instructions: str = "",
    iterations: int = 12,
    limits: Limits | None = None,
    name: str = "react",
) -> Agent[Conversation]:
    """An agent that works with `tools`, for at most `iterations` turns of the model."""
    guard = tools if isinstance(tools, Guard) else Guard(tools)
    do = Actions(guard, instructions, iterations)
    spent = threshold("iterations", iterations - 1)
    return Agent(
        name,
        Conversation,
        start=["begin"],
        steps=[
            Step(do.begin, then=["reason"]),
            Step(do.reason, score=0.5 * missing("answer"), then=["act", "next_part", "fall_back"]),
            Step(do.next_part, score=when(has_more_parts), then=["next_part", "reason"]),
            Step(do.act, score=when(has_calls) * after("reason"), then=["observe"]),
            Step(do.observe, score=after("act"), then=["stop", "ask_person", "reason"]),
            Step(
                do.ask_person,
                score=0.8 * threshold("failures", guard.corrections),
                then=["reason"],
            ),
            Step(do.stop, score=spent + threshold("repeats", 1), then=[]),
            Step(do.fall_back, score=when(no_model), then=[]),
        ],
        limits=limits or Limits(steps=4 * iterations + 16, attempts=iterations + 4, seconds=600),
        keep=["messages", "open"],
        output=output,
    )


agent = react(builtin_tools())
