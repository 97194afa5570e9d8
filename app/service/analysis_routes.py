"""The routes that suggest questions about uploads, and download an answer's rows."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.background import BackgroundTask

from scoregraph.app.service.request_context import Body, Reader, RequestContext, Runner
from scoregraph.core.base.concurrency import blocking, in_thread
from scoregraph.core.base.errors import InputError
from scoregraph.core.db.files import Files
from scoregraph.core.db.runs import Run
from scoregraph.core.runtime.runner import last_values
from scoregraph.core.runtime.scope import Scope
from scoregraph.graphs.analyst.catalogue.question import QuestionState
from scoregraph.graphs.analyst.guided import exploration
from scoregraph.graphs.analyst.guided.workspace import Workspace, open_workspace
from scoregraph.tools.data.dataset import Dataset
from scoregraph.tools.data.export import write_answer
from scoregraph.tools.data.profile import ReadOptions

router = APIRouter()


class Data(Body):
    sources: list[str] = Field(min_length=1, max_length=100)
    options: ReadOptions = ReadOptions()


@router.post("/suggestions")
async def suggest_questions(body: Data, context: Runner) -> list[str]:
    """List a few questions that these uploads can answer."""
    workspace = await _open(
        context.reading_scope(), QuestionState(question="summary", **dict(body))
    )
    return (await in_thread(exploration.summary, workspace))[1]


@router.get("/runs/{run_id}/rows", response_class=FileResponse)
async def download_rows(
    run_id: str, context: Reader, format: Literal["csv", "xlsx"] = "csv"
) -> FileResponse:
    """Download all the rows of an analyst's answer, also those beyond what its output keeps."""
    run = await context.run(run_id)
    if run.agent != "analyst" or not (isinstance(run.output, dict) and run.output.get("sql")):
        raise HTTPException(404, "The run has no rows.")
    folder = Path(tempfile.mkdtemp(prefix="scoregraph-"))
    try:
        await _write_rows(context, run, path := folder / f"rows.{format}")
    except BaseException:
        shutil.rmtree(folder)
        raise
    return FileResponse(path, filename=path.name, background=BackgroundTask(shutil.rmtree, folder))


async def _write_rows(context: RequestContext, run: Run, path: Path) -> None:
    async def reopen() -> Dataset:
        # The run may have added remembered options to those of its input.
        values = run.input | await last_values(run, context.service.settings)
        state = QuestionState(
            **{k: values[k] for k in ("question", "sources", "options") if k in values}
        )
        try:
            await _require_unchanged(context, run, state)
            dataset = (await _open(replace(context.reading_scope(), user=run.user), state)).dataset
            await _require_unchanged(context, run, state)  # again, as one may have come meanwhile
        except HTTPException as error:
            raise error if run.output["truncated"] else InputError(error.detail) from None
        return dataset

    await in_thread(write_answer, path, run.output, lambda: blocking(reopen()))


async def _require_unchanged(context: RequestContext, run: Run, state: QuestionState) -> None:
    uploads = await Files(context.database, run.tenant, user=run.user).listed()
    unchanged = {file["name"] for file in uploads if file["created_at"] <= run.created_at}
    if "role" not in run.origin or any(Path(s).name not in unchanged for s in state.sources):
        raise HTTPException(
            409, "The data of this answer has been replaced, or is not an upload. Ask it again."
        )


async def _open(scope: Scope, state: QuestionState) -> Workspace:
    with scope.activate():
        return await in_thread(open_workspace, state)
