"""Reads a question with rules alone: what it filters, groups, computes and ranks."""

import re
from collections.abc import Iterator
from decimal import Decimal

from scoregraph.graphs.analyst import words as english
from scoregraph.graphs.analyst.linking import Cells, Linker
from scoregraph.graphs.analyst.periods import Period
from scoregraph.graphs.analyst.reading import Bound, Extreme, Mention, Reading
from scoregraph.graphs.analyst.view import Field, View
from scoregraph.graphs.analyst.words import GRAINS, HIGH, LOW, OPERATIONS

_SKIPPED = frozenset(
    [
        "the",
        "a",
        "an",
        "of",
        "all",
        "our",
        "my",
        "each",
        "different",
        "distinct",
        "unique",
        "total",
        "average",
        "mean",
        "number",
        "amount",
        "overall",
        "its",
        "their",
        "s",
        "value",
        "single",
        "individual",
    ]
)
_ROW_WORDS = frozenset(
    "order transaction purchase sale record row entry item person people one deal".split()  # noqa: SIM905
)
_REVERSED_BY_DATE = frozenset({"oldest", "youngest"})


def understand(text: str, periods: list[Period], view: View, cells: Cells) -> Reading:
    return _Reader(text, periods, view, cells).reading


class _Reader:
    def __init__(self, text: str, periods: list[Period], view: View, cells: Cells) -> None:
        self._view = view
        self._linker = linker = Linker(text, view, cells)
        self._words = linker.words
        # What is left for rules to read: names and values are blanked out.
        self._cues = [
            "_" if t else word for word, t in zip(linker.words, linker.taken, strict=True)
        ]
        self.reading = Reading(
            words=linker.spelt, periods=periods, mentions=linker.mentions, values=linker.values
        )
        self._settle_tables()
        self._read_bounds()
        self._read_operations()
        self._read_groups()
        self._read_subject()
        self._read_extremes()
        self._read_sort()
        self._read_negation()
        self._read_measures()
        self._read_strays()

    def _settle_tables(self) -> None:
        """Of a name or value that several tables have, keep those in the tables asked about."""
        reading, view = self.reading, self._view
        named = [m.table for m in reading.mentions if m.table]
        options = [m.fields for m in reading.mentions if not m.table]
        options += [list(value.places) for value in reading.values]
        homes = [{view[name].table.name for name in names} for names in options]
        sure = named + [table for home in homes if len(home) == 1 for table in home]
        for mention in reading.mentions:
            beside = [m.table for m in reading.mentions if m.table and m.end == mention.start]
            mention.fields = self._within(
                mention.fields, [mention.table or "", *beside], named, sure
            )
        for value in reading.values:
            names = self._within(list(value.places), named, sure)
            said = [name for name in names if any(name in m.fields for m in reading.mentions)]
            value.places = {name: value.places[name] for name in said or names}
        reading.tables = list(dict.fromkeys(named + [view[n].table.name for n in reading.fields]))
        if len(view.profile.tables) == 1:
            reading.tables = [view.profile.tables[0].name]

    def _within(self, names: list[str], *preferred: list[str]) -> list[str]:
        for tables in preferred:
            if kept := [name for name in names if self._view[name].table.name in tables]:
                return kept
        return names

    def _read_bounds(self) -> None:
        for start, end, number in self._numbers():
            before = " ".join(self._words[max(0, start - 5) : start])
            after = " ".join(self._cues[end : end + 2])
            bounds = self.reading.bounds
            if bounds and bounds[-1].operator == "BETWEEN" and len(bounds[-1].numbers) == 1:
                bounds[-1].numbers.append(number)
                bounds[-1].end = end
                continue
            operator = _operator(before, after)
            if not operator and number.isdigit() and self._is_top(start, end):
                self.reading.top = int(number)
            elif operator or number != "1" or self._words[start] == "1":
                bounds.append(
                    Bound(start=start, end=end, operator=operator or "=", numbers=[number])
                )
        for position, word in enumerate(self._cues):
            before = " ".join(self._words[max(0, position - 5) : position]).removesuffix(" the")
            if word in OPERATIONS["avg"] and (operator := _operator(before, "")) in ("<", ">"):
                self._cues[position] = "_"
                bound = Bound(start=position, end=position + 1, operator=operator, numbers=[])
                self.reading.bounds.append(bound)
        for bound in self.reading.bounds:
            if bound.operator == "BETWEEN" and len(bound.numbers) == 1:
                bound.operator = ">="
            self._place(bound)

    def _numbers(self) -> Iterator[tuple[int, int, str]]:
        for position, word in enumerate(self._cues):
            found = re.fullmatch(r"([0-9][0-9,]*(?:\.[0-9]+)?)(k?)", word)
            if not found and word not in english.NUMBERS:
                continue
            value = Decimal(found[1].replace(",", "") if found else english.NUMBERS[word])
            scale = english.SCALES.get("".join(self._cues[position + 1 : position + 2]), 1)
            value *= scale * (1000 if found and found[2] else 1)
            negative = self._cues[position - 1 : position] == ["-"]
            for index in range(max(0, position - 2), position):
                if self._cues[index : index + 2] in (
                    ["at", "least"],
                    ["at", "most"],
                    ["no", "more"],
                ):
                    self._cues[index : index + 2] = ["_", "_"]
            number = f"{(-value if negative else value).normalize():f}"
            yield position - negative, position + 1 + (scale > 1), number

    def _is_top(self, start: int, end: int) -> bool:
        superlatives = HIGH | LOW
        if superlatives & {*self._words[start - 1 : start], *self._words[end : end + 1]}:
            return True
        opens = self._words[start - 1 : start] in (
            ["which"],
            ["the"],
            ["what"],
            ["list"],
            ["show"],
            [],
        )
        return opens and bool(superlatives & set(self._cues))

    def _place(self, bound: Bound) -> None:
        """Finds what a bound is a bound on."""
        mentions, view = self.reading.mentions, self._view
        following = self._mention_after(
            bound.end - 1, skip=frozenset({"or", "more", "fewer", "less"})
        )
        earlier = [m for m in reversed(mentions) if m.end <= bound.start]
        later = [m for m in mentions if m.start >= bound.end]
        is_year = bool(bound.numbers) and bool(re.fullmatch(r"1[5-9]\d\d|20\d\d", bound.numbers[0]))
        adjacent = bool(earlier) and earlier[0].end == bound.start and bound.operator == "="
        noun = following or "".join(self._words[bound.end : bound.end + 1]).removesuffix("s") in (
            _ROW_WORDS | {"time"}
        )
        if noun and not is_year and not adjacent and not self._numeric(following, keys=False):
            return
        for mention in [*filter(None, [None if adjacent else following]), *earlier, *later]:
            fields = self._numeric(mention, keys=bound.operator == "=")
            if is_year and any(field.is_year for field in self._in_play()):
                near = mention.end >= bound.start - 3 and bound.operator != "="
                fields = [f for f in fields if f.is_year or (near and _spans(f, bound))]
            if fields:
                bound.fields = [field.name for field in fields]
                cue = self._cues[max(0, mention.start - 1)]
                bound.aggregate = next((op for op in ("sum", "avg") if cue in OPERATIONS[op]), None)
                return
        numeric = [f for f in self._in_play() if f.kind == "number"]
        years = [f for f in numeric if f.is_year and is_year]
        measures = [
            f for f in numeric if _spans(f, bound) and (bound.operator == "=" or not f.is_key)
        ]
        bound.fields = [f.name for f in years or measures or numeric]
        self.reading.tables += [view[name].table.name for name in bound.fields[:1]]

    def _read_operations(self) -> None:
        reading, cues = self.reading, self._cues
        found = [name for name, words in OPERATIONS.items() if words & set(cues)]
        for position in range(len(cues)):
            pair = cues[position : position + 2]
            ranking = bool((HIGH | LOW) & set(cues[max(0, position - 1) : position]))
            if pair not in (["how", "many"], ["number", "of"]) and cues[position] != "count":
                continue
            counted = self._mention_after(position + (cues[position] != "count"))
            if cues[position] == "count" and not counted:
                counted = next((m for m in reading.mentions if m.end == position), None)
            if self._numeric(counted, keys=False) and not (counted and counted.table):
                found = [name for name in found if name != "count"]
                found += ["sum"] * (pair == ["how", "many"] and "avg" not in found)
            elif not ranking:
                found.append("count")
                reading.counted = reading.counted or counted
        if "count" in found and re.search(
            r"total (number|count)|many .* total|total .*many", " ".join(cues)
        ):
            found = [name for name in found if name != "sum"]
        if re.search(r"\bover time\b", " ".join(self._words)):
            found.append("trend")
        reading.operations = list(dict.fromkeys(found))

    def _read_groups(self) -> None:
        reading, cues = self.reading, self._cues
        sorting = next(
            (i for i, w in enumerate(cues) if w in OPERATIONS["sort"] or w == "order"), len(cues)
        )
        for position, word in enumerate(cues):
            if word.endswith("ly") and word in GRAINS:
                self._group(self._grain(position))
            if word in ("each", "per", "every", "across") or (word == "by" and position < sorting):
                self._group_after(position)
        if "trend" in reading.operations and not any(self._is_time(g) for g in reading.groups):
            self._group(self._grain(None))
        if len(reading.periods) > 1 and len({period.unit for period in reading.periods}) == 1:
            unit = reading.periods[0].unit
            if unit in GRAINS and not any(self._is_time(group) for group in reading.groups):
                self._group(self._grain(None, unit))
        if {"compare", "vs", "versus"} & set(cues) and len(reading.values) > 1:
            shared = [n for n in reading.values[0].places if n in reading.values[1].places]
            self._group(Mention(start=0, end=0, fields=shared) if shared else None)

    def _group_after(self, position: int) -> None:
        following = position + 1 + (self._words[position + 1 : position + 2] == ["each"])
        if following >= len(self._words) or any(v.start == following for v in self.reading.values):
            return
        mention = self._mention_after(position, skip=frozenset({"the", "each", "different"}))
        if self._words[following] in GRAINS and not (mention and mention.exact):
            mention = self._grain(following)
        elif not mention:
            self._require(following, "group by", rows_will_do=True)
        elif (
            self._words[position] == "by"
            and any(
                f.is_additive or (f.is_measure and (HIGH | LOW) & set(self._cues))
                for f in self._of(mention)
            )
        ) or (self._words[position] == "per" and self._is_row(mention)):
            return
        self._group(mention and self._named(mention))
        if mention and self._words[mention.end : mention.end + 1] == ["and"]:
            further = self._mention_after(mention.end, skip=frozenset())
            if (further and not self._numeric(further, keys=False)) or (
                "".join(self._words[mention.end + 1 : mention.end + 2]) in GRAINS
            ):
                self._group_after(mention.end)

    def _group(self, mention: Mention | None) -> None:
        if (
            mention
            and mention.fields
            and all(g.fields != mention.fields for g in self.reading.groups)
        ):
            self.reading.groups.append(mention)

    def _grain(self, position: int | None, grain: str | None = None) -> Mention | None:
        grain = GRAINS[self._words[position]] if position is not None else grain
        start, end = (0, 0) if position is None else (position, position + 1)
        self.reading.mentions = [
            m for m in self.reading.mentions if (m.start, m.end) != (start, end)
        ]
        dated = date_field(self.reading, self._view)
        own = [f for f in self._in_play() if set(f.words) & ({grain} if grain else set(GRAINS))]
        if dated and dated.kind == "date":
            grain = grain or _natural_grain(dated, self.reading.periods)
            return Mention(start=start, end=end, fields=[self._view.grain_of(dated, grain).name])
        if own:
            return Mention(start=start, end=end, fields=[own[0].name])
        self.reading.missing = "a column of dates"
        return None

    def _read_subject(self) -> None:
        """What a question such as "which product ..." or "top 3 products" asks for."""
        reading = self.reading
        for position, word in enumerate(self._cues):
            top = word in ("top", "bottom") and not any(
                m.start == position + 1 and self._numeric(m, False) for m in reading.mentions
            )
            if word == "who" and position == 0:
                labels = [f for f in self._in_play() if f.kind == "text" and not f.is_key]
                people = [f for f in labels if _PERSON & set(f.words)]
                named = self._mention_after(position, skip=frozenset({"is", "are", "the", "was"}))
                fields = [field.name for field in people or labels]
                reading.subject = (
                    self._named(named) if named and not self._numeric(named, False) else None
                )
                reading.subject = reading.subject or Mention(
                    start=0, end=1, fields=fields, exact=False
                )
            elif word == "when" and position == 0 and (dated := date_field(reading, self._view)):
                reading.subject = Mention(start=0, end=1, fields=[dated.name])
            elif (
                word in ("which", "what")
                and (position < 3 or not reading.mentions[:1] or self._text_is_glossed())
            ) or top:
                self._subject_after(position)
            if reading.subject:
                return

    def _text_is_glossed(self) -> bool:
        return not {"the", "is", "are", "of", "in"} & set(self._words)

    def _subject_after(self, position: int) -> None:
        following = position + 1
        while following < len(self._words) and (
            self._words[following].isdigit() or self._words[following] in english.NUMBERS
        ):
            following += 1
        mention = self._mention_after(following - 1, skip=frozenset())
        word = english.singular("".join(self._words[following : following + 1]))
        if word in GRAINS and not (mention and mention.exact):
            self._words[following] = word
            self.reading.subject = self._grain(following)
        elif mention and not self._numeric(mention, keys=False):
            beyond = self._mention_after(mention.end - 1, skip=frozenset({"s"}))
            compound = beyond and beyond.exact and mention.table and not beyond.table
            self.reading.subject = beyond if compound else self._named(mention)
        elif not mention and word and self._is_stray(following):
            labels = [label.name for t in self.reading.tables if (label := self._view.label_of(t))]
            if labels:
                self._linker.taken[following] = True
                self.reading.subject = Mention(
                    start=following, end=following + 1, fields=labels[:1]
                )
            else:
                self._require(following, "list", rows_will_do=True)

    def _read_extremes(self) -> None:
        reading, cues = self.reading, self._cues
        for position, word in enumerate(cues):
            if word not in HIGH | LOW or (
                word in ("top", "bottom") and (HIGH | LOW) - {word} & set(cues)
            ):
                continue
            if re.search(rf"\b(from|to) (the )?{word}\b|\b{word} (to|first)\b", " ".join(cues)):
                continue
            fields = self._extreme_fields(position)
            if fields is None:
                continue
            born = word in _REVERSED_BY_DATE and all(f.kind == "date" or f.is_year for f in fields)
            descending = (word in HIGH) != (born and bool(fields))
            reading.extremes.append(Extreme(descending=descending, fields=[f.name for f in fields]))
        targets = {name for extreme in reading.extremes for name in extreme.fields}
        filters = {name for value in reading.values for name in value.places}
        filters |= {name for bound in reading.bounds for name in bound.fields}
        opening = next((i for i, word in enumerate(cues) if word in HIGH | LOW), 0)
        others = [
            m
            for m in reading.mentions
            if not set(m.fields) & (targets | filters)
            and all(m.start != group.start for group in reading.groups)
            and not (m.start > opening and self._is_scope(m))
            and not (m.fields and "avg" in reading.operations and self._numeric(m, keys=False))
        ]
        adjective = any(m.start == opening for m in reading.mentions) and not {
            "how",
            "age",
            "price",
        } & set(self._words)
        asks_rows = reading.subject or reading.top or others or adjective or not targets
        reading.ranked = len(reading.extremes) == 1 and bool(asks_rows)
        if (
            reading.ranked
            and not reading.subject
            and others
            and not self._numeric(others[0], False)
        ):
            reading.subject = self._named(others[0])

    def _is_scope(self, mention: Mention) -> bool:
        """Whether it only says where to look, as in "the highest price of all products"."""
        before = self._words[max(0, mention.start - 3) : mention.start]
        names_rows = bool(mention.table) or self._is_row(mention)
        return names_rows and bool({"of", "in", "among", "across", "for", "all"} & set(before))

    def _extreme_fields(self, position: int) -> list[Field] | None:
        """What is ranked: no fields for a count, and None if nothing is."""
        word, mentions = self._cues[position], self.reading.mentions
        following = "".join(self._words[position + 1 : position + 2])
        own = next((m for m in mentions if m.start == position), None)
        skip = _SKIPPED | HIGH | LOW | {"and", "or"}
        after = self._mention_after(position, skip=skip - {"amount"})
        dated = date_field(self.reading, self._view)
        if ordered := self._ordered(own):
            return ordered
        if (
            word in ("latest", "earliest", "newest", "first", "last", "oldest")
            or following == "recent"
        ):
            self._linker.taken[position + 1 : position + 2] = [True] * bool(
                following == "recent"
            ) or self._linker.taken[position + 1 : position + 2]
            return self._ordered(after) or ([dated] if dated else None)
        counting = word in ("most", "least", "fewest") or following == "number"
        if following in english.FREQUENT:
            return []
        if (ordered := self._ordered(after)) and not (after and after.table and counting):
            return ordered
        noun = bool(following) and (after is not None or self._is_stray(position + 1))
        if counting and (noun or following == "number"):
            return []
        bounded = {name for bound in self.reading.bounds for name in bound.fields}
        for mention in sorted(mentions, key=lambda m: abs(m.start - position)):
            if (fields := self._numeric(mention, keys=False)) and not bounded & set(mention.fields):
                return fields
        if "count" in self.reading.operations or counting or word == "busiest":
            return []
        if noun and not after:
            self._require(position + 1, "rank by", rows_will_do=True)
        return self._default_measures() or None

    def _read_sort(self) -> None:
        reading, text = self.reading, " ".join(self._words)
        phrase = re.search(r"\bin (\w+ )?order\b|\border (\w+ ){0,3}by\b", text)
        if "sort" not in reading.operations and not phrase:
            return
        reading.operations = list(dict.fromkeys([*reading.operations, "sort"]))
        start = next(
            (i for i, w in enumerate(self._words) if w in OPERATIONS["sort"] | {"order"}), 0
        )
        by = next(
            (i for i in range(start, len(self._words)) if self._words[i] in ("by", "of")), start
        )
        keys = [m for m in reading.mentions if m.start > by and m.fields] or reading.mentions[-1:]
        reading.sort = list(dict.fromkeys(name for m in keys[:2] for name in m.fields))
        if re.search(
            r"desc|decreas|(high|large|big|old|most|new|late)\w* (to|first)|reverse", text
        ):
            reading.descending = True
        elif re.search(r"ascend|increas|alphabet|(low|small|young|least|earl)\w* (to|first)", text):
            reading.descending = False
        else:
            reading.descending = bool(re.search(r"\brank", text))

    def _read_negation(self) -> None:
        reading, cues = self.reading, self._cues
        conditions = [list(value.places) for value in reading.values]
        conditions += [bound.fields for bound in reading.bounds]
        twice = len(conditions) == 2 and bool(set(conditions[0]) & set(conditions[1]))
        reading.both = twice and bool({"both", "shared"} & set(self._words)) and "or" not in cues
        at = next(
            (i for i, word in enumerate(cues) if word in OPERATIONS["not"] or word == "t"), None
        )
        if at is None:
            return
        reading.operations = list(dict.fromkeys([*reading.operations, "not"]))
        homes = [self._home(m) for m in reading.mentions if m.start < at]
        later = [self._home(m) for m in reading.mentions if m.start > at]
        values = [value for value in reading.values if value.start > at]
        later += [
            self._view[name].table.name for value in values for name in list(value.places)[:1]
        ]
        other = next((table for table in later if homes and table != homes[0]), None)
        if not other and not later and homes:
            links = [link.table for link in self._view.profile.links if link.parent == homes[0]]
            other = links[0] if len(links) == 1 else None
        repeated = reading.subject and not any(f.column.unique for f in self._of(reading.subject))
        looks_up = other and any(
            (link.table, link.parent) == (homes[0], other) for link in self._view.profile.links
        )
        if other and not (looks_up and values):
            reading.lacking = other
        elif repeated and homes and cues[at] in ("never", "no") and (values or reading.periods):
            reading.lacking = homes[0]
        elif values:
            for value in values:
                value.negated = bool(set(value.places) & set(values[0].places))

    def _read_measures(self) -> None:
        """The numbers to add up or average."""
        reading = self.reading
        for position, word in enumerate(self._cues):
            if any(word in OPERATIONS[name] for name in ("sum", "avg", "median")):
                if fields := self._numeric(self._mention_after(position), keys=False):
                    reading.measures += [field.name for field in fields]
                elif (following := self._skip(position, _SKIPPED)) is not None and not (
                    "count" in reading.operations
                    or self._numeric(self._mention_after(following), False)
                ):
                    self._require(following, "compute", rows_will_do=True)
        spoken_for = {
            name for bound in reading.bounds if not bound.aggregate for name in bound.fields
        }
        spoken_for |= {name for group in reading.groups for name in group.fields}
        said = [
            field.name
            for mention in reading.mentions
            for field in self._numeric(mention, keys=False)
            if field.name not in spoken_for and not field.is_year
        ]
        exact = {name for mention in reading.mentions if mention.exact for name in mention.fields}
        listed = "and" in self._cues
        reading.measures = list(
            dict.fromkeys(
                reading.measures + [name for name in said if listed and name in exact]
                if reading.measures
                else said
            )
        )
        wanted = {"sum", "avg", "median", "trend"} & set(reading.operations) or "much" in self._cues
        if (
            not reading.measures
            and (wanted or reading.groups)
            and "count" not in reading.operations
        ):
            reading.measures = [field.name for field in self._default_measures()] if wanted else []

    def _default_measures(self) -> list[Field]:
        measures = [field for field in self._in_play() if field.is_measure]
        money = [
            f for f in measures if f.is_additive and not {"unit", "quantity", "qty"} & set(f.words)
        ]
        return money or [field for field in measures if field.is_additive] or measures

    def _read_strays(self) -> None:
        reading, linker = self.reading, self._linker
        for start, end in list(linker.stray()):
            if all(english.singular(word) in _ROW_WORDS for word in self._words[start:end]):
                continue
            if self._words[max(0, start - 2) : start] in (["how", "many"], ["number", "of"]):
                start += 1
            if start < end:
                reading.unknown.append(linker.source(start, end))
        for value in [value for value in reading.values if not value.places]:
            reading.values.remove(value)
            reading.unknown.append(value.text)
        reading.tables = list(dict.fromkeys(reading.tables))
        if reading.periods:
            dated = date_field(reading, self._view)
            reading.dated = dated.name if dated else None
            years = all(period.unit in ("year", "range") for period in reading.periods)
            if not dated or (dated.kind != "date" and not years):
                reading.missing = f'a column of dates, for "{reading.periods[0].phrase}"'

    def _require(self, position: int, purpose: str, rows_will_do: bool) -> None:
        """The word at `position` has to be a column, and is none."""
        word = english.singular(self._words[position])
        if self._is_stray(position) and word not in _ROW_WORDS:
            start, end = next(run for run in self._linker.stray() if run[0] <= position < run[1])
            if not any(m.start == end for m in self.reading.mentions):
                end = end if purpose == "compute" else position + 1
                self.reading.missing = f'a column for "{self._linker.source(position, end)}"'

    def _is_stray(self, position: int) -> bool:
        return any(start <= position < end for start, end in self._linker.stray())

    def _skip(self, position: int, skip: frozenset[str]) -> int | None:
        rest = range(position + 1, len(self._words))
        return next((index for index in rest if self._cues[index] not in skip), None)

    def _mention_after(self, position: int, skip: frozenset[str] = _SKIPPED) -> Mention | None:
        """The next mention. Values and words in `skip` may stand between."""
        for index in range(position + 1, len(self._words)):
            if mention := next((m for m in self.reading.mentions if m.start == index), None):
                beyond = self._mention_after(mention.end - 1, frozenset())
                # In "average order value" or "total product sales", the last noun is the one.
                measured = self._numeric(beyond, False) and not self._numeric(mention, False)
                return beyond if measured and skip >= {"total"} else mention
            is_value = any(value.start <= index < value.end for value in self.reading.values)
            if self._words[index] not in skip and not (is_value and skip):
                break
        return None

    def _named(self, mention: Mention) -> Mention:
        """A table stands for the column that names its rows."""
        if not mention.table or mention.fields:
            return mention
        own = self._view.of_table(mention.table)
        said = [
            f for m in self.reading.mentions for f in self._of(m) if f in own and not f.is_measure
        ]
        valued = {name for value in self.reading.values for name in value.places}
        said = [field for field in said if field.name not in valued and not field.is_year]
        fields = said or list(filter(None, [self._view.label_of(mention.table)])) or own[:1]
        return mention.model_copy(
            update={"fields": [field.name for field in fields], "exact": False}
        )

    def _is_row(self, mention: Mention) -> bool:
        alone = mention.table is not None and len(set(self.reading.tables)) == 1
        return alone or any(field.is_key and field.column.unique for field in self._of(mention))

    def _is_time(self, mention: Mention) -> bool:
        return any(f.kind == "date" or set(f.words) & set(GRAINS) for f in self._of(mention))

    def _home(self, mention: Mention) -> str:
        return mention.table or self._view[mention.fields[0]].table.name

    def _of(self, mention: Mention | None) -> list[Field]:
        return [self._view[name] for name in mention.fields] if mention else []

    def _numeric(self, mention: Mention | None, keys: bool) -> list[Field]:
        numbers = [f for f in self._of(mention) if f.kind == "number" and not f.grain]
        return [field for field in numbers if keys or not field.is_key]

    def _ordered(self, mention: Mention | None) -> list[Field]:
        return self._numeric(mention, False) or [f for f in self._of(mention) if f.kind == "date"]

    def _in_play(self) -> list[Field]:
        return in_play(self.reading, self._view)


_PERSON = frozenset(
    map(
        english.stem,
        "name person salesperson rep customer employee author owner player user".split(),
    )  # noqa: SIM905
)


def in_play(reading: Reading, view: View) -> list[Field]:
    """The fields of the tables that the question touches."""
    tables = reading.tables or [table.name for table in view.profile.tables]
    return [field for table in dict.fromkeys(tables) for field in view.of_table(table)]


def date_field(reading: Reading, view: View) -> Field | None:
    """The column that the question's periods are about: one that it names, or else the first."""
    named = [view[name] for mention in reading.mentions for name in mention.fields]
    fields = [*named, *in_play(reading, view)]
    linked = [
        f for f in view.fields.values() if view.path(reading.tables, f.table.name) is not None
    ]
    dates = [field for field in fields if field.kind == "date"]
    years = [field for field in fields if field.is_year and not field.grain]
    named_years = [field for field in years if field in named]
    return next(iter(named_years + dates + years + [f for f in linked if f.kind == "date"]), None)


def _natural_grain(dated: Field, periods: list[Period]) -> str:
    ends = [str(end)[:7] for p in periods for end in (p.first, p.last) if end]
    first, last = (min(ends), max(ends)) if len(ends) > 1 else (dated.column.low, dated.column.high)
    if not first or str(first)[:7] == str(last)[:7]:
        return "day"
    return "year" if int(str(last)[:4]) - int(str(first)[:4]) > 5 else "month"


def _operator(before: str, after: str) -> str | None:
    if re.search(r"\bbetween$", before):
        return "BETWEEN"
    if found := re.fullmatch(
        r"(?:or|and) (more|above|over|later|higher|less|fewer|below|earlier)", after
    ):
        return "<=" if found[1] in ("less", "fewer", "below", "earlier") else ">="
    for operator, phrases in english.COMPARISONS.items():
        if re.search(rf"(^| )({phrases})( (the )?(year|age( of)?))?$", before):
            return operator
    return None


def _spans(field: Field, bound: Bound) -> bool:
    low, high = field.column.low, field.column.high
    return bool(bound.numbers) and low is not None and low <= float(bound.numbers[0]) <= high
