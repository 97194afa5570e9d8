"""Finds the tables that some words are about, and the ones that they name but nobody can read."""

import functools
import math
import time
from collections import Counter

from scoregraph.graphs.analyst.catalogue.question import QuestionState
from scoregraph.graphs.analyst.catalogue.words import folded, name_words, stem
from scoregraph.tools.data.dataset import open_dataset
from scoregraph.tools.data.engine import QUERY_SECONDS
from scoregraph.tools.data.profile import Column, Missing, Profile, Table

_MEASURED_TABLES, _BRIEF_SECONDS = 12, 3
_NOTED = 3


@functools.lru_cache(maxsize=50_000)
def _stems(name: str) -> frozenset[str]:
    return frozenset(map(stem, name_words(name)))


def _asked(text: str) -> set[str]:
    return set(map(stem, [*folded(text), *name_words(text)]))


def ranked(profile: Profile, text: str) -> list[tuple[float, Table]]:
    """Scores the tables by the words of their names and columns that `text` has, the best first.

    A word counts for more if few tables have it, and a table's name if all of it is there.
    """
    asked = _asked(text)
    found = [
        asked
        & _stems(" ".join(table.place or [table.name])).union(
            *(_stems(column.label) for column in table.columns)
        )
        for table in profile.tables
    ]
    spread = Counter(word for words in found for word in words)
    weight = {word: math.log(1 + len(found) / count) for word, count in spread.items()}

    def score(table: Table, words: set[str]) -> float:
        own = _stems(table.place[1] if table.place else table.name)
        named = sum(weight[word] for word in words & own) * len(words & own) / max(len(own), 1)
        return 3 * named + sum(weight[word] for word in words)

    scored = [(score(t, words), t) for t, words in zip(profile.tables, found, strict=True)]
    return sorted(scored, key=lambda pair: (-pair[0], pair[1].elsewhere))


def likeliest(profile: Profile, text: str, count: int) -> list[Table]:
    """The tables that `text` is likeliest to need: the best matches, and their parents."""
    scored = ranked(profile, text)
    best = [table for score, table in scored[: count // 2] if score]
    parents = {k.parent for k in profile.links if any(k.table == table.name for table in best)}
    others = [table for _, table in scored[len(best) :]]
    return [*best, *sorted(others, key=lambda table: table.name not in parents)][:count]


def likeliest_columns(table: Table, text: str) -> list[Column]:
    """The table's columns, with those that `text` names first."""
    asked = _asked(text)
    return sorted(table.columns, key=lambda column: -len(asked & _stems(column.label)))


def measure_for(state: QuestionState) -> None:
    """Makes the statistics exact for the large tables that the question may need. Blocking.

    Rules read a question by those statistics. So an answer from any other large table is marked.
    """
    dataset = open_dataset(state.sources, state.options, state.trail.run_id)
    profile, deadline = dataset.profile, time.monotonic() + QUERY_SECONDS
    if all(table.measured for table in profile.tables):
        return
    for place, table in enumerate(likeliest(profile, state.question, _MEASURED_TABLES)):
        left = deadline - time.monotonic()
        dataset.measure(table, left if place < 2 else min(left, _BRIEF_SECONDS))
    for table in profile.tables:
        doubt = f"the question was matched against only the first rows of {table.name}"
        for column in table.columns:
            if column.doubt in (None, doubt):
                column.doubt = None if table.measured else doubt


def named_and_missing(question: str, profile: Profile) -> list[Missing]:
    """What the question names, that can't be read, and that no readable name stands for."""
    asked = _asked(question)
    names = (name for t in profile.tables for name in (t.name, *(c.label for c in t.columns)))
    readable = set(map(_stems, names))
    return [
        gone
        for gone in profile.missing
        if (words := _stems(gone.column or gone.table))
        and words <= asked
        and not any(words <= other <= asked for other in readable)
    ]


def notes_on_missing(question: str, profile: Profile) -> list[str]:
    """Names what is broken, and what is not granted if the question touches its table."""
    asked = _asked(question)
    touched = [gone for gone in profile.missing if _stems(gone.table) <= asked]
    broken = [gone for gone in profile.missing if gone.is_broken]
    found = [*named_and_missing(question, profile), *touched, *broken]
    notes = list(dict.fromkeys(gone.message for gone in found))
    rest = f"{len(notes) - _NOTED} more can't be read. `scoregraph inspect` lists them."
    return notes[:_NOTED] + [rest] * (len(notes) > _NOTED)
