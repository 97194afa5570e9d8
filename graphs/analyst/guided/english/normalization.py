"""Disambiguates each item from its neighbours, before any part of the plan is read."""

import itertools
import re
from dataclasses import replace

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.catalogue.words import singular, stem, stems
from scoregraph.graphs.analyst.guided.english.cues import COLUMN_LIKE_CUES
from scoregraph.graphs.analyst.guided.english.sentence import IDENTIFIER_WORDS, Item, Sentence
from scoregraph.graphs.analyst.guided.english.vocabulary import ROWS, is_verb, synonyms

# Nouns that add nothing to the one before them, as in "payment method".
_GENERIC_HEADS = IDENTIFIER_WORDS | stems(
    "type method category kind level group class status plan amount figure"
)
_DEDUCTIONS = stems("discount refund return rebate")
_UNITS = r"^of .* (day|week|month|quarter|year)s$"
_FUNCTIONS = ("function", "extreme")


def normalize(s: Sentence) -> None:
    """Normalizes the sentence's items in place."""
    s.drop(*s.each("filler"))
    for item in list(s.items):
        _choose_sense(item, s)
    for cue in s.each("include"):
        _drop_inclusion(cue, s)
    for item in s.each("noun", "word"):
        if re.search(r"\((all|any) $", s.text[: item.start]) and s.text[item.end :][:1] == ")":
            s.drop(item)  # "(all regions)" says that nothing is filtered out
    for item in s.each("noun", "word"):
        _join_compounds(item, s)
    for item in s.each("noun"):
        _use_parent_key(item, s)
    for item in s.each("noun", "value", "extreme", "compare"):
        _choose_table(item, s)
    s.update_tables()
    for item in s.each("noun"):
        _reinterpret(item, s)
    for cue in reversed(list(s.each(*_FUNCTIONS))):
        _distribute_noun(cue, s)


def _choose_sense(item: Item, s: Sentence) -> None:
    """Picks a word's sense: "total" is a column in "average total", a cue in "total units"."""
    before, after = s.previous(item), s.next(item)
    was = before.kind if before else ""
    if item.kind == "grain" and item.fields:
        dated = s.date_field(s.tables[0])
        is_divisor = was == "per" and item.value in ("second", "minute")  # of a column of them
        if item.exact or is_divisor or not ((dated and dated.kind == "date") or was == "number"):
            item.kind = "noun"
    elif (
        item.kind in COLUMN_LIKE_CUES
        and item.exact
        and item.fields
        and not item.word.startswith("in ")
    ):
        if _names_column(item, after, was):
            item.kind = "noun"
    else:
        _choose_word_sense(item, before, after, was, s)


def _choose_word_sense(
    item: Item, before: Item | None, after: Item | None, was: str, s: Sentence
) -> None:
    if item.word in ("one", "once", "single") and item.kind in ("number", "word"):
        if was not in ("compare", "top") and not (after and after.kind in ("number", "bound")):
            s.drop(item)
    elif item.word == "since" and was == "grain" and after:
        after.lead = (*after.lead, item.word)  # "days since the order"
        s.drop(item)
    elif item.word == "for every" and not (before and s.first("count", "ratio")):
        item.kind = "each"
    elif item.word == "volume" and item.fields:
        item.kind = "noun"
    else:
        _choose_cue_sense(item, after, s)


def _choose_cue_sense(item: Item, after: Item | None, s: Sentence) -> None:
    """Drops or changes a cue that, in this place, asks for nothing or for something else."""
    if item.kind == "net":
        # If the data has nothing to deduct, net and gross are the same.
        item.kind = "word"
        if not any(_DEDUCTIONS & set(field.words) for field in s.view.of_table(s.tables[0])):
            s.drop(item)
    elif item.kind == "by" and after and (after.after("what") or after.word == "how much"):
        s.drop(item)  # "by what percentage"
    elif item.kind == "change" and item.word.startswith("move") and s.next(item, "extreme"):
        s.drop(item)  # "moves the most units"
    elif item.kind == "each" and after and (unit := re.search(_UNITS, after.word)):
        grain = replace(item, kind="grain", value=unit[1], text=unit[1], lead=())
        s.items.insert(s.items.index(after), grain)  # "in each of the last six months"
    elif item.kind == "earlier" and not s.first("change", "versus", "share", "difference", "why"):
        item.kind = "word"


def _names_column(cue: Item, after: Item | None, was: str) -> bool:
    """Whether a cue that is also a column means the column. `was` is the kind before it."""
    governs = after and after.kind in ("noun", "word", "value", "count", "function", "every")
    leads = governs and after and set(after.lead) <= {"of", "the"}
    is_applied = after and (
        after.is_number if not after.lead else after.lead == ("and",) and after.kind in _FUNCTIONS
    )
    is_rating = cue.kind == "rate" and all("rating" in f.label.lower() for f in cue.fields)
    return (
        (not leads or was in _FUNCTIONS)
        and not (is_applied and cue.value == "sum")
        and not is_rating
    )


def _drop_inclusion(cue: Item, s: Sentence) -> None:
    """Drops phrases such as "tax included" and "returns count too", which filter nothing out."""
    clause = [item for item in s.items if item.clause == cue.clause]
    earlier, later = clause[: clause.index(cue)], clause[clause.index(cue) + 1 :]
    if cue.value == "after":
        named = earlier[-1:] if s.items[0] in clause else earlier
    elif cue.value == "rest" or (later and later[0].word.startswith("today")):
        s.drop(cue, *later)
        return
    else:
        named = later[:1] + list(itertools.takewhile(lambda item: not item.lead, later[1:3]))
    if cue.word == "net of" and any(item.is_number for item in named):
        cue.kind, cue.value = "operator", "-"
    elif cue.word in ("incl", "including") and _asks_for_more(named, s):
        s.drop(cue)
    else:
        s.drop(cue, *(item for item in named if item.kind != "period"))


def _asks_for_more(named: list[Item], s: Sentence) -> bool:
    # "List the customers, including their email" asks for more columns.
    columns = any(item.kind == "noun" and item.exact and not item.is_number for item in named)
    lists = any(item.kind in ("function", "count") for item in named)
    return lists or (columns and not s.first("function", "count"))


def _join_compounds(item: Item, s: Sentence) -> None:
    """Joins adjacent words into one item. Unless a name covers them all, a model is asked."""
    while other := s.next(item, "noun", "word"):
        unknown = item.kind == other.kind == "word"
        unknown |= other.kind == "word" and singular(item.word) in ("kind", "type", "sort")
        if other.lead and not (unknown and other.lead == ("of",)):  # "length of stay"
            return
        shared = [field for field in item.fields if field in other.fields]
        if is_verb(item.word) or is_verb(other.word) or (other.word.endswith("ed") and not shared):
            return
        if shared and not (item.table or other.table):
            item.fields = shared
        elif not _adds_nothing(item, other):
            if _are_separate(item, other):
                return
            item.kind, item.table, item.fields = "word", None, [*other.fields, *item.fields]
        item.end, item.text = other.end, s.text[item.start : other.end]
        s.drop(other)


def _adds_nothing(item: Item, other: Item) -> bool:
    """Whether the second word is redundant: "payment method", "staff members", "solar panels"."""
    if item.kind != "noun" or other.exact or (item.table and other.fields):
        return False
    after_number = (
        item.exact
        and item.is_number
        and other.kind == "noun"
        and not other.table
        and not synonyms(other.word)
    )
    if other.word in ("date", "day") and any(field.kind == "date" for field in item.fields):
        return True
    after_flag = item.is_flag and not item.exact and other.kind == "word"
    return (
        stem(other.word) in (IDENTIFIER_WORDS if item.table else _GENERIC_HEADS)
        or after_number
        or after_flag
    )


def _are_separate(item: Item, other: Item) -> bool:
    if item.table and other.kind == "word" and other.word.endswith("s"):
        return False  # "sales representatives" are not sales
    known = [part for part in (item, other) if part.kind == "noun"]
    is_rows = singular(other.word) in ROWS and not other.exact
    of_thing = len(known) == 2 and other.is_number and any(f.role == "key" for f in item.fields[:1])
    return item.is_flag or is_rows or of_thing or any(part.exact or part.table for part in known)


def _use_parent_key(item: Item, s: Sentence) -> None:
    """Resolves a listed "customer id" to the customers' key, to include those with no order."""
    before = s.previous(item, "count", "by", "each", "per", "noun", over=["distinct"])
    is_listed = not before or (before.kind == "noun" and bool(item.lead))
    parents = {s.view.parent_of(field) for field in item.fields}
    parent = parents.pop() if len(parents) == 1 and not s.next(item, "number", "compare") else None
    if (
        is_listed
        and parent
        and not s.view.has_parallel_link(item.fields[0])
        and item.fields[0] not in s.view.self_links
        and (key := s.view.key_of(parent))
    ):
        item.fields = [key]
        s.update_tables()


def _choose_table(item: Item, s: Sentence) -> None:
    """For a name or value that several tables have, keeps the fields of the table that is meant."""
    owners = _owners(item, s)
    order = [*owners, *s.tables]
    if item.kind == "value":  # it is in the column that is named beside it
        named = [field for noun in s.each("noun") if not noun.table for field in noun.fields]
        item.fields = [field for field in item.fields if field in named] or item.fields
    keyed = {field.table.name for field in item.fields if field.column.unique}

    def distance(field: Field) -> tuple[bool, int, bool, int]:
        table = field.table.name
        points_away = (
            item.kind == "noun" and s.view.parent_of(field) in keyed and table not in owners
        )
        place = order.index(table) if table in order else len(order)
        is_sideways = s.joins.is_sideways(order[0], table)
        return points_away, place, is_sideways, s.joins.distance(order, table)

    nearest = min(map(distance, item.fields), default=None)
    item.fields = [field for field in item.fields if distance(field) == nearest]
    # "The name of the department" is whatever names a department.
    if singular(item.word) == "name" and order[0] not in a.tables_of(item.fields):
        item.fields = s.view.labels_of(order[0]) or item.fields


def _owners(item: Item, s: Sentence) -> list[str]:
    """Finds the item's table in "the singer's name" or "the name and age of the singer"."""
    index, before, owners = s.items.index(item), s.previous(item, "noun", "value"), []
    if before and (set(item.lead) <= {"s"} or item.after("that whose their its")):
        owners.append(s.base_table(before.fields[:1]) if before.kind == "value" else before.table)
    later = next((other for other in s.items[index + 1 :] if other.table), None)
    if later and later.clause == item.clause and not s.previous(later, "count"):
        leads = not any(other.table for other in s.items[:index])
        if (
            later.after("of")
            or (leads and later.after("for"))
            or (item.kind == "value" and not later.lead)
        ):
            owners.append(later.table)
    return list(filter(None, owners))


def _reinterpret(item: Item, s: Sentence) -> None:
    """Reinterprets a word that matches a column's name but has another role in the sentence."""
    field = next(iter(item.fields), None)
    if field and field.kind == "date" and not item.table:
        _reinterpret_date(item, s)
    elif is_verb(item.word) and _is_only_verb(item, s):
        s.drop(item)


def _reinterpret_date(item: Item, s: Sentence) -> None:
    """Handles a noun that only says which date is meant: "by arrival month", "arrivals in May"."""
    grain = s.next(item, "grain")
    if grain and not grain.lead:
        s.dates.append(s.pick(item))
        grain.lead = item.lead
        s.drop(item)
    elif item.word.endswith("s") and singular(item.word.split()[-1]) not in ("date", "day", "time"):
        s.dates.append(field := s.pick(item))
        if field.column.empty:  # only the rows with that date are meant
            s.add("filter", a.negated(a.Compare(field, "empty")))
        item.table, item.fields = field.table.name, []


def _is_only_verb(item: Item, s: Sentence) -> bool:
    """Whether a word that matches a column is just a verb here.

    In "how much fare do we earn", the fare is the measure. In "did they make", no column `make` is
    meant.
    """
    clause = [
        other for other in s.items if other.clause == item.clause and not s.previous(other, "per")
    ]
    if not item.is_number:
        return (
            not item.lead
            and any(o.after("do does did") for o in clause if o.start < item.start)
            and not s.previous(item, "each", "by")
        )
    if s.next(item, "compare") or s.previous(item, "not"):
        return not s.next(item, "compare") and bool(s.next(item, "period", "value"))
    counted = (s.next(other, "noun") for other in clause if other.kind == "count")
    has_figure = any(other.is_number and not is_verb(other.word) for other in clause)
    return not item.exact and (has_figure or any(noun and not noun.is_number for noun in counted))


def _distribute_noun(cue: Item, s: Sentence) -> None:
    """Expands "the lowest and highest price" to "the lowest price and the highest price"."""
    rest = s.items[s.items.index(cue) + 1 :]
    is_listed = rest and (rest[0].after("and") or rest[0].clause > cue.clause)
    if len(rest) > 1 and rest[0].kind == "number" and rest[1].value == "percentile":
        rest = rest[1:]
    if len(rest) > 1 and rest[0].kind in _FUNCTIONS and is_listed:
        nouns = rest[1 : 3 if rest[1].kind == "count" else 2]
        if (nouns[-1].kind == "noun" and not nouns[0].after("of for")) or nouns[-1].is_number:
            at = s.items.index(cue) + 1
            s.items[at:at] = [
                replace(noun, clause=cue.clause, start=cue.end, end=cue.end) for noun in nouns
            ]


def slot_of(item: Item, s: Sentence) -> str:
    """The kind of meaning that an unknown word's position in the sentence calls for."""
    before, kind, previous_word = _what_precedes(item, s)
    follows = _kind_after(item, s)
    if item.exact or item.word == "who":
        return "name" if item.exact else "person"
    if follows == "rate":
        return "flag"
    if follows in ("noun", "value") or item.word.endswith("ed"):
        return "state"
    if (
        kind in ("count", "share")
        or previous_word in ("most", "least", "fewest")
        or follows == "count"
    ):
        return "number" if item.after("in") else "thing"
    if item is s.items[0] and follows in ("by", "per", "each"):
        return "thing"
    if _wants_number(item, follows, s):
        return "number"
    if _wants_label(item, kind, previous_word, s):
        return "label"
    if before and before.is_number and item.lead[:1] == ("of",) and item.is_plural:
        return "thing"  # whose figure it is, so that no other table's may stand in
    # "Have left", "who work from home" and "are still open" say something of the rows.
    return "any" if item.after("the my our i of for") else "state"


def _wants_label(item: Item, kind: str, previous_word: str, s: Sentence) -> bool:
    ranks = s.first("top", "extreme", "sort")
    is_subject = item.lead[-1:] in (("which",), ("what",)) or (kind == "number" and ranks)
    return bool(
        kind in ("by", "each", "per", "top") or is_subject or previous_word.startswith("most ")
    )


def _wants_number(item: Item, follows: str, s: Sentence) -> bool:
    before, kind, previous_word = _what_precedes(item, s)
    ranks = s.first("top", "extreme", "sort")
    owner = s.previous(before, "function") if before and kind == "noun" and not item.lead else None
    if owner and owner.value != "sum" and before and not before.is_number:
        return True  # "average employee age"
    if previous_word in ("over", "under", "above", "below") and not follows:
        return True  # "over budget"
    return bool(
        kind == "function" or (kind == "by" and ranks) or previous_word in ("highest", "lowest")
    )


def _what_precedes(item: Item, s: Sentence) -> tuple[Item | None, str, str]:
    """The item before and, if only small words come between, its kind and its word."""
    before = s.previous(item, over=("distinct",))
    before = s.previous(before) if before and before.kind == "distinct" else before
    kind = before.kind if before and set(item.lead) <= {"the", "of", "our", "a", "s", "in"} else ""
    previous_word = before.word if before and kind else ""
    return before, kind, previous_word


def _kind_after(item: Item, s: Sentence) -> str:
    """The kind of the item that directly follows, unless that is a verb."""
    after = s.next(item)
    is_verbal = after and (
        (is_verb(after.word) and after.word not in ("spend", "pay")) or after.word.endswith("ed")
    )
    return after.kind if after and not after.lead and not is_verbal else ""
