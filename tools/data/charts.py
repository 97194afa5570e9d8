"""Draws a Vega-Lite specification with a result's rows. Nothing is fetched, and no code runs."""

import copy
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, Literal

from scoregraph.tools.data.chart_checks import ChartError, Row, Spec, check_rows, entries, units
from scoregraph.tools.data.profile import Result

ChartKind = Literal["bar", "stacked", "grouped", "line", "scatter", "pie", "histogram", "heatmap"]

_SECONDS = 60
_COLOURS = ["#2f6fb0", "#e08a2e", "#3a9a6e", "#c8504f", "#8468b3", "#8c6d55", "#d079b0", "#77838f"]
_COLOURS += ["#b5b52f", "#3bb4c4", "#9dc0e6", "#f3c591", "#9bd4b8", "#eaa9a8", "#c4b3e0", "#cdb8a7"]
_COLOURS += ["#efc3e0", "#c2c9d0", "#dede94", "#a5e0e8"]
_STYLE = {
    "font": "DejaVu Sans, Helvetica, Arial, sans-serif",
    "background": "white",
    "padding": 16,
    "mark": {"color": _COLOURS[0]},
    "range": {"category": _COLOURS},
    "view": {"stroke": None},
    "title": {"fontSize": 15, "anchor": "start", "offset": 14, "limit": 760},
    "axis": {"labelFontSize": 12, "titleFontSize": 12, "gridColor": "#e4e8ec", "labelLimit": 220},
    "legend": {"labelFontSize": 12, "titleFontSize": 12, "labelLimit": 220},
}
# The renderer has a process of its own, as a specification can make it hang or run out of memory.
_RENDER = """
import sys, vl_convert
spec, options = sys.stdin.read(), {"allowed_base_urls": []}
sys.stdout.buffer.write(
    vl_convert.vegalite_to_svg(spec, **options).encode() if sys.argv[1] == ".svg"
    else vl_convert.vegalite_to_png(spec, scale=1.5, **options)
)"""


def with_rows(spec: Spec, result: Result) -> Spec:
    """Returns the specification with its data and style. Raises ChartError if they don't fit."""
    if result.truncated:
        raise ChartError(f"The result has over {len(result.rows):,} rows. Group them in SQL.")
    if not result.rows or len(set(result.columns)) < len(result.columns):
        raise ChartError("The result has no rows, or has two columns of one name.")
    rows = [dict(zip(result.columns, map(_printable, row), strict=True)) for row in result.rows]
    spec = copy.deepcopy(spec)
    check_rows(spec, rows)
    is_layered = any(key == "layer" for key, _ in entries(spec))  # layers' titles would be joined
    for _, encoding, own, _ in units(spec, rows):
        for channel, part in encoding.items():
            if "field" in part and not (is_layered or {"aggregate", "bin"} & set(part)):
                part.setdefault("title", part["field"].replace("_", " "))
            _set_defaults(channel, part, own, rows)
    for _, part in entries(spec):
        if isinstance(part, dict) and re.search(r"[][.\\'\"]", name := part.get("field", "")):
            part["field"] = re.sub(r"[][.\\'\"]", r"\\\g<0>", name)  # or it would be a path
    size = _default_size(spec)
    own_style = spec.get("config", {})
    style = {k: v | own_style.get(k, {}) if isinstance(v, dict) else v for k, v in _STYLE.items()}
    return {**size, **spec, "config": own_style | style, "data": {"values": rows}}


def _default_size(spec: Spec) -> dict[str, int]:
    has_panels = any(key in ("facet", "row", "column") for key, _ in entries(spec))
    size = {"width": 640, "height": 360} if {"mark", "layer"} & set(spec) and not has_panels else {}
    size |= {"width": 360} if size and ("mark", "arc") in entries(spec) else {}
    return size


def draw(chart: Spec, path: Path) -> None:
    """Writes a PNG or an SVG, by the path's suffix. Raises ChartError or OSError."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", _RENDER, path.suffix.lower()],
            input=json.dumps(chart).encode(),
            capture_output=True,
            timeout=_SECONDS,
            env={**os.environ, "TZ": "UTC"},  # or a month's first day could fall in the one before
        )
    except subprocess.TimeoutExpired:
        raise ChartError(f"Drawing it took over {_SECONDS} seconds.") from None
    if done.returncode or not done.stdout:
        causes = re.findall(r"Error: (.*)", done.stderr.decode(errors="replace"))
        raise ChartError(f"Vega-Lite could not draw it. {''.join(causes[-1:])[:200]}".strip())
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(done.stdout)


def has_fonts(chart: Spec) -> bool:
    """Whether a PNG can show all the chart's text. An SVG uses its viewer's fonts."""
    text = json.dumps(chart, ensure_ascii=False)
    scripts = {ord(sign) >> 12: ord(sign) for sign in text if sign.isalpha() and ord(sign) > 0x52F}
    if not (scripts and (lister := shutil.which("fc-list"))):
        return not scripts or sys.platform == "darwin"
    searches = ([lister, f":charset={code:x}", "family"] for code in scripts.values())
    return all(subprocess.run(search, capture_output=True).stdout for search in searches)


def _set_defaults(channel: str, part: Spec, own: list[Row], rows: list[Row]) -> None:
    if "field" not in part:
        return
    name, is_dated = part["field"], part.get("type") == "temporal" or "timeUnit" in part
    if is_dated and name in rows[0]:
        for row in rows:  # a year as a number would be read as milliseconds
            row[name] = row[name] and str(row[name]).replace(" ", "T")
    elif part.get("type") != "quantitative" and not {"bin", "aggregate"} & set(part):
        values = [row[name] for row in own if row[name] is not None]
        if channel in ("x", "y") and not all(re.match(r"\d{4}", str(v)) for v in values):
            # The query's order, and not the alphabet's: Monday comes before Friday.
            part.setdefault(
                "sort", None if any(isinstance(v, str) for v in values) else "ascending"
            )
        if channel == "x" and isinstance(axis := part.setdefault("axis", {}), dict):
            width = len(set(values)) * max((len(str(value)) + 2 for value in values), default=0)
            axis.setdefault("labelAngle", 0 if width < 85 else -45)


def _printable(cell: Any) -> Any:
    return re.sub(r"[\x00-\x1f]", " ", cell) if isinstance(cell, str) else cell
