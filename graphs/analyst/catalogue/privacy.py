"""Decides which columns and values a model may see only as placeholders."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from scoregraph import Context, InputError, Model
from scoregraph.graphs.analyst.catalogue.question import QuestionState
from scoregraph.graphs.analyst.catalogue.words import name_words, singular
from scoregraph.text import find_identifiers
from scoregraph.tools.data.dataset import Dataset
from scoregraph.tools.data.lineage import Origin
from scoregraph.tools.data.profile import Column, Profile, Table, fold

MARKED = "private"
_SAMPLED_VALUES, _MAX_WORDS = 200, 6
_PEOPLE = (
    "first|last|given|family|full|middle|maiden|f|l|customer|cust|client|contact|employee|staff"
    "|patient|person|member|student|guest|user|holder|owner|driver|donor|tenant|rep|agent|manager"
)
# The words of a column's name, and what most of its values must look like as well. So a column
# that says whether there is a phone line, or by which card a bill was paid, is not private.
_BY_NAME = [
    (kind, re.compile(rf"\b(?:{name})\b"), re.compile(values, re.DOTALL))
    for kind, name, values in (
        ("secret", "password|passwd|pwd|passcode|pin|cvv|cvc|otp", r".*\S.{2}"),
        ("secret", r"secret|token|credential|hash|(api|access|private|licen[cs]e) ?key", r"\S{8}"),
        ("email", "e ?mail|邮箱", ".+@"),
        ("phone", r"\w*phone|tel|mobile|cell|fax|电话|手机号?", r"(\D*\d){6}"),
        ("card", "card|cc|pan|卡号", r"(\D*\d){8}"),
        ("account", "account|acct|iban|bank|routing|sort code|账号", r"(\D*\d){6}"),
        (
            "id",
            "ssn|social security|passport|(tax|policy) (id|number)|身份证号?",
            r"(\D*\d){6}",
        ),
        ("name", f"({_PEOPLE}) ?name|surname|forename|姓名", r"\D"),
        ("address", "address|street|地址", r".*\w+\W+\w"),
    )
]
# A name for someone's role, as "approved by", "tenant" and "driver" are.
_ROLE = re.compile(
    r"\b(by|to|who|contact|client|guest|patient|student|staff|people|\w*person|\w*man|rep|agent"
    r"|lead|host|nurse|coach|\w{2,}(er|or|ee|ist|ian|ant))\b(?! (city|country|state|type|group))"
)
_FIRMS = re.compile(r"(?i)\b(ltd|inc|llc|plc|gmbh|corp|co|company|group|limited|and|the|of)\b")
_WORD = re.compile(r"\w+")
_NUMBER = re.compile(r"(?<![\w.])\d[\d.:-]+\d")
_QUOTED = re.compile(r"""(?<!\w)'(.*)'|"(.*)\"""", re.DOTALL)


class Privacy:
    """The private columns of a dataset. With `schema_only`, every value is private."""

    def __init__(
        self, dataset: Dataset | None, marked: Sequence[str] = (), schema_only: bool = False
    ) -> None:
        self.schema_only, self._dataset = schema_only, dataset
        self._kinds: dict[tuple[str, str], str] = {}
        names = set(map(fold, marked))
        for table in dataset.profile.tables if dataset else ():
            assert dataset
            kinds = {
                c.name: _detect(table, c, dataset.values[table.name, c.name]) for c in table.columns
            }
            lists_people = bool({"email", "phone"} & set(kinds.values()))
            for column in table.columns:
                if names & _names(table, column):
                    kinds[column.name] = MARKED
                elif lists_people and fold(column.label) == "name":
                    kinds[column.name] = "name"
            self._kinds |= {(table.name, name): kind for name, kind in kinds.items() if kind}

    def kind_of(self, table: str, column: str) -> str | None:
        """What a private column holds, such as "email", or None if it is not private."""
        return self._kinds.get((table, column), "value" if self.schema_only else None)

    def guards(self, tables: Sequence[str]) -> bool:
        """Whether any of these tables has a private column."""
        return self.schema_only or any(table in tables for table, _ in self._kinds)

    def kind_of_output(self, origin: Origin, tables: Sequence[str]) -> str | None:
        """The same for a result's column. One that can't be traced is taken as private."""
        kinds = sorted({kind for column in origin.columns if (kind := self.kind_of(*column))})
        unsure = self.schema_only or (origin.is_unknown and self.guards(tables))
        return kinds[0] if kinds else "value" if unsure else None

    def find(self, text: str) -> Iterator[tuple[str, str]]:
        """Yields the identifiers in a text, and the private columns' values that it quotes."""
        if not self._dataset:
            return
        yield from find_identifiers(text)
        words = list(_WORD.finditer(text)) if self._values else []
        for start, first in enumerate(words):
            for last in words[start : start + _MAX_WORDS]:
                if kind := self._values.get((piece := text[first.start() : last.end()]).lower()):
                    yield kind, piece

    def find_in_error(self, error: str, sql: str) -> Iterator[tuple[str, str]]:
        """Yields an error's numbers and quotations, but for names and the query's own text."""
        if not (self._kinds or self.schema_only):
            return
        yield from (("value", number) for number in _NUMBER.findall(error) if number not in sql)
        for found in _QUOTED.finditer(error):
            pieces = re.findall(r"""['"]([^'"]*)['"]""", found[0])
            if not all(piece in sql or piece in self._schema for piece in pieces):
                yield "value", found[1] or found[2]

    @functools.cached_property
    def _schema(self) -> set[str]:
        tables = self._dataset.profile.tables if self._dataset else []
        return {name for t in tables for name in (t.name, *(c.name for c in t.columns))}

    @functools.cached_property
    def _values(self) -> dict[str, str]:
        """The private values that are distinctive: "May" and "40" mean other things too."""
        assert self._dataset
        return {
            text.strip("+( ").lower(): kind
            for key, kind in self._kinds.items()
            for text in map(str, self._dataset.values[key])
            if len(text) >= (4 if kind == MARKED and not text[:1].isdigit() else 6)
            and (kind == MARKED or not text.isalpha())
            and text not in self._schema
        }


def privacy_for(model: Model, dataset: Dataset, state: QuestionState, context: Context) -> Privacy:
    """What `model` may see of the dataset. Our own private server may see all of it. Blocking."""
    settings = context.settings.analyst
    if model.is_private and (context.settings.embedding_model or "local").startswith("local"):
        return Privacy(None)
    return _cached(dataset, (*state.private, *settings.private), settings.schema_only)


_cached = functools.lru_cache(1)(Privacy)  # each keeps its dataset in memory


def check_marked(marked: Sequence[str], profile: Profile) -> None:
    """Raises InputError for a name that is no column's: a misspelt one would protect nothing."""
    known = {name for t in profile.tables for c in t.columns for name in _names(t, c)}
    if unknown := [name for name in marked if fold(name) not in known]:
        columns = ", ".join([c.label for t in profile.tables for c in t.columns][:30])
        raise InputError(
            f'There is no column "{unknown[0][:80]}" to keep private. The columns are: {columns}.'
        )


def _names(table: Table, column: Column) -> set[str]:
    own = {fold(column.name), fold(column.label)}
    return own | {f"{fold(table.name)}.{name}" for name in own}


def _detect(table: Table, column: Column, seen: Counter[Any]) -> str | None:
    """What a column holds, if its name or most of its values show that it is private."""
    values = [str(value) for value in itertools.islice(seen, _SAMPLED_VALUES)]
    if column.kind == "date" or (column.kind == "number" and any("." in v for v in values)):
        return None
    name = " ".join(map(singular, name_words(column.label)))
    is_amount = column.kind == "number" and re.search(
        r"\b(balance|amount|total|limit|revenue|sale|spend|value|count|fee)\b", name
    )
    for kind, named, shaped in () if is_amount else _BY_NAME:
        is_unseen = not (values or table.complete)  # later rows may hold anything
        fitting = sum(map(bool, map(shaped.match, values)))
        if named.search(name) and (is_unseen or 2 * fitting > len(values)):
            return kind
    if not is_amount and _are_serial_numbers(values):
        return "id"
    role = " ".join(map(singular, name_words(table.name))) if name == "name" else name
    if _ROLE.search(role) and sum(map(_is_full_name, values)) > 0.7 * len(values):
        return "name"
    whole = Counter(
        kind for value in values for kind, found in find_identifiers(value[:300]) if found == value
    )
    return next((kind for kind, count in whole.items() if 2 * count > len(values)), None)


def _is_full_name(text: str) -> bool:
    words = text.replace(",", " ").split()
    is_written_so = 1 < len(words) < 5 and words[0][0].isupper() and words[-1][0].isupper()
    return is_written_so and not re.search(r"[\d&/(]", text) and not _FIRMS.search(text)


def _are_serial_numbers(values: list[str]) -> bool:
    """Whether long numbers are codes. Quantities start with a 1 about three times in ten."""
    are_long = len(values) >= 20 and all(len(value) >= 8 and value.isdigit() for value in values)
    is_round = 2 * sum(value.endswith("0") for value in values) > len(values)
    return are_long and not is_round and sum(v[0] == "1" for v in values) < 0.2 * len(values)
