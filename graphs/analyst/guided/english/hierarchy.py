"""Reads a link from a table to itself, such as an employee's manager."""

import re
from dataclasses import replace

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.guided.english.filters import equality_term
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence

_REPORTS = re.compile(r"(?i)\b(?:direct reports?|subordinates?|(?<=of )reports|(?<='s )reports)\b")
_REPORTS_TO = re.compile(r"(?i)\b(?:report(?:s|ing)? (?:directly )?to|(?:managed|supervised) by)\b")


def name_rows_below(s: Sentence) -> None:
    """Makes "direct reports" a noun for the table's rows, and "reports to" one for its link."""
    for link in s.view.self_links[:1]:
        for pattern in (_REPORTS, _REPORTS_TO):
            for found in pattern.finditer(s.text):
                inside = [i for i in s.items if found.start() <= i.start < found.end()]
                before = [i for i in s.items if i.end <= found.start()]
                near = (inside or before[-1:] or s.items)[:1]
                noun = Item(
                    "noun",
                    found[0],
                    *found.span(),
                    exact=True,
                    lead=inside[0].lead if inside else (),
                )
                noun.clause = near[0].clause if near else 0
                noun.table, noun.fields = (
                    (link.table.name, []) if pattern is _REPORTS else (None, [link])
                )
                s.drop(*inside)
                s.items.insert(len(before), noun)
                if not before and s.text.lower().startswith("who"):
                    s.items.insert(0, Item("noun", "who", 0, 3, table=link.table.name, exact=True))


def read_hierarchy(s: Sentence) -> None:
    """Reads a name or a comparison that is about the linked row: "who reports to Ann"."""
    for noun in s.each("noun"):
        if link := next((f for f in s.view.self_links if f in noun.fields), None):
            _read_link(noun, link, s)
        elif _REPORTS.fullmatch(noun.text) and s.view.self_links:
            _filter_linked_row(s.view.self_links[0], s)


def _read_link(noun: Item, link: Field, s: Sentence) -> None:
    figure = s.previous(noun, "noun") if noun.after("than") else None
    cue = s.previous(noun, "compare", over=["noun"]) if noun.after("than") else None
    if cue and (figure := figure or s.previous(cue, "noun")) and figure.fields:
        field = s.pick(figure)
        s.merge(
            "filter",
            a.Compare(field, cue.value, (s.view.looked_up(link, field),)),
            cue,
            figure,
            noun,
        )
    elif (
        (named := s.next(noun, "filter"))
        and not named.after("of for")
        and _filter_linked_row(link, s)
    ):
        s.drop(noun)
    elif not s.previous(noun, "not"):
        s.add("filter", a.negated(a.Compare(link, "empty")))


def _filter_linked_row(link: Field, s: Sentence) -> bool:
    """Moves the filters on a row's name to its linked row. Returns whether there were any."""
    names = s.view.labels_of(link.table.name)
    found = [item for item in s.each("filter") if equality_term(item) in names]
    for item in found:
        item.value = replace(item.value, term=s.view.looked_up(link, item.value.term))
    return bool(found)
