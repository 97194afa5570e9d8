"""Reads the rows below a header, and accounts for each one that is not data.

A long table is read a stretch at a time, so that memory does not grow with it.
"""

import itertools
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from scoregraph.core.base.errors import InputError
from scoregraph.tools.data import remarks
from scoregraph.tools.data.figures import Figures
from scoregraph.tools.data.grid import (
    Grid,
    Line,
    Marks,
    Sheet,
    and_more,
    cell_type,
    excerpt,
    is_word,
)
from scoregraph.tools.data.groups import GroupLabels
from scoregraph.tools.data.profile import Alternative, Doubt, LeftOut, fold, identifiers
from scoregraph.tools.data.row_shapes import wording
from scoregraph.tools.data.totals import SURE, TotalFinder, Verdict, computed_rows

STRETCH_CELLS = 60_000
_MIN_STRETCH = 50
MAX_LISTED = 1000


def read_body(
    grid: Grid, sheet: Sheet, marks: Marks, lines: Iterable[Line], headers: list[list[str]] | None
) -> None:
    """Sets the grid's rows from `lines`. `headers` are its header's rows; records have none."""
    body = _Body(grid, sheet, marks, headers)
    size = len(lines) if isinstance(lines, list) else STRETCH_CELLS // len(grid.labels)
    stretches = _stretches(iter(lines), max(size, _MIN_STRETCH))
    first, is_all = next(stretches)
    rows = body.read(first, ends=is_all)
    rest = (line for stretch, ends in stretches for line in body.read(stretch, ends))
    grid.rows = rows if is_all else itertools.chain(rows, rest)


def is_plain(labels: list[str], lines: list[Line]) -> bool:
    """Whether these rows from the middle of a table are all data, beyond doubt."""
    if any(not any(cells) or cells == labels for _, cells in lines):
        return False
    figures = Figures(labels, lines, ".")
    return not (computed_rows(figures, is_whole=False) or remarks.headings(figures, {}))


def _stretches(lines: Iterator[Line], size: int) -> Iterator[tuple[list[Line], bool]]:
    """Yields the lines in stretches, each with whether it is the last. The last is never short."""
    stretch = list(itertools.islice(lines, size))
    while len(more := list(itertools.islice(lines, _MIN_STRETCH))) == _MIN_STRETCH:
        yield stretch, False
        stretch = [*more, *itertools.islice(lines, size)]
    yield stretch + more, True


class _Body:
    def __init__(
        self, grid: Grid, sheet: Sheet, marks: Marks, headers: list[list[str]] | None
    ) -> None:
        self._grid, self._sheet, self._marks = grid, sheet, marks
        self._labels, self._width = list(grid.labels), len(grid.labels)
        self._is_records = headers is None
        self._headers = [list(map(fold, self._padded(cells))) for cells in headers or ()]
        self._groups: GroupLabels | None = None
        self._earlier: list[Line] = []
        self._first: tuple[Line, dict[int, float]] | None = None
        self._noted: dict[str, Line] = {}
        self._counts: Counter[str] = Counter()
        self._unsure: dict[tuple[str, bool], list[Line]] = {}
        self._hidden: list[Line] = []
        self._flaws: dict[tuple[int, str], list[int]] = defaultdict(list)

    def read(self, stretch: list[Line], ends: bool) -> list[Line]:
        """Returns the data rows of the next stretch."""
        sheet, starts = self._sheet, not self._earlier
        lines = [*self._earlier, *self._screened(stretch)]
        rows = self._data_rows(lines, starts, ends) if lines else []
        if self._marks.hidden or self._marks.flaws:
            rows = list(self._marked(rows))
        sheet.last_row = max(sheet.last_row, stretch[-1][0] if stretch else 0)
        if ends:
            self._report()
        return rows

    def _marked(self, rows: list[Line]) -> Iterator[Line]:
        """Notes the hidden rows and the flawed formulas. The sheet's own totals count both."""
        marks, sheet = self._marks, self._sheet
        for line in rows:
            if line[0] in marks.hidden and line[0] not in sheet.kept:
                if sheet.options.hidden is False:
                    self._leave_out(line, "hidden")
                    continue
                self._hidden.append(line)
            for at in range(self._width) if marks.flaws else ():
                if flaw := marks.flaws.get((line[0], at)):
                    self._flaws[at, flaw.partition(":")[0]].append(line[0])
            yield line

    def _screened(self, stretch: list[Line]) -> Iterator[Line]:
        """Yields the lines at the header's width, without those that need no arithmetic."""
        skipped, width = self._sheet.skipped or (), self._width
        # Most rows differ from every header row in the cell that it starts with.
        firsts = [next(((i, c) for i, c in enumerate(h) if c), (0, "")) for h in self._headers]
        for line in stretch:
            number, cells = line
            if number in skipped:
                self._leave_out(line, "named by --skip-rows")
            elif len(cells) == width or (cells := self._fitted(line)):
                for at, text in firsts:
                    cell = cells[at]
                    if len(cell) == len(text) and fold(cell) == text and self._is_header(line):
                        self._leave_out(line, "the header again")
                        break
                else:
                    yield number, cells

    def _is_header(self, line: Line) -> bool:
        number, cells = line[0], self._padded(line[1])
        return list(map(fold, cells)) in self._headers and number not in self._sheet.kept

    def _fitted(self, line: Line) -> list[str]:
        """The line's cells at the header's width, or none if it is a remark with commas in it."""
        number, cells = line
        if any(cells[self._width :]):
            if remarks.REMARK.match(cells[0]) and not any(map(cell_type, cells)):
                self._leave_out(line, "a footnote")
                return []
            raise InputError(
                f"Row {number} of {self._grid.source} ({excerpt(line)}) has {len(cells)} cells, "
                f"and the header has {self._width}. Put quotes around a value that holds the "
                "separator, or pass --delimiter, --header-row or --skip-rows."
            )
        if 1 < len(cells) < self._width:
            self._note("short, and its last cells count as empty", line)
            self._grid.is_plain = False
        return self._padded(cells)

    def _padded(self, cells: list[str]) -> list[str]:
        return (cells + [""] * self._width)[: self._width]

    def _data_rows(self, lines: list[Line], starts: bool, ends: bool) -> list[Line]:
        sheet, carried = self._sheet, len(self._earlier)
        mark = sheet.options.decimal or ("," if sheet.semicolons else ".")
        figures = Figures(self._labels, lines, mark)
        fixed = set(range(carried))
        fixed |= (
            {r for r, line in enumerate(lines) if line[0] in sheet.kept} if sheet.kept else set()
        )
        verdicts: dict[int, Verdict] = {}
        finder = TotalFinder(figures, self._marks, verdicts, fixed, starts=starts, ends=ends)
        finder.find()
        if not self._is_records:
            verdicts |= remarks.footnotes(figures, finder.shapes, verdicts) if ends else {}
            verdicts |= remarks.headings(figures, verdicts)
            verdicts = {row: verdict for row, verdict in verdicts.items() if row not in fixed}
            self._groups = self._groups or GroupLabels(self._grid, sheet, figures, verdicts)
        groups = self._groups if self._groups and self._groups.is_needed else None
        if verdicts or groups or _has_outlier_at_edge(figures):
            self._grid.is_plain = False
        if not (starts and ends):
            self._carry(figures, verdicts, ends)
        if not verdicts and not groups:
            return lines[carried:]
        names = {c for r, line in enumerate(lines) if r not in verdicts for c in line[1]}
        rows = []
        for row, line in itertools.islice(enumerate(lines), carried, None):
            verdict = verdicts.get(row)
            if verdict and verdict.evidence < SURE:
                self._doubt(line, verdict.reason, verdict.leaves_out)
            if not verdict or not verdict.leaves_out:
                rows.append((line[0], groups.complete(line[1])) if groups else line)
            elif verdict.heading and groups:
                groups.enter(line[1])
                self._leave_out(line, verdict.reason)
            else:
                label = _own_label(line[1], names) if figures.of_row(row) else None
                self._leave_out(line, verdict.reason, label)
        return rows

    def _carry(self, figures: Figures, verdicts: dict[int, Verdict], ends: bool) -> None:
        """Stands in for all the data so far with two rows: up to the last total, and after it."""
        out = {row for row, verdict in verdicts.items() if verdict.leaves_out}
        data = [row for row in range(len(figures.lines)) if row not in out]
        cut = bisect_left(data, max(out, default=min(len(self._earlier), 1)))
        if not data:
            return
        self._first = self._first or (figures.lines[data[0]], figures.of_row(data[0]))
        self._earlier, whole = [], defaultdict[int, float](float)
        for part in (data[:cut], data[cut:]):
            number, cells = figures.lines[data[-1]][0], list(figures.lines[data[-1]][1])
            for at, values in figures.values.items():
                total = sum(filter(None, map(values.__getitem__, part)))
                cells[at] = f"{total:.6f}".replace(".", figures.mark)
                whole[at] += total
            self._earlier.append((number, cells))
        line, own = self._first
        if ends and any(v and abs(2 * v - whole[at]) < 0.011 for at, v in own.items()):
            self._doubt(line, "a total", is_out=False)

    def _leave_out(self, line: Line, reason: str, label: str | None = None) -> None:
        self._note(f"{reason}, and was left out", line)
        self._grid.is_plain = False
        if len(self._grid.left_out) < MAX_LISTED:
            row = self._sheet.rows([line[0]])
            self._grid.left_out.append(
                LeftOut(row=row, text=excerpt(line), reason=reason, label=label)
            )

    def _note(self, what: str, line: Line) -> None:
        self._noted.setdefault(what, line)
        self._counts[what] += 1

    def _doubt(self, line: Line, reason: str, is_out: bool) -> None:
        if len(lines := self._unsure.setdefault((reason, is_out), [])) < MAX_LISTED:
            lines.append(line)

    def _report(self) -> None:
        grid = self._grid
        for what, line in self._noted.items():
            more = and_more(self._counts[what])
            grid.notes.append(f"In {grid.source}, row {line[0]} ({excerpt(line)}) is {what}{more}.")
        for (reason, is_out), lines in self._unsure.items():
            grid.doubts.append(row_doubt(self._sheet, lines, reason, is_out))
        if self._hidden and self._sheet.options.hidden is None:
            grid.doubts.append(_hidden_doubt(grid.source, self._hidden))
        for (at, _), (number, *others) in self._flaws.items():
            text = (
                f"In {grid.source}, {self._labels[at] or 'a formula'} in row {number} "
                f"{self._marks.flaws[number, at]}{and_more(1 + len(others))}."
            )
            grid.doubts.append(Doubt(text=text, column=identifiers(self._labels)[at]))


def _hidden_doubt(source: str, lines: list[Line]) -> Doubt:
    sample, them = [excerpt(line) for line in lines[:3]], "them" if lines[1:] else "it"
    return Doubt(
        text=f"In {source}, row {lines[0][0]} ({sample[0]}) is hidden or filtered out, and was "
        f"counted{and_more(len(lines))}.",
        alternatives=[
            Alternative(meaning=f"count {them}", options={"hidden": True}, sample=sample),
            Alternative(meaning=f"leave {them} out", options={"hidden": False}, sample=sample),
        ],
    )


def row_doubt(sheet: Sheet, lines: list[Line], reason: str, is_out: bool) -> Doubt:
    """The doubt about whether these rows are data."""
    rows, sample = [sheet.rows(n for n, _ in lines)], [excerpt(line) for line in lines[:3]]
    them = "them" if lines[1:] else "it"
    ways = [
        Alternative(meaning=f"count {them}", options={"keep_rows": rows}, sample=sample),
        Alternative(meaning=f"leave {them} out", options={"skip_rows": rows}, sample=sample),
    ]
    more = and_more(len(lines))
    outcome = f"was left out as {reason}, but may be data"
    return Doubt(
        text=f"In {sheet.source}, row {lines[0][0]} ({sample[0]}) "
        f"{outcome if is_out else f'was counted, but may be {reason}'}{more}.",
        alternatives=ways[::-1] if is_out else ways,
    )


def _own_label(cells: list[str], taken: set[str]) -> str | None:
    words = (cell for cell in cells if is_word(cell) and cell not in taken)
    return next((cell for cell in words if wording(cell) in ("", "balance")), None)


def _has_outlier_at_edge(figures: Figures) -> bool:
    """Whether a first or last row dwarfs the others, as the total of a sampled table would."""
    for values in figures.values.values():
        ends = max(abs(value or 0) for value in (*values[:2], *values[-2:]))
        if ends > sum(map(abs, filter(None, values[2:-2]))) > 0:
            return True
    return False
