"""The routes that say who the caller is, and what waits for a person."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from scoregraph.app.service.keys import Role
from scoregraph.app.service.request_context import Reader, RunView
from scoregraph.core.db import runs
from scoregraph.tools.guard import approvals

router = APIRouter()


class CallerView(BaseModel):
    name: str
    tenant: str
    role: Role
    user: str | None
    may_run: bool
    may_approve: bool


class Inbox(BaseModel):
    total: int
    runs: list[RunView]


class ApprovalView(BaseModel):
    id: str
    kind: approvals.Kind
    run_id: str
    run_status: str
    tool: str
    arguments: dict[str, Any]
    accepts: dict[str, Any] = Field(description="The JSON schema of the tool's arguments.")
    expires_at: datetime | None
    verdict: str | None = Field(
        description="The decision, `expired`, `withdrawn`, or null if open."
    )
    edited: dict[str, Any] | None
    reason: str | None
    decided_by: str | None
    decided_at: datetime | None


@router.get("/me")
async def read_caller(context: Reader) -> CallerView:
    """Get the key's holder, and what they may do."""
    return CallerView.model_validate(context.caller, from_attributes=True)


@router.get("/inbox")
async def read_inbox(context: Reader, limit: Annotated[int, Query(ge=0, le=1000)] = 50) -> Inbox:
    """Count the runs that wait for a person, and list the oldest of them."""
    tenant, user = context.caller.tenant, context.caller.restricted_to
    total, oldest = await runs.waiting_for_people(context.database, tenant, user, limit)
    for run in oldest:
        if run.status != "waiting":  # it has ended, but an undo has an unknown outcome
            run.waiting = [a.wait for a in await approvals.open_undos(context.database, run.run_id)]
    return Inbox(total=total, runs=[context.view(run) for run in oldest])


@router.get("/approvals/{approval_id}")
async def read_approval(approval_id: str, context: Reader) -> ApprovalView:
    """Get an approval, with its tool's schema and any decision."""
    return ApprovalView(**dict(await context.approval(approval_id)))
