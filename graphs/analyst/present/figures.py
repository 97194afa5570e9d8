"""Finds each figure of a text in the results, or says that it is not there.

A figure is supported if it is a cell, allowing for rounding and units, or the difference, share or
growth of two cells that the text points at. Among all pairs of cells, nearly any figure would be.
"""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any

from scoregraph.graphs.analyst.present import numerals
from scoregraph.graphs.analyst.present.numerals import Numeral
from scoregraph.graphs.analyst.present.state import FRACTION, QUERY, Evidence, Figure
from scoregraph.text import sentences
from scoregraph.tools.data.dates import MONTHS

_PERIOD = re.compile(r"(\d{4})-(Q[1-4]|\d\d)(?:-\d\d)?")
_CONVENTIONS = (95, 5, 0.1, 0.05, 0.01, 0.001, 0.0001, 0)  # a confidence level, and p's bounds
_SIZES = {1e3: r"thousand|000s?\b|_k$", 1e6: r"million|_mn?$", 1e9: r"billion|_bn?$"}
_MAX_OPERANDS = 40


@dataclass(frozen=True, eq=False)
class _Cell:
    """A number in a result. A fact or a column's total has no `row`, and a fact no `column`."""

    value: float
    result: Evidence
    name: str
    row: int | None = None
    column: int | None = None

    @property
    def is_summary(self) -> bool:
        return self.row is None or len(self.result.rows) <= 2


@dataclass
class Verdict:
    """`compares_partial` is whether a change was worked out from a period that is incomplete."""

    figures: list[Figure] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)
    compares_partial: bool = False


def check(text: str, results: Sequence[Evidence], given: Iterable[str] = ()) -> Verdict:
    """Checks each figure and date. Those in the `given` texts, as in the question, may be quoted.

    The latest results are tried first.
    """
    cells = [cell for result in reversed(results) for cell in _cells(result)]
    labels = [cell for result in results for cell in _texts(result)]
    known = "\n".join([*given, *labels])
    mentioned = _mentioned(known) | set(_CONVENTIONS * any(r.tool != QUERY for r in results))
    verdict, quoted, earlier_rows = Verdict(), list[_Cell](), set[tuple[int, int]]()
    found, days = numerals.read(_without_labels(text, labels))
    verdict.unsupported += [text[d.start : d.end] for d in days if not _is_known(d.days, known)]
    end = 0
    for sentence in sentences(text):
        start = text.index(sentence, end)
        end = start + len(sentence)
        own = [numeral for numeral in found if start <= numeral.start < end]
        named = _named_rows(text, start, end, results)
        matches = _matching_cells(own, cells, named)
        quoted += [cell for numeral in own for cell in matches[numeral][:4]]
        rows = {(name.result, name.row) for name in named}
        pointed_at = [c for c in cells if (c.result.number, c.row) in rows | earlier_rows]
        operands = [*reversed(quoted), *pointed_at][:_MAX_OPERANDS]
        operands += [cell for cell in cells if cell.is_summary][:_MAX_OPERANDS]
        earlier_rows = rows or earlier_rows
        for numeral in own:
            _check_figure(numeral, text, matches[numeral], pointed_at, operands, mentioned, verdict)
    return verdict


def _check_figure(
    numeral: Numeral,
    text: str,
    cells: list[_Cell],
    pointed_at: list[_Cell],
    operands: list[_Cell],
    mentioned: set[float],
    verdict: Verdict,
) -> None:
    """Adds the figure to the verdict: as a cell, as computed from cells, or as unsupported."""
    written = text[numeral.start : numeral.end]
    is_quoted = any(
        size / numeral.scale in mentioned or size in mentioned for size, _ in numeral.readings
    )
    if is_quoted and re.fullmatch(r"(19|20)\d\d", written):
        return
    best = min(cells, key=lambda c: c not in pointed_at, default=None)
    sources = [best] if best else [] if is_quoted else _derived(numeral, operands)
    if sources:
        queries = sorted({cell.result.number for cell in sources})
        verdict.figures.append(Figure(text=written, start=numeral.start, queries=queries))
        is_partial = any(cell.row in cell.result.partial_rows for cell in sources)
        verdict.compares_partial |= is_partial and (numeral.is_percent or not best)
    elif not is_quoted:
        verdict.unsupported.append(written)


def _is_number(cell: Any) -> bool:
    return type(cell) in (int, float)


def _cells(result: Evidence) -> Iterator[_Cell]:
    for column, name in enumerate(result.columns):
        numbers = [(n, row[column]) for n, row in enumerate(result.rows) if _is_number(row[column])]
        if column not in result.constants:
            yield from (_Cell(value, result, name, row, column) for row, value in numbers)
            if len(numbers) > 1 and not result.truncated and result.tool == QUERY:
                yield _Cell(sum(value for _, value in numbers), result, name, None, column)
    facts = {**result.facts, **({"rows": result.row_count} if result.row_count != 1 else {})}
    yield from (_Cell(value, result, name) for name, value in facts.items() if _is_number(value))


def _texts(result: Evidence) -> Iterator[str]:
    """Yields the words of a result, whose digits belong to a name, a date or a condition."""
    yield from (cell for row in result.rows for cell in row if isinstance(cell, str))
    yield from (name.replace("_", " ") for name in result.columns)
    yield from (result.method, *result.warnings)
    condition = r"(?i)(?:[<>=]|\b(?:between|and|limit|interval|in))[\s(]*-?[\d.]+|'[^']*'"
    yield from re.findall(condition, result.sql)


def _mentioned(known: str) -> set[float]:
    found = {size for numeral in numerals.read(known)[0] for size, _ in numeral.readings}
    years = [int(year) for year in re.findall(r"(?<!\d)(?:19|20)\d\d(?=-[\dQ])", known)]
    shares = {round(100 * size, 6) for size in found if size < 1}
    return found | shares | set(range(min(years, default=1), max(years, default=-1) + 1))


def _without_labels(text: str, labels: Iterable[str]) -> str:
    """Blanks names such as "Zone 5", whose digits are no figures."""
    names = {name for name in labels if re.search(r"\d", name) and re.search(r"[^\W\d]{2}", name)}
    for name in sorted((name for name in names if name in text), key=len, reverse=True):
        text = re.sub(rf"(?<![\w.,]){re.escape(name)}(?!\w|[.,]\d)", "\0" * len(name), text)
    return text


def _is_known(days: Iterable[str], known: str) -> bool:
    """Whether each day is known, is beside one (as a range's end), or is a known month's edge."""

    def spellings(text: str) -> Iterator[str]:
        yield text
        try:
            day = date.fromisoformat(text if text[0] != "-" else f"2024{text}")
        except ValueError:
            return
        cut, after = 4 * (text[0] == "-"), day + timedelta(days=1)
        yield from (str(day + timedelta(days=shift))[cut:] for shift in (-1, 1, -6))
        yield from [str(day)[cut:7]] * (1 in (day.day, after.day))

    known += " ".join(day for found in numerals.read(known)[1] for day in found.days)
    return all(any(spelling in known for spelling in spellings(day)) for day in days)


def _fits(numeral: Numeral, value: float) -> bool:
    """Whether the numeral is `value`, rounded or, with a word such as "about", rounded off."""
    value = abs(value)
    for size, digit in numeral.readings:
        if abs(value - size) <= digit / 2 + 1e-9 * size:
            return True
        step = digit
        while size and step < size and round(size / digit) % round(10 * step / digit) == 0:
            step *= 10
        is_round = numeral.hedge or (size >= 10_000 and size >= 10 * step)
        is_round = is_round or (size >= 1000 and abs(value - size) <= size / 200)
        below, above = {"over": (0, 1), "under": (1, 0)}.get(numeral.hedge or "", (0.5, 0.5))
        is_near = -below * step <= value - size <= above * step
        if is_round and is_near and abs(value - size) <= 0.1 * size:
            return True
    return False


def _is_cell(numeral: Numeral, cell: _Cell) -> bool:
    if numeral.is_negative and cell.value > 0:
        return False
    is_fraction = cell.column is not None and cell.result.unit(cell.column) == FRACTION
    factors = [1.0]
    if numeral.is_percent:
        is_count = type(cell.value) is int and not re.search(
            "pct|perc|%|rate|share|margin|growth|change|discount|point|score|pts", cell.name.lower()
        )
        factors = [100.0] * (
            is_fraction or (abs(cell.value) < 20 and (not is_count or cell.value in (0, 1)))
        )
        factors += [1.0] * (not is_fraction and not is_count)
    elif numeral.scale > 1:
        factors += [size for size, words in _SIZES.items() if re.search(words, cell.name.lower())]
    return any(_fits(numeral, cell.value * factor) for factor in factors)


def _derived(numeral: Numeral, operands: list[_Cell]) -> list[_Cell]:
    """Returns two cells whose difference, sum, share or growth the numeral is."""
    for one, other in itertools.permutations(dict.fromkeys(operands), 2):
        is_same = one.result is other.result
        is_alike = one.name == other.name or (is_same and one.row == other.row)
        if not (is_alike or (not is_same and (one.is_summary or other.is_summary))):
            continue
        gap, ratio = one.value - other.value, one.value / (other.value or math.nan)
        if numeral.is_percent:
            are_fractions = max(abs(one.value), abs(other.value)) <= 1
            are_rates = max(abs(one.value), abs(other.value)) <= 100 and float in map(
                type, (one.value, other.value)
            )
            values = [
                100 * ratio,
                100 * (ratio - 1),
                *[gap * (100 if are_fractions else 1)] * are_rates,
            ]
        else:
            values = [gap, ratio, *[one.value + other.value] * (one.name == other.name)]
        if any(_fits(numeral, value) for value in values):
            return [one, other]
    return []


@dataclass(frozen=True)
class _Name:
    """A place where a text names a row, by its label in `column`."""

    start: int
    end: int
    result: int
    row: int
    column: int


def _named_rows(text: str, start: int, end: int, results: Sequence[Evidence]) -> list[_Name]:
    sentence, found = text[start:end].lower(), list[_Name]()
    for result in results:
        for (row, cells), column in itertools.product(
            enumerate(result.rows), range(len(result.columns))
        ):
            cell = cells[column]
            is_label = isinstance(cell, str) or (type(cell) is int and not column)
            for word in _spellings(str(cell)) if is_label else ():
                if word and word in sentence:
                    places = re.finditer(rf"(?<![a-z\d]){re.escape(word)}(?![a-z\d])", sentence)
                    found += [
                        _Name(start + p.start(), start + p.end(), result.number, row, column)
                        for p in places
                    ]
    spans = {(name.start, name.end) for name in found}
    inner = {a for a, b in itertools.permutations(spans, 2) if b[0] <= a[0] and a[1] <= b[1]}
    return [name for name in found if (name.start, name.end) not in inner]


def _spellings(label: str) -> list[str]:
    if not (period := _PERIOD.fullmatch(label)):
        return [label.lower()]
    if period[2][0] == "Q" or not 0 < int(period[2]) < 13:
        return [label.lower(), period[2].lower()]
    month = MONTHS[int(period[2]) - 1]
    return [label, month, month[:3], f"{int(period[2])}月"]


def _matching_cells(
    own: list[Numeral], cells: list[_Cell], named: list[_Name]
) -> dict[Numeral, list[_Cell]]:
    """The cells that each figure of one sentence may be."""
    # In "5.5 points lower (3.7 to 7.4)", the unit is said once.
    has_percent = any(numeral.is_percent for numeral in own)
    matches = {
        n: [cell for cell in cells if _is_cell(n, cell)]
        or [
            c
            for c in cells
            if has_percent and c.result.tool != QUERY and _is_cell(replace(n, is_percent=True), c)
        ]
        for n in own
    }
    return {n: [c for c in matches[n] if not _is_misplaced(n, c, named, matches)] for n in own}


def _is_misplaced(
    numeral: Numeral, cell: _Cell, named: list[_Name], matches: dict[Numeral, list[_Cell]]
) -> bool:
    """Whether the sentence says the cell of another row than its own, as in "North had 800"."""
    result = cell.result
    if cell.row is None or result.tool != QUERY:
        return False
    names = [name for name in named if name.result == result.number]
    for column in {name.column for name in names}:
        own = result.rows[cell.row][column]
        if not isinstance(own, str) or _PERIOD.fullmatch(own) or column in result.constants:
            continue  # an earlier period is often left unnamed: "March had 100, down from 120"
        if _is_subtotal(result, cell.row, column):
            continue
        labels = [(n.start, result.rows[n.row][column]) for n in names if n.column == column]
        beside = _labels_beside(numeral, labels, matches)
        with_figures = _with_figures(beside, result, column, matches)
        is_named_apart = any(label == own for _, label in labels)
        if own not in beside and (is_named_apart or not beside & with_figures):
            return True
    return False


def _is_subtotal(result: Evidence, row: int, column: int) -> bool:
    """Whether the query made up the row's label, such as 'All', for a sum of the rows beside it."""
    own = result.rows[row]
    if f"'{own[column]}'" not in result.sql:
        return False
    labels = [at for at, cell in enumerate(own) if isinstance(cell, str) and at != column]
    parts = [r for r in result.rows if r is not own and all(r[at] == own[at] for at in labels)]
    return len(parts) > 1 and any(
        cell and math.isclose(cell, sum(r[at] for r in parts if _is_number(r[at])), rel_tol=1e-4)
        for at, cell in enumerate(own)
        if _is_number(cell)
    )


def _with_figures(
    labels: set[Any], result: Evidence, column: int, matches: dict[Numeral, list[_Cell]]
) -> set[Any]:
    """The labels of the rows that the sentence's figures come from."""
    return {
        c.result.rows[c.row][column] if c.result is result else label
        for found in matches.values()
        for c in found
        for label in labels
        if c.row is not None and (c.result is result or label in c.result.rows[c.row])
    }


def _labels_beside(
    numeral: Numeral, labels: list[tuple[int, Any]], numerals: Iterable[Numeral]
) -> set[Any]:
    """The labels directly before and after the run of figures that `numeral` is in."""
    places = sorted([*labels, *((n.start, None) for n in numerals)], key=lambda place: place[0])
    runs = [list(run) for _, run in itertools.groupby(places, key=lambda p: p[1] is None)]
    at = next(n for n, run in enumerate(runs) if (numeral.start, None) in run)
    return {label for run in runs[max(at - 1, 0) : at + 2] for _, label in run} - {None}
