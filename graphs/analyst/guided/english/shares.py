"""Reads the operators that divide or subtract measures: shares, rates, ratios and differences."""

from dataclasses import replace

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.guided.english.filters import equality_term
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence, aggregate
from scoregraph.graphs.analyst.guided.english.vocabulary import is_verb


def read_shares(s: Sentence) -> None:
    for cue in s.each("ratio", "operator", "difference"):
        _read_binary(cue, s)
    for cue in s.each("share", "rate"):
        if not (cue.after("in as") and any(a.find([i.value for i in s.each("measure")], a.Window))):
            read_share(cue, s)
    if any(a.find([item.value for item in s.each("measure")], a.Arithmetic)):
        s.drop(*(cue for cue in s.each("share") if cue.after("in as")))  # "in percent"


def find_quantity(items: list[Item], s: Sentence) -> Item | None:
    """Finds the item that says what is measured: a number or, failing that, entities to count."""
    nouns = [item for item in items if item.kind == "noun" and not s.is_subject(item)]
    entities = [noun for noun in reversed(nouns) if noun.table or noun.is_plural]
    return next(iter([item for item in items if item.is_quantity] + entities), None)


def measure_or_money(figure: Item | None, s: Sentence) -> a.Term:
    if not figure and (money := s.money()) and not isinstance(money.formula, a.Unpivot):
        s.guesses.append(f"the figure is taken to be {money.label}")
        return aggregate(money, s)
    return s.measure(figure)


def _read_binary(cue: Item, s: Sentence) -> None:
    """Reads a ratio or difference of two measures, or of one measure under two filters."""
    clause = [
        i
        for i in s.each("noun", "measure", "filter")
        if i.clause == cue.clause and not i.after("which")
    ]
    second = _second_operand(cue, clause, s)
    if not second or not (index := clause.index(second)):
        return
    sides = clause[:index], clause[index:]
    figures, measures, is_shared = _side_measures(cue, sides, s)
    own = _own_filters(sides, is_shared)
    left, right = (
        a.restricted(m, *(t.value for t in mine)) for m, mine in zip(measures, own, strict=True)
    )
    if left == right:
        return
    term = _operation(cue, left, right)
    connectives = [item for item in s.each("compare", "versus") if item.value in ("between", None)]
    naming = [
        n for n in clause if not n.is_number and any(t.filtered_field in n.fields for t in own[0])
    ]
    s.merge("measure", term, cue, *figures, *own[0], *own[1], *connectives, *naming)


def _side_measures(
    cue: Item, sides: tuple[list[Item], list[Item]], s: Sentence
) -> tuple[list[Item | None], list[a.Term], bool]:
    """The figures named, the measure of each side, and whether the sides share one."""
    figures = [find_quantity(side, s) for side in sides]
    measures = [s.measure(figure) for figure in figures if figure]
    if is_shared := len(set(measures)) < 2:
        figures.append(shared := next(filter(None, figures), None) or find_quantity(s.items, s))
        measures = [
            measure_or_money(shared, s) if cue.kind == "difference" else s.measure(shared)
        ] * 2
    return figures, measures, is_shared


def _operation(cue: Item, left: a.Term, right: a.Term) -> a.Term:
    if cue.value == "<":
        left, right = right, left
    if cue.kind == "difference" or cue.value == "-":
        return a.Arithmetic("-" if cue.value else "abs", left, right, "difference")
    return a.Arithmetic("/", left, right, "share" if cue.kind == "share" else "ratio")


def _own_filters(sides: tuple[list[Item], list[Item]], is_shared: bool) -> list[list[Item]]:
    # A filter belongs to one side if the other has one on the same column. Else it is for both.
    conditions = [[item for item in side if item.kind == "filter"] for side in sides]
    own = [
        [t for t in mine if t.filtered_field in [o.filtered_field for o in other]]
        for mine, other in (conditions, conditions[::-1])
    ]
    if is_shared and not all(own):
        own = [[t for t in mine if not isinstance(t.value, a.During)] for mine in conditions]
    return own


def _second_operand(cue: Item, clause: list[Item], s: Sentence) -> Item | None:
    """Finds the start of B in "A divided by B", "ratio of A to B" or "gap between A and B"."""
    later = [item for item in clause if item.start > cue.start]
    if later and cue.kind not in ("ratio", "difference"):
        return later[0]
    marked = (i for i in later[1:] + clause[1:] if i.after("to than") or s.previous(i, "versus"))
    joined = (item for item in later[::-1] + clause[::-1] if item.after("and"))
    return next(marked, None) or next(joined, None)


def read_share(cue: Item, s: Sentence) -> None:
    """Reads a part's share of a whole or, with no part, each group's share of all groups."""
    if _read_share_of_figure(cue, s):
        return
    if cue.kind == "rate":
        _read_rate(cue, s)
        return
    part, figure = _part_filters(cue, s), _whole_item(cue, s)
    grouped = s.first("group")
    if cue.lead[-1:] == ("s",) and s.previous(cue, "group"):
        part = []  # in "each region's share of active sales", the group is the part
    if figure and not (part or grouped or figure.is_quantity or figure.table or figure.is_plural):
        grouped, figure = s.merge("group", s.pick(figure), figure), None  # "share of status"
    whole = _whole_measure(figure, part, s)
    if part and not (grouped and all(isinstance(item.value, a.During) for item in part)):
        _share_of_part(cue, figure, part, whole, bool(grouped), s)
    elif grouped or s.first("top", "extreme"):
        _share_of_groups(cue, figure, whole, s)


def _read_share_of_figure(cue: Item, s: Sentence) -> bool:
    """Reads "tips as a percentage of fares". Returns whether it did."""
    figures = [item for item in s.items if item.is_quantity and item.clause == cue.clause]
    if cue.kind == "share" and len(figures) == 2 and (cue.after("as") or "much" in cue.word):
        _read_binary(cue, s)
        return cue.kind != "share" or cue not in s.items
    return False


def _share_of_part(
    cue: Item, figure: Item | None, part: list[Item], whole: a.Term, grouped: bool, s: Sentence
) -> None:
    if grouped and figure and figure.is_number and s.previous(figure, "filter") and not figure.lead:
        s.guesses.append("the share is taken within each group, and not of all groups")
    is_asked = figure and figure.kind == "measure" and figure.start < cue.start
    s.merge("measure", _share_of(part, whole), cue, None if is_asked else figure, *part)


def _share_of_groups(cue: Item, figure: Item | None, whole: a.Term, s: Sentence) -> None:
    groups = list(s.each("group"))
    inner = [
        g for g in groups if len(groups) < 2 or not (g.after("within in") or g.clause < cue.clause)
    ]
    total = a.Window("total", whole, tuple(group.value for group in inner))
    s.merge("measure", a.Arithmetic("/", whole, total, "share"), cue, figure).beside = [whole]


def _whole_measure(figure: Item | None, part: list[Item], s: Sentence) -> a.Term:
    whole = s.measure(figure)
    if isinstance(whole, a.Aggregate) and whole.function == "avg":
        whole = replace(whole, function="sum")
    elif (
        isinstance(whole, a.Aggregate)
        and whole.function == "distinct"
        and whole.of in map(equality_term, part)
    ):
        whole = a.Aggregate("count", whole.table)  # "cash payments" are rows, not kinds of payment
    return whole


def _read_rate(cue: Item, s: Sentence) -> None:
    own = (s.previous(cue, "filter") if not cue.lead else None) or s.next(cue, "filter")
    if (
        own
        and (own.start < cue.start or own.lead == ("of",))
        and not isinstance(own.value, a.During)
    ):
        s.merge(
            "measure", _share_of([own], a.Aggregate("count", s.base_table(own.value))), cue, own
        )


def _share_of(part: list[Item], whole: a.Term) -> a.Term:
    conditions = tuple(item.value for item in part)
    if len(part) > 1 and equality_term(part[0]) and len(set(map(equality_term, part))) == 1:
        conditions = (a.Logic("or", conditions),)
    return a.Arithmetic("/", a.restricted(whole, *conditions), whole, "share")


def _part_filters(cue: Item, s: Sentence) -> list[Item]:
    """Returns the filters that define the part, as opposed to the whole.

    In "of those in A, what share of B's rows are C in D", C is the part.
    """
    conditions = _row_filters(s)
    later = s.items[s.items.index(cue) + 1 :]
    verb = next((item for item in reversed(later) if item.follows_verb or item.after("from")), None)
    if after_verb := [
        condition for condition in conditions if verb and condition.start >= verb.start
    ]:
        same = equality_term(after_verb[0])
        return [
            t
            for t in after_verb
            if t is after_verb[0] or not t.after("in for among") or equality_term(t) == same
        ]
    leading = [
        condition
        for condition in conditions
        if condition not in later and condition.clause == cue.clause
    ]
    return leading or [condition for condition in conditions if condition in later][-1:]


def _row_filters(s: Sentence) -> list[Item]:
    """The filters on rows. Periods count only if there is no other."""
    conditions = [item for item in s.each("filter") if not a.has_aggregate(item.value)]
    return [
        condition for condition in conditions if not isinstance(condition.value, a.During)
    ] or conditions


def _whole_item(cue: Item, s: Sentence) -> Item | None:
    """Finds the item that the share is a share of."""
    named = s.next(cue, "noun", "measure", over=["filter"])
    head = s.next(named, "noun", "measure") if named and not named.is_quantity else None
    if head and head.is_quantity and not head.lead and (head.exact or not is_verb(head.word)):
        s.drop(named)  # "share of ad spend"
        return head
    if named and (s.previous(named, "filter") or not named.follows_verb):
        return named
    earlier = s.items[: s.items.index(cue)]
    return next((item for item in earlier if item.is_quantity), None)
