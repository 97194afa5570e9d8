"""Rewrites a follow-up such as "and by region?" as a question that stands alone."""

import re

from scoregraph.graphs.analyst.question.reading import Phrase, Reading
from scoregraph.graphs.analyst.question.words import HIGH, LOW, OPERATIONS
from scoregraph.graphs.analyst.view import View

_OPENING = re.compile(
    r"\W*((and|but|now|also|then|only|just|same|instead|what about|how about|ok|okay)\b\W*)+",
    re.IGNORECASE,
)
_REFERRING = re.compile(
    r"\b(of (those|these|them)|(that|it|those|them) (down|by)|instead)\b|^那|呢\W*$|^只看",
    re.IGNORECASE,
)
_WHOLE = re.compile(
    r"\b(what|which|who|when|how|list|show|give|find|count|total|average)\b", re.IGNORECASE
)
_AGGREGATES = OPERATIONS["sum"] | OPERATIONS["avg"] | OPERATIONS["median"]


def is_follow_up(question: str, reading: Reading) -> bool:
    if opening := _OPENING.match(question):
        whole = re.match(
            r"(which|who|how many|what (is|was|are|were)) \w+ \w+ \w+", question[opening.end() :]
        )
        return not whole
    fragment = not (_WHOLE.search(reading.text) or reading.measures or reading.operations)
    return bool(_REFERRING.search(question)) or (fragment and len(reading.words) <= 4)


def merge(earlier: Reading, later: Reading, view: View) -> str:
    """Each part of the follow-up replaces its like in the earlier question, or is added to it."""
    words, added = list(earlier.words), []

    def put(old: Phrase | None, new: Phrase, lead: str) -> None:
        text = " ".join(later.words[new.start : new.end])
        if old and old.end > old.start:
            words[old.start : old.end] = [text] + [""] * (old.end - old.start - 1)
        else:
            added.append(f"{lead} {text}")

    replaced: list[Phrase] = []
    for value in later.values:
        old = [v for v in earlier.values if set(v.places) & set(value.places) and v not in replaced]
        for extra in old:
            words[extra.start : extra.end] = [""] * (extra.end - extra.start)
        put(old[0] if old else None, value, "not" if value.negated else "for")
        replaced += old
    ranked = earlier.subject if earlier.ranked else None
    olds = [ranked] if ranked else list(earlier.groups)
    for group in [*later.groups, *filter(None, [later.subject])]:
        old_group = olds.pop() if olds else None
        adverb = old_group and words[old_group.start].lower().endswith("ly")
        if old_group and adverb:
            words[old_group.start] = ""
        put(None if adverb else old_group, group, "by")
    leads = [*later.groups, *filter(None, [later.subject])]
    bounded = {name for bound in later.bounds for name in bound.fields}
    for mention in later.mentions:
        if any(lead.start == mention.start for lead in leads) or set(mention.fields) & bounded:
            continue
        if set(mention.fields) & set(later.measures):
            put(
                next((m for m in earlier.mentions if set(m.fields) & set(earlier.measures)), None),
                mention,
                "",
            )
        elif mention.fields and not later.values and (olds or not earlier.groups):
            put(olds.pop() if olds else None, mention, "by")
    for bound in later.bounds:
        start = min(
            [m.start for m in later.mentions if set(m.fields) & set(bound.fields)]
            + [max(0, bound.start - 2)]
        )
        added.append("with " + " ".join(later.words[start : bound.end + 1]))
    _swap(words, later.words, HIGH | LOW)
    if not _swap(words, later.words, _AGGREGATES):
        words[:0] = [word for word in later.words if word.lower() in _AGGREGATES]
    if later.top:
        words = [word for word in words if word != str(earlier.top)] + [f"top {later.top}"]
    return " ".join(filter(None, [*words, *added, *(f'for "{word}"' for word in later.unknown)]))


def _swap(words: list[str], later: list[str], kind: frozenset[str]) -> bool:
    new = next((word for word in later if word.lower() in kind and word.lower() != "top"), None)
    at = next((index for index, word in enumerate(words) if word.lower() in kind), None)
    if new and at is not None:
        words[at] = "bottom" if words[at].lower() == "top" and new.lower() in LOW else new
    return at is not None
