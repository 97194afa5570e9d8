"""Reads what a question computes: totals, averages, percentiles, correlations and rates "per"."""

from dataclasses import replace

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.catalogue.view import derived_field
from scoregraph.graphs.analyst.catalogue.words import stem, stems
from scoregraph.graphs.analyst.guided.english.counts import read_count
from scoregraph.graphs.analyst.guided.english.filters import date_field_for
from scoregraph.graphs.analyst.guided.english.sentence import ADJECTIVES, Item, Sentence, aggregate
from scoregraph.graphs.analyst.guided.english.vocabulary import ROWS

_COUNTS = ("count", "distinct")
# "Total payments" may be their number or their amount, so both are given.
_MONEY_NOUNS = stems(
    "payment expense purchase refund donation claim deposit invoice transaction charge"
)
# An average "per" one of these is a single number. "Per" anything else makes groups.
_INDIVIDUALS = stems(f"{' '.join(ROWS)} invoice customer client user guest member visit basket")


def read_measures(s: Sentence) -> None:
    for rule, kinds in (
        (_read_formula, ["operator", "compare"]),
        (read_count, ["count"]),
        (_read_correlation, ["corr"]),
        (_read_function, ["function"]),
        (_read_detached_function, ["function"]),
        (_read_per, ["per", "every"]),
    ):
        cues = list(s.each(*kinds))
        for cue in (
            cues[::-1] if rule is _read_function else cues
        ):  # "average total": inner one first
            if cue in s.items and cue.kind in kinds:
                rule(cue, s)


def _read_formula(cue: Item, s: Sentence) -> None:
    """Merges "price times quantity" or "sales less cost" into one derived field."""
    left, right = s.previous(cue, "noun"), s.next(cue, "noun", "number")
    operator = "-" if cue.word == "less" and right and not right.lead else cue.value
    if (
        operator in ("-", "*")
        and left
        and left.is_number
        and right
        and (right.is_number or right.kind == "number")
    ):
        first = s.number(left)
        term = a.Arithmetic(operator, first, s.number(right) if right.fields else right.value)
        merged = s.merge("noun", None, cue, left, right)
        merged.fields = [derived_field(first.table, merged.text, "amount", term)]
        merged.exact = True


def _read_correlation(cue: Item, s: Sentence) -> None:
    if len(nouns := [noun for noun in s.each("noun") if noun.is_number]) == 2:
        one, other = map(s.number, nouns)
        s.merge(
            "measure",
            a.Aggregate("corr", s.base_table([one, other]), one, argument=other),
            cue,
            *nouns,
        )
        s.drop(*(item for item in s.each("compare") if not s.next(item, "number")))


def _read_function(cue: Item, s: Sentence) -> None:
    """Reads a function that directly precedes its argument."""
    target, rank = s.next(cue, "noun", "measure", over=ADJECTIVES), _percentile_rank(cue, s)
    if (
        not target
        or target.follows_verb
        or target.after("and")
        or cue.word.startswith(("on ", "in "))
    ):
        return
    if target.kind == "measure":
        s.drop(cue if cue.value == "sum" else None)
        return
    head = _figure_after(target, s)
    is_valued = bool(head) or s.text[target.end :].lower().startswith((" value", " size"))
    if target.is_number and not (target.table and is_valued):
        _apply_to_each(cue, target, rank, s)
    elif of := s.number(head) if head and head.kind == "noun" else s.money() if is_valued else None:
        measure = _function_of_value(cue, of, target, rank, s)
        s.merge("measure", measure, cue, target, head, rank)
    elif cue.word.startswith(("total", "sum")) and (target.table or target.is_plural):
        _read_total_of_things(cue, target, s)


def _figure_after(noun: Item, s: Sentence) -> Item | None:
    """The "total" of "order total"."""
    head = s.next(noun, "noun", "function")
    return head if head and not head.lead and (head.is_number or head.word == "total") else None


def _apply_to_each(cue: Item, target: Item, rank: Item | None, s: Sentence) -> None:
    nouns = [target]  # "average age and height"
    while (other := s.next(nouns[-1], "noun")) and other.is_number and other.lead == ("and",):
        nouns.append(other)
    for noun in nouns[1:]:
        s.merge("measure", _apply_function(cue, s.number(noun), rank, s), noun)
    s.merge("measure", _apply_function(cue, s.number(target), rank, s), cue, target, rank)


def _function_of_value(
    cue: Item, of: a.Field, target: Item, rank: Item | None, s: Sentence
) -> a.Term:
    measure = _apply_function(cue, of, rank, s)
    # "Average order value" is over orders, even where a row is an order's line.
    if (
        cue.value != "sum"
        and of.role == "amount"
        and _is_individual(target)
        and (key := s.key(target))
    ):
        measure = _nested_aggregate(cue.value, aggregate(of, s), key, rank)
    return measure


def _read_total_of_things(cue: Item, target: Item, s: Sentence) -> None:
    """Reads "total sales" as their money, and "total customers" as their count."""
    money = (
        s.view.money_of(target.table)
        if target.table and (stem(target.word) in _MONEY_NOUNS or _is_mass_noun(target))
        else None
    )
    count = s.count(target)
    total = s.merge("measure", aggregate(money, s) if money else count, cue, target)
    total.beside = [count] if money else []


def _percentile_rank(cue: Item, s: Sentence) -> Item | None:
    number = s.previous(cue, "number") if cue.value == "percentile" else None
    return number if number and 0 < number.value <= 100 else None


def _apply_function(cue: Item, term: a.Term, rank: Item | None, s: Sentence) -> a.Term:
    measure = aggregate(term, s, cue.value)
    if rank and isinstance(measure, a.Aggregate):
        return replace(measure, argument=rank.value / 100)
    return measure


def _read_detached_function(cue: Item, s: Sentence) -> None:
    """Reads a function whose argument is elsewhere: "what did they spend in total"."""
    if s.previous(cue, "compare", "number") and cue.value == "avg":
        return  # "above the average" is a comparison
    noun = _free_number(s)
    rank = _percentile_rank(cue, s)
    measure = next((item for item in s.each("measure") if item.function), None)
    function = measure.function if measure else None
    if function and cue.value == "sum" and (function != "count" or not cue.after("and")):
        s.drop(cue)
    elif noun and not (cue.value == "avg" and function in _COUNTS):
        _apply_to_distant(cue, noun, rank, s)
    elif measure and function in (*_COUNTS, "sum") and cue.value != "sum":
        _aggregate_over_entities(cue, measure, rank, s)
    else:
        _apply_to_default(cue, rank, s)


def _free_number(s: Sentence) -> Item | None:
    """The first numeric column that is no part of a comparison."""
    free = (
        n
        for n in s.each("noun")
        if not (s.next(n, "compare", "number") or s.previous(n, "number", "per"))
    )
    return next((noun for noun in free if noun.is_number), None)


def _apply_to_default(cue: Item, rank: Item | None, s: Sentence) -> None:
    """Applies a function that has no argument to the money, or else counts the rows."""
    is_operand = s.first("change", "share", "difference")
    if (money := s.money()) and not is_operand:
        s.flaws += [f'"{cue.text}" is taken to be of {money.label}'] * (cue.value != "sum")
        s.merge("measure", _apply_function(cue, money, rank, s), cue, rank)
    elif cue.value == "sum" and is_operand:
        s.drop(cue)
    elif cue.value == "sum":
        s.merge("measure", s.count(), cue)


def _apply_to_distant(cue: Item, noun: Item, rank: Item | None, s: Sentence) -> None:
    s.merge("measure", _apply_function(cue, s.number(noun), rank, s), noun)
    s.drop(cue, rank)


def _is_mass_noun(noun: Item) -> bool:
    """Whether a table's name, as in "total budget" or "total actuals", names nothing to count."""
    return not noun.is_plural or stem(noun.word) == stem("actual")


def _aggregate_over_entities(cue: Item, measure: Item, rank: Item | None, s: Sentence) -> None:
    """Aggregates a measure over entities: "how many lines does an order have on average"."""
    per = next(
        (c for c in s.each("per", "each") if c.word != "for each" and not c.after("in on at")), None
    )
    ungrouped = (noun for noun in s.each("noun") if not s.previous(noun, "each", "by"))
    entity = s.next(per, "noun", "grain", over=["filter"]) if per else next(ungrouped, None)
    for item, per_cue in ((entity, per), (s.first("every"), None)):
        if item and (key := _key(item, s)):
            measure.value = _nested_aggregate(cue.value, measure.value, key, rank)
            s.drop(cue, item, per_cue, rank)
            return
    if measure.function == "sum" and not rank:
        measure.value = replace(measure.value, function=cue.value)
        s.drop(cue)


def _key(item: Item, s: Sentence) -> a.Term | None:
    if item.kind == "noun":
        return s.key(item)
    field = date_field_for(item, s)
    return a.Grain(field, item.value) if field and field.kind == "date" else field


def _is_individual(noun: Item) -> bool:
    many = any(field.role == "key" and field.column.distinct > 50 for field in noun.fields)
    return stem(noun.word.split()[0]) in _INDIVIDUALS or (many and not noun.table)


def _nested_aggregate(
    function: str, measure: a.Term, key: a.Term, rank: Item | None = None
) -> a.Term:
    """Computes the measure for each `key`, and applies `function` to the results."""
    if not isinstance(measure, a.Aggregate):
        return measure
    whole = replace(
        measure, function=function, argument=rank.value / 100 if rank else measure.argument
    )
    if measure.function in _COUNTS:
        return replace(whole, inner=measure.function, per=key)
    is_row = isinstance(key, Field) and key.column.unique and key.table.name == measure.table
    return whole if is_row else replace(whole, per=key)


def _read_per(cue: Item, s: Sentence) -> None:
    """Reads "per" as a division, or an average over individuals or periods. Otherwise it groups."""
    earlier = [
        i for i in s.items if i.is_quantity and i.clause == cue.clause and i.start <= cue.start
    ]
    right = cue if cue.kind == "every" else s.next(cue, "noun", "measure", "grain", over=["filter"])
    if not earlier or not right or (cue.kind == "every" and earlier[-1].end < cue.end):
        return
    left = earlier[-1]
    measure = s.measure(left)
    if right.kind == "measure" or (right.is_number and not right.table and _is_divisor(right)):
        if isinstance(measure, a.Aggregate) and measure.function == "avg":
            measure = replace(measure, function="sum")
        divisor = right.value if right.kind == "measure" else aggregate(s.number(right), s, "sum")
        s.merge("measure", a.Arithmetic("/", measure, divisor), left, cue, right)
    elif isinstance(measure, a.Aggregate) and (mean := _mean_per(measure, left, right, s)):
        s.merge("measure", mean, left, cue, right)


def _mean_per(measure: a.Aggregate, left: Item, right: Item, s: Sentence) -> a.Term | None:
    """Reads "average revenue per order", or "revenue per order" if other words give the groups."""
    averaged = left.function in ("avg", "median", "percentile") and not measure.per
    adds_up = isinstance(measure.of, Field) and measure.of.role != "level"
    is_row = right.table == measure.table and not s.view.labels_of(measure.table)
    grouped = s.first("by", "each", "top", "extreme") and not s.is_subject(right)
    if right.kind in ("grain", "every"):
        is_mean = averaged and adds_up
    else:
        is_total = bool(grouped) and measure.function in ("sum", *_COUNTS)
        is_mean = (averaged or is_total) and (is_row or _is_individual(right))
    if not is_mean:
        return None
    key = _key(right, s) or s.view.key_of(measure.table)
    function = measure.function if averaged else "avg"
    if key and (adds_up or not averaged):
        return _nested_aggregate(function, measure, key)
    return replace(measure, function=function) if measure.of else None


def _is_divisor(noun: Item) -> bool:
    field = next(field for field in noun.fields if field.is_measure)
    return field.role == "amount" or field.column.distinct > 12 or not noun.exact
