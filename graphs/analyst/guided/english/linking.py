"""Splits a question into items, and links its words to the data's tables, columns and values."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date

from scoregraph.graphs.analyst.catalogue.algebra import Field
from scoregraph.graphs.analyst.catalogue.periods import period_of_label
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.catalogue.words import TOKEN, are_related, folded, singular, stem
from scoregraph.graphs.analyst.guided.english import cues, fuzzy, nouns, places
from scoregraph.graphs.analyst.guided.english.periods import find_periods
from scoregraph.graphs.analyst.guided.english.sentence import Item
from scoregraph.graphs.analyst.guided.english.vocabulary import (
    AUXILIARIES,
    FILLER,
    NUMBERS,
    SCALES,
    is_stop_word,
    is_verb,
)
from scoregraph.graphs.analyst.guided.plan.dialects import WEEKDAYS
from scoregraph.tools.data.profile import fold

# A span of words (start, end), its score, and the item that it would become.
Match = tuple[int, int, float, Item]
Occurrences = dict[Field, list[object]]  # the fields that have a value, with its spellings in each

_QUOTED = re.compile(
    r"""(?<!\w)(?:``|''|["'“‘「])\s*+([^"“”]{1,300}?)(?<!\s)\s*+(?:''|["'”’」])(?!\w)"""
)
_PATTERN = re.compile(
    r"""\b(?:(?P<edge>start|begin|end)\w* (?:with|in(?= ["']))|contain\w*|"""
    r"""(?:includ|ha)\w+(?= the))"""
    r"""(?: the (letter|word|substring|text))?\s+(?:["'“‘](?P<quoted>[^"'”’]+)["'”’]|"""
    r"""(?(2)|(?(edge)(?-i:(?=[A-Z\d]|\w\b(?! \w)))|(?!)))(?P<word>\w+))""",
    re.IGNORECASE,
)
_PUNCTUATION = re.compile(
    r"[,;:?!()，；？。、（）]|\.(?!\w)(?<!incl\.)(?<!excl\.)(?<!vs\.)| [-–—] "
)
_DAYS: dict[str, tuple[int, ...]] = {day.lower(): (n,) for n, day in enumerate(WEEKDAYS, 1)}
_DAYS |= {"weekend": (6, 7), "weekday": (1, 2, 3, 4, 5)}
_MAX_VALUE_WORDS, _MAX_CATEGORIES = 12, 300


class Linker:
    """Links a question's words. Matchers propose spans, and the highest scores win their words."""

    def __init__(self, text: str, view: View, today: date, meanings: Mapping[str, Item]) -> None:
        self._text, self._view, self._today, self._meanings = text, view, today, meanings
        self._tokens = list(TOKEN.finditer(text))
        self._words = [fold(token[0]) for token in self._tokens]
        pairs = itertools.pairwise(self._tokens)
        self._breaks = [
            False,
            *(bool(_PUNCTUATION.search(text, a.end(), b.start())) for a, b in pairs),
        ]
        self._names = view.name_words

    def items(self) -> list[Item]:
        values = self._value_index()
        sources = (self._literals(values), self._periods(), self._values(values), self._nouns())
        matches = [m for source in (*sources, self._cues(), self._terms()) for m in source]
        owners: list[Match | None] = [None] * len(self._words)
        for match in sorted((m for m in matches if m[2] > 0), key=lambda match: -match[2]):
            start, end, _, item = match
            if not any(owners[start:end]):
                owners[start:end] = [match] * (end - start)
            elif (owner := owners[start]) and owner[:2] == (start, end):
                _add_sense(owner[3], item)
        return list(self._in_order(owners))

    def _in_order(self, owners: list[Match | None]) -> Iterator[Item]:
        """Yields the items in order. Other words become leads if stop words, else unknown words."""
        lead: list[str] = []
        last: Item | None = None
        clause = 0
        for index, (owner, word) in enumerate(zip(owners, self._words, strict=True)):
            if owner and owner[0] != index:
                continue
            if self._breaks[index]:
                clause, lead, last = clause + 1, [], None
            describes = _is_adjective(word, owners[index + 1 : index + 2], last, lead)
            is_name = self._is_proper_noun(index)
            if (
                not owner
                and is_stop_word(word)
                and not describes
                and not (is_name and self._tokens[index][0][1:].islower())
            ):
                lead.append(word)
            elif not owner and last and last.kind == "word" and not lead:
                last.end, last.exact = self._tokens[index].end(), last.exact or is_name
                last.text = self._text[last.start : last.end]
            else:
                item = (
                    owner[3]
                    if owner
                    else replace(self._item("word", index, index + 1), exact=is_name)
                )
                meant = item.value if item.kind == "term" else item
                last = replace(meant, text=item.text, start=item.start, end=item.end)
                last.lead, last.clause, lead = tuple(lead), clause, []
                yield last

    def _item(self, kind: str, start: int, end: int, value: object = None) -> Item:
        first, last = self._tokens[start].start(), self._tokens[end - 1].end()
        return Item(kind, self._text[first:last], first, last, value)

    def _token_span(self, first: int, last: int) -> tuple[int, int]:
        """The span of tokens that overlap a span of characters."""
        found = [n for n, t in enumerate(self._tokens) if first < t.end() and t.start() < last]
        return (found[0], found[-1] + 1) if found else (0, 0)

    def _is_proper_noun(self, index: int) -> bool:
        """Whether the word is capitalised, other than by starting a sentence."""
        before = self._text[: self._tokens[index].start()].rstrip()
        shouting = sum(token[0][0].isupper() for token in self._tokens) > 0.8 * len(self._tokens)
        opening = not before or before[-1] in ".?!"
        return self._tokens[index][0][0].isupper() and not opening and not shouting

    def _terms(self) -> Iterator[Match]:
        """Matches phrases that have been given a meaning, by the user or by a model's choice."""
        word_stems = list(map(stem, self._words))
        for term, item in self._meanings.items():
            key = list(map(stem, folded(term)))
            for start in range(len(word_stems)) if key else ():
                if word_stems[start : (end := start + len(key))] == key:
                    found = self._item("term", start, end, replace(item, term=term))
                    yield start, end, len(key) + 0.95, found

    def _literals(self, values: dict[tuple[str, ...], Occurrences]) -> Iterator[Match]:
        for found in _PATTERN.finditer(self._text):
            text, edge = found["quoted"] or found["word"], (found["edge"] or "").lower()
            pattern = "%" * (edge not in ("start", "begin")) + text + "%" * (edge != "end")
            start, end = self._token_span(*found.span())
            yield start, end, 60, self._item("like", start, end, pattern)
        for found in _QUOTED.finditer(self._text):
            start, end = self._token_span(*found.span(1))
            named = set(map(stem, self._words[start:end])) <= self._names
            if end and (occurrences := values.get(tuple(self._words[start:end]))):
                yield start, end, 50, self._value_item(start, end, occurrences)
            elif end and not named:
                yield start, end, end - start - 0.5, self._item("quote", start, end, found[1])
        for start, word in enumerate(self._words):
            digits, end, following = word.replace(",", ""), start + 1, self._words[start + 1 :][:1]
            if re.fullmatch(r"\d+(\.\d+)?", digits, re.ASCII) or word in NUMBERS:
                number = NUMBERS[word] if word in NUMBERS else float(digits)
                if following and following[0] in SCALES:
                    number, end = number * SCALES[following[0]], end + 1
                if self._words[:start][-1:] == ["-"]:
                    number, start = -number, start - 1
                number = int(number) if number == int(number) else number
                yield start, end, end - start + 0.46, self._item("number", start, end, number)
            elif days := _DAYS.get(singular(word)):
                yield start, end, 1.4, self._item("days", start, end, days)

    def _periods(self) -> Iterator[Match]:
        fields = self._view.fields.values()
        highs = [str(f.column.high)[:10] for f in fields if f.role == "date" and f.column.high]
        main = self._view.of_table(self._view.main_table())
        highs = [
            str(f.column.high)[:10] for f in main if f.role == "date" and f.column.high
        ] or highs
        latest = date.fromisoformat(highs[0]) if highs else None
        for first, last, period in find_periods(self._text, self._today, latest):
            start, end = self._token_span(first, last)
            if self._is_operator(period.phrase):
                continue
            is_year = all(part.unit == "year" for part in period.ends or [period])
            if highs or any(field.role == "year" for field in fields):
                score = end - start + (0.7 if highs or is_year else -1.5)
                yield start, end, score, self._item("period", start, end, period)
            elif not (is_year and re.search(r"\d", period.phrase)):  # else it is just a number
                yield start, end, 0.1, self._item("period", start, end, period)

    def _is_operator(self, phrase: str) -> bool:
        """Whether the phrase is an operator and not a period.

        Examples are "the previous month" in a comparison, and "year to date" by month.
        """
        cue_kinds = {
            kind for n in range(len(self._words)) for _, kind, _ in cues.starting_at(self._words, n)
        }
        if re.search(r"(?i)\b(previous|prior) [a-z]+$", phrase):
            return bool(cue_kinds & {"change", "versus"})
        return bool(
            re.search("(?i)to.date|ytd", phrase)
            and re.search(r"(?i)(each|by|per) month|monthly", self._text)
        )

    def _cues(self) -> Iterator[Match]:
        for start in range(len(self._words)):
            for end, kind, value in cues.starting_at(self._words, start):
                opens = (
                    not start or self._breaks[start] or self._words[start - 1] in ("and", "then")
                )
                is_noun = self._words[start:end] == ["order", "by"] and not opens  # "per order by"
                if not any(self._breaks[start + 1 : end]) and not is_noun:
                    bonus = 0.8 if kind == "earlier" else 0.58 if end - start < 2 else 0.25
                    yield start, end, end - start + bonus, self._item(kind, start, end, value)

    def _value_index(self) -> dict[tuple[str, ...], Occurrences]:
        """Indexes the text values that may be in the question by their words."""
        index: dict[tuple[str, ...], Occurrences] = defaultdict(dict)
        starts = [stem(word)[:4] for word in self._words if word not in FILLER] or ["\n"]
        shares_word = re.compile("|".join(map(re.escape, starts))).search
        for field in self._view.fields.values():
            few = field.column.distinct <= _MAX_CATEGORIES
            for value in self._view.values(field) if field.kind == "text" else ():
                if len(text := str(value)) <= 200 and (few or shares_word(fold(text))):
                    index[folded(text)].setdefault(field, []).append(value)
        return dict(index)

    def _value_item(self, start: int, end: int, occurrences: Occurrences) -> Item:
        """Builds a value item. If values have the same words (C, C++), it keeps the typed one."""
        asked, typed = fold(self._text), dict[Field, list[object]]()
        for field, spellings in occurrences.items():
            present = [fold(str(s)) for s in spellings if fold(str(s)) in asked]
            longest = max(present, key=len, default=None)
            typed[field] = [s for s in spellings if longest in (None, fold(str(s)))]
        return replace(self._item("value", start, end, typed), fields=list(typed), exact=True)

    def _values(self, index: dict[tuple[str, ...], Occurrences]) -> Iterator[Match]:
        by_stems: dict[tuple[str, ...], Occurrences] = defaultdict(dict)
        for key, occurrences in index.items():
            by_stems[tuple(map(stem, key))] |= {
                f: s for f, s in occurrences.items() if f.column.distinct <= _MAX_CATEGORIES // 3
            }
        stemmed = [(tuple(map(stem, key)), occurrences) for key, occurrences in index.items()]
        for start, word in enumerate(self._words):
            for end in range(start + 1, min(start + _MAX_VALUE_WORDS, len(self._words)) + 1):
                words = tuple(self._words[start:end])
                if (
                    occurrences := index.get(words)
                    or index.get(("".join(words),))
                    or by_stems.get(tuple(map(stem, words)))
                    or by_stems.get((stem("".join(words)),), {})
                ):
                    if score := self._value_score(start, end, occurrences):
                        yield start, end, score, self._value_item(start, end, occurrences)
                elif coded := places.coded(words, index, self._view):
                    yield start, end, end - start + 0.7, self._value_item(start, end, coded)
                elif not is_stop_word(word) and not is_stop_word(words[-1]) and end - start < 5:
                    yield from self._partial_values(start, end, stemmed)
            if stem(word) not in self._names and (len(word) > 2 or self._is_proper_noun(start)):
                yield from self._abbreviated_values(start, index)

    def _abbreviated_values(
        self, start: int, index: dict[tuple[str, ...], Occurrences]
    ) -> Iterator[Match]:
        occurrences = {
            field: spellings
            for key, found in index.items()
            for field, spellings in found.items()
            if fuzzy.stands_for(
                self._tokens[start][0], key, bool({"sex", "gender"} & set(field.words))
            )
        }
        if occurrences:
            yield start, start + 1, 1.3, self._value_item(start, start + 1, occurrences)

    def _value_score(self, start: int, end: int, occurrences: Occurrences) -> float:
        """Scores a value. A common word counts only if written as the value or by its column."""
        words, text = self._words[start:end], self._item("", start, end).text
        beside = set(map(stem, self._words[max(0, start - 2) : start] + self._words[end : end + 1]))
        named = any(beside & set(field.words) and field.yes is None for field in occurrences)
        proper = self._is_proper_noun(start) and any(
            text in map(str, s) for s in occurrences.values()
        )
        if words[0][0].isdigit() and len(words) == 1:
            is_code = named or words[0].startswith("0") or any(f.role == "key" for f in occurrences)
            return 1.5 if is_code else 1.2
        if period_of_label(text) and any(f.role == "date" for f in self._view.fields.values()):
            return 1.2 if all(field.column.distinct <= 12 for field in occurrences) else 1.75
        return self._words_score(words, text, occurrences, named, proper)

    def _words_score(
        self, words: Sequence[str], text: str, occurrences: Occurrences, named: bool, proper: bool
    ) -> float:
        """Scores a value that is no number or date. `named` is whether its column is beside it."""
        is_state = _is_state(words, occurrences)
        if (all(map(is_stop_word, words)) and not is_state) or (len(text) < 3 and text.isascii()):
            return len(words) + 0.9 if proper and (named or len(text) > 1) else 0
        if len(words) == 1 and (words[0] in NUMBERS or any(cues.starting_at(words, 0))):
            is_flag = all(field.yes is not None for field in occurrences)
            return len(words) + 0.9 if (proper or named) and not is_flag else 0
        is_name = len(words) == 1 and stem(words[0]) in self._names
        return len(words) + (0.3 if is_name and not proper else 0.75)

    def _partial_values(
        self, start: int, end: int, index: list[tuple[tuple[str, ...], Occurrences]]
    ) -> Iterator[Match]:
        """Matches part of a value, as "espresso" in "Espresso beans". In free text, only names."""
        word_stems = [
            stem(word) for word in self._words[start:end] if word not in nouns.WITHIN_NAMES
        ]
        occurrences: Occurrences = defaultdict(list)
        covered = 0.0
        is_other = set(word_stems) <= self._names or any(
            any(cues.starting_at(self._words[:end], n)) for n in (start, end - 1)
        )
        for key, found in index if len("".join(word_stems)) > 2 and not is_other else ():
            if all(any(are_related(word, part) for part in key) for word in word_stems):
                for field, spellings in found.items():
                    if (
                        field.column.distinct <= 60
                        or self._is_proper_noun(start)
                        or len(word_stems) > 1
                    ):
                        occurrences[field] += spellings
                        covered = max(covered, len(word_stems) / len(key))
        if occurrences and not any(self._breaks[start + 1 : end]):
            item = self._partial_item(start, end, occurrences, covered)
            if item.exact or len(word_stems) == end - start:  # not across an "in" or an "of"
                yield start, end, end - start - 0.15 + 0.3 * min(covered, 1), item

    def _partial_item(self, start: int, end: int, occurrences: Occurrences, covered: float) -> Item:
        """The value in the columns with the fewest different values."""
        least = min(field.column.distinct for field in occurrences)
        broad = {f: s for f, s in occurrences.items() if f.column.distinct <= 1.2 * least}
        item = replace(self._item("value", start, end, broad), fields=list(broad))
        item.exact = covered >= 0.3 and (least <= 20 or all(len(s) == 1 for s in broad.values()))
        return item

    def _nouns(self) -> Iterator[Match]:
        # A name may have a colon in it, as "Buses: Ridership" does.
        colons = [self._text[: token.start()].rstrip().endswith(":") for token in self._tokens]
        breaks = [
            is_break and not colon for is_break, colon in zip(self._breaks, colons, strict=False)
        ]
        for (start, end), found in nouns.find_matches(self._words, breaks, self._view).items():
            item = self._item("noun", start, end)
            yield start, end, nouns.resolve(item, found, self._view), item


def _is_state(words: Sequence[str], occurrences: Occurrences) -> bool:
    """Whether common words are one of the few values of a column such as a status."""
    is_state = (
        is_verb(words[0])
        and words[0].endswith(("d", "n", "t"))
        and any(
            field.column.distinct <= 12 and words[0] in (fold(str(s)) for s in spellings)
            for field, spellings in occurrences.items()
        )
    )  # "paid" or "shipped"
    is_state |= len(words) > 1 and any(  # "on hold"
        field.column.distinct <= 12 and not set(words) <= FILLER for field in occurrences
    )
    return is_state


def _is_adjective(
    word: str, following: list[Match | None], last: Item | None, lead: list[str]
) -> bool:
    # In "how many live tickets", the verb is an adjective, and may be a condition.
    counted = last and last.kind in ("count", "share") and set(lead) <= {"of", "our", "the"}
    modifies = any(other and other[3].kind == "noun" for other in following)
    is_asked = lead == ["which"] and not last  # "which make"
    return bool(((counted and modifies) or is_asked) and is_verb(word) and word not in AUXILIARIES)


def _add_sense(item: Item, other: Item) -> None:
    """Records that a cue such as "total" or "oldest" also names a column. Context decides later."""
    if other.kind == "noun" and item.kind not in ("noun", "value", "term") and not item.fields:
        item.fields, item.table, item.exact = other.fields, other.table, other.exact
