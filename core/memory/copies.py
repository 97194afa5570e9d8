"""Finds a run's copies of forgotten memories in a value, and takes each one out whole.

Only the runs that a memory is linked to are looked at, and no text is ever edited in part.
"""

import dataclasses
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from langgraph.types import Interrupt

from scoregraph.core.base.storable import FORGOTTEN

# The values of these keys are names from the program.
_NAMES = frozenset(
    {"slot", "execution", "call", "id", "tool", "kind", "status", "role", "type", "model", "by"}
    | {"decision", "on", "run", "of", "changed", "statuses", "last", "together", "names"}
)


@dataclass(frozen=True)
class Turn:
    """What one run of a thread was told, and whether that is being forgotten."""

    said: frozenset[str]
    is_forgotten: bool


@dataclass
class Remover:
    """Removes copies from the values of one run.

    `words` are looked for everywhere, and `quoted` only in prompts: a model's reply, or words that
    the run was also given itself. `turns` are its thread's, up to its own. `has_blanked` is set
    once a value that the run might use has been replaced.
    """

    ids: frozenset[str]
    words: Sequence[str]
    quoted: Sequence[str]
    turns: Sequence[Turn]
    has_blanked: bool = False

    def __post_init__(self) -> None:
        self._own = {text for turn in self.turns if not turn.is_forgotten for text in turn.said}

    def without_copies(self, value: Any) -> Any:
        if isinstance(value, str):
            is_copy = value not in self._own and holds(value, self.words)
            self.has_blanked |= is_copy
            return FORGOTTEN if is_copy else value
        if isinstance(value, dict):
            return {key: self._field(key, item) for key, item in value.items()}
        if isinstance(value, list):
            kept = (item for item in self._without_turns(value) if not self._is_recalled(item))
            return [self.without_copies(item) for item in kept]
        if type(value) is tuple:
            return tuple(map(self.without_copies, value))
        if isinstance(value, Interrupt):
            return dataclasses.replace(value, value=self.without_copies(value.value))
        return value

    def _field(self, key: Any, value: Any) -> Any:
        if key in _NAMES and not (isinstance(value, str) and " " in value):
            return value
        if key == "prompt" and isinstance(value, list) and all(map(_is_message, value)):
            sought = [*self.words, *self.quoted]
            return [
                {"role": message["role"], "content": FORGOTTEN}
                if any(holds(text, sought) for text in texts_in(message))
                else message
                for message in value
            ]
        return self.without_copies(value)

    def _is_recalled(self, item: Any) -> bool:
        """Whether an item is a memory as it was recalled. One that has no id goes by its text."""
        if not (isinstance(item, dict) and {"kind", "text"} <= item.keys()):
            return False
        if isinstance(item.get("id"), str):
            return item["id"] in self.ids
        return "citation" in item and holds(str(item["text"]), [*self.words, *self.quoted])

    def _without_turns(self, items: list[Any]) -> list[Any]:
        """Take the forgotten turns out of a conversation. Equal turns are told apart by order."""
        if not (any(turn.is_forgotten for turn in self.turns) and all(map(_is_message, items))):
            return items
        kept, replies, turns = list[Any](), list[Any](), list(self.turns)
        for message in reversed(items):
            replies.append(message)
            if message["role"] == "user":
                said = str(message.get("content"))
                found = next(
                    (n for n in reversed(range(len(turns))) if said in turns[n].said), None
                )
                if found is None or not turns[found].is_forgotten:
                    kept += replies
                turns, replies = turns[:found], []
        return [*reversed(kept + replies)]


def holds(value: str, texts: Sequence[str]) -> bool:
    """Whether a value has one of the texts in it as whole words, plain or escaped as JSON."""
    for text in texts:
        for form in {text, json.dumps(text)[1:-1]} if "\\" in value else (text,):
            if form in value and re.search(_as_whole_words(form), value):
                return True
    return False


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from texts_in([item for key, item in value.items() if key not in _NAMES])
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item)


def _as_whole_words(text: str) -> str:
    before = r"(?:(?<![A-Za-z0-9])|(?<=\\n))" if text[0].isalnum() else ""
    after = r"(?![A-Za-z0-9]|(?<=\d)[.,]\d)" if text[-1].isalnum() else ""
    return before + re.escape(text) + after


def _is_message(item: Any) -> bool:
    return isinstance(item, dict) and "role" in item
