"""The shipped tools, among them the analyst."""

import os
from pathlib import Path
from typing import Any

from scoregraph.core.bridge import in_thread
from scoregraph.tools.builtin.calculator import calculator
from scoregraph.tools.builtin.dates import find_date
from scoregraph.tools.builtin.files import file_tools, inside
from scoregraph.tools.builtin.weather import weather
from scoregraph.tools.contract import Tool, tool
from scoregraph.tools.results import ToolError


def builtin_tools(folder: str | os.PathLike[str] | None = None) -> list[Tool]:
    """A calculator, dates and weather; with a `folder`, also its files and the analyst on them."""
    return [calculator, find_date, weather, *(folder_tools(folder) if folder else [])]


def folder_tools(folder: str | os.PathLike[str]) -> list[Tool]:
    root = Path(folder).resolve()

    @tool(risk="read", timeout=600)
    async def ask_data(path: str, question: str) -> dict[str, Any]:
        """Answer a question about a data file (CSV, Excel), such as a total, count or ranking."""
        source = str(await in_thread(inside, root, path))
        analyst = await in_thread(_analyst)
        state = await analyst.within({"question": question, "sources": [source]})
        if failure := state.trail.failure:
            raise ToolError(failure.message.replace(f"{root}{os.sep}", ""))
        found = analyst._read_output(state)
        return {"answer": found["answer"].partition("\n")[0], "sql": found["sql"]}

    return [*file_tools(folder), ask_data]


def _analyst() -> Any:
    from scoregraph.graphs.analyst import agent

    return agent
