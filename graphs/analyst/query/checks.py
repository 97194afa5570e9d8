"""Checks a query against its question, outside any model."""

from collections.abc import Iterator
from itertools import pairwise

from sqlglot import exp

from scoregraph.graphs.analyst.query.expansion import resolve
from scoregraph.graphs.analyst.question.reading import Reading
from scoregraph.graphs.analyst.question.words import is_plain
from scoregraph.graphs.analyst.view import ROW_ORDER, Field, View
from scoregraph.tools.data.profile import Result, fold

_NAMES = {
    "SUM": "total",
    "AVG": "average",
    "MEDIAN": "median",
    "COUNT": "count",
    "MAX": "maximum",
    "MIN": "minimum",
}
_CLOCK = (exp.CurrentDate, exp.CurrentTimestamp, exp.CurrentTime)


def problems(query: exp.Query, question: str, reading: Reading, view: View) -> list[str]:
    """Each way in which the query departs from the question, in words for a model or a person."""
    return [
        *_conditions(query, reading, view),
        *_inventions(query, question, reading),
        *_operations(query, reading, view),
        *_columns(query, reading, view),
        *_double_counting(query, view),
    ]


def result_problems(result: Result, query: exp.Query, reading: Reading) -> list[str]:
    asks_number = [word.lower() for word in reading.words[:2]] == ["how", "many"]
    grouped = reading.groups or query.args.get("group") or reading.top
    if asks_number and len(result.rows) > 1 and not grouped:
        return ["it lists rows, and the question asks how many"]
    return []


def loose_ends(query: exp.Query, reading: Reading, view: View) -> Iterator[str]:
    """Signs that a small model's query, though it passes, rests on a guess."""
    if any(item.is_star for item in query.selects):
        return
    for mention in reading.mentions:
        fields, words = (
            [view[name] for name in mention.fields],
            reading.words[mention.start : mention.end],
        )
        meant = fields and not mention.table and not all(is_plain(word.lower()) for word in words)
        if meant and not any(field.is_serial or _uses(query, field, view) for field in fields):
            yield f"it makes no use of {' '.join(words)!r}"
    if any(len(select.args.get("joins", [])) > 2 for select in query.find_all(exp.Select)):
        yield "it joins four tables or more, along links that were guessed"


def is_empty(result: Result) -> bool:
    return all(cell is None for row in result.rows for cell in row)


def _conditions(query: exp.Query, reading: Reading, view: View) -> Iterator[str]:
    literals = [fold(literal.name).strip("%") for literal in query.find_all(exp.Literal)]
    for value in reading.values:
        spellings = [fold(text).strip("%") for text in (value.text, *value.places.values())]
        if not any(s == x or (len(x) > 2 and x in s) for s in spellings for x in literals):
            yield f'it leaves out "{value.text}"'
    numbers = {
        abs(float(literal.name)) for literal in query.find_all(exp.Literal) if literal.is_number
    }
    for bound in reading.bounds:
        for number in bound.numbers:
            if abs(float(number)) not in numbers and not any(number in text for text in literals):
                yield f"it leaves out the number {number}"
        kind = {">": exp.GT, "<": exp.LT, ">=": exp.GTE, "<=": exp.LTE}.get(bound.operator)
        if kind and not query.find(kind) and bound.fields != [ROW_ORDER]:
            yield f"it has no comparison with {bound.operator}"
    tests = sorted((phrase.start, phrase.end) for phrase in (*reading.values, *reading.bounds))
    either = any("or" in reading.words[end:start] for (_, end), (start, _) in pairwise(tests))
    if either and "not" not in reading.operations and not query.find(exp.Or, exp.In, exp.Union):
        yield 'it leaves out the question\'s "or"'
    negations = (exp.Not, exp.NEQ, exp.Except, exp.Is)
    if "not" in reading.operations and not query.find(*negations) and "NOT " not in query.sql():
        yield "it leaves out the question's negation"
    if reading.dated and not _uses(query, view[reading.dated], view):
        yield f'it leaves out "{reading.periods[0].phrase}"'
    for limit in query.find_all(exp.Limit):
        if limit.parent and not limit.parent.args.get("order") and limit.parent is not query:
            yield "it computes on only the first rows"
    if query.find(*_CLOCK) or "now" in literals:
        yield "it reads the clock, and should use the dates given"


def _inventions(query: exp.Query, question: str, reading: Reading) -> Iterator[str]:
    spellings = [text for value in reading.values for text in value.places.values()]
    numbers = [number for bound in reading.bounds for number in bound.numbers]
    said = fold(" ".join([question, reading.text, *spellings, *numbers, "0"]))
    for literal in query.find_all(exp.Literal):
        text = fold(literal.name).strip("%")
        dated = reading.periods and text[:4].isdigit()
        known = text in (said.split() if literal.is_number else said)
        if isinstance(literal.parent, exp.Predicate) and not dated and not known:
            yield f"it filters on {literal.sql()}, which the question doesn't mention"


def _operations(query: exp.Query, reading: Reading, view: View) -> Iterator[str]:
    functions = {function.key.upper() for function in query.find_all(exp.AggFunc)}
    wanted = [computation.function for computation in reading.computations]
    ordered = [o for o in query.find_all(exp.Ordered) if o.parent_select]
    first = ordered[0] if ordered else None
    limited = (
        first is not None
        and first.parent_select is not None
        and first.parent_select.args.get("limit")
    )
    directions = {bool(first.args.get("desc"))} if first and limited else set()
    directions |= {name == "MAX" for name in functions & {"MAX", "MIN"}}
    if query.find(exp.Window):
        directions |= {bool(o.args.get("desc")) for o in ordered}
    for function in wanted if not reading.gap else ():
        stated = function.lower() in reading.operations
        fits = function in functions or (function == "MEDIAN" and functions)
        if stated and not fits and not (function == "COUNT" and "SUM" in functions):
            yield f"it has no {_NAMES[function]}"
    for extreme in reading.extremes:
        if extreme.descending not in directions and extreme.fields != [ROW_ORDER]:
            yield f"it doesn't take the {'highest' if extreme.descending else 'lowest'}"
    if reading.inner_from is not None and not query.find(
        exp.Subquery, exp.Join, exp.Window, exp.CTE
    ):
        yield "it doesn't compare with the other rows that the question names"
    if reading.groups and functions and not query.find(exp.Group, exp.Window):
        yield f"it doesn't group by {view[reading.groups[0].fields[0]].label}"
    if "sort" in reading.operations and not ordered:
        yield "it doesn't sort"
    if reading.top and str(reading.top) not in query.sql():
        yield f"it doesn't keep to {reading.top} rows"
    if {"percent", "difference"} & set(reading.operations) and not query.find(exp.Div, exp.Sub):
        yield "it computes no share or difference"
    within = reading.ranked and reading.groups and reading.shown
    if within and not query.find(exp.Window, exp.Subquery):
        yield "it ranks over all rows, and not within each group"
    averaged = "avg" in reading.operations or "AVG" in wanted
    if "AVG" in functions and not averaged and all(b.numbers or b.against for b in reading.bounds):
        yield "it takes an average that the question doesn't ask for"


def _columns(query: exp.Query, reading: Reading, view: View) -> Iterator[str]:
    if any(item.is_star for item in query.selects):
        return
    for mention in (*reading.groups, *reading.shown):
        fields = [view[name] for name in mention.fields]
        needed = mention.exact and not mention.table and mention != reading.counted
        if needed and fields and not any(_uses(query, field, view) for field in fields):
            yield f"it doesn't use {fields[0].label}"


def _uses(query: exp.Query, field: Field, view: View) -> bool:
    wanted = (
        [c.name for c in field.formula.find_all(exp.Column)]
        if field.formula
        else [field.column.name]
    )
    present = {column.name.lower() for column in query.find_all(exp.Column)}
    return all(name.lower() in present for name in wanted)


def _double_counting(query: exp.Query, view: View) -> Iterator[str]:
    """A join repeats a parent's row once for each child."""
    for function in query.find_all(exp.Sum, exp.Avg):
        select = function.parent_select
        owners = {
            found[0].name for c in function.find_all(exp.Column) if (found := resolve(c, view))
        }
        if select is None or len(owners) != 1:
            continue
        joined = {t.name.lower() for t in select.find_all(exp.Table) if t.parent_select is select}
        for link in view.profile.links:
            child = link.table != link.parent and link.table.lower() in joined
            many = not view.real(link.table, link.columns[0]).column.unique
            if link.parent in owners and child and many:
                yield f"it counts a row of {link.parent} once for each row of {link.table}"
