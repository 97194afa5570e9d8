"""Separates a message's request from the terms that it defines, and from its background."""

import itertools
import re
from collections.abc import Iterator

from scoregraph.graphs.analyst.catalogue.words import folded, stem
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence
from scoregraph.graphs.analyst.guided.english.vocabulary import is_stop_word

_SENTENCE_END = re.compile(r"(?<!\bvs\.)(?<!\b[A-Z]\.)(?<!cl\.)(?<=[.?!;]) +(?=[^a-z]|\w+ =)|\n+")
_TERM = r"(?:(?:an?|the|our) )?[\"'“]?(?P<term>\w[\w%-]*(?: [\w%-]+){0,3}?)[\"'”]?"
_IS = (
    r"(?:is|are) (?:defined|calculated|computed|measured) (?:as|by)|means?|refers? to|equals|is|are"
)
_QUALIFIER = r"(?: \([^()]{1,40}\)| (?:on|of|for) (?:an?|each) \w+)?"
_MEANING = r"(?P<meaning>.+?)[.;]?$"
_DEFINITIONS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"^(?:an?|the) (?P<thing>\w+(?: \w+)?) (?:is|counts as) {_TERM} (?:if|when) {_MEANING}",
        rf"^\w+ (?:count|treat|consider)s? an? (?P<thing>\w+) as {_TERM} (?:if|when) {_MEANING}",
        rf"^(?:define|treat|take|count|calculate|compute) {_TERM} as {_MEANING}",
        rf"^by {_TERM},? (?:i|we) mean {_MEANING}",
        rf"^(?:(?:here|note that|where),? )?{_TERM}{_QUALIFIER}(?: ?= ?| (?:{_IS}) ){_MEANING}",
    )
]
_WHERE = re.compile(rf"(?i),? where {_TERM}(?: ?= ?| (?:{_IS}) )(?P<meaning>[^?]+?)(?=[.?]?$)")
_FORMULA_IN_BRACKETS = re.compile(
    r"(?P<term>\b(?:\w+ ){0,2}\w+) \((?P<meaning>[^()]{1,80}"
    r" (?:[x×*/]|times|divided by|over|minus|less) (?!than|\d)[^()]{1,80})\)"
)
_REQUEST = re.compile(
    r"(?i)(?:^|[,:] )(?:please |now |then )?(?:wh(?:at|ich|o|en)|how|show|give|list|find|return|get"
    r"|tell|send|work out|calculate|compute|rank|compare|pull|display|report|count|name|provide|for"
    r"|(?:i|we)(?: need|'d like| want)(?! to (?!know|see)))\b|\?$"
)
_STATEMENT = re.compile(
    r"(?i)^(?:i|we|my|our)\b|^\w+ing\b|\b(?:is|are|was|were|has|wants?|needs?)\b"
)
_RESTRICTS = re.compile(
    r"(?i)\b(?:only|just|focus\w*|limit\w*|restrict\w*|interested|care|based on|using)\b"
)
_REFERS_BACK = re.compile(r"(?i)\b(?:(?:it|they|them|those|these)\b|each,)")
LONG = "a request of several sentences on several tables is easy to misread"
_DESCRIPTIVE = ("word", "noun", "value", "period", "trend", "grain")
_FIGURES = ("function", "count", "share", "ratio", "extreme", "top")


def sentences(text: str) -> Iterator[tuple[int, int]]:
    """Yields the start and end of each sentence."""
    start = 0
    for gap in _SENTENCE_END.finditer(text):
        yield start, gap.start()
        start = gap.end()
    yield start, len(text)


def request_sentences(s: Sentence) -> int:
    """How many sentences are not background."""
    return len(list(sentences(s.text))) - len(s.background)


def split_definitions(text: str) -> tuple[str, dict[str, str]]:
    """Returns the text without its definitions, and the meaning of each term.

    A sentence defines a term only if the rest of the message uses that term, or calls it "it".
    """
    parts, definitions = [text[start:end] for start, end in sentences(text)], dict[str, str]()
    for n, part in enumerate(parts):
        if bracket := _FORMULA_IN_BRACKETS.search(part):
            words = itertools.takewhile(
                lambda w: not is_stop_word(w.lower()), bracket["term"].split()[::-1]
            )
            if term := " ".join([*words][::-1]):
                definitions[term], part = (
                    bracket["meaning"],
                    part[: bracket.end("term")] + part[bracket.end() :],
                )
                parts[n] = part
        whole = (pattern.match(part) for pattern in _DEFINITIONS if not part.endswith("?"))
        for found in filter(None, [*whole, _WHERE.search(part)]):
            term, left = found["term"], part[: found.start()] + part[found.end() :]
            if all(map(is_stop_word, folded(term))) or _REQUEST.match(term):
                continue
            rest = " ".join([*parts[:n], left, *parts[n + 1 :]])
            if not _uses(rest, term):
                if found.start() or " = " not in part or not _REFERS_BACK.search(rest):
                    continue
                parts[n + 1 :] = [re.sub(r"\bit\b", term, p, count=1) for p in parts[n + 1 :]]
            thing = found.groupdict().get("thing") or term.split()[-1]
            definitions[term] = re.sub(r"(?i)^(it|they|one)\b", thing, found["meaning"])
            parts[n] = left
            break
    return (" ".join(filter(None, parts)), definitions) if definitions else (text, {})


def _uses(text: str, term: str) -> bool:
    return f" {' '.join(map(stem, folded(term)))} " in f" {' '.join(map(stem, folded(text)))} "


def drop_background(s: Sentence) -> None:
    """Drops the sentences before the request that only say why it is made.

    Their values and periods still apply, unless the request has its own.
    """
    for start, end in list(sentences(s.text))[:-1]:
        text = s.text[start:end]
        own = [item for item in s.items if start <= item.start < end]
        later = [item for item in s.items if item.start >= end]
        if not _is_background(text, own, later, s.text[end:]):
            return
        kept = [i for i in own if i.kind in ("value", "period") and not _is_restated(i, later)]
        s.drop(*(item for item in own if item not in kept))
        s.background += [text] * (not kept)
        s.guesses += [
            f'"{i.text}" is taken as a filter'
            for i in kept
            if i.kind == "value" and i.text.islower()
        ]


def _is_background(text: str, own: list[Item], later: list[Item], rest: str) -> bool:
    asks = any(_REQUEST.search(rest[start:end].strip()) for start, end in sentences(rest))
    if not asks or _RESTRICTS.search(text) or not any(item.kind == "noun" for item in later):
        return False
    has_figure = any(item.is_number or item.kind in _FIGURES for item in later)
    if _REQUEST.search(text) or not _STATEMENT.search(text):  # such as a rhetorical question
        return has_figure and all(item.kind == "word" for item in own)
    first_noun = next(item for item in later if item.kind == "noun")
    if _REFERS_BACK.search(rest.partition(first_noun.text)[0]):
        return False
    return all(item.kind in _DESCRIPTIVE for item in own) and (
        has_figure or not any(item.is_number and item.exact for item in own)
    )


def _is_restated(item: Item, later: list[Item]) -> bool:
    return any(
        o.kind == item.kind and (item.kind == "period" or o.fields == item.fields) for o in later
    )
