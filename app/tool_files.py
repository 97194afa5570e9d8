"""Reads the tools in a user's file."""

from scoregraph.app import modules
from scoregraph.core.base.errors import InputError
from scoregraph.tools.contract import Tool, given_name, tool


def tools_in(path: str) -> list[Tool]:
    """Return a file's tools, ours or LangChain's: its variables, and a list named `tools`."""
    from langchain_core.tools import BaseTool

    if not path.endswith(".py"):
        raise InputError(f"{path} is not a Python file of tools.")
    variables = vars(modules.load(path))
    listed = variables.get("tools")
    values = [*variables.values(), *(listed if isinstance(listed, list | tuple) else ())]
    own = [value for value in values if isinstance(value, Tool)]
    declared = {name for each in own for name in (each.name, given_name(each))}
    foreign = {value.name: value for value in values if isinstance(value, BaseTool)}
    found = own + [tool(value) for name, value in foreign.items() if name not in declared]
    if not found:
        raise InputError(f'{path} has no tools. Put @tool(risk="read") above a function.')
    return found
