"""The Python API for what a team teaches the analyst."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError
from scoregraph.core.db.database import connect
from scoregraph.core.runtime.scope import resolve_settings
from scoregraph.tools.data.store import Store

File = str | os.PathLike[str]
Saved = dict[str, Any]


async def define(
    sources: File | Sequence[File],
    text: str,
    *,
    options: Mapping[str, Any] | None = None,
    tenant: str = "default",
    settings: Settings | None = None,
) -> Saved:
    """Teach the analyst a term or, with a strong model, a rule in prose.

    Args:
        sources: The data to read it against. It then holds for all data with such columns.
        text: Such as "sales means revenue where status is Paid", or "our year starts in April".
        options: How to read an ambiguous file, as for `ask`.
        tenant: The tenant that it belongs to.
        settings: As for `run`.

    Returns:
        What was saved, as `definitions` lists it. Its `reading` says how it was understood.

    Raises:
        InputError: If it can't be applied whole. Nothing is saved then.
    """
    from scoregraph.app.teaching import Teacher

    teacher = Teacher(tenant, resolve_settings(settings), _listed(sources), options)
    return await teacher.define(text)


async def definitions(*, tenant: str = "default", settings: Settings | None = None) -> list[Saved]:
    """List all that the analyst was taught.

    Args:
        tenant: The tenant that it belongs to.
        settings: As for `run`.

    Returns:
        Dicts with `id`, `kind`, `term`, `meaning`, `reading`, `sources` and `saved_at`, the newest
        first.
    """
    from scoregraph.graphs.analyst.catalogue.definitions import listed

    return await listed(await _store(tenant, settings))


async def remove_definition(
    id: str, *, tenant: str = "default", settings: Settings | None = None
) -> None:
    """Remove a definition, or anything else that `definitions` lists.

    Args:
        id: Its id, from `definitions`.
        tenant: The tenant that it belongs to.
        settings: As for `run`.

    Raises:
        InputError: If there is none with that id.
    """
    if not await (await _store(tenant, settings)).remove(id):
        raise InputError(f"There is no definition {id}. `scoregraph definitions list` has the ids.")


async def export_definitions(*, tenant: str = "default", settings: Settings | None = None) -> str:
    """Return all that the analyst was taught as YAML, which `import_definitions` reads.

    Args:
        tenant: The tenant that it belongs to.
        settings: As for `run`.
    """
    from scoregraph.graphs.analyst.catalogue.definition_files import write_entries
    from scoregraph.graphs.analyst.catalogue.definitions import exported

    return write_entries(await exported(await _store(tenant, settings)))


async def import_definitions(
    file: File,
    sources: File | Sequence[File] = (),
    *,
    options: Mapping[str, Any] | None = None,
    tenant: str = "default",
    settings: Settings | None = None,
) -> dict[str, list[Any]]:
    """Load a YAML file of definitions, or a dbt `manifest.json`.

    Args:
        file: The file's path.
        sources: Data to check the definitions against. Without it, each is checked when it is used.
        options: How to read an ambiguous file, as for `ask`.
        tenant: The tenant that they belong to.
        settings: As for `run`.

    Returns:
        `saved`, as `definitions` lists them, and `skipped`: why a dbt metric was left out.

    Raises:
        InputError: If the file can't be read, or a definition can't be applied whole. Nothing is
            saved then.
    """
    from scoregraph.app.teaching import Teacher
    from scoregraph.graphs.analyst.catalogue.definition_files import read_entries

    teacher = Teacher(tenant, resolve_settings(settings), _listed(sources), options)
    return await teacher.load(await in_thread(read_entries, os.fspath(file)))


async def _store(tenant: str, settings: Settings | None) -> Store:
    return Store(await connect(resolve_settings(settings)), tenant)


def _listed(sources: File | Sequence[File]) -> list[str]:
    from scoregraph.tools.data.dataset import locate

    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    return [locate(os.fspath(source)) for source in listed]
