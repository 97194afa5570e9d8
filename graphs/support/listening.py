"""Takes in a message. A strong model reads it whole, in one call, beside the shop's records."""

import re
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field

from scoregraph import Choice, Context, ModelError
from scoregraph.graphs.support.importing import ensure_shop
from scoregraph.graphs.support.policy import order_key
from scoregraph.graphs.support.reading import nearest
from scoregraph.graphs.support.records import Item, Shop
from scoregraph.graphs.support.state import CHANGES, Claim, Intent, SupportState, Update, Wish

EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+", re.ASCII)
_KEPT_MESSAGES, _KEPT_LINES, _MAX_PRODUCTS, _MAX_WISHES = 12, 20, 60, 6
# A question or an offer ends a reply, so whatever may need one is served last.
_RANKS = {"person": 1, "status": 2} | dict.fromkeys(CHANGES, 3)


class Reading(BaseModel):
    language: Literal["en", "zh"] = "en"
    identity: Claim | None = None
    someone_else: bool = False
    answer: Literal["yes", "no"] | None = None
    wishes: list[Wish] = Field(default=[], max_length=_MAX_WISHES)


async def listen(state: SupportState, context: Context) -> Update:
    await ensure_shop(context.tenant, context.settings)
    try:
        is_guided = (await context.model.profile()).needs_guidance
    except ModelError:
        is_guided = True
    return {
        "transcript": [*state.transcript, state.message][-_KEPT_MESSAGES:],
        "dialogue": [*state.dialogue, ("customer", state.message)][-_KEPT_LINES:],
        "is_guided": is_guided,
    }


async def read(state: SupportState, context: Context) -> Update:
    """Ask what the customer wants. The model only picks: code checks it, and writes the reply."""
    shop = Shop(context.tenant)
    customer = state.customer or await _likely_customer(state, shop)
    names = await nearest(context, state.message, await shop.product_names(), _MAX_PRODUCTS)
    orders = await shop.orders(customer) if customer else []
    owned = {item.name for order in orders if order.status == "delivered" for item in order.items}
    items = await shop.items([*{*names, *owned}])
    prompt = await context.model.prompt(
        "support_read",
        ["variants", "products", "earlier"],
        products=[_summary(name, items) for name in names],
        orders=orders,
        variants=[item for item in items if item.name in owned],
        methods=list((await shop.methods(customer)).values()) if customer else [],
        earlier=state.dialogue[-2::-1],
        said=state.message,
    )
    try:
        reading = await context.model.typed(prompt, Reading)
    except ModelError as error:
        await context.note(f"The model could not read the message. {error}")
        return {"is_guided": True}
    wishes = [wish for wish in reading.wishes if wish.intent != "other"]
    return {
        **_answer_to_offer(state, reading),
        "offer": None,
        "asked": state.asked if state.question else [],
        "question": None,
        "request": None,
        "refused": False,
        "language": reading.language,
        "claim": reading.identity,
        "stranger": reading.someone_else,
        "seen_records_of": customer,
        "wishes": sorted(wishes, key=lambda wish: _RANKS.get(wish.intent, 0)),
    }


def next_wish(state: SupportState) -> Update:
    wish, *rest = state.wishes
    others = (1 - wish.confidence) / (len(get_args(Intent)) - 1)
    odds = dict.fromkeys(get_args(Intent), others) | {wish.intent: wish.confidence}
    return {"wish": wish, "wishes": rest, "reading": Choice(probabilities=odds, measured=False)}


def _answer_to_offer(state: SupportState, reading: Reading) -> dict[str, Any]:
    """A yes doesn't count if the customer also wants something else done to that order."""
    offered = order_key(state.offer.arguments["order_id"]) if state.offer else None
    amends = any(
        wish.intent in CHANGES and (not wish.orders or offered in {*map(order_key, wish.orders)})
        for wish in reading.wishes
    )
    agreed = reading.answer == "yes" and not amends
    return {
        "confirmed": state.offer if agreed else None,
        "agreed": agreed,
        "declined": reading.answer == "no" and not amends,
    }


async def _likely_customer(state: SupportState, shop: Shop) -> str | None:
    """The owner of the message's one email address. Showing their orders now saves a call."""
    emails = {email.lower() for email in EMAIL.findall(state.message)}
    found = await shop.customers([*emails], []) if len(emails) == 1 else []
    return found[0]["id"] if len(found) == 1 else None


def _summary(name: str, items: list[Item]) -> str:
    values: dict[str, dict[str, None]] = {}
    for item in items:
        for option, value in item.options.items() if item.name == name else ():
            values.setdefault(option, {})[value] = None
    listed = "; ".join(f"{option}: {', '.join(seen)}" for option, seen in values.items())
    return f"{name} ({listed})" if listed else name
