"""Matches a question's words to the names of tables and columns."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.catalogue.words import (
    folded,
    name_words,
    singular,
    stem,
    stems,
    word_set,
)
from scoregraph.graphs.analyst.guided.english import fuzzy
from scoregraph.graphs.analyst.guided.english.sentence import IDENTIFIER_WORDS, Item
from scoregraph.graphs.analyst.guided.english.vocabulary import (
    ROWS,
    is_stop_word,
    is_verb,
    synonyms,
)

WITHIN_NAMES = word_set("of the by in s per and to on or a")
# A name matches fully without these words: "tips" is a full match for `tip_amount_usd`.
_OPTIONAL_WORDS = IDENTIFIER_WORDS | stems(
    "amount total date usd eur gbp flag value at time count type status each"
)
_UNITS = stems("kg lb km sqm sqft minute second")
_BOUNDS = (["at", "least"], ["at", "most"])
_NAMES_THINGS = ("which", "each", "every")


_ORDERS = ("order", "purchase", "transaction")


class NameMatch(NamedTuple):
    """A match to a name. `score` is about 1 per matching word, plus up to 0.55 for a whole name."""

    score: float
    whole: bool
    target: Field | str  # a table's name


def find_matches(
    words: Sequence[str], breaks: Sequence[bool], view: View
) -> dict[tuple[int, int], list[NameMatch]]:
    """Returns the matches for each span of words, by (start, end). No span crosses a break."""
    found: dict[tuple[int, int], list[NameMatch]] = defaultdict(list)
    several = len(view.profile.tables) > 1
    heads = {_head(field) for field in view.fields.values() if field.is_measure}
    for start, word in enumerate(words):
        end = next((n for n in range(start + 1, len(words)) if breaks[n]), None)
        for length, match in _matches_at(words, start, end, heads, view):
            found[start, start + length].append(match)
        is_row = singular(word) in ROWS
        if is_row and not several and (key := view.order_key()) and singular(word) in _ORDERS:
            found[start, start + 1].append(NameMatch(1.3, True, key))
        elif is_row and not (several and (found.get((start, start + 1)) or is_stop_word(word))):
            found[start, start + 1].append(NameMatch(0.5, False, view.main_table()))
    # In "opened at least twice", "at" is no part of `opened_at`.
    return {
        span: matches
        for span, matches in found.items()
        if list(words[span[1] - 1 :][:2]) not in _BOUNDS
    }


def _matches_at(
    words: Sequence[str], start: int, end: int | None, heads: Collection[str], view: View
) -> Iterator[tuple[int, NameMatch]]:
    """Yields each table and column whose name begins at `start`, with the length of the match."""
    word, run = words[start], words[start:end]
    matching = {name for name in view.name_words if fuzzy.word_score(word, name)}
    # A synonym gives way to a figure of that very name, and "which item" asks for no figure.
    is_taken = stem(word) in heads
    is_thing = start > 0 and words[start - 1] in _NAMES_THINGS
    for table, name in view.table_words.items():
        if matching & set(name):
            yield from _table_matches(run, table, view)
        if _is_part_of(word, name):
            yield 1, NameMatch(0.6, False, table)
        owner = name if len(view.profile.tables) > 1 else ()
        for field in view.of_table(table):
            if matching & {*field.words, *owner}:
                yield from _field_matches(run, field, owner, is_taken, is_thing)
            for label in map(folded, (field.label, *field.column.other_names)):
                if label and tuple(words[start : start + len(label)]) == label:
                    yield len(label), NameMatch(len(label) + 0.55, True, field)


def _field_matches(
    run: Sequence[str], field: Field, owner: tuple[str, ...], is_taken: bool, is_thing: bool
) -> Iterator[tuple[int, NameMatch]]:
    word, is_money = run[0], "amount" in synonyms(run[0])
    for length, score, whole in _prefix_matches(run, field.words, owner, _unit_words(field)):
        if length == 1 and not whole and _counts_other_things(word, field):
            continue
        score -= 0.1 * (field.role == "level" and not whole)
        # "Costs" are a figure, and not the cost centres.
        is_head = length > 1 or fuzzy.word_score(word, field.words[-1])
        score -= 0.6 * (is_money and field.role == "text" and not (whole or is_head))
        is_indirect = length == 1 and stem(word) not in field.words and not whole
        score -= 0.3 * (is_indirect and (is_taken or (is_thing and field.is_measure)))
        yield length, NameMatch(score, whole, field)


def _table_matches(run: Sequence[str], table: str, view: View) -> Iterator[tuple[int, NameMatch]]:
    word, name, several = run[0], view.table_words[table], len(view.profile.tables) > 1
    # "Revenue" doesn't name a table of sales, and "sold" only hints at it.
    is_figure = "revenu" in synonyms(word) or "qty" in synonyms(word)
    for length, score, whole in _prefix_matches(run, name, ()):
        is_named = stem(word) in name and (whole or length > 1 or not several)
        if not is_figure or is_named or is_verb(word):
            score = 0.9 if is_figure and stem(word) not in name else score + 0.02
            yield length, NameMatch(score, whole, table)


def _is_part_of(word: str, name: tuple[str, ...]) -> bool:
    """Whether a plural starts or ends a name that was run together, as in "supporttickets"."""
    part, whole = stem(word), name[0] if len(name) == 1 else ""
    is_noun = singular(word) != word and 5 <= len(part) <= len(whole) - 3
    return is_noun and (whole.startswith(part) or whole.endswith(part))


def _counts_other_things(word: str, field: Field) -> bool:
    """Whether a plural only describes what a column counts: tickets are no `ticket_replies`."""
    head = "".join(name_words(field.label)[-1:])
    are_plural = singular(word) != word and singular(head) != head
    return are_plural and field.is_measure and stem(word) in field.words[:-1]


def _head(field: Field) -> str:
    """The word that says what a field is: "price" in `buy_price` and in `price_each`."""
    skipped = {"each", *_unit_words(field)}
    return next((word for word in reversed(field.words) if word not in skipped), "")


def _unit_words(field: Field) -> tuple[str, ...]:
    """The unit that ends a name, as in "Weight (kg)". A question may leave it out."""
    found = re.search(r"\w\s*\(([^()]{1,12})\)$", field.label)
    count = len(name_words(found[1])) if found else int(bool(_UNITS & set(field.words[-1:])))
    return field.words[-count:] if 0 < count < len(field.words) else ()


def _prefix_matches(
    words: Sequence[str], name: tuple[str, ...], owner: tuple[str, ...], units: Sequence[str] = ()
) -> Iterator[tuple[int, float, bool]]:
    """Yields (length, score, is whole) for each prefix of `words` that matches the name's words.

    `owner` is the name of the column's table, which may come first, as in "film rating".
    """
    left, qualifiers, total = list(name), [word for word in owner if word not in name], 0.0
    (own, needed), gaps = _telling_words(name, owner, units), 0
    for index, given in enumerate(words):
        word, similarity, hit = _closest_part(given, not index, left)
        begun = len(left) < len(name)
        if similarity and (similarity > 0.8 or not index or not is_stop_word(words[index - 1])):
            left.remove(hit)
            total += similarity
            covered, score = _match_score(total, left, own, needed)
            if (covered or not index or begun) and not (gaps and covered < 0.45):
                whole = covered == 1 and total > 0.8 * (len(name) - len(left))
                yield index + 1, score, whole
        elif not begun and (matched := _qualified_by(word, owner, qualifiers)):
            qualifiers.remove(matched[0])
            total += 0.9
        elif begun and word in WITHIN_NAMES:
            gaps += 1
        else:
            return


def _qualified_by(word: str, owner: tuple[str, ...], qualifiers: list[str]) -> list[str]:
    """The words of the table's name that `word` may be, where it precedes a column's name."""
    fits = singular(word) == word or stem(word) in owner[:-1]
    return [q for q in qualifiers if fits and fuzzy.word_score(word, q) > 0.8]


def _closest_part(given: str, is_first: bool, left: list[str]) -> tuple[str, float, str]:
    """The word as a name would spell it, and its likeness to the closest of `left`, and that."""
    word = "no" if not is_first and stem(given) == "number" and "no" in left else given
    similarity, hit = max(((fuzzy.word_score(word, part), part) for part in left), default=(0, ""))
    return word, similarity, hit


def _match_score(
    total: float, left: list[str], own: list[str], needed: list[str]
) -> tuple[float, float]:
    """The share of the needed words that are matched, and the score. `left` are the unmatched."""
    covered = sum(part not in left for part in needed) / len(needed)
    rest = sum(part in left for part in own)
    # The last word is the head of a name: "units" doesn't mean unit price.
    head = 0.03 * (own[-1] not in left) - 0.2 * (needed[-1] in left and total < 1.5)
    return covered, total + 0.5 * covered + head + 0.02 * (not rest) - rest / 200


def _telling_words(
    name: tuple[str, ...], owner: tuple[str, ...], units: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The words of a name that are not its table's, and those of them that a whole match needs."""
    own = [w for w in name if w not in owner and (len(w) > 2 or w == name[-1])] or list(name)
    return own, [w for w in own if w not in _OPTIONAL_WORDS and w not in units] or own


def resolve(item: Item, found: list[NameMatch], view: View) -> float:
    """Sets the item's table and fields from its best matches, and returns the score."""
    item_stems, meant = set(map(stem, folded(item.text))), synonyms(item.word)
    best, *_ = found = sorted(found, key=lambda match: -match.score)
    fields = [(match.score, match.target) for match in found if isinstance(match.target, Field)]
    identifying = _identifying(fields, best, item_stems, view)
    item.exact, item.table = best.whole, _table(found, item_stems, identifying, view)
    if item.table:  # in a file named sales, "sales" is also its revenue
        money = view.money_of(item.table) if "revenu" in meant else None
        item.fields = (
            [money]
            if money
            else [f for f in dict.fromkeys(identifying) if f.table.name == item.table]
        )
        if money and not item_stems & set(view.table_words[item.table]):
            item.table = None  # "spend" only resembles the name of a file of expenses
    else:
        _set_closest_fields(item, best, fields, identifying, view)
    is_meaningless = all(map(is_stop_word, folded(item.text))) and not (best.whole or meant)
    return 0 if is_meaningless and not (item.is_event and len(item.fields) == 1) else best.score


def _identifying(
    fields: list[tuple[float, Field]], best: NameMatch, item_stems: set[str], view: View
) -> list[Field]:
    # The fields that only identify the entities named: `order_no` for "orders".
    return [
        field
        for score, field in fields
        if score > best.score - 0.45
        and not field.is_measure
        and set(field.words)
        - item_stems
        - set(view.table_words[field.table.name] if item_stems & IDENTIFIER_WORDS else ())
        <= IDENTIFIER_WORDS
    ]


def _set_closest_fields(
    item: Item,
    best: NameMatch,
    fields: list[tuple[float, Field]],
    identifying: list[Field],
    view: View,
) -> None:
    item_stems, meant = set(map(stem, folded(item.text))), synonyms(item.word)
    is_clear = best.whole or (fields[0][0] % 1 > 0.45 and "length" not in meant)
    margin = 0.004 if is_clear else 0.08  # "longest" may be any length of time
    item.fields = list(dict.fromkeys(f for score, f in fields if score >= fields[0][0] - margin))
    item.fields = [field for field in item.fields if field in identifying] or item.fields
    if "revenu" in meant and not item_stems & set(item.fields[0].words):
        money = view.money_of(item.fields[0].table.name) if best.score < 1.15 else None
        item.fields = [money] if money else item.fields


def _table(
    found: list[NameMatch], item_stems: set[str], identifying: list[Field], view: View
) -> str | None:
    """The table that the words name, by its own name or by its key, as `cust_id` does."""
    best, several = found[0], len(view.profile.tables) > 1
    close = [match.target for match in found if match.score > best.score - 0.2]
    fields = [target for target in close if isinstance(target, Field)]
    if any(field.is_measure and set(field.words) == item_stems for field in fields) and not several:
        return None  # in visitors.csv, "visitors" is the column
    if not several and any(not field.column.unique for field in identifying):
        return None  # in a file of order lines, "orders" are not rows
    tables = [target for target in close if isinstance(target, str)]
    if (
        not tables
        and several
        and not item_stems & IDENTIFIER_WORDS
        and (key := fields[0]).role == "key"
    ):
        return _table_of_key(key, view)
    return next(iter(tables), None)


def _table_of_key(key: Field, view: View) -> str | None:
    parent = view.parent_of(key)
    if parent:
        return None if view.has_parallel_link(key) or key in view.self_links else parent
    return key.table.name if key is view.key_of(key.table.name) else None
