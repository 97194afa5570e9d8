"""Finds a table's header, which may have several rows, merged or empty cells, and units."""

import re
from collections import Counter
from dataclasses import dataclass, field

from scoregraph.core.base.errors import InputError
from scoregraph.tools.data.grid import (
    YEAR,
    Line,
    Marks,
    Sheet,
    cell_type,
    column_types,
    excerpt,
    filled,
    is_word,
)
from scoregraph.tools.data.profile import fold
from scoregraph.tools.data.row_shapes import wording

_MAX_ROWS = 4
_UNIT = re.compile(r"[(\[]\D{1,15}[)\]]|[$€£¥%]|USD|EUR|GBP|k?g|[kcm]?m|pcs|°[CF]|-")


@dataclass
class Header:
    """The lines from `start` up to `end` are the header. `units` is by column."""

    start: int
    end: int
    labels: list[str]
    units: dict[int, str] = field(default_factory=dict)
    unsure: Line | None = None  # a row that may be its last, or else the first of the data


def find_header(head: list[Line], sheet: Sheet, marks: Marks, given: int | None) -> Header:
    """Finds the header among a table's first lines, or starts it at row `given`."""
    named = {number for number, _ in marks.corners}
    numbers = [number for number, _ in head]
    if given is not None and given not in numbers:
        raise InputError(f"Row {given} of {sheet.source} is empty, so it can't be the header.")
    given = given or next((number for number in numbers[:20] if number in named), None)
    at = numbers.index(given) if given else _main_row(head)
    header = Header(at, at + 1, head[at][1])
    width = max(len(cells) for _, cells in head[at : at + 30])
    while header.end - at < _MAX_ROWS and _extend_down(header, head, width, sheet):
        header.labels = _joined(head[at : header.end - bool(header.units)], marks)
    while not given and header.end - header.start < _MAX_ROWS and _spans(head, header, marks):
        header.start -= 1
        header.labels = _joined(head[header.start : header.end - bool(header.units)], marks)
    if not given and header.end == at + 1 and _looks_like_data(head, at):
        raise InputError(
            f"{sheet.source} seems to have no header: row {numbers[at]} ({excerpt(head[at])}) "
            "looks like data. Add a header, or pass --header-row 0 if it has none, or "
            f"--header-row {numbers[at]} if that row is the header."
        )
    return header


def is_all_words(cells: list[str]) -> bool:
    """Whether a row could be a header: it has words, and otherwise at most periods."""
    typed = [cell for cell in cells if cell_type(cell)]
    are_periods = all(YEAR.fullmatch(c) or re.fullmatch(r"[^\W\d]+[- ]\d+", c) for c in typed)
    return len(typed) < filled(cells) and (not typed or (len(typed) > 1 and are_periods))


def _main_row(head: list[Line]) -> int:
    fills = [filled(cells) for _, cells in head]
    common = Counter(reversed(fills[len(fills) // 3 :])).most_common()
    usual = next((fill for fill, _ in common if fill > 1 or len(common) == 1), 1)
    if common[0][0] == 1 and sum(fill > 1 for fill in fills) < 3:
        usual = 1
    at = next(i for i, fill in enumerate(fills) if fill >= max(min(usual, 2), 0.6 * usual))
    for later in range(at + 1, min(len(head) - 1, 20)):
        if _follows_preamble(head, fills, later, at, usual):
            return later
    if at and _looks_like_data(head, at) and head[at - 1][0] + 1 == head[at][0]:
        # A header with so many empty cells that it was taken for a title.
        pairs = zip(head[at - 1][1][1:], head[at][1][1:], strict=False)
        if is_all_words(head[at - 1][1]) and any(a and cell_type(b) for a, b in pairs):
            return at - 1
    return at


def _follows_preamble(head: list[Line], fills: list[int], later: int, at: int, usual: int) -> bool:
    # A row of words with data below it, under rows that can only be a preamble.
    gap = head[later][0] > head[later - 1][0] + 1
    is_apart = fills[later] > max(fills[:later]) or (gap and usual <= 2 and later <= 5)
    words = not any(map(cell_type, head[later][1])) and head[later][1] != head[at][1]
    # Rows that are wider than it, with figures, are the table, and it starts a note.
    wider = [cells for _, cells in head[:later] if filled(cells) > fills[later]]
    is_apart = is_apart and sum(any(map(cell_type, cells)) for cells in wider) < 2
    return is_apart and words and any(map(cell_type, head[later + 1][1]))


def _looks_like_data(head: list[Line], at: int) -> bool:
    pairs = list(zip(head[at][1], head[at + 1][1] if at + 1 < len(head) else [], strict=False))
    typed = [cell for cell, under in pairs if cell_type(under)]
    alike = [cell for cell, under in pairs if cell_type(cell) == cell_type(under) != ""]
    return bool(alike) and len(alike) == len(typed) and not all(map(YEAR.fullmatch, alike))


def _extend_down(header: Header, head: list[Line], width: int, sheet: Sheet) -> bool:
    """Takes the next row into the header if it has words where the data has numbers."""
    if header.units or header.end + 1 >= len(head) or width < 2:
        return False
    (number, cells), below = head[header.end], head[header.end + 1 : header.end + 30]
    if number in sheet.kept or cells == head[header.end - 1][1]:
        return False
    blank = [""] * width
    row = _SecondRow((cells + blank)[:width], (header.labels + blank)[:width], below)
    if header.end - header.start > 1 and row.names_index():
        # pandas writes the names of its index on a row of their own, below those of the levels.
        for _, above in head[header.start : header.end]:
            above[: filled(cells)] = [""] * filled(cells)
    elif row.are_units():
        header.units = {at: cell.strip("()[]") for at, cell in enumerate(cells) if cell}
    elif not (row.completes() or row.describes()):
        if not row.is_words():
            return False
        header.unsure = head[header.end]
        if len({row.cells[at] for at in row.typed} - {""}) < max(len(row.typed), 2):
            return False
    header.end += 1
    return True


class _SecondRow:
    """The row below a header's `labels`, which may be more of it or the first of the data."""

    def __init__(self, cells: list[str], labels: list[str], below: list[Line]) -> None:
        cells = ["" if cell == "-" else cell for cell in cells]
        self.cells, self._labels, self._below = cells, labels, below
        types = column_types(below, len(cells))
        self._texts = [at for at, kind in enumerate(types) if kind == "text"]
        self.typed = [at for at, kind in enumerate(types) if kind in ("number", "date")]
        self._own = [cells[at] for at in self.typed if cells[at]]
        names = [labels[at] for at, kind in enumerate(types) if kind]
        self._is_distinct = len(set(names)) == len(names)
        self._is_named = all(labels[at] for at in self.typed if cells[at])
        self._has_label = any(cells[at] not in ("", labels[at]) for at in self._texts)

    def is_words(self) -> bool:
        """Whether it has words over typed columns, and not ones like "pending" that recur."""
        cells = self.cells
        if not self._own or filled(cells) == bool(cells[0]) or wording(cells[0]) == "total":
            return False
        recurs = (
            cells[at] in row[at : at + 1]
            for at in self.typed
            if cells[at]
            for _, row in self._below
        )
        return all(map(is_word, filter(None, cells))) and not any(recurs)

    def are_units(self) -> bool:
        if not (self._is_distinct and self._is_named and self._own):
            return False
        if all(_UNIT.fullmatch(cell) for cell in self.cells if cell):
            return True
        return self.is_words() and (not self._has_label or all(map(_UNIT.fullmatch, self._own)))

    def completes(self) -> bool:
        """Whether it tells apart the columns that the labels leave unnamed or alike."""
        if self._is_distinct and self._is_named:
            return False
        are_periods = len(self._own) > 1 and all(map(YEAR.fullmatch, self._own))
        return self.is_words() or (are_periods and not self._has_label)

    def describes(self) -> bool:
        """Whether it spells out the labels, as a survey's export does with its questions."""
        if not all(map(is_word, filter(None, self.cells))) or filled(self.cells) < 2:
            return False
        pairs = zip(self.cells, self._labels, strict=True)
        restates = any(cell and _letters(cell) == _letters(label) for cell, label in pairs)
        are_long = [
            len(cell)
            > 12 + max(len("".join(row[at : at + 1])) for _, row in self._below[1:] or self._below)
            for at, cell in enumerate(self.cells)
            if cell
        ]
        if not self.typed:
            return sum(are_long) + restates > max(len(are_long) / 2, 1)
        return self.is_words() and (restates or sum(are_long) > len(are_long) / 2)

    def names_index(self) -> bool:
        count = filled(self.cells)
        is_leading = all(map(is_word, self.cells[:count])) and not self._own
        return (
            is_leading
            and not any(self._labels[: count - 1])
            and bool(self.typed)
            and all(row[:count] != [""] * count for _, row in self._below[:1])
        )


def _letters(text: str) -> str:
    return re.sub(r"[\s_]", "", fold(text))


def _spans(head: list[Line], header: Header, marks: Marks) -> bool:
    """Whether the row above the header names groups of its columns, and is not a title."""
    if not header.start or head[header.start - 1][0] + 1 < head[header.start][0]:
        return False
    number, cells = head[header.start - 1]
    own = [at for at, cell in enumerate(cells) if cell]
    if own[-1] >= len(header.labels) or any(cells[at].endswith(":") for at in own):
        return False
    return _names_groups(number, cells, own, header, marks)


def _names_groups(
    number: int, cells: list[str], own: list[int], header: Header, marks: Marks
) -> bool:
    """Judges by where the row's filled cells, `own`, stand over the header's labels."""
    names = [label for label in header.labels if label]
    first = next(at for at, label in enumerate(header.labels) if label)
    if len(set(names)) < len(names) or any(not header.labels[at] for at in own[own[0] == 0 :]):
        return len(own) > 1 or own[0] > first
    if len(own) < 2 or any(cell_type(cells[at]) and not YEAR.fullmatch(cells[at]) for at in own):
        return False
    is_merged = any(marks.spans.get((number, at), 1) > 1 for at in own[1:])
    return is_merged or own[0] != first


def _joined(lines: list[Line], marks: Marks) -> list[str]:
    """Each column's label: the cells above it, where a group's name holds until the next one."""
    width = max(len(cells) for _, cells in lines)
    rows = [(cells + [""] * width)[:width] for _, cells in lines]
    parts: list[list[str]] = [[] for _ in range(width)]
    for level, (number, _) in enumerate(lines):
        name, end = "", 0
        for at, cell in enumerate(rows[level]):
            has_lower = any(row[at] for row in rows[level + 1 :])
            if cell:
                name, end = cell, at + marks.spans.get((number, at), width if has_lower else 1)
            elif at >= end or not has_lower or any(row[at] for row in rows[:level]):
                name = ""
            is_said = name.startswith("{") or _letters(name) in map(_letters, parts[at])
            if name and not is_said:
                parts[at].append(name)
    return [" ".join(names) for names in parts]
