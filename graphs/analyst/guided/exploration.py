"""Summarises the data, and suggests questions about it."""

import re

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.guided.plan import labels
from scoregraph.graphs.analyst.guided.workspace import Workspace

_SUMMARY_REQUEST = re.compile(
    r"(?i)\W*+(please |can you |give me )*(an? )?((summari[sz]e|describe|profile|explore|"
    r"summary of|overview of|tell me about|what('s| is) in) (this|the|my) "
    r"(data ?(set|base)?|file|table|sheet)"
    r"|summary|overview|summari[sz]e( it| this)?"
    r"|what can i ask.*+|.*(总结|概括|概览).{0,6}数据.*+)\W*"
)
_MAX_GROUPS, _MAX_LISTED = 60, 25


def asks_summary(question: str) -> bool:
    return bool(_SUMMARY_REQUEST.fullmatch(question))


def groupings(
    view: View, table: str, most: int = _MAX_GROUPS, roles: tuple[str, ...] = ("text",)
) -> list[a.Field]:
    """Returns the columns that can group `table`'s rows, its own columns first.

    Each has at most `most` distinct values, and one value for each row of `table`.
    """
    few = [f for f in view.fields.values() if f.role in roles and 1 < f.column.distinct <= most]
    few = [field for field in few if not isinstance(field.formula, a.Lookup)]
    hops = {f: view.joins.distance([table], f.table.name) for f in few}
    few = [f for f in few if hops[f] < 4 and not view.joins.is_many_side(f.table.name, table)]
    return sorted(few, key=lambda f: (hops[f], f.yes is not None, f.column.distinct < 3))


def summary(workspace: Workspace) -> tuple[str, list[str]]:
    """Returns a description of each table, and questions that the rules can answer about them."""
    view, lines = workspace.view, []
    for table in view.profile.tables[:_MAX_LISTED]:
        fields, key = view.of_table(table.name), view.key_of(table.name)
        rows = (
            f"{table.rows:,} rows"
            if table.complete
            else f"over {table.rows:,} rows, profiled from a sample"
        )
        lines.append(f"{table.name}: {rows}{f', one for each {key.label}' if key else ''}.")
        lines += [f"  {field.label}: {describe_field(field)}." for field in fields[:_MAX_LISTED]]
        lines += [f"  and {len(fields) - _MAX_LISTED} more columns."] * (len(fields) > _MAX_LISTED)
    lines += [
        f"Each row of {k.table} points at one of {k.parent}."
        for k in view.profile.links[:_MAX_LISTED]
    ]
    questions = [q for q in _suggestions(view) if workspace.reader.read(q).reading.is_literal]
    return "\n".join([*lines, "Questions worth asking:", *(f"  {q}" for q in questions)]), questions


def describe_field(field: a.Field) -> str:
    """Describes a field's values in a phrase: their range, examples or formula."""
    column = field.column
    if field.formula and not isinstance(field.formula, a.Unpivot):
        return f"computed as {labels.title(field.formula)}"
    kind = {"number": "numbers", "date": "dates", "text": "text"}[column.kind]
    description = (
        f"{kind} from {column.low} to {column.high}{f' {column.unit}' if column.unit else ''}"
    )
    if field.yes is not None:
        description = "yes or no"
    elif column.low is None:
        examples = ", such as " * bool(column.examples) + ", ".join(map(str, column.examples))
        description = kind if field.formula else f"{column.distinct:,} different values{examples}"
    return description + (f"; empty in {column.empty:,} rows" if column.empty else "")


def _suggestions(view: View) -> list[str]:
    table = view.main_table()
    fields, money = view.of_table(table), view.money_of(table)
    level = next((f for f in fields if f.is_measure and f.role != "amount" and f.yes is None), None)
    figure = money.label if money else "number of rows"
    groups = [field.label for field in groupings(view, table) if field.yes is None]
    questions = [f"{figure} by {group}" for group in groups[:1]]
    if len(groups) > 1:
        questions.append(f"share of {money.label if money else 'rows'} by {groups[1]}")
        questions.append(f"top 3 {groups[1]} by {figure} in each {groups[0]}")
    if time := next((field for field in fields if field.role in ("date", "year")), None):
        unit = "month" if time.role == "date" else "year"
        questions += [f"{figure} by {unit}", f"{unit} over {unit} growth in {figure}"]
    by = f" by {groups[0]}" if groups else ""
    questions += [f"{field.label} rate{by}" for field in fields if field.yes is not None][-1:]
    questions += [f"average {level.label}{by}"] if level else []
    return [question[0].upper() + question[1:] for question in questions]
