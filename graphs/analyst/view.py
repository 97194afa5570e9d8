"""The flat view: all of a source's columns as the fields of one table, named `data`.

A small model can't write joins or date arithmetic, but it can query one table. Code then puts
back the real columns, and derives the joins from the links.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import duckdb
from sqlglot import exp, parse_one

from scoregraph.graphs.analyst import names
from scoregraph.graphs.analyst.question import chinese
from scoregraph.graphs.analyst.question.words import stem, stems, word_set
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import Column, Kind, Link, Profile, Table, fold, identifiers
from scoregraph.tools.data.safety import parse_select

_GRAINS = {
    "duckdb": {
        "day": "CAST(? AS DATE)",
        "week": "CAST(DATE_TRUNC('week', ?) AS DATE)",
        "month": "STRFTIME(?, '%Y-%m')",
        "quarter": "YEAR(?) || '-Q' || QUARTER(?)",
        "year": "YEAR(?)",
    },
    "sqlite": {
        "day": "DATE(?)",
        "week": "DATE(JULIANDAY(?) - (STRFTIME('%w', ?) + 6) % 7)",
        "month": "STRFTIME('%Y-%m', ?)",
        "quarter": "STRFTIME('%Y', ?) || '-Q' || ((STRFTIME('%m', ?) + 2) / 3)",
        "year": "CAST(STRFTIME('%Y', ?) AS INTEGER)",
    },
    "postgres": {
        "day": "CAST(? AS DATE)",
        "week": "CAST(DATE_TRUNC('week', ?) AS DATE)",
        "month": "TO_CHAR(?, 'YYYY-MM')",
        "quarter": "TO_CHAR(?, 'YYYY-\"Q\"Q')",
        "year": "CAST(EXTRACT(YEAR FROM ?) AS INT)",
    },
}
_ADDITIVE = stems(
    "quantity qty unit sold volume sale revenue amount turnover spend spent expense profit"
)
_RATES = stems("price rate average percent per margin")
ROW_ORDER = "row_position"
_LINKING = word_set("of the by in to a s at on for is has and")
_KEYWORDS = frozenset(
    word
    for (word,) in duckdb.connect()
    .execute(
        "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category = 'reserved'"
        " OR keyword_category = 'type_function'"
    )
    .fetchall()
) | {"index", "values", "transaction", "set", "user", "update", "delete", "insert", "drop", "add"}


@dataclass(frozen=True, eq=False)
class Field:
    """A real column or, if it has a `formula`, one that is computed from `table`'s columns."""

    name: str
    table: Table
    column: Column
    kind: Kind
    words: tuple[str, ...]
    formula: exp.Expr | None = None
    grain: str | None = None
    note: str | None = None

    @property
    def label(self) -> str:
        return self.grain or self.column.label

    @property
    def is_key(self) -> bool:
        return bool({"id", "code", "zip", "sku"} & set(self.words)) or self.words[-1:] == ("no",)

    @property
    def is_year(self) -> bool:
        if self.kind != "number" or "year" in self.words:
            return self.kind == "number" and (self.column.low or 1e3) >= 1e3
        low, high = self.column.low, self.column.high
        event = re.search(r"(?i)(ed|born|built|season|date)$", self.column.label)
        return bool(event) and type(low) is int and low >= 1700 and high <= 2100

    @property
    def is_serial(self) -> bool:
        """Whether it numbers the rows: 1, 2, 3."""
        column = self.column
        whole = type(column.low) is int and column.unique
        return whole and column.high - column.low + 1 == column.distinct > 5

    @property
    def is_measure(self) -> bool:
        return self.kind == "number" and not (self.is_key or self.is_year or self.grain)

    @property
    def is_additive(self) -> bool:
        rate = _RATES & set(self.words)
        return self.is_measure and not rate and bool(_ADDITIVE & set(self.words))


class View:
    def __init__(self, profile: Profile, glossary: Mapping[str, str]) -> None:
        self.profile, self.glossary = profile, glossary
        self.fields: dict[str, Field] = {}
        self._speller = names.Speller(profile)
        for table in profile.tables:
            for column in table.columns:
                self._add(table, column, column.kind, column.label)
            for term, formula, note in self._formulas(table):
                column = Column(name=identifiers([term])[0], label=term, kind="number")
                self._add(table, column, "number", term, formula=formula, note=note)

    def __getitem__(self, name: str) -> Field:
        if name == ROW_ORDER and name not in self.fields:
            column = Column(name="rowid", label="position", kind="number")
            return Field(name, self.profile.tables[0], column, "number", ())
        if name not in self.fields:
            source, _, grain = name.rpartition("__")
            return self.grain_of(self.fields[source], grain)
        return self.fields[name]

    def grain_of(self, dated: Field, grain: str) -> Field:
        """The day, week, month, quarter or year of a date, as a field."""
        formula = parse_one(_GRAINS[self.profile.dialect][grain], self.profile.dialect)
        for place in list(formula.find_all(exp.Placeholder)):
            place.replace(exp.column(self.identifier(dated.column.name)))
        kind: Kind = "number" if grain == "year" else "text"
        name = f"{dated.name}__{grain}"
        return Field(name, dated.table, dated.column, kind, (grain,), formula, grain)

    def of_table(self, table: str) -> list[Field]:
        return [field for field in self.fields.values() if field.table.name == table]

    def real(self, table: str, column: str) -> Field:
        return next(f for f in self.of_table(table) if f.column.name == column)

    def label_of(self, table: str) -> Field | None:
        """The field that names a row of `table`."""
        texts = [f for f in self.of_table(table) if f.kind == "text" and not f.formula]
        own = set(self.table_words[table])
        named = [f for f in texts if set(f.words) - own in ({"name"}, {"titl"}, set())]
        return next(
            iter(named or [f for f in texts if "name" in f.words and f.column.unique]), None
        )

    @cached_property
    def table_words(self) -> dict[str, tuple[str, ...]]:
        return {
            table.name: _stems(names.table_words(_english(table.name)))
            for table in self.profile.tables
        }

    def identifier(self, name: str) -> exp.Identifier:
        simple = r"[a-z_][a-z0-9_]*" if self.profile.dialect == "postgres" else r"[^\W\d]\w*"
        return exp.to_identifier(name, not re.fullmatch(simple, name) or name.lower() in _KEYWORDS)

    def path(
        self, joined: list[str], goal: str, through: Collection[str] = ()
    ) -> list[tuple[str, Link]] | None:
        """The shortest chain of links from `joined` to `goal`, each with the table that it adds."""
        paths: dict[str, list[tuple[str, Link]]] = {table: [] for table in joined}
        queue, links = list(joined), self.profile.links
        if through:
            links = sorted(
                links, key=lambda k: self.real(k.table, k.columns[0]).name not in through
            )
        for table in queue:
            for link in links:
                for near, far in ((link.table, link.parent), (link.parent, link.table)):
                    if near == table and far not in paths:
                        paths[far] = [*paths[near], (far, link)]
                        queue.append(far)
        return paths.get(goal)

    def is_kind_of(self, table: str, parent: str) -> bool:
        """Whether each row of `table` is one of `parent`'s, with more said about it."""
        links = (k for k in self.profile.links if (k.table, k.parent) == (table, parent))
        return any(self.real(table, link.columns[0]).column.unique for link in links)

    def is_below(self, table: str, parent: str) -> bool:
        """Whether joining `table` can repeat a row of `parent`."""
        return any(
            added == link.table and not self.real(added, link.columns[0]).column.unique
            for added, link in self.path([parent], table) or ()
        )

    def _add(
        self,
        table: Table,
        column: Column,
        kind: Kind,
        label: str,
        formula: exp.Expr | None = None,
        note: str | None = None,
    ) -> None:
        name = _slug(label if chinese.is_chinese(label) else column.name)
        if len(self.profile.tables) > 1 and not name.startswith(f"{_slug(table.name)}_"):
            name = f"{_slug(table.name)}_{name}"
        if name in _KEYWORDS or name[0].isdigit():
            name = f"c_{name}"
        while name in self.fields:
            name += "_2"
        words = _stems(self._speller.words(table, column.name, _english(label)))
        self.fields[name] = Field(name, table, column, kind, words, formula, note=note)

    def _formulas(self, table: Table) -> Iterator[tuple[str, exp.Expr, str]]:
        """Glossary terms that are arithmetic on the table's columns, and a missing revenue."""
        meanings = dict(self.glossary)
        own = self.of_table(table.name)
        words = {word for field in own for word in field.words}
        counts = [f for f in own if f.is_additive and {"quantity", "qty", "unit"} & set(f.words)]
        prices = [f for f in own if f.is_measure and "pric" in f.words]
        if len(counts) == len(prices) == 1 and not {"revenu", "sale", "amount", "total"} & words:
            pair = (self.identifier(f.column.name).sql() for f in (counts[0], prices[0]))
            meanings.setdefault("revenue", " * ".join(pair))
        for term, meaning in meanings.items():
            try:
                formula = parse_select(f"SELECT {meaning.rstrip('.')}", "duckdb").selects[0]
            except (QueryError, IndexError):
                continue
            allowed = (exp.Column, exp.Identifier, exp.Literal, exp.Paren)
            arithmetic = (exp.Add, exp.Sub, exp.Mul, exp.Div)
            columns = list(formula.find_all(exp.Column))
            if (
                isinstance(formula, arithmetic)
                and all(isinstance(node, allowed + arithmetic) for node in formula.walk())
                and columns
                and all(table.column(column.name) for column in columns)
                and not table.column(term)
            ):
                yield term, formula, f"{term} is taken as {meaning.rstrip('.')}."


def _stems(words: list[str]) -> tuple[str, ...]:
    return tuple(stem(word) for word in [w for w in words if w not in _LINKING] or words)


def _english(label: str) -> str:
    english = chinese.gloss(label)
    return english if english.strip() and not chinese.is_chinese(english) else label


def _slug(label: str) -> str:
    return identifiers([fold(_english(label))])[0]
