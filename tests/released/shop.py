"""The user's code behind the stored runs. Each write adds a line to the file `done`."""

from datetime import timedelta
from decimal import Decimal
from pathlib import Path

from langgraph.types import interrupt

import scoregraph as sg


def done(line):
    with Path(__file__).with_name("done").open("a") as file:
        print(line, file=file)
    return "ok"


@sg.tool(risk="write")
def mail(text: str, urgent: bool = False):
    return done(f"mail {text}")


@sg.tool(risk="write", once="ever")
def charge(amount: Decimal, currency: str = "EUR"):
    return done(f"charge {amount}")


@sg.tool(risk="write")
def ship(order: int):
    done(f"ship {order}")
    raise ConnectionResetError


@sg.tool(risk="dangerous")
def pay(to: str, amount: int = 5):
    return done(f"pay {to}")


guard = sg.Guard([mail, charge, ship, pay])


class Job(sg.State):
    text: str
    reply: str | None = None


async def notify(job, context):
    await guard.call("mail", {"text": await context.model.text(f"Write to {job.text}")})
    return {"reply": (await guard.call("pay", {"to": job.text})).value}


async def reserve(job):
    done(f"reserve {job.text}")


async def settle(job):
    return {"reply": (await guard.call("pay", {"to": job.text})).value}


async def settle_both(job):
    return {"reply": " ".join([(await payer.within(to)).reply for to in job.text.split()])}


def ask(job):
    return {"reply": interrupt("Which size?")}


async def greet(job, context):
    return {"reply": await context.model.text(job.text)}


notifier = sg.Agent("notifier", Job, [sg.Step(notify)])
payer = sg.Agent("payer", Job, [sg.Step(reserve), sg.Step(settle)])
payroll = sg.Agent("payroll", Job, [sg.Step(settle_both)])
asker = sg.Agent("asker", Job, [sg.Step(ask)])
greeter = sg.Agent("greeter", Job, [sg.Step(greet)])

# What follows is for the second release, which added timers, parallel steps and undo.
CENTURY = timedelta(days=36500)


@sg.tool(risk="write", key=lambda seat: seat, undo=lambda seat: done(f"release {seat}"))
def hold(seat: str):
    return done(f"hold {seat}")


class Batch(sg.State):
    names: list[str] = []
    paid: list[str] = []


async def remind(job, context):
    await guard.call("mail", {"text": await context.model.text(f"Remind {job.text}")})
    await context.sleep_until(CENTURY)
    await guard.call("mail", {"text": "again"})


async def interview(job, context):
    size = await context.ask("Which size?", until=CENTURY)
    return {"reply": f"{size} {await context.ask('Which colour?', until=CENTURY)}"}


async def pay_one(name):
    return (await guard.call("pay", {"to": name})).value


async def welcome(job, context):
    await guard.call("mail", {"text": await context.model.text(f"Greet {job.text}")})


async def confirm(job, context):
    return {"reply": await context.ask("Go on?")}


async def book(job, context):
    await sg.Guard([hold]).call("hold", {"seat": job.text})
    if context.run_id == "booked":
        await context.ask("Pay now?")


async def hand_over(job, context):
    await sg.delegate(payer, job.text, run_id="child")
    await context.ask("Is it paid?")


reminder = sg.Agent("reminder", Job, [sg.Step(remind)])
interviewer = sg.Agent("interviewer", Job, [sg.Step(interview)])
batch = sg.Agent("batch", Batch, [sg.Step(pay_one, each="names", into="paid")])
both = sg.Agent("both", Job, [sg.Step(welcome), sg.Step(confirm)], picker=sg.every())
booking = sg.Agent("booking", Job, [sg.Step(book)], undo_on_failure=True)
manager = sg.Agent("manager", Job, [sg.Step(hand_over)])
