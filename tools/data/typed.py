"""Reads the columns of a Parquet file, and so of a DataFrame, as those of a CSV file are read.

Their types are kept. But dates and amounts are often held as text there, as `read_csv` leaves them.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import duckdb

from scoregraph.tools.data.columns import COLLATION, ColumnReader
from scoregraph.tools.data.database import SECONDS_SINCE_1970
from scoregraph.tools.data.dates import date_format
from scoregraph.tools.data.grid import BLANKS
from scoregraph.tools.data.numbers import read_number
from scoregraph.tools.data.profile import Column, Doubt, ReadOptions, literal, quoted
from scoregraph.tools.data.profiling import TIME_LABEL, is_unix_time

_CODE_LABEL = re.compile(r"(?i)((^|[_ ])(id|no|key|ref)|(?-i:Id)|code|zip|sku|phone|number)$")


@dataclass
class TypedColumns:
    """`reader` is the SQL that reads the files. `zone` gives the time zone that they record."""

    connection: duckdb.DuckDBPyConnection
    reader: str
    source: str
    options: ReadOptions
    zone: Callable[[], str]
    doubts: list[Doubt] = field(default_factory=list)

    def sql(self, column: Column, type_: str) -> str:
        """Returns the SQL that reads the column, and sets its kind and notes to match."""
        label, cell = column.label, quoted(column.label)
        if type_ == "TIMESTAMP WITH TIME ZONE":
            column.notes.append(f"{label} is taken in the time zone {(zone := self.zone())}.")
            return f"timezone({literal(zone)}, {cell})"
        if type_ == "INTERVAL":
            column.kind, column.unit = "number", "hours"
            return f"epoch({cell}) / 3600"
        if column.kind == "number" and TIME_LABEL.search(label):
            ends = f"SELECT min({cell}), max({cell}) FROM {self.reader} WHERE {cell} <> 0"
            if is_unix_time(label, [*filter(None, self.connection.execute(ends).fetchall()[0])]):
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
        text, execute = f"nullif(trim({text}), '')", self.connection.execute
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
            self.connection, self.source, self.options, semicolons=False, sampled=False
        )
        ((read, sql),) = reader.read([column.label])
        execute("DROP TABLE raw")
        if read.kind == "text":
            return None
        for name in read.model_fields_set - {"name", "label"} | {"notes"}:
            setattr(column, name, getattr(read, name))
        self.doubts += [d.model_copy(update={"column": column.name}) for d in reader.doubts]
        return re.sub(r"'[^']*'|\bc0\b", lambda part: text if part[0] == "c0" else part[0], sql)
