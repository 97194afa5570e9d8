"""Finds the words that the rules had to interpret. A question with none needs no second reading."""

from collections.abc import Iterator

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.words import TOKEN, folded, name_words, stem, word_set
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence

# The words that only hold a question together. Any other that the rules skip may have meant something.
_GRAMMAR = word_set(
    """a all an and are as at calculate chart did do does draw find for from get give graph had has
    have in is list me of on our plot please row rows s show tell the there to was we were what
    where which whose with"""
)
_OPERATIONS = word_set(
    """count function corr running extreme top distinct sort direction compare bound not empty share
    change step earlier versus each per by grain every trend why period number days like operator"""
)
_EXTREMES = word_set("highest lowest largest smallest most fewest maximum minimum max min")


def loose_words(plan: a.Plan, items: list[Item], s: Sentence) -> Iterator[str]:
    """Yields each word that is not literally a name, a value, a period, a term or an operation."""
    used = set(a.find(plan, a.Field, deep=True))
    for token in TOKEN.finditer(s.text):
        is_skipped = not any(item.start <= token.start() < item.end for item in items)
        if is_skipped and (
            token[0].lower() not in _GRAMMAR or token.span() == (0, 3) and token[0].lower() == "and"
        ):
            yield token[0]
    yield from (item.text for item in items if not _is_literal(item, used, s))


def assumptions(plan: a.Plan, items: list[Item], s: Sentence) -> Iterator[str]:
    """Yields what the plan has chosen with no word of the question to go by."""
    named = {field for item in items for field in a.find([item.fields, item.value], a.Field)}
    has_function = any(item.kind in ("function", "corr", "measure") for item in items)
    counts_rows = any(i.table or i.kind == "count" or (i.fields and not i.is_number) for i in items)
    for measure in a.find(plan, a.Aggregate, deep=True):
        field = measure.of if isinstance(measure.of, a.Field) else None
        if measure.function in ("count", "distinct"):
            is_asked = counts_rows and any(
                i.kind in ("count", "share", "measure") or i.word in ("most", "fewest")
                for i in items
            )
            if not is_asked or (not field and s.view.order_key() and "row" not in s.text.lower()):
                yield f"it counts {f'the different {field.label}' if field else f'the rows of {measure.table}'}"
        elif field and (field not in named or not (has_function or field.role == "amount")):
            yield f"it takes the {'total' if measure.function == 'sum' else 'average'} of {field.label}"
    dates = [part.field for part in a.find(plan, a.During, deep=True)]
    dates += [part.field for part in a.find(plan, a.Grain, deep=True)]
    for field in dates:
        others = [f for f in s.view.of_table(field.table.name) if f.role == field.role]
        if field not in named and len(others) > 1:
            yield f"it goes by {field.label}"


def _is_literal(item: Item, used: set[a.Field], s: Sentence) -> bool:
    words = [stem(word) for word in folded(item.text)]
    if item.term:
        return item.term in s.defined  # and not a meaning that the model chose
    if item.kind in _OPERATIONS:
        return item.kind != "extreme" or item.word in _EXTREMES
    if item.kind == "value":
        spellings = [folded(str(value)) for found in item.value.values() for value in found]
        return len(item.fields) == 1 and all(folded(item.text) == each for each in spellings)
    if item.kind != "noun":
        return False
    fields = [field for field in item.fields if field in used]
    if item.table and not any(field.is_measure for field in fields):
        return words == list(s.view.table_words[item.table])
    own = (
        {
            word
            for word in (
                *field.words,
                *map(stem, name_words(field.label)),
                *s.view.table_words[field.table.name],
            )
        }
        for field in fields
        if not isinstance(field.formula, a.Arithmetic)
        or item.word == field.label.lower() != field.name
    )
    return item.exact and len(item.fields) == 1 and any(set(words) <= names for names in own)
