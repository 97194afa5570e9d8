"""Reads words for events. They say which date is meant, or that a date is set: "archived"."""

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.catalogue.words import stem, stems
from scoregraph.graphs.analyst.guided.english.fuzzy import word_score
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence

_ANY_DATE = stems("date time day")


def date_for_word(word: str, table: str, s: Sentence) -> Field | None:
    """The table's date whose name has that word, as `ship_date` has "shipped"."""
    dates = (field for field in s.view.of_table(table) if field.kind == "date")
    named = (f for f in dates if any(word_score(word, w) for w in set(f.words) - _ANY_DATE))
    return next(named, None)


def name_dates(s: Sentence) -> None:
    """Reads "delivered in May" as naming a date, and "unpaid" as an empty one."""
    for item in s.each("value"):
        period = s.next(item, "period", over=["each", "grain"])
        if period and (field := date_for_word(item.word, item.fields[0].table.name, s)):
            s.dates.append(field)
            if item.word not in (str(value).lower() for value in item.value[item.fields[0]]):
                s.drop(item)  # what "expires in May" is not yet expired
    for item in s.each("word"):
        event = stem(item.word.removeprefix("un")) if item.word.startswith("un") else None
        found = [f for f in s.near(s.tables[0], _is_optional) if event in f.words]
        if len(found) == 1:
            item.kind, item.value = "filter", a.Compare(found[0], "empty")


def read_states(s: Sentence) -> None:
    """Requires a column to be set, as in "archived courses" or "orders with a coupon"."""
    for noun in s.each("noun"):
        field = next(iter(noun.fields), None)
        if noun.table or not field or not field.column.empty or noun.is_number:
            continue
        after = s.next(noun)
        modifies = after and not after.lead and after.kind in ("noun", "rate", "value")
        if _is_optional(field):
            is_state = noun.is_event and (modifies or s.previous(noun, "not", "count"))
            is_state = is_state or (modifies and after and after.kind == "rate")
        else:
            has = noun.lead[-1:] in (("a",), ("an",)) and (noun.follows_verb or noun.after("with"))
            is_state = has and not s.next(noun, "filter", "compare", "number", "like", "quote")
        if is_state:
            s.dates += [field] * (field.kind == "date" and not s.dates)
            s.merge("filter", a.negated(a.Compare(field, "empty")), noun)


def read_events(s: Sentence) -> None:
    """Requires an otherwise unused date to be set, as in "the cost of completed jobs"."""
    for noun in (noun for noun in s.each("noun") if noun.is_event):
        figure = s.previous(noun, "noun", "filter") if not noun.lead else None
        is_timed = s.first("grain", "every", "trend", "step", "extreme", "top", "change")
        is_asked = (
            noun.after("and by") or "when" in s.text.lower() or s.previous(noun, "by", "each")
        )
        is_listing = not (is_timed or is_asked) and any(other.table for other in s.each("noun"))
        if s.first("measure", "share") or (figure and figure.is_number) or is_listing:
            _require(noun, s)


def _require(noun: Item, s: Sentence) -> None:
    field = s.pick(noun)
    s.dates += [field] * (not s.dates)
    if field.column.empty or not field.table.complete:
        s.merge("filter", a.negated(a.Compare(field, "empty")), noun)
    else:
        s.drop(noun)


def _is_optional(field: Field) -> bool:
    return field.kind == "date" and bool(field.column.empty)
