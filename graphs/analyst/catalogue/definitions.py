"""Stores what a team has taught, and finds what of it applies to a source."""

from collections.abc import Sequence
from typing import Any

from scoregraph import InputError, in_thread
from scoregraph.graphs.analyst.catalogue.definition_files import read_entries
from scoregraph.graphs.analyst.catalogue.entries import Entry, digest
from scoregraph.graphs.analyst.catalogue.glossary import is_structured
from scoregraph.graphs.analyst.catalogue.layouts import Matcher, layout_of
from scoregraph.graphs.analyst.catalogue.question import QuestionState
from scoregraph.tools.data.profile import Link, Profile
from scoregraph.tools.data.source_names import input_file
from scoregraph.tools.data.store import Store


async def save(
    store: Store,
    entries: Sequence[Entry],
    sources: Sequence[str] = (),
    profile: Profile | None = None,
    replaces: str | None = None,
) -> list[str]:
    """Saves all the entries or none, and returns their ids.

    Each takes the place of any with its name that was for the same columns, or for data like
    `profile`. So does the first, of the one whose id is `replaces`.
    """
    new = {entry.stored_key(store.tenant): entry for entry in entries}
    old = [*filter(None, [replaces])]
    if profile:
        matcher, names = Matcher(profile), {entry.name for entry in entries}
        old += [
            id
            for id, entry in (await _stored(store)).items()
            if entry.name in names and entry.layout and matcher.fits(entry.layout)
        ]
    rows = [{**entry.model_dump(), "key": key} for key, entry in new.items()]
    ids = [key[:12] for key in new]
    await store.save(rows, sources, [*old, *ids])
    return ids


async def listed(store: Store) -> list[dict[str, Any]]:
    """Returns all that the tenant has saved, the newest first. A file's choices are among them."""
    shown = ("kind", "term", "meaning", "reading", "sources", "saved_at")
    rows = await store.rows()
    return [{"id": row["key"][:12], **{name: row[name] for name in shown}} for row in rows]


async def exported(store: Store) -> list[Entry]:
    """Returns the entries to write to a file, the newest first. Raises InputError."""
    rows = [r for r in await store.rows() if r["kind"] != "choice"]
    if row := next((row for row in rows if row["layout"] is None), None):
        raise InputError(
            f'An earlier release saved "{row["term"]}" without the columns that it is for. Ask one '
            f"question about {', '.join(row['sources'] or ['its source'])}, or remove "
            f"{row['key'][:12]}, and export again."
        )
    return [Entry(**row) for row in rows]


async def _stored(store: Store) -> dict[str, Entry]:
    rows = await store.rows()
    return {row["key"][:12]: Entry(**row) for row in rows if row["layout"] is not None}


def source_hash(state: QuestionState) -> str:
    """What earlier releases knew a source by: its paths and its sheet."""
    return digest(sorted(state.sources), state.options.sheet)


async def _give_layouts(store: Store, state: QuestionState, profile: Profile) -> None:
    """Finishes migration 021 for this source, if its columns are those that were saved."""
    profile = profile.model_copy(update={"tables": [t for t in profile.tables if not t.elsewhere]})
    columns = digest(sorted((t.name, c.name) for t in profile.tables for c in t.columns))
    await store.give_layout(source_hash(state), columns, layout_of(profile, ()))


async def load(store: Store | None, state: QuestionState, profile: Profile) -> dict[str, Any]:
    """Returns the state's fields for what applies to this data, of all that was taught."""
    entries: list[Entry] = []
    if store:
        await _give_layouts(store, state, profile)
        entries += (await _stored(store)).values()
    if state.glossary and is_structured(state.glossary):
        path = await in_thread(input_file, state.glossary)
        entries += (await in_thread(read_entries, path)).entries
    return await in_thread(_applying, entries, state, profile)


def _applying(entries: list[Entry], state: QuestionState, profile: Profile) -> dict[str, Any]:
    """Of entries with one name, the first that fits the data is taken."""
    matcher, taken = Matcher(profile), set[tuple[str, ...]]()
    found: dict[str, Any] = {"definitions": {}, "homes": {}, "lapsed": {}, "descriptions": {}}
    found |= {"rules": [], "links": [], "saved_queries": [], "private": [*state.private]}
    for entry in entries:
        if entry.name not in taken and matcher.fits(entry.layout) and _add(entry, matcher, found):
            taken.add(entry.name)
    return found


def _add(entry: Entry, matcher: Matcher, found: dict[str, Any]) -> bool:
    """Adds the entry to the state's fields, and returns whether it applies."""
    term, meaning = entry.term, entry.meaning
    match entry.kind:
        case "definition":
            if lacking := matcher.lacking(meaning, entry.layout):
                found["lapsed"][term] = lacking[0]
                return False
            found["definitions"][term] = matcher.fitted(meaning, entry.layout)
            found["homes"][term] = [table.name for table in matcher.tables(entry.layout).values()]
        case "rule":
            found["rules"].append(meaning)
        case "query":
            sql = matcher.fitted_query(meaning, entry.dialect, entry.layout)
            found["saved_queries"].append(
                entry.model_copy(update={"meaning": sql or "", "layout": {}})
            )
        case "private":
            # Next month's copy is another table, so a table's name doesn't narrow this.
            named = [*matcher.columns(term), *matcher.columns(term.rpartition(".")[2])]
            found["private"] += dict.fromkeys(column.name for _, column in named)
        case "description":
            names = [f"{table.name}.{column.name}" for table, column in matcher.columns(term)]
            table = None if names or "." in term else matcher.table(term)
            found["descriptions"] |= dict.fromkeys([table.name] if table else names, meaning)
        case "link":
            ends = [*matcher.columns(term), *matcher.columns(meaning)]
            if len(ends) == 2:
                (child, column), (parent, key) = ends
                found["links"].append(
                    Link(
                        table=child.name,
                        columns=[column.name],
                        parent=parent.name,
                        parent_columns=[key.name],
                    )
                )
    return True
