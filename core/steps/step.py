"""The Step class: an action, its scorer, its timeout and its retry rule."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, Protocol, TypedDict, Unpack, overload

from typing_extensions import TypeVar

from scoregraph.core.base.errors import WiringError
from scoregraph.core.steps.scorers import ScorerLike, not_run, scorer
from scoregraph.core.steps.state import State


@dataclass(frozen=True)
class Retry:
    """When and how often to retry a step's action.

    Attributes:
        attempts: The total number of attempts, including the first.
        on: The exception types to retry.
        wait: Seconds before the first retry. The wait doubles each time, up to a minute, plus
            jitter.
    """

    attempts: int = 3
    on: tuple[type[Exception], ...] = (TimeoutError, ConnectionError)
    wait: float = 0.5


S = TypeVar("S", bound=State, default=Any, contravariant=True)


class ContextLike(Protocol):
    """An action's `Context`, which this layer can't name."""

    run_id: str


class _Options(TypedDict, total=False):
    score: "ScorerLike | None"
    then: Sequence[str] | None
    name: str | None
    timeout: float | None
    retry: Retry | None
    recovers: bool
    durability: Literal["sync", "async", "later"]
    formerly: str | Sequence[str]


C = TypeVar("C", bound=ContextLike, default=Any)


class Step(Generic[S]):
    """One node of an agent's graph: an action, and the scorer that says when to take it.

    Args:
        action: A sync or async function of `(state)` or `(state, context)`. It returns a dict of
            the fields to change, or None.
        score: A scorer, a number or a function of the state. By default, `not_run(name)`.
        then: The names of the steps that may follow. By default any, and with `[]` none.
        name: The step's name. By default, the action's.
        timeout: Seconds allowed for each attempt. A sync action that times out is not retried,
            because its thread can't be stopped.
        retry: The retry rule. By default, there is one attempt.
        recovers: Whether this step's success clears the run's earlier failures.
        durability: When the steps before this one are stored. `"sync"` stores them before it
            starts. `"async"` stores them while it runs, which is safe if it changes things only
            through a guard. `"later"` stores them with the next step, which suits such a step if it
            is also quick.
        each: A list field or property. The action is called for each item, in parallel, and gets it
            in place of the state. `timeout` and `retry` apply to each call.
        into: The list field that gets the results of `each`, in the items' order.
        concurrency: How many items of `each` are worked on at once.
        formerly: The name or names that the step had before, so that stored runs can go on.

    Raises:
        WiringError: If an option or the action's signature is invalid.
    """

    @overload
    def __init__(self, action: Callable[[S], object], **options: Unpack[_Options]) -> None: ...
    @overload
    def __init__(self, action: Callable[[S, C], object], **options: Unpack[_Options]) -> None: ...
    @overload
    def __init__(
        self: "Step[Any]",
        action: Callable[[Any], object] | Callable[[Any, Any], object],
        *,
        each: str,
        into: str | None = None,
        concurrency: int = 10,
        **options: Unpack[_Options],
    ) -> None: ...
    def __init__(
        self,
        action: Callable[..., Any],
        *,
        score: "ScorerLike | None" = None,
        then: Sequence[str] | None = None,
        name: str | None = None,
        timeout: float | None = None,
        retry: Retry | None = None,
        recovers: bool = False,
        durability: Literal["sync", "async", "later"] = "sync",
        each: str | None = None,
        into: str | None = None,
        concurrency: int = 10,
        formerly: str | Sequence[str] = (),
    ) -> None:
        self.name: str = name or getattr(action, "__name__", None) or repr(action)
        if not self.name.isidentifier():
            raise WiringError(f"Step {self.name} needs a name= of letters, digits and underscores.")
        if timeout is not None and not timeout > 0:
            raise WiringError(f"Step {self.name} needs a timeout above 0, not {timeout}.")
        if durability not in ("sync", "async", "later"):
            raise WiringError(f'The durability of step {self.name} is "sync", "async" or "later".')
        if concurrency < 1 or (into and not each):
            raise WiringError(f"Step {self.name} needs each= for into=, and a concurrency above 0.")
        self.formerly = [formerly] if isinstance(formerly, str) else list(formerly)
        if not all(isinstance(old, str) and old.isidentifier() for old in self.formerly):
            raise WiringError(f"Step {self.name} needs step names for formerly=, not {formerly!r}.")
        self.each, self.into, self.concurrency = each, into, concurrency
        self.action: Callable[..., Any] = action
        self.takes_context = _takes_context(self.name, action)
        self.score = not_run(self.name) if score is None else scorer(score)
        self.then = [then] if isinstance(then, str) else then
        self.timeout = timeout
        self.retry = retry or Retry(attempts=1)
        self.recovers = recovers
        self.durability = durability


def _takes_context(name: str, action: Callable[..., Any]) -> bool:
    for arguments in (["state"], ["state", "context"]):
        try:
            inspect.signature(action).bind(*arguments)
        except TypeError:
            continue
        return len(arguments) == 2
    raise WiringError(f"Step {name} needs an action that takes (state) or (state, context).")
