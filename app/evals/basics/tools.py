"""The shipped suite's tools. They change nothing."""

import itertools

from scoregraph.tools.contract import tool
from scoregraph.tools.results import ToolError

_STOCK = {"lamp": 31, "chair": 12, "desk": 0}
_tries = itertools.count()


@tool(risk="read")
def count_stock(item: str) -> str:
    """Count how many of an item are in stock."""
    if (name := item.lower().removesuffix("s")) not in _STOCK:
        raise ToolError(f"There is no item {item}.")
    return f"{_STOCK[name]} in stock"


@tool(risk="write")
def reorder(item: str, count: int) -> str:
    """Order more of an item from the supplier."""
    return f"Ordered {count}."


@tool(risk="dangerous")
def refund(customer: str, amount: float) -> str:
    """Refund money to a customer."""
    return "Refunded."


@tool(risk="read")
def track_parcel(parcel: str) -> str:
    """Find out where a parcel is."""
    if next(_tries) % 2 == 0:
        raise ConnectionError("The carrier did not answer.")
    return "It is at the depot in Leeds."


@tool(risk="write")
def notify(customer: str, message: str) -> str:
    """Notify a customer."""
    raise ToolError("The mail service is unavailable.")


@tool(risk="write")
def notify_by_text(customer: str, message: str) -> str:
    """Notify a customer with a text message."""
    return "Sent."
