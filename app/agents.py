"""Finds an agent by name: a shipped one, an agent file, or a variable in a Python module."""

import hashlib
import importlib
import importlib.util
import sys
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType
from typing import Any

from scoregraph.app import plain_graphs
from scoregraph.core.agent import Agent, spec_of
from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.errors import InputError, ScoregraphError, WiringError, describe

SHIPPED = (
    "analyst",
    "react",
    "reflection",
    "report",
    "thinker",
    "secretary",
    "publisher",
    "support",
)

importing: ContextVar[str | None] = ContextVar("importing", default=None)


def find(origin: dict[str, Any]) -> Agent[Any]:
    """Return the agent for `origin`, as a run stores it."""
    name = origin["agent"]
    if name in SHIPPED:
        agent = importlib.import_module(f"scoregraph.graphs.{name}").agent
    elif name.endswith(".toml"):
        from scoregraph.app import agent_file

        agent = agent_file.load(Path(name))
    else:
        source, _, attribute = name.rpartition(":")
        agent = getattr(load(source, origin.get("folder")), attribute, None)
        agent = agent if isinstance(agent, Agent) else plain_graphs.as_agent(agent, attribute)
    if not isinstance(agent, Agent):
        raise InputError(f"{name} is not an Agent or a compiled graph.")
    if "name" in origin or "model" in origin:  # a canary's version, or a project's name for it
        return agent.configured(name=origin.get("name"), model=origin.get("model"))
    return agent


async def locate(agent: Agent[Any] | str) -> tuple[Agent[Any], dict[str, Any]]:
    """Return the agent that was given or named, and the origin to store with its run."""
    if isinstance(agent, str):
        origin = await in_thread(origin_of, agent)
        return await in_thread(find, origin), origin
    if not isinstance(agent, Agent):
        raise WiringError(
            f"This takes a scoregraph.Agent or its name, not a {type(agent).__name__}. Run a "
            "compiled graph with its own `ainvoke`, on `scoregraph.checkpointer()`."
        )
    return agent, spec_of(agent).origin()


def origin_of(name: str, folder: Path | None = None) -> dict[str, Any]:
    """Return the origin that lets a process in any folder find the named agent."""
    source, _, attribute = name.rpartition(":")
    folder = folder or Path.cwd()
    if name in SHIPPED:
        return {"agent": name}
    if name.endswith(".toml"):
        return {"agent": str(folder / name)}
    if not source or not attribute:
        raise InputError(
            f"There is no agent {name}. Name one of {', '.join(SHIPPED)}, or your own as "
            "agent.toml, module:attribute or file.py:attribute."
        )
    if source.endswith(".py"):
        return {"agent": f"{folder / source}:{attribute}"}
    return {"agent": name, "folder": str(folder)}


def load(source: str, folder: str | None = None) -> ModuleType:
    """Import a user's module or file."""
    token = importing.set(source)
    try:
        if folder and folder not in sys.path:
            sys.path.insert(0, folder)
        return (
            _load_file(Path(source)) if source.endswith(".py") else importlib.import_module(source)
        )
    except ScoregraphError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{source} can't be imported. {describe(error)}") from None
    finally:
        importing.reset(token)


def _load_file(path: Path) -> ModuleType:
    for module in tuple(sys.modules.values()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if file and file.endswith(path.name) and Path(file).absolute() == path:
            return module
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    # A unique module name, as the file may be called tools.py or json.py.
    name = f"_scoregraph_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    sys.path.append(str(path.parent))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
