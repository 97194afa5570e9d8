"""Opens sources as a question would, with the choices that were remembered for them."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from scoregraph.core.base.concurrency import in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError, describe
from scoregraph.core.db.database import connect
from scoregraph.graphs.analyst.catalogue import file_doubts, inspection
from scoregraph.graphs.analyst.catalogue.inspection import Inspection
from scoregraph.tools.data.dataset import open_dataset
from scoregraph.tools.data.profile import ReadOptions
from scoregraph.tools.data.store import Store

__all__ = ["Inspection", "inspect_sources"]


async def inspect_sources(
    sources: Sequence[str], options: Mapping[str, Any], tenant: str, settings: Settings
) -> Inspection:
    """Describe how the sources are read. The database is used only if they leave a choice open."""
    try:
        given = ReadOptions(**options)
    except ValidationError as error:
        raise InputError(describe(error)) from None
    dataset, saved = await in_thread(open_dataset, sources, given), {}
    if file_doubts.has_choices(dataset.profile):
        saved = await file_doubts.recall(
            Store(await connect(settings), tenant), list(sources), given
        )
        dataset = await in_thread(open_dataset, sources, given.updated(saved))
    found = await in_thread(inspection.inspect, dataset)
    found.remembered = saved
    return found
