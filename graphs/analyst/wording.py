"""Words the answer. No model is involved, so every figure in it comes from the result."""

from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from scoregraph.graphs.analyst import describing
from scoregraph.graphs.analyst.evidence import Attempt
from scoregraph.graphs.analyst.query import checks
from scoregraph.graphs.analyst.query.expansion import resolve
from scoregraph.graphs.analyst.question.reading import Reading
from scoregraph.graphs.analyst.view import View
from scoregraph.tools.data.profile import Result

_NAMED_ROWS = 12
_TEXT = {
    "empty": ("No rows match", "没有符合条件的数据"),
    "more": ("and more, in the rows below", "其余见下表"),
    "period": ("from {} to {}", "{} 至 {}"),
    "since": ("from {} on", "{} 起"),
    "until": ("up to {}", "截至 {}"),
    "tie": ("Tied with it: {}.", "并列的还有：{}。"),
    "doubt": ("This may be wrong: {}.", "这个结果可能有误：{}。"),
    "lack": (
        "The data can't answer that: it lacks {}. Its columns are: {}.",
        "这份数据无法回答该问题：缺少 {}。现有的列：{}。",
    ),
    "other": ("Read the other way: {}", "另一种理解：{}"),
    "none": ("no value", "无"),
}
_REASONS = {
    "nothing in the data matches ": "数据中找不到",
    "the question can be read in two ways": "问题有两种理解",
    "the query may not fit the question, as ": "查询可能与问题不符：",
    "it makes no use of ": "查询没有用到",
    "it joins four tables or more, along links that were guessed": "查询连接了至少四张表",
}


def answer(draft: Attempt, query: exp.Query, reading: Reading, doubts: list[str]) -> str:
    assert draft.result
    zh = reading.language == "zh"
    body = _TEXT["empty"][zh] if checks.is_empty(draft.result) else _rows(draft.result, zh)
    if periods := ("、" if zh else " and ").join(_periods(reading, zh)):
        body = f"{periods}：{body}" if zh else f"{body} ({periods})"
    sentences = [body + ("。" if zh else ".")]
    if tied := _ties(draft):
        sentences.append(_TEXT["tie"][zh].format(", ".join(tied)))
    if doubts:
        reasons = "; ".join(doubt.rstrip(".") for doubt in doubts)
        for english, chinese in _REASONS.items() if zh else ():
            reasons = reasons.replace(english, chinese)
        sentences.append(_TEXT["doubt"][zh].format(reasons))
    return " ".join(sentences) + "\n" + describing.method(query, reading.language)


def other(draft: Attempt, query: exp.Query, reading: Reading) -> str:
    return "\n" + _TEXT["other"][reading.language == "zh"].format(answer(draft, query, reading, []))


def lack(what: str, language: str, view: View) -> str:
    labels = list(dict.fromkeys(field.label for field in view.fields.values()))
    columns = ", ".join(labels[:40]) + (", …" if len(labels) > 40 else "")
    if language == "zh":
        what = what.replace("a column of dates, for", "日期列：").replace(
            "a column of dates", "日期列"
        )
        what = what.replace("a column for", "对应的列").replace("a value", "取值")
    return _TEXT["lack"][language == "zh"].format(what, columns)


def caveats(
    draft: Attempt, query: exp.Query, reading: Reading, view: View
) -> tuple[list[str], list[str]]:
    """Reasons to doubt the answer, and notes on how the data that it used was read."""
    used = [found for column in query.find_all(exp.Column) if (found := resolve(column, view))]
    tables = [t for source in query.find_all(exp.Table) if (t := view.profile.table(source.name))]
    doubts = [f"the query may not fit the question, as {problem}" for problem in draft.problems]
    doubts += [column.doubt for _, column in used if column.doubt]
    notes = [note for table in tables for note in table.notes]
    notes += [note for _, column in used for note in column.notes]
    notes += [
        f"{column.label} is empty in {column.empty} of {table.rows} rows."
        for table, column in used
        if column.empty and column.kind != "text" and table.complete
    ]
    notes += [note for name in reading.fields if (note := view[name].note)]
    assert draft.result
    if draft.result.truncated:
        notes.append(
            f"Only the first {len(draft.result.rows):,} rows are kept. --out writes them all."
        )
    if reading.dated:
        dated = view[reading.dated]
        if checks.is_empty(draft.result) and dated.table.complete:
            notes.append(
                f"{dated.label} runs from {dated.column.low} to {dated.column.high}. "
                "To count from another day than today, pass --today."
            )
    return list(dict.fromkeys(doubts)), list(dict.fromkeys(notes))


def _rows(result: Result, zh: bool) -> str:
    names = [name.replace("_", " ") for name in result.columns]
    colon, separator = ("：", "；") if zh else (": ", "; " if len(names) > 1 else ", ")
    if len(result.rows) == 1:
        pairs = [f"{n}{colon}{_cell(c, n, zh)}" for n, c in zip(names, result.rows[0], strict=True)]
        text = separator.join(pairs[:_NAMED_ROWS])
    else:
        rows = [_row(row, names, zh) for row in result.rows[:_NAMED_ROWS]]
        heading = names[0] if len(names) == 1 else f"{names[0]} ({', '.join(names[1:4])})"
        more = [_TEXT["more"][zh]] * (len(result.rows) > _NAMED_ROWS)
        text = f"{heading}{colon}{separator.join(rows + more)}"
    return text[0].upper() + text[1:]


def _row(row: list[Any], names: list[str], zh: bool) -> str:
    first, *rest = (_cell(cell, name, zh) for cell, name in zip(row[:4], names, strict=False))
    return f"{first} ({', '.join(rest)})" if rest else first


def _cell(cell: Any, name: str, zh: bool) -> str:
    if cell is None:
        return _TEXT["none"][zh]
    if isinstance(cell, float):
        return f"{cell:,.2f}" if abs(cell) >= 1 else f"{cell:.4g}"
    if type(cell) is int and name.startswith(("total", "count", "average")) and "year" not in name:
        return f"{cell:,}"
    text = str(cell)
    return text if len(text) <= 200 else text[:199] + "…"


def _periods(reading: Reading, zh: bool) -> Iterator[str]:
    for period in reading.periods:
        form = "period" if period.first and period.last else "since" if period.first else "until"
        yield _TEXT[form][zh].format(*filter(None, (period.first, period.last)))


def _ties(draft: Attempt) -> list[str]:
    """Rows that the limit cut off, although they rank as high as the last one kept."""
    if not (draft.result and draft.result.rows and draft.ranking):
        return []
    kept = len(draft.result.rows)
    last = draft.ranking.rows[kept - 1]
    tied = [row for row in draft.ranking.rows[kept:] if row[-1] == last[-1] and row != last]
    return list(dict.fromkeys(str(row[0]) for row in tied))
