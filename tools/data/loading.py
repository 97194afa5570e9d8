"""Reads files into the file engine, each with its own options."""

import filecmp
import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from scoregraph.core.base.errors import InputError
from scoregraph.tools.data import delimited, folders, named_rows, parts, records
from scoregraph.tools.data.columns import IrregularFile
from scoregraph.tools.data.files import FileEngine
from scoregraph.tools.data.folders import DELIMITED, WORKBOOKS
from scoregraph.tools.data.grid import Grid
from scoregraph.tools.data.profile import Doubt, ReadOptions, Table, names_file

LARGE_FILE = 2_000_000


def load_files(
    engine: FileEngine, sources: Sequence[str], options: ReadOptions, more: Sequence[Grid] = ()
) -> None:
    """Adds the tables of these files, folders and patterns, and those of `more`."""
    paths = list(dict.fromkeys(path for source in sources for path in folders.files_of(source)))
    for pattern in options.files:
        if not any(names_file(pattern, path) for path in paths):
            raise InputError(f"There are options for {pattern[:100]}, but no file of that name.")
    options, notes = named_rows.still_valid(options, paths)
    listed = [source for source in sources if folders.is_folder_or_pattern(source)]
    before, found = len(engine.profile.tables), _read_all(paths, options)
    for path in (path for path, grids in found.items() if not grids):
        if str(path) in sources or not any(found.values()):
            raise InputError(f"{path.name} is empty.")
        notes.append(f"{path.name} is empty.")
    grids = [*itertools.chain(*found.values()), *more]
    sheets = list({id(grid.sheet): grid.sheet for grid in grids if grid.sheet}.values())
    for grid in _tables(grids, options, listed):
        _add(engine, grid, options)
    for grid in _tables(list(_open_parquet(engine, paths)), options, listed):
        engine.add_parquet(grid)
    named_rows.check(options, sheets)
    tables = engine.profile.tables[before:]
    notes += [
        f"In {Path(source).name}, these were not read: {', '.join(names[:10])}."
        for source in listed
        if (names := folders.passed_over(source))
    ]
    for table in tables:
        table.notes += notes
    _doubt_other_formats(tables, paths, options)
    if len(paths) == 1 and not more:
        named_rows.shorten(tables, paths[0].name, len(sheets) > 1)


def _tables(grids: list[Grid], options: ReadOptions, listed: list[str]) -> Iterator[Grid]:
    """Combines the grids. `listed` are the folders and patterns, after which a table is named."""
    for grid in parts.combine(grids, options.combine):
        if listed and grid.parts and grid.name == parts.COMBINED:
            grid.name = parts.shared_name([part.name for part in grid.parts], listed[0])
        yield grid


def _open_parquet(engine: FileEngine, paths: list[Path]) -> Iterator[Grid]:
    own = [path for path in paths if path.suffix.lower() == ".parquet"]
    for path, label in zip(own, folders.file_labels(own), strict=True):
        grid = engine.open_parquet(path)
        grid.name = grid.file = label
        yield grid


def _read_all(paths: list[Path], options: ReadOptions) -> dict[Path, list[Grid]]:
    """Each file's tables. If the text files are large together, each is only sampled for now."""
    texts = [path for path in paths if path.suffix.lower() in DELIMITED]
    # A short file's totals are best found row by row, so it takes many of those to count as large.
    is_large = sum(path.stat().st_size for path in texts) >= LARGE_FILE * min(len(texts), 10)
    found: dict[Path, list[Grid]] = {}
    for path, label in zip(paths, folders.file_labels(paths), strict=True):
        if path.suffix.lower() != ".parquet":
            own = options.for_file(path)
            sample = is_large and path in texts and delimited.read_sample(path, own, len(texts))
            found[path] = [sample] if sample else _read(path, own)
            for grid in found[path]:
                grid.name, grid.file = label if grid.name == path.stem else grid.name, label
    for original, copy in _copies(list(found)) if options.combine is None else ():
        text = f"{copy.name} is an exact copy of {original.name}, and both were counted."
        for grid in found[copy]:
            grid.doubts.append(Doubt(text=text, unless=[parts.PART]))
    return found


def _read(path: Path, options: ReadOptions) -> list[Grid]:
    suffix = path.suffix.lower()
    if suffix in WORKBOOKS:
        from scoregraph.tools.data import workbook  # a question on a CSV need not load its parsers

        return workbook.read(path, options)
    if suffix in DELIMITED:
        return delimited.read(path, options)
    return (records.read_document if suffix == ".json" else records.read_lines)(path, options)


def _add(engine: FileEngine, grid: Grid, options: ReadOptions) -> None:
    """Has DuckDB read sampled files if they are regular throughout, or else reads each row."""
    pieces, doubts = grid.parts or [grid], [doubt for doubt in grid.doubts if doubt.unless]
    if not any(piece.sample_of for piece in pieces):
        engine.add_grid(grid)
        return
    if all(piece.sample_of for piece in pieces):
        with suppress(IrregularFile):
            engine.add_sampled(grid)
            return
    others: list[Grid] = []
    for at, piece in enumerate(pieces):
        if path := piece.sample_of:
            pieces[at], *more = delimited.read(path, options.for_file(path))
            pieces[at].name, pieces[at].file = piece.name, piece.file
            pieces[at].doubts += [doubt for doubt in piece.doubts if doubt.unless and grid.parts]
            others += more
    whole = parts.concatenate(pieces) if grid.parts else pieces[0]
    whole.name = grid.name
    whole.doubts += doubts
    for table in (whole, *others):
        engine.add_grid(table)


def _copies(paths: list[Path]) -> Iterator[tuple[Path, Path]]:
    """Yields each file that has the bytes of an earlier one, as a second download has."""
    seen: dict[tuple[int, bytes], Path] = {}
    for path in sorted(paths, key=lambda path: len(path.name)) if paths[1:] else ():
        with path.open("rb") as file:
            start = file.read(4000)
        first = seen.setdefault((path.stat().st_size, start), path)
        if first is not path and start.count(b"\n") > 1 and filecmp.cmp(first, path, False):
            yield first, path


def _doubt_other_formats(tables: list[Table], paths: list[Path], options: ReadOptions) -> None:
    """Parquet files are not joined to text, so a figure from one of the two is only a part."""
    if options.combine is False or len({path.suffix.lower() == ".parquet" for path in paths}) < 2:
        return
    headers = [{column.name for column in table.columns} - {parts.PART} for table in tables]
    for (table, own), (other, theirs) in itertools.permutations(
        zip(tables, headers, strict=True), 2
    ):
        if own == theirs:
            text = f"This is from {table.name} alone, and not {other.name}, which has its columns."
            table.doubts.append(Doubt(text=text, unless=[table.name]))
