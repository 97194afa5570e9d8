"""Reads a question's conditions: comparisons with numbers, and negations."""

import re
from collections.abc import Iterator
from decimal import Decimal

from scoregraph.graphs.analyst.question import words as english
from scoregraph.graphs.analyst.question.reading import Bound
from scoregraph.graphs.analyst.question.sentence import Sentence
from scoregraph.graphs.analyst.question.words import HIGH, LOW, OPERATIONS
from scoregraph.graphs.analyst.view import Field

_OPPOSITES = {">": "<=", "<": ">=", ">=": "<", "<=": ">"}
_OR_MORE = r"(?:or|and) (?:(more|above|over|later|higher|older)|less|fewer|below|earlier|lower)"


def read_bounds(sentence: Sentence) -> None:
    reading, bounds = sentence.reading, sentence.reading.bounds
    for start, end, number in _numbers(sentence):
        if bounds and bounds[-1].operator == "BETWEEN" and len(bounds[-1].numbers) == 1:
            bounds[-1].numbers.append(number)
            bounds[-1].end = end
            continue
        operator, opening = _operator(sentence, start, end)
        if not operator and number.isdigit() and _is_top(sentence, start, end):
            reading.top = int(number)
        elif operator or sentence.words[start] not in ("one", "once"):
            if not operator and bounds and sentence.word(start - 1) == "or":
                opening = bounds[-1].start
            end += 2 * bool(re.fullmatch(_OR_MORE, " ".join(sentence.words[end : end + 2])))
            bounds.append(Bound(start=opening, end=end, operator=operator or "=", numbers=[number]))
    for position, word in enumerate(sentence.cues):
        if word in OPERATIONS["avg"]:
            operator, opening = _operator(sentence, position, position + 1)
            if operator in ("<", ">"):
                sentence.cues[position] = "_"
                bounds.append(Bound(start=opening, end=position + 1, operator=operator, numbers=[]))
    for bound in bounds:
        if bound.operator == "BETWEEN" and len(bound.numbers) == 1:
            bound.operator = ">="
        _place(sentence, bound)


def _numbers(sentence: Sentence) -> Iterator[tuple[int, int, str]]:
    for position, word in enumerate(sentence.cues):
        found = re.fullmatch(r"([0-9][0-9,]*(?:\.[0-9]+)?)(k?)", word)
        if found or (
            word in english.NUMBERS and (sentence.word(position - 1), word) != ("the", "one")
        ):
            value = Decimal(found[1].replace(",", "") if found else english.NUMBERS[word])
            scale = english.SCALES.get(sentence.cue(position + 1), 1)
            value *= scale * (1000 if found and found[2] else 1)
            negative = sentence.cue(position - 1) == "-"
            number = f"{(-value if negative else value).normalize():f}"
            yield position - negative, position + 1 + (scale > 1), number


def _operator(sentence: Sentence, start: int, end: int) -> tuple[str | None, int]:
    """The comparison with what stands from `start` to `end`, and where its words begin."""
    if sentence.word(start - 1) == "between":
        return "BETWEEN", start - 1
    if found := re.fullmatch(_OR_MORE, " ".join(sentence.words[end : end + 2])):
        sentence.cues[end : end + 2] = "__"
        return ">=" if found[1] else "<=", start
    before = " ".join(sentence.words[max(0, start - 7) : start])
    for operator, phrases in english.COMPARISONS.items():
        tail = r"( the)?( year| age( of)?)?$"
        if found := re.search(rf"(?:^| )((not? )?({phrases}){tail})", before):
            opening = start - len(found[1].split())
            # So that "least" in "at least" is not read as a ranking, nor "no" as a negation.
            sentence.cues[opening:start] = "_" * (start - opening)
            return _OPPOSITES[operator] if found[2] else operator, opening
    return None, start


def _is_top(sentence: Sentence, start: int, end: int) -> bool:
    if (HIGH | LOW) & {sentence.word(start - 1), sentence.word(end)}:
        return True
    opens = sentence.word(start - 1) in ("which", "the", "what", "list", "show", "")
    return opens and sentence.find(HIGH | LOW) is not None


def _place(sentence: Sentence, bound: Bound) -> None:
    """Finds what a bound is a bound on. Left with no fields, it is on a count."""
    mentions, equals = sentence.reading.mentions, bound.operator == "="
    is_year = bool(bound.numbers and re.fullmatch(r"1[5-9]\d\d|20\d\d", bound.numbers[0]))
    within = [m for m in mentions if bound.start <= m.start < bound.end]
    earlier = [m for m in reversed(mentions) if m.end <= bound.start]
    later = [m for m in mentions if m.start >= bound.end]
    led = bool(earlier and earlier[0].end == bound.start and sentence.numeric(earlier[0], equals))
    if led and not equals and all(f.is_serial for f in sentence.numeric(earlier[0])):
        led = not sentence.numeric(sentence.mention_at(bound.end))  # "trips over 50 km"
    unit = None if led else sentence.mention_after(bound.end - 1, frozenset({"different"}))
    noun = unit or english.singular(sentence.word(bound.end)) in english.ROWS | {"time"}
    counts = noun and not (sentence.numeric(unit) and not (unit and unit.table))
    if (counts and not is_year and not led) or sentence.word(bound.end - 1) in ("once", "twice"):
        return
    years = [field for field in sentence.in_play() if field.is_year] if is_year else []
    for mention in [*within, *filter(None, [unit]), *earlier, *later]:
        fields = sentence.numeric(mention, keys=equals)
        fields = [f for f in fields if not f.is_year or is_year or not bound.numbers]
        if years and not (led and mention is earlier[0]):
            fields = [field for field in fields if field.is_year]
        if fields:
            bound.fields = [field.name for field in fields]
            cue = sentence.cue(mention.start - 1)
            bound.aggregate = next((op for op in ("sum", "avg") if cue in OPERATIONS[op]), None)
            return
    numeric = [field for field in sentence.in_play() if field.kind == "number"]
    fitting = [f for f in numeric if _spans(f, bound) and (equals or not f.is_key)]
    bound.fields = [field.name for field in years or fitting or numeric]


def _spans(field: Field, bound: Bound) -> bool:
    low, high = field.column.low, field.column.high
    return bool(bound.numbers) and low is not None and low <= float(bound.numbers[0]) <= high


def read_negation(sentence: Sentence) -> None:
    """A negation excludes a value or, as in "has no orders", looks at all related rows."""
    reading, view = sentence.reading, sentence.view
    tests = [set(value.places) for value in reading.values]
    tests += [set(bound.fields) for bound in reading.bounds]
    twice = len(tests) == 2 and bool(tests[0] & tests[1])
    reading.both = twice and sentence.says("both|shared|in common") and "or" not in sentence.cues
    at = sentence.find(OPERATIONS["not"] | {"t"})
    if at is None and sentence.says("other than"):
        at = sentence.find({"other"})
    inside = [
        s
        for value in reading.values
        for s in value.places.values()
        if sentence.word(at or 0) in s.lower().split()
    ]
    if at is None or inside:  # as in "did not finish"
        reading.operations = [name for name in reading.operations if name != "not"]
        return
    reading.operations = list(dict.fromkeys([*reading.operations, "not"]))
    values = [value for value in reading.values if value.start > at and value.places]
    earlier = [value for value in reading.values if value.start < at]
    if len(earlier) == len(values) == 1 and twice and sentence.cues[at] != "other":
        reading.but_not = True
        return
    asked = [sentence.home(m) for m in reading.mentions if m.start < at]
    related = [sentence.home(m) for m in reading.mentions if m.start > at]
    related += [view[next(iter(value.places))].table.name for value in values]
    links = [(link.table, link.parent) for link in view.profile.links]
    if asked and not related:
        related = [table for table, parent in links if parent == asked[0]][:1]
    other = next((table for table in related if asked and table != asked[0]), None)
    repeats = any(not field.column.unique for field in sentence.fields(reading.subject))
    if other and not (values and (asked[0], other) in links):
        reading.lacking = other
    elif repeats and asked and sentence.cues[at] in ("never", "no") and (values or reading.periods):
        reading.lacking = asked[0]
    else:
        for value in values:
            value.negated = bool(set(value.places) & set(values[0].places))


def read_existence(sentence: Sentence) -> None:
    """ "Courses that have students" are only those with a related row."""
    reading = sentence.reading
    tables = [mention for mention in reading.mentions if mention.table]
    if len(tables) < 2 or "not" in reading.operations or reading.bounds or reading.extremes:
        return
    lead = set(sentence.words[tables[0].end : tables[1].start])
    counts_first = reading.counted == tables[0] and "distinct" in reading.operations
    related = sentence.view.is_below(tables[1].table or "", tables[0].table or "")
    if related and (counts_first or (lead & {"have", "has", "some"} and "many" not in lead)):
        reading.having = tables[1].table
