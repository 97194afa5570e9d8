"""The demands that a task makes on its reply's form, as a model states them. Code verifies them."""

import re
from typing import Literal

from pydantic import BaseModel, Field

Kind = Literal[
    "words", "sentences", "characters", "paragraphs", "bullets", "sections",
    "includes", "excludes", "starts_with", "ends_with", "lower_case", "upper_case", "json",
]  # fmt: skip
Comparison = Literal["at least", "more than", "at most", "fewer than", "exactly", "about"]
_COUNTED = ("words", "sentences", "characters", "paragraphs", "bullets", "sections")
_PHRASES = ("includes", "excludes", "starts_with", "ends_with")
_BARE = {"words": "about", "characters": "about", "includes": "at least"}  # a number alone
TOLERANCE = 0.25  # of "about"


class Constraint(BaseModel):
    """One demand. `quote` is the words of the task that make it."""

    quote: str
    kind: Kind
    text: str | None = None
    compare: Comparison | None = None
    number: int | None = Field(default=None, ge=0, le=1_000_000)

    @property
    def bounds(self) -> tuple[int, int | None]:
        """The least and the most that it allows. Without a number, that is one or more."""
        if (number := self.number) is None:
            return 1, None
        slack = round(number * TOLERANCE)
        return {
            "at least": (number, None),
            "more than": (number + 1, None),
            "at most": (0, number),
            "fewer than": (0, max(0, number - 1)),
            "exactly": (number, number),
            "about": (number - slack, number + slack),
        }[self.compare or _BARE.get(self.kind, "exactly")]

    def is_grounded_in(self, task: str) -> bool:
        """Whether the task has its quote, phrase and number, so that it wasn't made up."""
        if not (quote := _plain(self.quote)) or quote not in _plain(task):
            return False
        if self.kind in _PHRASES:  # a mark, such as a comma, is asked for by its name
            return bool(self.text and self.text.strip()) and _plain(self.text or "") in _plain(task)
        if self.kind not in _COUNTED:
            return True
        written = re.findall(r"\d+", re.sub(r"(?<=\d)[,. ](?=\d{3})", "", self.quote))
        return self.number is not None and (not written or str(self.number) in written)


class Constraints(BaseModel):
    constraints: list[Constraint] = Field(json_schema_extra={"maxItems": 20})


def _plain(text: str) -> str:
    """Only its letters and digits, as a model copies quotation marks and spaces loosely."""
    return re.sub(r"[\W_]+", "", text).casefold()
