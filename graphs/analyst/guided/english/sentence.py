"""A question as a list of items, which rules merge until only the plan's parts are left."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.catalogue.joins import Joins
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.catalogue.words import stems
from scoregraph.graphs.analyst.guided.english.reading import Gap
from scoregraph.graphs.analyst.guided.english.vocabulary import is_verb

ADJECTIVES = ("filter", "distinct", "every")  # the kinds that may precede a noun
IDENTIFIER_WORDS = stems("id name no number code key title #")
_PARTICIPLES = ("left", "paid", "sent", "sold", "won", "lost")
_NON_EVENT_DATES = stems("update modified edited birth")


@dataclass(eq=False)
class Item:
    """A span of the question: a "noun", "value", "number", "period", "quote", "word" or a cue.

    A "word" is an unknown one. Rules merge items into "filter", "measure" and "group" items, whose
    `value` is a plan node. `lead` are the stop words before the item, and `start` and `end` its
    position in the text.
    """

    kind: str
    text: str
    start: int
    end: int
    value: Any = None
    fields: list[Field] = field(default_factory=list)  # the candidates, best first
    table: str | None = None
    exact: bool = False
    term: str | None = None  # the defined term that it stands for
    lead: tuple[str, ...] = ()
    clause: int = 0
    beside: list[a.Term] = field(default_factory=list)  # extra columns to show with a measure

    @property
    def word(self) -> str:
        return self.text.lower()

    @property
    def is_number(self) -> bool:
        return self.kind == "noun" and any(f.is_measure and f.yes is None for f in self.fields)

    @property
    def is_quantity(self) -> bool:
        return self.kind == "measure" or self.is_number

    @property
    def is_plural(self) -> bool:
        return self.word.endswith("s")

    @property
    def is_event(self) -> bool:
        """Whether it names a date by what happened then, as "completed" does."""
        dated = self.kind == "noun" and any(field.kind == "date" for field in self.fields[:1])
        return dated and not self.table and (self.word.endswith("ed") or self.word in _PARTICIPLES)

    @property
    def filtered_field(self) -> Field | None:
        """The field that a filter is on."""
        return next(a.find(self.value, Field), None)

    @property
    def is_flag(self) -> bool:
        return any(field.yes is not None for field in self.fields)

    @property
    def function(self) -> str | None:
        """The function's name, if the item is a plain aggregate."""
        return self.value.function if isinstance(self.value, a.Aggregate) else None

    @property
    def follows_verb(self) -> bool:
        return any(map(is_verb, self.lead))

    def after(self, words: str) -> bool:
        """Whether any of the space-separated `words` is in the item's lead."""
        return bool(set(words.split()) & set(self.lead))


class Sentence:
    """A question's items, and what the rules have found out so far.

    `gaps` are phrases to ask a model about, `guesses` are assumptions, and `flaws` are signs that
    the plan does not fit.
    """

    def __init__(self, text: str, items: list[Item], view: View, today: date) -> None:
        self.text, self.items, self.view, self.today = text, items, view, today
        self.defined: list[str] = []  # the terms that the user has defined
        self.gaps: list[Gap] = []
        self.guesses: list[str] = []
        self.flaws: list[str] = []
        self.lack: str | None = None
        self.dates: list[Field] = []  # the date fields that the question has named
        self.ranked_in: list[str] = []
        self.ranks_counts = False
        self.subjects: list[str] = []
        self.update_tables()

    def update_tables(self) -> None:
        """Updates the tables that the question names, its subject first, and those that it uses."""
        items = self.items
        nouns = [item for item in items if item.table]
        nouns.sort(key=lambda noun: not self.is_subject(noun))
        self.named = list(dict.fromkeys(noun.table for noun in nouns if noun.table))
        homes = [
            {f.table.name for f in i.fields}
            for i in items
            if i.kind in ("noun", "value") and not i.table
        ]
        homes += [
            set(a.tables_of(item.value)) for item in items if item.kind in ("filter", "measure")
        ]
        sure = [table for home in homes if len(home) == 1 for table in home]
        self.tables = list(dict.fromkeys([*self.named, *sure])) or [self.view.main_table()]
        self.links = {(f.table.name, f.column.name) for item in items for f in item.fields}
        self.joins = Joins(self.view.profile, {*self.tables, *self.links})

    def is_subject(self, noun: Item) -> bool:
        """Whether the question asks for these entities: "which stores", "top 3 stores"."""
        before = self.previous(
            noun, "number", "limit", "top", "extreme", "each", over=("value", "filter", "word")
        )
        is_count = before and (
            before.word in ("most", "least", "fewest") or self.previous(before, "compare")
        )
        return noun.lead[-1:] == ("which",) or bool(before and not is_count and not noun.lead)

    def each(self, *kinds: str) -> Iterator[Item]:
        """Yields the items of those kinds, skipping any that are merged away meanwhile."""
        return (item for item in list(self.items) if item.kind in kinds and item in self.items)

    def first(self, *kinds: str) -> Item | None:
        return next(self.each(*kinds), None)

    def next(self, item: Item, *kinds: str, over: Sequence[str] = (), step: int = 1) -> Item | None:
        """The next item in the clause if it is of `kinds`, skipping items of the `over` kinds."""
        index = self.items.index(item) + step if item in self.items else -1
        while 0 <= index < len(self.items) and (other := self.items[index]).clause == item.clause:
            if other.kind in kinds or not kinds:
                return other
            if other.kind not in over:
                break
            index += step
        return None

    def previous(self, item: Item, *kinds: str, over: Sequence[str] = ()) -> Item | None:
        return self.next(item, *kinds, over=over, step=-1)

    def merge(self, kind: str, value: Any, *parts: Item | None) -> Item:
        """Merges `parts` into whichever comes first in the text, and returns that item."""
        head, *rest = sorted({p for p in parts if p in self.items and p}, key=self.items.index)
        head.end = max(part.end for part in (head, *rest))
        head.kind, head.value, head.text = kind, value, self.text[head.start : head.end]
        head.fields, head.table = [], None
        self.drop(*rest)
        return head

    def add(self, kind: str, value: Any) -> Item:
        """Appends and returns an item for something that the question only implies."""
        self.items.append(Item(kind, "", len(self.text), len(self.text), value, clause=-1))
        return self.items[-1]

    def drop(self, *parts: Item | None) -> None:
        self.items = [item for item in self.items if item not in parts]

    def pick(self, item: Item, wanted: Callable[[Field], object] = bool) -> Field:
        """Returns the field that `item` names. A tie is recorded as a gap, for a model to break."""
        fields = [field for field in item.fields if wanted(field)] or item.fields
        tied = [f for f in fields if f.table is fields[0].table]
        keys = all(IDENTIFIER_WORDS & set(f.words) for f in tied) and not item.is_number
        if len(tied) > 1 and not keys:
            options = [self.view.title(field) for field in tied]
            if item.kind == "value":
                options = [
                    f'{o} is "{item.value[f][0]}"' for o, f in zip(options, tied, strict=True)
                ]
            self.gaps.append(Gap(phrase=item.text, options=options, is_tie=True))
        return fields[0]

    def number(self, item: Item) -> Field:
        return self.pick(item, lambda field: field.is_measure)

    def base_table(self, term: object) -> str:
        """The table whose rows a term is computed on: the finest-grained one that it reads."""
        if measure := next(a.find(term, a.Aggregate), None):
            return measure.table
        tables = a.tables_of(term) or self.tables
        return next(
            (t for t in tables if not any(self.joins.is_many_side(o, t) for o in tables)), tables[0]
        )

    def near(self, table: str, wanted: Callable[[Field], object]) -> list[Field]:
        """The wanted fields of `table` or, if it has none, of the nearest linked table."""
        fields = [field for field in self.view.fields.values() if wanted(field)]

        def cost(other: str) -> tuple[bool, int, bool]:
            below, hops = self.joins.is_many_side(other, table), self.joins.distance([table], other)
            return below and hops > 0, hops, other not in self.tables

        costs = {name: cost(name) for name in {field.table.name for field in fields}}
        best = min((cost for cost in costs.values() if cost[1] < 1000), default=None)
        return [field for field in fields if costs[field.table.name] == best]

    def date_field(self, table: str) -> Field | None:
        """The date that periods and trends are about, where the question names none."""
        dates = self.near(table, lambda f: f.role == "date" and not _NON_EVENT_DATES & set(f.words))
        dates.sort(key=lambda f: not set(f.words) & set(self.view.table_words[f.table.name]))
        own = [field for field in self.view.of_table(table) if field.role == "year"]
        if own and not (dates and dates[0].table.name == table):
            return own[0]
        return next(iter(dates or self.near(table, lambda f: f.role in ("year", "date"))), None)

    def time_group(self) -> a.Term | None:
        """What the question groups by, if that is a date or a year."""
        terms: list[a.Term] = [group.value for group in self.each("group")]
        timed = (t for t in terms if any(f.role in ("date", "year") for f in a.find(t, Field)))
        return next(timed, None)

    def money(self) -> Field | None:
        """The default amount field, for a question that names none."""
        others = [
            self.view.main_table(),
            *(t for t in self.view.table_words if self.view.money_of(t)),
        ]
        # An invoice's total can't be divided among products, but its lines can.
        others.sort(key=lambda other: any(self.joins.is_many_side(t, other) for t in self.tables))
        tables = [*self.tables, *others[:1]]
        wide = [f for f in self.view.of_table(tables[0]) if getattr(f.formula, "figures", False)]
        return next(filter(None, [*wide, *map(self.view.money_of, tables)]), None)

    def count(self, noun: Item | None = None, distinct: bool = False) -> a.Aggregate:
        """A count of the entities that `noun` names or, without a noun, of rows."""
        if not noun or not noun.fields or (noun.table and not (distinct and noun.exact)):
            return a.Aggregate("count", (noun and noun.table) or self.tables[0])
        key = self.pick(noun, lambda field: field.role == "key")
        tested = [getattr(item.value, "term", None) for item in self.each("filter")]
        if (key.column.unique and not key.column.empty) or (key in tested and key.role != "key"):
            return a.Aggregate("count", key.table.name)
        return a.Aggregate("distinct", key.table.name, key)

    def measure(self, item: Item | None) -> a.Term:
        """An item as a measure: a number is summed or averaged, and anything else is counted."""
        if item and item.kind == "measure":
            return item.value  # type: ignore[no-any-return]
        if item and item.is_number:
            return aggregate(self.number(item), self)
        money = self.money()
        if not item and money and isinstance(money.formula, a.Unpivot):
            return aggregate(money, self)
        return self.count(item)

    def key(self, noun: Item) -> a.Term | None:
        """The key of the entities that `noun` names."""
        if noun.table:
            return self.view.key_of(noun.table)
        return self.pick(noun, lambda field: field.role == "key") if noun.fields else None


def aggregate(term: a.Term, sentence: Sentence, function: str | None = None) -> a.Term:
    """Applies `function` to a row-level term. By default, amounts are summed, levels averaged."""
    formula = term.formula if isinstance(term, Field) else term
    if a.has_aggregate(term):
        return term
    whole = function in (None, "sum") or (function == "avg" and getattr(formula, "meaning", None))
    if isinstance(formula, a.Arithmetic) and formula.operator == "/" and whole:
        sides = formula.left, formula.right
        if all(any(a.find(side, Field)) for side in sides):  # a ratio of totals, not of rows
            left, right = (a.Aggregate("sum", sentence.base_table(side), side) for side in sides)
            return a.Arithmetic("/", left, right, formula.meaning)
    is_level = isinstance(term, Field) and term.role == "level"
    return a.Aggregate(function or ("avg" if is_level else "sum"), sentence.base_table(term), term)
