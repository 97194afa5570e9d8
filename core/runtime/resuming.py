"""What a paused task needs from the checkpointer when another program resumes the graph."""

import asyncio
import uuid
from collections.abc import Sequence
from typing import Any

from langgraph.types import Interrupt

from scoregraph.core.db.langgraph_internals import PendingWrites, resume_values

_KEPT = "scoregraph:kept"
_STORE_SECONDS = 1


async def replies() -> dict[str | None, Any]:
    """Return what the graph was resumed with, by interrupt id, or under None if it names none.

    LangGraph stores the latter, and offers it again whenever the task is resumed with no value.
    It would answer a question that nobody has seen, so it is erased here.
    """
    named, unnamed, is_stored = resume_values()
    if is_stored and (writes := PendingWrites.of_current_task(outermost=True)):
        for _ in range(50 * _STORE_SECONDS):  # LangGraph stores it in the background
            if await writes.has_resume():
                break
            await asyncio.sleep(0.02)
        await writes.erase_resume()
    return dict([*named.items(), *[(None, unnamed)] * (unnamed is not None)])


async def last_shown() -> Sequence[Interrupt[Any]]:
    """The interrupts with which the current task last paused."""
    writes = PendingWrites.of_current_task()
    return await writes.interrupts() if writes else ()


async def keep(slot: str, data: dict[str, Any]) -> None:
    """Store an entry with the task's checkpoint, for a run that has no journal in Postgres."""
    if writes := PendingWrites.of_current_task():
        await writes.add(str(uuid.uuid4()), _KEPT, [slot, data])


async def kept() -> dict[str, dict[str, Any]]:
    """The entries that `keep` has stored, merged by their slot."""
    writes, entries = PendingWrites.of_current_task(), dict[str, dict[str, Any]]()
    for _, channel, value in await writes.read() if writes else ():
        if channel == _KEPT:
            entries.setdefault(value[0], {}).update(value[1])
    return entries
