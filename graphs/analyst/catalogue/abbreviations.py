"""Expands abbreviated and run-together column names into words."""

import re
from collections.abc import Iterator

from scoregraph.graphs.analyst.catalogue.words import name_words, singular, word_set
from scoregraph.tools.data.profile import Profile, Table

_SUFFIXES = ("name", "number", "code", "type", "date", "year", "id")
_ABBREVIATIONS = {
    "addr": "address", "amt": "amount", "cnt": "count", "desc": "description", "dob": "birth date",
    "pct": "percent", "pos": "position", "pts": "points", "tel": "phone", "yr": "year",
    "surname": "last name", "forename": "first name", "firstname": "first name",
    "lastname": "last name", "fullname": "full name", "nbr": "number", "num": "number",
    "qty": "quantity", "dept": "department", "avg": "average", "dt": "date", "nm": "name",
    "cd": "code", "txn": "transaction", "tx": "transaction", "ts": "time", "mins": "minutes",
    "hrs": "hours", "rev": "revenue", "yn": "flag", "flg": "flag", "sts": "status",
    "stat": "status", "typ": "type", "cat": "category", "emp": "employee", "acct": "account",
    "pmt": "payment", "appt": "appointment", "cust": "customer", "prod": "product",
    "wt": "weight", "ht": "height", "bal": "balance", "mgr": "manager", "orig": "origin",
}  # fmt: skip
# In brackets after a name, these are units.
_UNITS = {
    "min": "minutes",
    "hr": "hours",
    "h": "hours",
    "sec": "seconds",
    "lb": "pounds",
    "lbs": "pounds",
}
_INITIALS = {"f": "first", "l": "last", "m": "middle"}
_TABLE_FILLER = word_set("data list info tbl table dim fact ref")
_STOP_WORDS = word_set("of the by in to a s at on for is has and was or")


def abbreviates(short: str, word: str) -> bool:
    """Whether `short` abbreviates `word`, as a prefix or without the vowels: cust, shpmt."""
    if word.startswith(short):
        return len(short) > 2
    is_skeleton = len(short) > 2 and not re.search("[aeiou]", short[3 if len(short) > 3 else 1 :])
    is_clipped = word.startswith(short[:3]) or not re.search("[aeiou]", short[1:])
    return is_skeleton and is_clipped and bool(re.match(".*".join(map(re.escape, short)), word))


def expanded(word: str) -> str:
    """The word in full, if it is a common abbreviation that is no word itself."""
    short = singular(word)
    return word if short in ("cat", "stat", "desc", "num") else _ABBREVIATIONS.get(short, word)


def table_words(name: str) -> list[str]:
    """The words of a table's name, expanded, without numbers or filler such as "tbl"."""
    words = name_words(name)
    kept = [word for word in words if word not in _TABLE_FILLER and not word.isdigit()]
    return [part for word in kept or words for part in _ABBREVIATIONS.get(word, word).split()]


class NameExpander:
    """Expands column names: `StuID` in a table of students is "student id".

    It also splits words that are run together: `pettype` is "pet type".
    """

    def __init__(self, profile: Profile) -> None:
        self._parents: dict[tuple[str, str], list[str]] = {}
        for link in profile.links:
            for name in link.columns:
                self._parents.setdefault((link.table, name), []).append(link.parent)
        self._tables = {t.name: list(map(singular, table_words(t.name))) for t in profile.tables}
        self._prefixes = {
            t.name: len(t.columns) > 3
            and len({(*name_words(c.label), "")[0] for c in t.columns}) < 2
            for t in profile.tables
        }
        labels = (column.label for table in profile.tables for column in table.columns)
        self._known = {word for label in labels for word in name_words(label) if len(word) > 2}
        self._known |= {word for words in self._tables.values() for word in words if len(word) > 2}

    def words(self, table: Table, name: str, label: str) -> list[str]:
        parents = self._parents.get((table.name, name), [])
        owners = [word for owner in (*parents, table.name) for word in self._tables[owner]]
        words = [part for word in name_words(label) for part in self._split(word, owners)]
        if len(words) > 1:
            words[-1] = _UNITS.get(words[-1], words[-1]) if label.endswith(")") else words[-1]
        if words[:2] == ["sum", "of"] and words[2:]:  # as a pivot table names its figures
            words = words[2:]
        if len(words) == 2 and words[1] in _SUFFIXES:
            words[0] = _spelt_out(words[0], words[1], table, owners)
        words = [w for w in words if w not in _STOP_WORDS or w == words[-1] == "in"] or words
        prefix = self._prefixes[table.name]  # a prefix that all columns share has no meaning
        return words[1:] if prefix and words[1:] and words[1:] != ["id"] else words

    def _split(self, word: str, owners: list[str]) -> Iterator[str]:
        for cut in range(1, len(word) - 1) if word not in _ABBREVIATIONS else ():
            head, tail = word[:cut], word[cut:]
            owned = any(owner.startswith(head) for owner in owners) and (cut > 2 or tail == "name")
            known = head in self._known and (tail in _SUFFIXES or tail in self._known)
            if known or (tail in _SUFFIXES and owned) or (tail == "name" and head in "fl"):
                yield from (head, tail)
                return
        yield from _ABBREVIATIONS.get(word, word).split()


def _spelt_out(start: str, suffix: str, table: Table, owners: list[str]) -> str:
    """The word that a name such as `fname` or `cid` starts with."""
    personal = _INITIALS.get(start) if suffix == "name" else None
    paired = sum(c.name.lower().replace("_", "") in ("fname", "lname") for c in table.columns)
    owner = next((word for word in owners if word.startswith(start)), None)
    return (personal if paired == 2 else None) or owner or personal or start
