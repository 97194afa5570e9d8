"""Carries a model's text from a worker to the event streams, by NOTIFY. It is never stored.

Each notification repeats the end of the text so far, so a lost one or a late reader loses little.
"""

import asyncio
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from scoregraph.core.base.errors import SetupError
from scoregraph.core.db.audit import Event
from scoregraph.core.db.bus import TEXT_CHANNEL
from scoregraph.core.db.database import Database
from scoregraph.core.runtime.tokens import token_listener

_INTERVAL_SECONDS = 0.05
_WINDOW = 1000  # characters; a notification holds 8,000 bytes


@contextmanager
def published(database: Database) -> Iterator[None]:
    """Publish the tokens of the runs that are executed inside the block."""
    token = token_listener.set(_Publisher(database))
    try:
        yield
    finally:
        token_listener.reset(token)


class _Publisher:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._texts: dict[str, str] = {}
        self._unsent: dict[str, tuple[Event, int]] = {}  # with where the unsent text starts
        self._task: asyncio.Task[None] | None = None
        self._hurry = asyncio.Event()

    def add(self, event: Event) -> None:
        id = event.data["reply"]
        self._unsent.setdefault(id, (event, len(before := self._texts.get(id, ""))))
        self._texts[id] = before + event.data["text"]
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._send())

    async def flush(self) -> None:
        self._hurry.set()
        if self._task:
            await self._task
        self._hurry.clear()

    async def _send(self) -> None:
        while self._unsent:
            payloads, self._unsent = list(self._payloads()), {}
            with suppress(SetupError):
                await self._database.fetch(
                    "SELECT pg_notify(%s, each) FROM unnest(%s::text[]) each",
                    (TEXT_CHANNEL, payloads),
                )
            with suppress(TimeoutError):
                await asyncio.wait_for(self._hurry.wait(), _INTERVAL_SECONDS)

    def _payloads(self) -> Iterator[str]:
        for id, (event, unsent) in self._unsent.items():
            text = self._texts[id]
            for start in range(min(unsent, max(len(text) - _WINDOW, 0)), len(text), _WINDOW):
                piece = event.model_dump(include={"run_id", "agent", "step"})
                piece |= {"reply": id, "start": start, "text": text[start : start + _WINDOW]}
                yield json.dumps(piece, ensure_ascii=False)


class TokenReader:
    """Turns the pieces that a stream receives into `token` events, each part of a text once."""

    def __init__(self) -> None:
        self._sent: dict[str, int] = {}

    def events(self, *pieces: dict[str, Any]) -> Iterator[dict[str, Any]]:
        for piece in pieces:
            id, start, text = piece["reply"], piece["start"], piece["text"]
            if new := text[max(self._sent.get(id, 0) - start, 0) :]:
                self._sent[id] = start + len(text)
                place = {name: piece[name] for name in ("run_id", "agent", "step")}
                data = {"text": new, "reply": id, "start": self._sent[id] - len(new)}
                yield {"kind": "token", **place, "data": data}
