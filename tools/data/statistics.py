"""Statistics over a query's rows: correlation, tests of a difference, regression and outliers."""

import itertools
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from scoregraph.tools.data.engine import QueryError, to_json_value

Numbers = NDArray[np.float64]

_MAX_GROUPS, _MAX_TERMS, _MAX_CORRELATED, _MAX_OUTLIERS = 50, 100, 10, 50
_OUTLIER_SCORE = 3.5  # the usual limit of the modified z-score


@dataclass
class Statistic:
    """A table, with the figures that stand beside it. `method` says how they were computed.

    `labels` has, for each column that shows the input's own values, the input columns behind it.
    """

    method: str
    columns: list[str]
    rows: list[list[Any]]
    facts: dict[str, Any] = field(default_factory=dict)
    labels: dict[int, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.rows = [list(map(_plain, row)) for row in self.rows]
        self.facts = {name: _plain(value) for name, value in self.facts.items()}


@dataclass(frozen=True)
class Sample:
    """A query's rows."""

    columns: list[str]
    rows: list[list[Any]]

    def index(self, name: str) -> int:
        names = [column.lower() for column in self.columns]
        if name.lower() not in names:
            known = ", ".join(self.columns)
            raise QueryError(f"The query has no column {name}. It has: {known}.")
        return names.index(name.lower())

    def cells(self, name: str) -> list[Any]:
        index = self.index(name)
        return [row[index] for row in self.rows]

    def is_numeric(self, name: str) -> bool:
        return all(isinstance(cell, int | float | None) for cell in self.cells(name))

    def numbers(self, name: str) -> Numbers:
        if not self.is_numeric(name):
            raise QueryError(f"Column {name} must hold numbers. Give yes and no as 1 and 0.")
        return np.array(self.cells(name), dtype=float)

    def filled(self, names: Sequence[str], least: int) -> "Sample":
        """The rows that have all these columns. Raises QueryError if there are under `least`."""
        indexes = list(map(self.index, names))
        rows = [row for row in self.rows if all(row[index] is not None for index in indexes)]
        if len(rows) < least:
            raise QueryError(f"That takes at least {least} filled rows, and there are {len(rows)}.")
        return Sample(self.columns, rows)


def correlate(sample: Sample) -> Statistic:
    """Correlates each pair of the numeric columns."""
    names = list(filter(sample.is_numeric, sample.columns))
    if not 2 <= len(names) <= _MAX_CORRELATED:
        raise QueryError(f"The query must give 2 to {_MAX_CORRELATED} columns of numbers.")
    rows = []
    for one, other in itertools.combinations(names, 2):
        both = sample.filled([one, other], 4)
        x, y = both.numbers(one), both.numbers(other)
        if not (np.ptp(x) and np.ptp(y)):
            raise QueryError(f"{other if np.ptp(x) else one} has only one value.")
        linear = stats.pearsonr(x, y)
        figures = linear.statistic, *linear.confidence_interval(), linear.pvalue
        rows.append([one, other, len(x), *figures, stats.spearmanr(x, y).statistic])
    columns = ["x", "y", "rows", "pearson", "low_95", "high_95", "p_value", "spearman"]
    return Statistic("Pearson's and Spearman's correlations", columns, rows)


def compare_groups(sample: Sample, group: str, value: str, trials: str | None) -> Statistic:
    """Tests whether the groups' means differ or, for counts out of `trials`, their rates."""
    sample = sample.filled([group, value, *filter(None, [trials])], 2)
    labels, values = sample.cells(group), sample.numbers(value)
    numbers = {label: n for n, label in enumerate(sorted(set(labels), key=str))}
    if not 2 <= len(numbers) <= _MAX_GROUPS:
        raise QueryError(f"{group} must have 2 to {_MAX_GROUPS} values, and has {len(numbers)}.")
    places = np.array([numbers[label] for label in labels])
    with warnings.catch_warnings(action="ignore"):
        if trials or set(values) <= {0, 1}:
            sizes = np.bincount(places, sample.numbers(trials) if trials else None)
            found = _compare_rates(np.bincount(places, values).astype(float), sizes.astype(float))
        else:
            found = _compare_means([values[places == n] for n in numbers.values()])
    rows = [[label, *row] for label, row in zip(numbers, found.rows, strict=True)]
    return Statistic(found.method, [group, *found.columns], rows, found.facts, {0: [group]})


def _compare_rates(successes: Numbers, sizes: Numbers) -> Statistic:
    if np.any(successes % 1 + sizes % 1) or np.any((successes < 0) | (successes > sizes)):
        raise QueryError("With trials, the value must be a count from 0 to the number of trials.")
    if not np.all(sizes) or successes.sum() in (0, sizes.sum()):
        raise QueryError("Every group needs trials, and the outcome must vary.")
    rates = successes / sizes
    ends = [
        stats.binomtest(int(k), int(n)).proportion_ci(method="wilson")
        for k, n in zip(successes, sizes, strict=True)
    ]
    rows = [
        [n, k, rate, *end] for n, k, rate, end in zip(sizes, successes, rates, ends, strict=True)
    ]
    columns = ["trials", "successes", "rate", "low_95", "high_95"]
    table = np.array([successes, sizes - successes], dtype=np.int64)
    if len(sizes) > 2:
        test = stats.chi2_contingency(table)
        facts = {"p_value": test.pvalue, "cramers_v": math.sqrt(test.statistic / sizes.sum())}
        return Statistic("Chi-squared test of the rates", columns, rows, facts)
    change = rates[1] - rates[0]
    facts = {
        "second_minus_first": change,
        # Newcombe's interval, from the two Wilson intervals.
        "low_95": change - math.hypot(rates[1] - ends[1].low, ends[0].high - rates[0]),
        "high_95": change + math.hypot(ends[1].high - rates[1], rates[0] - ends[0].low),
        "p_value": stats.fisher_exact(table).pvalue,
        "cohens_h": 2 * (math.asin(rates[1] ** 0.5) - math.asin(rates[0] ** 0.5)),
    }
    return Statistic("Fisher's exact test of the two rates", columns, rows, facts)


def _compare_means(groups: list[Numbers]) -> Statistic:
    if min(map(len, groups)) < 2:
        raise QueryError("Each group needs at least 2 rows. Give the rows, and not their totals.")
    if not (within := sum(len(values) * values.var() for values in groups)):
        raise QueryError("The value does not vary within the groups.")
    rows = [[len(v), v.mean(), np.median(v), v.std(ddof=1)] for v in groups]
    columns, pooled = ["rows", "mean", "median", "standard_deviation"], np.concatenate(groups)
    if len(groups) > 2:
        facts = {
            "p_value": stats.f_oneway(*groups, equal_var=False).pvalue,
            "rank_test_p_value": stats.kruskal(*groups).pvalue,
            "eta_squared": 1 - within / (len(pooled) * pooled.var()),
        }
        return Statistic("Welch's ANOVA, and the Kruskal-Wallis test", columns, rows, facts)
    first, second = groups
    test, change = stats.ttest_ind(second, first, equal_var=False), second.mean() - first.mean()
    facts = {
        "second_minus_first": change,
        **dict(zip(("low_95", "high_95"), test.confidence_interval(), strict=True)),
        "p_value": test.pvalue,
        "rank_test_p_value": stats.mannwhitneyu(second, first).pvalue,
        "cohens_d": change / math.sqrt(within / (len(pooled) - 2)),
    }
    return Statistic("Welch's t-test, and the Mann-Whitney test", columns, rows, facts)


def regress(sample: Sample, target: str, predictors: Sequence[str]) -> Statistic:
    """Fits a linear model. A text predictor's values are compared with its commonest one."""
    sample = sample.filled([target, *predictors], len(predictors) + 3)
    y = sample.numbers(target)
    terms: list[list[Any]] = [["intercept", None, None]]
    columns = [np.ones(len(y))]
    for name in predictors:
        if sample.is_numeric(name):
            terms.append([name, None, None])
            columns.append(sample.numbers(name))
            continue
        levels, places, counts = np.unique(
            list(map(str, sample.cells(name))), return_inverse=True, return_counts=True
        )
        if len(terms) + len(levels) > _MAX_TERMS:
            raise QueryError(f"With {name}, there are over {_MAX_TERMS} terms. Group its values.")
        others = [n for n in range(len(levels)) if n != counts.argmax()]
        terms += [[name, levels[n], levels[counts.argmax()]] for n in others]
        columns += [(places == n).astype(float) for n in others]
    x = np.column_stack(columns)
    scale = np.maximum(np.abs(x).max(axis=0), 1e-300)
    x, freedom = x / scale, len(y) - len(terms)
    if freedom < 2 or not np.ptp(y) or np.linalg.matrix_rank(x) < len(terms):
        raise QueryError(
            "There are too few rows, a column is constant, or a predictor follows from the others."
        )
    inverse = np.linalg.pinv(x)
    residuals = y - x @ (fitted := inverse @ y)
    # Standard errors that allow for unequal variance (HC1).
    errors = np.sqrt(inverse**2 @ residuals**2 * len(y) / freedom) / scale
    margins, effects = stats.t.ppf(0.975, freedom) * errors, fitted / scale
    chances = 2 * stats.t.sf(np.abs(effects) / np.maximum(errors, 1e-300), freedom)
    standardized = fitted * x.std(axis=0) / y.std()
    figures = zip(effects, effects - margins, effects + margins, chances, standardized, strict=True)
    return Statistic(
        f"Least-squares regression of {target}, with robust standard errors",
        ["term", "value", "against", "effect", "low_95", "high_95", "p_value", "standardized"],
        [[*term, *row] for term, row in zip(terms, figures, strict=True)],
        {"observations": len(y), "r_squared": 1 - residuals.var() / y.var()},
        {n: [name for name in predictors if not sample.is_numeric(name)] for n in (1, 2)},
    )


def find_outliers(sample: Sample, value: str) -> Statistic:
    """Lists the rows that are far from the median, the farthest first."""
    sample = sample.filled([value], 5)
    values = sample.numbers(value)
    deviations = values - (median := np.median(values))
    # If most values are equal, their median deviation is 0, and the mean one stands in for it.
    spread = 1.4826 * np.median(np.abs(deviations)) or 1.2533 * np.abs(deviations).mean()
    scores = deviations / (spread or 1)
    far = [n for n in np.argsort(-np.abs(scores), kind="stable") if abs(scores[n]) > _OUTLIER_SCORE]
    facts = {"observations": len(values), "outliers": len(far), "median": median}
    facts |= {"low_limit": median - _OUTLIER_SCORE * spread}
    facts |= {"high_limit": median + _OUTLIER_SCORE * spread}
    return Statistic(
        f"Rows whose {value} has a modified z-score beyond {_OUTLIER_SCORE}",
        [*sample.columns, "score"],
        [[*sample.rows[n], scores[n]] for n in far[:_MAX_OUTLIERS]],
        facts,
        {index: [name] for index, name in enumerate(sample.columns)},
    )


def _plain(value: Any) -> Any:
    return to_json_value(value.item() if isinstance(value, np.generic) else value)
