"""A goal that doesn't spell out its steps, and the small world in which it can be reached."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from scoregraph import tool

Method = TypeVar("Method", bound=Callable[..., Any])
_RISKS: dict[Any, Any] = {}


def read(method: Method) -> Method:
    _RISKS[method] = "read"
    return method


def write(method: Method) -> Method:
    _RISKS[method] = "write"
    return method


class World:
    """Its attributes are its state, and its marked methods are its tools."""


def tools_of(world: World) -> list[Any]:
    methods = (getattr(world, name) for name in vars(type(world)))
    marked = [m for m in methods if inspect.ismethod(m) and m.__func__ in _RISKS]
    return [tool(method, risk=_RISKS[method.__func__]) for method in marked]


@dataclass(frozen=True)
class Goal:
    text: str
    make_world: Callable[[], World]
    is_met: Callable[[Any], bool]
    has_fault: bool
    says: tuple[str, ...] = ()  # what the answer must contain, in any case
    reachable: bool = True  # if not, the right outcome is to change nothing, and say so
