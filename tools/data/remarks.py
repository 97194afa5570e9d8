"""Finds the rows of a table that are remarks: notes below it, and the headings of its sections."""

import itertools
import re
from collections.abc import Sequence

from scoregraph.tools.data.figures import Figures
from scoregraph.tools.data.grid import BLANKS, cell_type, filled, is_word
from scoregraph.tools.data.row_shapes import Shape
from scoregraph.tools.data.totals import LIKELY, POSSIBLE, SURE, Verdict

REMARK = re.compile(
    r"[#*©†]|(source|notes?|generated|exported|printed|prepared|备注|注|来源)\b", re.IGNORECASE
)
_MAX_FOOTNOTES = 30


def footnotes(
    figures: Figures, shapes: dict[int, Shape], verdicts: dict[int, Verdict]
) -> dict[int, Verdict]:
    """The last rows, if they are set apart from the data and don't look like it."""
    lines, size = figures.lines, len(figures.lines)
    out = {row for row, verdict in verdicts.items() if verdict.leaves_out}
    widths = sorted(filled(cells) for _, cells in lines[:200])
    usual = widths[len(widths) * 3 // 4]

    def is_unlike_data(row: int) -> bool:
        cells, shape = lines[row][1], shapes.get(row, Shape())
        if figures.of_row(row):
            is_odd = shape.intrudes or (shape.lacks_label and row in figures.tail)
            return is_odd or _first(cells).endswith(":") or filled(cells) <= usual / 2
        is_keyed = any(cell_type(cells[at]) for at in figures.keys) and not is_word(_first(cells))
        is_thin = filled(cells) < usual and (bool(figures.values) or filled(cells) == 1)
        is_thin = is_thin or any(cells[at] and cells[at] not in BLANKS for at in figures.values)
        return not is_keyed and (is_thin or shape.intrudes or bool(REMARK.match(_first(cells))))

    start = size
    while start > max(1, size - _MAX_FOOTNOTES) and (start - 1 in out or is_unlike_data(start - 1)):
        start -= 1
    found = _set_apart(figures, shapes, start, out, usual)
    _add_possible_footnotes(figures, out, found)
    return found


def _set_apart(
    figures: Figures, shapes: dict[int, Shape], start: int, out: set[int], usual: int
) -> dict[int, Verdict]:
    """The rows from `start` on that follow a gap, a remark or a row that is left out."""
    lines, size = figures.lines, len(figures.lines)
    gaps = sum(b[0] > a[0] + 1 for a, b in itertools.pairwise(lines[-200:]))
    found: dict[int, Verdict] = {}
    is_apart = False
    for row in range(start, size) if len(figures.cells) > 1 else ():
        cells, has_figures = lines[row][1], bool(figures.of_row(row))
        after_gap = lines[row][0] > lines[row - 1][0] + 1 and gaps < min(size, 200) / 2 + 1
        is_remark = not has_figures and _is_remark(figures, row, shapes.get(row, Shape()), usual)
        is_apart = is_apart or after_gap or is_remark or row - 1 in out
        if row in out:
            continue
        if is_apart:
            found[row] = Verdict("a footnote", LIKELY if has_figures else SURE)
        elif filled(cells) == 1 and usual > 2 and is_word(_first(cells)):
            found[row] = Verdict("a footnote", POSSIBLE)
    return found


def _is_remark(figures: Figures, row: int, shape: Shape, usual: int) -> bool:
    cells = figures.lines[row][1]
    return (
        bool(REMARK.match(_first(cells)))
        or (shape.intrudes and filled(cells) < usual)
        or (filled(cells) == 1 and _is_sentence(figures, row))
    )


def _add_possible_footnotes(figures: Figures, out: set[int], found: dict[int, Verdict]) -> None:
    """Adds the last rows that look like data, but may not be. `out` are those left out."""
    lines, size = figures.lines, len(figures.lines)
    for row in (row for row in figures.tail if row not in out and row not in found):
        texts = (figures.cells[at].count(lines[row][1][at]) for at in figures.labels)
        if figures.values and figures.labels and not figures.keys and max(texts) == 1:
            found[row] = Verdict("a footnote", POSSIBLE)
    # With one column of labels, "VAT" below the only total has the shape of data.
    if len(figures.labels) == 1 and out and (last := min(out)) > max(size - 5, size / 2 - 1):
        below = (row for row in range(last, size) if row not in out and row not in found)
        found |= dict.fromkeys(below, Verdict("a footnote", POSSIBLE))


def headings(figures: Figures, verdicts: dict[int, Verdict]) -> dict[int, Verdict]:
    """The rows with a single cell of words, if they head sections and are not sparse data."""
    lines, width = figures.lines, len(figures.cells)
    if not figures.values or len(figures.rows) == len(lines):
        return {}
    lone = _lone_words(lines, verdicts)
    found: dict[int, Verdict] = {}
    for at in set(lone.values()):
        rows = [row for row in lone if lone[row] == at]
        cells = figures.cells[at]
        others = [cells[row] for row in figures.rows if cells[row] and row not in verdicts]
        if not any(map(is_word, others[:50])):  # the column is empty, or has dates or numbers
            evidence = SURE
        elif rows[0] == 0 and 1 < len(rows) <= len(lines) / 2 and lone.get(1) != at:
            is_spaced = all(lines[row][0] > lines[row - 1][0] + 1 for row in rows[1:])
            is_summed = all(row - 1 in verdicts for row in rows[1:])
            evidence = SURE if is_spaced or is_summed else LIKELY if width > 2 else POSSIBLE
        else:
            continue
        found |= dict.fromkeys(rows, Verdict("a heading", evidence, heading=rows[0] < 2))
    return found


def _lone_words(
    lines: Sequence[tuple[int, list[str]]], verdicts: dict[int, Verdict]
) -> dict[int, int]:
    """The column of the only cell, for each undecided row that has just one of words."""
    return {
        row: next(at for at, cell in enumerate(cells) if cell)
        for row, (_, cells) in enumerate(lines[:-1])
        if filled(cells) == 1 and row not in verdicts and is_word(_first(cells))
    }


def _first(cells: list[str]) -> str:
    return next(filter(None, cells), "")


def _is_sentence(figures: Figures, row: int) -> bool:
    """Whether the row's only cell has many more words than the others of its column."""
    cells = figures.lines[row][1]
    at = cells.index(text := _first(cells))
    above = [len(figures.cells[at][other].split()) for other in figures.rows[:200]]
    return is_word(text) and (at in figures.values or len(text.split()) > max([2, *above]) + 1)
