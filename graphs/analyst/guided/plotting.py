"""Chooses a chart from the shape of a result."""

import re
from typing import Any

from scoregraph.graphs.analyst.guided.attempts import Attempt
from scoregraph.graphs.analyst.guided.plan.labels import FRACTION
from scoregraph.tools.data.charts import MAX_BARS, MAX_SERIES, Chart, ChartKind

_KIND_PATTERNS: dict[ChartKind, str] = {
    "pie": r"\bpie (chart|graph)|as a pie\b|饼图",
    "scatter": r"\bscatter|散点图",
    "line": r"\bline (chart|graph|plot)|折线图",
    "bar": r"\bbar (chart|graph|plot)|柱状图|条形图",
}
_ANY_CHART = re.compile(r"(?i)\b(plot|chart|graph|draw)\b|图")
_TIME = re.compile(r"(1[5-9]|20)\d\d(-Q\d|-\d\d.*)?")


def requested_kind(question: str) -> ChartKind | None:
    """The kind of chart that the question asks for, if any."""
    return next(
        (k for k, words in _KIND_PATTERNS.items() if re.search(words, question, re.IGNORECASE)),
        None,
    )


def choose_chart(draft: Attempt, title: str, kind: ChartKind | None) -> Chart | None:
    """Returns a chart of the attempt's result, or None if there is nothing to compare.

    Raises ValueError if a chart of the given `kind` can't show the result.
    """
    assert draft.result and draft.sql
    names, rows, highlight = draft.result.columns, draft.result.rows, None
    units = [*draft.units, *[""] * (len(names) + 1)]
    if draft.ranking and kind != "scatter" and draft.ranked_by != "position":
        labels = [i for i in range(len(names)) if not _all_numbers([row[i] for row in rows])][
            :2
        ] or [0]
        names, units, highlight = (
            [names[labels[0]], draft.ranked_by],
            ["", units[len(names)]],
            len(rows),
        )
        rows = [[" ".join(str(row[i]) for i in labels), row[-1]] for row in draft.ranking.rows]
    elif (
        not kind and not re.search(r"(?i)\bgroup by\b", draft.sql) and not _ANY_CHART.search(title)
    ):
        return None  # a list of rows
    names = [name.replace("_", " ") for name in names]
    numeric = [i for i in range(len(names)) if _all_numbers([row[i] for row in rows])]
    if kind == "scatter" and len(numeric) > 1:
        names, rows = (
            [names[i] for i in numeric[-2:]],
            [[row[i] for i in numeric[-2:]] for row in rows],
        )
        numeric = [0, 1]
    figures = [index for index in numeric if index > 0]
    if len(rows) < 2 or not figures:
        return None
    # A change or share comes after the columns that it is computed from, so plot the last one.
    derived = [i for i in figures if units[i] == FRACTION or re.search("^change|so far", names[i])]
    figure = derived[-1] if derived else figures[len(figures) > 1 and _is_label(names[figures[0]])]
    is_time_series = not highlight and all(
        _TIME.fullmatch(str(r[0])) for r in rows if r[0] is not None
    )
    paired = 0 in numeric and "group by" not in draft.sql.lower() and not highlight
    kind = kind or ("line" if is_time_series else "scatter" if paired else "bar")
    if kind in ("line", "scatter"):
        rows = [row for row in rows if row[0] is not None]
    if kind == "line" and (is_time_series or 0 in numeric):
        rows = sorted(rows, key=lambda row: row[0])
    x, series = _series(names, rows, figure, 1 not in numeric or _is_label(names[1]))
    if kind == "bar" and len(x) > MAX_BARS:
        title += f" (first {MAX_BARS} of {len(x)})"
        x, series = x[:MAX_BARS], {name: values[:MAX_BARS] for name, values in series.items()}
    if kind in ("bar", "pie") or 0 not in numeric:
        x = ["(empty)" if x_value is None else str(x_value) for x_value in x]
    return Chart(
        kind=kind,
        title=title,
        x_label=names[0],
        y_label=names[figure],
        percent=units[figure] == FRACTION,
        x=x,
        series=series,
        highlight=highlight,
    )


def _series(
    names: list[str], rows: list[list[Any]], figure: int, two_labels: bool
) -> tuple[list[Any], dict[str, list[Any]]]:
    """Returns the x values and the series. A second label with few values gives a series each."""
    x_values = list(dict.fromkeys(row[0] for row in rows))
    if not two_labels or figure < 2:
        return [row[0] for row in rows], {names[figure]: [row[figure] for row in rows]}
    cells = {(row[0], row[1]): row[figure] for row in rows}
    parts = list(dict.fromkeys(row[1] for row in rows))
    if len(rows) == len(cells) > 0.7 * len(x_values) * len(parts) and len(parts) <= MAX_SERIES:
        return x_values, {
            str(part): [cells.get((x_value, part)) for x_value in x_values] for part in parts
        }
    return [f"{row[0]}, {row[1]}" for row in rows], {names[figure]: [row[figure] for row in rows]}


def _is_label(name: str) -> bool:
    return bool(re.search(r"(?i)(^| )(id|year|hour|code|no)$", name))


def _all_numbers(cells: list[Any]) -> bool:
    present = [cell for cell in cells if cell is not None]
    return bool(present) and all(type(cell) in (int, float) for cell in present)
