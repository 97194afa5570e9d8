"""An option's utility: P(success) * value - cost + w * information gain, mapped to 0..1."""

from collections.abc import Callable

from scoregraph import Scorer, fixed, tunable
from scoregraph.graphs.thinker.state import Option, ThinkerState

MAX_OPTIONS = 3
# In calls: with more than this, a tool's record outweighs the model's estimate.
_ESTIMATE_WEIGHT = tunable("estimate_weight", 3, low=0.5, high=20)
_COSTS = {
    "read": tunable("cost_of_read", 0.02, high=0.4),
    "write": tunable("cost_of_write", 0.05, high=0.4),
    "dangerous": tunable("cost_of_dangerous", 0.08, high=0.4),
}
_COST_OF_TIME, _SLOW_SECONDS = 0.1, 30
_LOWEST, _HIGHEST = -0.5, 2


def of_option(index: int, curiosity: float) -> Scorer:
    def exists(state: ThinkerState) -> bool:
        return index < len(state.options)

    def part(name: str, read: Callable[[Option], float]) -> Scorer:
        return Scorer(name, lambda state: read(state.options[index]) if exists(state) else 0)

    def about(state: ThinkerState) -> str:
        calls = state.options[index].calls if exists(state) else []
        return ", ".join(dict.fromkeys(call.tool for call in calls)) or "none"

    success = Scorer(
        "success",
        lambda v: (1 - v[2]) * v[0] + v[2] * v[1],
        (
            part("estimate", lambda option: option.estimate),
            part("record", lambda option: option.recorded_successes / (option.recorded_calls or 1)),
            part("record_weight", _record_weight),
        ),
    )
    return Scorer(
        "utility",
        lambda v: _normalized(v[0] * v[1] - v[2] + v[3] * v[4]) if v[1] else 0,
        (
            success,
            part("value", lambda option: option.value),
            part("cost", _cost),
            part("information_gain", lambda option: option.gain),
            fixed(tunable("curiosity", curiosity)),
        ),
        about=about,
    )


def _utility_of_nothing(state: ThinkerState) -> float:
    """The worth of doing nothing, which an action has to beat."""
    return _normalized(0) if state.options else 0


of_nothing = Scorer("utility(nothing)", _utility_of_nothing)


def _normalized(utility: float) -> float:
    return min(1.0, max(0.0, (utility - _LOWEST) / (_HIGHEST - _LOWEST)))


def _record_weight(option: Option) -> float:
    return option.recorded_calls / (option.recorded_calls + _ESTIMATE_WEIGHT.value)


def _cost(option: Option) -> float:
    risk = max(_COSTS[call.risk].value for call in option.calls)
    return risk + _COST_OF_TIME * option.seconds / (option.seconds + _SLOW_SECONDS)
