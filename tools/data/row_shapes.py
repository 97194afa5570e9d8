"""How a row's text sets it apart from the data: its labels, its gaps, its place in an outline.

None of this makes a row a total. It only lessens the arithmetic needed to show that it is one.
"""

import functools
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from scoregraph.tools.data.figures import Figures
from scoregraph.tools.data.grid import Marks, is_word
from scoregraph.tools.data.profile import fold

Wording = Literal["", "total", "balance", "statistic", "all", "phrase"]

_TOTAL = (
    r"(sub-? ?|sous-|zwischen|gesamt)?(tota(l[es]?|les|is|ux|al|lt)|sum(me|ma|a)?)|gesamt"
    r"|insgesamt|ит[оo]го|всего|razem|ogołem|celkem|yhteensa|toplam|osszesen|jumlah"
    r"|[合总總小][计計]|汇总|총계|합계|소계"
)
_WORDINGS: dict[Wording, re.Pattern[str]] = {
    "total": re.compile(rf"((grand|overall|gran|genel) )?({_TOTAL})( (general|geral))?"),
    "balance": re.compile(
        r"(opening|closing|starting|ending|beginning|final|previous|new) balance\b.{0,20}"
        r"|(balance )?((brought|carried) (forward|down)|[bc]/[fd])|balance (due|forward)"
        r"|(anfangs|end|schluss)saldo|saldo (final|inicial)|期[初末]余额"
    ),
    "statistic": re.compile(
        r"average|avg|mean|median|max(imum)?|min(imum)?|highest|lowest|count|std ?dev|平均值?"
        r"|durchschnitt|mittelwert|moyenne|promedio|gemiddelde|среднее"
    ),
    "all": re.compile(r"all( \w+)?|overall|combined|全部"),
    "phrase": re.compile(
        rf"(grand )?({_TOTAL})\b.*|.*\b({_TOTAL}|average)|average\b.*|.*([合总總小][计計]|汇总)"
        r"|balance|saldo"
    ),
}
_ANY_WORDING = re.compile("|".join(pattern.pattern for pattern in _WORDINGS.values()))
_WEIGHTS = {"": 0, "total": 3.5, "balance": 3, "statistic": 3, "all": 2.5, "phrase": 2}
_LETTER = re.compile(r"[^\W\d]")
_DENSE = 0.4


@dataclass(frozen=True)
class Shape:
    """What is unusual about a row. Rows that play the same part in a table have the same shape."""

    wording: Wording = ""
    lacks: tuple[int, ...] = ()  # the usually filled columns that it leaves empty
    lacks_label: bool = False
    unlabelled: bool = False
    intrudes: bool = False  # it has words in a column of dates or ids
    level: int | None = None  # its outline level, if rows beside it are deeper

    @property
    def weight(self) -> float:
        """The evidence that it gives for a computed row."""
        gaps = 3 if self.unlabelled or self.intrudes else 1 if self.lacks else 0
        return min(_WEIGHTS[self.wording] + gaps + 2 * (self.level is not None), 4)


def unusual_rows(figures: Figures, marks: Marks) -> dict[int, Shape]:
    """The shape of each row that has an unusual one, in order."""
    worded: dict[int, Wording] = {}
    lacks: dict[int, list[int]] = defaultdict(list)
    intruding = set()
    for at, cells in enumerate(figures.cells):
        if 0 < cells.count("") <= (1 - _DENSE) * len(cells):
            for row in (row for row, cell in enumerate(cells) if not cell):
                lacks[row].append(at)
        if not _LETTER.search("".join(cells)):
            continue
        if not figures.header[at] and at > min(figures.values, default=at):
            continue  # a remark in the margin
        texts = {cell for cell in set(cells) if len(cell) < 60 and not _is_digits(cell)}
        found = {text: wording(text) for text in texts}
        odd = {text for text in texts if at in figures.keys and _is_intruder(text)}
        for row, cell in enumerate(cells) if odd or any(found.values()) else ():
            if found.get(cell) and _WEIGHTS[found[cell]] > _WEIGHTS[worded.get(row, "")]:
                worded[row] = found[cell]
            if cell in odd:
                intruding.add(row)
    levels = _outline_parents(figures, marks)
    shapes = {}
    make = functools.cache(Shape)
    for row in sorted({*worded, *lacks, *intruding, *levels}):
        cells, empty = figures.lines[row][1], lacks.get(row, [])
        gaps = sum(at not in figures.values for at in empty)
        # A total says little about itself. A row with many labels is a record with a flaw.
        labels = sum(bool(cells[at]) for at in figures.labels)
        if (
            labels > min(max(gaps, 2), 3)
            and row not in levels
            and not _is_named(figures, row, worded)
        ):
            continue
        lacks_label = gaps > 0
        unlabelled = lacks_label and not any(cells[at] for at in figures.labels)
        shapes[row] = make(
            *(worded.get(row, ""), tuple(empty), lacks_label, unlabelled),
            *(row in intruding, levels.get(row)),
        )
    return shapes


def wording(cell: str) -> Wording:
    """What the cell's words suggest that its row is."""
    text = fold(cell).strip(" .:：*=-–—()[]>")
    if not _ANY_WORDING.fullmatch(text):
        return ""
    return next(name for name, pattern in _WORDINGS.items() if pattern.fullmatch(text))


def wording_sql(cell: str) -> str:
    """SQL for whether the cell has a `wording`."""
    pattern = _ANY_WORDING.pattern.replace(r"\b.*", r"(\PL.*)?").replace(r".*\b", r"(.*\PL)?")
    edge = r"[ .:：*=–—()\[\]>-]*"
    return f"regexp_full_match(strip_accents({cell}), '(?i){edge}({pattern}){edge}')"


def _is_named(figures: Figures, row: int, worded: dict[int, Wording]) -> bool:
    """Whether the row has a total's wording, and not a value such as a rating of "average"."""
    if worded.get(row) in ("statistic", "all"):
        return bool(wording(next(filter(None, figures.lines[row][1]))))
    return row in worded


def _is_digits(cell: str) -> bool:
    return not cell or (cell[0].isdigit() and cell[-1].isdigit())


def _is_intruder(cell: str) -> bool:
    """Whether these are words, and not one more id such as C536379."""
    return is_word(cell) and (" " in cell or not any(map(str.isdigit, cell)))


def _outline_parents(figures: Figures, marks: Marks) -> dict[int, int]:
    levels = [marks.levels.get(number, 0) for number, _ in figures.lines] if marks.levels else []
    return {
        row: level
        for row, level in enumerate(levels)
        if level < max(levels[max(row - 1, 0) : row + 2])
    }
