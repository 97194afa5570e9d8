"""Describes how sources were read, for `scoregraph inspect` and the service. No model is used."""

import time
from typing import Any

from pydantic import BaseModel

from scoregraph.graphs.analyst.catalogue import file_doubts
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.tools.data.dataset import Dataset
from scoregraph.tools.data.durations import as_clock
from scoregraph.tools.data.engine import QUERY_SECONDS
from scoregraph.tools.data.profile import Column, Link, Table


class InspectedColumn(BaseModel):
    """`name` is its name in queries, and `label` in the file. `role` is how questions use it."""

    name: str
    label: str
    kind: str
    role: str
    unit: str | None
    empty: int
    examples: list[Any]


class InspectedRow(BaseModel):
    """A row that was left out. `row` is how `keep_rows` names it."""

    row: str
    text: str
    reason: str


class InspectedDoubt(BaseModel):
    """Something that the file leaves open, and the options that settle it."""

    text: str
    options: list[dict[str, Any]]


class InspectedTable(BaseModel):
    """If `sampled`, it was too large to count, and its figures are those of its first rows."""

    name: str
    rows: int
    row_is: str
    sampled: bool
    columns: list[InspectedColumn]
    left_out: list[InspectedRow]
    notes: list[str]
    doubts: list[InspectedDoubt]


class Inspection(BaseModel):
    """What was read, and what is `missing`. An earlier choice added the `remembered` options."""

    tables: list[InspectedTable]
    links: list[Link]
    missing: list[str] = []
    remembered: dict[str, Any] = {}


def inspect(dataset: Dataset) -> Inspection:
    """Describes the dataset. Blocking."""
    deadline = time.monotonic() + QUERY_SECONDS
    for table in dataset.profile.tables:
        dataset.measure(table, deadline - time.monotonic())
    view = View(dataset.profile, dataset.values)
    tables = [_table(table, view) for table in dataset.profile.tables]
    missing = [gone.message for gone in dataset.profile.missing]
    return Inspection(tables=tables, links=dataset.profile.links, missing=missing)


def _table(table: Table, view: View) -> InspectedTable:
    roles = {f.column.name: f.role for f in view.of_table(table.name) if not f.formula}
    doubts = [InspectedDoubt(text=c.doubt, options=[]) for c in table.columns if c.doubt]
    doubts += [
        InspectedDoubt(**file_doubts.as_choices([doubt]) or {"text": doubt.text, "options": []})
        for doubt in table.doubts
    ]
    return InspectedTable(
        name=table.name,
        rows=table.rows,
        row_is=_row_is(table, view),
        sampled=not table.measured,
        # A column that has no role of its own is one period of an amount.
        columns=[
            _column(
                column,
                roles.get(column.name, "nothing" if column in view.empty_columns else "amount"),
            )
            for column in table.columns
        ],
        left_out=[InspectedRow(**row.model_dump()) for row in table.left_out],
        notes=[*table.notes, *(note for column in table.columns for note in column.notes)],
        doubts=doubts,
    )


def _column(column: Column, role: str) -> InspectedColumn:
    examples = [as_clock(e, column.clock) if column.clock else e for e in column.examples]
    return InspectedColumn(**column.model_dump() | {"role": role, "examples": examples})


def _row_is(table: Table, view: View) -> str:
    if key := view.key_of(table.name):
        return f"one {key.label}"
    if table is view.profile.tables[0] and (order := view.order_key()):
        return f"one line of a {order.label}"
    dates = (f for f in view.of_table(table.name) if f.role in ("date", "year") and not f.formula)
    if date := next((field for field in dates if field.column.unique), None):
        return f"one {date.label}"
    return "one record, which no single column identifies"
