"""Picks a chart from the shape of a result, and draws an answer's chart."""

import re
from pathlib import Path
from typing import Any

from scoregraph import Context, blocking
from scoregraph.graphs.analyst.catalogue import open_catalogue
from scoregraph.graphs.analyst.present import wording
from scoregraph.graphs.analyst.present.state import FRACTION, AnswerState, ChartRequest, Evidence
from scoregraph.text import describe
from scoregraph.tools.data import charts
from scoregraph.tools.data.chart_checks import DATE, MAX_CATEGORIES, ChartError, Spec
from scoregraph.tools.data.charts import ChartKind
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import Result

_MAX_BARS, _MAX_SERIES = 20, 10
_TIME = re.compile(r"(1[5-9]|20)\d\d(-Q\d|-\d\d.*)?")
_DERIVED = re.compile("^change|so.far")
_NEEDS = {
    "scatter": "two columns of numbers",
    "heatmap": "two columns of groups, and one of figures",
    "stacked": "two columns of groups, or several of figures",
    "grouped": "two columns of groups, or several of figures",
    "histogram": "a column of numbers, with a row for each record",
    "pie": "one column of groups, and one of figures",
}


def chart(state: AnswerState, context: Context) -> dict[str, Any]:
    """Draws the answer's chart, or notes why it could not."""
    if not (request := state.chart_request):  # a run that an earlier format stored at this step
        return {}
    name = f"{context.file_name}.png"
    path, notes = Path(state.chart_path or context.settings.home / "charts" / name), state.notes
    try:
        rows: Result | None = request.rows or state.result(request.result)
        if isinstance(rows, Evidence) and rows.truncated:
            rows = open_catalogue(state).dataset.query(rows.sql)
        assert rows
        spec = charts.with_rows(request.spec, rows)
        if path.suffix.lower() == ".png" and not charts.has_fonts(spec):
            notes.append(
                "No font here has all of the chart's characters. An SVG uses its viewer's."
            )
            path = path if state.chart_path else path.with_suffix(".svg")
        charts.draw(spec, path)
    except (ChartError, QueryError) as error:
        return {"notes": [*notes, f"No chart was drawn. {error}"]}
    except OSError as error:
        return {"notes": [*notes, f"The chart could not be saved. {describe(error)}"]}
    if not state.chart_path:
        blocking(context.keep_file("chart", path))
    return {"chart": str(path), "notes": notes}


def by_shape(
    result: Evidence, title: str, kind: ChartKind | None, is_asked: bool
) -> tuple[ChartRequest | None, list[str]]:
    """Returns a chart of the result or, if one was asked for and none fits, a note on why not."""
    is_asked = is_asked or bool(kind)
    if not is_asked and not _is_grouped(result):
        return None, []  # a list of rows
    try:
        spec, rows = _Shape(result).chart(kind)
        spec["title"] = title + f" (first {len(rows)} of {len(result.rows)})" * (
            len(rows) < len(result.rows)
        )
        own = Result(columns=result.columns, rows=rows, truncated=result.truncated)
        charts.with_rows(spec, own)
    except ChartError as error:
        return None, [f"No chart was drawn. {error}"] * is_asked
    is_whole = rows is result.rows and bool(result.sql)
    return ChartRequest(spec=spec, result=result.number, rows=None if is_whole else own), []


def _is_grouped(result: Evidence) -> bool:
    """Whether each row stands for a group. One with no query of its own is a ranking."""
    return not result.sql or bool(re.search(r"(?i)\bgroup by\b", result.sql))


class _Shape:
    """A result's columns, as groups and figures."""

    def __init__(self, result: Evidence) -> None:
        self._result, columns = result, range(len(result.columns))
        self._numbers = [n for n in columns if wording.is_figure(result, n)]
        self._figures = [
            n for n in self._numbers if n or not _is_grouped(result) or len(columns) == 1
        ]
        self._groups = [n for n in columns if n not in self._figures]
        self._groups.sort(key=lambda n: not self._is_time(n))

    def chart(self, kind: ChartKind | None) -> tuple[Spec, list[list[Any]]]:
        result, groups, figures = self._result, self._groups, self._figures
        if len(result.rows) < 2 or not figures:
            raise ChartError("The result has no figures to compare.")
        kind = kind or self._kind()
        is_split = len(groups) > 1 or len(self._plotted()) > 1
        fits = {
            "scatter": len(self._numbers) > 1,
            "heatmap": len(groups) == 2,
            "stacked": bool(groups) and is_split,
            "grouped": bool(groups) and is_split,
            "histogram": not _is_grouped(result),
            "pie": len(groups) == 1 and len(self._plotted()) == 1,
        }
        if not fits.get(kind, 0 < len(groups) <= 2):
            needs = _NEEDS.get(kind, "one or two columns of groups")
            raise ChartError(f"That kind of chart needs {needs}.")
        if kind in ("scatter", "histogram", "heatmap", "pie"):
            return getattr(self, f"_{kind}")(), result.rows
        is_long = kind == "bar" and len(groups) == 1 and not self._is_time(groups[0])
        rows = result.rows[:_MAX_BARS] if is_long and len(result.rows) > _MAX_BARS else result.rows
        return self._series(kind), rows

    def _kind(self) -> ChartKind:
        if not self._groups:
            return "scatter" if len(self._numbers) > 1 else "histogram"
        sizes = list(map(self._count, self._groups))
        if (
            len(sizes) == 2
            and sizes[1 if self._is_time(self._groups[0]) else sizes[1] < sizes[0]] > _MAX_SERIES
        ):
            return "heatmap"
        return "line" if self._is_time(self._groups[0]) and sizes[0] > 2 else "bar"

    def _plotted(self) -> list[int]:
        """A change or a share follows the figures that it is computed from, and stands alone."""
        result = self._result
        derived = [
            n
            for n in self._figures
            if result.unit(n) == FRACTION or _DERIVED.search(result.columns[n])
        ]
        derived = [n for n in derived if sum(row[n] is not None for row in result.rows) > 1]
        return derived[-1:] or self._figures[: 1 if len(self._groups) > 1 else _MAX_SERIES]

    def _series(self, kind: ChartKind) -> Spec:
        plotted, names = self._plotted(), self._result.columns
        groups = self._axis_first()
        spec: Spec = {
            "mark": {"type": "line", "point": self._count(groups[0]) <= 40}
            if kind == "line"
            else "bar"
        }
        is_flat = kind == "bar" and not self._is_time(groups[0])
        along, across = ("y", "x") if is_flat else ("x", "y")
        encoding = {along: self._group(groups[0], kind == "line"), across: self._figure(plotted[0])}
        series = self._group(groups[1]) if len(groups) > 1 else None
        if len(plotted) > 1:
            spec["transform"] = [
                {"fold": [names[n] for n in plotted], "as": ["(series)", "(value)"]}
            ]
            series = {"field": "(series)", "type": "nominal", "title": None}
            encoding[across] |= {"field": "(value)", "title": None}
        sizes = [max(abs(row[n] or 0) for row in self._result.rows) for n in plotted]
        if series and kind in ("bar", "line") and max(sizes) > 8 * min(sizes):
            # On one scale, the smaller figure would look like zero.
            panel = {"width": 260, "height": 300} if is_flat else {"width": 600, "height": 150}
            encoding["column" if is_flat else "row"] = series
            spec |= {**panel, "resolve": {"scale": {across: "independent"}}}
        elif series:
            encoding["color"] = series
            is_beside = kind in ("bar", "grouped") and len(self._result.rows) > self._count(
                groups[0]
            ) * (len(groups) > 1)
            encoding |= {f"{along}Offset": {"field": series["field"]}} if is_beside else {}
        if is_flat and "height" not in spec:
            bars = min(len(self._result.rows), _MAX_BARS) * len(plotted)
            spec["height"] = min(max(24 * bars, 120), 900)
        return {**spec, "encoding": encoding}

    def _axis_first(self) -> list[int]:
        """The groups, with the axis's first. Many values can't be told apart by colour."""
        groups = self._groups
        if (
            len(groups) > 1
            and not self._is_time(groups[0])
            and self._count(groups[1]) > _MAX_SERIES
        ):
            groups = groups[::-1]
        return groups

    def _scatter(self) -> Spec:
        x, y = (self._figure(n) | {"scale": {"zero": False}} for n in self._numbers[-2:])
        few = [n for n in self._groups if n not in self._numbers and self._count(n) <= _MAX_SERIES]
        colour = {"color": self._group(few[0])} if few else {}
        return {"mark": {"type": "circle", "size": 45}, "encoding": {"x": x, "y": y, **colour}}

    def _histogram(self) -> Spec:
        count = {"aggregate": "count", "type": "quantitative", "title": "rows"}
        x = self._figure(self._figures[-1]) | {"bin": {"maxbins": 20}}
        return {"mark": "bar", "encoding": {"x": x, "y": count}}

    def _heatmap(self) -> Spec:
        x, y = map(self._group, self._groups)
        colour = {"field": self._result.columns[self._plotted()[0]], "type": "quantitative"}
        return {"mark": "rect", "encoding": {"x": x, "y": y, "color": colour}}

    def _pie(self) -> Spec:
        angle = {"field": self._result.columns[self._plotted()[0]], "type": "quantitative"}
        return {"mark": "arc", "encoding": {"theta": angle, "color": self._group(self._groups[0])}}

    def _figure(self, column: int) -> Spec:
        name = self._result.columns[column]
        percent = {"axis": {"format": "~%"}} if self._result.unit(column) == FRACTION else {}
        return {"field": name, "type": "quantitative", "title": name.replace("_", " "), **percent}

    def _group(self, column: int, is_line: bool = False) -> Spec:
        name, cells = self._result.columns[column], [row[column] for row in self._result.rows]
        is_dated = all(isinstance(cell, str) and DATE.fullmatch(cell) for cell in cells)
        if self._count(column) > (24 if is_line else MAX_CATEGORIES):
            if is_dated:
                return {"field": name, "type": "temporal"}
            if is_line and all(type(cell) in (int, float) for cell in cells):
                scale = {"scale": {"zero": False}, "axis": {"format": "~f"}}
                return {"field": name, "type": "quantitative", **scale}
        return {"field": name, "type": "nominal"}

    def _count(self, column: int) -> int:
        return len({row[column] for row in self._result.rows})

    def _is_time(self, column: int) -> bool:
        cells = (row[column] for row in self._result.rows)
        return all(_TIME.fullmatch(str(cell)) for cell in cells if cell is not None)
