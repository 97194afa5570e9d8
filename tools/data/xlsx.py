"""Reads what calamine leaves out of an .xlsx file: formulas, hidden rows, outlines and tables."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from scoregraph.tools.data.grid import Cell, Marks

_BOOK = "xl/workbook.xml"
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
    """The structure of each sheet, by name. Of an .ods file, only the hidden rows are read.

    Programs that write formulas without computing them store nothing, or 0. Where that may be so,
    a formula whose value is 0 counts as `empty`.
    """
    if not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        if _BOOK not in archive.namelist():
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
    found = Structure()
    for kind, target in _related(archive, part).values():
        found.marks.is_pivot |= kind == "pivotTable"
        if kind == "table":
            table = ElementTree.fromstring(archive.read(target))
            first, _, last = table.attrib["ref"].partition(":")
            if table.get("headerRowCount") != "0":
                found.marks.corners.add(_cell(first))
            if table.get("totalsRowCount", "0") != "0":
                found.marks.totals.add((_cell(last)[0], _cell(first)[1]))
    if not _HAS_STRUCTURE.search(archive.read(part)):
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
                elif row.get("hidden") in ("1", "true"):  # a folded outline hides only detail
                    marks.hidden.add(number)
                for at, cell in enumerate(row):
                    if (formula := cell.find(tag)) is not None:
                        name = cell.get("r")
                        yield _cell(name) if name else (number, at), cell, formula
                row.clear()


def _cell(name: str) -> Cell:
    if not (found := re.fullmatch(_REFERENCE, name)):
        raise ValueError(f"{name[:20]} is not a cell")
    column = 0
    for letter in found[1]:
        column = column * 26 + ord(letter) - ord("A") + 1
    return int(found[2]), column - 1


def _sums_own_column(formula: str, cell: Cell) -> bool:
    """Whether the formula is only an aggregate of other rows of its own column."""
    found = _AGGREGATE.fullmatch(formula.upper().replace(" ", "").lstrip("=+"))
    names = re.split("[:,+]", found[found.lastindex or 0]) if found else []
    if len(names) < 2 or not all(re.fullmatch(_REFERENCE, name) for name in names):
        return False
    return all(row != cell[0] and column == cell[1] for row, column in map(_cell, names))
