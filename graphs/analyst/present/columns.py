"""Gives a heading and a unit to each column of a query that a model or a user wrote."""

import re
from collections.abc import Iterator

from sqlglot import exp

from scoregraph.graphs.analyst.present.state import FRACTION, KEPT_ROWS
from scoregraph.tools.data.profile import Result

_SHARE = re.compile(r"(?i)(^|_)(share|percent\w*|pct|growth|rate|margin|proportion|fraction)($|_)")


def headings(query: exp.Query, names: list[str]) -> Iterator[str]:
    """Yields the columns' names. One that the query left unnamed is named for its function."""
    items, taken = query.selects if len(query.selects) == len(names) else [], set(names)
    for index, name in enumerate(names):
        item = items[index] if items else None
        if item and not isinstance(item, exp.Alias | exp.Column | exp.Star):
            call, column = item.find(exp.AggFunc), item.find(exp.Column)
            words = [call.key if call else "", column.name if column else ""]
            name = "ratio" if item.find(exp.Div) else "_".join(filter(None, words)) or "value"
            name = re.sub("^sum_", "total_", re.sub("^avg_", "average_", name))
            name = re.sub("^count_(.+)", r"\1_count", name)
            name += f"_{index + 1}" * (name in taken)
            taken.add(name)
        yield name


def units(query: exp.Query, result: Result) -> Iterator[str]:
    """Yields FRACTION or "%" for each column that holds a share, and "" for any other."""
    items = query.selects if len(query.selects) == len(result.columns) else []
    for index, name in enumerate(result.columns):
        cells = [row[index] for row in result.rows[:KEPT_ROWS] if row[index] is not None]
        if not (_SHARE.search(name) and any(type(cell) is float for cell in cells)):
            yield ""
        elif _is_scaled(query):
            yield "%" if items and items[index].find(exp.Div) and _is_scaled(items[index]) else ""
        else:
            are_small = all(type(cell) in (int, float) and abs(cell) < 10 for cell in cells)
            is_share = are_small and (query.find(exp.Div) or all(0 <= c <= 1 for c in cells))
            yield FRACTION if is_share else ""


def _is_scaled(part: exp.Expr) -> bool:
    """Whether it multiplies by 100."""
    numbers = (n for n in part.find_all(exp.Literal) if n.is_number and n.find_ancestor(exp.Mul))
    return any(number.to_py() == 100 for number in numbers)
