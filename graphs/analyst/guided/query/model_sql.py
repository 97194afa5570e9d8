"""Has the model read the question by itself: it writes its own SQL, and picks the measure."""

import re
from collections.abc import Iterator
from functools import partial

from scoregraph import in_thread
from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue import measures
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.guided.attempts import Attempt
from scoregraph.graphs.analyst.guided.consultant import Consultant
from scoregraph.graphs.analyst.guided.english import ParsedQuestion
from scoregraph.graphs.analyst.guided.plan import labels, sql
from scoregraph.graphs.analyst.guided.query.checks import NO_VALUE
from scoregraph.graphs.analyst.guided.state import QueryState
from scoregraph.graphs.analyst.guided.workspace import Workspace
from scoregraph.text import Placeholders
from scoregraph.tools.data.profile import Table

# A small model reads about 30 tokens a second on two cores, so every column costs time.
_QUERY_TOKENS, _ALL_COLUMNS, _EXTRA_COLUMNS, _MAX_MEASURES = 200, 40, 10, 8


async def write(helper: Consultant, state: QueryState, workspace: Workspace) -> str:
    """Returns the model's SQL, or "" if it gave none. It writes SQLite, which it knows best."""
    view, parsed = workspace.view, await in_thread(workspace.parse, state)
    fields, tables = await _shown(parsed, view, helper)
    names = {table.name for table in tables}
    # The hints ignore the model's earlier choices, so that this is an independent reading.
    unaided = await in_thread(workspace.reader.read, parsed.reading.text)
    failed = [draft for draft in state.drafts if draft.by == "write_flat"]
    prompt = await helper.model.prompt(
        "analyst_small",
        shorten=["examples", "hints", "tables"],
        tables=[_declaration(table, fields, view) for table in tables],
        hints=[
            *(view.link_sql(k) for k in view.profile.links if {k.table, k.parent} <= names),
            *dict.fromkeys(_hints(unaided, parsed, workspace, helper)),
        ],
        examples=[] if helper.privacy.schema_only else [e for e in state.examples if e.sql],
        question=parsed.reading.text,
        failed=[(draft.text, _complaint(draft, view, helper)) for draft in failed],
    )
    reply = await helper.model.continue_text(prompt, "```sql\nSELECT", ["```", ";"], _QUERY_TOKENS)
    found = re.search(r"(?is)\b(select|with)\b[^;`]*", reply.text)
    return " ".join(found[0].split()) if found and not reply.cut_off else ""


def _complaint(draft: Attempt, view: View, helper: Consultant) -> str:
    """What was wrong with a query. For a value that it made up, the real ones are named."""
    text = Placeholders().hide(
        draft.complaint, partial(helper.privacy.find_in_error, sql=draft.text)
    )
    wrong = (
        f for f in view.fields.values() if f"{f.label} {NO_VALUE}" in text and helper.may_see(f)
    )
    if field := next(wrong, None):
        return _values_hint(field, [value for value, _ in view.values(field).most_common(10)], view)
    return text[:150]


async def pick_measure(
    helper: Consultant, parsed: ParsedQuestion, workspace: Workspace
) -> tuple[a.Term, float]:
    """Returns the measure that the model picks from the catalogue's, and how sure it is."""
    own, view, question = measures.subject_of(parsed.plan), workspace.view, parsed.reading.text
    assert own
    tables = list(dict.fromkeys([own.table, *a.tables_of(parsed.plan), view.main_table()]))
    function = "sum" if own.function in ("count", "distinct") else own.function
    listed = [*measures.measures_of(view, tables, function), *workspace.reader.defined_measures()]
    options = {labels.describe_measure(measure): measure for measure in (*listed, own)}
    if len(options) > _MAX_MEASURES:
        nearest = await helper.similarities(question, {text: text for text in options})
        counts = [text for text, m in options.items() if getattr(m, "function", "") == "count"]
        kept = list(dict.fromkeys([labels.describe_measure(own), *counts[:2], *nearest]))
        options = {text: m for text, m in options.items() if text in kept[:_MAX_MEASURES]}
    if len(options) < 2:
        return own, 1
    prompt = f"Question about a table: {question}\nWhich figure does it need?"
    choice = await helper.model.choose(prompt, list(options))
    return options[choice.best], choice.confidence


async def _shown(
    parsed: ParsedQuestion, view: View, helper: Consultant
) -> tuple[set[a.Field], list[Table]]:
    """All of a small source, so that the server can cache it. Of a large one, what is relevant."""
    real = [field for field in view.fields.values() if not field.formula]
    wide = [
        f
        for unpivot in a.find(parsed.named, a.Unpivot)
        for name, f in unpivot.columns
        if any(p.contains(name) for p in parsed.reading.periods)
    ]
    if len(real) <= _ALL_COLUMNS:
        return {*real, *wide}, view.profile.tables
    names = _relevant_tables(parsed, view)
    near = [field for field in real if field.table.name in names]
    shown = {*parsed.named, *wide, *(field for name in names for field in view.labels_of(name))}
    shown |= {f for f in near if view.parent_of(f) in names or f is view.key_of(f.table.name)}
    others = {field.name: view.title(field) for field in near if field not in shown}
    nearest = list(await helper.similarities(parsed.reading.text, others))[:_EXTRA_COLUMNS]
    return shown | {view.fields[name] for name in nearest}, [
        t for t in view.profile.tables if t.name in names
    ]


def _relevant_tables(parsed: ParsedQuestion, view: View) -> list[str]:
    """The tables that the question names, and those on the way between them."""
    names = [parsed.plan.table]
    unsure = [view.main_table()] if parsed.reading.unknown else []  # it may hold what they mean
    for name in [*parsed.tables, *a.tables_of(parsed.named), *unsure]:
        names += [hop.far for hop in parsed.joins.path(names, name) or ()]
        names += [name] * (name not in names)
    return names


def _hints(
    unaided: ParsedQuestion, parsed: ParsedQuestion, workspace: Workspace, helper: Consultant
) -> Iterator[str]:
    """Yields facts that the model can't know: how values are spelt, dates, and the team's terms."""
    view = workspace.view
    for field, values in unaided.values.items():
        if helper.may_see(field):
            yield _values_hint(field, values[:3], view)
    yield from _period_hints(parsed)
    for term, part in unaided.terms.items():
        if helper.may_see(part) and not any(a.find(part, a.Unpivot)):
            yield f'"{term}" is {sql.fragment(part, view)}'
    tested = [c.term for c in a.find(parsed.plan, a.Compare) if isinstance(c.term, a.Field)]
    for field in [*(f for f in parsed.named if f.yes is not None), *tested]:
        is_coded = field.yes is not None or (field.kind == "text" and field not in unaided.values)
        if is_coded and not field.formula and helper.may_see(field):
            yield _values_hint(
                field, [value for value, _ in view.values(field).most_common(6)], view
            )


def _period_hints(parsed: ParsedQuestion) -> Iterator[str]:
    for period in parsed.reading.periods:
        if not re.fullmatch(r"\D*\d{4}", period.phrase):
            first, last = period.first or "the start", period.last or "the end"
            yield f'"{period.phrase}" is from {first} to {last}, both included'


def _declaration(table: Table, shown: set[a.Field], view: View) -> str:
    own = {field.column.name for field in shown if field.table is table and not field.formula}
    names = (view.quote(column.name) for column in table.columns if column.name in own)
    return f"{view.quote(table.name)} ({', '.join(names)})"


def _values_hint(field: a.Field, values: list[object], view: View) -> str:
    return (
        f"{view.column_sql(field.table.name, field.column.name)} has {', '.join(map(repr, values))}"
    )
