"""Reads comparisons with a number, and decides whether they filter rows or groups."""

from dataclasses import replace

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.guided.english.durations import in_unit, is_length_of_time
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence, aggregate

Subject = tuple[a.Term | None, list[Item | None]]  # the compared term, and the items that name it


def read_comparisons(s: Sentence) -> None:
    for item in s.each("number"):
        _compare_with_number(item, s)


def _compare_with_number(number: Item, s: Sentence) -> None:
    after = _unit_after(number, s)
    if _is_margin(after, s):
        return
    cue, named = _cue_before(number, s)
    bound = s.next(number, "bound", over=("noun", "grain", "share"))
    second = _range_end(number, cue, s)
    if not (cue or bound or second) and _is_top(number, s):
        number.kind = "limit"
        return
    before = s.previous(cue or number, "noun", "measure", over=["not"])
    if second:
        after = after or s.next(second, "noun", "grain")
    elif before and not cue:  # "under age 30"
        cue = s.previous(before, "compare")
    operator = "between" if second else _operator(number, cue or bound)
    if operator == "between" and not second:
        return
    term, used = _subject(number, cue, before, named, after, operator, s)
    if term is None:
        return
    values = [part.value for part in (number, second) if part]
    term, values, unit = _in_same_unit(term, values, after, s)
    _check_age(cue, term, s)
    negation, compared = s.previous(cue or number, "not"), a.Compare(term, operator, tuple(values))
    condition = a.negated(compared) if negation else compared
    s.merge("filter", condition, number, cue, second, bound, negation, unit, *used)


def _is_margin(unit: Item | None, s: Sentence) -> bool:
    """Whether the number before `unit` is a margin, as in "20% above the average"."""
    return bool(unit and unit.kind == "share" and s.next(unit, "compare"))


def _check_age(cue: Item | None, term: a.Term, s: Sentence) -> None:
    if cue and cue.word in ("older", "younger") and getattr(term, "role", "") == "year":
        s.flaws.append(f'"{cue.text}" is compared with a year')


def _subject(
    number: Item,
    cue: Item | None,
    before: Item | None,
    named: Item | None,
    after: Item | None,
    operator: str,
    s: Sentence,
) -> Subject:
    """The term that the number is compared with, named or implied. A key is never a percentage."""
    term, used = _named_subject(cue, before, named or after, operator, s)
    if after and after.kind == "share" and getattr(term, "role", "") == "key":
        return None, []
    return term or _implied_subject(cue, after, number.value, s), used


def _in_same_unit(
    term: a.Term, values: list[float], unit: Item | None, s: Sentence
) -> tuple[a.Term, list[float], Item | None]:
    """Puts a term and its limits in one unit. Also returns the word for it, if that was used."""
    if unit and unit.kind == "share":
        is_fraction = not isinstance(term, Field) or (term.column.high or 100) <= 1
        return term, [value / 100 if is_fraction else value for value in values], unit
    if unit and unit.kind == "grain":
        term, scale = in_unit(term, unit.value, s)
        return term, [round(value * scale, 12) for value in values], unit
    return term, values, None


def _operator(number: Item, cue: Item | None) -> str:
    operator = cue.value if cue else "="
    return "<=" if operator == "=" and number.after("within") else operator


def _range_end(number: Item, cue: Item | None, s: Sentence) -> Item | None:
    second = s.next(number, "number")
    return second if second and (second.after("to") or (cue and cue.value == "between")) else None


def _cue_before(number: Item, s: Sentence) -> tuple[Item | None, Item | None]:
    """The comparing word before a number, and any noun between the two."""
    cue = s.previous(number, "compare")
    named = s.previous(number, "noun", "measure") if number.after("than") and not cue else None
    cue = s.previous(named, "compare") if named else cue  # "more points than 5"
    return cue, named


def _unit_after(number: Item, s: Sentence) -> Item | None:
    """Finds the unit after a number: the "orders" in "3 or more open orders"."""
    kinds, over = ("noun", "measure", "grain", "share"), ("distinct", "bound", "filter")
    if not (after := s.next(number, *kinds, over=over)) or after.kind == "share":
        return after
    return None if any(i.lead for i in s.items if number.start < i.start <= after.start) else after


def _is_top(number: Item, s: Sentence) -> bool:
    if s.previous(number, "top", "extreme") or s.next(number, "extreme", "top"):
        return True
    opens = number.after("which the what our") or number is s.items[0]
    return bool(opens and s.first("extreme"))


def _named_subject(
    cue: Item | None, before: Item | None, after: Item | None, operator: str, s: Sentence
) -> Subject:
    """Finds the compared term beside the number: "over 5 km", "3 orders", "price above 5"."""

    if after and (found := _subject_after(before, after, operator, s)):
        return found
    if before and before.kind == "measure":
        is_alone = before is s.items[0] and not s.first("noun", "by", "each")
        if before.word.startswith("total") or not (is_alone or before.word.startswith("how")):
            return before.value, [before]
    elif (
        before
        and not (before.table and _number_in(cue, operator, s))
        and (field := _number_in(before, operator, s))
    ):
        return field, [None if before.table else before]
    elif before and before.table and operator == "=" and (key := s.view.key_of(before.table)):
        return key, [before]
    return _number_in(cue, operator, s), []


def _number_in(item: Item | None, operator: str, s: Sentence) -> Field | None:
    if not item:
        return None
    fits = item.exact or operator == "="
    fields = [f for f in item.fields if f.kind == "number" and (fits or f.role != "key")]
    return s.pick(item, fields.__contains__) if fields else None


def _subject_after(before: Item | None, after: Item, operator: str, s: Sentence) -> Subject | None:
    follows_number = before is not None and before.is_number
    if after.kind == "measure" and not follows_number:
        return after.value, [after]
    if after.kind == "noun":
        if (
            not after.table
            and (after.is_number or not follows_number)
            and (field := _number_in(after, operator, s))
        ):
            again = (
                before and set(before.fields) & set(after.fields) and before is not s.first("noun")
            )
            return field, [after, before if again else None]
        if not (follows_number and before and not before.table) and (
            operator != "=" or after is not s.first("noun")
        ):
            distinct = s.previous(after, "distinct")
            return s.count(after, bool(distinct)), [after, distinct]
    return None


def _implied_subject(
    cue: Item | None, unit: Item | None, number: float, s: Sentence
) -> a.Term | None:
    """Infers the compared term from the number's unit or size, or the rest of the question."""
    if unit and unit.kind == "grain" and (timed := s.near(s.tables[0], is_length_of_time)):
        return s.pick(Item("noun", s.text[(cue or unit).start : unit.end], 0, 0, fields=timed))
    conditions = [item.value for item in s.each("filter") if isinstance(item.value, a.Compare)]
    earlier: list[a.Term] = [
        t.term for t in conditions if t.values and not isinstance(t.values[0], str)
    ]
    if earlier and (not cue or cue.after("and or but")):  # "above 5 and below 9"
        return earlier[-1]
    if cue and (named := next((noun for noun in s.each("noun") if noun.is_number), None)):
        return s.number(named)
    if cue and (money := s.money()):
        s.flaws.append(f'"{cue.text} {number}" is taken to be about {money.label}')
        return money
    return None


def read_group_filters(s: Sentence) -> None:
    """Reads filters on an aggregate.

    Such a filter becomes a subquery that selects entities, if the question counts them or computes
    on their rows.
    """
    for item in s.each("filter"):
        earlier = reversed(s.items[: s.items.index(item)])
        owner, key = next(((i, key) for i in earlier if (key := _entity_key(i, s))), (None, None))
        if not (owner and isinstance(key, Field)):
            continue
        item.value = condition = _on_totals(item.value, key, s)
        if not a.has_aggregate(condition):
            continue
        computes = any(other.start <= owner.start for other in s.each("measure", "share"))
        is_counted = computes and not s.previous(owner, "by", "each", "per")
        # "Fewer than N" must also match entities that have no rows at all.
        is_upper_bound = isinstance(condition, a.Compare) and condition.operator in ("<", "<=")
        is_upper_bound = is_upper_bound and any(
            m.function == "count" and m.table != key.table.name
            for m in a.find(condition, a.Aggregate)
        )
        if is_counted or is_upper_bound or any(other.after("or") for other in s.each("filter")):
            _select_entities(item, key, is_upper_bound, s)


def _select_entities(item: Item, key: Field, is_upper_bound: bool, s: Sentence) -> None:
    """Turns a filter on an aggregate into a subquery, with the later filters on the same rows."""
    condition = item.value
    later = [i for i in s.each("filter") if i.start > item.start and not i.after("or")]
    own = [
        i
        for i in later
        if not a.has_aggregate(i.value) and s.base_table(i.value) == s.base_table(condition)
    ]
    plan = a.Plan(
        s.base_table(condition),
        [key],
        having=[a.negated(condition) if is_upper_bound else condition],
    )
    plan.filters = [other.value for other in own]
    s.merge(
        "filter",
        a.negated(a.Among(key, plan)) if is_upper_bound else a.Among(key, plan),
        item,
        *own,
    )


def _on_totals(condition: a.Filter, key: Field, s: Sentence) -> a.Filter:
    """Compares each entity's total, if it has several rows: "customers who spent over 500"."""
    if (
        not isinstance(condition, a.Compare)
        or condition.operator == "="
        or any(a.find(condition, a.Scalar))
    ):
        return condition
    repeats = not key.column.unique or s.joins.is_many_side(
        s.base_table(condition.term), key.table.name
    )
    adds_up = repeats and getattr(condition.term, "role", "") == "amount"
    return replace(condition, term=aggregate(condition.term, s)) if adds_up else condition


def _entity_key(item: Item, s: Sentence) -> a.Term | None:
    """The key of the entities that an item names or counts."""
    if item.kind == "measure" and item.function in ("count", "distinct") and not item.value.per:
        return item.value.of or s.view.key_of(item.value.table)
    return s.key(item) if item.kind == "noun" and (item.table or not item.is_number) else None
