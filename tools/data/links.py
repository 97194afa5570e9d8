"""Infers how tables join when there are no foreign keys: by column names, confirmed by values."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from scoregraph.tools.data.profile import Column, Link, Profile, Table, fold

Values = Mapping[tuple[str, str], Collection[Any]]

_KEY = re.compile(r"(id|code|key|no|number|sku|编号|代码)$")
_MAX_PARENTS = 8
_PROBED_VALUES = 20


def with_inferred(profile: Profile, declared: list[Link], values: Values) -> list[Link]:
    """The declared links, and inferred ones for the schemas that declare none.

    A table links to another schema only if it has no such link in its own, and no other schema has
    a table of that name. Schemas that are copies of one another then stay apart.
    """
    tables = {table.name: table for table in profile.tables}
    schema = {name: t.place[0] if t.place and t.elsewhere else "" for name, t in tables.items()}
    undeclared = sorted(set(schema.values()) - {schema[link.table] for link in declared})
    links = list(declared)
    for own in undeclared:
        part = [table for name, table in tables.items() if schema[name] == own]
        links += infer_links(profile.model_copy(update={"tables": part}), values)
    if undeclared and len(set(schema.values())) > 1:
        linked = {(link.table, link.columns[0]) for link in links}
        copies = Counter(map(_own_name, profile.tables))
        links += [
            link
            for link in infer_links(profile, values)
            if schema[link.table] in undeclared
            and schema[link.table] != schema[link.parent]
            and (link.table, link.columns[0]) not in linked
            and (copies[_own_name(tables[link.parent])] == 1 or not schema[link.parent])
            and _names(_bare(link.columns[0]), _own_name(tables[link.parent]))
        ]
    return links


def infer_links(profile: Profile, values: Values) -> list[Link]:
    """Where `order_id` refers to `orders`, it doesn't also refer to the id of `order_notes`."""
    entities = {table.name: _entity(_own_name(table)) for table in profile.tables}
    links = list(_likely_links(profile, values))

    def is_named(link: Link) -> bool:
        return _entity(_without_key(_bare(link.columns[0]))) == entities[link.parent]

    settled = {(link.table, link.columns[0]) for link in links if is_named(link)}
    return [
        link
        for link in links
        if is_named(link)
        or (link.table, link.columns[0]) not in settled
        or _bare(link.columns[0]) == _bare(link.parent_columns[0])
    ]


def _likely_links(profile: Profile, values: Values) -> Iterator[Link]:
    @functools.cache
    def targets(table: str, column: str) -> set[Any]:
        return set(map(_normalized, values[table, column]))

    for first, second in sorted(_pairs(profile.tables, values) if profile.tables[1:] else ()):
        one, other = profile.tables[first], profile.tables[second]
        if [c.name for c in one.columns] == [c.name for c in other.columns]:
            one, other = other, one  # of two versions of a table, the first is the main one
        found = [
            *_candidates(one, other, values, targets),
            *_candidates(other, one, values, targets),
        ]
        if not found:
            continue
        top, best = max(found, key=lambda pair: pair[0])
        yield best
        for score, link in found:  # a trip has both an origin and a destination
            same_parent = (link.parent, link.parent_columns) == (best.parent, best.parent_columns)
            if same_parent and link is not best and top - score < 1:
                yield link


def _pairs(tables: list[Table], values: Values) -> set[tuple[int, int]]:
    """The places of the tables that are worth comparing.

    If many tables have the same key, each is compared with only the largest few. Linking them all
    would take quadratic time, and add no way to join them.
    """
    owners: dict[tuple[str, Any], list[int]] = defaultdict(list)
    for place, table in sorted(enumerate(tables), key=lambda pair: -pair[1].rows):
        for key in (column for column in table.columns if column.unique):
            owners["name", _bare(key.name)].append(place)
            for value in values[table.name, key.name] if key.kind == "text" else ():
                owners["value", _normalized(value)].append(place)

    @functools.cache
    def by_name(name: str) -> list[int]:
        named = [place for place, table in enumerate(tables) if _names(name, _own_name(table))]
        endings = [name[start:] for start in range(max(len(name) - 3, 1))]
        lists = [named, *(owners.get(("name", end), []) for end in endings if end != "id")]
        return [place for places in lists for place in places[:_MAX_PARENTS]]

    pairs = set()
    for place, table in enumerate(tables):
        for column in table.columns:
            others = set(by_name(_bare(column.name)))
            for value in itertools.islice(values[table.name, column.name], _PROBED_VALUES):
                others.update(owners.get(("value", _normalized(value)), [])[:_MAX_PARENTS])
            pairs |= {(min(place, other), max(place, other)) for other in others - {place}}
    return pairs


def _candidates(
    table: Table, parent: Table, values: Values, targets: Callable[[str, str], set[Any]]
) -> Iterator[tuple[float, Link]]:
    for key in (column for column in parent.columns if column.unique):
        for column in table.columns:
            affinity = _affinity(column, key, parent) if column.kind == key.kind else 0
            own = values[table.name, column.name]
            if not affinity or not own:
                continue
            known = targets(parent.name, key.name)
            share = sum(_normalized(value) in known for value in own) / len(own)
            if share >= (0.9 if affinity == 1 else 0.5) or (affinity > 1 and not parent.complete):
                link = Link(
                    table=table.name,
                    columns=[column.name],
                    parent=parent.name,
                    parent_columns=[key.name],
                )
                yield affinity + share + (not column.unique) / 2, link


def _affinity(column: Column, key: Column, parent: Table) -> int:
    """Scores from 0 to 4 how strongly the names suggest that `column` references `key`."""
    own, theirs = _bare(column.name), _bare(key.name)
    names_parent = _names(own, _own_name(parent))
    is_key = bool(_KEY.search(theirs)) or key is parent.columns[0]
    if own == theirs and own not in ("id", "name") and (is_key or key.kind == "text"):
        return 4 if names_parent else 3
    if is_key and (names_parent or (len(theirs) > 3 and own.endswith(theirs))):
        return 2
    return int(key.kind == "text" and column.distinct > 2)


def _own_name(table: Table) -> str:
    return table.place[1] if table.place else table.name


def _names(column: str, table: str) -> bool:
    """Whether a bare column name, such as "customerid", names the table."""
    entity, stem = _entity(table), _without_key(column)
    return entity in column or (len(column) > 3 and bool(stem) and stem in entity)


@functools.lru_cache(maxsize=4096)
def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", fold(name))


@functools.lru_cache(maxsize=4096)
def _entity(table: str) -> str:
    return re.sub(r"(ies|es|s|y)$", "", _bare(table))


@functools.lru_cache(maxsize=4096)
def _without_key(column: str) -> str:
    return _KEY.sub("", column)


def _normalized(value: Any) -> Any:
    return fold(value) if isinstance(value, str) else value
