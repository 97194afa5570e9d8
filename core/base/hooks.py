"""What the core needs from the layers above it. The package's `__init__` supplies these."""

from collections.abc import Awaitable, Callable
from typing import Any

# Each takes a cancelled run's id and the settings, undoes the run's writes, and returns the run.
finish_cancelled: list[Callable[[str, Any], Awaitable[Any]]] = []
# Each takes an analyst's run, and returns it as a DataFrame, or as HTML.
to_pandas: list[Callable[[Any], Any]] = []
to_html: list[Callable[[Any], str | None]] = []
