"""The routes for what a team teaches the analyst."""

from datetime import datetime
from pathlib import Path
from typing import Any, Self

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, Field, field_validator, model_validator

from scoregraph.app.definitions import export_definitions
from scoregraph.app.service.request_context import Body, Reader, RequestContext, Runner
from scoregraph.app.teaching import Teacher
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.storable import storable
from scoregraph.graphs.analyst.catalogue import definitions
from scoregraph.graphs.analyst.catalogue.definition_files import parse_entries
from scoregraph.tools.data.profile import ReadOptions

router = APIRouter()


class Definition(BaseModel):
    id: str
    kind: str = Field(description="definition, rule, query, description, link, private or choice.")
    term: str
    meaning: str
    reading: str | None = Field(description="How a definition was understood.")
    sources: list[str] = Field(description="The files that it was saved from.")
    saved_at: datetime

    @field_validator("sources", mode="before")
    @classmethod
    def _names(cls, sources: list[str] | None) -> list[str]:
        return [Path(source).name for source in sources or ()]


class Imported(BaseModel):
    saved: list[Definition]
    skipped: list[str] = Field(description="Why each dbt metric that was left out was.")


class Data(Body):
    sources: list[str] = Field(default=[], max_length=100)
    options: ReadOptions = ReadOptions()


class NewDefinition(Data):
    text: str | None = None
    private: str | None = Field(default=None, description="A column, in place of `text`.")
    replaces: str | None = Field(default=None, description="The id of the one that this edits.")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.text is None) == (self.private is None) or not self.sources:
            raise ValueError("give either text or private, and the sources that it is about")
        return self


class DefinitionsFile(Data):
    text: str = Field(description="A YAML file of definitions, or a dbt manifest.json.")


@router.get("/definitions")
async def list_definitions(context: Reader) -> list[Definition]:
    """List all that the tenant has taught the analyst, the newest first."""
    return [Definition(**row) for row in await definitions.listed(context.store)]


@router.post("/definitions", status_code=201)
async def add_definition(body: NewDefinition, context: Runner) -> Definition:
    """Save a definition or a rule, or mark a column private."""
    teacher = _teacher(body, context)
    with context.reading_scope().activate():
        if body.private is not None:
            return Definition(**await teacher.mark_private(body.private))
        return Definition(**await teacher.define(body.text or "", body.replaces))


@router.get("/definitions/export", response_class=Response)
async def download_definitions(context: Reader) -> Response:
    """Download the definitions as YAML."""
    text = await export_definitions(tenant=context.caller.tenant, settings=context.service.settings)
    headers = {"Content-Disposition": 'attachment; filename="definitions.yaml"'}
    return Response(text, media_type="application/yaml", headers=headers)


@router.post("/definitions/import")
async def upload_definitions(body: DefinitionsFile, context: Runner) -> Imported:
    """Load all of a file's definitions, or none."""
    found = await in_thread(parse_entries, storable(body.text).encode(), "The file")
    with context.reading_scope().activate():
        return Imported.model_validate(await _teacher(body, context).load(found))


@router.delete("/definitions/{definition_id}", status_code=204)
async def delete_definition(definition_id: str, context: Runner) -> None:
    """Remove a definition, or anything else in their list."""
    if not await context.store.remove(definition_id):
        raise HTTPException(404, "There is no such definition.")


def _teacher(body: Data, context: RequestContext) -> Teacher:
    options: dict[str, Any] = dict(body.options)
    return Teacher(context.caller.tenant, context.service.settings, storable(body.sources), options)
