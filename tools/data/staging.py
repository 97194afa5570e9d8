"""Puts a grid's text into DuckDB, as the table `raw`, and works out how to read each column."""

import csv
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import duckdb

from scoregraph.tools.data import long_totals
from scoregraph.tools.data.body import MAX_LISTED, STRETCH_CELLS, row_doubt
from scoregraph.tools.data.columns import COLLATION, ColumnReader, IrregularFile
from scoregraph.tools.data.delimited import MAX_LINE_LENGTH
from scoregraph.tools.data.grid import LOOKALIKES, Grid, Line, and_more, excerpt
from scoregraph.tools.data.parts import PART, name_parts
from scoregraph.tools.data.patterns import TOTAL
from scoregraph.tools.data.profile import Column, Doubt, LeftOut, ReadOptions, literal, quoted
from scoregraph.tools.data.totals import LIKELY, MAX_NESTED_ROWS, SURE

Columns = list[tuple[Column, str]]  # each with the SQL that parses it


def select(columns: Columns) -> str:
    return "SELECT " + ", ".join(f"{sql} AS {quoted(column.name)}" for column, sql in columns)


class Staged:
    """A grid in `raw`. For a sample, `types` has the cells that DuckDB can parse by itself."""

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        grid: Grid,
        folder: Path,
        options: ReadOptions,
        sampled: bool,
    ) -> None:
        self._connection, self._grid, self._sampled = connection, grid, sampled
        self._options = options
        self.doubts: list[Doubt] = []
        self.types: dict[str, str] = {}
        self._stage(folder / "staged.csv")
        styles = defaultdict(list)
        for part in grid.parts or [grid]:
            own = part.sheet.options if part.sheet else options
            styles[own.dates, own.decimal, part.semicolons].append(part)
        groups = [group for group in styles.values() if any(part.places for part in group)]
        if groups[1:] and sampled:
            raise IrregularFile
        found = [self._read(group, bool(groups[1:])) for group in groups or [grid.parts or [grid]]]
        columns = [self._merged(at, found) for at in range(len(grid.labels))]
        if grid.parts:
            end = len(columns) - (grid.labels[-1] != PART)
            name_parts([column for column, _ in columns[:end]], grid.part_names)
        empty = set.intersection(*(empty for _, empty, _ in found))
        self.columns: Columns = [
            (column, sql)
            for (column, sql), label in zip(columns, grid.labels, strict=True)
            if label or column.name not in empty
        ]
        for column, _ in self.columns:
            if column.kind == "number" and not column.unit:
                column.unit = grid.units.get(column.label, "").strip("-") or None

    def drop_totals(self) -> None:
        """Leaves out the totals of a long table that were not found as it was read."""
        grid, width = self._grid, len(self._grid.labels)
        for part in grid.parts or [grid]:
            size = len(part.places)
            if not (sheet := part.sheet) or size < min(STRETCH_CELLS // width, MAX_NESTED_ROWS):
                continue
            found = long_totals.find(
                self._connection, f"raw WHERE {_within([part])}", self.columns, "line"
            )
            lines: dict[float, dict[int, Line]] = defaultdict(dict)
            for place, number, *cells in self._where_in("SELECT rowid, *", list(found)).fetchall():
                if number not in sheet.kept:
                    lines[found[place]][place] = number, [cell or "" for cell in cells]
            for evidence, own in lines.items():
                listed, is_out = (
                    [own[place] for place in sorted(own)[:MAX_LISTED]],
                    evidence >= LIKELY,
                )
                if evidence < SURE:
                    grid.doubts.append(row_doubt(sheet, listed, TOTAL, is_out))
                if is_out:
                    self._where_in("DELETE", list(own))
                    grid.left_out += [
                        LeftOut(row=sheet.rows([line[0]]), text=excerpt(line), reason=TOTAL)
                        for line in listed
                    ]
                    grid.notes.append(
                        f"In {sheet.source}, row {listed[0][0]} ({excerpt(listed[0])}) is a total, "
                        f"and was left out{and_more(len(own))}."
                    )

    def _where_in(self, verb: str, places: list[int]) -> duckdb.DuckDBPyConnection:
        listed = f"SELECT unnest(string_split('{','.join(map(str, [-1, *places]))}', ','))::BIGINT"
        return self._connection.execute(f"{verb} FROM raw WHERE rowid IN ({listed})")

    def _stage(self, staged: Path) -> None:
        grid = self._grid
        with staged.open("w", encoding="utf-8", errors="replace", newline="") as file:

            def write(line: str) -> None:  # look-alike characters would split one value into two
                is_plain = line.isascii() and "\0" not in line
                file.write(line if is_plain else line.translate(LOOKALIKES))

            csv.writer(SimpleNamespace(write=write)).writerows([n, *row] for n, row in grid.rows)
        cells = ", ".join(f"'c{index}': 'VARCHAR'" for index in range(len(grid.labels)))
        ((size,),) = self._connection.execute(
            f"CREATE OR REPLACE TABLE raw AS FROM read_csv({literal(str(staged))}, "
            "auto_detect = false, header = false, quote = '\"', escape = '\"', "
            f"new_line = '\\r\\n', columns = {{'line': 'BIGINT', {cells}}}, "
            f"max_line_size = {4 * MAX_LINE_LENGTH}, buffer_size = 16000000)"
        ).fetchall()
        staged.unlink()
        grid.places = range(size)

    def _read(self, parts: list[Grid], is_apart: bool) -> tuple[Columns, set[str], str]:
        """Reads the parts that write dates and numbers alike. Also returns their rows, as SQL."""
        first = parts[0]
        reader = ColumnReader(
            self._connection,
            ", ".join(part.source for part in parts[:12]) if is_apart else self._grid.source,
            first.sheet.options if first.sheet else self._options,
            semicolons=first.semicolons,
            sampled=self._sampled,
            table=f"(FROM raw WHERE {_within(parts)})" if is_apart else "raw",
        )
        columns = reader.read(self._grid.labels)
        for way in (way for doubt in reader.doubts for way in doubt.alternatives if is_apart):
            if way.options.keys() <= {"dates", "decimal"}:
                way.options = {"files": {p.sheet.address[0]: way.options for p in parts if p.sheet}}
        self.doubts += reader.doubts
        self.types = reader.types
        return columns, reader.empty, _within(parts)

    def _merged(self, at: int, found: list[tuple[Columns, set[str], str]]) -> tuple[Column, str]:
        """One column, whose parts are each parsed in their own way."""
        ways = [(*own[at], rows) for own, empty, rows in found if own[at][0].name not in empty]
        if len(ways) < 2:
            return ways[0][:2] if ways else found[0][0][at]
        column, columns = ways[0][0], [column for column, _, _ in ways]
        units = sorted({own.unit for own in columns if own.unit})
        column.notes = list(dict.fromkeys(note for own in columns for note in own.notes))
        column.doubt = next(filter(None, (own.doubt for own in columns)), None)
        if len({own.kind for own in columns}) > 1 or units[1:]:
            what = ", ".join(units if units[1:] else sorted({own.kind for own in columns}))
            column.kind, column.unit = "text", None
            column.doubt = f"{column.label} differs between the files ({what}), so it is text."
        if column.kind == "text":
            return column, f"c{at} {COLLATION}"
        return column, f"CASE {' '.join(f'WHEN {rows} THEN {sql}' for _, sql, rows in ways)} END"


def _within(parts: list[Grid]) -> str:
    spans = (f"rowid BETWEEN {part.places.start} AND {part.places.stop - 1}" for part in parts)
    return f"({' OR '.join(spans)})"
