"""One memory, and whose it is."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any, Literal

from pydantic import BaseModel, Field

Kind = Literal["message", "fact", "document", "episode", "lesson"]
Status = Literal["active", "superseded", "merged", "archived"]

IMPORTANCE: dict[Kind, float] = {
    "message": 0.3, "episode": 0.3, "document": 0.5, "lesson": 0.6, "fact": 0.7,
}  # fmt: skip


def _now() -> datetime:
    return datetime.now(UTC)


class Entry(BaseModel):
    """`source` is a document's path or a message's thread. `score` is set by a search."""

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
    excerpt: str | None = None  # the passage that matched
    partner: str | None = Field(default=None, exclude=True)  # the other half of its exchange

    @property
    def citation(self) -> str | None:
        if self.kind != "document" or not self.source:
            return None
        return ", ".join(filter(None, [PurePath(self.source).name, self.place]))


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def owner_of(tenant: str, user: str | None) -> str:
    return digest(tenant, user or "default")[:32]
