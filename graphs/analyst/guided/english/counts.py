"""Reads "how many": a count of rows or distinct values, or the sum of a column of counts."""

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.view import UNITS
from scoregraph.graphs.analyst.catalogue.words import singular, stem, stems
from scoregraph.graphs.analyst.guided.english.sentence import (
    ADJECTIVES,
    IDENTIFIER_WORDS,
    Item,
    Sentence,
    aggregate,
)

_COUNT_WORDS = UNITS | stems("count number total")


def read_count(cue: Item, s: Sentence) -> None:
    noun = _counted_noun(cue, s)
    distinct = next((item for item in s.each("distinct") if item.clause == cue.clause), None)
    if noun and noun.is_number and not distinct and _is_count_column(noun):
        _read_count_column(cue, noun, s)
    else:
        if distinct and noun and (second := s.next(noun, "noun")) and second.lead == ("and",):
            s.merge("measure", s.count(second, True), second)  # "different sizes and colours"
        count = _count_of(cue, noun, bool(distinct), s)
        s.merge("measure", count, cue, noun, distinct)


def _count_of(cue: Item, noun: Item | None, distinct: bool, s: Sentence) -> a.Term:
    earlier = [item.value for item in s.each("measure") if item.function in ("count", "distinct")]
    if noun and not distinct and _means_rows(noun):
        return a.Aggregate("count", s.base_table(noun.fields[:1]))
    if not (noun or earlier) and (kind := s.next(cue, "filter")) and not kind.lead:
        return a.Aggregate("count", s.base_table(kind.value))  # "the number of dogs"
    if not (noun or earlier):
        return a.Aggregate("count", _counted_table(s))
    return s.count(noun, distinct) if noun else earlier[0]


def _counted_table(s: Sentence) -> str:
    """What a bare "how many" counts: not the entities that it is given for, but their rows."""
    first = next((noun for noun in s.each("noun") if noun.table == s.tables[0]), None)
    is_group = first and (s.is_subject(first) or s.previous(first, "by", "per"))
    below = (t for t in s.tables if is_group and s.joins.is_many_side(t, s.tables[0]))
    return next(below, s.tables[0])


def _counted_noun(cue: Item, s: Sentence) -> Item | None:
    if (more := s.next(cue, "compare")) and not s.next(more, "number"):  # "how many more points"
        s.items.remove(cue)
        s.items.insert(s.items.index(more) + 1, cue)
    noun, before = s.next(cue, "noun", "grain", over=ADJECTIVES), s.previous(cue, "noun")
    if before and not cue.lead and (cue.word.endswith(("count", "volume")) or cue is s.items[-1]):
        noun = before
    elif not noun or noun.follows_verb or cue.word.endswith(("often", "times")):
        return None
    head = s.next(noun, "noun")
    if noun.table and head and not (head.lead or head.is_number or head.word.endswith("ed")):
        s.drop(noun)  # "film categories"
        return head
    if noun.is_event:  # "completed jobs"
        s.merge("filter", a.negated(a.Compare(s.pick(noun), "empty")), noun)
        return s.next(cue, "noun", over=ADJECTIVES)
    return noun


def _read_count_column(cue: Item, noun: Item, s: Sentence) -> None:
    """Sums a column for "how many passengers". "The number of doors" only names the column."""
    if cue.value == "many" or cue.word.startswith("total"):
        cue.kind, cue.value = "function", "sum"
    elif cue is s.items[0] and not s.first("filter", "extreme", "number"):
        s.merge("measure", aggregate(s.number(noun), s, "sum"), cue, noun)
    else:
        if s.previous(cue, "each", "by", "per", "function", "extreme"):
            noun.lead = cue.lead
        s.drop(cue)


def _is_count_column(noun: Item) -> bool:
    """Whether the column holds counts: `passenger_count` does, and `trip_distance` doesn't."""
    field = next(field for field in noun.fields if field.is_measure)
    numbers_rows = field.column.unique and field.label.lower() == singular(noun.word) != noun.word
    is_head = stem(noun.word.split()[-1]) == field.words[-1] or stem(noun.word) not in field.words
    is_plain = field.role == "number" and "distanc" not in field.words
    counts = is_head or is_plain or bool(_COUNT_WORDS & set(field.words))
    return counts and not (noun.table or numbers_rows)


def _means_rows(noun: Item) -> bool:
    """Whether the noun means rows: "customers" are not the values of a customer type column."""
    noun_stems = set(map(stem, noun.word.split()))
    return not (noun.table or noun.exact) and not any(
        f.role == "key"
        or set(f.words) - noun_stems <= IDENTIFIER_WORDS
        or f.words[-1] in noun_stems
        or not noun_stems & set(f.words)
        for f in noun.fields
        if not f.is_measure
    )
