"""A goal that doesn't spell out its steps, and the small world in which it can be reached."""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from scoregraph import ToolError, tool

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


def find(given: object, known, what: str) -> str:
    """Return the one known name that is meant: exactly, or else by whole words."""

    def words(text: object) -> set[str]:
        return set(re.findall(r"[a-z0-9]+", str(text).lower()))

    wanted = words(given)
    found = [k for k in known if words(k) == wanted]
    if not found and wanted:
        found = [k for k in known if wanted <= words(k) or words(k) <= wanted]
    if len(found) != 1:
        raise ToolError(f"Unknown {what}: {given!r}.")
    return found[0]


def trips(world: World, fault: str, times: int = 1) -> bool:
    """Tell whether this fault strikes now. It strikes only the first few times."""
    if world._fault != fault or world._strikes >= times:
        return False
    world._strikes += 1
    return True


def exactly(**changes: object):
    """Make a check that a world differs from its start by just these changes.

    A dict is laid over the starting one, and None in it removes a key.
    """

    def is_met(world: World) -> bool:
        for key, wanted in vars(type(world)(world._fault)).items():
            if key.startswith("_"):
                continue
            if key in changes and isinstance(wanted, dict):
                wanted = {k: v for k, v in {**wanted, **changes[key]}.items() if v is not None}
            elif key in changes:
                wanted = changes[key]
            if getattr(world, key) != wanted:
                return False
        return True

    return is_met
