"""Links the name of a US state to a column of postal codes, which resemble no name."""

from collections.abc import Mapping

from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.catalogue.view import View

_STATES = """al alabama, ak alaska, az arizona, ar arkansas, ca california, co colorado,
    ct connecticut, de delaware, dc district of columbia, fl florida, ga georgia, hi hawaii,
    id idaho, il illinois, in indiana, ia iowa, ks kansas, ky kentucky, la louisiana, me maine,
    md maryland, ma massachusetts, mi michigan, mn minnesota, ms mississippi, mo missouri,
    mt montana, ne nebraska, nv nevada, nh new hampshire, nj new jersey, nm new mexico, ny new york,
    nc north carolina, nd north dakota, oh ohio, ok oklahoma, or oregon, pa pennsylvania,
    pr puerto rico, ri rhode island, sc south carolina, sd south dakota, tn tennessee, tx texas,
    ut utah, vt vermont, va virginia, wa washington, wv west virginia, wi wisconsin, wy wyoming"""
_CODES = {tuple(name): code for code, *name in map(str.split, _STATES.split(","))}
_MOSTLY = 0.9  # of a column's values; "CA" and "DE" are also countries

Occurrences = dict[Field, list[object]]


def coded(
    words: tuple[str, ...], index: Mapping[tuple[str, ...], Occurrences], view: View
) -> Occurrences:
    """Returns the columns of states that have the code for these words."""
    found = index.get((_CODES[words],), {}) if words in _CODES else {}
    return {field: spellings for field, spellings in found.items() if _holds_states(field, view)}


def _holds_states(field: Field, view: View) -> bool:
    values = [str(value).lower() for value in view.values(field)]
    known = sum(value in _CODES.values() for value in values)
    return known >= _MOSTLY * len(values) and "country" not in field.words
