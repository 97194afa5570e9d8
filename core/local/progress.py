"""Progress messages and bars for first-time setup, on stderr."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.filesize import decimal
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

_console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
_listeners: list[Callable[[str], None]] = []  # the process's, as a download may outlive its caller


def announce(message: str) -> None:
    _console.print(message)
    for listener in tuple(_listeners):
        listener(message)


@contextmanager
def reported_to(listener: Callable[[str], None]) -> Iterator[None]:
    """Pass each message to `listener` too, which may be called from any thread."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with the bytes done. It draws a bar, or lines if not a terminal."""
    if _console.is_terminal and not _listeners:
        with Progress(
            BarColumn(), DownloadColumn(), TimeRemainingColumn(), console=_console
        ) as bar:
            task = bar.add_task("", total=total)
            yield lambda done: bar.update(task, completed=done)
        return
    last_logged = time.monotonic()

    def log(done: int) -> None:
        nonlocal last_logged
        if time.monotonic() - last_logged > 5:
            last_logged = time.monotonic()
            announce(f"  {decimal(done)} of {decimal(total)}")

    yield log
    announce(f"  {decimal(total)} of {decimal(total)}")
