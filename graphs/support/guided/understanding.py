"""A small model reads what the customer wants. Rules stand in only if they cover every word."""

import re

from scoregraph import Choice, Context, ModelError
from scoregraph.graphs.common.choices import choose
from scoregraph.graphs.support.guided import mentions
from scoregraph.graphs.support.policy import NEEDED_STATUS
from scoregraph.graphs.support.reading import read
from scoregraph.graphs.support.records import Shop
from scoregraph.graphs.support.state import Request, SupportState, Update

_AGREED = (
    r"yes|yeah|yep|yup|y|ok|okay|sure|correct|confirm(?:ed)?|i confirm|go ahead|do it|proceed"
    r"|please do|sounds good|that'?s (?:right|correct|fine)"
)
_COURTESY = (
    r"please|pls|plz|thanks|thx|thank you|and|that'?s (?:all|everything)"
    r"|(?:cancel|return|exchange) (?:it|them)"
)
_AGREED_ZH = "嗯|是的?|好的?|对的?|确认|确定|可以|同意|没问题|行"
# Nothing but agreement: "yes, but in blue" is a new request.
_YES = re.compile(
    rf"(?:{_AGREED})\b(?:\W+(?:{_AGREED}|{_COURTESY})\b)*[\s.!。！]*"
    rf"|(?:{_AGREED_ZH})(?:[，, ]?(?:{_AGREED_ZH}|谢谢))*[\s.!。！]*",
    re.I,
)
_NO = re.compile(
    r"(?:no|nope|不用?|不要|算了)(?:\W*(?:thanks|thank you|了|谢谢))*[\s.!。！]*", re.I
)
_CHINESE = re.compile("[\u4e00-\u9fff]")
_OPENING = 'English: "'
_MAX_GLOSSARY = 20  # products' names, which tell a translation what to call things
_KEPT_MESSAGES, _OVERRULES = 8, 0.9

INTENTS: dict[str, str] = {
    "search": "To find a product to buy, or its price",
    "discount": "A discount code",
    "status": "News of their order: has it shipped, where is it, what became of it",
    "cancel": "To cancel or stop an order",
    "return": "To return something they received, for a refund",
    "exchange": "To swap what they bought for another size, colour or kind",
    "policy": "To know the shop's rules, fees or times in general",
    "person": "To talk to a member of staff",
    "other": "Only to say hello or thanks",
}
_ACCOUNT = {"account": "To change their address or account"}  # which only a person can do
_TURNS = {
    "goes on": "Yes, they give a detail, a reason or a correction",
    "backs out": "No, they have changed their mind and want nothing done",
    "new": "They ask about something unrelated",
}
_WISHES = {"cancel": "to cancel", "return": "a return", "exchange": "an exchange"}
_REPLIES = {  # the shop's last reply, in brief
    "intent": "What would you like me to do?",
    "identity": "Who are you?",
    "order": "Which order?",
    "reason": "What is the reason?",
    "items": "Which items?",
    "variant": "Which one would you like instead?",
    "method": "Which payment method?",
    "offer": "Shall I go ahead?",
    "refusal": "That is not possible.",
}


async def understand(state: SupportState, context: Context) -> Update:
    text = state.message.replace("’", "'").strip()
    update: Update = {"offer": None, "question": None, "refused": False}
    if _YES.fullmatch(text) and not state.question:
        return update | {"confirmed": state.offer, "request": None, "agreed": True}
    if state.request and _NO.fullmatch(text):
        return update | _declined()
    if request := _without_model(state, text):
        return update | _sure_of(request)
    try:
        said = mentions.without_emails(await _in_english(text, context))
    except ModelError as error:
        return update | await _unread(text, error, context)
    request = state.request
    if not (request and request.messages and (state.offer or state.question or state.refused)):
        return update | {"said": said, "asked": []}
    last = (
        state.question.key.split()[0] if state.question else "offer" if state.offer else "refusal"
    )
    return update | {"said": said, "follows": None if _names_another_order(said, request) else last}


async def read_turn(state: SupportState, context: Context) -> Update:
    """Ask whether the message goes on with the open request."""
    assert state.request and state.follows
    question = (
        f"A chat with an online shop:\nCustomer: {' '.join(state.request.messages)}\n"
        f"Shop: {_REPLIES[state.follows]}\nCustomer: {state.said}\n"
        f"Does the customer still want {_WISHES.get(state.request.intent, 'help with that')}?"
    )
    try:
        return {"turn": await choose(context.model, question, _TURNS)}
    except ModelError:  # the next step reports it
        return {"turn": Choice(probabilities={"new": 1}, measured=False)}


def go_on(state: SupportState) -> Update:
    assert state.request and state.said is not None
    intent = None if state.request.intent == "other" else state.request.intent
    return {"request": _extended(state.request, state.said), "open_intent": intent}


def back_out(state: SupportState) -> Update:
    return _declined()


async def read_intent(state: SupportState, context: Context) -> Update:
    assert state.said is not None
    goes_on = state.trail.last == "go_on"
    messages = state.request.messages if state.request and goes_on else [state.said]
    try:
        reading = await _intents(messages, state.open_intent if goes_on else None, context)
    except ModelError as error:
        return await _unread(state.said, error, context)
    request = Request.model_validate({"intent": reading.best, "messages": messages})
    return {"reading": reading, "request": request}


def keep_intent(state: SupportState) -> Update:
    assert state.request
    return _sure_of(state.request.model_copy(update={"intent": state.open_intent}))


async def _unread(text: str, error: ModelError, context: Context) -> Update:
    """Every intent is as likely, so the customer is asked."""
    await context.note(f"No model could read the message. {error}")
    even = Choice(probabilities=dict.fromkeys(INTENTS, 1 / len(INTENTS)), measured=False)
    request = Request(intent="other", messages=[text])
    return {"request": request, "reading": even, "open_intent": None}


def _without_model(state: SupportState, text: str) -> Request | None:
    """Read an option's number, a yes that answers nothing, or only an identity or an order's id."""
    request, question = state.request, state.question
    options = list(question.options) if question else []
    number = "1" if len(options) == 1 and _YES.fullmatch(text) else text
    if request and question and (value := mentions.numbered(number, options)):
        if question.key == "intent":
            return Request.model_validate({**dict(request), "intent": value})
        return request.model_copy(update={"settled": {**request.settled, question.key: value}})
    if request and (_YES.fullmatch(text) or state.only_identity):
        return request
    if text.lstrip("#") in [id.lstrip("#") for id in mentions.order_ids(text)]:
        return _extended(request, text) if request else Request(intent="status", messages=[text])
    return Request(intent="other", messages=[]) if state.only_identity else None


async def _intents(messages: list[str], earlier: str | None, context: Context) -> Choice:
    """Intents that share their words are told apart by a second, narrower question.

    That can't overrule a reading which agrees with the `earlier` one of the same request.
    """
    reading = await read(context, messages, "What does the customer want?", INTENTS | _ACCOUNT)
    odds = reading.probabilities
    odds["person"] += odds.pop("account")
    if reading.best in ("return", "exchange") and reading.best != earlier:
        wishes = {"return": "Their money back", "exchange": "Another item in its place"}
        instead = await read(context, messages, "What do they want for it?", wishes)
        if instead.confidence >= _OVERRULES:
            both = odds["return"] + odds["exchange"]
            odds |= {intent: both * p for intent, p in instead.probabilities.items()}
    if reading.best in (*NEEDED_STATUS, "status") and len(messages) == 1 and "?" in messages[0]:
        options = {
            "act": "A particular purchase of theirs",
            "explain": "A general or what-if question",
        }
        expects = await read(context, messages, "What is the message about?", options)
        if expects.probabilities["explain"] >= _OVERRULES:
            best = reading.best
            odds["policy"], odds[best] = odds[best], odds["policy"]
    return reading


async def _in_english(text: str, context: Context) -> str:
    """The records and the policy are in English, and a small model reads that best."""
    if not _CHINESE.search(text):
        return text
    names = await Shop(context.tenant).product_names()
    prompt = await context.model.prompt(
        "support_translate",
        text=mentions.without_emails(text),
        products=names if len(names) <= _MAX_GLOSSARY else [],
    )
    reply = await context.model.continue_text(prompt, _OPENING, ['"', "\n"], 20 + 3 * len(text))
    english = reply.text.removeprefix(_OPENING).strip(' "')
    # An order's id counts only as the customer wrote it.
    ids = mentions.order_ids(text)
    for invented in set(mentions.order_ids(english)) - set(ids):
        english = english.replace(invented, "")
    return " ".join([english or text, *(id for id in ids if id not in english)])


def _extended(request: Request, text: str) -> Request:
    return request.model_copy(update={"messages": [*request.messages, text][-_KEPT_MESSAGES:]})


def _sure_of(request: Request) -> Update:
    reading = Choice(probabilities={request.intent: 1.0})
    return {"request": request, "reading": reading}


def _declined() -> Update:
    return {"declined": True, "request": None, "asked": []}


def _names_another_order(text: str, request: Request) -> bool:
    now, before = mentions.order_ids(text), mentions.order_ids(" ".join(request.messages))
    return bool(now and before and not set(now) & set(before))
