"""Finds the words that the rules had to interpret. A question with none needs no second reading."""

import re
from collections.abc import Iterator

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.words import TOKEN, folded, name_words, stem, word_set
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence

# These only hold a question together. Any other word that the rules skip may have meant something.
_GRAMMAR = word_set(
    """a all an and are as at calculate chart did do does draw find for from get give graph had has
    have in is list me of on our plot please row rows s show tell than the there to was we were what
    where which whose with"""
)
_OPERATIONS = word_set(
    """count function corr running extreme top distinct sort direction compare bound not empty share
    change step earlier versus each per by grain every trend why period number days like operator"""
)
_EXTREMES = word_set("highest lowest largest smallest most fewest maximum minimum max min")
_LISTS = word_set("list show which")
_WORD_OR_SIGN = re.compile(rf"{TOKEN.pattern}|[*/+^×÷]|(?<!\w)-")
_MAX_PARTS = 10
LISTS_ROWS = "it lists rows, and adds nothing up"


def loose_words(plan: a.Plan, items: list[Item], s: Sentence) -> Iterator[str]:
    """Yields each word that is not literally a name, a value, a period, a term or an operation."""
    used = set(a.find(plan, a.Field, deep=True))
    yield from skipped_words(items, s.text)
    tables = {plan.table, *(f.table.name for f in used), *map(s.view.parent_of, used)}
    tables |= {measure.table for measure in a.find(plan, a.Aggregate, deep=True)}
    tables |= {linked.table for linked in a.find(plan, a.Linked, deep=True)}
    for item in items:
        is_unread = item.kind == "noun" and item.table and item.table not in tables
        if is_unread or not _is_literal(item, used, s):
            yield item.text


def skipped_words(items: list[Item], text: str) -> Iterator[str]:
    """Yields the words and signs that are in no item, and are not just grammar."""
    for place, token in enumerate(_WORD_OR_SIGN.finditer(text)):
        word = token[0].lower()
        is_skipped = not any(item.start <= token.start() < item.end for item in items)
        if is_skipped and (word not in _GRAMMAR or (word == "and" and not place)):
            yield token[0]


def assumptions(plan: a.Plan, items: list[Item], s: Sentence) -> Iterator[str]:
    """Yields what the plan has chosen with no word of the question to go by."""
    kinds, words = [item.kind for item in items], set(folded(s.text))
    is_crowded = any(kinds.count(kind) > 1 for kind in ("count", "share", "extreme", "not", "by"))
    is_crowded |= "share" in kinds and "limit" in kinds
    if is_crowded or len(items) > _MAX_PARTS or ("not" in kinds and a.has_aggregate(plan.having)):
        yield "its parts can be put together in more than one way"
    tested = [c.term for c in plan.filters if isinstance(c, a.Compare) and c.operator == "="]
    is_one_row = any(isinstance(term, a.Field) and term.column.unique for term in tested)
    is_list = not (any(a.find(plan, a.Aggregate, deep=True)) or plan.top or is_one_row)
    if is_list and not words & _LISTS:
        yield LISTS_ROWS
    named = {field for item in items for field in a.find([item.fields, item.value], a.Field)}
    yield from _assumed_measures(plan, kinds, words, named, s)
    yield from _assumed_dates(plan, named, s)


def _assumed_measures(
    plan: a.Plan, kinds: list[str], words: set[str], named: set[a.Field], s: Sentence
) -> Iterator[str]:
    is_counted = bool({"count", "share", "measure"} & set(kinds) or {"most", "fewest"} & words)
    has_function = bool({"function", "corr", "measure", "share"} & set(kinds))
    said = {*map(stem, words), "name"}
    for measure in a.find(plan, a.Aggregate, deep=True):
        field = measure.of if isinstance(measure.of, a.Field) else None
        if measure.function == "count":
            # In a table of order lines, an order may be meant.
            if not is_counted or (s.view.order_key() and not words & {"row", "rows"}):
                yield f"it counts the rows of {measure.table}"
        elif measure.function == "distinct":
            # "Number of claims" is not that of the values of Claim Type.
            is_partial = field and field.role == "text" and not set(field.words) <= said
            if field and (not is_counted or is_partial):
                yield f"it counts the different values of {field.label}"
        elif measure.function in ("min", "max") and field in named:
            continue
        elif field and (field not in named or not (has_function or field.role == "amount")):
            function = "total" if measure.function == "sum" else "average"
            yield f"it takes the {function} of {field.label}"


def _assumed_dates(plan: a.Plan, named: set[a.Field], s: Sentence) -> Iterator[str]:
    dates = [part.field for part in a.find(plan, a.During, deep=True)]
    for field in [*dates, *(part.field for part in a.find(plan, a.Grain, deep=True))]:
        others = [f for f in s.view.of_table(field.table.name) if f.role == field.role]
        if field not in named and len(others) > 1:
            yield f"it goes by {field.label}"


def _is_literal(item: Item, used: set[a.Field], s: Sentence) -> bool:
    if item.term:
        return item.term in s.defined  # and not a meaning that the model chose
    if item.kind in _OPERATIONS:
        return item.kind != "extreme" or item.word in _EXTREMES
    if item.kind == "value":
        spellings = [folded(str(value)) for found in item.value.values() for value in found]
        return len(item.fields) == 1 and all(folded(item.text) == each for each in spellings)
    return item.kind == "noun" and _is_literal_noun(item, used, s)


def _is_literal_noun(item: Item, used: set[a.Field], s: Sentence) -> bool:
    words = [stem(word) for word in folded(item.text)]
    fields = [field for field in item.fields if field in used]
    if item.table and not any(field.is_measure for field in fields):
        return words == list(s.view.table_words[item.table]) or _names_rows(words, item.table, s)
    if len(item.fields) == 1 and item.fields[0] is s.view.key_of(item.fields[0].table.name):
        return _names_rows(words, item.fields[0].table.name, s) or item.exact
    if not (item.exact and len(item.fields) == len(fields) == 1):
        return False
    field = fields[0]
    is_implied = isinstance(field.formula, a.Arithmetic) and field.name in s.view.fields
    names = {
        *field.words,
        *map(stem, name_words(" ".join([field.label, *field.column.other_names]))),
        *s.view.table_words[field.table.name],
    }
    return not is_implied and (set(words) <= names or field.name not in s.view.fields)


def _names_rows(words: list[str], table: str, s: Sentence) -> bool:
    """Whether the words are those of the table's own key, as "orders" are of "Order ID"."""
    key = s.view.key_of(table)
    return bool(key and key.column.unique and words == list(key.words[:-1]))
