"""A request's details as a strong model has stated them. Code checks each against the records."""

from dataclasses import dataclass
from decimal import Decimal

from scoregraph import ToolError
from scoregraph.graphs.support import policy, questions
from scoregraph.graphs.support.records import Item, Method, Order
from scoregraph.graphs.support.state import Wish
from scoregraph.graphs.support.wording import say


@dataclass(frozen=True)
class Stated:
    """What the model has left open is asked, and never guessed."""

    wish: Wish

    @property
    def question(self) -> str:
        return self.wish.question or ""

    async def order(self, orders: list[Order]) -> Order:
        if len(self.wish.orders) == 1:
            return policy.own_order(orders, self.wish.orders[0])
        if not orders:
            raise ToolError(say("There is no order on your account."))
        fitting = [o for o in orders if o.status == policy.NEEDED_STATUS[self.wish.intent]]
        named = [policy.own_order(orders, id) for id in self.wish.orders]
        raise questions.which_order(named or fitting or orders)

    async def action(self, order: Order) -> str:
        left = {item.item_id for item in order.items} - {*self.wish.items}
        if self.wish.intent == "cancel" and self.wish.items and left:
            policy.check_status("cancel", order)
            raise ToolError(say("An order can be cancelled only as a whole."))
        return self.wish.intent

    async def reason(self) -> str:
        if self.wish.reason not in policy.REASONS:
            raise questions.which_reason()
        return str(self.wish.reason)

    async def items(self, order: Order) -> list[Item]:
        if not (ids := self.wish.items or [*self.wish.new_items]):
            raise questions.which_items(order)
        return policy.ordered_items(order, ids)

    async def variant(self, item: Item, variants: list[Item]) -> Item:
        others = {each.item_id: each for each in variants if each.item_id != item.item_id}
        if found := others.get(self.wish.new_items.get(item.item_id) or ""):
            return found
        raise questions.which_variant(item, [*others.values()])

    async def method(self, order: Order, methods: dict[str, Method]) -> Method:
        if self.wish.payment_method == "unclear":
            raise questions.which_method([*methods.values()])
        return policy.own_method(methods, self.wish.payment_method or order.original_method)

    def orders_asked_about(self, orders: list[Order]) -> list[Order]:
        return [policy.own_order(orders, id) for id in self.wish.orders] or orders

    def products_named(self, names: list[str]) -> list[str]:
        wanted = {name.casefold() for name in self.wish.products}
        return [name for name in names if name.casefold() in wanted]

    async def products_sought(self, names: list[str]) -> list[str]:
        return self.products_named(names)

    def conditions(self, items: list[Item]) -> tuple[dict[str, set[str]], Decimal | None]:
        options = {option: {*values} for option, values in self.wish.options.items() if values}
        return options, self.wish.max_price
