"""The semantic layer over a profile: each column's role, and the columns that can be derived."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import duckdb
from sqlglot import exp

from scoregraph.graphs.analyst.catalogue import abbreviations, chinese
from scoregraph.graphs.analyst.catalogue.algebra import (
    Arithmetic,
    Duration,
    Field,
    Lookup,
    Term,
    Unpivot,
)
from scoregraph.graphs.analyst.catalogue.joins import Joins
from scoregraph.graphs.analyst.catalogue.periods import period_of_label
from scoregraph.graphs.analyst.catalogue.words import stem, stems
from scoregraph.tools.data.profile import (
    Column,
    Kind,
    Link,
    Profile,
    Table,
    fold,
    identifiers,
    quoted,
)
from scoregraph.tools.data.row_shapes import wording

Cells = Mapping[tuple[str, str], Counter[Any]]

MONEY = tuple(map(stem, ("revenue", "sales", "turnover", "total", "amount", "spend", "value")))
UNITS = stems("quantity qty unit sold volume")
_MONEY_WORDS = stems("spent expense profit cost income charge fee tax paid payment")
_AMOUNTS = UNITS | set(MONEY) | _MONEY_WORDS
_LEVELS = stems(
    """price rate average percent percentage per margin ratio age score rating temperature height
    level rank length duration speed salary tenure position %"""
)
_KEYS = stems("id code zip zipcode sku postal postcode phone key ref")
# The stems of a label column's name once the table's name is removed, best first.
_LABELS: list[list[set[str]]] = [
    [{"nam"}],
    [{"first", "nam"}, {"last", "nam"}],
    [{"titl"}],
    [set()],
]
_IN_STOCK, _BOUGHT = stems("stock hand inventory"), stems("buy buying purchase wholesale")
_ENTITY_WORDS = stems("customer client user product store employee account")
_YES, _NO = {"t", "y", "yes", "true", "1", "是"}, {"f", "n", "no", "false", "0", "否"}
_MAX_FLAG_SPELLINGS = 50
_STARTS = stems("start begin open pickup created depart departure in admit admission")
_ENDS = stems("end finish close dropoff off resolved arrive arrival out discharge completed")
_KEYWORDS = frozenset(
    word
    for (word,) in duckdb.connect()
    .execute("SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'")
    .fetchall()
) | {"index", "transaction", "set", "user", "update", "delete", "insert", "drop", "add", "by"}


class View:
    """A source's columns as fields with roles, and the joins between its tables.

    `fields` has every real and derived column, by a name that is unique in the source.
    """

    def __init__(self, profile: Profile, cells: Cells) -> None:
        self.profile, self._cells, self.joins = profile, cells, Joins(profile)
        self.fields: dict[str, Field] = {}
        self._by_table: dict[str, list[Field]] = {table.name: [] for table in profile.tables}
        self.empty_columns: list[Column] = []
        self._expander = abbreviations.NameExpander(profile)
        self._parents = {(k.table, c): k.parent for k in profile.links for c in k.columns}
        self._parent_tables: dict[str, list[str]] = {table.name: [] for table in profile.tables}
        for link in profile.links:
            self._parent_tables[link.table].append(link.parent)
        self._link_columns = set(self._parents) | {
            (k.parent, c) for k in profile.links for c in k.parent_columns
        }
        self.table_words = {
            table.name: tuple(map(stem, abbreviations.table_words(_english(table.name))))
            for table in profile.tables
        }
        for table in profile.tables:
            for column in table.columns:
                if table.complete and table.seems_empty(column):
                    self.empty_columns.append(column)  # these get no field, so nothing uses them
                else:
                    self._add(table, column)
        for table in profile.tables:
            self._trim_name(table)
            self._add_unpivoted(table)
            for label, role, formula in self._derived_columns(table):
                self._add(table, _computed_column(table, label), role=role, formula=formula)
        self.self_links = [
            f
            for f in self.fields.values()
            if self.parent_of(f) == f.table.name and self.key_of(f.table.name)
        ]
        for field in self.self_links:
            for name in self.labels_of(field.table.name):
                self._register(self.looked_up(field, name))

    @cached_property
    def name_words(self) -> set[str]:
        """Every stem in the name of a table or a field."""
        names = (*self.table_words.values(), *(field.words for field in self.fields.values()))
        return {word for words in names for word in words}

    def of_table(self, table: str) -> list[Field]:
        return self._by_table[table]

    def values(self, field: Field) -> Counter[Any]:
        """How often each value was seen in the field."""
        if isinstance(field.formula, Unpivot) and not field.formula.figures:
            return Counter(period for period, _ in field.formula.columns)
        return Counter() if field.formula else self._cells[field.table.name, field.column.name]

    def parent_of(self, field: Field) -> str | None:
        """The table that the field references, if it is a foreign key."""
        return self._parents.get((field.table.name, field.column.name))

    def looked_up(self, link: Field, of: Field) -> Field:
        """A field for `of` in the row that `link` points at, such as the manager's name."""
        if known := self.fields.get(name := f"{link.name}_{of.column.name}"):
            return known
        own = set(self.table_words[of.table.name])
        role = [word for word in link.words if word not in _KEYS | {"number"}] or link.words
        prefix = re.sub(r"(?i)[ _]?(id|number|code|cd)$", "", link.label)
        column = of.column.model_copy(
            update={
                "label": f"{prefix} {of.label}",
                "unique": False,
                "name": f"{link.column.name}_{of.column.name}",
            }
        )
        words = (*role, *(word for word in of.words if word not in own))
        formula = Lookup(link, self.key_of(of.table.name) or link, of)
        return Field(name, link.table, column, words, of.role, formula=formula)

    def flag_value(self, field: Field, word: str) -> str | None:
        """The value that a yes/no column uses for `word`, if `word` means yes or no."""
        same = next((words for words in (_YES, _NO) if fold(word) in words), set())
        return next(
            (str(v) for v in self.values(field) if field.yes is not None and fold(str(v)) in same),
            None,
        )

    def has_parallel_link(self, field: Field) -> bool:
        """Whether another column references the same table, as origin and destination do."""
        parent, others = self.parent_of(field), self.of_table(field.table.name)
        used = [
            other for other in others if other.column.distinct and self.parent_of(other) == parent
        ]
        return parent is not None and len(used) > 1

    def main_table(self) -> str:
        """The fact table: preferably one with amounts, then with dates, then the most rows."""

        def weight(table: Table) -> tuple[bool, bool, bool, int]:
            roles = {field.role for field in self.of_table(table.name)}
            return not table.elsewhere, "amount" in roles, "date" in roles, table.rows

        return max(self.profile.tables, key=weight).name

    def key_of(self, table: str) -> Field | None:
        """The field that uniquely identifies a table's rows."""
        unique = [f for f in self.of_table(table) if f.column.unique and not f.column.empty]
        keys = [f for f in unique if f.role == "key"] + [f for f in unique if f.role == "text"]
        return next(iter(keys), None)

    def order_key(self) -> Field | None:
        """In a single table of order lines, the field that holds the order number."""
        table = self.profile.tables[0]
        if not (first := next(iter(self.of_table(table.name)), None)):
            return None
        repeats = table.rows / 50 < first.column.distinct and not first.column.unique
        is_order = first.role == "key" and not _ENTITY_WORDS & set(first.words)
        return first if repeats and is_order and not self.key_of(table.name) else None

    def labels_of(self, table: str) -> list[Field]:
        """The fields that name a row of `table`."""
        own = set(self.table_words[table]) | {"ful", "full"}
        texts = [
            f
            for f in self.of_table(table)
            if f.role == "text" and not isinstance(f.formula, Lookup)
        ]
        rests = [
            (f, {w for w in f.words if not any(abbreviations.abbreviates(w, o) for o in own)})
            for f in texts
        ]
        for wanted in _LABELS:
            if found := [field for field, rest in rests if rest in wanted]:
                return found[: len(wanted)]
        return [f for f in texts if "nam" in f.words and f.column.unique][:1]

    def money_of(self, table: str) -> Field | None:
        """The field that "sales" or "how much" refers to in the table."""
        amounts = [f for f in self.of_table(table) if f.role == "amount"]
        # "Total" alone does not mean money: "total payment" ranks above "total visits".
        by_name = sorted(amounts, key=lambda f: (len(f.words), not _MONEY_WORDS & set(f.words)))
        ranked = [f for word in MONEY for f in by_name if word in f.words]
        rest = [field for field in amounts if not UNITS & set(field.words)]
        return next(iter(ranked + rest + amounts), None)

    def position(self, table: Table) -> Field:
        """A field for a row's position in its file."""
        return Field(
            "rowid", table, Column(name="rowid", label="position", kind="number"), (), "key"
        )

    def title(self, field: Field) -> str:
        """The field's name as shown to users and models."""
        several = len(self.profile.tables) > 1
        return f"{field.table.name}.{field.label}" if several else field.label

    def quote(self, name: str) -> str:
        """The name as a SQL identifier, quoted only if it has to be."""
        simple = r"[a-z_][a-z0-9_]*" if self.profile.dialect == "postgres" else r"[^\W\d]\w*"
        needed = not re.fullmatch(simple, name) or name.lower() in _KEYWORDS
        dialect = "mysql" if self.profile.dialect == "mysql" else None  # it has its own keywords
        return exp.to_identifier(name, needed).sql(dialect)

    def address(self, table: Table) -> str:
        """The table as SQL names it: with its schema, if it is not on the search path."""
        parts = table.place if table.place and table.elsewhere else [table.name]
        return ".".join(map(self.quote, parts))

    def table_sql(self, name: str) -> str:
        """The table for a FROM clause, after which it goes by its name in the profile."""
        table = self.profile.table(name)
        assert table
        is_renamed = table.place and table.place[1] != name
        return self.address(table) + f" AS {self.quote(name)}" * bool(is_renamed)

    def column_sql(self, table: str, column: str) -> str:
        return f"{self.quote(table)}." * (len(self.profile.tables) > 1) + self.quote(column)

    def link_sql(self, link: Link) -> str:
        """The condition that joins the link's tables."""
        child, parent = (
            self.address(table) if (table := self.profile.table(name)) else name
            for name in (link.table, link.parent)
        )
        pairs = zip(link.columns, link.parent_columns, strict=True)
        return " AND ".join(f"{child}.{self.quote(a)} = {parent}.{self.quote(b)}" for a, b in pairs)

    def quote_headers(self, text: str) -> str:
        """Quotes the multi-word column headers that appear unquoted in `text`."""
        labels = {field.label for field in self.fields.values() if not field.label.isidentifier()}
        for label in sorted(labels, key=len, reverse=True):
            bare = rf"""(?<![\w"']){re.escape(label)}(?![\w"'])"""
            text = re.sub(
                bare,
                quoted(label, self.profile.dialect).replace("\\", r"\\"),
                text,
                flags=re.IGNORECASE,
            )
        return text

    def resolve(self, column: exp.Column) -> Field | None:
        """The field that a query's column refers to."""
        select = column.parent_select
        while select:
            for source in select.find_all(exp.Table):
                table = self.profile.table(source.name, source.db)
                owns = column.table.lower() in ("", source.alias_or_name.lower())
                for field in (
                    self.of_table(table.name)
                    if table and owns and source.parent_select is select
                    else ()
                ):
                    if field.column.name.lower() == column.name.lower() and not field.formula:
                        return field
            select = select.parent_select
        return None

    def used_by(self, query: exp.Expr) -> list[Field]:
        """The fields that a query refers to."""
        return list(dict.fromkeys(filter(None, map(self.resolve, query.find_all(exp.Column)))))

    def _add(self, table: Table, column: Column, **given: Any) -> None:
        label = column.label
        name = identifiers([fold(_english(label if chinese.is_chinese(label) else column.name))])[0]
        owner = identifiers([fold(_english(table.name))])[0]
        if len(self.profile.tables) > 1 and not name.startswith(f"{owner}_"):
            name = f"{owner}_{name}"
        while name in self.fields:
            name += "_2"
        words = tuple(map(stem, self._expander.words(table, column.name, _english(label))))
        field = Field(name, table, column, words, "text")
        if words == ("report",) and self._parents.get((table.name, column.name)) == table.name:
            field = replace(field, words=(stem("manager"),))  # "reports to"
        self._register(
            replace(field, **given or {"role": self._role(field), "yes": self._yes_value(field)})
        )

    def _register(self, field: Field) -> None:
        self.fields[field.name] = field
        self._by_table[field.table.name].append(field)

    def _role(self, field: Field) -> str:
        column, words = field.column, set(field.words)
        if column.kind == "date":
            return "date"
        numbered = field.words[-1:] in (("no",), ("number",), ("#",)) and column.distinct > 30
        numbered |= len(field.words) > 1 and field.words[-1] in ("no", "#")
        linking = (field.table.name, column.name) in (
            self._link_columns if column.kind == "number" else self._parents
        )
        if _KEYS & words or numbered or linking:
            return "key"
        if column.kind == "text":
            return "text"
        dated = "year" in words or re.search(r"(?i)(ed|born|built|season|date|fy)$", column.label)
        seen = self.values(field) if dated or column.unique else ()
        whole = [int(v) for v in seen if str(v).isdecimal()]
        if dated and whole and min(whole) >= 1000 and max(whole) <= 2200:
            return "year"
        if column.unique and whole and max(whole) - min(whole) + 1 == column.distinct > 5:
            return "key"  # it numbers the rows
        per_unit = field.words[:1] == ("unit",) and len(words) > 1 and "sold" not in words
        if (_LEVELS & words and "total" not in words) or per_unit or column.unit == "%":
            return "level"
        return "amount" if _AMOUNTS & words else "number"

    def _yes_value(self, field: Field) -> Any:
        """The value that means yes, if the field is a yes/no column."""
        if len(self.values(field)) > _MAX_FLAG_SPELLINGS:
            return None
        seen = {fold(str(value)): value for value in self.values(field)}
        yes = [value for key, value in seen.items() if key in _YES]
        others = [key for key in seen if key.split(" ")[0] not in _YES | _NO]
        counts = field.kind == "number" and (len(seen) < 2 or (_AMOUNTS | _KEYS) & set(field.words))
        return yes[0] if len(yes) == 1 and not others and not counts else None

    def _trim_name(self, table: Table) -> None:
        """Removes a junction table's name words, and any word that also names a flag column."""
        own, words = self.of_table(table.name), self.table_words[table.name]
        parents = {self.parent_of(field) for field in own} - {None}
        is_link = len(parents) > 1 and all(self.parent_of(f) or "updat" in f.words for f in own)
        flags = {field.words for field in own if field.yes is not None}
        kept = tuple(word for word in words if (word,) not in flags) or words
        self.table_words[table.name] = () if is_link and len(words) > 1 else kept

    def _add_unpivoted(self, table: Table) -> None:
        """Unpivots columns named for years or months: a period field, and a field per measure."""
        own = self.of_table(table.name)
        series = _period_columns(own)
        periods = {period: field for columns in series.values() for period, field in columns}
        if len(set(map(type, periods))) != 1:
            return
        for _, field in itertools.chain(*series.values()):
            own.remove(self.fields.pop(field.name))
        # A column of the periods' total would give the whole of it for any one period.
        whole = sum(self._sum(field) for _, field in series.get("", ()))
        for field in [f for f in own if f.is_measure and whole and table.complete]:
            if math.isclose(self._sum(field), whole) and wording(field.label) in ("total", "all"):
                own.remove(self.fields.pop(field.name))
        taken = {word for field in own if not field.is_measure for word in field.words}
        first = next(iter(periods))
        role = "year" if isinstance(first, int) else "date" if first[0].isdigit() else "text"
        kind: Kind = "number" if role == "year" else "date" if role == "date" else "text"
        column = _computed_column(table, "year" if role == "year" else "month", kind)
        column.low, column.high, column.distinct = min(periods), max(periods), len(periods)
        self._add(table, column, role=role, formula=Unpivot(tuple(periods.items()), False))
        for name, columns in series.items():
            # Columns that are named only by their period take the table's name.
            label = abbreviations.table_words(name or table.name)
            words = (*(word for word in map(stem, label) if name or word not in taken), "amount")
            figures = {"role": "amount", "formula": Unpivot(tuple(columns), True), "words": words}
            self._add(table, _computed_column(table, " ".join(label)), **figures)
        if "" in series:
            self.table_words[table.name] = ()

    def _sum(self, field: Field) -> float:
        numbers = ((v, n) for v, n in self.values(field).items() if isinstance(v, int | float))
        return sum(value * count for value, count in numbers)

    def _derived_columns(self, table: Table) -> Iterator[tuple[str, str, Term]]:
        """Yields revenue, profit, margin and duration, if the table has only their inputs."""

        def named(*wanted: str, within: str = table.name) -> list[Field]:
            words = set(map(stem, wanted))
            return [f for f in self.of_table(within) if f.is_measure and words & set(f.words)]

        def nearest(word: str) -> list[Field]:
            parents = self._parent_tables[table.name]
            return named(word) or [f for parent in parents for f in named(word, within=parent)]

        counts = [field for field in named("quantity", "qty", "units") if field.role == "amount"]
        if len(self.profile.tables) > 1:  # what is in stock was not sold
            counts = [field for field in counts if not _IN_STOCK & set(field.words)]
        prices = [field for field in nearest("price") if "cost" not in field.words]
        prices = [field for field in prices if not _BOUGHT & set(field.words)] or prices
        if len(counts) == len(prices) == 1 and not named("revenue", "sales", "amount", "total"):
            yield "revenue", "amount", Arithmetic("*", counts[0], prices[0])
        elif (
            not counts
            and len(sold := [f for f in named("price") if {"sal", "sold", "paid"} & set(f.words)])
            == 1
            and not self.money_of(table.name)
        ):
            yield "revenue", "amount", sold[0]
        revenue, costs = self.money_of(table.name), named("cogs") or nearest("cost")
        around = [
            f
            for t in (table.name, *self._parent_tables[table.name])
            for f in named("price", within=t)
        ]
        costs = costs or [
            field for field in around if field not in prices and _BOUGHT & set(field.words)
        ]
        profit = next(iter(named("profit")), None)
        if (
            revenue
            and len(costs) == 1
            and revenue is not costs[0]
            and not named("profit", "income")
        ):
            each = costs[0].table is not table or costs[0].role != "amount"
            if counts or not each:
                cost = Arithmetic("*", counts[0], costs[0]) if each else costs[0]
                yield "profit", "amount", Arithmetic("-", revenue, cost)
                profit = self.of_table(table.name)[-1]
        if revenue and profit and revenue is not profit and not named("margin"):
            yield "profit margin", "level", Arithmetic("/", profit, revenue, "margin")
        dates = [field for field in self.of_table(table.name) if field.role == "date"]
        starts, ends = ([f for f in dates if words & set(f.words)] for words in (_STARTS, _ENDS))
        if len(starts) == len(ends) == 1 and starts != ends and not named("duration"):
            yield "duration", "level", Duration(starts[0], ends[0])


def _period_columns(fields: list[Field]) -> dict[str, list[tuple[int | str, Field]]]:
    """Groups columns such as "2020" or "Sales 2020", with their periods, by their other words."""
    series: dict[str, list[tuple[int | str, Field]]] = {}
    for field in (field for field in fields if field.kind == "number"):
        parts = re.split(r"[ _-]{0,9}((?:19|20)\d\d)[ _-]*", field.label)
        if period := period_of_label(field.label):
            series.setdefault("", []).append((period, field))
        elif len(parts) == 3 and not re.search(r"\d", name := parts[0] + parts[2]):
            series.setdefault(name, []).append((int(parts[1]), field))
    return {name: columns for name, columns in series.items() if len(columns) > 1}


def _computed_column(table: Table, label: str, kind: Kind = "number") -> Column:
    return Column(name=identifiers([label])[0], label=label, kind=kind, distinct=table.rows)


def derived_field(table: Table, label: str, role: str, formula: Term) -> Field:
    """Returns a field that is computed from others, for one question."""
    column = _computed_column(table, label)
    return Field(
        column.name, table, column, tuple(map(stem, column.name.split("_"))), role, formula=formula
    )


def _english(label: str) -> str:
    english = chinese.gloss(label)
    return english if english.strip() and not chinese.is_chinese(english) else label
