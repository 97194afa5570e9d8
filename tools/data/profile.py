"""A source's profile: its tables, columns and statistics, without its data."""

import codecs
import fnmatch
import re
import shlex
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

Kind = Literal["number", "date", "text"]
Dialect = Literal["duckdb", "sqlite", "postgres", "mysql"]

_ACCENTS = re.compile("[\u0300-\u036f]")
_ROWS = re.compile(r"(.{1,300}:)?\d{1,10}(-\d{1,10})?(, ?\d{1,10}(-\d{1,10})?)*", re.ASCII)
# Left out when empty, so that a run's stored input compares equal to that of an earlier release.
_OPTIONAL = Field(exclude_if=lambda value: value in (None, (), {}))


class FileOptions(BaseModel):
    """The settings that can differ from file to file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    encoding: str | None = None
    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    decimal: Literal[".", ","] | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    header_row: int | None = Field(default=None, ge=0)
    sheet: str | None = None

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str | None) -> str | None:
        try:
            "".encode(encoding or "utf-8")
            return encoding and codecs.lookup(encoding).name
        except LookupError:
            raise ValueError(f"{encoding} is not a text encoding") from None


class ReadOptions(FileOptions):
    """Settings for what a file can leave ambiguous, as the flags of `scoregraph ask` give them.

    `files` overrides them for the files that fit a name or a pattern. `rows_of` has the versions of
    the files for which the rows were named.
    """

    keep_rows: Annotated[tuple[str, ...], _OPTIONAL, Field(max_length=200)] = ()
    skip_rows: Annotated[tuple[str, ...], _OPTIONAL, Field(max_length=200)] = ()
    combine: Annotated[bool | None, _OPTIONAL] = None
    fill: Annotated[bool | None, _OPTIONAL] = None
    negative: Annotated[Literal["CR", "DR"] | None, _OPTIONAL] = None
    hidden: Annotated[bool | None, _OPTIONAL] = None
    files: Annotated[dict[str, FileOptions], _OPTIONAL, Field(max_length=200)] = {}
    rows_of: Annotated[tuple[str, ...], _OPTIONAL, Field(max_length=2000)] = ()

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    def for_file(self, path: Path) -> "ReadOptions":
        """The options that hold for this file."""
        own = [each for pattern, each in self.files.items() if names_file(pattern, path)]
        return self.model_copy(update={k: v for each in own for k, v in each if v is not None})

    def updated(self, changes: Mapping[str, Any]) -> "ReadOptions":
        """These options with `changes` applied. Rows are added to those already named."""
        own = dict(self)
        for name, value in changes.items():
            is_rows = isinstance(own.get(name), tuple)
            own[name] = tuple(dict.fromkeys([*own[name], *value])) if is_rows else value
        for pattern, earlier in self.files.items() if "files" in changes else ():
            own["files"] = {**own["files"], pattern: dict(earlier) | own["files"].get(pattern, {})}
        return ReadOptions(**own)

    @field_validator("keep_rows", "skip_rows", mode="before")
    @classmethod
    def _row_numbers(cls, given: Any) -> list[str]:
        rows = [str(each) for each in (given if isinstance(given, list | tuple) else [given])]
        if not all(len(each) < 20_000 and _ROWS.fullmatch(each) for each in rows):
            raise ValueError("name rows by number, as in 7 or 7,9-12 or Sheet1:7")
        return rows


def names_file(pattern: str, path: Path) -> bool:
    """Whether this is the file's name or the end of its path, or a pattern that fits those."""
    own, end = fold(f"/{path.as_posix()}"), fold(f"/{pattern.removeprefix('./').lstrip('/')}")
    tail = "/" + "/".join(own.split("/")[-end.count("/") :])
    return tail == end or fnmatch.fnmatchcase(tail, end)


class Alternative(BaseModel):
    """One way to read a file: the `options` that choose it, and a sample of what it gives."""

    meaning: str
    options: dict[str, Any]
    sample: list[str] = []


class Doubt(BaseModel):
    """Something that a file leaves open. The first of `alternatives` is how it was read.

    It concerns only the queries that use `column`, if that is set. It is settled if the question or
    its query names one of `unless`. If it `blocks`, an answer that depends on it is refused, and
    not just marked.
    """

    text: str
    alternatives: list[Alternative] = []
    column: str | None = None
    unless: list[str] = []
    blocks: bool = False

    @property
    def message(self) -> str:
        """The text, followed by the flags that settle it."""
        ways = [
            flags(way.options) if self.blocks else f"{flags(way.options)} to {way.meaning}"
            for way in self.alternatives
        ]
        return f"{self.text} Pass {' or '.join(ways)}" if ways else self.text


class LeftOut(BaseModel):
    """A row that was not read as data. `row` names it for `keep_rows`.

    `label` is set if the row has a name of its own that a question may use, as "Gross profit" has.
    """

    row: str
    text: str
    reason: str
    label: str | None = None


class Column(BaseModel):
    """A column and its statistics. `name` is its name in queries, and `label` in the file."""

    name: str
    label: str
    kind: Kind
    other_names: list[str] = []  # what a question may also call it
    unit: str | None = None
    as_text: bool = False  # the database stores these numbers as text
    open_ended: bool = False  # some dates stand for "never", as infinity and 9999-12-31 do
    comparable: bool = True  # false for such as JSON, which a database can't group by
    clock: str | None = None  # for a length of time, how the file writes zero: 0:00 or 00:00:00
    settled_by: str | None = None  # the option without which its values would be ambiguous
    notes: list[str] = []
    doubt: str | None = None
    distinct: int = 0
    empty: int = 0
    unique: bool = False
    low: Any = None
    high: Any = None
    examples: list[Any] = []


class Table(BaseModel):
    """A table. `name` is unique in its source, and `place` is its schema and its name there.

    If `complete`, every value was seen. If `measured`, the number of rows and each column's range,
    blanks and uniqueness are exact. Otherwise they are those of a sample of `rows` rows.
    """

    name: str
    columns: list[Column]
    place: tuple[str, str] | None = None
    elsewhere: bool = False  # it is not on the search path, so SQL must name its schema
    rows: int = 0
    complete: bool = True
    measured: bool = True
    in_order: bool = False  # `rowid` gives the order of the rows in their file
    notes: list[str] = []
    # These can be long, and are found again from the file, so they are not stored with a run.
    doubts: list[Doubt] = Field(default=[], exclude=True)
    left_out: list[LeftOut] = Field(default=[], exclude=True)

    def seems_empty(self, column: Column) -> bool:
        """Whether the column is blank in every row that was seen, and not just unreadable."""
        return column.empty == self.rows > 0 and all(d.column != column.name for d in self.doubts)

    def column(self, name: str) -> Column | None:
        return next((c for c in self.columns if c.name.lower() == name.lower()), None)


class Link(BaseModel):
    """A foreign key: `columns` of `table` reference one row of `parent`."""

    table: str
    columns: list[str]
    parent: str
    parent_columns: list[str]


class Missing(BaseModel):
    """A table, or one `column` of it, that the source has and that can't be read."""

    table: str
    column: str | None = None
    schema_name: str = ""
    why: str = "this user has no grant on it"
    is_broken: bool = False  # nobody meant to hide it

    @property
    def message(self) -> str:
        table = ".".join(filter(None, (self.schema_name, self.table)))
        what = f"The column {self.column} of {table}" if self.column else f"The table {table}"
        return f"{what} can't be read: {self.why.rstrip('.')}."


class Profile(BaseModel):
    dialect: Dialect
    tables: list[Table]
    links: list[Link] = []
    missing: list[Missing] = []
    ignores_case: bool = True  # text compares equal in any letter case, with or without accents

    def table(self, name: str, schema: str = "") -> Table | None:
        """The table that a query means by `name` or `schema.name`."""
        if schema and any(table.place for table in self.tables[:1]):
            wanted = f"{schema}.{name}"
            named = [(".".join(table.place or ()), table) for table in self.tables]
        elif schema.lower() in ("", "main", "public"):
            wanted, named = name, [(table.name, table) for table in self.tables]
        else:
            return None
        exact = next((table for own, table in named if own == wanted), None)
        return exact or next((table for own, table in named if own.lower() == wanted.lower()), None)


class Result(BaseModel):
    """A query's rows, as JSON. `types` says what each column's values were before that."""

    columns: list[str]
    types: list[str] = []  # integer, float, boolean, date or text
    rows: list[list[Any]]
    truncated: bool = False


def flags(options: Mapping[str, Any]) -> str:
    """The options as they are written on the command line."""
    words = []
    for name, value in options.items():
        flag = name.replace("_", "-")
        if name == "files":
            words += [
                flags({key: f"{file}:{each}" for key, each in own.items() if each is not None})
                for file, own in value.items()
            ]
        elif isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            values = value if isinstance(value, list | tuple) else [value]
            words += [f"--{flag} {shlex.quote(str(each))}" for each in values]
    return " ".join(words)


def fold(text: str) -> str:
    """`text` without its letter case and accents."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).lower()


def identifiers(labels: list[str], blank: str = "column") -> list[str]:
    """A distinct lower-case name for each label."""
    names: dict[str, None] = {}
    for position, label in enumerate(labels, 1):
        expanded = fold(label).replace("%", " percent ").replace("#", " number ")
        stem = "_".join(re.findall(r"[^\W_]+", expanded))[:60] or f"{blank}_{position}"
        name = stem if stem not in names else f"{stem}_{position}"
        while name in names:
            name += "_"
        names[name] = None
    return list(names)


def quoted(name: str, dialect: str = "") -> str:
    mark = "`" if dialect == "mysql" else '"'
    return mark + name.replace(mark, 2 * mark) + mark


def literal(text: str, dialect: str = "") -> str:
    text = text.replace("\\", "\\\\") if dialect == "mysql" else text
    return "'" + text.replace("'", "''") + "'"
