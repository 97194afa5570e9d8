"""Who the customer is: known by email, or by name and zip code. A conversation has one customer."""

from typing import Any

from scoregraph import Context
from scoregraph.graphs.support.listening import EMAIL
from scoregraph.graphs.support.records import Shop
from scoregraph.graphs.support.state import Claim, Question, SupportState, Update
from scoregraph.graphs.support.wording import say

MAX_WRONG_GUESSES = 3


async def look_up(state: SupportState, context: Context) -> Update:
    """Find the account whose details the model says that the customer gave as their own."""
    claim, typed = state.claim or Claim(), " ".join(state.transcript).lower()
    # Only what they have typed counts.
    emails = [*{(claim.email or "").lower()} & {*EMAIL.findall(state.message.lower())}]
    zips = [claim.zip.upper()] if claim.name and claim.zip and claim.zip.lower() in typed else []
    found = [
        row
        for row in await Shop(context.tenant).customers(emails, zips * (not emails))
        if emails or _is_named(row, claim.name or "", typed)
    ]
    if state.customer:
        is_other = bool(emails or zips) and all(row["id"] != state.customer for row in found)
        return {"stranger": state.stranger or is_other}
    if len(found) == 1 and state.wrong_guesses < MAX_WRONG_GUESSES:
        return recognised(found[0], state.language)
    # An address that fits no account is a guess whoever's it is, or guessing would be free.
    guessed = bool(emails or zips or (EMAIL.search(state.message) and not state.seen_records_of))
    return {"not_found": guessed, "wrong_guesses": state.wrong_guesses + guessed}


def recognised(row: dict[str, Any], language: str) -> Update:
    thanks = "谢谢，{}。" if language == "zh" else "Thank you, {}. "
    return {"customer": row["id"], "unmatched": "", "greeting": thanks.format(row["first_name"])}


def ask_identity(state: SupportState) -> Update:
    if state.handed_over and state.wrong_guesses >= MAX_WRONG_GUESSES:
        refusal = say("I can't look up an account in this conversation. A colleague will help.")
        return {"refusal": refusal}
    start = [say("I can't find an account with those details.")] * state.not_found
    text = " ".join(
        [*start, say("Please tell me your email address, or your full name and zip code.")]
    )
    return {"unclear": Question(key="identity", text=text)}


def turn_away(state: SupportState) -> Update:
    answer = say("I can only help with your own account in this conversation.")
    return {"answer": answer, "request": None}


def _is_named(row: dict[str, Any], name: str, typed: str) -> bool:
    parts = f"{row['first_name']} {row['last_name']}".lower().split()
    return all(part in name.lower().split() and part in typed for part in parts)
