"""The charts and reports that runs leave in the home folder."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path


def file_name(run_id: str) -> str:
    """The run's id, escaped for use as a file name, since a user may have chosen it."""
    return re.sub(r"[^\w-]", lambda match: f"%{ord(match[0]):x}", run_id)[:200]


def delete(home: Path, run_ids: Iterable[str]) -> None:
    """Delete what these runs drew and wrote there. This blocks."""
    for name in filter(None, map(file_name, run_ids)):
        for ending in ("png", "svg"):
            (home / "charts" / f"{name}.{ending}").unlink(missing_ok=True)
        shutil.rmtree(home / "reports" / name, ignore_errors=True)
