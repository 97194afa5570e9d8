"""Passes a model's text on while it is written: to `stream`, a worker, and LangGraph's stream."""

import asyncio
import uuid
from contextlib import suppress
from contextvars import ContextVar, copy_context
from typing import Any, Protocol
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


class GraphReplies:
    """The replies that a graph's `messages` stream has had: `texts` by id, and the `open` ones."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self.open: dict[str, None] = {}

    @staticmethod
    def current() -> "GraphReplies | None":
        """None unless the graph is streamed in that mode."""
        stream = message_stream()
        return _replies.setdefault(stream, GraphReplies()) if stream else None

    def send(self, id: str, text: str) -> None:
        self.open[id] = None
        push_message(AIMessageChunk(content=text, id=id), state_key=None)

    def close(self) -> None:
        """End each open reply as a model does. Some clients fail without that."""
        ending: Any = {"response_metadata": {"finish_reason": "stop"}, "chunk_position": "last"}
        while self.open:
            id, _ = self.open.popitem()
            push_message(AIMessageChunk(content="", id=id, **ending), state_key=None)


_replies: WeakKeyDictionary[object, GraphReplies] = WeakKeyDictionary()


class TokenStream:
    """Turns one reply's text so far into `token` events. It may be called from any thread.

    If the text starts over, as after a retry, the events get a new `reply` id.
    """

    def __init__(self, run_id: str, agent: str, step: str) -> None:
        self._run_id, self._agent, self._step = run_id, agent, step
        self._listener, self._replies = token_listener.get(), GraphReplies.current()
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
            self._replies.texts[self._id] = text
        with suppress(RuntimeError):  # the run's loop has closed
            self._loop.call_soon_threadsafe(self._emit, self._id, new, context=self._context)

    def _emit(self, id: str, text: str) -> None:
        if self._listener:
            place = {"run_id": self._run_id, "agent": self._agent, "step": self._step}
            self._listener.add(Event(**place, kind="token", data={"text": text, "reply": id}))
        if self._replies is not None:
            self._replies.send(id, text)
