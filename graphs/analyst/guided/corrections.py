"""Users' corrections: plain words become a definition, and SQL is reused for similar questions."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from sqlglot import exp

from scoregraph import InputError
from scoregraph.graphs.analyst.catalogue import definitions, saved_queries
from scoregraph.graphs.analyst.catalogue.question import Example, QuestionState
from scoregraph.graphs.analyst.catalogue.words import folded, stem, word_set
from scoregraph.graphs.analyst.guided.english import Item
from scoregraph.graphs.analyst.guided.sql_description import describe_expression
from scoregraph.graphs.analyst.guided.state import GuidedState
from scoregraph.graphs.analyst.guided.workspace import Workspace, open_workspace
from scoregraph.graphs.common.internals import Database, in_thread
from scoregraph.tools.data.profile import fold, identifiers
from scoregraph.tools.data.safety import parse_select

_MAX_REPARSED, _MAX_EXAMPLES, _MIN_SIMILARITY = 5, 2, 0.4
_STOP_WORDS = word_set("the a an is are was were what please show me give tell")


def chosen(given: str, output: dict[str, Any]) -> str:
    """Returns the text of a correction.

    `given` is the text itself, or the number of an option that the run offered, or empty for the
    run's other reading. Raises InputError if the run offered no such reading.
    """
    options = [option["correction"] for option in (output.get("question") or {}).get("options", [])]
    if given.isdecimal():
        if not 0 < int(given[:9]) <= len(options):
            raise InputError(
                f"The run offered {len(options)} readings, so there is no number {given}."
            )
        return str(options[int(given) - 1])
    if given:
        return given
    if not (other := output.get("other_reading")):
        raise InputError(
            'The run offered no other reading. Say what a word means ("takings means revenue"), '
            "or give the right query as SQL."
        )
    return str(options[1] if options[1:] else other["sql"])


async def save(
    database: Database, tenant: str, state: GuidedState, text: str, by_rules: bool
) -> str | None:
    """Saves a correction, and returns its SQL, or None if it is a definition.

    Raises InputError if the SQL doesn't run, or if the question was read `by_rules` and they
    don't understand the definition.
    """
    workspace = await in_thread(open_workspace, state)
    profile = workspace.view.profile
    if not re.match(r"(?i)[\s(]*(select|with|from|drop|delete|update|insert|create|--)\s", text):
        term, meaning = definitions.parse(text)
        if by_rules:
            await in_thread(_check, term, meaning, workspace)
        await definitions.save(database, tenant, state, profile, term, meaning)
        return None
    sql = await in_thread(saved_queries.validated, text, workspace)
    english = state.reading.text if state.reading else workspace.reader.in_english(state.question)
    items = await in_thread(workspace.reader.without_definitions().link, english)
    is_follow_up = len(state.history) > 1 and not state.reading
    shape = saved_queries.FOLLOW_UP * is_follow_up + _shape(english, items)
    await saved_queries.save(database, tenant, state, profile, sql, shape, _slots(items))
    for term, meaning in await in_thread(lambda: list(_implied_definitions(sql, items, workspace))):
        await definitions.save(database, tenant, state, profile, term, meaning)
    return sql


def _check(term: str, meaning: str, workspace: Workspace) -> None:
    """Raises InputError unless every word of the meaning is understood."""
    reader, view = workspace.reader, workspace.view
    if not reader.meaning_of(term, meaning):
        reading = reader.without_definitions().read(meaning).reading
        unclear = ", ".join([*reading.unknown, *reading.unplaced]) or meaning
        columns = ", ".join(map(view.title, list(view.fields.values())[:30]))
        raise InputError(
            f'The definition was not saved: "{unclear}" fits no column, value or operation. '
            f"The columns are: {columns}."
        )


async def recall(
    database: Database, tenant: str, state: QuestionState, english: str, workspace: Workspace
) -> list[Example]:
    """Returns the saved query that fits the question, with its values, or a few similar ones."""
    profile, reader = workspace.view.profile, workspace.reader
    rows = await saved_queries.recall(database, tenant, state, profile)

    def best() -> list[Example]:
        items = reader.without_definitions().link(english)
        shape, slots = _shape(english, items), _slots(items)

        def similarity(other: str) -> float:
            ours, theirs = set(shape.split()), set(other.split())
            return len(ours & theirs) / max(len(ours | theirs), 1)

        rows.sort(key=lambda row: (-similarity(row["shape"]), row["slots"] != slots))
        for row in rows[:_MAX_REPARSED]:  # another release may have stored a different shape
            text = reader.in_english(row["question"])
            fits = shape in (row["shape"], _shape(text, reader.without_definitions().link(text)))
            if fits and (
                sql := _substitute_slots(row["sql"], row["slots"], slots, profile.dialect)
            ):
                return [Example(question=row["question"], sql=sql, fits=True)]
        return [
            Example(**row)
            for row in rows[:_MAX_EXAMPLES]
            if similarity(row["shape"]) >= _MIN_SIMILARITY
        ]

    return await in_thread(best) if rows else []


def _implied_definitions(
    sql: str, items: list[Item], workspace: Workspace
) -> Iterator[tuple[str, str]]:
    """Infers a definition: if a simple query adds one thing, the one unknown word means that."""
    query = parse_select(sql, workspace.view.profile.dialect)
    unknown = [i for i in items if i.kind == "word"] or [
        i for i in items if i.is_number and not i.exact
    ]
    if len(unknown) != 1 or len(list(query.find_all(exp.Select))) > 1:
        return
    mentioned = {fold(str(spelling)) for slot in _slots(items) for spelling in slot}
    named = {f.column.name.lower() for item in items if item not in unknown for f in item.fields}
    where = query.args.get("where")
    conditions = (
        (list(where.this.flatten()) if isinstance(where.this, exp.And) else [where.this])
        if where
        else []
    )
    added = [
        t for t in conditions if not mentioned & {fold(x.name) for x in t.find_all(exp.Literal)}
    ]
    totals = [
        call.this
        for call in query.find_all(exp.Sum, exp.Avg)
        if not {column.name.lower() for column in call.find_all(exp.Column)} <= named
    ]
    if bool(added) != bool(totals) and len(set(totals)) < 2:
        part = exp.and_(*added) if added else totals[0].copy()
        for column in part.find_all(exp.Column):
            column.set("table", None)
        try:
            _check(unknown[0].text, part.sql(), workspace)
        except InputError:
            return  # the saved query still answers questions of the same shape
        yield unknown[0].text, part.sql()


def _shape(text: str, items: list[Item]) -> str:
    """The question as a template. A value becomes its column, so it matches only that column's."""
    placeholders = {"value": "<{}>", "number": "#", "period": ""}
    parts, position = [], 0
    for item in [
        *(item for item in items if item.kind in placeholders),
        Item("", "", len(text), 0),
    ]:
        parts += [
            stem(word) for word in folded(text[position : item.start]) if word not in _STOP_WORDS
        ]
        parts.append(placeholders.get(item.kind, "").format(*(field.name for field in item.fields)))
        position = item.end
    return " ".join(
        filter(None, parts + [saved_queries.PERIOD for i in items if i.kind == "period"])
    )


def _slots(items: list[Item]) -> list[list[str]]:
    """The question's values, numbers and dates, each with the spellings that a query may have."""
    slots = [[str(item.value[item.fields[0]][0])] for item in items if item.kind == "value"]
    slots += [[str(item.value)] for item in items if item.kind == "number"]
    for period in (item.value for item in items if item.kind == "period"):
        after = period.last and period.last + timedelta(days=1)
        slots += [[str(period.first)], [str(period.last), str(after)]]
    return slots


def _substitute_slots(
    sql: str, old: list[list[str]], new: list[list[str]], dialect: str
) -> str | None:
    """Returns the query with the new slot values, or None if a changed one can't be replaced."""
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
    # An alias may name the old values, as `north_takings` or `march_total` does.
    aliases = {item.alias: item for item in query.selects if isinstance(item, exp.Alias)}
    renamed = dict(
        zip(
            aliases,
            identifiers(
                [describe_expression(a.this, "en").removeprefix("the ") for a in aliases.values()]
            ),
            strict=True,
        )
    )
    for column in query.find_all(exp.Column):
        if column.name in renamed and not column.find_ancestor(exp.Alias, exp.Where):
            column.this.set("this", renamed[column.name])
    for name, item in aliases.items():
        item.set("alias", exp.to_identifier(renamed[name]))
    return query.sql(dialect)
