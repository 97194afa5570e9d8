"""The commands that start, resume, list and explain runs."""

import json
import sys
from contextlib import redirect_stdout
from datetime import datetime
from typing import Annotated, Literal, NoReturn

import typer

from scoregraph.app.arguments import text_or_json
from scoregraph.app.cli.common import (
    FAILED,
    AgentName,
    By,
    Folder,
    Json,
    RunArgument,
    RunId,
    Tenant,
    Thread,
    Tools,
    User,
    reporting_errors,
    run_and_exit,
    with_database,
)

app = typer.Typer()
_TIME_FORMATS = [
    "%Y-%m-%d",
    *(f"%Y-%m-%d{mark}%H:%M{end}" for mark in "T " for end in ("", "%z", ":%S", ":%S%z")),
]


@app.command()
def run(
    agent: AgentName,
    text: Annotated[
        str, typer.Argument(help="Plain text, or a JSON object of the state's fields.")
    ],
    tools: Tools = None,
    folder: Folder = None,
    thread: Thread = None,
    run_id: RunId = None,
    user: User = None,
    tenant: Tenant = "default",
    at: Annotated[
        datetime | None,
        typer.Option(
            formats=_TIME_FORMATS, metavar="TIME", help="Start later, as in 2030-01-31T08:00."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Run an agent."""
    from scoregraph.app import api

    given = text_or_json(text)
    run_and_exit(
        lambda show: api.run(
            agent,
            given,
            tools=tools or (),
            folder=folder,
            thread=thread,
            run_id=run_id,
            user=user,
            tenant=tenant,
            at=at,
            on_event=show,
        ),
        as_json,
    )


@app.command()
def resume(
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="By default, every run whose time is due.")
    ] = None,
    answer: Annotated[str | None, typer.Option(help="The answer to the run's question.")] = None,
    question: Annotated[
        str | None, typer.Option(metavar="ID", help="The question's id; a late answer is refused.")
    ] = None,
    by: By = None,
    as_json: Json = False,
) -> None:
    """Resume a run from its last finished step, or retry the step that failed."""
    from scoregraph.app import api

    if question and answer is None:
        raise typer.BadParameter("--question goes with --answer.")
    if run is None:
        if answer is not None:
            raise typer.BadParameter("An answer needs its RUN.")
        _resume_due(as_json)
    given = None if answer is None else text_or_json(answer)
    run_and_exit(
        lambda show: api.resume(run, answer=given, question=question, by=by, on_event=show), as_json
    )


def _resume_due(as_json: bool) -> NoReturn:
    from scoregraph import blocking
    from scoregraph.app import api, display
    from scoregraph.core.db import runs

    resumed = []
    for run_id in with_database(runs.due):
        try:
            with reporting_errors(), redirect_stdout(sys.stderr):
                resumed.append(blocking(api.resume(run_id)))
        except typer.Exit:  # it has been reported, and the other runs are still due
            continue
    if as_json:
        print(json.dumps([run.model_dump(mode="json") for run in resumed]))
    else:
        display.show_runs(resumed) if resumed else display.line("No run was resumed.")
    raise typer.Exit


@app.command()
def signal(
    run: RunArgument,
    name: Annotated[str, typer.Argument(help="The name that the run gives to `receive`.")],
    value: Annotated[str | None, typer.Argument(help="Plain text, or a JSON object.")] = None,
    key: Annotated[str | None, typer.Option(help="Your id for it; a repeat counts once.")] = None,
    by: By = None,
    as_json: Json = False,
) -> None:
    """Send a run a signal. It is kept until the run waits for it."""
    from scoregraph.app import api

    given = True if value is None else text_or_json(value)
    run_and_exit(lambda show: api.signal(run, name, given, key=key, by=by, on_event=show), as_json)


@app.command()
def check(
    agents: Annotated[
        list[str] | None,
        typer.Argument(metavar="[AGENT]...", help="By default, each run's agent as it is now."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Before a deploy, check that every unfinished run can go on with the new code."""
    from scoregraph import Settings, blocking
    from scoregraph.app import deploys
    from scoregraph.app.display import line

    with reporting_errors(), redirect_stdout(sys.stderr):
        found = blocking(deploys.check(agents or (), Settings()))
    if as_json:
        print(json.dumps(vars(found)))
    else:
        for verdict, listed in (
            ("was not checked", found.unchecked),
            ("would refuse", found.refused),
        ):
            for run in listed:
                line(f"Run {run['run_id']} of {run['agent']} {verdict}. {run['reason']}")
        line(f"{found.fit} of {found.fit + len(found.refused)} unfinished runs can go on.")
    raise typer.Exit(FAILED if found.refused else 0)


@app.command()
def cancel(run: RunArgument, by: By = None, as_json: Json = False) -> None:
    """End a run that is unfinished or has failed."""
    from scoregraph import blocking
    from scoregraph.app import api, display

    with reporting_errors(as_json):
        ended = blocking(api.cancel(run, by=by))
    if as_json:
        print(json.dumps(ended.model_dump(mode="json")))
    else:
        display.show_undone(ended)
        display.line(f"Run {ended.run_id}: {ended.status}.")


@app.command("runs")
def list_runs(
    agent: str | None = None,
    status: Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled"]
    | None = None,
    thread: str | None = None,
    limit: Annotated[int, typer.Option(min=1, max=10_000)] = 20,
    as_json: Json = False,
) -> None:
    """List runs, the newest first."""
    from scoregraph.app import display
    from scoregraph.core.db import runs

    found = with_database(
        lambda database: runs.search(
            database, agent=agent, status=status, thread=thread, limit=limit
        )
    )
    if as_json:
        print(json.dumps([run.model_dump(mode="json") for run in found]))
    else:
        display.show_runs(found)


@app.command()
def explain(
    run: RunArgument,
    prompts: Annotated[
        bool, typer.Option("--prompts", help="Show prompts and replies in full.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Export the log as JSON lines.")] = False,
) -> None:
    """Show why a run took each step."""
    from scoregraph.app.explanation import show_explanation
    from scoregraph.core.db import audit, runs

    stored = with_database(lambda database: runs.get(database, run))
    events = with_database(lambda database: audit.read(database, run))
    if as_json:
        for event in events:
            print(json.dumps(event.model_dump(mode="json")))
    else:
        show_explanation(stored, events, prompts)


@app.command()
def prune(
    days: Annotated[float, typer.Option(min=0, max=36_500, help="Keep runs this recent.")] = 30,
) -> None:
    """Delete the checkpoints of old, finished runs, and logs older than the setting audit_days.

    Threads and paused runs can still resume.
    """
    from scoregraph import Settings
    from scoregraph.core.db import pruning

    count = with_database(lambda database: pruning.prune(database, days))
    print(f"Deleted {count} checkpoints.")
    if (folder := Settings().home / "frames").exists():
        from scoregraph.tools.data import frames

        print(f"Deleted {frames.prune(folder, days)} saved DataFrames.")
    if audit_days := Settings().audit_days:
        count = with_database(lambda database: pruning.prune_logs(database, audit_days))
        print(f"Deleted the audit logs of {count} runs.")
