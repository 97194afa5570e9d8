"""Reads what a question ranks and sorts by."""

import re

from scoregraph.graphs.analyst.question import words as english
from scoregraph.graphs.analyst.question.reading import Bound, Extreme, Mention
from scoregraph.graphs.analyst.question.sentence import MODIFIERS, Sentence, date_field
from scoregraph.graphs.analyst.question.words import HIGH, LOW, OPERATIONS
from scoregraph.graphs.analyst.view import Field

_IN_TIME = english.word_set("latest earliest newest first last oldest youngest")
_DOWN = r"desc|decreas|(high|large|big|old|most|new|late)\w* (to|first)|reverse"
_UP = r"ascend|increas|alphabet|(low|small|young|least|earl)\w* (to|first)"


def read_extremes(sentence: Sentence) -> None:
    cues, text = sentence.cues, " ".join(sentence.cues)
    for position, word in enumerate(cues):
        redundant = word in ("top", "bottom") and (HIGH | LOW) - {word} & set(cues)
        direction = re.search(rf"\b(from|to) (the )?{word}\b|\b{word} (to|first)\b", text)
        if (
            word not in HIGH | LOW
            or redundant
            or direction
            or sentence.word(position + 1) == "name"
        ):
            continue
        if (fields := _ranked_by(sentence, position)) is not None:
            dated = bool(fields) and all(f.kind == "date" or f.is_year for f in fields)
            descending = (word in HIGH) != (dated and word in ("oldest", "youngest"))
            extreme = Extreme(
                start=position, descending=descending, fields=[f.name for f in fields]
            )
            sentence.reading.extremes.append(extreme)
        elif not sentence.mention_at(position):
            sentence.reading.unknown.append(word)


def read_extreme_as_condition(sentence: Sentence) -> None:
    """In "how many work in the office with the most desks", the superlative picks the rows."""
    reading = sentence.reading
    if len(reading.extremes) != 1 or reading.subject or reading.groups or reading.top:
        return
    (extreme,) = reading.extremes
    computes = sentence.find(OPERATIONS["sum"] | OPERATIONS["avg"] | {"many", "count", "number"})
    leads = (
        computes is not None and computes < extreme.start and sentence.word(computes + 1) != "and"
    )
    clause = sentence.word(extreme.start - 2) in ("with", "has", "have", "having", "had")
    totals = sentence.cue(extreme.start + 1) in OPERATIONS["sum"] | OPERATIONS["avg"]
    if (
        leads
        and clause
        and extreme.fields
        and not totals
        and {"count", "sum", "avg"} & set(reading.operations)
    ):
        operator, against = (">=", "MAX") if extreme.descending else ("<=", "MIN")
        place = {"start": extreme.start, "end": extreme.start + 1}
        reading.bounds.append(
            Bound(**place, operator=operator, fields=extreme.fields, against=against)
        )
        reading.extremes = []


def _ranked_by(sentence: Sentence, position: int) -> list[Field] | None:
    """No fields for a count, and None if nothing is ranked."""
    reading, word, following = (
        sentence.reading,
        sentence.cues[position],
        sentence.word(position + 1),
    )
    after = sentence.mention_after(position, (MODIFIERS | HIGH | LOW | {"and", "or"}) - {"amount"})
    if ordered := _ordered(sentence, sentence.mention_at(position)):
        return ordered
    if word in _IN_TIME or following.startswith("recent"):
        dated = date_field(reading, sentence.view) or _dated_as_text(sentence)
        if word in ("first", "last") and (not dated or sentence.says("listed|list|chart|table")):
            dated = sentence.row_order() or dated
        timed = [f for f in _ordered(sentence, after) if not f.is_measure or f.is_serial]
        by_age = word in ("oldest", "youngest")
        return timed or ([dated] if dated else _ordered(sentence, after) if by_age else None)
    counting = word in ("most", "least", "fewest") or following == "number"
    if following in english.FREQUENT:
        return []
    if (ordered := _ordered(sentence, after)) and not (counting and after and after.is_only_table):
        return ordered
    if after and after.fields and not after.table and word.startswith(("max", "min")):
        return sentence.fields(after)
    noun = after is not None or sentence.is_stray(position + 1)
    beyond = sentence.mention_at(position + 3) if sentence.word(position + 2) == "in" else None
    if counting and not after and sentence.numeric(beyond):
        return sentence.numeric(beyond)  # "the most people in attendance"
    if counting and (noun or following == "number"):
        return []
    bounded = {name for bound in reading.bounds for name in bound.fields}
    for mention in sorted(reading.mentions, key=lambda m: abs(m.start - position)):
        if (fields := sentence.numeric(mention)) and not bounded & set(mention.fields):
            return fields
    if "count" in reading.operations or counting or word == "busiest":
        return []
    if not after and not reading.subject:
        sentence.require(position + 1)
    return sentence.default_measures() or None


def _dated_as_text(sentence: Sentence) -> Field | None:
    """Text that starts with the year sorts as its dates do."""
    for field in sentence.in_play():
        examples = [str(example) for example in field.column.examples]
        if examples and all(re.match(r"(1[5-9]|20)\d\d\b", example) for example in examples):
            return field if field.kind == "text" else None
    return None


def _ordered(sentence: Sentence, mention: Mention | None) -> list[Field]:
    return sentence.numeric(mention) or [f for f in sentence.fields(mention) if f.kind == "date"]


def sort_start(sentence: Sentence) -> int | None:
    """Where the words that ask for an order begin."""
    for position, word in enumerate(sentence.words):
        rest = " ".join(sentence.words[position:])
        phrase = re.match(r"in (\w+ ){0,2}order\b|order (the \w+ |them )?by\b", rest)
        phrase = phrase or re.match(r"from (the )?(high|low|most|least|\w+est) to\b", rest)
        if sentence.cues[position] in OPERATIONS["sort"] or (phrase and word != "_"):
            return position
    return None


def read_sort(sentence: Sentence) -> None:
    reading, start = sentence.reading, sort_start(sentence)
    if start is None:
        return
    reading.operations = list(dict.fromkeys([*reading.operations, "sort"]))
    by = sentence.find({"by"}, start) or sentence.find({"of"}, start) or start
    mentions = [m for m in reading.mentions if m.fields and not m.table]
    keys = [mention for mention in mentions if mention.start > by][:1] or mentions[-1:]
    if sentence.words[start] == "from" and "count" in reading.operations:
        keys = []  # "from most to fewest" is about the count
    reading.sort = [name for mention in keys for name in mention.fields]
    if sentence.is_stray(by + 1) and not any(mention.start > by for mention in mentions):
        reading.sort = [f.name for f in sentence.in_play() if f.is_measure] or reading.sort
    text = " ".join(sentence.words)
    reading.descending = bool(
        re.search(_DOWN, text) or (re.search(r"\brank", text) and not re.search(_UP, text))
    )
