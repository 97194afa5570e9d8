"""Finds the tables that only sum up, or copy, other tables."""

import math
import re
from collections import defaultdict
from functools import cached_property

from scoregraph.tools.data.dates import MONTHS
from scoregraph.tools.data.figures import Figures, precision
from scoregraph.tools.data.grid import PIVOT_LABEL, Grid, is_word
from scoregraph.tools.data.profile import LeftOut, fold, identifiers
from scoregraph.tools.data.row_shapes import wording

PERIOD = re.compile(
    rf"(?<![a-z])({'|'.join(f'{m[:3]}({m[3:]})?' for m in MONTHS)}|sept|[qhw]\d+|(week|day) ?\d+"
    r"|(mon|tues|wednes|thurs|fri|satur|sun)day|januar|februar|marz|mai|ju[nl]i|oktober|dezember)"
    r"(?![a-z])|(19|20)\d\d|fy ?\d\d|\d+ ?月"
)
# Only a name can tell Actual beside Budget from North beside South.
_VERSION = re.compile(
    r"(?<![a-z])(actual|budget|plan|forecast|target|estimate|projected|variance|summary|overview"
    r"|pivot|old|copy|backup|draft|original|revised|ist|soll)(?:s|ed|ned)?(?![a-z])"
    r"|(实际|预算|计划|汇总)"
)
_MAX_SUMMARY_ROWS = 500


class Candidate:
    """A grid, with what is needed to compare it with others. A long one has no `rows` here."""

    def __init__(self, grid: Grid) -> None:
        self.grid, self.name = grid, fold(grid.name).replace("_", " ")
        self.rows = grid.rows if isinstance(grid.rows, list) else []
        self.file = grid.sheet.address[0] if grid.sheet else grid.source
        found = _VERSION.search(self.name)
        is_total = wording(self.name) == "total"
        self.version = (found[1] or found[2]) if found else self.name if is_total else ""
        names = enumerate(zip(identifiers(grid.labels), grid.labels, strict=True))
        self.header = frozenset(
            name
            for at, (name, label) in names
            if label or not self.rows or any(cells[at] for _, cells in self.rows)
        )

    @cached_property
    def figures(self) -> Figures:
        return Figures(self.grid.labels, self.rows, "," if self.grid.semicolons else ".")

    @cached_property
    def sums(self) -> dict[str, float]:
        names = identifiers(self.grid.labels)
        return {names[at]: sum(filter(None, v)) for at, v in self.figures.values.items()}

    @cached_property
    def keys(self) -> set[frozenset[str]]:
        """Each row's labels."""
        labels = self.figures.labels
        return {frozenset(fold(cells[at]) for at in labels if cells[at]) for _, cells in self.rows}

    @cached_property
    def labels(self) -> set[str]:
        return {label for key in self.keys for label in key}

    @property
    def is_pivot(self) -> bool:
        is_marked = bool(self.grid.sheet and self.grid.sheet.marks.is_pivot)
        return is_marked or any(map(PIVOT_LABEL.search, self.grid.labels))


def drop_summaries(groups: list[list[Candidate]]) -> None:
    """Removes each summary from its group of like tables, and notes that on what it sums up."""
    tables = [(table, group) for group in groups for table in group]
    tables.reverse()  # of two copies, the later one goes
    for table, own in sorted(tables, key=lambda pair: len(pair[0].rows)):
        sheet = table.grid.sheet
        if not sheet or sheet.kept or not table.rows:
            continue
        others = [[other for other in group if other is not table] for group in groups]
        details = [*filter(None, others), *([o] for group in others if group[1:] for o in group)]
        if not (detail := next((d for d in details if _is_derived(table, d)), None)):
            continue
        own.remove(table)
        grid, into = table.grid, detail[0].grid
        what, how = grid.source, "--sheet" if sheet.address[1:] else "--no-combine"
        if sheet is into.sheet:
            what, how = f"The table in row {grid.header_line} of {what}", "--no-combine"
        names = ", ".join(other.grid.name for other in detail[:12])
        into.notes.append(
            f"{what} only sums up or repeats {names}, and was left out. {how} reads it."
        )
        rows = f"{sheet.rows([table.rows[0][0]])}-{table.rows[-1][0]}"
        into.left_out.append(LeftOut(row=rows, text=grid.name, reason=f"a summary of {names}"))


def _is_derived(table: Candidate, detail: list[Candidate]) -> bool:
    """Whether the table says nothing that can't be computed from `detail`."""
    first, size = detail[0], sum(len(other.rows) for other in detail)
    is_alike = table.header == first.header
    if not all(other.rows for other in detail) or not (is_alike or table.file == first.file):
        return False
    is_period = bool(PERIOD.search(table.name)) and not detail[1:]
    if is_alike and len(table.rows) == size:
        return size > 1 and _is_copy(table, detail, is_period)
    if len(table.rows) >= min(size, _MAX_SUMMARY_ROWS) or not table.figures.values:
        return False
    is_new = _has_new_label(table, detail)
    if table.is_pivot and not is_new and not first.is_pivot:
        return True
    if not (total := _shared_total(table, detail, size, is_alike)):
        return False
    if not is_alike:
        return not is_new and len(table.figures.labels) <= len(first.figures.labels) + len(
            detail[1:2]
        )
    return _is_no_chance(table, detail, total, is_new, is_period)


def _is_no_chance(
    table: Candidate, detail: list[Candidate], total: float, is_new: bool, is_period: bool
) -> bool:
    """Whether a total that like tables share shows that one summarizes the others."""
    # Two months can have the same total by chance, and a budget can be met exactly.
    columns = (column for t in (table, *detail) for column in t.figures.values.values())
    digits = precision(total, (value for column in columns for value in column[:99] if value))
    is_telling = digits * len(table.sums) >= 2 or (len(detail) > 1 and not is_new)
    if table.version:
        return table.version not in ("actual", "budget", "plan", "forecast", "target")
    return is_telling and not is_period and not any(other.version for other in detail)


def _has_new_label(table: Candidate, detail: list[Candidate]) -> bool:
    return any(
        is_word(label)
        and not (wording(label) or PERIOD.search(label))
        and not any(label in other.labels or label == fold(other.grid.name) for other in detail)
        for label in table.labels
    )


def _is_copy(table: Candidate, detail: list[Candidate], is_period: bool) -> bool:
    is_copy = (
        table.file == detail[0].file and not is_period and table.version in ("", "copy", "backup")
    )
    rows = sorted(cells for other in detail for _, cells in other.rows) if is_copy else []
    return sorted(cells for _, cells in table.rows) == rows


def _shared_total(table: Candidate, detail: list[Candidate], size: int, is_alike: bool) -> float:
    """One of the table's totals if they are all totals of `detail` too, or else 0."""
    totals: dict[str, float] = defaultdict(float)
    for name, total in (pair for other in detail for pair in other.sums.items()):
        totals[name] += total

    def is_known(total: float) -> bool:
        return any(t and math.isclose(total, t, abs_tol=0.011) for t in (*totals.values(), size))

    own = list(table.sums.values())
    if all(map(is_known, own)):
        return own[0]
    # A cross table spreads one amount over its columns, and may have a last one for their total.
    return 0 if is_alike else next(filter(is_known, (sum(own), sum(own) / 2)), 0)
