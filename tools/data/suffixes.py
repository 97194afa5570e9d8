"""Works out what the letters after some of a column's numbers mean: 45.00 CR, 12.5 K, 3 kg."""

import re

from scoregraph.tools.data.numbers import MULTIPLES, Number
from scoregraph.tools.data.profile import Alternative, Column, Doubt, ReadOptions


class Suffixes:
    """`numbers` has one cell of the column for each way in which they are written.

    `factors` gets what to multiply a number by, for each of those cells that needs it.
    """

    def __init__(
        self, column: Column, numbers: dict[str, Number], source: str, options: ReadOptions
    ) -> None:
        self.factors: dict[str, int] = {}
        self.unit, self.notes, self.doubts = "", list[str](), list[Doubt]()
        self._column, self._numbers = column, numbers
        self._where = f"In {source}, column {column.label}"
        self._examples = {number.suffix: cell for cell, number in reversed(numbers.items())}
        self._read_multiples()
        self._read_sides(options.negative)
        # A currency sign is often on only some amounts. Another unit sets its numbers apart.
        united = [cell for cell, n in numbers.items() if re.search(r"[%°]|^\w+$", n.unit)]
        bare = [cell for cell, n in numbers.items() if not n.unit and re.search("[1-9]", cell)]
        if united and bare and numbers[united[0]].unit.lower() not in column.label.lower():
            both = f"has both {united[0]} and {bare[0]}"
            self._doubt(f"{self._where} {both}, which were taken to be in the same unit.")

    def _read_sides(self, given: str | None) -> None:
        """Reads CR and DR. Among plain numbers, the marked side is the opposite one."""
        numbers, examples = self._numbers, self._examples
        sides = [side for side in ("CR", "DR") if side in examples]
        negative = given or (sides[0] if sides and len(examples) > 1 else "")
        if negative not in sides:
            return
        self.factors |= {cell: -1 for cell, number in numbers.items() if number.suffix == negative}
        self.notes.append(f"In {self._column.label}, {examples[negative]} counts as negative.")
        if not given and (sides[1:] or any(number.negative for number in numbers.values())):
            self._doubt(
                f"{self._where}: {examples[negative]} was taken as negative, but may be positive.",
                *(
                    Alternative(meaning=f"count {side} as negative", options={"negative": side})
                    for side in (negative, "DR" if negative == "CR" else "CR")
                ),
            )

    def _read_multiples(self) -> None:
        """Reads K, M and B."""
        numbers, examples = self._numbers, self._examples
        if not (multiples := [suffix for suffix in examples if suffix in MULTIPLES]):
            return
        example, has_unit = examples[multiples[0]], any(n.unit for n in numbers.values())
        if len(examples) == 1 and not has_unit and example[-2:] in (" K", " M", " B"):
            self.unit = multiples[0]  # on every number, it may as well be kelvin or metres
            return
        self.factors = {c: MULTIPLES[n.suffix] for c, n in numbers.items() if n.suffix in MULTIPLES}
        meaning = f"{example} was read as a number times {MULTIPLES[multiples[0]]:,}"
        self.notes.append(f"In {self._column.label}, {meaning}.")
        if not has_unit and set(multiples) in ({"M"}, {"B"}):
            self._doubt(f"{self._where}: {meaning}, but the letter may mean something else.")

    def _doubt(self, text: str, *ways: Alternative) -> None:
        self.doubts.append(Doubt(text=text, alternatives=list(ways), column=self._column.name))
