"""What the engines for databases share: tables in several schemas, and values that need reading.

A database can't be given views of ours. So where a query uses a column that holds NaN, blanks or
Unix times, its table is replaced by a subquery that reads them. The rest runs as it was written.
"""

import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlglot import exp

from scoregraph.tools.data.engine import QUERY_SECONDS, Engine, QueryError, Rows
from scoregraph.tools.data.profile import Column, Dialect, Link, Missing, Profile, Table, quoted
from scoregraph.tools.data.safety import parse_select, table_references

Connection = TypeVar("Connection")
Place = tuple[str, str]

MAX_TABLES = 2000
SECONDS_SINCE_1970 = "CASE WHEN {0} > 1e11 THEN {0} / 1000.0 WHEN {0} <> 0 THEN {0} END"
# What a query has around a column if it takes it for a number, and not for a date.
AS_UNIX_TIME = (
    r"""'unixepoch'|'auto'|from_unixtime|to_timestamp|epoch_ms|\d{9}|[\w"`] [-/] (?!INTERVAL)"""
    r"""|[\w"`] [<>=]+ (CAST\()?(STRFTIME\('%s'|UNIX|EXTRACT\(EPOCH)"""
)


@dataclass(frozen=True)
class Reading:
    """SQL that gives a column's values as we mean them. {0} is the column.

    It is not needed if no row is `odd`. A query that matches `aware`, where it uses the column,
    deals with the odd values itself, and gets them as they are stored.
    """

    sql: str
    odd: str = "TRUE"
    aware: str = "(?!)"
    note: str = ""


BLANK = Reading("NULLIF({0}, '')", odd="{0} = ''", aware="''")
NOT_FINITE = Reading(
    "CASE WHEN {0} * 0 = 0 THEN {0} END",
    odd="{0} * 0 <> 0",
    aware=r"'nan'|'-?inf|is_?(nan|inf|finite)",
    note="In {0}, NaN and infinite values count as empty.",
)


class UngroupedColumn(QueryError):
    """A column is neither grouped nor aggregated. Grouping by a key allows that for a table."""


class DatabaseEngine(Engine, Generic[Connection]):
    """An engine that connects for each query, so that it holds no lock or connection between."""

    unix_time: str  # SQL for the time in UTC that is {0} seconds after 1970 began
    is_local = False  # whether reading a whole table costs nobody else anything

    def __init__(self, dialect: Dialect) -> None:
        self.profile = Profile(dialect=dialect, tables=[], ignores_case=False)
        self._readings: dict[str, dict[str, Reading]] = {}
        self._unchecked: dict[str, set[str]] = {}  # the readings that may turn out to be needless
        self._held: Connection | None = None

    @abstractmethod
    def _connect(self) -> AbstractContextManager[Connection]:
        """Raises InputError."""

    @abstractmethod
    def _execute(
        self, connection: Connection, sql: str, seconds: float
    ) -> AbstractContextManager[Rows]:
        """Runs the query as it is. Raises QueryError."""

    @contextmanager
    def one_connection(self) -> Iterator[None]:
        """Shares a connection among the many small queries of one thread."""
        with self._connect() as self._held:
            try:
                yield
            finally:
                self._held = None

    @contextmanager
    def stream(self, sql: str, seconds: float = QUERY_SECONDS) -> Iterator[Rows]:
        with ExitStack() as stack:
            try:
                rows = stack.enter_context(self._run(self._as_read(sql, self.is_local), seconds))
            except UngroupedColumn:  # a subquery has no key, so leave out those that we can
                rows = stack.enter_context(self._run(self._as_read(sql, check=True), seconds))
            yield rows

    def scan(self, table: Table, select: str, rest: str, seconds: float) -> list[Sequence[Any]]:
        source = self._subquery(table, self._address(table), self._readings[table.name])
        return self._fetch(f"SELECT {select} FROM {source} AS own {rest}", seconds)

    def check_first(self, table: Table, limit: int, seconds: float) -> None:
        """Drops the readings that the first rows show to be needless. Raises QueryError."""
        if not (names := sorted(self._unchecked[table.name])):
            return
        rows, odd = self._count_odd(table, names, f"LIMIT {limit}", seconds)
        for name in names:
            # To guard all text against blanks that nobody has seen would cost it its indexes.
            if odd[name] or rows < limit or self._readings[table.name][name] is BLANK:
                self._settle(table, name, odd[name])

    def read_as_time(self, table: Table, column: Column) -> None:
        """From now on, reads the column's numbers as seconds or milliseconds since 1970."""
        own = self._readings[table.name]
        number = own[column.name].sql if column.name in own else "{0}"  # without blanks or NaN
        seconds = SECONDS_SINCE_1970.format(number)
        own[column.name] = Reading(self.unix_time.format(seconds), aware=AS_UNIX_TIME)
        self._unchecked[table.name].discard(column.name)
        column.kind, column.as_text = "date", False
        column.notes.append(f"{column.label} was read as a Unix time, in UTC.")

    def leave_out(self, tables: list[Table], why: str, is_broken: bool = False) -> None:
        """Takes tables out of the profile, which keeps their names with the reason."""
        profile, names = self.profile, {table.name for table in tables}
        profile.tables = [table for table in profile.tables if table.name not in names]
        profile.links = [k for k in profile.links if not names & {k.table, k.parent}]
        for table in tables:
            schema, name = table.place if table.place and table.elsewhere else ("", table.name)
            profile.missing.append(
                Missing(table=name, schema_name=schema, why=why[:200], is_broken=is_broken)
            )

    def _add_tables(
        self,
        found: Iterable[tuple[Table, dict[str, Reading]]],
        links: Iterable[tuple[Place, list[str], Place, list[str]]] = (),
    ) -> None:
        """Names the tables. One off the search path takes its schema's name too, if it must."""
        tables = sorted(found, key=lambda pair: pair[0].elsewhere)
        taken = Counter(table.name.lower() for table, _ in tables)
        taken.update(gone.table.lower() for gone in self.profile.missing if not gone.column)
        for table, readings in tables:
            if table.place and table.elsewhere and taken[table.name.lower()] > 1:
                table.name = "_".join(table.place)
                while taken[table.name.lower()]:
                    table.name += "_"
                taken[table.name.lower()] = 1
            self.profile.tables.append(table)
            self._readings[table.name] = readings
            self._unchecked[table.name] = {c for c, how in readings.items() if how.odd != "TRUE"}
        if len(tables) > MAX_TABLES:
            why = f"the database has over {MAX_TABLES:,} tables, and it is not on the search path"
            self.leave_out([table for table, _ in tables if table.elsewhere], why)
        placed = {table.place: table for table in self.profile.tables}
        for place, own, parent_place, theirs in links:
            child, parent = placed.get(place), placed.get(parent_place)
            if child and parent and all((*map(child.column, own), *map(parent.column, theirs))):
                self.profile.links.append(
                    Link(table=child.name, columns=own, parent=parent.name, parent_columns=theirs)
                )

    @contextmanager
    def _run(self, sql: str, seconds: float) -> Iterator[Rows]:
        with ExitStack() as stack:
            connection = self._held or stack.enter_context(self._connect())
            yield stack.enter_context(self._execute(connection, sql, seconds))

    def _fetch(self, sql: str, seconds: float = QUERY_SECONDS) -> list[Sequence[Any]]:
        with self._run(sql, seconds) as (_, rows):
            return list(rows)

    def _quote(self, name: str) -> str:
        return quoted(name, self.profile.dialect)

    def _address(self, table: Table) -> str:
        return ".".join(map(self._quote, table.place or [table.name]))

    def _subquery(self, table: Table, address: str, readings: dict[str, Reading]) -> str:
        """Lists the columns, as a role that is granted only some can't select *."""
        items = [
            f"{readings[column.name].sql.format(name)} AS {name}"
            if column.name in readings
            else name
            for column in table.columns
            for name in [self._quote(column.name)]
        ]
        return f"(SELECT {', '.join(items)} FROM {address})"

    def _count_odd(
        self, table: Table, names: list[str], limit: str, seconds: float
    ) -> tuple[int, dict[str, int]]:
        own, columns = self._readings[table.name], list(map(self._quote, names))
        counts = [
            f"count(CASE WHEN {own[name].odd.format(column)} THEN 1 END)"
            for name, column in zip(names, columns, strict=True)
        ]
        source = f"(SELECT {', '.join(columns)} FROM {self._address(table)} {limit}) AS own"
        ((rows, *odd),) = self._fetch(
            f"SELECT count(*), {', '.join(counts)} FROM {source}", seconds
        )
        return rows, dict(zip(names, odd, strict=True))

    def _settle(self, table: Table, name: str, odd: int) -> None:
        if name not in self._unchecked[table.name]:
            return  # another thread was first
        self._unchecked[table.name].discard(name)
        own = self._readings[table.name]
        if not odd:
            self._readings[table.name] = {other: own[other] for other in own if other != name}
        elif column := table.column(name):
            self._report_odd(table, column, own[name])

    def _report_odd(self, table: Table, column: Column, reading: Reading) -> None:
        column.notes += [reading.note.format(column.label)] * bool(reading.note)

    def _as_read(self, sql: str, check: bool) -> str:
        """The query with its tables' schemas and readings. `check` first looks for odd values."""
        dialect = self.profile.dialect
        try:
            query = parse_select(sql, dialect)
            sources = table_references(query)
        except QueryError:
            return sql  # the database says best what is wrong with it
        if dialect in ("sqlite", "mysql"):
            _refuse_sums_of_text(query, [self.profile.table(s.name, s.db) for s in sources])
        edits: list[tuple[int, int, str]] = []
        for source in sources:
            if not (table := self.profile.table(source.name, source.db)):
                continue
            needed = self._needed(table, query, check)
            is_bare = table.elsewhere and not source.db
            is_partial = _has_star(query) and any(
                gone.column and table.place and gone.table == table.place[1]
                for gone in self.profile.missing
            )
            if not (needed or is_bare or is_partial):
                continue
            start, end = source.parts[0].meta["start"], source.this.meta["end"] + 1
            text = self._address(table) if is_bare else sql[start:end]
            text = self._subquery(table, text, needed) if needed or is_partial else text
            alias = f" AS {sql[source.this.meta['start'] : end]}" * (not source.alias)
            edits.append((start, end, text + alias))
            edits += [  # a subquery is in no schema
                (column.parts[0].meta["start"], column.args["table"].meta["start"], "")
                for column in query.find_all(exp.Column)
                if column.db and self.profile.table(column.table, column.db) is table
            ]
        for start, end, text in sorted(set(edits), reverse=True):
            sql = sql[:start] + text + sql[end:]
        return sql

    def _needed(self, table: Table, query: exp.Query, check: bool) -> dict[str, Reading]:
        """The readings of the columns that the query uses, and whose odd values it ignores."""
        has_star, uses = _has_star(query), dict[str, list[exp.Expr]]()
        for column in query.find_all(exp.Column):
            uses.setdefault(column.name.lower(), []).append(_around(column))
        names = [
            name
            for name, reading in self._readings[table.name].items()
            if (has_star or name.lower() in uses)
            and not any(
                re.search(reading.aware, use.sql(self.profile.dialect), re.IGNORECASE)
                for use in uses.get(name.lower(), ())
            )
        ]
        if check and (unchecked := sorted(self._unchecked[table.name].intersection(names))):
            for name, odd in self._count_odd(table, unchecked, "", QUERY_SECONDS)[1].items():
                self._settle(table, name, odd)
        return {name: how for name, how in self._readings[table.name].items() if name in names}


def _refuse_sums_of_text(query: exp.Query, tables: list[Table | None]) -> None:
    """These databases would take '$5' for 0 and '1,200' for 1, where others raise an error."""
    inner = [alias for alias in query.find_all(exp.Alias) if alias.parent_select is not query]
    computed = {alias.alias.lower() for alias in inner}
    for use in query.find_all(exp.Column):
        user = use.parent
        while isinstance(user, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.Paren | exp.Coalesce):
            user = user.parent
        if not isinstance(user, exp.Sum | exp.Avg) or use.name.lower() in computed:
            continue
        named = [column for table in tables if table and (column := table.column(use.name))]
        if named and all(column.kind == "text" for column in named):
            for value in named[0].examples:
                if not re.fullmatch(r"\s*[-+]?\d*\.?\d*\s*", str(value)):
                    raise QueryError(f"{use.name} is text. Make numbers of it before adding it up.")


def _has_star(query: exp.Query) -> bool:
    """Whether the query may use columns without their names."""
    is_renamed = any(table.alias_column_names for table in query.find_all(exp.Table))
    stars = query.find_all(exp.Star, exp.Columns)
    return is_renamed or any(not isinstance(star.parent, exp.Count) for star in stars)


def _around(column: exp.Column) -> exp.Expr:
    """The comparison or the computation that the column is a part of."""
    node: exp.Expr = column
    while isinstance(node.parent, exp.Func | exp.Binary | exp.Paren | exp.Predicate):
        if isinstance(node.parent, exp.Connector | exp.If | exp.Case):
            break
        node = node.parent
        if isinstance(node, exp.Predicate):
            break
    return node
