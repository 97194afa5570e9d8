"""Finds the join path from a set of tables to another table."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from scoregraph.tools.data.profile import Link, Profile


@dataclass(frozen=True)
class Hop:
    """An equi-join from table `near` to `far`. If `fans_out`, it can repeat a row of `near`."""

    near: str
    far: str
    pairs: tuple[tuple[str, str], ...]
    downward: bool
    fans_out: bool
    cost: float


class Joins:
    """The join graph. Paths prefer `named`: the tables and link columns that a question names."""

    def __init__(self, profile: Profile, named: Collection[str | tuple[str, str]] = ()) -> None:
        self._hops: dict[str, list[Hop]] = defaultdict(list)
        self._paths: dict[tuple[str, ...], dict[str, list[Hop]]] = {}
        tables = {table.name: table for table in profile.tables}

        def cost(link: Link, far: str) -> float:
            column = tables[link.table].column(link.columns[0])
            # Break ties in favour of link columns with more distinct values, so larger tables.
            tie_break = 1 / (10 + column.distinct) if column else 0
            return tie_break + 0.5 ** ((far in named) + ((link.table, link.columns[0]) in named))

        for link in profile.links:
            child, parent = link.table, link.parent
            pairs = tuple(zip(link.columns, link.parent_columns, strict=True))
            key = tables[child].column(link.columns[0])
            many = not (key and key.unique)
            back = tuple((theirs, own) for own, theirs in pairs)
            self._hops[child].append(Hop(child, parent, pairs, False, False, cost(link, parent)))
            self._hops[parent].append(Hop(parent, child, back, True, many, cost(link, child) + 0.1))

    def path(self, joined: Sequence[str], goal: str) -> list[Hop] | None:
        """The cheapest hops from any of `joined` to `goal`, or None if there are none."""
        if (start := tuple(joined)) not in self._paths:
            self._paths[start] = self._search(start)
        hops = self._paths[start].get(goal)
        return None if hops is None else list(hops)

    def _search(self, joined: Sequence[str]) -> dict[str, list[Hop]]:
        """The cheapest hops from any of `joined` to each table that can be reached."""
        found: dict[str, list[Hop]] = {}
        order = itertools.count()
        queue: list[tuple[float, int, str, list[Hop]]] = [(0, next(order), t, []) for t in joined]
        seen: set[tuple[str, bool]] = set()
        while queue:
            cost, _, table, hops = heapq.heappop(queue)
            found.setdefault(table, hops)
            went_up = bool(hops) and not hops[-1].downward
            if (table, went_up) in seen:
                continue
            seen.add((table, went_up))
            passed = {*joined, *(earlier.near for earlier in hops)}
            for hop in self._hops[table]:
                if hop.far not in passed and (hop.far, not hop.downward) not in seen:
                    # Rows that only share a parent, as a store's customers and stock do, are
                    # seldom related.
                    sideways = 2.5 * (went_up and hop.fans_out)
                    entry = cost + hop.cost + sideways, next(order), hop.far, [*hops, hop]
                    heapq.heappush(queue, entry)
        return found

    def distance(self, joined: Sequence[str], goal: str) -> int:
        """The number of joins from `joined` to `goal`, or 1000 if there is no path."""
        path = self.path(joined, goal)
        return 1000 if path is None else len(path)

    def is_sideways(self, start: str, goal: str) -> bool:
        """Whether the two tables only share a parent, as a customer's orders and payments do."""
        hops = self.path([start], goal) or ()
        return any(not one.downward and other.fans_out for one, other in itertools.pairwise(hops))

    def is_many_side(self, table: str, parent: str) -> bool:
        """Whether joining `table` can repeat a row of `parent`."""
        return any(hop.fans_out for hop in self.path([parent], table) or ())
