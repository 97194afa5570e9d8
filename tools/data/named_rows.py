"""The rows that `keep_rows` and `skip_rows` name. A number only means a row in one version."""

from collections.abc import Sequence
from pathlib import Path

from scoregraph.core.base.errors import InputError
from scoregraph.tools.data.folders import fingerprint
from scoregraph.tools.data.grid import Sheet, is_in, spans_of
from scoregraph.tools.data.profile import ReadOptions, Table, flags, fold

_OPTIONS = ("keep_rows", "skip_rows")


def pinned(options: ReadOptions, paths: list[Path], earlier: Sequence[str] = ()) -> ReadOptions:
    """The options, with each of their rows tied to a version: its own, an `earlier`, or today's."""
    tied = {entry.partition("@")[2]: entry for entry in (*earlier, *options.rows_of)}
    named = (*options.keep_rows, *options.skip_rows)
    entries = tuple(tied.get(rows) or _entry(rows, paths) for rows in named)
    return options.model_copy(update={"rows_of": entries})


def still_valid(options: ReadOptions, paths: list[Path]) -> tuple[ReadOptions, list[str]]:
    """The options without the rows that were named for another version, and notes on those."""
    tied = {entry.partition("@")[2]: entry for entry in options.rows_of}
    update, notes = dict[str, tuple[str, ...]](rows_of=()), []
    for name in _OPTIONS:
        given = getattr(options, name)
        lapsed = [rows for rows in given if rows in tied and tied[rows] != _entry(rows, paths)]
        update[name] = tuple(rows for rows in given if rows not in lapsed)
        if lapsed:
            notes.append(
                f"{flags({name: lapsed})} was chosen for an earlier file, and was not applied."
            )
    return options.model_copy(update=update), notes


def _entry(rows: str, paths: list[Path]) -> str:
    """The rows, after the version of the files in which they may be."""
    own = [path for path in paths if fold(rows).startswith(f"{fold(path.name)}:")]
    return f"{fingerprint(own or paths)[:16]}@{rows}"


def check(options: ReadOptions, sheets: list[Sheet]) -> None:
    """Raises InputError unless the rows to keep or skip are each in exactly one sheet."""
    for rows in (*options.keep_rows, *options.skip_rows):
        first = max(span.start for span in spans_of(rows))
        found = [s for s in sheets if is_in(rows, s.address) and 0 < first <= s.last_row]
        if not found:
            raise InputError(
                f"There is no row {rows[:100]} to keep or skip. Rows can be named in text files, "
                "workbooks and JSON; `scoregraph inspect` shows their numbers."
            )
        if len(found) > 1:
            example = f"{':'.join(found[0].address)}:{rows.rpartition(':')[2][:100]}"
            raise InputError(f"Several sheets have a row {rows[:100]}. Name one, as in {example}.")


def shorten(tables: list[Table], file: str, has_sheets: bool) -> None:
    """With one file, a row needs no file's name, and with one sheet, no sheet's."""

    def shorter(rows: str) -> str:
        return rows.removeprefix(f"{file}:") if has_sheets else rows.rpartition(":")[2]

    for table in tables:
        for left_out in table.left_out:
            left_out.row = shorter(left_out.row)
        for options in (way.options for doubt in table.doubts for way in doubt.alternatives):
            for name in options.keys() & _OPTIONS:
                options[name] = list(map(shorter, options[name]))
