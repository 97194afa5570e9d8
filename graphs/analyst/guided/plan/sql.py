"""Compiles a plan to SQL. Each measure is computed on its own table, so no join double-counts."""

from dataclasses import replace
from datetime import timedelta

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Aggregate, Field, Filter, Plan, Term, find
from scoregraph.graphs.analyst.catalogue.joins import Hop, Joins
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.guided.plan import dialects, labels
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import fold, identifiers, literal
from scoregraph.tools.data.profiling import FIRST_DAY, LAST_DAY


def to_sql(plan: Plan, view: View, joins: Joins) -> str:
    """Returns the plan's SQL. Raises QueryError if its tables are not linked."""
    return _Select(plan, view, joins).sql()


def fragment(part: Term | Filter, view: View) -> str:
    """Returns the SQL for a single row-level term or filter."""
    select = _Select(Plan(a.tables_of(part)[0]), view, view.joins)
    return select.expression(part)


def _if_blank(term: a.Arithmetic, left: str, right: str) -> list[str]:
    """What a sum or a difference is if one side is blank, as a refund is where there was none.

    A blank price or temperature is unknown, and not 0, so it leaves the result blank.
    """
    if term.operator not in "+-" or term.meaning or any(find(term, a.Window)):
        return []

    def may_be_none(side: Term, other: Term) -> bool:
        if any(measure.function != "sum" for measure in find(side, Aggregate)):
            return False
        fields = [field for field in find(side, Field) if field.is_measure and not field.formula]
        is_level = getattr(side, "role", "") == "level" and any(find(other, Field))
        return not is_level and any(f.column.empty or not f.table.complete for f in fields)

    alone = right if term.operator == "+" else f"-({right})"
    return [left] * may_be_none(term.right, term.left) + [alone] * may_be_none(
        term.left, term.right
    )


class _FromClause:
    """A FROM clause, which grows as tables are needed."""

    def __init__(self, table: str, view: View, joins: Joins) -> None:
        self.tables, self.sql = [table], view.table_sql(table)
        self._view, self._joins = view, joins

    def path(self, table: str) -> list[Hop]:
        if (hops := self._joins.path(self.tables, table)) is None:
            raise QueryError(f"No column links table {table} to table {self.tables[0]}.")
        return hops

    def join(self, hops: list[Hop]) -> None:
        column = self._view.column_sql
        for hop in (hop for hop in hops if hop.far not in self.tables):
            conditions = (
                f"{column(hop.near, own)} = {column(hop.far, far)}" for own, far in hop.pairs
            )
            self.sql += f" JOIN {self._view.table_sql(hop.far)} ON {' AND '.join(conditions)}"
            self.tables.append(hop.far)


class _Select:
    def __init__(self, plan: Plan, view: View, joins: Joins) -> None:
        self._plan, self._view, self._joins = plan, view, joins
        self._dialect = view.profile.dialect
        links = [lookup.link for lookup in find(plan.dimensions, a.Lookup)]  # names may repeat
        self._groups = list(dict.fromkeys([*plan.dimensions, *plan.hidden, *links]))
        self._is_grouped = any(find([plan.measures, plan.having, plan.order], Aggregate))
        self._source = _FromClause(plan.table, view, joins)
        self._names: dict[Term, str] = {}  # aliases of the terms that a subquery computes

    def sql(self) -> str:
        plan = self._plan
        computed = [plan.measures, plan.having, plan.order]
        measures = list(dict.fromkeys(find(computed, Aggregate)))
        levels = {measure: self._deduplicated(measure) for measure in measures}
        if len({m.table for m in measures}) > 1 or any(m.per for m in levels.values()):
            body = f"FROM ({self._union_of_parts(levels)}) AS parts"
        else:
            body = self._from_where(measures[0].table if measures else plan.table, computed)
        if measures and self._groups:
            body += f" GROUP BY {', '.join(map(self._term, self._groups))}"
        window_filters = [condition for condition in plan.having if any(find(condition, a.Window))]
        if conditions := [
            self._condition(condition)
            for condition in plan.having
            if condition not in window_filters
        ]:
            body += f" HAVING {' AND '.join(conditions)}"
        return self._finish_select(body, window_filters)

    def _finish_select(self, body: str, window_filters: list[Filter]) -> str:
        """Adds the columns, order and limit. A filter on a rank or window needs an outer query."""
        plan = self._plan
        titles = [labels.title(term) for term in plan.columns]
        names = list(map(self._view.quote, identifiers(titles)))
        columns = [
            sql if sql.rpartition(".")[2].lower() == name else f"{sql} AS {name}"
            for sql, name in zip(map(self._term, plan.columns), names, strict=True)
        ] or [f"{self._view.quote(plan.table)}.*"]
        limit = f" LIMIT {plan.top}" if plan.top and not plan.within else ""
        if not (window_filters or plan.within):
            order = self._order(plan.order)
            return f"SELECT {'DISTINCT ' * plan.distinct}{', '.join(columns)} {body}{order}{limit}"
        needed = [*(term for term, _ in plan.order), *find(window_filters, a.Window)]
        outer = {term: f"key_{n}" for n, term in enumerate(dict.fromkeys(needed), 1)}
        columns += [f"{self._sort_key(term)} AS {name}" for term, name in outer.items()]
        ranks_window = plan.within and any(find(plan.order, a.Window))  # windows can't be nested
        if plan.within and not ranks_window:
            columns.append(self._place())
        self._names = dict(zip(plan.columns, names, strict=True)) | outer
        conditions = [
            *map(self._condition, window_filters),
            *[f"place <= {plan.top}"] * bool(plan.within),
        ]
        order = self._order([*((group, False) for group in plan.within), *plan.order])
        inner = f"(SELECT {', '.join(columns)} {body}) AS ranked"
        if ranks_window:
            inner = f"(SELECT ranked.*, {self._place()} FROM {inner}) AS placed"
        return (
            f"SELECT {', '.join(names)} FROM {inner} WHERE {' AND '.join(conditions)}{order}{limit}"
        )

    def _sql(self, operation: str, *arguments: str) -> str:
        return dialects.sql_for(self._dialect, operation, *arguments)

    def _place(self) -> str:
        groups = ", ".join(map(self._of_group, self._plan.within))
        return f"RANK() OVER (PARTITION BY {groups}{self._order(self._plan.order)}) AS place"

    def _order(self, order: list[tuple[Term, bool]]) -> str:
        keys = [
            self._sql("descending" if down else "ascending", self._sort_key(term))
            for term, down in order
        ]
        return f" ORDER BY {', '.join(keys)}" if keys else ""

    def _sort_key(self, term: Term) -> str:
        if isinstance(term, a.Grain) and term.unit == "weekday" and term not in self._names:
            return f"MIN({self._term(replace(term, unit='weekday number'))})"
        return self._of_group(term)

    def _of_group(self, term: Term) -> str:
        """Like `_value`, after grouping. MySQL doesn't see that an expression was grouped by."""
        is_computed = not isinstance(term, Field) or term.formula or term.column.as_text
        is_group = term in self._groups and term not in self._names and self._is_grouped
        sql = self._value(term)
        return f"MIN({sql})" if self._dialect == "mysql" and is_group and is_computed else sql

    def _deduplicated(self, measure: Aggregate) -> Aggregate:
        """Rewrites the measure to count each row once, if the join to a group repeats its rows."""
        key = self._view.key_of(measure.table)
        repeats = any(self._joins.is_many_side(t, measure.table) for t in a.tables_of(self._groups))
        if not (key and repeats) or measure.per or measure.function in ("min", "max", "distinct"):
            return measure
        if measure.function == "count":
            return replace(measure, function="sum", per=key, inner="distinct", of=key)
        return replace(measure, per=key, inner="max")

    def _union_of_parts(self, levels: dict[Aggregate, Aggregate]) -> str:
        """Returns a UNION of one query per table and level of detail, for the outer query."""
        names = {group: f"group_{n}" for n, group in enumerate(self._groups, 1)}
        parts, outer = [], dict[Term, str]()
        for table, per in dict.fromkeys((m.table, m.per) for m in levels.values()):
            own = [m for m in levels.values() if (m.table, m.per) == (table, per)]
            keyed = [a.negated(a.Compare(per, "empty"))] if per else []
            rows = self._from_where(table, own, *keyed)
            columns = [f"{self._term(group)} AS {name}" for group, name in names.items()]
            for n, (given, m) in enumerate(levels.items(), 1):
                inner = replace(m, function=m.inner, per=None) if m.per else m
                dated = isinstance(m.of, Field) and m.of.kind == "date"
                nothing = "NULL" if dated else self._sql("no number")
                value = self._term(inner) if m in own else nothing
                if m.per and m.where and m in own and m.inner in ("count", "distinct"):
                    value = f"NULLIF({value}, 0)"
                columns.append(f"{value} AS value_{n}")
                call = self._call(m.function if m.per else "max", f"value_{n}", m.argument)
                counts = given.function in ("count", "distinct")
                outer[given] = f"COALESCE({call}, 0)" if counts else call
            keys = ", ".join(map(self._term, dict.fromkeys([*names, *filter(None, [per])])))
            parts.append(f"SELECT {', '.join(columns)} {rows}{' GROUP BY ' * bool(keys)}{keys}")
        self._names = {**names, **outer}
        return " UNION ALL ".join(parts)

    def _from_where(self, table: str, computed: object, *more: Filter) -> str:
        """Returns FROM and WHERE. A filter on a table that would repeat rows becomes a subquery."""
        plan, source = self._plan, _FromClause(table, self._view, self._joins)
        self._source, filters = source, [*plan.filters, *more]
        terms = [(m.of, m.per, m.argument) for m in find(computed, Aggregate)] or computed
        for other in a.tables_of([self._groups, terms]):
            source.join(source.path(other))
        below: dict[Hop, list[Filter]] = {}
        for condition in filters:
            for other in (
                a.tables_of(condition) if isinstance(condition, a.Compare | a.During) else ()
            ):
                hops = source.path(other)
                if not any(hop.fans_out for hop in hops):
                    source.join(hops)
                elif not any(condition in conditions for conditions in below.values()):
                    below.setdefault(hops[0], []).append(condition)
        conditions = [
            self._condition(f) for f in filters if not any(f in part for part in below.values())
        ]
        conditions += [self._semi_join(a.tables_of(part), part) for part in below.values()]
        for wide in list(find([self._groups, computed, filters], a.Unpivot))[:1]:
            periods = (
                f"SELECT {self._term(name)} AS period" for name, _ in self._needed_columns(wide)
            )
            source.sql += f" CROSS JOIN ({' UNION ALL '.join(periods)}) AS periods"
        return f"FROM {source.sql}{' WHERE ' * bool(conditions)}{' AND '.join(conditions)}"

    def _needed_columns(self, wide: a.Unpivot) -> list[tuple[int | str, Field]]:
        """The columns in the plan's periods, so that the query names only those that it uses."""
        conditions = [
            condition for condition in self._plan.filters if isinstance(condition, a.During)
        ]
        periods = [
            p
            for condition in conditions
            if any(find(condition, a.Unpivot))
            for p in condition.periods
        ]
        kept = [column for column in wide.columns if any(p.contains(column[0]) for p in periods)]
        return kept or list(wide.columns)

    def _semi_join(self, tables: list[str], where: list[Filter]) -> str:
        outer = self._source
        paths = [outer.path(table) for table in tables if table not in outer.tables]
        if not paths:
            return " AND ".join(map(self._condition, where)) or "1 = 1"
        first, column = paths[0][0], self._view.column_sql
        self._source = inner = _FromClause(first.far, self._view, self._joins)
        for path in paths:
            inner.join(path[1:] if path[0] == first else inner.path(path[-1].far))
        for table in a.tables_of(
            [condition for condition in where if isinstance(condition, a.Compare)]
        ):
            inner.join(inner.path(table))
        own = ", ".join(column(first.near, name) for name, _ in first.pairs)
        far = [column(first.far, name) for _, name in first.pairs]
        conditions = " AND ".join([f"{far[0]} IS NOT NULL", *map(self._condition, where)])
        self._source = outer
        own = f"({own})" if len(far) > 1 else own
        return f"{own} IN (SELECT {', '.join(far)} FROM {inner.sql} WHERE {conditions})"

    def _condition(self, condition: Filter) -> str:
        match condition:
            case a.Logic("not", (part,)):
                return self._negation(part)
            case a.Logic(operator, parts):
                return f"({f' {operator.upper()} '.join(map(self._condition, parts))})"
            case a.Linked(table, where):
                return self._semi_join([table, *a.tables_of(where)], list(where))
            case _ if not a.has_aggregate(condition) and set(a.tables_of(condition)) - set(
                self._source.tables
            ):
                return self._semi_join(a.tables_of(condition), [condition])
            case a.Among(key, plan):
                known = replace(plan, filters=[*plan.filters, a.negated(a.Compare(key, "empty"))])
                listed = self._sql("subquery", to_sql(known, self._view, self._joins))
                return f"{self._term(key)} IN ({listed})"
            case a.During():
                return self._during(condition)
        return self._compare(condition)

    def _negation(self, condition: Filter) -> str:
        """Keeps the rows with no label for "excluding Void", which SQL's NOT would drop."""
        sql = f"NOT ({self._condition(condition)})"
        match condition:
            case a.Compare(Field(kind="text", yes=None) as label, "=" | "like", (str(), *_)):
                may_be_blank = label.column.empty or not label.table.complete
                if may_be_blank and label.table.name in self._source.tables:
                    return f"({sql} OR {self._term(label)} IS NULL)"
        return sql

    def _compare(self, condition: a.Compare) -> str:
        term, values = self._value(condition.term), list(map(self._term, condition.values))
        text = (
            condition.term
            if isinstance(condition.term, Field) and condition.term.kind == "text"
            else None
        )
        if condition.operator == "empty":
            if text and not self._view.profile.ignores_case:  # a database may hold ''
                is_typed = self._dialect in ("postgres", "duckdb")
                term = f"NULLIF({self._sql('text', term) if is_typed else term}, '')"
            return f"{term} IS NULL"
        if condition.operator == "between":
            return f"{term} BETWEEN {values[0]} AND {values[1]}"
        if condition.operator == "like":
            term = term if text else self._sql("text", term)
            return self._sql("like", term, values[0])
        if text and not (text.table.complete or self._view.profile.ignores_case):
            # A sample misses spellings.
            term = self._sql("fold", term)
            values = [self._term(fold(v) if isinstance(v, str) else v) for v in condition.values]
        if len(values) > 1:
            return f"{term} IN ({', '.join(values)})"
        return f"{term} {condition.operator} {values[0]}"

    def _during(self, condition: a.During) -> str:
        term, spans = self._value(condition.field), []
        for period in condition.periods:
            after = period.last and period.last + timedelta(days=1)
            ends = {">=": period.first and f"'{period.first}'", "<": after and f"'{after}'"}
            if condition.field.kind == "number":
                years = ((">=", period.first), ("<=", period.last))
                ends = {comparison: day and str(day.year) for comparison, day in years}
            spans.append(
                " AND ".join(
                    f"{term} {comparison} {end}" for comparison, end in ends.items() if end
                )
            )
        return spans[0] if len(spans) == 1 else f"({' OR '.join(spans)})"

    def _value(self, term: Term) -> str:
        """Like `_term`, but casts a number that the database stores as text."""
        if isinstance(term, Field) and term.column.as_text and term not in self._names:
            return f"CAST(NULLIF({self._term(term)}, '') AS REAL)"
        return self._term(term)

    def _date(self, term: Term) -> str:
        """Like `_term`, but a date that stands for "never" is in no period and ends no duration."""
        sql = self._term(term)
        if isinstance(term, Field) and term.column.open_ended:
            return f"CASE WHEN {sql} > '{FIRST_DAY}' AND {sql} < '{LAST_DAY}' THEN {sql} END"
        return sql

    def expression(self, part: Filter | Term) -> str:
        """One filter or term as SQL."""
        return self._condition(part) if isinstance(part, Filter) else self._term(part)

    def _term(self, term: Term) -> str:
        if term in self._names:
            return self._names[term]
        match term:
            case Field(formula=None):
                return self._view.column_sql(term.table.name, term.column.name)
            case Field(formula=formula) if formula is not None:
                return self._term(formula)
            case a.Grain(field, unit):
                return self._sql(unit, self._date(field))
            case a.Duration(start, end, unit):
                seconds = self._sql("seconds", *map(self._date, (start, end)))
                return f"({seconds} / {dialects.SECONDS[unit]}.0)"
            case a.Lookup(link, key, of):
                value, own = map(self._view.quote, (of.column.name, key.column.name))
                table = self._view.address(key.table)
                outer = ".".join(map(self._view.quote, (link.table.name, link.column.name)))
                return (
                    f"(SELECT linked.{value} FROM {table} AS linked WHERE linked.{own} = {outer})"
                )
            case a.Unpivot(figures=True):
                cases = (
                    f"WHEN {self._term(p)} THEN {self._value(f)}"
                    for p, f in self._needed_columns(term)
                )
                return f"CASE periods.period {' '.join(cases)} END"
            case a.Unpivot(columns):
                dated = str(columns[0][0]).count("-") == 2 and self._dialect != "sqlite"
                return "CAST(periods.period AS DATE)" if dated else "periods.period"
            case a.Arithmetic():
                return self._arithmetic(term)
            case Aggregate():
                return self._aggregate(term)
            case a.Window():
                return self._window(term)
            case a.Scalar():
                return self._scalar(term)
        return literal(term, self._dialect) if isinstance(term, str) else str(term)

    def _arithmetic(self, term: a.Arithmetic) -> str:
        def side(part: Term) -> str:
            inner = part.formula if isinstance(part, Field) else part
            return (
                f"({self._value(part)})" if isinstance(inner, a.Arithmetic) else self._value(part)
            )

        left, right = side(term.left), side(term.right)
        if term.operator == "/":
            return f"{self._sql('real', left)} / NULLIF({right}, 0)"
        if term.operator == "abs":
            return f"ABS({left} - {right})"
        if fallbacks := _if_blank(term, left, right):
            return f"COALESCE({left} {term.operator} {right}, {', '.join(fallbacks)})"
        return (
            f"POWER({left}, {right})" if term.operator == "^" else f"{left} {term.operator} {right}"
        )

    def _aggregate(self, measure: Aggregate) -> str:
        value = "*" if measure.of is None else self._value(measure.of)
        if measure.where:
            conditions = " AND ".join(map(self._condition, measure.where))
            nothing = " ELSE 0" * (measure.function == "sum")
            value = f"CASE WHEN {conditions} THEN {'1' if value == '*' else value}{nothing} END"
        return self._call(measure.function, value, measure.argument)

    def _call(self, function: str, value: str, argument: Term | None) -> str:
        if function in ("median", "percentile"):
            return self._sql("percentile", value, str(argument or 0.5))
        if function == "corr" and argument is not None:
            return self._sql("corr", value, self._value(argument))
        return (
            f"COUNT(DISTINCT {value})" if function == "distinct" else f"{function.upper()}({value})"
        )

    def _window(self, window: a.Window) -> str:
        others = ", ".join(self._of_group(g) for g in self._groups if g not in window.along)
        over, time = f"PARTITION BY {others}" if others else "", (*window.along, 0)[0]
        if window.kind == "running":
            over += f" ORDER BY {self._of_group(time)}"
        elif window.kind == "previous":
            # RANGE and not LAG: if the previous period has no rows, an older one must not be used.
            number, step = self._of_group(time), 1
            in_cycle = ("hour", "time", "weekday", "minute", "second")
            if isinstance(time, a.Grain) and time.unit not in in_cycle:
                first = self._term(Aggregate("min", time.field.table.name, time.field))
                number, step = dialects.period_number(self._dialect, time.unit, first)
            back = f"{step * window.lag} PRECEDING"
            over += f" ORDER BY {number} RANGE BETWEEN {back} AND {back}"
        return f"SUM({self._term(window.measure)}) OVER ({over.strip()})"

    def _scalar(self, scalar: a.Scalar) -> str:
        if not scalar.within:
            return f"({to_sql(scalar.plan, self._view, self._joins)})"
        own = to_sql(replace(scalar.plan, dimensions=[scalar.within]), self._view, self._joins)
        return (
            f"(WITH own (own_group, own_value) AS ({own}) "
            f"SELECT own_value FROM own WHERE own_group = {self._term(scalar.within)})"
        )
