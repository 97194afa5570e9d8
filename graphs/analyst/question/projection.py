"""Reads what a question asks to see: its subject, its groups, and its other columns."""

from scoregraph.graphs.analyst.question import words as english
from scoregraph.graphs.analyst.question.ranking import sort_start
from scoregraph.graphs.analyst.question.reading import Mention, Value
from scoregraph.graphs.analyst.question.sentence import NOTHING, Sentence, date_field
from scoregraph.graphs.analyst.question.words import GRAINS, HIGH, LOW

_KINDS_OF_FIELD = {
    "who": english.stems("name person salesperson rep customer employee author owner player user"),
    "where": english.stems("city country town hometown location place region address state"),
}
_CLAUSES = english.word_set("who whose that which where with when having if than not never")
_REQUESTS = english.word_set("show list return give find display what tell")
_ARTICLES = english.word_set("the each different of listed number")


def read_groups(sentence: Sentence) -> None:
    reading, sorting = sentence.reading, sort_start(sentence)
    for position, word in enumerate(sentence.cues):
        verb = sentence.word(position - 1)
        passive = verb.endswith("ed") or verb in english.PARTICIPLES
        passive = passive and sentence.word(position + 1) != "each"
        by = word == "by" and (sorting is None or position < sorting)
        if word.endswith("ly") and word in GRAINS:
            _group(sentence, sentence.grain(position))
        elif (
            word in ("each", "per", "every")
            or (word == "different" and verb == "for")
            or (by and not passive)
            or (sentence.says("grouped by") and by)
        ):
            _group_after(sentence, position)
    timed = any(
        field.kind == "date" or set(field.words) & set(GRAINS)
        for group in reading.groups
        for field in sentence.fields(group)
    )
    units = {period.unit for period in reading.periods}
    if "trend" in reading.operations and not timed:
        _group(sentence, sentence.grain(None))
    elif len(reading.periods) > 1 and len(units) == 1 and units <= set(GRAINS) and not timed:
        _group(sentence, sentence.grain(None, units.pop()))
    if sentence.says("compare|vs|versus") and len(reading.values) > 1:
        shared = [name for name in reading.values[0].places if name in reading.values[1].places]
        _group(sentence, Mention(start=0, end=0, fields=shared))


def _group_after(sentence: Sentence, position: int) -> None:
    following, word = position + 1, sentence.words[position]
    if not sentence.word(following) or any(v.start == following for v in sentence.reading.values):
        return
    mention = sentence.mention_after(position, _ARTICLES)
    fields = sentence.fields(mention)
    if sentence.word(following) in GRAINS and not (mention and mention.exact):
        mention = sentence.grain(following)
    elif not mention:
        sentence.require(following, whole_run=True)
    elif word == "by" and any(
        f.is_additive or (f.is_measure and sentence.find(HIGH | LOW) is not None) for f in fields
    ):
        return  # "top products by revenue"
    elif word == "per" and mention.table and len(set(sentence.reading.tables)) == 1:
        return  # "average revenue per order"
    _group(sentence, mention)
    if mention and sentence.word(mention.end) == "and":
        further = sentence.mention_after(mention.end, NOTHING)
        if (further and not sentence.numeric(further)) or sentence.word(mention.end + 1) in GRAINS:
            _group_after(sentence, mention.end)


def _group(sentence: Sentence, mention: Mention | None) -> None:
    groups = sentence.reading.groups
    named = mention and sentence.named(mention)
    if named and named.fields and all(group.fields != named.fields for group in groups):
        groups.append(named)


def read_subject(sentence: Sentence) -> None:
    """What "which product ...", "who ..." or "top 3 products" asks for."""
    reading, opening = sentence.reading, sentence.word(0)
    if reading.subject:
        return
    if opening in _KINDS_OF_FIELD:
        named = sentence.mention_after(0, english.word_set("is are the was"))
        texts = [field for field in sentence.in_play() if field.kind == "text" and not field.is_key]
        parents = [
            link.parent for link in sentence.view.profile.links if link.table in reading.tables
        ]
        texts = texts or list(filter(None, map(sentence.view.label_of, parents)))
        fitting = [field for field in texts if _KINDS_OF_FIELD[opening] & set(field.words)]
        fields = [field.name for field in fitting or texts]
        reading.subject = Mention(start=0, end=1, fields=fields, exact=False)
        if (
            opening == "who"
            and named
            and any(f in texts for f in sentence.fields(sentence.named(named)))
        ):
            reading.subject = sentence.named(named)
    elif opening == "when" and (dated := date_field(reading, sentence.view)):
        reading.subject = Mention(start=0, end=1, fields=[dated.name])
    # A Chinese question has no articles, and its "which" can stand anywhere.
    anywhere = not sentence.says("the|is|are|of|in")
    for position, word in enumerate(sentence.cues):
        asks = word in ("which", "what") and (
            position < 3 or anywhere or sentence.word(position - 1) in ("in", "for")
        )
        if not reading.subject and (asks or word in ("top", "bottom")):
            _subject_after(sentence, position)


def _subject_after(sentence: Sentence, position: int) -> None:
    reading, at = sentence.reading, position + 1
    at += sentence.word(at).isdigit() or sentence.word(at) in english.NUMBERS
    mention = sentence.mention_at(at)
    if english.singular(sentence.word(at)) in GRAINS and not (mention and mention.exact):
        reading.subject = sentence.grain(at)
    elif mention and (
        mention.table or not sentence.numeric(mention) or sentence.fields(mention)[0].is_year
    ):
        beyond = sentence.mention_after(mention.end - 1, frozenset({"s"}))
        vague = mention.table or (not mention.exact and not sentence.numeric(beyond))
        compound = beyond and beyond.whole and vague and not beyond.table
        reading.subject = beyond if compound else sentence.named(mention)
    elif not mention and sentence.is_stray(at):
        labels = [label.name for t in reading.tables if (label := sentence.view.label_of(t))]
        if labels:
            sentence.linker.taken[at] = True
            reading.subject = Mention(start=at, end=at + 1, fields=labels[:1], exact=False)
        else:
            sentence.require(at)


def read_shown(sentence: Sentence) -> None:
    """The mentions in the question's main clause, which are neither conditions nor computed."""
    reading = sentence.reading
    asked = [m for m in reading.mentions if _in_main_clause(sentence, m) and _is_free(sentence, m)]
    columns = [mention for mention in asked if not mention.table]
    homes = {sentence.home(mention) for mention in columns}
    if reading.subject and reading.subject.fields:
        homes.add(sentence.home(reading.subject))
    # "Teachers and their courses" asks for a name from each table.
    tables = [
        sentence.named(m)
        for m in asked
        if m.table
        and m.table not in homes
        and sentence.view.label_of(m.table)
        and (not homes or "and" in sentence.words[max(0, m.start - 2) : m.start])
    ]
    if sentence.says("information|details|everything"):
        tables = []
    chosen = [*filter(None, [reading.subject]), *columns, *(tables if homes else tables[:1])]
    distinct = {tuple(mention.fields): mention for mention in chosen if mention.fields}
    reading.shown = sorted(distinct.values(), key=lambda mention: mention.start)
    subject, requests = reading.subject, sentence.find(_REQUESTS, 1)
    named = subject and subject.table and any(sentence.home(c) == subject.table for c in columns)
    listed = subject and not subject.start and requests and any(c.start > requests for c in columns)
    if named or listed:
        reading.shown = [mention for mention in reading.shown if mention is not reading.subject]


def _in_main_clause(sentence: Sentence, mention: Mention) -> bool:
    reading, inside, named = sentence.reading, True, False
    ends = {phrase.start for phrase in (*reading.values, *reading.bounds)}
    if reading.inner_from is not None and mention.start >= reading.inner_from:
        return False
    closes = mention.end == len(sentence.words) and not mention.table
    if closes and sentence.says("how (much|long) (does|do|did)") and sentence.numeric(mention):
        return True  # "how much does the oldest one weigh"
    ends |= {extreme.start for extreme in reading.extremes if not _leads(sentence, extreme.start)}
    sorting = sort_start(sentence)
    for position in range(mention.start + 1):
        cue = sentence.cues[position]
        sorts = position == sorting or (cue == "by" and sorting is not None and position > sorting)
        adds = cue == "with" and sentence.word(position - 1) in ("together", "along")
        if named and not adds and (cue in _CLAUSES or position in ends or sorts):
            inside = False
        elif (
            adds
            or cue in _REQUESTS
            or (cue == "and" and sentence.word(position + 1) in ("their", "its"))
        ):
            inside = True
        named = named or sentence.mention_at(position) is not None
    return inside


def _leads(sentence: Sentence, position: int) -> bool:
    """Whether a superlative comes before anything is named, as in "the most common colour"."""
    return not any(mention.start < position for mention in sentence.reading.mentions)


def _describes_row(sentence: Sentence, mention: Mention) -> bool:
    """In "the result of the award", only the result is asked for."""
    earlier = [m for m in sentence.reading.mentions if m.end <= mention.start]
    if not earlier or earlier[-1].table or sentence.numeric(mention):
        return False
    between = sentence.words[earlier[-1].end : mention.start]
    return between[:2] == ["of", "the"] and len(between) <= 3 and earlier[-1].whole


def _is_free(sentence: Sentence, mention: Mention) -> bool:
    reading, fields = sentence.reading, set(mention.fields)
    for phrase in (*reading.values, *reading.bounds):
        tested = set(getattr(phrase, "places", None) or getattr(phrase, "fields", ()))
        gap = max(phrase.start - mention.end, mention.start - phrase.end)
        again = any(
            m.fields == mention.fields and m.start > mention.start for m in reading.mentions
        )
        near = not again if isinstance(phrase, Value) else gap <= 2
        if fields & tested and not mention.table and near:
            return False
    if any(fields & set(e.fields) and mention.start >= e.start - 1 for e in reading.extremes):
        return False
    verb = (
        sentence.words[mention.end - 1].endswith("ed")
        or sentence.words[mention.start] in english.VERBS
    )
    if mention == reading.counted or (verb and not mention.exact):
        return False
    if any(
        lead.start == mention.start for lead in (*reading.groups, *filter(None, [reading.subject]))
    ):
        return False
    following = sentence.mention_at(mention.end)
    modifies = following and (mention.table or (following == reading.subject and not mention.exact))
    if not mention.table and _describes_row(sentence, mention):
        return False
    scope = (
        mention.table
        and sentence.word(mention.start - 1) in ("all", "among", "across")
        and reading.extremes
    )
    # "The highest price of the books" asks for a price.
    first, *_ = reading.mentions
    measured = any(
        e.start < first.start and set(e.fields) & set(first.fields) for e in reading.extremes
    )
    return not (
        modifies
        or scope
        or (mention.table and measured and sentence.word(first.end) in ("of", "for", "in"))
    )
