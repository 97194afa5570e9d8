"""Parses an agent file, `agent.toml`, and builds the agent that it describes."""

import dataclasses
import difflib
import inspect
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
)

import scoregraph as sg
from scoregraph.app import modules
from scoregraph.app.tool_files import tools_in
from scoregraph.core.agent import Agent
from scoregraph.core.base.errors import InputError, ScoregraphError, describe
from scoregraph.core.plugins import base as plugins
from scoregraph.core.plugins.loading import load_plugins
from scoregraph.tools.contract import by_name

Find = Callable[[str, Path], Agent[Any]]

# For each kind that has a factory: the argument that takes the prompt, and the allowed options.
_FACTORIES: dict[str, tuple[str | None, list[str]]] = {
    "react": ("instructions", ["iterations"]),
    "thinker": ("instructions", ["replans", "votes", "curiosity"]),
    "reflection": ("critique_prompt", ["threshold", "rounds", "writer_model", "critic_model"]),
    "secretary": (None, ["strategy", "auto_clarify", "auto_dispatch"]),
    "publisher": ("standard", ["banned", "daily_cap", "most_words"]),
}


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class _Limits(_Strict):
    steps: PositiveInt | None = None
    attempts: PositiveInt | None = None
    seconds: PositiveFloat | None = None
    tokens: PositiveInt | None = None
    cost: PositiveFloat | None = None


class AgentFile(_Strict):
    kind: str
    name: str | None = Field(default=None, pattern=r"^[\w-]{1,64}$")
    model: str | None = None
    prompt: str | None = None
    tools: list[str] = []
    plugins: list[str] = []
    limits: _Limits = _Limits()
    scorers: dict[str, str] = {}
    options: dict[str, Any] = {}


def load(path: Path, shipped: Sequence[str], find: Find) -> Agent[Any]:
    """Build the file's agent. `find` gives the one that its `kind` names, from its folder."""
    config, folder = _read(path), path.parent

    @contextmanager
    def at_key(key: str) -> Iterator[None]:
        try:
            yield
        except (ScoregraphError, ValidationError) as error:
            raise InputError(f"{path.name}, key {key}: {describe(error)}") from None

    with at_key("kind"):
        if config.kind not in shipped and ":" not in config.kind:
            raise InputError(_unknown_message(config.kind, list(shipped)))
    agent = _build(config, folder, at_key, find)
    chosen, scorers = [], {}
    for name in config.plugins:
        with at_key("plugins"):
            chosen += load_plugins([_plugin(name, folder)])
    for step, script in config.scorers.items():
        with at_key(f"scorers.{step}"):
            scorers[step] = sg.script_scorer(folder / script)
            agent.configured(scorers=scorers)
    limits = dataclasses.replace(agent.limits, **config.limits.model_dump(exclude_none=True))
    return agent.configured(
        name=config.name, model=config.model, limits=limits, plugins=chosen, scorers=scorers
    )


def _read(path: Path) -> AgentFile:
    try:
        return AgentFile.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid TOML in UTF-8: {error}") from None
    except ValidationError as error:
        problems = []
        for item in error.errors():
            known = (
                _Limits if item["loc"][0] == "limits" and item["loc"][1:] else AgentFile
            ).model_fields
            unknown = item["type"] == "extra_forbidden"
            problem = (
                _unknown_message(str(item["loc"][-1]), list(known))
                if unknown
                else f"{item['msg']}."
            )
            problems.append(f"key {'.'.join(map(str, item['loc']))}: {problem}")
        raise InputError(f"{path.name}, {' Also, '.join(problems)}") from None


def _build(config: AgentFile, folder: Path, at_key: Callable[[str], Any], find: Find) -> Agent[Any]:
    kind = config.kind
    prompt_argument, known = _FACTORIES.get(kind, (None, []))
    given: dict[str, Any] = {}
    for name, value in config.options.items():
        with at_key(f"options.{name}"):
            if name not in known:
                raise InputError(_unknown_message(name, known))
            hint = get_type_hints(getattr(sg, kind))[name]
            given[name] = TypeAdapter(hint).validate_python(value, strict=True)
            getattr(sg, kind)(**{name: given[name]})
    with at_key("prompt"):
        if config.prompt is not None:
            if not prompt_argument:
                raise InputError(f"An agent of kind {kind} takes no prompt.")
            given[prompt_argument] = config.prompt
    with at_key("tools"):
        if config.tools:
            if (
                kind not in _FACTORIES
                or "tools" not in inspect.signature(getattr(sg, kind)).parameters
            ):
                raise InputError(f"An agent of kind {kind} takes no tools.")
            given["tools"] = _tools(config.tools, folder)
    with at_key("kind"):
        if kind in _FACTORIES:
            made: Agent[Any] = getattr(sg, kind)(**given)
            return made
        return find(kind, folder)


def _tools(names: list[str], folder: Path) -> tuple[Any, ...]:
    shipped = {tool.name: tool for tool in sg.builtin_tools()}
    for name in names:
        if name not in shipped and not name.endswith(".py"):
            raise InputError(f"{name} is not a .py file. {_unknown_message(name, list(shipped))}")
    found = (
        [shipped[n]] if n in shipped else tools_in(str((folder / n).absolute())) for n in names
    )
    return tuple(by_name(each for tools in found for each in tools).values())


def _plugin(name: str, folder: Path) -> Any:
    if name.endswith(".monty"):
        return folder / name
    if ":" not in name:
        return name
    source, _, attribute = name.rpartition(":")
    source = str(folder / source) if source.endswith(".py") else source
    found = getattr(modules.load(source, str(folder)), attribute, None)
    if not isinstance(found := found() if isinstance(found, type) else found, plugins.Plugin):
        raise InputError(f"{name} is not a scoregraph.Plugin.")
    return found


def _unknown_message(name: str, known: list[str]) -> str:
    close = difflib.get_close_matches(name, known, n=1)
    hint = f"Did you mean {close[0]}?" if close else f"Known: {', '.join(known) or 'none'}."
    return f"{name} is not known. {hint}"
