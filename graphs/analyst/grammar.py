"""A regular expression for the queries that fit a question.

Given to the server as a JSON-schema `pattern`, it leaves a small model only real fields, and the
question's own values, numbers and operations.
"""

import re
from collections.abc import Iterable

from scoregraph.graphs.analyst.reading import Bound, Reading, Value
from scoregraph.graphs.analyst.understanding import in_play
from scoregraph.graphs.analyst.view import View

_MOST_FIELDS = 14
_SPECIAL = re.compile(r"[][.*+?(){}|^$]")


def pattern(reading: Reading, view: View, names: dict[str, str]) -> str:
    """`names` gives each field's name as the model sees it."""
    return f"^{_Grammar(reading, view, names).query()}$"


def spoken(value: str) -> str:
    """A value as the model sees it. Quotes and backslashes would end its string or the JSON."""
    return re.sub(r"""['"\\^$\x00-\x1f]""", " ", value)


def aggregates(reading: Reading, view: View) -> list[tuple[str, list[str]]]:
    """What the question asks to compute: each function, with the fields it may take."""
    operations, measures = reading.operations, reading.measures
    wanted = [(name.upper(), measures) for name in ("sum", "avg", "median") if name in operations]
    wanted = [(function, fields) for function, fields in wanted if fields]
    if not reading.ranked:
        wanted += [
            ("MAX" if e.descending else "MIN", e.fields) for e in reading.extremes if e.fields
        ]
    if "count" in operations:
        wanted.append(("COUNT", _counted(reading, view)))
    additive = [name for name in measures if view[name].is_additive]
    lists_rows = (
        reading.subject
        or reading.bounds
        or "sort" in operations
        or any(
            not set(m.fields) & {*measures, *_filters(reading)} and m.fields and m.exact
            for m in reading.mentions
        )
    )
    if not wanted and not reading.ranked:
        if reading.groups and not all(
            view[g.fields[0]].column.unique and not view[g.fields[0]].grain for g in reading.groups
        ):
            rates = [name for name in measures if name not in additive]
            wanted = (
                [("SUM", additive)] if additive else [("AVG", rates)] if rates else [("COUNT", [])]
            )
        elif additive and not lists_rows:
            wanted = [("SUM", additive)]
    return wanted


def _counted(reading: Reading, view: View) -> list[str]:
    """The fields whose different values are counted; none if it is rows."""
    mention = reading.counted
    if not mention or (
        mention.table and (not mention.fields or view[mention.fields[0]].column.unique)
    ):
        return []
    fields = [view[name] for name in mention.fields if name not in _filters(reading)]
    return [f.name for f in fields if not (f.column.unique and not f.column.empty)]


def _filters(reading: Reading) -> set[str]:
    return {name for value in reading.values for name in value.places}


class _Grammar:
    def __init__(self, reading: Reading, view: View, names: dict[str, str]) -> None:
        self._reading, self._view, self._names = reading, view, names
        self._wanted = aggregates(reading, view)
        self._having = [bound for bound in reading.bounds if self._is_on_groups(bound)]

    def query(self) -> str:
        return f"SELECT {self._select()} FROM data{self._where()}{self._grouping()}{self._order()}"

    def _select(self) -> str:
        reading = self._reading
        leads = [self._any(m.fields) for m in reading.groups if m.fields]
        if reading.subject and reading.subject.fields and not reading.groups:
            leads = [self._any(reading.subject.fields)]
        elif reading.subject and reading.ranked and reading.subject.fields:
            leads.append(self._any(reading.subject.fields))
        others = self._other_columns()
        extra = f"(, {self._any(others)}){{0,{min(3, len(others))}}}" if others else ""
        if self._wanted and not reading.ranked and not self._having:
            calls = [self._call(function, fields) for function, fields in self._wanted]
            more = len({name for _, fields in self._wanted for name in fields}) > 1
            computed = (
                f"{_either(calls)}(, {_either(calls)}){{{len(calls) - 1},{len(calls) - 1 + more}}}"
            )
            if not leads:
                return computed
            return f"{', '.join(leads)}{extra if reading.groups else ''}, {computed}"
        distinct = "DISTINCT " if "distinct" in reading.operations else ""
        if leads:
            return f"{distinct}{', '.join(leads)}{extra}"
        columns = (
            others
            or self._labels()
            or [f.name for f in in_play(reading, self._view)][:_MOST_FIELDS]
        )
        some = f"{self._any(columns)}(, {self._any(columns)}){{0,{min(4, len(columns) - 1)}}}"
        return distinct + (some if others or self._labels() else _either([some, r"\*"]))

    def _other_columns(self) -> list[str]:
        """Fields that the question names, and that serve it in no other way."""
        reading = self._reading
        leads = [*reading.groups, *filter(None, [reading.subject])]
        used = {name for mention in leads if len(mention.fields) == 1 for name in mention.fields}
        used |= {name for _, fields in self._wanted for name in fields}
        conditions = _filters(reading) | {n for bound in reading.bounds for n in bound.fields}
        conditions |= {name for extreme in reading.extremes for name in extreme.fields}
        opening = min(
            (p.start for p in (*reading.values, *reading.bounds)), default=len(reading.words)
        )
        names = []
        for mention in reading.mentions:
            again = sum(bool(set(m.fields) & set(mention.fields)) for m in reading.mentions) > 1
            listed = "and" in reading.words[max(0, mention.start - 2) : mention.end + 1]
            asked = again or (listed and mention.end < opening)
            names += [n for n in mention.fields if n not in used and (asked or n not in conditions)]
        if not self._wanted and (not leads or len(reading.tables) > 1):
            named = {self._view[name].table.name for name in (*names, *used)}
            tables = [m.table for m in reading.mentions if m.table and m.table not in named]
            if not names or ("and" in reading.words and not reading.ranked):
                names += [
                    f.name
                    for t in tables
                    if (f := self._view.label_of(t)) and f.name not in conditions
                ]
        if reading.unknown and not leads and not self._wanted and not set(names) - {*reading.sort}:
            names += [field.name for field in in_play(reading, self._view)]
        return list(dict.fromkeys(names))[:_MOST_FIELDS]

    def _labels(self) -> list[str]:
        labels = (self._view.label_of(table) for table in self._reading.tables[:1])
        return [
            label.name for label in labels if label and label.name not in _filters(self._reading)
        ]

    def _where(self) -> str:
        reading = self._reading
        conditions = [(value.start, self._equals(value)) for value in reading.values]
        conditions += [
            (bound.start, self._compares(bound))
            for bound in reading.bounds
            if bound not in self._having and bound.fields
        ]
        joint = " (AND|OR) " if "or" in reading.words else " AND "
        return " WHERE " + joint.join(text for _, text in sorted(conditions)) if conditions else ""

    def _equals(self, value: Value) -> str:
        operator = (
            ("NOT LIKE" if value.negated else "LIKE")
            if value.partial
            else "!="
            if value.negated
            else "="
        )
        mark = "%" if value.partial else ""
        return _either(
            f"{self._names[name]} {operator} '{mark}{_literal(spoken(spelling))}{mark}'"
            for name, spelling in value.places.items()
        )

    def _compares(self, bound: Bound) -> str:
        if bound.numbers:
            return f"{self._any(bound.fields)} {self._limit(bound)}"
        return _either(
            rf"{name} {bound.operator} \(SELECT AVG\({name}\) FROM data\)"
            for name in (self._names[field] for field in bound.fields)
        )

    def _limit(self, bound: Bound) -> str:
        return f"{bound.operator} {' AND '.join(map(_literal, bound.numbers))}"

    def _is_on_groups(self, bound: Bound) -> bool:
        if not bound.numbers or (bound.fields and not bound.aggregate):
            return False
        return not bound.fields or bool(
            self._reading.subject or self._reading.groups or self._other_mentions()
        )

    def _other_mentions(self) -> bool:
        return any(not set(m.fields) & set(self._reading.measures) for m in self._reading.mentions)

    def _grouping(self) -> str:
        """Code adds the GROUP BY, which small models forget."""
        tests = [
            f"{self._call((bound.aggregate or 'count').upper(), bound.fields)} {self._limit(bound)}"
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
        computed = {name for _, fields in self._wanted for name in fields}
        keys = [self._call(function, fields) for function, fields in self._wanted]
        keys += [self._names[name] for name in reading.sort if name not in computed]
        direction = "DESC" if reading.descending else "ASC"
        return f" ORDER BY {_either(keys)} {direction}{limit}" if keys else limit

    def _rank_key(self, fields: list[str]) -> str:
        reading, view = self._reading, self._view
        if not fields:
            return self._call("COUNT", [])
        for function in ("avg", "median", "sum"):
            if function in reading.operations:
                return self._call(function.upper(), fields)
        return self._call("SUM", fields) if ranks_totals(reading, view) else self._any(fields)

    def _call(self, function: str, fields: list[str]) -> str:
        if function == "COUNT":
            return rf"COUNT\(DISTINCT {self._any(fields)}\)" if fields else r"COUNT\(\*\)"
        return rf"{function}\({self._any(fields)}\)"

    def _any(self, fields: Iterable[str]) -> str:
        return _either(self._names[name] for name in fields)


def ranks_totals(reading: Reading, view: View) -> bool:
    """Whether "which product sold most" is about each product's total, and not its best row."""
    if not (reading.ranked and reading.subject and reading.subject.fields):
        return False
    subject, targets = (
        view[reading.subject.fields[0]],
        [view[n] for n in reading.extremes[0].fields],
    )
    single = re.search(r"\b(single|individual|once|one (order|sale|go))\b", reading.text.lower())
    repeats = (
        subject.grain or not subject.column.unique or any(t.table != subject.table for t in targets)
    )
    return bool(targets and repeats and not single and all(t.is_additive for t in targets))


def _either(options: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(options))
    return distinct[0] if len(distinct) == 1 else f"({'|'.join(distinct)})"


def _literal(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", text)
