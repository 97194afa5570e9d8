"""The tool by which a model asks for tools that it is not shown."""

from collections.abc import Mapping, Sequence

from scoregraph import Context, Tool, ToolResult, tool
from scoregraph.graphs.common.tool_selection import best_for, on_topic

NAME = "find_tools"


def of(tools: Mapping[str, Tool], context: Context, small: bool) -> Tool:
    @tool(risk="read", name=NAME)
    async def finder(need: str) -> str:
        """Ask for other tools, when none of these can do what you need."""
        best = await best_for(on_topic(tools, need) if small else tools, need, context)
        return f"You can now use: {', '.join(best)}." if best else "No tool can do that."

    return finder


def requests(results: Sequence[ToolResult]) -> list[str]:
    return [r.arguments.get("need", "") for r in results if r.tool == NAME and not r.error]
