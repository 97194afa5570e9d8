"""Mends the slips that small models make in a query on the flat view."""

import difflib

from sqlglot import exp

from scoregraph.graphs.analyst.query.grammar import ranks_totals, spoken
from scoregraph.graphs.analyst.question.reading import Reading
from scoregraph.graphs.analyst.question.words import LOW, MORE
from scoregraph.graphs.analyst.view import View
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import fold


class UnknownColumn(QueryError):
    def __init__(self, name: str) -> None:
        super().__init__(f"There is no column {name}.")
        self.name = name


def snap(query: exp.Query, reading: Reading, view: View, names: dict[str, str]) -> None:
    """Gives every column a field's real name, and every value its real spelling."""
    fields = {name: name for name in view.fields} | {shown: name for name, shown in names.items()}
    values = {fold(spoken(s)): s for value in reading.values for s in value.places.values()}
    aliases = {alias.alias.lower(): alias.this for alias in query.find_all(exp.Alias)}
    for column in list(query.find_all(exp.Column)):
        name = column.name.lower()
        if name in aliases and column.find_ancestor(exp.Order, exp.Having, exp.Group):
            column.replace(aliases[name].copy())
    for alias in list(query.find_all(exp.Alias)):
        alias.replace(alias.this)
    for column in list(query.find_all(exp.Column)):
        name = column.name.lower()
        if column.is_star:
            column.replace(exp.Star())
        elif name not in fields and column.this.quoted and isinstance(column.parent, exp.Predicate):
            column.replace(exp.Literal.string(column.name))
        else:
            column.replace(exp.column(fields[_nearest(name, [*names.values(), *fields])]))
    for literal in query.find_all(exp.Literal):
        if literal.is_string and fold(literal.name) in values:
            literal.set("this", values[fold(literal.name)])


def _nearest(name: str, known: list[str]) -> str:
    if name in known:
        return name
    endings = [other for other in known if other.endswith(f"_{name}") or name.endswith(f"_{other}")]
    close = endings or difflib.get_close_matches(name, known, n=1, cutoff=0.8)
    if not close:
        raise UnknownColumn(name)
    return close[0]


def tidy(select: exp.Select, reading: Reading, view: View) -> None:
    select.set("expressions", list(dict.fromkeys(select.selects)))
    if where := select.args.get("where"):
        if not (reading.both or reading.but_not):
            _merge_alternatives(where)
        if where.this.find(exp.AggFunc) and not where.find(exp.Select):
            select.set("where", None)
            select.having(where.this, copy=False)
    order = select.args.get("order")
    key = order.expressions[0].this if order else None
    if order and isinstance(key, exp.Column) and ranks_totals(reading, view):
        for same in [item for item in (*select.selects, key) if item == key]:
            same.replace(exp.Sum(this=same.copy()))
        key = order.expressions[0].this
    # A ranking by a total or an average reads better with that figure beside it.
    figure = isinstance(key, exp.Sum | exp.Avg) and key not in select.selects
    wanted = reading.subject in reading.shown or len(view.profile.tables) == 1
    if key and figure and reading.ranked and wanted:
        select.select(key.copy(), copy=False)
    _group(select, reading, view)


def _merge_alternatives(where: exp.Where) -> None:
    """ "North and South" means either, as no row is in both."""
    if not isinstance(where.this, exp.And | exp.Or):
        return
    parts = list(where.this.flatten())
    tests: dict[str, list[exp.Expr]] = {}
    for part in parts:
        if isinstance(part, exp.EQ) and type(part.this) is exp.Column:
            tests.setdefault(part.this.name, []).append(part)
    for name, (head, *rest) in tests.items():
        if rest:
            merged = exp.column(name).isin(*(test.expression for test in (head, *rest)))
            parts = [
                merged if part is head else part
                for part in parts
                if part not in rest or part is head
            ]
    where.set("this", (exp.and_ if isinstance(where.this, exp.And) else exp.or_)(*parts))


def _group(select: exp.Select, reading: Reading, view: View) -> None:
    """Groups by whatever is shown beside an aggregate."""
    clauses = [*select.selects, *filter(None, map(select.args.get, ("having", "order")))]
    own = [f for part in clauses for f in part.find_all(exp.AggFunc) if f.parent_select is select]
    keys = [item for item in select.selects if item.find(exp.Column) and not item.find(exp.AggFunc)]
    if not own:
        return
    given = select.args["group"].expressions if select.args.get("group") else []
    given = [key for key in given if not isinstance(key, exp.Literal)]
    if not keys and not given and select.args.get("having") and reading.counted:
        given = list(filter(None, [_identity(select, reading, view)]))
        select.meta["counts_groups"] = bool(given)
    keys = list(dict.fromkeys([*keys, *given]))
    select.set("group", exp.Group(expressions=[key.copy() for key in keys]) if keys else None)
    if (
        keys
        and not select.args.get("order")
        and not (select.parent or select.meta.get("counts_groups"))
    ):
        timed = [
            k
            for k in keys
            if isinstance(k, exp.Column) and (view[k.name].kind != "text" or view[k.name].grain)
        ]
        figures = [item for item in select.selects if item.find(exp.AggFunc)]
        by_size = [figures[0].copy().desc()] if figures and not timed else []
        select.order_by(
            *by_size, *(key.copy() for key in dict.fromkeys([*timed, *keys])), copy=False
        )


def apply_percentage(select: exp.Select, reading: Reading) -> None:
    """ "What percentage of revenue is from X" compares the rows that pass with all of them."""
    where, shown = select.args.get("where"), select.selects
    if (
        "percent" in reading.operations
        and where
        and len(shown) == 1
        and not select.args.get("group")
    ):
        measure = shown[0].this if isinstance(shown[0], exp.Sum) else exp.convert(1)
        part = exp.Sum(this=exp.case().when(where.this, measure.copy()).else_(exp.convert(0)))
        whole = (
            exp.Sum(this=measure.copy()) if measure.find(exp.Column) else exp.Count(this=exp.Star())
        )
        share = exp.Div(
            this=exp.Mul(this=exp.Literal.number("100.0"), expression=part), expression=whole
        )
        select.set("expressions", [exp.alias_(share, "percentage")])
        select.set("where", None)


def apply_gap(select: exp.Select, reading: Reading) -> None:
    """ "How many more in A than in B" subtracts one's total from the other's."""
    where, total = select.args.get("where"), select.selects[0]
    either = where.find(exp.In) if where else None
    if not (reading.gap and either and isinstance(total, exp.AggFunc)):
        return
    measure = exp.convert(1) if isinstance(total.this, exp.Star) else total.this
    order = [s for value in reading.values for s in value.places.values()]
    one, other, *_ = (
        type(total)(this=exp.case().when(either.this.copy().eq(value.copy()), measure.copy()))
        for value in sorted(either.expressions, key=lambda v: [*order, v.name].index(v.name))
    )
    gap = one - other if "than" in reading.words else exp.Abs(this=one - other)
    if "than" in reading.words and any(MORE.get(word) in LOW for word in reading.words):
        gap = other - one
    select.set("expressions", [exp.alias_(gap, "difference")])


def count_groups(query: exp.Query) -> exp.Query:
    """ "How many have more than two orders" counts the groups that pass."""
    if not query.meta.get("counts_groups"):
        return query
    return exp.select(exp.alias_(exp.Count(this=exp.Star()), "count")).from_(
        query.subquery("groups_")
    )


def apply_set_logic(select: exp.Select, reading: Reading, view: View) -> None:
    """ "Never" and "both" are about all of a thing's rows, which takes a subquery."""
    where = select.args.get("where")
    key = _identity(select, reading, view)
    used = {view[column.name].table.name for column in select.find_all(exp.Column)}
    if reading.having and reading.having not in used:
        if own := next((f for f in view.of_table(reading.tables[0]) if f.column.unique), None):
            inner = exp.select(exp.column(own.name)).from_("data")
            inner.meta["with"], select.meta["dated"] = [reading.having], not reading.dated
            select.where(exp.column(own.name).isin(query=inner), copy=False)
        return
    if reading.lacking and key:
        inner = exp.select(key.copy()).from_("data").where(key.copy().is_(exp.null()).not_())
        inner.meta["with"], select.meta["dated"] = [reading.lacking], False
        if where:
            inner.where(where.this, copy=False)
        select.set("where", exp.Where(this=key.copy().isin(query=inner).not_()))
    elif (reading.both or reading.but_not) and key and where and isinstance(where.this, exp.And):
        first, second = where.this.this, where.this.expression
        inner = exp.select(key.copy()).from_("data").where(second)
        among: exp.Expr = key.copy().isin(query=inner)
        among = among.not_() if reading.but_not else among
        select.set("where", exp.Where(this=exp.and_(first, among)))
    else:
        return
    if not select.find(exp.AggFunc):
        select.set("distinct", exp.Distinct())
    elif not reading.lacking and (star := select.find(exp.Star)):
        star.replace(exp.Distinct(expressions=[key.copy()]))


def _identity(select: exp.Select, reading: Reading, view: View) -> exp.Column | None:
    """The column that tells apart the things asked for."""
    if shown := next((item for item in select.selects if isinstance(item, exp.Column)), None):
        return shown
    own = view.of_table(reading.tables[0]) if reading.tables else []
    counted = [view[name] for name in reading.counted.fields] if reading.counted else []
    if reading.counted and reading.counted.table:
        own = view.of_table(reading.counted.table)
        counted = [field for field in counted if field.is_key or len(view.profile.tables) == 1]
    field = next(iter(counted + [field for field in own if field.column.unique]), None)
    return exp.column(field.name) if field else None
