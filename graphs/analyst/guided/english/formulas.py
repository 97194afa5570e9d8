"""Reads a definition that is arithmetic, such as "(sales minus cost) / number of orders"."""

import ast
import re
from collections.abc import Callable
from typing import cast

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.words import stems

# Gives an operand's term, and its conditions if it is a value of each row and not yet a measure.
ReadOperand = Callable[[str], tuple[a.Term, list[a.Filter]] | None]
Total = Callable[[a.Term], a.Term]

_SPOKEN = {
    "divided by": "/", "over": "/", "÷": "/", "multiplied by": "*", "times": "*", "x": "*",
    "×": "*", "minus": "-", "less": "-", "plus": "+",
}  # fmt: skip
_OPERATOR = re.compile(
    rf"(?i)([()*/+÷×]|(?<= )(?:-|{'|'.join(_SPOKEN)})(?= )(?! than| the (?:last|past))"
    r"(?!(?<=over) [$€£]?\d))"  # "over 500" compares
)
_RANGES_OVER = re.compile(
    r"(?i)(the )?(sum|average|mean) of [^/]* over (?!(the )?(sum|total|number))"
)
_SYMBOLS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_RATES = stems("rate percent percentage pct margin ratio share %")
_MAX_PARTS = 25


def read_formula(text: str, operand: ReadOperand, total: Total) -> a.Term | None:
    """Returns the formula as a term, or None if it is no formula or has an unclear operand.

    The term is a value of each row, unless an operand is a measure or has a condition.
    """
    parts = [part for piece in _OPERATOR.split(text) if (part := piece.strip(" ,"))]
    if (
        not 2 < len(parts) <= _MAX_PARTS
        or any("," in part for part in parts)
        or _RANGES_OVER.match(text)
    ):
        return None
    operands: dict[str, tuple[a.Term, list[a.Filter]]] = {}
    code = []
    for n, part in enumerate(parts):
        if (symbol := _SPOKEN.get(part.lower(), part)) in "()*/+-":
            # In words, "A minus B divided by C" divides the whole difference.
            code.append(") / (" if symbol == "/" != part and "(" not in parts else symbol)
        elif number := re.fullmatch(r"(\d+(?:\.\d+)?) ?(%|per ?cent)?", part):
            value = f"{float(number[1]) / (100 if number[2] else 1):.15g}"
            code.append(f"percent({value})" if number[2] else value)
        elif found := operand(part):
            operands[f"_{n}"] = found
            code.append(f"_{n}")
        else:
            return None
    try:
        term, conditions = _combined(
            ast.parse(f"({' '.join(code)})", mode="eval").body, operands, total
        )
    except (SyntaxError, LookupError):
        return None
    if not operands or not isinstance(term, a.Arithmetic):
        return None
    return _as_measure(term, conditions, total) if conditions else term


def without_operators(text: str) -> str:
    """The text without words such as "divided by", which are no part of any operand."""
    return re.sub(r"(?i)(?<=\d) ?per ?cent", "", _OPERATOR.sub(" , ", text))


def _combined(
    node: ast.expr, operands: dict[str, tuple[a.Term, list[a.Filter]]], total: Total
) -> tuple[a.Term, list[a.Filter]]:
    match node:
        case ast.Name(name):
            return operands[name]
        case ast.Constant(int() | float() as number) | ast.Call(args=[ast.Constant(number)]):
            return cast(float, number), []
        case ast.BinOp(left, ast.Add() | ast.Sub() as operator, ast.Call() as percent) if any(
            isinstance(part, ast.Name) and part.id in operands for part in ast.walk(left)
        ):  # "less 20%" takes a fifth off, and not 0.2
            term, conditions = _combined(left, operands, total)
            if any(_RATES & set(f.words) or f.column.unit == "%" for f in a.find(term, a.Field)):
                raise LookupError(node)  # percentage points may be meant
            part = cast(float, _combined(percent, operands, total)[0])
            factor = 1 + part if isinstance(operator, ast.Add) else 1 - part
            return a.Arithmetic("*", term, round(factor, 12)), conditions
        case ast.BinOp(left, operator, right):
            sides = [_combined(side, operands, total) for side in (left, right)]
            symbol = _SYMBOLS[type(operator)]
            conditions = [condition for _, own in sides for condition in own]
            if a.has_aggregate([term for term, _ in sides]) or (conditions and symbol != "*"):
                sides, conditions = [(_as_measure(*side, total), []) for side in sides], []
            return a.Arithmetic(symbol, sides[0][0], sides[1][0]), conditions
    raise LookupError(node)


def _as_measure(term: a.Term, conditions: list[a.Filter], total: Total) -> a.Term:
    return term if isinstance(term, int | float) else a.restricted(total(term), *conditions)
