"""`scoregraph chat`."""

import sys
import uuid
from contextlib import suppress

import typer

from scoregraph.app.cli.approvals import ask_inline, read_line
from scoregraph.app.cli.common import (
    AgentName,
    Folder,
    Tenant,
    Thread,
    Tools,
    User,
    reporting_errors,
    with_database,
)


def chat(
    agent: AgentName,
    tools: Tools = None,
    folder: Folder = None,
    thread: Thread = None,
    user: User = "default",
    tenant: Tenant = "default",
) -> None:
    """Talk with an agent, which remembers. Ctrl-C stops a turn; Ctrl-D or `exit` leaves."""
    from scoregraph import InputError, blocking
    from scoregraph.app import agents, api, display, tool_loading
    from scoregraph.core.db import runs

    thread = thread or uuid.uuid4().hex[:8]
    show = display.ChatProgress()
    with reporting_errors():
        agents.find(agents.origin_of(agent))
        tool_loading.gather(tools or ())
        tool_loading.in_folder(str(folder) if folder else None)
        found = with_database(lambda database: runs.search(database, thread=thread, limit=1))
        if found and (found[0].tenant, found[0].user or "default") != (tenant, user):
            raise InputError(f"Thread {thread} belongs to another tenant or user.")
    unfinished = next((run for run in found if run.status in ("running", "waiting")), None)
    display.line(f"Thread {thread}. Ctrl-D or `exit` leaves.", "dim", display.err)
    while True:
        try:
            text = "" if unfinished else read_line("> " if sys.stdin.isatty() else "")
        except (EOFError, KeyboardInterrupt):
            return
        if text.lower() in ("exit", "quit", "/exit", "/quit"):
            return
        run_id = unfinished.run_id if unfinished else uuid.uuid4().hex[:12]
        if unfinished:
            work, unfinished = api.resume(run_id, on_event=show), None
        elif text:
            work = api.run(
                agent,
                text,
                tools=tools or (),
                folder=folder,
                thread=thread,
                run_id=run_id,
                user=user,
                tenant=tenant,
                on_event=show,
            )
        else:
            continue
        try:
            with suppress(typer.Exit), reporting_errors():
                run = ask_inline(blocking(work), show)
                show.finish(run)
                if run.status == "waiting":
                    break
        except KeyboardInterrupt:
            with suppress(InputError):
                blocking(api.cancel(run_id))
            display.line("\nStopped.", "dim", display.err)
    raise typer.Exit(3)
