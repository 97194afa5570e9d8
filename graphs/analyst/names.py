"""Spells out the names of columns, which their makers cut short and run together."""

from collections.abc import Iterator

from scoregraph.graphs.analyst.question.words import name_words, singular, word_set
from scoregraph.tools.data.profile import Profile, Table

_ENDINGS = ("name", "number", "code", "type", "date", "year", "id")
_SHORT = {
    "addr": "address", "amt": "amount", "cnt": "count", "desc": "description", "dob": "birth date",
    "pct": "percent", "pos": "position", "pts": "points", "tel": "phone", "yr": "year",
    "surname": "last name", "forename": "first name", "firstname": "first name",
    "lastname": "last name", "fullname": "full name", "nbr": "number",
}  # fmt: skip
_INITIALS = {"f": "first", "l": "last", "m": "middle"}
_PADDING = word_set("data list info tbl table dim fact ref")


def table_words(name: str) -> list[str]:
    words = name_words(name)
    return [word for word in words if word not in _PADDING] or words


class Speller:
    """`StuID` in a table of students is "student id", and `pettype` is "pet type"."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._tables = {t.name: list(map(singular, table_words(t.name))) for t in profile.tables}
        labels = (column.label for table in profile.tables for column in table.columns)
        self._known = {word for label in labels for word in name_words(label) if len(word) > 2}
        self._known |= {word for words in self._tables.values() for word in words if len(word) > 2}

    def words(self, table: Table, name: str, label: str) -> list[str]:
        parents = [
            k.parent for k in self._profile.links if k.table == table.name and name in k.columns
        ]
        owners = [word for owner in (*parents, table.name) for word in self._tables[owner]]
        words = [part for word in name_words(label) for part in self._parts(word, owners)]
        if len(words) == 2 and words[1] in _ENDINGS:
            personal = _INITIALS.get(words[0]) if words[1] == "name" else None
            paired = sum(
                c.name.lower().replace("_", "") in ("fname", "lname") for c in table.columns
            )
            owner = next((word for word in owners if word.startswith(words[0])), None)
            words[0] = (personal if paired == 2 else None) or owner or personal or words[0]
        return words

    def _parts(self, word: str, owners: list[str]) -> Iterator[str]:
        for cut in range(1, len(word) - 1) if word not in _SHORT else ():
            head, tail = word[:cut], word[cut:]
            owned = any(owner.startswith(head) for owner in owners) and (cut > 2 or tail == "name")
            known = head in self._known and (tail in _ENDINGS or tail in self._known)
            if known or (tail in _ENDINGS and owned) or (tail == "name" and head in "fl"):
                yield from (head, tail)
                return
        yield from _SHORT.get(word, word).split()
