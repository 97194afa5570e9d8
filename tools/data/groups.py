"""Gives each row the labels of its group, where a sheet writes them only once."""

import itertools
import re
from collections.abc import Sequence

from scoregraph.tools.data.figures import Figures
from scoregraph.tools.data.grid import Grid, Sheet
from scoregraph.tools.data.profile import Alternative, Doubt, identifiers
from scoregraph.tools.data.totals import LIKELY, POSSIBLE, SURE, Verdict

_MAX_DEPTH = 4


class GroupLabels:
    """Decides from a table's first rows which labels to repeat. `complete` then repeats them.

    A heading's labels go to the empty cells below it. If those cells are taken, as in a compact
    pivot table, the headings become new columns of the grid.
    """

    def __init__(
        self, grid: Grid, sheet: Sheet, figures: Figures, verdicts: dict[int, Verdict]
    ) -> None:
        self._grid, self._sheet, self._figures = grid, sheet, figures
        out = {row for row, verdict in verdicts.items() if verdict.leaves_out}
        self._data = [row for row in range(len(figures.lines)) if row not in out]
        self._headings = sorted(row for row in out if verdicts[row].heading)
        self._filled: list[int] = []
        self._shared: int | None = None  # the column that headings share with their rows
        self._path: list[str] = []
        self._run: list[str] = []
        self._last: dict[int, str] = {}
        if self._data and sheet.options.fill is not False:
            self._plan_headings()
            self._plan_first_rows(has_totals=len(out) > 1)
            self._filled.sort()

    @property
    def is_needed(self) -> bool:
        return bool(self._filled or self._path)

    def enter(self, heading: list[str]) -> None:
        """Starts the group that this row heads."""
        self._fill(heading)
        if self._shared is not None and heading[self._shared]:
            self._run = [*self._run, heading[self._shared]][-len(self._path) :]

    def complete(self, cells: list[str]) -> list[str]:
        """Returns a row of data with its group's labels."""
        self._path[len(self._path) - len(self._run) :], self._run = self._run, []
        return self._fill(cells) + self._path

    def _fill(self, cells: list[str]) -> list[str]:
        cells, is_new = list(cells), False
        for at in self._filled:
            if cells[at] or is_new:  # a new outer group ends the inner ones
                is_new = is_new or cells[at] != self._last.get(at)
                self._last[at] = cells[at]
            cells[at] = self._last.get(at, "")
        return cells

    def _plan_headings(self) -> None:
        figures, labels = self._figures, self._grid.labels
        for at, cells in enumerate(figures.cells):
            named = [row for row in self._headings if cells[row]]
            if not named or (at in figures.values and figures.values[at][named[0]] is not None):
                continue
            own, below = ({cells[row] for row in rows} for rows in (named, self._data))
            if below == {""}:
                self._filled.append(at)
            elif self._shared is None and len(own) > (len(named) > 1) and not below & own:
                runs = itertools.groupby(enumerate(named), lambda pair: pair[1] - pair[0])
                depth = min(max(len(list(run)) for _, run in runs), _MAX_DEPTH)
                self._shared, self._path = at, [""] * depth
                names = re.split(r"\s*[/>|]\s*", labels[at])
                if len(names) != depth + 1:
                    names = [*("sub" * level + "group" for level in range(depth)), labels[at]]
                    if figures.types[at] == "text" and labels[at]:
                        text = (
                            f"In {self._sheet.source}, {labels[at]} holds both headings, such as "
                            f"{cells[named[0]][:40]}, and the rows under them. Here it stands for "
                            "the rows; the headings are in the column group."
                        )
                        column, members = identifiers(labels)[at], sorted(below - {""})[:200]
                        self._grid.doubts.append(Doubt(text=text, column=column, unless=members))
                labels[at] = names[-1]
                labels += names[:-1]

    def _plan_first_rows(self, has_totals: bool) -> None:
        """Finds the columns that are filled in only on the first row of each group."""
        figures = self._figures
        gappy = [at for at in figures.labels if "" in figures.cells[at] and at not in self._filled]
        columns = {at: [figures.cells[at][row] for row in self._data] for at in gappy}
        outer: list[Sequence[str]] = []
        evidence = 0.0
        for at, cells in columns.items():
            if not cells[0] or "" not in cells:
                continue
            if not (outer and list(map(bool, cells)) == list(map(bool, outer[-1]))):
                evidence = self._evidence(at, cells, outer)
                # Subtotals show that the rows are in groups, as does a column with the same gaps.
                has_twin = list(map(bool, columns.get(at + 1, ()))) == list(map(bool, cells))
                if evidence and (has_totals or has_twin) and at == len(self._filled):
                    evidence += SURE - LIKELY
            if evidence < POSSIBLE:
                continue
            fills = evidence >= LIKELY or bool(self._sheet.options.fill)
            if fills:
                self._filled.append(at)
                outer.append(cells)
            self._report(at, cells, fills, evidence >= SURE or bool(self._sheet.options.fill))

    def _evidence(self, at: int, cells: list[str], outer: list[Sequence[str]]) -> float:
        starts = [any(row) for row in zip(*outer, strict=True)] or [False] * len(cells)
        if any(start and not cell for start, cell in zip(starts, cells, strict=True)):
            return 0
        groups = itertools.accumulate(starts)
        named = [(group, cell) for group, cell in zip(groups, cells, strict=True) if cell]
        if any(one == other for one, other in itertools.pairwise(named)):
            return 0  # a label that is written twice in a row is not written only once
        firsts = [True, *(b > a + 1 for a, b in itertools.pairwise(self._data))]
        if len(named) > 1 and firsts == list(map(bool, cells)):
            return SURE  # it is written just where a subtotal or a heading starts a group
        return self._evidence_from_gaps(at, cells, named)

    def _evidence_from_gaps(
        self, at: int, cells: list[str], named: Sequence[tuple[int, str]]
    ) -> float:
        figures = self._figures
        is_distinct, empty = len(set(named)) == len(named), cells.count("") / len(cells)
        runs = sum(bool(one and not other) for one, other in itertools.pairwise(cells))
        left = [other for other in range(at) if other not in self._filled and figures.types[other]]
        is_regular = is_distinct and empty >= 0.3 and runs > 1
        if empty < 0.1:
            return 0
        if not left:
            if is_regular:
                return SURE
            return LIKELY if empty >= 0.25 and (runs > 1 or len(named) < 3) else POSSIBLE
        return self._inner_evidence(at, left) if is_regular else 0

    def _inner_evidence(self, at: int, left: list[int]) -> float:
        figures = self._figures
        # Further right, a column with gaps is more often optional, as one of comments is.
        has_detail = any(other > at and "" not in figures.cells[other] for other in figures.labels)
        if at > max(figures.values, default=0):
            return 0
        return LIKELY if has_detail and set(left) <= set(figures.keys) else POSSIBLE

    def _report(self, at: int, cells: list[str], fills: bool, is_sure: bool) -> None:
        labels = self._grid.labels
        name = identifiers(labels)[at]
        rows = [self._figures.lines[r][0] for r, c in zip(self._data, cells, strict=True) if not c]
        where = (
            f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:3]))}{', …' * bool(rows[3:])}"
        )
        text = f"In {self._sheet.source}, {labels[at] or name} is empty in {where}"
        if fills:
            self._grid.notes.append(f"{text}, so it was filled in from above.")
        if not is_sure:
            ways = [
                Alternative(meaning="repeat the label above", options={"fill": True}),
                Alternative(meaning="leave it empty", options={"fill": False}),
            ]
            text += ", which may or may not belong to the label above."
            doubt = Doubt(text=text, column=name, alternatives=ways if fills else ways[::-1])
            self._grid.doubts.append(doubt)
