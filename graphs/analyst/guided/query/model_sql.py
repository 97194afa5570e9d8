"""Has a model write SQL."""

import re
from collections.abc import Iterator
from functools import partial

from scoregraph import Context
from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.guided.consultant import Consultant, consult
from scoregraph.graphs.analyst.guided.english.reader import ParsedQuestion
from scoregraph.graphs.analyst.guided.plan import sql
from scoregraph.graphs.analyst.guided.state import QueryState
from scoregraph.graphs.analyst.guided.workspace import Workspace
from scoregraph.graphs.common.internals import Placeholders, in_thread
from scoregraph.tools.data.profile import Link, Table, literal

# A small model reads about 15 tokens a second on two cores, so every column costs time.
_QUERY_TOKENS, _EXTRA_COLUMNS, _WIDE_TABLE_COLUMNS = 160, 8, 30


async def write_small(context: Context, state: QueryState, workspace: Workspace) -> str:
    """Returns a small model's SQL, or "" if it gave none.

    The prompt has only the relevant columns, and asks for SQLite, which small models know best.
    """
    view, parsed = workspace.view, await in_thread(workspace.parse, state)
    helper = await consult(state, context)
    used, tables = _relevant_schema(parsed, view)
    links = _links(tables, view)
    used |= {(k.table, c) for k in links for c in k.columns}
    used |= {(k.parent, c) for k in links for c in k.parent_columns}
    others = {
        f.name: view.title(f)
        for table in tables
        for f in view.of_table(table.name)
        if not f.formula and (table.name, f.column.name) not in used
    }
    text = parsed.reading.text
    for name in list(await helper.similarities(text, others))[:_EXTRA_COLUMNS]:
        used.add((view.fields[name].table.name, view.fields[name].column.name))
    # The hints ignore the model's earlier choices, so that this is an independent second opinion.
    unaided = await in_thread(workspace.reader.read, text)
    chosen = [item.value for item in parsed.items if item.kind == "filter"]
    prompt = await helper.model.prompt(
        "analyst_small",
        shorten=["examples", "hints", "tables"],
        tables=[_table_declaration(table, used, view) for table in tables],
        hints=[
            *map(_join_condition, links),
            *_hints(unaided, view, helper),
            *(
                _values_hint(f, view)
                for f in a.find(chosen, a.Field)
                if not f.formula and helper.may_see(f)
            ),
        ],
        examples=[] if helper.privacy.schema_only else state.examples,
        question=text,
        failed=[
            (
                draft.text,
                Placeholders().hide(
                    draft.complaint, partial(helper.privacy.find_in_error, sql=draft.text)
                ),
            )
            for draft in state.drafts
            if draft.by == "write_flat"
        ],
    )
    reply = await helper.model.continue_text(prompt, "```sql\nSELECT", ["```", ";"], _QUERY_TOKENS)
    found = re.search(r"(?is)\b(select|with)\b[^;`]*", reply.text)
    return " ".join(found[0].split()) if found and not reply.cut_off else ""


def _relevant_schema(
    parsed: ParsedQuestion, view: View
) -> tuple[set[tuple[str, str]], list[Table]]:
    """The columns that the question refers to, their tables, and the tables that join them."""
    plan, items = parsed.plan, parsed.items
    fields = [*a.find(plan, a.Field, deep=True), *a.find([i.fields[:2] for i in items], a.Field)]
    periods = parsed.reading.periods
    for wide in a.find(fields, a.Unpivot):
        fields += [field for name, field in wide.columns if any(p.contains(name) for p in periods)]
    names = [plan.table]
    unsure = [view.main_table()] if parsed.reading.unknown else []  # it may hold what they mean
    for name in [*(item.table for item in items if item.table), *a.tables_of(fields), *unsure]:
        names += [hop.far for hop in parsed.joins.path(names, name) or ()]
        names += [name] * (name not in names)
    fields += [field for name in names for field in view.labels_of(name)]
    tables = [table for table in view.profile.tables if table.name in names]
    return {(field.table.name, field.column.name) for field in fields}, tables


def _hints(parsed: ParsedQuestion, view: View, helper: Consultant) -> Iterator[str]:
    for item in parsed.items:
        field = item.fields[0] if item.fields else None
        if not helper.may_see([field, item.value if item.kind == "filter" else None]):
            continue
        if item.kind == "value" and field:
            spellings = ", ".join(literal(str(value)) for value in item.value[field][:3])
            yield f"{view.column_sql(field.table.name, field.column.name)} has {spellings}"
        elif item.kind == "period" and not re.fullmatch(r"\D*\d{4}", item.text):
            first, last = item.value.first or "the start", item.value.last or "the end"
            yield f'"{item.text}" is from {first} to {last}, both included'
        elif item.kind == "filter" and not any(a.find(item.value, a.Unpivot)):
            yield f'"{item.text}" is {sql.fragment(item.value, view)}'
        elif field and field.yes is not None and item.kind == "noun":
            yield _values_hint(field, view)
        elif field and isinstance(field.formula, a.Arithmetic) and item.kind == "noun":
            yield f'"{item.text}" is {sql.fragment(field, view)}'


def _table_declaration(table: Table, used: set[tuple[str, str]], view: View) -> str:
    names = (column.name for column in table.columns if (table.name, column.name) in used)
    return f"{view.quote(table.name)} ({', '.join(map(view.quote, names))})"


def _values_hint(field: a.Field, view: View) -> str:
    values = ", ".join(repr(value) for value, _ in view.values(field).most_common(6))
    return f"{view.column_sql(field.table.name, field.column.name)} has {values}"


def _links(tables: list[Table], view: View) -> list[Link]:
    names = {table.name for table in tables}
    return [link for link in view.profile.links if {link.table, link.parent} <= names]


def _join_condition(link: Link) -> str:
    pairs = zip(link.columns, link.parent_columns, strict=True)
    return " AND ".join(f"{link.table}.{own} = {link.parent}.{key}" for own, key in pairs)
