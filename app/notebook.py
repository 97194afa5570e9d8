"""An analyst's run as a DataFrame, and as HTML for a notebook."""

import base64
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

from scoregraph.app.sources import reopen
from scoregraph.core.base.errors import InputError
from scoregraph.core.db.runs import Run
from scoregraph.graphs.analyst.present import wording
from scoregraph.graphs.analyst.present.state import Evidence
from scoregraph.tools.data.engine import collect_result
from scoregraph.tools.data.profile import Result

_SHOWN_ROWS = 20
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_TABLE_KEYS = ("columns", "rows", "units")
_STYLE = "white-space: pre-wrap; max-width: 50em"


def to_pandas(run: Run) -> Any:
    try:
        import pandas
    except ImportError:
        raise InputError("to_pandas() needs pandas. Install it, or use output['rows'].") from None

    def collect(columns: list[str], rows: Iterable[Sequence[Any]]) -> Result:
        return collect_result(columns, rows, is_limited=False)

    output = run.output if isinstance(run.output, dict) else {}
    if run.status != "succeeded" or not {"columns", "rows"} <= output.keys():
        why = run.error or f"It is {run.status}, and its output has no columns and rows."
        raise InputError(f"Run {run.run_id} has no table. {why}")
    is_cut = run.agent == "analyst" and output["truncated"]
    result = reopen(run).read(output["sql"], collect) if is_cut else Result.model_validate(output)
    types = dict(enumerate(result.types))
    columns = {
        place: _column([row[place] for row in result.rows], types.get(place), pandas)
        for place in range(len(output["columns"]))
    }
    return pandas.DataFrame(columns).set_axis(output["columns"], axis="columns")


def _column(cells: list[Any], type_: str | None, pandas: Any) -> Any:
    filled = [cell for cell in cells if cell is not None]
    if type_ == "date" and all(_DAY.match(str(cell)) for cell in filled):  # not 2026-03
        has_zone = any(re.search(r":\d\d[+-]\d\d", cell) for cell in filled)
        with suppress(ValueError):
            return pandas.Series(pandas.to_datetime(cells, format="ISO8601", utc=has_zone))
    if type_ in ("integer", "float", "boolean") and not any(isinstance(c, str) for c in filled):
        whole = {"integer": ("int64", "Int64"), "boolean": ("bool", "boolean")}
        dtype = whole[type_][len(filled) < len(cells)] if type_ in whole else "float64"
        with suppress(OverflowError, TypeError):
            return pandas.Series(cells, dtype=dtype)
    return pandas.Series(cells)


def to_html(run: Run) -> str:
    """The answer, its table, its chart, its notes and its query. All of them stay text."""
    output = run.output or {}
    texts = [run.error or output.get("answer") or f"Run {run.run_id} is {run.status}."]
    if offered := output.get("choices") or output.get("question"):
        texts += [offered["text"]]
        texts += [f"{n}. {way['meaning']}" for n, way in enumerate(offered["options"], 1)]
        texts += [f'To choose: await sg.correct("{run.run_id}", "NUMBER")']
    parts = [f'<p style="{_STYLE}">{escape(text)}</p>' for text in texts]
    if output.get("rows"):
        parts.append(_table(output))
    with suppress(OSError):  # it was drawn on another machine
        parts += [_image(Path(output["chart"]))] if output.get("chart") else []
    parts += [
        f'<p style="{_STYLE}"><small>Note: {escape(note)}</small></p>'
        for note in output.get("notes", ())
    ]
    if sql := output.get("sql"):
        query = f'<pre style="{_STYLE}">{escape(sql)}</pre>'
        parts.append(f"<details><summary>SQL</summary>{query}</details>")
    # Without these classes, a notebook would take the text between two dollar signs for a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table(output: dict[str, Any]) -> str:
    result = Evidence.model_validate({key: output.get(key, []) for key in _TABLE_KEYS})

    def cell(value: Any, place: int) -> str:
        if type(value) in (int, float) and wording.is_figure(result, place):
            text = wording.number(value, result.unit(place))
            return f'<td style="text-align: right">{escape(text)}</td>'
        return (
            f'<td style="text-align: left">{escape("" if value is None else str(value)[:300])}</td>'
        )

    head = "".join(
        f'<th style="text-align: {"right" if wording.is_figure(result, place) else "left"}">'
        f"{escape(name)}</th>"
        for place, name in enumerate(result.columns)
    )
    body = "".join(
        f"<tr>{''.join(cell(value, place) for place, value in enumerate(row))}</tr>"
        for row in result.rows[:_SHOWN_ROWS]
    )
    count = f"{'over ' * output['truncated']}{len(result.rows):,}"
    rest = f"<p><small>The first {_SHOWN_ROWS} of {count} rows. to_pandas() has all.</small></p>"
    return (
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        f"{rest * (len(result.rows) > _SHOWN_ROWS)}"
    )


def _image(path: Path) -> str:
    kind = "svg+xml" if path.suffix.lower() == ".svg" else "png"
    data = base64.b64encode(path.read_bytes()).decode()
    return (
        f'<img alt="A chart of the result" style="max-width: min(100%, 40em)" '
        f'src="data:image/{kind};base64,{data}">'
    )
