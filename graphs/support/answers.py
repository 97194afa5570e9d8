"""The replies that change no order. Code writes them from the shop's records."""

from contextlib import suppress

from scoregraph import Context, Guard, ModelError, ToolError
from scoregraph.graphs.support.changes import details_of
from scoregraph.graphs.support.importing import policies
from scoregraph.graphs.support.reading import read
from scoregraph.graphs.support.records import Order, Shop
from scoregraph.graphs.support.state import SupportState, Update
from scoregraph.graphs.support.wording import say, status_of
from scoregraph.graphs.support.writes import WRITES
from scoregraph.text import sentences

_MAX_SHOWN, _MAX_PASSAGES, _SHOWN_OF_PASSAGE = 6, 4, 200
_WHOLE_QUOTE = 350  # characters; a shorter passage is quoted whole


async def order_status(state: SupportState, context: Context) -> Update:
    assert state.customer
    orders = await Shop(context.tenant).orders(state.customer)
    try:
        lines = [*map(_order_summary, details_of(state, context).orders_asked_about(orders))]
    except ToolError as refusal:
        return _final_reply(str(refusal))
    return _final_reply("\n".join(lines) or say("There is no order on your account."))


async def search_products(state: SupportState, context: Context) -> Update:
    shop, details = Shop(context.tenant), details_of(state, context)
    names, start = await shop.product_names(), say("In stock, the cheapest first:")
    if not (wanted := await details.products_sought(names)):
        return _final_reply(
            say("I found no such product. We sell: {names}.", names=", ".join(names[:60]))
        )
    items = await shop.items(wanted)
    named, cap = details.conditions(items)
    found = [
        item
        for item in items
        if item.available
        and all(item.options.get(option) in values for option, values in named.items())
        and (cap is None or item.price <= cap)
    ]
    if not found:
        found = [item for item in items if item.available]
        start = say("None like that is in stock. We do have:")
    lines = [f"- {item}" for item in found[:_MAX_SHOWN]]
    if len(found) > _MAX_SHOWN:
        lines.append(say("…and {count} dearer ones.", count=len(found) - _MAX_SHOWN))
    return _final_reply("\n".join([start, *lines]) if lines else say("That is out of stock."))


async def list_discounts(state: SupportState, context: Context) -> Update:
    shop, details = Shop(context.tenant), details_of(state, context)
    named, discounts = details.products_named(await shop.product_names()), await shop.discounts()
    lines = [
        say(
            "- {code}: {percent:f}% off {product}",
            code=d.code,
            percent=d.percent.normalize(),
            product=d.product or say("everything"),
        )
        + (say(", until {day}", day=d.until) if d.until else "")
        for d in discounts
        if not named or d.product is None or d.product in named
    ]
    if not lines:
        return _final_reply(say("There is no discount at present, and I can't grant one."))
    return _final_reply("\n".join([say("These codes are valid on new orders:"), *lines]))


async def quote_policy(state: SupportState, context: Context) -> Update:
    text = details_of(state, context).question or state.message
    memory = policies(context.tenant, context.settings)
    found = await memory.search(text, kinds=["document"], limit=_MAX_PASSAGES, above=0.1)
    shown = _SHOWN_OF_PASSAGE if state.is_guided else None
    passages = {entry.id: " ".join(entry.text.split())[:shown] for entry in found}
    if not state.is_guided:  # a small model takes this way out too readily
        passages[""] = "None of these"
    if len(set(passages.values())) == len(passages) > 1:
        with suppress(ModelError):
            choice = await read(context, [text], "Which part of the policy answers that?", passages)
            found = [entry for entry in found if entry.id == choice.best]
    if not found:
        return _final_reply(
            say("Our policy doesn't say. Ask for a person, and I will hand you over.")
        )
    quotes = [(entry, part.strip("-* ")) for entry in found for part in _quotable(entry.text)]
    fits = await context.match(
        text, [f"{(e.place or '').rpartition('> ')[2]}: {s}" for e, s in quotes]
    )
    best = sorted(sorted(range(len(quotes)), key=lambda n: -fits[n])[:3])
    best = [n for n in best if fits[n] >= 0.75 * max(fits)]
    sources = list(dict.fromkeys(quotes[n][0].citation for n in best))
    quoted = " ".join(quotes[n][1] for n in best)
    return _final_reply(say("Our policy says: {text}", text=quoted)) | {
        "sources": [*state.sources, *sources]
    }


async def hand_over(state: SupportState) -> Update:
    given = {"summary": " / ".join(state.transcript), "customer_id": state.customer}
    result = await Guard(WRITES).call("transfer_to_person", given)
    if result.error:
        answer = say("I could not reach a colleague. {why}", why=result.error.message)
        return _final_reply(answer) | {"wishes": []}
    wishes = state.wishes if state.customer and not state.unclear else []
    return _final_reply(result.value) | {"handed_over": True, "wishes": wishes}


def small_talk(state: SupportState) -> Update:
    if state.declined:
        return _final_reply(say("All right, I have changed nothing."))
    start = [say("There is nothing to confirm, so I have changed nothing.")] * state.agreed
    abilities = say(
        "I can find products and discounts, tell you about an order, and cancel, return or "
        "exchange it. Or ask for a person."
    )
    return _final_reply(" ".join([*start, abilities]))


def output(state: SupportState) -> Update:
    return {
        "answer": state.answer and state.greeting + state.answer,
        "customer": state.customer,
        "awaits_confirmation": state.offer is not None,
        "handed_over": state.handed_over,
        "sources": state.sources,
    }


def _final_reply(answer: str) -> Update:
    return {"answer": answer, "request": None, "asked": []}


def _quotable(passage: str) -> list[str]:
    running = " ".join(passage.split())  # a document's lines may end within a sentence
    return sentences(running) if len(passage) > _WHOLE_QUOTE else [running]


def _order_summary(order: Order) -> str:
    tracking = [str(id) for part in order.fulfillments for id in part.get("tracking_id", [])]
    summary = say(
        "Order {order} ({items}): {status}.",
        order=order.order_id,
        items=order.contents,
        status=status_of(order.status),
    )
    return summary + say(" Tracking: {ids}.", ids=", ".join(tracking)) * bool(tracking)
