"""Adapts LangChain tools, including MCP tools from `langchain-mcp-adapters`."""

import inspect
from contextlib import suppress
from typing import Any, get_type_hints

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langchain_core.tools.base import get_all_basemodel_annotations
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_core.utils.pydantic import get_fields

from scoregraph.core.base.errors import WiringError
from scoregraph.tools.langgraph_tools import Invocation, current_invocation, supplier_for
from scoregraph.tools.names import valid_name
from scoregraph.tools.signature import Signature


def tool_fields(given: BaseTool, trusted: bool) -> dict[str, Any]:
    """Return the fields of a Tool that wraps a LangChain tool."""
    metadata, declared = given.metadata or {}, given.args_schema
    risk = metadata.get("risk")
    source = getattr(getattr(given, "coroutine", None), "__module__", None) or ""
    is_json = isinstance(declared, dict)
    signature = Signature(
        declared
        if isinstance(declared, dict)
        else convert_to_openai_tool(given)["function"]["parameters"]
    )
    if source.startswith("langchain_mcp_adapters"):
        from scoregraph.tools.mcp_tools import McpTool

        mcp = McpTool(given)
        function = mcp.function
        risk = None if risk == mcp.claimed_risk else risk
    else:
        function = _function(given)
        _hide_injected(given, signature, is_json)
        shown = signature.schema["properties"].keys() - signature.hidden
        if isinstance(given, StructuredTool) and "config" in shown:
            raise WiringError(
                f"Tool {given.name} has an argument named config, which LangChain never passes on. "
                "Rename it, or declare the function with Scoregraph's @tool."
            )
    name = valid_name(given.name)
    return {
        "function": function,
        "signature": signature,
        "name": name,
        "description": ("" if given.name.isascii() else f"{given.name}: ") + given.description,
        "risk": risk or ("read" if trusted and metadata.get("readOnlyHint") else "dangerous"),
        "_given_name": given.name,
    }


def _function(given: BaseTool) -> Any:
    async def function(**arguments: Any) -> Any:
        invocation = current_invocation.get() or Invocation("direct")
        call = {"type": "tool_call", "id": invocation.call_id, "name": given.name}
        returned = await given.ainvoke({**call, "args": arguments}, invocation.config)
        # Not a ToolError: a tool reports a payment that timed out upstream in this same way.
        if isinstance(returned, ToolMessage) and returned.status == "error":
            raise ToolException(returned.text)
        return returned

    return function


def _hide_injected(given: BaseTool, signature: Signature, is_json: bool) -> None:
    """Add the arguments that are injected, whether the schema or only the function says so."""
    inner = getattr(given, "coroutine", None) or getattr(given, "func", None)
    hints: dict[str, Any] = {}
    if inspect.isroutine(inner):
        with suppress(NameError):  # LangChain reports that
            hints = get_type_hints(inner, include_extras=True)
        parameters = inspect.signature(inner).parameters.values()
        signature.optional = {p.name for p in parameters if p.default is not p.empty}
    if not is_json:
        hints |= get_all_basemodel_annotations(schema := given.get_input_schema())
        fields = get_fields(schema).items()
        signature.optional |= {k for k, f in fields if not getattr(f, "is_required", bool)()}
    signature.takes_config = RunnableConfig in hints.values()
    for name, hint in hints.items():
        if name != "return" and hint is not RunnableConfig and (supplier := supplier_for(hint)):
            signature.hidden[name] = supplier
