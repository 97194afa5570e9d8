"""What a reader should know about the data behind a query, and the answer that says it."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlglot import exp

from scoregraph.graphs.analyst.catalogue import Catalogue
from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.catalogue.coverage import coverage_of
from scoregraph.graphs.analyst.present import wording
from scoregraph.graphs.analyst.present.state import KEPT_ROWS, Evidence, Figure
from scoregraph.tools.data.safety import parse_select

_UNITS = {r"\d{4}-\d\d": "month", r"\d{4}-Q\d": "quarter", r"(19|20)\d\d": "year"}


def about_data(result: Evidence, catalogue: Catalogue) -> tuple[list[str], list[str]]:
    """Returns reasons to doubt the columns that a query used, and notes on how they were read."""
    view = catalogue.view
    query = parse_select(result.sql, view.profile.dialect)
    used = view.used_by(query)
    tables = [t for s in query.find_all(exp.Table) if (t := view.profile.table(s.name, s.db))]
    notes = [note for table in tables for note in table.notes]
    notes += [note for field in used for note in field.column.notes]
    notes += _range_notes(used, result)
    if result.truncated and len(result.rows) > KEPT_ROWS:
        notes.append(f"Only the first {len(result.rows):,} rows are kept. --out writes them all.")
    notes += [note for _, note in partial_periods(result, catalogue)]
    return [field.column.doubt for field in used if field.column.doubt], notes


def _range_notes(used: Collection[Field], result: Evidence) -> list[str]:
    """Notes on empty cells and, if no row was found, on the dates that the data covers."""
    notes = [
        f"{field.label} is empty in {field.column.empty:,} of {field.table.rows:,} rows."
        for field in used
        if field.column.empty and field.kind != "text" and field.table.measured
    ]
    notes += [
        f"{field.label} runs from {field.column.low} to {field.column.high}. "
        "To count from another day than today, pass --today."
        for field in used
        if field.role == "date"
        and field.table.measured
        and field.column.low
        and not result.has_rows
    ]
    return notes


def partial_periods(result: Evidence, catalogue: Catalogue) -> Iterator[tuple[str, str]]:
    """Yields each period in the rows that the data covers only in part, and a note on it."""
    query = parse_select(result.sql, catalogue.view.profile.dialect)
    cells = {
        str(cell)
        for row in result.rows
        for name, cell in zip(result.columns, row, strict=True)
        if isinstance(cell, str) or re.search("(?i)year|yr|period", name)
    }
    units = [unit for form, unit in _UNITS.items() if any(re.fullmatch(form, c) for c in cells)]
    for field in catalogue.view.used_by(query) if units else ():
        if not (coverage := coverage_of(field, catalogue)):
            continue
        for period in (p for unit in units for p in coverage.partial(unit) if p.name in cells):
            is_last = coverage.ends_within(period)
            edge = wording.label(str(coverage.last if is_last else coverage.first))
            verb, name = "ends" if is_last else "starts", wording.label(period.name)
            yield period.name, f"The data {verb} on {edge}, so {name} is incomplete."


def by_definition(term: str, meaning: str) -> str:
    return f'By your definition, "{term}" means {meaning.rstrip(".")}.'


def by_correction(question: str) -> str:
    return f'It follows the query that was saved for "{question}".'


def not_by_correction(question: str) -> str:
    return f'the query that was saved for "{question}" was not used'


def compose(
    text: str,
    figures: Sequence[Figure],
    doubts: Sequence[str],
    language: str,
    method: str = "",
    followed: Sequence[str] = (),
) -> dict[str, Any]:
    """Returns the state's fields for an answer: any doubts first, and then the text and method."""
    doubts = list(dict.fromkeys(doubts))
    reasons = "; ".join(doubt.rstrip(".") for doubt in doubts)
    lead = (
        wording.sentence(wording.say("doubt", language, reasons), language) + " " if doubts else ""
    )
    method = " ".join([*followed, method]).strip()
    return {
        "followed": list(followed),
        "text": text,
        "method": method,
        "answer": lead + text + f"\n{method}" * bool(method),
        "figures": [f.model_copy(update={"start": f.start + len(lead)}) for f in figures],
        "doubts": doubts,
    }
