"""Turns a request into one exact change, asks the customer to confirm it, and then makes it."""

from decimal import Decimal

from scoregraph import Context, Guard, ToolError
from scoregraph.graphs.support import policy
from scoregraph.graphs.support.guided.details import Details
from scoregraph.graphs.support.questions import Unclear
from scoregraph.graphs.support.records import Method, Order, Shop
from scoregraph.graphs.support.state import Change, SupportState, Update
from scoregraph.graphs.support.stated import Stated
from scoregraph.graphs.support.wording import say
from scoregraph.graphs.support.writes import WRITES

Prepared = tuple[str, Update, str]  # the tool, its arguments, and the change in words


def details_of(state: SupportState, context: Context) -> Details | Stated:
    if state.wish:
        return Stated(state.wish)
    assert state.request
    return Details(state.request, context, state.asked)


async def prepare(state: SupportState, context: Context) -> Update:
    """Work out the change, or what has to be asked first, or why the policy forbids it."""
    assert state.customer
    shop, details = Shop(context.tenant), details_of(state, context)
    try:
        order = await details.order(await shop.orders(state.customer))
        policy.check_status(action := await details.action(order), order)
        describe = {"cancel": _cancellation, "return": _return, "exchange": _exchange}[action]
        methods = await shop.methods(state.customer)
        tool, arguments, description = await describe(details, order, methods, shop)
    except Unclear as unclear:
        return {"unclear": unclear.question}
    except ToolError as refusal:
        return {"refusal": str(refusal)}
    arguments = {"customer_id": state.customer, "order_id": order.order_id, **arguments}
    if action != "cancel":
        description += " " + say("This can be done once for an order, so name every item now.")
    return {"proposal": Change(tool=tool, arguments=arguments, description=description)}


def offer(state: SupportState) -> Update:
    assert state.proposal
    later = [say("I will come to your other request after this.")] * bool(state.wishes)
    question = say("Shall I go ahead? Please answer yes or no.")
    return {
        "offer": state.proposal,
        "answer": " ".join([state.proposal.description, *later, question]),
    }


def refuse(state: SupportState) -> Update:
    return {"answer": state.refusal, "refused": True}


async def carry_out(state: SupportState) -> Update:
    assert state.confirmed
    result = await Guard(WRITES).call(state.confirmed.tool, state.confirmed.arguments)
    return {"answer": result.error.message if result.error else result.value, "asked": []}


async def _cancellation(
    details: Details | Stated, order: Order, methods: dict[str, Method], shop: Shop
) -> Prepared:
    reason = await details.reason()
    refunds = (
        say("${amount:.2f} to {method}", amount=amount, method=methods.get(id, id))
        for id, amount in order.paid.items()
    )
    description = say(
        "I will cancel the whole of order {order} ({items}) as {reason}, and refund {refunds}.",
        order=order.order_id,
        items=order.contents,
        reason=say(reason),
        refunds=", ".join(refunds) or "$0",
    )
    return "cancel_order", {"reason": reason}, description


async def _return(
    details: Details | Stated, order: Order, methods: dict[str, Method], shop: Shop
) -> Prepared:
    items, method = await details.items(order), await details.method(order, methods)
    policy.check_refund(order, method)
    description = say(
        "From order {order}, I will have you return: {items}. {money}",
        order=order.order_id,
        items="; ".join(map(str, items)),
        money=_money(-sum(item.price for item in items), method),
    )
    ids = [item.item_id for item in items]
    return "return_items", {"item_ids": ids, "payment_method_id": method.id}, description


async def _exchange(
    details: Details | Stated, order: Order, methods: dict[str, Method], shop: Shop
) -> Prepared:
    old = await details.items(order)
    variants = await shop.items([item.name for item in old])
    new = [
        await details.variant(item, [v for v in variants if v.product_id == item.product_id])
        for item in old
    ]
    method = await details.method(order, methods)
    difference = policy.price_difference(old, [*new], method)
    swaps = (
        say("{old} for {new}", old=one, new=other) for one, other in zip(old, new, strict=True)
    )
    arguments = {
        "item_ids": [item.item_id for item in old],
        "new_item_ids": [item.item_id for item in new],
        "payment_method_id": method.id,
    }
    description = say(
        "In order {order}, I will exchange: {swaps}. {money}",
        order=order.order_id,
        swaps="; ".join(swaps),
        money=_money(difference, method),
    )
    return "exchange_items", arguments, description


def _money(owed: Decimal | int, method: Method) -> str:
    if owed > 0:
        return say("${amount:.2f} will be charged to {method}.", amount=owed, method=method)
    return say("${amount:.2f} will be refunded to {method}.", amount=abs(owed), method=method)
