"""Reads what a question ranks and sorts by."""

import re
from dataclasses import dataclass, replace

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Field, Plan
from scoregraph.graphs.analyst.guided.english.filters import date_field_for
from scoregraph.graphs.analyst.guided.english.grouping import terms_of
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence, aggregate

_BY_COUNT = re.compile("common|frequent|often|popular|times|used|busiest|quietest|rarest")
_IN_TIME = re.compile("latest|earliest|newest|first|last|recent|oldest|youngest")
_ALPHABETICAL = re.compile(r"(?i)alphab|\b(a( to |-)z|z( to |-)a)\b")
_CHRONOLOGICAL = re.compile(r"(?i)chronolog|(day|week|month|quarter|year|date) first")
_OF_AMOUNTS = ("most", "least", "fewest")


@dataclass
class SortKey:
    """A sort key. `cue` is the word that asks for it. With no `term`, it is the plan's measure."""

    cue: Item
    term: a.Term | None
    descending: bool
    top: int | None = None
    keyed: bool = False  # whether "by" names the term
    asked: bool = False  # whether its value is asked for, too


def read_rank(s: Sentence) -> SortKey | None:
    cues = list(s.each("extreme")) or list(s.each("top"))
    if not cues or _read_min_max(cues, s):
        return None
    cue, limit = cues[0], s.first("limit")
    keyed = next((item for item in s.each("key") if item.word == "by"), None)
    item = s.next(keyed, "noun", "measure", over=["filter", "extreme"]) if keyed else None
    subjects = [noun for noun in s.each("noun", "grain") if not noun.is_number or noun.table]
    if not item and cue.kind == "extreme":
        item = _ranked_after(cue, subjects, s)
    term = _term(item, cue, s) if item else _implied_term(cue, subjects, s)
    _drop_rank_words(cue, keyed, item, limit, s)
    role = getattr(term, "role", "")
    s.ranks_counts = a.has_aggregate(term) or role == "amount"
    s.ranked_in = [s.base_table(term)] * bool(term)
    if cue.word in ("best", "worst") and getattr(term, "meaning", "") == "share":
        s.flaws.append(f'"{cue.text}" is taken to mean {"highest" if cue.value else "lowest"}')
    is_birth = role in ("date", "year") and cue.word in ("oldest", "youngest")
    return SortKey(cue, term, cue.value != is_birth, limit.value if limit else None, bool(keyed))


def _drop_rank_words(
    cue: Item, keyed: Item | None, item: Item | None, limit: Item | None, s: Sentence
) -> None:
    """Drops the words of a ranking. Its measure stays if that is asked for as well."""
    is_shown = item and item.kind == "measure" and (item.beside or item.start < cue.start)
    s.drop(cue, *s.each("top"), keyed, None if is_shown else item, limit, s.next(cue, "distinct"))


def _ranked_after(cue: Item, subjects: list[Item], s: Sentence) -> Item | None:
    """Finds the sort key after the cue: "highest price", "most orders", not "biggest store"."""
    if not (item := s.next(cue, "noun", "measure", over=("filter", "limit", "distinct"))):
        return None
    earlier = [other for other in (*subjects, *s.each("group")) if other.start < cue.start]
    if cue.word in _OF_AMOUNTS and earlier:
        return item
    if item.table and subjects[0] is item:
        return None
    is_time = not (item.table or item.lead) and any(f.role in ("date", "year") for f in item.fields)
    return item if item.is_quantity or (is_time and subjects != [item]) else None


def _is_sortable(field: Field) -> bool:
    return field.is_measure or field.role in ("date", "year")


def _term(item: Item, cue: Item, s: Sentence) -> a.Term:
    if item.kind == "measure":
        return item.value  # type: ignore[no-any-return]
    if item.is_number and not (item.table and cue.word in _OF_AMOUNTS and item.word != "sales"):
        return s.number(item)
    if any(f.role in ("date", "year") for f in item.fields) and not item.table:
        return s.pick(item)
    return s.count(item, bool(s.previous(item, "distinct")))


def _implied_term(cue: Item, subjects: list[Item], s: Sentence) -> a.Term | None:
    """Infers what "oldest", "most common" or "top" ranks by, if the next words don't say."""
    if any(map(_is_sortable, cue.fields)) and not s.first("change"):
        return s.pick(cue, _is_sortable)
    figures = [i for i in s.items if i.kind == "measure" or (i.is_number and i not in subjects[:1])]
    figures.sort(key=lambda item: (item.clause != cue.clause, abs(item.start - cue.start)))
    if _IN_TIME.search(cue.word) and not (
        figures and cue.word in ("first", "last") and s.first("limit")
    ):
        return _order_in_time(cue, s)
    by_count = _BY_COUNT.search(cue.word)
    if figures and not (
        by_count and cue.word not in ("busiest", "quietest") and figures[0].kind != "measure"
    ):
        term = _term(figures[0], cue, s)
        s.drop(figures[0] if figures[0].kind == "noun" else None)
        return term
    return _default_term(cue, subjects, bool(by_count), s)


def _default_term(cue: Item, subjects: list[Item], by_count: bool, s: Sentence) -> a.Term:
    """What to rank by where no figure is named: the money, or else the number of rows."""
    money = s.money()
    if money and not by_count and cue.word != "fewest":
        return money
    if not by_count and cue.word not in _OF_AMOUNTS:
        s.flaws.append(f'"{cue.text}" is taken to mean by the number of rows')
    homes = [
        noun.table or s.base_table(noun.fields[:1]) for noun in subjects if noun.kind == "noun"
    ]
    lower = [t for t in s.tables if homes and s.joins.is_many_side(t, homes[0])]
    return a.Aggregate("count", [*lower, *homes, *s.tables][0])


def _order_in_time(cue: Item, s: Sentence) -> a.Term | None:
    """What "first" or "latest" goes by: a date, or else the row's place in its file."""
    table = s.view.profile.table(s.tables[0])
    field = date_field_for(cue, s)
    by_place = table and table.in_order and cue.word in ("first", "last")
    return (
        s.view.position(table)
        if table and by_place and not (field and field.kind == "date")
        else field
    )


def _read_min_max(cues: list[Item], s: Sentence) -> bool:
    """Reads "the highest price" as MAX or MIN if nothing else is asked. Returns whether it did."""
    first, targets = cues[0], [_extreme_of(cue, s) for cue in cues]
    asks_entity = _asks_for_entity(first, targets, s)
    is_added = first.after("and") and bool(s.first("measure"))  # "the average and the highest"
    computes = not is_added and any(item.start < first.start for item in s.each("measure"))
    several = len(cues) > 1 and (cues[1].after("and") or cues[1].clause > first.clause)
    if (
        s.first("limit", "top")
        or first.word in _OF_AMOUNTS
        or ((asks_entity or computes) and not several)
    ):
        return False
    terms = _sortable_terms(first, targets, s)
    if len(terms) != len(cues):
        return False
    s.drop(*(target for target in targets if target and target.kind == "noun"))
    for cue, term in zip(cues, terms, strict=True):
        s.merge(
            "measure", a.Aggregate("max" if cue.value else "min", s.base_table(term), term), cue
        )
    return True


def _sortable_terms(first: Item, targets: list[Item | None], s: Sentence) -> list[a.Term]:
    terms: list[a.Term] = []
    for target in filter(None, targets):
        if (not target.table or first.after("and")) and any(map(_is_sortable, target.fields)):
            terms.append(s.pick(target, _is_sortable))
    return terms


def _asks_for_entity(first: Item, targets: list[Item | None], s: Sentence) -> bool:
    others = [noun for noun in s.each("noun", "grain") if noun not in targets]
    return "who" in s.text.lower().split() or any(
        n.start < first.start
        or s.is_subject(n)
        or n.after("and")
        or (not n.table and n.after("which what"))
        for n in others
    )


def _extreme_of(cue: Item, s: Sentence) -> Item | None:
    """The item after the cue or, in "how old is the oldest", the cue itself."""
    target = s.next(cue, "noun", "measure", over=("extreme", "filter"))
    other = any(
        noun.is_number and (noun is target or noun.fields != cue.fields) for noun in s.each("noun")
    )
    asks_size = re.search(r"(?i)\bhow (?!many|much)|\bage\b", s.text)
    return cue if cue.fields and asks_size and not other else target


def apply_rank(
    plan: Plan, rank: SortKey, within: list[a.Term], has_subject: bool, s: Sentence
) -> None:
    term = rank.term or s.count()
    if rank.term is None:
        s.flaws.append(f'no column says what is "{rank.cue.text}"')
    if not plan.dimensions and plan.measures and not a.has_aggregate(term) and not rank.top:
        # "How many work in the office with the most desks"
        peak = a.Aggregate("max" if rank.descending else "min", s.base_table(term), term)
        peak_plan = Plan(peak.table, measures=[peak], filters=list(plan.filters))
        plan.filters.append(a.Compare(term, "=", (a.Scalar(peak_plan),)))
        return
    if not has_subject and not plan.dimensions:
        plan.dimensions = _implied_subject(s)
        s.flaws.append(f'it is not clear what is "{rank.cue.text}"')
    subject = [d for d in plan.dimensions if d not in (*within, term)]
    if isinstance(term, Field) and term.is_measure and _ranks_groups(subject, term, rank, plan, s):
        plan.dimensions = [d for d in plan.dimensions if d is not term]
        term = aggregate(term, s)
    elif not a.has_aggregate(term) and plan.measures and subject:
        plan.hidden.append(term)
    plan.order, plan.within = [(term, rank.descending)], within
    _keep_top(plan, rank, term, s)


def _keep_top(plan: Plan, rank: SortKey, term: a.Term, s: Sentence) -> None:
    """Sets how many rows are kept, and shows what they are ranked by if that is of use."""
    plural = rank.cue.kind == "top" and not rank.top and not plan.within
    plan.top = rank.top or (10 if plural and re.search(r"(?i)\btop \w+s\b", s.text) else 1)
    # A single winner's count or value is stated in the answer, so it needs no column.
    is_total = a.has_aggregate(term) and getattr(term, "function", "") not in ("count", "distinct")
    if (
        (is_total or rank.asked or plan.top > 1 or plan.within)
        and term not in plan.columns
        and getattr(term, "name", "") != "rowid"
        and plan.dimensions
    ):
        (plan.measures if a.has_aggregate(term) else plan.dimensions).append(term)


def _implied_subject(s: Sentence) -> list[a.Term]:
    """The columns that say which row won, where the question names none."""
    texts = [f for f in s.view.of_table(s.tables[0]) if f.role == "text"]
    named = s.view.labels_of(s.tables[0]) or (texts[:1] if re.search(r"(?i)\bwho", s.text) else [])
    dates = [s.date_field(s.tables[0])] if s.text.lower().startswith("when") else []
    return [*filter(None, dates or named or [s.view.key_of(s.tables[0])])]


def _ranks_groups(
    subject: list[a.Term], term: Field, rank: SortKey, plan: Plan, s: Sentence
) -> bool:
    """Whether "which product sold most" is about each product's total, and not its best row."""
    fields = [t for t in subject if isinstance(t, Field)]
    is_row = _identify_rows(fields, term, s)
    if not subject or is_row or re.search(r"(?i)\b(single|individual|at once)\b", s.text):
        return False
    if term.role == "amount" or (
        term.role == "number"
        and (rank.keyed or rank.cue.word in (*_OF_AMOUNTS, "top", "busiest", "quietest"))
    ):
        return True
    many = all(f.column.distinct * 8 <= term.table.rows for f in fields)
    if many and not rank.cue.fields:
        s.guesses.append(
            f"{term.label} is {'averaged' if term.role == 'level' else 'added up'} for each group"
        )
    return many and not rank.cue.fields


def _identify_rows(fields: list[Field], term: Field, s: Sentence) -> bool:
    """Whether the fields tell apart the very rows that `term` is in."""
    is_row = any(
        f.table is term.table and (f.column.unique or f.is_measure) for f in fields
    ) or any(
        f.table is not term.table
        and s.joins.is_many_side(f.table.name, term.table.name)
        and f.column.unique
        for f in fields
    )
    own = (
        fields
        and all(f in s.view.labels_of(term.table.name) for f in fields)
        and len(s.view.profile.tables) > 1
    )
    return bool(own or (is_row and not isinstance(term.formula, a.Unpivot)))


def read_sort(s: Sentence) -> SortKey | None:
    cue, direction, keyed = s.first("sort"), s.first("direction"), s.first("key")
    if not (start := cue or keyed or direction):
        return None
    item = _sorted_by(keyed, direction, s)
    term = _sort_term(item, s) if item else None
    if direction and direction.word.startswith("worst"):
        s.guesses.append('"worst" is taken to mean lowest')
    ranks = "rank" in cue.word if cue else bool(keyed and keyed.word == "by")
    only = item and len(list(s.each("noun", "measure", "group"))) == 1
    s.drop(*s.each("sort", "direction"), keyed, None if only else item)
    return SortKey(
        start, term, direction.value if direction else ranks, asked=ranks and not direction
    )


def _sorted_by(keyed: Item | None, direction: Item | None, s: Sentence) -> Item | None:
    item = (
        s.next(keyed, "noun", "measure", "grain", over=("filter", "direction")) if keyed else None
    )
    item = item or (s.next(direction, "noun", "measure") if direction else None)
    return (
        item
        if item and (keyed or item.after("of") or (item.is_quantity and not item.lead))
        else None
    )


def _sort_term(item: Item, s: Sentence) -> a.Term | None:
    if item.kind == "measure" or (item.table and item.is_plural and not item.is_number):
        return s.measure(item)
    return s.number(item) if item.is_number else next(iter(terms_of(item, s)), None)


def apply_sort(plan: Plan, sort: SortKey, s: Sentence) -> None:
    term = _sort_column(plan, sort, s)
    if isinstance(term, Field):
        same = [m for m in plan.measures if getattr(m, "of", None) == term]
        total = replace(sort, cue=replace(sort.cue, fields=[]))
        if same or (term.role == "amount" and _ranks_groups(plan.dimensions, term, total, plan, s)):
            term = same[0] if same else aggregate(term, s)
        elif plan.measures and term not in plan.dimensions:
            plan.hidden.append(term)
    if term is None or plan.top:
        return
    plan.order = [(term, sort.descending)]
    if sort.asked and term not in plan.columns:
        (plan.measures if a.has_aggregate(term) else plan.dimensions).append(term)


def _sort_column(plan: Plan, sort: SortKey, s: Sentence) -> a.Term | None:
    """The term to sort by, named or implied. "Newest first" also sets the direction."""
    columns = plan.columns if _ALPHABETICAL.search(s.text) else plan.columns[::-1]
    if _CHRONOLOGICAL.search(s.text):
        columns.sort(key=lambda c: not isinstance(c, a.Grain) and getattr(c, "kind", "") != "date")
    term = sort.term or next(iter(columns), None)
    periods = [column for column in columns if isinstance(column, a.Grain)]
    if periods and not sort.term and (age := re.search(r"(?i)(old|new)est first", s.text)):
        term, sort.descending = periods[0], age[1].lower() == "new"
    return term
