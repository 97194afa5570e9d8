"""Reads a definition that is arithmetic, such as "(sales minus cost) / number of orders"."""

import ast
import re
from collections.abc import Callable

from scoregraph.graphs.analyst.catalogue import algebra as a

# Gives an operand's term, and its conditions if it is a value of each row and not yet a measure.
ReadOperand = Callable[[str], tuple[a.Term, list[a.Filter]] | None]
Total = Callable[[a.Term], a.Term]

_SPOKEN = {
    "divided by": "/", "over": "/", "÷": "/", "multiplied by": "*", "times": "*", "x": "*",
    "×": "*", "minus": "-", "less": "-", "plus": "+",
}  # fmt: skip
_OPERATOR = re.compile(
    rf"(?i)([()*/+÷×]|(?<= )(?:-|{'|'.join(_SPOKEN)})(?= )(?! than| the (?:last|past)))"
)
_RANGES_OVER = re.compile(
    r"(?i)(the )?(sum|average|mean) of [^/]* over (?!(the )?(sum|total|number))"
)
_SYMBOLS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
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
        elif number := re.fullmatch(r"(\d+(?:\.\d+)?)(%?)", part):
            code.append(f"{float(number[1]) / (100 if number[2] else 1):.15g}")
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
    return _as_measure(term, conditions, total) if conditions else term if operands else None


def _combined(
    node: ast.expr, operands: dict[str, tuple[a.Term, list[a.Filter]]], total: Total
) -> tuple[a.Term, list[a.Filter]]:
    match node:
        case ast.Name(name):
            return operands[name]
        case ast.Constant(int() | float() as number):
            return number, []
        case ast.BinOp(left, operator, right):
            sides, symbol = (
                [_combined(side, operands, total) for side in (left, right)],
                _SYMBOLS[type(operator)],
            )
            conditions = [condition for _, own in sides for condition in own]
            if a.has_aggregate([term for term, _ in sides]) or (conditions and symbol != "*"):
                sides, conditions = [(_as_measure(*side, total), []) for side in sides], []
            return a.Arithmetic(symbol, sides[0][0], sides[1][0]), conditions
    raise LookupError(node)


def _as_measure(term: a.Term, conditions: list[a.Filter], total: Total) -> a.Term:
    return term if isinstance(term, int | float) else a.restricted(total(term), *conditions)
