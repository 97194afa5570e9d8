"""Reads a link from a table to itself, such as an employee's manager."""

from dataclasses import replace

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.guided.english.filters import equality_term
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence


def read_hierarchy(s: Sentence) -> None:
    """Reads a name or a comparison that is about the linked row: "who reports to Ann"."""
    for noun in s.each("noun"):
        if link := next((f for f in s.view.self_links if f in noun.fields), None):
            _read_link(noun, link, s)


def _read_link(noun: Item, link: Field, s: Sentence) -> None:
    figure = s.previous(noun, "noun") if noun.after("than") else None
    cue = s.previous(noun, "compare", over=["noun"]) if noun.after("than") else None
    if cue and (figure := figure or s.previous(cue, "noun")) and figure.fields:
        field = s.pick(figure)
        condition = a.Compare(field, cue.value, (s.view.looked_up(link, field),))
        s.merge("filter", condition, cue, figure, noun)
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
