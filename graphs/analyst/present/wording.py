"""Puts a result into words with no model, so that every figure in them is one of its cells."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Any

from scoregraph.graphs.analyst.catalogue.periods import LENGTHS, Period, calendar_span
from scoregraph.graphs.analyst.present.state import FRACTION, Evidence

_MAX_LISTED, _MAX_COLUMNS = 6, 12
_LABEL_NAME = re.compile(r"(?i)(^|[ _])(id|year|code|no|zip|hour|number|key)$|^year\b")
# Each template in English and in Chinese.
_TEMPLATES = {
    "empty": ("no rows match", "没有符合条件的数据"),
    "is": ("the {} is {}", "{}为{}"),
    "for": ("for {}, {}", "{}的{}"),
    "each": ("{1} for {0}", "{0}为{1}"),
    "by": ("the {} is {}", "{}：{}"),
    "highest": ("{} has the highest {}, at {}", "{}的{}最高，为{}"),
    "lowest": ("{} has the lowest {}, at {}", "{}的{}最低，为{}"),
    "top": ("the {} is highest for {}", "{}最高的是{}"),
    "bottom": ("the {} is lowest for {}", "{}最低的是{}"),
    "range": (
        "the {} is highest for {}, at {}, and lowest for {}, at {}",
        "{}最高的是{}，为{}；最低的是{}，为{}",
    ),
    "rows": ("there are {} rows, starting with {}", "共{}行，前几行为{}"),
    "more": ("there are more than {} rows, starting with {}", "超过{}行，前几行为{}"),
    "list": ("they are {}", "分别是{}"),
    "rose": ("the {} rose by {}, from {} to {}", "{}增加了{}，从{}到{}"),
    "fell": ("the {} fell by {}, from {} to {}", "{}减少了{}，从{}到{}"),
    "flat": ("the {0} stayed the same, from {2} to {3}", "{0}没有变化，从{2}到{3}"),
    "in": ("in {}", "{}"),
    "on": ("on {}", "{}"),
    "from": ("from {} to {}", "{}至{}"),
    "over": ("over {}–{}", "{}至{}"),
    "week": ("in the week of {}", "{}当周"),
    "moves": ("compared with {1}, the {0} {2} {3}", "与{1}相比，{2}的{0}：{3}"),
    "up": ("rose by {} for {}", "{1}增加{0}"),
    "down": ("fell by {} for {}", "{1}减少{0}"),
    "since": ("since {}", "{}起"),
    "until": ("up to {}", "截至{}"),
    "none": ("(blank)", "（空）"),
    "yes": ("yes", "是"),
    "no": ("no", "否"),
    "tie": ("it is tied with {}", "并列的还有{}"),
    "doubt": ("this may be wrong: {}", "这个结果可能有误：{}"),
}


def say(template: str, language: str, *parts: str) -> str:
    return _TEMPLATES[template][language == "zh"].format(*parts)


def sentence(text: str, language: str = "en") -> str:
    return (
        text[:1].upper() + text[1:] + ("。" if language == "zh" else "." * (text[-1:] not in ".?"))
    )


def listed(parts: Sequence[str], language: str = "en") -> str:
    if language == "zh":
        return "、".join(parts)
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def number(value: float, unit: str = "") -> str:
    """Writes a number with separators and its unit."""
    if unit == FRACTION:
        return f"{value:.1%}" if abs(value) >= 0.01 or not value else f"{100 * value:.2g}%"
    needs_more = abs(value) < 1 and round(value, 2) != value
    digits = "," if type(value) is int else ".4g" if needs_more else ",.2f"
    if unit in ("$", "£", "¥"):
        return f"{'-' * (value < 0)}{unit}{abs(value):{digits}}"
    return f"{value:{digits}}{' ' * (unit != '%')}{unit}".strip()


def label(cell: Any, language: str = "en") -> str:
    """Writes a name, a date or a code."""
    if cell is None or isinstance(cell, bool):
        return say("none" if cell is None else "yes" if cell else "no", language)
    text = str(cell)
    if language == "en" and re.fullmatch(r"\d{4}-\d\d(-\d\d)?", text):
        with suppress(ValueError):
            day = date.fromisoformat(f"{text}-01"[:10])
            return f"{day.day} " * (len(text) > 7) + f"{day:%B} {day.year}"
    text = re.sub(r"^(\d{4})-(Q[1-4])$", r"\2 \1", text) if language == "en" else text
    return text if len(text) <= 200 else text[:199] + "…"


def during(period: Period, language: str = "en", is_short: bool = False) -> str:
    """Writes "in March 2026", or "from 1 to 9 March 2026", which `is_short` as "over 1–9 ..."."""
    first, last = (label(str(day), language) for day in (period.first, period.last))
    if not (period.first and period.last):
        return say("since", language, first) if period.first else say("until", language, last)
    for unit in LENGTHS:
        if calendar_span(unit, period.first)[0] == (period.first, period.last):
            name = label(period.model_copy(update={"unit": unit}).name, language)
            return say(
                {"day": "on", "week": "week"}.get(unit, "in"),
                language,
                first if unit == "week" else name,
            )
    if language == "en" and period.first.year == period.last.year:
        first = " ".join(first.split()[: 1 + (period.first.month != period.last.month)])
    return say("over" if is_short else "from", language, first, last)


def is_figure(result: Evidence, column: int) -> bool:
    """Whether a column holds figures, and not names, dates, years or codes."""
    cells = [row[column] for row in result.rows if row[column] is not None]
    if not cells or not all(type(cell) in (int, float) for cell in cells):
        return False
    name = result.columns[column]
    is_total = re.search(r"(?i)count|total|average|number[ _]of", name)
    return bool(is_total) or not (_LABEL_NAME.search(name) and all(type(c) is int for c in cells))


def changes(result: Evidence, name: str, when: Sequence[str], language: str) -> str | None:
    """Words rows that hold a figure in the two periods `when`, after any group's name."""
    start = 0 if is_figure(result, 0) and len(result.rows) == 1 else 1
    rows = [r for r in result.rows if all(type(c) in (int, float) for c in r[start : start + 2])]
    unit = result.unit(start)

    def size(row: list[Any]) -> str:
        before, gap = row[start], round(abs(row[start + 1] - row[start]), 9)
        if unit == FRACTION:
            return f"{100 * gap:.1f} percentage points"
        return number(gap, unit) + (f" ({number(gap / abs(before), FRACTION)})" if before else "")

    if rows and not start:
        before, after = rows[0][:2]
        ends = [
            f"{period}的{number(value, unit)}"
            if language == "zh"
            else f"{number(value, unit)} {period}"
            for value, period in zip((before, after), when, strict=True)
        ]
        direction = "rose" if after > before else "fell" if after < before else "flat"
        return say(direction, language, name, size(rows[0]), *ends)
    moved = sorted((r for r in rows if r[1] != r[2]), key=lambda row: -abs(row[2] - row[1]))[:4]
    parts = [
        say("up" if r[2] > r[1] else "down", language, size(r), label(r[0], language))
        for r in moved
    ]
    earlier = re.sub("^(in|on|over) ", "", when[0])
    return (
        say("moves", language, name, earlier, when[1], listed(parts, language)) if parts else None
    )


def describe(result: Evidence, language: str = "en", ranking: str | None = None) -> str:
    """Words the rows as a clause. A `ranking`, "top" or "bottom", is by the last figure."""
    if not result.has_rows:
        return say("empty", language)
    rows = _Rows(result, language)
    if len(result.rows) == 1:
        return rows.single(ranking)
    is_short = len(result.rows) <= _MAX_LISTED + 4 * bool(ranking) and not result.truncated
    return rows.whole(ranking) if is_short else rows.summary()


class _Rows:
    """Words a result's rows by its labels and its last figure."""

    def __init__(self, result: Evidence, language: str) -> None:
        self.result, self.language = result, language
        self.names = [name.replace("_", " ") for name in result.columns]
        self.columns = columns = range(len(self.names))[:_MAX_COLUMNS]
        figures = [column for column in columns if is_figure(result, column)]
        if len(result.rows) > 1 and len(figures) == len(columns) > 1:
            figures = figures[1:]  # the groups are numbers too
        self.figures, self.main = figures, figures[-1] if figures else 0
        self.labels = [column for column in columns if column not in figures]
        self.has_both = bool(figures and self.labels)

    def single(self, ranking: str | None) -> str:
        row, language = self.result.rows[0], self.language
        if ranking and self.has_both:
            kind = "highest" if ranking == "top" else "lowest"
            return say(
                kind, language, self._name(row), self.names[self.main], self._cell(row, self.main)
            )
        has_name = self.has_both and len(self.labels) <= 3
        shown = self.figures if has_name else self.columns
        clause = listed(
            [say("is", language, self.names[n], self._cell(row, n)) for n in shown], language
        )
        return say("for", language, self._name(row), clause) if has_name else clause

    def whole(self, ranking: str | None) -> str:
        rows, language = self.result.rows, self.language
        if not self.has_both:
            return say("list", language, self._listed(rows))
        if ranking:
            return say(ranking, language, self.names[self.main], self._listed(rows))
        parts = [say("each", language, self._name(r), self._cell(r, self.main)) for r in rows]
        return say("by", language, self.names[self.main], listed(parts, language))

    def summary(self) -> str:
        """The first rows or, if all are known and have a figure, the highest and the lowest."""
        result, rows, main = self.result, self.result.rows, self.main
        if result.truncated or not self.has_both:
            kind = "more" if result.truncated and result.row_count <= len(rows) else "rows"
            count = f"{result.row_count or len(rows):,}"
            return say(kind, self.language, count, self._listed(rows[:3]))
        filled = [row for row in rows if row[main] is not None]
        ends = [extreme(filled, key=lambda row: row[main]) for extreme in (max, min)]
        parts = [part for row in ends for part in (self._name(row), self._cell(row, main))]
        return say("range", self.language, self.names[main], *parts)

    def _listed(self, rows: list[list[Any]]) -> str:
        if self.has_both:
            parts = [f"{self._name(row)} ({self._cell(row, self.main)})" for row in rows]
        else:
            parts = [self._name(row) if self.labels else self._cell(row, 0) for row in rows]
        return listed(parts, self.language)

    def _cell(self, row: list[Any], column: int) -> str:
        if column in self.figures and row[column] is not None:
            return number(row[column], self.result.unit(column))
        return label(row[column], self.language)

    def _name(self, row: list[Any]) -> str:
        parts = [
            self._cell(row, n)
            if isinstance(row[n], str) and len(row[n]) > 2
            else f"{self.names[n]} {self._cell(row, n)}"
            for n in self.labels[:3]
        ]
        return parts[0] + f" ({', '.join(parts[1:])})" * bool(parts[1:])
