"""Reads CSV and TSV files."""

import csv
import io
import itertools
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from scoregraph.core.base.errors import InputError
from scoregraph.tools.data.grid import Grid, Line, Sheet
from scoregraph.tools.data.layout import find_tables
from scoregraph.tools.data.profile import ReadOptions

MAX_LINE_LENGTH = 2_000_000
_SAMPLE_CHUNKS = 8
_SAMPLE_BYTES = 6000
_FENCE = re.compile(r" *(`{3,}|~{3,}) *\w{0,10}\s*")  # around text that is pasted from Markdown
_RULE = re.compile(r"\|?:?-{2,}:? *(\|:?-{2,}:? *)+\|?")  # below a Markdown table's header
csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding or "utf-8-sig", newline="") as file:
            yield file
    except UnicodeError:
        raise InputError(
            f"{path.name} is not {encoding or 'UTF-8'} text. Pass its encoding, such as --encoding "
            "cp1252 (Western Windows), --encoding gb18030 (Chinese) or --encoding utf-16. For this "
            f"file alone, put its name first, as in {shlex.quote(f'{path.name}:cp1252')}."
        ) from None


def text_lines(path: Path, encoding: str | None) -> Iterator[str]:
    with open_text(path, encoding) as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH), ""), 1):
            if len(line) == MAX_LINE_LENGTH:
                raise InputError(
                    f"Line {number} of {path.name} is over {MAX_LINE_LENGTH:,} characters."
                )
            if number == 1 and "\0" in line:
                raise InputError(
                    f"{path.name} is not plain text. If UTF-16, pass --encoding utf-16."
                )
            yield line.lstrip("\ufeff").rstrip("\x1a")


def delimiter_of(path: Path, options: ReadOptions) -> str:
    """Detects the delimiter: the one that gives the most rows the same number of cells."""
    head = list(itertools.islice(text_lines(path, options.encoding), 200))
    head = [line for line in head if not _FENCE.fullmatch(line)]
    if options.delimiter or not head:
        return options.delimiter or ","
    if head[0].lower().startswith("sep=") and len(head[0].rstrip("\r\n")) == 5:
        return head[0][4]

    def regularity(delimiter: str) -> float:
        try:
            rows = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
            widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
        except csv.Error:
            return 0
        rows_split = sum(count for width, count in widths.items() if width > 1)
        alike = max((count for width, count in widths.items() if width > 1), default=0)
        return alike / widths.total() if rows_split > 0.3 * widths.total() else 0

    best = max("\t;|,", key=regularity)
    return best if regularity(best) else ","


def read(path: Path, options: ReadOptions) -> list[Grid]:
    return _grids(path, options, text_lines(path, options.encoding))


def read_sample(path: Path, options: ReadOptions, files: int) -> Grid | None:
    """Reads the file's start, its end, and chunks between them, or fewer if there are many `files`.

    Returns None unless they are one plain table that DuckDB could read by itself.
    """
    if options.encoding not in (None, "utf-8") or options.keep_rows or options.skip_rows:
        return None
    size, lines, count = path.stat().st_size, list[bytes](), max(_SAMPLE_CHUNKS // files, 1)
    with path.open("rb") as file:
        for index in range(count + 1):
            if (start := (size - _SAMPLE_BYTES) * index // count) > file.tell():
                file.seek(start)
                file.readline(MAX_LINE_LENGTH)
            least = len(lines) + (10 if index else 100 + (options.header_row or 0))
            while (file.tell() < max(start, 0) + _SAMPLE_BYTES or len(lines) < least) and (
                line := file.readline(MAX_LINE_LENGTH)
            ):
                if len(line) == MAX_LINE_LENGTH:
                    return None
                lines.append(line)
    if sum(map(len, lines)) > max(size / 4, 100 * _SAMPLE_BYTES):  # so wide that it saves nothing
        return None
    try:
        text = io.StringIO(b"".join(lines).decode("utf-8-sig"), newline="")
        (grid,) = _grids(path, options, text)
        # As a list, the sample would be taken for the whole table.
        grid.rows, grid.sample_of = iter(list(grid.rows)), path
    except (InputError, ValueError):
        return None
    return grid if grid.is_plain and not grid.doubts else None


def _grids(path: Path, options: ReadOptions, lines: Iterable[str]) -> list[Grid]:
    delimiter = delimiter_of(path, options)
    sheet = Sheet(path.stem, (path.name,), options, semicolons=delimiter == ";")
    return find_tables(sheet, _rows(path, lines, delimiter))


def _rows(path: Path, lines: Iterable[str], delimiter: str) -> Iterator[Line]:
    ended = False

    def tracked_lines() -> Iterator[str]:
        nonlocal ended
        yield from lines
        ended = True

    reader = csv.reader(tracked_lines(), delimiter=delimiter, skipinitialspace=True)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            if ended:  # the reader ran off the end, looking for a closing quote
                raise InputError(f"Row {number} of {path.name} opens a quote and never closes it.")
            is_fence = cells and _FENCE.fullmatch(cells[0]) and not any(cells[1:])
            if not (is_fence or (delimiter == "|" and _RULE.fullmatch("|".join(cells)))):
                yield number, cells
    except csv.Error as error:
        raise InputError(f"Row {number + 1} of {path.name} can't be read: {error}.") from None
