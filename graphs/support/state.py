"""The support agent's state. Each message is a run, and a conversation is a thread."""

from decimal import Decimal
from typing import Any, Literal

from pydantic import BaseModel, Field

from scoregraph import ChatState, Choice

Intent = Literal[
    "search", "discount", "status", "cancel", "return", "exchange", "policy", "person", "other"
]
CHANGES = ("cancel", "return", "exchange")
NEEDS_IDENTITY = ("status", *CHANGES)
Update = dict[str, Any]


class Wish(BaseModel):
    """One thing that the customer wants, as a strong model states it in the records' terms."""

    intent: Intent
    confidence: float = Field(default=1, ge=0, le=1)
    orders: list[str] = []
    items: list[str] = []
    new_items: dict[str, str | None] = {}
    reason: Literal["no longer needed", "ordered by mistake", "other"] | None = None
    payment_method: str | None = None
    products: list[str] = []
    options: dict[str, list[str]] = {}
    max_price: Decimal | None = None
    question: str | None = None


class Claim(BaseModel):
    """Who the customer says that they are."""

    email: str | None = None
    name: str | None = None
    zip: str | None = None


class Request(BaseModel):
    """For a small model: the customer's intent, and all their messages about it, in English.

    `settled` has the options that they have picked by number, by the key of each question.
    """

    intent: Intent
    messages: list[str]
    settled: dict[str, str] = {}


class Question(BaseModel):
    """What the customer is asked. `options` has the label of each value that they may pick."""

    key: str
    text: str
    options: dict[str, str] = {}


class Change(BaseModel):
    tool: str
    arguments: dict[str, Any]
    description: str = ""


class SupportState(ChatState):
    message: str = Field(min_length=1, max_length=4000)

    # What a thread keeps.
    customer: str | None = None
    unmatched: str = ""  # a name may come in one message, and the zip code in the next
    wrong_guesses: int = 0
    request: Request | None = None
    offer: Change | None = None  # shown in the last reply; only the next message can confirm it
    question: Question | None = None  # asked in the last reply
    asked: list[str] = []  # the keys of the questions about this request
    refused: bool = False  # the last reply refused the request, which may yet be corrected
    language: Literal["en", "zh"] = "en"
    transcript: list[str] = []  # the customer's messages
    dialogue: list[tuple[Literal["customer", "shop"], str]] = []
    handed_over: bool = False

    # What was read from this message.
    is_guided: bool = False  # the model is small, or has not answered
    not_found: bool = False
    stranger: bool = False  # the message is about another customer's account
    reading: Choice | None = None  # the probability of each intent, until it has been served
    confirmed: Change | None = None
    agreed: bool = False  # the message is a yes
    declined: bool = False

    # A strong model's reading.
    claim: Claim | None = None
    seen_records_of: str | None = None  # the customer whose orders it was shown
    wishes: list[Wish] = []  # those that are still to be served
    wish: Wish | None = None

    # A small model's.
    only_identity: bool = False  # the message says who the customer is, and nothing else
    said: str | None = None  # the message in English, if it takes a model to read it
    follows: str | None = None  # the kind of reply that the message may be an answer to
    turn: Choice | None = None  # whether it goes on with the request, backs out, or is new
    open_intent: Intent | None = None  # that of the request that it goes on with

    # The reply.
    proposal: Change | None = None
    unclear: Question | None = None
    refusal: str | None = None
    greeting: str = ""
    answer: str | None = None
    sources: list[str] = []
