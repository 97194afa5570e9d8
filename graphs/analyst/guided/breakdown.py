"""Answers "why did it change?" by arithmetic: it finds the groups in which a figure moved most."""

from dataclasses import replace

from scoregraph.graphs.analyst.catalogue import algebra as a
from scoregraph.graphs.analyst.catalogue.view import View
from scoregraph.graphs.analyst.guided.answer_text import in_words
from scoregraph.graphs.analyst.guided.attempts import Attempt
from scoregraph.graphs.analyst.guided.exploration import groupings
from scoregraph.graphs.analyst.guided.plan.like_for_like import like_for_like
from scoregraph.graphs.analyst.guided.query.critic import run_query
from scoregraph.graphs.analyst.guided.query.from_plan import attempt_from_plan
from scoregraph.graphs.analyst.guided.state import ReadState
from scoregraph.graphs.analyst.guided.workspace import Workspace
from scoregraph.graphs.analyst.present import wording
from scoregraph.graphs.analyst.present.state import FRACTION

_MAX_GROUPS, _MAX_GROUPINGS, _MAX_MOVERS = 100_000, 24, 3


def explain(state: ReadState, workspace: Workspace) -> tuple[list[Attempt], str] | None:
    """Returns the attempts, the most telling first, and their account. None if nothing changes."""
    parsed, view = workspace.parse(state), workspace.view
    plan, notes = like_for_like(parsed.plan, workspace)
    change = next((m for m in plan.measures if getattr(m, "meaning", "") == "change"), None)
    if not isinstance(change, a.Arithmetic) or (plan.order and any(a.find(plan, a.Window))):
        return None

    def run_grouped(groups: list[a.Term]) -> Attempt:
        columns: list[a.Term] = [change.right, change.left, change]
        order: list[tuple[a.Term, bool]] = [(a.Arithmetic("abs", change.left, change.right), True)]
        changed = replace(plan, dimensions=groups, measures=columns, order=order if groups else [])
        attempt = attempt_from_plan(replace(parsed, plan=changed), view, state, "explain_change")
        run_query(attempt, attempt.text, workspace)
        return attempt

    overall = run_grouped([])
    assert overall.result
    (before, _, delta), overall.notes = overall.result.rows[0], notes
    if not delta:
        return [overall], ""
    fields = plan.dimensions or _candidates(plan, change, view)
    parts = [
        part for field in fields[:_MAX_GROUPINGS] if _movers(part := run_grouped([field]), delta)
    ]
    # The top group's share of the change, up to all of it, less its earlier share of the total.
    parts.sort(
        key=lambda p: (top := _movers(p, delta)[0])[1] / (before or 1) - min(top[-1] / delta, 1)
    )
    # A customer's name, number and address all tell the same.
    telling = {str([row[1:] for row in _movers(part, delta)]): part for part in reversed(parts)}
    parts = [part for part in parts if any(part is kept for kept in telling.values())]
    parts, adds_up = parts[:_MAX_MOVERS], getattr(change.left, "function", "") in ("sum", "count")
    lines = [in_words(overall, "en")]
    lines += [_in_words(part, delta, adds_up, is_first=part is parts[0]) for part in parts]
    for attempt in [*parts, overall][1:]:
        attempt.supports = True
    return [*parts, overall], " ".join([*lines, "This shows where it moved, not the cause."])


def _candidates(plan: a.Plan, change: a.Arithmetic, view: View) -> list[a.Term]:
    """The labels that rows share, such as a customer's name or, if it has none, its number."""
    table = next(a.find(change, a.Aggregate), plan).table
    fixed = set(a.find([t for t in a.find(plan, a.Compare) if t.operator == "="], a.Field))
    return [
        field
        for field in groupings(view, table, _MAX_GROUPS, ("text", "key"))
        if field not in fixed
        and (field.table.name != table or field.column.distinct < field.table.rows)
        and not (field.role == "key" and field.table.name != table)
        and not ((parent := view.parent_of(field)) and view.labels_of(parent))
    ]


def _movers(attempt: Attempt, delta: float) -> list[list[float]]:
    """The rows that moved the same way as the total, the largest change first."""
    rows = attempt.result.rows if attempt.result else []
    return [
        [row[0], row[1] or 0, row[-1]] for row in rows if row[-1] and (row[-1] > 0) == (delta > 0)
    ]


def _in_words(attempt: Attempt, delta: float, adds_up: bool, is_first: bool) -> str:
    assert attempt.result
    group, unit = attempt.result.columns[0].replace("_", " "), attempt.units[-1]
    (name, _, size), *others = _movers(attempt, delta)[: _MAX_MOVERS if is_first else 1]
    moved, amount = "rose" if delta > 0 else "fell", wording.number(abs(size), unit)
    text = f"By {group}, {wording.label(name)} {moved} most, by {amount}"
    if adds_up and size / delta <= 1.0005:
        text += f", which is {wording.number(size / delta, FRACTION)} of the change"
    following = [
        f"{wording.label(row[0])} ({wording.number(abs(row[-1]), unit)})" for row in others
    ]
    return (
        text
        + f". Next {'are' if others[1:] else 'is'} {wording.listed(following)}" * bool(others)
        + "."
    )
