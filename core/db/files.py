"""Files stored in Postgres, in parts: uploads, and the charts and files of service runs."""

import shutil
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.errors import InputError
from scoregraph.core.base.storable import storable
from scoregraph.core.db.database import Database, Row

Check = Callable[[Row], Awaitable[None]]
_PART_BYTES = 1_000_000
_IN_SCOPE = "tenant = %(tenant)s AND run_id = %(run)s"
_OWN = f"{_IN_SCOPE} AND user_id IS NOT DISTINCT FROM %(user)s"


@dataclass(frozen=True)
class Files:
    """A run's files or, with no `run_id`, uploads. One with no size is incomplete.

    An upload belongs to its `user`. One with no user is shared: all the tenant's users can read it.
    """

    database: Database
    tenant: str
    run_id: str = ""
    user: str | None = None

    async def put(
        self, name: str, content: AsyncIterator[bytes], check: Check | None = None
    ) -> int:
        """Store a file and return its size. An older one is replaced only once this is complete.

        `check` gets the complete file, and raises to refuse it.
        """
        id, buffer, size, parts = uuid.uuid4(), bytearray(), 0, 0
        insert = """INSERT INTO scoregraph.files (id, tenant, run_id, name, user_id)
                    VALUES (%(id)s, %(tenant)s, %(run)s, %(name)s, %(user)s)"""
        await self._fetch(f"{insert} ON CONFLICT DO NOTHING", id=id, name=name)
        add = "INSERT INTO scoregraph.file_parts VALUES (%s, %s, %s) ON CONFLICT DO NOTHING"
        try:
            async for chunk in content:
                buffer, size = buffer + chunk, size + len(chunk)
                if len(buffer) >= _PART_BYTES:
                    await self.database.fetch(add, (id, parts, bytes(buffer)))
                    buffer, parts = bytearray(), parts + 1
            await self.database.fetch(add, (id, parts, bytes(buffer)))
            if check:
                await check({"id": id, "name": storable(name), "size": size})
        except Exception:
            await self._fetch("DELETE FROM scoregraph.files WHERE id = %(id)s", id=id)
            raise
        # Its time is when it became the file of that name, and not when its upload began.
        await self._fetch(
            f"""SELECT pg_advisory_xact_lock(hashtextextended(%(tenant)s || %(name)s, 2));
                DELETE FROM scoregraph.files WHERE {_OWN} AND id != %(id)s AND CASE
                    WHEN size IS NULL THEN created_at < now() - interval '1 day'
                    ELSE name = %(name)s END;
                UPDATE scoregraph.files SET size = %(size)s, created_at = clock_timestamp()
                WHERE id = %(id)s""",
            id=id,
            name=name,
            size=size,
        )
        return size

    async def listed(self, name: str | None = None) -> list[Row]:
        """The files that can be read. A user's own hides a shared one of the same name."""
        return await self._fetch(
            f"""SELECT * FROM (
                    SELECT DISTINCT ON (name) * FROM scoregraph.files
                    WHERE {_IN_SCOPE} AND (user_id IS NULL OR user_id = %(user)s)
                      AND size IS NOT NULL AND name = coalesce(%(name)s, name)
                    ORDER BY name, user_id IS NULL) readable
                ORDER BY created_at DESC""",
            name=name,
        )

    async def read(self, file: Row) -> AsyncIterator[bytes]:
        select, left, n = (
            "SELECT data FROM scoregraph.file_parts WHERE (file, n) = (%s, %s)",
            file["size"],
            0,
        )
        while left:
            if not (rows := await self.database.fetch(select, (file["id"], n))):
                raise InputError(f"{file['name']} was replaced while it was read. Try again.")
            left, n = left - len(rows[0]["data"]), n + 1
            yield rows[0]["data"]

    async def delete(self, name: str) -> bool:
        delete = f"""DELETE FROM scoregraph.files
                     WHERE {_OWN} AND name = %(name)s AND size IS NOT NULL RETURNING 1"""
        return bool(await self._fetch(delete, name=name))

    async def local_copy(self, name: str, folder: Path) -> Path:
        """Copy a file into `folder`. Writing blocks, so run this on a worker thread's own loop."""
        if not (found := await self.listed(name)):
            raise InputError(f"No file {name} has been uploaded.")
        return await self.copy(found[0], folder)

    async def copy(self, file: Row, folder: Path) -> Path:
        """As `local_copy`, for a file that has been looked up."""
        path: Path = folder / f"upload-{file['id'].hex}" / file["name"]
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with (partial := path.with_name(f".{uuid.uuid4().hex}")).open("wb") as copy:
                async for part in self.read(file):
                    copy.write(part)
            partial.replace(path)
        return path

    async def keep(self, name: str, path: Path) -> None:
        async def content() -> AsyncIterator[bytes]:
            yield await in_thread(path.read_bytes)

        await self.put(name, content())

    async def _fetch(self, sql: str, **values: object) -> list[Row]:
        return await self.database.fetch(
            sql, storable({"tenant": self.tenant, "run": self.run_id, "user": self.user, **values})
        )


async def drop_stale_copies(database: Database, folder: Path) -> None:
    """Delete this machine's copies of the uploads that have been replaced or deleted."""
    copies = {
        path.name.removeprefix("upload-"): path
        for path in await in_thread(lambda: list(folder.glob("upload-" + "[0-9a-f]" * 32)))
    }
    stored = "SELECT id FROM scoregraph.files WHERE id = ANY(%s::uuid[])"
    for row in await database.fetch(stored, (list(copies),)) if copies else ():
        del copies[row["id"].hex]
    for path in copies.values():
        await in_thread(shutil.rmtree, path, ignore_errors=True)
