"""Checks what a person teaches the analyst against their data, and saves it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError, describe
from scoregraph.core.db.database import connect
from scoregraph.core.models import endpoint
from scoregraph.graphs.analyst.catalogue import definitions, file_doubts
from scoregraph.graphs.analyst.catalogue.definition_files import Found
from scoregraph.graphs.analyst.catalogue.entries import Entry
from scoregraph.graphs.analyst.catalogue.layouts import Matcher
from scoregraph.graphs.analyst.catalogue.privacy import check_marked
from scoregraph.graphs.analyst.catalogue.question import QuestionState
from scoregraph.graphs.analyst.guided import corrections
from scoregraph.graphs.analyst.guided.workspace import Workspace, open_workspace
from scoregraph.tools.data.store import Store


@dataclass
class Teacher:
    """Saves a tenant's entries. Each method raises InputError, and saves nothing, for a bad one."""

    tenant: str
    settings: Settings
    sources: Sequence[str]
    options: Mapping[str, Any] | None = None

    async def define(self, text: str, replaces: str | None = None) -> dict[str, Any]:
        workspace = await self._open()
        entry = await in_thread(corrections.read_words, text, workspace, await self._by_rules())
        return (await self._save([entry], workspace, replaces))[0]

    async def mark_private(self, column: str) -> dict[str, Any]:
        check_marked([column], (await self._open()).view.profile)
        return (await self._save([Entry(kind="private", term=column)], None))[0]

    async def load(self, found: Found) -> dict[str, list[Any]]:
        workspace, entries = await self._open() if self.sources else None, found.entries
        if workspace:
            entries = await in_thread(_checked, found, workspace, await self._by_rules())
        return {"saved": await self._save(entries, None), "skipped": found.skipped}

    async def _save(
        self, entries: list[Entry], workspace: Workspace | None, replaces: str | None = None
    ) -> list[dict[str, Any]]:
        store, profile = await self._store(), workspace.view.profile if workspace else None
        ids = await definitions.save(store, entries, self.sources, profile, replaces)
        saved = {row["id"]: row for row in await definitions.listed(store)}
        return [saved[id] for id in ids if id in saved]

    async def _open(self) -> Workspace:
        try:
            state = QuestionState.model_validate(
                {"question": "none", "sources": self.sources, "options": self.options or {}}
            )
        except ValidationError as error:
            raise InputError(describe(error)) from None
        await file_doubts.apply_saved(await self._store(), state)
        return await in_thread(open_workspace, state)

    async def _store(self) -> Store:
        return Store(await connect(self.settings), self.tenant)

    async def _by_rules(self) -> bool:
        name = endpoint.chain(self.settings, True, None)[0]
        known = endpoint.known_profile(self.settings, name)
        profile = known or (await in_thread(endpoint.locate, self.settings, name, True)).profile
        return profile.needs_guidance


def _checked(found: Found, workspace: Workspace, by_rules: bool) -> list[Entry]:
    """The entries, with a reading for each definition that is for this data."""
    matcher, entries = Matcher(workspace.view.profile), []
    for entry in found.entries:
        if entry.kind == "definition" and matcher.fits(entry.layout):
            meaning = matcher.fitted(entry.meaning, entry.layout)
            try:
                entry.reading = corrections.read_definition(
                    entry.term, meaning, workspace, by_rules
                ).reading
            except InputError as error:
                if not found.is_manifest:
                    raise InputError(f"Nothing was loaded. {error}") from None
                found.skipped.append(f'The metric "{entry.term}" needs a strong model.')
                continue
        entries.append(entry)
    return entries
