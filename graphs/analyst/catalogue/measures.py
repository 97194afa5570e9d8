"""Lists the measures that the data allows."""

from collections.abc import Iterator
from dataclasses import replace

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.view import View


def measures_of(view: View, tables: list[str], function: str = "sum") -> Iterator[a.Term]:
    """Yields the tables' row counts, distinct keys, sums and ratios of totals.

    With another `function`, such as "avg", it yields that of each column of numbers.
    """
    for table in tables:
        fields = view.of_table(table)
        if function == "sum":
            yield a.Aggregate("count", table)
            yield from (
                a.Aggregate("distinct", table, field)
                for field in fields
                if field.role == "key" and not field.column.unique and not view.parent_of(field)
            )
        for field in (f for f in fields if f.is_measure and f.yes is None):
            formula = field.formula
            if isinstance(formula, a.Arithmetic) and formula.operator == "/":
                left, right = (a.Aggregate("sum", table, s) for s in (formula.left, formula.right))
                yield a.Arithmetic("/", left, right, formula.meaning, name=field.label)
            elif function != "sum" or field.role != "level" or not view.money_of(table):
                yield a.Aggregate(function, table, field)


def subject_of(plan: a.Plan) -> a.Aggregate | None:
    """The one figure that a plan computes, whatever rows it is restricted to, if there is one."""
    found = {
        a.Aggregate(
            measure.function, measure.table, measure.of, per=measure.per, argument=measure.argument
        )
        for measure in a.find([plan.measures, plan.order, plan.having], a.Aggregate)
    }
    only = found.pop() if len(found) == 1 else None
    return only if only and not (only.per or only.argument) else None


def with_measure(plan: a.Plan, measure: a.Term) -> a.Plan:
    """Returns the plan with `measure` in place of its subject."""

    def swapped(part: object) -> object:
        return a.restricted(measure, *part.where) if isinstance(part, a.Aggregate) else part

    measures, order, having = a.rewritten([plan.measures, plan.order, plan.having], swapped)
    return replace(plan, measures=measures, order=order, having=having)  # type: ignore[arg-type]
