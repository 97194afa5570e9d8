"""Checks a Vega-Lite specification against its schema, and against the rows that it is to show.

Vega-Lite itself draws something for nearly any input: it drops what it doesn't know, and lays
rows that share a place on top of each other.
"""

import functools
import json
import re
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from scoregraph.core.base.errors import ScoregraphError

Spec = dict[str, Any]
Row = dict[str, Any]

MAX_CATEGORIES, MAX_SERIES = 60, 20
DATE = re.compile(r"\d{4}(-\d\d(-\d\d([ T]\d\d:\d\d.*)?)?)?")
_MAX_CHARACTERS, _MAX_PIXELS = 20_000, 2000
_DATA_KEYS = {"data", "datasets", "url", "href", "lookup", "repeat", "projection", "usermeta"}
_CODE_KEYS = {"expr", "signal", "calculate", "params", "param"}
_TESTS = {"filter", "test", "and", "or", "not"}
_TRANSFORMS = ("fold", "filter", "regression", "loess")
_CONTAINERS = {
    "layer": "TopLevelLayerSpec",
    "hconcat": "TopLevelHConcatSpec",
    "vconcat": "TopLevelVConcatSpec",
    "concat": "TopLevelConcatSpec",
    "spec": "TopLevelFacetSpec",
}
_PANELS = ("row", "column", "facet")
_SERIES = ("color", "fill", "stroke", "strokeDash", "shape", "detail", "xOffset", "yOffset")


class ChartError(ScoregraphError):
    """A chart can't be drawn as it was specified."""


def check_form(spec: Spec) -> None:
    """Raises ChartError unless `spec` is valid Vega-Lite, with no data and no expressions."""
    from jsonschema import Draft7Validator

    if len(json.dumps(spec)) > _MAX_CHARACTERS:
        raise ChartError(f"The specification is over {_MAX_CHARACTERS:,} characters.")
    for key, value in entries(spec):
        if key in _DATA_KEYS or value == "image":
            raise ChartError(f'"{key}" is not allowed: a chart shows its result, and nothing else.')
        is_test = key in _TESTS and isinstance(value, str)
        if key in _CODE_KEYS or key.endswith("Expr") or is_test:
            raise ChartError(f'"{key}" takes an expression, and none may run. Compute it in SQL.')
        if key in ("width", "height") and isinstance(value, int | float) and value > _MAX_PIXELS:
            raise ChartError(f"The {key} is over {_MAX_PIXELS} pixels.")
    kind = next((name for key, name in _CONTAINERS.items() if key in spec), "TopLevelUnitSpec")
    validator = Draft7Validator({"$ref": f"#/definitions/{kind}", "definitions": _definitions()})
    if errors := list(validator.iter_errors({**spec, "data": {"values": []}})):
        error = max(_leaves(errors), key=lambda e: (len(e.absolute_path), e.validator != "type"))
        place = ".".join(map(str, error.absolute_path)) or "the top"
        raise ChartError(f"It is not valid Vega-Lite, at {place}: {error.message[:200]}.")


def check_rows(spec: Spec, rows: list[Row]) -> None:
    """Raises ChartError if the chart would show these rows wrongly, or can't be read."""
    for mark, encoding, own, is_whole in units(spec, rows):
        fields = {name: part for name, part in encoding.items() if "field" in part}
        for channel, part in fields.items():
            _check_channel(channel, part, own)
        if is_whole and not any("aggregate" in part for part in encoding.values()):
            _check_overlap(mark, fields, own)
        if mark == "arc" and (angle := fields.get("theta", {}).get("field")):
            sizes = [row[angle] for row in own if isinstance(row[angle], int | float)]
            if not any(sizes) or min(sizes) < 0:
                raise ChartError("A pie chart needs values above 0, and no negative one.")


def entries(node: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each key at any depth, with its value or, for a list, with each item."""
    if isinstance(node, list):
        for item in node:
            yield from entries(item, key)
        return
    yield key, node
    for name, value in node.items() if isinstance(node, dict) else ():
        yield from entries(value, name)


def units(
    spec: Spec, rows: list[Row], inherited: Spec | None = None, is_whole: bool = True
) -> Iterator[tuple[str, Spec, list[Row], bool]]:
    """Yields each mark with its encoding and rows, and whether every row is drawn as it is."""
    for transform in spec.get("transform", ()):
        if not any(name in transform for name in _TRANSFORMS):
            raise ChartError(f"Only {', '.join(_TRANSFORMS)} may transform. Compute it in SQL.")
        for name in transform.get("fold", ()):
            _require(name, rows)
        if "fold" in transform:
            key, value = transform.get("as", ("key", "value"))
            rows = [{**r, key: name, value: r[name]} for r in rows for name in transform["fold"]]
        is_whole &= "fold" in transform
    facet = spec.get("facet", {})
    given = {**({"facet": facet} if "field" in facet else facet), **spec.get("encoding", {})}
    encoding = dict(inherited or {})
    for name, part in given.items():
        if isinstance(part, dict):
            encoding[name] = {**encoding[name], **part} if name in encoding else part
    if mark := spec.get("mark"):
        yield mark if isinstance(mark, str) else mark["type"], encoding, rows, is_whole
    for key in _CONTAINERS:
        for inner in [spec[key]] if isinstance(spec.get(key), dict) else spec.get(key, ()):
            yield from units(inner, rows, encoding, is_whole)


def _require(name: str, rows: list[Row]) -> None:
    if name not in rows[0]:
        raise ChartError(f'The result has no column "{name}". It has: {", ".join(rows[0])}.')


def _check_channel(channel: str, part: Spec, rows: list[Row]) -> None:
    _require(name := part["field"], rows)
    if isinstance(order := part.get("sort"), dict) and "field" in order:
        _require(order["field"], rows)
    values = {row[name] for row in rows} - {None}
    is_counted = part.get("aggregate") in ("count", "distinct")
    if part.get("type") == "temporal" or "timeUnit" in part:
        if not all(DATE.fullmatch(str(value)) for value in values):
            raise ChartError(f'"{name}" does not hold dates. Make it ordinal.')
    elif part.get("type") == "quantitative" or part.get("bin") or "aggregate" in part:
        if not is_counted and not (values and all(isinstance(v, int | float) for v in values)):
            raise ChartError(f'"{name}" does not hold numbers.')
    elif channel in ("x", "y", *_SERIES, *_PANELS) and channel != "detail":
        most = MAX_CATEGORIES if channel in ("x", "y") else MAX_SERIES
        if len(values) > most:
            raise ChartError(f'"{name}" has {len(values)} values, and {channel} can show {most}.')


def _check_overlap(mark: str, fields: Spec, rows: list[Row]) -> None:
    """Refuses rows that nothing tells apart, which would look like one bar or one jagged line."""
    places = [
        part["field"]
        for channel, part in fields.items()
        if channel in ("x", "y", *_SERIES, *_PANELS)
        and (part.get("type") != "quantitative" or (channel == "x" and mark in ("line", "area")))
    ]
    is_placed = any(fields.get(axis, {}).get("field") in places for axis in "xy")
    if mark not in ("bar", "line", "area", "rect") or not is_placed:
        return
    if len({tuple(row[name] for name in places) for row in rows}) < len(rows):
        raise ChartError(
            f"Several rows have the same {' and '.join(dict.fromkeys(places))}, so they would be "
            "drawn as one. Tell them apart by colour, or add them up."
        )


def _leaves(errors: list[Any]) -> Iterator[Any]:
    for error in errors:
        yield from _leaves(error.context) if error.context else [error]


@functools.cache
def _definitions() -> Spec:
    """Altair ships the schema. Its own modules take long to import, and are not needed."""
    file = distribution("altair").locate_file("altair/vegalite/v6/schema/vega-lite-schema.json")
    return dict(json.loads(Path(str(file)).read_bytes())["definitions"])
