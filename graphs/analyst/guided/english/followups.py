"""Rewrites a follow-up such as "and by region?" as a standalone question."""

import re

from scoregraph.graphs.analyst.guided.english.sentence import Item

_OPENING = re.compile(
    r"\W*((and|but|now|also|then|only|just|same|instead|what about|how about|ok|okay)\b\W*)+",
    re.IGNORECASE,
)
_REFERRING = re.compile(
    r"\b(of (those|these|them)|(that|it|those|them) (down|by)|instead)\b|^那|呢\W*$|^只看",
    re.IGNORECASE,
)
_QUESTION_WORD = re.compile(r"(?i)\b(what|which|who|when|why|how|list|show|give|find)\b")


def is_follow_up(question: str, items: list[Item]) -> bool:
    if opening := _OPENING.match(question):
        rest = question[opening.end() :]
        return not re.match(r"(which|who|how many|what (is|was|are|were)) \w+ \w+ \w+", rest)
    computes = any(item.is_number or item.kind in ("function", "count", "rate") for item in items)
    fragment = not (_QUESTION_WORD.search(question) or computes) and len(items) <= 2
    return fragment or bool(_REFERRING.search(question))


def merge(earlier: str, old: list[Item], later: str, new: list[Item]) -> str:
    """Merges a follow-up into the earlier question. Items replace their counterparts or are added.

    `old` and `new` are the items of `earlier` and `later`.
    """
    edits: dict[tuple[int, int], str] = {}
    added, used = [], set[Item]()
    has_comparison = any(item.kind == "compare" for item in new)
    for index, item in enumerate(new):
        before = new[index - 1].kind if index else ""
        counterparts = [
            other for other in old if other not in used and _is_counterpart(item, other)
        ]
        if item.kind in ("by", "per", "each", "same"):
            continue
        if counterparts and not has_comparison and before != "not":
            used.update(counterparts if item.kind in ("value", "period") else counterparts[-1:])
            edits |= {(o.start, o.end): "" for o in counterparts if o in used}
            adverb = counterparts[-1].kind == "every" and item.kind != "every"
            edits[counterparts[-1].start, counterparts[-1].end] = "" if adverb else item.text
            added += [f"by {item.text}"] * adverb
        elif item.kind == "function":
            edits[0, 0] = f"{item.text} "
        else:
            groups = item.kind in ("noun", "grain") and not item.is_number and not has_comparison
            added.append(f"by {item.text}" if groups else " ".join([*item.lead[-1:], item.text]))
    for (start, end), text in sorted(edits.items(), reverse=True):
        earlier = earlier[:start] + text + earlier[end:]
    return " ".join([*earlier.rstrip("?？. ").split(), *added])


def _is_counterpart(one: Item, other: Item) -> bool:
    if one.kind == "value":
        return other.kind == "value" and bool(set(one.fields) & set(other.fields))
    if one.kind in ("noun", "grain", "every"):
        groups = other.kind in ("noun", "grain", "every") and (other.fields or not other.table)
        return bool(groups) and one.is_number == other.is_number
    kinds = {one.kind, other.kind}
    return (len(kinds) == 1 or kinds == {"top", "extreme"}) and one.kind != "word"
