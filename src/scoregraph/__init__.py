"""Agents on LangGraph that explain every step, never repeat a write, and check their answers.

The names in `__all__`, `scoregraph.text` and `scoregraph.testing` are the public API.
"""

import importlib
from typing import TYPE_CHECKING, Any

from scoregraph.core.base import hooks as _hooks

if TYPE_CHECKING:
    from contextlib import AbstractAsyncContextManager

    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

    from scoregraph.app.api import (
        approve,
        ask,
        cancel,
        correct,
        delegate,
        explain,
        get_run,
        query,
        reject,
        resume,
        run,
        signal,
    )
    from scoregraph.app.definitions import (
        define,
        definitions,
        export_definitions,
        import_definitions,
        remove_definition,
    )
    from scoregraph.app.history import fork, replay
    from scoregraph.app.streaming import stream
    from scoregraph.app.tuning.fitting import tune
    from scoregraph.app.tuning.labels import label
    from scoregraph.app.tuning.versions import apply_values, roll_back_values
    from scoregraph.core.agent import Agent
    from scoregraph.core.base.concurrency import blocking, in_thread
    from scoregraph.core.base.config import Settings
    from scoregraph.core.base.errors import (
        InputError,
        LimitReached,
        LostRun,
        ModelError,
        ModelUnavailable,
        ScoregraphError,
        SetupError,
        WiringError,
    )
    from scoregraph.core.db.audit import Event
    from scoregraph.core.db.runs import Run
    from scoregraph.core.memory.entry import Entry
    from scoregraph.core.memory.store import Memory
    from scoregraph.core.models.choice import Choice
    from scoregraph.core.models.model import Model
    from scoregraph.core.models.profile import Profile
    from scoregraph.core.models.reply import Reply, ToolsUnsupported
    from scoregraph.core.plugins.base import Plugin
    from scoregraph.core.plugins.scripts import script_scorer
    from scoregraph.core.runtime.context import Context
    from scoregraph.core.runtime.judged import judged
    from scoregraph.core.steps.chat import ChatState
    from scoregraph.core.steps.limits import Limits
    from scoregraph.core.steps.pickers import every, first, highest
    from scoregraph.core.steps.scorers import (
        Scorer,
        after,
        all_or_nothing,
        failed,
        fixed,
        linear,
        max_of,
        missing,
        not_run,
        power,
        probability,
        product,
        scorer,
        sigmoid,
        sum_of,
        threshold,
        weighted,
        when,
    )
    from scoregraph.core.steps.state import State
    from scoregraph.core.steps.step import Retry, Step
    from scoregraph.core.steps.tunables import tunable
    from scoregraph.graphs.common.toolbox import builtin_tools
    from scoregraph.graphs.publisher import Channel, Site, Webhook, publisher
    from scoregraph.graphs.react import react
    from scoregraph.graphs.reflection import checks, reflection
    from scoregraph.graphs.secretary import Executor, secretary
    from scoregraph.graphs.thinker import thinker
    from scoregraph.tools.contract import Tool, tool
    from scoregraph.tools.guard import Guard
    from scoregraph.tools.results import ToolError, ToolResult

# Each name is imported when first used, so that the command line starts quickly.
_MODULES = {
    "app.api": "approve ask cancel correct delegate explain get_run query reject resume run signal",
    "app.definitions": "define definitions export_definitions import_definitions remove_definition",
    "app.history": "fork replay",
    "app.streaming": "stream",
    "app.tuning.fitting": "tune",
    "app.tuning.labels": "label",
    "app.tuning.versions": "apply_values roll_back_values",
    "core.agent": "Agent",
    "core.base.concurrency": "blocking in_thread",
    "core.base.config": "Settings",
    "core.runtime.context": "Context",
    "core.base.errors": "InputError LimitReached ModelError ModelUnavailable ScoregraphError"
    " LostRun SetupError WiringError",
    "core.db.audit": "Event",
    "core.memory.entry": "Entry",
    "core.models.model": "Model",
    "core.models.reply": "Reply ToolsUnsupported",
    "core.runtime.judged": "judged",
    "core.steps.chat": "ChatState",
    "core.steps.limits": "Limits",
    "core.memory.store": "Memory",
    "core.models.choice": "Choice",
    "core.steps.pickers": "every first highest",
    "core.plugins.base": "Plugin",
    "core.plugins.scripts": "script_scorer",
    "core.db.runs": "Run",
    "core.steps.scorers": "Scorer after all_or_nothing failed fixed linear max_of missing not_run"
    " power probability product scorer sigmoid sum_of threshold weighted when",
    "core.steps.state": "State",
    "core.steps.step": "Retry Step",
    "core.steps.tunables": "tunable",
    "core.models.profile": "Profile",
    "graphs.publisher": "Channel Site Webhook publisher",
    "graphs.react": "react",
    "graphs.reflection": "checks reflection",
    "graphs.secretary": "Executor secretary",
    "graphs.thinker": "thinker",
    "graphs.common.toolbox": "builtin_tools",
    "tools.contract": "Tool tool",
    "tools.guard": "Guard",
    "tools.results": "ToolError ToolResult",
}
__all__ = [
    "Agent", "Channel", "ChatState", "Choice", "Context", "Entry", "Event", "Executor", "Guard",
    "InputError", "LimitReached", "Limits", "LostRun", "Memory", "Model", "ModelError",
    "ModelUnavailable", "Plugin", "Profile", "Reply", "Retry", "Run", "ScoregraphError", "Scorer",
    "Settings", "SetupError", "Site", "State", "Step", "Tool", "ToolError", "ToolResult",
    "ToolsUnsupported", "Webhook", "WiringError", "after", "all_or_nothing", "apply_values",
    "approve", "ask", "blocking", "builtin_tools", "cancel", "checkpointer", "checks", "correct",
    "define", "definitions", "delegate", "every", "explain", "export_definitions", "failed",
    "first", "fixed", "fork", "get_run", "highest", "import_definitions", "in_thread", "judged",
    "label", "linear", "max_of", "missing", "not_run", "power", "probability", "product",
    "publisher", "query", "react", "reflection", "reject", "remove_definition", "replay", "resume",
    "roll_back_values", "run", "scorer", "script_scorer", "secretary", "sigmoid", "signal",
    "stream", "sum_of", "thinker", "threshold", "tool", "tunable", "tune", "weighted", "when",
]  # fmt: skip


def checkpointer(
    settings: "Settings | None" = None,
) -> "AbstractAsyncContextManager[AsyncPostgresSaver]":
    """Open a LangGraph checkpointer on Scoregraph's Postgres.

    The runs of an `Agent` that is compiled with it are recorded, and can be resumed from a shell.
    Read its checkpoints with it, not with the stock saver: it stores shared values only once.

    Args:
        settings: The settings that name the database. By default, the environment's.

    Returns:
        An async context manager that yields the checkpointer.

    Raises:
        SetupError: On entry, if the database can't be reached.
    """
    # Not lazy like the rest, because `langgraph dev` looks it up in the module's `__dict__`.
    from scoregraph.core.db.checkpoints import open_checkpointer

    return open_checkpointer(settings)


async def _finish_cancelled(run_id: str, settings: "Settings") -> "Run":
    from scoregraph.app.api import resume

    return await resume(run_id, settings=settings)


def _notebook() -> Any:
    return importlib.import_module("scoregraph.app.notebook")


_hooks.finish_cancelled.append(_finish_cancelled)
_hooks.to_pandas.append(lambda run: _notebook().to_pandas(run))
_hooks.to_html.append(lambda run: _notebook().to_html(run))

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for module, names in _MODULES.items():
            if name in names.split():
                return getattr(importlib.import_module(f"scoregraph.{module}"), name)
        raise AttributeError(f"module 'scoregraph' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
