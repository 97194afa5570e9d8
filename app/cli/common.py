"""Options, output and exit codes that the commands share."""

from __future__ import annotations

import json
import signal
import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, TypeVar

import typer

if TYPE_CHECKING:
    from scoregraph.core.db.database import Database
    from scoregraph.core.db.runs import Run
    from scoregraph.core.runtime.scope import Listener

T = TypeVar("T")
Json = Annotated[bool, typer.Option("--json", help="Print JSON on stdout.")]
Thread = Annotated[str | None, typer.Option(metavar="ID", help="Continue this conversation.")]
RunId = Annotated[
    str | None, typer.Option(metavar="ID", help="Name the run; repeating it is safe.")
]
AgentName = Annotated[
    str,
    typer.Argument(metavar="AGENT", help="A shipped name, agent.toml, or file.py:attribute."),
]
Tools = Annotated[
    list[Path] | None, typer.Option(metavar="FILE.py", help="A file of tools; may be repeated.")
]
Folder = Annotated[Path | None, typer.Option(help="A folder whose files the agent may use.")]
User = Annotated[str | None, typer.Option(metavar="NAME", help="Whose memory to use.")]
Tenant = Annotated[str, typer.Option(metavar="NAME", help="Keeps one team's data from another's.")]
By = Annotated[str | None, typer.Option(help="Who to log for this; by default, your login name.")]
RunArgument = Annotated[str, typer.Argument(metavar="RUN", show_default=False)]

FAILED, BAD_INPUT, WAITING, INTERRUPTED = 1, 2, 3, 130


@contextmanager
def reporting_errors(as_json: bool = False) -> Iterator[None]:
    from scoregraph.core.base.errors import InputError, ScoregraphError, WiringError
    from scoregraph.core.base.secrets import mask

    try:
        yield
    except ScoregraphError as error:
        from scoregraph.app import display

        message = mask(str(error))
        display.line(f"Error: {message}", "red", display.err)
        if as_json:
            run = {"run_id": None, "status": "failed", "output": None, "error": message}
            print(json.dumps({**run, "waiting": [], "usage": {}}))
        raise typer.Exit(
            BAD_INPUT if isinstance(error, InputError | WiringError) else FAILED
        ) from None


def with_database(work: Callable[[Database], Awaitable[T]]) -> T:
    from scoregraph import Settings, blocking
    from scoregraph.core.db.database import connect

    async def connected() -> T:
        return await work(await connect(Settings()))

    with reporting_errors():
        return blocking(connected())


def at_terminal() -> bool:
    """Whether there is a terminal at which to prompt the user."""
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def run_and_exit(
    work: Callable[[Listener], Coroutine[Any, Any, Run]],
    as_json: bool,
    finish: Callable[[Run, Listener], Run] = lambda run, _: run,
) -> NoReturn:
    """Start or resume a run with `work`, print its result, and exit with the matching code."""
    from scoregraph.app import display
    from scoregraph.app.cli.approvals import ask_inline
    from scoregraph.core.base.concurrency import blocking

    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    progress = display.Progress()
    # What a user's step prints must not end up among the JSON.
    with reporting_errors(as_json), redirect_stdout(sys.stderr if as_json else sys.stdout):
        try:
            run = blocking(work(progress))
            if not as_json and at_terminal():
                run = ask_inline(run, progress)
            run = finish(run, progress)
        except KeyboardInterrupt:
            how = f" Resume with: scoregraph resume {progress.run_id}" if progress.run_id else ""
            display.line(f"Interrupted.{how}", to=display.err)
            raise typer.Exit(INTERRUPTED) from None
    if as_json:
        print(json.dumps(run.model_dump(mode="json")))
    else:
        display.show_run(run)
    failure = BAD_INPUT if run.error_kind == "input" else FAILED
    codes = {"waiting": WAITING, "failed": failure, "cancelled": failure}
    raise typer.Exit(codes.get(run.status, 0))
