"""Forecasts a series with whichever of a few simple methods did best on its own past."""

import functools
import itertools
import re
from collections.abc import Callable, Collection, Iterator
from datetime import date
from typing import Any

import numpy as np
from dateutil.relativedelta import relativedelta
from scipy import stats

from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.statistics import Numbers, Sample, Statistic

Method = Callable[[Numbers, int], Numbers]  # from the history and a horizon to the forecast

_MIN_PERIODS, _MAX_PERIODS, _MAX_ORIGINS, _SHOWN_HISTORY = 6, 5000, 24, 48
_STEPS = [
    (relativedelta(days=1), 7),
    (relativedelta(weeks=1), 52),
    (relativedelta(months=1), 12),
    (relativedelta(months=3), 4),
    (relativedelta(years=1), 1),
]


def forecast(
    sample: Sample,
    period: str,
    value: str,
    horizon: int,
    incomplete: Collection[str] = (),
    total_from: str | None = None,
) -> Statistic:
    """Forecasts `horizon` periods. A first or last period named in `incomplete` is left out.

    The total starts at the period `total_from` or, by default, the first.
    """
    sample = sample.filled([period, value], _MIN_PERIODS)
    labels, y, left_out = _whole_periods(sample, period, value, incomplete)
    if not _MIN_PERIODS <= len(y) <= _MAX_PERIODS or horizon > len(y) // 2:
        raise QueryError(
            f"A forecast takes {_MIN_PERIODS} to {_MAX_PERIODS:,} whole periods, and reaches at "
            f"most half as far. There are {len(y)}."
        )
    future, season = _following(labels, horizon)
    total_from = total_from and total_from[: len(future[0])]
    if total_from and total_from not in future:
        raise QueryError(f"The forecast covers {future[0]} to {future[-1]}, and not {total_from}.")
    start = future.index(total_from) if total_from else 0
    season = season if len(y) >= season + max(3, season // 2) else 1
    origins = range(max(season + 2, len(y) // 2, len(y) - _MAX_ORIGINS), len(y))
    methods = dict(_methods(y, season))
    errors = {name: _back_test(method, y, origins, horizon) for name, method in methods.items()}
    best = min(errors, key=lambda name: float(np.nanmean(np.abs(errors[name]))))
    predicted, missed = methods[best](y, horizon), errors[best]
    actual = _back_test(lambda _, steps: np.zeros(steps), y, origins, horizon)
    factor = stats.t.ppf(0.975, max(len(origins) - 1, 1))
    margins = factor * _by_horizon(missed)
    total_margin = factor * _by_horizon(np.cumsum(missed, axis=1), power=1)[-1]
    total_margin = min(total_margin, margins[start:].sum())
    floor = 0 if y.min() >= 0 else -np.inf
    predicted = np.maximum(predicted, floor)
    rows = [
        [label, None, middle, max(middle - margin, floor), middle + margin]
        for label, middle, margin in zip(future, predicted, margins, strict=True)
    ]
    past = [[label, number, None, None, None] for label, number in zip(labels, y, strict=True)]
    size = np.nansum(np.abs(actual)) or 1
    facts = {
        "total": predicted[start:].sum(),
        "total_low_95": max(predicted[start:].sum() - total_margin, floor),
        "total_high_95": predicted[start:].sum() + total_margin,
        "back_tests": len(origins),
        "back_test_error_fraction": np.nansum(np.abs(missed)) / size,
        "same_for_last_value": np.nansum(np.abs(errors["the last value"])) / size,
    }
    remark = "".join(f", without the incomplete {label}" for label in left_out)
    if abs(missed[-1, 0]) > 4 * np.median(np.abs(missed[:, 0])) > 0:
        remark += (
            f". The last period, {labels[-1]}, was far from its own forecast, "
            "so the pattern may have changed"
        )
    return Statistic(
        f"Forecast of {value} by {best}{remark}",
        [period, "actual", "forecast", "low_95", "high_95"],
        [*past[-_SHOWN_HISTORY:], *rows],
        facts,
    )


def _whole_periods(
    sample: Sample, period: str, value: str, incomplete: Collection[str]
) -> tuple[list[str], Any, list[str]]:
    """The periods in order, their values, and the incomplete periods that are left out."""
    series = sorted(zip(map(str, sample.cells(period)), sample.numbers(value), strict=True))
    if all(re.fullmatch(r"\d{4}-\d\d-01", label) for label, _ in series):
        series = [(label[:7], number) for label, number in series]
    left_out = [label for label, _ in (series[0], series[-1]) if label in incomplete]
    labels = [label for label, _ in series if label not in left_out]
    y = np.array([number for label, number in series if label not in left_out])
    return labels, y, left_out


def _following(labels: list[str], count: int) -> tuple[list[str], int]:
    """Returns the next periods' labels, and how many periods a season has."""
    days = list(map(_first_day, labels))
    for step, season in _STEPS:
        if all(earlier + step == later for earlier, later in itertools.pairwise(days)):
            future = [days[-1] + step * n for n in range(1, count + 1)]
            if "Q" in labels[0]:
                return [f"{day.year}-Q{(day.month + 2) // 3}" for day in future], season
            return [str(day)[: len(labels[0])] for day in future], season
    raise QueryError(
        "The periods must follow each other with one row each, and none missing. Use longer "
        "periods, or give 0 for those with no rows."
    )


def _first_day(label: str) -> date:
    try:
        if quarter := re.fullmatch(r"(\d{4})-Q([1-4])", label):
            return date(int(quarter[1]), 3 * int(quarter[2]) - 2, 1)
        return date.fromisoformat(label + "-01-01"[max(len(label) - 4, 0) :])
    except ValueError:
        raise QueryError("Write periods as 2026, 2026-Q1, 2026-03 or 2026-03-09.") from None


def _methods(y: Numbers, season: int) -> Iterator[tuple[str, Method]]:
    """Yields the candidates, the simplest first."""
    yield "the last value", lambda past, steps: np.full(steps, past[-1])
    for length, trend, memory in itertools.product({1, season}, (False, True), (1, 0.85)):
        parts = ["a trend" if trend else "a level", *[f"a season of {length}"] * (length > 1)]
        name = " and ".join(parts) + ", weighted to recent periods" * (memory < 1)
        fit = functools.partial(_fit, season=length, trend=trend, memory=memory)
        yield name, fit
        if y.min() > 0 and (trend or length > 1):
            yield f"{name}, in proportion", functools.partial(_in_proportion, fit)


def _fit(past: Numbers, steps: int, season: int, trend: bool, memory: float) -> Numbers:
    """Least squares on a level for each place in the season. Each period back weighs `memory`."""
    past = past[-max(10 * season, 200) :]
    time = np.arange(len(past) + steps)
    x = np.column_stack([np.eye(season)[time % season], *[time / len(past)] * trend])
    weights = np.sqrt(memory ** (time[: len(past)][::-1] / max(season / 12, 1)))
    fitted = np.linalg.lstsq(x[: len(past)] * weights[:, None], past * weights)[0]
    return np.asarray(x[len(past) :] @ fitted)


def _in_proportion(method: Method, past: Numbers, steps: int) -> Numbers:
    return np.asarray(np.exp(method(np.log(past), steps)))


def _back_test(method: Method, y: Numbers, origins: range, horizon: int) -> Numbers:
    """The errors from each origin, a row each, with NaN beyond the end of the series."""
    padded = np.concatenate([y, np.full(horizon, np.nan)])
    return np.array([padded[n : n + horizon] - method(y[:n], horizon) for n in origins])


def _by_horizon(errors: Numbers, power: float = 0.5) -> Numbers:
    """The typical error at each distance. It never falls, and is scaled up where untested."""
    tested = [column[~np.isnan(column)] for column in errors.T]
    sizes = [np.sqrt(np.mean(c**2)) for n, c in enumerate(tested) if len(c) >= 3 or not n]
    beyond = [sizes[-1] * ((n + 1) / len(sizes)) ** power for n in range(len(sizes), len(tested))]
    return np.maximum.accumulate(np.array([*sizes, *beyond], dtype=float))
