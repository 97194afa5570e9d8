"""The routes by which a model writes the query."""

from collections.abc import Iterator

from pydantic import BaseModel, ValidationError

from scoregraph.core.context import Context
from scoregraph.core.models.reply import json_text
from scoregraph.graphs.analyst.query import grammar
from scoregraph.graphs.analyst.question.reading import Reading
from scoregraph.graphs.analyst.question.sentence import in_play
from scoregraph.graphs.analyst.state import Querying
from scoregraph.graphs.analyst.view import View
from scoregraph.prompts import Message
from scoregraph.tools.data.profile import Column, Link, Table, literal

_QUERY_TOKENS = 200
_FLAT_FIELDS = 30


class Query(BaseModel):
    sql: str


class QueryOrLack(BaseModel):
    sql: str | None = None
    missing: str | None = None


def shown_names(reading: Reading, view: View) -> dict[str, str]:
    """The fields that the model is shown, the question's own first, each by its shortest name."""
    fields = [view[name] for name in reading.fields] + in_play(reading, view)
    names: dict[str, str] = {}
    for field in fields:
        short = field.grain or field.name
        if field.name not in names:
            names[field.name] = field.name if short in names.values() else short
    return names


async def write_flat(context: Context, state: Querying, view: View, guided: bool) -> str:
    """SQL on the flat view; if `guided`, held to the question's grammar."""
    reading = state.reading
    assert reading
    names = shown_names(reading, view)
    hints = [
        f"{names[name]} = '{grammar.spoken(spelling)}'"
        for value in reading.values
        for name, spelling in list(value.places.items())[:2]
    ]
    prompt = await context.model.prompt(
        "analyst_flat",
        shorten=["fields"],
        examples=[],
        tables=[],
        fields=list(names.values())[: max(_FLAT_FIELDS, len(reading.fields))],
        hints=hints,
        question=reading.text,
    )
    # The server enforces the pattern. If it can't, the checks still judge what comes back.
    held = {"pattern": grammar.pattern(reading, view, names)} if guided else {}
    return await _ask_small(context, prompt, held)


async def write_plain(context: Context, state: Querying, view: View) -> str:
    """A small model's SQL on the real tables. It shares the flat prompt's cached start."""
    reading = state.reading
    assert reading
    tables = _by_relevance(reading, view)[:6]
    prompt = await context.model.prompt(
        "analyst_flat",
        shorten=["hints", "tables"],
        tables=[f"{t.name}({', '.join(c.name for c in t.columns[:_FLAT_FIELDS])})" for t in tables],
        fields=[],
        examples=state.examples,
        hints=[*_value_hints(reading, view), *map(_joined, _links(tables, view))],
        question=reading.text,
    )
    return await _ask_small(context, prompt, {})


async def _ask_small(context: Context, prompt: list[Message], held: dict[str, str]) -> str:
    """Asked once: a small model that rambles does so again, and another route is cheaper."""
    schema = {**Query.model_json_schema(), "properties": {"sql": {"type": "string", **held}}}
    tokens = _QUERY_TOKENS if held else _QUERY_TOKENS // 2
    reply = await context.model.chat(prompt, schema=schema, max_tokens=tokens)
    try:
        return Query.model_validate_json(json_text(reply)).sql
    except ValidationError:
        return "" if reply.cut_off else reply.text.strip("`").removeprefix("sql")


async def write_direct(context: Context, state: Querying, view: View) -> QueryOrLack:
    """A strong model's SQL, with what was wrong with its earlier attempts."""
    reading = state.reading
    assert reading
    tables = _by_relevance(reading, view)
    named = {view[name].column.name for name in reading.fields}
    hints = [f"Today is {state.today}.", *_value_hints(reading, view)]
    hints += [
        f'"{p.phrase}" is from {p.first or "the start"} to {p.last or "the end"}, both included.'
        for p in reading.periods
    ]
    prompt = await context.strong_model.prompt(
        "analyst_sql",
        shorten=["history", "glossary", "tables", "links"],
        dialect=view.profile.dialect,
        tables=[line for table in tables for line in _described(table, named, view)],
        links=[_joined(link) for link in _links(tables, view)],
        glossary=[f"{term}: {meaning}" for term, meaning in view.glossary.items()],
        history=[*state.history[::-1], *state.examples],
        hints=hints,
        question=state.question,
        attempts=[{"sql": d.text, "complaint": d.complaint} for d in state.drafts],
    )
    return await context.strong_model.typed(prompt, QueryOrLack)


def _by_relevance(reading: Reading, view: View) -> list[Table]:
    def distance(table: Table) -> int:
        path = view.path(reading.tables, table.name)
        return len(view.profile.tables) if path is None else len(path)

    return sorted(view.profile.tables, key=distance)


def _described(table: Table, named: set[str], view: View) -> Iterator[str]:
    """A line for each column, so that a prompt over its budget loses the least relevant ones."""
    yield f"Table {view.identifier(table.name).sql()}:"
    wide = len(table.columns) > _FLAT_FIELDS
    for column in sorted(table.columns, key=lambda c: wide and c.name not in named):
        yield f"  {view.identifier(column.name).sql()} {column.kind}{_examples(column)}"


def _examples(column: Column) -> str:
    if column.low is not None:
        return f", {column.low} to {column.high}"
    return (
        f", such as {', '.join(literal(str(v)) for v in column.examples)}"
        if column.examples
        else ""
    )


def _value_hints(reading: Reading, view: View) -> Iterator[str]:
    for value in reading.values:
        for name, spelling in list(value.places.items())[:2]:
            yield f"{view[name].table.name}.{view[name].column.name} has {literal(spelling)}"


def _links(tables: list[Table], view: View) -> list[Link]:
    names = {table.name for table in tables}
    return [link for link in view.profile.links if {link.table, link.parent} <= names]


def _joined(link: Link) -> str:
    pairs = zip(link.columns, link.parent_columns, strict=True)
    return " AND ".join(f"{link.table}.{own} = {link.parent}.{key}" for own, key in pairs)
