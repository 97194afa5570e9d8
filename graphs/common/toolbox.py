"""The shipped tools, including `ask_data`, which runs the analyst."""

import asyncio
import os
from pathlib import Path
from typing import Any

from scoregraph import Tool, tool
from scoregraph.tools.builtin.calculator import calculator
from scoregraph.tools.builtin.dates import find_date
from scoregraph.tools.builtin.files import file_tools, inside
from scoregraph.tools.builtin.weather import weather


def builtin_tools(folder: str | os.PathLike[str] | None = None) -> list[Tool]:
    """Return the tools that ship with Scoregraph.

    Args:
        folder: A folder whose files the tools may use. It adds `list_files`, `read_file`,
            `write_file` (which needs approval) and `ask_data` (the analyst).

    Returns:
        `calculator`, `find_date` and `weather`, followed by the folder's tools. `weather` sends
        the city to Open-Meteo.

    Raises:
        InputError: If `folder` is not a folder.
    """
    return [calculator, find_date, weather, *(folder_tools(folder) if folder else [])]


def folder_tools(folder: str | os.PathLike[str]) -> list[Tool]:
    """Return the file tools and `ask_data`, confined to `folder`."""
    root = Path(folder).resolve()

    def refuse_text_file(path: str) -> str | None:
        prose = Path(path).suffix.lower() in (".txt", ".md")
        return f"{path} is not a table. Use read_file on it." if prose else None

    @tool(risk="read", timeout=600, probe=refuse_text_file)
    async def ask_data(path: str, question: str) -> str:
        """Compute a total, count or ranking from a .csv or .xlsx table."""
        source = str(await asyncio.to_thread(inside, root, path))
        analyst = await asyncio.to_thread(_analyst)
        state = await analyst.within({"question": question, "sources": [source]})
        main = state.result(state.main)
        rows = (
            main.shortened(30).rows
            if main and (len(main.rows) > 6 or len(main.columns) > 2)
            else []
        )
        listed = "".join(f"\n{', '.join(map(str, row))}" for row in rows)
        return str(state.answer).removesuffix(state.method).strip() + listed

    return [*file_tools(folder), ask_data]


def _analyst() -> Any:
    from scoregraph.graphs.analyst import agent

    return agent
