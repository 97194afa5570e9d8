"""The agents and tools that the tests' servers offer. They work in the server's folder."""

import asyncio
import os
import signal
from pathlib import Path

from langgraph.types import interrupt

import scoregraph as sg


def record(line):
    with Path("record").open("a") as file:
        print(line, file=file)


@sg.tool(risk="dangerous")
def pay(to: str, amount: int) -> str:
    """Send money."""
    record(f"pay {to} {amount}")
    return f"Paid {to}."


@sg.tool(risk="write")
def post(text: str) -> str:
    """Post a letter."""
    raise OSError(f"The line dropped at {text}")


class Job(sg.State):
    text: str
    answer: str | None = None
    privileged: bool = False


def first(job):
    record(f"first {job.text}")


async def second(job):
    record(f"second {job.text}")
    while Path(f"hold {job.text}").exists():
        await asyncio.sleep(0.02)
    if job.text == "poison":
        os.kill(os.getpid(), signal.SIGKILL)


def third(job):
    record(f"third {job.text}")
    return {"answer": job.text}


def enquire(job):
    return {"answer": f"{interrupt(f'Who is {job.text}?')}, {interrupt('And where?')}"}


relay = sg.Agent(
    "relay",
    Job,
    start=["first"],
    steps=[
        sg.Step(first, then=["second"]),
        sg.Step(second, then=["third"]),
        sg.Step(third, then=[]),
    ],
)
curious = sg.Agent("curious", Job, [sg.Step(enquire)])
