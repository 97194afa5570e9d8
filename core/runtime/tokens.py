"""Passes a model's text on while it is written: to `stream`, a worker, and LangGraph's stream."""

import asyncio
import uuid
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import Protocol
from weakref import WeakKeyDictionary

from langchain_core.messages import AIMessageChunk
from langgraph.graph.message import push_message

from scoregraph.core.db.audit import Event
from scoregraph.core.db.langgraph_internals import message_stream


class TokenListener(Protocol):
    def add(self, event: Event) -> None: ...
    async def flush(self) -> None:
        """Pass on what it still holds. This is called before a run's outcome is stored."""


token_listener: ContextVar[TokenListener | None] = ContextVar("tokens", default=None)
_streamed: WeakKeyDictionary[object, dict[str, str]] = WeakKeyDictionary()


def streamed_replies() -> dict[str, str] | None:
    """The texts, by id, that the graph's `messages` stream has had. None if there is no stream."""
    return _streamed.setdefault(stream, {}) if (stream := message_stream()) else None


class TokenStream:
    """Turns one reply's text so far into `token` events. It may be called from any thread.

    If the text starts over, as after a retry, the events get a new `reply` id.
    """

    def __init__(self, run_id: str, agent: str, step: str) -> None:
        self._run_id, self._agent, self._step = run_id, agent, step
        self._listener, self._replies = token_listener.get(), streamed_replies()
        self._loop, self._context = asyncio.get_running_loop(), copy_context()
        self._id, self._sent = uuid.uuid4().hex[:12], ""

    @property
    def has_listeners(self) -> bool:
        return bool(self._listener) or self._replies is not None

    def __call__(self, text: str) -> None:
        if self._sent.startswith(text):
            return
        if not text.startswith(self._sent):
            self._id, self._sent = uuid.uuid4().hex[:12], ""
        new, self._sent = text[len(self._sent) :], text
        if self._replies is not None:
            self._replies[self._id] = text
        with suppress(RuntimeError):  # the run's loop has closed
            self._loop.call_soon_threadsafe(self._emit, self._id, new, context=self._context)

    def _emit(self, id: str, text: str) -> None:
        if self._listener:
            place = {"run_id": self._run_id, "agent": self._agent, "step": self._step}
            self._listener.add(Event(**place, kind="token", data={"text": text, "reply": id}))
        if self._replies is not None:
            push_message(AIMessageChunk(content=text, id=id), state_key=None)
