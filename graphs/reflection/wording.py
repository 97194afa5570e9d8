"""Finds a task's constraints by its wording, for a small model, which makes them up if it is asked.

The rules are frozen: a demand that they miss gets no new rule.
"""

import re
from collections.abc import Iterator
from typing import Any

from scoregraph.graphs.reflection.amounts import NEGATION, amount_of
from scoregraph.graphs.reflection.constraints import Constraint, Kind
from scoregraph.text import sentences

_READ_CHARACTERS = 4000
_QUOTED = re.compile(
    r"""["“”「]([^"“”「」\n]{1,200})["“”」]|(?<!\w)['‘]([^'‘’\n]{1,200})['’](?!\w)"""
)
_TERM = r"(?:\x01\d+\x01)"
_TERMS = rf"\[?{_TERM}(?:[\s,、]*(?:and |or |nor |和|或)?{_TERM})*"
_NOUN = r"(?:key ?words?|words?|phrases?|terms?)"
_USE = r"(?:us(?:e|ing)|includ(?:e|ing)|contain\w{0,4}|mention\w{0,4}|say(?:ing)?|have|appear)"
_NAMED_TERMS = re.compile(
    rf"(?i)(?:{_NOUN}\b[^\x01]{{0,25}}?)?{_TERMS}"  # the words "tea" and "milk"
    rf"|{_NOUN}:\s*+[\w ,'-]+\.?$"  # these words: tea, milk
    # the words tea and milk
    r"|(?:(?<=the )words?|keywords?) \w+(?:, \w+)*,? (?:and|or) \w+(?= in\b| at\b|\s*[.,]|\s*$)"
    r"|(?<=the )(?:key)?word (?!count|limit)\w+"  # the word tea
)
_VERB_BEFORE = re.compile(
    rf"(?i)(?:{_USE}|avoid|exclude|without|包[含括]|使用|出现|提到)([\w ]{{0,30}})$"
)
_VERB_AFTER = re.compile(
    rf"(?i)[^\x01]{{0,12}}(should|must|can|to)[\w' ]{{0,12}}({_USE}|used|included)"
)
_POSITION = re.compile(r"(?i)\b(start|begin|end|finish)(s|ed|ing|ning)?\b|one of\b|for word")
_JSON = re.compile(
    r"(?i)\b(in|as|into|valid|use|using)( an?| valid)? JSON\b|JSON (format|block|only)"
)
_PUNCTUATION = {
    "commas?|逗号": ",，",
    "exclamation (?:mark|point)s?": "!",
    "semicolons?": ";",
    "em.dash": "—",
}
_UNITS: dict[Kind, str] = {
    "words": "words?|字",
    "sentences": "sentences?|句",
    "characters": "characters",
    "paragraphs": "paragraphs?|段",
    "bullets": r"(?:markdown )?bullet(?: point)?s?|要点",
    "sections": "headings?",
}
_UPPER, _LOWER = r"(?:capital letters|upper.?case|caps\b|capitals\b)", "lower.?case"
_WHOLLY = (
    r"\b(?:all|only|entirely(?: in)?|(?:reply|answer|respond|be) in) {0}|{0}(?: letters)? only"
)
# A subordinate clause gives the topic, and no demand, unless it speaks of the reply.
_TOPIC = re.compile(
    r"(?i)\b(?:why|how|that|whether|when)\b(?![^,]*\b(?:your|reply|response|answer)\b)[^,]*"
)
_JOINT = re.compile("[;；]|,? but ")
Found = Iterator[dict[str, Any]]


def constraints_in(task: str) -> list[Constraint]:
    """Return what the task seems to demand.

    Only the start and the end of a long task are read. The middle is taken as source material.
    """
    if len(task) > 2 * _READ_CHARACTERS:
        task = f"{task[:_READ_CHARACTERS]}\n{task[-_READ_CHARACTERS:]}"
    parser = _TaskParser(task)
    return [
        Constraint(quote="", **fields)
        for clause in parser.clauses
        for fields in parser.read(_TOPIC.sub("", clause))
    ]


class _TaskParser:
    """Parses a task. Quotations are masked by numbered markers, so they give no requirements."""

    def __init__(self, task: str) -> None:
        self._quotes = list[str]()
        masked = _QUOTED.sub(self._mask, task.replace("\x01", ""))
        self.clauses = [
            clause for each in sentences(masked) for clause in _JOINT.split(each.rstrip(".!?。"))
        ]

    def _mask(self, found: re.Match[str]) -> str:
        self._quotes.append(found[1] or found[2])
        return f"\x01{len(self._quotes) - 1}\x01" + "." * self._quotes[-1].endswith((".", "?", "!"))

    def _terms(self, text: str) -> list[str]:
        quoted = [self._quotes[int(index)] for index in re.findall(r"\x01(\d+)\x01", text)]
        listed = quoted or re.split(r",\s*(?:and |or )?| and | or ", text)
        terms = [term.strip().strip(" .,") for term in listed]
        return [term for term in terms if term and (quoted or len(term.split()) <= 2)]

    def read(self, clause: str) -> Found:
        if not re.search(r"(?i)\b(each|every|per)\b|words (in|with) (all )?cap", clause):
            for kind, noun in _UNITS.items():
                if amount := amount_of(clause, noun, loose=kind in ("words", "characters")):
                    yield from _counted(amount, kind=kind)
        if _JSON.search(clause):
            yield {"kind": "json"}
        yield from self._vocabulary(clause)
        yield from _characters(clause.lower())
        yield from self._start_and_end(clause)

    def _vocabulary(self, clause: str) -> Found:
        verb = None
        for found in _NAMED_TERMS.finditer(clause):
            before, after = clause[: found.start()], clause[found.end() :]
            noun = re.match(f"(?i){_NOUN}:?\\s*", found[0])
            shared = verb if before.endswith("and the ") else None  # "use X twice and the word Y"
            verb, passive = _VERB_BEFORE.search(before) or shared, _VERB_AFTER.match(after)
            is_required = passive or (verb and (noun or not verb[1].strip()))
            if not is_required or _POSITION.search(before[-45:] + found[0]):
                continue
            terms = self._terms(found[0][noun.end() if noun else 0 :])
            scope = re.split(r"(?i)\band\b|,", verb.string)[-1] if verb else after[:40]
            times = amount_of(after[:60], "times?", bounded=True)
            is_banned = not times and re.search(NEGATION, scope, re.IGNORECASE)
            for term in terms:
                if is_banned:
                    yield {"kind": "excludes", "text": term}
                else:
                    yield from _counted(times or (1, None), kind="includes", text=term)

    def _start_and_end(self, clause: str) -> Found:
        whole = r"(?: (?:your|the|it)[\w ]{0,25}?)?"
        lead = r"with(?: (?:the|this|these)(?: \w+){0,3})?"
        for verbs, kind in (("start|begin", "starts_with"), ("end|finish", "ends_with")):
            found = re.search(rf"(?i)\b(?:{verbs})s?{whole} {lead}:? ?\x01(\d+)", clause)
            if found and not re.search(r"(?i)section|paragraph|each|every|bullet|line", clause):
                yield {"kind": kind, "text": self._quotes[int(found[1])]}


def _characters(clause: str) -> Found:
    for name, marks in _PUNCTUATION.items():
        if re.search(rf"({NEGATION})[\w '’]{{0,40}}({name})", clause):
            yield from ({"kind": "excludes", "text": mark} for mark in marks)
    if re.search(rf"{_WHOLLY.format(_LOWER)}|\bno {_UPPER}", clause):
        yield {"kind": "lower_case"}
    elif re.search(_WHOLLY.format(_UPPER), clause) and "words" not in clause:
        yield {"kind": "upper_case"}


def _counted(amount: tuple[int, int | None], **fields: str) -> Found:
    least, most = amount
    if least == most:
        yield {**fields, "compare": "exactly", "number": least}
        return
    if least:
        yield {**fields, "compare": "at least", "number": least}
    if most is not None:
        yield {**fields, "compare": "at most", "number": most}
