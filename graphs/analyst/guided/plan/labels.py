"""Describes a plan in words: a title for each column, and a sentence on what was computed."""

import re
from collections.abc import Iterable
from functools import partial

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.words import name_words, singular
from scoregraph.graphs.analyst.guided.sql_description import as_sentence, render
from scoregraph.graphs.analyst.present import wording
from scoregraph.graphs.analyst.present.state import FRACTION

_OPERATORS = {
    "+": "add", "-": "sub", "*": "mul", "/": "div", "abs": "gap", "^": "pow",
    "=": "eq", ">": "gt", ">=": "gte", "<": "lt", "<=": "lte",
}  # fmt: skip


def title(term: a.Term, language: str = "en") -> str:
    """A column's heading. Filters on the whole result are left to `describe_plan`."""
    match term:
        case a.Arithmetic(name=str(name)) | a.Aggregate(name=str(name), per=None):
            return name
        case a.Arithmetic(meaning="share", left=a.Aggregate(function="count" | "distinct")):
            return render(language, "share")
        case a.Arithmetic(meaning="share", right=a.Window(measure=whole) | whole):
            return render(language, "share of", title(whole, language))
        case a.Arithmetic(meaning=str(meaning)):
            return render(language, meaning)
        case a.Aggregate(function="count" | "distinct", of=of, per=None):
            things = re.sub(r" (id|no|number|code)$", "", _phrase(of or "", language))
            return _with_conditions(f"{things} {render(language, 'count')}".strip(), term, language)
    return _phrase(term, language).removeprefix("the ")


def unit(term: a.Term) -> str:
    """The term's unit, or "" if it is unknown. A FRACTION is shown as a percentage."""
    match term:
        case a.Arithmetic(meaning="share" | "growth" | "yearly growth" | "margin"):
            return FRACTION
        case a.Arithmetic(operator="+" | "-" | "abs", left=inner) | a.Window(measure=inner):
            return unit(inner)
        case a.Aggregate(function="count" | "distinct" | "corr") | a.Aggregate(inner="distinct"):
            return ""
        case a.Field(column=column) if column.unit:
            return column.unit
        case a.Aggregate(of=inner) | a.Field(formula=inner) if inner is not None:
            return unit(inner)
        case a.Duration(unit=name):
            return f"{name}s"
    return ""


def describe_measure(measure: a.Term) -> str:
    """A measure as an option to choose."""
    if isinstance(measure, a.Aggregate) and measure.function == "count" and not measure.name:
        return f"the number of rows of {measure.table}"
    formulas = [f.formula for f in a.find(measure, a.Field) if isinstance(f.formula, a.Arithmetic)]
    name = getattr(measure, "name", None)
    how = _phrase(measure if name else formulas[0], "en") if name or formulas else ""
    return f"{name or _phrase(measure, 'en')}{f' ({how})' * bool(how)}"


def describe_part(part: a.Term | a.Filter) -> str:
    """What a defined term stands for, in full."""
    phrase = _phrase(a.rewritten(part, _as_formula), "en")
    return f"rows where {phrase}" if isinstance(part, a.Filter) else phrase


def _as_formula(part: object) -> object:
    is_computed = isinstance(formula := getattr(part, "formula", None), a.Arithmetic)
    return formula if is_computed else part


def change_of(plan: a.Plan, language: str, defined: Iterable[object]) -> list[str]:
    """If the plan's first two measures are one figure in two periods: its name, and the periods.

    A figure that is among the `defined` ones goes by the team's term.
    """
    ends = [list(a.find(measure, a.During)) for measure in plan.measures[:2]]
    meanings = {getattr(measure, "meaning", None) for measure in plan.measures}
    if (
        len(plan.dimensions) > 1
        or len(ends) < 2
        or not all(ends)
        or "change" not in meanings
        or "yearly growth" in meanings
    ):
        return []
    figure = a.rewritten(plan.measures[0], lambda p: None if isinstance(p, a.During) else p)
    name = title(
        next((d for d in defined if isinstance(d, a.Term) and d == figure), figure), language
    )
    return [name, *(wording.during(end[-1].periods[0], language, is_short=True) for end in ends)]


def describe_plan(plan: a.Plan, language: str) -> str:
    """Returns the sentence that says what the plan computes."""
    return as_sentence(_plan_phrase(plan, language, is_inner=False), language)


def _plan_phrase(plan: a.Plan, language: str, is_inner: bool = True) -> str:
    def join_all(parts: list[a.Term] | list[a.Filter], separator: str = "list") -> str:
        return render(language, separator).join(_phrase(part, language) for part in parts)

    grouped = a.has_aggregate(plan.measures)
    # A share or a change is described by itself, and not by the figures beside it as well.
    derived = [m for m in plan.measures if getattr(m, "meaning", None)]
    shown = join_all((derived[-1:] or plan.measures) if grouped else plan.columns)
    text = shown or render(language, "star")
    if (
        is_inner
        or not plan.columns
        or any(m.of is None for m in a.find(plan.measures, a.Aggregate))
    ):
        text = render(language, "from", text, next(a.find(plan.measures, a.Aggregate), plan).table)
    order = [render(language, "desc" if d else "asc", title(t, language)) for t, d in plan.order]
    clauses = {
        "group": join_all(plan.dimensions, "also") * grouped,
        "where": join_all(plan.filters, "also"),
        "having": join_all([t for t in plan.having if not any(a.find(t, a.Window))], "also"),
        "order": render(language, "list").join(order) if plan.top else "",
        "limit": str(plan.top or ""),
        "within": join_all(plan.within),
    }
    return text + "".join(render(language, name, part) for name, part in clauses.items() if part)


def _phrase(part: a.Term | a.Filter, language: str) -> str:
    fill = partial(_fill, language)

    match part:
        case a.Field():
            words = name_words(part.label)
            own = singular(" ".join(name_words(part.table.name)))
            is_bare = part.name != part.column.name and words in (["name"], ["id"])
            return " ".join([own] * is_bare + words) or part.label
        case a.Grain(unit=grain):
            return render(language, "hour" if grain == "time" else grain.removesuffix(" number"))
        case a.Lookup(link, _, of):
            return f"{_phrase(of, language)} ({_phrase(link, language)})"
        case a.Duration(start, end, name):
            return fill("duration", render(language, name), start, end)
        case a.Arithmetic(left=a.Arithmetic("/", after, before), meaning="growth"):
            return fill("growth from", before, after)
        case a.Arithmetic(left=whole, right=a.Window(kind="total"), meaning="share"):
            return fill("part", whole)
        case a.Arithmetic(operator, left, right):
            sides = [
                f"({_phrase(side, language)})"
                if isinstance(side, a.Arithmetic) and _is_weaker(side, operator, side is right)
                else side
                for side in (left, right)
            ]
            return fill(_OPERATORS[operator], *sides)
        case a.Aggregate():
            return _aggregate_phrase(part, language)
        case a.Window(kind, measure):
            return fill(kind, measure)
        case a.Scalar(plan, within):
            return f"({_plan_phrase(plan, language)}{fill('group', within) if within else ''})"
    return _filter_phrase(part, language)


def _filter_phrase(part: a.Term | a.Filter, language: str) -> str:
    fill = partial(_fill, language)
    match part:
        case a.Compare(term, "between" | "like" | "empty" as operator, values):
            return fill(operator, term, *values)
        case a.Compare(term, operator, values):
            options = render(language, "either").join(_phrase(value, language) for value in values)
            return fill(_OPERATORS[operator], term, options)
        case a.During(field, periods):
            spans = (wording.during(period, language) for period in periods)
            return fill("eq", field, render(language, "either").join(spans))
        case a.Logic("not", (a.Compare(term, "=", values),)):
            return fill("neq", term, render(language, "either").join(map(str, values)))
        case a.Logic("not", (a.Compare(term, "empty"),)):
            return fill("filled", term)
        case a.Logic("and" | "or", (only,)):
            return _phrase(only, language)
        case a.Logic("not", (inner,)):
            return fill("not", inner)
        case a.Logic(operator, parts):
            separator = render(language, "either" if operator == "or" else "also")
            return f"({separator.join(_phrase(inner, language) for inner in parts)})"
        case a.Linked(table, where):
            return fill("linked", table) + "".join(fill("where", condition) for condition in where)
        case a.Among(key, plan):
            return fill("in", key, f"({_plan_phrase(plan, language)})")
    return str(part)


def _fill(language: str, template: str, *parts: a.Term | a.Filter) -> str:
    return render(language, template, *(_phrase(inner, language) for inner in parts))


def _is_weaker(side: a.Arithmetic, operator: str, is_second: bool) -> bool:
    """Whether an operand needs brackets."""
    is_sum = side.operator in "+-" and not side.meaning
    return (is_sum and (operator in "*/" or (is_second and operator == "-"))) or (
        is_second and operator == "/" and side.operator in "*/"
    )


def _aggregate_phrase(measure: a.Aggregate, language: str) -> str:
    of = "" if measure.of is None else _phrase(measure.of, language)
    if measure.per is not None and measure.inner in ("count", "distinct"):
        of = render(language, "different" if of else "rows", of).removeprefix("the ")
    template = {"count": "rows", "distinct": "different"}.get(measure.function, measure.function)
    argument = measure.argument
    second = (
        _ordinal(round(100 * argument), language)
        if isinstance(argument, float)
        else _phrase(argument or "", language)
    )
    text = render(
        language, template, of.removeprefix("total ") if template == "sum" else of, second
    )
    text = text.replace("total total", "total")
    if measure.per is not None:
        text = render(language, "per", text, _phrase(measure.per, language).removesuffix(" id"))
    return _with_conditions(text, measure, language)


def _ordinal(number: int, language: str) -> str:
    ending = "th" if 10 < number < 14 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{'%' if language == 'zh' else ending}"


def _with_conditions(text: str, measure: a.Aggregate, language: str) -> str:
    others = []
    for condition in measure.where:
        match condition:
            case a.During(periods=(period,)):
                text = render(language, "during", text, wording.during(period, language))
            case _:
                others.append(_phrase(condition, language))
    return render(language, "if", text, render(language, "also").join(others)) if others else text
