"""Works out what the letters after some of a column's numbers mean: 45.00 CR, 12.5 K, 3 kg."""

import re
from dataclasses import dataclass, field

from scoregraph.tools.data.numbers import MULTIPLES, Number
from scoregraph.tools.data.profile import Alternative, Column, Doubt, ReadOptions


@dataclass
class Suffixes:
    """`factors` has what to multiply a number by, for each example cell that needs it."""

    factors: dict[str, int] = field(default_factory=dict)
    unit: str = ""
    notes: list[str] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)


def read_suffixes(
    column: Column, numbers: dict[str, Number], source: str, options: ReadOptions
) -> Suffixes:
    """`numbers` has one cell of the column for each way in which they are written."""
    found = Suffixes()
    where = f"In {source}, column {column.label}"

    examples = {number.suffix: cell for cell, number in reversed(numbers.items())}
    _read_multiples(found, column, numbers, examples, where)
    _read_sides(found, column, numbers, examples, where, options)
    # A currency sign is often written on only some amounts. Another unit sets its numbers apart.
    united = [cell for cell, number in numbers.items() if re.search(r"[%°]|^\w+$", number.unit)]
    bare = [cell for cell, n in numbers.items() if not n.unit and re.search("[1-9]", cell)]
    if united and bare and numbers[united[0]].unit.lower() not in column.label.lower():
        _doubt(
            found,
            column,
            f"{where} has both {united[0]} and {bare[0]}, which were taken to be in the same unit.",
        )
    return found


def _doubt(found: Suffixes, column: Column, text: str, *ways: Alternative) -> None:
    found.doubts.append(Doubt(text=text, alternatives=list(ways), column=column.name))


def _read_sides(
    found: Suffixes,
    column: Column,
    numbers: dict[str, Number],
    examples: dict[str, str],
    where: str,
    options: ReadOptions,
) -> None:
    """Reads CR and DR."""
    if sides := [side for side in ("CR", "DR") if side in examples]:
        # Among plain numbers, the marked side is the opposite one.
        negative = options.negative or (sides[0] if len(examples) > 1 else "")
        found.factors |= {c: -1 for c, n in numbers.items() if negative and n.suffix == negative}
        if negative in examples and negative:
            found.notes.append(f"In {column.label}, {examples[negative]} counts as negative.")
        is_mixed = len(sides) > 1 or any(number.negative for number in numbers.values())
        if negative and is_mixed and not options.negative:
            _doubt(
                found,
                column,
                f"{where}: {examples[negative]} was taken as negative, but may be positive.",
                *(
                    Alternative(meaning=f"count {side} as negative", options={"negative": side})
                    for side in (negative, "DR" if negative == "CR" else "CR")
                ),
            )


def _read_multiples(
    found: Suffixes,
    column: Column,
    numbers: dict[str, Number],
    examples: dict[str, str],
    where: str,
) -> None:
    """Reads K, M and B."""
    has_unit = any(number.unit for number in numbers.values())
    if multiples := [suffix for suffix in examples if suffix in MULTIPLES]:
        example = examples[multiples[0]]
        if len(examples) == 1 and not has_unit and example[-2:] in (" K", " M", " B"):
            found.unit = multiples[0]  # on every number, it may as well be kelvin or metres
        else:
            found.factors = {
                c: MULTIPLES[n.suffix] for c, n in numbers.items() if n.suffix in MULTIPLES
            }
            meaning = f"{example} was read as a number times {MULTIPLES[multiples[0]]:,}"
            found.notes.append(f"In {column.label}, {meaning}.")
            if not has_unit and set(multiples) in ({"M"}, {"B"}):
                _doubt(
                    found, column, f"{where}: {meaning}, but the letter may mean something else."
                )
