"""The Plugin class, and the calls to its hooks."""

import logging
import os
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic_core import to_jsonable_python

from scoregraph.core.base.concurrency import call
from scoregraph.core.base.errors import InputError, ScoregraphError, WiringError, describe
from scoregraph.core.base.placeholders import Finder
from scoregraph.core.base.secrets import mask
from scoregraph.core.base.storable import storable
from scoregraph.core.db.runs import Run

HOOKS = ("before", "transform", "after")
log = logging.getLogger("scoregraph")


class Plugin:
    """Hooks around a run. Subclass it and override any of them, as sync or async methods.

    Attributes:
        order: Plugins with a lower order are called first, in every hook.
    """

    order = 50

    @property
    def name(self) -> str:
        """The plugin's name in messages. By default, its class's name."""
        return type(self).__name__

    def before(self, agent: str, input: dict[str, Any]) -> Any:
        """Inspect or change a run's input before it is stored.

        Args:
            agent: The agent's name.
            input: The input's fields.

        Returns:
            A dict to use as the input, or None to leave it unchanged.

        Raises:
            InputError: Raise it to refuse the run.
        """

    def private(self, text: str) -> Iterable[tuple[str, str]]:
        """Find what no model may see. Every request's text is passed here. It can't be async.

        A model gets a placeholder, such as `[email 1]`, and the value is put back in its reply.
        Streamed text and the audit log have only its kind, as in `[email]`.

        Args:
            text: A part of a request.

        Returns:
            Pairs of a kind, such as `"email"`, and the piece of `text` to replace.
        """
        return ()

    def transform(self, agent: str, output: Any) -> Any:
        """Inspect or change a run's output before it is stored.

        If this raises, the run fails and has no output.

        Args:
            agent: The agent's name.
            output: The output, as plain JSON data.

        Returns:
            The new output, or None to leave it unchanged.
        """

    def after(self, run: Run) -> Any:
        """React to a run that has succeeded or failed. If this raises, a warning is logged.

        Args:
            run: A copy of the finished run.
        """


PluginLike = Plugin | str | os.PathLike[str]


def private_finders(plugins: Sequence[Plugin]) -> list[Finder]:
    return [plugin.private for plugin in plugins if type(plugin).private is not Plugin.private]


async def before(plugins: Sequence[Plugin], agent: str, fields: dict[str, Any]) -> dict[str, Any]:
    for plugin in plugins:
        changed = await _hook(plugin, "before", agent, storable(fields))
        if not isinstance(changed, dict | None):
            raise WiringError(f"Plugin {plugin.name} must return a dict or None from before.")
        fields = fields if changed is None else changed
    return fields


async def transform(plugins: Sequence[Plugin], agent: str, output: Any) -> Any:
    for plugin in plugins:
        changed = await _hook(plugin, "transform", agent, storable(output))
        output = output if changed is None else storable(to_jsonable_python(changed, fallback=str))
    return output


async def after(plugins: Sequence[Plugin], run: Run) -> None:
    """Call the `after` hooks. The run has ended, so a failure is only logged."""
    for plugin in plugins:
        try:
            await _hook(plugin, "after", run.model_copy(deep=True))
        except ScoregraphError as error:
            log.warning("%s", mask(str(error)))


async def _hook(plugin: Plugin, hook: str, *arguments: Any) -> Any:
    try:
        return await call(getattr(plugin, hook), *arguments)
    except InputError:
        raise
    except Exception as error:
        raise WiringError(f"Plugin {plugin.name} failed in {hook}. {describe(error)}") from None
