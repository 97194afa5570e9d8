"""Links a question's words to the data's tables, columns and values."""

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from scoregraph.graphs.analyst.question import likeness
from scoregraph.graphs.analyst.question import words as english
from scoregraph.graphs.analyst.question.reading import Mention, Value
from scoregraph.graphs.analyst.question.words import FILLER, akin, folded, is_cue, singular, stem
from scoregraph.graphs.analyst.view import Field, View
from scoregraph.tools.data.profile import fold

Cells = Mapping[tuple[str, str], Mapping[Any, int]]

_QUOTED = re.compile(r"""(?<!\w)(?:``|''|["'“‘「])\s*([^"“”]+?)\s*(?:''|["'”’」])(?!\w)""")
_PATTERN = re.compile(
    r"""\b(?:(?P<edge>start|begin|end)\w* with|contain\w*|includ\w*(?= the)|ha\w+(?= the))"""
    r"""(?: the (letter|word|substring|text))?\s+(?:["'“](?P<quoted>[^"'”]+)["'”]|"""
    r"""(?(2)|(?(edge)|(?!)))(?P<word>\w+))""",
    re.IGNORECASE,
)
_LONGEST_VALUE = 12


class Linker:
    """`words` are the question's, in lower case. `taken` marks those that are accounted for."""

    def __init__(self, text: str, view: View, cells: Cells) -> None:
        self._view, self._text = view, text
        self._tokens = english.tokens(text)
        self.spelt = [token[0] for token in self._tokens]
        self.words = [fold(word) for word in self.spelt]
        self.taken = [False] * len(self.words)
        self.values: list[Value] = []
        self.mentions: list[Mention] = []
        self._stems = [stem(word) for word in self.words]
        self._index = _index(view, cells, set(self._stems))
        self._names = {w for f in view.fields.values() for w in f.words}
        self._names |= {w for words in view.table_words.values() for w in words}
        self._link_patterns()
        self._link_quotes()
        self._link_values()
        self._link_glossary()
        self._link_likenesses(cells)
        self._link_names()
        self._link_flags(cells)
        self._link_synonyms()
        self._link_parts_of_values()
        self._place_patterns()
        self.values.sort(key=lambda value: value.start)
        self.mentions.sort(key=lambda mention: mention.start)

    def stray(self) -> Iterator[tuple[int, int]]:
        """The runs of words that mean nothing here."""
        free = [
            not taken and not english.is_plain(word) and word[0].isalpha()
            for word, taken in zip(self.words, self.taken, strict=True)
        ]
        position = 0
        for is_free, run in itertools.groupby(free):
            length = len(list(run))
            if is_free:
                yield position, position + length
            position += length

    def source(self, start: int, end: int) -> str:
        return self._text[self._tokens[start].start() : self._tokens[end - 1].end()]

    def is_proper(self, position: int) -> bool:
        """Whether the word has a capital that the start of a sentence doesn't explain."""
        before = self._text[: self._tokens[position].start()].rstrip()
        shouting = sum(word[0].isupper() for word in self.spelt) > 0.8 * len(self.spelt)
        opening = not before or before[-1] in ".?!"
        return self.spelt[position][0].isupper() and not opening and not shouting

    def _take(self, start: int, end: int) -> None:
        self.taken[start:end] = [True] * (end - start)

    def _add_value(
        self, start: int, end: int, places: dict[str, str], partial: bool = False
    ) -> None:
        text = self.source(start, end)
        self.values.append(Value(start=start, end=end, text=text, places=places, partial=partial))
        self._take(start, end)

    def _link_patterns(self) -> None:
        for found in _PATTERN.finditer(self._text):
            inside = [
                i for i, t in enumerate(self._tokens) if found.start() <= t.start() < found.end()
            ]
            text = found["quoted"] or found["word"]
            like = {"start": f"{text}%", "begin": f"{text}%", "end": f"%{text}"}
            pattern = like.get((found["edge"] or "").lower(), f"%{text}%")
            self._add_value(inside[0], inside[-1] + 1, {"": pattern}, partial=True)
            self.values[-1].text = text

    def _place_patterns(self) -> None:
        """A pattern is looked for in the nearest column of text that the question names."""
        texts = [f.name for f in self._view.fields.values() if f.kind == "text"]
        for value in [value for value in self.values if "" in value.places]:
            near = sorted(self.mentions, key=lambda m: abs(m.start - value.start))
            named = ([name for name in m.fields if name in texts] for m in near)
            value.places = dict.fromkeys(next(filter(None, named), texts), value.places[""])

    def _link_quotes(self) -> None:
        for quote in _QUOTED.finditer(self._text):
            inside = [
                i for i, t in enumerate(self._tokens) if quote.start() < t.start() < quote.end()
            ]
            if not inside or any(self.taken[i] for i in inside):
                continue
            start, end = inside[0], inside[-1] + 1
            if places := self._places(start, end):
                self._add_value(start, end, places)
            elif not self._link_part(start, end) and not set(self._stems[start:end]) <= self._names:
                self._add_value(start, end, {})

    def _link_values(self) -> None:
        for length in range(min(_LONGEST_VALUE, len(self.words)), 0, -1):
            for start in range(len(self.words) - length + 1):
                end = start + length
                if any(self.taken[start:end]) or not (places := self._places(start, end)):
                    continue
                words = self.words[start:end]
                common = all(is_cue(w) or stem(w) in self._names for w in words)
                if length == 1 and len(words[0]) < 3 and words[0].isascii():
                    common = common or not self.spelt[start].isupper()
                if all(word[0].isdigit() for word in words) and length == 1:
                    common = not words[0].startswith("0") or len(words[0]) == 1
                    common = common and not any(self._view[name].is_key for name in places)
                exact = self.is_proper(start) and self.source(start, end) in places.values()
                if not common or (exact and words != ["i"]):
                    self._add_value(start, end, places)

    def _places(self, start: int, end: int) -> dict[str, str]:
        words = self.words[start:end]
        for key in (
            tuple(words),
            (*words[:-1], singular(words[-1])),
            (*words[:-1], words[-1] + "s"),
        ):
            if key in self._index:
                return {name: self._spelling(key, name, start, end) for name in self._index[key]}
        return {}

    def _spelling(self, key: tuple[str, ...], field: str, start: int, end: int) -> str:
        """Of values with the same words, such as C and C++, the longest that the question has."""
        spellings, asked = self._index[key][field], fold(self._text)
        present = [spelling for spelling in spellings if fold(spelling) in asked]
        return max(present, key=len) if present else spellings[0]

    def _link_glossary(self) -> None:
        """A term whose meaning names one column stands for that column."""
        for term, meaning in self._view.glossary.items():
            key, said = tuple(map(stem, folded(term))), {stem(word) for word in folded(meaning)}
            fields = [f.name for f in self._view.fields.values() if set(f.words) <= said]
            if key and len(fields) == 1 and not set(key) <= self._names:
                for start in range(len(self.words)):
                    if tuple(self._stems[start : start + len(key)]) == key:
                        self.mentions.append(
                            Mention(start=start, end=start + len(key), fields=fields)
                        )
                        self._take(start, start + len(key))

    def _link_likenesses(self, cells: Cells) -> None:
        for start, end, field in likeness.acronyms(self.words, self._view):
            ends = (self.words[start], self.words[end - 1])
            if not any(self.taken[start:end]) and not any(map(english.is_plain, ends)):
                self.mentions.append(Mention(start=start, end=end, fields=[field.name]))
                self._take(start, end)
        for position, word in enumerate(self.words):
            if (
                self.taken[position]
                or english.is_plain(word)
                or self._stems[position] in self._names
            ):
                continue
            homes = (
                key for key in self._index if len(key) == 1 and likeness.is_people_of(word, key[0])
            )
            places = likeness.sex_codes(word, self._view, cells)
            if places := places or {n: s[0] for key in homes for n, s in self._index[key].items()}:
                self._add_value(position, position + 1, places)
            elif not english.synonyms(word):
                self._stems[position] = likeness.respelt(self._stems[position], self._names)

    def _link_flags(self, cells: Cells) -> None:
        """In "patients who are insured", a column of yes and no is a condition."""
        for mention in [m for m in self.mentions if len(m.fields) == 1 and not m.table]:
            field = self._view[mention.fields[0]]
            lead = self.words[mention.start - 1] if mention.start else ""
            describes = any(other.start == mention.end for other in self.mentions)
            is_test = re.fullmatch("is|are|was|were|ha(s|ve|d)|with|not|many|no|without", lead)
            tested = any(field.name in value.places for value in self.values)
            if (describes or is_test) and not tested and (yes := likeness.true_value(field, cells)):
                self.mentions.remove(mention)
                self._add_value(mention.start, mention.end, {field.name: yes})
            elif any(end == mention.start for _, end in self.stray()) and (
                code := likeness.initial_code(lead, field, cells)
            ):
                self.mentions.remove(mention)
                self._add_value(mention.start - 1, mention.end, {field.name: code})

    def _link_names(self) -> None:
        """Longer and fuller matches take their words first."""
        matches: dict[tuple[int, int], list[tuple[tuple[float, ...], Field | str]]] = {}
        for start in range(len(self.words)):
            for name, words in self._view.table_words.items():
                if found := self._match(start, words, name):
                    end, count, share = found
                    matches.setdefault((start, end), []).append(((count, share), name))
            for field in self._view.fields.values():
                if found := self._match(start, field.words, field.column.label):
                    end, count, share = found
                    own = set(field.words) - set(self._view.table_words[field.table.name])
                    if own and all(any(akin(w, s) for s in self._stems[start:end]) for w in own):
                        share = 1
                    matches.setdefault((start, end), []).append(((count, share), field))
        for (start, end), found_here in sorted(
            matches.items(), key=lambda item: max(rank for rank, _ in item[1]), reverse=True
        ):
            best = max(rank for rank, _ in found_here)
            winners = [winner for rank, winner in found_here if rank == best]
            cues = all(is_cue(word) for word in self.words[start:end])
            if any(self.taken[start:end]) or (
                cues and best[1] < 1 and self.words[start] != "order"
            ):
                continue
            fields = [winner.name for winner in winners if isinstance(winner, Field)]
            table = next((winner for winner in winners if isinstance(winner, str)), None)
            if cues and not fields:
                continue
            exact = best[1] == 1 and not (cues and end - start == 1)
            vague = not exact or self._stems[start:end] == ["name"]
            if (
                vague
                and any(m.end == start and not m.table for m in self.mentions)
                and not self._is_listed(start)
            ):
                self._take(start, end)  # the tail of a compound, as in "staff members"
                continue
            keys = [w for w in winners if isinstance(w, Field) and w.is_key and w.column.unique]
            if keys and not exact and not {"id", "code"} & set(self._stems[start:end]):
                table = table or keys[0].table.name  # "orders", for a column of order ids
            self.mentions.append(
                Mention(
                    start=start,
                    end=end,
                    fields=fields,
                    table=table,
                    exact=exact,
                    whole=best[1] == 1,
                )
            )
            if not (cues and end - start == 1):  # "total" may be both a column and an operation
                self._take(start, end)

    def _is_listed(self, position: int) -> bool:
        return "," in self._text[self._tokens[position - 1].end() : self._tokens[position].start()]

    def _match(
        self, start: int, words: tuple[str, ...], label: str
    ) -> tuple[int, int, float] | None:
        """Of the run of `words` at `start`: its end, how many it has, and their share."""
        if " ".join(self.words[start : start + 2]) in ("order by", "order the") or (
            self.words[start] == "order" and "in" in self.words[max(0, start - 3) : start]
        ):
            return None
        if self.words[start] == fold(label) and not self.taken[start]:
            return start + 1, len(words), 1
        left, end = list(words), start
        for position in range(start, len(self.words)):
            hit = next((word for word in left if akin(word, self._stems[position])), None)
            if self.taken[position] or (hit is None and position == start):
                break
            if hit:
                left.remove(hit)
                end = position + 1
            elif self.words[position] not in ("of", "the", "by", "in", "s", "per"):
                break
        count = len(words) - len(left)
        return (end, count, count / len(words)) if count else None

    def _link_synonyms(self) -> None:
        for mention in [m for m in self.mentions if m.table and not m.fields]:
            # In a file named sales, "sales" is also its revenue.
            own = [f for f in self._view.of_table(mention.table or "") if f.is_additive]
            for wanted in english.synonyms(self.words[mention.start]):
                if not mention.fields and (names := [f.name for f in own if wanted in f.words]):
                    mention.fields, mention.exact = names, False
        for position, word in enumerate(self.words):
            if self.taken[position] or word == "number":
                continue
            for wanted in english.synonyms(word):
                fields = [f for f in self._view.fields.values() if wanted in f.words]
                fields = [f for f in fields if f.is_additive] or fields
                if wanted in ("unit", "sale", "amount", "total", "count"):
                    fields = [f for f in fields if f.is_measure and "pric" not in f.words]
                tables = [t for t, words in self._view.table_words.items() if words == (wanted,)]
                if fields or (tables and word not in ("sold", "sell", "selling")):
                    self.mentions.append(
                        Mention(
                            start=position,
                            end=position + 1,
                            fields=[f.name for f in fields if not tables or len(f.words) == 1],
                            table=next(iter(tables), None),
                            exact=False,
                        )
                    )
                    self.taken[position] = not is_cue(word)
                    break

    def _link_parts_of_values(self) -> None:
        for start, end in list(self.stray()):
            asks = self.words[start - 1] in ("which", "what") and end - start == 1
            if not asks and not self._link_part(start, end):
                for position in range(start, end):
                    if self.is_proper(position):
                        self._link_part(position, position + 1)

    def _link_part(self, start: int, end: int) -> bool:
        """ "espresso" for "Espresso beans"."""
        negated = self.words[start - 1] == "not" and self._link_part(start - 1, end)
        if negated:  # "did not finish" is a value of its own
            return True
        part = f" {' '.join(self._stems[start:end])} "
        hits: dict[str, list[str]] = {}
        for key, places in self._index.items():
            if part in f" {' '.join(map(stem, key))} " and (len(key) <= 4 or self.is_proper(start)):
                for name, spellings in places.items():
                    hits.setdefault(name, []).append(spellings[0])
        if not hits or len(part) < 5:
            return False
        if all(len(spellings) == 1 for spellings in hits.values()):
            self._add_value(start, end, {name: spellings[0] for name, spellings in hits.items()})
        else:
            word = singular(self.source(start, end))
            self._add_value(start, end, dict.fromkeys(hits, f"%{word}%"), partial=True)
        return True


def _index(
    view: View, cells: Cells, stems: set[str]
) -> dict[tuple[str, ...], dict[str, list[str]]]:
    """The text values that share a word with the question, by their words."""
    index: dict[tuple[str, ...], dict[str, list[str]]] = {}
    starts = [s[: max(3, min(len(s) - 1, 4))] for s in stems - FILLER] or ["\n"]
    shares_word = re.compile("|".join(map(re.escape, starts))).search
    for field in view.fields.values():
        if field.kind == "text" and not field.formula:
            for value in cells[field.table.name, field.column.name]:
                if (
                    isinstance(value, str)
                    and len(value) <= 200
                    and (len(value) < 4 or shares_word(fold(value)))
                ):
                    index.setdefault(folded(value), {}).setdefault(field.name, []).append(value)
    return index
