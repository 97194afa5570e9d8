"""Decides which sheets and files are parts of one table, and which are tables of their own."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from scoregraph.tools.data.dates import date_format
from scoregraph.tools.data.grid import Grid, Line
from scoregraph.tools.data.profile import Alternative, Column, Doubt, fold, identifiers
from scoregraph.tools.data.summaries import PERIOD, Candidate, drop_summaries

PART, COMBINED = "part", "combined"

_MAX_COMPARED_GRIDS = 60
_SUBJECT = re.compile(
    r"(?<![a-z])(income|revenue|sale|expense|cost|purchase|refund|return|payment|receipt|asset"
    r"|liabilitie|import|export|deposit|withdrawal)s?(?![a-z])"
)


def combine(grids: list[Grid], forced: bool | None) -> Iterator[Grid]:
    """Yields the tables that the grids make. `forced` says whether like ones are always parts."""
    if len(grids) < 2:
        yield from grids
        return
    # What happened is the likeliest subject of a question that names no version.
    tables = sorted(
        map(Candidate, grids), key=lambda t: t.version not in ("", "actual", "ist", "实际")
    )
    groups = _by_columns(tables)
    if forced is None and len(tables) <= _MAX_COMPARED_GRIDS:
        drop_summaries(groups)
        tables = [table for group in groups for table in group]
    for alike in filter(None, groups):
        subjects = [found[1] if (found := _SUBJECT.search(t.name)) else "" for t in alike]
        for table, subject in zip(alike, subjects, strict=True) if len({*subjects, ""}) > 2 else ():
            table.version = table.version or subject
        versions = defaultdict(list)
        for index, table in enumerate(alike):
            versions[table.version if forced is None else "" if forced else str(index)].append(
                table
            )
        for version, parts in versions.items():
            grid = parts[0].grid if len(parts) == 1 else concatenate([p.grid for p in parts])
            if forced is None and len(versions) > 1:
                grid.name = version if version and parts[1:] else grid.name
                grid.doubts.append(_version_doubt(parts, alike, version or grid.name))
            if forced is None and parts[1:] and _have_same_rows(parts):
                grid.doubts.append(_parts_doubt(parts))
            if others := [t for t in tables if t not in alike and _is_rival(parts[0], t)]:
                grid.doubts.append(_rival_doubt(grid, others))
            yield grid


def _by_columns(tables: list[Candidate]) -> list[list[Candidate]]:
    """Groups the tables that have the same columns. One column in ten may be missing."""
    groups = defaultdict(list)
    headers = {table.header for table in tables}
    for table in tables:
        own = table.header
        wider = (header for header in headers if own <= header and len(own) >= 0.9 * len(header))
        groups[max(wider, key=lambda h: (len(h), sorted(h)))].append(table)
    # An export gains or loses a column over time, and its files' names still show the series.
    series: dict[str, frozenset[str]] = {}
    for header in sorted(groups, key=len, reverse=True):
        names = {" ".join(_own_words(t.name)) for t in groups[header] if _is_dated(t.name)}
        known = (series[name] for name in sorted(names & series.keys()))
        if main := next((h for h in known if 2 * len(h & header) > len(h)), None):
            groups[main] = sorted([*groups[main], *groups.pop(header)], key=tables.index)
        series = dict.fromkeys(names, main or header) | series
    return list(groups.values())


def _is_dated(name: str) -> bool:
    return bool(PERIOD.search(name))


def _own_words(name: str) -> list[str]:
    """The words of a name, without its period and its numbers."""
    return re.findall(r"[^\W\d_]{2,}", PERIOD.sub(" ", fold(name)))


def _shared_words(names: list[str]) -> str:
    first, *rest = map(_own_words, names)
    return " ".join(word for word in first if all(word in words for words in rest))


def shared_name(names: list[str], source: str) -> str:
    """The name of a table of these files: the words that they share, or else their folder's."""
    folders = [part for part in Path(source).parts if not re.search(r"[*?[]", part)]
    own = _shared_words([name.partition(".")[0] for name in names])
    return own or " ".join(_own_words(folders[-1])) or COMBINED


def _have_same_rows(parts: list[Candidate]) -> bool:
    """Whether parts that are not named for periods are about the same things."""
    names = [part.name for part in parts]
    if all(PERIOD.search(name) or date_format(name, "dmy") for name in names):
        periods = [
            [found[0] for found in PERIOD.finditer(name)] + re.findall(r"\d+", name)
            for name in names
        ]
        if len(set(map(tuple, periods))) == len(parts):
            return False
    seen: set[frozenset[str]] = set()
    for part in (part for part in parts if part.rows and part.figures.labels):
        if 2 * len(part.keys & seen) >= len(part.keys):
            return True
        seen |= part.keys
    return False


def _only(table: Candidate, among: list[Candidate]) -> Iterator[Alternative]:
    sheet = table.grid.sheet
    is_alone = sum(other.grid.sheet is sheet for other in among) == 1
    if sheet and sheet.address[1:] and is_alone and all(o.file == table.file for o in among):
        yield Alternative(meaning=f"read only {sheet.name}", options={"sheet": sheet.name})


def _version_doubt(parts: list[Candidate], alike: list[Candidate], word: str) -> Doubt:
    others = [table for table in alike if table not in parts]
    own = [*_only(parts[0], alike)] if len(parts) == 1 else []
    ways = [
        *(own or [Alternative(meaning="keep them apart", options={"combine": False})]),
        *(way for table in others[:3] for way in _only(table, alike)),
        Alternative(meaning="add them together", options={"combine": True}),
    ]
    names = [", ".join(table.grid.name for table in tables[:12]) for tables in (parts, others)]
    text = f"This is from {names[0]} alone, and not {names[1]}, which has the same columns."
    return Doubt(text=text, alternatives=ways, unless=[word])


def _is_rival(table: Candidate, other: Candidate) -> bool:
    """Whether a question about `table` may be meant for `other`, which has other columns."""
    if table.grid.sheet and table.grid.sheet is other.grid.sheet:
        return True
    return table.file == other.file and bool(table.version and table.header & other.header)


def _rival_doubt(grid: Grid, others: list[Candidate]) -> Doubt:
    shared = {name for other in others for name in other.header}
    own = [name for name in identifiers(grid.labels) if name not in shared]
    names = ", ".join(other.grid.name for other in others[:12])
    text = f"{grid.source} has several tables. This is from {grid.name}, and not from {names}."
    return Doubt(text=text, unless=[grid.name, *own])


def _parts_doubt(parts: list[Candidate]) -> Doubt:
    own = [way for table in parts[:4] for way in _only(table, parts)]
    ways = [
        Alternative(meaning="add them together", options={"combine": True}),
        *(own or [Alternative(meaning="keep them apart", options={"combine": False})]),
    ]
    text = (
        f"{', '.join(table.grid.name for table in parts[:12])} were added together, but have the "
        "same rows, so they may be versions of one table."
    )
    return Doubt(text=text, alternatives=ways, unless=[PART])


def concatenate(parts: list[Grid]) -> Grid:
    """One table of all the parts' rows, with a last column or two for where each is from."""
    labels: dict[str, str] = {}
    named = [(part, _named(part)) for part in parts]
    for own in sorted((own for _, own in named), key=len, reverse=True):
        labels |= {name: label for name, label in own.items() if name not in labels}
    listed = list(dict.fromkeys(part.source for part in parts))
    sources = ", ".join(listed[:12]) + f" and {len(listed) - 12:,} more" * bool(listed[12:])
    has_sheets = any(part.name != part.file for part in parts)
    has_both = has_sheets and len({part.file for part in parts}) > 1
    grid = Grid(COMBINED, sources, [*labels.values(), PART, *["file"] * has_both], [], parts=parts)
    grid.semicolons = any(part.semicolons for part in parts)
    grid.part_names = part_names([part.name for part in parts], has_sheets)
    grid.notes.append(f"These were read as one table, as they have like columns: {sources}.")
    grid.units = dict(parts[0].units)
    for name, label in labels.items():
        if len(units := {part.units[label] for part in parts if label in part.units}) > 1:
            text = f"{label} has different units in {sources}: {', '.join(sorted(units))}."
            grid.doubts.append(Doubt(text=text, column=name))
        if label and (without := [part.source for part, own in named if name not in own]):
            text = f"{label} is missing from {', '.join(without[:5])}, and counts as empty there."
            grid.doubts.append(Doubt(text=text, column=name))

    def rows() -> Iterator[Line]:
        end = 0
        for part in parts:
            own = {name: index for index, name in enumerate(_named(part))}
            start, origin = end, [part.name, *[part.file] * has_both]
            for number, cells in part.rows:
                end += 1
                yield number, [*(cells[own[n]] if n in own else "" for n in labels), *origin]
            part.places = range(start, end)
            grid.notes += part.notes
            grid.doubts += part.doubts
            grid.left_out += part.left_out

    grid.rows = rows()
    return grid


def part_names(names: list[str], are_sheets: bool) -> list[str]:
    """What people may call the parts, the likeliest first: "shop" for Shop A and Shop B."""
    are_periods = any(_is_dated(fold(name)) for name in names)
    shared = "" if are_periods else _shared_words(names)
    return [*[shared] * bool(shared), "sheet" if are_sheets else "file", PART]


def name_parts(columns: list[Column], names: list[str]) -> None:
    """Gives the last of the columns those of the names that no other has."""
    taken = {word for column in columns[:-1] for word in column.name.split("_")}
    free = [name for name in names if name not in taken] or ["source"]
    columns[-1].label, *columns[-1].other_names = free


def _named(grid: Grid) -> dict[str, str]:
    return dict(zip(identifiers(grid.labels), grid.labels, strict=True))
