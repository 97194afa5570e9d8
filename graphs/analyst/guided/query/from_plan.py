"""Builds an attempt from a plan: its SQL, its description, and its known faults."""

from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.guided.attempts import Attempt
from scoregraph.graphs.analyst.guided.english.reader import ParsedQuestion
from scoregraph.graphs.analyst.guided.plan import labels, sql
from scoregraph.graphs.analyst.state import QuestionState
from scoregraph.tools.data.engine import QueryError


def attempt_from_plan(parsed: ParsedQuestion, view: View, state: QuestionState, by: str) -> Attempt:
    plan, reading = parsed.plan, parsed.reading
    language = state.reading.language if state.reading else "en"
    attempt = Attempt(text="", by=by, round=1, method=labels.describe_plan(plan, language))
    attempt.units = [labels.unit(term) for term in plan.columns]
    if plan.top and plan.order:
        attempt.ranked_by = labels.title(plan.order[0][0])
        attempt.units += [labels.unit(plan.order[0][0])] * bool(plan.columns)
    # An unused noun may just describe the rows. An unused number or operation changes the answer.
    for item in parsed.unplaced:
        found = attempt.problems if item.kind in ("noun", "grain", "key") else attempt.faults
        found.append(f'it makes no use of "{item.text}"')
    attempt.problems += reading.flaws
    attempt.problems += [f'it makes no use of "{words}"' for words in reading.unknown[2:]]
    try:
        attempt.text = sql.to_sql(plan, view, parsed.joins)
    except QueryError as error:
        attempt.error = str(error)
    return attempt
