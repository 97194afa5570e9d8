"""Builds the answer's text. No model is involved, so every number in it comes from the result."""

from typing import Any

from sqlglot import exp

from scoregraph.graphs.analyst.catalogue.algebra import During, Field, Lookup, find
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.guided.attempts import Attempt
from scoregraph.graphs.analyst.guided.english.reader import ParsedQuestion
from scoregraph.graphs.analyst.guided.english.reading import Reading
from scoregraph.graphs.analyst.guided.plan.labels import FRACTION, title
from scoregraph.graphs.analyst.guided.query.checks import resolve_column
from scoregraph.tools.data.safety import parse_select

_MAX_LISTED = 12
_TEMPLATES = {
    "empty": ("No rows match", "没有符合条件的数据"),
    "more": ("and more, in the rows below", "其余见下表"),
    "period": ("from {} to {}", "{} 至 {}"),
    "since": ("from {} on", "{} 起"),
    "until": ("up to {}", "截至 {}"),
    "tie": ("Tied with it: {}.", "并列的还有：{}。"),
    "doubt": ("This may be wrong: {}.", "这个结果可能有误：{}。"),
    "lack": (
        "The data can't answer that: it lacks {}. The nearest columns are: {}.",
        "这份数据无法回答该问题：缺少 {}。最接近的列：{}。",
    ),
    "withheld": (
        "No query could be trusted to answer that: {}. Try it in other words, or in parts.",
        "没有得到可信的查询：{}。请换一种说法，或分开提问。",
    ),
    "other": ("Read the other way: {}", "另一种理解：{}"),
    "which": ('Which does "{}" mean?', "“{}”指的是哪一个？"),
    "none": ("no value", "无"),
}
_IN_CHINESE = {
    "nothing in the data matches ": "数据中找不到",
    "the question can be read in two ways": "问题有两种理解",
    "only the model's own query answers it": "只有模型自己写的查询给出了结果",
    "it makes no use of ": "查询没有用到",
    "a column of dates, for": "日期列：",
    "a column of dates": "日期列",
    "a column for": "对应的列",
    "a value": "取值",
}


def render(template: str, language: str, *parts: str) -> str:
    """Fills in the named template, in English or Chinese."""
    text = _TEMPLATES[template][language == "zh"].format(*parts)
    for english, chinese in _IN_CHINESE.items() if language == "zh" else ():
        text = text.replace(english, chinese)
    return text


def answer(draft: Attempt, reading: Reading, doubts: list[str], account: str = "") -> str:
    """Returns the answer: the rows in words, any ties and doubts, and how it was computed.

    If `account` is given, it replaces the rows in words.
    """
    language, zh = reading.language, reading.language == "zh"
    body = _describe_rows(draft, language) if draft.has_rows else render("empty", language)
    spans = [
        render(
            "period" if p.first and p.last else "since" if p.first else "until",
            language,
            *(str(d) for d in (p.first, p.last) if d),
        )
        for p in reading.periods
    ]
    if periods := ("、" if zh else " and ").join(spans):
        body = f"{periods}：{body}" if zh else f"{body} ({periods})"
    sentences = [account or body + ("。" if zh else ".")]
    if tied := _ties(draft):
        sentences.append(render("tie", language, ", ".join(tied)))
    if doubts:
        sentences.append(
            render("doubt", language, "; ".join(doubt.rstrip(".") for doubt in doubts))
        )
    return " ".join(sentences) + "\n" + draft.method


def caveats(draft: Attempt, parsed: ParsedQuestion, view: View) -> tuple[list[str], list[str]]:
    """Returns reasons to doubt the data that an answer used, and notes on how it was read."""
    assert draft.result and draft.sql
    query = parse_select(draft.sql, view.profile.dialect)
    used = [
        field for column in query.find_all(exp.Column) if (field := resolve_column(column, view))
    ]
    tables = [t for source in query.find_all(exp.Table) if (t := view.profile.table(source.name))]
    notes = [note for table in tables for note in table.notes]
    notes += [note for field in used for note in field.column.notes]
    notes += [
        f"{field.label} is empty in {field.column.empty} of {field.table.rows} rows."
        for field in used
        if field.column.empty and field.kind != "text" and field.table.complete
    ]
    for field in find(parsed.plan, Field, deep=True) if draft.by == "write_guided" else ():
        formula = None if isinstance(field.formula, Lookup) else field.formula
        if formula and any(find(formula, Field)):
            notes.append(f"{field.label} is taken as {title(formula)}.")
    if draft.result.truncated:
        notes.append(
            f"Only the first {len(draft.result.rows):,} rows are kept. --out writes them all."
        )
    for condition in find(parsed.plan.filters, During) if not draft.has_rows else ():
        column = condition.field.column
        if condition.field.table.complete:
            notes.append(
                f"{column.label} runs from {column.low} to {column.high}. "
                "To count from another day than today, pass --today."
            )
    doubts = [field.column.doubt for field in used if field.column.doubt]
    return list(dict.fromkeys(doubts)), list(dict.fromkeys(notes))


def format_cell(cell: Any, unit: str = "", is_label: bool = False) -> str:
    """Formats a number with separators and its unit. A label, such as a year or id, stays as is."""
    if type(cell) not in (int, float) or is_label:
        text = str(cell)
        return text if len(text) <= 200 else text[:199] + "…"
    if unit == FRACTION:
        return f"{cell:.1%}" if abs(cell) >= 0.01 or not cell else f"{100 * cell:.2g}%"
    number = (
        f"{cell:,}" if type(cell) is int else f"{cell:,.2f}" if abs(cell) >= 1 else f"{cell:.4g}"
    )
    return (
        unit + number if unit in ("$", "£", "¥") else f"{number}{' ' * (unit != '%')}{unit}".strip()
    )


def _describe_rows(draft: Attempt, language: str) -> str:
    assert draft.result
    names, rows = [name.replace("_", " ") for name in draft.result.columns], draft.result.rows
    shown = [name.lower() for name in names]
    if (
        draft.ranking
        and len(rows) == 1
        and rows[0][-1:] != draft.ranking.rows[0][-1:]
        and draft.ranked_by not in (*shown, "position")
    ):
        names, rows = [*names, draft.ranked_by], draft.ranking.rows[:1]
    units = [*draft.units, *[""] * len(names)]
    colon, separator = (
        ("：", "；") if language == "zh" else (": ", "; " if len(names) > 1 else ", ")
    )

    def cell(row: list[Any], index: int) -> str:
        words = set(names[index].lower().split())
        is_label = (
            type(row[index]) is int
            and bool({"id", "year", "code", "no", "zip"} & words)
            and not words & {"count", "number", "total"}
        )
        return (
            render("none", language)
            if row[index] is None
            else format_cell(
                row[index],
                units[index],
                is_label
                or (
                    row[index] in range(1000, 2200)
                    and not words & {"count", "number", "total", "average"}
                ),
            )
        )

    if len(rows) == 1:
        text = separator.join(
            f"{name}{colon}{cell(rows[0], n)}" for n, name in enumerate(names[:_MAX_LISTED])
        )
    else:
        # With many columns, the last is the one that was asked for.
        rest = [*range(1, len(names))] if len(names) <= 4 else [1, len(names) - 1]
        listed = [
            cell(row, 0) + f" ({', '.join(cell(row, n) for n in rest)})" * bool(rest)
            for row in rows[:_MAX_LISTED]
        ]
        heading = names[0] + f" ({', '.join(names[n] for n in rest)})" * bool(rest)
        more = [render("more", language)] * (len(rows) > _MAX_LISTED)
        text = f"{heading}{colon}{separator.join(listed + more)}"
    return text[:1].upper() + text[1:]


def _ties(draft: Attempt) -> list[str]:
    """Rows that the limit cut off, although they rank as high as the last one kept."""
    if not (draft.result and draft.result.rows and draft.ranking):
        return []
    kept = len(draft.result.rows)
    last = draft.ranking.rows[kept - 1]
    tied = [row for row in draft.ranking.rows[kept:] if row[-1] == last[-1] and row != last]
    return list(dict.fromkeys(str(row[0]) for row in tied))
