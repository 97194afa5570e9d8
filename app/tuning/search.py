"""Searches for the values that get the most labels right, with the widest margins."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from scoregraph.app.tuning.arrays import Array

Matcher = Callable[[Array], Array]  # from rows of values to rows of which decisions are right
_GENERATIONS, _PATIENCE = 150, 25
_POINTS, _MAX_ZOOMS = 33, 10
_OPEN_MARGIN = 0.02  # of the range


def fit(is_right: Matcher, current: Array, low: Array, high: Array) -> Array:
    """Return the values that get the most decisions right.

    The count is a step function of the values, so the search is one that needs no gradient.
    """
    from scipy.optimize import Bounds, differential_evolution  # slow to import

    def cost(columns: Array, /) -> Any:
        # Moving costs less than one mistake, so that no value moves without a reason.
        moved = (abs(columns.T - current) / (high - low)).mean(axis=1)
        return (~is_right(columns.T)).sum(axis=1) + moved / 2

    mistakes: list[int] = []

    def stop_if_settled(intermediate_result: Any) -> None:
        mistakes.append(int(intermediate_result.fun))
        if len(mistakes) > _PATIENCE and mistakes[-1] == mistakes[-_PATIENCE]:
            raise StopIteration

    best = differential_evolution(
        cost,
        Bounds(low, high),
        x0=current,
        maxiter=_GENERATIONS,
        tol=0,
        callback=stop_if_settled,
        polish=False,
        updating="deferred",
        vectorized=True,
        rng=0,
    ).x
    return _widen_margins(is_right, best, current, low, high)


def _widen_margins(
    is_right: Matcher, best: Array, current: Array, low: Array, high: Array
) -> Array:
    """Move each value in turn to the middle of the span in which no right decision goes wrong."""
    for index in [*range(len(best))] * 2:
        right = is_right(best[None])[0]

        def holds(values: Array, index: int = index, right: Array = right) -> Array:
            return np.asarray(is_right(_varied(best, index, values))[:, right].all(axis=1))

        start, end = (_edge(holds, best[index], limit[index]) for limit in (low, high))
        margin = min((end - start) / 2, _OPEN_MARGIN * (high[index] - low[index]))
        # Where the labels set no limit on one side, the middle would be a guess. Stay near instead.
        if start > low[index] and end < high[index]:
            aim, slack = (start + end) / 2, (end - start) / 20
        elif start <= current[index] <= end:
            aim, slack = current[index], 0
        else:
            aim, slack = np.clip(current[index], start + margin, end - margin), margin / 2
        readable = np.array([*_roundings(aim, slack), aim, best[index]])
        best[index] = readable[holds(readable).argmax()]
    return best


def _edge(holds: Callable[[Array], Array], inside: float, limit: float) -> float:
    """How far a value can go from `inside` towards `limit` while the condition holds."""
    start = inside
    for _ in range(_MAX_ZOOMS):
        points = np.linspace(inside, limit, _POINTS)
        if (good := holds(points)).all():
            return limit
        first_bad = int(good.argmin())
        inside, limit = points[max(0, first_bad - 1)], points[first_bad]
        # The precision goes by the gap, since the range may be far wider than the labels.
        if abs(limit - inside) < abs(inside - start) / 1000:
            break
    return inside


def _roundings(value: float, slack: float) -> Iterator[float]:
    """Yield the round numbers within `slack` of the value, the roundest first."""
    if slack > 0:
        first = -math.ceil(math.log10(slack)) - 1
        rounded = (round(float(value), digits) for digits in range(first, first + 3))
        yield from (each for each in rounded if abs(each - value) <= slack)


def _varied(values: Array, index: int, tried: Array) -> Array:
    """Rows that are each `values`, with one of them replaced by one of `tried`."""
    rows = np.tile(values, (len(tried), 1))
    rows[:, index] = tried
    return rows
