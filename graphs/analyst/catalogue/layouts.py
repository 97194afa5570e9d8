"""Knows a table again by its columns, whatever its file is called now."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

from sqlglot import exp

from scoregraph.graphs.analyst.catalogue.words import name_words
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import Column, Profile, Table
from scoregraph.tools.data.safety import parse_select

Layout = dict[str, list[str]]  # the columns of each table. One with none is known by its name

_MAX_TABLES = 30


def key(name: str) -> str:
    """The same for "Net Fee", `net_fee` and `NetFee`."""
    return "_".join(name_words(name))


def layout_of(profile: Profile, names: Collection[str]) -> Layout:
    """The layout of the tables with these names or, if there are none, of the largest."""
    tables = [table for table in profile.tables if table.name in names]
    tables = tables or sorted(profile.tables, key=lambda table: -table.rows)[:_MAX_TABLES]
    return {table.name: [column.label for column in table.columns] for table in tables}


def has_name(text: str, name: str) -> bool:
    return f"_{key(name)}_" in f"_{key(text)}_"


class Matcher:
    """Finds the tables and columns of an earlier source in the one that `profile` describes."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._owners: dict[str, dict[str, Column]] = defaultdict(dict)
        self._tables = {table.name: table for table in profile.tables}
        self._by_name = {key(".".join(t.place)): t for t in profile.tables if t.place}
        self._by_name |= {key(table.name): table for table in profile.tables}
        for table in profile.tables:
            for column in table.columns:
                for name in (column.name, column.label):
                    self._owners[key(name)][table.name] = column

    def table(self, name: str) -> Table | None:
        return self._by_name.get(key(name)) or self._by_name.get(key(name.rpartition(".")[2]))

    def columns(self, path: str) -> list[tuple[Table, Column]]:
        """The columns that `column` or `table.column` names."""
        prefix, _, name = path.rpartition(".")
        if (table := self.table(prefix)) and table.name in self._owners.get(key(name), {}):
            return [(table, self._owners[key(name)][table.name])]
        return [(self._tables[t], c) for t, c in self._owners.get(key(path), {}).items()]

    def tables(self, layout: Layout) -> dict[str, Table]:
        """Each earlier table's match: one that has over half of the narrower one's columns."""
        found = {name: self._match(name, columns) for name, columns in layout.items()}
        return {name: table for name, table in found.items() if table}

    def fits(self, layout: Layout) -> bool:
        return not layout or bool(self.tables(layout))

    def lacking(self, meaning: str, layout: Layout) -> list[str]:
        """The columns that the meaning names, and that are gone."""
        tables = {table.name for table in self.tables(layout).values()}
        named = [c for columns in layout.values() for c in columns if has_name(meaning, c)]
        return [c for c in named if not tables & set(self._owners.get(key(c), ()))]

    def fitted(self, meaning: str, layout: Layout) -> str:
        """The meaning with today's names for its tables."""
        for name, table in self.tables(layout).items():
            own = table.name.replace("\\", r"\\")
            old = re.escape(name)
            meaning = re.sub(rf"(?i)(?<![\w.]){old}(?=\.\w)|(?<=a row of ){old}$", own, meaning)
        return meaning

    def fitted_query(self, sql: str, dialect: str | None, layout: Layout) -> str | None:
        """The query for today's tables and engine, or None if they lack something that it reads."""
        tables, target = self.tables(layout), self._profile.dialect
        try:
            query = parse_select(sql, dialect or target)
        except QueryError:
            return None
        names = [column.name for column in query.find_all(exp.Column)]
        gone = set(map(key, self.lacking(" ".join(names), layout))) & set(map(key, names))
        if gone or len(tables) < len(layout):
            return None
        before = query.sql(target)
        moved = {key(name): table for name, table in tables.items()}
        for source in list(query.find_all(exp.Table)):
            table = moved.get(key(f"{source.db} {source.name}")) or moved.get(key(source.name))
            if table and table is not self._profile.table(source.name, source.db):
                schema, name = (
                    table.place if table.place and table.elsewhere else (None, table.name)
                )
                alias = source.alias_or_name if _is_named(source, query) else None
                source.replace(exp.table_(name, schema, alias=alias, quoted=True))
        for column in query.find_all(exp.Column):
            owners = self._owners.get(key(column.name), {})
            spellings = {
                owners[table.name].name for table in moved.values() if table.name in owners
            }
            if spellings and column.name.lower() not in map(str.lower, spellings):
                column.set("this", exp.to_identifier(spellings.pop(), quoted=True))
        is_same = query.sql(target) == before and dialect in (None, target)
        return sql if is_same else query.sql(target)

    def _match(self, name: str, columns: list[str]) -> Table | None:
        namesake = self.table(name)
        shared = Counter(table for c in set(map(key, columns)) for table in self._owners.get(c, ()))
        ranked = sorted(
            (self._tables[table] for table in shared),
            key=lambda table: (-shared[table.name], table is not namesake),
        )
        for table in [namesake, *ranked] if namesake else ranked:
            least = min(len(columns), len(table.columns))
            if 2 * shared[table.name] + (table is namesake) > least:
                return table
        return None


def _is_named(source: exp.Table, query: exp.Query) -> bool:
    name = source.alias_or_name.lower()
    return any(column.table.lower() == name for column in query.find_all(exp.Column))
