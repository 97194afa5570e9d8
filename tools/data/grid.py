"""The text of a sheet and of the tables in it, before any column has a type."""

import functools
import re
import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from scoregraph.tools.data.dates import date_format
from scoregraph.tools.data.durations import read_duration
from scoregraph.tools.data.engine import to_json_value
from scoregraph.tools.data.numbers import read_number
from scoregraph.tools.data.profile import Doubt, LeftOut, ReadOptions, fold

Line = tuple[int, list[str]]
Cell = tuple[int, int]  # a row's number, and an index into its cells

MAX_COLUMNS = 2000
UNCALCULATED = "#uncalculated"  # stands for a formula whose value is unknown
BLANKS = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "null", "none", "nan", "nil", "-", "--", "–", "—", "?", "\\n"}
    | {UNCALCULATED}
)
LOOKALIKES = {
    **dict.fromkeys(map(ord, "\u00a0\u2007\u202f\u3000"), " "),
    **dict.fromkeys(map(ord, "\0\u200b\ufeff"), ""),
    **{
        ord(character) + 0xFEE0: character
        for character in string.ascii_letters + string.digits + ".-"
    },
}
ID_LABEL = re.compile(r"(?:(?i:(?<![a-z])(id|no|nr|code|sku|ref))|[a-z](ID|Id|No|Code))\.?$|#|编号")
PIVOT_LABEL = re.compile(r"^(Row Labels|Zeilenbeschriftungen|行标签)$|^(Sum|Count|Average) of ")
YEAR = re.compile(r"(19|20)\d\d")


@dataclass
class Marks:
    """What a workbook tells about a sheet's structure, beyond the values."""

    totals: set[Cell] = field(default_factory=set)  # formulas over their own column
    corners: set[Cell] = field(default_factory=set)  # where named tables start
    spans: dict[Cell, int] = field(default_factory=dict)  # the widths of merged cells
    levels: dict[int, int] = field(default_factory=dict)  # rows' outline levels
    is_pivot: bool = False
    hidden: set[int] = field(default_factory=set)  # rows that are hidden or filtered out
    flaws: dict[Cell, str] = field(default_factory=dict)  # why a formula's value may be wrong

    def between(self, first: int, end: int) -> "Marks":
        """The marks of these columns, counted from the first."""

        def moved(cells: Iterable[Cell]) -> set[Cell]:
            return {(row, at - first) for row, at in cells if first <= at < end}

        spans = {(row, at): self.spans[row, at + first] for row, at in moved(self.spans)}
        flaws = {(row, at): self.flaws[row, at + first] for row, at in moved(self.flaws)}
        return replace(
            self, totals=moved(self.totals), corners=moved(self.corners), spans=spans, flaws=flaws
        )


class RowSet:
    """The rows that `keep_rows` or `skip_rows` names in one sheet."""

    def __init__(self, named: Iterable[str], address: tuple[str, ...]) -> None:
        self.spans = [span for rows in named if is_in(rows, address) for span in spans_of(rows)]

    def __bool__(self) -> bool:
        return bool(self.spans)

    def __contains__(self, number: int) -> bool:
        return any(number in span for span in self.spans)


def is_in(rows: str, address: tuple[str, ...]) -> bool:
    """Whether rows such as `Sheet1:7` may be in the sheet that has this address."""
    return fold(rows.rpartition(":")[0]) in map(fold, ("", *address, ":".join(address)))


def spans_of(rows: str) -> Iterator[range]:
    for part in rows.rpartition(":")[2].split(","):
        ends = sorted(map(int, part.split("-")))
        yield range(ends[0], ends[-1] + 1)


@dataclass
class Sheet:
    """Where cells come from. `address` is the file's name and, in a workbook, the sheet's."""

    name: str
    address: tuple[str, ...]
    options: ReadOptions
    marks: Marks = field(default_factory=Marks)
    semicolons: bool = False
    part: str = "sheet"  # what the second name of its address is
    last_row: int = 0  # of those read so far

    def __post_init__(self) -> None:
        self.kept = RowSet(self.options.keep_rows, self.address)
        self.skipped = RowSet(self.options.skip_rows, self.address)

    @property
    def source(self) -> str:
        """Its name in messages."""
        return self.address[0] + "".join(f" ({self.part} {name})" for name in self.address[1:])

    def rows(self, numbers: Iterable[int]) -> str:
        """Names these rows for `keep_rows` or `skip_rows`."""
        return f"{':'.join(self.address)}:{','.join(map(str, numbers))}"


@dataclass
class Grid:
    """One table's text. What it says about its rows is complete once they have all been read.

    `rows` is a list, unless the table is too long to hold.
    """

    name: str
    source: str
    labels: list[str]
    rows: Iterable[Line]
    notes: list[str] = field(default_factory=list)
    header_line: int = 0
    semicolons: bool = False
    sheet: Sheet | None = None
    units: dict[str, str] = field(default_factory=dict)  # by label
    doubts: list[Doubt] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    is_plain: bool = True  # every row below the header looks like data, and is read as it stands
    file: str = ""  # the file's name as a value, without its ending
    sample_of: Path | None = None  # the large file that these are only some rows of
    parts: list["Grid"] = field(default_factory=list)  # the grids that it was put together from
    places: range = range(0)  # where its rows came to stand in the table
    part_names: list[str] = field(default_factory=list)  # what people may call its parts


@functools.lru_cache(maxsize=4096)
def _short_cell_type(cell: str) -> str:
    cell = cell.translate(LOOKALIKES).strip()
    if cell.lower() in BLANKS or read_number(cell) or read_duration(cell):
        return "number"
    return "date" if date_format(cell, "dmy") else ""


def cell_type(cell: str) -> str:
    """Returns "number" or "date", or "" for text."""
    return _short_cell_type(cell) if 0 < len(cell) < 60 else ""


def is_word(cell: str) -> bool:
    return bool(cell) and not cell_type(cell)


def filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def column_types(lines: list[Line], width: int) -> list[str]:
    """The type of most of each column's cells: "number", "date", "text", or "" if it is empty."""
    types = []
    for at in range(width):
        cells = (cells[at] for _, cells in lines if at < len(cells))
        found = [cell_type(cell) or "text" for cell in cells if cell and cell not in BLANKS]
        types.append(max(("number", "date", "text"), key=found.count) if found else "")
    return types


def as_lines(rows: Iterable[Iterable[object]]) -> Iterator[Line]:
    """A query's rows as numbered text."""
    for number, row in enumerate(rows, 1):
        yield number, ["" if cell is None else str(to_json_value(cell)) for cell in row]


def and_more(count: int) -> str:
    """Ends a sentence about the first of `count` rows."""
    return f", as with {count - 1:,} more" if count > 1 else ""


def excerpt(line: Line) -> str:
    text = " ".join(", ".join(filter(None, line[1]))[:500].split())
    return text if len(text) <= 50 else text[:49] + "…"
