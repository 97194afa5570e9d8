"""The statistics against values that are known in advance."""

import math
import random

import pytest

from scoregraph.tools.data import statistics
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.forecasting import forecast
from scoregraph.tools.data.statistics import Sample


def test_a_correlation_skips_blanks_and_tells_a_curve_from_a_line():
    rows = [[n, 2**n, "x"] for n in range(12)] + [[None, 5, "x"]]
    (found,) = statistics.correlate(Sample(["a", "b", "c"], rows)).rows
    assert found[:3] == ["a", "b", 12] and 0.7 < found[3] < 0.8 and found[-1] == pytest.approx(1)


def test_two_rates_are_the_same_from_counts_as_from_rows():
    rows = [
        [arm, int(n < k)] for arm, k, size in (("a", 48, 80), ("b", 56, 70)) for n in range(size)
    ]
    from_rows = statistics.compare_groups(Sample(["arm", "won"], rows), "arm", "won", None)
    counts = Sample(["arm", "won", "of"], [["a", 48, 80], ["b", 56, 70]])
    assert statistics.compare_groups(counts, "arm", "won", "of") == from_rows
    facts = from_rows.facts
    assert (facts["low_95"], facts["high_95"]) == pytest.approx((0.0524, 0.3339), abs=1e-4)


@pytest.mark.parametrize("groups", ["ab", "abc"])
def test_noise_is_called_real_about_one_time_in_twenty(groups):
    draw, real = random.Random(1), 0
    for _ in range(200):
        rows = [[group, draw.gauss(10, 2)] for group in groups * 15]
        real += (
            statistics.compare_groups(Sample(["g", "v"], rows), "g", "v", None).facts["p_value"]
            < 0.05
        )
    assert 3 <= real <= 20


def test_a_regression_finds_the_effect_that_the_groups_hide():
    draw, rows = random.Random(2), []
    for n in range(400):
        senior = n % 2
        office = "York" if draw.random() < (0.8 if senior else 0.1) else "Derby"
        rows.append([office, senior, 30 + 20 * senior - 3 * (office == "York") + draw.gauss(0, 1)])
    found = statistics.regress(
        Sample(["office", "senior", "pay"], rows), "pay", ["office", "senior"]
    )
    term, value, against, effect, low, high, *_ = found.rows[1]
    assert (
        (term, value, against) == ("office", "York", "Derby") and low < -3 < high and effect < -2.5
    )


def test_outliers_are_listed_even_if_most_values_are_equal():
    rows = [[n, 5] for n in range(40)] + [[40, 500]]
    assert [row[0] for row in statistics.find_outliers(Sample(["id", "v"], rows), "v").rows] == [40]


def seasonal(month):
    return (100 + 2 * month) * (1 + 0.4 * math.sin(month * math.pi / 6))


def test_a_forecast_follows_trend_and_season_and_its_interval_mostly_holds():
    draw, held = random.Random(3), 0
    for _ in range(20):
        rows = [
            [f"{2023 + n // 12}-{n % 12 + 1:02}", seasonal(n) + draw.gauss(0, 4)] for n in range(40)
        ]
        found = forecast(Sample(["m", "v"], [*rows, ["2026-05", 9]]), "m", "v", 3, ["2026-05"])
        assert [row[0] for row in found.rows[-3:]] == ["2026-05", "2026-06", "2026-07"]
        assert found.facts["total"] == pytest.approx(sum(map(seasonal, (40, 41, 42))), rel=0.1)
        assert found.facts["back_test_error_fraction"] < found.facts["same_for_last_value"] / 3
        held += found.rows[-1][3] < seasonal(42) + draw.gauss(0, 4) < found.rows[-1][4]
    assert held >= 17


@pytest.mark.parametrize(
    ("periods", "cause"),
    [
        (["2020", "2021", "2022"], "at least 6"),
        ([f"2025-0{n}" for n in (1, 2, 3, 4, 5, 7)], "none missing"),
        (list("abcdef"), "Write periods as"),
    ],
)
def test_a_series_that_cannot_be_forecast_is_refused_with_the_cause(periods, cause):
    with pytest.raises(QueryError, match=cause):
        forecast(Sample(["p", "v"], [[period, 1] for period in periods]), "p", "v", 1)
