"""Reads Excel and OpenDocument workbooks: the tables of each sheet."""

import datetime
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from scoregraph.core.base.errors import InputError
from scoregraph.tools.data import delimited, web_page
from scoregraph.tools.data.formulas import Computed, compute
from scoregraph.tools.data.grid import UNCALCULATED, Cell, Grid, Sheet, cell_type
from scoregraph.tools.data.layout import find_tables
from scoregraph.tools.data.profile import Alternative, Doubt, ReadOptions, fold
from scoregraph.tools.data.xlsx import Structure, read_structure

_MAX_UNPACKED_BYTES = 500_000_000
_ZIP, _OLE = b"PK", b"\xd0\xcf\x11\xe0"
_DAY_ZERO = datetime.datetime(1899, 12, 31)
_ODS_FORMULA = re.compile(rb"<table:table-cell [^<>]*table:formula=[^<>]*>")


def read(path: Path, options: ReadOptions) -> list[Grid]:
    with path.open("rb") as file:
        start = file.read(2000)
    if not start.startswith((_ZIP, _OLE)):
        return _misnamed(path, start, options)
    try:
        _check_archive(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            grids = list(_sheets(book, path, options))
            names = book.sheet_names
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path.name} can't be opened as a workbook: {error}.") from None
    # A cover or a sheet of notes has a single column, or nothing below its first row.
    tables = [g for g in grids if len(_columns_in_use(g)) > 1 and g.rows] or grids
    kept = {grid.sheet.name for grid in tables if grid.sheet}
    if tables and not options.sheet and (rest := [name for name in names if name not in kept]):
        tables[0].notes.append(
            f"In {path.name}, these sheets are hidden or hold no table, and were left out: "
            f"{', '.join(rest)}. Pass --sheet to read one."
        )
    if len(tables) == 1:
        tables[0].name = path.stem
    return tables


def _columns_in_use(grid: Grid) -> list[int]:
    first = next(iter(grid.rows), (0, grid.labels))[1]
    labelled = [at for at, label in enumerate(grid.labels) if label]
    return labelled if labelled[1:] else [at for at, cell in enumerate(first) if cell]


def _misnamed(path: Path, start: bytes, options: ReadOptions) -> list[Grid]:
    """Reads the text or HTML that many programs export as .xls, or says what the file is."""
    text = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").lower()
    if text.startswith(b"mime-version") or (text.startswith(b"<?xml") and b"<html" not in text):
        raise InputError(
            f"{path.name} is XML or a web archive, and not a workbook. Open it in a spreadsheet "
            "program, and save it as .xlsx or .csv."
        )
    if text.startswith(b"<"):
        kind, grids = "a web page", web_page.read(path, options)
    elif re.search(rb"[\t,;|]", text):
        kind, grids = "delimited text", delimited.read(path, options)
    else:
        raise InputError(f"{path.name} can't be opened as a workbook: it is another kind of file.")
    for grid in grids:
        grid.notes.append(f"{path.name} is not a workbook, and was read as {kind}.")
    return grids


def _check_archive(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > _MAX_UNPACKED_BYTES:
            raise InputError(f"{path.name} unpacks to over 500 MB. Save it as CSV or Parquet.")
        content = archive.read("content.xml") if "content.xml" in archive.NameToInfo else b""
    tags = (found[0] for found in _ODS_FORMULA.finditer(content))
    if any(tag.endswith(b"/>") and b"value" not in tag for tag in tags):
        raise InputError(
            f"{path.name} has formulas that were never calculated. Open it in a spreadsheet "
            "program, and save it."
        )


def _sheets(book: CalamineWorkbook, path: Path, options: ReadOptions) -> Iterator[Grid]:
    sheets = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    if options.sheet:
        wanted = [s for s in sheets if fold(s.name) == fold(options.sheet)]
        if not wanted:
            names = ", ".join(sheet.name for sheet in sheets)
            raise InputError(f"{path.name} has no sheet {options.sheet}. It has: {names}.")
    else:
        wanted = [s for s in sheets if s.visible == SheetVisibleEnum.Visible]
    try:
        structures = read_structure(path)
    except (KeyError, ValueError, ParseError, struct.error) as error:
        raise InputError(f"{path.name} can't be opened as a workbook: {error}.") from None
    structures = {s.name: structures.get(s.name, Structure()) for s in wanted}
    computed = compute(path) if any(s.empty or s.values for s in structures.values()) else {}
    for name, structure in structures.items():
        stored, own = book.get_sheet_by_name(name), computed.get(name, Computed())
        values, structure.marks.flaws = own.values, own.flaws
        top, left = stored.start or (0, 0)
        # A formula with no value may lie outside the cells that have one.
        top, left = (0, 0) if values else (top, left)
        cells = _cells(stored, values)
        sheet = Sheet(name, (path.name, name), options, structure.marks.between(left, 1 << 20))
        doubts = _unmerge(stored, cells, sheet, top, left)
        try:
            grids = find_tables(sheet, list(enumerate(cells, top + 1)))
        except InputError:
            if len(wanted) == 1 or len(cells) > 10:
                raise
            continue
        for grid in grids:
            grid.doubts += doubts
            if count := sum(value != UNCALCULATED for value in values.values()):
                what = "1 formula had" if count == 1 else f"{count} formulas had"
                was = "was" if count == 1 else "were"
                grid.notes.append(f"In {sheet.source}, {what} no stored value, and {was} computed.")
            if not own.is_checked:
                grid.notes.append(f"In {sheet.source}, the formulas could not be checked.")
        yield from grids


def _cells(sheet: CalamineSheet, computed: dict[Cell, object]) -> list[list[str]]:
    rows: list[list[object]] = [list(row) for row in sheet.to_python(not computed)]
    for (number, at), value in computed.items():
        rows += ([] for _ in range(number - len(rows)))
        rows[number - 1] += [""] * (at + 1 - len(rows[number - 1]))
        rows[number - 1][at] = value
    width = max(map(len, rows), default=0)
    return [[*map(_text, row), *[""] * (width - len(row))] for row in rows]


def _unmerge(
    stored: CalamineSheet, cells: list[list[str]], sheet: Sheet, top: int, left: int
) -> list[Doubt]:
    """Repeats each label that is merged downwards. A merged figure stays on its first row."""
    ranges = [
        (row - top, column - left, last - top, right - column + 1)
        for (row, column), (last, right) in stored.merged_cell_ranges or []
        if 0 <= row - top < len(cells) and 0 <= column - left < len(cells[0])
    ]
    tall = {(row, at) for row, at, last, _ in ranges if last > row}
    figures = []
    for row, at, last, width in ranges:
        sheet.marks.spans[row + top + 1, at] = width
        text = cells[row][at]
        is_leading = all((row, i) in tall or not cells[row][i] for i in range(at))
        if (
            last > row
            and cell_type(text) == "number"
            and (at and not (is_leading and _is_id(text)))
        ):
            figures.append((row + top + 1, text))
            if not sheet.options.fill:
                continue
        for below in cells[row + 1 : last + 1]:
            below[at] = text
    if not figures or sheet.options.fill is not None:
        return []
    ways = [
        Alternative(meaning="count it once", options={"fill": False}),
        Alternative(meaning="count it for each row", options={"fill": True}),
    ]
    number, text = min(figures)
    about = f"In {sheet.source}, {text} in row {number} is merged over several rows."
    return [Doubt(text=about, alternatives=ways)]


def _is_id(text: str) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d|\d{6,}", text))


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        text = f"{value:.15g}"  # a spreadsheet's precision
        # A fourth decimal keeps 1.234 from looking as if it had a thousands separator.
        return text + "0" if text[-4:-3] == "." and "e" not in text else text
    if isinstance(value, datetime.date) and (value.year, value.month) == (1900, 1):
        # A time of a day or more, in a format that shows only the hours left over.
        time = value.time() if isinstance(value, datetime.datetime) else datetime.time()
        if value.day > 1 or time != datetime.time():
            value = datetime.datetime.combine(value, time) - _DAY_ZERO
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds()), 3), 60)
        clock = f"{int(minutes // 60):02}:{int(minutes % 60):02}:{seconds:06.3f}"
        return "-" * (value.days < 0) + clock.removesuffix(".000")
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "seconds")
    return str(value)
