"""Finds the tables in a sheet of cells, whether below or beside each other."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from scoregraph.core.base.errors import InputError
from scoregraph.tools.data.body import STRETCH_CELLS, read_body, row_doubt
from scoregraph.tools.data.grid import (
    MAX_COLUMNS,
    Grid,
    Line,
    Marks,
    Sheet,
    cell_type,
    column_types,
    excerpt,
    filled,
    is_word,
)
from scoregraph.tools.data.header import Header, find_header, is_all_words
from scoregraph.tools.data.profile import LeftOut, fold
from scoregraph.tools.data.row_shapes import wording

_HEAD_ROWS = 100
_MAX_TABLES = 300
_NEAR = 12


@dataclass
class _Block:
    """The cells of one table, with whatever stands above it."""

    lines: list[Line]
    marks: Marks
    header_row: int | None = None
    margin: list[Line] = field(default_factory=list)  # remarks that were cut from its side
    next_header: Line | None = None  # the row that ends it, if that may instead be data


def find_tables(sheet: Sheet, lines: Iterable[Line]) -> list[Grid]:
    """Returns the sheet's tables. Of a long stream of lines, only the start is searched."""
    stripped = ((number, list(map(str.strip, cells))) for number, cells in lines)
    rest = (line for line in stripped if any(line[1]))
    given = sheet.options.header_row
    head = list(
        itertools.islice(rest, None if isinstance(lines, list) else _HEAD_ROWS + (given or 0))
    )
    if not head:
        return []
    size = STRETCH_CELLS // max(len(cells) for _, cells in head)
    head += itertools.islice(rest, size)
    more = list(itertools.islice(rest, 1))
    blocks = _blocks(head, sheet, is_whole=not more)
    if len(blocks) > _MAX_TABLES:
        raise InputError(f"{sheet.source} has over {_MAX_TABLES} tables.")
    tail = itertools.chain(more, rest) if more else None
    return [
        _table(sheet, block, tail if block is blocks[-1] else None, index if blocks[1:] else 0)
        for index, block in enumerate(blocks, 1)
    ]


def _blocks(head: list[Line], sheet: Sheet, is_whole: bool) -> list[_Block]:
    """Splits the lines into tables. Only a whole sheet is searched for tables side by side."""
    given = sheet.options.header_row
    blocks = [_Block(head, sheet.marks, given)]
    if given != 0:
        blocks = [part for block in blocks for part in (_beside(block) if is_whole else [block])]
        blocks = [part for block in blocks for part in _stacked(block, sheet)]
        blocks = [part for block in blocks for part in (_beside(block) if is_whole else [block])]
    return blocks


def _table(sheet: Sheet, block: _Block, tail: Iterator[Line] | None, index: int) -> Grid:
    """Reads a block. `index` is its place among the sheet's tables, or 0 if it is the only one."""
    lines, given, source = block.lines, block.header_row, sheet.source
    head = lines[: _HEAD_ROWS + (given or 0)]
    header = Header(0, 0, []) if given == 0 else find_header(head, sheet, block.marks, given)
    labels = _labels(head, header, given == 0, source)
    width = len(labels)
    above, own = lines[: header.start], lines[header.start : header.end]
    grid = Grid(sheet.name, source, labels, [], semicolons=sheet.semicolons, sheet=sheet)
    grid.header_line = own[-1][0] if own else 0
    grid.units = {labels[at]: unit for at, unit in header.units.items() if at < width}
    if index:
        titles = [excerpt(line) for line in above[-2:] if filled(line[1]) == 1]
        grid.name = titles[-1] if titles else f"{sheet.name} {index}"
        grid.notes.append(f"{source} has several tables; this one starts in row {own[0][0]}.")
    elif above:
        grid.notes.append(
            f"In {source}, row {own[0][0]} is the header; what is above it was left out "
            f"({excerpt(above[0])})."
        )
    restored = [line for line in above if line[0] in sheet.kept]
    _note_left_out(grid, sheet, block, header)
    sheet.last_row = max(sheet.last_row, lines[-1][0])
    body = [*restored, *lines[header.end :]]
    rows = itertools.chain(body, tail) if tail else body
    read_body(grid, sheet, block.marks, rows, [cells for _, cells in own])
    return grid


def _labels(head: list[Line], header: Header, is_headless: bool, source: str) -> list[str]:
    """A label, which may be empty, for each column in use."""
    used = {i for _, cells in head[header.start :] for i, cell in enumerate(cells) if cell}
    width = max(i for i in used if is_headless or i < len(header.labels)) + 1
    if width > MAX_COLUMNS:
        raise InputError(f"{source} has {width} columns; the limit is {MAX_COLUMNS}.")
    return [" ".join(label.split()) for label in (header.labels + [""] * width)[:width]]


def _note_left_out(grid: Grid, sheet: Sheet, block: _Block, header: Header) -> None:
    """Records the rows and cells around the header that are not data, and any doubt about them."""
    source, lines = sheet.source, block.lines
    above, own = lines[: header.start], lines[header.start : header.end]
    reasons = [(line, "above the header") for line in above if line[0] not in sheet.kept]
    if header.units:
        reasons.append((own[-1], "a row of units"))
        where = f"In {source}, row {own[-1][0]} ({excerpt(own[-1])})"
        grid.notes.append(f"{where} is a row of units, and was left out.")
    elif own[1:]:
        reasons += [(line, "part of the header") for line in own[1:]]
        grid.notes.append(f"In {source}, rows {own[0][0]} to {own[-1][0]} are the header.")
    if (line := header.unsure) and line[0] not in sheet.skipped:
        grid.doubts.append(row_doubt(sheet, [line], "part of the header", is_out=line in own))
    if (line := block.next_header) and line[0] not in sheet.skipped:
        grid.doubts.append(row_doubt(sheet, [line], "the header of another table", is_out=True))
    if block.margin:
        grid.notes.append(
            f"In {source}, the cells beside the table were left out ({excerpt(block.margin[0])})."
        )
    grid.left_out = [
        LeftOut(row=sheet.rows([line[0]]), text=excerpt(line), reason=why) for line, why in reasons
    ]


def _beside(block: _Block) -> list[_Block]:
    """Splits a block at the empty columns that have a table on each side."""
    width = max(len(cells) for _, cells in block.lines)
    if not 3 < width <= MAX_COLUMNS:
        return [block]
    empty = set(range(width))
    for _, cells in block.lines:
        if not (empty := {at for at in empty if at >= len(cells) or not cells[at]}):
            break
    named = {at for _, at in block.marks.corners}
    starts = sorted(({at + 1 for at in empty} | named) - empty - {0, width})
    parts: list[_Block] = []
    first = 0
    for start, end in itertools.pairwise([*starts, width]):
        left, right = _columns(block, first, start), _columns(block, start, end)
        is_named = bool(left.marks.corners) and start in named
        if end == width and start - 1 in empty and _is_margin(left.lines, right.lines):
            left.margin = right.lines
            return [*parts, left]
        if (is_named or start - 1 in empty) and _are_apart(left.lines, right.lines, is_named):
            parts.append(left)
            first = start
    return [*parts, _columns(block, first, width)] if parts else [block]


def _columns(block: _Block, first: int, end: int) -> _Block:
    lines = [(number, own) for number, cells in block.lines if any(own := cells[first:end])]
    has_header = any(number == block.header_row for number, _ in lines)
    return _Block(lines, block.marks.between(first, end), block.header_row if has_header else None)


def _is_margin(left: list[Line], right: list[Line]) -> bool:
    """Whether the cells on the right are remarks, such as "Total, 120", with no header."""
    top = next((number for number, cells in left if filled(cells) > 1), None)
    if not top or not right or len(right) > _NEAR:
        return False
    if any(filled(cells) > 1 and is_all_words(cells) for _, cells in right[:3]):
        return False
    first = right[0][1]
    return any(map(is_word, first)) and (right[0][0] > top or any(map(cell_type, first)))


def _are_apart(left: list[Line], right: list[Line], is_named: bool) -> bool:
    """Whether these are two tables, and not one with an empty column for spacing."""
    left, right = ([line for line in lines if filled(line[1]) > 1] for lines in (left, right))
    if len(left) < 2 or len(right) < 2 or is_named:
        return is_named
    if not is_all_words(right[0][1]):
        return False
    types = column_types(right[1:_NEAR], len(right[0][1]))
    if types[0] == "number" and fold(right[0][1][0]) not in map(fold, left[0][1]):
        return left[0][0] != right[0][0]
    if types[0] == "number" and column_types(left[1:_NEAR], 1) != ["number"]:
        return False
    shares_label = bool(set(map(fold, left[0][1])) & set(map(fold, right[0][1])) - {""})
    is_shifted = (left[0][0], left[-1][0]) != (right[0][0], right[-1][0])
    is_solid = right[-1][0] - right[0][0] <= len(right)
    return shares_label or (is_shifted and is_solid and "number" in types)


def _stacked(block: _Block, sheet: Sheet) -> list[_Block]:
    """Splits a block at each further header."""
    lines, named = block.lines, {number for number, _ in block.marks.corners}
    gaps = sum(b[0] > a[0] + 1 for a, b in itertools.pairwise(lines))
    spacing = 2 if gaps > 0.7 * len(lines) else 1  # some programs leave every other line empty
    parts: list[_Block] = []
    start, given = 0, block.header_row
    header: list[str] | None = None
    data_from = 0
    for at, (number, cells) in enumerate(lines[:-1]):
        follows = number <= lines[at - 1][0] + spacing and filled(lines[at - 1][1]) > 1
        # A quick test first, as this runs on every row.
        if header and follows and number not in named and not _may_interrupt(lines, at, header):
            continue
        if not _may_be_header(number, cells, given, named, sheet):
            continue
        top = _title_start(lines, at, data_from, spacing)
        above = lines[max(data_from, top - _NEAR) : top]
        is_apart = top < at or number > lines[at - 1][0] + spacing
        is_first = not parts and not given and number not in named
        if not header or not above or (is_first and is_apart and not _is_data(above, header, at)):
            header, data_from = cells, at + 1
            continue
        is_again = list(map(fold, filter(None, cells))) == list(map(fold, filter(None, header)))
        if number in named or (
            _title(lines[top:at]) not in ("", _title(lines[start:data_from]))
            if is_again
            else _is_new_header(cells, header, above, lines[at + 1 : at + _NEAR], is_apart)
        ):
            parts.append(_Block(lines[start:top], block.marks, None if parts else given))
            if not (is_apart or number in named or set(cells) & set(header) - {""}):
                parts[-1].next_header = lines[at]
            start, header, data_from = top, cells, at + 1
    return [*parts, _Block(lines[start:], block.marks, None if parts else given, block.margin)]


def _may_be_header(
    number: int, cells: list[str], given: int | None, named: set[int], sheet: Sheet
) -> bool:
    if number < (given or 0) or number in sheet.kept:
        return False
    return number in named or number == given or (filled(cells) > 1 and is_all_words(cells))


def _title_start(lines: list[Line], at: int, data_from: int, spacing: int) -> int:
    """Where the titles above the header at `at` begin."""
    top = at
    while top > data_from and at - top < 3 and _is_title(lines[top - 1][1]):
        top -= 1
        if lines[top][0] > lines[top - 1][0] + spacing:
            break
    return top


def _may_interrupt(lines: list[Line], at: int, header: list[str]) -> bool:
    """Whether a row that directly follows another has any chance of being a header."""
    above, cells = ([cell[:1].isdigit() for cell in lines[row][1]] for row in (at - 1, at))
    return not any(cells) and (any(above) or not set(header).isdisjoint(filter(None, lines[at][1])))


def _is_title(cells: list[str]) -> bool:
    return filled(cells) == 1 and wording("".join(cells)) != "total"


def _title(lines: list[Line]) -> str:
    """The last title in these lines, without a page number."""
    titles = [fold(excerpt(line)) for line in lines if filled(line[1]) == 1]
    titles = [title for title in titles if not title.startswith("page ")]
    return titles[-1] if titles else ""


def _is_data(lines: list[Line], header: list[str], at: int) -> bool:
    """Whether these lines are a table's rows, and not a preamble of names and values."""
    rows = [cells for _, cells in lines if filled(cells) > 1]
    if at > 2 * _NEAR or (rows and filled(header) > 2 and filled(rows[0]) > 2):
        return True
    if len(rows) < 2 or any(cell.endswith(":") for cells in rows for cell in cells):
        return False
    kinds = {tuple(map(is_word, cells[1:])) for cells in rows[:3]}
    return len(kinds) == 1 and not all(map(is_word, filter(None, rows[0])))


def _is_new_header(
    cells: list[str], header: list[str], above: list[Line], below: list[Line], is_apart: bool
) -> bool:
    """Whether a row of words starts another table, and is not a row or a note of this one."""
    own = [at for at, cell in enumerate(cells) if cell]
    shares_label = bool(set(map(fold, header)) & set(map(fold, cells)) - {""})
    if len({cells[at] for at in own}) < 2:
        return False
    rows = _first_rows(below)
    width = max(len(cells), len(header))
    before, after = column_types(above, width), column_types(rows, width)
    typed = [at for at in own if after[at] in ("number", "date")]
    compared = typed if is_apart else own
    if any(row[at : at + 1] == [cells[at]] for _, row in (*above, *rows) for at in compared):
        return False
    if not (is_apart or shares_label):
        return (
            len({cells[at] for at in typed}) > 1
            and len(rows) > 1
            and len(own) == filled(rows[0][1])
        )
    return bool(typed) or (is_apart and len(rows) > 1 and _starts_text(cells, own, before, after))


def _starts_text(
    cells: list[str], own: list[int], before: Sequence[str], after: Sequence[str]
) -> bool:
    """Whether the row heads only text, in columns that had numbers or dates above it."""
    was_typed = [at for at in own if before[at] in ("number", "date")]
    is_text_table = was_typed and not cells[own[0]].endswith(":")
    return bool(is_text_table and all(after[at] == "text" for at in own))


def _first_rows(below: list[Line]) -> list[Line]:
    """The rows of several cells, up to the first gap."""
    ends = (n for n in range(1, len(below)) if below[n][0] > below[n - 1][0] + 1)
    return [line for line in below[: max(next(ends, len(below)), 2)] if filled(line[1]) > 1]
