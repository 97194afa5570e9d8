"""Reads what calamine leaves out of an .xlsx file: formulas, hidden rows, outlines and tables."""

import io
import posixpath
import re
import struct
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import xlrd
from xlsxwriter.utility import xl_cell_to_rowcol

from scoregraph.tools.data.grid import Cell, Marks

_BOOK, _BINARY_BOOK = "xl/workbook.xml", "xl/workbook.bin"
_BINARY_ROW, _BINARY_SHEET, _BINARY_HIDDEN = 0, 156, 0x10
_RECORD_HEAD = re.compile(rb"([\x80-\xff]?[\0-\x7f])([\x80-\xff]{0,3}[\0-\x7f])")
_HAS_STRUCTURE = re.compile(rb"[<:]f[ >/]|outlineLevel=|hidden=")
_LOCAL = re.compile(r"(?i)\b(TEXT|DOLLAR|FIXED|RAND\w*|CELL|INFO)\(|\[\d+\]")
_REFERENCE = r"\$?([A-Z]{1,3})\$?(\d{1,7})"
_AGGREGATE = re.compile(
    r"(?:SUM|AVERAGE|MEDIAN|MAX|MIN|COUNTA?|STDEV[.SP]*)\(([^()]*)\)"
    r"|(?:SUBTOTAL|AGGREGATE)\((?:\d+,)+([^()]*)\)|(\$?[A-Z]+\$?\d+(?:\+\$?[A-Z]+\$?\d+)+)"
)
# Errors that say that a formula could not be computed, and not that its result is an error.
_FAILURES = {"#NAME?", "#ERROR!", "#N/IMPL!", "#REF!", "#CIRC!", "#CALC!", "#SPILL!", "#VALUE!"}


@dataclass
class Structure:
    """One sheet's marks, and its formula cells by what is stored as their value."""

    marks: Marks = field(default_factory=Marks)
    empty: set[Cell] = field(default_factory=set)
    zero: set[Cell] = field(default_factory=set)
    failed: set[Cell] = field(default_factory=set)
    errors: set[Cell] = field(default_factory=set)
    local: set[Cell] = field(default_factory=set)  # their values depend on where they are computed
    values: dict[Cell, str] = field(default_factory=dict)


def read_structure(path: Path) -> dict[str, Structure]:
    """The structure of each sheet, by name. Of the other formats, only the hidden rows are read.

    Programs that write formulas without computing them store nothing, or 0. Where that may be so,
    a formula whose value is 0 counts as `empty`.
    """
    if not zipfile.is_zipfile(path):
        return _old_excel(path)
    with zipfile.ZipFile(path) as archive:
        if _BOOK not in archive.namelist():
            if _BINARY_BOOK in archive.NameToInfo:
                return dict(_binary_sheets(archive))
            return _open_document(archive) if "content.xml" in archive.NameToInfo else {}
        book, parts = ElementTree.fromstring(archive.read(_BOOK)), _related(archive, _BOOK)
        sheets = {}
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            key = next((value for name, value in sheet.items() if name.endswith("}id")), "")
            sheets[sheet.get("name", "")] = _sheet(archive, parts[key][1])
    settings = book.find("{*}calcPr")
    is_stale = settings is not None and settings.get("fullCalcOnLoad") in ("1", "true")
    if is_stale or not any(len(sheet.values) > len(sheet.zero) for sheet in sheets.values()):
        for structure in sheets.values():
            structure.empty |= structure.zero
    return sheets


def _open_document(archive: zipfile.ZipFile) -> dict[str, Structure]:
    sheets: dict[str, Structure] = {}
    content = archive.read("content.xml")
    if not re.search(rb'visibility="(collapse|filter)"', content):
        return sheets
    for table in ElementTree.fromstring(content).iterfind(".//{*}table"):
        space, number = table.tag.removesuffix("table"), 1
        hidden = sheets.setdefault(table.get(f"{space}name", ""), Structure()).marks.hidden
        grouped = set(table.iterfind(".//{*}table-row-group/{*}table-row"))
        for row in table.iter(f"{space}table-row"):
            count = int(row.get(f"{space}number-rows-repeated", 1))
            state = row.get(f"{space}visibility", "visible")
            is_hidden = state == "filter" or (state == "collapse" and row not in grouped)
            if is_hidden and any(map(len, row)):
                hidden.update(range(number, number + min(count, 1 << 20)))
            number += count
    return sheets


def _old_excel(path: Path) -> dict[str, Structure]:
    try:
        book = xlrd.open_workbook(
            path, logfile=io.StringIO(), formatting_info=True, ignore_workbook_corruption=True
        )
    except Exception:  # it fails in many ways on files whose cells calamine can read
        return {}
    return {
        own.name: Structure(Marks(hidden={n + 1 for n, r in own.rowinfo_map.items() if r.hidden}))
        for own in book.sheets()
    }


def _binary_sheets(archive: zipfile.ZipFile) -> Iterator[tuple[str, Structure]]:
    parts = _related(archive, _BINARY_BOOK)
    for sheet in _records(archive.read(_BINARY_BOOK), _BINARY_SHEET):
        end = 12 + 2 * int.from_bytes(sheet[8:12], "little")
        key, name = sheet[12:end].decode("utf-16-le"), sheet[end + 4 :].decode("utf-16-le")
        rows = _records(archive.read(parts[key][1]), _BINARY_ROW) if key in parts else ()
        heads = (struct.unpack_from("<I7xB", row) for row in rows)
        hidden = {index + 1 for index, flags in heads if flags & _BINARY_HIDDEN}
        yield name, Structure(Marks(hidden=hidden))


def _records(data: bytes, wanted: int) -> Iterator[bytes]:
    """The records of one type in a part of an .xlsb file. Types and sizes have 7 bits a byte."""
    end = 0
    while head := _RECORD_HEAD.match(data, end):
        type_, size = (sum((b & 0x7F) << 7 * n for n, b in enumerate(p)) for p in head.groups())
        end = head.end() + size
        if type_ == wanted:
            yield data[head.end() : end]


def _related(archive: zipfile.ZipFile, part: str) -> dict[str, tuple[str, str]]:
    """The kind and the path of each part that this one refers to, by id."""
    folder, name = posixpath.split(part)
    if (listing := f"{folder}/_rels/{name}.rels") not in archive.NameToInfo:
        return {}
    return {
        link.attrib["Id"]: (
            posixpath.basename(link.attrib["Type"]),
            posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/"),
        )
        for link in ElementTree.fromstring(archive.read(listing))
    }


def _sheet(archive: zipfile.ZipFile, part: str) -> Structure:
    found, content = Structure(), archive.read(part)
    is_filtered = b"filterColumn" in content
    for kind, target in _related(archive, part).values():
        found.marks.is_pivot |= kind == "pivotTable"
        if kind == "table":
            table = ElementTree.fromstring(archive.read(target))
            is_filtered |= table.find(".//{*}filterColumn") is not None
            first, _, last = table.attrib["ref"].partition(":")
            if table.get("headerRowCount") != "0":
                found.marks.corners.add(_cell(first))
            if table.get("totalsRowCount", "0") != "0":
                found.marks.totals.add((_cell(last)[0], _cell(first)[1]))
    if not _HAS_STRUCTURE.search(content):
        return found
    shared: dict[str | None, tuple[bool, bool]] = {}
    for cell, element, formula in _formulas(archive, part, found.marks):
        if text := formula.text:
            shared[formula.get("si")] = _sums_own_column(text, cell), bool(_LOCAL.search(text))
        is_known = (text or formula.get("si")) and formula.get("si") in shared
        is_total, is_local = shared[formula.get("si")] if is_known else (False, True)
        value, kind = element.findtext("{*}v") or "", element.get("t", "n")
        is_empty = not value and kind not in ("str", "inlineStr")
        for cells, belongs in (
            (found.marks.totals, is_total),
            (found.local, is_local or kind in ("s", "d", "inlineStr")),
            (found.empty, is_empty),
            (found.zero, not is_empty and value in ("", "0", "0.0")),
            (found.errors, kind == "e"),
            (found.failed, kind == "e" and value in _FAILURES),
        ):
            if belongs:
                cells.add(cell)
        if not is_empty:
            found.values[cell] = value
    if not is_filtered:  # a folded outline hides only detail
        found.marks.hidden -= found.marks.levels.keys()
    return found


def _formulas(
    archive: zipfile.ZipFile, part: str, marks: Marks
) -> Iterator[tuple[Cell, ElementTree.Element, ElementTree.Element]]:
    """Yields each formula with its cell, and notes hidden rows and outline levels in `marks`."""
    number = 0
    with archive.open(part) as file:
        for _, row in ElementTree.iterparse(file):
            if row.tag.endswith("}row"):
                number, tag = int(row.get("r", number + 1)), row.tag.removesuffix("row") + "f"
                if level := int(row.get("outlineLevel", 0)):
                    marks.levels[number] = level
                if row.get("hidden") in ("1", "true"):
                    marks.hidden.add(number)
                for at, cell in enumerate(row):
                    if (formula := cell.find(tag)) is not None:
                        name = cell.get("r")
                        yield _cell(name) if name else (number, at), cell, formula
                row.clear()


def _cell(name: str) -> Cell:
    if not re.fullmatch(_REFERENCE, name):
        raise ValueError(f"{name[:20]} is not a cell")
    row, column = xl_cell_to_rowcol(name)
    return row + 1, column


def _sums_own_column(formula: str, cell: Cell) -> bool:
    """Whether the formula is only an aggregate of other rows of its own column."""
    found = _AGGREGATE.fullmatch(formula.upper().replace(" ", "").lstrip("=+"))
    names = re.split("[:,+]", found[found.lastindex or 0]) if found else []
    if len(names) < 2 or not all(re.fullmatch(_REFERENCE, name) for name in names):
        return False
    return all(row != cell[0] and column == cell[1] for row, column in map(_cell, names))
