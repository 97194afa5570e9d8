"""Chooses a chart from the shape of a result."""

import re
from typing import Any

from sqlglot import exp

from scoregraph.graphs.analyst import describing
from scoregraph.graphs.analyst.evidence import Attempt
from scoregraph.tools.data.charts import MOST_BARS, MOST_SERIES, Chart, ChartKind

_ASKED: dict[ChartKind, str] = {
    "pie": r"\bpie (chart|graph)|as a pie\b|饼图",
    "scatter": r"\bscatter|散点图",
    "line": r"\bline (chart|graph|plot)|折线图",
    "bar": r"\bbar (chart|graph|plot)|柱状图|条形图",
}
_TIME = re.compile(r"(1[5-9]|20)\d\d(-Q\d|-\d\d.*)?")


def asked_kind(question: str) -> ChartKind | None:
    return next(
        (k for k, words in _ASKED.items() if re.search(words, question, re.IGNORECASE)), None
    )


def plan(draft: Attempt, query: exp.Query, title: str, kind: ChartKind | None) -> Chart | None:
    """None if there is nothing to compare. A `kind` that can't show the result is a ValueError."""
    assert draft.result
    names, rows, highlight = draft.result.columns, draft.result.rows, None
    if draft.ranking and kind != "scatter":
        key = describing.phrase(query.args["order"].expressions[0].this, query, "en")
        names, highlight = [names[0], key.removeprefix("the ")], len(rows)
        rows = [[row[0], row[-1]] for row in draft.ranking.rows]
    names = [name.replace("_", " ") for name in names]
    numeric = [i for i in range(len(names)) if _numbers([row[i] for row in rows])]
    if kind == "scatter" and len(numeric) > 1:
        names, rows = (
            [names[i] for i in numeric[-2:]],
            [[row[i] for i in numeric[-2:]] for row in rows],
        )
        numeric = [0, 1]
    figures = [index for index in numeric if index > 0]
    if len(rows) < 2 or not figures:
        return None
    timed = not highlight and all(
        _TIME.fullmatch(str(row[0])) for row in rows if row[0] is not None
    )
    paired = 0 in numeric and not query.args.get("group") and not highlight
    kind = kind or ("line" if timed else "scatter" if paired else "bar")
    if kind in ("line", "scatter"):
        rows = [row for row in rows if row[0] is not None]
    if kind == "line" and (timed or 0 in numeric):
        rows = sorted(rows, key=lambda row: row[0])
    x, series = _series(names, rows, figures, kind)
    if kind == "bar" and len(x) > MOST_BARS:
        title += f" (first {MOST_BARS} of {len(x)})"
        x, series = x[:MOST_BARS], {name: values[:MOST_BARS] for name, values in series.items()}
    if kind in ("bar", "pie") or 0 not in numeric:
        x = ["(empty)" if place is None else str(place) for place in x]
    y_label = names[figures[0]]
    return Chart(
        kind=kind,
        title=title,
        x_label=names[0],
        y_label=y_label,
        x=x,
        series=series,
        highlight=highlight,
    )


def _series(
    names: list[str], rows: list[list[Any]], figures: list[int], kind: ChartKind
) -> tuple[list[Any], dict[str, list[Any]]]:
    """Two labels and a figure make a series for each of the second label's values."""
    places = list(dict.fromkeys(row[0] for row in rows))
    cells = {(row[0], row[1]): row[-1] for row in rows}
    parts = list(dict.fromkeys(row[1] for row in rows))
    if figures == [2] and len(places) < len(rows) == len(cells) and len(parts) <= MOST_SERIES:
        return places, {str(part): [cells.get((place, part)) for place in places] for part in parts}
    return [row[0] for row in rows], {names[figures[0]]: [row[figures[0]] for row in rows]}


def _numbers(cells: list[Any]) -> bool:
    present = [cell for cell in cells if cell is not None]
    return bool(present) and all(type(cell) in (int, float) for cell in present)
