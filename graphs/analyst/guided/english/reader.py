"""Parses a question's text into a plan by rules, and records what they could not resolve."""

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue import chinese
from scoregraph.graphs.analyst.catalogue.joins import Joins
from scoregraph.graphs.analyst.catalogue.measures import subject_of
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.catalogue.words import (
    TOKEN,
    folded,
    name_words,
    stem,
    stems,
    word_set,
)
from scoregraph.graphs.analyst.guided.english import (
    comparisons,
    definitions,
    events,
    filters,
    hierarchy,
    message,
    normalization,
)
from scoregraph.graphs.analyst.guided.english.changes import read_change, read_running_total
from scoregraph.graphs.analyst.guided.english.durations import read_durations
from scoregraph.graphs.analyst.guided.english.formulas import without_operators
from scoregraph.graphs.analyst.guided.english.grouping import read_groups
from scoregraph.graphs.analyst.guided.english.linking import Linker
from scoregraph.graphs.analyst.guided.english.literal import assumptions, loose_words, skipped_words
from scoregraph.graphs.analyst.guided.english.meanings import exact_meaning, left_out
from scoregraph.graphs.analyst.guided.english.measures import read_measures
from scoregraph.graphs.analyst.guided.english.periods import find_periods
from scoregraph.graphs.analyst.guided.english.planner import build_plan
from scoregraph.graphs.analyst.guided.english.reading import Gap, Reading
from scoregraph.graphs.analyst.guided.english.relative import read_relative
from scoregraph.graphs.analyst.guided.english.review import review
from scoregraph.graphs.analyst.guided.english.sentence import Item, Sentence
from scoregraph.graphs.analyst.guided.english.shares import read_shares
from scoregraph.tools.data.durations import read_duration

_QUARTILE = r"(?i)\b(lower|first|upper|third)(?: quartiles?\b|(?= and (?:upper|third) quartile))"
_JOINING = word_set("a an be been by any each it its only that their when if which who whose")
_FISCAL = re.compile(r"(?i)\b(fiscal|financial (year|quarter)|fy ?\d|fq\d)|财年")
_OTHER_NAMES = {"USD": r"(U\.?S\.? )?dollars?", "EUR": "euros?", "GBP": "(pounds )?sterling"}
_OTHER_NAMES |= {"last name": "surnames?|family names?", "first name": "forenames?|given names?"}


@dataclass(frozen=True)
class ParsedQuestion:
    """A question's plan and reading, and what its words name, whatever the plan made of them."""

    reading: Reading
    plan: a.Plan
    joins: Joins
    named: list[a.Field]
    tables: list[str]
    values: dict[a.Field, list[object]]
    terms: dict[str, a.Term | a.Filter]  # phrases that stand for a formula or a condition
    operations: set[str]
    faults: list[str]  # the numbers and operations that the plan has no place for
    items: list[Item]  # as they were before the rules merged them


@dataclass(frozen=True)
class QuestionReader:
    """Parses questions about one source. `definitions` are the user's meanings for terms."""

    view: View
    today: date
    definitions: Mapping[str, str]
    homes: Mapping[str, Sequence[str]]  # for a term, the tables that it was defined on

    def without_definitions(self) -> "QuestionReader":
        return replace(self, definitions={}, homes={})

    def _at_home(self, term: str, meaning: str) -> "QuestionReader | None":
        """A reader of the term's own tables, as another that was added may have its columns too."""
        if not 0 < len(home := self.homes.get(term, ())) < len(self.view.profile.tables):
            return None
        view = copy.copy(self.view)
        view.fields = {name: f for name, f in view.fields.items() if f.table.name in home}
        reader = QuestionReader(view, self.today, {}, {})
        return None if reader.unread(term, meaning) else reader

    def in_english(self, question: str) -> str:
        """Translates Chinese word by word. Dates, and names and values in the data, are kept."""
        question = self._with_lengths_of_time(question)
        if not chinese.is_chinese(question):
            question = re.sub(_QUARTILE, _as_percentile, question)
            return re.sub(r"\bp(\d\d)\b(?= of| for| [a-z])", r"\1th percentile", question)
        fields = self.view.fields.values()
        own = [*self.view.table_words, *self.definitions, *(field.label for field in fields)]
        own += [v for f in fields if f.kind == "text" for v in self.view.values(f)]
        own += [period.phrase for *_, period in find_periods(question, self.today, None)]
        return chinese.gloss(question, {str(word).lower() for word in own})

    def mentions(self, text: str) -> dict[tuple[str, str], str]:
        """The text's phrases that name something, by their kind and what they name."""
        found = {}
        for item in self.link(self.in_english(text)):
            if item.kind == "value":
                found[item.fields[0].name, str(item.value[item.fields[0]])] = item.text
            elif item.kind in ("period", "number"):
                found[item.kind, getattr(item.value, "name", str(item.value))] = item.text
            elif item.kind == "noun":
                name = item.table or item.fields[0].name
                found["figure" if item.is_number else "group", name] = item.text
            elif item.kind in ("grain", "every"):
                found["group", item.value] = item.text
            elif item.kind in ("function", "count", "share", "not") and item.value != "sum":
                found["operation", f"{item.kind} {item.value}"] = item.text
        return found

    def defined_measures(self) -> list[a.Term]:
        """The measures that the user has defined."""
        items = (self.meaning_of(term, text) for term, text in list(self.definitions.items())[:20])
        return [item.value for item in items if item and item.kind == "measure"]

    def link(self, text: str, chosen: Sequence[Gap] = ()) -> list[Item]:
        """Splits the text into items that are linked to the data, applying any definitions."""
        text_stems = set(map(stem, folded(text)))
        meanings = {
            t: m for t, m in self.definitions.items() if set(map(stem, folded(t))) <= text_stems
        }
        meanings |= {gap.phrase: gap.meaning for gap in chosen if gap.meaning}
        items = {
            term: self.meaning_of(term, meaning)
            for term, meaning in meanings.items()
            if not (self.is_column(term) and self.unread(term, meaning))  # prose that describes it
        }
        return Linker(text, self.view, self.today, {t: i for t, i in items.items() if i}).items()

    def _with_lengths_of_time(self, text: str) -> str:
        """Replaces 1:30 with the number that it is in the data, if a column has such values."""
        clocks = {f.column.clock.count(":") for f in self.view.fields.values() if f.column.clock}

        def number(found: re.Match[str]) -> str:
            value = read_duration(found[0]) if found[0].count(":") in clocks else None
            return found[0] if value is None else f"{value:.12f}".rstrip("0").rstrip(".")

        return (
            re.sub(r"(?<![\w:])\d+(:\d\d){1,2}(\.\d+)?(?![\w:])", number, text) if clocks else text
        )

    def is_column(self, term: str) -> bool:
        return any(set(map(stem, folded(term))) == set(f.words) for f in self.view.fields.values())

    def unread(self, term: str, meaning: str) -> list[str]:
        """Returns the parts of a definition that can't be applied. A whole one has none."""
        if self._at_home(term, meaning) or exact_meaning(term, meaning, self.view):
            return []
        parsed = self.without_definitions().read(meaning)
        if not (meant := self.meaning_of(term, meaning)):
            return [*parsed.reading.unknown, *parsed.reading.unplaced] or [meaning]
        is_formula = any(a.find([meant.value, meant.fields], a.Arithmetic, deep=True))
        words = without_operators(parsed.reading.text) if is_formula else parsed.reading.text
        linked = self.without_definitions().link(words)
        has_choice = any(part.operator == "or" for part in a.find(meant.value, a.Logic, deep=True))
        has_choice |= any(len(c.values) > 1 for c in a.find(meant.value, a.Compare, deep=True))
        joining = _JOINING | ({"or", "either"} if has_choice else set())
        skipped = [word for word in skipped_words(linked, words) if word.lower() not in joining]
        ties = [gap.phrase for gap in parsed.reading.gaps if gap.is_tie]
        return [*left_out(meant, term, linked), *skipped, *ties]

    def meaning_of(self, term: str, meaning: str) -> Item | None:
        """Resolves a definition to one column, filter or measure. None if it is unclear."""
        if reader := self._at_home(term, meaning):
            return reader.meaning_of(term, meaning)
        if item := exact_meaning(term, meaning, self.view):
            return item
        return definitions.read_meaning(term, meaning, self)

    def read(self, text: str, chosen: Sequence[Gap] = ()) -> ParsedQuestion:
        """Parses the text. `chosen` are the gaps that a model has already been asked about."""
        return _parse(self, text, chosen)


def _parse(reader: QuestionReader, text: str, chosen: Sequence[Gap] = ()) -> ParsedQuestion:
    text = _with_column_words(text, reader.view)
    request, defined = message.split_definitions(text)
    reader = replace(reader, definitions={**reader.definitions, **defined})
    s = Sentence(request, reader.link(request, chosen), reader.view, reader.today)
    unclear = _prepare(s, reader, defined)
    items = [replace(item) for item in s.items]
    items += [item for term in unclear for item in reader.link(defined[term.text])]
    reading = Reading(english=text, gaps=[gap for gap in chosen if gap.choice])
    reading.periods = [item.value for item in s.each("period")]
    _add_gaps(s)
    reading.unknown = [word.text for word in s.each("word")]
    needed = [gap for gap in s.gaps if gap.is_needed]
    s.drop(*s.each("word"))
    reading.asks_why = bool(s.first("why"))
    for rule in _RULES if s.items else ():
        rule(s)
    s.drop(*s.each("why"))
    plan = build_plan(s)
    s.items += unclear
    _assess(reading, plan, items, reader, s)
    asked = {gap.phrase for gap in reading.gaps}
    reading.gaps += {gap.phrase: gap for gap in s.gaps if gap.phrase not in asked}.values()
    reading.unplaced, reading.guesses = [item.text for item in s.items], s.guesses
    reading.missing = (
        _empty_column(text, items, reader.view)
        or s.lack
        or next(map(_describe_missing, needed), None)
    )
    return _parsed(reading, plan, items, s)


def _parsed(reading: Reading, plan: a.Plan, items: list[Item], s: Sentence) -> ParsedQuestion:
    terms = {i.text: i.value for i in items if i.kind in ("filter", "measure")}
    terms |= {
        i.text: i.fields[0]
        for i in items
        if i.is_number and isinstance(i.fields[0].formula, a.Arithmetic)
    }
    return ParsedQuestion(
        reading,
        plan,
        s.joins,
        named=[*a.find(plan, a.Field, deep=True), *a.find([i.fields[:2] for i in items], a.Field)],
        tables=[item.table for item in items if item.table],
        values={i.fields[0]: i.value[i.fields[0]] for i in items if i.kind == "value"},
        terms=terms,
        operations={str(i.value) if i.kind == "function" else i.kind for i in items},
        # An unused noun may just describe the rows.
        faults=[item.text for item in s.items if item.kind not in ("noun", "grain", "key")],
        items=items,
    )


def _assess(
    reading: Reading, plan: a.Plan, items: list[Item], reader: QuestionReader, s: Sentence
) -> None:
    """Records in the reading how well the plan fits the words."""
    if _FISCAL.search(reading.english) and any(
        p.unit != "month" for c in a.find(plan, a.During, deep=True) for p in c.periods
    ):
        reading.warnings.append(
            "the start of your fiscal year is not known, so the calendar's was used"
        )
    definitions.check_applied(reading, plan, items, reader)
    reading.flaws = [*s.flaws, *review(plan, items, s)]
    reading.loose = list(dict.fromkeys(loose_words(plan, items, s)))
    s.guesses += dict.fromkeys(assumptions(plan, items, s))
    subject = subject_of(plan)
    is_named = subject and any(
        subject.of in i.fields and i.text not in reading.loose for i in items
    )
    reading.guesses_measure = bool(subject and not is_named)
    reading.asks_count = any(i.kind in ("count", "share", "measure") or i.table for i in items)
    reading.stands_alone = any(
        i.is_quantity or i.kind in ("count", "share") or i.table for i in items
    )


def _prepare(s: Sentence, reader: QuestionReader, defined: Mapping[str, str]) -> list[Item]:
    """Readies the items for the rules. Returns the terms that the text defines unclearly."""
    s.defined = list(reader.definitions)
    unclear = [
        Item("definition", term, 0, 0)
        for term, meaning in defined.items()
        if not reader.meaning_of(term, meaning)
    ]
    s.drop(
        *(w for w in s.each("word") if any(w.word in i.word or i.word in w.word for i in unclear))
    )
    s.update_tables()
    normalization.normalize(s)
    events.name_dates(s)
    return unclear


def _add_gaps(s: Sentence) -> None:
    """Records each unknown word as a gap, with what it might mean."""
    taken = [item.fields[0].name for item in s.each("noun", "value") if item.fields and item.exact]
    taken += [field.name for field in a.find([i.value for i in s.each("filter")], a.Field)]
    for word in s.each("word"):
        options = [s.view.title(field) for field in word.fields]
        dates = [f for f in s.view.of_table(s.tables[0]) if f.role == "date"]
        if len(dates) > 1 and s.next(word, "period", over=["word"]) and not word.exact:
            options += map(s.view.title, dates)  # "left in 2024" may say which date
        s.gaps.append(
            Gap(
                phrase=word.text,
                slot=normalization.slot_of(word, s),
                options=options,
                taken=taken,
            )
        )


def _with_column_words(text: str, view: View) -> str:
    """Replaces "US dollars" with "USD", and so on, if a column's name has those words."""
    for words, names in _OTHER_NAMES.items():
        if stems(words.lower()) <= view.name_words:
            text = re.sub(rf"(?i)\b({names})\b", words, text)
    return text


def _empty_column(text: str, items: list[Item], view: View) -> str | None:
    """Says what is missing, if the text names a column that is empty in every row."""
    for token in TOKEN.finditer(text):
        rest = tuple(map(stem, folded(text[token.start() :])))
        for column in view.empty_columns:
            words = tuple(map(stem, name_words(column.label)))
            owner = next((i for i in items if i.start <= token.start() < i.end), None)
            is_taken = (
                owner
                and owner.kind != "word"
                and (owner.term or len(folded(owner.text)) > len(words) or not owner.fields)
            )
            if words and rest[: len(words)] == words and not is_taken:
                return f'values in the column "{column.label}", which is empty'
    return None


_RULES = (
    read_durations,
    filters.read_filters,
    events.read_states,
    hierarchy.read_hierarchy,
    read_measures,
    comparisons.read_comparisons,
    read_relative,
    filters.read_negations,
    comparisons.read_group_filters,
    events.read_events,
    filters.read_alternatives,
    read_groups,
    read_change,
    read_shares,
    read_running_total,
)


def _as_percentile(quartile: re.Match[str]) -> str:
    return f"{25 if quartile[1].lower() in ('lower', 'first') else 75}th percentile"


def _describe_missing(gap: Gap) -> str:
    return f'a value "{gap.phrase}"' if gap.slot == "name" else f'a column for "{gap.phrase}"'
