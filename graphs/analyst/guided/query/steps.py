"""The query subgraph's writer steps. Each adds one attempt at the query."""

from dataclasses import replace
from typing import Any

from scoregraph import Context, ModelError, in_thread
from scoregraph.graphs.analyst.guided.attempts import Attempt
from scoregraph.graphs.analyst.guided.consultant import consult
from scoregraph.graphs.analyst.guided.plan.like_for_like import last_period
from scoregraph.graphs.analyst.guided.query import model_sql
from scoregraph.graphs.analyst.guided.query.critic import run_query
from scoregraph.graphs.analyst.guided.query.from_plan import attempt_from_plan, planned
from scoregraph.graphs.analyst.guided.state import QueryState
from scoregraph.graphs.analyst.guided.workspace import open_workspace

Update = dict[str, Any]


def recall(state: QueryState) -> Update:
    """Uses the query that the user saved for a question like this one."""
    return _add_attempt(state, "recall", next(e.sql for e in state.examples if e.fits))


def write_guided(state: QueryState) -> Update:
    """Compiles the plan to SQL, without a model."""
    workspace = open_workspace(state)
    parsed, drafts = workspace.parse(state), state.drafts
    if plan := last_period(parsed.plan, workspace):
        beside = attempt_from_plan(
            replace(parsed, plan=plan), workspace.view, state, "write_guided"
        )
        run_query(beside, beside.text, workspace)
        drafts.append(beside.model_copy(update={"supports": True, "score": 1}))
    return {"drafts": [*drafts, planned(state, workspace, "write_guided")]}


def read_otherwise(state: QueryState) -> Update:
    """Compiles the plan again, with the second meaning of the ambiguous phrase."""
    workspace = open_workspace(state)
    gap = state.reading.close_call if state.reading else None
    assert gap
    gap.meaning = gap.readings[1]
    attempt = planned(state, workspace, "read_otherwise")
    return {"drafts": [*state.drafts, attempt]}


async def write_flat(state: QueryState, context: Context) -> Update:
    """Has the model write its own SQL."""
    workspace, helper = await in_thread(open_workspace, state), await consult(state, context)
    try:
        return _add_attempt(state, "write_flat", await model_sql.write(helper, state, workspace))
    except ModelError as error:
        return {"no_model": str(error)}


async def pick_measure(state: QueryState, context: Context) -> Update:
    """Has the model pick the measure from the catalogue's, and compiles the plan with that one."""
    workspace, helper = await in_thread(open_workspace, state), await consult(state, context)
    parsed = await in_thread(workspace.parse, state)
    measure, confidence = await model_sql.pick_measure(helper, parsed, workspace)
    attempt = await in_thread(planned, state, workspace, "pick_measure", measure)
    return {"drafts": [*state.drafts, attempt.model_copy(update={"confidence": confidence})]}


def _add_attempt(state: QueryState, by: str, sql: str) -> Update:
    attempt = Attempt(text=sql, by=by, round=state.round + 1)
    return {"drafts": [*state.drafts, attempt]}
