"""Decides which rows are computed from the others: totals, subtotals, averages and the like.

The evidence is arithmetic, added to that of a row's shape. It leads to one of four outcomes: the
row is left out, left out with a doubt, kept with a doubt, or kept.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from scoregraph.tools.data import patterns
from scoregraph.tools.data.figures import Figures, Sums
from scoregraph.tools.data.grid import PIVOT_LABEL, Marks
from scoregraph.tools.data.patterns import TOTAL, Pattern
from scoregraph.tools.data.row_shapes import Shape, unusual_rows

SURE, LIKELY, POSSIBLE = 4.0, 2.3, 1.2

_ROUNDS = 4
_NEAR_BOUNDARIES = 14
_MISSES_PER_SHAPE, _MISSES = 20, 300
MAX_NESTED_ROWS, _MAX_STRAY_ROWS = 12_000, 300


@dataclass(frozen=True)
class Verdict:
    """What a row is, if not data. A `heading` stands above its group, and names it."""

    reason: str
    evidence: float = SURE
    heading: bool = False

    @property
    def leaves_out(self) -> bool:
        return self.evidence >= LIKELY


@dataclass(frozen=True)
class _Match:
    reason: str
    evidence: float
    count: int
    is_above: bool


def computed_rows(figures: Figures, is_whole: bool) -> dict[int, float]:
    """The evidence for each row that may be computed from others, by its place."""
    verdicts: dict[int, Verdict] = {}
    TotalFinder(figures, Marks(), verdicts, set(), starts=is_whole, ends=is_whole).find()
    return {place: verdict.evidence for place, verdict in verdicts.items()}


class TotalFinder:
    """Adds to `verdicts`, which has the rows that are already known not to be data.

    The rows may be one stretch of a longer table, which `starts` or `ends` elsewhere. `fixed` rows
    are data whatever the evidence.
    """

    def __init__(
        self,
        figures: Figures,
        marks: Marks,
        verdicts: dict[int, Verdict],
        fixed: set[int],
        *,
        starts: bool,
        ends: bool,
    ) -> None:
        self._figures, self._verdicts, self._fixed = figures, verdicts, fixed
        self._starts, self._ends, self._marks = starts, ends, marks
        self.shapes = {r: s for r, s in unusual_rows(figures, marks).items() if r not in fixed}

    def find(self) -> None:
        figures, is_whole = self._figures, self._starts and self._ends
        formulas = {number for number, _ in self._marks.totals}
        for row, (number, _) in enumerate(figures.lines) if formulas else ():
            if number in formulas:
                self._decide(row, Verdict("a total or another formula over its column"))
        if figures.values:
            for margin in list(patterns.margins(figures, self._data())) if is_whole else ():
                self._accept(margin, self.shapes.get(min(margin.rows), Shape()).weight)
            self._by_shape()
            if is_whole and len(figures.lines) <= MAX_NESTED_ROWS and self._nested():
                self._by_shape()
            self._at_edges()
            if is_whole and len(figures.lines) <= _MAX_STRAY_ROWS:
                self._strays()
        self._by_text_alone()

    def _data(self) -> list[int]:
        """The rows with figures that have not been left out."""
        out = {row for row, verdict in self._verdicts.items() if verdict.leaves_out}
        return [row for row in self._figures.rows if row not in out] if out else self._figures.rows

    def _decide(self, row: int, verdict: Verdict) -> None:
        known = self._verdicts.get(row)
        is_stronger = not known or verdict.evidence > known.evidence
        if verdict.evidence >= POSSIBLE and is_stronger and row not in self._fixed:
            self._verdicts[row] = verdict

    def _weight(self, row: int, peers: int = 1) -> float:
        """The evidence of the row's text, which is negative if it has all the signs of data.

        A total's labels are found only on it and on its `peers`.
        """
        is_apart = row in self._figures.tail and not self._is_keyed(row)
        if (shape := self.shapes.get(row)) or is_apart:
            return (shape or Shape()).weight + 2 * is_apart
        figures, cells = self._figures, self._figures.lines[row][1]
        texts = [at for at in figures.labels if cells[at] and at not in figures.keys]
        is_common = bool(texts) and all(figures.cells[at].count(cells[at]) > peers for at in texts)
        return -1.0 * self._is_keyed(row) - 1.5 * is_common - max(len(texts) - 2, 0)

    def _is_keyed(self, row: int) -> bool:
        """Whether the row has a date or an id, and no gaps, as a transaction has."""
        shape, cells = self.shapes.get(row, Shape()), self._figures.lines[row][1]
        has_key = any(cells[at] for at in self._figures.keys)
        return has_key and not shape.intrudes and not shape.lacks_label

    def _accept(self, pattern: Pattern, weight: float = 0) -> bool:
        evidence = pattern.evidence + weight
        if not any(row in self.shapes for row in pattern.rows):
            # A payment is the sum of its invoices, and revenue that of cost and profit.
            if pattern.longest < 3 or any(map(self._is_keyed, pattern.rows)):
                evidence = min(evidence, LIKELY)
            if not self._figures.labels:
                evidence = min(evidence, POSSIBLE)
        for row, reason in pattern.rows.items():
            self._decide(row, Verdict(reason, evidence, row in pattern.headings))
        return evidence >= LIKELY

    def _nested(self) -> bool:
        rows = self._data()
        usual = [row for row in rows if self.shapes.get(row, Shape()).weight < 3]
        tried = (patterns.nested(self._figures, r) for r in (usual, rows)[: 1 + (usual != rows)])
        found = max(tried, key=lambda pattern: (len(pattern.rows) > 1, pattern.evidence))
        if len(found.rows) < 2:  # a lone total is weighed at the edge
            return False
        weights = [self._weight(row, len(found.rows)) for row in sorted(found.rows)[:20]]
        if all(map(self._is_keyed, found.rows)) and not found.rows.keys() & self.shapes.keys():
            found.evidence -= len(found.rows)  # rows with their own dates or ids are seldom totals
        is_pivot = self._marks.is_pivot or any(map(PIVOT_LABEL.search, self._figures.header))
        return self._accept(found, sum(weights) / len(weights) + SURE * is_pivot)

    def _at_edges(self) -> None:
        if self._ends:
            self._accept(patterns.at_edge(self._figures, self._data(), self._weight))
        if self._starts and self._ends:
            self._accept(patterns.at_edge(self._figures, self._data()[::-1], self._weight))

    def _strays(self) -> None:
        rows = self._data()
        for row, evidence in patterns.strays(self._figures, rows):
            if self._weight(row) >= 0 and evidence >= LIKELY + math.log10(len(rows)):
                self._decide(row, Verdict(TOTAL, POSSIBLE))

    def _by_shape(self) -> None:
        """Tests the rows of each unusual shape against the runs of rows above and below them."""
        for _ in range(_ROUNDS):
            data = self._data()
            peers: dict[Shape, list[int]] = defaultdict(list)
            for row in (row for row in data if row in self.shapes):
                peers[self.shapes[row]].append(row)
            if not peers:
                return
            # A row of another unusual shape may be a total too, or just data with a gap.
            labelled = {row for s, rows in peers.items() if s.weight > 3 for row in rows}
            bases = [
                Sums(self._figures, [row for row in data if row not in excluded])
                for excluded in (self.shapes, labelled)
            ]
            bounds, found, misses = self._boundaries(), [], 0
            for shape, rows in sorted(peers.items(), key=lambda p: (-p[0].weight, len(p[1]))):
                if misses < _MISSES or shape.wording == "total":
                    matches, missed = self._match_all(rows, bases, bounds)
                    found.append((shape, rows, matches))
                    misses += missed
            # A row that only repeats its neighbour may be the data, and its neighbour the total.
            firm = [f for f in found if any(f[0].wording or m.count > 1 for m in f[2].values())]
            for group in (firm, found):
                for shape, rows, matches in group:
                    self._judge(shape, rows, matches)
                if len(self._data()) < len(data):
                    break
            else:
                return

    def _boundaries(self) -> list[int]:
        """The rows at which a group may start: beside unusual rows, and after empty ones."""
        numbers = [number for number, _ in self._figures.lines]
        gaps = (row for row in range(1, len(numbers)) if numbers[row] > numbers[row - 1] + 1)
        marked = {*self.shapes, *self._verdicts, *self._fixed}
        return sorted({*gaps, *marked, *(row + 1 for row in marked)})

    def _match_all(
        self, rows: list[int], bases: list[Sums], bounds: list[int]
    ) -> tuple[dict[int, _Match], int]:
        matches, missed = {}, 0
        for index in range(len(rows)):
            found = (m for sums in bases for m in self._matches(rows, index, sums, bounds))
            if best := max(found, key=lambda match: match.evidence, default=None):
                matches[rows[index]] = best
            elif (missed := missed + 1) > _MISSES_PER_SHAPE + len(matches):
                break
        return matches, missed

    def _matches(
        self, peers: list[int], index: int, sums: Sums, bounds: list[int]
    ) -> Iterator[_Match]:
        row, shape, near = peers[index], self.shapes[peers[index]], _NEAR_BOUNDARIES
        at, size = bisect_left(bounds, row), len(self._figures.lines)
        before = [peer + 1 for peer in peers[max(index - near, 0) : index]]
        sides = (
            (False, row, [before[::-1], bounds[max(at - near, 0) : at][::-1], [0]]),
            (True, row + 1, [peers[index + 1 : index + near], bounds[at + 2 : at + near], [size]]),
        )
        for is_above, edge, choices in sides:
            own, tried = sums.position(edge), set()
            for ends in (*choices, self._label_change(row, 1 if is_above else -1)):
                others = dict.fromkeys(p for end in ends if (p := sums.position(end)) != own)
                for rank, other in enumerate(others):
                    if other in tried:
                        continue
                    tried.add(other)
                    start, end = sorted((own, other))
                    evidence = sums.total(row, start, end) if shape.wording != "statistic" else None
                    if evidence is not None:
                        yield _Match(TOTAL, evidence - 0.5 * bool(rank), end - start, is_above)
                    elif shape.weight >= 3 and not rank and (end - start < 500 or len(peers) < 9):
                        found = sums.statistic(row, start, end)
                        if found and (shape.wording == "statistic" or found[1] > 1):
                            yield _Match(*found, end - start, is_above)

    def _label_change(self, row: int, step: int) -> list[int]:
        """Where the run of rows beside this one ends, for each of the first label columns."""
        ends = []
        for cells in (self._figures.cells[at] for at in self._figures.labels[:2]):
            first = end = row + step
            while 0 <= end < len(cells) and abs(end - row) < 500 and cells[end] == cells[first]:
                end += step
            ends.append(end + (step < 0))
        return ends

    def _judge(self, shape: Shape, rows: list[int], matches: dict[int, _Match]) -> None:
        least = -1 if shape.weight >= 2 else 0
        matches = {
            row: match for row, match in matches.items() if match.evidence >= least or shape.wording
        }
        is_pattern = len(matches) >= 0.6 * len(rows)
        # Several runs were tried for each row, and rows with a gap are common in any table.
        chance = 0.9 if shape.weight < 2 else 0
        pooled = sum(match.evidence for match in matches.values()) - chance * len(rows)
        pooled += 0.6 * (len(matches) == len(rows) > 1)
        is_above = 2 * sum(match.is_above for match in matches.values()) > len(matches)
        heading = is_above and len(matches) > 1 and not shape.wording
        most = math.inf
        if not shape.wording and all(match.count == 1 for match in matches.values()):
            every = len(matches) == len(rows) > 1
            most = 0 if shape.weight < 2 else LIKELY if every else POSSIBLE
        for row, match in matches.items():
            if is_pattern or (shape.wording == "total" and not self._is_keyed(row)):
                evidence = shape.weight + max(match.evidence - 2 * chance, pooled * is_pattern)
            else:
                evidence = min(match.evidence - 2 - math.log10(len(rows)), POSSIBLE)
                evidence *= match.count > 1
            # Statistics come in blocks, below the total or each other.
            evidence += match.reason != TOTAL and any(
                near in self._verdicts or near in matches for near in (row - 1, row + 1)
            )
            self._decide(row, Verdict(match.reason, min(evidence, most), heading))
        if is_pattern and min(shape.weight + pooled, most) >= SURE:
            for row in (row for row in rows if row not in matches):
                evidence = LIKELY if shape.weight >= 3 else POSSIBLE
                self._decide(row, Verdict("a total that does not add up", evidence, heading))

    def _by_text_alone(self) -> None:
        """Judges the rows that look like totals although no arithmetic explains them."""
        figures, data = self._figures, self._data() or range(len(self._figures.lines))
        edges = {*data[: self._starts], *data[len(data) - self._ends :]}
        # The first rows of a later stretch stand for many.
        usual = [r for r in data if r not in self.shapes and (self._starts or r not in self._fixed)]
        largest = {
            at: max((abs(values[r] or 0) for r in usual), default=0)
            for at, values in (figures.values.items() if self.shapes else ())
        }
        last_rows = len(figures.lines) - _NEAR_BOUNDARIES if self._ends else len(figures.lines)
        for row, shape in self.shapes.items():
            if not shape.wording and row not in edges:
                continue
            own, is_odd = figures.of_row(row), shape.intrudes or shape.lacks_label
            is_large = any(abs(value) > largest[at] for at, value in own.items())
            reason, evidence = TOTAL, 0.0
            if shape.wording == "balance":
                if is_odd or (figures.keys and row in edges):
                    reason, evidence = "a balance", SURE if is_odd or not own else LIKELY
            elif shape.wording and shape.intrudes:
                reason, evidence = "a total or a like figure", SURE
            elif shape.wording == "total" and not self._is_keyed(row):
                # "Total" is also a company, so the word alone is not enough.
                is_clear = is_odd or (row in edges and (is_large or not own))
                evidence = SURE if is_clear else LIKELY if is_large else POSSIBLE * bool(own)
            elif shape.wording == "statistic" and is_odd and own and row >= last_rows:
                reason, evidence = "a statistic", LIKELY if row - 1 in self._verdicts else POSSIBLE
            elif shape.wording in ("phrase", "all") and not self._is_keyed(row) and is_large:
                evidence = LIKELY if is_odd and shape.wording == "phrase" else POSSIBLE
            elif row in edges and own and (shape.intrudes or (is_odd and is_large)):
                evidence = POSSIBLE * (shape.weight >= 3)
            if row not in self._verdicts or not self._verdicts[row].leaves_out:
                self._decide(row, Verdict(reason, evidence))
