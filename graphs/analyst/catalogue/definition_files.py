"""Reads and writes the YAML file in which a team keeps its definitions."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import yaml
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from scoregraph import InputError
from scoregraph.graphs.analyst.catalogue import dbt
from scoregraph.graphs.analyst.catalogue.entries import FOLLOW_UP, MAX_LENGTH, PERIOD, Entry
from scoregraph.graphs.analyst.catalogue.layouts import Layout
from scoregraph.text import describe

MAX_MANIFEST_BYTES = 200_000_000
_MAX_YAML_BYTES, _MAX_ENTRIES = 2_000_000, 50_000
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_LENGTH)]


class Found(NamedTuple):
    entries: list[Entry]
    skipped: list[str]  # what a dbt project has that can't be loaded, and why
    is_manifest: bool = False


class _Query(BaseModel):
    model_config = ConfigDict(extra="forbid")

    question: Text
    sql: str = Field(min_length=1)
    values: list[list[str]] = []
    dialect: str | None = Field(default=None, pattern="^(duckdb|sqlite|postgres|mysql)$")
    follow_up: bool = False


class _Section(BaseModel):
    """What holds for data that is like `tables`, or for all data if there are none."""

    model_config = ConfigDict(extra="forbid")

    tables: Layout = {}
    definitions: dict[Text, Text] = {}
    rules: list[Text] = []
    queries: list[_Query] = []
    descriptions: dict[Text, Text] = {}
    links: dict[Text, Text] = {}
    private: list[Text] = []

    def entries(self) -> Iterator[Entry]:
        layout = self.tables
        for term, meaning in self.definitions.items():
            plain = meaning.replace("\N{NO-BREAK SPACE}", " ")
            yield Entry(kind="definition", term=term, meaning=plain, layout=layout)
        yield from (Entry(kind="rule", meaning=rule, layout=layout) for rule in self.rules)
        for query in self.queries:
            has_date = bool(re.search(r"\b(19|20)\d\d\b", query.sql))
            yield Entry(
                kind="query",
                term=query.question,
                meaning=query.sql.strip(),
                layout=layout,
                shape=FOLLOW_UP * query.follow_up + PERIOD * has_date,
                slots=query.values,
                dialect=query.dialect,
            )
        for name, text in self.descriptions.items():
            yield Entry(kind="description", term=name, meaning=text)
        yield from (Entry(kind="link", term=a, meaning=b) for a, b in self.links.items())
        yield from (Entry(kind="private", term=column) for column in self.private)

    def add(self, entry: Entry) -> None:
        match entry.kind:
            case "rule":
                self.rules.append(entry.meaning)
            case "private":
                self.private.append(entry.term)
            case "query":
                query = _Query(question=entry.term, sql=entry.meaning, values=entry.slots)
                query.dialect, query.follow_up = entry.dialect, entry.shape.startswith(FOLLOW_UP)
                self.queries.append(query)
            case kind:
                getattr(self, f"{kind}s")[entry.term] = entry.meaning


class _Loader(yaml.BaseLoader):
    """Keeps every value as text, so "no" is not False, and refuses what would lose an entry."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.YAMLError("It has an alias. Put a text that starts with * in quotes.")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for name, _ in node.value:
            if (folded := str(name.value).strip().lower()) in seen:
                raise yaml.YAMLError(f'Line {name.start_mark.line + 1} repeats "{name.value}".')
            seen.add(folded)
        return super().construct_mapping(node, deep)


def read_entries(path: str) -> Found:
    """Reads a definitions file or a dbt manifest. Raises InputError."""
    try:
        with Path(path).open("rb") as file:
            return parse_entries(file.read(MAX_MANIFEST_BYTES + 1), Path(path).name)
    except OSError as error:
        raise InputError(f"The definitions can't be read. {describe(error)}") from None


def parse_entries(content: bytes, name: str) -> Found:
    """Like `read_entries`, for a file's content."""
    is_manifest = b'"dbt_schema_version"' in content[:2000]
    if len(content) > (limit := MAX_MANIFEST_BYTES if is_manifest else _MAX_YAML_BYTES):
        raise InputError(f"{name} is over {limit // 1_000_000} MB.")
    try:
        if is_manifest:
            found = Found(*dbt.read_manifest(json.loads(content)), is_manifest=True)
        else:
            sections = (s for document in yaml.load_all(content, _Loader) for s in _parts(document))
            found = Found([entry for section in sections for entry in section.entries()], [])
            terms = (entry for entry in found.entries if entry.kind == "definition")
            _refuse_repeats((entry.stored_key(""), entry.term) for entry in terms)
    except ValidationError as error:
        raise InputError(f"{name} is not a file of definitions. {describe(error)}") from None
    except yaml.reader.ReaderError:
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{name} can't be read: {' '.join(str(error).split())[:400]}") from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply.") from None
    if not 0 < len(found.entries) <= _MAX_ENTRIES:
        count = f"over {_MAX_ENTRIES:,}" if found.entries else "no"
        raise InputError(" ".join([f"{name} has {count} definitions.", *found.skipped[:3]]))
    return found


def _refuse_repeats(terms: Iterable[tuple[str, str]]) -> None:
    """Each term comes after its key. Of two with one key, only the last would be kept."""
    seen: dict[str, str] = {}
    for key, term in terms:
        if key in seen:
            raise ValueError(f'"{term}" repeats "{seen[key]}".')
        seen[key] = term


def _parts(document: Any) -> Iterator[_Section]:
    for part in document if isinstance(document, list) else [document] * bool(document):
        if not isinstance(part, dict):
            raise ValueError(f'"{str(part)[:80]}" is not of the form `term: meaning`.')
        headed = {name.strip().lower(): value for name, value in part.items()}
        if not headed.keys() & _Section.model_fields.keys():
            headed = {"definitions": part}
        for name in ("rules", "private"):
            if isinstance(headed.get(name), str):
                headed[name] = [headed[name]] * bool(headed[name])
        for name in ("definitions", "descriptions", "links"):  # each line may have a dash
            lines = headed.get(name)
            if isinstance(lines, list) and all(isinstance(line, dict) for line in lines):
                _refuse_repeats((term, term) for line in lines for term in line)
                headed[name] = {term: text for line in lines for term, text in line.items()}
        yield _Section.model_validate({name: value for name, value in headed.items() if value})


def write_entries(entries: Sequence[Entry]) -> str:
    """Returns the file's text. It is sorted, so that a change is a small one in git."""
    sections: dict[str, _Section] = {}
    newest = {entry.stored_key(""): entry for entry in reversed(entries)}
    for entry in sorted(newest.values(), key=lambda entry: entry.name):
        name = json.dumps(entry.layout, sort_keys=True)
        sections.setdefault(name, _Section(tables=entry.layout)).add(entry)
    parts = [sections[name].model_dump(exclude_defaults=True) for name in sorted(sections)]
    return yaml.dump_all(parts, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_sequence(self, tag: str, sequence: Any, flow_style: bool | None = None) -> Any:
        """Writes a table's columns on one line."""
        is_short = all(isinstance(item, str) and len(item.split()) < 4 for item in sequence)
        return super().represent_sequence(tag, sequence, is_short)
