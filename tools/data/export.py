"""Writes rows as CSV or Excel, with their types, and so that text is never taken for a formula."""

import csv
import datetime
import itertools
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scoregraph.core.base.errors import InputError, describe
from scoregraph.tools.data.engine import QueryError, to_json_value
from scoregraph.tools.data.folders import would_hold

if TYPE_CHECKING:
    from scoregraph.tools.data.dataset import Dataset

Row = Sequence[Any]

_EXCEL_MAX_ROWS, _EXCEL_MAX_CELL_LENGTH, _EXCEL_DIGITS = 1_048_576, 32_767, 15
_STYLED_ROWS = 10_000  # those that a column's width and format are chosen by
_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?", re.ASCII)
# With no letters, there is no function to call and no cell to read.
_HARMLESS = re.compile(r" *[-+][\d ().,/%-]*", re.ASCII)
_UNIT_FORMATS = {"$": '"$"{}', "£": '"£"{}', "¥": '"¥"{}', "€": '{} "€"', "%": '{}"%"'}


def check_target(path: Path, endings: Sequence[str], sources: Sequence[str] = ()) -> None:
    """Raises InputError unless `path` has one of `endings`, is in a folder, and is no source."""
    if path.suffix.lower() not in endings:
        raise InputError(f"{path.name} must end in {' or '.join(endings)}.")
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"{path} can't be written: it must be a file in a folder that exists.")
    if path.exists() and any(Path(s).exists() and path.samefile(s) for s in sources):
        raise InputError(f"{path} is one of the sources. Choose another name.")
    if source := next((source for source in sources if would_hold(source, path)), None):
        raise InputError(f"{path} would be read as part of {source}. Choose another folder.")


def write_answer(path: Path, output: Mapping[str, Any], reopen: Callable[[], "Dataset"]) -> None:
    """Writes all the rows of an analyst's answer. The query runs again only if it has to."""
    columns, units, rows = output["columns"], output.get("units") or (), output["rows"]
    if output["truncated"]:
        reopen().read(output["sql"], lambda _, whole: write_rows(path, columns, whole, units))
        return
    # An answer holds its decimals as floats, which keep only 15 digits for certain.
    exact = {c: Decimal(repr(c)) for row in rows for c in row if isinstance(c, float)}
    if any(float(f"{number:.15g}") != number for number in exact):
        with suppress(InputError, QueryError):  # the data is no longer at hand
            exact |= reopen().read(
                output["sql"],
                lambda _, again: {float(c): c for r in again for c in r if isinstance(c, Decimal)},
            )
    cells = ([exact[c] if isinstance(c, float) else c for c in row] for row in rows)
    write_rows(path, columns, cells, units)


def write_rows(
    path: Path, columns: Sequence[str], rows: Iterable[Row], units: Sequence[str] = ()
) -> None:
    """Writes the rows atomically: an existing file is replaced only by a complete one.

    A unit of "fraction" makes a column a percentage.
    """
    cells = (list(map(_exact, row)) for row in rows)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            temporary = Path(folder, path.name)
            if path.suffix.lower() == ".xlsx":
                _write_excel(temporary, columns, cells, units)
            else:
                _write_csv(temporary, columns, cells)
            temporary.replace(path)
    except OSError as error:
        raise InputError(f"{path} can't be written. {describe(error)}") from None


def _exact(cell: Any) -> Any:
    """The cell as text, a truth value, a Decimal or None."""
    if isinstance(cell, Decimal):
        return cell if cell.is_finite() else None
    value = to_json_value(cell)
    return Decimal(repr(value)) if type(value) in (int, float) else value


def _write_csv(path: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    # The byte-order mark makes Excel read the file as UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(map(_as_text, row) for row in itertools.chain([columns], rows))


def _as_text(cell: Any) -> Any:
    """Escapes text that starts like a formula, which a spreadsheet would otherwise run."""
    if not isinstance(cell, str):
        return f"{cell:f}" if isinstance(cell, Decimal) else cell
    is_formula = cell.lstrip(" ").startswith(tuple("=+-@\t\r\n")) and not _HARMLESS.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def _write_excel(
    path: Path, columns: Sequence[str], rows: Iterator[list[Any]], units: Sequence[str]
) -> None:
    import xlsxwriter

    head = list(itertools.islice(rows, _STYLED_ROWS))
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet, bold, dated = book.add_worksheet(), book.add_format({"bold": True}), set()
        for at, (name, unit) in enumerate(
            zip(columns, [*units, *[""] * len(columns)], strict=False)
        ):
            cells = [row[at] for row in head if row[at] is not None]
            form = _format(cells, unit)
            dated |= {at} if form.startswith("yyyy") else set()
            width = min(max(len(str(cell)) for cell in (name, *cells)) + 6, 60)
            sheet.set_column(at, at, width, book.add_format({"num_format": form}))
            sheet.write_string(0, at, name, bold)
        sheet.freeze_panes(1, 0)
        for number, row in enumerate(itertools.chain(head, rows), 1):
            if number == _EXCEL_MAX_ROWS or any(len(str(c)) > _EXCEL_MAX_CELL_LENGTH for c in row):
                raise InputError(
                    "The result has more rows or longer text than Excel takes. Use .csv."
                )
            for at, cell in enumerate(row):
                value = (at in dated and _date(cell)) or _for_excel(cell)
                (sheet.write_string if isinstance(value, str) else sheet.write)(number, at, value)


def _for_excel(cell: Any) -> Any:
    """Excel keeps 15 digits. An id or an amount with more is text, but a quotient is rounded."""
    if not isinstance(cell, Decimal):
        return cell
    whole, _, decimals = f"{abs(cell):f}".partition(".")
    is_long = len(whole) + min(len(decimals.rstrip("0")), 2) > _EXCEL_DIGITS
    return f"{cell:f}" if is_long else float(cell)


def _date(cell: Any) -> datetime.datetime | None:
    """Excel has no time zones, and no dates before March 1900 that all programs agree on."""
    if isinstance(cell, str) and _DATE.fullmatch(cell) and cell >= "1900-03":
        with suppress(ValueError):
            return datetime.datetime.fromisoformat(cell)
    return None


def _format(cells: list[Any], unit: str) -> str:
    """A column's number format."""
    if cells and all(isinstance(cell, str) and _DATE.fullmatch(cell) for cell in cells):
        return "yyyy-mm-dd" + " hh:mm:ss" * any(len(cell) > 10 for cell in cells)
    numbers = [cell for cell in cells if isinstance(cell, Decimal)]
    if unit == "fraction" or not numbers:
        return "0.0%" if numbers else "General"
    places = max(len(f"{number:f}".partition(".")[2]) for number in numbers)
    places = 2 if places == 1 and unit != "%" else places
    if places > 6:
        return _UNIT_FORMATS.get(unit, "{}").format("#,##0.00") if unit else "General"
    digits = f"#,##0.{'0' * places}" if places else "#,##0" if unit else "0"
    return _UNIT_FORMATS.get(unit, "{}").format(digits)
