"""Checks that an upload can be read as data, before it replaces an older one."""

import codecs
import re
import shutil
from contextlib import suppress
from pathlib import Path

from scoregraph.core.base.concurrency import blocking, in_thread
from scoregraph.core.base.config import Settings
from scoregraph.core.base.errors import InputError
from scoregraph.core.db.database import Row
from scoregraph.core.db.files import Files
from scoregraph.tools.data.dataset import open_dataset
from scoregraph.tools.data.profile import ReadOptions

_NAMES_AN_OPTION = re.compile(r" --(delimiter|header-row|dates|decimal|sheet)\b")
_UTF_16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_HEAD_BYTES = 4096


async def require_table(uploads: Files, settings: Settings, file: Row) -> None:
    """Raise InputError unless the file can be read, or may be with the right options.

    It must also have a column of the file that it replaces, as even a letter reads as some table.
    """
    if not file["size"]:
        raise InputError(f"{file['name']} is empty.")
    older = await uploads.listed(file["name"])
    await in_thread(_check, uploads, settings.home / "uploads", file, older)


def _check(uploads: Files, folder: Path, file: Row, older: list[Row]) -> None:
    path, known = blocking(uploads.copy(file, folder)), set[str]()
    with suppress(InputError):
        known = _names(blocking(uploads.copy(older[0], folder))) if older else known
    try:
        if not _names(path) & known and known:
            raise InputError(
                f"This has none of the columns of {path.name}, so that was kept. If it is other "
                "data, keep both, or delete the old file first."
            )
    except InputError as error:
        shutil.rmtree(path.parent)
        raise InputError(str(error).replace(str(path), path.name)) from None


def _names(path: Path) -> set[str]:
    """Return the file's columns, or none if it needs an option other than its encoding.

    Raises InputError if no option would make it a table.
    """
    with path.open("rb") as content:
        head = content.read(_HEAD_BYTES)
    if head.startswith(b"%PDF-"):
        raise InputError(f"{path.name} is a PDF. Upload its table as CSV or Excel.")
    if (columns := _columns(path, "utf-16" if head.startswith(_UTF_16) else None)) is not None:
        return columns
    if b"\0" in head:
        raise InputError(f"{path.name} is not text. It may be an image or a document.")
    return _columns(path, "latin-1") or set()  # names need only be compared, not read


def _columns(path: Path, encoding: str | None) -> set[str] | None:
    """The names of the file's columns, or None if this is not its encoding."""
    try:
        tables = open_dataset([str(path)], ReadOptions(encoding=encoding)).profile.tables
    except InputError as error:
        if " --encoding " in str(error):
            return None
        if _NAMES_AN_OPTION.search(str(error)):
            return set()
        raise
    return {column.name for table in tables for column in table.columns}
