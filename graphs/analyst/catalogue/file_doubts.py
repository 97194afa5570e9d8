"""Finds out whether what a file leaves open changes an answer, and remembers the user's choices."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sqlglot import exp

from scoregraph import InputError, in_thread
from scoregraph.graphs.analyst.catalogue import open_catalogue
from scoregraph.graphs.analyst.catalogue.entries import digest
from scoregraph.graphs.analyst.catalogue.question import QuestionState
from scoregraph.graphs.analyst.catalogue.words import folded, stem
from scoregraph.graphs.common.file_names import named_files
from scoregraph.tools.data import folders, named_rows
from scoregraph.tools.data.dataset import Dataset, is_url, locate
from scoregraph.tools.data.engine import QueryError
from scoregraph.tools.data.profile import Doubt, Profile, ReadOptions, Result, flags, fold
from scoregraph.tools.data.safety import parse_select
from scoregraph.tools.data.store import Store

_MAX_REREADS, _MAX_NAMED_ROWS = 8, 400
_MAX_REREAD_BYTES = 5_000_000
_RELATED_OPTIONS = ({"keep_rows", "skip_rows", "sheet", "header_row"}, {"sheet", "combine"})


def affecting(sql: str, dataset: Dataset, state: QuestionState, question: str = "") -> list[Doubt]:
    """Returns the doubts that change the query's result, those that block it first. Blocking.

    A small file is read again in each other way, and the query is run on that. The words of
    `question` may settle a doubt.
    """
    profile = dataset.profile
    if not any(table.doubts for table in profile.tables):
        return []
    query = parse_select(sql, profile.dialect)
    tables = {source.name.lower() for source in query.find_all(exp.Table)}
    columns = {column.name.lower() for column in query.find_all(exp.Column)}
    has_star = any(not isinstance(star.parent, exp.Count) for star in query.find_all(exp.Star))
    words = set(map(stem, folded(question)))
    doubts = [
        doubt
        for table in profile.tables
        for doubt in (table.doubts if table.name in tables else ())
        if (not doubt.column or has_star or doubt.column in columns)
        and not any(
            name in columns or set(map(stem, folded(name))) <= words for name in doubt.unless
        )
    ]
    is_small = sum(path.stat().st_size for path in paths_of(state.sources)) <= _MAX_REREAD_BYTES
    results: dict[ReadOptions, list[str] | None] = {}

    def result(options: ReadOptions) -> list[str] | None:
        if options not in results and len(results) < _MAX_REREADS:
            try:
                read = dataset if options == state.options else dataset.reread(options)
                results[options] = _comparable(read.query(sql), query)
            except (InputError, QueryError):
                results[options] = None
        return results.get(options)

    def matters(doubt: Doubt) -> bool:
        if not (is_small and doubt.alternatives and (own := result(state.options)) is not None):
            return True
        return any(result(state.options.updated(w.options)) != own for w in doubt.alternatives[1:])

    return sorted(filter(matters, doubts), key=lambda doubt: not doubt.blocks)


def _comparable(result: Result, query: exp.Query) -> list[str] | None:
    rows = list(map(repr, result.rows))
    return None if result.truncated else rows if query.args.get("order") else sorted(rows)


def as_choices(doubts: list[Doubt]) -> dict[str, Any] | None:
    """The first doubt that an option can settle, as data for a prompt or a page."""
    doubt = next((doubt for doubt in doubts if doubt.alternatives or doubt.blocks), None)
    if not doubt or not doubt.alternatives:
        return None
    options = [{**way.model_dump(), "flags": flags(way.options)} for way in doubt.alternatives]
    return {"text": doubt.text, "options": options}


def chosen(given: str, output: dict[str, Any]) -> dict[str, Any] | None:
    """The options of the choice whose number is `given`, if the run offered choices."""
    if not (given.isdecimal() and output.get("choices")):
        return None
    ways = output["choices"]["options"]
    if not 0 < int(given[:9]) <= len(ways):
        raise InputError(f"The run offered {len(ways)} choices, so there is no number {given}.")
    return dict(ways[int(given[:9]) - 1]["options"])


def rows_asked_for(question: str, profile: Profile) -> dict[str, str]:
    """The left-out rows that the question names, as "gross profit" does, with their labels."""
    text = fold(question)
    return {
        row.row: row.label
        for table in profile.tables
        for row in table.left_out[:100]
        if row.label
        and re.search(rf"(?<!\w){re.escape(fold(row.label))}(?!\w)", text)
        and not any(fold(row.label) in fold(column.label) for column in table.columns)
        and not re.search(r"\b(exclud|without|except|ignor|before|apart|other than|not)", text)
    }


async def remember(store: Store, sources: list[str], options: Mapping[str, Any]) -> None:
    """Saves the options for these files. They are listed, and removed, as definitions are."""
    source = await in_thread(_fingerprint, sources)
    for name, value in options.items():
        await store.choose(
            digest(store.tenant, source, name), source, sources, name, json.dumps(value)
        )


async def forget(store: Store, sources: list[str]) -> None:
    """Deletes the options that were saved for these files."""
    await store.forget_choices(await in_thread(_fingerprint, sources))


async def add_choice(store: Store, sources: list[str], choice: Mapping[str, Any]) -> dict[str, Any]:
    """Saves a choice beside the earlier ones for these files, and returns them all."""
    earlier = await recall(store, sources, ReadOptions())
    saved = ReadOptions(**earlier).updated(choice).model_dump(mode="json", exclude_defaults=True)
    await remember(store, sources, saved)
    return saved


async def recall(store: Store, sources: list[str], given: ReadOptions) -> dict[str, Any]:
    """Returns the options that were saved for these files, except where `given` has its own."""
    saved = await store.choices(await in_thread(_fingerprint, sources))
    stated = set(given.model_dump(exclude_defaults=True))
    own = stated.union(*(group for group in _RELATED_OPTIONS if group & stated))
    return {name: json.loads(value) for name, value in saved.items() if name not in own}


async def apply_saved(store: Store | None, state: QuestionState) -> dict[str, Any]:
    """Adds the choices that were saved for the state's files to its options, and returns them."""
    if not (store and has_choices((await in_thread(open_catalogue, state)).dataset.profile)):
        return {}
    saved = await recall(store, state.sources, state.options)
    state.options = state.options.updated(saved)
    return saved


def for_this_version(state: QuestionState, earlier: list[str]) -> dict[str, Any]:
    """Drops the rows that a schedule or an earlier turn named for another file. Blocking.

    Returns the state's update. `earlier` is what this returned as `named_rows` on the thread.
    """
    if not (state.options.keep_rows or state.options.skip_rows):
        return {}
    paths = paths_of(state.sources)
    tied = named_rows.pinned(state.options, paths, earlier)
    options, notes = named_rows.still_valid(tied, paths)
    known = list(dict.fromkeys([*earlier, *tied.rows_of]))[-_MAX_NAMED_ROWS:]
    return {"options": options, "named_rows": known, "notes": notes}


def for_schedule(given: dict[str, Any]) -> dict[str, Any]:
    """An analyst's or a report's input, with its rows tied to today's files. Blocking."""
    options = ReadOptions.model_validate(given.get("options", {}))
    if not (options.keep_rows or options.skip_rows):
        return given
    sources = given.get("sources") or named_files(given.get("task") or given.get("question") or "")
    tied = named_rows.pinned(options, paths_of(sources))
    return {**given, "options": tied.model_dump(mode="json", exclude_defaults=True)}


def has_choices(profile: Profile) -> bool:
    return any(doubt.alternatives for table in profile.tables for doubt in table.doubts)


def paths_of(sources: list[str]) -> list[Path]:
    located = (source for source in map(locate, sources) if not is_url(source))
    return [path for source in located for path in folders.files_of(source)]


def _fingerprint(sources: list[str]) -> str:
    return folders.fingerprint(paths_of(sources))
