"""The public Memory class."""

from __future__ import annotations

import builtins
import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError
from scoregraph.core.base.storable import storable
from scoregraph.core.db.database import Statement, connect
from scoregraph.core.db.runs import check_names
from scoregraph.core.memory import consolidation, documents, facts, records, search
from scoregraph.core.memory.entry import (
    IMPORTANCE,
    Entry,
    Forgetting,
    Kind,
    Status,
    current_run,
    digest,
    owner_of,
)
from scoregraph.core.memory.repository import MemoryRepository
from scoregraph.core.models.embeddings import Embedder

if TYPE_CHECKING:
    from scoregraph.core.memory.forgetting import Request

_MAX_TEXT_LENGTH = 400_000
_MAX_CAPTION_LENGTH = 2000
_MAX_RESULTS = 500
_BATCH = 200
KINDS: tuple[Kind, ...] = get_args(Kind)


class Memory:
    """One user's long-term memory, isolated from other users and tenants.

    In a step, use `context.memory`.

    Args:
        tenant: The tenant that it belongs to.
        user: The user that it belongs to.
        settings: The settings that name the database and the embedding model. By default, the
            environment's.

    Raises:
        InputError: If `tenant` or `user` is not 1 to 200 printable characters.
    """

    def __init__(
        self, *, tenant: str = "default", user: str = "default", settings: Settings | None = None
    ) -> None:
        check_names(tenant=tenant, user=user)
        self._tenant, self._user = tenant, user
        self._owner, self._settings = owner_of(tenant, user), settings or Settings()
        self._run_id: str | None = None

    async def add(
        self,
        text: str,
        *,
        kind: Kind = "fact",
        topic: str | None = None,
        replaces: Sequence[str] = (),
        importance: float | None = None,
        data: Mapping[str, Any] | None = None,
        infer: bool = True,
    ) -> Entry:
        """Add a memory. A new fact supersedes the facts that it negates.

        Args:
            text: The text, of up to 400,000 characters.
            kind: `fact`, `message`, `document`, `episode` or `lesson`.
            topic: It supersedes the memories of the same kind and topic. By default, a fact gets a
                topic if it is about something that a person has one of, such as a home.
            replaces: The ids of other memories of the same kind to supersede.
            importance: From 0 to 1. By default, it depends on `kind`.
            data: Extra JSON data to store with it.
            infer: Whether to work out from a fact's words what it supersedes. If False, only
                `topic` and `replaces` count.

        Returns:
            The stored memory.

        Raises:
            InputError: If the text is empty or too long, or `kind` or `importance` is invalid.
        """
        _check_kinds([kind])
        if kind == "picture":
            raise InputError("A picture is added by `add_picture`.")
        if importance is not None and not 0 <= importance <= 1:
            raise InputError(f"Importance is from 0 to 1, not {importance}.")
        repository, text = await self._repository(), _checked(text)
        by_rules = kind == "fact" and infer
        topic = storable(topic) or (facts.topic_of(text) if by_rules else None)
        entry = self._entry(kind, text, [text], topic=topic, data=dict(data or {}))
        entry.importance = entry.importance if importance is None else importance
        similar = await search.search(repository, text, ["fact"], 10, 0) if by_rules else []
        ids = [*replaces, *(old.id for old in similar if facts.negates(text, old.text))]
        await repository.change(
            self._reactivate_statement(repository, [entry.id]),
            *await repository.adding([entry]),
            repository.retire_statement(
                "id != %(by)s AND kind = %(kind)s AND (topic = %(topic)s OR id = ANY(%(ids)s))",
                *("superseded", entry.id),
                kind=kind,
                topic=topic,
                ids=storable(ids),
            ),
        )
        return (await repository.entries("id = %(id)s", id=entry.id))[0]

    async def has_any(self, kinds: Sequence[Kind]) -> bool:
        """Return whether there is an active memory of one of these kinds. No model is loaded.

        Args:
            kinds: The kinds to look for.
        """
        counted = [f"#{kind}" for kind in _check_kinds(kinds)]
        return bool(await search.counts(await self._repository(), counted))

    async def add_exchange(
        self, said: str, reply: str | None, *, thread: str, at: datetime | None = None
    ) -> builtins.list[Entry]:
        """Add a user's message and the reply to it. A search that matches one also finds the other.

        Args:
            said: The user's message.
            reply: The reply, if there was one.
            thread: The conversation that they belong to.
            at: When they were written. By default, now.

        Returns:
            A memory for each of the two that is not blank.

        Raises:
            InputError: If a message has over 400,000 characters.
        """
        turn, at = self._run_id or uuid.uuid4().hex, (at or datetime.now(UTC)).astimezone(UTC)
        known = {"source": storable(thread), "created_at": at, "used_at": at}
        entries = [
            self._entry("message", _checked(text), [turn, role], role=role, **known)
            for role, text in (("user", said), ("assistant", reply))
            if text and text.strip()
        ]
        if len(entries) == 2:
            entries[0].partner, entries[1].partner = entries[1].id, entries[0].id
        if entries:
            repository = await self._repository()
            await repository.change(*await repository.adding(entries))
        return entries

    async def add_document(
        self, path: str | os.PathLike[str], *, encoding: str | None = None
    ) -> builtins.list[Entry]:
        """Add a text, Markdown or PDF file. Adding the same path again replaces its passages.

        Args:
            path: The file, of up to 100 MB and 10 million characters.
            encoding: A text file's encoding. By default, UTF-8.

        Returns:
            A memory for each passage.

        Raises:
            InputError: If the file can't be read, is of another type, is too large or has no text.
        """
        file = await in_thread(Path(path).resolve)
        source, repository = storable(str(file)), await self._repository()
        entries = [
            self._entry("document", text, [source, place, text], source=source, place=place)
            for place, text in storable(await in_thread(documents.read, file, encoding))
        ]
        of_file = "kind = 'document' AND source = %(source)s"
        existing = {
            old.id
            for old in await repository.entries(f"{of_file} AND status = 'active'", source=source)
        }
        new = [entry for entry in entries if entry.id not in existing]
        for batch in (new[at : at + _BATCH] for at in range(0, len(new), _BATCH)):
            reactivate = self._reactivate_statement(repository, [entry.id for entry in batch])
            await repository.change(reactivate, *await repository.adding(batch))
        outdated = f"""DELETE FROM scoregraph.memories
                       WHERE owner = %(owner)s AND {of_file} AND id != ALL(%(ids)s)"""
        await repository.change(
            repository.statement(outdated, source=source, ids=[e.id for e in entries])
        )
        return entries

    async def add_picture(
        self,
        path: str | os.PathLike[str],
        *,
        caption: str | None = None,
        content: bytes | None = None,
    ) -> Entry:
        """Add a picture, to be found by what it shows, by its caption and by its file's name.

        This needs the `images` extra. Adding the same picture again supersedes it.

        Args:
            path: A JPEG, PNG, WebP, GIF, BMP or TIFF file, of up to 30 MB and 70 million pixels.
            caption: What the user says about it, in up to 2,000 characters. By default, a picture
                that is added again keeps its caption.
            content: The file's bytes, if it is not on disk. `path` is then only its name.

        Returns:
            The stored memory.

        Raises:
            InputError: If the file can't be read, is no picture, is damaged or is too large.
            SetupError: If the extra is not installed, or its model can't be downloaded.
        """
        from scoregraph.core.memory import pictures

        if len(caption or "") > _MAX_CAPTION_LENGTH:
            raise InputError(f"A caption has at most {_MAX_CAPTION_LENGTH:,} characters.")
        file = await in_thread(Path(path).resolve) if content is None else Path(path)
        if not (name := storable(file.name).strip()):
            raise InputError("A picture needs a file name.")
        picture = await in_thread(pictures.prepare, self._settings.home, file, content)
        source, repository = storable(str(file)), await self._repository()
        same = "kind = 'picture' AND topic = %(topic)s AND status = 'active'"
        if caption is None:
            earlier = await repository.entries(same, topic=picture.topic)
            caption = next((old.text for old in earlier if old.text != old.citation), "")
        text = storable(caption).strip() or storable(file.name)
        identity = [picture.topic, source, text]
        entry = self._entry("picture", text, identity, source=source, topic=picture.topic)
        await repository.change(
            self._reactivate_statement(repository, [entry.id]),
            *await repository.adding([entry]),
            pictures.insert_statement(repository, entry.id, name, picture),
            repository.retire_statement(
                f"id != %(by)s AND {same}", "superseded", entry.id, topic=picture.topic
            ),
        )
        return (await repository.entries("id = %(id)s", id=entry.id))[0]

    async def read_picture(self, id: str) -> bytes:
        """Read the copy that is kept of a picture.

        Args:
            id: The id of the memory.

        Returns:
            An upright JPEG of at most 1,600 pixels a side, without the camera's metadata.

        Raises:
            InputError: If the user has no such picture.
        """
        rows = await (await self._repository()).fetch(
            "SELECT jpeg FROM scoregraph.pictures WHERE owner = %(owner)s AND memory = %(id)s",
            id=storable(id),
        )
        if not rows:
            raise InputError(f"There is no picture {id}. `scoregraph memory list` has ids.")
        return bytes(rows[0]["jpeg"])

    async def search(
        self, query: str, *, kinds: Sequence[Kind] = KINDS, limit: int = 10, above: float = 0.05
    ) -> builtins.list[Entry]:
        """Search the active memories by meaning and by keywords, and pictures by what they show.

        Args:
            query: The text to look for.
            kinds: The kinds of memory to search. By default, all.
            limit: The maximum number of results, from 1 to 500.
            above: The score that a memory's text, or its exchange's other message, must exceed.
                A picture must also be a clear match.

        Returns:
            The memories, the best first, each with its `score` and `excerpt`.

        Raises:
            InputError: If the query is blank, or `kinds` or `limit` is invalid.
        """
        if not 0 < limit <= _MAX_RESULTS:
            raise InputError(f"A search gives 1 to {_MAX_RESULTS} results, not {limit}.")
        if not (query := storable(query[:4000]).strip()):
            raise InputError("A search needs some text to look for.")
        repository = await self._repository()
        texts = [kind for kind in _check_kinds(kinds) if kind != "picture"]
        found = await search.search(repository, query, texts, limit, above) if texts else []
        if "picture" in kinds and await search.counts(repository, ["#picture"]):
            from scoregraph.core.memory import picture_search

            found += await picture_search.find(repository, self._settings.home, query, limit, above)
        found.sort(key=lambda entry: -(entry.score or {})["value"])
        return await repository.recalled(found[:limit])

    async def use(self, entries: Iterable[Entry]) -> None:
        """Mark memories as used, so that they rank higher and are archived later.

        The importance of each moves a tenth of the way to 1.

        Args:
            entries: The memories that were useful.
        """
        await (await self._repository()).fetch(
            """UPDATE scoregraph.memories
               SET uses = uses + 1, used_at = now(), importance = 1 - 0.9 * (1 - importance)
               WHERE owner = %(owner)s AND id = ANY(%(ids)s)""",
            ids=[entry.id for entry in entries],
        )

    async def list(
        self,
        *,
        kinds: Sequence[Kind] = KINDS,
        status: Status | None = "active",
        limit: int | None = None,
    ) -> builtins.list[Entry]:
        """List the stored memories.

        Args:
            kinds: The kinds to list. By default, all.
            status: The status to list, or None for any.
            limit: The maximum number of results. By default, there is none.

        Returns:
            The memories, the newest first.

        Raises:
            InputError: If `kinds` or `limit` is invalid.
        """
        if limit is not None and not 0 <= limit < 2**63:
            raise InputError(f"The limit must be a count, or None for all, and not {limit}.")
        repository = await self._repository()
        found = await repository.entries(
            """kind = ANY(%(kinds)s) AND status = coalesce(%(status)s, status)
               ORDER BY number DESC LIMIT %(limit)s""",
            kinds=_check_kinds(kinds),
            status=status,
            limit=limit,
        )
        return await repository.recalled(found)

    async def tool_records(self, tools: Iterable[str] | None = None) -> dict[str, records.Record]:
        """Read how tools have performed for this user, over each one's last 20 calls.

        Args:
            tools: The tools' names. By default, every tool that has been called.

        Returns:
            By tool name, a record with `calls`, `successes` and the mean `seconds`.
        """
        return await records.read(await connect(self._settings), self._owner, tools)

    async def consolidate(self) -> dict[str, int]:
        """Merge memories that have the same words, and archive those that have long been unused.

        Returns:
            The counts, under the keys `merged` and `archived`.
        """
        return await consolidation.consolidate(await self._repository())

    async def restore(self, *ids: str) -> builtins.list[Entry]:
        """Make archived, merged or superseded memories active again.

        Each supersedes the active memories of the same kind and topic.

        Args:
            *ids: The ids of the memories.

        Returns:
            The restored memories.

        Raises:
            InputError: If an id is unknown.
        """
        repository = await self._repository()
        for entry in await self._by_ids(repository, ids):
            same_topic = "id != %(by)s AND kind = %(kind)s AND topic = %(topic)s"
            await repository.change(
                self._reactivate_statement(repository, [entry.id]),
                await repository.index_statement([entry]),
                repository.retire_statement(
                    same_topic, "superseded", entry.id, kind=entry.kind, topic=entry.topic
                ),
            )
        return await self._by_ids(repository, ids)

    async def forget(self, *ids: str, source: str | None = None, everything: bool = False) -> int:
        """Delete memories permanently.

        The memories that they replaced and the exchanges that they came from are deleted too. The
        runs that they came from are erased, and those that recalled them lose their copies. An
        unfinished run that can't go on without them is cancelled. `preview_forget` names them all.

        Args:
            *ids: The ids of the memories.
            source: A file's path or a thread, to delete all of its memories. A thread also
                loses its history and the words of its runs.
            everything: Whether to delete all of this user's memories, tool records, todos,
                uploads and schedules, and the words of all their runs, except the one that calls.

        Returns:
            The number of memories deleted.

        Raises:
            InputError: If nothing is selected, or an id is unknown.
        """
        return len((await forget_and_report(self, ids, source, everything)).memories)

    async def preview_forget(
        self, *ids: str, source: str | None = None, everything: bool = False
    ) -> Forgetting:
        """Say what `forget` would delete, erase and stop, and change nothing.

        Args:
            *ids: As for `forget`.
            source: As for `forget`.
            everything: As for `forget`.

        Returns:
            The ids of the `memories`, and of the runs that would be `erased`, `edited`, `stopped`
                or `kept`.

        Raises:
            InputError: As for `forget`.
        """
        from scoregraph.core.memory import forgetting

        return await forgetting.preview(await self._request(ids, source, everything))

    async def _request(self, ids: Sequence[str], source: str | None, everything: bool) -> Request:
        from scoregraph.core.memory.forgetting import Request

        if not (ids or source or everything):
            raise InputError("Say what to forget: ids, a document or thread, or everything.")
        repository = await self._repository()
        await self._by_ids(repository, ids)
        sources = storable([source, str(await in_thread(Path(source).resolve))] if source else [])
        return Request(
            *(repository, self._settings, self._tenant, self._user),
            *([*ids], sources, everything, current_run.get()),
        )

    async def _repository(self) -> MemoryRepository:
        return MemoryRepository(
            await connect(self._settings), self._owner, Embedder(self._settings)
        )

    async def _by_ids(
        self, repository: MemoryRepository, ids: Sequence[str]
    ) -> builtins.list[Entry]:
        found = await repository.entries("id = ANY(%(ids)s)", ids=storable([*ids]))
        if unknown := sorted(set(ids) - {entry.id for entry in found}):
            raise InputError(f"There is no memory {unknown[0]}. `scoregraph memory list` has ids.")
        return found

    def _entry(self, kind: Kind, text: str, identity: Sequence[str], **fields: Any) -> Entry:
        return Entry(
            id=digest(self._owner, kind, identity)[:16],
            kind=kind,
            text=text,
            importance=IMPORTANCE[kind],
            run_id=self._run_id,
            **fields,
        )

    def _reactivate_statement(self, repository: MemoryRepository, ids: Sequence[str]) -> Statement:
        return repository.statement(
            """UPDATE scoregraph.memories
               SET status = 'active', replaced_by = NULL, used_at = now(), is_doomed = false
               WHERE owner = %(owner)s AND id = ANY(%(ids)s)""",
            ids=[*ids],
        )


class RunMemory(Memory):
    """A user's memory as a step sees it. New entries record the run's id."""

    def __init__(self, run_id: str, tenant: str, user: str | None, settings: Settings) -> None:
        super().__init__(tenant=tenant, user=user or "default", settings=settings)
        self._run_id = run_id


async def forget_and_report(
    memory: Memory, ids: Sequence[str], source: str | None, everything: bool, by: str | None = None
) -> Forgetting:
    """As `Memory.forget`, but say all that was done. `by` is logged for the runs that it stops."""
    from scoregraph.core.memory import forgetting

    request = await memory._request(ids, source, everything)  # noqa: SLF001
    return await forgetting.forget(request, by or request.user)


def _checked(text: str) -> str:
    if not 0 < len(text.strip()) <= _MAX_TEXT_LENGTH:
        raise InputError(f"A memory is 1 to {_MAX_TEXT_LENGTH:,} characters of text.")
    return str(storable(text.strip()))


def _check_kinds(kinds: Sequence[Kind]) -> list[Kind]:
    if isinstance(kinds, str) or not set(kinds) <= set(KINDS):
        raise InputError(f"The kinds of memory are {', '.join(KINDS)}; give them as a list.")
    return [*kinds]
