"""Finds a customer's email, or their name and zip code, in their words."""

import re

from scoregraph import Context
from scoregraph.graphs.support.guided.mentions import has_phrase
from scoregraph.graphs.support.identity import MAX_WRONG_GUESSES, recognised
from scoregraph.graphs.support.listening import EMAIL
from scoregraph.graphs.support.records import Shop
from scoregraph.graphs.support.state import SupportState, Update

_ZIP = re.compile(
    r"(?<![\w#$.-])(?:\d{4,6}|[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{1,2}\d?)(?![\w@])", re.ASCII
)


async def identify(state: SupportState, context: Context) -> Update:
    update: Update = {}
    words = EMAIL.sub("", state.message)
    if re.search("[\u4e00-\u9fff]", words):
        update["language"] = "zh"
    elif len(re.findall(r"\b[a-z]{2,}\b", words)) > 2:  # a name or an "ok" changes nothing
        update["language"] = "en"
    emails = [email.lower() for email in EMAIL.findall(state.message)]
    text = f"{state.unmatched} {EMAIL.sub('', state.message)}"[-1000:]
    zips = _ZIP.findall(text.upper())
    found = [
        row
        for row in await Shop(context.tenant).customers(emails, zips)
        if row["email"].lower() in emails
        or (has_phrase(text, row["first_name"]) and has_phrase(text, row["last_name"]))
    ]
    for row in found:
        words = re.sub(
            f"(?i){re.escape(row['first_name'])}|{re.escape(row['last_name'])}", "", words
        )
    update["only_identity"] = bool(emails or found) and not re.search(r"[^\W\d]", words)
    if state.customer:
        own = any(row["id"] == state.customer for row in found)
        others = any(row["id"] != state.customer for row in found)
        return update | {"stranger": others or (bool(emails) and not own)}
    # Allow one guess a message: a list of guesses would bypass the limit on wrong ones.
    is_one_guess = len(emails) <= 1 and len(set(zips)) <= 3
    if len(found) == 1 and is_one_guess and state.wrong_guesses < MAX_WRONG_GUESSES:
        return update | recognised(found[0], update.get("language", state.language))
    named_zip = zips and re.search(
        r"(?i)\bzip|\bpost(?:al)? ?code|邮编|邮政编码|[A-Z]\w{1,40}+ [A-Z]\w+,? \d", text
    )
    guessed = bool(emails or (named_zip and _ZIP.search(state.message.upper())))
    return update | {
        "unmatched": text,
        "not_found": guessed,
        "wrong_guesses": state.wrong_guesses + guessed,
    }
