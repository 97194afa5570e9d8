"""The questions for a customer, most with numbered options."""

from collections.abc import Mapping

from scoregraph import ToolError
from scoregraph.graphs.support import policy
from scoregraph.graphs.support.records import Item, Method, Order
from scoregraph.graphs.support.state import Question, SupportState, Update
from scoregraph.graphs.support.wording import say

ALL_ITEMS = "?several"
MAX_OPTIONS, _UNLIKELY = 16, 0.1


class Unclear(Exception):
    """A detail that only the customer can give."""

    def __init__(self, key: str, text: str, options: Mapping[str, str]) -> None:
        self.question = Question(key=key, text=text, options=dict(options))


def ask(state: SupportState) -> Update:
    assert state.unclear
    question = state.unclear
    lines = [f"{number}. {label}" for number, label in enumerate(question.options.values(), 1)]
    again = [say("You can answer with a number.")] * bool(lines and question.key in state.asked)
    answer = "\n".join([question.text, *lines, *again])
    return {"answer": answer, "question": question, "asked": [*state.asked, question.key][-20:]}


def clarify(state: SupportState) -> Update:
    """Offer the intents that the model found likely."""
    assert state.reading
    labels = {
        "search": say("Find a product"),
        "discount": say("See the discount codes"),
        "status": say("See where an order is"),
        "cancel": say("Cancel an order"),
        "return": say("Return something for a refund"),
        "exchange": say("Exchange something"),
        "policy": say("Hear what our policy says"),
        "person": say("Talk to a person"),
    }
    ranked = [intent for intent in state.reading.ranked if intent in labels]
    likely = [intent for intent in ranked if state.reading.probabilities[intent] >= _UNLIKELY]
    options = {intent: labels[intent] for intent in (likely if len(likely) > 1 else ranked)}
    text = say("What would you like to do?")
    return {"unclear": Question(key="intent", text=text, options=options)}


def which_order(orders: list[Order]) -> Unclear:
    listed = {order.order_id: f"{order.order_id} ({order.contents})" for order in orders}
    return Unclear("order", say("Which order do you mean?"), listed)


def which_reason() -> Unclear:
    text = say("An order can be cancelled for one of two reasons. Which is yours?")
    return Unclear("reason", text, {reason: say(reason) for reason in policy.REASONS})


def which_items(order: Order) -> Unclear:
    listed = {item.item_id: str(item) for item in order.items}
    text = say("Which items of order {order} do you mean?", order=order.order_id)
    everything = {ALL_ITEMS: say("All of them")} if len(listed) > 1 else {}
    return Unclear("items", text, listed | everything)


def which_variant(item: Item, variants: list[Item]) -> Unclear | ToolError:
    if not (in_stock := [variant for variant in variants if variant.available]):
        return ToolError(say("No such {name} is available.", name=item.name))
    text = say("Which {name} would you like instead?", name=item.name)
    listed = {variant.item_id: str(variant) for variant in in_stock[:MAX_OPTIONS]}
    return Unclear(f"variant {item.item_id}", text, listed)


def which_method(methods: list[Method]) -> Unclear:
    listed = {method.id: str(method) for method in methods}
    return Unclear("method", say("Which payment method do you mean?"), listed)
