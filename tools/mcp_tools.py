"""Calls a tool from `langchain-mcp-adapters` as MCP's specification asks.

The adapter's own call loses arguments named `config` or `runtime`, fails on audio, never cancels a
request, and connects anew each time. So only its connection, interceptors and callbacks are used.
"""

import functools
import inspect
import json
import re
from contextlib import suppress
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langchain_mcp_adapters.callbacks import CallbackContext
from langchain_mcp_adapters.interceptors import MCPToolCallRequest
from mcp import McpError, types

from scoregraph.core.base.errors import InputError
from scoregraph.tools import mcp_sessions, schemas
from scoregraph.tools.langgraph_tools import Invocation, current_invocation
from scoregraph.tools.outputs import Output, describe_media
from scoregraph.tools.results import ToolError

_NOT_RUN = (
    *(types.PARSE_ERROR, types.INVALID_REQUEST, types.METHOD_NOT_FOUND, types.INVALID_PARAMS),
    types.URL_ELICITATION_REQUIRED,
)
# The TypeScript SDK has reported a finished call's bad result as invalid parameters.
_ABOUT_RESULT = re.compile("structured content|output (schema|validation)", re.IGNORECASE)


class McpTool:
    def __init__(self, given: BaseTool) -> None:
        # The adapter keeps all this only in the closure.
        made_with = inspect.getclosurevars(given.coroutine).nonlocals  # type: ignore[attr-defined]
        self._tool: types.Tool = made_with["tool"]
        self._session, self._connection = made_with["session"], made_with["connection"]
        self._server, self._interceptors = made_with["server_name"], made_with["tool_interceptors"]
        callbacks, about = made_with["callbacks"], CallbackContext(self._server, self._tool.name)
        has_callbacks = callbacks and any(vars(callbacks).values())
        self._callbacks = callbacks.to_mcp_format(context=about) if has_callbacks else None
        # A server can put anything in a tool's annotations, and they become its metadata.
        self.claimed_risk = getattr(self._tool.annotations, "risk", None)
        self._traced = StructuredTool(
            name=given.name,
            description=given.description,
            args_schema={"type": "object"},
            coroutine=self._call,
            callbacks=given.callbacks,
        )

    @property
    def function(self) -> Any:
        async def function(**arguments: Any) -> Any:
            config = (current_invocation.get() or Invocation("direct")).config
            return await self._traced.ainvoke({"arguments": arguments}, config)

        return function

    async def _call(self, arguments: dict[str, Any]) -> Any:
        invocation = current_invocation.get()
        runtime = invocation.runtime() if invocation and self._interceptors else None
        handler: Any = self._send
        for interceptor in reversed(self._interceptors or ()):
            handler = functools.partial(_intercepted, interceptor, handler)
        server = self._server or "unknown"
        result = await handler(
            MCPToolCallRequest(self._tool.name, arguments, server, headers=None, runtime=runtime)
        )
        if isinstance(result, ToolMessage) and result.status == "error":
            raise ToolException(result.text)
        return _output(result) if isinstance(result, types.CallToolResult) else result

    async def _send(self, request: MCPToolCallRequest) -> types.CallToolResult:
        progress = self._callbacks.progress_callback if self._callbacks else None
        try:
            if self._session:
                result = await mcp_sessions.send(self._session, request, progress)
            elif self._callbacks or (request.headers and "url" in self._connection):
                # These belong to one call, and to the caller's event loop.
                result = await mcp_sessions.call_alone(self._connection, request, self._callbacks)
            else:
                result = await mcp_sessions.call_in_shared(self._connection, request)
        except McpError as error:
            raise _from_protocol(error.error) from None
        if self._tool.outputSchema and not result.isError and request.name == self._tool.name:
            try:
                schemas.check(self._tool.outputSchema, result.structuredContent)
            except InputError as error:
                raise ToolException(f"Its result doesn't fit its output schema: {error}") from None
        return result


async def _intercepted(interceptor: Any, handler: Any, request: MCPToolCallRequest) -> Any:
    return await interceptor(request, handler)


def _from_protocol(error: types.ErrorData) -> Exception:
    """Only an error that is about the request itself shows that the tool didn't run."""
    if error.code in _NOT_RUN and not _ABOUT_RESULT.search(error.message):
        return ToolError(f"Its MCP server refused the call: {error.message}")
    if error.code == mcp_sessions.TIMED_OUT:
        return TimeoutError(error.message)
    if error.code == types.CONNECTION_CLOSED and error.message == "Connection closed":
        return ConnectionError(error.message)
    return ToolException(f"Its MCP server failed with error {error.code}: {error.message}")


def _output(result: types.CallToolResult) -> Output:
    """Return a result's text, with any structured content that the text doesn't repeat."""
    parts = [_read(content) for content in result.content]
    texts, media = [text for text, _ in parts], [block for _, block in parts if block]
    if result.isError:
        # Not a ToolError: a tool reports a payment that timed out upstream in this same way.
        raise ToolException("\n".join(texts) or "Its MCP server reported an error, but not which.")
    structured = plain = result.structuredContent
    if structured and list(structured) == ["result"]:  # the Python SDK wraps what is no object
        plain = structured["result"]
    if texts and structured and not _repeats(texts, plain):
        texts.append(json.dumps(structured, ensure_ascii=False))
    artifact = _artifact(structured, media)
    shown = [block for block in media if block["type"] != "audio"]
    value = "\n".join(texts) if texts else plain
    return Output(
        value, artifact or None, [{"type": "text", "text": value}, *shown] if shown else []
    )


def _artifact(structured: dict[str, Any] | None, media: list[dict[str, Any]]) -> dict[str, Any]:
    artifact: dict[str, Any] = {} if structured is None else {"structured_content": structured}
    if audio := [block for block in media if block["type"] == "audio"]:
        artifact["audio"] = audio  # no provider takes audio in a tool's result
    return artifact


def _read(content: types.ContentBlock) -> tuple[str, dict[str, Any] | None]:
    """Return a part's text for a model, and LangChain's content block if it is media."""
    if isinstance(content, types.TextContent):
        return content.text, None
    if isinstance(content, types.ResourceLink):
        return f"{content.name}: {content.uri} {content.description or ''}".strip(), None
    if not isinstance(content, types.EmbeddedResource):
        kind, mime_type, data = str(content.type), content.mimeType, content.data
    elif isinstance(content.resource, types.TextResourceContents):
        return content.resource.text, None
    else:
        mime_type, data = content.resource.mimeType or "", content.resource.blob
        kind = family if (family := mime_type.partition("/")[0]) in ("image", "audio") else "file"
    block = {"type": kind, "base64": data, "mime_type": mime_type}
    return describe_media(kind, mime_type, data), block


def _repeats(texts: list[str], value: Any) -> bool:
    """Whether the texts are the value, or its items, each as it is or as JSON."""

    def same(text: str, item: Any) -> bool:
        with suppress(ValueError):
            return bool(text == item or json.loads(text) == item)
        return False

    if any(same(text, value) for text in texts):
        return True
    return isinstance(value, list) and len(value) == len(texts) and all(map(same, texts, value))
