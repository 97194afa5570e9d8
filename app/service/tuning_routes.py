"""The routes that label decisions, tune an agent's values, and release them."""

from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Query
from pydantic import BaseModel, Field

from scoregraph.app.service.request_context import (
    Admin,
    Approver,
    Body,
    Limit,
    Reader,
    RequestContext,
)
from scoregraph.app.tuning import fitting, labels, versions
from scoregraph.core.agent import spec_of
from scoregraph.core.base.errors import InputError

router = APIRouter()
_MOST = 2**31 - 1


class NewLabel(Body):
    step: str | list[str] | None = Field(description="Null if the run should have ended.")
    at: int | None = Field(default=None, description="The step's number, as `explain` has it.")


class Release(Body):
    version: int
    share: float = Field(default=5, description="The percentage of new threads, or 100 for all.")


class Close(fitting.Close):
    input: dict[str, Any]


class Values(BaseModel):
    """The values that new runs get, and the stored versions, the latest first."""

    current: dict[str, float]
    versions: list[versions.Version]


@router.post("/runs/{run_id}/labels")
async def label_decision(run_id: str, body: NewLabel, context: Approver) -> labels.Label:
    """Name the step that a run should have taken. It replaces that decision's earlier label."""
    run, by, settings = await context.run(run_id), context.caller.name, context.service.settings
    return await labels.label(run.run_id, body.step, at=body.at, by=by, settings=settings)


@router.get("/runs/{run_id}/labels")
async def list_labels(run_id: str, context: Reader) -> list[labels.Label]:
    """List a run's labels."""
    return await labels.labels_of(context.database, (await context.run(run_id)).run_id)


@router.delete("/runs/{run_id}/labels/{at}", status_code=204)
async def remove_label(
    run_id: str, at: Annotated[int, Path(ge=1, le=_MOST)], context: Approver
) -> None:
    """Take a label back."""
    try:
        await labels.remove(context.database, (await context.run(run_id)).run_id, at)
    except InputError as error:
        raise HTTPException(404, str(error)) from None


@router.get("/agents/{name}/decisions")
async def closest_decisions(name: str, context: Approver, limit: Limit = 20) -> list[Close]:
    """List the latest 1,000 runs' unlabelled decisions, those closest to changing first."""
    agent, tenant = spec_of(context.agent(name)[0]), context.caller.tenant
    found = await fitting.closest(context.database, agent, tenant, limit)
    rows = await context.database.fetch(
        "SELECT id, input FROM scoregraph.runs WHERE id = ANY(%s)", ([c.run_id for c in found],)
    )
    inputs = {row["id"]: row["input"] for row in rows}
    return [Close(**dict(each), input=inputs.get(each.run_id, {})) for each in found]


@router.post("/agents/{name}/tune")
async def tune_agent(
    name: str,
    context: Approver,
    last: Annotated[
        int, Query(ge=0, le=100_000, description="How many runs to search for changes.")
    ] = 10_000,
) -> fitting.Tuning:
    """Fit an agent's tunables to the labels, and propose the values. No run changes yet."""
    agent, tenant, settings = (
        context.agent(name)[0],
        context.caller.tenant,
        context.service.settings,
    )
    return await fitting.tune(agent, tenant=tenant, last=last, settings=settings)


@router.get("/agents/{name}/values")
async def read_values(name: str, context: Reader) -> Values:
    """Get an agent's tuned values."""
    agent, tenant = spec_of(context.agent(name)[0]), context.caller.tenant
    tuned = await versions.in_use(context.database, tenant, agent.name)
    return Values(
        current=tuned["values"] | fitting.values_of(agent.tunables(), tuned),
        versions=await versions.listed(context.database, tenant, agent.name),
    )


@router.post("/agents/{name}/values/apply")
async def apply_values(name: str, body: Release, context: Admin) -> Values:
    """Release a version, through a canary or to all new runs."""
    agent = context.agent(name)[0]
    await versions.apply_values(agent, body.version, share=body.share, **_acting(context))
    return await read_values(name, context)


@router.post("/agents/{name}/values/rollback")
async def roll_back_values(name: str, context: Admin) -> Values:
    """Take back the version that was applied last."""
    await versions.roll_back_values(context.agent(name)[0], **_acting(context))
    return await read_values(name, context)


def _acting(context: RequestContext) -> dict[str, Any]:
    caller = context.caller
    return {"tenant": caller.tenant, "by": caller.name, "settings": context.service.settings}
