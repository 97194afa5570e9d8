"""Computes a workbook's formulas, to supply missing values and to check the stored ones."""

import functools
import math
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from python_calamine import CalamineWorkbook

from scoregraph.tools.data.grid import UNCALCULATED, Cell
from scoregraph.tools.data.xlsx import Structure, read_structure

SECONDS = 60

# A process of its own can be stopped, however long or deep the formulas turn out to be.
_PROGRAM = """
import sys, ironcalc
for source, target in zip(sys.argv[1::2], sys.argv[2::2]):
    model = ironcalc.load_from_xlsx(source)
    model.evaluate()
    model.save_to_xlsx(target)
"""
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >][^<]*")
_GUARD = re.compile(rb"(?i)(?:_xlfn\.)?\bIF(?:ERROR|NA)\(|\b(IS(?:ERROR|ERR|NA)\()")


@dataclass
class Computed:
    """One sheet's `values` for the formulas with none stored, and the `flaws` of any others."""

    values: dict[Cell, object] = field(default_factory=dict)
    flaws: dict[Cell, str] = field(default_factory=dict)
    is_checked: bool = True


def compute(path: Path) -> dict[str, Computed]:
    """What computing gives, by sheet. A value that stays unknown is UNCALCULATED."""
    status = path.stat()
    return _compute(path.absolute(), (status.st_size, status.st_mtime_ns, SECONDS))


@functools.lru_cache(maxsize=4)  # a file is read again for each doubt
def _compute(path: Path, _version: object) -> dict[str, Computed]:
    sheets = {name: s for name, s in read_structure(path).items() if s.empty or s.values}
    found = {name: Computed(dict.fromkeys(s.empty, UNCALCULATED)) for name, s in sheets.items()}
    with tempfile.TemporaryDirectory(prefix="scoregraph-") as folder:
        computed, bare, exposed = (Path(folder, f"{name}.xlsx") for name in "abc")
        files = [path, computed, *([bare, exposed] if _unguard(path, bare) else [])]
        try:
            subprocess.run(
                [sys.executable, "-P", "-c", _PROGRAM, *map(str, files)],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=SECONDS,
                check=True,
            )
        except subprocess.SubprocessError:
            return {name: Computed(own.values, is_checked=False) for name, own in found.items()}
        results = read_structure(computed)
        unguarded = read_structure(exposed) if exposed.exists() else results
        with CalamineWorkbook.from_path(computed) as book:
            for name in found.keys() & results.keys() & unguarded.keys():
                found[name].flaws = dict(_flaws(sheets[name], results[name], unguarded[name]))
                sheet, values = book.get_sheet_by_name(name), found[name].values
                rows, (top, left) = sheet.to_python() if values else [], sheet.start or (0, 0)
                for number, at in values.keys() - results[name].failed:
                    if 0 <= number - 1 - top < sheet.height and 0 <= at - left < sheet.width:
                        values[number, at] = rows[number - 1 - top][at - left]
    return found


def _unguard(path: Path, copy: Path) -> bool:
    """Copies the workbook so that IFERROR and its like let errors through, if it has any."""

    def bare(formula: re.Match[bytes]) -> bytes:
        return _GUARD.sub(lambda found: b"0*" + found[1] if found[1] else b"CHOOSE(1,", formula[0])

    has_guards = False
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w") as target:
        for name in dict.fromkeys(source.namelist()):
            content = source.read(name)
            changed = _FORMULA.sub(bare, content) if "worksheets/" in name else content
            has_guards |= changed != content
            target.writestr(name, changed)
    return has_guards


def _flaws(stored: Structure, computed: Structure, bare: Structure) -> Iterator[tuple[Cell, str]]:
    """Yields the cells that hide an error, or whose stored value is not what they give now."""
    for cell in (stored.values.keys() | stored.empty) - stored.errors - computed.errors:
        now = computed.values.get(cell, "")
        own = now if cell in stored.empty else stored.values[cell]
        # An error with another stored value means only that the formula can't be computed here.
        if cell in bare.errors and _is_same(own, now):
            yield cell, f"hides a formula's error: {_shown(own)} stands for {bare.values[cell]}"
        elif cell not in bare.errors and cell not in stored.local and not _is_same(own, now):
            yield (
                cell,
                f"is out of date: it holds {_shown(own)}, but its formula gives {_shown(now)}",
            )


def _is_same(one: str, other: str) -> bool:
    try:
        return math.isclose(float(one), float(other), rel_tol=1e-7, abs_tol=1e-9)
    except ValueError:
        return one == other


def _shown(value: str) -> str:
    try:
        return f"{float(value):,.12g}"
    except ValueError:
        return repr(value[:40]) if value else "a blank"
