"""Reads comparisons with other rows: "taller than Ann", "the one after X", "which is more"."""

from scoregraph.graphs.analyst.question.reading import Bound, Extreme, Mention, Value
from scoregraph.graphs.analyst.question.sentence import Sentence
from scoregraph.graphs.analyst.question.words import HIGH, LOW, MORE, OPERATIONS

_NEIGHBOURS = {
    **dict.fromkeys(("after", "below", "next", "following", "follows", "behind"), ">"),
    **dict.fromkeys(("before", "above", "previous", "prior", "preceding", "ahead"), "<"),
}


def read_pair(sentence: Sentence) -> None:
    """Two values of one column: the gap between them, or the one that has more."""
    reading = sentence.reading
    pair = reading.values[-2:]
    shared = [name for name in pair[0].places if name in pair[1].places] if len(pair) == 2 else []
    if not shared:
        return
    between = sentence.words[pair[0].end : pair[1].start]
    if sentence.says(r"how (many|much) \w+ .*than|difference (in .+ )?between") and (
        sentence.find(set(MORE) | {"difference"}) is not None or "than" in between
    ):
        reading.gap = True
        sentence.cues = ["_" if cue in (*MORE, "than") else cue for cue in sentence.cues]
    elif "or" in between and "than" not in sentence.words:
        for position, cue in enumerate(sentence.cues):
            if cue in MORE and not any(b.start <= position < b.end for b in reading.bounds):
                sentence.cues[position] = MORE[cue]
        if sentence.find(HIGH | LOW) is not None and sentence.says("which|who"):
            reading.subject = Mention(start=0, end=0, fields=shared[:1])


def read_inner(sentence: Sentence) -> None:
    """What follows "than" or "same as" picks the rows to compare with, not the rows asked for."""
    reading = sentence.reading
    for position, cue in enumerate(sentence.cues):
        later = [value for value in reading.values if value.start > position]
        if cue == "than" and _read_than(sentence, position, later):
            return
        if cue == "same" and later and (at := sentence.find({"as"}, position)):
            if mention := sentence.mention_after(position, frozenset({"number", "of", "amount"})):
                _add(
                    sentence, Bound(start=position, end=at + 1, operator="=", fields=mention.fields)
                )
                return
        elif cue in _NEIGHBOURS and later and _read_neighbour(sentence, position, later[0]):
            return


def _read_than(sentence: Sentence, position: int, later: list[Value]) -> bool:
    reading = sentence.reading
    at = next((i for i in reversed(range(position)) if sentence.words[i] in MORE), None)
    if at is None:
        return False
    near = sorted(reading.mentions, key=lambda m: (not at <= m.start < position, abs(m.start - at)))
    fields = next(filter(None, map(sentence.numeric, near)), [])
    extreme = sentence.find(HIGH | LOW, position)
    if not fields or not (later or extreme or any(b.start > position for b in reading.bounds)):
        return False
    above = (MORE[sentence.words[at]] in HIGH) != (
        sentence.words[at] in ("older", "younger") and fields[0].is_year
    )
    names = [field.name for field in fields]
    bound = Bound(start=at, end=position + 1, operator=">" if above else "<", fields=names)
    bound.against = "MAX" if above else "MIN"
    if extreme:
        key = sentence.numeric(sentence.mention_after(extreme - 1, HIGH | LOW)) or fields
        descending = sentence.cues[extreme] in HIGH
        bound.at = Extreme(start=extreme, descending=descending, fields=[f.name for f in key])
        sentence.cues[extreme] = "_"
    _add(sentence, bound)
    return True


def _read_neighbour(sentence: Sentence, position: int, value: Value) -> bool:
    """Rows before or after a named one, in the order of the file."""
    row = sentence.row_order()
    if not row or value.start - position > 4 or not value.places:
        return False
    operator = _NEIGHBOURS[sentence.cues[position]]
    against = "MAX" if operator == ">" else "MIN"
    bound = Bound(
        start=position, end=position + 1, operator=operator, fields=[row.name], against=against
    )
    _add(sentence, bound)
    sentence.cues = [
        "_" if c in _NEIGHBOURS or c in ("first", "last") else c for c in sentence.cues
    ]
    totals = OPERATIONS["sum"] | OPERATIONS["avg"] | {"many", "count"}
    if sentence.find(totals) is None:
        extreme = Extreme(start=position, descending=operator == "<", fields=[row.name])
        sentence.reading.extremes.append(extreme)
    return True


def _add(sentence: Sentence, bound: Bound) -> None:
    bound.against = bound.against or "MAX"
    sentence.reading.bounds.append(bound)
    sentence.reading.inner_from = bound.end
