"""Merges duplicate memories, and archives those whose importance has decayed."""

from scoregraph.core.memory import records
from scoregraph.core.memory.entry import Entry
from scoregraph.core.memory.repository import MemoryRepository
from scoregraph.core.memory.search import search

_MIN_WEIGHT = 0.05
_HALF_LIFE_DAYS = 90


async def consolidate(repository: MemoryRepository) -> dict[str, int]:
    merged = 0
    # Messages and document passages are not merged, because their position matters.
    new = "kind IN ('fact', 'lesson', 'episode') AND status = 'active' AND NOT compared"
    while batch := await repository.entries(f"{new} ORDER BY number LIMIT 100"):
        for entry in batch:
            merged += await _merge(repository, entry)
        await repository.fetch(
            "UPDATE scoregraph.memories SET compared = true WHERE id = ANY(%(ids)s)",
            ids=[entry.id for entry in batch],
        )
    # Facts and files stay active until they are replaced, however seldom they are used.
    decayed = f"""kind IN ('message', 'episode', 'lesson') AND importance * power(0.5, least(100,
                extract(epoch FROM now() - used_at) / 86400 / {_HALF_LIFE_DAYS})) < {_MIN_WEIGHT}"""
    archived = await repository.change(
        records.trim_statement(repository.owner),
        repository.retire_statement(decayed, "archived", None),
    )
    return {"merged": merged, "archived": len(archived)}


async def _merge(repository: MemoryRepository, entry: Entry) -> int:
    """Merge an entry's duplicates into the newest, which inherits their uses and importance."""
    found = await search(repository, entry.text, [entry.kind], 20, 0)
    duplicates = [
        other for other in found if _duplicate_key(other.text) == _duplicate_key(entry.text)
    ]
    if len(duplicates) < 2:
        return 0
    kept = max(duplicates, key=lambda duplicate: duplicate.created_at)
    ids = [duplicate.id for duplicate in duplicates if duplicate is not kept]
    boost = repository.statement(
        """UPDATE scoregraph.memories SET (uses, importance, used_at) = (
               SELECT sum(uses), max(importance), max(used_at) FROM scoregraph.memories
               WHERE id = %(id)s OR id = ANY(%(ids)s) AND status = 'active')
           WHERE id = %(id)s""",
        id=kept.id,
        ids=ids,
    )
    retire = repository.retire_statement("id = ANY(%(ids)s)", "merged", kept.id, ids=ids)
    return len(await repository.change(boost, retire))


def _duplicate_key(text: str) -> list[str]:
    """Only case, spacing and the closing mark may differ: any word or sign can change a fact."""
    return text.casefold().rstrip(".!。！").split()
