"""The rows that `keep_rows` and `skip_rows` name. A number only means a row in one version."""

from pathlib import Path

from scoregraph.core.base.errors import InputError
from scoregraph.tools.data.folders import fingerprint
from scoregraph.tools.data.grid import Sheet, is_in, spans_of
from scoregraph.tools.data.profile import ReadOptions, Table, flags, fold

_OPTIONS = ("keep_rows", "skip_rows")


def pinned(options: ReadOptions, paths: list[Path]) -> ReadOptions:
    """The options, with their rows tied to the files as they are now, unless they are tied."""
    named = (*options.keep_rows, *options.skip_rows)
    if options.rows_of or not named:
        return options
    versions = {version for rows in named for version in _versions(rows, paths)}
    return options.model_copy(update={"rows_of": tuple(sorted(versions))})


def still_valid(options: ReadOptions, paths: list[Path]) -> tuple[ReadOptions, list[str]]:
    """The options without the rows that were named for another version, and a note on those."""
    notes = []
    for name in _OPTIONS if options.rows_of else ():
        given = getattr(options, name)
        kept = [rows for rows in given if _versions(rows, paths) <= set(options.rows_of)]
        if lapsed := [rows for rows in given if rows not in kept]:
            options = options.model_copy(update={name: tuple(kept)})
            notes.append(
                f"The file has changed since {flags({name: lapsed})} was chosen, so that was not "
                "applied."
            )
    return options, notes


def _versions(rows: str, paths: list[Path]) -> set[str]:
    """The versions of the files in which these rows may be."""
    own = [path for path in paths if fold(rows).startswith(f"{fold(path.name)}:")]
    return {fingerprint([path])[:16] for path in own or paths}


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
