"""What a team can teach the analyst."""

import hashlib
import json
import re
from typing import Literal

from pydantic import BaseModel

from scoregraph.graphs.analyst.catalogue.layouts import Layout, key
from scoregraph.graphs.analyst.catalogue.words import folded, stem

Kind = Literal["definition", "rule", "description", "link", "private", "query"]

MAX_LENGTH = 2000  # of a term or its meaning
PERIOD = "<period>"  # in a question's shape, where it names one
FOLLOW_UP = "<follow-up> "  # starts the shape of a question that may lean on earlier ones


class Entry(BaseModel):
    """One thing that was taught. It is for data like its `layout`, or for any if that is empty.

    | kind        | term                       | meaning               |
    | definition  | a word or a phrase         | what it means         |
    | rule        |                            | the rule, in prose    |
    | description | `table` or `table.column`  | what it holds         |
    | link        | `table.column`             | the key that it names |
    | private     | a column                   |                       |
    | query       | a question                 | its SQL               |

    A query's `slots` are its question's values, numbers and dates, and `shape` is the rest of it.
    """

    kind: Kind
    term: str = ""
    meaning: str = ""
    reading: str | None = None
    layout: Layout = {}
    shape: str = ""
    slots: list[list[str]] = []
    dialect: str | None = None

    @property
    def name(self) -> tuple[str, ...]:
        """What a later entry must share with this one to take its place."""
        if self.kind == "definition":
            return (self.kind, *map(stem, folded(self.term)))
        return (self.kind, *folded(self.term or self.meaning))

    def stored_key(self, tenant: str) -> str:
        tables = sorted(sorted(map(key, names)) or [table] for table, names in self.layout.items())
        return digest(tenant, self.name, tables)

    @property
    def is_repeatable(self) -> bool:
        """Whether the query answers the same words at any time. "Last month" moves."""
        return PERIOD not in self.shape and not self.shape.startswith(FOLLOW_UP)


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def mentions(text: str, term: str) -> bool:
    """Whether the text has the term, in any of its forms."""
    if re.search("[\u3400-\u9fff]", term):
        return term in text
    said, wanted = (" ".join(map(stem, folded(each))) for each in (text, term))
    return f" {wanted} " in f" {said} "
