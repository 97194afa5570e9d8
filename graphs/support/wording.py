"""The agent's sentences in the customer's language. Values from the records are not translated."""

import inspect
import tomllib
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from scoregraph import Context
from scoregraph.graphs.support.state import SupportState

CHINESE: dict[str, str] = tomllib.loads(Path(__file__).with_name("zh.toml").read_text("utf-8"))
_language = ContextVar("language", default="en")


def say(english: str, **values: Any) -> str:
    """Fill in a sentence, in the language of the current step's customer."""
    return (CHINESE[english] if _language.get() == "zh" else english).format(**values)


def replying(
    action: Callable[..., Any],
) -> Callable[[SupportState, Context], Awaitable[Any]]:
    """Wrap a step's action, so that `say` knows the language, in the tools that it calls too.

    The `answer` that it returns is added to the reply, which may serve several wishes.
    """
    count = len(inspect.signature(action).parameters)

    async def act(state: SupportState, context: Context) -> Any:
        token = _language.set(state.language)
        try:
            result = action(*(state, context)[:count])
            update = await result if inspect.isawaitable(result) else result
        finally:
            _language.reset(token)
        if "answer" not in update:
            return update
        return update | {
            "answer": "\n\n".join(filter(None, [state.answer, update["answer"]])),
            "dialogue": [*state.dialogue, ("shop", update["answer"])],
            **dict.fromkeys(("reading", "confirmed", "proposal", "unclear", "refusal")),
        }

    act.__name__, act.__doc__ = action.__name__, action.__doc__
    return act


def status_of(status: str) -> str:
    """Return an order's status. A shop may have statuses that have no translation."""
    return say(status) if status in CHINESE else status
