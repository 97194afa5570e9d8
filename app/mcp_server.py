"""Offers the analyst to an MCP client, as the tool `ask` over a fixed list of sources."""

import asyncio
import base64
import itertools
import json
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, TextIO

import anyio
from mcp import McpError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from scoregraph.app import api
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError, ScoregraphError, describe
from scoregraph.core.base.secrets import mask, split_password
from scoregraph.core.db.audit import Event
from scoregraph.core.db.runs import Run
from scoregraph.core.local import progress
from scoregraph.core.runtime.runner import last_values

_MAX_ROWS, _MAX_ROW_CHARACTERS = 500, 40_000  # all of it goes into the client's prompt
_QUIET_SECONDS = 10  # many clients give up on a call that reports nothing for a minute


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    question: str = Field(max_length=2000, description="In plain words. It may be a follow-up.")
    new_topic: bool = Field(default=False, description="True sets the earlier questions aside.")
    option: int = Field(
        default=0,
        ge=0,
        description="If the last answer offered numbered options: the one that the user chose. "
        "Send the same question with it. The choice is remembered for this data.",
    )


class Answer(BaseModel):
    answer: str
    uncertain: bool = Field(description="If true, tell the user so, with the doubts.")
    doubts: list[str]
    notes: list[str] = Field(description="How the data and the question were read.")
    sql: str | None
    columns: list[str]
    units: list[str] = Field(description="Each column's. A `fraction` is a share of 1.")
    rows: list[list[Any]]
    truncated: bool = Field(description="If true, the query has more rows than these.")
    options: list[str] = Field(description="What may be meant. Ask the user which, by number.")
    chart: str | None = Field(description="The path of the chart, which is also in the content.")
    run_id: str = Field(description="`scoregraph explain RUN` shows how it was answered.")


class Conversation:
    """A client's questions, which are answered one at a time. `given` are arguments of `ask`."""

    def __init__(self, sources: Sequence[str], given: dict[str, Any]) -> None:
        self._sources, self._given = sources, given
        self._thread, self._turn = uuid.uuid4().hex, asyncio.Lock()
        self._open_question: str | None = None  # the run that has offered options

    async def ask(self, asked: Question, report: Callable[[str], None]) -> Run:
        started: list[str] = []

        def on_event(event: Event) -> None:
            started[:] = [event.run_id]
            if event.kind == "step" and event.data["status"] == "running":
                report(f"Step {event.step}")

        async with self._turn:
            try:
                with progress.reported_to(report):
                    run = await self._start(asked, on_event)
            except asyncio.CancelledError:
                with suppress(ScoregraphError):  # an unfinished run would block its thread
                    await asyncio.gather(*map(api.cancel, started))
                raise
            if private := (await last_values(run, Settings())).get("private"):
                raise InputError(
                    f"The column {private[0]} is marked private, but an MCP client gives the rows "
                    "to its model. Serve a copy without it, or remove the mark."
                )
            self._open_question = run.run_id if _offer(run.output or {}) else None
        return run

    async def _start(self, asked: Question, on_event: Callable[[Event], None]) -> Run:
        if asked.option:
            if not self._open_question:
                raise InputError("The last answer offered no options. Ask without one.")
            return await api.correct(self._open_question, str(asked.option), on_event=on_event)
        self._thread = uuid.uuid4().hex if asked.new_topic else self._thread
        return await api.ask(
            self._sources, asked.question, thread=self._thread, on_event=on_event, **self._given
        )


def build(sources: Sequence[str], given: dict[str, Any]) -> Server[Any, Any]:
    server: Server[Any, Any] = Server("scoregraph", version("scoregraph"))
    conversation, tool = Conversation(sources, given), _tool(sources)
    working: set[asyncio.Task[Run]] = set()

    async def list_tools(_: types.ListToolsRequest) -> types.ServerResult:
        return types.ServerResult(types.ListToolsResult(tools=[tool]))

    async def call_tool(request: types.CallToolRequest) -> types.ServerResult:
        if request.params.name != tool.name:
            message = f"There is no tool {request.params.name[:100]}. The only one is ask."
            raise McpError(types.ErrorData(code=types.INVALID_PARAMS, message=message))
        try:
            asked, reports = Question(**request.params.arguments or {}), _Reports()
            # In a task of its own, as the SDK's cancel scope would also cancel its cleaning up.
            working.add(task := asyncio.create_task(conversation.ask(asked, reports.add)))
            task.add_done_callback(working.discard)
            await reports.send_until_done(task, server.request_context)
            return types.ServerResult(await in_thread(_result, task.result()))
        except (ScoregraphError, ValidationError) as error:
            return types.ServerResult(_failure(describe(error)))

    server.request_handlers[types.ListToolsRequest] = list_tools
    server.request_handlers[types.CallToolRequest] = call_tool
    return server


async def serve(sources: Sequence[str], given: dict[str, Any], out: TextIO) -> None:
    """Serve on standard input and `out`, until the client closes the input."""
    server = build(sources, given)
    async with stdio_server(stdout=anyio.wrap_file(out)) as (read, write):
        await server.run(read, write, server.create_initialization_options())


class _Reports:
    """A call's progress messages, which may come from any thread."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._queue: asyncio.Queue[str | None] = asyncio.Queue()

    def add(self, message: str | None) -> None:
        with suppress(RuntimeError):  # a download that has outlived the server's loop
            self._loop.call_soon_threadsafe(self._queue.put_nowait, message)

    async def send_until_done(self, task: asyncio.Task[Run], request: Any) -> None:
        token, message = request.meta and request.meta.progressToken, "Starting"
        task.add_done_callback(lambda _: self.add(None))
        try:
            for count in itertools.count(1):
                if token is not None:
                    await request.session.send_progress_notification(
                        token, count, message=mask(message).strip()
                    )
                with suppress(TimeoutError):
                    if (new := await asyncio.wait_for(self._queue.get(), _QUIET_SECONDS)) is None:
                        return
                    message = new
        finally:
            task.cancel()


def _tool(sources: Sequence[str]) -> types.Tool:
    names = [
        split_password(s)[0].partition("?")[0] if "://" in s else Path(s).name for s in sources
    ]
    return types.Tool(
        name="ask",
        title="Ask the data",
        description=f"Answers a question about this data: {', '.join(names)}. It writes and runs "
        "the query, and checks the answer's figures against the rows. Pass the user's own words, "
        'and no SQL. "Summarise the data" shows what is in it. It can also draw a chart.',
        inputSchema=Question.model_json_schema(),
        outputSchema=Answer.model_json_schema(),
        annotations=types.ToolAnnotations(readOnlyHint=True, openWorldHint=False),
    )


def _result(run: Run) -> types.CallToolResult:
    """This blocks: it reads the chart."""
    output = run.output or {}
    offer = _offer(output)
    options = [f"{n}. {o['meaning']}" for n, o in enumerate(offer.get("options", ()), 1)]
    text = output["answer"] if run.status == "succeeded" else run.error or "It was cancelled."
    if options:
        asked = [offer["text"]] * (offer["text"] not in text)
        text = "\n".join([text, *asked, "Ask the user which `option` is meant:", *options])
    if run.status != "succeeded":
        return _failure(text)
    sizes = itertools.accumulate(len(json.dumps(row)) for row in output["rows"][:_MAX_ROWS])
    rows = output["rows"][: sum(size <= _MAX_ROW_CHARACTERS for size in sizes)]
    truncated = output["truncated"] or len(rows) < len(output["rows"])
    own = {"rows": rows, "truncated": truncated, "options": options, "run_id": run.run_id}
    answer = Answer(**output | own)
    # Some clients show their model only the content, and others only the structured result.
    content: list[types.ContentBlock] = [
        types.TextContent(type="text", text=text),
        types.TextContent(type="text", text=answer.model_dump_json(exclude={"answer"})),
    ]
    if answer.chart and (path := Path(answer.chart)).is_file():
        content.append(_chart(path))
    return types.CallToolResult(content=content, structuredContent=answer.model_dump(mode="json"))


def _chart(path: Path) -> types.ContentBlock:
    """It is SVG only if this machine lacks its fonts. Models refuse that as an image."""
    if path.suffix != ".png":
        link = {"name": path.name, "uri": path.as_uri(), "mimeType": "image/svg+xml"}
        return types.ResourceLink.model_validate({"type": "resource_link", **link})
    data = base64.b64encode(path.read_bytes()).decode()
    return types.ImageContent(type="image", data=data, mimeType="image/png")


def _offer(output: dict[str, Any]) -> dict[str, Any]:
    """The run's question back: how to read a file, or what a phrase means."""
    return output.get("choices") or output.get("question") or {}


def _failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=message)], isError=True
    )
