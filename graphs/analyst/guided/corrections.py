"""Reads what a user teaches: a definition, a rule in prose, or the right query."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sqlglot import exp

from scoregraph import InputError
from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue import saved_queries
from scoregraph.graphs.analyst.catalogue.entries import FOLLOW_UP, MAX_LENGTH, Entry
from scoregraph.graphs.analyst.catalogue.layouts import has_name, layout_of
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.guided.english import Item
from scoregraph.graphs.analyst.guided.plan.labels import describe_part
from scoregraph.graphs.analyst.guided.reuse import shape_of, slots_of
from scoregraph.graphs.analyst.guided.state import GuidedState
from scoregraph.graphs.analyst.guided.workspace import Workspace
from scoregraph.graphs.analyst.present import wording
from scoregraph.tools.data.profile import fold
from scoregraph.tools.data.safety import parse_select

_STATEMENT = re.compile(
    r"(?is)[\s(]*(--|select\s|from\s\S+\s+select\s|with\s.+\sas\s*\(|drop\s+(table|view)\s"
    r"|delete\s+from\s|update\s+\S+\s+set\s|insert\s+into\s|create\s+(table|view)\s)"
)
_PATTERNS = (
    r"by (.+?),? (?:i|we) mean (.+)",
    r"(.+?) (?:means?|stands for|refers to|is defined as|should be) (.+)",
    r"(.+?)\s*(?:[:：=]|是指|指的是|的意思是)\s*(.+)",
    r"(.+?) (?:is|are) (.+)",
)
_MAX_TERM_WORDS = 5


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


def read_correction(
    text: str, state: GuidedState, workspace: Workspace, by_rules: bool
) -> list[Entry]:
    """Returns what a correction of the state's question teaches. Raises InputError. Blocking."""
    if not _STATEMENT.match(text):
        return [read_words(text, workspace, by_rules)]
    query = saved_queries.validated(state.whole_question or state.question, text, workspace)
    english = state.reading.text if state.reading else workspace.reader.in_english(state.question)
    items = workspace.reader.without_definitions().link(english)
    is_follow_up = len(state.history) > 1 and not state.reading
    query.shape, query.slots = FOLLOW_UP * is_follow_up + shape_of(english, items), slots_of(items)
    return [query, *_implied_definitions(query.meaning, items, workspace)]


def read_words(text: str, workspace: Workspace, by_rules: bool) -> Entry:
    """Reads "open means status is not Closed" as a definition, and other prose as a rule.

    Raises InputError if questions are read `by_rules`, and they can't apply all of it.
    """
    if not 0 < len(text := " ".join(text.split())) <= MAX_LENGTH:
        raise InputError(f"A definition has from 1 to {MAX_LENGTH:,} characters.")
    for pattern in _PATTERNS:
        if found := re.fullmatch(pattern, text, re.IGNORECASE):
            term = re.sub(r"(?i)^(no,|actually,?|here,?|an?|the) ", "", found[1]).strip("\"'`“” ")
            if term and len(term) <= 80 and len(term.split()) <= _MAX_TERM_WORDS:
                entry = read_definition(term, found[2].rstrip(".。"), workspace, by_rules)
                # "Leave out orders that are tests" has an "are" too, and defines nothing.
                if by_rules or pattern is not _PATTERNS[-1]:
                    return entry
    if by_rules:
        raise InputError(
            "It was not saved, as only a strong model can follow a rule in prose. Give a SELECT, "
            'or a definition such as "takings means revenue where status is Paid".'
        )
    return Entry(kind="rule", meaning=text, layout=layout_of(workspace.view.profile, ()))


def read_definition(term: str, meaning: str, workspace: Workspace, by_rules: bool) -> Entry:
    """Returns the entry with its reading. Raises InputError unless it can be applied whole."""
    reader, view = workspace.reader, workspace.view
    entry = Entry(kind="definition", term=term, meaning=meaning)
    unread = reader.unread(term, meaning)
    if unread and by_rules:
        columns = ", ".join(map(view.title, list(view.fields.values())[:30]))
        raise InputError(
            f'The definition of "{term}" was not saved: "{", ".join(unread)}" fits no '
            f"column, value or operation there. Say it otherwise, or in SQL. The columns are: "
            f"{columns}."
        )
    tables = {f.table.name for f in view.fields.values() if has_name(meaning, f.label)}
    if not unread and (item := reader.meaning_of(term, meaning)):
        part = item.value if item.kind != "noun" else item.fields[0] if item.fields else None
        entry.reading = (
            f"a row of {item.table}" if item.table or part is None else describe_part(part)
        )
        if unseen := [f'"{value}"' for value in _unseen_values(part, view)]:
            entry.reading += f" (no row has {wording.listed(unseen)})"
        tables = {
            *a.tables_of(part),
            *(m.table for m in a.find(part, a.Aggregate)),
            item.table or "",
        }
    entry.layout = layout_of(view.profile, tables)
    return entry


def _unseen_values(part: object, view: View) -> Iterator[str]:
    """SQL may name a value that is yet to come, but a misspelt one would silently match nothing."""
    for test in a.find(part, a.Compare):
        field = test.term
        if isinstance(field, a.Field) and field.kind == "text" and field.table.complete:
            values = (v for v in test.values if isinstance(v, str) and test.operator == "=")
            yield from (value for value in values if value not in view.values(field))


def _implied_definitions(sql: str, items: list[Item], workspace: Workspace) -> Iterator[Entry]:
    """Infers a definition: if a simple query adds one thing, the one unknown word means that."""
    query = parse_select(sql, workspace.view.profile.dialect)
    unknown = [i for i in items if i.kind == "word"] or [
        i for i in items if i.is_number and not i.exact
    ]
    if len(unknown) != 1 or len(list(query.find_all(exp.Select))) > 1:
        return
    named = {f.column.name.lower() for item in items if item not in unknown for f in item.fields}
    added = _added_conditions(query, items)
    totals = [
        call.this
        for call in query.find_all(exp.Sum, exp.Avg)
        if not {column.name.lower() for column in call.find_all(exp.Column)} <= named
    ]
    if bool(added) != bool(totals) and len(set(totals)) < 2:
        part = exp.and_(*added) if added else totals[0].copy()
        for column in part.find_all(exp.Column):
            column.set("table", None)
        with suppress(InputError):  # the saved query still answers questions like its own
            yield read_definition(unknown[0].text, part.sql(), workspace, by_rules=True)


def _added_conditions(query: exp.Query, items: list[Item]) -> list[exp.Expr]:
    """The conditions on no value that the question names."""
    mentioned = {fold(str(spelling)) for slot in slots_of(items) for spelling in slot}
    where = query.args.get("where")
    conditions = (
        (list(where.this.flatten()) if isinstance(where.this, exp.And) else [where.this])
        if where
        else []
    )
    return [
        t for t in conditions if not mentioned & {fold(x.name) for x in t.find_all(exp.Literal)}
    ]
