"""A shop's support agent. Its decision tree is these scorers, and its policy is code."""

from collections.abc import Callable, Sequence
from typing import Any

from scoregraph import (
    Agent,
    Limits,
    Scorer,
    Step,
    after,
    max_of,
    missing,
    probability,
    tunable,
    when,
)
from scoregraph.graphs.support import answers, changes, identity, listening, questions
from scoregraph.graphs.support.guided import understanding
from scoregraph.graphs.support.guided.identity import identify
from scoregraph.graphs.support.state import CHANGES, NEEDS_IDENTITY, SupportState
from scoregraph.graphs.support.wording import replying

SURE = tunable("sure", 0.45, low=0.15, high=0.95)
CHANGES_INTENT = tunable("changes_intent", 0.85, low=0.3, high=1)
PATIENCE = tunable("patience", 2, low=1, high=5)


def wants(*intents: str) -> Scorer:
    """The model's probability of the likeliest of these intents."""
    return max_of(*(probability("reading", intent) for intent in intents))


def is_guided(state: SupportState) -> bool:
    """Whether the model is small, or could not read the message."""
    return state.is_guided


def needs_model(state: SupportState) -> bool:
    """Whether the message is more than a yes, a no, a number or an id."""
    return state.said is not None


def may_be_an_answer(state: SupportState) -> bool:
    """Whether the last reply left a request open."""
    return state.follows is not None


def may_be_the_same_wish(state: SupportState) -> bool:
    """Whether the model is not sure enough of an intent to change that of the open request."""
    return bool(state.open_intent and state.reading and state.reading.confidence < CHANGES_INTENT)


def lacked_records(state: SupportState) -> bool:
    """Whether the model has read about an order without seeing the customer's orders."""
    is_new = state.customer not in (None, state.seen_records_of) and not state.stranger
    return is_new and any(wish.intent in NEEDS_IDENTITY for wish in state.wishes)


def has_wishes(state: SupportState) -> bool:
    """Whether the customer wants something that has not been served."""
    return bool(state.wishes)


def is_unclear(state: SupportState) -> bool:
    """Whether no reading of the message is likely enough to act on."""
    return state.reading is not None and state.reading.confidence < SURE


def needs_identity(state: SupportState) -> bool:
    """Whether the customer asks about an order, or gave details that fit no account."""
    is_about_an_order = state.reading is not None and state.reading.best in NEEDS_IDENTITY
    return state.not_found or (is_about_an_order and not is_unclear(state))


def is_stuck(state: SupportState) -> bool:
    """Whether a question has been asked often enough in vain."""
    return state.unclear is not None and state.asked.count(state.unclear.key) >= PATIENCE


def has_confirmed(state: SupportState) -> bool:
    """Whether the customer has confirmed the change."""
    return state.confirmed is not None


def is_identified(state: SupportState) -> bool:
    """Whether the customer is known."""
    return state.customer is not None


def poses_as_another(state: SupportState) -> bool:
    """Whether the message is about another customer's account."""
    return state.stranger


def has_guessed_too_often(state: SupportState) -> bool:
    """Whether the customer's details were wrong too often."""
    return state.wrong_guesses >= identity.MAX_WRONG_GUESSES and not state.handed_over


def has(field: str) -> Scorer:
    return when(lambda state: getattr(state, field) is not None, f"has_{field}")


def branch(action: Callable[..., Any], score: Scorer | float, then: Sequence[str] = ()) -> Step:
    return Step(replying(action), score=score, then=then)


NEXT, RESPOND = ["next_wish"], ["hand_over", "refuse", "ask", "offer"]
known = when(is_identified)
BRANCHES = [
    branch(changes.carry_out, when(has_confirmed), NEXT),
    branch(answers.hand_over, wants("person") + when(has_guessed_too_often) + when(is_stuck), NEXT),
    branch(identity.turn_away, when(poses_as_another)),
    branch(identity.ask_identity, missing("customer") * when(needs_identity), RESPOND),
    branch(questions.clarify, when(is_unclear), RESPOND),
    branch(changes.prepare, known * wants(*CHANGES), RESPOND),
    branch(answers.order_status, known * wants("status"), NEXT),
    branch(answers.search_products, wants("search"), NEXT),
    branch(answers.list_discounts, wants("discount"), NEXT),
    branch(answers.quote_policy, wants("policy"), NEXT),
    branch(answers.small_talk, max_of(wants("other"), 0.1), NEXT),
]
SERVE = [step.name for step in BRANCHES]
FIRST_REPLIES = ["carry_out", "hand_over", "turn_away", "next_wish", "ask_identity", "small_talk"]
STRONG = [
    Step(
        listening.read,
        score=max_of(after("listen"), when(lacked_records)),
        then=["identify", "look_up"],
    ),
    Step(identity.look_up, score=after("read"), then=["read", *FIRST_REPLIES]),
    Step(listening.next_wish, score=when(has_wishes), then=SERVE),
]
GUIDED = [
    Step(identify, score=when(is_guided), then=["understand"]),
    Step(understanding.understand, then=["read_turn", "read_intent", *SERVE]),
    Step(
        understanding.read_turn,
        score=when(may_be_an_answer),
        then=["go_on", "back_out", "read_intent"],
    ),
    Step(understanding.go_on, score=probability("turn", "goes on"), then=["read_intent"]),
    Step(understanding.back_out, score=probability("turn", "backs out"), then=SERVE),
    Step(
        understanding.read_intent,
        score=max_of(probability("turn", "new"), after("understand", "go_on") * when(needs_model)),
        then=["keep_intent", *SERVE],
    ),
    Step(understanding.keep_intent, score=when(may_be_the_same_wish), then=SERVE),
]

agent = Agent(
    "support",
    SupportState,
    start=["listen"],
    steps=[
        Step(listening.listen, then=["identify", "read"]),
        *STRONG,
        *GUIDED,
        *BRANCHES,
        branch(changes.refuse, has("refusal"), NEXT),
        branch(questions.ask, has("unclear")),
        branch(changes.offer, has("proposal")),
    ],
    limits=Limits(steps=40),
    keep=[
        *("customer", "unmatched", "wrong_guesses", "language", "handed_over"),
        *("request", "offer", "question", "asked", "refused", "transcript", "dialogue"),
    ],
    output=answers.output,
    migrate=lambda _: {},  # the fields that are gone held nothing that outlasts a step
)
