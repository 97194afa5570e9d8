"""Pickers choose one candidate by its score, or none. A tie goes to the one listed first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scoregraph.core.base.errors import WiringError
from scoregraph.core.steps.tunables import Number, range_of, shown, value_of


@dataclass(frozen=True)
class Picker:
    """A rule that chooses the next step from the candidates' scores.

    Attributes:
        kind: `highest`, `first` or `every`.
        above: The score that a step must exceed.
        pick: Takes the scores, and returns the index of the chosen one, or None to end the run.
    """

    kind: str
    above: Number
    pick: Callable[[Sequence[float]], int | None]

    def __post_init__(self) -> None:
        low, high = range_of(self.above)
        if not 0 <= low <= high < 1:
            raise WiringError(
                f"Picker {self.kind} needs a threshold from 0 to below 1, not {shown(self.above)}."
            )

    @property
    def name(self) -> str:
        """Its name in the audit log."""
        return f"{self.kind} above {value_of(self.above):g}"

    @property
    def is_parallel(self) -> bool:
        """Whether every step that it would pick is taken, and not just the first."""
        return self.kind == "every"


def highest(above: Number = 0) -> Picker:
    """Pick the step with the highest score. A tie goes to the one listed first.

    Args:
        above: The score that a step must exceed. If none does, the run ends.

    Returns:
        A picker for `Agent`.

    Raises:
        WiringError: If `above` is negative, or 1 or more.
    """

    def pick(scores: Sequence[float]) -> int | None:
        return max(_passing(scores, above), key=scores.__getitem__, default=None)

    return Picker("highest", above, pick)


def first(above: Number = 0) -> Picker:
    """Pick the first step, in the order listed, whose score exceeds a threshold.

    Args:
        above: The score that a step must exceed. If none does, the run ends.

    Returns:
        A picker for `Agent`.

    Raises:
        WiringError: If `above` is negative, or 1 or more.
    """
    return Picker("first", above, lambda scores: min(_passing(scores, above), default=None))


def every(above: Number = 0) -> Picker:
    """Pick every step whose score exceeds a threshold. They run in parallel, and are then joined.

    Args:
        above: The score that a step must exceed. If none does, the run ends.

    Returns:
        A picker for `Agent`.

    Raises:
        WiringError: If `above` is negative, or 1 or more.
    """
    return Picker("every", above, lambda scores: min(_passing(scores, above), default=None))


def _passing(scores: Sequence[float], above: Number) -> list[int]:
    least = value_of(above)
    return [index for index, score in enumerate(scores) if score > least]
