"""Reads a glossary file, which has one `term: meaning` per line."""

import re
from pathlib import Path

from scoregraph import InputError
from scoregraph.text import describe
from scoregraph.tools.data.delimited import open_text

_MAX_CHARACTERS = 1_000_000
_ENTRY = re.compile(r"[-*|\s]*+([^:：=|\t]{1,80}?)[*`\s]{0,200}[:：=|\t][*\s]*(.+)")


def is_structured(path: str) -> bool:
    """Whether it is a YAML file of definitions or a dbt manifest, and not one of plain lines."""
    return path.lower().endswith((".yaml", ".yml", ".json"))


def read_glossary(path: str | None, encoding: str | None) -> dict[str, str]:
    """Returns the meanings by term. Raises InputError if the file is unreadable or has none."""
    if not path or is_structured(path):
        return {}
    try:
        with open_text(Path(path), encoding) as file:
            text = file.read(_MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"The glossary can't be read. {describe(error)}") from None
    if len(text) > _MAX_CHARACTERS:
        raise InputError(f"The glossary {path} is over {_MAX_CHARACTERS:,} characters.")
    entries: dict[str, str] = {}
    for line in map(str.strip, text.splitlines()):
        if not line or line.startswith("#") or not re.search(r"\w", line):
            continue
        if found := _ENTRY.fullmatch(" ".join(line.split(" "))):
            entries[found[1].strip("`\"' ")] = found[2].strip('|" ')
        elif entries:  # a continuation line
            entries[next(reversed(entries))] += f" {line}"
    if not entries:
        raise InputError(f"The glossary {path} has no line of the form `term: meaning`.")
    return entries
