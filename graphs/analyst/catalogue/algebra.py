"""The nodes of a query plan. They compose, so a new kind of question needs no new node."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from scoregraph.graphs.analyst.catalogue.periods import Period
from scoregraph.tools.data.profile import Column, Kind, Table

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Field:
    """A real column or, with a `formula`, one that is computed. `words` are its name's stems."""

    name: str
    table: Table
    column: Column
    words: tuple[str, ...]
    role: str  # "amount" (adds up), "level" (doesn't), "number", "key", "year", "date" or "text"
    yes: Any = None  # in a yes/no column, the value that means yes
    formula: Term | None = None

    @property
    def kind(self) -> Kind:
        return self.column.kind

    @property
    def label(self) -> str:
        return self.column.label

    @property
    def is_measure(self) -> bool:
        return self.role in ("amount", "level", "number")


@dataclass(frozen=True)
class Grain:
    """A date's hour, weekday, day, week, month, quarter or year."""

    field: Field
    unit: str


@dataclass(frozen=True)
class Duration:
    """The time from `start` to `end`, in `unit`s."""

    start: Field
    end: Field
    unit: str = "day"


@dataclass(frozen=True)
class Lookup:
    """The value of `of` in the row whose `key` is this row's `link`. It needs no join."""

    link: Field
    key: Field
    of: Field


@dataclass(frozen=True)
class Unpivot:
    """Columns named for periods, read as one long table: the values if `figures`, else periods."""

    columns: tuple[tuple[int | str, Field], ...]
    figures: bool


@dataclass(frozen=True)
class Arithmetic:
    """A binary operation on row values or measures.

    `meaning` names it in the answer: "share" and "growth" are shown as percentages.
    """

    operator: str
    left: Term
    right: Term
    meaning: str | None = None
    name: str | None = dataclasses.field(default=None, compare=False)  # the user's term for it


@dataclass(frozen=True)
class Aggregate:
    """`function` over the rows of `table` that pass `where`.

    With `per`, `inner` is first computed for each value of that term, and `function` is applied to
    the results. `argument` is a percentile's fraction, or a correlation's second term.
    """

    function: str
    table: str
    of: Term | None = None
    where: tuple[Filter, ...] = ()
    per: Term | None = None
    inner: str = "sum"
    argument: Term | None = None
    name: str | None = dataclasses.field(default=None, compare=False)  # the user's term for it


@dataclass(frozen=True)
class Window:
    """A measure's "total" over all groups, its "running" total, or its "previous" period's value.

    `along` are the dimensions that the window spans. The others partition it.
    """

    kind: str
    measure: Term
    along: tuple[Term, ...]
    lag: int = 1


@dataclass(frozen=True)
class Scalar:
    """A scalar subquery. With `within`, it is computed for each row's own group."""

    plan: Plan
    within: Field | None = None


@dataclass(frozen=True)
class Compare:
    """A comparison: = (to any of the values), <, <=, >, >=, between, like or empty."""

    term: Term
    operator: str
    values: tuple[Term, ...] = ()


@dataclass(frozen=True, eq=False)
class During:
    """The date or year in `field` is in one of the `periods`."""

    field: Field
    periods: tuple[Period, ...]


@dataclass(frozen=True)
class Logic:
    operator: str  # "and", "or" or "not"
    parts: tuple[Filter, ...]


@dataclass(frozen=True)
class Linked:
    """The row has a linked row in `table` that passes `where`."""

    table: str
    where: tuple[Filter, ...] = ()


@dataclass(frozen=True)
class Among:
    """The row's `key` is among those that another plan returns."""

    key: Term
    plan: Plan


Term = (
    Field
    | Grain
    | Duration
    | Lookup
    | Unpivot
    | Arithmetic
    | Aggregate
    | Window
    | Scalar
    | float
    | str
)
Filter = Compare | During | Logic | Linked | Among


@dataclass(eq=False)
class Plan:
    """A query for rows of `table` or, if any part aggregates, for groups.

    With no columns, it selects whole rows. `hidden` dimensions are grouped by, but not shown. `top`
    is a limit, which applies to each group of `within` if that is given.
    """

    table: str
    dimensions: list[Term] = dataclasses.field(default_factory=list)
    measures: list[Term] = dataclasses.field(default_factory=list)
    filters: list[Filter] = dataclasses.field(default_factory=list)
    having: list[Filter] = dataclasses.field(default_factory=list)
    hidden: list[Term] = dataclasses.field(default_factory=list)
    order: list[tuple[Term, bool]] = dataclasses.field(default_factory=list)  # True is descending
    top: int | None = None
    within: list[Term] = dataclasses.field(default_factory=list)
    distinct: bool = False

    @property
    def columns(self) -> list[Term]:
        return list(dict.fromkeys([*self.dimensions, *self.measures]))


def find(node: object, kind: type[T], deep: bool = False) -> Iterator[T]:
    """Yields every node of type `kind` in `node`. It searches nested plans only if `deep`."""
    if isinstance(node, kind):
        yield node
    if isinstance(node, Field):
        yield from find(node.formula, kind, deep)
    elif isinstance(node, Lookup):
        yield from find(node.link, kind, deep)
    elif isinstance(node, list | tuple):
        for part in node:
            yield from find(part, kind, deep)
    elif dataclasses.is_dataclass(node) and not isinstance(node, Unpivot):
        for part in vars(node).values():
            if deep or not isinstance(part, Plan):
                yield from find(part, kind, deep)


def rewritten(node: T, change: Callable[[Any], Any]) -> T:
    """Returns a copy with each part replaced by `change(part)`. None takes it out of its list."""
    copy: Any = node
    if isinstance(node, list | tuple):
        parts = (rewritten(part, change) for part in node)
        return cast(T, type(node)(part for part in parts if part is not None))
    if dataclasses.is_dataclass(node) and not isinstance(node, Field | Unpivot | type):
        own = {name: rewritten(part, change) for name, part in vars(node).items()}
        is_same = all(own[name] is part or own[name] == part for name, part in vars(node).items())
        copy = node if is_same else dataclasses.replace(node, **own)
    return cast(T, change(copy))


def has_aggregate(node: object) -> bool:
    return any(find(node, Aggregate))


def tables_of(node: object) -> list[str]:
    linked = [part.table for part in find(node, Linked)]
    return list(dict.fromkeys([*linked, *(field.table.name for field in find(node, Field))]))


def restricted(measure: Term, *filters: Filter) -> Term:
    """Returns the measure, computed over only the rows that pass `filters`."""
    if not filters:
        return measure
    if isinstance(measure, Arithmetic):
        left, right = (restricted(side, *filters) for side in (measure.left, measure.right))
        return dataclasses.replace(measure, left=left, right=right, name=None)
    if isinstance(measure, Aggregate):
        return dataclasses.replace(measure, where=(*measure.where, *filters), name=None)
    return measure


def growth(before: Term, after: Term) -> Term:
    return Arithmetic("-", Arithmetic("/", after, before), 1, "growth")


def negated(condition: Filter) -> Filter:
    is_negative = isinstance(condition, Logic) and condition.operator == "not"
    return (
        condition.parts[0]
        if isinstance(condition, Logic) and is_negative
        else Logic("not", (condition,))
    )
