"""Tells which of two links to one table a question means: a trip's origin, or its destination."""

from scoregraph.graphs.analyst.question.sentence import Sentence
from scoregraph.graphs.analyst.question.words import stems

# How such a column's name begins, and the words that a question has for it.
_ROLES = {
    ("source", "origin", "from", "depart", "start", "send"): stems(
        "from depart departing departure leave leaving leav origin source start sent"
    ),
    ("dest", "to", "arriv", "end", "target", "receiv"): stems(
        "to into arrive arriving arriv arrival land destination reach received"
    ),
}


def read_roles(sentence: Sentence) -> None:
    reading, view = sentence.reading, sentence.view
    said = stems(" ".join(sentence.words))
    for link in view.profile.links:
        twins = [k for k in view.profile.links if (k.table, k.parent) == (link.table, link.parent)]
        field = view.real(link.table, link.columns[0])
        roles = [
            words
            for starts, words in _ROLES.items()
            if any(
                word.startswith(start) if len(start) > 3 else word == start
                for word in field.words
                for start in starts
            )
        ]
        named = any(
            field.name in mention.fields
            and sum(view.real(k.table, k.columns[0]).name in mention.fields for k in twins) == 1
            for mention in reading.mentions
        )
        if len(twins) > 1 and (named or any(words & said for words in roles)):
            reading.through.append(field.name)
    reading.unknown = [
        words
        for words in reading.unknown
        if not (reading.through and any(stems(words.lower()) <= role for role in _ROLES.values()))
    ]
    for value in reading.values:
        if meant := {name: text for name, text in value.places.items() if name in reading.through}:
            value.places = meant
