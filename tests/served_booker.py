"""An agent that writes, sleeps, asks with a deadline, and undoes its write."""

from datetime import timedelta
from pathlib import Path

import scoregraph as sg


def record(line):
    with Path("record").open("a") as file:
        print(line, file=file)


class Booking(sg.State):
    patience: str


@sg.tool(risk="write", undo=lambda seat: record(f"free {seat}"))
def hold(seat: str):
    record(f"hold {seat}")


async def book(booking, context):
    await sg.Guard([hold]).call("hold", {"seat": f"seat-{booking.patience}"})
    await context.sleep_until(timedelta(seconds=1))
    if await context.ask("Keep it?", until=timedelta(seconds=int(booking.patience))) is None:
        raise sg.InputError("Nobody answered.")


booker = sg.Agent("booker", Booking, [sg.Step(book)], undo_on_failure=True)


outages = [RuntimeError("The line dropped.")]


def unlock():
    if outages:
        raise outages.pop()


@sg.tool(risk="write", undo=unlock)
def lock(): ...


class Watch(sg.State):
    seen: list = []


async def watch(state, context):
    await sg.Guard([lock]).call("lock", {})
    return {"seen": [await context.receive("built"), await context.receive("deployed")]}


watcher = sg.Agent("watcher", Watch, [sg.Step(watch)], undo_on_failure=True)
