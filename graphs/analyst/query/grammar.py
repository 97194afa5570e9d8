"""A regular expression for the queries that fit a question.

Given to the server as a JSON-schema `pattern`, it leaves a small model only real fields, and the
question's own values, numbers and operations.
"""

import re
from collections.abc import Iterable

from scoregraph.graphs.analyst.question.reading import Bound, Computation, Reading, Value
from scoregraph.graphs.analyst.question.sentence import in_play
from scoregraph.graphs.analyst.view import View

_MOST_FIELDS = 20
_SPECIAL = re.compile(r"[][.*+?(){}|]")


def pattern(reading: Reading, view: View, names: dict[str, str]) -> str:
    """`names` gives each field's name as the model sees it."""
    return f"^{_Grammar(reading, view, names).query()}$"


def spoken(value: str) -> str:
    """A value as the model sees it. Quotes and backslashes would end its string or the JSON."""
    return re.sub(r"""['"\\^$\x00-\x1f]""", " ", value)


def ranks_totals(reading: Reading, view: View) -> bool:
    """Whether "which product sold most" is about each product's total, and not its best row."""
    if not (reading.ranked and reading.shown):
        return False
    subject = view[reading.shown[0].fields[0]]
    targets = [view[name] for name in reading.extremes[0].fields]
    single = re.search(r"\b(single|individual|once|one (order|sale|go))\b", reading.text.lower())
    elsewhere = any(target.table.name != subject.table.name for target in targets)
    repeats = subject.grain or not subject.column.unique or elsewhere
    return bool(targets and repeats and not single and all(t.is_additive for t in targets))


class _Grammar:
    def __init__(self, reading: Reading, view: View, names: dict[str, str]) -> None:
        self._reading, self._view, self._names = reading, view, names
        self._having = [bound for bound in reading.bounds if self._is_on_groups(bound)]

    def query(self) -> str:
        """Code adds the GROUP BY, which small models forget."""
        return f"SELECT {self._select()} FROM data{self._where()}{self._tests()}{self._order()}"

    def _select(self) -> str:
        reading = self._reading
        named = {self._view[m.fields[0]].table.name for m in reading.shown}
        groups = [group for group in reading.groups if group.table not in named]
        items = [self._any(mention.fields) for mention in (*groups, *reading.shown)]
        tested_only = {(bound.aggregate or "count").upper() for bound in self._having if items}
        items += [self._calls(c) for c in reading.computations if c.function not in tested_only]
        distinct = "DISTINCT " * ("distinct" in reading.operations and not reading.computations)
        # In "the nationality of the singers", an unknown word may be what is asked for.
        opening = " ".join(reading.words[: reading.shown[0].end + 1]) if reading.shown else ""
        vague = any(words in opening for words in reading.unknown)
        if items and not (vague and all(m.table for m in reading.shown)):
            return distinct + ", ".join(dict.fromkeys(items))
        # The rules can't tell what is asked for, so the model chooses.
        tested = {name for value in reading.values for name in value.places}
        fields = [f.name for f in in_play(reading, self._view) if f.name not in tested]
        if reading.inner_from is not None and reading.values and not reading.computations:
            return self._any(reading.values[-1].places)  # "who is after Ann" asks for another name
        asks_one = reading.words[0].lower() in ("which", "who", "whose") and not self._has_label()
        if not fields or not (reading.unknown or reading.ranked or self._having or asks_one):
            label = self._view.label_of(reading.tables[0]) if reading.tables else None
            whole = re.search("information|details|everything|rows|records", reading.text.lower())
            return (
                self._any([label.name]) if label and label.name in fields and not whole else r"\*"
            )
        field = self._any(fields[:_MOST_FIELDS])
        several = f"(, {field})?" * ("and" in reading.words)
        any_row = not (reading.unknown or asks_one)
        return distinct + _either([field + several, r"\*"][: 1 + any_row])

    def _has_label(self) -> bool:
        return any(self._view.label_of(table) for table in self._reading.tables[:1])

    def _calls(self, computation: Computation) -> str:
        call = self._call(computation.function, computation.fields)
        mentions = [m for m in self._reading.mentions if set(m.fields) & set(computation.fields)]
        several = len({tuple(mention.fields) for mention in mentions}) > 1
        return f"{call}(, {call})?" if several and "and" in self._reading.words else call

    def _where(self, inner: bool = False, but: Bound | None = None) -> str:
        reading = self._reading
        split = len(reading.words) if reading.inner_from is None else reading.inner_from
        conditions = [
            (v.start, self._equals(v)) for v in reading.values if (v.start >= split) == inner
        ]
        conditions += [
            (bound.end, self._compares(bound))
            for bound in reading.bounds
            if bound not in [*self._having, but]
            and bound.fields
            and (bound.start >= split) == inner
        ]
        conditions.sort()
        text = ""
        for index, (position, condition) in enumerate(conditions):
            either = index and "or" in reading.words[conditions[index - 1][0] : position]
            text += f" {'OR' if either else 'AND' if index else 'WHERE'} {condition}"
        return text

    def _equals(self, value: Value) -> str:
        operator = ("=", "!=", "LIKE", "NOT LIKE")[2 * value.partial + value.negated]
        return _either(
            f"{self._names[name]} {operator} '{_literal(spoken(spelling))}'"
            for name, spelling in value.places.items()
        )

    def _compares(self, bound: Bound) -> str:
        if bound.numbers:
            return f"{self._any(bound.fields)} {_limit(bound)}"
        names = [self._names[field] for field in bound.fields]
        tests = _either(rf"{n} {bound.operator} \(SELECT {self._others(bound, n)}\)" for n in names)
        if bound.operator == "=" and (values := self._reading.values):  # the same, but not itself
            return f"{tests} AND {self._equals(values[-1].model_copy(update={'negated': True}))}"
        return tests

    def _others(self, bound: Bound, name: str) -> str:
        rows = f"FROM data{self._where(inner=True) if bound.against else ''}"
        if (
            bound.against and self._reading.inner_from is None
        ):  # the extreme of the rows asked about
            rows = f"FROM data{self._where(but=bound)}"
        if bound.at:
            direction = "DESC" if bound.at.descending else "ASC"
            return f"{name} {rows} ORDER BY {self._any(bound.at.fields)} {direction} LIMIT 1"
        return rf"{bound.against or 'AVG'}\({name}\) {rows}"

    def _is_on_groups(self, bound: Bound) -> bool:
        grouped = self._reading.shown or self._reading.groups
        return bool(bound.numbers and (not bound.fields or (bound.aggregate and grouped)))

    def _tests(self) -> str:
        tests = [
            f"{self._call((bound.aggregate or 'count').upper(), bound.fields)} {_limit(bound)}"
            for bound in self._having
        ]
        return f" HAVING {' AND '.join(tests)}" if tests else ""

    def _order(self) -> str:
        reading = self._reading
        if reading.ranked:
            (extreme,) = reading.extremes
            direction = "DESC" if extreme.descending else "ASC"
            return (
                f" ORDER BY {self._rank_key(extreme.fields)} {direction} LIMIT {reading.top or 1}"
            )
        limit = f" LIMIT {reading.top}" if reading.top else ""
        if "sort" not in reading.operations:
            return limit
        counted = reading.counted.fields if reading.counted else []
        computed = {*counted, *(name for c in reading.computations for name in c.fields)}
        keys = [self._names[name] for name in reading.sort if name not in computed]
        keys = keys or [self._call(c.function, c.fields) for c in reading.computations]
        direction = "DESC" if reading.descending else "ASC"
        return f" ORDER BY {_either(keys)} {direction}{limit}" if keys else limit

    def _rank_key(self, fields: list[str]) -> str:
        if not fields:
            return self._call("COUNT", [])
        for function in ("avg", "median", "sum"):
            if function in self._reading.operations and self._view[fields[0]].is_measure:
                return self._call(function.upper(), fields)
        totals = ranks_totals(self._reading, self._view)
        return self._call("SUM", fields) if totals else self._any(fields)

    def _call(self, function: str, fields: list[str]) -> str:
        if function == "COUNT":
            return rf"COUNT\(DISTINCT {self._any(fields)}\)" if fields else r"COUNT\(\*\)"
        return rf"{function}\({self._any(fields)}\)"

    def _any(self, fields: Iterable[str]) -> str:
        return _either(self._names[name] for name in fields)


def _limit(bound: Bound) -> str:
    return f"{bound.operator} {' AND '.join(map(_literal, bound.numbers))}"


def _either(options: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(options))
    return distinct[0] if len(distinct) == 1 else f"({'|'.join(distinct)})"


def _literal(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)
