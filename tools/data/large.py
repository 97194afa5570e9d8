"""Has DuckDB itself read large text files, in one pass, and checks every row against a sample.

The sample only proposes how to read them. Any row that it doesn't explain raises IrregularFile,
and the files are then read row by row, as small ones are.
"""

from collections.abc import Iterator
from typing import Any

import duckdb

from scoregraph.tools.data import long_totals
from scoregraph.tools.data.body import is_plain
from scoregraph.tools.data.columns import COLLATION, IrregularFile, exact_type
from scoregraph.tools.data.grid import Grid, as_lines, cell_type
from scoregraph.tools.data.profile import Column, fold, literal, quoted
from scoregraph.tools.data.row_shapes import wording_sql
from scoregraph.tools.data.staging import select

_MAX_CATEGORIES = 250
_MAX_SUSPECTS = 5000
_MAX_COPIED_ROWS = 500_000
_NEIGHBOURS = 150_000  # rows that are looked at again, around all the suspects together


class LargeTable:
    """The table `raw` holds the sample. `sql` parses each cell, unless `types` has its own type."""

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        grid: Grid,
        columns: list[tuple[Column, str]],
        types: dict[str, str],
    ) -> None:
        self._connection, self._grid, self._columns = connection, grid, columns
        self._cells = {f"c{at}": column for at, (column, _) in enumerate(columns)}
        self._types, self._stored, self.in_order = types, "", False

    def load(self, name: str, files: list[str]) -> str:
        """Makes a table or a view of that name. `files` has each part's path and delimiter, as SQL.

        Returns the same rows with their categories as enums, which are much faster to count.
        """
        self._stored = quoted(f"rows of {name}")
        try:
            categories = dict(self._categories())
            try:
                self._fill(files, self._types | categories)
            except duckdb.Error:
                self._fill(files, categories := {})
            exact = self._exact_types()
            self._check(categories)
        except (duckdb.Error, IrregularFile):
            self._connection.execute(f"DROP TABLE IF EXISTS {self._stored}")
            raise IrregularFile from None
        shown, counted = [], []
        for cell, column in self._cells.items():
            sql = own = quoted(column.name)
            if column.kind == "text":
                sql = f"CAST({own} AS VARCHAR) {COLLATION}"
            counted.append((column, own if cell in categories else sql))
            shown.append((column, f"CAST({own} AS {exact[own]})" if own in exact else sql))
        # Only a table has a rowid, but a view needs no second copy.
        ((rows,),) = self._fetch(f"SELECT count(*) FROM {self._stored}")
        self.in_order = rows <= _MAX_COPIED_ROWS
        made = f"{'TABLE' if self.in_order else 'VIEW'} {quoted(name)}"
        self._connection.execute(f"CREATE {made} AS {select(shown)} FROM {self._stored}")
        return f"({select(counted)} FROM {self._stored})"

    def _exact_types(self) -> dict[str, str]:
        """The type that a small file would give each column of floats, if that loses no digit."""
        types = {}
        for own in (quoted(c.name) for c in self._cells.values() if c.kind == "number"):
            fits = [f"WHEN {own} = round({own} * 1e{n}) / 1e{n} THEN {n}" for n in (2, 4, 6)]
            ((largest, scale),) = self._fetch(
                f"""SELECT coalesce(max(abs({own})), 0)::DOUBLE,
                           max(CASE WHEN {own} IS NULL OR {own} = trunc({own}) THEN 0
                               {" ".join(fits)} ELSE 99 END)
                    FROM {self._stored}"""
            )
            if scale is None or not largest < 9e15:  # inf, nan, or an id that has lost digits
                raise IrregularFile
            if (whole := len(str(int(largest)))) + scale <= 15 or not scale:
                types[own] = exact_type(whole, scale)
        return types

    def _categories(self) -> Iterator[tuple[str, str]]:
        """Enums for the text columns whose values the sample seems to have in full.

        They take a byte a row, and DuckDB refuses any other value, so they need no more checks.
        """
        for cell in (cell for cell, column in self._cells.items() if column.kind == "text"):
            seen = self._fetch(
                f"SELECT {cell}, count(*) FROM raw WHERE {cell} IS NOT NULL GROUP BY 1 "
                f"LIMIT {_MAX_CATEGORIES}"
            )
            common = {fold(value) for value, count in seen if count > 2 and ":" not in value}
            if 0 < len(common) == len(seen) < _MAX_CATEGORIES:
                yield cell, f"ENUM({', '.join(literal(value) for value, _ in seen)})"

    def _fill(self, files: list[str], types: dict[str, str]) -> None:
        parsed = [
            (column, cell if cell in types else sql.removesuffix(COLLATION))
            for cell, (column, sql) in zip(self._cells, self._columns, strict=True)
        ]
        make = f"CREATE OR REPLACE TABLE {self._stored} AS"
        for part, file in zip(self._grid.parts or [self._grid], files, strict=True):
            cells, named = list(self._cells)[: len(part.labels)], ""
            for cell in list(self._cells)[len(cells) : len(cells) + 1]:
                named = f", CAST({literal(part.name)} AS {types.get(cell, 'VARCHAR')}) AS {cell}"
            listed = ", ".join(f"'{cell}': {literal(types.get(cell, 'VARCHAR'))}" for cell in cells)
            self._connection.execute(
                f"{make} {select(parsed)} FROM (SELECT *{named} FROM read_csv({file}, "
                f"auto_detect = false, header = false, skip = {part.header_line}, quote = '\"', "
                f"escape = '\"', dateformat = '%Y-%m-%d', columns = {{{listed}}}))"
            )
            make = f"INSERT INTO {self._stored}"

    def _check(self, categories: dict[str, str]) -> None:
        columns = list(self._cells.values())
        sampled = self._fetch("SELECT count(*), count(COLUMNS('^c')) FROM raw")[0]
        whole = self._fetch(f"SELECT count(*), count(COLUMNS(*)) FROM {self._stored}")[0]
        usual, suspect = ["count(*) > 0"], ["false"]
        for (cell, column), seen, filled in zip(
            self._cells.items(), sampled[1:], whole[1:], strict=True
        ):
            own = quoted(column.name)
            if column.kind == "date":
                usual.append(f"year(min({own})) > 1500 AND year(max({own})) <= 9999")
            elif column.kind == "text" and filled and not seen:
                self._require_text(own)
            if column.kind == "text" and cell not in categories:
                known = f"SELECT {cell} FROM raw WHERE {wording_sql(cell)}"
                suspect.append(f"({wording_sql(own)} AND {own} NOT IN ({known}))")
                suspect.append(f"{own} = {literal(column.label)}")
            if seen == sampled[0] and filled < whole[0]:
                suspect.append(f"{own} IS NULL")
        if max(whole[1:]) < whole[0]:
            suspect.append(" AND ".join(f"{quoted(column.name)} IS NULL" for column in columns))
        if not self._fetch(f"SELECT {' AND '.join(usual)} FROM {self._stored}")[0][0]:
            raise IrregularFile
        self._check_rows(" OR ".join(suspect))
        read = [(column, quoted(column.name)) for column in columns]
        if long_totals.find(self._connection, self._stored, read, "rowid"):
            raise IrregularFile

    def _require_text(self, column: str) -> None:
        """A column that is empty in the sample was taken for text."""
        found = self._fetch(f"SELECT {column} FROM {self._stored} WHERE {column} <> '' LIMIT 999")
        if 2 * sum(bool(cell_type(cell)) for (cell,) in found) > len(found):
            raise IrregularFile

    def _check_rows(self, suspect: str) -> None:
        """Reads the rows with unusual words or gaps, among their neighbours, as a small file's."""
        found = self._fetch(
            f"SELECT rowid FROM {self._stored} WHERE {suspect} LIMIT {_MAX_SUSPECTS}"
        )
        if not found:
            return
        if len(found) == _MAX_SUSPECTS:
            raise IrregularFile
        reach = min(_NEIGHBOURS // len(found) // 2, 500)
        near = (
            f"SELECT unnest(range(place - {reach}, place + {reach} + 1)) "
            f"FROM unnest({[place for (place,) in found]}) AS suspects (place)"
        )
        rows = self._fetch(f"SELECT * FROM {self._stored} WHERE rowid IN ({near}) ORDER BY rowid")
        if not is_plain([column.label for column in self._cells.values()], list(as_lines(rows))):
            raise IrregularFile

    def _fetch(self, sql: str) -> list[Any]:
        return self._connection.execute(sql).fetchall()
