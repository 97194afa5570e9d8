"""Writes a report's figures in one format, whoever worded them: 1,234, 1,234.50 and 12.3%."""

import itertools
import re
from collections.abc import Iterator

from scoregraph.graphs.analyst.catalogue import Catalogue
from scoregraph.graphs.analyst.present import numerals, wording
from scoregraph.graphs.analyst.present.state import FRACTION, Evidence
from scoregraph.graphs.report.state import Finding
from scoregraph.tools.data.lineage import origins
from scoregraph.tools.data.safety import parse_select

_MAX_OPERANDS = 40


def with_decimals(result: Evidence, catalogue: Catalogue) -> Evidence:
    """The result with floats throughout each column that has decimals, or whose source has."""
    profile, width = catalogue.view.profile, len(result.columns)
    traced = (
        origins(parse_select(result.sql, profile.dialect), profile, width) if result.sql else []
    )
    decimal = set()
    for at in (at for at in range(width) if wording.is_figure(result, at)):
        sources = traced[at].columns if traced else ()
        seen = (
            value
            for table, name in sources
            if (own := profile.table(table)) and (column := own.column(name))
            for value in catalogue.dataset.values.get((own.name, column.name), ())
        )
        if any(type(c) is float for c in itertools.chain((row[at] for row in result.rows), seen)):
            decimal.add(at)
    rows = [
        [float(c) if at in decimal and c is not None else c for at, c in enumerate(row)]
        for row in result.rows
    ]
    return result.model_copy(update={"rows": rows})


def rewrite(finding: Finding) -> None:
    """Writes each figure as its source's table does, if it is clear which value it stands for."""
    read = {numeral.start: numeral for numeral in numerals.read(finding.text)[0]}
    shift = 0
    for figure in sorted(finding.figures, key=lambda figure: figure.start):
        numeral, old = read.get(figure.start), figure.text
        figure.start += shift
        if not numeral or numeral.hedge or not (digits := re.search(r"\d(.*\d)?", old)):
            continue
        is_ordinal = finding.text[figure.start + len(old) :].startswith(("st", "nd", "rd", "th"))
        if not is_ordinal and (new := _written(numeral, finding.results)):
            figure.text = old[: digits.start()] + new + old[digits.end() :] * (numeral.scale == 1)
            before, after = finding.text[: figure.start], finding.text[figure.start + len(old) :]
            finding.text, shift = before + figure.text + after, shift + len(figure.text) - len(old)


def _written(numeral: numerals.Numeral, results: list[Evidence]) -> str | None:
    """A rounded figure gets its digits back only if it has too many to match by chance."""
    size, digit = next(iter(numeral.readings), (0, 1))
    cells = list(_values(results, numeral.is_percent))
    gaps = [
        x - y for x, y in itertools.combinations(cells[:_MAX_OPERANDS], 2) if type(x) is type(y)
    ]
    for values, margin in ((cells, 0), (gaps, 0), (cells, digit / 2 * (size >= 1000 * digit))):
        fitting = {
            wording.number(abs(value) / 100, FRACTION).removesuffix("%")
            if numeral.is_percent
            else wording.number(round(abs(value), 9))
            for value in values
            if abs(abs(value) - size) <= margin + 1e-9
        }
        if fitting:
            return fitting.pop() if len(fitting) == 1 else None
    return None


def _values(results: list[Evidence], in_percent: bool) -> Iterator[float]:
    for result in results:
        for at in range(len(result.columns)):
            unit = result.unit(at)
            if wording.is_figure(result, at) and in_percent == (unit in (FRACTION, "%")):
                cells = [row[at] for row in result.rows if row[at] is not None]
                cells += [] if in_percent else [sum(cells)]
                yield from (100.0 * cell if unit == FRACTION else cell for cell in cells)
