"""Tunables: named numbers in scorers, which `tune` fits to labelled decisions."""

import inspect
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple, TypeAlias

from scoregraph.core.base.errors import WiringError

Number: TypeAlias = "float | Tunable"


@dataclass(frozen=True)
class Tunable:
    """What `tunable` returns. In a function of your own, compare with it or read its `value`.

    Attributes:
        name: Its name in decisions and stored versions.
        default: Its value until a tuned one is applied.
        low: The least value that it may be given.
        high: The greatest.
    """

    name: str
    default: float
    low: float
    high: float

    @property
    def value(self) -> float:
        """Its value in the current run."""
        if not (current := _current.get()):
            return self.default
        # The code may have narrowed the range since the value was stored.
        value = min(self.high, max(self.low, current.values.get(self.name, self.default)))
        current.used[self] = value
        return value

    def __float__(self) -> float:
        return float(self.value)

    def __lt__(self, other: Number) -> bool:
        return self.value < other

    def __le__(self, other: Number) -> bool:
        return self.value <= other

    def __gt__(self, other: Number) -> bool:
        return self.value > other

    def __ge__(self, other: Number) -> bool:
        return self.value >= other


class _Values(NamedTuple):
    values: Mapping[str, float]
    used: dict[Tunable, float]


_current: ContextVar[_Values | None] = ContextVar("tunables", default=None)


def tunable(name: str, default: float, *, low: float = 0, high: float = 1) -> Tunable:
    """Mark a number as one that `tune` may change: a threshold, a curve's end or a weight.

    Pass it wherever a scorer or a picker takes a number.

    Args:
        name: A name that is unique in the agent.
        default: Its value until a tuned one is applied.
        low: The least value that it may be given.
        high: The greatest.

    Returns:
        The tunable.

    Raises:
        WiringError: If the name is not a plain word, or `default` is not between `low` and `high`.
    """
    if not (isinstance(name, str) and name.isidentifier()):
        raise WiringError(f"Tunable {name!r} needs a name of letters, digits and underscores.")
    if not all(isinstance(n, Real) and math.isfinite(n) for n in (default, low, high)):
        raise WiringError(f"Tunable {name} needs finite numbers for its default, low and high.")
    if not (low <= default <= high and low < high):
        raise WiringError(
            f"Tunable {name} is {default:g}, and its range is {low:g} to {high:g}. Give low= and "
            "high= that lie around it."
        )
    return Tunable(name, default, low, high)


@contextmanager
def using(values: Mapping[str, float]) -> Iterator[dict[Tunable, float]]:
    """Give tunables these values inside the block. Yields those that it reads, as it does."""
    token = _current.set(current := _Values(values, {}))
    try:
        yield current.used
    finally:
        _current.reset(token)


def named_by(function: object, depth: int = 2) -> Iterator[Tunable]:
    """Yield the tunables that a function names, or a function that it names in turn."""
    if not inspect.isfunction(function):
        return
    named = [function.__globals__.get(name) for name in function.__code__.co_names]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # its variable has no value yet
            named.append(cell.cell_contents)
    for value in named:
        if isinstance(value, Tunable):
            yield value
        elif depth:
            yield from named_by(value, depth - 1)


def value_of(number: Number) -> float:
    return number.value if isinstance(number, Tunable) else number


def default_of(number: Number) -> float:
    return number.default if isinstance(number, Tunable) else number


def range_of(number: Number) -> tuple[float, float]:
    return (number.low, number.high) if isinstance(number, Tunable) else (number, number)


def shown(number: Number) -> str:
    """The number as an error gives it."""
    if isinstance(number, Tunable):
        return f"{number.name} from {number.low:g} to {number.high:g}"
    return f"{number}"
