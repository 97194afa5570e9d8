"""Fits a saved query to a later question: a rewording, a follow-up, or one with other values."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from sqlglot import exp

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.entries import PERIOD, Entry, mentions
from scoregraph.graphs.analyst.catalogue.measures import subject_of, with_measure
from scoregraph.graphs.analyst.catalogue.question import Example
from scoregraph.graphs.analyst.catalogue.words import folded, stem, word_set
from scoregraph.graphs.analyst.guided.attempts import has_columns
from scoregraph.graphs.analyst.guided.english import Item, ParsedQuestion, Reading, exact_meaning
from scoregraph.graphs.analyst.guided.plan.sql import to_sql
from scoregraph.graphs.analyst.guided.sql_description import describe_expression
from scoregraph.graphs.analyst.guided.state import GuidedState
from scoregraph.graphs.analyst.guided.workspace import Workspace
from scoregraph.graphs.analyst.present.caveats import not_by_correction
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import fold, identifiers
from scoregraph.tools.data.safety import parse_select

Slots = list[list[str]]

_MAX_PARSED, _MAX_EXAMPLES, _MIN_SIMILARITY = 20, 2, 0.4
_STOP_WORDS = word_set("the a an is are was were what please show me give tell")


@dataclass
class _Question:
    parsed: ParsedQuestion
    shape: str
    slots: Slots

    @classmethod
    def of(cls, reading: Reading, workspace: Workspace) -> "_Question":
        items = workspace.reader.without_definitions().link(reading.text)
        parsed = workspace.reader.read(reading.text, reading.gaps)
        return cls(parsed, shape_of(reading.text, items), slots_of(items))

    def keeps_words_of(self, other: "_Question") -> bool:
        """Whether it has each word that the rules had to interpret in the other."""
        return all(mentions(self.parsed.reading.text, w) for w in other.parsed.reading.loose)


def examples_for(
    state: GuidedState, reading: Reading, workspace: Workspace, is_whole: bool
) -> list[Example]:
    """Returns the saved query that fits the question, or else a few that are like it. Blocking.

    Unless the question `is_whole`, it may lean on the one before, so only its own words count.
    """
    now, last = _Question.of(reading, workspace), state.history[-1] if state.history else None
    words = set(map(stem, folded(reading.text))) - _STOP_WORDS

    def similarity(saved: Entry) -> float:
        theirs = set(map(stem, folded(saved.term))) - _STOP_WORDS
        is_last = bool(last and last.correction == saved.term)
        return is_last + len(words & theirs) / max(len(words | theirs), 1)

    ranked, passed = sorted(state.saved_queries, key=similarity, reverse=True), list[Example]()
    for saved in ranked[:_MAX_PARSED]:
        then = _Question.of(Reading(english=workspace.reader.in_english(saved.term)), workspace)
        is_alike = then.shape == now.shape or (is_whole and _is_reworded(then, now, workspace))
        follows = is_whole and bool(last and last.correction == saved.term)
        is_related = is_whole and _has_same_subject(then, now)
        sql = _adapted(saved, then, now, workspace) if is_alike else None
        if not sql and is_related and (follows or is_alike):
            sql = _carried(saved.meaning, then, now, workspace)
        if sql:
            return [_fitted(saved, sql, then, now)]
        is_missed = is_alike or (follows and (is_related or reading.text != state.question))
        if not passed and (is_missed or is_related) and not _is_absorbed(saved, then, workspace):
            doubt = not_by_correction(saved.term) if is_missed else None
            passed.append(
                Example(question=saved.term, sql=saved.meaning, is_passed_over=True, doubt=doubt)
            )
    similar = [
        Example(question=saved.term, sql=saved.meaning)
        for saved in ranked[:_MAX_EXAMPLES]
        if similarity(saved) >= _MIN_SIMILARITY and saved.term not in [e.question for e in passed]
    ]
    return [*passed, *similar][:_MAX_EXAMPLES]


def _fitted(saved: Entry, sql: str, then: _Question, now: _Question) -> Example:
    example = Example(question=saved.term, sql=sql, fits=True)
    if not (now.keeps_words_of(then) and then.keeps_words_of(now)):
        example.doubt = f'it is taken to be about the same as "{saved.term}"'
    return example


def _has_same_subject(then: _Question, now: _Question) -> bool:
    own = subject_of(then.parsed.plan)
    return own is not None and own == subject_of(now.parsed.plan)


def _is_reworded(then: _Question, now: _Question, workspace: Workspace) -> bool:
    """Whether the rules make one plan of both, but for their values, dates and number of rows."""
    # The correction may have been for a word that they skipped, and that a literal question lacks.
    if not now.keeps_words_of(then) and (
        now.parsed.reading.is_literal or then.parsed.reading.unknown
    ):
        return False
    with suppress(QueryError):
        old, new = (_planned(q.parsed, q.parsed.plan, workspace) for q in (then, now))
        moved = _with_values(old, then.slots, then, now, workspace)
        return moved == _with_values(new, now.slots, now, now, workspace)
    return False


def _planned(parsed: ParsedQuestion, plan: a.Plan, workspace: Workspace) -> str:
    return to_sql(plan, workspace.view, parsed.joins)


def _adapted(saved: Entry, then: _Question, now: _Question, workspace: Workspace) -> str | None:
    """The saved query as it stands, or with this question's values."""
    # A query from a file may come without the dates that its question once stood for.
    slots = saved.slots or ([] if PERIOD in then.shape else then.slots)
    if slots == now.slots and then.parsed.plan.top == now.parsed.plan.top:
        return saved.meaning or None
    return _with_values(saved.meaning, slots, then, now, workspace) if saved.meaning else None


def _with_values(
    sql: str, old: Slots, then: _Question, now: _Question, workspace: Workspace
) -> str | None:
    """Returns the query with the new question's values, or None if one of them has no place."""
    dialect = workspace.view.profile.dialect
    query, new = parse_select(sql, dialect), now.slots
    tops = then.parsed.plan.top, now.parsed.plan.top
    limit = query.args["limit"].args.get("expression") if query.args.get("limit") else None
    if limit and all(tops) and limit.name == str(tops[0]):
        old, new = _without(old, tops[0]), _without(new, tops[1])
        limit.set("this", str(tops[1]))
    else:
        limit = None
        if tops[0] != tops[1] and [str(tops[0])] not in old:
            return None
    if len(old) != len(new):
        return None
    literals = [
        (each, fold(each.name)) for each in query.find_all(exp.Literal) if each is not limit
    ]
    for before, after in zip(old, new, strict=True):
        changes = dict(zip(map(fold, before), after, strict=False))
        places = [(literal, changes[text]) for literal, text in literals if text in changes]
        unclear = old.count(before) > 1 or (len(places) > 1 and places[0][0].is_number)
        if before != after and (not places or unclear):
            return None
        for literal, text in places if before != after else ():
            literal.set("this", text)
    _rename_columns(query)
    return query.sql(dialect)


def _without(slots: Slots, number: int | None) -> Slots:
    at = slots.index([str(number)]) if [str(number)] in slots else len(slots)
    return slots[:at] + slots[at + 1 :]


def _rename_columns(query: exp.Query) -> None:
    """An alias may name the old values, as `north_takings` or `march_total` does."""
    aliases = {item.alias: item for item in query.selects if isinstance(item, exp.Alias)}
    titles = [describe_expression(i.this, "en").removeprefix("the ") for i in aliases.values()]
    renamed = dict(zip(aliases, identifiers(titles), strict=True))
    for column in query.find_all(exp.Column):
        is_inside = column.find_ancestor(exp.Alias, exp.Where, exp.AggFunc, exp.From, exp.With)
        if column.name in renamed and not (is_inside or column.table):
            column.this.set("this", renamed[column.name])
    for name, item in aliases.items():
        item.set("alias", exp.to_identifier(renamed[name]))


def _carried(sql: str, then: _Question, now: _Question, workspace: Workspace) -> str | None:
    """Makes the same change to this question's plan as the correction made to its own.

    The change is a measure and some conditions. It is trusted only if, made to the earlier plan,
    it gives the correction's rows.
    """
    view, old, new = workspace.view, then.parsed.plan, now.parsed.plan
    if not (sql and all(mentions(now.parsed.reading.text, w) for w in then.parsed.reading.unknown)):
        return None
    query = parse_select(sql, view.profile.dialect)
    totals = _totals(query)
    where = query.args["where"].this.unnest() if query.args.get("where") else None
    conditions = list(where.flatten()) if isinstance(where, exp.And) else [*filter(None, [where])]
    fixed = set(a.find(old.filters, a.Field))
    added = [part for part in conditions if not fixed & set(view.used_by(part))]
    measure, *filters = [_as_node(part, workspace) for part in (*totals[:1], *added)] or [None]
    if not isinstance(measure, a.Term) or not all(isinstance(f, a.Filter) for f in filters):
        return None
    if set(a.find(filters, a.Field)) & set(a.find([new.filters, new.dimensions], a.Field)):
        return None  # the question itself now says something of that column

    def changed(question: _Question) -> str:
        plan = with_measure(question.parsed.plan, measure)
        plan = replace(plan, filters=[*plan.filters, *filters])  # type: ignore[list-item]
        return _planned(question.parsed, plan, workspace)

    with suppress(QueryError):
        return changed(now) if _gives_same(changed(then), sql, workspace) else None
    return None


def _totals(query: exp.Query) -> list[exp.Expr]:
    """The aggregates that a query selects or sorts by."""
    named = {item.alias: item.this for item in query.selects if isinstance(item, exp.Alias)}
    keys = [key.this for key in query.args["order"].expressions] if query.args.get("order") else []
    return [
        each.unalias()
        for each in (*query.selects, *(key for key in keys if key.name not in named))
        if each.find(exp.AggFunc)
    ]


def _as_node(part: exp.Expr, workspace: Workspace) -> object:
    """A measure or a condition of a query, as a part of a plan. None if it can't be one."""
    view, copy = workspace.view, part.copy()
    for column, own in zip(part.find_all(exp.Column), list(copy.find_all(exp.Column)), strict=True):
        if field := view.resolve(column):
            own.set("table", exp.to_identifier(field.table.name, quoted=True))
    item = exact_meaning("", copy.sql("duckdb"), view)
    is_named = item and isinstance(item.value, a.Aggregate | a.Arithmetic)
    return replace(item.value, name=None) if item and is_named else item and item.value


def _is_absorbed(saved: Entry, then: _Question, workspace: Workspace) -> bool:
    """Whether the rules now give the correction's rows by themselves, as after a definition."""
    with suppress(QueryError):
        own = _planned(then.parsed, then.parsed.plan, workspace)
        return bool(saved.meaning) and _gives_same(own, saved.meaning, workspace)
    return False


def _gives_same(one: str, other: str, workspace: Workspace) -> bool:
    results = (workspace.dataset.query(sql) for sql in (one, other))
    narrow, wide = sorted(results, key=lambda result: len(result.columns))
    return bool(narrow.rows) and has_columns(narrow.rows, [*range(len(narrow.columns))], wide.rows)


def shape_of(text: str, items: list[Item]) -> str:
    """The question as a template. A value becomes its column, so it matches only that column's."""
    placeholders = {"value": "<{}>", "number": "#", "period": ""}
    parts, position = [], 0
    for item in [*(i for i in items if i.kind in placeholders), Item("", "", len(text), 0)]:
        parts += [stem(w) for w in folded(text[position : item.start]) if w not in _STOP_WORDS]
        parts.append(placeholders.get(item.kind, "").format(*(field.name for field in item.fields)))
        position = item.end
    return " ".join(filter(None, parts + [PERIOD for item in items if item.kind == "period"]))


def slots_of(items: list[Item]) -> Slots:
    """The question's values, numbers and dates, each with the spellings that a query may have."""
    slots = [[str(item.value[item.fields[0]][0])] for item in items if item.kind == "value"]
    slots += [[str(item.value)] for item in items if item.kind == "number"]
    for period in (item.value for item in items if item.kind == "period"):
        after = period.last and period.last + timedelta(days=1)
        slots += [[str(period.first)], [str(period.last), str(after)]]
    return slots
