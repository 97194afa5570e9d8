"""Lays a chart out for a phone, so that its labels need not be shrunk."""

import copy
import textwrap

from scoregraph.tools.data.chart_checks import Spec, entries

_WIDTH, _PANEL_WIDTH, _MAX_HEIGHT, _TITLE_CHARACTERS = 320, 200, 240, 34
_STYLE: dict[str, Spec] = {
    "title": {"fontSize": 14, "limit": _WIDTH, "frame": "bounds"},
    "axis": {"labelLimit": 110, "labelFontSize": 11},
    "axisX": {"labelOverlap": "parity"},
    "legend": {"orient": "bottom", "columns": 2, "labelLimit": 110},
}


def narrowed(chart: Spec) -> Spec:
    """Returns a narrow copy of a chart that has its rows and style. Its panels are stacked."""
    chart = copy.deepcopy(chart)
    config, encoding = chart["config"], chart.get("encoding", {})
    config |= {part: config.get(part, {}) | own for part, own in _STYLE.items()} | {"padding": 8}
    if isinstance(chart.get("title"), str):
        chart["title"] = textwrap.wrap(chart["title"], _TITLE_CHARACTERS)
    if "column" in encoding and "row" not in encoding:
        encoding["row"] = encoding.pop("column")
    for key, part in entries(chart | {"data": None}):
        if key == "axis" and isinstance(part, dict) and "labelAngle" in part:
            # Upright labels take the least room. A few short ones can lean, and all be shown.
            is_few = part["labelAngle"] == 0
            part |= {"labelAngle": -45, "labelOverlap": False} if is_few else {"labelAngle": -90}
    if {"row", "facet"} & set(encoding):
        return chart | {"width": _PANEL_WIDTH}
    if not {"mark", "layer"} & set(chart):
        return chart
    if encoding.get("y", {}).get("type") not in ("nominal", "ordinal"):
        chart["height"] = _MAX_HEIGHT
    return chart | {"width": _WIDTH, "autosize": {"type": "fit-x", "contains": "padding"}}
