"""Scorers: pure, named functions from state to 0..1, with combinators and curves."""

import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

from scoregraph.core.base.concurrency import is_async
from scoregraph.core.base.errors import ScoreError, WiringError, describe
from scoregraph.core.steps.tunables import Number, Tunable, default_of, range_of, shown, value_of

ScorerLike: TypeAlias = "Scorer | float | Tunable | Callable[[Any], float]"
_NUMBERS = (float, int, Tunable, Real)  # Real covers the first two, but is slow to check


class Formula(NamedTuple):
    """What a built-in scorer computes, so that `tune` can do the same for many states at once."""

    kind: str
    numbers: tuple[Number, ...] = ()
    template: str | None = None  # its name, with a place for each number, if any is tunable


class Score(NamedTuple):
    """A scorer's result, with the scores that it was computed from.

    Attributes:
        name: The scorer's name.
        value: The score, from 0 to 1.
        parts: The scores of the scorer's parts.
    """

    name: str
    value: float
    parts: tuple["Score", ...] = ()

    def plain(self) -> dict[str, Any]:
        """Return the score and its parts as nested dicts, as the audit log stores them."""
        return {"name": self.name, "value": self.value, "parts": [p.plain() for p in self.parts]}


@dataclass(frozen=True, eq=False)
class Scorer:
    """A pure, synchronous, named function from the state to a score from 0 to 1.

    Call it with a state to get the value. `a * b` is `product(a, b)`, and `a + b` is `sum_of(a,
    b)`.

    Attributes:
        name: The name that `explain` shows.
        function: Takes the state or, if the scorer has `parts`, the list of their values.
        parts: The scorers that it combines.
        fields: The state fields that it reads. They are checked when the agent is compiled.
        steps: The steps that it refers to. They are checked when the agent is compiled.
        about: Takes the state, and returns a detail to show after the name.
        formula: For a built-in scorer, its kind and its numbers.
    """

    name: str
    function: Callable[[Any], float]
    parts: tuple["Scorer", ...] = ()
    fields: tuple[str, ...] = ()
    steps: tuple[str, ...] = ()
    about: Callable[[Any], str] | None = None
    formula: Formula | None = None

    def __call__(self, state: Any) -> float:
        return self.score(state).value

    def score(self, state: Any) -> Score:
        """Score a state.

        Args:
            state: The state to score.

        Returns:
            The score, with the scores of its parts.

        Raises:
            ScoreError: If the function raises, or returns anything but a number from 0 to 1.
        """
        parts = tuple([part.score(state) for part in self.parts])
        try:
            value = self.function([part.value for part in parts] if parts else state)
            name = f"{self.name}({self.about(state)})" if self.about else self.name
        except Exception as error:
            raise ScoreError(f"Scorer {self.name} raised {describe(error)}") from error
        if self.formula and self.formula.template:
            name = self.formula.template.format(*map(value_of, self.formula.numbers))
        if not isinstance(value, _NUMBERS) or not 0 <= float(value) <= 1:
            raise ScoreError(f"Scorer {self.name} returned {value!r}; a score is from 0 to 1.")
        return Score(name, float(value), parts)

    def walk(self) -> Iterator["Scorer"]:
        """Yield this scorer and all of its parts, recursively."""
        yield self
        for part in self.parts:
            yield from part.walk()

    def __mul__(self, other: ScorerLike) -> "Scorer":
        return product(*(self.parts if self.function is math.prod else [self]), other)

    def __rmul__(self, other: ScorerLike) -> "Scorer":
        return product(other, self)

    def __add__(self, other: ScorerLike) -> "Scorer":
        return sum_of(self, other)

    def __radd__(self, other: ScorerLike) -> "Scorer":
        return sum_of(other, self)


def scorer(source: ScorerLike, name: str | None = None) -> Scorer:
    """Make a scorer from a function of the state, or from a number. Works as a decorator.

    Args:
        source: A synchronous function that returns 0 to 1, a number, or a scorer.
        name: The name that `explain` shows. By default, the function's. Ignored for a number.

    Returns:
        The scorer.

    Raises:
        WiringError: If `source` is async, is not callable, or is a number outside 0..1.
    """
    if isinstance(source, Scorer):
        return Scorer(name, max, (source,), formula=Formula("max")) if name else source
    if isinstance(source, int | float | Tunable):
        return fixed(source)
    name = name or _name_of(source)
    if not callable(source) or is_async(source):
        raise WiringError(f"Scorer {name} must be a number or a plain, synchronous function.")
    return Scorer(name, source)


def fixed(value: Number) -> Scorer:
    """Always score the same value.

    Args:
        value: The score.

    Raises:
        WiringError: If `value` is outside 0..1.
    """
    low, high = range_of(value)
    _require(low >= 0 and high <= 1, f"Scorer fixed({shown(value)}) is outside 0..1.")
    return _with_numbers(Scorer("fixed({:g})", lambda _: value_of(value)), "fixed", value)


def when(condition: Callable[[Any], object], name: str | None = None) -> Scorer:
    """Score 1 when a condition is true, and 0 otherwise.

    Args:
        condition: A synchronous function of the state. The console gives its docstring, such as
            "Whether the order is paid.", as the reason for a decision.
        name: The name that `explain` shows. By default, the function's.

    Raises:
        WiringError: If `condition` is async.
    """
    name = f"when({name or _name_of(condition)})"
    _require(not is_async(condition), f"Scorer {name} must be synchronous.")

    def holds(state: Any) -> bool:
        return bool(condition(state))

    holds.__doc__ = condition.__doc__ if inspect.isroutine(condition) else None
    return Scorer(name, holds)


def missing(field: str) -> Scorer:
    """Score 1 while a field is None, and 0 otherwise.

    Args:
        field: The name of a state field.
    """
    return Scorer(f"missing({field})", lambda state: _read(state, field) is None, fields=(field,))


def threshold(field: str, above: Number) -> Scorer:
    """Score 1 when a field holds a number greater than `above`, and 0 otherwise.

    Args:
        field: The name of a numeric state field. None scores 0.
        above: The number that it must exceed.
    """
    unnamed = Scorer(
        f"threshold({_literal(field)} > {{:g}})",
        lambda state: (value := _read(state, field)) is not None and value > value_of(above),
        fields=(field,),
    )
    return _with_numbers(unnamed, "threshold", above)


def probability(field: str, option: str) -> Scorer:
    """Score the probability of one option of a `Choice`.

    Args:
        field: The name of the state field that holds the `Choice`. None scores 0.
        option: The option. One that the choice doesn't have scores 0.
    """
    return Scorer(
        f"probability({field} is {option})",
        lambda state: choice.probabilities.get(option, 0) if (choice := _read(state, field)) else 0,
        fields=(field,),
    )


def after(*steps: str) -> Scorer:
    """Score 1 right after one of the steps succeeded, and 0 otherwise.

    Args:
        *steps: The names of the steps.

    Raises:
        WiringError: If no step is named.
    """
    _require(bool(steps), "after() needs a step's name.")
    return _just_ended("after", "success", steps)


def failed(*steps: str) -> Scorer:
    """Score 1 right after one of the steps failed, and 0 otherwise.

    Args:
        *steps: The names of the steps. With none, any step counts.
    """
    return _just_ended("failed", "failure", steps)


def not_run(step: str) -> Scorer:
    """Score 1 until a step has run, unless the run has a failure. A step's default scorer.

    Args:
        step: The step's name.
    """
    return Scorer(
        f"not_run({step})",
        lambda state: state.trail.status(step) == "pending" and not state.trail.failures,
        steps=(step,),
    )


def product(*parts: ScorerLike) -> Scorer:
    """Score the product of the parts. Also written `a * b`.

    Args:
        *parts: Scorers, numbers or functions of the state.

    Raises:
        WiringError: If there are no parts.
    """
    return _combine("product", math.prod, parts)


def sum_of(*parts: ScorerLike) -> Scorer:
    """Score the sum of the parts, capped at 1. Also written `a + b`.

    Args:
        *parts: Scorers, numbers or functions of the state.

    Raises:
        WiringError: If there are no parts.
    """
    return _combine("sum", _capped_sum, parts)


def max_of(*parts: ScorerLike) -> Scorer:
    """Score the highest of the parts.

    Args:
        *parts: Scorers, numbers or functions of the state.

    Raises:
        WiringError: If there are no parts.
    """
    return _combine("max", max, parts)


def all_or_nothing(*parts: ScorerLike, above: Number = 0) -> Scorer:
    """Score the sum of the parts, capped at 1, if every part exceeds `above`, and 0 otherwise.

    Args:
        *parts: Scorers, numbers or functions of the state.
        above: The score that every part must exceed.

    Raises:
        WiringError: If there are no parts.
    """
    unnamed = _combine(
        "all_or_nothing",
        lambda values: _capped_sum(values) if min(values) > value_of(above) else 0,
        parts,
    )
    return _with_numbers(replace(unnamed, name="all_or_nothing(> {:g})"), "all_or_nothing", above)


def weighted(weights: Mapping[Any, Number]) -> Scorer:
    """Score the weighted mean of several scorers.

    Args:
        weights: Each scorer's weight, as `{scorer: weight}`.

    Raises:
        WiringError: If a weight is negative or not finite, or all are 0.
    """
    shares = list(weights.values())
    _require(
        0 < math.fsum(map(default_of, shares)) < math.inf and min(map(range_of, shares))[0] >= 0,
        f"weighted() needs weights of 0 or more, not all 0; got [{', '.join(map(shown, shares))}].",
    )

    def mean(values: list[float]) -> float:
        now = [value_of(share) for share in shares]
        return math.fsum(v * s for v, s in zip(values, now, strict=True)) / (math.fsum(now) or 1)

    unnamed = _combine(f"weighted({', '.join(['{:g}'] * len(shares))})", mean, list(weights))
    return _with_numbers(unnamed, "weighted", *shares)


def linear(source: "ScorerLike | str", low: Number = 0, high: Number = 1) -> Scorer:
    """Map a value onto a straight line from 0 to 1, clamped at both ends.

    Args:
        source: A scorer, or the name of a numeric state field. A field that is None scores 0.
        low: The value that scores 0.
        high: The value that scores 1. It may be less than `low`.

    Raises:
        WiringError: If `low` equals `high`.
    """
    _require(
        default_of(low) != default_of(high), "linear() needs different values for low and high."
    )
    return _curve("linear({:g}..{:g})", source, _line, low, high)


def power(source: "ScorerLike | str", exponent: Number) -> Scorer:
    """Raise a value from 0 to 1 to a power.

    Args:
        source: A scorer, or the name of a numeric state field. A field that is None scores 0.
        exponent: The power.

    Raises:
        WiringError: If `exponent` is not above 0.
    """
    _require(
        range_of(exponent)[0] > 0, f"power() needs an exponent above 0, not {shown(exponent)}."
    )
    return _curve("power({:g})", source, math.pow, exponent)


def sigmoid(source: "ScorerLike | str", midpoint: Number = 0.5, steepness: Number = 10) -> Scorer:
    """Map a value onto the logistic curve.

    Args:
        source: A scorer, or the name of a numeric state field. A field that is None scores 0.
        midpoint: The value that scores 0.5.
        steepness: How fast the score rises around the midpoint.
    """
    return _curve("sigmoid({:g}, {:g})", source, _logistic, midpoint, steepness)


def _line(x: float, low: float, high: float) -> float:
    return _clamp((x - low) / (high - low)) if low != high else x > low  # tuned ends may meet


def _logistic(x: float, midpoint: float, steepness: float) -> float:
    return (1 + math.tanh(steepness * (x - midpoint) / 2)) / 2


def _curve(
    name: str, source: "ScorerLike | str", shape: Callable[..., float], *numbers: Number
) -> Scorer:
    def at(x: Any) -> float:
        return 0 if x is None else shape(float(x), *map(value_of, numbers))

    if isinstance(source, str):
        unnamed = Scorer(
            f"{name} of {_literal(source)}", lambda s: at(_read(s, source)), fields=(source,)
        )
    else:
        unnamed = _combine(name, lambda values: at(values[0]), [source])
    return _with_numbers(unnamed, name.partition("(")[0], *numbers)


def _with_numbers(unnamed: Scorer, kind: str, *numbers: Number) -> Scorer:
    """Finish a scorer whose name has a place for each of its numbers."""
    template = unnamed.name if any(isinstance(number, Tunable) for number in numbers) else None
    name = unnamed.name.format(*map(default_of, numbers))
    return replace(unnamed, name=name, formula=Formula(kind, numbers, template))


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _just_ended(name: str, status: str, steps: tuple[str, ...]) -> Scorer:
    def ended(state: Any) -> bool:
        trail = state.trail
        return any(
            (not steps or last in steps) and trail.statuses.get(last) == status
            for last in trail.together or [trail.last]
        )

    return Scorer(f"{name}({', '.join(steps)})", ended, steps=steps)


def _combine(
    name: str, function: Callable[[list[float]], float], parts: Sequence[ScorerLike]
) -> Scorer:
    _require(bool(parts), f"Scorer {name} needs at least one part.")
    return Scorer(name, function, tuple(scorer(part) for part in parts), formula=Formula(name))


def _capped_sum(values: list[float]) -> float:
    return min(1.0, math.fsum(values))


def _clamp(value: float) -> float:
    return value if math.isnan(value) else min(1.0, max(0.0, value))


def _read(state: Any, field: str) -> Any:
    """Read a field. In a user's own graph, the state may be a dict without its unset fields."""
    return state.get(field) if isinstance(state, dict) else getattr(state, field)


def _name_of(function: object) -> str:
    name: str = getattr(function, "__name__", None) or repr(function)
    if name == "<lambda>" and (code := getattr(function, "__code__", None)):
        return f"lambda at line {code.co_firstlineno}"
    return name


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise WiringError(message)
