"""A user's corrections: saved for a source, and used for questions like the one corrected."""

import hashlib
import json
from datetime import timedelta

from sqlglot import exp

from scoregraph.core.bridge import in_thread
from scoregraph.core.context import Context
from scoregraph.core.db.database import Database, as_json
from scoregraph.core.errors import InputError
from scoregraph.core.storable import storable
from scoregraph.graphs.analyst.evidence import Attempt
from scoregraph.graphs.analyst.query.checking import run_query
from scoregraph.graphs.analyst.question.asked import read_question
from scoregraph.graphs.analyst.question.reading import Reading
from scoregraph.graphs.analyst.question.words import stem, word_set
from scoregraph.graphs.analyst.state import Example, Inquiry
from scoregraph.graphs.analyst.workspace import open_workspace
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import fold
from scoregraph.tools.data.safety import parse_select

_SEARCHED, _SHOWN, _ALIKE = 500, 2, 0.4
_IDLE = word_set("the a an is are was were what please show me give tell")


async def save(database: Database, tenant: str, asked: Inquiry, sql: str) -> None:
    """The query has to run, under the same limits as a model's."""
    reading = await in_thread(_tried, asked, sql)
    source, shape, slots = _source(asked), _shape(reading), _slots(reading)
    await database.fetch(
        """INSERT INTO scoregraph.corrections (key, tenant, source, shape, question, slots, sql)
           VALUES (%s, %s, %s, %s, %s, %s, %s)
           ON CONFLICT (key) DO UPDATE SET sql = excluded.sql, saved_at = now()""",
        storable(
            (
                _hash(tenant, source, shape, slots),
                tenant,
                source,
                shape,
                asked.question,
                as_json(slots),
                sql,
            )
        ),
    )


async def recall(context: Context, asked: Inquiry, reading: Reading, dialect: str) -> list[Example]:
    if not (lease := context._scope.lease):
        return []
    rows = await lease.database.fetch(
        """SELECT * FROM scoregraph.corrections WHERE tenant = %s AND source = %s
           ORDER BY saved_at DESC LIMIT %s""",
        (context._scope.tenant, _source(asked), _SEARCHED),
    )
    shape, slots = _shape(reading), _slots(reading)
    for row in sorted(rows, key=lambda row: row["slots"] != slots):
        if row["shape"] == shape and (sql := _adapted(row["sql"], row["slots"], slots, dialect)):
            return [Example(question=row["question"], sql=sql, fits=True)]

    def likeness(other: str) -> float:
        ours, theirs = set(shape.split()), set(other.split())
        return len(ours & theirs) / max(len(ours | theirs), 1)

    rows.sort(key=lambda row: -likeness(row["shape"]))
    return [Example(**row) for row in rows[:_SHOWN] if likeness(row["shape"]) >= _ALIKE]


def _tried(asked: Inquiry, sql: str) -> Reading:
    workspace = open_workspace(asked)
    try:
        query = parse_select(sql, workspace.view.profile.dialect)
        run_query(Attempt(text=sql, by="recall", round=1), query, workspace)
    except QueryError as error:
        raise InputError(f"The correction was not saved, as it doesn't run. {error}") from None
    return asked.reading or read_question(asked, workspace)


def _source(asked: Inquiry) -> str:
    return _hash(sorted(asked.sources), asked.options.sheet)


def _hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _shape(reading: Reading) -> str:
    """A value stands in it as its column, so that only another of that column takes its place."""
    words = [stem(fold(word)) if fold(word) not in _IDLE else "" for word in reading.words]
    numbers = {number for bound in reading.bounds for number in bound.numbers}
    words = ["#" if word in numbers else word for word in words]
    for value in reading.values:
        mark = f"<{next(iter(value.places), '')}>"
        words[value.start : value.end] = [mark, *[""] * (value.end - value.start - 1)]
    return " ".join(filter(None, [*words, *["<period>"] * len(reading.periods)]))


def _slots(reading: Reading) -> list[list[str]]:
    """Each slot with the spellings that a query may have it in."""
    slots = [[next(iter(value.places.values()), value.text)] for value in reading.values]
    slots += [[number] for bound in reading.bounds for number in bound.numbers]
    for period in reading.periods:
        after = period.last and period.last + timedelta(days=1)
        slots += [[str(period.first)], [str(period.last), str(after)]]
    return slots


def _adapted(sql: str, old: list[list[str]], new: list[list[str]], dialect: str) -> str | None:
    """None unless every slot that differs can be found in the query and changed."""
    if old == new or len(old) != len(new):
        return sql if old == new else None
    query = parse_select(sql, dialect)
    literals = [(literal, fold(literal.name)) for literal in query.find_all(exp.Literal)]
    for was, now in zip(old, new, strict=True):
        changes = dict(zip(map(fold, was), now, strict=False))
        places = [(literal, changes[text]) for literal, text in literals if text in changes]
        unclear = old.count(was) > 1 or (len(places) > 1 and places[0][0].is_number)
        if was != now and (not places or unclear):
            return None
        for literal, text in places:
            literal.set("this", text)
    return query.sql(dialect)
