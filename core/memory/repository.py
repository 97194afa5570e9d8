"""Access to one owner's memories. Every statement goes through here, with that owner bound."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import psycopg
from psycopg import sql

from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.errors import LostRun
from scoregraph.core.db.database import Database, Row, Statement, as_json
from scoregraph.core.db.lease import NOT_OWNER
from scoregraph.core.memory import passages
from scoregraph.core.memory.entry import Entry, current_run, digest
from scoregraph.core.memory.terms import terms
from scoregraph.core.models.embeddings import Embedder, Vectors

MAX_EXACT_PASSAGES = 5000  # passages; above this, a search uses the approximate index
_MAX_INDEX_DIMENSIONS = 4000
_BATCH = 200


@dataclass(frozen=True)
class MemoryRepository:
    database: Database
    owner: str
    embedder: Embedder

    async def fetch(self, text: str, **values: Any) -> list[Row]:
        return await self.database.fetch(*self.statement(text, **values))

    async def entries(self, where: str, **values: Any) -> list[Entry]:
        text = f"SELECT * FROM scoregraph.memories WHERE owner = %(owner)s AND {where}"
        return [Entry(**row) for row in await self.fetch(text, **values)]

    async def change(self, *statements: Statement) -> list[Row]:
        """Run a transaction under the owner's lock, because their passages share term counts."""
        lock = self.statement("SELECT pg_advisory_xact_lock(hashtextextended(%(owner)s, 0))")
        try:
            return await self.database.transact(lock, *statements)
        except psycopg.Error as error:
            if error.sqlstate != NOT_OWNER:
                raise
            raise LostRun("The run has been cancelled, so it adds no memory.") from None

    async def recalled(self, entries: list[Entry]) -> list[Entry]:
        """Link the current run to the entries, and return those that are not being forgotten."""
        if not (entries and current_run.get()):
            return entries
        kept = {row["id"] for row in await self.database.transact(_link(entries, as_source=False))}
        return [entry for entry in entries if entry.id in kept]

    def statement(self, text: str, **values: Any) -> Statement:
        return text, {**values, "owner": self.owner, "model": self.embedder.name}

    def term(self, term: str) -> str:
        """Return a term as it is stored, prefixed with the owner."""
        return self.owner[:12] + term

    async def adding(self, entries: Sequence[Entry]) -> list[Statement]:
        """Return the statements that insert and index `entries`."""
        rows = [{**entry.model_dump(mode="json"), "partner": entry.partner} for entry in entries]
        insert = self.statement(
            """INSERT INTO scoregraph.memories (id, owner, kind, text, source, place, role,
                   partner, topic, run_id, data, importance, created_at, used_at)
               SELECT id, %(owner)s, kind, text, source, place, role,
                   partner, topic, run_id, data, importance, created_at, used_at
               FROM json_populate_recordset(NULL::scoregraph.memories, %(rows)s)
               ON CONFLICT DO NOTHING""",
            rows=as_json(rows),
        )
        links = [_link(entries, as_source=True)] if current_run.get() else []
        return [insert, *links, await self.index_statement(entries)]

    async def index_statement(self, entries: Sequence[Entry]) -> Statement:
        """Return a statement that makes the active ones among `entries` searchable."""
        pieces = [(e, n, text) for e in entries for n, text in enumerate(_passages_of(e))]
        vectors = await self.embedder.embed([text for _, _, text in pieces])

        def rows() -> str:
            # The term "#KIND" counts the passages of a kind.
            return json.dumps(
                [
                    {
                        "memory": entry.id,
                        "n": n,
                        "text": text,
                        "embedding": literal(vector),
                        "terms": [self.term(term) for term in (f"#{entry.kind}", *terms(text))],
                    }
                    for (entry, n, text), vector in zip(pieces, vectors, strict=True)
                ]
            )

        return self.statement(
            """INSERT INTO scoregraph.passages
               SELECT memory, n, m.owner, m.kind, %(model)s, p.text, terms, embedding
               FROM json_populate_recordset(NULL::scoregraph.passages, %(rows)s) p
               JOIN scoregraph.memories m ON m.id = p.memory
               WHERE m.owner = %(owner)s AND m.status = 'active' ON CONFLICT DO NOTHING""",
            rows=await in_thread(rows),
        )

    def retire_statement(self, where: str, status: str, by: str | None, **values: Any) -> Statement:
        """Return a statement that removes memories from the search. They can be restored."""
        return self.statement(
            f"""WITH retired AS (
                    UPDATE scoregraph.memories SET status = %(status)s, replaced_by = %(by)s
                    WHERE owner = %(owner)s AND status = 'active' AND {where} RETURNING id),
                unlisted AS (
                    DELETE FROM scoregraph.passages WHERE memory IN (SELECT id FROM retired))
                SELECT id FROM retired""",
            status=status,
            by=by,
            **values,
        )

    async def reembed_stale(self) -> None:
        """Re-embed the passages that another model embedded. The next call resumes if cut off."""
        while stale := await self.fetch(
            f"""(SELECT memory, n, text FROM scoregraph.passages
                 WHERE owner = %(owner)s AND model < %(model)s ORDER BY model LIMIT {_BATCH})
                UNION ALL
                (SELECT memory, n, text FROM scoregraph.passages
                 WHERE owner = %(owner)s AND model > %(model)s ORDER BY model LIMIT {_BATCH})"""
        ):
            vectors = await self.embedder.embed([row["text"] for row in stale])
            for row, vector in zip(stale, vectors, strict=True):
                row["embedding"] = literal(vector)
            await self.fetch(
                """UPDATE scoregraph.passages p SET model = %(model)s, embedding = new.embedding
                   FROM json_populate_recordset(NULL::scoregraph.passages, %(rows)s) new
                   WHERE p.owner = %(owner)s AND (p.memory, p.n) = (new.memory, new.n)""",
                rows=json.dumps(stale),
            )

    async def ensure_index(self, dimensions: int, wanted: bool) -> bool:
        """Return whether to search by this model's HNSW index, and build it if it is missing.

        An index is `wanted` once an owner has too many passages for an exact search.
        """
        name = f"passages_{digest(self.embedder.name, dimensions)[:16]}"
        if not wanted or dimensions > _MAX_INDEX_DIMENSIONS:
            return False
        (found,) = await self.fetch("SELECT to_regclass(%(name)s)", name=f"scoregraph.{name}")
        if not found["to_regclass"]:
            create = sql.SQL(
                """CREATE INDEX IF NOT EXISTS {} ON scoregraph.passages
                   USING hnsw ((embedding::halfvec({})) halfvec_ip_ops) WHERE model = {}"""
            ).format(sql.Identifier(name), dimensions, self.embedder.name)
            await self.database.transact(
                ("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", (name,)),
                # Parallel workers share memory, of which a container has only 64 MB.
                ("SET LOCAL max_parallel_maintenance_workers = 0", None),
                ("SET LOCAL maintenance_work_mem = '256MB'", None),
                (create.as_string(), None),
                ("ANALYZE scoregraph.passages", None),
            )
        return True


def _link(entries: Sequence[Entry], as_source: bool) -> Statement:
    ids = [entry.id for entry in entries]
    return "SELECT scoregraph.link_memories(%s, %s, %s) AS id", (current_run.get(), ids, as_source)


def literal(vector: Vectors) -> str:
    """Format a vector as a pgvector literal."""
    return json.dumps(np.round(vector.astype(float), 5).tolist(), separators=(",", ":"))


def _passages_of(entry: Entry) -> list[str]:
    if entry.kind == "document" and entry.place:
        heading = "" if entry.place.startswith(("line ", "page ")) else f"{entry.place}: "
        return [heading + entry.text]
    return passages.split(entry.text)
