"""Reads a glossary file, which has one `term: meaning` per line."""

import re
from pathlib import Path

from scoregraph import InputError
from scoregraph.text import describe
from scoregraph.tools.data.delimited import open_text

_MAX_CHARACTERS = 1_000_000
_ENTRY = re.compile(
    r"(?P<marker>\d+[.)] |[-+*•] )?[*|\s]*+(?P<term>[^:：=|\t]{1,80}?)[*`\s]{0,200}[:：=|\t]"
    r"[*\s]*(?P<meaning>.+)"
)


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
    if not (meanings := _meanings(text)):
        raise InputError(f"The glossary {path} has no line of the form `term: meaning`.")
    return {term: " ".join(" ".join(lines).split()) for term, lines in meanings.items()}


def _meanings(text: str) -> dict[str, list[str]]:
    """The lines of each term's meaning. A term that is explained twice keeps both."""
    meanings: dict[str, list[str]] = {}
    lines, depth = list[str](), len(text)
    for whole in text.splitlines():
        line, indent = whole.strip(), len(whole) - len(whole.lstrip())
        if line.startswith("#") or not re.search(r"\w", line):
            continue
        found = _ENTRY.fullmatch(line)
        # An indented line goes on from the one above, even if it is "where status = 'Paid'".
        if found and (found["marker"] or indent <= depth):
            lines, depth = meanings.setdefault(found["term"].strip("`\"' -"), []), indent
            line = found["meaning"].strip('|" ')
        if line not in lines:
            lines.append(line)
    return meanings
