"""Finds the files that a source names: itself, those in a folder, or those that fit a pattern."""

import glob
import hashlib
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from scoregraph.core.base.errors import InputError, describe

DELIMITED = (".csv", ".tsv", ".tab", ".txt")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
ENDINGS = (*DELIMITED, *WORKBOOKS, ".json", ".jsonl", ".ndjson", ".parquet")
MAX_FILES = 2000

_MAX_MATCHES = 50_000
_FINGERPRINT_BYTES = 1_000_000


def is_folder_or_pattern(source: str) -> bool:
    """A file's own name comes first, as it may hold a bracket."""
    if "://" in source:
        return False
    path = Path(source).expanduser()
    try:
        return path.is_dir() or (not path.exists() and bool(re.search(r"[*?]|\[.+\]", source)))
    except (OSError, ValueError):
        return False


def locate_files(source: str) -> str:
    """Returns the full path of a folder or a pattern. Raises InputError if it names no data."""
    path = Path(source).expanduser()
    # The working folder's name is no part of the pattern.
    located = str(path.absolute() if path.is_dir() else glob.escape(str(Path.cwd())) / path)
    if not files_of(located):
        below = path.is_dir() and any(entry.is_dir() for entry in path.iterdir())
        raise InputError(
            f"{source} has no CSV, Excel, JSON or Parquet files."
            + f" For those in its subfolders, name '{path / '**' / '*.csv'}'." * below
        )
    return located


def files_of(source: str) -> list[Path]:
    """The data files that a located source names now, by name."""
    if not is_folder_or_pattern(source):
        return [Path(source)]
    # A .txt file beside data is more often a README, so it has to be asked for.
    endings = [end for end in ENDINGS if end != ".txt" or source.lower().endswith(end)]
    found = [p for p in _entries(source) if p.suffix.lower() in endings and p.is_file()]
    if len(found) > MAX_FILES:
        raise InputError(f"{source} has over {MAX_FILES:,} files. Name fewer with a pattern.")
    return found


def file_labels(paths: list[Path]) -> list[str]:
    """Each file's name without its ending, or more if two would be alike: 2025/may.csv."""
    stems = Counter(path.stem for path in paths)
    folder = os.path.commonpath(paths) if len(stems) < len(paths) else ""
    return [str(p.relative_to(folder)) if stems[p.stem] > 1 else p.stem for p in paths]


def passed_over(source: str) -> list[str]:
    """The names of what else a folder holds."""
    read = set(files_of(source))
    return [p.name for p in _entries(source) if p not in read] if Path(source).is_dir() else []


def would_hold(source: str, path: Path) -> bool:
    """Whether a file that is written to `path` would be read as part of this source."""
    if not is_folder_or_pattern(source) or path.suffix.lower() not in ENDINGS:
        return False
    own, path = Path(source).expanduser().resolve(), path.resolve()
    if own.is_dir():
        return path.parent == own
    is_deep = "**" in own.parts and path.is_relative_to(Path(*own.parts[: own.parts.index("**")]))
    return path.match(own.name if is_deep else str(own))


def version_of(source: str) -> object:
    """A value that changes when one of the source's files does, or one is added or removed."""
    found = [(path, path.stat()) for path in files_of(source)]
    return tuple((path, status.st_size, status.st_mtime_ns) for path, status in found)


def fingerprint(paths: Iterable[Path]) -> str:
    """Identifies files by name and content, as a choice may be wrong for their next version."""
    found = hashlib.sha256()
    for path in sorted(paths):
        size = path.stat().st_size
        with path.open("rb") as file:
            found.update(f"{path.name!a} {size}".encode() + file.read(_FINGERPRINT_BYTES))
            file.seek(max(size - _FINGERPRINT_BYTES, 0))
            found.update(file.read(_FINGERPRINT_BYTES))
    return found.hexdigest()


def _entries(source: str) -> list[Path]:
    """What is in the folder or fits the pattern, without hidden files and Excel's lock files."""
    try:
        if Path(source).is_dir():
            found: Iterable[Path] = Path(source).iterdir()
        else:
            found = map(Path, glob.iglob(source, recursive=True))  # noqa: PTH207
        entries = list(itertools.islice(found, _MAX_MATCHES))
    except OSError as error:
        raise InputError(f"{source[:200]} can't be read: {describe(error)[:200]}") from None
    if len(entries) == _MAX_MATCHES:
        raise InputError(f"{source} has over {MAX_FILES:,} files. Name fewer with a pattern.")
    return sorted(path for path in entries if not path.name.startswith((".", "~$")))
