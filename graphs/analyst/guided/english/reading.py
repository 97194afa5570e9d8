"""The stored record of how a question was read. The plan is rebuilt from it."""

from typing import Literal

from pydantic import BaseModel

from scoregraph import Choice
from scoregraph.graphs.analyst.catalogue.periods import Period

NONE = "none of these"
_MAX_CHOICES = 3


class Gap(BaseModel):
    """A phrase that the rules could not resolve: it matches nothing or, in a tie, all `options`.

    `slot` is what its position in the sentence calls for. `choice` is the model's, if one was
    asked.
    """

    phrase: str
    slot: Literal["number", "label", "thing", "flag", "name", "person", "state", "any"] = "any"
    options: list[str] = []
    is_tie: bool = False
    taken: list[str] = []  # the fields that the question's other words name
    choice: Choice | None = None
    meaning: str | None = None  # the chosen option, if the data has one for the phrase
    is_clear: bool = False

    @property
    def is_needed(self) -> bool:
        """Whether the question can't be answered without it."""
        return self.slot not in ("any", "state", "person")

    @property
    def readings(self) -> list[str]:
        """In a close call, the chosen meaning followed by the other likely ones."""
        if not self.choice:
            return self.options if self.is_tie else []
        close = [o for o, p in self.choice.probabilities.items() if p > 0.1 and o != NONE]
        others = [
            option for option in self.choice.ranked if option in close and option != self.meaning
        ]
        return [self.meaning, *others] if self.meaning and not self.is_clear else []


class Reading(BaseModel):
    """How a question was read. `english` is its standalone form; `unplaced` are unused words."""

    english: str = ""
    words: list[str] = []
    language: Literal["en", "zh"] = "en"
    periods: list[Period] = []
    gaps: list[Gap] = []
    unknown: list[str] = []
    unplaced: list[str] = []
    guesses: list[str] = []
    flaws: list[str] = []  # signs that the plan does not fit the question
    warnings: list[str] = []  # doubts that no second reading can lift
    loose: list[str] = []  # the words that are not literally a name, a value or an operation
    defined: list[str] = []  # the user's terms that it applies
    guesses_measure: bool = False
    asks_count: bool = True  # whether any word calls for a number of rows, or names them
    stands_alone: bool = True  # whether it says what to compute
    missing: str | None = None
    asks_why: bool = False

    @property
    def text(self) -> str:
        # Runs that were stored without `english` keep the words and the periods separately.
        return self.english or " ".join([*self.words, *(period.phrase for period in self.periods)])

    @property
    def open_gap(self) -> Gap | None:
        """The next gap to ask a model about. None once a needed one has no match in the data."""
        asked = [gap for gap in self.gaps if gap.choice]
        if len(asked) >= _MAX_CHOICES or any(g.is_needed and not g.meaning for g in asked):
            return None
        return min(
            (g for g in self.gaps if not g.choice), key=lambda g: not g.is_needed, default=None
        )

    @property
    def close_call(self) -> Gap | None:
        """The first gap that has more than one likely meaning."""
        return next((gap for gap in self.gaps if len(gap.readings) > 1), None)

    @property
    def is_settled(self) -> bool:
        """Whether the rules have found a place for every word, with no close call."""
        return not (
            self.unknown or self.unplaced or self.flaws or any(g.readings for g in self.gaps)
        )

    @property
    def is_literal(self) -> bool:
        """Whether they had nothing to interpret or to choose, so that there is one reading."""
        return self.is_settled and not (self.loose or self.guesses or self.gaps)
