"""A question in the middle of being read: its words, what they are linked to, and what is known."""

import re

from scoregraph.graphs.analyst.question import words as english
from scoregraph.graphs.analyst.question.linking import Linker
from scoregraph.graphs.analyst.question.periods import Period
from scoregraph.graphs.analyst.question.reading import Mention, Reading
from scoregraph.graphs.analyst.view import ROW_ORDER, Field, View

MODIFIERS = english.word_set(
    """the a an of all our my each different distinct unique total average mean number amount
    overall its their s value single individual listed"""
)
NOTHING: frozenset[str] = frozenset()


class Sentence:
    def __init__(self, linker: Linker, periods: list[Period], view: View) -> None:
        self.view, self.linker, self.words = view, linker, linker.words
        # What is left for rules to read: names and values are blanked out.
        self.cues = ["_" if t else w for w, t in zip(linker.words, linker.taken, strict=True)]
        self.reading = Reading(
            words=linker.spelt, periods=periods, mentions=linker.mentions, values=linker.values
        )

    def word(self, position: int) -> str:
        return self.words[position] if 0 <= position < len(self.words) else ""

    def cue(self, position: int) -> str:
        return self.cues[position] if 0 <= position < len(self.cues) else ""

    def find(self, cues: frozenset[str] | set[str], start: int = 0) -> int | None:
        return next((i for i in range(start, len(self.cues)) if self.cues[i] in cues), None)

    def says(self, pattern: str) -> bool:
        return bool(re.search(rf"\b({pattern})\b", " ".join(self.words)))

    def mention_at(self, position: int) -> Mention | None:
        return next((m for m in self.reading.mentions if m.start == position), None)

    def mention_after(self, position: int, skip: frozenset[str] = MODIFIERS) -> Mention | None:
        """The next mention. Values and words in `skip` may stand between."""
        for index in range(position + 1, len(self.words)):
            if mention := self.mention_at(index):
                beyond = self.mention_at(mention.end)
                # In "total product sales", the last noun is the one.
                measured = self.numeric(beyond) and not self.numeric(mention)
                return beyond if measured and "total" in skip else mention
            is_value = any(value.start <= index < value.end for value in self.reading.values)
            if self.words[index] not in skip and not (is_value and skip):
                break
        return None

    def fields(self, mention: Mention | None) -> list[Field]:
        return [self.view[name] for name in mention.fields] if mention else []

    def numeric(self, mention: Mention | None, keys: bool = False) -> list[Field]:
        numbers = [f for f in self.fields(mention) if f.kind == "number" and not f.grain]
        return [field for field in numbers if keys or not field.is_key]

    def home(self, mention: Mention) -> str:
        return mention.table or self.view[mention.fields[0]].table.name

    def named(self, mention: Mention) -> Mention:
        """A table stands for the column that names its rows."""
        if not mention.table:
            return mention
        own = self.view.of_table(mention.table)
        label = self.view.label_of(mention.table)
        fields = [label] if label else self.fields(mention) or own[:1]
        return mention.model_copy(update={"fields": [f.name for f in fields], "exact": False})

    def in_play(self) -> list[Field]:
        return in_play(self.reading, self.view)

    def row_order(self) -> Field | None:
        table, *others = self.view.profile.tables
        return self.view[ROW_ORDER] if table.in_order and not others else None

    def default_measures(self) -> list[Field]:
        measures = [field for field in self.in_play() if field.is_measure and not field.is_serial]
        additive = [field for field in measures if field.is_additive]
        money = [f for f in additive if not {"unit", "quantity", "qty"} & set(f.words)]
        return money or additive or measures

    def grain(self, position: int | None, grain: str | None = None) -> Mention | None:
        """The day, week, month, quarter or year to group by, named at `position` or implied."""
        reading, start, end = self.reading, 0, 0
        if position is not None:
            grain = english.GRAINS[english.singular(self.words[position])]
            start, end = position, position + 1
            reading.mentions = [m for m in reading.mentions if m.start != position]
        dated = date_field(reading, self.view)
        if dated and dated.kind == "date":
            field = self.view.grain_of(dated, grain or _natural_grain(dated, reading.periods))
            return Mention(start=start, end=end, fields=[field.name])
        for field in self.in_play():
            if set(field.words) & ({grain} if grain else set(english.GRAINS)):
                return Mention(start=start, end=end, fields=[field.name])
        reading.missing = "a column of dates"
        return None

    def is_stray(self, position: int) -> bool:
        return any(start <= position < end for start, end in self.linker.stray())

    def require(self, position: int, whole_run: bool = False) -> None:
        """The word at `position` has to be a column. If it is none, the data lacks it."""
        if self.is_stray(position) and english.singular(self.words[position]) not in english.ROWS:
            end = next(end for start, end in self.linker.stray() if start <= position < end)
            if not (whole_run and self.mention_at(end)):
                words = self.linker.source(position, end if whole_run else position + 1)
                self.reading.missing = f'a column for "{words}"'


def in_play(reading: Reading, view: View) -> list[Field]:
    """The fields of the tables that the question touches."""
    tables = reading.tables or [table.name for table in view.profile.tables]
    return [field for table in dict.fromkeys(tables) for field in view.of_table(table)]


def date_field(reading: Reading, view: View) -> Field | None:
    """The column that the question's periods are about: one that it names, or else the first."""
    named = [view[name] for mention in reading.mentions for name in mention.fields]
    fields = [*named, *in_play(reading, view)]
    choices = [field for field in named if field.is_year]
    choices += [field for field in fields if field.kind == "date"]
    choices += [field for field in fields if field.is_year]
    choices += [
        field
        for field in view.fields.values()
        if field.kind == "date" and view.path(reading.tables, field.table.name)
    ]
    return choices[0] if choices else None


def _natural_grain(dated: Field, periods: list[Period]) -> str:
    ends = [str(end) for period in periods for end in (period.first, period.last) if end]
    first, last = (min(ends), max(ends)) if len(ends) > 1 else (dated.column.low, dated.column.high)
    if not first or first[:7] == last[:7]:
        return "day"
    return "year" if int(last[:4]) - int(first[:4]) > 5 else "month"
