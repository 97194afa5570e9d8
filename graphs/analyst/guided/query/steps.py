"""The query subgraph's writer steps. Each adds one attempt at the query."""

from typing import Any

from scoregraph import Context
from scoregraph.graphs.analyst.guided.attempts import Attempt
from scoregraph.graphs.analyst.guided.query import model_sql
from scoregraph.graphs.analyst.guided.query.from_plan import attempt_from_plan
from scoregraph.graphs.analyst.guided.workspace import open_workspace
from scoregraph.graphs.analyst.state import QueryState
from scoregraph.graphs.common.internals import in_thread

Update = dict[str, Any]


def recall(state: QueryState) -> Update:
    """Uses the query that the user saved for a question like this one."""
    return _add_attempt(state, "recall", next(e.sql for e in state.examples if e.fits))


def write_guided(state: QueryState) -> Update:
    """Compiles the plan to SQL, without a model."""
    workspace = open_workspace(state)
    attempt = attempt_from_plan(workspace.parse(state), workspace.view, state, "write_guided")
    return {"drafts": [*state.drafts, attempt]}


def read_otherwise(state: QueryState) -> Update:
    """Compiles the plan again, with the second meaning of the ambiguous phrase."""
    workspace = open_workspace(state)
    gap = state.reading.close_call if state.reading else None
    assert gap
    gap.meaning = gap.readings[1]
    attempt = attempt_from_plan(workspace.parse(state), workspace.view, state, "read_otherwise")
    return {"drafts": [*state.drafts, attempt]}


async def write_flat(state: QueryState, context: Context) -> Update:
    """Has a small model write SQL, given only the relevant columns."""
    workspace = await in_thread(open_workspace, state)
    return _add_attempt(state, "write_flat", await model_sql.write_small(context, state, workspace))


async def write_direct(state: QueryState, context: Context) -> Update:
    """Has a strong model write SQL."""
    reply = await model_sql.write_strong(context, state, await in_thread(open_workspace, state))
    if reply.missing and not reply.sql:
        return {"lack": reply.missing.rstrip(".")[:300]}
    was_warned = any(draft.problems for draft in state.drafts)
    return _add_attempt(
        state, "write_direct", reply.sql or "", reply.reason if was_warned else None
    )


def _add_attempt(state: QueryState, by: str, sql: str, defence: str | None = None) -> Update:
    attempt = Attempt(text=sql, by=by, round=state.round + 1, defence=defence)
    return {"drafts": [*state.drafts, attempt]}
