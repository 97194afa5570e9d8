"""What the model is told: the tables, the definitions, the earlier turns, and each result."""

import itertools
import json
from collections.abc import Iterator, Sequence
from typing import Any

from scoregraph import prompts
from scoregraph.graphs.analyst.catalogue import Catalogue, relevance
from scoregraph.graphs.analyst.catalogue.coverage import coverage_of
from scoregraph.graphs.analyst.catalogue.privacy import Privacy
from scoregraph.graphs.analyst.catalogue.words import folded, name_words
from scoregraph.graphs.analyst.investigate import teaching
from scoregraph.graphs.analyst.investigate.queries import MAX_CELL_LENGTH
from scoregraph.graphs.analyst.investigate.state import InvestigationState
from scoregraph.graphs.analyst.present.state import KEPT_ROWS, Evidence, Turn
from scoregraph.prompts import Message
from scoregraph.text import Placeholders
from scoregraph.tools.data.profile import Column, Table, literal

_LISTED_VALUES = 12
# In tokens. A source that takes more than the first to describe is cut down to the second, as the
# description is sent again with each turn, and most of it is never needed.
_WHOLE_SCHEMA, _PART_OF_SCHEMA = 12_000, 3500
_DESCRIBED_TABLES, _DESCRIBED_COLUMNS = 8, 40


def opening(
    state: InvestigationState,
    catalogue: Catalogue,
    privacy: Privacy,
    placeholders: Placeholders,
    room: int,
    turns: int,
) -> list[Message]:
    """Returns the instructions, the earlier turns and the question, in at most `room` tokens."""

    def hide(text: str) -> str:
        return placeholders.hide(text, privacy.find)

    profile = catalogue.view.profile
    history = _history(state.history, privacy, placeholders, room // 2)
    earlier = [f"{turn.question} {turn.sql}" for turn in state.history[-1:]]
    meant = [meaning for term, meaning in catalogue.definitions.items() if term in state.question]
    topic = " ".join([state.question, *meant, *earlier])
    schema, shown = _schema(catalogue, privacy, topic, (room - prompts.size(history)) * 2 // 3)
    links = [catalogue.view.link_sql(k) for k in profile.links if {k.table, k.parent} <= shown]
    missing = relevance.notes_on_missing(state.question, profile)
    system, question = prompts.fill(
        "analyst_investigate",
        room - prompts.size(history),
        ["examples", "links", "schema", "definitions"],
        dialect=profile.dialect,
        today=state.today,
        turns=turns,
        shown_rows=KEPT_ROWS,
        is_brief=room < 4000,
        has_placeholders=privacy.guards([table.name for table in profile.tables])
        or hide(state.question) != state.question,
        schema_only=privacy.schema_only,
        schema=list(map(hide, schema)),
        links=links,
        missing=list(map(hide, missing)),
        ignores_case=profile.ignores_case,
        definitions=list(map(hide, teaching.lines(state, catalogue, of_queries=False))),
        examples=list(map(hide, teaching.lines(state, catalogue, of_queries=True))),
        question=hide(state.question),
        chart=state.chart_kind or ("" if not state.chart_path else "fitting"),
    )
    return [system, *history, question]


def schema_lines(catalogue: Catalogue, privacy: Privacy, topic: str, room: int) -> list[str]:
    return _schema(catalogue, privacy, topic, room)[0]


def _schema(
    catalogue: Catalogue, privacy: Privacy, topic: str, room: int
) -> tuple[list[str], set[str]]:
    """Describes every table or, if that is too long, those that `topic` is likeliest to need.

    Returns the lines, and the names of the tables that they describe.
    """
    view, tables = catalogue.view, catalogue.view.profile.tables
    if sum(len(table.columns) for table in tables) * 6 < (most := min(room, _WHOLE_SCHEMA)):
        lines = [line for t in tables for line in table_lines(t, t.columns, catalogue, privacy)]
        if prompts.count_tokens("\n".join(lines)) <= most:
            return lines, {table.name for table in tables}
    room, shown = min(room, _PART_OF_SCHEMA), set[str]()
    lines = [
        f"There are {len(tables)} tables, and not all their columns are listed. find_tables "
        "searches them, and describe_table gives the columns and joins of one."
    ]
    for table in relevance.likeliest(view.profile, topic, _DESCRIBED_TABLES):
        columns = relevance.likeliest_columns(table, topic)
        forms = (
            [*table_lines(table, columns[:_DESCRIBED_COLUMNS], catalogue, privacy)],
            [outline(table, topic, catalogue)],
        )
        for form in forms:
            if prompts.count_tokens("\n".join([*lines, *form])) <= room * 3 // 4 or (
                form is forms[1] and not shown
            ):
                lines, shown = [*lines, *form], shown | {table.name}
                break
    others = [
        view.address(t) for _, t in relevance.ranked(view.profile, topic) if t.name not in shown
    ]
    left = room - prompts.count_tokens("\n".join(lines))
    sizes = itertools.accumulate(prompts.count_tokens(name) + 1 for name in others)
    listed = others[: sum(size <= left for size in sizes)]
    return lines + [f"Other tables: {_first_of(listed, len(others))}"] * bool(listed), shown


def outline(table: Table, topic: str, catalogue: Catalogue) -> str:
    """One line for the table, with the columns that `topic` names first."""
    names = [catalogue.view.quote(c.name) for c in relevance.likeliest_columns(table, topic)]
    return f"Table {catalogue.view.address(table)}: {_first_of(names[:12], len(names))}"


def _first_of(names: list[str], count: int) -> str:
    return ", ".join(names) + f", and {count - len(names)} more" * (count > len(names))


def table_lines(
    table: Table, columns: Sequence[Column], catalogue: Catalogue, privacy: Privacy
) -> Iterator[str]:
    view = catalogue.view
    size = (
        f"{table.rows} rows"
        if table.measured
        else "large; only its first rows were seen, and describe_table gives its full ranges"
    )
    left_out = f"; {len(table.left_out)} more were left out as not data" * bool(table.left_out)
    yield f"Table {view.address(table)} ({size}{left_out}):{_described(table.name, catalogue)}"
    for column in columns:
        parts = [f"{column.kind}{' stored as text' * column.as_text}"]
        parts += [f"in {column.unit}"] * bool(column.unit)
        if name_words(column.label) != name_words(column.name):
            parts.append(f"headed {literal(column.label[:80])}")
        if table.measured and column.empty == table.rows:
            parts.append("EMPTY in every row")
        else:
            kind = privacy.kind_of(table.name, column.name)
            parts += (
                []
                if privacy.schema_only
                else [f"private ({kind})"]
                if kind
                else _values(table, column, catalogue)
            )
            blanks = f"blank in {column.empty if table.measured else 'some'} rows"
            parts += [blanks] * bool(column.empty)
        described = _described(f"{table.name}.{column.name}", catalogue)
        yield f"  {view.quote(column.name)}: {', '.join(filter(None, parts))}{described}"
    if len(columns) < len(table.columns):
        yield f"  and {len(table.columns) - len(columns)} more columns"


def _described(name: str, catalogue: Catalogue) -> str:
    text = catalogue.descriptions.get(name)
    return f" -- {text[:400]}" if text else ""


def _values(table: Table, column: Column, catalogue: Catalogue) -> list[str]:
    seen = catalogue.dataset.values[table.name, column.name]
    unique = ["unique"] * column.unique
    if not table.measured or column.low is None:
        is_whole = table.measured and len(seen) <= _LISTED_VALUES
        listed = list(seen) if len(seen) <= _LISTED_VALUES else list(seen)[:3]
        # A long value is left out, as one that is cut may hold part of an identifier. A long number
        # may be that of an account.
        values = ", ".join(
            literal(v) if isinstance(v, str) else str(v)
            for v in listed
            if len(str(v)) <= (7 if type(v) is int else 80)
        )
        such = f"such as {values}" * bool(values)
        if not table.measured:
            return [such]
        return [values] if is_whole else [*unique, f"{column.distinct} values {such}".strip()]
    if column.unique and type(column.low) is int and column.low >= 10**7:
        return unique  # these may be account numbers
    parts = [*unique, f"{column.low} to {column.high}"]
    parts += ["and some far off or infinite"] * column.open_ended
    fields = (f for f in catalogue.view.of_table(table.name) if f.column is column)
    if coverage := next((coverage_of(field, catalogue) for field in fields), None):
        parts += [f"{period.name} is incomplete" for period in coverage.partial("month")]
    return parts


def _history(
    turns: list[Turn], privacy: Privacy, placeholders: Placeholders, room: int
) -> list[Message]:
    """The earlier turns. To fit, they lose rows, then the oldest their results, and then go."""
    bare = [turn.model_copy(update={"results": []}) for turn in turns]
    forms = [(turns, KEPT_ROWS), (turns, 12)]
    forms += [([*bare[:start], *turns[start:]], 3) for start in range(len(turns))]
    forms += [([*bare[start:-1], turns[-1]], 3) for start in range(1, len(turns))]
    for kept, rows in forms:
        messages = [m for turn in kept for m in _turn(turn, privacy, placeholders, rows)]
        if prompts.size(messages) <= room:
            return messages
    return []


def _turn(turn: Turn, privacy: Privacy, placeholders: Placeholders, rows: int) -> list[Message]:
    def own(text: str) -> str:
        return placeholders.hide(placeholders.adopt(text, turn.placeholders), privacy.find)

    parts = [
        f"(I had called {result.tool} with {own(result.written)})\n"
        + shown(result.shortened(rows), privacy, placeholders)
        for result in turn.results
    ]
    parts += [f"Query: {own(turn.sql)}"] * bool(turn.sql and not (parts or privacy.schema_only))
    ending = own(turn.said) or (
        "(The rows were shown.)" if turn.sql else "(Stopped before an answer.)"
    )
    return [
        {"role": "user", "content": placeholders.hide(turn.question, privacy.find)},
        {"role": "assistant", "content": "\n\n".join([*parts, ending])},
    ]


def masked(result: Evidence, privacy: Privacy, placeholders: Placeholders) -> Evidence:
    """Returns the result as the model sees it."""

    def cell(value: Any, kind: str | None) -> Any:
        if value is not None and (kind or privacy.schema_only):
            return placeholders.of(value, kind or "value")
        if not isinstance(value, str):
            return value
        text = placeholders.hide(value[:20_000], privacy.find)
        return (
            text if len(text) <= MAX_CELL_LENGTH or not result.sql else text[:MAX_CELL_LENGTH] + "…"
        )

    kinds = result.private or [None] * len(result.columns)
    rows = [[cell(*pair) for pair in zip(row, kinds, strict=True)] for row in result.rows]
    warnings = [] if privacy.schema_only else result.warnings
    return result.model_copy(update={"rows": rows, "warnings": warnings})


def shown(result: Evidence, privacy: Privacy, placeholders: Placeholders) -> str:
    """Returns the text in which the model gets a result."""
    seen = masked(result, privacy, placeholders)
    is_open = result.truncated and result.row_count == 10_000
    parts = {
        "result": seen.number,
        "method": seen.method,
        "row_count": f"over {seen.row_count}" if is_open else seen.row_count,
        "cut": f"only the first {len(seen.rows)} rows are shown" * seen.truncated,
        "columns": [placeholders.hide(name, privacy.find) for name in seen.columns],
        "rows": [list(map(_rounded, row)) for row in seen.rows],
        "figures": {name: _rounded(value) for name, value in seen.facts.items()} or "",
        "warning": " ".join(
            [*(f"Wrong? {flaw}. Use coalesce." for flaw in seen.flaws), *seen.warnings]
        ),
    }
    return json.dumps(
        {k: v for k, v in parts.items() if v != ""}, ensure_ascii=False, separators=(",", ":")
    )


def _rounded(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return round(value, 4) if abs(value) >= 10 else float(f"{value:.6g}")


def quotable(state: InvestigationState, catalogue: Catalogue, text: str) -> Iterator[str]:
    """Yields what `text` may quote with no query: what the model was told of the data."""
    yield from (state.question, str(state.today), *(turn.question for turn in state.history))
    yield from state.rules
    yield from (f"{term} {meaning}" for term, meaning in catalogue.definitions.items())
    words = set(folded(text))
    for table in catalogue.view.profile.tables:
        yield f"{table.rows}" * table.measured
        for column in table.columns:
            yield column.label
            if column.kind == "date":
                yield f"{column.low} {column.high}"
            if table.measured and set(name_words(column.label)) <= words:
                yield "; ".join(map(str, (column.low, column.high, column.distinct, column.empty)))
