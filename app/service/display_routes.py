"""The routes that prepare text and charts for a page."""

import asyncio
import tempfile
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException
from fastapi.responses import StreamingResponse
from markdown_it import MarkdownIt
from pydantic import BaseModel, Field

from scoregraph.app.service.data_routes import read_run_file
from scoregraph.app.service.request_context import Body, Reader, RequestContext
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.db.files import Files
from scoregraph.core.db.runs import Run
from scoregraph.core.runtime.runner import last_values
from scoregraph.graphs.analyst.present.state import AnswerState
from scoregraph.tools.data import charts
from scoregraph.tools.data.chart_checks import ChartError
from scoregraph.tools.data.narrow_charts import narrowed

router = APIRouter()
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_MARKDOWN.disable("entity")
_NARROW = "narrow.svg"
_drawing = asyncio.Semaphore(2)  # each chart takes a process


class Text(Body):
    text: str = Field(max_length=100_000)


class Reply(BaseModel):
    reply: str
    text: str


@router.post("/markdown")
async def parse_markdown(body: Text, context: Reader) -> list[dict[str, Any]]:
    """Parse Markdown into a flat list of markdown-it's tokens. HTML in it stays text."""
    fields = ("type", "tag", "nesting", "attrs", "content", "markup", "info", "hidden")
    return [
        {name: getattr(token, name) for name in fields}
        for block in await in_thread(_MARKDOWN.parse, body.text)
        for token in (block.children or [] if block.type == "inline" else [block])
    ]


@router.get("/runs/{run_id}/reply")
async def read_reply(run_id: str, context: Reader) -> Reply | None:
    """Get the text so far of the run's latest reply, if this server has heard it from its start."""
    heard = context.service.bus.replies.get((await context.run(run_id)).run_id)
    return Reply(reply=heard[0], text=heard[1]) if heard else None


@router.get("/runs/{run_id}/narrow-chart", response_class=StreamingResponse)
async def read_narrow_chart(run_id: str, context: Reader) -> StreamingResponse:
    """Download the chart of an analyst's answer, drawn for a phone."""
    run = await context.run(run_id)
    if run.agent != "analyst" or not (isinstance(run.output, dict) and run.output.get("chart")):
        raise HTTPException(404, "The run has no chart.")
    files = Files(context.database, run.tenant, run.run_id)
    if not await files.listed(_NARROW):
        async with _drawing:
            await _draw_narrow(context, run, files)
    return await read_run_file(run_id, _NARROW, context)


async def _draw_narrow(context: RequestContext, run: Run, files: Files) -> None:
    values = await last_values(run, context.service.settings)
    state = AnswerState(**{k: v for k, v in values.items() if k in AnswerState.model_fields})
    request = state.chart_request
    if not (request and (rows := request.rows or state.result(request.result))):
        raise HTTPException(404, "The chart's rows are no longer stored.")
    with tempfile.TemporaryDirectory(prefix="scoregraph-") as folder:
        path = Path(folder, _NARROW)
        try:
            await in_thread(
                lambda: charts.draw(narrowed(charts.with_rows(request.spec, rows)), path)
            )
        except ChartError as error:
            raise HTTPException(404, str(error)) from None
        await files.keep(_NARROW, path)
