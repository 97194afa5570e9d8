"""Turns what a caller passes as data into a run's sources, and reads a run's rows from them."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from scoregraph.core.base.concurrency import blocking
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError
from scoregraph.core.base.secrets import Holder, held_by
from scoregraph.core.db.runs import Run
from scoregraph.core.runtime.runner import last_values
from scoregraph.core.runtime.scope import resolve_settings
from scoregraph.tools.data import frames
from scoregraph.tools.data.dataset import Dataset, locate, open_dataset
from scoregraph.tools.data.profile import ReadOptions, identifiers


def references(given: Any, settings: Settings) -> list[str]:
    """The paths and URLs that stand for `given`. Tables are saved first. Blocking."""
    is_one = isinstance(given, str | Mapping) or frames.is_frame(given)
    parts = list(given) if isinstance(given, Iterable) and not is_one else [given]
    if sum(map(frames.is_frame, parts)) > 1:
        raise InputError('Give several tables in a dict, as in {"orders": a, "customers": b}.')
    found, tables = [], list[tuple[str, Any]]()
    for part in parts:
        if isinstance(part, str | os.PathLike):
            found.append(locate(os.fspath(part)))
        else:
            tables += part.items() if isinstance(part, Mapping) else [("data", part)]
    for name, table in tables:
        if not frames.is_frame(table):
            raise InputError(
                "A source is a path, a database's URL, or a pandas, Polars or Arrow table, alone "
                f"or in a dict. {str(name)[:80]!r} is of the type {type(table).__name__}."
            )
    names = [identifiers([str(name)])[0] for name, _ in tables]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"Two tables would both be named {twice}. Rename one.")
    folder = settings.home.absolute() / "frames"
    return found + [str(frames.save(table, str(name), folder)) for name, table in tables]


def reopen(run: Run) -> Dataset:
    """Opens an analyst's sources as its run did, to read more rows than it kept. Blocking."""
    # The run may have added remembered options to those of its input.
    state = blocking(last_values(run, resolve_settings(None)))
    with held_by(Holder(run.tenant, run.user, run.thread)):
        return open_dataset(state["sources"], ReadOptions(**state["options"]), run.run_id)
