"""The tables that hold what a tenant has taught the analyst, and its choices for files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scoregraph.core.base.storable import storable
from scoregraph.core.db.database import Database, Row, as_json
from scoregraph.core.runtime.context import Context, runtime_of

_ALL = """SELECT key, kind, term, meaning, reading, layout, sources, saved_at,
        '' AS shape, '[]'::json AS slots, NULL AS dialect
    FROM scoregraph.definitions WHERE tenant = %(tenant)s
    UNION ALL SELECT key, 'query', question, sql, NULL, layout, sources, saved_at,
        shape, slots, dialect
    FROM scoregraph.corrections WHERE tenant = %(tenant)s ORDER BY saved_at DESC, term, key"""
_REMOVE = """WITH terms AS (DELETE FROM scoregraph.definitions
        WHERE tenant = %(tenant)s AND left(key, 12) = ANY(%(ids)s) RETURNING key),
    queries AS (DELETE FROM scoregraph.corrections
        WHERE tenant = %(tenant)s AND left(key, 12) = ANY(%(ids)s) RETURNING key)
    SELECT key FROM terms UNION ALL SELECT key FROM queries"""
_GIVEN = """json_to_recordset(%(rows)s) AS given (key text, kind text, term text, meaning text,
    reading text, layout json, shape text, slots json, dialect text)"""
_SAVE = f"""WITH terms AS (
        INSERT INTO scoregraph.definitions
            (key, tenant, source, sources, columns, kind, term, meaning, reading, layout)
        SELECT key, %(tenant)s, '', %(sources)s, '', kind, term, meaning, reading, layout
        FROM {_GIVEN} WHERE kind <> 'query' ON CONFLICT (key) DO NOTHING)
    INSERT INTO scoregraph.corrections
        (key, tenant, source, sources, question, sql, layout, shape, slots, dialect)
    SELECT key, %(tenant)s, '', %(sources)s, term, meaning, layout, shape, slots, dialect
    FROM {_GIVEN} WHERE kind = 'query' ON CONFLICT (key) DO NOTHING"""


@dataclass(frozen=True)
class Store:
    """One tenant's rows. An id is the first 12 characters of a row's key."""

    database: Database
    tenant: str

    @classmethod
    def of(cls, context: Context) -> "Store | None":
        """The store of a step's tenant, or None if its run is not stored."""
        database = runtime_of(context).database
        return cls(database, context.tenant) if database else None

    async def rows(self) -> list[Row]:
        """Returns every row, the newest first."""
        return await self.database.fetch(_ALL, {"tenant": self.tenant})

    async def save(self, rows: list[Row], sources: Sequence[str], replaced: list[str]) -> None:
        """Adds the rows and deletes those whose ids are `replaced`, in one transaction."""
        given = {"tenant": self.tenant, "rows": as_json(rows), "sources": as_json(sorted(sources))}
        removed = storable({"tenant": self.tenant, "ids": replaced})
        await self.database.transact((_REMOVE, removed), (_SAVE, given))

    async def remove(self, id: str) -> bool:
        """Deletes a row. Returns False if there is none with that id."""
        given = storable({"tenant": self.tenant, "ids": [id]})
        return bool(await self.database.fetch(_REMOVE, given))

    async def give_layout(self, source: str, columns: str, layout: Mapping[str, Any]) -> None:
        """Finishes migration 021 for the rows that were saved with these two hashes."""
        update = """SET layout = %s WHERE tenant = %s AND source = %s AND layout IS NULL
            AND coalesce(columns = %s, true)"""
        given = as_json(layout), self.tenant, source, columns
        await self.database.transact(
            (f"UPDATE scoregraph.definitions {update}", given),
            (f"UPDATE scoregraph.corrections {update}", given),
        )

    async def choices(self, fingerprint: str) -> dict[str, str]:
        """Returns the options that were chosen for some files, each as JSON."""
        rows = await self.database.fetch(
            "SELECT term, meaning FROM scoregraph.definitions WHERE tenant = %s AND source = %s",
            (self.tenant, fingerprint),
        )
        return {row["term"]: row["meaning"] for row in rows}

    async def choose(
        self, key: str, fingerprint: str, sources: Sequence[str], name: str, value: str
    ) -> None:
        await self.database.fetch(
            """INSERT INTO scoregraph.definitions
                   (key, tenant, source, sources, columns, term, meaning)
               VALUES (%s, %s, %s, %s, '', %s, %s) ON CONFLICT (key) DO UPDATE
               SET meaning = excluded.meaning, saved_at = now()""",
            storable((key, self.tenant, fingerprint, as_json(sorted(sources)), name, value)),
        )

    async def forget_choices(self, fingerprint: str) -> None:
        await self.database.fetch(
            "DELETE FROM scoregraph.definitions WHERE tenant = %s AND source = %s",
            (self.tenant, fingerprint),
        )
