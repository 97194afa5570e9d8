"""Reads comparisons with something else in the data: an average, another row or another column."""

from dataclasses import replace

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.guided.english.filters import equality_term
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence, aggregate

_TOTALS = ("sum", "count", "distinct")


def read_relative(s: Sentence) -> None:
    for cue in s.each("compare"):
        if (
            cue.value != "between"
            and not _compare_with_average(cue, s)
            and not _compare_with_row(cue, s)
        ):
            _compare_with_column(cue, s)
    for cue in s.each("same"):
        _read_same(cue, s)


def _compare_with_average(cue: Item, s: Sentence) -> bool:
    """Reads "above the average": of all rows, of the row's own group, or of all groups."""
    rest = s.items[s.items.index(cue) + 1 :]
    mean = next((item for item in rest[:3] if _function_of(item)), None)
    if not mean or not (function := _function_of(mean)):
        return False
    between = rest[: rest.index(mean)]
    tail = [item for item in rest[rest.index(mean) + 1 :] if item.clause == mean.clause]
    of = mean.value.of if mean.kind == "measure" else None
    if tail and tail[0].is_number and not tail[0].table and not tail[0].lead:
        of = s.number(tail[0])
        between.append(tail.pop(0))
    margin = _take_margin(cue, s)
    left, term = _compared(cue, between, of, s)
    if not term or (isinstance(term, Field) and term.kind != "number" and not of):
        return False
    own, same, entities = _whose_average(tail, s)
    between += same
    term, key = _for_each_entity(term, entities, s)
    average = _average(term, of, function, key, [left, mean], s)
    plan, inner = _average_plan(average, term, tail, s)
    limit: a.Term = a.Scalar(plan, _group_of(own, s) if own else None)
    if margin:  # "20% above the average"
        limit = a.Arithmetic("*", 1 + margin.value / (100 if ">" in cue.value else -100), limit)
    condition = a.Compare(term, cue.value, (limit,))
    is_asked = left is s.first("noun", "measure")
    s.merge(
        "filter", condition, cue, mean, own, *between, *entities, *inner, None if is_asked else left
    )
    return True


def _average_plan(
    average: a.Term, term: a.Term, tail: list[Item], s: Sentence
) -> tuple[a.Plan, list[Item]]:
    """The subquery for the average, and the filters that belong to it alone."""
    # Filters after "average" say which rows it is of. A period is for both sides, and so is any
    # filter where groups are compared with each other.
    conditions = [item for item in s.each("filter") if not a.has_aggregate(item.value)]
    both = [
        item for item in conditions if isinstance(item.value, a.During) or a.has_aggregate(term)
    ]
    inner = [item for item in conditions if item in tail and item not in both]
    plan = a.Plan(
        s.base_table(average), measures=[average], filters=[t.value for t in (*both, *inner)]
    )
    return plan, inner


def _average(
    term: a.Term,
    of: a.Term | None,
    function: str,
    key: a.Term | None,
    named: list[Item | None],
    s: Sentence,
) -> a.Term:
    if isinstance(term, a.Aggregate) and term.function in _TOTALS:
        per = key or _subject_key(named, s)
        return replace(term, function=function, inner=term.function, per=per)
    if isinstance(term, a.Aggregate):
        return replace(term, function=function)
    return aggregate(term if a.has_aggregate(term) else of or term, s, function)


def _for_each_entity(
    term: a.Term, entities: list[Item], s: Sentence
) -> tuple[a.Term, a.Term | None]:
    """The term as it is compared, and the key of the entities that the average is over."""
    keys = (
        s.key(n) for n in entities if not n.after("of across all") and n.table != s.base_table(term)
    )
    key = next(filter(None, keys), None)
    if isinstance(term, Field) and term.role == "amount" and isinstance(key, Field):
        is_row = key.table is term.table and key.column.unique
        term = term if is_row else aggregate(term, s)  # "spent more than the average customer"
    return term, key


def _whose_average(tail: list[Item], s: Sentence) -> tuple[Item | None, list[Item], list[Item]]:
    """The row's own group, any "same" that marks it, and the other nouns after "average"."""
    nouns = [
        item for item in tail if item.kind == "noun" and not s.previous(item, "by", "each", "per")
    ]
    own = next(
        (
            n
            for n in nouns
            if (n.fields or n.table) and not n.is_number and n.after("own their its that his her")
        ),
        None,
    )
    marks = []
    if (same := next((i for i in tail if i.kind == "same"), None)) and not own:
        own = s.next(same, "noun")
        marks = [same] * bool(own)
    entities = [noun for noun in nouns if noun is not own and (noun.table or not noun.after("and"))]
    return own, marks, entities


def _take_margin(cue: Item, s: Sentence) -> Item | None:
    """Removes and returns the 20 of "20% above"."""
    percent = s.previous(cue, "share")
    margin = s.previous(percent, "number") if percent else None
    s.drop(*([s.previous(margin, "compare"), margin, percent] if margin else ()))
    return margin


def _group_of(noun: Item, s: Sentence) -> Field | None:
    return s.view.key_of(noun.table) if noun.table else s.pick(noun)


def _function_of(item: Item) -> str | None:
    if item.kind == "extreme":
        return "max" if item.value else "min"
    function = item.value if item.kind == "function" else item.function
    return function if function in ("avg", "median") else None


def _compared(
    cue: Item, between: list[Item], of: a.Term | None, s: Sentence
) -> tuple[Item | None, a.Term | None]:
    """Returns the item that names what is compared with the average, and its term."""
    totals = [
        item for item in s.each("measure") if item.start < cue.start and item.function == "sum"
    ]
    for item in filter(None, [*between, s.previous(cue), cue]):
        if item.kind == "measure" and not item.word.startswith("how m"):
            return item, item.value
        if item.is_number or (item.kind == "noun" and item in between):
            return item, s.number(item) if item.is_number else s.count(item)
    if totals:
        return totals[0], totals[0].value
    return None, of or next(iter(cue.fields), s.money() if cue.word in ("more", "less") else None)


def _subject_key(others: list[Item | None], s: Sentence) -> a.Term | None:
    """The key of the entities that the question lists or counts."""
    subject = s.first("noun")
    counted = next((i.value for i in s.each("measure") if i not in others and i.function), None)
    key = s.key(subject) if subject else None
    return key or (counted.of or s.view.key_of(counted.table) if counted else None)


def _compare_with_row(cue: Item, s: Sentence) -> bool:
    """Reads "more points than Ann". Between two values, it is a difference or a ranking."""
    if cue.value not in ("<", ">"):
        return False
    rest = [item for item in s.items[s.items.index(cue) + 1 :] if item.clause == cue.clause]
    other = rest[next((n for n, item in enumerate(rest) if item.after("than")), len(rest)) :]
    if _read_contest(cue, bool(other), s):
        return True
    near = filter(None, (s.next(cue), s.previous(cue), cue))
    noun = next((i for i in near if not i.table and any(f.kind != "text" for f in i.fields)), None)
    if not noun or not (conditions := [item for item in other if item.kind == "filter"]):
        return False
    field = s.pick(noun, lambda field: field.kind != "text")
    peak = a.Aggregate("max" if cue.value == ">" else "min", field.table.name, field)
    plan = a.Plan(
        peak.table, measures=[peak], filters=[condition.value for condition in conditions]
    )
    named = [item for item in other if item.table or field in item.fields]
    s.merge(
        "filter", a.Compare(field, cue.value, (a.Scalar(plan),)), cue, noun, *conditions, *named
    )
    return True


def _read_contest(cue: Item, has_than: bool, s: Sentence) -> bool:
    """Reads "more" between two values of one column. Returns whether it did."""
    values = [
        item for item in s.each("filter") if equality_term(item) or isinstance(item.value, a.During)
    ]
    if len(values) > 1 and equality_term(values[-1]) == equality_term(values[-2]):
        if values[-1].after("or"):
            cue.kind, cue.value = "extreme", cue.value == ">"
        elif has_than:
            cue.kind = "difference"
        return cue.kind != "compare"
    return False


def _compare_with_column(cue: Item, s: Sentence) -> None:
    """Reads "stock below the reorder level". Between two measures, "over" divides."""
    left, right = s.previous(cue, "noun", "measure"), s.next(cue, "noun", "measure")
    if cue.word == "over" and not s.next(cue, "number"):
        _read_over(cue, left, right, s)
    elif (
        left
        and right
        and left.fields
        and right.fields
        and left.fields[0].kind == right.fields[0].kind != "text"
        and not (left.is_number and cue.word in ("before", "after"))  # as in "pay after tax"
    ):
        s.merge("filter", a.Compare(s.pick(left), cue.value, (s.pick(right),)), left, cue, right)


def _read_over(cue: Item, left: Item | None, right: Item | None, s: Sentence) -> None:
    divides = left and right and left.is_quantity and right.is_quantity
    if divides and left and left.kind == "noun" and s.previous(left):
        cue.text = "above"  # "products with stock over the limit"
        _compare_with_column(cue, s)
        return
    cue.kind, cue.value = "operator", "/"
    s.drop(None if divides else cue)


def _read_same(cue: Item, s: Sentence) -> None:
    """Reads "the same team as Bo"."""
    later = (item for item in s.each("filter") if item.start > cue.start and equality_term(item))
    other, noun = next(later, None), s.next(cue, "noun")
    if other and isinstance(named := equality_term(other), Field) and noun and noun.fields:
        field = s.pick(noun)
        plan = a.Plan(named.table.name, [field], filters=[other.value])
        same = a.Logic("and", (a.Among(field, plan), a.negated(other.value)))
        s.merge("filter", same, cue, noun, other)
