"""What the core needs from the layers above it. The package's `__init__` supplies these."""

from collections.abc import Awaitable, Callable
from typing import Any

# Each takes a cancelled run's id and the settings, undoes the run's writes, and returns the run.
finish_cancelled: list[Callable[[str, Any], Awaitable[Any]]] = []
