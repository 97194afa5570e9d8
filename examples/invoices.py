"""Pays an invoice: parallel checks, an approval with a deadline, a sleep, and an undo.

scoregraph run examples/invoices.py:invoices "Acme bills order PO-7, due 2030-01-31: 2 mugs at 4.50"
"""

from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

from pydantic import BaseModel

import scoregraph as sg


class Line(BaseModel):
    count: int  # first, or a small model writes it into the item's name
    item: str
    price: Decimal


class Invoice(BaseModel):
    vendor: str
    order: str
    due: date
    lines: list[Line]


class Case(sg.State):
    text: str
    invoice: Invoice | None = None
    vendor_ok: bool = False
    order_ok: bool = False
    amounts: list[Decimal] = []
    approved: bool = False
    receipt: str | None = None

    @property
    def lines(self) -> list[Line]:
        return self.invoice.lines if self.invoice else []


class Books:
    """Stands for your accounting system. What it does is added to the file `books.txt`."""

    vendors, orders, prices = {"Acme"}, {"PO-7"}, {"mug": Decimal("4.50"), "jug": Decimal(12)}

    def post(self, entry: str) -> str:
        with Path("books.txt").open("a") as file:
            print(entry, file=file)
        return entry


Context = sg.Context[Books]


def release(order: str, context: Context) -> str:
    return context.deps.post(f"released {order}")


@sg.tool(risk="write", undo=release, key=lambda order: order)
def reserve(order: str, amount: Decimal, context: Context) -> str:
    return context.deps.post(f"reserved {amount} for {order}")


@sg.tool(risk="write", key=lambda order: order)
def pay(order: str, amount: Decimal, context: Context) -> str:
    if amount > 1000:
        raise sg.ToolError("The bank refused the payment.")
    return context.deps.post(f"paid {amount} for {order}")


async def extract(case: Case, context: Context) -> dict[str, Invoice]:
    return {"invoice": await context.model.typed(f"Extract this invoice:\n{case.text}", Invoice)}


def check_vendor(case: Case, context: Context) -> dict[str, bool]:
    return {"vendor_ok": bool(case.invoice and case.invoice.vendor in context.deps.vendors)}


def check_order(case: Case, context: Context) -> dict[str, bool]:
    return {"order_ok": bool(case.invoice and case.invoice.order in context.deps.orders)}


def check_line(line: Line, context: Context) -> Decimal:
    if line.price > context.deps.prices.get(line.item.lower().removesuffix("s"), 0):
        raise sg.InputError(f"{line.price} is over the agreed price of {line.item}.")
    return line.count * line.price


async def approve(case: Case, context: Context) -> dict[str, bool]:
    question = f"Pay {sum(case.amounts)}? Answer yes or no."
    answer = await context.ask(question, until=timedelta(days=2))
    if answer is None:
        answer = await context.ask(f"Escalated to the head of finance. {question}")
    return {"approved": str(answer).strip().lower() == "yes"}


async def settle(case: Case, context: Context) -> dict[str, str]:
    assert case.invoice
    await context.sleep_until(case.invoice.due)
    for name in ("reserve", "pay"):
        given = {"order": case.invoice.order, "amount": sum(case.amounts)}
        if error := (result := await sg.Guard([reserve, pay]).call(name, given)).error:
            raise sg.ScoregraphError(error.message)
    return {"receipt": result.value}


is_known = sg.when(lambda case: case.vendor_ok and case.order_ok, "vendor and order are known")
steps: list[sg.Step[Case]] = [
    sg.Step(extract, then=["check_vendor", "check_order"]),
    sg.Step(check_vendor, then=["check_line"]),
    sg.Step(check_order, then=["check_line"]),
    sg.Step(check_line, score=is_known, each="lines", into="amounts", then=["approve"]),
    sg.Step(approve, then=["settle"]),
    sg.Step(settle, score=sg.when(lambda case: case.approved, "approved"), then=[]),
]
invoices = sg.Agent(
    "invoices", Case, steps, start=["extract"], picker=sg.every(), deps=Books, undo_on_failure=True
)
