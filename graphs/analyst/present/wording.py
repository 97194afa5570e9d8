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
    digits = "," if type(value) is int else ",.2f" if abs(value) >= 1 else ".4g"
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
    names = [name.replace("_", " ") for name in result.columns]
    columns = range(len(names))[:_MAX_COLUMNS]
    figures = [column for column in columns if is_figure(result, column)]
    if figures and len(result.rows) > 1 and len(figures) == len(columns) > 1:
        figures = figures[1:]  # the groups are numbers too
    labels = [column for column in columns if column not in figures]

    def cell(row: list[Any], column: int) -> str:
        if column in figures and row[column] is not None:
            return number(row[column], result.unit(column))
        return label(row[column], language)

    def name_of(row: list[Any]) -> str:
        parts = [
            cell(row, n)
            if isinstance(row[n], str) and len(row[n]) > 2
            else f"{names[n]} {cell(row, n)}"
            for n in labels[:3]
        ]
        return parts[0] + f" ({', '.join(parts[1:])})" * bool(parts[1:])

    rows, main = result.rows, figures[-1] if figures else 0
    if ranking and figures and labels and len(rows) == 1:
        kind = "highest" if ranking == "top" else "lowest"
        return say(kind, language, name_of(rows[0]), names[main], cell(rows[0], main))
    if len(rows) == 1:
        has_name = bool(figures) and 0 < len(labels) <= 3
        parts = [
            say("is", language, names[n], cell(rows[0], n))
            for n in (figures if has_name else columns)
        ]
        clause = listed(parts, language)
        return say("for", language, name_of(rows[0]), clause) if has_name else clause
    count = f"{result.row_count or len(rows):,}"
    is_short = len(rows) <= _MAX_LISTED + 4 * bool(ranking) and not result.truncated
    if not (figures and labels):
        first = [
            name_of(row) if labels else cell(row, 0) for row in rows[: None if is_short else 3]
        ]
        if is_short:
            return say("list", language, listed(first, language))
        is_open = result.truncated and result.row_count <= len(rows)
        return say("more" if is_open else "rows", language, count, listed(first, language))
    if ranking and is_short:
        parts = [f"{name_of(row)} ({cell(row, main)})" for row in rows]
        return say(ranking, language, names[main], listed(parts, language))
    if is_short:
        parts = [say("each", language, name_of(row), cell(row, main)) for row in rows]
        return say("by", language, names[main], listed(parts, language))
    if result.truncated:
        parts = [f"{name_of(row)} ({cell(row, main)})" for row in rows[:3]]
        is_open = result.row_count <= len(rows)
        return say("more" if is_open else "rows", language, count, listed(parts, language))
    ends = [
        extreme((r for r in rows if r[main] is not None), key=lambda r: r[main])
        for extreme in (max, min)
    ]
    parts = [part for row in ends for part in (name_of(row), cell(row, main))]
    return say("range", language, names[main], *parts)
