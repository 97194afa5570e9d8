"""Reads Parquet files, and so DataFrames, in place, and their columns as those of a CSV file.

Their types are kept. But dates and amounts are often held as text there, as `read_csv` leaves them.
"""

import base64
import re
import zoneinfo
from collections import defaultdict
from pathlib import Path

import duckdb

from scoregraph.tools.data import long_totals
from scoregraph.tools.data.body import STRETCH_CELLS
from scoregraph.tools.data.columns import COLLATION, ColumnReader
from scoregraph.tools.data.database import SECONDS_SINCE_1970
from scoregraph.tools.data.dates import date_format
from scoregraph.tools.data.figures import Figures
from scoregraph.tools.data.grid import BLANKS, Grid, and_more, as_lines, excerpt
from scoregraph.tools.data.numbers import read_number
from scoregraph.tools.data.parts import PART, name_parts
from scoregraph.tools.data.profile import (
    Column,
    Doubt,
    Kind,
    ReadOptions,
    Table,
    identifiers,
    literal,
    quoted,
)
from scoregraph.tools.data.profiling import TIME_LABEL, is_unix_time
from scoregraph.tools.data.staging import Columns, select
from scoregraph.tools.data.totals import LIKELY, computed_rows

_CODE_LABEL = re.compile(r"(?i)((^|[_ ])(id|no|key|ref)|(?-i:Id)|code|zip|sku|phone|number)$")
_MAX_SEARCHED_ROWS = 1_000_000


class ParquetFile:
    """`grid` has the file's labels and no rows. `link` is its path, as SQL."""

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, path: Path, link: str, options: ReadOptions
    ) -> None:
        self._connection, self._link, self._options = connection, link, options
        self.reader = f"read_parquet({link})"
        described = connection.execute(f"DESCRIBE FROM {self.reader}").fetchall()
        self.grid = Grid(path.stem, path.name, [row[0] for row in described], [])
        self.columns: Columns = []
        for name, (label, type_, *_) in zip(identifiers(self.grid.labels), described, strict=True):
            column = Column(name=name, label=label, kind=kind_of(type_))
            self.columns.append((column, self._sql(column, type_)))

    def has_values(self, column: Column) -> bool:
        filled = f"FROM {self.reader} WHERE {quoted(column.label)} IS NOT NULL LIMIT 1"
        return bool(self._connection.execute(f"SELECT 1 {filled}").fetchall())

    def _sql(self, column: Column, type_: str) -> str:
        """Returns the SQL that reads the column, and sets its kind and notes to match."""
        label, cell = column.label, quoted(column.label)
        if type_ == "TIMESTAMP WITH TIME ZONE":
            column.notes.append(f"{label} is taken in the time zone {(zone := self._zone())}.")
            return f"timezone({literal(zone)}, {cell})"
        if type_ == "INTERVAL":
            column.kind, column.unit = "number", "hours"
            return f"epoch({cell}) / 3600"
        if column.kind == "number" and TIME_LABEL.search(label):
            ends = f"SELECT min({cell}), max({cell}) FROM {self.reader} WHERE {cell} <> 0"
            if is_unix_time(label, [*filter(None, self._connection.execute(ends).fetchall()[0])]):
                column.kind = "date"
                column.notes.append(f"{label} was read as a Unix time, in UTC.")
                return f"make_timestamp(CAST(({SECONDS_SINCE_1970.format(cell)}) * 1e6 AS BIGINT))"
        if type_ in ("FLOAT", "DOUBLE"):
            return f"CASE WHEN isfinite({cell}) THEN {cell} END"
        if column.kind != "text" or type_ == "BOOLEAN":
            return cell
        text = f"nullif(CAST({cell} AS VARCHAR), '')"
        return (type_ == "VARCHAR" and self._parsed(column, text)) or f"{text} {COLLATION}"

    def _parsed(self, column: Column, text: str) -> str | None:
        """SQL for text that is really numbers or dates. Each distinct value is looked at once."""
        text, execute = f"nullif(trim({text}), '')", self._connection.execute
        first = execute(f"SELECT {text} AS c FROM {self.reader} WHERE c IS NOT NULL LIMIT 200")
        cells = [cell[:60] for (cell,) in first.fetchall() if cell.lower() not in BLANKS]
        typed = sum(bool(read_number(cell) or date_format(cell, "dmy")) for cell in cells)
        if 2 * typed <= len(cells) or _CODE_LABEL.search(column.label):
            return None
        execute(
            f"""CREATE OR REPLACE TABLE raw AS SELECT min(line) AS line, nullif(trim(c), '') AS c0
                FROM (SELECT file_row_number + 1 AS line, {quoted(column.label)} AS c
                      FROM {self.reader}) GROUP BY c"""
        )
        reader = ColumnReader(
            self._connection, self.grid.source, self._options, semicolons=False, sampled=False
        )
        ((read, sql),) = reader.read([column.label])
        execute("DROP TABLE raw")
        if read.kind == "text":
            return None
        for name in read.model_fields_set - {"name", "label"} | {"notes"}:
            setattr(column, name, getattr(read, name))
        self.grid.doubts += [d.model_copy(update={"column": column.name}) for d in reader.doubts]
        return re.sub(r"'[^']*'|\bc0\b", lambda part: text if part[0] == "c0" else part[0], sql)

    def _zone(self) -> str:
        """The one time zone that Arrow recorded in the file. Parquet itself knows only UTC."""
        rows = self._connection.execute(
            f"SELECT value FROM parquet_kv_metadata({self._link}) WHERE key = 'ARROW:schema'::BLOB"
        ).fetchall()
        try:
            schema = b"".join(base64.b64decode(value) for (value,) in rows).decode("latin-1")
        except ValueError:
            return "UTC"
        names = set(re.findall(r"(?<![A-Za-z])[A-Z][A-Za-z]+(?:/[\w+-]+)+", schema, re.ASCII))
        zones = names and names & zoneinfo.available_timezones()
        return zones.pop() if len(zones) == 1 else "UTC"


def combined(grid: Grid, files: list[ParquetFile]) -> tuple[list[Column], str]:
    """The columns of a grid that these files are the parts of, and the query that reads them."""
    found, queries = defaultdict(list), []
    for file in files:
        for column, _ in file.columns:
            found[column.name].append((column, file))
        grid.doubts += file.grid.doubts
    columns = {name: _merged(own) for name, own in found.items()}
    part = identifiers([*columns, PART])[-1]
    columns[part] = Column(name=part, label=PART, kind="text")
    name_parts(list(columns.values()), grid.part_names)
    for file in files:
        own = [(columns[part], f"{literal(file.grid.name)} {COLLATION}")]
        for column, sql in file.columns:
            if column.kind == columns[column.name].kind:
                own.append((column, sql))
            elif columns[column.name].kind == "text":
                own.append((column, f"CAST({sql} AS VARCHAR) {COLLATION}"))
        queries.append(f"{select(own)} FROM {file.reader}")
    listed = ", ".join(map(quoted, columns))
    return list(columns.values()), f"SELECT {listed} FROM ({' UNION ALL BY NAME '.join(queries)})"


def _merged(found: list[tuple[Column, ParquetFile]]) -> Column:
    """One column for those of several files. An empty one has no say in its kind."""
    if len({column.kind for column, _ in found}) == 1:
        return found[0][0]
    columns = [column for column, file in found if file.has_values(column)] or [found[0][0]]
    if len(kinds := sorted({column.kind for column in columns})) == 1:
        return columns[0]
    doubt = f"{columns[0].label} differs between the files ({', '.join(kinds)}), so it is text."
    return Column(name=columns[0].name, label=columns[0].label, kind="text", doubt=doubt)


def doubt_totals(connection: duckdb.DuckDBPyConnection, table: Table) -> None:
    """Marks a table that holds its own totals, as `read_csv` and `pivot_table` may leave it."""
    name, columns = quoted(table.name), table.columns
    ((size,),) = connection.execute(f"SELECT count(*) FROM {name}").fetchall()
    if not 0 < size <= _MAX_SEARCHED_ROWS:
        return
    if size * len(columns) <= STRETCH_CELLS:
        lines = list(as_lines(connection.execute(f"FROM {name}").fetchall()))
        found = computed_rows(Figures([c.label for c in columns], lines, "."), is_whole=True)
    else:
        numbered = f"(SELECT row_number() OVER () - 1 AS rowid, * FROM {name})"
        read = [(column, quoted(column.name)) for column in columns]
        found = long_totals.find(connection, numbered, read, "rowid")
    if places := sorted(place for place, evidence in found.items() if evidence >= LIKELY):
        (line,) = as_lines(connection.execute(f"FROM {name} LIMIT 1 OFFSET {places[0]}").fetchall())
        text = (
            f"In {table.name}, row {places[0] + 1} ({excerpt(line)}) was counted, but may be a "
            f"total{and_more(len(places))}. If so, take it out of the table."
        )
        table.doubts.append(Doubt(text=text))


def kind_of(type_: str) -> Kind:
    if type_.startswith(("DATE", "TIMESTAMP")) and not type_.endswith("]"):
        return "date"
    numeric = type_.endswith(("INT", "INTEGER", "FLOAT", "DOUBLE")) or type_.startswith("DECIMAL")
    return "number" if numeric and not type_.endswith("]") else "text"
