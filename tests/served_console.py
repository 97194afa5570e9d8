"""More agents for the console's tests. They work in the server's folder."""

import asyncio
import json
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

import scoregraph as sg


class Account(BaseModel):
    bank: Literal["North", "South"]
    number: int


@sg.tool(risk="dangerous")
def transfer(
    account: Account,
    amount: Decimal,
    tags: list[str],
    memo: str | None = None,
    urgent: bool = False,
) -> str:
    """Move money to an account."""
    given = [account.model_dump(), str(amount), tags, memo, urgent]
    with Path("record").open("a") as file:
        print("transfer", json.dumps(given), file=file)
    return "Moved."


def is_small(amount):
    """The amount is under 1000."""
    return amount < 1000


@sg.tool(risk="dangerous", preconditions=[is_small])
def bill(amount: Decimal, due: date) -> str:
    """Send a bill."""
    with Path("record").open("a") as file:
        print("bill", amount, due, file=file)
    return "Billed."


treasurer = sg.react([transfer, bill], name="treasurer")


class Tale(sg.State):
    text: str
    answer: str | None = None


async def released(name):
    while Path(f"hold {name}").exists():
        await asyncio.sleep(0.02)


async def narrate(tale, context):
    await context.model.text(tale.text)
    await released("the tale")
    return {"answer": "The end."}


narrator = sg.Agent("narrator", Tale, [sg.Step(narrate)], keep=["answer"])


async def recite(tale, context):
    """Streams three verses, each of which is taller than a screen, and waits after each."""
    text, show = "", context.answer_stream()
    for verse in "ABC":
        show(text := text + "".join(f"- **Line {verse}{n}** of a long song\n" for n in range(60)))
        await released(f"verse {verse}")
    return {"answer": text}


bard = sg.Agent("bard", Tale, [sg.Step(recite)], keep=["answer"])


class Trip(sg.State):
    text: str


@sg.tool(risk="write", undo=lambda room: None)
def reserve(room: str) -> str:
    """Reserve a room."""
    return "Reserved."


def has_a_goal(trip):
    """Whether the trip has a goal."""
    return trip.text


async def book(trip, context):
    await sg.Guard([reserve]).call("reserve", {"room": trip.text})


async def pick_seat(trip, context):
    await context.ask("Which seat?", until=timedelta(days=1))


async def wait(trip, context):
    await context.sleep_until(timedelta(days=2))


traveller = sg.Agent(
    "traveller",
    Trip,
    start=["book", "pick_seat"],
    steps=[
        sg.Step(book, score=sg.when(has_a_goal), then=["wait"]),
        sg.Step(pick_seat, then=["wait"]),
        sg.Step(wait, then=[]),
    ],
    picker=sg.every(),
    undo_on_failure=True,
)


def cancel_table(table):
    raise OSError("The line dropped.")


@sg.tool(risk="write", undo=cancel_table)
def book_table(table: str) -> str:
    """Book a table."""
    return "Booked."


async def invite(trip, context):
    await sg.Guard([book_table]).call("book_table", {"table": trip.text})
    await context.ask("Who comes?")


host = sg.Agent("host", Trip, [sg.Step(invite)], undo_on_failure=True)
