"""Infers the type of each column of text cells, and builds the SQL that parses it.

Cells are grouped by their shape (every digit a 9), so each format in a column is examined once.
"""

import re
from dataclasses import dataclass, field
from typing import Any

import duckdb

from scoregraph.core.base.errors import ScoregraphError
from scoregraph.tools.data import durations
from scoregraph.tools.data.dates import ISO, ZONE, date_format
from scoregraph.tools.data.grid import BLANKS, ID_LABEL, LOOKALIKES, UNCALCULATED
from scoregraph.tools.data.numbers import Number, digits_sql, read_number
from scoregraph.tools.data.profile import (
    Alternative,
    Column,
    Doubt,
    ReadOptions,
    identifiers,
    literal,
)
from scoregraph.tools.data.suffixes import Suffixes

COLLATION = "COLLATE NOCASE.NOACCENT"
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_IRREGULAR = "error('unlike the sample')"
_MAX_SHAPES, _BATCH = 3000, 50
_TYPED_SHARE = 0.6
_ONE_FORMAT = "Use one format or, if it differs by file, name the file, as in"
_TIME_LABEL = re.compile(r"time|(?:_at|[a-z]At)$|created|updated|Time")
_EPOCHS = {"milliseconds": r"[3-9]\d{11}|[12]\d{12}", "seconds": r"(9|1\d|2[01])\d{8}"}
_CODE_LABEL = re.compile(r"(?i)zip|post|plz|phone|account|code")
_DATE_LABEL = re.compile(r"date|datum|\bday\b|日期", re.IGNORECASE)


class IrregularFile(ScoregraphError):
    """A large file has rows that its sample doesn't explain, and must be read row by row."""


@dataclass(frozen=True)
class _Shape:
    shape: str
    count: int
    low: str
    high: str
    line: int


@dataclass
class _Cells:
    cell: str
    column: Column
    shapes: list[_Shape]
    blanks: list[_Shape]
    numbers: dict[_Shape, list[Number]] = field(default_factory=dict)
    orders: set[str] = field(default_factory=set)
    example: str | None = None

    def mostly(self, shapes: list[_Shape]) -> bool:
        total = sum(shape.count for shape in self.shapes)
        return total > 0 and sum(shape.count for shape in shapes) >= _TYPED_SHARE * total


class ColumnReader:
    """Infers column types from a table of text, whose columns are `line`, `c0`, `c1` and so on.

    When that is only a sample, the SQL raises an error on any cell unlike the sample's, and `types`
    gets the columns that DuckDB can parse by itself. A column that can be read in two ways is read
    in the first, and `doubts` gets the choice.
    """

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        source: str,
        options: ReadOptions,
        *,
        semicolons: bool,
        sampled: bool,
        table: str = "raw",
    ) -> None:
        self._connection, self._source, self._options = connection, source, options
        self._semicolons, self._sampled = semicolons, sampled
        self._table, self._has_dates = table, False
        self.types: dict[str, str] = {}
        self.empty: set[str] = set()  # the names of the columns with no cell at all
        self.doubts: list[Doubt] = []

    def read(self, labels: list[str]) -> list[tuple[Column, str]]:
        """Returns each column with the SQL expression that parses it."""
        shapes = self._shapes(len(labels))
        columns = [
            self._inspect(
                f"c{index}", Column(name=name, label=label or name, kind="text"), shapes[index]
            )
            for index, (name, label) in enumerate(zip(identifiers(labels), labels, strict=True))
        ]
        marks = {mark for cells in columns for mark in _certain_marks(cells)}
        orders = {order for cells in columns if len(cells.orders) == 1 for order in cells.orders}
        self.empty = {
            cells.column.name for cells, own in zip(columns, shapes, strict=True) if not own
        }
        self._has_dates = any(cells.orders for cells in columns)
        return [(cells.column, self._sql(cells, marks, orders)) for cells in columns]

    def _shapes(self, width: int) -> list[list[_Shape]]:
        """Each column's shapes. A query's cost grows with the table's width, so one does many."""
        found: list[list[_Shape]] = [[] for _ in range(width)]
        for first in range(0, width, _BATCH):
            places = list(range(first, min(first + _BATCH, width)))
            cells = ", ".join(f"c{at}" for at in places)
            rows = self._connection.execute(
                f"""SELECT place, {_shape_sql("cell")}, count(*), min(cell), max(cell), min(line)
                    FROM (SELECT line, unnest({places}) AS place, unnest([{cells}]) AS cell
                          FROM {self._table})
                    WHERE cell IS NOT NULL GROUP BY 1, 2
                    QUALIFY row_number() OVER (PARTITION BY place) <= {_MAX_SHAPES} ORDER BY 6, 2"""
            )
            for at, *shape in rows.fetchall():
                found[at].append(_Shape(*shape))
        return found

    def _inspect(self, cell: str, column: Column, shapes: list[_Shape]) -> _Cells:
        shapes = shapes if len(shapes) < _MAX_SHAPES else []
        blanks = [shape for shape in shapes if shape.low.lower() in BLANKS]
        cells = _Cells(cell, column, [s for s in shapes if s.low.lower() not in BLANKS], blanks)
        if unknown := next((shape for shape in blanks if shape.low == UNCALCULATED), None):
            blanks.remove(unknown)
            column.kind = "text" if cells.shapes else "number"
            self._refuse(
                cells,
                f"column {column.label} has formulas that were never calculated, and that can't be "
                f"computed here, as in row {unknown.line}. Open the file in a spreadsheet program, "
                "and save it.",
            )
        for shape in cells.shapes:
            ends = [read_number(shape.low), read_number(shape.high)]
            if all(ends):
                cells.numbers[shape] = [number for number in ends if number]
        # In a column of ids, C536379 is one more id, and not a number that can't be read.
        numbers = [s for s, ends in cells.numbers.items() if not ends[0].suffix]
        has_codes = any(re.search(r"\d", s.low) for s in cells.shapes if s not in numbers)
        if not cells.mostly(list(cells.numbers)) or (has_codes and ID_LABEL.search(column.label)):
            cells.numbers = {}
            self._inspect_dates(cells)
        return cells

    def _inspect_dates(self, cells: _Cells) -> None:
        if not cells.mostly([s for s in cells.shapes if date_format(s.high, "dmy")]):
            return
        cells.orders = {"dmy", "mdy"}
        day, month = (self._date_sql(cells, order) for order in ("dmy", "mdy"))
        if day == month:
            return
        day_only, month_only, cells.example = self._fetch_row(
            f"""min({cells.cell}) FILTER ({day} IS NOT NULL AND {month} IS NULL),
                min({cells.cell}) FILTER ({month} IS NOT NULL AND {day} IS NULL),
                arg_min({cells.cell}, line) FILTER ({day} <> {month})"""
        )
        if day_only and month_only and not self._options.dates:
            self._refuse(
                cells,
                f"column {cells.column.label} has dates with the day first ({day_only}) and with "
                f"the month first ({month_only}). {_ONE_FORMAT} --dates may.csv:dmy.",
            )
            cells.example = None
        elif day_only or month_only:
            cells.orders = {"dmy" if day_only else "mdy"}

    def _sql(self, cells: _Cells, marks: set[str], orders: set[str]) -> str:
        if cells.orders:
            return self._as_dates(cells, self._date_sql(cells, self._date_order(cells, orders)))
        if cells.numbers and (sql := self._numeric_date_sql(cells)):
            return self._as_dates(cells, sql)
        if cells.numbers and (sql := self._as_numbers(cells, marks)):
            return sql
        if cells.column.kind == "number":
            return "CAST(NULL AS DOUBLE)"
        text = cells.cell
        times = [
            s for s in cells.shapes if None not in map(durations.read_duration, (s.low, s.high))
        ]
        if cells.mostly(times) and not durations.is_other_than_time(cells.column.label):
            ends = [end for shape in times for end in (shape.low, shape.high)]
            if not durations.is_time_of_day(cells.column.label, ends, self._has_dates):
                return self._report_unparsed(
                    cells, durations.duration_sql(text, cells.column, ends)
                )
            # 9:30 must sort before 10:00.
            text = f"CASE WHEN {text} LIKE '_:__%' THEN '0' || {text} ELSE {text} END"
        if self._sampled:  # the file's own cells, which have not been trimmed
            text = _cleaned_sql(text)
        return f"{text} {COLLATION}"

    def _date_order(self, cells: _Cells, in_file: set[str]) -> str:
        given = self._options.dates
        for known in (cells.orders, in_file):
            if len(known) == 1:
                return given or next(iter(known))
        if not cells.example or re.match(r"\d+\. ?\d+\.", cells.example):  # dots go with day first
            return given or "dmy"
        if given:
            cells.column.settled_by = "dates"
            return given
        day, month = (self._date_sql(cells, order) for order in ("dmy", "mdy"))
        rows = self._connection.execute(
            f"""SELECT {cells.cell}, strftime({day}, '%-d %B %Y'), strftime({month}, '%-d %B %Y')
                FROM {self._table} WHERE {day} <> {month}
                GROUP BY ALL ORDER BY min(line) LIMIT 3"""
        ).fetchall()
        self._refuse(
            cells,
            f"the date {cells.example} in column {cells.column.label} could have its day or its "
            "month first, and no other date shows which.",
            *(
                Alternative(
                    meaning=f"read the {first} first",
                    options={"dates": order},
                    sample=[f"{row[0]} is {row[at]}" for row in rows],
                )
                for at, first, order in ((1, "day", "dmy"), (2, "month", "mdy"))
            ),
        )
        return "dmy"

    def _refuse(self, cells: _Cells, why: str, *ways: Alternative) -> None:
        """Blocks the answers that depend on this column."""
        text = f"In {self._source}, {why}"
        self.doubts.append(
            Doubt(text=text, alternatives=list(ways), column=cells.column.name, blocks=True)
        )

    def _date_sql(self, cells: _Cells, order: str) -> str:
        cell = cells.cell
        if all(ISO.fullmatch(shape.high) for shape in cells.shapes):
            if self._sampled:  # a cast alone would take 25-03-04 for a date of the year 25
                cell = f"CASE WHEN {cell} LIKE '____-%' THEN {cell} END"
            return f"TRY_CAST({cell} AS TIMESTAMP)"
        found = {date_format(end, order) for s in cells.shapes for end in (s.low, s.high)}
        # %Y would also take a year of two digits, so %y is tried first.
        formats = sorted(filter(None, found), key=lambda f: ("%Y" in f, f.startswith("%Y"), f))
        if any(re.search(ZONE, shape.high) for shape in cells.shapes):
            cell = f"regexp_replace({cell}, '{ZONE}', '\\1')"
        return f"try_strptime({cell}, [{', '.join(map(literal, formats))}])"

    def _numeric_date_sql(self, cells: _Cells) -> str | None:
        """SQL for dates written as 20250304 or spreadsheet day numbers, if the label says date."""
        label = cells.column.label
        ends = [end for shape in cells.shapes for end in (shape.low, shape.high)]
        is_dated = bool(_DATE_LABEL.search(label))
        for unit, form in _EPOCHS.items() if is_dated or _TIME_LABEL.search(label) else ():
            if all(re.fullmatch(form, end) for end in ends):
                cells.column.notes.append(f"{label} was read as {unit} since 1970, in UTC.")
                return (
                    f"epoch_ms(TRY_CAST({cells.cell} AS BIGINT){' * 1000' * (unit == 'seconds')})"
                )
        if not is_dated:
            return None
        if all(re.fullmatch(r"(19|20)\d\d[01]\d[0-3]\d", end) for end in ends):
            return f"try_strptime({cells.cell}, '%Y%m%d')"
        if all(re.fullmatch(r"[34]\d{4}(\.\d+)?", end) for end in ends):
            cells.column.notes.append(f"{cells.column.label} was read as spreadsheet day numbers.")
            seconds = f"round(TRY_CAST({cells.cell} AS DOUBLE) * 86400)"
            return f"(TIMESTAMP '1899-12-30' + to_seconds({seconds}))"
        return None

    def _as_dates(self, cells: _Cells, sql: str) -> str:
        cells.column.kind = "date"
        if any(re.search(ZONE, shape.high) for shape in cells.shapes):
            cells.column.notes.append(f"{cells.column.label} is taken as written, in its own zone.")
        are_days = all(shape.shape == "9999-99-99" for shape in cells.shapes)
        timed = not are_days and self._fetch_row(f"bool_or({sql} <> CAST({sql} AS DATE))")[0]
        if all(ISO.fullmatch(s.high) and (timed or len(s.high) == 10) for s in cells.shapes):
            self.types[cells.cell] = "TIMESTAMP" if timed else "DATE"
        day = f"CAST({sql} AS DATE)"
        if self._sampled:  # a time outside the sample must not be cut off
            day = f"CASE WHEN {sql} = {day} THEN {day} END"
        return self._report_unparsed(cells, sql if timed else day)

    def _as_numbers(self, cells: _Cells, in_file: set[str]) -> str | None:
        column = cells.column
        numbers = [number for ends in cells.numbers.values() for number in ends]
        first = {shape.low: ends[0] for shape, ends in cells.numbers.items()}
        suffixes = Suffixes(column, first, self._source, self._options)
        units = sorted(({number.unit for number in numbers} | {suffixes.unit}) - {""})
        phones = [shape for shape in cells.numbers if re.fullmatch(r"\+[9 ]{10,}", shape.shape)]
        if len(phones) == len(cells.numbers) or (phones and _CODE_LABEL.search(column.label)):
            return None
        if any(number.is_code for number in numbers):
            return None
        if len(units) > 1:
            column.doubt = f"{column.label} mixes units ({', '.join(units[:4])}), so it is text."
            return None
        column.kind, column.unit = "number", next(iter(units), None)
        self.doubts += suffixes.doubts
        column.notes += suffixes.notes
        mark = self._decimal_mark(cells, in_file)
        fitting = [s for s, ends in cells.numbers.items() if all(mark in n.readings for n in ends)]
        digits = [n.readings[mark] for shape in fitting for n in cells.numbers[shape]] or ["0"]
        whole = max(len(d.partition(".")[0]) for d in digits) + 9 * bool(suffixes.factors)
        scale = max(len(d.partition(".")[2]) for d in digits)
        exact = whole + scale <= 18 and scale <= 6 and not any(n.scientific for n in numbers)
        # Outside the sample, a cast to an exact type could silently round away digits.
        is_rough = not exact or (self._sampled and whole < 15)
        type_ = "DOUBLE" if is_rough else exact_type(whole, scale)
        plain = mark == "." and all(number.plain for number in numbers)
        if plain and exact and not (self._sampled or cells.blanks or cells.shapes[len(fitting) :]):
            return f"TRY_CAST({cells.cell} AS {type_})"  # every cell is known to fit
        return self._number_sql(cells, None if plain else mark, type_, fitting, suffixes.factors)

    def _number_sql(
        self,
        cells: _Cells,
        mark: str | None,
        type_: str,
        fitting: list[_Shape],
        factors: dict[str, int],
    ) -> str:
        """SQL for the cells that have a `fitting` shape. With no `mark`, they are plain digits."""
        sql = f"TRY_CAST({digits_sql(cells.cell, mark) if mark else cells.cell} AS {type_})"
        if factors:
            cases = " ".join(
                f"WHEN {literal(shape.shape)} THEN {factors.get(shape.low, 1)}"
                for shape in cells.numbers
            )
            sql = f"{sql} * CASE {_shape_sql(cells.cell)} {cases} END"
        if mark or not self._sampled:
            shapes = {shape.shape for shape in fitting}
            if mark and self._sampled and not factors:
                shapes |= {other for shape in shapes for other in _other_lengths(shape, mark)}
            listed = ", ".join(map(literal, sorted(shapes))) or "NULL"
            sql = f"CASE WHEN {_shape_sql(cells.cell)} IN ({listed}) THEN {sql} END"
        elif odd := self._misleading(cells):
            sql = f"CASE WHEN NOT regexp_matches({cells.cell}, '{odd}') THEN {sql} END"
        elif type_ == "DOUBLE":
            self.types[cells.cell] = type_
        return self._report_unparsed(cells, sql)

    def _misleading(self, cells: _Cells) -> str:
        """A pattern for what a cast would take for a plain number, though it may be none."""
        shapes = "|".join(shape.shape for shape in cells.shapes)
        # A leading zero makes a code text. Codes are named so, or all have one length.
        is_code = _CODE_LABEL.search(cells.column.label) or re.fullmatch("9{3,}", shapes)
        may_be_thousands = self._semicolons and "." not in shapes
        return "|".join([r"^0\d"] * bool(is_code) + [r"\."] * may_be_thousands)

    def _decimal_mark(self, cells: _Cells, in_file: set[str]) -> str:
        label, own = cells.column.label, _certain_marks(cells)
        unsure = [s for s, ends in cells.numbers.items() if any(n.ambiguous for n in ends)]
        if self._options.decimal:
            cells.column.settled_by = "decimal" if unsure and not own else None
            return self._options.decimal
        if len(own) > 1:
            self._refuse(
                cells,
                f"column {label} has numbers with a decimal point ({own['.']}) and with a decimal "
                f"comma ({own[',']}). {_ONE_FORMAT} --decimal 'may.csv:,'.",
            )
        if own or not unsure:
            return next(iter(own), ".")
        if len(in_file) == 1 and (self._semicolons or "," in unsure[0].high or "." in in_file):
            return next(iter(in_file))
        marks = {mark for shape in unsure for mark in ".," if mark in shape.high}
        if self._semicolons or len(marks) > 1 or in_file or cells.column.unit in ("€", "EUR"):
            shown = [(shape.high, cells.numbers[shape][1].readings) for shape in unsure[:3]]
            self._refuse(
                cells,
                f"{unsure[0].high} in column {label} could have decimals or a thousands separator, "
                "and no other number shows which.",
                *(
                    Alternative(
                        meaning=f"take the {name} as the decimal mark",
                        options={"decimal": mark},
                        sample=[f"{text} is {float(n.get(mark, 'nan')):.15g}" for text, n in shown],
                    )
                    for mark, name in ((".", "point"), (",", "comma"))
                ),
            )
            return "."
        if "," in marks:
            cells.column.notes.append(
                f"The comma in {label} ({unsure[0].high}) was read as a thousands separator. "
                "If it marks decimals, pass --decimal ,"
            )
        return "."

    def _report_unparsed(self, cells: _Cells, sql: str) -> str:
        """Notes on the column which cells `sql` can't parse, and returns the SQL to use."""
        cell, column = cells.cell, cells.column
        blanks = ", ".join(map(literal, [UNCALCULATED, *(shape.low for shape in cells.blanks)]))
        unread = f"{cell} IS NOT NULL AND {cell} NOT IN ({blanks}) AND {sql} IS NULL"
        count, line, example = self._fetch_row(
            f"count(*), min(line), arg_min({cell}, line)", unread
        )
        if cells.blanks:
            column.notes.append(f"In {column.label}, {cells.blanks[0].low} counts as empty.")
        if count:
            column.doubt = (
                f"In {column.label}, {count} of the values can't be read as a {column.kind} and "
                f"count as empty, such as {example[:40]!r} in row {line} of {self._source}."
            )
        if not self._sampled:
            return sql
        blanks = ", ".join(map(literal, sorted({*BLANKS, ""})))
        is_odd = f"lower(trim({cell})) NOT IN ({blanks})"
        return f"coalesce({sql}, CASE WHEN {is_odd} THEN {_IRREGULAR} END)"

    def _fetch_row(self, select: str, where: str = "true") -> tuple[Any, ...]:
        query = f"SELECT {select} FROM {self._table} WHERE {where}"
        return self._connection.execute(query).fetchall()[0]


def exact_type(whole: int, scale: int) -> str:
    """The type for so many digits before and after the point, with room to multiply."""
    return f"DECIMAL({18 if whole + scale < 10 else 38}, {scale})" if scale else "BIGINT"


def _cleaned_sql(cell: str) -> str:
    """SQL that trims a cell and replaces its look-alike characters, as staging does."""
    odd = f"{cell} < '!' OR right({cell}, 1) < '!' OR strlen({cell}) > length({cell})"
    # What has no replacement comes last, and is then deleted.
    pairs = sorted((pair for pair in LOOKALIKES.items() if pair[0]), key=lambda pair: not pair[1])
    old, new = "".join(chr(code) for code, _ in pairs), "".join(text for _, text in pairs)
    replaced = f"translate({cell}, {literal(old)} || chr(0), {literal(new)})"
    clean = f"nullif(trim({replaced}, {literal(_SPACES)}), '')"
    return f"CASE WHEN {odd} OR contains({cell}, chr(0)) THEN {clean} ELSE {cell} END"


def _other_lengths(shape: str, mark: str) -> list[str]:
    """The shapes of smaller and larger numbers that are written as this one is."""
    shapes = (re.sub("9+", "9" * length, shape, count=1) for length in range(1, 13))
    return [each for each in shapes if (number := read_number(each)) and mark in number.readings]


def _shape_sql(cell: str) -> str:
    return f"translate(left({cell}, 60), '012345678', '999999999')"


def _certain_marks(cells: _Cells) -> dict[str, str]:
    """The decimal marks that the column uses for certain, each with a cell that proves it."""
    return {
        next(iter(number.readings)): text
        for shape, ends in cells.numbers.items()
        for number, text in zip(ends, (shape.low, shape.high), strict=True)
        if len(number.readings) == 1
    }
