"""What a first run tells the user, on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

_console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    _console.print(message)


@contextmanager
def meter(total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the bytes done: a bar on a terminal, lines in a log."""
    if _console.is_terminal:
        with Progress(
            BarColumn(), DownloadColumn(), TimeRemainingColumn(), console=_console
        ) as bar:
            task = bar.add_task("", total=total)
            yield lambda done: bar.update(task, completed=done)
        return
    said = time.monotonic()

    def log(done: int) -> None:
        nonlocal said
        if time.monotonic() - said > 5:
            said = time.monotonic()
            say(f"  {decimal(done)} of {decimal(total)}")

    yield log
    say(f"  {decimal(total)} of {decimal(total)}")
