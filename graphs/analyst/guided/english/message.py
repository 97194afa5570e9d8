"""Separates a message's request from the terms that it defines."""

import itertools
import re

from scoregraph.graphs.analyst.catalogue.entries import mentions
from scoregraph.graphs.analyst.catalogue.words import folded
from scoregraph.graphs.analyst.guided.english.vocabulary import is_stop_word
from scoregraph.text import sentences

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
_REFERS_BACK = re.compile(r"(?i)\b(?:(?:it|they|them|those|these)\b|each,)")


def split_definitions(text: str) -> tuple[str, dict[str, str]]:
    """Returns the text without its definitions, and the meaning of each term.

    A sentence defines a term only if the rest of the message uses that term, or calls it "it".
    """
    parts = [part for sentence in sentences(text) for part in re.split("(?<=;) ", sentence)]
    definitions: dict[str, str] = {}
    for n, part in enumerate(parts):
        if bracket := _FORMULA_IN_BRACKETS.search(part):
            words = itertools.takewhile(
                lambda w: not is_stop_word(w.lower()), bracket["term"].split()[::-1]
            )
            if term := " ".join([*words][::-1]):
                definitions[term] = bracket["meaning"]
                part = part[: bracket.end("term")] + part[bracket.end() :]
                parts[n] = part
        whole = (pattern.match(part) for pattern in _DEFINITIONS if not part.endswith("?"))
        for found in filter(None, [*whole, _WHERE.search(part)]):
            term, left = found["term"], part[: found.start()] + part[found.end() :]
            if all(map(is_stop_word, folded(term))) or _REQUEST.match(term):
                continue
            rest = " ".join([*parts[:n], left, *parts[n + 1 :]])
            if not mentions(rest, term):
                if found.start() or " = " not in part or not _REFERS_BACK.search(rest):
                    continue
                parts[n + 1 :] = [re.sub(r"\bit\b", term, p, count=1) for p in parts[n + 1 :]]
            thing = found.groupdict().get("thing") or term.split()[-1]
            definitions[term] = re.sub(r"(?i)^(it|they|one)\b", thing, found["meaning"])
            parts[n] = left
            break
    return (" ".join(filter(None, parts)), definitions) if definitions else (text, {})
