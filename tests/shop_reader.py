"""Stands in for the model that reads a shop's customers. It knows only the literal words."""

import re

from scoregraph.testing import Reply
from tests.helpers import options_in, picks

INTENTS = {
    "human|address": "staff",
    "policy|how long": "rules",
    "swap|exchange": "To swap",
    "cancel": "To cancel",
    "return|undo": "To return",
    "discount": "discount",
    "where|my orders": "where",
    "sell|have|any ": "To find",
    "": "hello",
}
FALLBACKS = ["Still", "don't", "no reason", "None of", "A particular", "Only a part"]


def reader(request):
    prompt, options = request["messages"][-1]["content"], options_in(request)
    said = " ".join(re.findall(r'^"(.*)"$', prompt, re.MULTILINE)).lower()
    if "still want" in prompt:
        last = re.findall("^Customer: (.*)", prompt, re.MULTILINE)[-1]
        return picks("unrelated" if "?" in last else "No," if "never mind" in last else "Yes,")
    if "What does the customer want?" in prompt:
        return picks(next(option for form, option in INTENTS.items() if re.search(form, said)))
    if "want for it?" in prompt:
        return picks("Another" if re.search("swap|exchange", said) else "money")
    if "part of the policy" in prompt:
        return picks("Shipping" if "shipping" in said else "5 to 7")
    if "What happens to" in prompt:
        return picks("keep" if "keeping" in said else "send")
    if "ask for?" in prompt:
        return picks("stop" if "undo" in said else "send back")
    if "send back?" in prompt:
        return picks("except" if "except" in said else "Only")
    if "Why cancel?" in prompt:
        return picks(
            *(word for word in ("mistake", "no longer") if word in said), "no reason", "price"
        )

    def is_named(option):
        parts = option.lower().replace(" account", "").split(", ")
        return all(re.search(rf"\b{re.escape(part.split()[-1])}s?\b", said) for part in parts)

    named = [text for text in options.values() if is_named(text) and "Still" not in text]
    letters = {text: letter for letter, text in options.items()}
    if not named:
        return picks(*FALLBACKS)
    best = letters[max(named, key=len)]
    return Reply(best, probabilities={best: 1})
