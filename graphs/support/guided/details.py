"""A small model reads a request's details: the order, the items, the variant, the payment method.

Code offers only what the records hold. Where the model is unsure, the customer is asked to pick.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from scoregraph import Context, ModelError, ToolError
from scoregraph.graphs.support import policy, questions
from scoregraph.graphs.support.guided import mentions
from scoregraph.graphs.support.questions import ALL_ITEMS, MAX_OPTIONS, Unclear
from scoregraph.graphs.support.reading import nearest, read
from scoregraph.graphs.support.records import Item, Method, Order
from scoregraph.graphs.support.state import Request
from scoregraph.graphs.support.wording import say

_LIKELY, _SURE, _VERY_SURE = 0.65, 0.75, 0.9
_WHOLE = "The whole order"
_UNSAID, _OTHER = "?unsaid", "?other"
_PRICE_CAP = re.compile(r"(?i)\b(?:under|below|less than|at most|up to) \$?(\d[\d,]*(?:\.\d+)?)")


@dataclass
class Details:
    request: Request
    context: Context
    asked: Sequence[str] = ()  # the keys of the questions that the customer has had
    _spoken_of: str | None = None  # once it has been read; "" if they name no purchase

    @property
    def question(self) -> str:
        return " ".join(self.request.messages)

    def orders_asked_about(self, orders: list[Order]) -> list[Order]:
        named = [policy.own_order(orders, id) for id in mentions.order_ids(self.question)]
        having = [o for o in orders if self.products_named([item.name for item in o.items])]
        return named or having or orders

    def products_named(self, names: list[str]) -> list[str]:
        return list(mentions.products(self.question, names))

    async def products_sought(self, names: list[str]) -> list[str]:
        if named := self.products_named(names):
            return named
        found = await self._product("Which product are they looking for?", names, "None of these")
        return [found] if found else []

    def conditions(self, items: list[Item]) -> tuple[dict[str, set[str]], Decimal | None]:
        """The values that a search names for each option, and its highest price."""
        cap = _PRICE_CAP.search(self.question)
        price = Decimal(cap[1].replace(",", "")) if cap else None
        return mentions.options(self.question, items), price

    async def _product(self, question: str, names: list[str], otherwise: str) -> str | None:
        """Return the product that the customer speaks of, or None for `otherwise`."""
        likeliest = await nearest(self.context, self.question, names, MAX_OPTIONS)
        options = {name: name for name in likeliest} | {_OTHER: otherwise}
        found = await self._read(question, options)
        return None if found == _OTHER else found

    async def order(self, orders: list[Order]) -> Order:
        """A later message corrects an earlier one. An order that can be changed is preferred."""
        for text in (self.request.settled.get("order", ""), *reversed(self.request.messages)):
            if text in [order.order_id for order in orders]:
                return policy.own_order(orders, text)
            if len(ids := mentions.order_ids(text)) > 1:
                raise Unclear("order", say("Which order comes first?"), {id: id for id in ids})
            if ids:
                return policy.own_order(orders, ids[0])
        if not orders:
            raise ToolError(say("There is no order on your account."))
        names = list(dict.fromkeys(item.name for order in orders for item in order.items))
        name = len(orders) > 1 and await self._purchase(names)
        having = [o for o in orders if not name or name in [item.name for item in o.items]]
        status = policy.NEEDED_STATUS[self.request.intent]
        candidates = [order for order in having if order.status == status] or having
        if len(candidates) > 1:
            raise questions.which_order(candidates)
        return candidates[0]

    async def action(self, order: Order) -> str:
        """People also speak of undoing or refunding an order when they mean to cancel it."""
        if (self.request.intent, order.status) != ("return", policy.NEEDED_STATUS["cancel"]):
            return self.request.intent
        options = {
            "stop": "To stop the order before it is sent",
            "return": "To send back something that has arrived",
        }
        found = await self._read("What do they ask for?", options, _VERY_SURE)
        return "cancel" if found == "stop" else "return"

    async def reason(self) -> str:
        options = {
            policy.REASONS[0]: "They no longer need or want it",
            policy.REASONS[1]: "It was ordered by mistake or by accident",
            _OTHER: "Its price or its delivery time",
            _UNSAID: "They give no reason",
        }
        found = self.request.settled.get("reason")
        if not found and "reason" in self.asked:  # the last message is the answer to that question
            given = {key: text for key, text in options.items() if key != _UNSAID}
            found = await self._read("Why cancel?", given, _VERY_SURE, self.request.messages[-1:])
        for message in reversed(self.request.messages):  # a later one corrects an earlier one
            if found in (None, _UNSAID):
                found = await self._read("Why cancel?", options, _SURE, [message])
        if found not in policy.REASONS:
            raise questions.which_reason()
        return str(found)

    async def items(self, order: Order) -> list[Item]:
        text = " ".join(self.request.messages)
        picked = self.request.settled.get("items") or ""
        by_id = [item for item in order.items if item.item_id in (picked or text)]
        if len(order.items) == 1 or picked == ALL_ITEMS or by_id:
            return by_id or order.items
        names = list(dict.fromkeys(item.name for item in order.items))
        if mentions.means_everything(text, names):
            return order.items
        found = [*mentions.products(text, names)] or [await self._purchase(names)]
        named = [item for item in order.items if item.name in found]
        if len(named) > len(found):  # a product is in the order twice
            chosen = await self._one_of(named, order)
        else:
            chosen = await (self._around(named, order) if named else self._whole(order))
        if chosen:
            return chosen
        raise questions.which_items(order)

    async def variant(self, item: Item, variants: list[Item]) -> Item:
        key, others = f"variant {item.item_id}", [v for v in variants if v.item_id != item.item_id]
        text = self.request.settled.get(key) or " ".join(self.request.messages)
        if by_id := [variant for variant in others if variant.item_id in text]:
            return by_id[-1]
        shown = {v.item_id: v for v in others if v.available and key in self.asked}
        if 0 < len(shown) <= MAX_OPTIONS:  # the reply describes an item of the list
            labels = {id: _described(variant) for id, variant in shown.items()}
            question, said = "Which do they want in its place?", self.request.messages[-1:]
            if found := shown.get(
                await self._read(question, labels | {_UNSAID: "They don't say"}, _SURE, said) or ""
            ):
                return found
        wanted = await self._new_options(item, variants)
        fitting = [v for v in others if wanted.items() <= v.options.items()]
        if same_otherwise := [v for v in fitting if v.options == item.options | wanted]:
            return same_otherwise[0]
        in_stock = [variant for variant in fitting if variant.available]
        if wanted and len(in_stock) == 1:
            return in_stock[0]
        raise questions.which_variant(item, in_stock)

    async def method(self, order: Order, methods: dict[str, Method]) -> Method:
        """Code finds the methods that are named, and the model picks if there are several."""
        for text in reversed(self.request.messages):
            if not (kinds := mentions.payment_kinds(text, methods.values())):
                continue
            options = {kind: kind for kind in kinds}
            kind = await self._read("Which do they want to be used?", options, said=[text])
            if not (fitting := kinds[kind or next(iter(kinds))]):
                raise ToolError(say("That payment method is not on your account."))
            if len(fitting) == 1 or (picked := self.request.settled.get("method")) in fitting:
                return methods[fitting[0] if len(fitting) == 1 else str(picked)]
            if order.original_method not in fitting:
                raise questions.which_method([methods[id] for id in fitting])
            break
        return policy.own_method(methods, order.original_method)

    async def _purchase(self, names: list[str]) -> str:
        if self._spoken_of is None:
            question = "Which of their purchases do they speak of?"
            self._spoken_of = await self._product(question, names, "They don't say") or ""
        return self._spoken_of

    async def _around(self, named: list[Item], order: Order) -> list[Item]:
        """Items may be named because they are kept. A close call gives none."""
        last = self.request.messages[-1]
        is_bare = len(last.split()) <= 3 and mentions.products(last, [item.name for item in named])
        if is_bare or self.request.intent == "exchange":
            return named
        text = " ".join(self.request.messages)
        others = [item for item in order.items if item not in named]
        names = [item.name for item in named]
        naming = [said for said in self.request.messages if mentions.products(said, names)]
        if len(naming) < 2:
            # A small model finds a kept item where none is, and mixes up two in one sentence.
            clauses = mentions.clauses_naming(naming[0] if naming else "", names)
            if len(named) == 1 and not any(map(mentions.may_hold_back, clauses)):
                return named
            if len(named) == 1 and others:  # if the model doesn't confirm the word, they are asked
                return others if await self._is_kept(named[0], clauses) else []
            if len(named) > 1 and (going := await self._not_kept(named, naming[0])):
                return going
        if others and len(named) == 1:
            if await self._is_kept(named[0], self.request.messages):
                return others
            if not mentions.products(text, [named[0].name]):
                return named  # the model has already picked it as the one that they speak of
        groups = {f"Only the {_names(named)}": named}
        for kept in named * (len(named) > 1):
            rest = [item for item in named if item is not kept]
            groups[f"The {_names(rest)}, but not the {kept.name}"] = rest
        if others:
            groups |= {f"Everything except the {_names(named)}": others, _WHOLE: order.items}
        options = {label: label for label in list(groups)[:MAX_OPTIONS]}
        found = await self._read("What do they want to send back?", options, _LIKELY)
        going = groups[found] if found else []
        # The pick is often wrong, so it can't part two items that the customer named together.
        for clause in mentions.clauses_naming(naming[-1] if naming else "", names):
            together = mentions.products(clause, names)
            if len({item in going for item in named if item.name in together}) > 1:
                return []
        return going

    async def _not_kept(self, named: list[Item], text: str) -> list[Item]:
        """Read each item's fate from its own clauses. Returns none if one clause has both fates."""
        names = [item.name for item in named]
        clauses = [mentions.clauses_about(text, name, names) for name in names]
        shared = (own for own in clauses if len(mentions.products(own, names)) > 1)
        if any(map(mentions.may_hold_back, shared)):
            return []
        pairs = list(zip(named, clauses, strict=True))
        going = {own for item, own in pairs if not await self._is_kept(item, [own])}
        return [item for item, own in pairs if own in going]  # those of one clause share its fate

    async def _is_kept(self, item: Item, said: Sequence[str]) -> bool:
        fates = {"back": "They send it back", "kept": "They keep it"}
        return (
            await self._read(f"What happens to the {item.name}?", fates, _VERY_SURE, said) == "kept"
        )

    async def _whole(self, order: Order) -> list[Item]:
        options = {"all": "All of it", "part": "Only a part of it"}
        found = await self._read("How much of the order do they speak of?", options, _SURE)
        return order.items if found == "all" else []

    async def _one_of(self, alike: list[Item], order: Order) -> list[Item]:
        groups = {_label(item, order.items): [item] for item in alike[:MAX_OPTIONS]}
        groups |= {"All of these": alike}
        found = await self._read("Which do they speak of?", {n: n for n in groups}, _SURE)
        return groups[found] if found else []

    async def _new_options(self, item: Item, variants: list[Item]) -> dict[str, str]:
        """Read each option from the newest message that speaks of it."""
        wanted = {}
        for option, now in item.options.items():
            values = sorted({v.options[option] for v in variants if option in v.options} - {now})
            options = {value: f"Changed to {value}" for value in values[:MAX_OPTIONS]}
            question = (
                f"They have the {item.name} with {option} {now}. Which {option} do they want in "
                "the end?"
            )
            for text in reversed(self.request.messages) if options else ():
                spelled = mentions.options(text, variants).get(option, set()) - {now}
                # A small model overlooks a value that is spelled out, and keeps the old one.
                if len(spelled) == 1:
                    found: str | None = spelled.pop()
                else:
                    found = await self._read(question, options | {now: f"Still {now}"}, said=[text])
                if found and found != now:
                    wanted[option] = found
                if option in wanted or option in mentions.options(text, variants):
                    break
        return wanted

    async def _read(
        self,
        question: str,
        options: Mapping[str, str],
        least: float = 0.5,
        said: Sequence[str] = (),
    ) -> str | None:
        """Return the key of the model's choice, or None if it is unsure or can't be reached."""
        try:
            choice = await read(self.context, said or self.request.messages, question, options)
        except ModelError as error:
            await self.context.note(f"No model could read the details. {error}")
            return None
        return choice.best if choice.confidence > least else None


def _names(items: list[Item]) -> str:
    return " and the ".join(item.name for item in items)


def _label(item: Item, items: list[Item]) -> str:
    """Its name, with its options only if they tell it from another item."""
    is_unique = len({other.item_id for other in items if other.name == item.name}) == 1
    return item.name if is_unique else f"{item.name} ({', '.join(item.options.values())})"


def _described(item: Item) -> str:
    return f"{item.name} ({', '.join(f'{name} {value}' for name, value in item.options.items())})"
