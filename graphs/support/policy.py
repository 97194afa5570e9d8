"""The shop's rules. Each raises a ToolError whose message can be shown to the customer."""

from collections import Counter
from decimal import Decimal

from scoregraph import ToolError
from scoregraph.graphs.support.records import Item, Method, Order
from scoregraph.graphs.support.wording import say, status_of

REASONS = ("no longer needed", "ordered by mistake")
NEEDED_STATUS = {"cancel": "pending", "return": "delivered", "exchange": "delivered"}
_DONE = {"cancel": "cancelled", "return": "returned", "exchange": "exchanged"}


def order_key(order_id: str) -> str:
    """What is the same in every way to write an order's id."""
    return order_id.lstrip("#").lower()


def own_order(orders: list[Order], order_id: str) -> Order:
    """Return the customer's order. Someone else's order gets the same error as a missing one."""
    for order in orders:
        if order_key(order.order_id) == order_key(order_id):
            return order
    raise ToolError(
        say(
            "I can't find order {order} on your account, and can only help with yours.",
            order=order_id,
        )
    )


def check_status(action: str, order: Order) -> None:
    if order.status != (needed := NEEDED_STATUS[action]):
        raise ToolError(
            say(
                "Order {order} can't be {done}: its status is {status}, and only a "
                "{needed} order can be.",
                order=order.order_id,
                done=say(_DONE[action]),
                status=status_of(order.status),
                needed=status_of(needed),
            )
        )


def ordered_items(order: Order, item_ids: list[str]) -> list[Item]:
    if not item_ids or Counter(item_ids) - Counter(item.item_id for item in order.items):
        raise ToolError(say("Those are not items of order {order}.", order=order.order_id))
    return [next(item for item in order.items if item.item_id == id) for id in item_ids]


def own_method(methods: dict[str, Method], method_id: str) -> Method:
    if method_id not in methods:
        raise ToolError(say("That payment method is not on your account."))
    return methods[method_id]


def check_refund(order: Order, method: Method) -> None:
    if method.id != order.original_method and method.source != "gift_card":
        raise ToolError(
            say(
                "A refund can't go to {method}: only to the original payment method, or to a gift "
                "card that you have.",
                method=method,
            )
        )


def price_difference(old: list[Item], new: list[Item | None], method: Method) -> Decimal:
    if len(old) != len(new):
        raise ToolError(say("Each item needs one new item in its place."))
    difference = Decimal()
    for old_item, wanted in zip(old, new, strict=True):
        if (
            not wanted
            or wanted.product_id != old_item.product_id
            or wanted.item_id == old_item.item_id
        ):
            raise ToolError(
                say(
                    "The {name} can only be exchanged for another variant of itself.",
                    name=old_item.name,
                )
            )
        if not wanted.available:
            raise ToolError(say("The {item} is not available.", item=wanted))
        difference += wanted.price - old_item.price
    if method.source == "gift_card" and (method.balance or 0) < difference:
        raise ToolError(
            say(
                "Your gift card's balance doesn't cover the difference of ${amount:.2f}.",
                amount=difference,
            )
        )
    return difference
