"""The Entry class, and the hashes that identify a memory and its owner."""

import hashlib
import json
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any, Literal

from pydantic import BaseModel, Field

Kind = Literal["message", "fact", "document", "episode", "lesson", "picture"]
Status = Literal["active", "superseded", "merged", "archived"]

IMPORTANCE: dict[Kind, float] = {
    "message": 0.3, "episode": 0.3, "document": 0.5, "picture": 0.5, "lesson": 0.6, "fact": 0.7,
}  # fmt: skip
# The stored run that the current code belongs to. It is linked to the memories that it meets.
current_run: ContextVar[str | None] = ContextVar("run", default=None)


def _now() -> datetime:
    return datetime.now(UTC)


class Entry(BaseModel):
    """One memory.

    Attributes:
        id: Its id, for `Memory.forget` and `Memory.restore`.
        kind: `message`, `fact`, `document`, `episode`, `lesson` or `picture`.
        text: Its text. For a picture, its caption, or its file's name if it has none.
        source: A document's or picture's path, or a message's thread.
        place: The heading, line or page of a document's passage.
        role: Who wrote a message: `user` or `assistant`.
        topic: Its topic. A newer memory of the same kind and topic supersedes it.
        data: Extra data that was stored with it.
        status: `active`, `superseded`, `merged` or `archived`. Only active ones are searched.
        replaced_by: The id of the memory that superseded it, or that it was merged into.
        importance: From 0 to 1. It rises with each use.
        uses: How often it was passed to `Memory.use`.
        created_at: When it was added.
        used_at: When it was last added, used or restored.
        run_id: The run that added it, if one did.
        score: In a search result, its score as a dict of `name`, `value` and `parts`.
        excerpt: In a search result, the passage that matched.
        partner: For a message, the id of the other message of its exchange.
    """

    id: str
    kind: Kind
    text: str
    source: str | None = None
    place: str | None = None
    role: Literal["user", "assistant"] | None = None
    topic: str | None = None
    data: dict[str, Any] = {}
    status: Status = "active"
    replaced_by: str | None = None
    importance: float = Field(ge=0, le=1)
    uses: int = 0
    created_at: datetime = Field(default_factory=_now)
    used_at: datetime = Field(default_factory=_now)
    run_id: str | None = None
    score: dict[str, Any] | None = None
    excerpt: str | None = None
    partner: str | None = Field(default=None, exclude=True)

    @property
    def citation(self) -> str | None:
        """The file name of a picture or document, and a passage's place. None for other kinds."""
        if self.kind not in ("document", "picture") or not self.source:
            return None
        return ", ".join(filter(None, [PurePath(self.source).name, self.place]))


class Forgetting(BaseModel):
    """What forgetting would do, or has done. Runs are given by their ids.

    Attributes:
        memories: The ids of the memories that are deleted.
        erased: The runs that they came from, which lose all their words.
        edited: The runs that recalled them or went on from those, which lose their copies.
        stopped: The runs that are cancelled, since they can't go on without them.
        kept: The run that is doing the forgetting, and those that it works for, if they have a
            copy. They keep it.
        not_undone: Afterwards, each write of a stopped run with `undo_on_failure` that still
            stands: its `run_id`, its `tool` and the `reason`.
    """

    memories: list[str]
    erased: list[str]
    edited: list[str]
    stopped: list[str]
    kept: list[str]
    not_undone: list[dict[str, Any]] = []


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def owner_of(tenant: str, user: str | None) -> str:
    """Return the hash under which a tenant's user's memories are stored."""
    return digest(tenant, user or "default")[:32]
