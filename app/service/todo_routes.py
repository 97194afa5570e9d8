"""The routes that list the secretary's todos, and accept, redo or drop their results."""

import uuid
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query
from pydantic import Field

from scoregraph.app.service.request_context import Answerer, Body, Limit, Reader, RequestContext
from scoregraph.core.base.errors import InputError
from scoregraph.core.base.storable import storable
from scoregraph.graphs.secretary.following import drop, follow
from scoregraph.graphs.secretary.state import OPTIONS
from scoregraph.graphs.secretary.todos import Todos

router = APIRouter()
_VISIBLE = "todo.tenant = %(tenant)s AND (%(user)s IS NULL OR todo.user_id = %(user)s)"
_LIST = f"""
    SELECT todo.id, todo.user_id AS user, idea, priority, todo.status, requirement, criteria,
           details, executor, child, result, todo.created_at, run.usage,
           (SELECT json_build_object('run_id', id, 'status', status) FROM scoregraph.runs
            WHERE id = claimed_by AND status IN ('queued', 'running', 'waiting')
              AND todo.status IN ('idea', 'clarified')) AS dispatch,
           (SELECT agent FROM scoregraph.runs WHERE id = made_by) AS secretary,
           (SELECT coalesce(json_agg(made), '[]') FROM (
                SELECT 'd' || number AS id, kind, question, choice, person
                FROM scoregraph.todo_decisions
                WHERE (tenant, user_id, todo) = (todo.tenant, todo.user_id, todo.id)
                ORDER BY number) made) AS decisions
    FROM scoregraph.todos todo LEFT JOIN scoregraph.runs run ON run.id = child
    WHERE {_VISIBLE} AND todo.status = coalesce(%(status)s, todo.status)
      AND (%(executor)s IS NULL OR executor = %(executor)s)
    ORDER BY todo.created_at DESC LIMIT %(limit)s OFFSET %(offset)s"""


class Owner(Body):
    user: str | None = Field(default=None, max_length=200, description="The todo's owner.")


class Review(Owner):
    option: Literal["accept", "redo", "drop"]
    details: str = Field(default="", max_length=2000, description="What a redo should change.")


@router.get("/todos")
async def list_todos(
    context: Reader,
    status: str | None = None,
    executor: str | None = None,
    limit: Limit = 200,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> list[dict[str, Any]]:
    """List the secretary's todos, the newest first, each with its decisions and its run's usage."""
    owners = f"""SELECT DISTINCT user_id FROM scoregraph.todos todo WHERE {_VISIBLE}
                 AND status IN ('dispatched', 'waiting', 'review', 'failed')"""
    for row in await context.database.fetch(owners, context.reach):
        await follow(_todos_of(context, row["user_id"]))
    wanted = {"status": status, "executor": executor, "limit": limit, "offset": offset}
    return await context.database.fetch(_LIST, storable(context.reach | wanted))


@router.post("/todos/decisions/{decision_id}", status_code=204)
async def review_todo(decision_id: str, body: Review, context: Answerer) -> None:
    """Accept, redo or drop a todo whose run has ended. The first decision counts."""
    await follow(todos := _todos_to_decide(context, body))
    if not (decision_id.startswith("d") and (found := await todos.decisions(decision_id))):
        raise HTTPException(404, "There is no such decision.")
    if body.option not in OPTIONS[found[0].kind]:
        raise InputError(f"Decision {decision_id} doesn't offer to {body.option}.")
    try:
        await todos.close(found[0], body.option, context.caller.name)
    except InputError as error:
        raise HTTPException(409, str(error)) from None
    await todos.conclude(found[0], body.option, body.details.strip())


@router.post("/todos/{todo_id}/drop", status_code=204)
async def drop_todo(todo_id: int, body: Owner, context: Answerer) -> None:
    """Drop a todo that has not been accepted, and cancel what is being done for it."""
    todos = _todos_to_decide(context, body)
    try:
        todo = await todos.get(todo_id)
    except InputError as error:
        raise HTTPException(404, str(error)) from None
    if not (context.caller.may_run or todo.status in ("review", "failed")):
        raise HTTPException(403, "An approver's key can drop only a todo whose run has ended.")
    await drop(todos, todo, context.caller.name)


def _todos_to_decide(context: RequestContext, body: Owner) -> Todos:
    user = body.user if body.user and context.caller.may_approve else context.user(body.user)
    return _todos_of(context, user or "default")


def _todos_of(context: RequestContext, user: str) -> Todos:
    return Todos(context.caller.tenant, user, uuid.uuid4().hex, context.service.settings)
