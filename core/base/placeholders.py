"""Placeholders such as `[email 1]`, which stand for private values in what a model is sent."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

# Takes a text, and gives the kind and the text of each private value in it.
Finder = Callable[[str], Iterable[tuple[str, str]]]
PLACEHOLDER = re.compile(r"\[[a-z]{1,20} \d{1,7}\]")


class Placeholders:
    """Gives equal values one placeholder. `values` has each one's value, and is plain data."""

    def __init__(self, values: Mapping[str, Any] | None = None) -> None:
        self.values = dict(values or {})
        self._names = {str(value): name for name, value in self.values.items()}
        self._reserved: set[str] = set()
        self._counts: Counter[str] = Counter()

    def reserve(self, text: str) -> None:
        """Keep clear of what already looks like a placeholder in `text`."""
        self._reserved.update(PLACEHOLDER.findall(text))

    def of(self, value: Any, kind: str) -> str:
        """Return the value's placeholder."""
        kind = re.sub("[^a-z]", "", kind.lower())[:20] or "private"
        while str(value) not in self._names:
            self._counts[kind] += 1
            name = f"[{kind} {self._counts[kind]}]"
            if name not in self.values and name not in self._reserved:
                self.values[name], self._names[str(value)] = value, name
        return self._names[str(value)]

    def hide(self, text: str, finder: Finder) -> str:
        """Return the text with a placeholder for each value that `finder` finds in it."""
        return substitute(text, {found: self.of(found, kind) for kind, found in finder(text)})

    def adopt(self, text: str, values: Mapping[str, Any]) -> str:
        """Return a text that has placeholders for `values`, with this object's in their place."""
        return PLACEHOLDER.sub(
            lambda found: self.of(values[name], name) if (name := found[0]) in values else name,
            text,
        )

    def reveal(self, text: str, written: Callable[[Any], str] = str) -> str:
        """Return the text with the values put back, each as `written` gives it."""
        return PLACEHOLDER.sub(
            lambda found: written(self.values[found[0]]) if found[0] in self.values else found[0],
            text,
        )


def redacted(value: Any, finder: Finder) -> Any:
    """Return plain data with a mark such as `[email]` in place of each private text."""
    if isinstance(value, dict):
        keys = Placeholders()  # they are numbered, or two keys would become one
        return {
            keys.hide(key, finder) if isinstance(key, str) else key: redacted(item, finder)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [redacted(item, finder) for item in value]
    if not isinstance(value, str):
        return value
    return substitute(value, {found: f"[{kind}]" for kind, found in finder(value)})


def substitute(text: str, replacements: Mapping[str, str]) -> str:
    """Replace each key in one pass, the longest first."""
    if not (keys := sorted(filter(None, replacements), key=len, reverse=True)):
        return text
    return re.sub("|".join(map(re.escape, keys)), lambda found: replacements[found[0]], text)
