"""The subgraph's writers. Each adds one attempt at the query."""

import re
from typing import Any

from scoregraph.core.bridge import in_thread
from scoregraph.core.context import Context
from scoregraph.graphs.analyst.evidence import Attempt
from scoregraph.graphs.analyst.query import writing
from scoregraph.graphs.analyst.state import Querying
from scoregraph.graphs.analyst.workspace import open_workspace

Update = dict[str, Any]


def recall(state: Querying) -> Update:
    return _adding(state, "recall", next(e.sql for e in state.examples if e.fits))


async def write_guided(state: Querying, context: Context) -> Update:
    view = (await in_thread(open_workspace, state)).view
    return _adding(state, "write_guided", await writing.write_flat(context, state, view, True))


async def write_flat(state: Querying, context: Context) -> Update:
    view = (await in_thread(open_workspace, state)).view
    return _adding(state, "write_flat", await writing.write_flat(context, state, view, False))


async def write_direct(state: Querying, context: Context) -> Update:
    view = (await in_thread(open_workspace, state)).view
    if state.small_model:
        return _adding(state, "write_direct", await writing.write_plain(context, state, view))
    reply = await writing.write_direct(context, state, view)
    if reply.missing and not reply.sql:
        return {"lack": reply.missing.rstrip(".")[:300]}
    return _adding(state, "write_direct", reply.sql or "")


def read_otherwise(state: Querying) -> Update:
    """The best query, with the other of two columns that one word of the question fits."""
    pair = swap(state)
    assert state.best and pair
    return _adding(state, "read_otherwise", re.sub(rf"\b{pair[0]}\b", pair[1], state.best.text))


def swap(state: Querying) -> tuple[str, str] | None:
    used = set(re.findall(r"\w+", state.best.text if state.best else ""))
    for one, other in state.reading.ambiguous if state.reading else ():
        if (one in used) != (other in used):
            return (one, other) if one in used else (other, one)
    return None


def _adding(state: Querying, by: str, sql: str) -> Update:
    return {"drafts": [*state.drafts, Attempt(text=sql, by=by, round=state.round + 1)]}
