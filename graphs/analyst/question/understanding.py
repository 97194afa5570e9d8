"""Reads a question with rules alone: what it filters, groups, computes and ranks."""

from scoregraph.graphs.analyst.question import comparing, conditions, projection, ranking, roles
from scoregraph.graphs.analyst.question import words as english
from scoregraph.graphs.analyst.question.linking import Cells, Linker
from scoregraph.graphs.analyst.question.periods import Period
from scoregraph.graphs.analyst.question.reading import Computation, Mention, Reading, Value
from scoregraph.graphs.analyst.question.sentence import MODIFIERS, Sentence, date_field
from scoregraph.graphs.analyst.question.words import HIGH, LOW, OPERATIONS
from scoregraph.graphs.analyst.view import ROW_ORDER, Field, View

_FUNCTIONS = ("sum", "avg", "median")


def understand(text: str, periods: list[Period], view: View, cells: Cells) -> Reading:
    sentence = Sentence(Linker(text, view, cells), periods, view)
    _settle_tables(sentence)
    conditions.read_bounds(sentence)
    comparing.read_pair(sentence)
    comparing.read_inner(sentence)
    _read_operations(sentence)
    projection.read_groups(sentence)
    projection.read_subject(sentence)
    ranking.read_extremes(sentence)
    ranking.read_extreme_as_condition(sentence)
    ranking.read_sort(sentence)
    conditions.read_negation(sentence)
    conditions.read_existence(sentence)
    _read_measures(sentence)
    projection.read_shown(sentence)
    _read_computations(sentence)
    _read_strays(sentence)
    roles.read_roles(sentence)
    _read_dates(sentence)
    _read_ambiguity(sentence)
    return sentence.reading


def _settle_tables(sentence: Sentence) -> None:
    """Of a name or value that several tables have, keep those in the tables asked about."""
    reading, view = sentence.reading, sentence.view

    def within(names: list[str], *preferred: list[str]) -> list[str]:
        kept = ([name for name in names if view[name].table.name in t] for t in preferred)
        return next(filter(None, kept), None) or nearest(names)

    def nearest(names: list[str]) -> list[str]:
        paths = [view.path([*named, *sure], view[name].table.name) for name in names]
        steps = [len(view.profile.tables) if path is None else len(path) for path in paths]
        return [name for name, count in zip(names, steps, strict=True) if count == min(steps)]

    named = [mention.table for mention in reading.mentions if mention.table]
    options = [mention.fields for mention in reading.mentions if not mention.table]
    options += [list(value.places) for value in reading.values]
    homes = [{view[name].table.name for name in names} for names in options]
    sure = [table for home in homes if len(home) == 1 for table in home]
    for mention in reading.mentions:
        # "The singer's name", or else "the name and age of the singer".
        owners: list[str | None] = [
            m.table
            for m in reading.mentions
            if m.table and 0 <= mention.start - m.end <= (sentence.word(m.end) == "s")
        ]
        later = next((m for m in reading.mentions if m.table and m.start >= mention.end), None)
        leads = not any(m.table and m.end <= mention.start for m in reading.mentions)
        joints = {"of", "for", "in"} if leads else {"of"}
        if later and joints & set(sentence.words[mention.end : later.start]):
            owners += [] if sentence.word(later.start - 2) == "number" else [later.table]
        owners += [*named[:1]]
        label = view.label_of(owners[0]) if owners and owners[0] and not mention.table else None
        said = list(map(english.singular, sentence.words[mention.start : mention.end]))
        if label and said == ["name"] and "name" not in label.words:
            mention.fields = [label.name]  # in a table of regions, `region` is the name
        each = [[table] for table in filter(None, [mention.table, *owners])]
        mention.fields = within(mention.fields, *each, named, sure)
        if sentence.find(OPERATIONS["not"], mention.end) is not None:
            mention.fields = [_parent_key(name, view) for name in mention.fields]
    for value in reading.values:
        said = [n for n in value.places if any(n in m.fields for m in reading.mentions)]
        value.places = {n: value.places[n] for n in within(said or list(value.places), named, sure)}
    reading.tables = list(dict.fromkeys(named + [view[n].table.name for n in reading.fields]))
    if len(view.profile.tables) == 1:
        reading.tables = [view.profile.tables[0].name]


def _parent_key(name: str, view: View) -> str:
    """Things that have no related rows are found only in their own table."""
    field = view[name]
    for link in view.profile.links:
        if (link.table, link.columns) == (field.table.name, [field.column.name]):
            return view.real(link.parent, link.parent_columns[0]).name
    return name


def _read_operations(sentence: Sentence) -> None:
    reading, cues = sentence.reading, sentence.cues
    found = [name for name, words in OPERATIONS.items() if words & set(cues)]
    for position, cue in enumerate(cues):
        pair = f"{cue} {sentence.cue(position + 1)}"
        # "For each number of doors", or "the phone number of".
        is_label = sentence.cue(position - 1) in ("each", "per", "different") or (
            pair == "number of" and sentence.word(position - 1) in ("phone", "telephone", "cell")
        )
        if is_label or (pair not in ("how many", "number of") and cue != "count"):
            continue
        counted = sentence.mention_after(position + (cue != "count"))
        counted = counted or next((m for m in reading.mentions if m.end == position), None)
        numbers = [f for f in sentence.numeric(counted) if not _names_things(f, sentence, counted)]
        if counted and numbers and not counted.table:
            found = [name for name in found if name != "count"]
            plain = "avg" not in found and (
                sentence.find(HIGH | LOW) is None or sentence.says("and what")
            )
            found += ["sum"] * (pair == "how many" and (plain or numbers[0].is_additive))
        elif sentence.cue(position - 1) not in HIGH | LOW:
            found.append("count")
            reading.counted = reading.counted or counted
    if sentence.says("for different"):
        found = [name for name in found if name != "distinct"]
    if "count" in found and sentence.says("total (number|count|how many)|many .*total"):
        found = [name for name in found if name != "sum"]
    if sentence.says("over time"):
        found.append("trend")
    reading.operations = list(dict.fromkeys(found))


def _names_things(field: Field, sentence: Sentence, mention: Mention | None) -> bool:
    """Each number in a column called Trip stands for a trip, so trips are counted, not added."""
    said, label = sentence.word(mention.end - 1) if mention else "", field.label.lower()
    plural = said != label == english.singular(said)
    return field.is_serial or field.is_year or (plural and field.column.unique)


def _read_measures(sentence: Sentence) -> None:
    """The numbers to add up or average."""
    reading, stated = sentence.reading, list[str]()
    tested = {(bound.aggregate, name) for bound in reading.bounds for name in bound.fields}
    for position, word in enumerate(sentence.cues):
        if function := next((name for name in _FUNCTIONS if word in OPERATIONS[name]), None):
            mention = sentence.mention_after(position, MODIFIERS | HIGH | LOW | {"and"})
            while mention and (fields := sentence.numeric(mention)):
                stated += [field.name for field in fields]
                own = [field.name for field in fields if (function, field.name) not in tested]
                reading.measured[function] = reading.measured.get(function, []) + own
                joined = sentence.word(mention.end) == "and"
                mention = sentence.mention_at(mention.end + 1) if joined else None
            rest = range(position + 1, len(sentence.cues))
            following = next((i for i in rest if sentence.cues[i] not in MODIFIERS), None)
            if not stated and following and "count" not in reading.operations:
                sentence.require(following, whole_run=True)
    taken = {name for bound in reading.bounds if not bound.aggregate for name in bound.fields}
    taken |= {name for group in reading.groups for name in group.fields}
    said = [f for mention in reading.mentions for f in sentence.numeric(mention) if not f.is_year]
    measures = stated or [field.name for field in said if field.name not in taken]
    wanted = {*_FUNCTIONS, "trend"} & set(reading.operations) or "much" in sentence.cues
    if not measures and wanted and "count" not in reading.operations:
        measures = [field.name for field in [*said[:1]] or sentence.default_measures()]
    reading.measures = list(dict.fromkeys(measures))


def _read_computations(sentence: Sentence) -> None:
    reading, view = sentence.reading, sentence.view
    measures, operations = reading.measures, reading.operations
    stated = [
        Computation(function=f.upper(), fields=reading.measured.get(f) or measures)
        for f in _FUNCTIONS
        if f in operations and measures and not (reading.measured.get(f) == [] and reading.shown)
    ]
    beside = [
        m
        for m in reading.shown
        if not (set(m.fields) & set(measures) and (stated or reading.groups))
    ]
    if reading.gap:
        reading.shown, reading.groups, reading.extremes = [], [], []
        function = "AVG" if "avg" in operations else "SUM"
        total = Computation(function=function if measures else "COUNT", fields=measures)
        reading.computations = [total]
        return
    if len(reading.extremes) == 1:
        (extreme,) = reading.extremes
        said = sentence.mention_at(extreme.start)
        adjective = said and said.end - said.start == 1 and not sentence.says("how|age|price")
        by_place = extreme.fields == [ROW_ORDER]
        reading.ranked = bool(beside or reading.top or adjective or by_place or not extreme.fields)
    if reading.ranked:
        with_count = sentence.says(
            "and (the |its )?(number of|how many|count)|with (the|its) count"
        )
        if with_count and not reading.extremes[0].fields:
            reading.computations = [Computation(function="COUNT", fields=[])]
        return
    wanted = stated + [
        Computation(function="MAX" if extreme.descending else "MIN", fields=extreme.fields)
        for extreme in reading.extremes
        if extreme.fields
    ]
    if "count" in operations:
        counted = reading.counted
        wanted.append(Computation(function="COUNT", fields=_counted(sentence, counted)))
        joined = counted and "distinct" in operations and sentence.word(counted.end) == "and"
        if counted and joined and (second := sentence.mention_at(counted.end + 1)):
            wanted.append(Computation(function="COUNT", fields=_counted(sentence, second)))
    additive = [name for name in measures if view[name].is_additive]
    labels = [
        f for m in (*reading.groups, *beside) for f in sentence.fields(m) if f.name not in measures
    ]
    repeats = any(f.grain or not f.column.unique or len(reading.tables) > 1 for f in labels)
    if (not wanted and not sentence.says("scatter|vs|versus|against")) or (
        not wanted and reading.groups
    ):
        if additive and (
            (repeats and (reading.groups or "sort" in operations)) or not (labels or reading.bounds)
        ):
            wanted = [Computation(function="SUM", fields=additive)]
        elif reading.groups and repeats and not beside:
            wanted = [Computation(function="AVG" if measures else "COUNT", fields=measures)]
    reading.computations = wanted
    if wanted:
        computed = {name for computation in wanted for name in computation.fields}
        listing = reading.groups or reading.subject or "sort" in operations or sentence.says("and")
        reading.shown = [
            m
            for m in reading.shown
            if listing
            and not computed & set(m.fields)
            and not (m.table and not reading.subject and "sort" not in operations)
        ]


def _counted(sentence: Sentence, counted: Mention | None) -> list[str]:
    """The fields whose different values are counted; none if it is rows."""
    reading, view = sentence.reading, sentence.view
    if not counted:
        return []
    tested = {name for value in reading.values for name in value.places}
    fields = [f for f in sentence.fields(counted) if f.name not in tested]
    if table := counted.table:
        used = [view[name].table.name for name in tested] + list(filter(None, [reading.having]))
        used += reading.tables if "distinct" in reading.operations else []
        keys = [f for f in view.of_table(table) if f.column.unique]
        if keys and not reading.lacking and any(view.is_below(other, table) for other in used):
            return [keys[0].name]  # a join would repeat its rows
        fields = [field for field in fields if field.is_key or "distinct" in reading.operations]
    return [field.name for field in fields if not field.column.unique or field.column.empty]


def _read_strays(sentence: Sentence) -> None:
    reading, linker = sentence.reading, sentence.linker
    for start, end in list(linker.stray()):
        start += sentence.words[max(0, start - 2) : start] in (["how", "many"], ["number", "of"])
        if any(english.singular(word) not in english.ROWS for word in sentence.words[start:end]):
            reading.unknown.append(linker.source(start, end))
            if names := [position for position in range(start, end) if linker.is_proper(position)]:
                text = linker.source(names[0], names[-1] + 1)
                reading.values.append(
                    Value(start=names[0], end=names[-1] + 1, text=text, places={})
                )
    unseen = [f for f in sentence.in_play() if f.kind == "text" and not f.table.complete]
    for value in [value for value in reading.values if not value.places]:
        joined = [v for v in reading.values if v.places and "or" in _between(sentence, v, value)]
        if joined:  # "Japan or Brazil" still has an answer if there is no Japan
            value.places = dict.fromkeys(joined[0].places, value.text)
            reading.unknown = [words for words in reading.unknown if words != value.text]
        elif unseen:  # it may be in the rows beyond the sample
            value.places = {field.name: value.text for field in unseen}
        else:
            reading.values.remove(value)
            reading.missing = reading.missing or f'a value "{value.text}"'
    reading.values.sort(key=lambda value: value.start)
    if reading.unknown and not (
        reading.mentions or reading.values or reading.operations or reading.extremes
    ):
        reading.missing = f'a column for "{reading.unknown[0]}"'


def _between(sentence: Sentence, one: Value, other: Value) -> list[str]:
    words = sentence.words[min(one.end, other.end) : max(one.start, other.start)]
    return words if len(words) <= 2 else []


def _read_ambiguity(sentence: Sentence) -> None:
    """ "Price", where there are a list price and a sale price."""
    for mention in sentence.reading.mentions:
        fields = sentence.fields(mention)
        alike = len({(field.table.name, field.kind) for field in fields}) == 1
        if len(fields) == 2 and alike and not mention.table:
            sentence.reading.ambiguous.append((fields[0].name, fields[1].name))


def _read_dates(sentence: Sentence) -> None:
    reading = sentence.reading
    if reading.periods:
        dated = date_field(reading, sentence.view)
        years = all(period.unit in ("year", "range") for period in reading.periods)
        if dated and (dated.kind == "date" or years):
            reading.dated = dated.name
        else:
            reading.missing = f'a column of dates, for "{reading.periods[0].phrase}"'
